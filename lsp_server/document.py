"""One version of a Python file, and where its functions are. Positions are converted only here."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from lsp_server.changes import Hunk, changes_between, moved
from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.source.python_file import Function, Source, split_lines
from pytest_aces.core.target import Target


class Document:
    """Half-typed code does not parse, so the last version that did stands in for it.

    ``source`` is that version. Its lines are moved to where they are now on the way out.
    """

    def __init__(
        self, path: Path, uri: str, text: str, codec: PositionCodec, version: int | None = None
    ) -> None:
        self.path, self.uri, self.text, self.version = path, uri, text, version
        self._codec = codec
        self._last_parsed: Source | None = None
        self._digests: dict[str, str | None] = {}

    def edited(self, text: str, version: int) -> Document:
        document = Document(self.path, self.uri, text, self._codec, version)
        document._last_parsed = self._last_parsed
        return document

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def source(self) -> Source:
        with contextlib.suppress(AcesError):
            self._last_parsed = Source.from_text(self.text, self.path.name)
        return self._last_parsed or self._saved_source()

    @property
    def parses(self) -> bool:
        return self.source.text == self.text

    def function_at(self, line: int) -> str | None:
        """Return the qualified name of the function or method that holds this line."""
        return next((name for name, span in self._spans if line in span), None)

    def definitions(self, qualname: str) -> list[Function]:
        return self.source.functions.get(qualname, [])

    def digest(self, qualname: str) -> str | None:
        """Return the function's digest, or None if it is gone or being typed in."""
        if qualname not in self._digests:
            is_whole = self.definitions(qualname) and not self.is_being_typed_in(qualname)
            target = Target(self.path.name, qualname)
            self._digests[qualname] = self.source.definition_digest(target) if is_whole else None
        return self._digests[qualname]

    def is_being_typed_in(self, qualname: str) -> bool:
        nodes = self.definitions(qualname)
        return any(self._alters(change, node) for change in self._typing for node in nodes)

    def name_range(self, qualname: str) -> types.Range | None:
        """Return the name in the first ``def``, if there still is one."""
        if not (nodes := self.definitions(qualname)):
            return None
        line = moved(nodes[0].lineno - 1, self._typing)
        if not (name := re.search(r"\bdef\s+([^\s(\[]+)", self._line(line))):
            return None
        return types.Range(self._position(line, name.start(1)), self._position(line, name.end(1)))

    def line_range(self, line: int) -> types.Range:
        """Return the code on a line of ``source``, without the space around it."""
        line = max(0, min(moved(line, self._typing), len(self.lines) - 1))
        text = self._line(line).rstrip()
        indent = len(text) - len(text.lstrip())
        return types.Range(self._position(line, indent), self._position(line, len(text)))

    def edits(self, changes: Sequence[Hunk]) -> list[types.TextEdit]:
        """Turn changes to ``source`` into edits to this version."""
        edits = []
        for change in changes:
            if any(typed.touches(change.span) for typed in self._typing):
                raise Refusal(f"{self.path.name} has a syntax error where the edit would go.")
            # Of two insertions at one place ours goes first, out of the way of an open bracket.
            above = [typed for typed in self._typing if typed.span.start < change.span.stop]
            start = moved(change.span.start, above)
            span = types.Range(self._line_start(start), self._line_start(start + len(change.span)))
            edits.append(types.TextEdit(span, "".join(change.lines)))
        return edits

    def replacement(self, start: int, end: int, text: str) -> types.TextEdit:
        """Return the edit that replaces ``self.text[start:end]``."""
        return types.TextEdit(types.Range(self._at_offset(start), self._at_offset(end)), text)

    def _saved_source(self) -> Source:
        try:
            return Source.read(self.path.parent, self.path.name)
        except AcesError:
            return Source.from_text("", self.path.name)

    @cached_property
    def _typing(self) -> list[Hunk]:
        """What has changed since ``source``, leaving aside line endings."""
        if self.parses or not self.source.text:
            return []
        old, new = ([line.rstrip() for line in lines] for lines in (self.source.lines, self.lines))
        return changes_between(old, new)

    def _alters(self, change: Hunk, node: Function) -> bool:
        span, indent = self.source.span(node), self.source.indent(node)
        if change.touches(span):
            return True
        # Indented code just below it goes on with its body.
        gap = self.source.lines[span.stop : change.span.start]
        is_next = change.span.start >= span.stop and not "".join(gap).strip()
        return is_next and "".join(change.lines).startswith((indent + " ", indent + "\t"))

    @cached_property
    def _spans(self) -> list[tuple[str, range]]:
        return [
            (name, range(moved(span.start, self._typing), moved(span[-1], self._typing) + 1))
            for name, nodes in self.source.functions.items()
            for span in map(self.source.span, nodes)
        ]

    def _line(self, line: int) -> str:
        return self.lines[line] if line < len(self.lines) else ""

    def _position(self, line: int, column: int) -> types.Position:
        return types.Position(line, self._codec.client_num_units(self._line(line)[:column]))

    def _at_offset(self, offset: int) -> types.Position:
        *above, last = re.split(r"\r\n|\r|\n", self.text[:offset])
        return self._position(len(above), len(last))

    def _line_start(self, line: int) -> types.Position:
        """Return where a line starts. After a last line with no ending, there is none to start."""
        if line and line >= len(self.lines) and not self.text.endswith(("\n", "\r")):
            return self._position(line - 1, len(self._line(line - 1)))
        return types.Position(line, 0)
