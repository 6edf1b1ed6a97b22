"""Verdicts on the tests that patches bring. With a few rivals, counting is all that is sound."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from pytest_aces.core.matrix import NEEDS_AUTHOR
from pytest_aces.core.result import Verdict
from pytest_aces.core.wording import listed
from pytest_aces.scoring.patch_ranking import authorship
from pytest_aces.scoring.ranked_matrix import RankedMatrix
from pytest_aces.scoring.verdicts import Conclusion, Verdicts


class PatchVerdicts(Verdicts):
    def __init__(self, ranked: RankedMatrix) -> None:
        super().__init__(ranked)
        self._wrote, self._is_patch = authorship(ranked.matrix, ranked.rows)

    def of(self, test: int) -> Conclusion:
        found = super().of(test)
        return Conclusion(found.verdict, None, found.reason)

    @cached_property
    def unfit(self) -> str | None:
        has_run = (self._passed | self._failed).any()
        return None if has_run else "No test could be run on any candidate."

    @property
    def p_right(self) -> float | None:
        return None

    def _conclude(self, test: int, p_wrong: float) -> tuple[Verdict, str]:
        ranked, authors = self._ranked, self._wrote[:, test]
        passing, failing = (side[:, test] & self._is_patch for side in (self._passed, self._failed))
        leaders = (ranked.ranking.ranks == 1) & self._is_patch
        if leaders.any() and failing[leaders].all() and failing.sum() > max(passing.sum(), 1):
            # A patch that lost for another reason may have the one test that sees a shared bug.
            theirs = self._wrote[leaders].any(axis=0) & self._passed[leaders].all(axis=0)
            if authors.any() and (not passing.any() or self._failed[authors][:, theirs].any()):
                return Verdict.SUSPICIOUS, ""
        is_backed = (self._passed[:, test] & ~authors).any() or (passing & authors).sum() > 1
        if is_backed and not failing[leaders].any() and passing.sum() >= failing.sum():
            return Verdict.CONSISTENT, ""
        details = (row.cells[test].detail for row in ranked.rows)
        if need := next((detail for detail in details if detail.startswith(NEEDS_AUTHOR)), None):
            return Verdict.UNDECIDED, f"It {need}, so it says nothing about a patch without that."
        if not failing.any():
            return Verdict.UNDECIDED, "No other patch could confirm it."
        return Verdict.UNDECIDED, "Neither side is clearly better supported."

    def _tally(self, test: int) -> str:
        rows = self._ranked.rows
        parts = [
            f"{verb} on {listed([rows[i].name for i in np.flatnonzero(side[:, test])], 6)}"
            for verb, side in (("passes", self._passed), ("fails", self._failed))
            if side[:, test].any()
        ]
        return f"It {', and '.join(parts)}."
