"""Values that are wrong in named ways, made from the one that a check saw."""

from __future__ import annotations

import contextlib
import numbers
from collections.abc import Iterator, Sequence, Sized
from typing import Any

#: Of another type; of the same size; with no content; with more; the same in reverse.
TYPE, OTHER, EMPTY, LONGER, ORDER = "type", "other", "empty", "longer", "order"
#: For numbers: far above, far below, and close by, from the finest step to the coarsest.
UP, DOWN, BY_ONE = "up", "down", "off by one"
STEPS = {10_000: "off by 0.01%", 1000: "off by 0.1%", 100: "off by 1%", 10: "off by 10%"}
#: A value that the check itself names, as in ``x in (1, 2)``; an exception with other words.
NAMED, MESSAGE = "named", "message"

_CONTAINERS = (list, tuple, set, frozenset, dict)
_MOST_ITEMS, _DEPTH = 1000, 4


class Impostor:
    """Passes for an instance of a class, and has nothing else in common with one."""

    def __init__(self, kind: type) -> None:
        self._kind = kind

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind


def wrong_values(value: Any, named: Sequence[object] = ()) -> list[tuple[str, object]]:
    """Return each with its way. ``named`` has the constants in the check's own text."""
    found: list[tuple[str, object]] = [(TYPE, False if value is None else None)]
    with contextlib.suppress(Exception):  # The project's own arithmetic and lengths may raise.
        for pair in _of_its_type(value):
            found.append(pair)
        found += [(NAMED, one) for one in named if type(one) is type(value) and one != value]
    return found


def _of_its_type(value: Any) -> Iterator[tuple[str, object]]:
    if _is_number(value):
        yield from _numbers(value)
        return
    if (other := _other(value, _DEPTH)) is not value:
        yield OTHER, other
    if isinstance(value, str | bytes):
        mark = "?" if isinstance(value, str) else b"?"
        yield from ((LONGER, longer) for longer in (value + mark, mark + value))  # type: ignore[operator]
        yield from [(EMPTY, value[:0])] if value else []
    elif isinstance(value, dict):
        yield LONGER, {**value, "?": 0}
        yield from [(EMPTY, {})] if value else []
    elif isinstance(value, Sized):
        kind: Any = next((kind for kind in _CONTAINERS if isinstance(value, kind)), list)
        items: list[Any] = [Impostor(object)] * min(len(value), _MOST_ITEMS)
        items = list(value) if isinstance(value, _CONTAINERS) else items
        yield LONGER, kind([*items, Impostor(object)])
        yield from [(EMPTY, kind())] if items else []
        if isinstance(value, list | tuple) and items[::-1] != items:
            yield ORDER, kind(items[::-1])


def _numbers(value: Any) -> Iterator[tuple[str, object]]:
    far = 10 * (abs(value) + 1)
    yield from ((UP, value + far), (DOWN, value - far))
    if issubclass(type(value), numbers.Integral):
        yield from ((BY_ONE, value + step) for step in (1, -1))
        steps = {name: value // parts for parts, name in STEPS.items() if abs(value) >= parts}
    else:
        size = abs(value) + int(isinstance(value, numbers.Number) and not value)
        steps = {name: size / parts for parts, name in STEPS.items()}
    yield from ((name, value + sign * step) for name, step in steps.items() for sign in (1, -1))
    if isinstance(value, numbers.Number) and value:
        yield EMPTY, value * 0  # type: ignore[operator]


def _is_number(value: Any) -> bool:
    """Tell whether it is a number, or an array of them."""
    is_array = hasattr(type(value), "dtype") and getattr(value.dtype, "kind", "") in ("i", "f")
    return is_array or (isinstance(value, numbers.Number) and not isinstance(value, bool))


def _other(value: Any, depth: int) -> Any:
    """Return a value of the same type and size with nothing else the same, or else this one."""
    if isinstance(value, bool):
        return not value
    if _is_number(value):
        return -3 * value - 7
    if isinstance(value, str | bytes) and value:
        return ("¿" if isinstance(value, str) else b"\xbf") * len(value)
    if isinstance(value, (str, bytes, *_CONTAINERS)) and not value:
        return value
    if isinstance(value, _CONTAINERS) and depth and len(value) <= _MOST_ITEMS:
        if isinstance(value, dict):
            return {key: _other(item, depth - 1) for key, item in value.items()}
        kind = next(kind for kind in _CONTAINERS if isinstance(value, kind))
        return kind(_other(item, depth - 1) for item in value)
    return Impostor(object if value is None else type(value))
