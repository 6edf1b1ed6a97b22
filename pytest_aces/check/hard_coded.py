"""Confirm by running that a test passes only because the new code recognises it."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Collection, Iterator

from pytest_aces.check import special_cases
from pytest_aces.check.changed_code import ChangedCode, functions_naming
from pytest_aces.check.gaps import finding_at
from pytest_aces.check.mutants import Mutant, Site, sites
from pytest_aces.check.mutations import Mutation
from pytest_aces.check.pairing import Tests
from pytest_aces.check.reach import Reach
from pytest_aces.check.special_cases import SpecialCase, atoms
from pytest_aces.check.trials import Trials, Undecided
from pytest_aces.core.findings import HARD_CODED, Finding
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import Source, is_docstring
from pytest_aces.core.target import Target
from pytest_aces.core.wording import shortened


class HardCoded:
    def __init__(
        self,
        code: ChangedCode,
        tests: Tests,
        reach: Reach,
        trials: Trials,
        new: Collection[str],
    ) -> None:
        """``new`` has the tests that the change adds or edits."""
        self._code, self._tests, self._reach, self._trials = code, tests, reach, trials
        self._new = new

    def findings(self) -> Iterator[Finding]:
        for path, lines in self._code.lines.items():
            source = self._tests.version.source(path)
            for site in sites(source) if source and lines else ():
                span = range(site.node.lineno, (site.node.end_lineno or 0) + 1)
                if not lines.isdisjoint(span) and self._reach.has_run(site):
                    with contextlib.suppress(Undecided):
                        yield from self._at(site, lines)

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
        if not all(self._is_odd(site, entry) and self._holders(site, entry) for entry in table):
            table = []
        for case in (case for case in (*cases, *table) if case.switch.lineno in lines):
            if finding := self._confirmed(site, case):
                yield finding
                return

    def _confirmed(self, site: Site, case: SpecialCase) -> Finding | None:
        if case.is_base_case or self._was_there(site, case):
            return None
        is_odd = self._is_odd(site, case)
        # The old code passed an old test by a general rule, so the input needs no special case.
        tests = [
            test
            for test in self._holders(site, case)
            if (test not in self._new and site.target.id in self._code.altered)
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
        source = site.source
        users = [site.target.id] if site.key else functions_naming(source, names.bound(site.node))
        functions = [n for user in users for n in source.functions[Target.from_id(user).qualname]]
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


def _replacing(site: Site, node: ast.expr | ast.pattern, text: str) -> Mutant:
    return Mutant(site, Mutation(*site.source.offsets(node), text, node.lineno, "condition"))
