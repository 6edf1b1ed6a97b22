"""Unified diffs, for people to read."""

from __future__ import annotations

import bisect
import difflib
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from posixpath import basename

from pytest_aces.core.errors import Refusal
from pytest_aces.core.overlay import EXECUTABLE, LINK, PLAIN, Overlay
from pytest_aces.core.source.python_file import Source, decode, split_lines
from pytest_aces.core.storage.files import read_entry

#: Comparing longer files line by line can take minutes.
_MOST_LINES = 50_000
#: Lines around an edit. There are more than a diff shows, since it may slide over equal ones.
_MARGIN = 10
#: Among more pairs of a deleted and a new file, a rename must keep the name and change the folder.
_MOST_PAIRS = 10_000
_MODES = {PLAIN: "not executable", EXECUTABLE: "executable", LINK: "a link"}


def diff_lines(old: str, new: str, name: str = "", context: int = 3) -> list[str]:
    """Return a diff's lines without their endings, which do not count as a difference."""
    before, after = ([line.rstrip("\r\n") for line in split_lines(text)] for text in (old, new))
    names = f"a/{name}", f"b/{name}"
    return list(difflib.unified_diff(before, after, *names, n=context, lineterm=""))


def unified_diff(file: Source, new: bytes) -> str:
    lines = diff_lines(file.text, decode(new, file.name)[0], file.name)
    return "".join(line + "\n" for line in lines)


def diff_of_edit(file: Source, start: int, end: int, text: str) -> str:
    """Return the diff of putting ``text`` between two offsets, at a cost that follows the edit."""
    starts = file.line_starts
    first = max(bisect.bisect_right(starts, start) - 1 - _MARGIN, 0)
    last = min(bisect.bisect_right(starts, end) + _MARGIN, len(starts) - 1)
    old = file.text[starts[first] : starts[last]]
    new = file.text[starts[first] : start] + text + file.text[end : starts[last]]

    def moved(number: re.Match[str]) -> str:
        return str(int(number[0]) + first)

    lines = diff_lines(old, new, file.name)
    shifted = (re.sub(r"(?<=[-+])\d+", moved, s) if s.startswith("@@") else s for s in lines)
    return "".join(line + "\n" for line in shifted)


def with_diff(file: Source, diff: str) -> bytes:
    """Return the file with one of our own diffs of it applied."""
    lines = list(file.lines)
    for hunk in reversed(re.split(r"(?m)^(?=@@ )", diff)[1:]):
        head, *body = hunk.removesuffix("\n").split("\n")
        old, new = ([line[1:] for line in body if line[:1] != sign] for sign in "+-")
        start = int(re.findall(r"\d+", head)[0]) - 1
        if [line.rstrip("\r\n") for line in lines[start : start + len(old)]] != old:
            raise Refusal(f"{file.name} has changed since it was checked. Check again.")
        lines[start : start + len(old)] = [line + file.newline for line in new]
    return "".join(lines).encode(file.encoding)


def overlay_diff(root: Path, overlay: Overlay) -> Iterator[str]:
    """Yield what applying it would change on disk."""
    for path, new in sorted(overlay.files.items()):
        old, mode = read_entry(root / path), overlay.modes.get(path)
        yield f"--- {'/dev/null' if old is None else f'a/{path}'}"
        yield f"+++ {'/dev/null' if new is None else f'b/{path}'}"
        if mode and (mode != PLAIN or old is not None):
            yield f"(It becomes {_MODES[mode]}.)"
        versions = [data or b"" for data in (old, new)]
        before, after = (data.decode(errors="replace") for data in versions)
        if any(b"\0" in data or data.count(b"\n") > _MOST_LINES for data in versions):
            yield "(It is binary or very long. Its size goes from {} to {} bytes.)".format(
                *map(len, versions)
            )
        elif lines := diff_lines(before, after)[2:]:
            yield from lines
        elif old and new and old != new:
            yield "(Only its line endings change.)"


def renames(texts: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """Map each deleted file to a new one that is at least half the same.

    That is git's rule, but git knows of a rename only once it is staged.
    """
    gone = {path: Counter(split_lines(old)) for path, (old, new) in texts.items() if not new}
    added = {path: Counter(split_lines(new)) for path, (old, new) in texts.items() if not old}

    def likeness(old: str, new: str) -> float:
        shared = sum(map(len, (gone[old] & added[new]).elements()))
        return shared / max(len(texts[old][0]), len(texts[new][1]), 1)

    is_few, found = len(gone) * len(added) <= _MOST_PAIRS, dict[str, str]()
    pairs = ((a, b) for a in gone for b in added if is_few or basename(a) == basename(b))
    for share, old, new in sorted((-likeness(*pair), *pair) for pair in pairs):
        if share <= -0.5 and old not in found and new not in found.values():
            found[old] = new
    return found


def size_of(diff: Iterable[str]) -> tuple[int, int]:
    """Return the lines that it adds, and those that it removes."""
    signs = [
        line[0] for line in diff if not line.startswith(("--- a/", "+++ b/", "--- /", "+++ /"))
    ]
    return signs.count("+"), signs.count("-")
