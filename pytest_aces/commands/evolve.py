"""Fix a function by evolving candidates and tests against each other."""

from __future__ import annotations

import argparse
import contextlib
import random
import signal
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from pytest_aces.errors import AcesError
from pytest_aces.generation import options
from pytest_aces.matrix import CURRENT
from pytest_aces.pool import Pool
from pytest_aces.reports.text import command, count, printable
from pytest_aces.settings import Settings, read_settings

if TYPE_CHECKING:
    from pytest_aces.evolution.parameters import Parameters
    from pytest_aces.evolution.run import Run
    from pytest_aces.evolution.standing import Standing
    from pytest_aces.generation.backend import ModelOptions
    from pytest_aces.generation.context import Context
    from pytest_aces.result import TargetResult


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", metavar="TARGET", help="path/to/file.py::name")
    add("--preset", choices=("paper", "small"), help="small suits a laptop's model")
    add("--generations", type=int, metavar="N", help="stop after this many at the latest")
    options.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Exit with 1 if no candidate passes every anchor."""
    from pytest_aces import hooks
    from pytest_aces.commands.common import one_target
    from pytest_aces.evolution.parameters import read_parameters
    from pytest_aces.execution.invocation import Invocation
    from pytest_aces.generation.context import Context
    from pytest_aces.generation.templates import read_spec
    from pytest_aces.judging import judge_pools

    settings = read_settings(args.root)
    model = options.choose_model(args, settings)
    flags = {name: getattr(args, name) for name in ("generations", "candidates", "tests")}
    parameters = read_parameters(settings.evolve, args.preset, **flags)
    method = hooks.find_method(settings.method)
    pool = Pool(args.root, one_target(args.root, args.target))
    context = Context(pool, read_spec(args.spec), settings.prompt_size)
    context.check()

    with _exit_on_sigterm():
        _evolve(context, settings, model, parameters)
        # As any later run would judge it, so that what is shown is what gets applied.
        pool = Pool(args.root, pool.target)
        [result] = judge_pools([pool], Invocation.whole_suite(args.root), settings, method).targets
    return _report(pool, result)


def _evolve(
    context: Context, settings: Settings, model: ModelOptions, parameters: Parameters
) -> None:
    from pytest_aces.evolution.checkpoint import Checkpoint
    from pytest_aces.evolution.harvest import harvest, sow
    from pytest_aces.evolution.loop import Loop
    from pytest_aces.evolution.prompting import PROMPTS
    from pytest_aces.evolution.runner import PoolRunner
    from pytest_aces.evolution.writer import Writer
    from pytest_aces.execution.executor import Executor
    from pytest_aces.execution.invocation import Invocation
    from pytest_aces.generation.requester import Requester
    from pytest_aces.generation.templates import Templates

    pool, generator = context.pool, random.Random(model.seed or 0)
    templates = Templates(pool.root, settings.prompts, PROMPTS)
    checkpoint = Checkpoint(pool, context.spec, model.model, model.seed, parameters)
    run = checkpoint.resume(generator)
    where = f" at {options.public_url(model.base_url)}" if model.base_url else ""
    limit = f"for at most {model.max_tokens:,} tokens"
    _say(f"Evolving {pool.target} with {model.model}{where}, {limit}.")
    if run:
        _say(f"Resuming after generation {run.generation}.")
    elif checkpoint.exists():
        _say("Starting afresh: the code or the settings have changed since the interrupted run.")

    with (
        contextlib.closing(options.open_backend(model)) as backend,
        Executor(Invocation.whole_suite(pool.root), settings, [pool]) as executor,
    ):
        runner = PoolRunner(pool, executor)
        run = run or sow(pool, runner, parameters)
        writer = Writer(run, context, templates, Requester(pool.root, backend, model))
        for standing in Loop(run, parameters, writer, runner, generator).generations():
            if settings.cache:
                executor.save()
            checkpoint.save(run, generator)
            _say(_progress(run, standing, parameters))
    _explain_stop(run, model, writer.problems)
    if standing.candidates:
        harvest(context, run, standing, model.model)
    checkpoint.delete()
    runner.clean_up()
    if not standing.candidates:
        raise AcesError("No reply held a usable candidate. They are in .aces/.state/replies.")


def _progress(run: Run, standing: Standing, parameters: Parameters) -> str:
    from pytest_aces.evolution.selection import winner

    parts = [f"{count(len(standing.candidates), 'candidate')}", count(len(standing.tests), "test")]
    if standing.candidates:
        place = winner(standing)
        best, anchors = standing.candidates[place], standing.anchors[place]
        passes = f"anchors {anchors.sum()}/{len(anchors)}" if len(anchors) else "no anchors"
        parts = [f"best {best.name}", f"belief {best.trail[-1]:.2f}", passes, *parts]
    heading = f"generation {run.generation}/{parameters.generations}"
    return f"{heading}: {', '.join(parts)}, {run.tokens:,} tokens"


def _explain_stop(run: Run, model: ModelOptions, problems: list[str]) -> None:
    from pytest_aces.evolution.run import Stop

    assert run.stop
    _say(f"Stopped, since {run.stop.value}.")
    if run.stop is Stop.BUDGET:
        _say(f"--max-tokens is {model.max_tokens}. The same command goes on from the survivors.")
    if run.dropped:
        _say(f"Left out: {', '.join(f'{n} {reason}' for reason, n in run.dropped.items())}.")
    if "cut off" in run.dropped:
        _say("--reply-tokens allows longer replies. A model's reasoning counts towards it.")
    for problem in dict.fromkeys(problems):
        _say(problem)


def _report(pool: Pool, result: TargetResult) -> int:
    from pytest_aces import hooks
    from pytest_aces.commands import common
    from pytest_aces.pool.edits import unified_diff
    from pytest_aces.reports.terminal import show_target

    screen = common.open_screen()
    show_target(screen, result, pool.root, verbose=False)
    name = result.best or (result.evolution and result.evolution.best)
    if not name or name not in result.matrix:
        return 1
    outcomes = zip(result.tests, result.matrix[name], strict=True)
    failing = [test.id for test, outcome in outcomes if test.anchor and outcome.is_failure]
    if name != CURRENT:
        screen.line()
        screen.line(f"What {command('aces', 'apply', result.id, name)} would change:", bold=True)
        spliced = pool.splice(hooks.find_candidate(pool, name))
        common.show_diff(screen, unified_diff(pool.source, spliced.data))
    if failing:
        screen.paragraph(f"No fix was found: {name} still fails {', '.join(failing)}.", red=True)
    return int(bool(failing))


@contextlib.contextmanager
def _exit_on_sigterm() -> Iterator[None]:
    """Unwind, so that the workers are stopped and the cells that they ran are saved."""
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)


def _say(line: str) -> None:
    print(printable(line), flush=True)
