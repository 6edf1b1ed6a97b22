"""Annotations and a step summary, for GitHub Actions."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import Finding
from pytest_aces.core.result import Result
from pytest_aces.core.source.project import repository_of
from pytest_aces.core.wording import printable, shortened
from pytest_aces.reports.wording import details, reason, title


def repository_path(root: Path, path: str) -> str:
    """Return the path from the top of the repository, as CI counts it."""
    top = repository_of(folder := root.resolve())
    if not (top / ".git").exists():  # Without git, the checkout action unpacks an archive.
        top = Path(os.environ.get("GITHUB_WORKSPACE") or root).resolve()
    return (folder.relative_to(top) / path).as_posix() if folder.is_relative_to(top) else path


def commands(
    result: Result, findings: Sequence[Finding], root: Path, fail_on: Sequence[str] = ()
) -> Iterator[str]:
    for problem in result.problems:
        yield f"::error title=aces::{_message([problem])}"
    for finding in findings:
        if finding.accepted is None:
            yield (
                f"::{'error' if finding.fails(fail_on) else 'warning'} "
                f"file={_property(repository_path(root, finding.path))},line={finding.line},"
                f"title={_property(shortened(f'{finding.kind}: {title(finding)}', 200))}"
                f"::{_message([reason(finding), *details(finding)])}"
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
