"""Add to a pool the smallest edit of ``current`` that behaves like the group in first place.

A model rewrites a whole function to fix one line. Its rewrite is taken apart into edits, and those
are left out for as long as every test, call and probe gives what the winner gives.
"""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT, DERIVED, Matrix
from pytest_aces.core.settings import Settings
from pytest_aces.core.source import digests_of_tests
from pytest_aces.core.source.diffs import size_of, unified_diff
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.rewrites import Rewrite, can_be_taken_apart
from pytest_aces.generation.pool_files import add_candidate
from pytest_aces.pool import Candidate, Pool, hooks
from pytest_aces.pool.conclusion import score
from pytest_aces.pool.matrices import PoolMatrices
from pytest_aces.scoring import METHODS

#: Each costs as much as any candidate.
_MOST_TRIALS = 40
_MOST_SINGLES = 10


def add_smallest_edit(pool: Pool, matrices: PoolMatrices) -> str | None:
    """Return its name. There is none if ``current`` leads, or if no edit is smaller."""
    candidates = {candidate.name: candidate for candidate in hooks.all_candidates(pool)}
    if len(candidates) < 2 or pool.is_stub or not can_be_taken_apart(pool.source, pool.target):
        return None
    matrix = matrices.run(pool, list(candidates.values()), pool.test_files()).matrix
    digests = digests_of_tests.digests(pool.root, matrix.columns)
    result = score(pool.root, matrix, digests, Settings.method, METHODS[Settings.method])
    if result.best in (None, CURRENT) or (result.best or "").startswith(DERIVED):
        return None
    group = [candidates[c.name] for c in result.candidates if c.group == 0]
    sources = [(c, Source.from_bytes(pool.splice(c).data, pool.target.path)) for c in group]
    rewrites = [
        (candidate, Rewrite(pool.source, source, pool.target))
        for candidate, source in sources
        if can_be_taken_apart(source, pool.target)
    ]
    if not rewrites:
        return None
    winner, rewrite = min(rewrites, key=lambda pair: len(pair[1].edits))
    if not (found := _Search(pool, matrices, winner, rewrite).smallest()):
        return None
    spliced = pool.splice(found)
    if _size(pool, spliced.data) >= min(_size(pool, source.data) for _, source in sources):
        return None
    # The definition with what it brings along is enough, unless that splices otherwise.
    code = Source.from_bytes(found.data, found.name).text
    with contextlib.suppress(AcesError):
        is_enough = pool.splice(Candidate(found.name, spliced.code.encode())).data == spliced.data
        code = spliced.code if is_enough else code
    note = f"The smallest edit of {CURRENT} that behaves like {winner.name}."
    return add_candidate(pool, code, note, DERIVED.removesuffix("_")).stem


class _Search:
    def __init__(
        self, pool: Pool, matrices: PoolMatrices, winner: Candidate, rewrite: Rewrite
    ) -> None:
        self._pool, self._matrices, self._winner, self._rewrite = pool, matrices, winner, rewrite
        self._trials = 0

    def smallest(self) -> Candidate | None:
        """Find the fewest edits that fix it.

        One often does, or else ever smaller runs are left out.
        """
        kept = self._rewrite.edits
        if single := self._first_alike([[edit] for edit in kept[::-1][:_MOST_SINGLES]]):
            return self._candidate(single)
        if not self._first_alike([kept]):
            return None
        size = len(kept) // 2
        while size and self._trials < _MOST_TRIALS:
            options = [kept[:start] + kept[start + size :] for start in range(0, len(kept), size)]
            smaller = self._first_alike(options)
            kept, size = (smaller, min(size, len(smaller) // 2)) if smaller else (kept, size // 2)
        return self._candidate(kept)

    def _first_alike(self, options: Sequence[list[int]]) -> list[int] | None:
        pool, fit = self._pool, []
        for edits in filter(None, options):
            with contextlib.suppress(AcesError):
                pool.splice(self._candidate(edits))
                fit.append(edits)
        if not (fit := fit[: _MOST_TRIALS - self._trials + 1]):
            return None
        self._trials += len(fit)
        rows = [self._winner, *map(self._candidate, fit)]
        matrix = self._matrices.run(pool, rows, pool.test_files()).matrix
        return next((edits for i, edits in enumerate(fit, 1) if _is_like_first(matrix, i)), None)

    def _candidate(self, edits: list[int]) -> Candidate:
        return Candidate(f"edits {edits}", self._rewrite.with_edits(edits))


def _is_like_first(matrix: Matrix, row: int) -> bool:
    first, other = ([cell.outcome for cell in matrix.rows[i].cells] for i in (0, row))
    values = ((call.values[0], call.values[row]) for call in matrix.calls)
    return first == other and all(a.key == b.key for a, b in values if a and b)


def _size(pool: Pool, data: bytes) -> int:
    return sum(size_of(unified_diff(pool.source, data).splitlines()))
