"""The prompt for each operator."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import layout
from pytest_aces.core.source.python_file import Source
from pytest_aces.evolution.protocols import Failure, Order
from pytest_aces.evolution.run import Individual, Operator
from pytest_aces.evolution.runner import as_candidate
from pytest_aces.generation.context import Context, fenced
from pytest_aces.generation.templates import Templates, candidate_prompt, tests_prompt

PROMPTS = Path(__file__).with_name("prompts")
#: As many calls of one test are recorded.
INPUTS = 20

_TESTS_SHOWN = 3
#: Characters. Less than this would not hold an assertion and its message.
_SHORTEST_FAILURE = 400


def prompt_for(order: Order, context: Context, templates: Templates) -> str:
    values = context.values()
    candidates = order.parents if order.operator.makes_candidates else order.pair
    shown = (fenced(definition(context, candidate)) for candidate in candidates)
    values.update(zip(("first", "second"), shown, strict=False))
    name = order.operator.value
    match order.operator:
        case Operator.SAMPLE:
            return candidate_prompt(templates, context, order.number)
        case Operator.SAMPLE_TESTS:
            return tests_prompt(templates, context, order.number, order.count)
        case Operator.DEBUG:
            room = context.size - sum(len(values[part]) for part in ("code", "spec", "first"))
            values["anchors"], values["tests"] = _failures(order.failures, room, templates)
        case Operator.DIVERGENCE:
            values["tests"] = _tests(order.shared[:_TESTS_SHOWN]) or "(none)"
            values["count"] = str(INPUTS)
        case Operator.DISCRIMINATE:
            name += ("-both-fail", "-split", "-both-pass")[sum(order.passes)]
            values["passing"], values["failing"] = "AB" if order.passes[0] else "BA"
            values["tests"] = _tests(order.parents)
        case Operator.EDGE_CASE | Operator.COMPLEMENTARY_CROSSOVER:
            values["tests"] = _tests(order.parents)
    return templates.render(name, **values)


def definition(context: Context, candidate: Individual) -> str:
    """Return its code with what it brings along, without the docstring, which the prompt has."""
    code = context.file.with_definition(
        as_candidate(context.file, candidate).data, candidate.name
    ).code
    try:
        source = Source.from_text(code, candidate.name)
    except AcesError:
        return code  # A string that reaches the margin keeps a method from being dedented.
    lines = list(source.lines)
    for node in reversed(source.definitions([context.function.name])):
        first = node.body[0]
        if ast.get_docstring(node) and node.body[1:] and not layout.shares_line(source, first):
            del lines[source.span(first).start : source.span(first).stop]
    return "".join(lines).strip("\n")


def _tests(tests: Sequence[Individual]) -> str:
    return "\n".join(fenced(test.code) for test in tests)


def _failures(failures: Sequence[Failure], room: int, templates: Templates) -> list[str]:
    """Return a paragraph on the anchors and one on the generated tests, together within
    the room.
    """
    shown = failures[: max(room // _SHORTEST_FAILURE, 1)]
    each = max(room // len(shown), _SHORTEST_FAILURE)
    paragraphs = []
    for name, is_anchor in (("failed-anchors", True), ("failed-tests", False)):
        outputs = [_abridged(f.output, each) for f in shown if f.is_anchor == is_anchor]
        paragraphs.append(templates.render(name, output="\n\n".join(outputs)) if outputs else "")
    return paragraphs


def _abridged(text: str, size: int) -> str:
    """Keep the start of pytest's account, which has the test, and its end, which has the error."""
    return text if len(text) <= size else f"{text[: size // 2]}\n...\n{text[-size // 2 :]}"
