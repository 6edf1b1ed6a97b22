"""Put review's questions to a model. It sees the specification and the values, and no code."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Call, Value
from pytest_aces.core.settings import Settings
from pytest_aces.core.target import Target
from pytest_aces.execution.values.literals import parse_value
from pytest_aces.generation.context import Context
from pytest_aces.generation.requester import Question, Requester
from pytest_aces.generation.templates import Templates
from pytest_aces.pool import Pool
from pytest_aces.pool.answers import editing_answers, read_answers
from pytest_aces.review.questions import disputed_calls, options_of
from pytest_aces.review.rescoring import rescore
from pytest_aces.review.session import Review

#: For each target, unless the user asks for another number.
QUESTIONS = 3


def ask(
    review: Review, requester: Requester, settings: Settings, spec: str, limit: int | None
) -> Iterator[tuple[str, Value | None]]:
    """Yield each call with the model's answer, if it gave one.

    ``review.result`` follows at the end.
    """
    root, target = review.root, review.result.id
    answered = read_answers(root, target, by_model=True)
    calls = disputed_calls(review.matrix, review.result, review.answers)
    chosen = [call for call in calls if not answered.value(call.text)][: limit or QUESTIONS]
    if not chosen:
        return
    questions = [Question(_prompt(root, target, call, settings, spec), "review") for call in chosen]
    for call, reply in zip(chosen, requester.ask(questions), strict=True):
        if value := _value_in(reply.text if reply else ""):
            with editing_answers(root, target, by_model=True) as answers:
                answers.add_call(call.text, value)
        yield call.text, value
    review.result = rescore(root, review.result)


def _prompt(root: Path, target: str, call: Call, settings: Settings, spec: str) -> str:
    context = Context(Pool(root, Target.from_id(target)), spec, settings.prompt_size)
    context.check()
    shared, options = context.values(), "\n".join(f"- {text}" for text in options_of(call))
    return Templates(root, settings.prompts).render(
        "question", code=shared["code"], spec=shared["spec"], call=call.text, options=options
    )


def _value_in(reply: str) -> Value | None:
    for text in re.findall(r"(?im)^\W*answer\W*?:[* \t]*(.+)$", reply)[-1:]:
        with contextlib.suppress(AcesError):
            return parse_value(text.strip("*` \r").removesuffix(".").strip("*` "))
    return None
