"""An old test that still passes was weakened if it caught a mutant that nothing catches now."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection

from pytest_aces.check.change import Change
from pytest_aces.check.mutants import Mutant, Site, mutants_at, sites
from pytest_aces.check.old_tests import OldTests
from pytest_aces.check.trials import OutOfBudget, Trial, Trials, Undecided
from pytest_aces.core.findings import NOT_JUDGED, WEAKENED, Finding
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_refusal

#: For one old function, on the statements that the fewest other tests reach. Where a change edits
#: many, they share the total, and each gets at least the last.
_MOST_MUTANTS, _TOTAL, _LEAST_MUTANTS = 40, 320, 6
#: The mutants that cannot take turns, and so need a process each. The functions share these too.
_TOTAL_APART = 12
#: For one function, the mutants that are confirmed with their file replaced.
_MOST_CONFIRMED = 4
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
        mutants = {tuple(tests): self._mutants(tests, by_key, trials)[:most] for tests in groups}

        self._engine.stage("trying the old tests on mutants")
        trials.sift(list(dict.fromkeys(itertools.chain(*mutants.values()))))
        loose = [(m, tests) for tests in mutants for m in mutants[tests] if not trials.is_caught(m)]
        able = [trial for trial in loose if self._can_take_turns(trial, trials)]
        caught = trials.catches_in_turns(self._old.runs.as_they_were, able)

        def search(tests: tuple[str, ...]) -> Finding | None:
            own = [trial for trial in loose if trial[1] == tests]
            promising = [trial[0] for trial in own if caught.get(trial)][:_MOST_CONFIRMED]
            unknown = [trial[0] for trial in own if trial not in caught]
            # Once turns have told of an edited test, the rest is not worth a process each.
            if len(unknown) < len(own) and self._old.successors.running_edit(tests[0]):
                unknown = []
            return self._try(
                list(tests), promising + unknown[: 1 + _TOTAL_APART // len(groups)], trials
            )

        return list(filter(None, self._engine.map(search, mutants)))

    def _mutants(self, tests: list[str], by_key: dict[str, Site], trials: Trials) -> list[Mutant]:
        reach = trials.reach
        keys = {key for test in tests for key in self._traced.seen(test).statements}
        found = [by_key[key] for key in sorted(keys & by_key.keys())]
        found = [site for site in found if reach.can_judge(site) or not reach.has_run(site)]
        found.sort(key=lambda site: len(reach.direct(site)))
        return [mutant for site in found[:_MOST_MUTANTS] for mutant in mutants_at(site)]

    def _can_take_turns(self, trial: Trial, trials: Trials) -> bool:
        mutant, tests = trial
        elsewhere = (self._traced.seen(test).elsewhere for test in tests)
        return trials.can_take_turns(mutant) and all(
            mutant.site.target.id not in e for e in elsewhere
        )

    def _try(self, tests: list[str], mutants: list[Mutant], trials: Trials) -> Finding | None:
        lacked = (self._traced.lacked(test, NodeId.parse(test).path) for test in tests)
        if why := explain_refusal(next(filter(None, lacked), None), self._engine.root):
            return self._old.finding(tests[0], NOT_JUDGED, f"{_UNKNOWN} it {why}.")
        try:
            return self._search(tests, mutants, trials)
        except OutOfBudget:
            why = "the time ran out. --aces-budget=SECONDS gives more"
            return self._old.finding(tests[0], NOT_JUDGED, f"{_UNKNOWN} {why}.")

    def _search(self, tests: list[str], mutants: list[Mutant], trials: Trials) -> Finding | None:
        chosen = self._old.runs.as_they_were(tests)
        for mutant in mutants:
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
