"""The findings that a team has accepted, so that the gate fails only on new ones."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_aces.findings.listing import Finding
from pytest_aces.storage.documents import read_document, write_document
from pytest_aces.storage.state import locked
from pytest_aces.vocabulary.errors import AcesError
from pytest_aces.vocabulary.node_id import NodeId
from pytest_aces.vocabulary.result import Result, Verdict
from pytest_aces.vocabulary.settings import Settings
from pytest_aces.vocabulary.target import FOLDER

FORMAT = 1
DEFAULT = f"{FOLDER}/baseline.json"


@dataclass(frozen=True)
class Entry:
    """It names no line, so that it survives edits around the test."""

    test: str
    verdict: Verdict
    target: str = ""
    reason: str = ""


@dataclass
class Baseline:
    findings: list[Entry] = field(default_factory=list)

    def accept(self, finding: Finding, reason: str) -> None:
        new = Entry(finding.test.id, finding.verdict, finding.targets[0], reason)
        self.findings = [*(old for old in self.findings if _key(old) != _key(new)), new]

    def update(self, result: Result, findings: Sequence[Finding], root: Path) -> None:
        """Keep the reasons, and what this run did not look at. Drop what has been mended."""
        reasons = self._reasons()
        judged = {(target.id, test.id) for target in result.targets for test in target.tests}
        kept = {
            _key(entry): entry
            for entry in self.findings
            if (entry.target, entry.test) not in judged
            if (root / NodeId.parse(entry.test).path).exists()
        }
        for finding in findings:
            key = finding.test.id, finding.verdict
            kept[key] = Entry(*key, finding.targets[0], reasons.get(key, ""))
        self.findings = list(kept.values())

    def mark(self, result: Result) -> None:
        reasons = self._reasons()
        for target in result.targets:
            for test in target.tests:
                test.accepted = reasons.get((test.id, test.verdict)) if test.verdict else None

    def _reasons(self) -> dict[tuple[str, Verdict], str]:
        return {_key(entry): entry.reason for entry in self.findings}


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


@contextlib.contextmanager
def editing_baseline(root: Path, path: Path) -> Iterator[Baseline]:
    """The baseline as it is now, which is written back after the block."""
    with locked(root):
        yield (baseline := read_baseline(path))
        write_document(path, Baseline(sorted(baseline.findings, key=_key)), FORMAT)


def _key(entry: Entry) -> tuple[str, Verdict]:
    return entry.test, entry.verdict
