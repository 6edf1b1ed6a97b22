"""Annotations and a step summary, for GitHub Actions."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_aces.findings.listing import Finding
from pytest_aces.vocabulary.errors import AcesError
from pytest_aces.vocabulary.node_id import NodeId
from pytest_aces.vocabulary.result import Result
from pytest_aces.vocabulary.wording import printable, shortened


def repository_path(root: Path, path: str) -> str:
    """GitHub counts paths from the top of the checkout, which may lie above the rootdir."""
    top = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    folder = root.resolve()
    return (folder.relative_to(top) / path).as_posix() if folder.is_relative_to(top) else path


def commands(result: Result, findings: Sequence[Finding], root: Path) -> Iterator[str]:
    for problem in result.problems:
        yield f"::error title=aces::{_message([problem])}"
    for finding in findings:
        test = finding.test
        if test.accepted is None:
            title = f"{finding.verdict}: {NodeId.parse(test.id).name}"
            yield (
                f"::{'error' if finding.fails else 'warning'} "
                f"file={_property(repository_path(root, test.path))},line={finding.line},"
                f"title={_property(shortened(title, 200))}"
                f"::{_message([test.reason, *finding.evidence])}"
            )


def add_to_summary(markdown: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with open(path, "a", encoding="utf-8") as summary:
                summary.write(f"\n{markdown}")
        except OSError as error:
            raise AcesError(f"{path} cannot be written: {error.strerror}.") from None


def _message(lines: Sequence[str]) -> str:
    return "%0A".join(printable(line).replace("%", "%25") for line in lines)


def _property(text: str) -> str:
    return _message([text]).replace(":", "%3A").replace(",", "%2C")
