"""Wording that several features share. Text from users and models stays text."""

from __future__ import annotations

import re
from collections.abc import Iterable

from lsp_server.results import Judged
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.wording import count, printable, some


def summary(judged: Judged) -> str:
    """Sum a result up, as in "5 candidates in 3 groups; b beats current"."""
    candidates, groups = len(judged.result.candidates), len(judged.groups)
    return f"{count(candidates, 'candidate')} in {count(groups, 'group')}; {standing(judged)}"


def standing(judged: Judged) -> str:
    names = [group[0].name for group in judged.groups if group[0].rank == 1]
    if judged.result.is_in_doubt:
        return "probably none is right"
    if judged.better:
        has_current = CURRENT in judged.result.matrix
        return f"{judged.better} {'beats current' if has_current else 'is the best'}"
    if len(judged.groups) < 2 and len(judged.result.candidates) < 2:
        return "there is nothing to compare it with"
    if judged.result.best:
        return f"{judged.result.best} is in first place"
    return f"a tie between {some(names)}" if len(names) > 1 else "no test tells them apart"


def label(text: str) -> str:
    """Make text safe for a title or a notification, where VS Code would draw links and icons."""
    return re.sub(r"(?<=[\]$])\(", " (", printable(text))


def fenced(lines: Iterable[str], language: str) -> str:
    """Return a Markdown code block that nothing inside it can close."""
    body = "\n".join(map(printable, lines))
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", body))])
    return f"{fence}{language}\n{body}\n{fence}"
