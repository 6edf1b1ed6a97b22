"""Wording that several features share. Text from users and models stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from lsp_server.results import Judged
from pytest_aces.core.wording import printable


def summary(judged: Judged) -> str:
    """Return the headline of its advice, or else why there is none."""
    if len(judged.result.candidates) < 2 and not judged.advice.kind:
        return "There is nothing to compare it with."
    return judged.advice.headline or "No test tells the candidates apart."


def label(text: str) -> str:
    """Make text safe for a title or a notification, where VS Code would draw links and icons."""
    return re.sub(r"(?<=[\]$])\(", " (", printable(text))


def fenced(lines: Iterable[str], language: str) -> str:
    """Return a Markdown code block that nothing inside it can close."""
    body = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"
