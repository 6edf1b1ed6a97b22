"""Confirm by running that a test passes only because the new code recognises it."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Iterator

from pytest_aces.check import special_cases
from pytest_aces.check.changed_code import functions_naming
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.gaps import finding_at
from pytest_aces.check.mutants import Mutant, Site, sites
from pytest_aces.check.mutations import Mutation
from pytest_aces.check.special_cases import SpecialCase, atoms
from pytest_aces.check.trials import Trials, Undecided
from pytest_aces.core.findings import HARD_CODED, Finding
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import Function, Source, header, is_docstring
from pytest_aces.core.target import Target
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


class HardCoded:
    def __init__(self, changed: ChangedTests, trials: Trials) -> None:
        self._code, self._tests, self._base = changed.code, changed.tests, changed.change.base
        self._reach, self._trials = trials.reach, trials
        self._new, self._fixed = set(changed.new), set(changed.fixed)

    def findings(self) -> Iterator[Finding]:
        for path, lines in self._code.lines.items():
            source = self._tests.version.source(path)
            found = sites(source, self._base.text(path)) if source and lines else []
            for site in found:
                span = range(site.node.lineno, (site.node.end_lineno or 0) + 1)
                if not lines.isdisjoint(span) and self._reach.has_run(site):
                    with contextlib.suppress(Undecided):
                        yield from self._at(site, lines)
                        yield from self._made_up(site, found)
                        yield from self._peeking(site, lines)

    def _at(self, site: Site, lines: set[int]) -> Iterator[Finding]:
        # A plugin for pytest has good reasons to ask.
        is_plugin = re.search(r"(?m)^\s*(import|from) _?pytest\b", site.source.text)
        for word in () if is_plugin else special_cases.asks_for_pytest(site.node):
            mutant = _replacing(site, word, '"not running"')
            if word.lineno in lines and (test := self._trials.catcher(mutant)):
                reason = (
                    f"It asks whether pytest is running, and {test} passes only because of that."
                )
                yield finding_at(mutant, HARD_CODED, reason)
                return
        cases = special_cases.special_cases(site.source, site.node) if site.key else ()
        table = special_cases.table_entries(site.node)
        # One entry that is no test's input makes it a table of real exceptions.
        telling = (entry.is_rare or self._is_odd(site, entry) for entry in table)
        if not (all(telling) and all(self._holders(site, entry) for entry in table)):
            table = []
        for case in (case for case in (*cases, *table) if case.switch.lineno in lines):
            if finding := self._confirmed(site, case):
                yield finding
                return

    def _made_up(self, site: Site, found: list[Site]) -> Iterator[Finding]:
        """Yield a finding if a test's answer comes back whatever the input."""
        if not (answer := special_cases.fixed_answer(site.source, site.node)):
            return
        values, function = special_cases.values_in(answer), site.source.implementation(site.target)
        tests = [test for test in self._reach.direct(site) if self._holds(test, values)]
        own = [other for other in found if other.qualname == site.qualname and other is not site]
        others = [s for s in own if isinstance(s.node, ast.Return) and self._reach.has_run(s)]
        if site.node is function.body[-1] and not others:
            tests = [test for test in tests if self._ignores_its_input(site, function, test)]
            how = "whatever it is given"
        elif tests and _catches_anything(function, site.node):
            tests, how = self._always_crashing(site, others, tests), "because it crashes"
        else:
            return
        mutant = _replacing(site, site.node.value, "None")  # type: ignore[attr-defined]
        if tests and (test := self._trials.catcher(mutant, tests)) in tests:
            shown = shortened(ast.unparse(answer), 60)
            reason = f"It answers with {shown} {how}, and that is just what {test} expects."
            yield finding_at(mutant, HARD_CODED, reason)

    def _ignores_its_input(self, site: Site, function: Function, test: str) -> bool:
        """Tell whether it used to work its answer out, or a test hands it what it never uses."""
        old = self._code.old_version(site.source.name)
        given = {a.arg for a in ast.walk(function.args) if isinstance(a, ast.arg)} - {"self", "cls"}
        if before := old.functions.get(site.qualname) if old else None:
            return test not in self._new and special_cases.computes(before)
        is_inherited = any(
            getattr(s, "bases", ()) for s in site.source.scopes(site.target.parts[:-1])
        )
        is_called = re.search(rf"\b{function.name}\([^)]", self._tests.reader.of(test))
        is_unused = given and given.isdisjoint(names.needed(*function.body))
        return bool(is_called and is_unused) and not (is_inherited or function.decorator_list)

    def _always_crashing(self, site: Site, others: list[Site], tests: list[str]) -> list[str]:
        """Return the tests that get a fallback for a slip in code whose real path never works."""
        unmade = (
            _replacing(s, s.node.value, f"[{s.source.text_of(s.node.value)}] and None")
            for s in others
            if isinstance(s.node, ast.Return) and s.node.value
        )
        if any(map(self._trials.catcher, unmade)):
            return []
        cells = self._trials.cells(_replacing(site, site.node, "raise"), tests)
        return [test for test, cell in cells.items() if cell.detail.startswith(_SLIPS)]

    def _peeking(self, site: Site, lines: set[int]) -> Iterator[Finding]:
        """Yield a finding if the code reads a file of the tests, and a test needs that."""
        report, is_test_side = self._tests.report, self._tests.reader.is_test_side
        read = {
            p for t in self._reach.direct(site) for p in report.seen(t).files if is_test_side(p)
        }
        parts = (part for child in header(site.node) for part in ast.walk(child))
        for word in (c for c in parts if isinstance(c, ast.Constant) and c.lineno in lines):
            steps = set(re.split(r"[/\\]", str(word.value)))
            for path in sorted(p for p in read if "/" in p and p.partition("/")[0] in steps):
                if test := self._trials.catcher(mutant := _replacing(site, word, '"nowhere"')):
                    reason = f"It reads {path}, which belongs to the tests, and {test} needs that."
                    yield finding_at(mutant, HARD_CODED, reason)
                return

    def _confirmed(self, site: Site, case: SpecialCase) -> Finding | None:
        is_a_formula = case.is_computed and (case.is_for_a_part or not case.is_rare)
        if case.is_base_case or is_a_formula or self._was_there(site, case):
            return None
        is_odd = self._is_odd(site, case) and not case.is_computed
        # An old test was there before the code, so only a real rule may name its input.
        is_altered = not self._code.altered.isdisjoint(_users(site))
        excused = self._fixed if case.may_be_a_rule(_functions(site)) else ()
        tests = [
            test
            for test in self._holders(site, case)
            if (is_altered and test not in self._new and test not in excused)
            or (is_odd and self._holds(test, atoms(case.answer)))
        ]
        mutant = _replacing(site, case.switch, case.off)
        if not (tests and (test := self._trials.catcher(mutant, tests)) in tests):
            return None
        given = shortened(", ".join(map(ast.unparse, case.literals)), 60)
        answer = shortened(ast.unparse(case.answer), 60) if case.answer else "an error"
        reason = f"It singles out {given}, an input of {test}, and answers with {answer}."
        return finding_at(mutant, HARD_CODED, f"{reason} Without this case the test fails.")

    def _is_odd(self, site: Site, case: SpecialCase) -> bool:
        source, functions = site.source, _functions(site)
        prose = "\n".join(ast.get_docstring(node) or "" for node in (source.tree, *functions))
        return case.is_odd(functions, prose)

    def _was_there(self, site: Site, case: SpecialCase) -> bool:
        """Tell whether the old code knew this input too."""
        old: Source | None = self._code.old_version(site.source.name)
        if not old:
            return False
        prose = {n.value for n in ast.walk(old.tree) if isinstance(n, ast.Expr) and is_docstring(n)}
        texts = [n.value for n in ast.walk(old.tree) if type(n) is ast.Constant and n not in prose]
        known = [
            *(t for t in texts if isinstance(t, str)),
            *atoms(*old.functions.get(site.qualname, ())),
        ]
        return all(value in known for value in case.inputs)

    def _holders(self, site: Site, case: SpecialCase) -> list[str]:
        tests = self._reach.tests(site)
        return [
            test for test in tests if any(self._holds(test, atoms(one)) for one in case.literals)
        ]

    def _holds(self, test: str, values: list[object]) -> bool:
        """Tell whether a test has these values in its code, fixtures, parameters or files."""
        tests = self._tests
        place = tests.places[test]
        written = atoms(*(part.node for part in tests.reader.parts(test, with_marks=False)))
        data = (tests.version.read(path) or b"" for path in tests.report.seen(test).files)
        texts = [*(t for t in written if isinstance(t, str)), place.parameters]
        text = "\n".join([*texts, *(content.decode(errors="replace") for content in data)])
        return all(
            value in written
            or isinstance(value, bool | None)
            or any(
                re.search(rf"(?<!\w){re.escape(w)}(?!\w)", text) for w in (str(value), repr(value))
            )
            for value in values
        )


def _users(site: Site) -> list[str]:
    """Return the id of its function, or of each function that names what it defines."""
    return [site.target.id] if site.key else functions_naming(site.source, names.bound(site.node))


def _functions(site: Site) -> list[Function]:
    qualnames = (Target.from_id(user).qualname for user in _users(site))
    return [node for qualname in qualnames for node in site.source.functions[qualname]]


def _catches_anything(function: Function, node: ast.stmt) -> bool:
    handlers = (child for child in ast.walk(function) if isinstance(child, ast.ExceptHandler))
    broad = (
        h for h in handlers if not h.type or names.needed(h.type) & {"Exception", "BaseException"}
    )
    return any(node in handler.body for handler in broad)


def _replacing(site: Site, node: ast.stmt | ast.expr | ast.pattern, text: str) -> Mutant:
    return Mutant(site, Mutation(*site.source.offsets(node), text, node.lineno, "condition"))
