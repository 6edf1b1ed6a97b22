"""Make more inputs by varying the recorded ones, with no model.

Candidates may rightly differ on an input that the target was never meant for, so a probe stays
close to what was seen: it is built from the values that tests passed in the same place.
"""

from __future__ import annotations

import itertools
import math
import random
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping
from typing import Any

from pytest_aces.execution.values.inputs import Arguments, dump, is_replayable, load

#: Small domains run out of new inputs, so give up after this many tries for each probe.
TRIES = 4
#: Of a string or a list that is cut or repeated to reach a boundary.
_LONGEST = 40
_WORD = re.compile("[a-z]{2,}")

# An argument's position or name, then one step for each container that was entered.
Place = tuple[Hashable, ...]


def vary(inputs: Iterable[str], seed: int, limit: int) -> list[str]:
    """Return up to ``limit`` new inputs.

    The order of ``inputs`` and their repeats make no difference.
    """
    seen = set(inputs)
    originals = [text for text in sorted(seen) if is_replayable(text) and _is_input(text)]
    varier = _Varier(map(load, originals), random.Random(seed))
    probes: list[str] = []
    for _ in range(TRIES * limit if originals else 0):
        probe = dump(*varier.vary_call(load(varier.random.choice(originals))))
        if probe not in seen and is_replayable(probe):
            seen.add(probe)
            probes.append(probe)
        if len(probes) == limit:
            break
    return probes


def aimed(
    inputs: Iterable[str], constants: Collection[object], switches: Mapping[str, bool], limit: int
) -> list[str]:
    """Return the inputs with one argument added, dropped, cut short, or moved beside a constant."""

    def around(text: str) -> Iterator[str]:
        args, kwargs = load(text)
        near = [*constants, *args, *kwargs.values()]
        yield from (dump(args, kwargs | {name: value}) for name, value in switches.items())
        yield from (dump(args, {k: v for k, v in kwargs.items() if k != name}) for name in kwargs)
        yield dump(args[:-1], kwargs)
        for i, value in enumerate(args):
            yield from (
                dump([*args[:i], new, *args[i + 1 :]], kwargs) for new in _moved(value, near)
            )
        for name, value in kwargs.items():
            yield from (dump(args, kwargs | {name: new}) for new in _moved(value, near))

    probes = itertools.chain.from_iterable(map(around, filter(_is_input, inputs)))
    return list(dict.fromkeys(itertools.islice(probes, 4 * limit)))[:limit]


def oddity(inputs: Iterable[str]) -> Callable[[str], tuple[int, int]]:
    """Return a key that puts first the probes which a person might have written."""
    known = {word for text in inputs for word in _WORD.findall(text.lower())}
    return lambda probe: (len(set(_WORD.findall(probe.lower())) - known), len(probe))


def _moved(value: Any, constants: Collection[Any]) -> Iterator[Any]:
    numbers = [c + step for c in constants if type(c) in (int, float) for step in (0, -1, 1)]
    if type(value) is bool:
        yield not value
    elif type(value) in (int, float):
        yield from numbers
    elif type(value) in (str, bytes, list, tuple):
        yield from (constant for constant in constants if type(constant) is type(value))
        lengths = (n for n in (0, *numbers) if type(n) is int and 0 <= n <= _LONGEST)
        yield from ((value * _LONGEST)[:length] for length in lengths)
        if type(value) is str:
            yield from (f" {value} ", value.swapcase())
            cuts = [found.start() for found in re.finditer(r"\b", value)][:_LONGEST]
            yield from (part for cut in cuts for part in (value[:cut], value[cut:]))
        elif value and type(value) is not bytes:
            yield from (type(value)([new, *value[1:]]) for new in _moved(value[0], constants))
    elif type(value) is dict:
        yield from (
            value | {k: new} for k, item in value.items() for new in _moved(item, constants)
        )


def _is_input(text: str) -> bool:
    try:
        dump(*load(text))
    except ValueError:
        return False
    return True


class _Varier:
    def __init__(self, calls: Iterable[Arguments], generator: random.Random) -> None:
        self.random = generator
        self._seen: dict[tuple[Place, type], list[Any]] = defaultdict(list)
        for args, kwargs in calls:
            for name, value in [*enumerate(args), *kwargs.items()]:
                self._note((name,), value)

    def _note(self, place: Place, value: Any) -> None:
        self._seen[place, type(value)].append(value)
        if isinstance(value, dict):
            for key, item in value.items():
                self._note((*place, key), item)
        elif isinstance(value, tuple):
            for i, item in enumerate(value):
                self._note((*place, i), item)
        elif isinstance(value, (list, set, frozenset)):
            for item in _items(value):
                self._note((*place, ...), item)

    def vary_call(self, call: Arguments) -> Arguments:
        args, kwargs = call
        slots: list[tuple[Any, Any]] = [(args, i) for i in range(len(args))]
        slots += [(kwargs, name) for name in kwargs]
        for holder, name in (
            self.random.choices(slots, k=self.random.randint(1, 3)) if slots else ()
        ):
            holder[name] = self._vary((name,), holder[name])
        return args, kwargs

    def _vary(self, place: Place, value: Any) -> Any:
        """Return a new value of the same type. The old one is left as it is."""
        peers = self._seen.get((place, type(value))) or [value]
        other = self.random.choice(peers)
        if isinstance(value, bool):
            return not value
        if isinstance(value, (int, float)):
            return self._vary_number(value, other, min(peers))
        if isinstance(value, str):
            return self._vary_text(value, other)
        if isinstance(value, bytes):
            return bytes(self._edit(list(value), list(other)))
        if isinstance(value, (set, frozenset)):
            return type(value)(self._edit(_items(value), _items(other)))
        if isinstance(value, list):
            if value and self.random.random() < 0.4:
                i = self.random.randrange(len(value))
                return [*value[:i], self._vary((*place, ...), value[i]), *value[i + 1 :]]
            return self._edit(value, other)
        if isinstance(value, tuple) and value:
            i = self.random.randrange(len(value))
            return (*value[:i], self._vary((*place, i), value[i]), *value[i + 1 :])
        if isinstance(value, dict) and value:
            key = self.random.choice(list(value))
            if self.random.random() < 0.5:
                return {**value, key: self._vary((*place, key), value[key])}
            return dict(self._edit(list(value.items()), list(other.items())))
        return other

    def _vary_number(self, value: float, other: float, least: float) -> float:
        if any(isinstance(n, float) and not math.isfinite(n) for n in (value, other)):
            return other
        step = self.random.choice([1, 1, 2, 3, 5, 10]) * self.random.choice([-1, 1])
        if isinstance(value, int):
            choices = [value + step, other + step, other, (value + other) // 2]
        else:
            choices = [round(value + step / 4, 6), other, round((value + other) / 2, 6)]
        number = self.random.choice(choices)
        # Where tests passed no negative number, or no zero, that may be a precondition.
        return other if number < 0 <= least or number <= 0 < least else number

    def _vary_text(self, value: str, other: str) -> str:
        if " " in value and self.random.random() < 0.6:
            return " ".join(self._edit(value.split(" "), other.split(" ")))
        return "".join(self._edit(list(value), list(other)))

    def _edit(self, items: list[Any], other: list[Any]) -> list[Any]:
        """Rearrange ``items``, perhaps with parts of ``other``."""
        if not items:
            return other
        i, j = self.random.randrange(len(items)), self.random.randint(0, len(other))
        borrowed = self.random.choice(other or items)
        edited = self.random.choice(
            [
                items[:i] + items[i + 1 :],
                [*items[:i], borrowed, *items[i:]],
                [*items[:i], borrowed, *items[i + 1 :]],
                [*items, items[i]],
                items[: i + 1] + other[j:],
                self.random.sample(items, len(items)),
            ]
        )
        return edited or items


def _items(collection: Iterable[Any]) -> list[Any]:
    """Return its items in a steady order. A set's own order depends on the process."""
    return collection if isinstance(collection, list) else sorted(collection, key=repr)
