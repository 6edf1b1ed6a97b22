"""Reduce what a call did to a key for comparing and a text for reading."""

from __future__ import annotations

import math
import re
import zlib
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

#: Bounds on the work for one value, past which it counts as not known.
MAX_ITEMS = 5000
MAX_DEPTH = 20
#: Bounds on what is sent and shown.
KEY_LENGTH = 200
TEXT_LENGTH = 80
#: Floats that agree this far differ only in the order of their arithmetic.
FLOAT_FORMAT = ".10g"

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| id='\d+'")


class ValueData(TypedDict):
    key: str
    text: str
    raised: bool


class Yielded(list[Any]):
    """The items that an iterator gave. It is not equal to a list of them."""

    def __repr__(self) -> str:
        return f"iter({super().__repr__()})"


class _TooLargeError(Exception):
    pass


def returned(result: object, changed: Sequence[object] = ()) -> ValueData | None:
    """Return the value of a call that returned ``result`` and left those arguments ``changed``."""
    if (key := key_of(result)) is None:
        return None
    text = text_of(result)
    if changed:
        key += f" leaving {key_of(list(changed))}"
        text += f" (argument left as {', '.join(map(text_of, changed))})"
    return {"key": key, "text": text, "raised": False}


def raised(error: BaseException) -> ValueData:
    """Describe an exception by its type alone, since the wording is rarely specified."""
    name = type(error).__name__
    return {"key": f"raise {name}", "text": name, "raised": True}


def key_of(value: object, length: int = KEY_LENGTH) -> str | None:
    """Return a string that is the same in any process for values that count as equal.

    That follows ``==``, except that NaN equals NaN, floats are rounded, a bool is not a number,
    and objects are compared by their ``repr`` or, where they define none, by their attributes.
    """
    try:
        key = _Walk().key(value, 0)
    except Exception:
        return None
    if len(key) > length:
        checksum = zlib.crc32(key.encode(errors="backslashreplace"))
        return f"{key[:length]}#{len(key)}#{checksum}"
    return key


def text_of(value: object) -> str:
    """Return a short ``repr`` on one line, with no address in it."""
    try:
        if _has_repr(value):
            text = _repr(value)
        else:
            fields = (f"{name}={_repr(item)}" for name, item in _attributes(value).items())
            text = f"{type(value).__name__}({', '.join(fields)})"
    except Exception:
        return f"<{type(value).__name__}>"
    if not text.isprintable():
        text = " ".join(text.split()).encode("unicode_escape").decode()
    return text if len(text) <= TEXT_LENGTH else text[: TEXT_LENGTH - 3] + "..."


class _Walk:
    def __init__(self) -> None:
        self._room = MAX_ITEMS
        self._open: list[int] = []

    def key(self, value: Any, depth: int) -> str:
        kind = type(value)
        if kind is int or kind is str or kind is bool or value is None:
            return repr(value)
        if isinstance(value, float):
            return _float_key(value)
        if id(value) in self._open:
            return "<cycle>"
        self._open.append(id(value))
        key = self._compound(value, depth + 1)
        self._open.pop()
        return key

    def _compound(self, value: Any, depth: int) -> str:
        if isinstance(value, list):
            kind = "iter" if isinstance(value, Yielded) else ""
            return f"{kind}[{','.join(self._keys(value, depth))}]"
        if isinstance(value, tuple):
            return f"({','.join(self._keys(value, depth))})"
        if isinstance(value, (set, frozenset)):
            return f"set({','.join(sorted(self._keys(value, depth)))})"
        if isinstance(value, dict):
            return f"{{{','.join(sorted(self._keys(value.items(), depth)))}}}"
        if hasattr(type(value), "tolist") and getattr(value, "size", 0) <= MAX_ITEMS:
            # The repr of an array rounds its numbers and leaves out its middle.
            (key,) = self._keys([value.tolist()], depth)
            return key
        if _has_repr(value):
            return _repr(value)
        return type(value).__qualname__ + self._compound(_attributes(value), depth)

    def _keys(self, items: Any, depth: int) -> Iterable[str]:
        self._room -= len(items)
        if self._room < 0 or depth > MAX_DEPTH:
            raise _TooLargeError
        return [repr(item) if type(item) is int else self.key(item, depth) for item in items]


def _float_key(number: float) -> str:
    if math.isfinite(number) and number == int(number) and abs(number) < 2**53:
        return str(int(number))
    return format(number, FLOAT_FORMAT)


def _has_repr(value: object) -> bool:
    return type(value).__repr__ is not object.__repr__


def _repr(value: object) -> str:
    text = repr(value)
    return _ADDRESS.sub("", text) if "<" in text and not isinstance(value, (str, bytes)) else text


def _attributes(value: object) -> dict[str, Any]:
    slots = (
        name
        for kind in type(value).__mro__
        for name, member in vars(kind).items()
        if type(member).__name__ == "member_descriptor"
    )
    filled = {name: getattr(value, name) for name in slots if hasattr(value, name)}
    return {**filled, **getattr(value, "__dict__", {})}
