"""Changes to whole lines of a file, made with its line endings and PEP 8's blank lines."""

from __future__ import annotations

import ast
import itertools
import textwrap
from collections import defaultdict
from dataclasses import dataclass

from pytest_aces.core.source.python_file import Function, Source


@dataclass(frozen=True)
class _Block:
    lines: list[str]
    #: The blank lines that it wants on either side.
    room: int


class Edits:
    def __init__(self, file: Source) -> None:
        self._file = file
        self._replaced: dict[int, tuple[range, list[str]]] = {}
        self._attached: dict[int, list[str]] = defaultdict(list)
        self._blocks: dict[int, list[_Block]] = defaultdict(list)
        self._followers: dict[int, ast.stmt | None] = {}

    def replace(self, span: range, lines: list[str]) -> None:
        if not lines:
            while span.stop < len(self._file.lines) and not self._file.lines[span.stop].strip():
                span = range(span.start, span.stop + 1)
        self._replaced[span.start] = span, lines

    def insert(self, index: int, lines: list[str]) -> None:
        """Insert lines directly after the line before ``index``."""
        self._attached[index] += lines

    def insert_block(
        self, index: int, lines: list[str], *, is_definition: bool, before: ast.stmt | None
    ) -> None:
        """Insert lines at ``index``, set off by blank lines from the statement that it goes
        ``before``.
        """
        self._blocks[index].append(_Block(lines, _room(lines[-1:] + lines[:1], is_definition)))
        self._followers[index] = before

    def insert_statement(
        self, body: list[ast.stmt], place: int, lines: list[str], *, is_definition: bool
    ) -> None:
        """Insert lines before ``body[place]`` and its comments, or after the last statement."""
        if place == len(body):
            index, before = self._file.span(body[-1]).stop, None
        else:
            before = body[place]
            index = self._file.start_with_comments(before, body[place - 1] if place else None)
        self.insert_block(index, lines, is_definition=is_definition, before=before)

    def added(self) -> str:
        groups = [
            *self._attached.values(),
            *(block.lines for blocks in self._blocks.values() for block in blocks),
            *(lines for _, lines in self._replaced.values()),
        ]
        return "\n".join(textwrap.dedent("\n".join(lines)) + "\n" for lines in groups if lines)

    def apply(self) -> str:
        old, newline = self._file.lines, self._file.newline
        result: list[str] = []

        def write(lines: list[str]) -> None:
            if lines and result and not result[-1].endswith(("\n", "\r")):
                result[-1] += newline
            result.extend(line + newline for line in lines)

        skip_to = 0
        for index in range(len(old) + 1):
            write(self._attached.get(index, []))
            if index in self._blocks:
                write(self._spaced(index, result))
            if index in self._replaced:
                span, lines = self._replaced[index]
                skip_to = span.stop
                if lines == [old[i].rstrip("\r\n") for i in span]:
                    result.extend(old[index:skip_to])
                else:
                    write(lines)
            elif skip_to <= index < len(old):
                result.append(old[index])
        return "".join(result)

    def _spaced(self, index: int, above: list[str]) -> list[str]:
        blocks, follower = self._blocks[index], self._followers[index]
        blank = len(list(itertools.takewhile(lambda line: not line.strip(), reversed(above))))
        at_start = not above or above[-1].rstrip().endswith(":")
        lines = [] if at_start else [""] * (max(blocks[0].room, 1) - blank)
        lines += blocks[0].lines
        for previous, block in itertools.pairwise(blocks):
            after_imports = previous.lines[-1].startswith(("import ", "from "))
            lines += [""] * max(previous.room, block.room, after_imports) + block.lines
        if follower:
            is_definition = isinstance(follower, Function | ast.ClassDef)
            room = _room([self._file.lines[follower.lineno - 1]], is_definition)
            lines += [""] * max(blocks[-1].room, room, 1)
        return lines


def _room(lines: list[str], is_definition: bool) -> int:
    is_top_level = any(not line.startswith((" ", "\t")) for line in lines)
    return is_definition * (1 + is_top_level)
