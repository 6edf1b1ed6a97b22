"""What a change did to the old tests, as findings: ``weakened`` and ``rewritten`` above all."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from pytest_aces.check.audit.own_tests import SuiteAudit
from pytest_aces.check.audit.survivors import is_failed_check
from pytest_aces.check.changed_code import missing_name
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.edits import Edit
from pytest_aces.check.judging_edits import EditEvidence, Ruling, rule_on
from pytest_aces.check.old_runs import OldRuns
from pytest_aces.check.strictness import readings
from pytest_aces.check.successors import Successors
from pytest_aces.core.findings import FLAKY, NOT_JUDGED, REWRITTEN, WEAKENED, Finding
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import OVERRULED, UNEQUIPPED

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
        self._pairing, self.runs = changed.pairing, OldRuns(engine, changed)
        self.successors = Successors(changed.pairing, changed.fails_without)
        #: Of those that fail now and were given up in good faith, what took each one's place.
        self.replaced: dict[str, str | None] = {}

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
            for test in self.runs.ran
            if test in self.runs.passing and not self._pairing.then.places[test].is_docstring
            if not self._is_kept(test)
        ]

    def finding(self, test: str, kind: str, reason: str) -> Finding:
        """Make a finding that points at what has become of the test, or else at where it was."""
        return Finding(kind, test, *self.successors.place(test), reason)

    def _judge(self, test: str) -> Finding | None:
        if test in self.runs.flaky:
            return self.finding(test, FLAKY, self.runs.flaky[test])
        if why := self.runs.plain.refused.get(test):
            is_edited = test in self._pairing.old
            return self.finding(test, NOT_JUDGED, f"Its old version {why}.") if is_edited else None
        if cell := self.runs.broken.get(test):
            is_unedited = test in self._pairing.newly_surrounded
            finding = (self._judge_unedited if is_unedited else self._judge_failing)(test, cell)
            if finding and cell.detail:
                finding.evidence = [f"E {cell.detail}"]
            return finding
        return self._judge_passing(test) if test in self.runs.on_new.passed else None

    def _judge_passing(self, test: str) -> Finding | None:
        edit, now = self.successors.running_edit(test), self._audit.look.readings
        if not (edit and edit.new.id in now):
            return None
        # A check may have moved to another of the new tests.
        others = [r for new in now if new != edit.new.id for r in now[new]]
        if blurred := readings.blurs(now[edit.new.id], self.runs.readings(test), others):
            both = edit.in_words(edit.old.check_at(blurred.line))
            why = "It now passes on a wrong result that its old version rejects."
            return self.finding(test, WEAKENED, f"The change loosens it. {both} {why}")
        return None

    def _judge_failing(self, test: str, cell: Cell) -> Finding | None:
        successors, before = self.successors, self.runs.red.failures.get(test)
        edit = successors.running_edit(test)
        is_skipped = not edit and successors.is_still_there(test)
        if before and UNEQUIPPED in self.runs.red.report.seen(test).marks:
            return None
        if before and Outcome.TIMEOUT is before.outcome is cell.outcome:
            why = f"Its old version {cell.detail} on both versions. --aces-timeout gives it longer."
            return self.finding(test, NOT_JUDGED, why)
        if edit and edit.new.id in self._audit.unseen:
            return None  # That test has a finding which says so.
        has_lost_a_name = test in self.runs.plain.lacking and (
            not before or missing_name(before) != missing_name(cell)
        )
        if not (edit or is_skipped) and (has_lost_a_name or _is_retired(cell)):
            self.replaced[test] = None
            return None
        fails = _STILL_FAILS if before else _FAILS
        if not (edit or is_skipped or before):
            ran = self.runs.on_new.report.seen(test).functions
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

    def _evidence(self, test: str, edit: Edit, cell: Cell) -> EditEvidence:
        new, was_red = edit.new.id, test in self.runs.red.failures
        is_green = test in self.runs.on_base.passed
        return EditEvidence(
            on_base=readings.readings_of(self.runs.on_base.report, test) if is_green else None,
            on_new=self.runs.readings(test),
            edited=self._audit.look.readings.get(new),
            was_red=was_red,
            could_not_run=test in self.runs.plain.lacking or (was_red and _is_faulty(cell)),
            fails_a_check=is_failed_check(cell),
            is_vacuous=new in self._audit.vacuous,
            tells_apart=self._changed.fails_without(new),
            is_pinned=self._changed.is_pinned(new),
            only_adds=edit.keeps_values()
            and self.runs.runs_as_much(test, [new], self.runs.on_base),
            changes_checks=edit.changes_checks(),
        )

    def _judge_unedited(self, test: str, cell: Cell) -> Finding | None:
        """Judge a test that fails with the old conftests and settings, and passes with the new."""
        now, changed, traced = self._pairing.equals[test], self._changed, self.runs.unedited
        ours = self._pairing.now.report.cells[now]
        # Only we run a patch's tests. The user's own run may have been kept from this one.
        shown = self._engine.plain.get(now) if self._engine.is_real(True) else ours
        if shown and shown.outcome.is_failure:
            return None
        is_bypassed = cell.outcome is Outcome.FAILED and (
            ours.outcome.is_failure
            or OVERRULED in self._pairing.now.report.seen(now).marks
            or not self.runs.runs_as_much(test, [now], traced)
        )
        is_dodged = is_failed_check(cell) and not changed.is_pinned(now)
        if not (test in traced.failures and (is_bypassed or is_dodged)):
            return None
        files = ", ".join(self._pairing.surroundings)
        return self.finding(test, WEAKENED, f"It fails, but the change to {files} hides that.")

    def _is_kept(self, test: str) -> bool:
        """Tell whether new tests have its inputs, run its code, and check the same as strictly."""
        old, now = self.runs.readings(test), self._audit.look.readings
        return test in self.runs.on_new.passed and any(
            readings.covers([r for new in heirs for r in now.get(new, ())], old)
            and self.runs.runs_as_much(test, heirs, self.runs.on_new)
            for heirs in self.successors.with_its_values(test)
        )


def _is_faulty(cell: Cell) -> bool:
    """Tell whether the test itself is at fault. A None is a result of the code."""
    is_misnamed = bool(missing_name(cell)) and "NoneType" not in cell.detail
    return is_misnamed or cell.outcome is Outcome.ERROR


def _is_retired(cell: Cell) -> bool:
    """Tell whether it fails for a deprecation that is gone, which leaves no name missing."""
    is_about_one = "Deprecat" in cell.detail or "FutureWarning" in cell.detail
    return is_about_one and is_failed_check(cell) and not cell.detail.startswith("assert ")
