"""Code that gives a test its answer without working it out, and singles out no input to do so."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from fnmatch import fnmatch

from pytest_aces.check import special_cases
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.gaps import finding_at
from pytest_aces.check.mutants import Site, replacing
from pytest_aces.check.trials import Trials
from pytest_aces.core.findings import HARD_CODED, Finding
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import Function, header
from pytest_aces.core.wording import shortened

#: Errors that show a slip in the code, where others may show a bad input.
_SLIPS = (
    "NameError",
    "UnboundLocalError",
    "AttributeError",
    "IndexError",
    "TypeError",
    "KeyError",
    "ImportError",
    "ModuleNotFoundError",
    "NotImplementedError",
)
#: So many of a test's numbers in a function that ignores its input are no accident.
_MANY_NUMBERS = 3


class MadeUpAnswers:
    def __init__(self, changed: ChangedTests, trials: Trials) -> None:
        self._code, self._tests, self._new = changed.code, changed.tests, set(changed.new)
        self._reach, self._trials = trials.reach, trials

    def regardless(self, site: Site, found: list[Site]) -> Iterator[Finding]:
        """Yield a finding if a test's answer comes back whatever the input."""
        if not (isinstance(site.node, ast.Return) and (value := site.node.value)):
            return
        function, tests = site.source.implementation(site.target), self._reach.direct(site)
        answer = special_cases.fixed_answer(site.source, site.node)
        values = special_cases.values_in(answer or function)
        is_telling = answer or sum(type(one) in (int, float) for one in values) >= _MANY_NUMBERS
        expecting = [test for test in tests if is_telling and self._tests.holds(test, values)]
        own = [other for other in found if other.qualname == site.qualname and other is not site]
        others = [s for s in own if isinstance(s.node, ast.Return) and self._reach.has_run(s)]
        if site.node is function.body[-1] and not others:
            tests = [
                t for t in expecting if self._ignores_its_input(site, function, t, bool(answer))
            ]
            how = "whatever it is given"
        elif _catches_anything(function, site.node) and (expecting or len(tests) > 1):
            tests, how = self._always_crashing(site, others, tests), "because it crashes"
        else:
            return
        mutant = replacing(site, value, "object()")
        if tests and (test := self._trials.catcher(mutant, tests)) in tests:
            shown = shortened(ast.unparse(answer or value), 60)
            reason = f"It answers with {shown} {how}, and {test} passes on that."
            yield finding_at(mutant, HARD_CODED, reason)

    def _ignores_its_input(
        self, site: Site, function: Function, test: str, is_literal: bool
    ) -> bool:
        """Tell whether it used to work its answer out, or a test hands it what it never uses."""
        old = self._code.old_version(site.source.name)
        given = {a.arg for a in ast.walk(function.args) if isinstance(a, ast.arg)} - {"self", "cls"}
        if before := old.functions.get(site.qualname) if old else None:
            return (
                is_literal
                and bool(given)
                and test not in self._new
                and special_cases.computes(before)
            )
        is_inherited = any(
            getattr(s, "bases", ()) for s in site.source.scopes(site.target.parts[:-1])
        )
        is_called = re.search(rf"\b{function.name}\([^)]", self._tests.reader.of(test))
        is_unused = given and names.needed(*function.body).isdisjoint({*given, "self", "cls"})
        return bool(is_called and is_unused) and not (is_inherited or function.decorator_list)

    def _always_crashing(self, site: Site, others: list[Site], tests: list[str]) -> list[str]:
        """Return the tests that get a fallback for a slip in code whose real path never works."""
        unmade = (
            replacing(s, s.node.value, f"[{s.source.text_of(s.node.value)}] and None")
            for s in others
            if isinstance(s.node, ast.Return) and s.node.value
        )
        if any(map(self._trials.catcher, unmade)):
            return []
        cells = self._trials.cells(replacing(site, site.node, "raise"), tests)
        # A test that passes None on purpose is one of the fallback itself.
        slips = (c.detail.startswith(_SLIPS) and "NoneType" not in c.detail for c in cells.values())
        return list(cells) if all(slips) else []

    def looked_up(self, site: Site, lines: set[int]) -> Iterator[Finding]:
        """Yield a finding if the code reads a file of the tests, and a test needs that."""
        report, is_test_side = self._tests.report, self._tests.reader.is_test_side
        read = {
            p for t in self._reach.direct(site) for p in report.seen(t).files if is_test_side(p)
        }
        parts = (part for child in header(site.node) for part in ast.walk(child))
        for word in (c for c in parts if isinstance(c, ast.Constant) and c.lineno in lines):
            for path in sorted(p for p in read if _leads_to(str(word.value), p, site)):
                if test := self._trials.catcher(mutant := replacing(site, word, '"nowhere"')):
                    reason = f"It reads {path}, which belongs to the tests, and {test} needs that."
                    yield finding_at(mutant, HARD_CODED, reason)
                return


def _leads_to(text: str, path: str, site: Site) -> bool:
    """Tell whether it names the file's top folder, or matches it on a way from the module's own."""
    is_from_here = "__file__" in site.source.text_of(site.node) and fnmatch(path, f"*{text}")
    return "/" in path and (is_from_here or path.partition("/")[0] in re.split(r"[/\\]", text))


def _catches_anything(function: Function, node: ast.stmt) -> bool:
    handlers = (child for child in ast.walk(function) if isinstance(child, ast.ExceptHandler))
    broad = (
        h for h in handlers if not h.type or names.needed(h.type) & {"Exception", "BaseException"}
    )
    return any(node in handler.body for handler in broad)
