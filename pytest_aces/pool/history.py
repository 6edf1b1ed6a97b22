"""What an evolution leaves in the pool for later results."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.records import load
from pytest_aces.core.result import Evolution, TargetResult
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.core.wording import command
from pytest_aces.pool import Pool

FORMAT = 1


@dataclass
class SingledOutCall:
    candidate: str
    #: Of its file, so that the flag goes when someone mends it.
    digest: str
    #: The test's call that it singles out.
    call: str


@dataclass
class History:
    number: int
    evolution: Evolution
    #: Of the target's definition at the time.
    definition_digest: str
    special_cases: list[SingledOutCall]


def save_history(pool: Pool, history: History) -> None:
    text = json.dumps({"format": FORMAT, **asdict(history)})
    write_atomically(_path(pool), f"{text}\n".encode())


def load_history(pool: Pool) -> History | None:
    if not _path(pool).exists():
        return None
    remedy = "It holds only the lineage of the last aces evolve, and may be deleted."
    with reading(_path(pool), FORMAT, remedy) as saved:
        return load(History, saved)


def add_history(pool: Pool, result: TargetResult) -> None:
    """Fill in ``result.evolution``, and agree with its winner or say why not."""
    try:
        history = load_history(pool)
    except AcesError as error:
        result.notes.append(str(error))
        return
    if history is None:
        return
    result.evolution = history.evolution
    is_same_code = history.definition_digest == result.definition_digest
    notes = list(_reconcile(result, history.evolution.best)) if is_same_code else []
    result.notes[:0] = [*_warnings(pool, history, result), *notes]


def _reconcile(result: TargetResult, name: str | None) -> Iterator[str]:
    ranked = {candidate.name: candidate for candidate in result.candidates}
    if name is None or name == result.best:
        return
    ended = f"aces evolve ended with {name}"
    if (ours := ranked.get(name)) is None or ours.problem:
        yield f"{ended}, which {'no longer runs' if ours else 'is no longer in the pool'}."
        return
    best = ranked.get(result.best or "")
    take = command("aces", "apply", result.id, name)
    anyway = "" if name == CURRENT else f" To take it anyway: {take}"
    if best is None:
        yield f"{ended}, but the pool as a whole has no clear best.{anyway}"
    elif best.group == ours.group and best.name != CURRENT and best.rank == ours.rank:
        # Nothing here tells them apart, so the choice between them was only by name.
        result.best = name
    elif best.rank == ours.rank:
        yield f"{ended}, but {best.name} does as well on the whole pool.{anyway}"
    elif best.anchors_failed < ours.anchors_failed:
        yield f"{ended}, but {best.name} passes more anchors."
    else:
        yield (
            f"{ended}, going by beliefs built up over its generations. On the pool as it is now, "
            f"the method {result.method} ranks {best.name} first and {name} at {ours.rank}.{anyway}"
        )


def _warnings(pool: Pool, history: History, result: TargetResult) -> Iterator[str]:
    """Yield warnings about the candidates that the user is likely to take."""
    leading = {c.name for c in result.candidates if c.rank == 1} | {history.evolution.best}
    flagged = [case for case in history.special_cases if case.candidate in leading]
    digests = {c.name: digest(c.data) for c in pool.candidates()} if flagged else {}
    for case in sorted(flagged, key=lambda case: case.candidate != result.best):
        if digests.get(case.candidate) == case.digest:
            yield (
                f"{case.candidate} special-cases a test's input, {case.call}. "
                "It may pass that test without being a fix."
            )


def _path(pool: Pool) -> Path:
    return pool.folder / "evolution.json"
