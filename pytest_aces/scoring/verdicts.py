"""Conclude something about each test, and say why in words that can be checked."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np

from pytest_aces.core.matrix import CURRENT, Cell, Outcome
from pytest_aces.core.result import LOOKS_RIGHT_FROM, Verdict
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import listed
from pytest_aces.scoring.agreement import answered
from pytest_aces.scoring.ranked_matrix import RankedMatrix

#: The ``p_wrong`` from which a test that first place fails is suspicious, and not disputed.
SUSPICIOUS_FROM = 0.75
#: The ``p_wrong`` up to which a test is taken to be right.
RIGHT_UP_TO = 0.4
#: How far from a half a leave-one-out AUC must be for a reason to give it.
TELLING_AUC = 0.125
#: How many candidates a reason names.
NAMED = 3
#: How the id starts of an anchor that stands for an answer.
ANSWER = "your answer about "
_FLAGGED = (Verdict.SUSPICIOUS, Verdict.POSSIBLE_BUG)
#: How pytest and unittest report two values that should have been equal.
_COMPARISONS = (
    re.compile(r"(?:AssertionError: )?assert (.+?) (?:==|is) (.+)"),
    re.compile(r"AssertionError: (?:\w+ differ: )?(.+?) != (.+)"),
)


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict | None
    p_wrong: float | None
    reason: str


class Verdicts:
    def __init__(self, ranked: RankedMatrix) -> None:
        self._ranked = ranked
        self._passed, self._failed = ranked.evidence.passed, ranked.evidence.failed
        self._has_patches = ranked.matrix.target == PROJECT.id

    def of(self, test: int) -> Conclusion:
        if self._ranked.evidence.anchor[test]:
            return Conclusion(None, None, self._about_anchor(test))
        if fault := self._fault(test):
            return Conclusion(Verdict.BROKEN, 1.0, f"It cannot run on any candidate: {fault}")
        if not (self._passed[:, test] | self._failed[:, test]).any():
            return Conclusion(
                Verdict.UNDECIDED, None, "It was skipped or not run on every candidate."
            )
        p_wrong = round(float(self._ranked.ranking.p_wrong[test]), 6)
        verdict, conclusion = self._conclude(test, p_wrong)
        if verdict in (Verdict.UNDECIDED, Verdict.CONSISTENT) and self.fails_first_place(test):
            verdict, conclusion = Verdict.UNDECIDED, self._dispute(test)
        is_flagged = verdict in _FLAGGED or self.fails_first_place(test)
        consistency = self._consistency(test) if is_flagged else ""
        sentences = [self._tally(test), self._values(test), consistency, conclusion]
        return Conclusion(verdict, p_wrong, " ".join(filter(None, sentences)))

    def fails_first_place(self, test: int) -> bool:
        """Tell whether a candidate in first place fails it. Such a test is always a finding."""
        return bool(self._failed[self._first_place, test].any())

    @cached_property
    def _first_place(self) -> list[int]:
        ranked = self._ranked
        # That current fails a patch's test is what the patch is for.
        first = (i for i in ranked.order if ranked.ranking.ranks[i] == 1)
        return [i for i in first if not (self._has_patches and i == ranked.current)]

    def _dispute(self, test: int) -> str:
        first = [self._ranked.rows[i].name for i in self._first_place if self._failed[i, test]]
        if len(first) == 1:
            return f"Either this test is wrong, or {first[0]} is."
        who = listed(first, NAMED) if self._passed[:, test].any() else "these candidates"
        return f"Either this test is wrong, or {who} share a mistake."

    @cached_property
    def unfit(self) -> str | None:
        """Why nothing says which candidate is right, if that is so."""
        if not self._has_rivals:
            return "One implementation is too few to tell a wrong test from a bug."
        if not (self._passed | self._failed).any():
            return "No test could be run on any candidate."
        if not self._passed.any():
            return "No candidate passes any test, so none looks right."
        return None

    @property
    def p_right(self) -> float | None:
        if self.unfit:
            return None
        # An anchor may fail for a reason of its own, but an answer is about the target alone.
        answers = np.array([column.id.startswith(ANSWER) for column in self._ranked.matrix.columns])
        is_refuted = self._failed[self._first_place][:, answers].any(axis=1).all()
        return 0.0 if is_refuted else self._ranked.ranking.p_right

    @cached_property
    def _has_rivals(self) -> bool:
        return len({row.code or row.name for row in self._ranked.rows}) > 1

    @cached_property
    def _can_accuse(self) -> bool:
        """Whether several candidates have a say, and work, as none does if a library is missing.

        Samples that came out alike are several. Copies of the code on disk are not.
        """
        ranked = self._ranked
        are_several = self._has_rivals or (ranked.current is None and len(ranked.rows) > 1)
        return are_several and bool(self._passed.any() or answered(ranked.evidence).any())

    def _conclude(self, test: int, p_wrong: float) -> tuple[Verdict, str]:
        current, ranking = self._ranked.current, self._ranked.ranking
        # We cannot both recommend a candidate and accuse a test for agreeing with it.
        is_opposed = ranking.against[test] > 0.5 and not ranking.vouched[test]
        if p_wrong >= SUSPICIOUS_FROM and is_opposed and self._can_accuse:
            if not self._passed[:, test].any():
                return Verdict.SUSPICIOUS, "If the test is right, they are all wrong."
            pins = current is not None and self._passed[current, test]
            return Verdict.SUSPICIOUS, f"It may pin a bug in {CURRENT}." if pins else ""
        if self.unfit:
            return Verdict.UNDECIDED, self.unfit
        if ranking.p_right < LOOKS_RIGHT_FROM and self._failed[:, test].any():
            return Verdict.UNDECIDED, "No candidate looks right enough to settle it."
        if ranking.against[test] < 0.5 and p_wrong <= RIGHT_UP_TO:
            exposes = current is not None and self._failed[current, test]
            return Verdict.POSSIBLE_BUG if exposes else Verdict.CONSISTENT, ""
        return Verdict.UNDECIDED, "Neither side is clearly better supported."

    def _fault(self, test: int) -> str | None:
        """Return what stops the test from running, if that is so whichever candidate is there."""
        if self._passed[:, test].any():
            return None
        cells = [self._ranked.rows[i].cells[test] for i in np.flatnonzero(self._failed[:, test])]
        if not cells or not all(map(_cannot_run, cells)):
            return None
        return Counter(cell.detail for cell in cells).most_common(1)[0][0] or "it is in error."

    def _about_anchor(self, test: int) -> str:
        if not self._passed[:, test].any():
            return "No candidate passes this anchor, so it is not counted."
        return f"This anchor passes on {self._passed[:, test].sum()} of {len(self._passed)}."

    def _tally(self, test: int) -> str:
        passes, failures = self._passed[:, test], self._failed[:, test]
        total = int(passes.sum() + failures.sum())
        if total == 1:
            name = self._ranked.rows[int(np.argmax(passes | failures))].name
            return f"It ran only on {name}, which {'passes' if passes.any() else 'fails'} it."
        if not passes.any() or not failures.any():
            return f"All {total} candidates {'pass' if passes.any() else 'fail'} it."
        verb, few = ("fails", failures) if failures.sum() <= passes.sum() else ("passes", passes)
        names = [self._ranked.rows[i].name for i in np.flatnonzero(few)[:NAMED]]
        tally = f"It {verb} on {few.sum()} of {total} candidates ({_some(names, int(few.sum()))})."
        trusted = self._ranked.evidence.trusted
        for side, word in ((passes, "passes"), (failures, "fails")):
            if not (side & trusted).any():
                return f"{tally} Each that {word} it misses an anchor."
        return tally

    def _consistency(self, test: int) -> str:
        """Say what ACES makes of it. That is nothing unless the other tests favour one side."""
        auc, weight = self._ranked.ranking.loo_auc[test], self._ranked.ranking.weights[test]
        if not abs(auc - 0.5) >= TELLING_AUC:
            return ""
        return (
            f"Those that pass it do {'better' if auc > 0.5 else 'worse'} on the other tests "
            f"(ACES consistency {auc:.2f}, weight {weight:.2g})."
        )

    def _values(self, test: int) -> str:
        """Return what the best candidate makes of the test's input, and what the other
        side does.
        """
        evidence = self._ranked.evidence
        calls, passes, failures = evidence.calls[test], self._passed[:, test], self._failed[:, test]
        order = np.array(self._ranked.order)
        order = order[(passes | failures)[order]]
        if not calls or not failures.any():
            return ""
        best, rivals = order[0], order[passes[order] != passes[order[0]]]
        if not len(rivals):
            return self._objection(test, best)
        # In a pool the user cares most about current. Patches are all meant to differ from it.
        rival = min(rivals, key=lambda i: (i == self._ranked.current) == self._has_patches)
        apart = (k for k in calls if evidence.values[best, k] != evidence.values[rival, k])
        return next(filter(None, (self._answers(k, [best, rival]) for k in apart)), "")

    def _objection(self, test: int, best: int) -> str:
        """Say what the best candidate gives and what the test wants, where nobody gives that."""
        calls = self._ranked.evidence.calls[test]
        detail = self._ranked.rows[best].cells[test].detail
        sides = next((m.groups() for form in _COMPARISONS if (m := form.fullmatch(detail))), ())
        for given, expected in permutations(sides, 2):
            meant = [k for k in calls if (v := self._ranked.value(best, k)) and v.text == given]
            if len(meant) == 1 and given != expected:
                return self._answers(meant[0], [best], f", but the test expects {expected}")
        # With several calls, nothing else says which one the test objects to.
        return self._answers(calls[0], [best]) if len(calls) == 1 else ""

    def _answers(self, call: int, candidates: Sequence[int], wanted: str = "") -> str:
        """Say who gives what, as in ``f(1) gives 2 in 7 candidates, but gives 3 in current.``"""
        values = self._ranked.evidence.values[:, call]
        parts = []
        for i in candidates:
            if (value := self._ranked.value(i, call)) is None:
                return ""
            count = (values == values[i]).sum()
            who = self._ranked.rows[i].name if count == 1 else f"{count} candidates"
            parts.append(f"{'raises' if value.raised else 'gives'} {value.text} in {who}")
        made = self._ranked.matrix.calls[call]
        said = f" The docstring says {made.documented.text}." if made.documented else ""
        return f"{made.text} {', but '.join(parts)}{wanted}.{said}"


def _cannot_run(cell: Cell) -> bool:
    return cell.outcome is Outcome.ERROR or cell.own_fault


def _some(names: Sequence[str], total: int) -> str:
    return ", ".join(names) + (", ..." if total > len(names) else "")
