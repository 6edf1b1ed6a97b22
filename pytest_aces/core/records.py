"""Typed values from parsed JSON or TOML."""

from __future__ import annotations

import dataclasses
import enum
import functools
import types
import typing
from typing import Any, TypeVar

T = TypeVar("T")

_hints = functools.cache(typing.get_type_hints)


def load(kind: type[T], data: object) -> T:
    """Build a dataclass, or whatever else ``kind`` describes. A misfit raises ``ValueError``."""
    return typing.cast(T, _load(kind, data))


def _load(kind: Any, data: Any) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if origin in (types.UnionType, typing.Union):
        if data is None and type(None) in arguments:
            return None
        fitting = (one for one in arguments if typing.get_origin(one) is type(data))
        return _load(next(fitting, arguments[0]), data)
    if origin in (list, tuple) and isinstance(data, list):
        return origin(_load(arguments[0], item) for item in data)
    if origin is dict and isinstance(data, dict):
        return {key: _load(arguments[1], value) for key, value in data.items()}
    if isinstance(kind, enum.EnumMeta):
        return kind(data)
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        hints = _hints(kind)
        return kind(**{key: _load(hints[key], data[key]) for key in hints.keys() & data.keys()})
    if kind is Any or type(data) is kind or (kind is float and type(data) is int):
        return data
    raise ValueError(f"expected {getattr(kind, '__name__', kind)}, not {data!r:.40}")
