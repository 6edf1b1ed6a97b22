"""For a mutant that survives, find an input on which it differs, and verify a test of that."""

from __future__ import annotations

import ast
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_aces.check.mutants import Mutant, Site
from pytest_aces.check.pairing import Tests
from pytest_aces.check.reach import Reach
from pytest_aces.check.special_cases import atoms
from pytest_aces.check.trials import Budget
from pytest_aces.core.errors import Refusal
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import names
from pytest_aces.core.source.adding_tests import with_test
from pytest_aces.core.source.python_file import Source, header
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.selection import Replay, Selection, Suite, quick_selection
from pytest_aces.execution.values import calls, probes
from pytest_aces.execution.values.describe import ValueData
from pytest_aces.execution.values.replay import UNSTABLE
from pytest_aces.witnesses.recording import REPLAY_SECONDS, Values
from pytest_aces.witnesses.writer import TestWriter

#: For one function: the tests whose calls are recorded, and the inputs of each kind.
_MOST_TESTS, _MOST_INPUTS = 30, 100
#: For one function: the lines that get a suggestion, and the mutants that are tried.
_MOST_LINES, _MOST_MUTANTS = 3, 10
#: For one mutant.
_MOST_ATTEMPTS = 2
_MANY_INPUTS = 20
_OTHER_HASH_SEEDS = (1, 2, 3)


class _Entrance(NamedTuple):
    """A function to call, the tests that call it, and the file for a new test."""

    source: Source
    target: Target
    tests: list[str]
    home: Source


@dataclass(frozen=True)
class Suggestion:
    source: str
    #: The file of tests that it was verified in.
    path: str
    #: A sentence with the call and both values.
    difference: str


@dataclass
class Search:
    found: dict[Mutant, Suggestion] = field(default_factory=dict)
    #: Those that gave what the code gives on every input that was tried, and on how many.
    agreeing: dict[Mutant, int] = field(default_factory=dict)

    @property
    def alike(self) -> set[Mutant]:
        return {mutant for mutant, inputs in self.agreeing.items() if inputs >= _MANY_INPUTS}


class Suggester:
    def __init__(self, engine: Engine, tests: Tests, reach: Reach, budget: Budget) -> None:
        self._engine, self._tests, self._reach, self._budget = engine, tests, reach, budget
        #: The ids of the functions that gave the same on many inputs with their edits undone.
        self.as_before: set[str] = set()

    def suggest(self, survivors: Sequence[Mutant]) -> Search:
        """Search for tests that would catch these survivors, which are all of one function."""
        search, suite = Search(), self._tests.report
        turns = itertools.zip_longest(*(self._reach.direct(mutant.site) for mutant in survivors))
        tests = list(dict.fromkeys(filter(None, itertools.chain(*turns))))[:_MOST_TESTS]
        homes = (suite.tests[test].path for test in tests if suite.tests[test].definitions)
        home = next(filter(None, map(self._tests.version.source, homes)), None)
        for target in self._entrances(survivors[0].site, tests) if home else ():
            source = self._tests.version.source(target.path)
            # Once one will do, the other is not worth its cost.
            if home and source and not (search.found or search.alike or self._budget.is_spent()):
                self._search(survivors, search, _Entrance(source, target, tests, home))
        undone = {mutant for mutant in survivors if mutant.mutation.operator == "undo"}
        if undone and undone <= search.alike:
            self.as_before.add(survivors[0].site.target.id)
        return search

    def _entrances(self, site: Site, tests: list[str]) -> list[Target]:
        """Return the function itself, and the one by which most of the tests come to it."""
        called = Counter[Target]()
        for test in tests:
            words = set(re.findall(r"(\w+)\(", self._tests.reader.of(test)))
            ran = map(Target.from_id, sorted(self._tests.report.seen(test).functions))
            own = (target for target in ran if not self._tests.reader.is_test_side(target.path))
            called.update(target for target in own if target.parts[-1] in words)
        called.pop(site.target, None)
        outer = sorted(called, key=lambda target: (len(target.parts), -called[target]))[:1]
        own_first = ([site.target] if site.key else []) + outer
        return own_first[::-1] if site.target.parts[-1].startswith("_") else own_first

    def _search(self, survivors: Sequence[Mutant], search: Search, entrance: _Entrance) -> None:
        source, target, tests, home = entrance
        chosen = quick_selection(self._tests.report, set(tests))
        report = self._engine.calls(chosen, target, source.data)
        if not report.recorded_module:
            return
        writer = TestWriter(source, target, report.recorded_module[0], home)
        seen = calls.to_replay((report.seen(test).calls for test in tests), _MOST_INPUTS)
        aimed = probes.aimed(seen, _constants(survivors), writer.switches, 4 * _MOST_INPUTS)
        made_up = sorted([*aimed, *probes.vary(seen, 0, _MOST_INPUTS)], key=probes.oddity(seen))
        inputs = [given for given in dict.fromkeys([*seen, *made_up]) if writer.call(given)]
        order = Replay(target, *report.recorded_module, inputs, REPLAY_SECONDS)
        now = self._engine.values(order, Overlay()) if inputs else {}

        for mutant in survivors[:_MOST_MUTANTS] if any(now.values()) else ():
            lines = {other.mutation.line for other in search.found}
            if len(lines) == _MOST_LINES or self._budget.is_spent():
                return
            if mutant.mutation.line in lines:
                continue
            mutated = self._engine.values(order, mutant.overlay)
            same = [now[given] == value for given, value in mutated.items() if value and now[given]]
            search.agreeing.update({mutant: len(same)} if same and all(same) else {})
            for draft in itertools.islice(_drafts(writer, home, now, mutated), _MOST_ATTEMPTS):
                if self._is_verified(draft, home, mutant):
                    search.found[mutant] = draft
                    break

    def _is_verified(self, draft: Suggestion, home: Source, mutant: Mutant) -> bool:
        """Tell whether it passes now and fails on the mutant, once added as ``aces
        review`` would.
        """
        try:
            data, name = with_test(home, draft.source)
        except Refusal:
            return False
        test = f"{home.name}::{name}"
        others = [t for t, place in self._tests.places.items() if place.path == home.name]
        added = Overlay({home.name: data})
        chosen = Selection(Suite([home.name]), added, [test], known=[*others, test])
        # A set of strings has another order in each interpreter, and a value may show that order.
        seeds = _OTHER_HASH_SEEDS if re.search("['\"]", draft.source) else ()
        runs = [
            (chosen, 0, False, Outcome.PASSED),
            (chosen.on(mutant.overlay), 1, False, Outcome.FAILED),
        ]
        runs += [(chosen, seed, True, Outcome.PASSED) for seed in seeds]
        for run, seed, fresh, expected in runs:
            report = self._engine.cells(run, seed=seed, fresh=fresh)
            if not ((cell := report.cells.get(test)) and cell.outcome is expected):
                return False
            # A text such as a signature may have been made from what stood in for a secret.
            if seeds and any(seen.stand_ins for seen in report.around(test, home.name)):
                return False
        return True


def _drafts(writer: TestWriter, home: Source, now: Values, mutated: Values) -> Iterator[Suggestion]:
    """Yield tests in the order of the inputs, which has the most lifelike first."""
    for given, value in now.items():
        other = mutated.get(given)
        if not (value and other) or value["key"] == other["key"] or UNSTABLE in (value, other):
            continue
        if (call := writer.call(given)) and (test := writer.test(call, value)):
            difference = f"{call} {_gives(value)} now, and with the edit it {_gives(other)}."
            yield Suggestion(test, home.name, difference)


def _gives(value: ValueData) -> str:
    return f"{'raises' if value['raised'] else 'gives'} {value['text']}"


def _constants(survivors: Sequence[Mutant]) -> list[object]:
    """Return the constants of their statements, also by way of a name in the module."""
    parts = [part for mutant in survivors for part in header(mutant.site.node)]
    used, body = names.needed(*parts), survivors[0].site.source.tree.body
    named = [s for s in body if isinstance(s, ast.Assign | ast.AnnAssign) and names.bound(s) & used]
    return list(dict.fromkeys(atoms(*parts, *named)))[:8]
