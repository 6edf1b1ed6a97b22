"""One round of ``aces generate`` for one target: what to ask, and where the replies go."""

from __future__ import annotations

import contextlib
import itertools
import math
from collections import Counter
from dataclasses import asdict, dataclass, field

from pytest_aces.candidates.pool import Pool
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.candidates import read_candidate
from pytest_aces.generation.context import Context
from pytest_aces.generation.requester import Question, Requester
from pytest_aces.generation.salvage import Unusable
from pytest_aces.generation.suites import read_tests
from pytest_aces.generation.templates import Templates, candidate_prompt, tests_prompt
from pytest_aces.source.python_file import Source
from pytest_aces.storage.documents import reading
from pytest_aces.storage.state import state_path, write_state
from pytest_aces.vocabulary.digests import digest
from pytest_aces.vocabulary.errors import AcesError
from pytest_aces.vocabulary.records import load
from pytest_aces.workflows.generate.pool_files import add_candidate, add_tests

FORMAT = 1
#: Asked for more at once, models repeat themselves, and one misreading spoils them all.
TESTS_PER_REQUEST = 5
#: Basic, edge and large cases each have a request of their own.
_KINDS_OF_CASE = 3


@dataclass
class Yield:
    """For candidates or for tests."""

    replies: int = 0
    added: int = 0
    #: Why the rest was not added.
    dropped: Counter[str] = field(default_factory=Counter)


@dataclass
class _Place:
    """How far generation has come. Labels hold the round, so the next one draws new samples."""

    round: int = 1
    #: The questions of this round whose replies are in the pool, or were until the user came.
    taken: list[str] = field(default_factory=list)
    format: int = FORMAT


class Round:
    def __init__(
        self,
        pool: Pool,
        context: Context,
        templates: Templates,
        candidates: int,
        tests: int,
        show_body: bool,
    ) -> None:
        self.pool, self.context = pool, context
        self.candidates, self.tests = Yield(), Yield()
        #: What the back end had to say of single requests.
        self.problems: list[str] = []
        self._path = state_path(pool.root, "rounds", context.target)
        self._place = self._load()

        requests = max(min(tests, _KINDS_OF_CASE), math.ceil(tests / TESTS_PER_REQUEST))
        self._for_candidates = [
            self._question(
                f"candidate {index + 1}",
                candidate_prompt(templates, context, number, show_body=show_body),
            )
            for index, number in enumerate(self._numbers(candidates))
        ]
        self._for_tests = [
            self._question(
                f"tests {index + 1}",
                tests_prompt(templates, context, number, len(range(index, tests, requests))),
            )
            for index, number in enumerate(self._numbers(requests))
        ]

    @property
    def questions(self) -> list[Question]:
        """The two kinds in turn, so that a budget that runs out leaves some of each."""
        pairs = itertools.zip_longest(self._for_candidates, self._for_tests)
        return [question for pair in pairs for question in pair if question]

    def collect(self, requester: Requester, model: str) -> None:
        """Put the replies that have arrived into the pool, each of them once."""
        note = f"Written by {model} for aces generate."
        known = self._known_tests()
        for question in self.questions:
            key = digest(f"{model} {question.label} {question.prompt}".encode(errors="replace"))
            reply = requester.reply_to(question)
            if reply is None or key in self._place.taken:
                continue
            if reply.problem:
                self.problems.append(reply.problem)
            if question in self._for_candidates:
                self._take_candidate(reply, note)
            else:
                self._take_tests(reply, note, known)
            self._place.taken.append(key)
            self._save()

    def finish(self) -> None:
        """From now on, the same command asks for more and does not resume."""
        self._place = _Place(self._place.round + 1)
        self._save()

    def _take_candidate(self, reply: Reply, note: str) -> None:
        # One that repeats another is kept: samples that agree are evidence.
        self.candidates.replies += 1
        try:
            add_candidate(self.pool, read_candidate(reply, self.context), note)
            self.candidates.added += 1
        except Unusable as error:
            self.candidates.dropped[str(error)] += 1

    def _take_tests(self, reply: Reply, note: str, known: set[str]) -> None:
        suite = read_tests(reply, self.context)
        new = [test for test in suite.tests if test.fingerprint not in known]
        known.update(test.fingerprint for test in new)
        if new:
            add_tests(self.pool, suite.render(new), note)
        self.tests.replies += 1
        self.tests.added += len(new)
        self.tests.dropped.update(suite.dropped + ["repeated"] * (len(suite.tests) - len(new)))
        if not suite.tests and not suite.dropped:
            self.tests.dropped["cut off" if reply.is_cut else "reply without a test"] += 1

    def _known_tests(self) -> set[str]:
        known: set[str] = set()
        for name in self.pool.test_files():
            # Judging reports a file that is broken.
            with contextlib.suppress(AcesError):
                text = Source.read(self.pool.root, name).text
                known.update(t.fingerprint for t in read_tests(Reply(text), self.context).tests)
        return known

    def _numbers(self, count: int) -> range:
        """Which variants of a prompt to use. Each round goes on where the last one left off."""
        return range((self._place.round - 1) * count, self._place.round * count)

    def _question(self, name: str, prompt: str) -> Question:
        return Question(prompt, f"{self.context.target}, round {self._place.round}, {name}")

    def _load(self) -> _Place:
        if not self._path.exists():
            return _Place()
        with reading(self._path, FORMAT, "Delete it to go on.") as saved:
            return load(_Place, saved)

    def _save(self) -> None:
        write_state(self.pool.root, self._path, asdict(self._place))
