"""The difference between two versions of a file, in whole lines."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Hunk:
    #: The old lines, from 0. Empty for an insertion.
    span: range
    lines: Sequence[str]

    def touches(self, span: range) -> bool:
        """Tell whether it changes any of these lines.

        An insertion at either end of ``span`` does not.
        """
        return self.span.start < span.stop and span.start < self.span.stop


def changes_between(old: Sequence[str], new: Sequence[str]) -> list[Hunk]:
    # difflib is slow on a long file, and most of it is the same.
    head = _common_start(old, new)
    tail = _common_start(old[head:][::-1], new[head:][::-1])
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    return [
        Hunk(range(head + start, head + stop), new[new_start:new_stop])
        for kind, start, stop, new_start, new_stop in difflib.SequenceMatcher(
            None, old, new
        ).get_opcodes()
        if kind != "equal"
    ]


def moved(line: int, changes: Sequence[Hunk]) -> int:
    """Return where an old line is after the changes."""
    return line + sum(len(c.lines) - len(c.span) for c in changes if c.span.stop <= line)


def _common_start(old: Sequence[str], new: Sequence[str]) -> int:
    differing = (i for i, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))
