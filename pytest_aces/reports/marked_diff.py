"""The files of a change, each cut down to what changed and to where its findings are."""

from __future__ import annotations

import difflib
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import Finding
from pytest_aces.core.source.digests_of_tests import find_definition
from pytest_aces.core.source.python_file import shared_source, split_lines

_CONTEXT = 3
_HEAD = re.compile(r"\s*(def |async def |@)")
#: Comparing longer files can take minutes. Only the places of their findings are shown.
_MOST_LINES = 20_000


@dataclass
class MarkedLine:
    #: ``+``, ``-``, a space, or ``@`` for lines that are left out.
    sign: str
    text: str = ""
    #: Its number in the new file, or in the old one if it was removed.
    number: int = 0
    #: Whether a finding is about it.
    is_marked: bool = False
    #: The findings that belong below it, by their place in the list that was given.
    findings: list[int] = field(default_factory=list)


def marked_diff(old: str, new: str, findings: Sequence[Finding]) -> list[MarkedLine]:
    old = old if max(old.count("\n"), new.count("\n")) < _MOST_LINES else new
    places = [_place(finding, old, new) for finding in findings]
    lines = _numbered(old, new, {n for is_old, span in places if is_old for n in span})
    for i, (is_old, span) in enumerate(places):
        marked = [line for line in lines if (line.sign == "-") == is_old and line.number in span]
        marked = marked or [min(lines, key=lambda n: (n.sign == "-", abs(n.number - span[0])))]
        marked[-1].findings.append(i)
        for line in marked:
            line.is_marked = True
    wanted = {
        near
        for i, line in enumerate(lines)
        if line.sign != " " or line.is_marked
        for near in range(i - _CONTEXT, i + _CONTEXT + 1)
    }
    return [
        line if i in wanted else MarkedLine("@")
        for i, line in enumerate(lines)
        if i in wanted or (i - 1 in wanted if i else wanted)
    ]


def _numbered(old: str, new: str, deleted: Collection[int]) -> list[MarkedLine]:
    """Return every line. Those of ``deleted`` are matched with no line that looks the same."""
    before, after = ([line.rstrip("\r\n") for line in split_lines(text)] for text in (old, new))
    keys = [None if number in deleted else line for number, line in enumerate(before, 1)]
    lines = []
    for kind, i, i_end, j, j_end in difflib.SequenceMatcher(None, keys, after).get_opcodes():
        if kind != "equal":
            lines += [MarkedLine("-", before[n], n + 1) for n in range(i, i_end)]
        lines += [MarkedLine("+ "[kind == "equal"], after[n], n + 1) for n in range(j, j_end)]
    return lines or [MarkedLine(" ", "", 1)]


def _place(finding: Finding, old: str, new: str) -> tuple[bool, Sequence[int]]:
    """Return whether its lines are those of the old file, and their numbers."""
    was, now = (_definition(finding, text) for text in (old, new))
    # A finding about a test, or a case of one, that is gone has the line where that was.
    if finding.line in was and finding.line not in now:
        return not now, now or was
    is_whole = finding.line in now and _HEAD.match(split_lines(new)[finding.line - 1])
    return False, now if is_whole else [finding.line]


def _definition(finding: Finding, text: str) -> list[int]:
    try:
        source = shared_source(text.encode(errors="replace"), finding.path)
    except AcesError:
        return []
    node = find_definition(source, finding.test) if finding.test else None
    return [index + 1 for index in source.span(node)] if node else []
