"""The findings that a team has accepted, so that the gate fails only on new ones."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import MEANINGS, Finding
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.storage.documents import read_document, write_document
from pytest_aces.core.storage.state import locked, state_folder
from pytest_aces.core.target import FOLDER, STATE

FORMAT = 1
DEFAULT = f"{FOLDER}/baseline.json"
#: What was accepted in this checkout, in the same format. It counts before it is on the base.
_OWN = "accepted.json"


@dataclass(frozen=True)
class Entry:
    """It names no line number, so that it survives edits around it."""

    #: Empty for a finding about code, which is known by its target and the text of its line.
    test: str
    #: The finding's kind.
    verdict: str
    target: str = ""
    reason: str = ""
    code: str = ""

    def __post_init__(self) -> None:
        if self.verdict not in MEANINGS:
            raise ValueError(f"{self.verdict!r} is no kind of finding")

    @classmethod
    def of(cls, finding: Finding, reason: str = "") -> Entry:
        target = next(iter(finding.targets), "")
        return cls(finding.test or "", finding.kind, target, reason, finding.code)

    @property
    def key(self) -> tuple[str, ...]:
        return (
            (self.test, self.verdict) if self.test else ("", self.verdict, self.target, self.code)
        )


@dataclass
class Baseline:
    findings: list[Entry] = field(default_factory=list)

    def accept(self, finding: Finding, reason: str) -> None:
        new = Entry.of(finding, reason)
        self.findings = [*(old for old in self.findings if old.key != new.key), new]

    def update(self, result: Result, findings: Sequence[Finding], root: Path) -> None:
        """Keep the reasons, and what this run did not look at. Drop what has been mended."""
        reasons = self._reasons()
        judged = {(target.id, test.id) for target in result.targets for test in target.tests}
        kept = {
            entry.key: entry
            for entry in self.findings
            if (entry.target, entry.test) not in judged
            if (entry.test or entry.target) not in result.examined
            if (root / NodeId.parse(entry.test or entry.target).path).exists()
        }
        for finding in findings:
            key = Entry.of(finding).key
            kept[key] = Entry.of(finding, reasons.get(key, ""))
        self.findings = list(kept.values())

    def mark(self, result: Result) -> None:
        reasons = self._reasons()
        for target in result.targets:
            for test in target.tests:
                as_verdict = reasons.get((test.id, str(test.verdict)))
                test.accepted = reasons.get((test.id, test.kind), as_verdict)
        for finding in result.findings:
            finding.accepted = reasons.get(Entry.of(finding).key)

    def reason_for(self, finding: Finding) -> str | None:
        return self._reasons().get(Entry.of(finding).key)

    def _reasons(self) -> dict[tuple[str, ...], str]:
        return {entry.key: entry.reason for entry in self.findings}


def baseline_path(root: Path, settings: Settings) -> Path:
    return root / (settings.baseline or DEFAULT)


def read_baseline(path: Path, *, must_exist: bool = False) -> Baseline:
    if path.exists():
        return read_document(path, Baseline, FORMAT)
    if must_exist:
        raise AcesError(
            f"The baseline {path} does not exist. Add --aces-update-baseline to make it."
        )
    return Baseline()


def parse_baseline(path: Path, data: bytes) -> Baseline:
    return read_document(path, Baseline, FORMAT, data)


def accepted_here(root: Path) -> Baseline:
    return read_baseline(root / STATE / _OWN)


@contextlib.contextmanager
def editing_baseline(root: Path, path: Path, accepted: Sequence[Finding]) -> Iterator[Baseline]:
    """Give the baseline as it is now, which is written back after the block.

    ``accepted`` has the findings that the block accepts, which this checkout remembers.
    """
    with locked(root):
        yield (baseline := read_baseline(path))
        entries = sorted(baseline.findings, key=lambda entry: entry.key)
        write_document(path, Baseline(entries), FORMAT)
        own = read_baseline(state_folder(root) / _OWN)
        new = {entry.key: entry for entry in (*own.findings, *map(Entry.of, accepted))}
        write_document(state_folder(root) / _OWN, Baseline(list(new.values())), FORMAT)
