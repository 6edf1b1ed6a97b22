"""Which tests may notice a fault in a statement, the likeliest first."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Collection

from pytest_aces.candidates.changed_code import functions_naming
from pytest_aces.candidates.mutants import Site
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_difference, grouped
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import expected_outcomes
from pytest_aces.source import names
from pytest_aces.source.test_parts import TestParts
from pytest_aces.vocabulary.matrix import Outcome
from pytest_aces.vocabulary.node_id import NodeId

#: The first run on a mutant takes at most this long, and this many tests.
_FIRST_SECONDS, _FIRST_TESTS = 0.2, 12


class Reach:
    def __init__(self, engine: Engine, suite: Report, parts: TestParts, new: set[str]) -> None:
        """``new`` has the tests that the change adds or edits."""
        self._suite, self._parts, self._new = suite, parts, new
        passing = {
            t for t, was in expected_outcomes(engine, suite).items() if was is Outcome.PASSED
        }
        usable = {test for test in passing if suite.cells[test].outcome is Outcome.PASSED}
        # These pass for the user and not for us, so they may catch what we see survive.
        unclear = [test for test in suite.tests if test in passing and test not in usable]
        self._unclear = {function for test in unclear for function in suite.seen(test).functions}
        causes = {
            test: explain_difference(
                suite, test, suite.tests[test].path, Outcome.PASSED, engine.root
            )
            for test in unclear
        }
        self.notes = grouped(causes, "No gaps were looked for in the code that this test runs")
        self._usable = [test for test in suite.tests if test in usable]
        self._by_key: dict[str, list[str]] = defaultdict(list)
        self._at_import: set[str] = set()
        self._ever: set[str] = set()
        for subject, seen in suite.observations.items():
            keys = seen.functions | seen.statements
            self._ever |= keys
            if subject not in suite.tests:
                self._at_import |= keys
            for key in keys if subject in usable else ():
                self._by_key[key].append(subject)
        self.stages = functools.cache(self._stages)
        self._naming = functools.cache(self._tests_naming)

    def is_imported(self, path: str) -> bool:
        return path in self._suite.imported

    def may_run_elsewhere(self, site: Site) -> bool:
        """Whether a test that was cut short in the worker had come as far as its file."""
        return any(function.startswith(f"{site.source.name}::") for function in self._unclear)

    def has_run(self, site: Site) -> bool:
        return self._key(site) in self._ever if site.key else self.is_imported(site.source.name)

    def direct(self, site: Site) -> list[str]:
        """The tests that run it, or outside functions those that name what it defines."""
        if site.key:
            tests: Collection[str] = self._by_key.get(self._key(site), ())
        else:
            tests = self._naming(frozenset(names.bound(site.node)))
        name = site.qualname.rpartition(".")[2].strip("_").lower()
        stem = site.source.name.rpartition("/")[2].removesuffix(".py").strip("_")

        def promise(test: str) -> tuple[object, ...]:
            path, is_named = NodeId.parse(test).path, bool(name and name in test.lower())
            breadth = len(self._suite.seen(test).functions).bit_length()
            return test not in self._new, not is_named, stem not in path, breadth, test

        return sorted(tests, key=promise)

    def _stages(self, site: Site) -> list[list[str]]:
        """Each is run only if the mutant has survived those before it."""
        if not self.has_run(site) or site.target.id in self._unclear:
            return []
        direct, first, seconds = self.direct(site), list[str](), 0.0
        for test in direct:
            seconds += self._suite.cells[test].seconds
            if first and (seconds > _FIRST_SECONDS or len(first) == _FIRST_TESTS):
                break
            # Each further file costs its import.
            if self._suite.tests[test].path == self._suite.tests[direct[0]].path:
                first.append(test)
        taken = set(first)
        rest = [test for test in direct if test not in taken]
        taken.update(rest)
        indirect = [test for test in self._indirect(site, direct) if test not in taken]
        return [stage for stage in (first, rest, indirect) if stage]

    def _indirect(self, site: Site, direct: list[str]) -> Collection[str]:
        """What ran at import, or filled a cache, reaches tests in which it leaves no trace."""
        left = {change.name for test in direct for change in self._suite.seen(test).changes}
        if not site.key or self._key(site) in self._at_import or site.source.name in left:
            return self._usable
        return self._naming(frozenset(left))

    def _tests_naming(self, words: frozenset[str]) -> list[str]:
        sources = filter(None, map(self._parts.source, self._suite.imported if words else ()))
        functions = [f for source in sources for f in functions_naming(source, set(words))]
        running = {test for function in functions for test in self._by_key.get(function, ())}
        return [
            test
            for test in (self._usable if words else ())
            if test in running or not words.isdisjoint(re.findall(r"\w+", self._parts.of(test)))
        ]

    def _key(self, site: Site) -> str:
        return site.key if site.target.id in self._suite.statements_of else site.target.id
