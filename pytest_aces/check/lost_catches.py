"""An old test that still passes was weakened if it caught a mutant that nothing catches now."""

from __future__ import annotations

import contextlib
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.change import Change
from pytest_aces.check.mutants import Site, mutants_at, sites
from pytest_aces.check.old_tests import OldTests
from pytest_aces.check.pairing import Pairing
from pytest_aces.check.trials import OutOfBudget, Trials, Undecided
from pytest_aces.core.findings import WEAKENED, Finding
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.target import Target
from pytest_aces.core.wording import count, some
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_refusal, grouped
from pytest_aces.execution.report import Report

#: For one old function, on the statements that the fewest other tests reach. Where a change edits
#: many, they share the total, and each gets at least the last.
_MOST_MUTANTS, _TOTAL, _LEAST_MUTANTS = 24, 240, 6


class LostCatches:
    def __init__(self, engine: Engine, change: Change, pairing: Pairing, old: OldTests) -> None:
        self._engine, self._change, self._pairing, self._old = engine, change, pairing, old
        self._tests, self._traced = old.doubtful(), Report()
        if self._tests:
            chosen = old.on_new.chosen.just(self._tests)
            self._traced = engine.reach(chosen, real=True, statements_of=["*"])
        lacked = {t: self._traced.lacked(t, NodeId.parse(t).path) for t in self._tests}
        #: Why made-up code cannot run each of these.
        self._untried = {t: why for t in lacked if (why := explain_refusal(lacked[t], engine.root))}
        self._tests = [test for test in self._tests if test not in self._untried]
        ran = {function for test in self._tests for function in self._traced.seen(test).functions}
        #: The ids of the code's functions that those tests run.
        self.functions = {f for f in ran if not change.is_test_side(Target.from_id(f).path)}
        #: The old functions for which the budget ran out.
        self._left: list[str] = []

    def notes(self) -> Iterator[str]:
        """Yield a sentence on the old tests that were not tried on mutants, for each cause."""
        yield from grouped(self._untried, "No mutants were tried on this old test")
        if self._left:
            tests = f"{count(len(self._left), 'old test')} ({some(sorted(self._left))})"
            yield f"The budget ran out before {tests} could be tried on mutants."

    def findings(self, trials: Trials, flagged: Collection[str]) -> list[Finding]:
        """Return the old tests that were weakened.

        ``flagged`` has the functions that have a finding already.
        """
        paths = sorted({Target.from_id(function).path for function in self.functions})
        sources = filter(None, map(self._change.now.source, paths))
        by_key = {site.key: site for source in sources for site in sites(source) if site.key}
        cases = defaultdict(list)
        for test in self._tests:
            cases[NodeId.parse(test).function].append(test)

        most = max(_LEAST_MUTANTS, min(_MOST_MUTANTS, _TOTAL // max(len(cases), 1)))

        def search(function: str) -> Finding | None:
            keys = {key for test in cases[function] for key in self._traced.seen(test).statements}
            found = [by_key[key] for key in sorted(keys & by_key.keys())]
            with contextlib.suppress(OutOfBudget):
                return self._search(cases[function], found, trials, most)
            self._left.append(function)
            return None

        self._engine.stage("trying the old tests on mutants")
        return list(filter(None, self._engine.map(search, [f for f in cases if f not in flagged])))

    def _search(
        self, tests: list[str], found: list[Site], trials: Trials, most: int
    ) -> Finding | None:
        reach, chosen = trials.reach, self._pairing.old_tests(set(tests), on_old_code=False)
        chosen = chosen.on(self._old.on_new.chosen.overlay)
        found = [site for site in found if reach.can_judge(site) or not reach.has_run(site)]
        found.sort(key=lambda site: len(reach.direct(site)))
        mutants = itertools.chain.from_iterable(map(mutants_at, found))
        for mutant in itertools.islice(mutants, most):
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
            finding = self._old.finding(test, WEAKENED, f"{self._old.fate(test)}. {reason}")
            finding.mutant = mutant.diff
            return finding
        return None
