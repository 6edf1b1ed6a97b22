"""Make more inputs by varying the recorded ones, with no model.

Candidates may rightly differ on an input that the target was never meant for, so a probe stays
close to what was seen: it is built from the values that tests passed in the same place.
"""

from __future__ import annotations

import math
import random
from collections import defaultdict
from collections.abc import Hashable, Iterable
from typing import Any

from pytest_aces.execution.values.inputs import Arguments, dump, is_replayable, load

#: Small domains run out of new inputs, so give up after this many tries for each probe.
TRIES = 4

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
