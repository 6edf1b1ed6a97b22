"""Put questions to a back end: several at once, within a budget, and never paying twice."""

from __future__ import annotations

import dataclasses
import json
import queue
import sys
import threading
import time
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.progress import Progress
from pytest_aces.core.records import load
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.state import write_state
from pytest_aces.core.target import STATE
from pytest_aces.generation.backend import (
    SHORTEST_REPLY,
    Backend,
    ModelOptions,
    Reply,
    Request,
    estimate_tokens,
)

FORMAT = 1
#: How long Ctrl-C waits for the replies that are being paid for.
GRACE_SECONDS = 15
_REDRAW_SECONDS = 0.2


@dataclass(frozen=True)
class Question:
    prompt: str
    #: Tells samples of one prompt apart. Asking again under the same label gives the saved reply.
    label: str


@dataclass
class _Flight:
    #: The most that it can cost.
    reserved: int
    #: The tokens seen so far.
    written: int = 0

    def count(self) -> None:
        self.written += 1


class Requester:
    def __init__(
        self, root: Path, backend: Backend, options: ModelOptions, progress: Progress | None = None
    ) -> None:
        self._root, self._backend, self._options = root, backend, options
        self._progress = progress or Progress(sys.stderr)
        self._flights: dict[Question, _Flight] = {}
        self._landed: queue.SimpleQueue[tuple[Question, Reply | Exception]] = queue.SimpleQueue()
        self._replies: dict[Question, Reply] = {}
        #: Tokens paid for in this run. Only these count against the budget.
        self.spent = 0
        #: Tokens of the replies that an earlier run had saved.
        self.reused = 0

    def ask(self, questions: Sequence[Question]) -> list[Reply | None]:
        """Return the replies in order, with None for those that the budget did not reach.

        A failure or Ctrl-C is raised once the requests under way have had time to arrive.
        """
        waiting = deque(q for q in dict.fromkeys(questions) if self.reply_to(q) is None)
        failure, shown = None, 0
        try:
            while True:
                while waiting and not failure and (room := self._room(waiting[0])):
                    self._send(waiting.popleft(), room)
                done = sum(question in self._replies for question in questions)
                written = sum(flight.written for flight in self._flights.values())
                line = _bar(done, len(questions), self.spent + written)
                self._progress.update(line, is_news=done != shown)
                shown = done
                if not self._flights:
                    break
                error = self._receive()
                failure = failure or error
        except KeyboardInterrupt:
            self._linger()
            raise
        finally:
            self._progress.update("")
        if failure:
            raise failure
        return [self._replies.get(question) for question in questions]

    def reply_to(self, question: Question) -> Reply | None:
        """Return what has arrived, in this run or an earlier one. Asks nothing."""
        if question not in self._replies and (reply := self._load(question)):
            self._replies[question] = reply
            self.reused += reply.tokens or 0
        return self._replies.get(question)

    def _room(self, question: Question) -> int:
        """Return the tokens that its reply may take, or 0 if it cannot be sent now."""
        options = self._options
        reserved = sum(flight.reserved for flight in self._flights.values())
        left = options.max_tokens - self.spent - reserved - estimate_tokens(question.prompt)
        if left >= options.reply_tokens and len(self._flights) < options.concurrency:
            return options.reply_tokens
        # Most replies use little of what they reserve, so wait before settling for less.
        return left if left >= SHORTEST_REPLY and not self._flights else 0

    def _send(self, question: Question, room: int) -> None:
        flight = self._flights[question] = _Flight(estimate_tokens(question.prompt) + room)
        seed = self._options.seed
        if seed is not None:
            seed = int(digest(f"{seed} {question.label}".encode()), 16) % 2**31
        request = Request(question.prompt, room, seed, flight.count)
        # Not an executor: its threads would keep the process alive after Ctrl-C.
        threading.Thread(target=self._fetch, args=(question, request), daemon=True).start()

    def _fetch(self, question: Question, request: Request) -> None:
        try:
            reply = self._backend.complete(request)
            if reply.tokens is None:
                tokens = estimate_tokens(request.prompt + reply.text)
                reply = dataclasses.replace(reply, tokens=tokens)
            if (reply.tokens or reply.text) and not reply.is_refused:
                saved = {"format": FORMAT, "model": self._options.name, **vars(question)}
                write_state(self._root, self._path(question), saved | {"reply": vars(reply)})
            self._landed.put((question, reply))
        except Exception as error:
            self._landed.put((question, error))

    def _receive(self) -> Exception | None:
        try:
            question, outcome = self._landed.get(timeout=_REDRAW_SECONDS)
        except queue.Empty:
            return None
        del self._flights[question]
        if isinstance(outcome, Exception):
            return outcome
        self._replies[question] = outcome
        self.spent += outcome.tokens or 0
        return None

    def _linger(self) -> None:
        if self._flights:
            self._progress.say(
                f"Waiting up to {GRACE_SECONDS} s to save the replies under way. "
                "Ctrl-C again gives them up."
            )
        deadline = time.monotonic() + GRACE_SECONDS
        while self._flights and time.monotonic() < deadline:
            self._receive()

    def _path(self, question: Question) -> Path:
        options = self._options
        key = [options.model, options.temperature, options.seed, question.label, question.prompt]
        key += (
            [json.dumps(options.request_fields, sort_keys=True)] if options.request_fields else []
        )
        return self._root / STATE / "replies" / f"{digest(json.dumps(key).encode())}.json"

    def _load(self, question: Question) -> Reply | None:
        path = self._path(question)
        if not path.exists():
            return None
        with reading(path, FORMAT, "Delete it to ask again.") as saved:
            return load(Reply, saved["reply"])


def _bar(done: int, total: int, tokens: int) -> str:
    bar = "#" * (20 * done // max(total, 1))
    return f"[{bar:.<20}] {done}/{total} replies, {tokens:,} tokens"
