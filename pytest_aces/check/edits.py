"""Two versions of a test side by side: what each says, and where they differ."""

from __future__ import annotations

import ast
import dataclasses
import difflib
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_aces.check.assertions import Check, checks_in
from pytest_aces.check.reader import Reader
from pytest_aces.check.special_cases import atoms
from pytest_aces.core.matrix import Cell
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import is_docstring
from pytest_aces.core.wording import where_they_differ

_WIDTH, _MOST_LINES = 100, 200


@dataclass(frozen=True)
class Case:
    """One test, in one version of the project."""

    reader: Reader
    id: str
    parameters: str = ""
    #: The changed files of data that it reads.
    files: Sequence[str] = ()

    @property
    def checks(self) -> list[Check]:
        return self.reader.checks(self.id)

    @property
    def lines(self) -> list[str]:
        """Of its code and that of its helpers, laid out alike in any version."""
        nodes = [part.node for part in self.reader.parts(self.id, with_marks=False)]
        kept = [node for node in nodes if not isinstance(node, ast.Import | ast.ImportFrom)]
        body = (line for node in kept for line in getattr(node, "body", [node]))
        text = "\n".join(ast.unparse(line) for line in body if not is_docstring(line))
        data = (self.reader.version.read(path) or b"" for path in self.files)
        text = "\n".join([text, self.parameters, *(d.decode(errors="replace") for d in data)])
        return list(filter(None, map(str.strip, text.split("\n"))))

    @functools.cached_property
    def values(self) -> set[str]:
        """The numbers and the words in strings that its own function and its parameters have."""
        node = self.reader.function(self.id)
        lines = [line for line in node.body if not is_docstring(line)] if node else []
        written = (c.value for n in lines for c in ast.walk(n) if isinstance(c, ast.Constant))
        text = " ".join([*map(repr, written), re.sub(r"\w+=", "", self.parameters)])
        return set(re.findall(r"\w+", text))

    @functools.cached_property
    def row(self) -> set[str]:
        """Its parameters, such as ``{"age=3", "fee=0"}``."""
        return set(re.split(r", (?=\w+=)", self.parameters))

    @functools.cached_property
    def arguments(self) -> set[str]:
        """The values of its parameters, or with none, the literals that it hands to calls."""
        if self.parameters:
            return {parameter.partition("=")[2] for parameter in self.row}
        own = ast.walk(self.reader.function(self.id) or ast.Pass())
        given = (argument for call in own if isinstance(call, ast.Call) for argument in call.args)
        return {repr(one.value) for one in given if isinstance(one, ast.Constant)}

    def check_at(self, line: int) -> Check | None:
        """Return the innermost check on that line of the test's file."""
        parts = self.reader.parts(self.id)
        checks = (c for p in parts if p.path == parts[0].path for c in checks_in(p.node))
        around = [c for c in checks if c.node.lineno <= line <= (c.node.end_lineno or 0)]
        return around[-1] if around else None


@dataclass(frozen=True)
class Edit:
    old: Case
    new: Case

    @property
    def lost(self) -> list[Check]:
        return _beyond(self.old.checks, self.new.checks)

    @property
    def added(self) -> list[Check]:
        return _beyond(self.new.checks, self.old.checks)

    @property
    def likeness(self) -> float:
        old, new = (re.findall(r"\w+", " ".join(case.lines)) for case in (self.old, self.new))
        return difflib.SequenceMatcher(None, old, new, autojunk=False).ratio()

    def keeps_inputs(self) -> bool:
        """Tell whether it hands most of the same literals to the calls that it checks."""
        old, new = (
            {repr(value) for check in case.checks for value in atoms(check.subject)}
            for case in (self.old, self.new)
        )
        return 2 * len(old & new) >= len(old)

    def keeps_values(self) -> bool:
        return self.old.values <= self.new.values

    def changes_checks(self) -> bool:
        return bool(self.lost or self.added) or self.old.parameters != self.new.parameters

    def with_files(self, files: Sequence[str]) -> Edit:
        return Edit(*(dataclasses.replace(case, files=files) for case in (self.old, self.new)))

    def failing_check(self, cell: Cell, *, in_a_helper: bool) -> Check | None:
        """Return the old check that failed. Its line is not known if it lies in another file."""
        found = self.old.check_at(cell.line)
        is_unknown = not found or found.kind == "helper"
        return next(iter(self.lost), found) if is_unknown and in_a_helper else found

    def in_words(self, failing: Check | None) -> str:
        was, now = self._expectations(failing)
        return f"It had `{was}`" + (f" and now has `{now}`." if now else ", which is gone.")

    def keeps_subject(self, failing: Check | None) -> bool:
        subjects = {names.form(check.subject) for check in self.added}
        return bool(failing and names.form(failing.subject) in subjects)

    def _expectations(self, failing: Check | None) -> list[str]:
        """Return the old and the new, as lines of code.

        The new is empty if nothing took its place.
        """
        if failing and failing.form in {check.form for check in self.lost}:
            new = _closest(failing.text, [check.text for check in self.added])
            return where_they_differ([failing.text, new], _WIDTH)
        before, after = self.old.lines, self.new.lines
        lost, added = (
            [line for line in lines if line not in others]
            for lines, others in ((before, set(after)), (after, set(before)))
        )
        old = next(iter(lost), failing.text if failing else "")
        return where_they_differ([old, _closest(old, added[:_MOST_LINES])], _WIDTH)


def _beyond(checks: Sequence[Check], others: Sequence[Check]) -> list[Check]:
    known = {(check.form, check.strength) for check in others}
    return [check for check in checks if (check.form, check.strength) not in known]


def _closest(text: str, options: Sequence[str]) -> str:
    return next(iter(difflib.get_close_matches(text, options, 1, 0)), "")
