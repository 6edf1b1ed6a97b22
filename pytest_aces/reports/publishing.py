"""Write the reports that were asked for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.result import Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.reports.answer import findings

#: The settings that name the file of a report.
FILES = ("json", "html", "sarif", "gitlab", "markdown")


def publish(
    result: Result, settings: Settings, root: Path, config: pytest.Config | None = None
) -> bool:
    """Tell whether all were written. One that was not stops no other, and fails the run."""
    before = len(result.problems)

    def attempt(write: Callable[..., None], *args: object) -> bool:
        try:
            write(*args)
        except AcesError as error:
            result.problems.append(str(error))
            result.status = result.status or 1
            return False
        return True

    def save(kind: str) -> None:
        write_atomically(root / getattr(settings, kind), _render(kind, result, root).encode())

    if config and (typed := config.getoption("xmlpath", None)):
        from pytest_aces.reports import junit

        path = config.invocation_params.dir / Path(os.path.expandvars(typed)).expanduser()
        attempt(junit.add_verdicts, result, path, config.option.junitprefix)
    written = [kind for kind in FILES if getattr(settings, kind) and attempt(save, kind)]
    if _is_for_github(settings):
        from pytest_aces.reports import github

        attempt(github.add_to_summary, _render("markdown", result, root))
    for kind in written if result.problems[before:] else ():  # Their headline is out of date.
        attempt(save, kind)
    return not result.problems[before:]


def _render(kind: str, result: Result, root: Path) -> str:
    from pytest_aces.reports import gitlab, json_report, markdown, sarif

    if kind == "html":
        from pytest_aces.reports import html

        return html.render(result, root.name)
    if kind == "sarif":
        return sarif.render(result, findings(result), root, result.fail_on)
    if kind == "gitlab":
        return gitlab.render(findings(result), root, result.fail_on)
    return json_report.render(result) if kind == "json" else markdown.render(result)


def github_commands(result: Result, settings: Settings, root: Path) -> Iterator[str]:
    """Yield lines for the terminal that a CI runner is meant to obey."""
    if _is_for_github(settings):
        from pytest_aces.reports import github

        yield from github.commands(result, findings(result), root, result.fail_on)


def _is_for_github(settings: Settings) -> bool:
    return bool(os.environ.get("GITHUB_ACTIONS")) if settings.github is None else settings.github
