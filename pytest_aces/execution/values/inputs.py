"""Write a call's arguments as JSON, and read them back.

Built-in data stays open to view, so that it can be varied. Any other object is sealed: it travels
as a pickle that only ``replay`` opens.
"""

from __future__ import annotations

import binascii
import json
import pickle
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from pytest_aces.execution.values.describe import key_of, text_of

#: A longer input is too costly to send to every candidate, and is replaced by its key.
MAX_LENGTH = 20_000

Arguments = tuple[list[Any], dict[str, Any]]


class Sealed:
    """An object that is not built-in data. ``pickled`` is None if it cannot be rebuilt."""

    def __init__(self, text: str, key: str | None, pickled: str | None) -> None:
        self.text, self.key, self.pickled = text, key, pickled

    @classmethod
    def around(cls, value: object) -> Sealed:
        try:
            pickled = binascii.b2a_base64(pickle.dumps(value), newline=False).decode()
        except Exception:
            return cls.without(value)
        return cls(text_of(value), None, pickled)

    @classmethod
    def without(cls, value: object) -> Sealed:
        return cls(text_of(value), key_of(value), None)

    def open(self) -> object:
        return pickle.loads(binascii.a2b_base64(self.pickled or ""))

    def __repr__(self) -> str:
        return self.text


def dump(args: Sequence[object], kwargs: Mapping[str, object]) -> str:
    """Take a snapshot of the arguments."""
    try:
        text = _dump(args, kwargs, _pack)
    except (RecursionError, ValueError):  # A cycle, or an integer with too many digits.
        text = None
    if text is None or len(text) > MAX_LENGTH:
        return _dump(args, kwargs, lambda value: _pack(Sealed.without(value)))
    return text


def load(text: str) -> Arguments:
    """Return fresh arguments, with objects still sealed. It runs nothing, and rubbish raises."""
    return _load(_SEALED, text)


def unseal(text: str) -> Arguments:
    """Return fresh arguments to call the target with. This unpickles, so it belongs in a worker."""
    return _load(_OPENED, text)


def is_plain(text: str) -> bool:
    """Tell whether the input holds only built-in data. In a string, the quotes would be escaped."""
    return '{"sealed":' not in text


def is_replayable(text: str) -> bool:
    return '"pickled":null}' not in text


def call_text(qualname: str, text: str) -> str:
    """Return the call as a person would write it: ``median([1, 2])``."""
    args, kwargs = load(text)
    shown = [*map(text_of, args), *(f"{name}={text_of(value)}" for name, value in kwargs.items())]
    return f"{qualname}({', '.join(shown)})"


def _dump(
    args: Sequence[object], kwargs: Mapping[str, object], pack: Callable[[Any], object]
) -> str:
    named = [[name, pack(kwargs[name])] for name in sorted(kwargs)]
    return json.dumps([[pack(value) for value in args], named], separators=(",", ":"))


def _pack(value: Any) -> object:
    # Types are matched exactly, since a subclass would not come back as itself.
    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (list, tuple, set, frozenset, dict) and len(value) > MAX_LENGTH:
        raise ValueError("too long")
    if kind is list:
        return [_pack(item) for item in value]
    if kind is tuple:
        return {"tuple": [_pack(item) for item in value]}
    if kind in (set, frozenset):
        return {kind.__name__: sorted(map(_pack, value), key=repr)}
    if kind is dict:
        return {"dict": [[_pack(key), _pack(item)] for key, item in value.items()]}
    if kind is bytes:
        # As text, so that a secret among them can be found.
        return {"bytes": value.decode("latin-1")}
    sealed = value if kind is Sealed else Sealed.around(value)
    return {"sealed": [sealed.text, sealed.key], "pickled": sealed.pickled}


def _unpack(tagged: dict[str, Any]) -> object:
    (tag, content), *_ = tagged.items()
    if tag == "sealed":
        return Sealed(str(content[0]), content[1], tagged["pickled"])
    return content.encode("latin-1") if tag == "bytes" else _BUILDERS[tag](list(content))


def _unpack_and_open(tagged: dict[str, Any]) -> object:
    value = _unpack(tagged)
    return value.open() if isinstance(value, Sealed) else value


def _load(decoder: json.JSONDecoder, text: str) -> Arguments:
    try:
        (args, named), _ = decoder.raw_decode(text)
        return list(args), {str(name): value for name, value in named}
    except Exception as error:
        raise ValueError(f"not an input: {error!r}") from error


_BUILDERS: dict[str, Callable[[Any], object]] = {
    kind.__name__: kind for kind in (tuple, set, frozenset, dict)
}
_SEALED = json.JSONDecoder(object_hook=_unpack)
_OPENED = json.JSONDecoder(object_hook=_unpack_and_open)
