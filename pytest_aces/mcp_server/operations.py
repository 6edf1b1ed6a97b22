"""What the tools do. This runs in a child of the server, since it loads the user's plugins.

``python -m pytest_aces.mcp_server.operations FOLDER`` reads ``FOLDER/request.json``, which names an
operation and its arguments, and writes ``FOLDER/result.json``.
"""

from __future__ import annotations

import dataclasses
import json
import os
import sys
from pathlib import Path, PurePath

from pytest_aces.compare.choice import Choice
from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.progress import Progress
from pytest_aces.core.settings import read_settings
from pytest_aces.core.source.diffs import overlay_diff, unified_diff
from pytest_aces.core.storage.matrices import load_matrix
from pytest_aces.core.storage.results import load_result
from pytest_aces.core.target import PROJECT, Target
from pytest_aces.core.wording import count
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.values.literals import input_in, parse_value
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.briefing import briefed
from pytest_aces.generation.candidates import read_candidate
from pytest_aces.generation.context import Context, fenced
from pytest_aces.generation.pool_files import add_candidate, add_new_tests, known_tests
from pytest_aces.generation.salvage import Unusable
from pytest_aces.generation.smallest_edit import add_smallest_edit
from pytest_aces.mcp_server import results, wording
from pytest_aces.operations.applying import Taking
from pytest_aces.operations.handing_in import hand_in
from pytest_aces.operations.judging import judge_project
from pytest_aces.pool import Pool, choose_targets, hooks
from pytest_aces.pool.answers import read_answers
from pytest_aces.review.questions import can_answer, next_question, options_of
from pytest_aces.review.session import Review

_MOST_SUBMITTED, _MOST_QUESTIONS = 20, 3
_NOTE = "Written by a coding agent for aces mcp."


class Operations:
    def __init__(self, root: Path) -> None:
        self._root, self._settings = root, read_settings(root)
        self._progress = Progress(sys.stderr)

    def hand_in(self, kind: str, place: str, code: str, path: str, since: str) -> results.HandedIn:
        self._check_inside(path)
        is_witness, report = hand_in(self._root, place, code, path, since, self._progress, kind)
        advice = (
            f"If it expects what the task asks for, add it to {path}, and call check."
            if is_witness
            else "That does not tell the two apart. Try an input on which they differ."
        )
        return results.HandedIn(is_witness, report, next=advice)

    def brief(self, target: str, spec: str) -> results.Brief:
        context = self._context(target, spec)
        with briefed([context], self._settings, [], self._progress):
            shared = context.values()
        for_candidates = (
            f"Implement `{shared['name']}`, and keep its signature. A candidate is the whole "
            "function, with its decorators and any new imports or helpers that it needs."
        )
        for_tests = (
            "Expect only what the specification says. Each test should check one case. Start each "
            f"file of tests with:\n{shared['imports']}"
        )
        return results.Brief(
            context.target.id,
            _paragraphs(shared["code"], shared["spec"], shared["usage"], for_candidates),
            _paragraphs(shared["style"], for_tests),
            next="Write the tests first, from the specification. Then write two or three "
            "candidates, each in another way, and submit them all.",
        )

    def submit(self, target: str, candidates: list[str], tests: list[str]) -> results.TargetRanking:
        if len(candidates) + len(tests) > _MOST_SUBMITTED:
            raise AcesError(f"Submit at most {_MOST_SUBMITTED} candidates and test files at once.")
        context = self._context(target)
        pool, notes = Pool(self._root, context.target), []
        for number, code in enumerate(candidates, 1):
            try:
                path = add_candidate(pool, read_candidate(_reply(code), context), _NOTE, "agent")
                notes.append(f"Candidate {number} is {path.stem}.")
            except Unusable as why:
                notes.append(f"Candidate {number} was left out: {why}.")
        known, added, dropped = known_tests(pool, context), 0, list[str]()
        for code in tests:
            new, reasons = add_new_tests(pool, context, _reply(code), _NOTE, known, "agent")
            added, dropped = added + new, dropped + reasons
        left_out = f" Left out: {', '.join(sorted(set(dropped)))}." if dropped else ""
        notes += [f"Added {count(added, 'test')}.{left_out}"] if tests else []

        with briefed([context], self._settings, [], self._progress) as matrices:
            add_smallest_edit(pool, matrices)
        settings = dataclasses.replace(
            self._settings, target=[pool.target.id], since=None, mutate=[], generated=[]
        )
        method, invocation = hooks.find_method(settings.method), Invocation.whole_suite(self._root)
        result = judge_project([pool], invocation, settings, method, progress=self._progress)
        return self.ranking(
            target, ([" ".join(notes)] if notes else []) + result.problems + result.notes
        )

    def ranking(self, target: str, notes: list[str]) -> results.TargetRanking:
        result = load_result(self._root, self._target(target))
        return wording.of_target(result, load_matrix(self._root, result), notes)

    def questions(self, target: str) -> results.Questions:
        review = Review(self._root, load_result(self._root, self._target(target)))
        own = read_answers(self._root, review.result.id, by_model=True)
        skipped, found = (
            {*own.tests, *own.calls, *review.changed_tests()},
            list[results.OpenQuestion](),
        )
        while len(found) < _MOST_QUESTIONS and (
            question := next_question(review.matrix, review.result, review.answers, skipped)
        ):
            skipped |= {question.subject, question.call.text if question.call else ""}
            options = options_of(question.call) if question.call else []
            if (call := question.call) and can_answer(call) and len(options) > 1:
                text = f"What should {call.text} give? Answer with a value."
                found.append(results.OpenQuestion(call.text, text, options=options))
            elif question.column is not None:
                code = review.text_of(review.test(question.subject))
                text = "Does correct code pass this test? Answer right or wrong."
                found.append(results.OpenQuestion(question.subject, text, code, options))
        advice = (
            "Answer from the specification, not from a candidate. If it is silent, ask the user."
        )
        return results.Questions(found, next=advice if found else "There is nothing to ask.")

    def answer(self, target: str, subject: str, answer: str) -> results.TargetRanking:
        result = load_result(self._root, self._target(target))
        review, notes = Review(self._root, result, by_model=True), []
        tests = {test.id: test for test in result.tests}
        if subject in tests and answer.strip().lower() in ("right", "wrong"):
            review.answer_tests([tests[subject]], right=answer.strip().lower() == "right")
        elif subject in tests:
            raise AcesError(f"The answer about a test is right or wrong, not {answer!r}.")
        elif not input_in(subject):
            raise AcesError(f"{subject} is no subject of a question.{did_you_mean(subject, tests)}")
        elif path := review.answer_call(subject, parse_value(answer)):
            notes.append(f"That is now a test, in {path}.")
        notes.append("Your answer counts as evidence. An answer of the user's overrides it.")
        return self.ranking(target, notes)

    def show(self, target: str, candidate: str | None, offset: int) -> results.Shown:
        chosen = self._target(target)
        if candidate is None and not offset:
            return results.Shown(ranking=self.ranking(target, []))
        if candidate is None:
            findings, more = wording.page(
                wording.findings_in(load_result(self._root, chosen)), offset
            )
            return results.Shown(findings=findings, more=more)
        if chosen == PROJECT:
            (choice := Choice(self._root, candidate)).check_unchanged()
            lines = list(overlay_diff(self._root, choice.overlay))
        else:
            pool = Pool(self._root, chosen)
            data = pool.splice(hooks.find_candidate(pool, candidate)).data
            lines = unified_diff(pool.source, data).splitlines()
        shown = lines[offset : offset + results.DIFF_PAGE]
        advice = "If this is what the task asks for, call apply with with_tests."
        return results.Shown("\n".join(shown), more=len(lines[offset:]) - len(shown), next=advice)

    def apply(self, target: str, candidate: str | None, with_tests: bool) -> results.Applied:
        said: list[str] = []
        diffs: list[str] = []
        taking = Taking(self._root, said.append, diffs.append, self._progress, False, with_tests)
        taking.take(self._target(target), candidate)
        diff = "".join("".join(diffs).splitlines(keepends=True)[: results.DIFF_PAGE])
        return results.Applied(said, diff, next="Call check, to judge the change as a whole.")

    def _context(self, target: str, spec: str = "") -> Context:
        if (chosen := self._target(target)) == PROJECT:
            raise AcesError("This takes a function, as path/to/file.py::name.")
        return Context(Pool(self._root, chosen), spec, self._settings.prompt_size)

    def _target(self, typed: str) -> Target:
        target = PROJECT if typed == PROJECT.id else choose_targets(self._root, [typed])[0]
        self._check_inside(target.path, target.folder)
        return target

    def _check_inside(self, *paths: str | PurePath) -> None:
        for path in paths:
            if not (self._root / path).resolve().is_relative_to(self._root.resolve()):
                raise AcesError(f"{path} leads out of the project.")


def _paragraphs(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))


def _reply(code: str) -> Reply:
    return Reply(code if code.lstrip().startswith("```") else fenced(code))


def main() -> None:
    folder = Path(sys.argv[1])
    name, arguments = json.loads((folder / "request.json").read_bytes())
    try:
        result = getattr(Operations(Path(os.getcwd())), name)(**arguments)
    except AcesError as error:
        sys.exit(f"aces: {' '.join(str(error).split())}")
    (folder / "result.json").write_text(json.dumps(result, default=vars), "utf-8")


if __name__ == "__main__":
    main()
