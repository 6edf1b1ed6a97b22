"""Run only some of the user's tests, and know what they should give."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection

from pytest_aces.execution.engine import Engine
from pytest_aces.execution.job import Job, Suite
from pytest_aces.execution.report import Report
from pytest_aces.vocabulary.matrix import Outcome
from pytest_aces.vocabulary.node_id import match_ids


def job_for(suite: Report, tests: Collection[str], whole_files: Collection[str] = ()) -> Job:
    """These tests of a survey, and before them each test that leaves state which they can see."""
    if whole_files:
        # A file that could not be imported has no tests to name.
        others = job_for(suite, tests)
        files = sorted({*whole_files, *(suite.tests[test].path for test in others.only or ())})
        known = [test for test in others.known if suite.tests[test].path not in whole_files]
        skip = sorted(set(known) - set(others.only or ()))
        return Job(Suite(files), skip=skip, known=known)

    return _selection(suite, tests, ())


def quick_job_for(suite: Report, tests: Collection[str]) -> Job:
    """For cells that are not shown. It goes without the tests that only add to a registry."""
    return dataclasses.replace(_selection(suite, tests, suite.busy_state), exact=False)


def _selection(suite: Report, tests: Collection[str], ignored: Collection[str]) -> Job:
    chosen, paths = [], set[str]()
    for test, place in reversed(suite.tests.items()):
        scopes = {scope for name, scope in suite.seen(test).changes if name not in ignored}
        is_needed = (paths and "everywhere" in scopes) or (place.path in paths and "file" in scopes)
        if test in tests or is_needed:
            chosen.append(test)
            paths.add(place.path)
    # pytest imports every file before it runs any test.
    for file in suite.files if paths else ():
        if any(c.scope == "everywhere" and c.name not in ignored for c in suite.seen(file).changes):
            paths.add(file)
    known = [test for test, place in suite.tests.items() if place.path in paths]
    return Job(Suite(sorted(paths)), only=chosen[::-1], known=known)


def expected_outcomes(
    engine: Engine, suite: Report, or_else: Outcome | None = None
) -> dict[str, Outcome]:
    """What each test gave in the user's own run, or else in the survey."""
    renamed = match_ids(suite.tests, engine.plain)
    plain = {test: engine.plain.get(renamed.get(test, test)) for test in suite.cells}
    return {
        test: cell.outcome if cell else or_else or suite.cells[test].outcome
        for test, cell in plain.items()
    }
