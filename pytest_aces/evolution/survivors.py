"""Start a run from a pool, and put its survivors there when it has ended."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.result import Ancestry, Evolution
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.core.wording import printable
from pytest_aces.evolution import selection
from pytest_aces.evolution.loop import begin
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.population import Population
from pytest_aces.evolution.run import Individual, Operator, Run
from pytest_aces.evolution.runner import PoolRunner
from pytest_aces.evolution.special_cases import singled_out
from pytest_aces.pool import Pool, hooks
from pytest_aces.pool.history import History, SingledOutCall, load_history, save_history


def start_from_pool(pool: Pool, runner: PoolRunner, parameters: Parameters) -> Run:
    candidates = {}
    for candidate in hooks.all_candidates(pool):
        # Judging reports the ones that cannot be used.
        with contextlib.suppress(AcesError):
            pool.splice(candidate)
            candidates[candidate.name] = candidate.data.decode(errors="surrogateescape")
    tests = runner.pool_tests() if parameters.max_tests else {}
    return begin(_next_number(pool), candidates, tests, parameters.prior_log_odds)


def keep_survivors(pool: Pool, spec: str, run: Run, population: Population, model: str) -> None:
    """Add the survivors' files and the history. Doing it twice changes nothing."""
    # Half of all rivals are wrong by design, so the pool gets no more than tell the groups apart.
    rivals = selection.test_elites(population, population.rivals, len(population.rivals))
    tests = [population.tests[j] for j in population.units + rivals]
    for folder, survivors in (("candidates", population.candidates), ("tests", tests)):
        for survivor in survivors:
            path = pool.folder / folder / f"{survivor.name}.py"
            if survivor.operator is not Operator.POOL and not path.exists():
                _write(path, survivor, model)
    assert run.stop
    best = (
        population.candidates[selection.winner(population)].name if population.candidates else None
    )
    evolution = Evolution(
        best,
        run.stop.value,
        [_ancestry(candidate, run) for candidate in run.candidates if candidate.trail],
        [_ancestry(test, run) for test in run.tests if test.trail],
    )
    definition = pool.source.definition_digest(pool.target)
    save_history(pool, History(run.number, evolution, definition, _flags(pool, spec, population)))


def _next_number(pool: Pool) -> int:
    """Return the next evolution's number. The history may be gone, so file names count too."""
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
    write_atomically(path, f"{comments}\n{survivor.code}".encode())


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


def _flags(pool: Pool, spec: str, population: Population) -> list[SingledOutCall]:
    calls = [call.text for call in population.matrix.calls if call.columns]
    given = f"{spec}\n{pool.source.text}"
    flags = []
    for candidate in pool.candidates():
        with contextlib.suppress(AcesError):
            source = Source.from_bytes(pool.splice(candidate).data, pool.target.path)
            if call := singled_out(source.implementation(pool.target), source.tree, calls, given):
                flags.append(SingledOutCall(candidate.name, digest(candidate.data), call))
    return flags
