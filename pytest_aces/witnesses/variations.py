"""Vary a sketch a little, first in the ways that a person would try."""

from __future__ import annotations

import ast
import itertools
import random
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from pytest_aces.core.source import names
from pytest_aces.execution.values.literals import literal
from pytest_aces.witnesses.sketches import Sketch, Step, kept

T = TypeVar("T")

#: Of a string or a list that is cut or repeated to reach a boundary.
_LONGEST = 40
_LARGEST = 1e20
#: Of the literals in one sketch.
_MOST_PLACES = 12
_ADDRESS = re.compile(r"'(/[^?]*|[\w.]+:[\w.-]+)'$")
_TEXTS = ("JoinedStr", "TemplateStr")
_FIXED = (ast.Import, ast.ImportFrom, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)


@dataclass(frozen=True)
class Aim:
    """What a search should move towards."""

    #: Those in the lines that differ, the most telling first.
    constants: Sequence[object] = ()
    #: By the name of a function that leads there: its optional parameters, with values as text.
    keywords: Mapping[str, Mapping[str, Sequence[str]]] = field(default_factory=dict)


def varied(sketch: Sketch, aim: Aim, own: Sequence[object] = ()) -> Iterator[Sketch]:
    """Yield sketches with one change each. ``own`` has the literals of its test, checks and all."""
    near = list(dict.fromkeys([*aim.constants, *own]))
    steps = sorted(
        enumerate(sketch.steps),
        key=lambda pair: (not any(name in pair[1].text for name in aim.keywords), -pair[0]),
    )
    edits = (
        (step.text[start:end], _replacing(sketch, place, start, end, texts))
        for place, step in steps
        if not step.opens
        for start, end, texts in _edits(step, aim, near)
    )
    # Another path or route mostly leads away from the function.
    places = sorted(edits, key=lambda edit: bool(_ADDRESS.match(edit[0])))[:_MOST_PLACES]
    groups = [changes for _, changes in places]
    return in_turn([*groups[:1], _dropped(sketch), *groups[1:], _rearranged(sketch)])


def varied_twice(sketches: Sequence[Sketch], aim: Aim, number: int) -> Iterator[Sketch]:
    """Yield sketches that have another change on top of the one in these."""
    chance = random.Random(0)
    for _ in range(number // 4 if sketches else 0):
        options = list(itertools.islice(varied(chance.choice(sketches), aim), 40))
        yield from chance.sample(options, min(4, len(options)))


def in_turn(groups: Iterable[Iterable[T]]) -> Iterator[T]:
    """Yield the first of each group, then the second of each, and so on."""
    return (one for turn in itertools.zip_longest(*groups) for one in turn if one is not None)


def constants_in(*nodes: ast.AST) -> list[object]:
    found = (child for node in nodes for child in ast.walk(node))
    values = (child.value for child in found if isinstance(child, ast.Constant))
    return list(dict.fromkeys(v for v in values if type(v) in (int, float, str, bytes)))


def moved(value: Any, near: Collection[Any]) -> Iterator[Any]:
    """Yield values of the same type, first those that ``near`` suggests."""
    numbers = [n + step for n in near if type(n) in (int, float) for step in (0, 1, -1)]
    if type(value) is bool:
        yield not value
    elif type(value) in (int, float) and abs(value) < _LARGEST:
        usual = [0, 1, -1, value + 1, value - 1, -value, 2 * value, 100 * value + 1]
        usual += [-abs(n) - 2 for n in numbers[::3][:4]]
        usual += [value + 0.5, round(value / 3, 4)] if type(value) is float else []
        yield from (type(value)(n) for n in [*numbers, *usual] if abs(n) < _LARGEST)
    elif type(value) is str:
        yield from in_turn([_reshaped(value), _with_texts(value, near), _resized(value, numbers)])
    elif type(value) is bytes:
        texts = [n.decode("latin-1") if type(n) is bytes else n for n in near]
        yield from (text.encode() for text in moved(value.decode("latin-1"), texts))
    elif type(value) in (list, tuple):
        items = (
            [type(value)([*value[:i], new, *value[i + 1 :]]) for new in _few(item, near)]
            for i, item in enumerate(value[:3])
        )
        shapes = [value[:0], value[:1], value + value[:1], value[::-1], value[:-1]]
        yield from in_turn([shapes, *items, _resized(value, numbers)])
    elif type(value) is dict:
        less = ({k: v for k, v in value.items() if k != key} for key in value)
        others = ([value | {key: new} for new in _few(value[key], near)] for key in value)
        more = (value | {n: v} for n in near if type(n) is str for v in list(value.values())[:1])
        yield from in_turn([[*less, {}], *others, more])


def _few(value: Any, near: Collection[Any]) -> Iterator[Any]:
    return itertools.islice(_others(value, near), 8)


def _others(value: Any, near: Collection[Any]) -> Iterator[Any]:
    return (new for new in moved(value, near) if new != value)


def _with_texts(value: str, near: Collection[Any]) -> Iterator[str]:
    """Yield the value with each text after its words, in its place, behind it and before it."""
    texts = [text for text in near if type(text) is str and 0 < len(text) <= _LONGEST]
    # A row of marks is mostly a choice of them.
    texts = [text[0] if re.fullmatch(r"[^\w\s]{3,}", text) else text for text in texts]
    words = re.split(r"(?<=\w)(?=\s)", value)
    words = words if words[1:] else re.split(r"(?<=\w)\b(?=.*\w)", value, maxsplit=1)
    for parts in (words if words[1:] else [value, ""], ["", ""], [value, ""], ["", value]):
        yield from (text.join(parts) for text in texts)


def _reshaped(value: str) -> Iterator[str]:
    # One text for all the code that strips, folds or escapes.
    yield from (f" {value.capitalize()} & co ", "")
    # One part more, as in a.b.x for a.b, is what code that expects only two gets wrong.
    for link in list(re.finditer(r"(?<=\w)[^\w\s'\"]\w+", value))[:2]:
        yield value[: link.end()] + link[0][0] + "x" + value[link.end() :]
    yield value.strip()
    yield from (f" {value} ", value.upper(), value.lower(), value.replace(" ", "  ", 1))
    words = list(re.finditer(r"\d+|[^\W\d]+", value))[-4:]
    for word in reversed(words):
        others = ("0", str(int(word[0][:9]) + 1), f"-{word[0]}") if word[0].isdecimal() else ("",)
        yield from (value[: word.start()] + other + value[word.end() :] for other in others)
    yield from (f"{value}\n", f"{value}é", f"{value}<b>", f"{value} {value}", value[:1])
    yield from (value[: word.end()] for word in words)


def _resized(value: Any, numbers: Sequence[float]) -> Iterator[Any]:
    lengths = (n for n in numbers if type(n) is int and 0 < n <= _LONGEST)
    return ((value * _LONGEST)[:length] for length in lengths)


def _edits(
    step: Step, aim: Aim, near: Sequence[object]
) -> Iterator[tuple[int, int, Iterable[str]]]:
    """Yield each place in its text, with what may be put there."""
    source = step.source
    nodes: list[ast.AST] = [source.tree.body[0]]
    for node in nodes:
        if isinstance(node, ast.expr) and (found := literal(node)):
            yield *source.offsets(node), map(repr, _others(found[0], near))
        elif not isinstance(node, _FIXED) and type(node).__name__ not in _TEXTS:
            nodes += ast.iter_child_nodes(node)
        if isinstance(node, ast.Call):
            name, end = ast.unparse(node.func).rpartition(".")[2], source.offsets(node)[1] - 1
            given, comma = {k.arg for k in node.keywords}, ", " * bool(node.args or node.keywords)
            options = ((k, vs) for k, vs in aim.keywords.get(name, {}).items() if k not in given)
            texts = [[f"{comma}{keyword}={value}" for value in vs] for keyword, vs in options]
            # The first few get a place each, so that they are tried early.
            yield from ((end, end, some) for some in (*texts[:2], list(in_turn(texts[2:]))) if some)


def _replacing(
    sketch: Sketch, place: int, start: int, end: int, texts: Iterable[str]
) -> Iterator[Sketch]:
    steps, old = list(sketch.steps), sketch.steps[place]
    for text in texts:
        # A sign would bind less tightly than what follows the literal.
        is_bare = not text.startswith("-") or not old.text[end:].startswith((".", " **"))
        new = old.text[:start] + (text if is_bare else f"({text})") + old.text[end:]
        steps[place] = old._replace(text=new)
        yield sketch.with_steps(steps, text.removeprefix(", "))


def _dropped(sketch: Sketch) -> Iterator[Sketch]:
    every = set(range(len(sketch.steps)))
    for place, step in _actions(sketch):
        if not (names.bound(step.node) or step.is_operand) and place + 1 in every:
            yield sketch.with_steps(kept(sketch.steps, every - {place}))


def _rearranged(sketch: Sketch) -> Iterator[Sketch]:
    """Yield the sketch with one of its actions repeated, or moved behind the next."""
    steps = sketch.steps
    for place, step in _actions(sketch):
        yield sketch.with_steps([*steps[:place], step._replace(is_operand=False), *steps[place:]])
        for after in steps[place + 1 : place + 2]:
            is_free = not (names.bound(step.node) or step.is_operand or after.opens)
            if is_free and after.depth == step.depth:
                yield sketch.with_steps([*steps[:place], after, step, *steps[place + 2 :]])


def _actions(sketch: Sketch) -> Iterator[tuple[int, Step]]:
    """Yield the steps that call or change something, the last first."""
    for place, step in reversed(list(enumerate(sketch.steps))):
        is_idle = names.bound(step.node) and "(" not in step.text
        if not (step.opens or is_idle or isinstance(step.node, _FIXED)):
            yield place, step
