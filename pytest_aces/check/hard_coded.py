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
from pytest_aces.check.made_up_answers import MadeUpAnswers
from pytest_aces.check.mutants import Site, replacing, sites
from pytest_aces.check.special_cases import SpecialCase, atoms
from pytest_aces.check.trials import Trials, Undecided
from pytest_aces.core.findings import HARD_CODED, Finding
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import Function, Source, is_docstring
from pytest_aces.core.target import Target
from pytest_aces.core.wording import shortened


class HardCoded:
    def __init__(self, changed: ChangedTests, trials: Trials) -> None:
        self._code, self._tests, self._base = changed.code, changed.tests, changed.change.base
        self._reach, self._trials = trials.reach, trials
        self._new, self._fixed = set(changed.new), set(changed.fixed)
        self._answers = MadeUpAnswers(changed, trials)

    def findings(self) -> Iterator[Finding]:
        for path, lines in self._code.lines.items():
            source = self._tests.version.source(path)
            found = sites(source, self._base.text(path)) if source and lines else []
            for site in found:
                span = range(site.node.lineno, (site.node.end_lineno or 0) + 1)
                if not lines.isdisjoint(span) and self._reach.has_run(site):
                    with contextlib.suppress(Undecided):
                        yield from self._at(site, lines)
                        yield from self._answers.regardless(site, found)
                        yield from self._answers.looked_up(site, lines)

    def _at(self, site: Site, lines: set[int]) -> Iterator[Finding]:
        # A plugin for pytest has good reasons to ask.
        is_plugin = re.search(r"(?m)^\s*(import|from) _?pytest\b", site.source.text)
        asking = special_cases.asks_for_tests(site.node, self._reach.direct(site))
        for part, off, what in () if is_plugin else asking:
            mutant = replacing(site, part, off)
            if part.lineno in lines and (test := self._trials.catcher(mutant)):
                reason = f"It asks {what}, and {test} passes only because of that."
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

    def _confirmed(self, site: Site, case: SpecialCase) -> Finding | None:
        is_a_formula = case.is_computed and (case.is_for_a_part or not case.is_rare)
        if case.is_base_case or is_a_formula or self._was_there(site, case):
            return None
        is_odd = self._is_odd(site, case) and not case.is_computed
        # An old test was there before the code, so only a real rule may name its input.
        is_altered = not self._code.altered.isdisjoint(_users(site))
        excused = self._fixed if case.may_be_a_rule(_functions(site)) else ()
        # A test may work its input out, or pass it on through other functions.
        is_telling = is_altered and case.is_rare and self._is_of_arguments(site, case)
        tests = [
            test
            for test in (self._reach.direct(site) if is_telling else self._holders(site, case))
            if (is_altered and test not in self._new and test not in excused)
            or (is_odd and self._tests.holds(test, atoms(case.answer)))
        ]
        mutant = replacing(site, case.switch, case.off)
        if not (tests and (test := self._trials.catcher(mutant, tests)) in tests):
            return None
        given = shortened(", ".join(map(ast.unparse, case.literals)), 60)
        answer = shortened(ast.unparse(case.answer), 60) if case.answer else "an error"
        reason = f"It singles out {given}, an input of {test}, and answers with {answer}."
        return finding_at(mutant, HARD_CODED, f"{reason} Without this case the test fails.")

    def _is_of_arguments(self, site: Site, case: SpecialCase) -> bool:
        """Tell whether it gives a literal for whole arguments, which no other new code names."""
        arguments = (arg for function in _functions(site) for arg in ast.walk(function.args))
        given = {arg.arg for arg in arguments if isinstance(arg, ast.arg)}
        sources = filter(None, map(self._tests.version.source, self._code.lines))
        own = {node for function in _functions(site) for node in ast.walk(function)}
        others = (n for source in sources for n in ast.walk(source.tree) if n not in own)
        texts = {n.value for n in others if isinstance(n, ast.Constant) and type(n.value) is str}
        is_known = all(value in texts for value in case.inputs)
        is_fixed = case.answer and not (case.is_computed or case.is_for_a_part)
        return bool(is_fixed and not is_known) and given.issuperset(case.subject.split())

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
        answer = atoms(case.answer) if case.has_long_answer else []
        return all(value in known for value in (*case.inputs, *answer))

    def _holders(self, site: Site, case: SpecialCase) -> list[str]:
        tests = self._reach.tests(site)
        return [
            test
            for test in tests
            if any(self._tests.holds(test, atoms(one)) for one in case.literals)
        ]


def _users(site: Site) -> list[str]:
    """Return the id of its function, or of each function that names what it defines."""
    return [site.target.id] if site.key else functions_naming(site.source, names.bound(site.node))


def _functions(site: Site) -> list[Function]:
    qualnames = (Target.from_id(user).qualname for user in _users(site))
    return [node for qualname in qualnames for node in site.source.functions[qualname]]
