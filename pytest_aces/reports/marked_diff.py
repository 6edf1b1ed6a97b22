"""A file's diff, cut down to what changed and to where its findings are."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from pytest_aces.core.findings import Finding
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source.diffs import diff_lines
from pytest_aces.core.source.python_file import split_lines

_CONTEXT = 3
#: Comparing longer files can take minutes. Only the places of their findings are shown.
_MOST_LINES = 20_000


@dataclass
class MarkedLine:
    #: ``+``, ``-``, a space, or ``@`` for lines that are left out.
    sign: str
    text: str = ""
    #: Its number in the new file, or in the old one if it was removed.
    number: int = 0
    #: The findings that belong below it, by their place in the list that was given.
    findings: list[int] = field(default_factory=list)


def marked_diff(old: str, new: str, findings: Sequence[Finding]) -> list[MarkedLine]:
    lines = _numbered(old if max(old.count("\n"), new.count("\n")) < _MOST_LINES else new, new)
    for i, finding in enumerate(findings):
        _place(lines, finding).findings.append(i)
    wanted = {
        near
        for i, line in enumerate(lines)
        if line.sign != " " or line.findings
        for near in range(i - _CONTEXT, i + _CONTEXT + 1)
    }
    return [
        line if i in wanted else MarkedLine("@")
        for i, line in enumerate(lines)
        if i in wanted or (i - 1 in wanted if i else wanted)
    ]


def _numbered(old: str, new: str) -> list[MarkedLine]:
    marked = diff_lines(old, new, context=len(old) + len(new))[3:]
    lines, before, after = [], 0, 0
    for text in marked or [f" {line.rstrip()}" for line in split_lines(new)]:
        before, after = before + (text[0] != "+"), after + (text[0] != "-")
        lines.append(MarkedLine(text[0], text[1:], before if text[0] == "-" else after))
    return lines or [MarkedLine(" ", "", 1)]


def _place(lines: list[MarkedLine], finding: Finding) -> MarkedLine:
    """Return a finding's line. A test that is gone is marked where it was."""
    if finding.test and (names := NodeId.parse(finding.test).names):
        definitions = [line for line in lines if f"def {names[-1]}(" in line.text]
        if definitions and all(line.sign == "-" for line in definitions):
            return min(definitions, key=lambda line: abs(line.number - finding.line))
    return min(lines, key=lambda line: (line.sign == "-", abs(line.number - finding.line)))
