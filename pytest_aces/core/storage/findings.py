"""The latest findings that no ranking holds, for ``aces review`` and the editor."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from pytest_aces.core.findings import Finding
from pytest_aces.core.records import load
from pytest_aces.core.settings import read_settings
from pytest_aces.core.storage.baseline import Entry, baseline_path, editing_baseline
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.files import remove
from pytest_aces.core.storage.state import write_state
from pytest_aces.core.target import STATE

FORMAT = 1
#: How much a run looked at, the most first. None replaces the findings of one that looked at more.
CHECK, ALL_TARGETS, SOME_TARGETS = range(3)
_NAMES = ("check.json", "findings.json", "target-findings.json")


@dataclass
class SavedRun:
    findings: list[Finding]
    #: The flags that chose what it looked at, and the kinds that failed its gate.
    flags: list[str] = field(default_factory=list)
    failing_kinds: list[str] = field(default_factory=list)
    #: For a check, the commit that the change started from.
    base: str = ""
    #: The digest of each file that the change or a finding is in. It is empty for a missing one.
    files: dict[str, str] = field(default_factory=dict)
    #: For each file with a finding, the digests of its functions.
    functions: dict[str, dict[str, str]] = field(default_factory=dict)


def findings_paths(root: Path) -> list[Path]:
    return [root / STATE / name for name in _NAMES]


def save_run(root: Path, run: SavedRun, extent: int) -> None:
    path, *replaced = findings_paths(root)[extent:]
    _write(root, path, run)
    for other in replaced:
        remove(str(other))


def read_run(path: Path) -> SavedRun:
    if not path.exists():
        return SavedRun([])
    with reading(path, FORMAT, "Check again with: aces check") as saved:
        return load(SavedRun, saved)


def load_findings(root: Path) -> list[Finding]:
    """Return those of all the saved runs. Of two that are the same, it is the later run's."""
    found: list[Finding] = []
    for run in map(read_run, findings_paths(root)):
        again = {Entry.of(finding).key for finding in run.findings}
        found = [old for old in found if Entry.of(old).key not in again] + run.findings
    return found


def accept_findings(root: Path, findings: Sequence[Finding], reason: str) -> Path:
    """Put them in the baseline, whose path is returned, and mark them where they are saved."""
    path, keys = baseline_path(root, read_settings(root)), {Entry.of(f).key for f in findings}
    with editing_baseline(root, path, findings) as baseline:
        for finding in findings:
            baseline.accept(finding, reason)
    for file in findings_paths(root):
        run = read_run(file)
        if same := [finding for finding in run.findings if Entry.of(finding).key in keys]:
            for finding in same:
                finding.accepted = reason
            _write(root, file, run)
    return path


def _write(root: Path, path: Path, run: SavedRun) -> None:
    write_state(root, path, {"format": FORMAT, **vars(run)})
