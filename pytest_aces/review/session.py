"""What the user can do about one target's result, whether by flags or at the prompt."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator
from pathlib import Path

from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.findings import Finding
from pytest_aces.core.matrix import Value
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import JudgedTest, TargetResult
from pytest_aces.core.source.adding_tests import with_test
from pytest_aces.core.source.diffs import unified_diff
from pytest_aces.core.source.digests_of_tests import digests, find_definition
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.storage.files import read_bytes, write_atomically
from pytest_aces.core.storage.findings import load_findings
from pytest_aces.core.storage.matrices import load_matrix
from pytest_aces.core.target import FOLDER, Target, relative_path
from pytest_aces.core.wording import command
from pytest_aces.execution.values.literals import input_in
from pytest_aces.generation.context import Context
from pytest_aces.generation.pinning import pinning_test
from pytest_aces.pool import Pool
from pytest_aces.pool.answers import Answers, answer_file, editing_answers, read_answers
from pytest_aces.review import moving
from pytest_aces.review.correction import correction
from pytest_aces.review.rescoring import rescore


@dataclasses.dataclass(frozen=True)
class FileEdit:
    """An edit of a test file that has not been made yet."""

    path: Path
    old: Source
    new: bytes

    @property
    def diff(self) -> str:
        return unified_diff(self.old, self.new)

    def write(self) -> None:
        if _on_disk(self.path, self.old.name).data != self.old.data:
            raise Refusal(f"{self.old.name} has just changed, so it was left alone.")
        write_atomically(self.path, self.new)


def _on_disk(path: Path, name: str) -> Source:
    return Source.from_bytes(read_bytes(path, name) if path.exists() else b"", name)


def suggested_change(root: Path, finding: Finding, *, keeps_old: bool = False) -> FileEdit:
    """Return the edit that adds a finding's suggested test to its file, which may be a new one."""
    path = relative_path(finding.suggestion_path or "", root)
    source = _on_disk(root / path, path)
    test = finding.old_suggestion if keeps_old else finding.suggestion
    return FileEdit(root / path, source, with_test(source, test or "")[0])


def open_suggestions(root: Path, about: str | None) -> Iterator[tuple[Finding, list[FileEdit]]]:
    """Yield the findings that have neither of their tests yet, with the edit that adds each."""
    for finding in load_findings(root):
        names = (name for target in finding.targets for name in (target, *target.split("::")))
        if finding.suggestion and finding.accepted is None and about in (None, *names):
            ways = (False, True) if finding.old_suggestion else (False,)
            try:
                edits = [suggested_change(root, finding, keeps_old=way) for way in ways]
            except AcesError:
                continue
            yield finding, edits


class Review:
    """Each answer is written at once, and ``result`` follows it."""

    def __init__(self, root: Path, result: TargetResult, *, by_model: bool = False) -> None:
        self.root, self._by_model = root, by_model
        self.matrix = load_matrix(root, result)
        self.answers = read_answers(root, result.id, by_model=by_model)
        # The answers may have been edited or pulled since the result was saved.
        self.result = rescore(root, result)

    def test(self, test_id: str) -> JudgedTest:
        return next(test for test in self.result.tests if test.id == test_id)

    def text_of(self, test: JudgedTest) -> str:
        if test.authors:
            return next(column.code for column in self.matrix.columns if column.id == test.id)
        source = Source.read(self.root, test.path)
        node = find_definition(source, test.id)
        return "".join(source.lines[index] for index in source.span(node)) if node else ""

    def changed_tests(self) -> set[str]:
        """Return the tests that have been edited or removed since they were judged."""
        now = digests(self.root, self.matrix.columns)
        return {test.id for test in self.result.tests if test.digest != now.get(test.id)}

    def answer_tests(self, tests: list[JudgedTest], *, right: bool) -> None:
        self._check_unchanged(tests)
        with self._editing() as answers:
            for test in tests:
                answers.add_test(test, right=right)

    def answer_call(self, call: str, value: Value) -> str | None:
        """Store an answer.

        Where no test makes that call, it becomes one, whose file is returned.
        """
        is_tested = any(c.columns and input_in(c.text) == input_in(call) for c in self.matrix.calls)
        with self._editing() as answers:
            answers.add_call(call, value)
        # A model's word must not change a test that came from a person's.
        is_overridden = self._by_model and read_answers(self.root, self.result.id).value(call)
        path = answer_file(self.result.id, call)
        if self.result.patches or is_overridden or (is_tested and not (self.root / path).exists()):
            return None
        pool = Pool(self.root, Target.from_id(self.result.id))
        name = f"test_{pool.target.parts[-1].strip('_').lower()}_{Path(path).stem[-6:]}"
        if not (code := pinning_test(Context(pool), call, value, name)):
            return None
        who = "A model" if self._by_model else "You"
        write_atomically(self.root / path, f"# {who} answered this.\n\n{code}".encode())
        return path

    def forget(self, subject: str) -> None:
        with self._editing() as answers:
            answers.tests.pop(subject, None)
            answers.forget_call(subject)
        if input_in(subject):
            (self.root / answer_file(self.result.id, subject)).unlink(missing_ok=True)

    def correction(self, test: JudgedTest) -> FileEdit | None:
        """Return the test's correction to the values that the user gave, or else to those of the
        candidates in first place.
        """
        if test.authors:
            return None
        column = [other.id for other in self.result.tests].index(test.id)
        given = {
            call.text: "" if value.raised else value.text
            for call in self.matrix.calls
            if column in call.columns and (value := self.answers.value(call.text))
        }
        source = Source.read(self.root, test.path)
        edit = correction(source.text, dataclasses.replace(test, supported=test.supported | given))
        try:
            new = edit and edit.apply(source.text).encode(source.encoding)
        except UnicodeEncodeError:
            return None
        return FileEdit(self.root / test.path, source, new) if new else None

    def move(self, test: JudgedTest, to: str | None = None) -> str:
        """Move a test into the suite. All the cases of a parametrized test go together."""
        name = NodeId.parse(test.id).function
        if test.authors:
            raise AcesError(f"{name} is a patch's test. Bring it with: aces apply . --with-tests")
        if not test.path.startswith(f"{FOLDER}/"):
            raise AcesError(f"{name} is in your suite already.")
        cases = [case for case in self.result.tests if NodeId.parse(case.id).function == name]
        if open_case := next((case for case in cases if not case.right), None):
            accept = command("aces", "review", f"--right={name}")
            raise Refusal(f"Only a right test is moved, and {open_case.id} needs: {accept}")
        self._check_unchanged(cases)
        path = moving.move(self.root, self.result, test.id, test.path, to)
        # It is an anchor from the next run on. Until then the saved result keeps the answer.
        with editing_answers(self.root, self.result.id) as kept:
            for case in cases:
                kept.tests.pop(case.id, None)
        return path

    def _check_unchanged(self, tests: list[JudgedTest]) -> None:
        if changed := self.changed_tests().intersection(test.id for test in tests):
            raise Refusal(f"{min(changed)} has changed since it was judged. Run: pytest --aces")

    @contextlib.contextmanager
    def _editing(self) -> Iterator[Answers]:
        with editing_answers(self.root, self.result.id, by_model=self._by_model) as self.answers:
            yield self.answers
        self.result = rescore(self.root, self.result)
