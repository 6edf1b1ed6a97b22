"""Unified diffs, for people to read."""

from __future__ import annotations

import difflib

from pytest_aces.source.python_file import Source, decode, split_lines


def diff_lines(old: str, new: str, name: str = "", context: int = 3) -> list[str]:
    """Without line endings, which do not count as a difference."""
    before, after = ([line.rstrip("\r\n") for line in split_lines(text)] for text in (old, new))
    names = f"a/{name}", f"b/{name}"
    return list(difflib.unified_diff(before, after, *names, n=context, lineterm=""))


def unified_diff(file: Source, new: bytes) -> str:
    lines = diff_lines(file.text, decode(new, file.name)[0], file.name)
    return "".join(line + "\n" for line in lines)
