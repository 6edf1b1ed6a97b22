"""Have a model write implementations and tests for a function, and rank them."""

from __future__ import annotations

import argparse
import contextlib
import sys
from typing import TYPE_CHECKING

from pytest_aces.core.errors import AcesError
from pytest_aces.core.progress import Progress
from pytest_aces.core.settings import read_settings
from pytest_aces.core.target import Target
from pytest_aces.core.wording import count, printable
from pytest_aces.generation import models
from pytest_aces.generation.backend import public_url
from pytest_aces.pool import Pool

if TYPE_CHECKING:
    from pytest_aces.generation.backend import ModelOptions
    from pytest_aces.generation.context import Context
    from pytest_aces.generation.requester import Requester
    from pytest_aces.generation.rounds import Round, Yield

CANDIDATES, TESTS = 8, 20
MOST = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Arguments after -- go to pytest."
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="path/to/file.py::name, or a whole file")
    add("--changed", metavar="REF", help="also the functions that differ from this git ref")
    add("--show-body", action="store_true", help="show the current body when asking for candidates")
    add("--dry-run", action="store_true", help="print what would be sent, and stop")
    add("--no-judge", action="store_true", help="fill the pool, but run nothing of it")
    models.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pytest_aces.cli.launching import judge
    from pytest_aces.evolution.prompting import PROMPTS
    from pytest_aces.evolution.repair import orders_to_repair, repair
    from pytest_aces.evolution.runner import PoolRunner
    from pytest_aces.generation.briefing import briefed
    from pytest_aces.generation.pool_files import add_candidate
    from pytest_aces.generation.requester import Requester
    from pytest_aces.generation.rounds import Round
    from pytest_aces.generation.smallest_edit import add_smallest_edit
    from pytest_aces.generation.templates import Templates

    settings = read_settings(args.root)
    model = models.choose_model(args, settings)
    settings = models.with_flags(args, settings)
    candidates = CANDIDATES if settings.candidates is None else settings.candidates
    tests = TESTS if settings.tests is None else settings.tests
    if not candidates + tests:
        raise AcesError("With --candidates=0 and --tests=0 there is nothing to ask for.")
    if max(candidates, tests) > MOST:
        raise AcesError(f"One run asks for at most {MOST} candidates and {MOST} tests a target.")
    templates = Templates(args.root, settings.prompts, PROMPTS)
    if not (contexts := _choose(args, settings.prompt_size)):
        _say(f"No function that has a docstring differs from {args.changed}.")
        return 0

    progress, backend = Progress(sys.stderr), None
    with contextlib.ExitStack() as exits:
        # First, so that a slip in the model's name does not wait for the user's suite.
        if not args.dry_run:
            backend = exits.enter_context(contextlib.closing(models.open_backend(model)))
        settings = settings.overridden(cache=False if args.dry_run else None)
        matrices = exits.enter_context(briefed(contexts, settings, args.flags, progress))
        rounds = [Round(c, templates, candidates, tests, args.show_body) for c in contexts]
        if backend is None:
            _print_prompts(rounds, model)
            return 0
        requester = Requester(args.root, backend, model, progress)
        _fill(rounds, requester, model)
        if args.no_judge:
            return 0
        for round in rounds:
            progress.stage(f"aces: trying the candidates for {round.pool.target.qualname}")
            if orders := orders_to_repair(PoolRunner(round.pool, matrices), round.new):
                progress.say("The best candidates fail a test of yours. Asking for repairs.")
                spent, repaired = (
                    requester.spent,
                    repair(orders, round.context, templates, requester),
                )
                for parent, code in repaired.items():
                    add_candidate(round.pool, code, f"Written by {model.name}, to repair {parent}.")
                progress.say(f"  {len(repaired)} repaired, for {requester.spent - spent:,} tokens")
            progress.stage(f"aces: looking for the smallest edit of {round.pool.target.qualname}")
            add_smallest_edit(round.pool, matrices)
    pools = (round.pool for round in rounds)
    return judge(
        args.root, [p.target for p in pools if p.candidates() or p.test_files()], args.flags
    )


def _choose(args: argparse.Namespace, prompt_size: int | None) -> list[Context]:
    """Choose the targets.

    In a file or a change, only those with a docstring or a spec are worth it.
    """
    from pytest_aces.generation.context import Context
    from pytest_aces.generation.targets import changed_targets, targets_in
    from pytest_aces.generation.templates import read_spec

    if not args.targets and args.changed is None:
        raise AcesError("Name a target (path/to/file.py::name) or a file, or pass --changed=REF.")
    named = [Target.parse(text, args.root) for text in args.targets if "::" in text]
    found = [t for text in args.targets if "::" not in text for t in targets_in(args.root, text)]
    if args.changed is not None:
        found += changed_targets(args.root, args.changed)
    spec = read_spec(args.spec)
    contexts = []
    for target in dict.fromkeys(named + found):
        context = Context(Pool(args.root, target), spec, prompt_size)
        try:
            if target not in named:
                context.check()
            contexts.append(context)
        except AcesError as error:
            _say(f"Skipped: {error}")
    if not contexts and args.targets:
        raise AcesError(f"No function in {', '.join(args.targets)} gives enough to go on.")
    return contexts


def _print_prompts(rounds: list[Round], model: ModelOptions) -> None:
    from pytest_aces.generation.backend import estimate_tokens

    questions = [question for round in rounds for question in round.questions]
    for question in questions:
        for line in (f"--- {question.label} ---", *question.prompt.split("\n"), ""):
            _say(line)
    tokens = sum(estimate_tokens(question.prompt) for question in questions)
    _say(f"Nothing was sent. A run would make {_plan(len(questions), model)}")
    _say(f"The prompts take about {tokens:,} of them.")


def _fill(rounds: list[Round], requester: Requester, model: ModelOptions) -> None:
    questions = [question for round in rounds for question in round.questions]
    _say(f"Making {_plan(len(questions), model)}")
    try:
        requester.ask(questions)
    finally:
        for round in rounds:
            round.collect(requester, model)
            _print_yield(round)
        replies = list(map(requester.reply_to, questions))
        missing = sum(not reply or reply.is_refused for reply in replies)
        if missing < len(questions):
            _print_cost(requester.spent, requester.reused, missing)
    if not any(replies):
        raise AcesError(f"--max-tokens={model.max_tokens} is too little for one request.")
    if missing == len(questions):
        raise AcesError("No request got a reply. The same command asks again.")
    if not all(replies):
        _say(f"The budget ran out. Raise it with --max-tokens, now {model.max_tokens}.")
    for round in rounds if not missing else ():
        round.finish()
    yields = [part for round in rounds for part in (round.candidates, round.tests)]
    if any(y.replies for y in yields) and not any(y.added or y.dropped["repeated"] for y in yields):
        raise AcesError("No reply held anything usable. They are in .aces/.state/replies.")


def _plan(requests: int, model: ModelOptions) -> str:
    where = f" at {public_url(model.base_url)}" if model.base_url else ""
    asked = f"{count(requests, 'request')} to {model.name}{where}"
    return f"{asked}, for at most {model.max_tokens:,} tokens."


def _print_yield(round: Round) -> None:
    kinds: dict[str, Yield] = {"candidate": round.candidates, "test": round.tests}
    if round.problems or any(part.replies for part in kinds.values()):
        _say(f"{round.context.target}, in {round.context.target.folder}")
    for noun, part in kinds.items():
        if part.replies:
            reasons = ", ".join(f"{n} {reason}" for reason, n in part.dropped.most_common())
            replies = "1 reply" if part.replies == 1 else f"{part.replies} replies"
            _say(f"  {count(part.added, noun)} from {replies}{reasons and '; left out: '}{reasons}")
    if any(part.dropped["cut off"] for part in kinds.values()):
        _say("  --reply-tokens allows longer replies. A model's reasoning counts towards it.")
    for problem in dict.fromkeys(round.problems):
        _say(f"  {problem}")


def _print_cost(spent: int, reused: int, missing: int) -> None:
    earlier = f", and {reused:,} in the run that this one resumed" if reused else ""
    _say(f"Used {spent:,} tokens{earlier}.")
    if missing:
        _say(f"The replies are saved. The same command goes on with the other {missing}.")


def _say(line: str) -> None:
    print(printable(line), flush=True)
