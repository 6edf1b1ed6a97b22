"""One round of ``aces generate`` for one target: what to ask, and where the replies go."""

from __future__ import annotations

import itertools
import math
from collections import Counter
from dataclasses import asdict, dataclass, field

from pytest_aces.core.digests import digest
from pytest_aces.core.records import load
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.state import state_path, write_state
from pytest_aces.generation.backend import ModelOptions, Reply
from pytest_aces.generation.candidates import read_candidate
from pytest_aces.generation.context import Context
from pytest_aces.generation.pool_files import add_candidate, add_new_tests, known_tests
from pytest_aces.generation.requester import Question, Requester
from pytest_aces.generation.salvage import Unusable
from pytest_aces.generation.templates import Templates, candidate_prompt, tests_prompt
from pytest_aces.pool import Pool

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
        context: Context,
        templates: Templates,
        candidates: int,
        tests: int,
        show_body: bool,
    ) -> None:
        context.check()
        self.pool, self.context = Pool(context.file.root, context.target), context
        self.candidates, self.tests = Yield(), Yield()
        #: What the back end had to say of single requests.
        self.problems: list[str] = []
        #: The code of the candidates that it has added, by name.
        self.new: dict[str, str] = {}
        self._path = state_path(self.pool.root, "rounds", context.target)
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

    def collect(self, requester: Requester, model: ModelOptions) -> None:
        """Put the replies that have arrived into the pool, each of them once."""
        note = f"Written by {model.name} for aces generate."
        known = known_tests(self.pool, self.context)
        for question in self.questions:
            key = digest(
                f"{model.model} {question.label} {question.prompt}".encode(errors="replace")
            )
            reply = requester.reply_to(question)
            if reply is None or key in self._place.taken:
                continue
            if reply.problem:
                self.problems.append(reply.problem)
            if reply.is_refused:
                continue
            if question in self._for_candidates:
                self._take_candidate(reply, note)
            else:
                self._take_tests(reply, note, known)
            self._place.taken.append(key)
            self._save()

    def finish(self) -> None:
        """End the round. From now on, the same command asks for more and does not resume."""
        self._place = _Place(self._place.round + 1)
        self._save()

    def _take_candidate(self, reply: Reply, note: str) -> None:
        # One that repeats another is kept: samples that agree are evidence.
        self.candidates.replies += 1
        try:
            code = read_candidate(reply, self.context)
            self.new[add_candidate(self.pool, code, note).stem] = code
            self.candidates.added += 1
        except Unusable as error:
            self.candidates.dropped[str(error)] += 1

    def _take_tests(self, reply: Reply, note: str, known: set[str]) -> None:
        self.tests.replies += 1
        added, dropped = add_new_tests(self.pool, self.context, reply, note, known)
        self.tests.added += added
        self.tests.dropped.update(dropped)

    def _numbers(self, count: int) -> range:
        """Return which variants of a prompt to use.

        Each round goes on where the last one left off.
        """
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
