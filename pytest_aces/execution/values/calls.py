"""Put what the workers observed together, in the main process. Nothing here unpickles."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable, Mapping, Sequence
from types import MappingProxyType
from typing import Any

from pytest_aces.core.matrix import Call, Value
from pytest_aces.execution.values.inputs import call_text


def to_replay(records_by_column: Iterable[Iterable[Mapping[str, Any]]], limit: int) -> list[str]:
    """Return distinct inputs that can be replayed.

    Each test has its first before any has a second.
    """
    by_column = [[r["input"] for r in records if r["replayable"]] for records in records_by_column]
    turns = (
        sorted(filter(None, turn), key=_simplest) for turn in itertools.zip_longest(*by_column)
    )
    return list(dict.fromkeys(itertools.chain.from_iterable(turns)))[:limit]


def gather(
    qualname: str,
    inputs_by_column: Sequence[Iterable[str]],
    values_by_row: Sequence[Mapping[str, Mapping[str, Any] | None]],
    documented: Mapping[str, Value] = MappingProxyType({}),
) -> tuple[Call, ...]:
    """Return one call for each input that has a value.

    An input that no column passes is a probe.
    """
    columns: dict[str, set[int]] = {}
    for column, inputs in enumerate(inputs_by_column):
        for text in inputs:
            columns.setdefault(text, set()).add(column)
    answered = {text for values in values_by_row for text, value in values.items() if value}
    shared: dict[tuple[Any, ...], Value] = {}

    def value_of(data: Mapping[str, Any] | None) -> Value | None:
        if not data:
            return None
        fields = (data["key"], data["text"], data["raised"])
        return shared.get(fields) or shared.setdefault(fields, Value(*fields))

    calls = []
    for text in sorted(answered, key=_simplest):
        values = tuple(value_of(values.get(text)) for values in values_by_row)
        with contextlib.suppress(ValueError):  # A candidate can garble what its worker sends.
            makers = tuple(sorted(columns.get(text, ())))
            calls.append(Call(call_text(qualname, text), makers, values, documented.get(text)))
    return tuple(calls)


def _simplest(text: str) -> tuple[int, str]:
    return len(text), text
