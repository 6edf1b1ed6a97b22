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
_NOT_COLLECTED = Cell(Outcome.NOT_RUN, "is not collected with every candidate")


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
        """All that any candidate collects. A file or class that none can stands for its tests."""
        if self.known is not None:
            return self.known
        found: dict[str, Collected] = {}
        for report in self.reports.values():
            found.update(report.tests)
        for name, place in self._failures() if self.job.kind is Kind.POOL else ():
            if not any(test.startswith(f"{name}::") for test in found):
                found.setdefault(name, place)
        return dict(sorted(found.items(), key=lambda pair: pair[1].path))

    def _failures(self) -> Iterator[tuple[str, Collected]]:
        """The classes, and then the files, that some candidate could not collect."""
        reports = self.reports.values()
        classes = (name for report in reports for name in report.uncollected if "::" in name)
        for name in dict.fromkeys([*classes, *(self.job.files or ())]):
            path = name.partition("::")[0]
            if cell := next(filter(None, (report.cell(name, path) for report in reports)), None):
                yield name, Collected(path, cell.line or 1, False)

    def cells(self, source: bytes, tests: dict[str, Collected]) -> Iterator[Cell]:
        report = self.reports[source]
        is_tainted = report.facts.get("bypassed") or report.facts.get("escaped")
        for test, place in tests.items():
            subject = report.subject(test, place.path)
            if doubt := self.distrusted.get(test):
                yield Cell(Outcome.NOT_RUN, doubt)
            elif is_tainted or (subject in report.extras and report.extra(subject, "escaped")):
                yield Cell(Outcome.NOT_RUN, _ESCAPED)
            elif test in report.cells and report.extra(test, "read"):
                yield Cell(Outcome.NOT_RUN, "reads the target's file, which is not the candidate's")
            elif subject in report.extras and (why := explain_refusal(report, subject, self.root)):
                yield Cell(Outcome.NOT_RUN, why)
            else:
                yield report.cell(test, place.path) or _NOT_COLLECTED
