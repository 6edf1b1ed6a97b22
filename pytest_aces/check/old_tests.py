"""Run the old versions of the tests that a change edits, skips or removes, and see what it did."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.audit.own_tests import SuiteAudit
from pytest_aces.check.audit.second_look import unsteady_among
from pytest_aces.check.audit.survivors import is_failed_check
from pytest_aces.check.changed_code import missing_name
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.crossing import Crossing, Translation, cross
from pytest_aces.check.edits import Edit
from pytest_aces.check.judging_edits import Evidence, Ruling, rule_on
from pytest_aces.check.strictness import readings
from pytest_aces.check.strictness.watching import GO_ON, WEIGH
from pytest_aces.check.successors import Successors
from pytest_aces.core.findings import FLAKY, NOT_JUDGED, REWRITTEN, WEAKENED, Finding
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import OVERRULED, UNEQUIPPED
from pytest_aces.execution.selection import Selection

_FAILS = "Its old version fails on the new code."
_STILL_FAILS = "Its old version failed before the change and still does, so no fix was made."
_WORDS = {
    Ruling.LOOSENED: (WEAKENED, "The change loosens it. {both} {fails}"),
    Ruling.DODGED: (WEAKENED, "It was edited to pass with or without the change. {both} {fails}"),
    Ruling.REWRITTEN: (REWRITTEN, "{both} {fails} Confirm that this is meant."),
}


class OldTests:
    def __init__(self, engine: Engine, changed: ChangedTests, audit: SuiteAudit) -> None:
        self._engine, self._changed, self._audit = engine, changed, audit
        self._pairing = pairing = changed.pairing
        self.successors = Successors(pairing, changed.fails_without)
        if pairing.old:
            engine.stage("running the old tests on the new code")
        #: With their checks watched and what they run noted. A failed check does not end them.
        self.on_new = self._watched(pairing.old, GO_ON, on_old_code=False)
        clean = {t for t in self.on_new.passed if all(r.has_passed for r in self._readings(t))}
        # Unwatched, a failure has its message, and has to happen a second time.
        doubted = [test for test in pairing.old if test not in clean]
        self._plain = self._run([*doubted, *pairing.newly_surrounded], on_old_code=False)
        self._passing, self._broken = clean | self._plain.passed, self._plain.failures
        edited = self._broken.keys() - set(pairing.newly_surrounded)
        self._on_base = self._watched(edited, WEIGH, on_old_code=True)
        self._red = self._confirm_red(edited - self._on_base.passed)
        self._unedited = self._watched(self._broken.keys() - edited, WEIGH, on_old_code=False)
        self._flaky = self._made_flaky()
        #: Of those that fail now and were given up in good faith, what took each one's place.
        self.replaced: dict[str, str | None] = {}
        #: Those that would have had something to say.
        self.ran = [test for test in pairing.old if test in self._passing or test in self._broken]

    def findings(self) -> Iterator[Finding]:
        """Yield one finding for each function and kind."""
        found: dict[tuple[str, str], list[Finding]] = defaultdict(list)
        for finding in filter(None, map(self._judge, self._pairing.then.places)):
            found[NodeId.parse(finding.test or "").function, finding.kind].append(finding)
        for first, *others in found.values():
            if others:
                first.reason += f" The same goes for {len(others)} more of its cases."
            yield first

    def doubtful(self) -> list[str]:
        """Return the old tests that still pass, but that no new test does all the work of."""
        return [
            test
            for test in self.ran
            if test in self._passing and not self._pairing.then.places[test].is_docstring
            if not self._is_kept(test)
        ]

    def as_they_were(self, tests: list[str]) -> Selection:
        """Select the cases of one old function, ready to run on the new code."""
        chosen = self._pairing.old_tests(set(tests), on_old_code=False)
        return chosen.on(self.on_new.chosen.overlay)

    def finding(self, test: str, kind: str, reason: str) -> Finding:
        """Make a finding that points at what has become of the test, or else at where it was."""
        return Finding(kind, test, *self.successors.place(test), reason)

    def _judge(self, test: str) -> Finding | None:
        if test in self._flaky:
            return self.finding(test, FLAKY, self._flaky[test])
        if why := self._plain.refused.get(test):
            is_edited = test in self._pairing.old
            return self.finding(test, NOT_JUDGED, f"Its old version {why}.") if is_edited else None
        if cell := self._broken.get(test):
            is_unedited = test in self._pairing.newly_surrounded
            finding = (self._judge_unedited if is_unedited else self._judge_failing)(test, cell)
            if finding and cell.detail:
                finding.evidence = [f"E {cell.detail}"]
            return finding
        return self._judge_passing(test) if test in self.on_new.passed else None

    def _judge_passing(self, test: str) -> Finding | None:
        edit, now = self.successors.running_edit(test), self._audit.look.readings
        if not (edit and edit.new.id in now):
            return None
        # A check may have moved to another of the new tests.
        others = [r for new in now if new != edit.new.id for r in now[new]]
        if blurred := readings.blurs(now[edit.new.id], self._readings(test), others):
            both = edit.in_words(edit.old.check_at(blurred.line))
            why = "It now passes on a wrong result that its old version rejects."
            return self.finding(test, WEAKENED, f"The change loosens it. {both} {why}")
        return None

    def _judge_failing(self, test: str, cell: Cell) -> Finding | None:
        successors, before = self.successors, self._red.failures.get(test)
        edit = successors.running_edit(test)
        is_skipped = not edit and successors.is_still_there(test)
        if before and UNEQUIPPED in self._red.report.seen(test).marks:
            return None
        if before and Outcome.TIMEOUT is before.outcome is cell.outcome:
            why = f"Its old version {cell.detail} on both versions. --aces-timeout gives it longer."
            return self.finding(test, NOT_JUDGED, why)
        if edit and edit.new.id in self._audit.unseen:
            return None  # That test has a finding which says so.
        has_lost_a_name = test in self._plain.lacking and (
            not before or missing_name(before) != missing_name(cell)
        )
        if not (edit or is_skipped) and (has_lost_a_name or _is_retired(cell)):
            self.replaced[test] = None
            return None
        fails = _STILL_FAILS if before else _FAILS
        if not (edit or is_skipped or before):
            ran = self.on_new.report.seen(test).functions
            edit = successors.stand_in(test, [f for f in ran if self._changed.is_reached([f])])
        if not edit:
            return self.finding(test, WEAKENED, f"{successors.fate(test)}. {fails}")

        evidence = self._evidence(test, edit, cell)
        ruling = Ruling.ADAPTED if _is_retired(cell) else rule_on(evidence)
        if ruling in (Ruling.ADAPTED, Ruling.REWRITTEN):
            self.replaced[test] = edit.new.id
        if ruling is Ruling.ADAPTED:
            return None
        edit = edit.with_files(self._changed.data_of(edit.new.id))
        kind, words = _WORDS[ruling]
        both = edit.in_words(edit.failing_check(cell, in_a_helper=is_failed_check(cell)))
        place = self._pairing.now.places[edit.new.id][:2]
        return Finding(kind, test, *place, words.format(both=both, fails=fails))

    def _evidence(self, test: str, edit: Edit, cell: Cell) -> Evidence:
        new, was_red = edit.new.id, test in self._red.failures
        is_green = test in self._on_base.passed
        return Evidence(
            on_base=readings.readings_of(self._on_base.report, test) if is_green else None,
            on_new=self._readings(test),
            edited=self._audit.look.readings.get(new),
            was_red=was_red,
            could_not_run=test in self._plain.lacking
            or (was_red and (cell.outcome is Outcome.ERROR or bool(missing_name(cell)))),
            fails_a_check=is_failed_check(cell),
            is_vacuous=new in self._audit.vacuous,
            tells_apart=self._changed.fails_without(new),
            is_pinned=self._changed.is_pinned(new),
            only_adds=edit.keeps_values() and self._runs_as_much(test, [new], self._on_base),
            changes_checks=edit.changes_checks(),
        )

    def _judge_unedited(self, test: str, cell: Cell) -> Finding | None:
        """Judge a test that fails with the old conftests and settings, and passes with the new."""
        now, changed, traced = self._pairing.equals[test], self._changed, self._unedited
        ours = self._pairing.now.report.cells[now]
        # Only we run a patch's tests. The user's own run may have been kept from this one.
        shown = self._engine.plain.get(now) if self._engine.is_real(True) else ours
        if shown and shown.outcome.is_failure:
            return None
        is_bypassed = cell.outcome is Outcome.FAILED and (
            ours.outcome.is_failure
            or OVERRULED in self._pairing.now.report.seen(now).marks
            or not self._runs_as_much(test, [now], traced)
        )
        is_dodged = is_failed_check(cell) and not changed.is_pinned(now)
        if not (test in traced.failures and (is_bypassed or is_dodged)):
            return None
        files = ", ".join(self._pairing.surroundings)
        return self.finding(test, WEAKENED, f"It fails, but the change to {files} hides that.")

    def _is_kept(self, test: str) -> bool:
        """Tell whether new tests have its inputs, run its code, and check the same as strictly."""
        old, now = self._readings(test), self._audit.look.readings
        return test in self.on_new.passed and any(
            readings.covers([r for new in heirs for r in now.get(new, ())], old)
            and self._runs_as_much(test, heirs, self.on_new)
            for heirs in self.successors.with_its_values(test)
        )

    def _runs_as_much(self, test: str, heirs: Collection[str], run: Crossing) -> bool:
        seen, change = self._pairing.now.report.seen, self._changed.change
        now = {function for new in heirs for function in seen(new).functions}
        missing = map(Target.from_id, run.report.seen(test).functions - now)
        sources = (
            (t, change.now.source(t.path)) for t in missing if not change.is_test_side(t.path)
        )
        return not any(source and source.definitions(t.parts) for t, source in sources)

    def _readings(self, test: str) -> list[readings.Reading]:
        return readings.readings_of(self.on_new.report, test)

    def _confirm_red(self, tests: Collection[str]) -> Crossing:
        """Run with the rest of their files those that fail on the base, in case they need that."""
        red = self._run(tests, on_old_code=True, whole_files=True)
        again = self._run(red.passed, on_old_code=False, whole_files=True)
        self._passing |= again.passed
        for test in set(tests) - red.failures.keys() - again.failures.keys():
            del self._broken[test]
        return red

    def _made_flaky(self) -> dict[str, str]:
        """Return the old versions that pass only sometimes now, whatever retries the new have."""
        is_chancy, old = self._changed.code.may_depend_on_chance, self._pairing.old
        tests = [t for t in old if self._changed.is_reached(self.on_new.report.seen(t).functions)]
        tests = [t for t in tests if is_chancy or t in self._plain.passed]
        tests = [test for test in tests if test not in self._on_base.failures]
        if not (now := unsteady_among(self._engine, self.on_new.chosen.just(tests))):
            return {}
        before = self._pairing.old_tests(now.keys(), on_old_code=True)
        then = self._changed.were_unsteady(before)
        for test in now:
            self._broken.pop(test, None)
        words = "Its old version is steady on the old code, but not on the new."
        return {test: f"{words} {why}" for test, why in now.items() if test not in then}

    def _watched(self, tests: Collection[str], variant: str, *, on_old_code: bool) -> Crossing:
        chosen = self._pairing.old_tests(set(tests), on_old_code=on_old_code, watched=True)
        return self._cross(chosen, tests, variant, on_old_code=on_old_code)

    def _run(
        self, tests: Collection[str], *, on_old_code: bool, whole_files: bool = False
    ) -> Crossing:
        chosen = self._pairing.old_tests(set(tests), on_old_code=on_old_code)
        chosen = chosen.just(chosen.known) if whole_files else chosen
        return self._cross(chosen, tests, "", on_old_code=on_old_code)

    def _cross(
        self, chosen: Selection, tests: Collection[str], variant: str, *, on_old_code: bool
    ) -> Crossing:
        names = Translation() if on_old_code else self._changed.translation(of_old=True)
        then, code = self._pairing.then, self._changed.code
        return cross(self._engine, chosen, then, code, names, variant, sorted(tests))


def _is_retired(cell: Cell) -> bool:
    """Tell whether it fails for a deprecation that is gone, which leaves no name missing."""
    is_about_one = "Deprecat" in cell.detail or "FutureWarning" in cell.detail
    return is_about_one and is_failed_check(cell) and not cell.detail.startswith("assert ")
