"""Run the user's tests once in a worker, traced, to learn what they reach and what they need."""

from __future__ import annotations

import ast
import dataclasses
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.execution.cache import Cache
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.job import Job, Kind, Report
from pytest_aces.execution.refusals import explain_refusal
from pytest_aces.execution.rows import Rows
from pytest_aces.matrix import Cell, Outcome
from pytest_aces.pool import Pool
from pytest_aces.settings import Settings

DEFAULT_TIMEOUT = 10.0
#: A test gets this many times what it took before, since tracing and other workers slow it.
_MARGIN = 10
_SURVEY_LIMIT = 600.0


@dataclass(frozen=True)
class Survey:
    report: Report
    #: What each of the user's tests should give on the code on disk.
    expected: dict[str, Outcome]
    #: Limits and the like, for every later job to start from.
    template: Job
    notes: list[str]

    def agrees(self, report: Report, test: str) -> bool:
        return test in report.cells and report.cells[test].outcome is self.expected.get(test)

    def why_it_differs(self, report: Report, test: str, root: Path) -> str:
        if refusal := explain_refusal(report, test, root):
            return refusal
        path = self.report.tests[test].path
        cell = report.cell(test, path) or Cell(Outcome.NOT_RUN)
        detail = f" ({cell.detail})" if cell.detail else ""
        return (
            f"gives {self.expected[test]} in your run but {cell.outcome} in a "
            f"worker{detail}; if it is not flaky, try a longer timeout or contain = false"
        )


def take_survey(
    invocation: Invocation, settings: Settings, trace: list[str], rows: Rows, cache: Cache
) -> Survey:
    plain = invocation.plain
    timeout = settings.timeout or DEFAULT_TIMEOUT
    job = Job(
        Kind.SUITE,
        trace=trace,
        fork=settings.fork,
        limit=_SURVEY_LIMIT,
        limits={test: timeout + 2 * _MARGIN * cell.seconds for test, cell in plain.items()},
        import_limit=_SURVEY_LIMIT,
    )

    def differing(report: Report) -> list[str]:
        return [
            test
            for test, cell in report.cells.items()
            if test in plain and cell.outcome is not plain[test].outcome
        ]

    report, notes = rows.once(job, cache), []
    unexplained = [test for test in differing(report) if not report.extra(test, "blocked")]
    if report.facts.get("path") == "fast" and (unexplained or "" in report.uncollected):
        fresh = rows.once(dataclasses.replace(job, fork=False), cache)
        if len(differing(fresh)) < len(differing(report)) or len(fresh.cells) > len(report.cells):
            job, report = dataclasses.replace(job, fork=False), fresh
    for path, cell in report.uncollected.items():
        if cell.outcome is not Outcome.SKIPPED:
            cause = explain_refusal(report, path, invocation.root) or f"fails: {cell.detail}"
            notes.append(f"No anchors come from {path or 'your tests'}. In a worker it {cause}.")

    expected = {test: plain.get(test, cell).outcome for test, cell in report.cells.items()}
    template = Job(
        Kind.SUITE,
        fork=job.fork,
        limit=timeout,
        limits=dict(_own_limits(report, settings)),
        import_limit=timeout + 5 + _MARGIN * report.facts.get("startup", 0),
        allowance=_MARGIN / 2 * report.facts.get("fixtures", 0),
        preload=report.facts.get("modules", []),
    )
    return Survey(report, expected, template, notes)


def _own_limits(report: Report, settings: Settings) -> Iterator[tuple[str, float]]:
    """A slow test of the user's is not cut short by a limit that they did not choose."""
    for test, cell in report.cells.items():
        is_slow = cell.seconds * _MARGIN > DEFAULT_TIMEOUT and cell.outcome is not Outcome.TIMEOUT
        if is_slow and settings.timeout is None:
            yield test, cell.seconds * _MARGIN


def with_imports_of(pools: Sequence[Pool], survey: Survey) -> Survey:
    """Also preload what the targets' files open with, in case no test of the user's loads them."""
    if survey.report.facts.get("sets_environment", True):
        return survey
    names = [name for pool in pools for name in _opening_imports(pool)]
    preload = list(dict.fromkeys([*survey.template.preload, *names]))
    return dataclasses.replace(
        survey, template=dataclasses.replace(survey.template, preload=preload)
    )


def _opening_imports(pool: Pool) -> Iterator[str]:
    body = pool.source.tree.body[ast.get_docstring(pool.source.tree) is not None :]
    folders = [pool.root / folder for folder in (pool.root / pool.target.path).parents]
    for node in itertools.takewhile(lambda n: isinstance(n, ast.Import | ast.ImportFrom), body):
        if isinstance(node, ast.ImportFrom):
            names = [] if node.level else [node.module or ""]
        else:
            names = [alias.name for alias in getattr(node, "names", ())]
        for name in names:
            top = name.partition(".")[0]
            own = (folder / leaf for folder in folders for leaf in (top, f"{top}.py"))
            if any(path.is_relative_to(pool.root) and path.exists() for path in own):
                # The project's own code may prepare the ground for what is imported next.
                return
            yield name
