"""Have a model fix a function, by improving implementations and tests against each other."""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.progress import Progress
from pytest_aces.core.settings import Settings, read_settings
from pytest_aces.core.wording import command, printable
from pytest_aces.generation import models
from pytest_aces.generation.backend import public_url
from pytest_aces.pool import Pool

if TYPE_CHECKING:
    from pytest_aces.core.result import Result
    from pytest_aces.evolution.session import Session
    from pytest_aces.reports.screen import Screen


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to pytest."
    add = parser.add_argument
    add("target", metavar="TARGET", help="path/to/file.py::name")
    add("--preset", choices=("paper", "small"), help="small suits a laptop's model")
    add("--generations", type=int, metavar="N", help="stop after this many at the latest")
    models.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    """Exit with 1 if the best candidate still fails an anchor."""
    from pytest_aces.cli.common import open_screen
    from pytest_aces.evolution.runner import PoolRunner
    from pytest_aces.execution.invocation import Invocation
    from pytest_aces.execution.project_files import ProjectFiles
    from pytest_aces.generation.briefing import briefed
    from pytest_aces.generation.smallest_edit import add_smallest_edit
    from pytest_aces.operations.judging import judge_project
    from pytest_aces.pool import hooks
    from pytest_aces.reports.publishing import publish

    files, args.flags = _reports_in(args.flags)
    settings = read_settings(args.root).overridden(**files)
    method = hooks.find_method(settings.method)
    session = _prepare(args, settings)
    pool, model, progress = session.pool, session.model, Progress(sys.stderr)
    where = f" at {public_url(model.base_url)}" if model.base_url else ""
    _say(f"Evolving {pool.target} with {model.name}{where}, within {model.max_tokens:,} tokens.")
    with _exit_on_sigterm():
        with (
            contextlib.closing(models.open_backend(model)) as backend,
            briefed([session.context], settings, args.flags, progress) as matrices,
        ):
            session.context.check()
            session.evolve(backend, PoolRunner(pool, matrices))
            add_smallest_edit(pool, matrices)
        # As any later run would judge it, so that what is shown is what gets applied.
        pool, invocation = (
            Pool(args.root, pool.target),
            Invocation.whole_suite(args.root, args.flags),
        )
        result = judge_project([pool], invocation, settings, method, progress=progress)
    screen = open_screen()
    _report(screen, pool, result)
    result.texts = ProjectFiles(args.root).known_secrets(os.environ).mask_all(result.texts)
    publish(result, settings, args.root)
    for problem in result.problems:
        screen.paragraph(problem, red=True)
    return result.status


def _reports_in(flags: list[str]) -> tuple[dict[str, str], list[str]]:
    """Split the files of reports from what is for pytest, which would ignore any flag of ours."""
    from pytest_aces.reports.publishing import FILES

    parser = argparse.ArgumentParser("aces evolve ... --", add_help=False, allow_abbrev=False)
    for kind in FILES:
        parser.add_argument(
            f"--aces-{kind}", dest=kind, type=lambda p: str(Path(p).expanduser().absolute())
        )
    files, rest = parser.parse_known_args(flags)
    if ours := [flag for flag in rest if flag.startswith("--aces-")]:
        raise AcesError(
            f"aces evolve takes no {ours[0]}. It goes by [tool.aces] in pyproject.toml."
        )
    return vars(files), rest


def _prepare(args: argparse.Namespace, settings: Settings) -> Session:
    from pytest_aces.cli.common import one_target
    from pytest_aces.evolution.parameters import read_parameters
    from pytest_aces.evolution.prompting import PROMPTS
    from pytest_aces.evolution.session import Session
    from pytest_aces.generation.context import Context
    from pytest_aces.generation.templates import Templates, read_spec

    model = models.choose_model(args, settings)
    flags = {name: getattr(args, name) for name in ("generations", "candidates", "tests")}
    parameters = read_parameters(settings, args.preset, **flags)
    pool = Pool(args.root, one_target(args.root, args.target))
    context = Context(pool, read_spec(args.spec), settings.prompt_size)
    templates = Templates(args.root, settings.prompts, PROMPTS)
    return Session(pool, context, templates, model, parameters, _say)


def _report(screen: Screen, pool: Pool, result: Result) -> None:
    """Show the result, and set its status by what the best candidate still fails."""
    from pytest_aces.cli import common
    from pytest_aces.core.source.diffs import unified_diff
    from pytest_aces.pool import hooks
    from pytest_aces.reports.terminal import show_target

    [target] = result.targets
    show_target(screen, target, pool.root, verbose=False)
    name = target.best or (target.evolution and target.evolution.best)
    if not name or name not in target.matrix:
        result.problems.append("No fix was found: no candidate is the best.")
        result.status = 1
        return
    cells = zip(target.tests, target.matrix[name], strict=True)
    result.failing = {t.id: f"{name} fails it." for t, o in cells if t.anchor and o.is_failure}
    result.status = int(bool(result.failing))
    if name != CURRENT:
        screen.line()
        screen.line(f"What {command('aces', 'apply', target.id, name)} would change:", bold=True)
        spliced = pool.splice(hooks.find_candidate(pool, name))
        common.show_diff(screen, unified_diff(pool.source, spliced.data))
    if failing := ", ".join(result.failing):
        screen.paragraph(f"No fix was found: {name} still fails {failing}.", red=True)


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
