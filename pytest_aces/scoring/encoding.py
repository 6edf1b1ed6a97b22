"""Turn what execution observed into arrays."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

import numpy as np

from pytest_aces.core.matrix import DERIVED, Matrix, Outcome, Value
from pytest_aces.scoring.evidence import Evidence
from pytest_aces.scoring.groups import UNKNOWN

_NO_RESULT, _PASS, _FAILURE = range(3)
_CODES = {
    outcome: _FAILURE if outcome.is_failure else _PASS if outcome is Outcome.PASSED else _NO_RESULT
    for outcome in Outcome
}


def encode(matrix: Matrix, rows: Sequence[int]) -> Evidence:
    """Return the evidence that those ``rows`` give, in that order."""
    codes = np.zeros((len(rows), len(matrix.columns)), np.int8)
    for i, row in enumerate(rows):
        codes[i] = [_CODES[cell.outcome] for cell in matrix.rows[row].cells]

    values = np.full((len(rows), len(matrix.calls)), UNKNOWN, np.int32)
    raised = np.zeros(values.shape, bool)
    calls: list[list[int]] = [[] for _ in matrix.columns]
    keys: dict[str, int] = {}
    for k, call in enumerate(matrix.calls):
        answers = [call.values[row] for row in rows]
        values[:, k] = [keys.setdefault(a.key, len(keys)) if a else UNKNOWN for a in answers]
        raised[:, k] = [a.raised if a else False for a in answers]
        for column in call.columns:
            calls[column].append(k)

    evidence = Evidence.of(
        codes == _PASS,
        ran=codes != _NO_RESULT,
        anchor=[column.anchor for column in matrix.columns],
        values=values,
        raised=raised,
        calls=calls,
        code=[matrix.rows[row].code for row in rows],
    )
    examples = [(call, call.documented) for call in matrix.calls if call.documented]
    missed = [sum(not meets(call.values[row], said) for call, said in examples) for row in rows]
    return dataclasses.replace(
        evidence,
        unloadable=len(matrix.rows) - len(rows),
        contradictions=np.array([matrix.rows[row].contradictions for row in rows], np.intp),
        examples=len(examples),
        examples_missed=np.array(missed, np.intp),
        writers=tuple(matrix.rows[row].writer for row in rows),
        derived=np.array([matrix.rows[row].name.startswith(DERIVED) for row in rows], bool),
    )


def meets(value: Value | None, documented: Value) -> bool:
    """Tell whether a value meets an example, which speaks of the result and not of the
    arguments.
    """
    return value is not None and documented.key in (value.key, value.key.rpartition(" leaving ")[0])
