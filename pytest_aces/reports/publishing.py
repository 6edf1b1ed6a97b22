"""Write the reports that were asked for. Each is imported only then."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.gate import findings_of
from pytest_aces.core.result import Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.storage.files import write_atomically


def publish(
    result: Result, gate: Sequence[str], settings: Settings, config: pytest.Config
) -> list[str]:
    """Return a sentence for each report that could not be written. It stops no other."""
    root, findings = config.rootpath, findings_of(result, settings.failing_kinds)
    problems = []

    @contextlib.contextmanager
    def attempt() -> Iterator[None]:
        try:
            yield
        except AcesError as error:
            problems.append(str(error))

    def save(path: str, text: str) -> None:
        with attempt():
            write_atomically(root / path, text.encode())

    if settings.json:
        from pytest_aces.reports import json_report

        save(settings.json, json_report.render(result))
    if settings.html:
        from pytest_aces.reports import html

        save(settings.html, html.render(result, gate))
    if settings.sarif:
        from pytest_aces.reports import sarif

        save(settings.sarif, sarif.render(result, findings, root, settings.failing_kinds))
    if settings.gitlab:
        from pytest_aces.reports import gitlab

        save(settings.gitlab, gitlab.render(findings, root, settings.failing_kinds))
    if settings.markdown:
        from pytest_aces.reports import markdown

        save(settings.markdown, markdown.render(result, findings, gate))
    if _is_for_github(settings):
        from pytest_aces.reports import github, markdown

        with attempt():
            github.add_to_summary(markdown.render(result, findings, gate))
    if typed := config.getoption("xmlpath", None):
        from pytest_aces.reports import junit

        path = config.invocation_params.dir / Path(os.path.expandvars(typed)).expanduser()
        with attempt():
            junit.add_verdicts(result, path, config.option.junitprefix)
    return problems


def github_commands(result: Result, settings: Settings, root: Path) -> Iterator[str]:
    """Yield lines for the terminal that a CI runner is meant to obey."""
    if _is_for_github(settings):
        from pytest_aces.reports import github

        yield from github.commands(
            result, findings_of(result, settings.failing_kinds), root, settings.failing_kinds
        )


def _is_for_github(settings: Settings) -> bool:
    return bool(os.environ.get("GITHUB_ACTIONS")) if settings.github is None else settings.github
