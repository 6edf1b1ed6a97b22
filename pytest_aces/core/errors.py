"""Mistakes that a user can mend. They are shown as a message, never as a traceback."""

from __future__ import annotations

import difflib
from collections.abc import Iterable


class AcesError(Exception):
    """The message names the culprit and, where there is one, a way forward."""


class Refusal(AcesError):
    """The request made sense, but carrying it out could lose or break something."""


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a sentence to append to a message about the unknown ``word``, with a leading space."""
    names = {name.lower(): name for name in sorted(known)}
    if close := difflib.get_close_matches(word.lower(), names, n=1, cutoff=0.5):
        return f" Did you mean {names[close[0]]}?"
    if 0 < len(names) <= 10:
        return f" Choose from: {', '.join(names.values())}."
    return ""
