"""A block is a set of tests that one job runs, with its report for each version of the code."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pytest_aces.execution.cache import Cache
from pytest_aces.execution.job import Collected, Job, Kind, Report
from pytest_aces.execution.refusals import explain_refusal
from pytest_aces.execution.versions import TestVersions
from pytest_aces.matrix import Cell, Outcome

_ESCAPED = (
    "runs the file on disk in a way that a candidate cannot be put into, such as python -I, "
    "exec or an import hook"
)


@dataclass
class Block:
    root: Path
    job: Job
    cache: Cache
    versions: TestVersions | None = None
    #: By the bytes of the target's file.
    reports: dict[bytes, Report] = field(default_factory=dict)
    #: Why no cell of a test can be trusted, as a predicate.
    distrusted: dict[str, str] = field(default_factory=dict)
    #: Where the tests are, if that is known beforehand.
    known: dict[str, Collected] | None = None

    def tests(self) -> dict[str, Collected]:
        """All that any candidate collects. A file that none can collect stands for its tests."""
        if self.known is not None:
            return self.known
        found: dict[str, Collected] = {}
        for report in self.reports.values():
            found.update(report.tests)
        collected = {place.path for place in found.values()}
        for path in self.job.files or () if self.job.kind is Kind.POOL else ():
            failures = (report.why_uncollected(path) for report in self.reports.values())
            if path not in collected and (failure := next(filter(None, failures), None)):
                found[path] = Collected(path, failure.line or 1, False)
        return dict(sorted(found.items(), key=lambda pair: pair[1].path))

    def cells(self, source: bytes, tests: dict[str, Collected]) -> Iterator[Cell]:
        report = self.reports[source]
        is_tainted = report.facts.get("bypassed") or report.facts.get("escaped")
        for test, place in tests.items():
            cell = report.cells.get(test)
            subject = test if cell else place.path if place.path in report.uncollected else ""
            if doubt := self.distrusted.get(test):
                yield Cell(Outcome.NOT_RUN, doubt)
            elif is_tainted or (subject in report.extras and report.extra(subject, "escaped")):
                yield Cell(Outcome.NOT_RUN, _ESCAPED)
            elif cell and report.extra(test, "read"):
                yield Cell(Outcome.NOT_RUN, "reads the target's file, which is not the candidate's")
            elif subject in report.extras and (why := explain_refusal(report, subject, self.root)):
                yield Cell(Outcome.NOT_RUN, why)
            else:
                yield (
                    cell
                    or report.why_uncollected(place.path)
                    or Cell(Outcome.NOT_RUN, "is not collected with every candidate")
                )
