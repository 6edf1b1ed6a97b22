"""Which of the user's tests depend on a target.

Tracing finds those that run its lines. It misses a test that gets the result from a cache, a
shared fixture, a subprocess or an import. So the other tests are run once more with a tripwire
in the target: it raises, so nothing is ever cached, and any test that notices depends on it.
"""

from __future__ import annotations

import ast
import dataclasses
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from pytest_aces import parsing
from pytest_aces.execution.cache import Cache
from pytest_aces.execution.job import Job
from pytest_aces.execution.rows import Rows
from pytest_aces.execution.survey import Survey
from pytest_aces.pool import Pool, Target
from pytest_aces.pool.source import Source

_TRIPWIRE = '__import__("sys").aces_tripwire()'


@dataclass(frozen=True)
class Reach:
    """The user's tests that depend on one target, in their order."""

    tests: list[str]
    #: The folder whose fixtures the pool's tests get.
    home: str


def find_reach(
    pools: Sequence[Pool], survey: Survey, rows: Rows, cache: Cache
) -> dict[Target, Reach]:
    traced = {pool.target: traced_tests(pool.source, pool.target, survey) for pool in pools}
    reaching = set().union(*traced.values())

    def tripped(wired: Sequence[Pool], tests: set[str]) -> set[str]:
        if not (tests and wired):
            return set()
        sources = with_tripwires([(pool.source, pool.target) for pool in wired])
        job = dataclasses.replace(suite_job(survey, tests), sources=sources)
        report = rows.once(job, cache)
        everything = report.facts.get("bypassed") or report.facts.get("escaped")
        return {
            test
            for test in tests
            if everything
            or test not in report.cells
            or report.cells[test].outcome is not survey.report.cells[test].outcome
            or report.extra(test, "tripped")
            or report.extra(test, "escaped")
        }

    # All tripwires at once clear most of the suite in one run.
    hidden = tripped(pools, survey.report.cells.keys() - reaching)

    def reach(pool: Pool) -> Reach:
        own = traced[pool.target]
        found = own | (hidden if len(pools) == 1 else tripped([pool], (hidden | reaching) - own))
        tests = [test for test in survey.report.tests if test in found]
        return Reach(tests, _home(pool, survey, tests))

    return dict(zip((pool.target for pool in pools), rows.map(reach, pools), strict=True))


def suite_job(survey: Survey, tests: set[str]) -> Job:
    """A job for just these tests of the user's."""
    collected = survey.report.tests
    return dataclasses.replace(
        survey.template,
        files=sorted({collected[test].path for test in tests}),
        only=[test for test in collected if test in tests],
    )


def traced_tests(source: Source, target: Target, survey: Survey) -> set[str]:
    body = {
        line
        for node in source.resolve(target)
        # The line of a one-line function also runs when it is defined, so it proves nothing.
        for line in range(max(node.body[0].lineno, node.lineno + 1), (node.end_lineno or 0) + 1)
    }
    return {
        test
        for test in survey.report.cells
        if body.intersection((survey.report.extra(test, "lines") or {}).get(target.path, ()))
    }


def with_tripwires(targets: Sequence[tuple[Source, Target]]) -> dict[str, bytes]:
    copies = {target.path: Source.from_text(source.text, source.name) for source, target in targets}
    for _, target in targets:
        for node in copies[target.path].resolve(target):
            node.body.insert(ast.get_docstring(node) is not None, parsing.parse(_TRIPWIRE).body[0])
    return {path: ast.unparse(source.tree).encode() for path, source in copies.items()}


def _home(pool: Pool, survey: Survey, anchors: list[str]) -> str:
    """The folder with most of its anchors, or else with most of the project's tests."""
    collected = survey.report.tests
    for tests in (anchors, collected):
        paths = [PurePosixPath(collected[test].path) for test in tests]
        # Doctests lie among the source, away from the fixtures.
        named = [path for path in paths if "test" in path.name and ".." not in path.parts]
        if folders := Counter(path.parent.as_posix() for path in named):
            return folders.most_common(1)[0][0]
    return default_home(pool)


def default_home(pool: Pool) -> str:
    return next((name for name in ("tests", "test") if (pool.root / name).is_dir()), ".")
