"""An old test that still passes was weakened if it caught a mutant that nothing catches now."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.change import Change
from pytest_aces.check.mutants import Mutant, Site, mutants_at, sites
from pytest_aces.check.old_tests import OldTests
from pytest_aces.check.trials import OutOfBudget, Trials, Undecided
from pytest_aces.core.findings import NOT_JUDGED, WEAKENED, Finding
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_refusal

#: For one old function, on the statements that the fewest other tests reach. Where a change edits
#: many, they share the total, and each gets at least the last.
_MOST_MUTANTS, _TOTAL, _LEAST_MUTANTS = 40, 320, 6
#: Of those, the ones that may need a process of their own.
_MOST_APART = 12
_UNKNOWN = "We could not find out what its old version used to catch, since"


class LostCatches:
    def __init__(self, engine: Engine, change: Change, old: OldTests) -> None:
        self._engine, self._change, self._old = engine, change, old
        self._traced = traced = old.runs.on_new.report
        #: The cases of each old function that no new test is known to do the work of.
        self._cases: dict[str, list[str]] = defaultdict(list)
        for test in old.doubtful():
            self._cases[NodeId.parse(test).function].append(test)
        ran = (traced.seen(test).functions for tests in self._cases.values() for test in tests)
        #: The ids of the code's functions that those tests run.
        self.functions = {
            f for f in set().union(*ran) if not change.is_test_side(Target.from_id(f).path)
        }

    def findings(self, trials: Trials, flagged: Collection[str]) -> list[Finding]:
        """Return the old tests that were weakened, or that could not be tried.

        ``flagged`` has the functions that have a finding already.
        """
        paths = sorted({Target.from_id(function).path for function in self.functions})
        base = self._change.base
        by_key = {
            site.key: site
            for source in filter(None, map(self._change.now.source, paths))
            for site in sites(source, base.text(self._change.origin(source.name)))
        }
        groups = [tests for function, tests in self._cases.items() if function not in flagged]
        most = max(_LEAST_MUTANTS, min(_MOST_MUTANTS, _TOTAL // max(len(groups), 1)))
        reach, mutants = trials.reach, {}
        for tests in groups:
            keys = {key for test in tests for key in self._traced.seen(test).statements}
            found = [by_key[key] for key in sorted(keys & by_key.keys())]
            found = [site for site in found if reach.can_judge(site) or not reach.has_run(site)]
            mutants[tests[0]] = _first_mutants(
                sorted(found, key=lambda s: len(reach.direct(s))), most
            )

        self._engine.stage("trying the old tests on mutants")
        with contextlib.suppress(OutOfBudget):
            trials.check_budget()
            trials.sift(list(dict.fromkeys(itertools.chain(*mutants.values()))))
        return list(
            filter(None, self._engine.map(lambda t: self._try(t, mutants[t[0]], trials), groups))
        )

    def _try(self, tests: list[str], mutants: list[Mutant], trials: Trials) -> Finding | None:
        lacked = (self._traced.lacked(test, NodeId.parse(test).path) for test in tests)
        if why := explain_refusal(next(filter(None, lacked), None), self._engine.root):
            return self._old.finding(tests[0], NOT_JUDGED, f"{_UNKNOWN} it {why}.")
        try:
            return self._search(tests, [m for m in mutants if not trials.is_caught(m)], trials)
        except OutOfBudget:
            why = "the time ran out. --aces-budget=SECONDS gives more"
            return self._old.finding(tests[0], NOT_JUDGED, f"{_UNKNOWN} {why}.")

    def _search(self, tests: list[str], mutants: list[Mutant], trials: Trials) -> Finding | None:
        chosen = self._old.runs.as_they_were(tests)
        for mutant in itertools.islice(self._promising(tests, mutants, trials), _MOST_APART):
            trials.check_budget()
            try:
                test = trials.first_failure(chosen, mutant.overlay, set(tests))
                if test not in tests or trials.catcher(mutant):
                    continue
            except Undecided:
                continue
            control = self._engine.cells(chosen).cells.get(test)
            if not (control and control.outcome is Outcome.PASSED):
                return None
            place = f"{mutant.site.source.name}:{mutant.mutation.line}"
            reason = f"It caught the edit below to {place}, which no test catches now."
            fate = self._old.successors.fate(test)
            finding = self._old.finding(test, WEAKENED, f"{fate}. {reason}")
            finding.mutant = mutant.diff
            return finding
        return None

    def _promising(
        self, tests: list[str], mutants: list[Mutant], trials: Trials
    ) -> Iterator[Mutant]:
        """Yield the mutants, without those that the old tests were seen to let through."""
        if mutants:
            trials.check_budget()
        elsewhere = {function for test in tests for function in self._traced.seen(test).elsewhere}
        able = [
            m for m in mutants if trials.can_take_turns(m) and m.site.target.id not in elsewhere
        ]
        caught = trials.catches_in_turns(
            self._old.runs.as_they_were(tests), dict.fromkeys(able, tests)
        )
        yield from (mutant for mutant in mutants if caught.get(mutant))
        yield from (mutant for mutant in mutants if mutant not in caught)


def _first_mutants(found: list[Site], most: int) -> list[Mutant]:
    return list(itertools.islice(itertools.chain.from_iterable(map(mutants_at, found)), most))
