"""Find the Python statements in a reply, one by one, so that a broken one costs only itself.

Fences are a hint at most: models leave them out, leave them open, and put them inside strings.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source.python_file import Source
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.reply_statements import Statement

#: The end of a longer reply is not read.
MAX_CHARACTERS = 200_000
#: How often a statement may seem to end and then go on, by what the parser says is still open.
_FALSE_ENDS = {"unterminated triple-quoted": 200, "never closed": 10}

_FENCE = re.compile(r"\s*(```|~~~)")
_DEFINITION = re.compile(r"(?:async\s+)?(def|class)\s+(\w+)\s*[(:\[]")
_BLOCK = re.compile(r"(async|for|while|if|elif|else|with|try|except|finally)\b.*:\s*(#.*)?$")
_CLAUSE = re.compile(r"\s*(else\s*:|elif\b.*:|except\b.*:|finally\s*:)")


class Unusable(Exception):
    """Why a reply, or one test in it, gave nothing: a few words for the report of the yield."""


@dataclass
class Salvage:
    statements: list[Statement] = field(default_factory=list)
    #: The names of the functions that do not compile.
    broken: list[str] = field(default_factory=list)


def salvage(reply: Reply) -> Salvage:
    lines = _answer(reply.text[:MAX_CHARACTERS]).split("\n")
    is_cut = reply.is_cut or len(reply.text) > MAX_CHARACTERS
    if is_cut and not _FENCE.match(lines[-1]):
        # Half a line may compile and mean something else: 12 where 123 was coming.
        lines.pop()
    found = Salvage()
    index = block = 0
    while index < len(lines):
        line = lines[index]
        if _FENCE.match(line) or _is_blank(line):
            block += bool(_FENCE.match(line))
            index += 1
            continue
        source, stop = _statement(lines, index)
        is_last = is_cut and all(map(_is_blank, lines[stop:]))
        if source is None:
            source = _mend(_dedent(lines[index:stop]), is_last, found.broken)
        if source:
            found.statements += [
                Statement(source, node, block, is_last) for node in source.tree.body
            ]
        index = stop
    return found


def _answer(text: str) -> str:
    """Return the reply without the model's reasoning, whose drafts it may have rejected."""
    text = re.sub(r"\r\n?", "\n", text.encode(errors="replace").decode()).lstrip("\ufeff")
    # Some servers drop the opening tag. A tag after a quote on its line is code about such tags.
    text = re.split(r"(?m)^[^\n\"'`]*?</think(?:ing)?>|</think(?:ing)?>[ \t]*$", text)[-1]
    if re.match(r"\s*<think(ing)?>", text):
        return ""
    # A closing fence may be glued to the last line of code.
    return re.sub(r"(?m)^([^`\n]*[^`\s])[ \t]*```[ \t]*$", r"\1\n```", text)


def _statement(lines: list[str], start: int) -> tuple[Source | None, int]:
    """Return the statement that starts at that line, or None, and the line at which to go on."""
    ends = _possible_ends(lines, start)
    head = lines[start].strip()
    first = next(ends)
    if head.startswith("@"):
        # Decorators go with the definition that follows them.
        while first < len(lines) and lines[first].lstrip().startswith("@"):
            first = next(ends)
        if first < len(lines) and _DEFINITION.match(lines[first].lstrip()):
            first = next(ends)
    tries: Counter[str] = Counter()
    for stop in itertools.chain([first], ends):
        text = "\n".join(_dedent(lines[start:stop])) + "\n"
        try:
            return Source.from_text(text, "the reply"), stop
        except AcesError as error:
            cause = next((cause for cause in _FALSE_ENDS if cause in str(error)), "")
        tries[cause] += 1
        if tries[cause] > _FALSE_ENDS.get(cause, 0):
            break
    # A body goes with its header, or its lines would pass for statements of their own.
    has_body = head.startswith("@") or _DEFINITION.match(head) or _BLOCK.match(head)
    return None, first if has_body else start + 1


def _possible_ends(lines: list[str], start: int) -> Iterator[int]:
    margin = _margin(lines[start])
    for index in range(start + 1, len(lines)):
        line = lines[index]
        is_outside = not _is_blank(line) and _margin(line) <= margin
        goes_on = _CLAUSE.match(line) or line.lstrip().startswith((")", "]", "}"))
        if _FENCE.match(line) or (is_outside and not goes_on):
            yield index
    yield len(lines)


def _mend(chunk: list[str], is_cut: bool, broken: list[str]) -> Source | None:
    """Return what compiles of a definition: a class's other methods, or the start of a cut
    function.
    """
    header, match = next(
        ((i, m) for i, line in enumerate(chunk) if (m := _DEFINITION.match(line))), (0, None)
    )
    if match is None:
        return None
    if match[1] == "def" and not is_cut:
        broken.append(match[2])
        return None
    kept, index = chunk[: header + 1], header + 1
    while index < len(chunk):
        if _is_blank(chunk[index]):
            kept.append(chunk[index])
            index += 1
            continue
        member, stop = _statement(chunk, index)
        if member:
            kept += chunk[index:stop]
        elif match[1] == "def":
            break
        else:
            broken += [
                m[2] for line in _dedent(chunk[index:stop]) if (m := _DEFINITION.match(line))
            ]
        index = stop
    try:
        return Source.from_text("\n".join(kept) + "\n", "the reply")
    except AcesError:
        broken.append(match[2])
        return None


def _dedent(chunk: list[str]) -> list[str]:
    margin = chunk[0][: _margin(chunk[0])]
    return [line.removeprefix(margin) for line in chunk]


def _margin(line: str) -> int:
    return len(line) - len(line.lstrip(" \t"))


def _is_blank(line: str) -> bool:
    return line.strip()[:1] in ("", "#")
