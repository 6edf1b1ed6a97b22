"""``aces review`` with flags: find what each one names, and do it without a prompt."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence
from pathlib import Path

from pytest_aces.cli.common import show_diff
from pytest_aces.core.errors import AcesError, Refusal, did_you_mean
from pytest_aces.core.findings import Finding
from pytest_aces.core.gate import findings_of
from pytest_aces.core.matrix import Value
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import JudgedTest, Result, TargetResult, Verdict
from pytest_aces.core.settings import read_settings
from pytest_aces.core.storage.findings import accept_findings, load_findings
from pytest_aces.core.target import PROJECT, Target, relative_path
from pytest_aces.core.wording import some
from pytest_aces.execution.values.literals import callee, expression, input_in, parse_value
from pytest_aces.reports.grid import short_name
from pytest_aces.reports.screen import Screen
from pytest_aces.review.session import Review, suggested_change

KEEPS_OLD = "It fails until the code does again what it did before."
_PLACE = re.compile(r"(.*[^:]):(\d{1,9})")


class ReviewFlags:
    def __init__(self, root: Path, results: Sequence[TargetResult], screen: Screen) -> None:
        self._root, self._screen = root, screen
        self._results = {result.id: result for result in results}
        #: Of the targets that an order was about.
        self.reviews: dict[str, Review] = {}

    def answer(self, typed: str, *, right: bool) -> None:
        found = self._find(typed)
        if not right and len(found) > 1:
            raise AcesError(f"Name the target that {typed} is wrong about: {some(list(found))}.")
        for target, tests in found.items():
            self._review(target).answer_tests(tests, right=right)
        for test in next(iter(found.values())):
            self._screen.line(f"{test.id} is {'right' if right else 'wrong'}.")

    def expect(self, typed: str) -> None:
        call, value = _parse_expectation(typed)
        test_file = self._review(self._target_of(call)).answer_call(call, value)
        self._screen.line(f"{call} should {'raise' if value.raised else 'give'} {value.text}.")
        report_new_test(self._screen, test_file)

    def forget(self, typed: str) -> None:
        if input_in(typed):
            review = self._review(self._target_of(typed))
            subjects = [(review, typed)] if review.answers.value(typed) else []
        else:
            found = [(self._review(target), tests) for target, tests in self._find(typed).items()]
            subjects = [(d, t.id) for d, tests in found for t in tests if t.id in d.answers.tests]
        if not subjects:
            raise AcesError(f"There is no answer about {typed}.")
        for review, subject in subjects:
            review.forget(subject)
            self._screen.line(f"Forgot the answer about {subject}.")

    def correct(self, typed: str) -> None:
        is_corrected = False
        for target, tests in self._find(typed).items():
            review = self._review(target)
            for test in tests:
                if change := review.correction(review.test(test.id)):
                    change.write()
                    show_diff(self._screen, change.diff)
                    is_corrected = True
        if not is_corrected:
            raise Refusal(
                f"There is no correction for {typed}. That takes a suspicious test that compares "
                "what the target returns with a literal, and one best-supported value."
            )

    def move(self, typed: str, to: str | None) -> None:
        path = to and relative_path(str(Path(to).absolute()), self._root)
        if path and (not path.endswith(".py") or path.startswith(".aces/")):
            raise AcesError(f"--to must be a Python file outside .aces, not {to}.")
        target, (test, *_) = next(iter(self._find(typed).items()))
        review = self._review(target)
        report_move(self._screen, review, test, path)

    def accept_finding(self, typed: str, reason: str) -> None:
        settings, saved = read_settings(self._root), load_findings(self._root)
        result = Result(list(self._results.values()), findings=saved)
        findings = findings_of(result, settings.failing_kinds)
        chosen = self._at(typed, saved) or [f for f in saved if _is_named(f.test or "", typed)]
        if self._results and not chosen and not _PLACE.fullmatch(typed):
            ids = {test.id for tests in self._find(typed).values() for test in tests}
            chosen = [finding for finding in findings if finding.test in ids]
        if not chosen:
            raise AcesError(f"There is no finding about {typed}.")
        path = accept_findings(self._root, chosen, reason)
        for finding in chosen:
            what = f"{finding.test} is" if finding.test else f"at {finding.place}, the finding"
            self._screen.line(f"Accepted in {path.name}: {what} {finding.kind}.")

    def add_test(self, typed: str, *, keeps_old: bool = False) -> None:
        saved = load_findings(self._root)
        offers = [f for f in saved if (f.old_suggestion if keeps_old else f.suggestion)]
        if not (chosen := self._at(typed, offers)):
            places = f" There is one for: {some([f.place for f in offers])}." if offers else ""
            raise AcesError(f"No test was suggested for {typed}.{places}")
        change = suggested_change(self._root, chosen[0], keeps_old=keeps_old)
        change.write()
        show_diff(self._screen, change.diff)
        if keeps_old:
            self._screen.line(KEEPS_OLD)
        else:
            self._screen.line("It pins what the code does now. Confirm that the value is right.")

    def _at(self, typed: str, findings: list[Finding]) -> list[Finding]:
        if not (place := _PLACE.fullmatch(typed)):
            return []
        wanted = relative_path(place[1], self._root), int(place[2])
        return [finding for finding in findings if (finding.path, finding.line) == wanted]

    def _review(self, target: str) -> Review:
        if target not in self.reviews:
            self.reviews[target] = Review(self._root, self._results[target])
        return self.reviews[target]

    def _find(self, typed: str) -> dict[str, list[JudgedTest]]:
        """Find tests, by target.

        The end of a node id will do, and without parameters names every case.
        """
        found = {
            target: tests
            for target, result in self._results.items()
            if (tests := [test for test in result.tests if _is_named(test.id, typed)])
        }
        if not found:
            known = {short_name(test) for result in self._results.values() for test in result.tests}
            raise AcesError(f"No judged test is called {typed}.{did_you_mean(typed, known)}")
        functions = sorted({NodeId.parse(test.id).function for ts in found.values() for test in ts})
        if len(functions) > 1:
            raise AcesError(f"{typed} could be any of: {some(functions, 5)}.")
        return found

    def _target_of(self, call: str) -> str:
        name = call.partition("(")[0].strip()
        found = [target for target in self._results if target.endswith((f"::{name}", f".{name}"))]
        if not found and PROJECT.id in self._results:
            made = {callee(known.text) for known in self._review(PROJECT.id).matrix.calls}
            found = [PROJECT.id] if callee(call) in made else []
        if len(found) > 1:
            raise AcesError(f"Name the target that {call} is about: {some(found)}.")
        if not found:
            known = (Target.from_id(target).qualname for target in self._results)
            raise AcesError(f"No judged target is called {name}.{did_you_mean(name, known)}")
        return found[0]


def report_new_test(screen: Screen, path: str | None) -> None:
    if path:
        screen.paragraph(
            f"That is now a test, in {path}. To bring it into your suite with a fix, add "
            "--with-tests to aces apply."
        )


def report_move(screen: Screen, review: Review, test: JudgedTest, to: str | None = None) -> None:
    test = review.test(test.id)
    screen.line(f"Moved {'::'.join(NodeId.parse(test.id).names)} to {review.move(test, to)}.")
    if test.verdict is Verdict.POSSIBLE_BUG:
        screen.line(f"It will fail there until {review.result.id} is fixed.", yellow=True)


def _is_named(test: str, typed: str) -> bool:
    path, separator, name = typed.partition("::")
    typed = path.replace("\\", "/").removeprefix("./") + separator + name if separator else typed
    ids = (f"/{test}", f"/{NodeId.parse(test).function}")
    return any(whole.endswith((f"/{typed}", f":{typed}")) for whole in ids)


def _parse_expectation(typed: str) -> tuple[str, Value]:
    call = value = ""
    if raising := re.fullmatch(r"(.*\))\s*(raises?\s+[\w.]+)\s*", typed, re.DOTALL | re.IGNORECASE):
        call, value = raising.groups()
    match expression(typed):
        case ast.Compare(left, [ast.Eq() | ast.Is()], [right]):
            call, value = ast.unparse(left), ast.unparse(right)
    if not input_in(call):
        raise AcesError(
            f"--expect cannot read {typed!r}. With literals as arguments, write it like "
            "'median([1, 2]) == 1.5' or 'median([]) raises ValueError'."
        )
    return call.strip(), parse_value(value)
