"""The latest findings that are no verdict, for ``aces review`` and the editor."""

from __future__ import annotations

from pathlib import Path

from pytest_aces.core.findings import Finding
from pytest_aces.core.records import load
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.state import write_state
from pytest_aces.core.target import STATE

FORMAT = 1


def findings_path(root: Path) -> Path:
    return root / STATE / "findings.json"


def save_findings(root: Path, findings: list[Finding]) -> None:
    write_state(root, findings_path(root), {"format": FORMAT, "findings": findings})


def load_findings(root: Path) -> list[Finding]:
    if not findings_path(root).exists():
        return []
    with reading(findings_path(root), FORMAT, "Check again with: aces check") as saved:
        return load(list[Finding], saved["findings"])
