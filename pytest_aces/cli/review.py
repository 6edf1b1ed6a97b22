"""Add suggested tests, accept findings, and answer what a ranking cannot settle."""

from __future__ import annotations

import argparse
import contextlib
import itertools
from pathlib import Path
from typing import TYPE_CHECKING

from pytest_aces.core.errors import AcesError
from pytest_aces.generation import models

if TYPE_CHECKING:
    from pytest_aces.core.result import TargetResult
    from pytest_aces.reports.screen import Screen

_ORDERS = {
    "--forget": ("TEST", "Withdraw the answer about a test or a call."),
    "--right": ("TEST", "Correct code passes this test."),
    "--wrong": ("TEST", "Correct code fails this test."),
    "--expect": ("'CALL == VALUE'", "The right value. Or: 'CALL raises NAME'."),
    "--correct": ("TEST", "Make a suspicious test expect the best-supported value."),
    "--move": ("TEST", "Move a right test from its pool into your suite."),
    "--accept-finding": (
        "TEST",
        "Put its finding, or PATH:LINE's, in the baseline. Needs --reason.",
    ),
    "--add-test": ("PATH:LINE", "Add the test that was suggested for the finding there."),
    "--keep-old": ("PATH:LINE", "Add the test of what the changed code there used to give."),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", help="path/to/file.py::name. Default: all.")
    parser.add_argument("--questions", type=int, metavar="N", help="At most N for each target.")
    flags = parser.add_argument_group("without prompts", "TEST is a node id, or the end of one.")
    for flag, (metavar, text) in _ORDERS.items():
        flags.add_argument(flag, action="append", default=[], metavar=metavar, help=text)
    flags.add_argument("--to", metavar="FILE", help="Where --move puts it.")
    flags.add_argument("--reason", metavar="TEXT", help="Why the finding is accepted.")
    models.add_model_arguments(parser, writes=False)


def run(args: argparse.Namespace) -> int:
    from pytest_aces.cli.common import open_screen

    if bool(args.accept_finding) != bool((args.reason or "").strip()):
        raise AcesError("--accept-finding and --reason go together.")
    if (args.reason or "").strip() == "WHY":
        raise AcesError("Replace WHY with your reason, which a reviewer will read in the baseline.")
    if args.to and not args.move:
        raise AcesError("--to goes with --move.")
    if args.questions is not None and args.questions < 1:
        raise AcesError(f"--questions must be 1 or more, not {args.questions}.")
    screen = open_screen()
    results = _results(args.root, args.target, screen)
    has_orders = any(getattr(args, flag[2:].replace("-", "_")) for flag in _ORDERS)
    if args.model and has_orders:
        raise AcesError("--model answers questions itself. Give your own answers in another run.")
    if not args.model and (args.base_url or args.spec):
        raise AcesError("--base-url and --spec go with --model.")
    (_ask_a_model if args.model else _follow_orders if has_orders else _ask)(args, results, screen)
    return 0


def _results(root: Path, typed: str | None, screen: Screen) -> list[TargetResult]:
    from pytest_aces.cli.common import one_target
    from pytest_aces.core.storage.findings import load_findings
    from pytest_aces.core.storage.results import load_result, load_results
    from pytest_aces.review.session import open_suggestions

    results, problems = load_results(root)
    if typed:
        # A target that was only audited has a result, but no pool to find it by.
        named = [result for result in results if typed in (result.id, *result.id.split("::"))]
        has_gap = any(open_suggestions(root, typed))
        return named if named or has_gap else [load_result(root, one_target(root, typed))]
    if not (results or load_findings(root)):
        raise AcesError(" ".join(problems) or "Nothing has been judged here. Run: pytest --aces")
    for problem in problems:
        screen.paragraph(problem, yellow=True)
    return results


def _follow_orders(args: argparse.Namespace, results: list[TargetResult], screen: Screen) -> None:
    from pytest_aces.cli.review_flags import ReviewFlags

    orders = ReviewFlags(args.root, results, screen)
    for typed in args.forget:
        orders.forget(typed)
    for typed in args.right:
        orders.answer(typed, right=True)
    for typed in args.wrong:
        orders.answer(typed, right=False)
    for typed in args.expect:
        orders.expect(typed)
    for typed in args.accept_finding:
        orders.accept_finding(typed, args.reason.strip())
    for typed in args.correct:
        orders.correct(typed)
    for typed in args.add_test:
        orders.add_test(typed)
    for typed in args.keep_old:
        orders.add_test(typed, keeps_old=True)
    for typed in args.move:
        orders.move(typed, args.to)
    for review in orders.reviews.values():
        _show_standing(screen, review.result)
    if args.correct or args.move:
        screen.line("Tests have changed. Judge again with: pytest --aces", bold=True)


def _ask(args: argparse.Namespace, results: list[TargetResult], screen: Screen) -> None:
    from pytest_aces.cli.review_flags import report_move
    from pytest_aces.cli.review_prompt import Dialogue, Quit, offer_suggestion
    from pytest_aces.review.session import Review, open_suggestions

    has_asked = False
    with contextlib.suppress(Quit):
        for finding, edits in itertools.islice(
            open_suggestions(args.root, args.target), args.questions
        ):
            has_asked = True
            offer_suggestion(screen, finding, edits)
        for result in results:
            review = Review(args.root, result)
            dialogue = Dialogue(review, screen)
            questions = itertools.islice(dialogue.questions(), args.questions)
            if not (first := next(questions, None)):
                continue
            has_asked = True
            screen.heading("-", result.id)
            try:
                for question in itertools.chain([first], questions):
                    dialogue.ask(question)
            finally:
                screen.line()
                for test in dialogue.to_move:
                    report_move(screen, review, test)
                _show_standing(screen, review.result)
    if not has_asked:
        screen.line("There is nothing to ask.")


def _ask_a_model(args: argparse.Namespace, results: list[TargetResult], screen: Screen) -> None:
    from pytest_aces.core.settings import read_settings
    from pytest_aces.generation.requester import Requester
    from pytest_aces.generation.templates import read_spec
    from pytest_aces.review.asking_a_model import ask
    from pytest_aces.review.session import Review

    settings, spec, has_asked = read_settings(args.root), read_spec(args.spec), False
    model = models.choose_model(args, settings)
    if any(result.patches for result in results):
        screen.line("A model is not asked about patches, since they have no one specification.")
    with contextlib.closing(models.open_backend(model)) as backend:
        requester = Requester(args.root, backend, model)
        for result in (r for r in results if len(r.candidates) > 1 and not r.patches):
            review = Review(args.root, result)
            if answers := list(ask(review, requester, settings, spec, args.questions)):
                has_asked = True
                screen.heading("-", result.id)
                for call, value in answers:
                    said = value and f"{'raises' if value.raised else 'gives'} {value.text}"
                    screen.line(
                        f"The model says that {call} {said}."
                        if said
                        else f"The model gave no answer about {call}."
                    )
                _show_standing(screen, review.result)
    evidence = "A model's answers count as evidence. Yours, from aces review, override them."
    screen.line(evidence if has_asked else "There is nothing to ask.")


def _show_standing(screen: Screen, result: TargetResult) -> None:
    from pytest_aces.core.advice import IN_DOUBT, advice_on
    from pytest_aces.core.wording import some

    leaders = [c for c in result.candidates if c.rank == 1 and not c.problem]
    if len(result.candidates) > 1 and leaders:
        screen.line(f"First place for {result.id}: {some([c.name for c in leaders], 5)}.")
    for note in result.notes:
        screen.paragraph(note, yellow=True)
    if (advice := advice_on(result)).kind == IN_DOUBT:
        screen.paragraph(advice.text, red=True)
    elif advice.take:
        screen.commands({"Take it": advice.commands["Take it"]})
