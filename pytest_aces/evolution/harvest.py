"""Start a run from a pool, and put its survivors there when it has ended."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from pytest_aces import hooks
from pytest_aces.errors import AcesError
from pytest_aces.evolution import selection
from pytest_aces.evolution.history import History, SpecialCase, load_history, save_history
from pytest_aces.evolution.loop import begin
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.run import Individual, Operator, Run
from pytest_aces.evolution.runner import PoolRunner
from pytest_aces.evolution.special_cases import singled_out
from pytest_aces.evolution.standing import Standing
from pytest_aces.generation.context import Context
from pytest_aces.pool import Pool, store
from pytest_aces.pool.source import Source, digest
from pytest_aces.reports.text import printable
from pytest_aces.result import Ancestry, Evolution


def sow(pool: Pool, runner: PoolRunner, parameters: Parameters) -> Run:
    candidates = {}
    for candidate in hooks.all_candidates(pool):
        # Judging reports the ones that cannot be used.
        with contextlib.suppress(AcesError):
            pool.splice(candidate)
            candidates[candidate.name] = candidate.data.decode(errors="surrogateescape")
    tests = runner.pool_tests() if parameters.max_tests else {}
    return begin(_next_number(pool), candidates, tests, parameters.prior_log_odds)


def harvest(context: Context, run: Run, standing: Standing, model: str) -> None:
    """Add the survivors' files and the history. Doing it twice changes nothing."""
    pool = context.pool
    # Half of all rivals are wrong by design, so the pool gets no more than tell the groups apart.
    rivals = selection.test_elites(standing, standing.rivals, len(standing.rivals))
    tests = [standing.tests[j] for j in standing.units + rivals]
    for folder, survivors in (("candidates", standing.candidates), ("tests", tests)):
        for survivor in survivors:
            path = pool.folder / folder / f"{survivor.name}.py"
            if survivor.operator is not Operator.POOL and not path.exists():
                _write(path, survivor, model)
    assert run.stop
    best = standing.candidates[selection.winner(standing)].name if standing.candidates else None
    evolution = Evolution(
        best,
        run.stop.value,
        [_ancestry(candidate, run) for candidate in run.candidates if candidate.trail],
        [_ancestry(test, run) for test in run.tests if test.trail],
    )
    definition = pool.source.definition_digest(pool.target)
    save_history(pool, History(run.number, evolution, definition, _flags(context, standing)))


def _next_number(pool: Pool) -> int:
    """The history may have been deleted, so the names of the files count too."""
    history = load_history(pool)
    names = " ".join(path.name for path in pool.folder.glob("*/*"))
    used = [int(number) for number in re.findall(r"evo(\d{1,9})_\d+\.py", names.lower())]
    return 1 + max([history.number if history else 0, *used])


def _write(path: Path, survivor: Individual, model: str) -> None:
    # Names come after the second line, where none can pass for a declaration of encoding.
    header = [
        f"Written for aces evolve, in generation {survivor.generation}.",
        f"Operator: {survivor.operator}",
        f"Parents: {', '.join(survivor.parents) or 'none'}",
        *([] if survivor.operator is Operator.DIVERGENCE else [f"Model: {model}"]),
    ]
    comments = "".join(f"# {printable(line)}\n" for line in header)
    store.write_atomically(path, f"{comments}\n{survivor.code}".encode())


def _ancestry(individual: Individual, run: Run) -> Ancestry:
    before = individual.generation - 1
    after = run.generation - before - len(individual.trail)
    return Ancestry(
        individual.name,
        individual.operator.value,
        individual.parents,
        individual.generation,
        [*[None] * before, *individual.trail, *[None] * after],
    )


def _flags(context: Context, standing: Standing) -> list[SpecialCase]:
    pool = context.pool
    calls = [call.text for call in standing.matrix.calls if call.columns]
    given = f"{context.spec}\n{pool.source.text}"
    flags = []
    for candidate in pool.candidates():
        with contextlib.suppress(AcesError):
            source = Source.from_bytes(pool.splice(candidate).data, pool.target.path)
            if call := singled_out(source.implementation(pool.target), source.tree, calls, given):
                flags.append(SpecialCase(candidate.name, digest(candidate.data), call))
    return flags
