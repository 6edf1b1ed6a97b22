"""Compare two versions of a test: is the new one as strict, and what does each expect?"""

from __future__ import annotations

import ast
import difflib
import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_aces.check.assertions import Check, Strength, checks_in
from pytest_aces.check.reader import Reader
from pytest_aces.check.special_cases import atoms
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

    def only_adds(self) -> bool:
        """Tell whether it has all the old values, and as strict a check for each old one."""
        return self.old.values <= self.new.values and all(
            self._replacement(check) for check in self.lost if check.strength
        )

    def loosens(self, failing: Check | None) -> bool:
        """Tell whether the old check that fails has no equal.

        With none, the code must have raised.
        """
        if failing and failing.form in {check.form for check in self.lost}:
            return not self._replacement(failing)
        strictest = [
            max((c.strength for c in case.checks), default=0) for case in (self.old, self.new)
        ]
        return strictest[1] <= Strength.SHAPE < strictest[0]

    def lifts_an_exception(self) -> bool:
        """Tell whether a branch for some inputs is gone, so that they meet the checks of the
        others.
        """
        old, new = (case.reader.function(case.id) for case in (self.old, self.new))
        if not (old and new and self.old.parameters == self.new.parameters):
            return False
        kept = {names.form(node.test) for node in ast.walk(new) if isinstance(node, ast.If)}
        return len(self.lost) < len(self.old.checks) and any(
            names.form(branch.test) not in kept
            and (branch.orelse or isinstance(branch.body[-1], ast.Continue | ast.Return))
            and all(check.node in set(ast.walk(branch)) for check in self.lost)
            for branch in ast.walk(old)
            if isinstance(branch, ast.If)
        )

    def keeps_subject(self, failing: Check | None) -> bool:
        subjects = {names.form(check.subject) for check in self.added}
        return bool(failing and names.form(failing.subject) in subjects)

    def expectations(self, failing: Check | None) -> list[str]:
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

    def _replacement(self, old: Check) -> Check | None:
        """Return the check that took its place, among those about the same thing if
        there are any.
        """
        same = [new for new in self.added if names.form(new.subject) == names.form(old.subject)]
        return next((new for new in same or self.added if new.is_as_strict_as(old)), None)


def _beyond(checks: Sequence[Check], others: Sequence[Check]) -> list[Check]:
    known = {(check.form, check.strength) for check in others}
    return [check for check in checks if (check.form, check.strength) not in known]


def _closest(text: str, options: Sequence[str]) -> str:
    return next(iter(difflib.get_close_matches(text, options, 1, 0)), "")
