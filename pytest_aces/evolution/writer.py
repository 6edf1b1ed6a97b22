"""Have a real model carry out the loop's orders."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Value
from pytest_aces.core.source.python_file import check_syntax
from pytest_aces.evolution.prompting import INPUTS, definition, prompt_for
from pytest_aces.evolution.protocols import Order
from pytest_aces.evolution.run import Individual, Operator, Run, living
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.candidates import read_candidate
from pytest_aces.generation.context import Context, fenced
from pytest_aces.generation.pinning import awaited, pinning_test
from pytest_aces.generation.requester import Question, Requester
from pytest_aces.generation.salvage import Unusable
from pytest_aces.generation.suites import read_tests
from pytest_aces.generation.templates import Templates

#: Runs a model's input generator. The executor records the calls and repeats them on everyone.
_DRIVER = """\
import contextlib
import itertools
import random

def test_generated_inputs():
    random.seed(0)
    for arguments in itertools.islice(inputs(), {count}):
        arguments = arguments if isinstance(arguments, tuple) else (arguments,)
        with contextlib.suppress(Exception):
            {call}
"""


class Writer:
    def __init__(
        self, run: Run, context: Context, templates: Templates, requester: Requester
    ) -> None:
        self._run, self._context = run, context
        self._templates, self._requester = templates, requester
        #: What the back end had to say of single requests.
        self.problems: list[str] = []

    def write(self, orders: Sequence[Order], *, keep_twins: bool = False) -> list[list[str] | None]:
        replies = self._ask([self._question(order) for order in orders])
        known = {self._form(candidate) for candidate in self._run.candidates if candidate.trail}
        for test in living(self._run.tests):
            known.update(t.fingerprint for t in read_tests(Reply(test.code), self._context).tests)
        return [
            None if reply is None else self._read(order, reply, set() if keep_twins else known)
            for order, reply in zip(orders, replies, strict=True)
        ]

    def pin(self, call: str, value: Value) -> str | None:
        return pinning_test(self._context, call, value, "test_rival")

    def _question(self, order: Order) -> Question:
        run = self._run
        place = f"{self._context.target}, evolution {run.number}, generation {run.generation}"
        prompt = prompt_for(order, self._context, self._templates)
        return Question(prompt, f"{place}, {order.operator} {order.number + 1}")

    def _ask(self, questions: Sequence[Question]) -> list[Reply | None]:
        # The budget is the whole run's, so it covers what was paid for before an interruption.
        saved = [self._requester.reply_to(question) for question in questions]
        self._requester.spent = self._run.tokens + _cost(saved)
        replies = self._requester.ask(questions)
        self._run.tokens += _cost(replies)
        self.problems += [reply.problem for reply in replies if reply and reply.problem]
        return replies

    def _read(self, order: Order, reply: Reply, known: set[str]) -> list[str]:
        try:
            if order.operator.makes_candidates:
                return [self._read_candidate(order, reply, known)]
            if order.operator is Operator.DIVERGENCE:
                return [self._read_generator(reply)]
            return self._read_tests(order, reply, known)
        except Unusable as error:
            self._run.drop(str(error))
            return []

    def _read_candidate(self, order: Order, reply: Reply, known: set[str]) -> str:
        code = read_candidate(reply, self._context)
        form = self._form(Individual("the reply", code, 0.0))
        # Samples that agree are evidence. A copied parent would only have its cells count twice.
        if order.parents and form in known:
            raise Unusable("repeated")
        known.add(form)
        return code

    def _read_tests(self, order: Order, reply: Reply, known: set[str]) -> list[str]:
        suite = read_tests(reply, self._context)
        new = [test for test in suite.tests if test.fingerprint not in known][: order.count]
        if not new:
            reasons = ["repeated"] if suite.tests else suite.dropped
            raise Unusable(next(iter(reasons), "cut off" if reply.is_cut else "without a test"))
        known.update(test.fingerprint for test in new)
        return [suite.render([test]) for test in new]

    def _read_generator(self, reply: Reply) -> str:
        call = awaited(self._context, f"{self._context.target.qualname}(*arguments)")
        driver = fenced(_DRIVER.format(count=INPUTS, call=call))
        # The driver comes first, since a reply that was cut off leaves its block open.
        suite = read_tests(Reply(f"{driver}\n\n{reply.text}", is_cut=reply.is_cut), self._context)
        if not (tests := [test for test in suite.tests if test.name == "test_generated_inputs"]):
            raise Unusable("cut off" if reply.is_cut else "without an input generator")
        return suite.render(tests)

    def _form(self, candidate: Individual) -> str:
        """Return a text that is equal for candidates that differ only in comments and layout."""
        code = definition(self._context, candidate)
        try:
            return ast.dump(check_syntax(code, candidate.name, parse_only=True))
        except AcesError:
            return code


def _cost(replies: Sequence[Reply | None]) -> int:
    return sum(reply.tokens or 0 for reply in replies if reply)
