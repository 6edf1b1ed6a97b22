"""Survey only the tests that a change concerns, where the user's own run has told which."""

from __future__ import annotations

from collections.abc import Collection
from pathlib import PurePosixPath

from pytest_aces.check.change import Change
from pytest_aces.core.node_id import NodeId
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.survey import survey, survey_some


def survey_for(engine: Engine, change: Change, functions: Collection[str]) -> Report:
    """Survey the tests that run the changed functions and the changed files of tests, or else all.

    ``functions`` are the changed ones, whose statements are noted.
    """
    scouted, paths = engine.scouted, {test: NodeId.parse(test).path for test in engine.plain}
    files = set(paths.values())
    is_green = not any(cell.outcome.is_failure for cell in engine.plain.values())
    if scouted and is_green and not change.may_bear_on_any_test(files):
        changed = {*change.python_files, *change.other_files} & files
        # One file of tests may import another.
        stems = [
            PurePosixPath(p).stem.encode()
            for p in change.python_files
            if p not in change.likely_code
        ]
        changed |= {
            file for file in files if any(s in (change.now.read(file) or b"") for s in stems)
        }
        tests = [test for test, path in paths.items() if test in scouted.tests or path in changed]
        # A survey of all is kept file by file, and knows what tests leave for each other.
        if len(tests) < len(paths) / 2 and (report := survey_some(engine, tests, functions)):
            report.imported |= scouted.imported
            return report
    return survey(engine, statements_of=functions)
