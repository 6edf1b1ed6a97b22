"""What the user has answered about a target. It is kept in the pool, to be committed."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Value
from pytest_aces.core.result import JudgedTest
from pytest_aces.core.storage.documents import read_document, write_document
from pytest_aces.core.storage.state import locked
from pytest_aces.core.target import Target
from pytest_aces.execution.values.literals import callee, input_in

FORMAT = 1


@dataclass(frozen=True)
class AboutTest:
    #: Correct code passes a right test, and fails a wrong one.
    right: bool
    #: Of the test as it was then.
    digest: str


@dataclass
class Answers:
    #: By node id.
    tests: dict[str, AboutTest] = field(default_factory=dict)
    #: The right value for a call such as ``median([1, 2])``.
    calls: dict[str, Value] = field(default_factory=dict)

    def add_test(self, test: JudgedTest, *, right: bool) -> None:
        if test.anchor:
            raise AcesError(f"{test.id} is an anchor, so it is trusted already.")
        if not test.digest:
            raise AcesError(f"{test.path} could not be read. Mend it, then run: pytest --aces")
        self.tests[test.id] = AboutTest(right, test.digest)

    def value(self, call: str) -> Value | None:
        """Return the answer about this call, however its arguments were spelt."""
        return next((self.calls[known] for known in self._spellings(call)), None)

    def forget_call(self, call: str) -> None:
        for known in self._spellings(call):
            del self.calls[known]

    def add_call(self, call: str, value: Value) -> None:
        self.forget_call(call)
        self.calls[call] = value

    def overridden(self, others: Answers) -> Answers:
        """Return the answers without those on which the others have an answer."""
        tests = {test: answer for test, answer in self.tests.items() if test not in others.tests}
        return Answers(tests, {c: value for c, value in self.calls.items() if not others.value(c)})

    def _spellings(self, call: str) -> list[str]:
        same = (known for known in self.calls if callee(known) == callee(call))
        return [known for known in same if input_in(call) and input_in(call) == input_in(known)]


def answers_path(root: Path, target_id: str, *, by_model: bool = False) -> Path:
    """Return the file of answers. A model's have their own, so none is taken for a person's."""
    return root / Target.from_id(target_id).folder / f"{'model_' if by_model else ''}answers.json"


def answer_file(target_id: str, call: str) -> str:
    """Return the pool's file for the test that an answer about this call becomes."""
    name = f"test_answer_{digest((input_in(call) or call).encode())[:6]}.py"
    return str(Target.from_id(target_id).folder / "tests" / name)


def read_answers(root: Path, target_id: str, *, by_model: bool = False) -> Answers:
    path = answers_path(root, target_id, by_model=by_model)
    return read_document(path, Answers, FORMAT) if path.exists() else Answers()


@contextlib.contextmanager
def editing_answers(root: Path, target_id: str, *, by_model: bool = False) -> Iterator[Answers]:
    """Give the answers as they are now, since an editor may have added some, and write
    them back.
    """
    with locked(root):
        yield (answers := read_answers(root, target_id, by_model=by_model))
        # In order, so that two people's answers seldom conflict in a merge.
        ordered = Answers(dict(sorted(answers.tests.items())), dict(sorted(answers.calls.items())))
        write_document(answers_path(root, target_id, by_model=by_model), ordered, FORMAT)


def answered_calls(root: Path, target_id: str) -> list[str]:
    """Return the answered calls to replay, since the tests and probes that found them
    may be gone.
    """
    try:
        both = (read_answers(root, target_id, by_model=kind) for kind in (False, True))
        return [call for answers in both for call in answers.calls]
    except AcesError:
        return []  # Scoring reports it.
