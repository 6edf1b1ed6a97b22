"""Fill a target's pool with candidates and tests from a model, then judge it."""

from __future__ import annotations

import argparse
import contextlib
from typing import TYPE_CHECKING

from pytest_aces.candidates.pool import Pool
from pytest_aces.generation.backend import public_url
from pytest_aces.vocabulary.errors import AcesError
from pytest_aces.vocabulary.settings import read_settings
from pytest_aces.vocabulary.target import Target
from pytest_aces.vocabulary.wording import count, printable
from pytest_aces.workflows import models

if TYPE_CHECKING:
    from pytest_aces.generation.backend import ModelOptions
    from pytest_aces.generation.context import Context
    from pytest_aces.workflows.generate.rounds import Round, Yield

CANDIDATES, TESTS = 8, 20
MOST = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("targets", nargs="*", metavar="TARGET", help="path/to/file.py::name, or a whole file")
    add("--changed", metavar="REF", help="also the functions that differ from this git ref")
    add("--show-body", action="store_true", help="show the current body when asking for candidates")
    add("--dry-run", action="store_true", help="print what would be sent, and stop")
    add("--no-judge", action="store_true", help="fill the pool, but run nothing of it")
    models.add_model_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from pytest_aces.generation.templates import Templates
    from pytest_aces.workflows.generate.rounds import Round

    settings = read_settings(args.root)
    model = models.choose_model(args, settings)
    settings = models.with_flags(args, settings)
    candidates = CANDIDATES if settings.candidates is None else settings.candidates
    tests = TESTS if settings.tests is None else settings.tests
    if not candidates + tests:
        raise AcesError("With --candidates=0 and --tests=0 there is nothing to ask for.")
    if max(candidates, tests) > MOST:
        raise AcesError(f"One run asks for at most {MOST} candidates and {MOST} tests a target.")
    templates = Templates(args.root, settings.prompts)
    contexts = _choose(args, settings.prompt_size)
    rounds = [
        Round(
            Pool(args.root, context.target), context, templates, candidates, tests, args.show_body
        )
        for context in contexts
    ]
    if not rounds:
        _say(f"No function that has a docstring differs from {args.changed}.")
        return 0
    if args.dry_run:
        _print_prompts(rounds, model)
        return 0
    _fill(rounds, model)
    if args.no_judge:
        return 0

    from pytest_aces.cli.judging import judge

    pools = (round.pool for round in rounds)
    return judge(args.root, [p.target for p in pools if p.candidates() or p.test_files()])


def _choose(args: argparse.Namespace, prompt_size: int | None) -> list[Context]:
    """A target that the user named must be fit to ask about. The others are skipped if not."""
    from pytest_aces.generation.context import Context
    from pytest_aces.generation.templates import read_spec
    from pytest_aces.workflows.generate.targets import changed_targets, targets_in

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
            context.check()
            contexts.append(context)
        except AcesError as error:
            if target in named:
                raise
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


def _fill(rounds: list[Round], model: ModelOptions) -> None:
    from pytest_aces.generation.requester import Requester

    questions = [question for round in rounds for question in round.questions]
    with contextlib.closing(models.open_backend(model)) as backend:
        _say(f"Making {_plan(len(questions), model)}")
        requester = Requester(rounds[0].pool.root, backend, model)
        try:
            replies = requester.ask(questions)
        finally:
            for round in rounds:
                round.collect(requester, model.model)
                _print_yield(round)
            missing = sum(requester.reply_to(question) is None for question in questions)
            if missing < len(questions):
                _print_cost(requester.spent, requester.reused, missing)
    if not any(replies):
        raise AcesError(f"--max-tokens={model.max_tokens} is too little for one request.")
    if missing:
        _say(f"The budget ran out. Raise it with --max-tokens, now {model.max_tokens}.")
    else:
        for round in rounds:
            round.finish()
    yields = [part for round in rounds for part in (round.candidates, round.tests)]
    if any(y.replies for y in yields) and not any(y.added or y.dropped["repeated"] for y in yields):
        raise AcesError("No reply held anything usable. They are in .aces/.state/replies.")


def _plan(requests: int, model: ModelOptions) -> str:
    where = f" at {public_url(model.base_url)}" if model.base_url else ""
    asked = f"{count(requests, 'request')} to {model.model}{where}"
    return f"{asked}, for at most {model.max_tokens:,} tokens."


def _print_yield(round: Round) -> None:
    kinds: dict[str, Yield] = {"candidate": round.candidates, "test": round.tests}
    if any(part.replies for part in kinds.values()):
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
