"""The pytest entry point. It declares the options, and imports the rest only when switched on.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_aces import hookspecs

if TYPE_CHECKING:
    from contextlib import AbstractContextManager

    from pytest_aces.generation.backend import Backend, ModelOptions
    from pytest_aces.pool import Candidate, Pool
    from pytest_aces.scoring import Method

#: ``sys.path`` and the environment before any conftest changed them, for workers to start from.
_BEGINNING = pytest.StashKey[tuple[list[str], dict[str, str]]]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("aces", "checking model-written code and tests (aces)").addoption

    def switch(name: str, text: str) -> None:
        add(name, action="store_true", help=text)

    def once(name: str, metavar: str, text: str, kind: type = str) -> None:
        add(f"--aces-{name}", metavar=metavar, type=kind, help=text)

    def repeated(name: str, metavar: str, text: str) -> None:
        add(f"--aces-{name}", action="append", metavar=metavar, help=f"{text} Repeatable.")

    switch("--aces", "After the tests, judge the pools in .aces and what the flags below name.")
    once("since", "REF", "Check what has changed since your branch left REF, as aces check does.")
    repeated("patch", "NAME", "Compare this branch, worktree or diff file, as aces compare does.")
    repeated("generated", "GLOB", "Treat the matching tests as untrusted, and audit them.")
    repeated("mutate", "PATH", "Look for code in this file or folder that no test protects.")
    once("budget", "SECONDS", "Stop putting faults into the code after this long.", float)
    repeated("target", "PATH::NAME", "Judge only this function, and not every one with a pool.")
    once("candidate", "NAME", "Run plain pytest with this candidate in place, to see it fail.")
    once("method", "NAME", "Score the candidates by this method. The default is auto.")
    repeated("fail-on", "KINDS", "Exit with 1 on these kinds of finding, such as vacuous,gap.")
    once("baseline", "PATH", "Do not fail on the findings that this file lists as accepted.")
    switch("--aces-update-baseline", "Accept all of this run's findings.")
    switch("--aces-trust-change", "Honour the acceptances and settings that the change brings.")
    once("status", "PATH", argparse.SUPPRESS)  # Where aces check looks for the outcome.
    once("model", "JSON", argparse.SUPPRESS)  # How our commands hand on a model's flags.
    once("html", "PATH", "Write the result as one web page.")
    once("json", "PATH", "Write the result as JSON.")
    once("sarif", "PATH", "Write the findings as SARIF, for GitHub's code scanning.")
    once("gitlab", "PATH", "Write the findings as a GitLab code quality report.")
    once("markdown", "PATH", "Write a summary as Markdown.")
    once("timeout", "SECONDS", "Stop a test after this long. The default is 10.", float)
    once("workers", "N", "Run this many workers. The default is one for each processor.", int)
    switch("--aces-quiet", "Leave out pytest's tracebacks, warnings and coverage table.")
    switch("--aces-no-cache", "Run everything again, and keep nothing for the next run.")
    once("scheduler", "ADDRESS", "Run the tests on this Dask cluster.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    options = early_config.known_args_namespace
    if options.aces or options.aces_candidate:
        _switch_on(early_config)
    if options.aces and options.aces_since and not hasattr(sys, "aces_monitor"):
        with _own_imports():
            from pytest_aces.plugin import scouting

            scouting.start(early_config, options.aces_since)
    if options.aces_candidate and hasattr(sys, "aces_monitor"):
        with _own_imports():
            from pytest_aces.plugin.reproduce import prepare

        prepare(early_config)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.option.aces_candidate or hasattr(sys, "aces_monitor") or config.option.help:
        return None
    beginning = _switch_on(config)
    with _own_imports():
        from pytest_aces.plugin.reproduce import run_on_candidate

        return run_on_candidate(config, beginning)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "aces_generated: a test that pytest --aces does not trust.")
    is_xdist_worker = hasattr(config, "workerinput")
    if config.option.aces and not config.option.aces_candidate and not is_xdist_worker:
        beginning = _switch_on(config)
        with _own_imports():
            from pytest_aces.plugin.session import AcesSession

            session = AcesSession(config, beginning)
        config.pluginmanager.register(session, "aces-session")


def _switch_on(config: pytest.Config) -> tuple[list[str], dict[str, str]]:
    """Take what we need before a conftest can change it."""
    if _BEGINNING not in config.stash:
        with _own_imports():
            from pytest_aces.execution.worker.internals import stop_rewriting_us

            stop_rewriting_us(config)
            from pytest_aces.core.source.git import forget_repository
            from pytest_aces.execution.monitor import unpatched  # noqa: F401
        forget_repository()
        config.stash[_BEGINNING] = list(sys.path), dict(os.environ)
    return config.stash[_BEGINNING]


def _own_imports() -> AbstractContextManager[None]:
    from pytest_aces.execution.monitor.own_imports import OwnImports

    return OwnImports()


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    return collection_path.name == ".aces" or None


def pytest_aces_candidates(pool: Pool) -> Iterable[Candidate]:
    return pool.candidates()


def pytest_aces_methods() -> Mapping[str, Method]:
    from pytest_aces.scoring import METHODS

    return METHODS


@pytest.hookimpl(trylast=True)
def pytest_aces_backend(options: ModelOptions) -> Backend:
    from pytest_aces.generation.models import built_in_backend

    return built_in_backend(options)
