"""Write the reports that were asked for. Each is imported only then."""

from __future__ import annotations

import importlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.result import Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.reports.answer import findings

#: The module for each setting that names a file.
_FILES = {"json": "json_report", **{k: k for k in ("html", "sarif", "gitlab", "markdown")}}


def publish(result: Result, settings: Settings, config: pytest.Config) -> bool:
    """Tell whether all were written. One that was not stops no other, and fails the run."""
    root, before = config.rootpath, len(result.problems)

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

    if typed := config.getoption("xmlpath", None):
        from pytest_aces.reports import junit

        path = config.invocation_params.dir / Path(os.path.expandvars(typed)).expanduser()
        attempt(junit.add_verdicts, result, path, config.option.junitprefix)
    written = [kind for kind in _FILES if getattr(settings, kind) and attempt(save, kind)]
    if _is_for_github(settings):
        from pytest_aces.reports import github

        attempt(github.add_to_summary, _render("markdown", result, root))
    for kind in written if result.problems[before:] else ():  # Their headline is out of date.
        attempt(save, kind)
    return not result.problems[before:]


def _render(kind: str, result: Result, root: Path) -> str:
    module = importlib.import_module(f"pytest_aces.reports.{_FILES[kind]}")
    if kind == "sarif":
        return str(module.render(result, findings(result), root, result.fail_on))
    if kind == "gitlab":
        return str(module.render(findings(result), root, result.fail_on))
    return str(module.render(result))


def github_commands(result: Result, settings: Settings, root: Path) -> Iterator[str]:
    """Yield lines for the terminal that a CI runner is meant to obey."""
    if _is_for_github(settings):
        from pytest_aces.reports import github

        yield from github.commands(result, findings(result), root, result.fail_on)


def _is_for_github(settings: Settings) -> bool:
    return bool(os.environ.get("GITHUB_ACTIONS")) if settings.github is None else settings.github
