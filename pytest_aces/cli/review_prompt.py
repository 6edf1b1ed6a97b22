"""``aces review`` at the prompt."""

from __future__ import annotations

import sys
from collections.abc import Iterator

from pytest_aces.cli.common import show_diff
from pytest_aces.cli.review_flags import KEEPS_OLD, report_new_test
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import Finding
from pytest_aces.core.matrix import Call, Value
from pytest_aces.core.result import JudgedTest
from pytest_aces.core.target import FOLDER
from pytest_aces.core.wording import listed, some
from pytest_aces.execution.values.literals import parse_value
from pytest_aces.reports.grid import short_name
from pytest_aces.reports.screen import Screen
from pytest_aces.review.questions import Doubt, can_answer, implied, next_question
from pytest_aces.review.session import FileEdit, Review

#: Letters, since a number could be meant as the value itself.
LABELS = "abcdef"
MOST_LINES = 20
_MENU = {"right": "[r]ight", "wrong": "[w]rong", "move": "[m]ove to my suite"}


class Quit(Exception):
    pass


class Dialogue:
    def __init__(self, review: Review, screen: Screen) -> None:
        self._review, self._screen = review, screen
        #: Moved only at the end, since that makes the saved result out of date.
        self.to_move: list[JudgedTest] = []

    def questions(self) -> Iterator[Doubt]:
        """Yield the questions, each chosen after the one before has been answered."""
        review = self._review
        asked: set[str] = set()
        while question := next_question(
            review.matrix, review.result, review.answers, asked | review.changed_tests()
        ):
            asked.add(question.subject)
            yield question
            if question.call and question.subject not in review.answers.tests:
                asked.add(question.call.text)  # Skipping a test skips its input too.

    def ask(self, question: Doubt) -> None:
        call, screen = question.call, self._screen
        test = None if question.column is None else self._review.result.tests[question.column]
        screen.line()
        if test:
            self._show_test(test)
        else:
            screen.line(f"What should {question.subject} give?", bold=True)
        offered = self._show_values(call) if call else {}
        words = ["right", "wrong"] if test else []
        words += ["move"] if test and _is_movable(test) else []
        call = call if call and can_answer(call) else None

        menu = [_MENU[word] for word in words]
        if call:
            menu += [f"the value [{''.join(offered)}]", "or type one"] if offered else ["a value"]
        prompt = ", ".join(menu) + "; [s]kip, [q]uit: "
        while True:
            reply = _read(prompt)
            word = _completed(reply, [*words, "skip", "quit"])
            if word == "quit":
                raise Quit
            if word == "skip":
                return
            if test and word:
                return self._take_word(test, word)
            if call and reply and (value := offered.get(reply.lower()) or self._parsed(reply)):
                return self._take_value(question, call, value)

    def _parsed(self, reply: str) -> Value | None:
        try:
            return parse_value(reply)
        except AcesError as error:
            self._screen.paragraph(str(error), yellow=True)
            return None

    def _take_word(self, test: JudgedTest, word: str) -> None:
        self._review.answer_tests([test], right=word != "wrong")
        if word == "move":
            self.to_move.append(test)
        elif word == "wrong":
            self._offer_correction(test)

    def _take_value(self, question: Doubt, call: Call, value: Value) -> None:
        review = self._review
        report_new_test(self._screen, review.answer_call(call.text, value))
        if question.column is not None:
            test = review.test(question.subject)
            if (right := implied(review.matrix, question.column, call, value)) is not None:
                review.answer_tests([test], right=right)
                self._screen.line(f"Then {short_name(test)} is {'right' if right else 'wrong'}.")
            self._offer_correction(test)

    def _offer_correction(self, test: JudgedTest) -> None:
        if change := self._review.correction(self._review.test(test.id)):
            show_diff(self._screen, change.diff)
            if _completed(_read("Correct it so? [y]es, [N]o: "), ["yes"]):
                change.write()

    def _show_test(self, test: JudgedTest) -> None:
        place = f"{test.path}:{test.line}" + (f" in {listed(test.authors)}" if test.authors else "")
        self._screen.line(f"Is {short_name(test)} right? ({place})", bold=True)
        lines = self._review.text_of(test).splitlines()
        for line in lines[:MOST_LINES] + (["..."] if len(lines) > MOST_LINES else []):
            self._screen.line(f"  | {line}")
        self._screen.paragraph(f"{test.kind}: {test.reason}", "  ")

    def _show_values(self, call: Call) -> dict[str, Value]:
        """Show the competing values, the best-ranked candidate's first, each with its label."""
        given = dict(zip((row.name for row in self._review.matrix.rows), call.values, strict=True))
        sides: dict[str, tuple[Value, list[str]]] = {}
        for candidate in self._review.result.candidates:
            if value := given[candidate.name]:
                sides.setdefault(value.key, (value, []))[1].append(candidate.name)
        offered = dict(zip(LABELS, sides.values(), strict=False))
        for label, (value, names) in offered.items():
            self._screen.line(f"  {label}) {_said(value)} in {some(names, 4)}")
        return {label: value for label, (value, _) in offered.items()}


def offer_suggestion(screen: Screen, finding: Finding, edits: list[FileEdit]) -> None:
    """Offer the test of a gap, or either of the two tests of a changed result."""
    screen.heading("-", f"{finding.kind}: {finding.place}")
    screen.paragraph(finding.reason)
    show_diff(screen, finding.mutant or "")
    offers = dict(zip(["new", "old"] if edits[1:] else ["yes"], edits, strict=True))
    for word, edit in offers.items():
        did = "did before" if word == "old" else "does now"
        screen.line(f"This test pins what the code {did}:", bold=True)
        show_diff(screen, edit.diff)
    which = "Which is right? The [n]ew result; the [o]ld; [S]kip"
    question = which if edits[1:] else "Is the value right? [y]es, add it; [N]o"
    chosen = _completed(_read(f"{question}; [q]uit: "), [*offers, "quit"])
    if chosen == "quit":
        raise Quit
    if chosen:
        offers[chosen].write()
    if chosen == "old":
        screen.line(KEEPS_OLD)


def _is_movable(test: JudgedTest) -> bool:
    """Tell whether it can be moved into the suite.

    One case of a parametrized test cannot go alone.
    """
    return test.path.startswith(f"{FOLDER}/") and not test.id.endswith("]")


def _said(value: Value) -> str:
    return f"{'raises' if value.raised else 'gives'} {value.text}"


def _completed(reply: str, words: list[str]) -> str | None:
    return next((word for word in words if reply.lower() in (word, word[0])), None)


def _read(prompt: str) -> str:
    try:
        reply = input(prompt).strip()
    except EOFError:
        print()
        raise Quit from None
    if not sys.stdin.isatty():
        print()  # No terminal has echoed the end of the line.
    return reply
