"""The pytest entry point. It declares the options, and imports the rest only when switched on.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pytest_aces import hookspecs

if TYPE_CHECKING:
    from pytest_aces.generation.backend import Backend, ModelOptions
    from pytest_aces.pool import Candidate, Pool
    from pytest_aces.scoring import Method

#: ``sys.path`` and the environment before any conftest changed them, for workers to start from.
BEGINNING = pytest.StashKey[tuple[list[str], dict[str, str]]]()


def pytest_addhooks(pluginmanager: pytest.PytestPluginManager) -> None:
    pluginmanager.add_hookspecs(hookspecs)


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("aces", "ranking implementations and doubting tests").addoption
    add("--aces", action="store_true", help="After the tests, judge the pools in .aces.")
    add("--aces-target", action="append", metavar="PATH::NAME", help="Judge only this target.")
    add("--aces-from", action="append", metavar="REF", help="Add a ref's or a path's version.")
    add("--aces-generated", action="append", metavar="GLOB", help="Do not trust these tests.")
    add("--aces-since", metavar="REF", help="Do not trust tests that changed since this ref.")
    add("--aces-candidate", metavar="NAME", help="Run the tests as usual, on this candidate.")
    add("--aces-method", metavar="NAME", help="How to score the candidates. Default: auto.")
    add("--aces-json", metavar="PATH", help="Write the result as JSON.")
    add("--aces-html", metavar="PATH", help="Write the result as one web page.")
    add("--aces-sarif", metavar="PATH", help="Write the findings as SARIF.")
    add("--aces-markdown", metavar="PATH", help="Write a summary as Markdown.")
    add("--aces-baseline", metavar="PATH", help="Do not fail on the findings in this file.")
    add("--aces-update-baseline", action="store_true", help="Put today's findings in it.")
    add("--aces-fail-on", action="append", metavar="VERDICTS", help="Exit with 1 on these.")
    add("--aces-timeout", type=float, metavar="SECONDS", help="For each test. Default: 10.")
    add("--aces-workers", type=int, metavar="N", help="Default: one for each processor.")
    add("--aces-no-cache", action="store_true", help="Run every cell, and store none.")
    add("--aces-scheduler", metavar="ADDRESS", help="Run the cells on this Dask cluster.")


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    early_config.stash[BEGINNING] = list(sys.path), dict(os.environ)
    options = early_config.known_args_namespace
    if options.aces or options.aces_candidate:
        from pytest_aces.execution.worker.internals import stop_rewriting_us

        stop_rewriting_us(early_config)
    if options.aces_candidate and hasattr(sys, "aces_substitution"):
        from pytest_aces.reproduce import prepare

        prepare(early_config)


@pytest.hookimpl(tryfirst=True)
def pytest_cmdline_main(config: pytest.Config) -> int | None:
    if not config.option.aces_candidate or hasattr(sys, "aces_substitution") or config.option.help:
        return None
    from pytest_aces.reproduce import run_on_candidate

    return run_on_candidate(config)


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line("markers", "aces_generated: a test that pytest --aces does not trust.")
    if (
        config.option.aces
        and not config.option.aces_candidate
        and not hasattr(config, "workerinput")
    ):
        from pytest_aces.session import AcesSession

        config.pluginmanager.register(AcesSession(config), "aces-session")


def pytest_ignore_collect(collection_path: Path) -> bool | None:
    return collection_path.name == ".aces" or None


def pytest_aces_candidates(pool: Pool) -> Iterable[Candidate]:
    return pool.candidates()


def pytest_aces_methods() -> Mapping[str, Method]:
    from pytest_aces.scoring import METHODS

    return METHODS


@pytest.hookimpl(trylast=True)
def pytest_aces_backend(options: ModelOptions) -> Backend:
    from pytest_aces.generation.options import built_in_backend

    return built_in_backend(options)
