"""One ``aces evolve`` on a real project: from the pool or a checkpoint, back into the pool."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pytest_aces.core.errors import AcesError
from pytest_aces.core.wording import count
from pytest_aces.evolution import selection
from pytest_aces.evolution.checkpoint import Checkpoint
from pytest_aces.evolution.loop import Loop
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.population import Population
from pytest_aces.evolution.run import Run, Stop
from pytest_aces.evolution.runner import PoolRunner
from pytest_aces.evolution.survivors import keep_survivors, start_from_pool
from pytest_aces.evolution.writer import Writer
from pytest_aces.generation.backend import Backend, ModelOptions
from pytest_aces.generation.context import Context
from pytest_aces.generation.requester import Requester
from pytest_aces.generation.templates import Templates
from pytest_aces.pool import Pool


@dataclass
class Session:
    pool: Pool
    context: Context
    templates: Templates
    model: ModelOptions
    parameters: Parameters
    say: Callable[[str], None]

    def evolve(self, backend: Backend, runner: PoolRunner) -> None:
        context, model, parameters = self.context, self.model, self.parameters
        generator = random.Random(model.seed or 0)
        checkpoint = Checkpoint(self.pool, context.spec, model.model, model.seed, parameters)
        run = self._resume(checkpoint, generator) or start_from_pool(self.pool, runner, parameters)
        writer = Writer(run, context, self.templates, Requester(self.pool.root, backend, model))
        try:
            for population in Loop(run, parameters, writer, runner, generator).generations():
                checkpoint.save(run, generator)
                self.say(self._progress(run, population))
        except (AcesError, KeyboardInterrupt):
            if run.tokens:
                self.say("What was paid for is saved. The same command resumes this run.")
            raise
        for line in self._ending(run, writer.problems):
            self.say(line)
        keep_survivors(self.pool, context.spec, run, population, model.name)
        checkpoint.delete()
        runner.clean_up()
        if not population.candidates:
            raise AcesError(
                f"--max-tokens={model.max_tokens} is too little for one candidate."
                if run.stop is Stop.BUDGET and not run.dropped
                else "No reply held a usable candidate. They are in .aces/.state/replies."
            )

    def _resume(self, checkpoint: Checkpoint, generator: random.Random) -> Run | None:
        if run := checkpoint.resume(generator):
            self.say(f"Resuming after generation {run.generation}.")
        elif checkpoint.exists():
            self.say("The interrupted run had other code or settings, so this one starts afresh.")
        return run

    def _progress(self, run: Run, population: Population) -> str:
        parts = [
            count(len(population.candidates), "candidate"),
            count(len(population.tests), "test"),
        ]
        if population.candidates:
            place = selection.winner(population)
            best, anchors = population.candidates[place], population.anchors[place]
            passes = f"anchors {anchors.sum()}/{len(anchors)}" if len(anchors) else "no anchors"
            parts = [f"best {best.name}", f"belief {best.trail[-1]:.2f}", passes, *parts]
        heading = f"generation {run.generation}/{self.parameters.generations}"
        return f"{heading}: {', '.join(parts)}, {run.tokens:,} tokens"

    def _ending(self, run: Run, problems: list[str]) -> Iterator[str]:
        assert run.stop
        yield f"Stopped, since {run.stop.value}."
        if run.stop is Stop.BUDGET:
            yield f"--max-tokens is {self.model.max_tokens}. A new run starts from the survivors."
        if run.dropped:
            yield f"Left out: {', '.join(f'{n} {reason}' for reason, n in run.dropped.items())}."
        if "cut off" in run.dropped:
            yield "--reply-tokens allows longer replies. A model's reasoning counts towards it."
        yield from dict.fromkeys(problems)
