"""Text from users and models stays text."""

from __future__ import annotations

import os
import shlex
from collections.abc import Sequence

UNCONTAINED = "Workers were not contained: they could write to your files."


def printable(text: str) -> str:
    """Return one line that cannot move the cursor, change colours, or reorder what is shown."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)


def command(*words: str) -> str:
    """Return a command line that can be pasted into a shell."""
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    flag, equals, value = word.partition("=")
    return f"{flag}={shlex.quote(value)}" if equals and flag.startswith("--") else shlex.quote(word)


def count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"


def some(names: Sequence[str], most: int = 3) -> str:
    if len(names) <= most:
        return ", ".join(names)
    return f"{', '.join(names[: most - 1])} and {len(names) - most + 1} more"


def listed(names: Sequence[str], most: int = 4) -> str:
    """Join names as in a sentence: a, b and c."""
    if len(names) > most or len(names) < 2:
        return some(names, most)
    return f"{', '.join(names[:-1])} and {names[-1]}"


def shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 3] + "..."


def where_they_differ(texts: Sequence[str], width: int) -> list[str]:
    """Shorten each text, and leave out a long start that they all share."""
    same = len(os.path.commonprefix(texts)) if len(set(texts)) > 1 else 0  # noqa: RUF071 (no paths)
    is_hidden = same > width * 2 // 3 and max(map(len, texts)) > width
    start = same - width // 3 if is_hidden else 0
    return [shortened(("..." if is_hidden else "") + text[start:], width) for text in texts]


def told_apart(names: Sequence[str], width: int) -> list[str]:
    """Shorten each name at its start or else at its end. None is cut to read like another."""
    ends = [name if len(name) <= width else "..." + name[3 - width :] for name in names]
    choices = (ends, [shortened(name, width) for name in names], list(names))
    return next(short for short in choices if len(set(short)) == len(set(names)))


def containment_notes(protections: Sequence[str]) -> list[str]:
    is_open = protections and {"writes", "python-writes"}.isdisjoint(protections)
    return [UNCONTAINED] if is_open else []
