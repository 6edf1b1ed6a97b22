"""A test that needs a name or a message that only its author has says nothing about the others."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Mapping
from pathlib import PurePosixPath

from pytest_aces.check.audit.survivors import is_failed_check
from pytest_aces.check.changed_code import missing_name
from pytest_aces.check.special_cases import atoms
from pytest_aces.compare.examination import Examination
from pytest_aces.core.matrix import CURRENT, NEEDS_AUTHOR, Cell, Outcome
from pytest_aces.core.source.python_file import is_docstring

#: How pytest and unittest say that the right error or warning had other words.
_OTHER_WORDS = re.compile(r'Regex pattern did not match|" does not match "|matching the regex')
_ABOUT_ERRORS = re.compile(r"(?i)raises|warn|except|caplog|stderr|error|message")
_PROSE = re.compile(r"[^\W\d]{2,}\W* +\W*[^\W\d]{2,}")


class PrivateNames:
    def __init__(self, author: Examination) -> None:
        self._author = author

    def excused(self, test: str, cells: Mapping[str, Cell]) -> dict[str, Cell]:
        """Return its cells by row, with those that are no evidence as ``not-run``."""
        passes = [cells[row].outcome is Outcome.PASSED for row in (self._author.name, CURRENT)]
        if passes != [True, False]:
            return dict(cells)
        needs = {row: need for row, cell in cells.items() if (need := self._need(test, cell))}
        lacking = len(needs.keys() - {CURRENT})
        # What most patches provide is probably what the task asked for.
        is_shared = len(cells) - 1 - lacking > lacking
        return {
            row: Cell(Outcome.NOT_RUN, f"{NEEDS_AUTHOR} {needs[row]}")
            if row in needs and (not is_shared or needs[row].startswith("name _"))
            else cell
            for row, cell in cells.items()
        }

    def _need(self, test: str, cell: Cell) -> str | None:
        if not cell.outcome.is_failure:
            return None
        if self._author.code.is_lacking(cell):
            return f"name {name}" if (name := missing_name(cell)) else "names"
        if cell.detail.startswith("FileNotFoundError"):
            files = (PurePosixPath(path).name for path in self._author.code_files.files)
            return next((f"file {name}" for name in files if name in cell.detail), None)
        is_wording = _OTHER_WORDS.search(cell.detail) or self._pins_a_message(test, cell)
        return "wording of a message" if is_wording else None

    def _pins_a_message(self, test: str, cell: Cell) -> bool:
        tests = self._author.tests
        is_check = is_failed_check(cell) and not re.search("DID NOT|not raised", cell.detail)
        if not (is_check and _ABOUT_ERRORS.search(tests.reader.of(test))):
            return False
        nodes = [part.node for part in tests.reader.parts(test, with_marks=False)]
        failing = [
            node
            for part in nodes[:1]
            for node in ast.walk(part)
            if isinstance(node, ast.Assert | ast.Expr)
            if node.lineno <= cell.line <= (node.end_lineno or 0)
        ]
        # The text may come from a table or a variable, where the check does not have it itself.
        texts = _texts(*failing) or [*_texts(*nodes), tests.places[test].parameters]
        return any(
            text in message or message in text
            for text in texts
            for message in self._messages
            if len(text) > 3
        )

    @functools.cached_property
    def _messages(self) -> set[str]:
        """The pieces of prose that the author's code has, and the working tree's does not."""
        author, found = self._author, set[str]()
        for path in author.code.lines:
            new, old = author.change.now.source(path), author.code.old_version(path)
            assert new
            statements = (node for node in ast.walk(new.tree) if isinstance(node, ast.stmt))
            known = _texts(*filter(is_docstring, statements), *([old.tree] if old else []))
            found.update(set(_texts(new.tree)).difference(known))
        pieces = (piece.strip() for text in found for piece in re.split(r"\{.*?\}|%\w", text))
        return set(filter(_PROSE.search, pieces))


def _texts(*nodes: ast.AST) -> list[str]:
    return [value for value in atoms(*nodes) if isinstance(value, str)]
