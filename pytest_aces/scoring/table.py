"""Read a matrix from the text of a CSV file, for people who bring their own executions."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Outcome

_WORDS = {
    **{outcome.value: outcome for outcome in Outcome},
    **dict.fromkeys(["1", "true", "pass", "yes"], Outcome.PASSED),
    **dict.fromkeys(["0", "false", "fail", "no"], Outcome.FAILED),
    **dict.fromkeys(["", "na", "n/a", "#n/a", "nan"], Outcome.NOT_RUN),
}


@dataclass(frozen=True)
class Table:
    cells: list[list[Outcome]]
    #: None where the file gives no names.
    row_names: list[str] | None = None
    column_names: list[str] | None = None


def parse_table(text: str) -> Table:
    """Read a table. A header row and a column of names are optional, and titles are passed over."""
    lines = _split(text)
    if not lines:
        raise AcesError("there are no cells")
    first, *rest = lines.values()
    # Spreadsheets and pandas leave the corner empty, and may then use numbers as names.
    corner = first[0] == "" and _counts_up(first[1:]) and all(fields[0] for fields in rest)
    header = corner or _counts_past_one(first) or _are_names(first[1:] or first)
    if header:
        del lines[next(iter(lines))]
    leftmost = [fields[0] for fields in lines.values()]
    start = int(corner or _are_names(leftmost))
    if header and start and all(len(fields) == len(first) + 1 for fields in rest):
        first = ["", *first]  # R writes no corner at all.
    if not lines or len(first) == start:
        raise AcesError("there are names, but no cells such as 1 or 0")
    cells = [_cells(number, fields, start, len(first)) for number, fields in lines.items()]
    return Table(
        cells,
        _distinct(leftmost, "row") if start else None,
        _distinct(first[start:], "column") if header else None,
    )


def _split(text: str) -> dict[int, list[str]]:
    """Return the fields of the lines that are part of the table, by line number."""
    delimiter = _delimiter(text)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    lines = {}
    try:
        for fields in reader:
            lines[reader.line_num] = [field.strip() for field in fields]
    except csv.Error as error:
        raise AcesError(f"line {reader.line_num}: {error}") from None
    lines = {number: fields for number, fields in lines.items() if any(fields)}
    if any(sum(map(bool, fields)) > 1 for fields in lines.values()):
        while _is_title(next(iter(lines.values()))):
            del lines[next(iter(lines))]
    used = [i for fields in lines.values() for i, field in enumerate(fields) if field]
    left, right = min(used, default=0), max(used, default=0)
    return {number: fields[left : right + 1] for number, fields in lines.items()}


def _delimiter(text: str) -> str:
    """Return the separator that most lines have.

    The comma yields, since it may be a decimal mark.
    """
    lines = re.sub(r'"[^"]*"', "", text).splitlines()
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|,"}
    return max(counts, key=counts.__getitem__) if any(counts.values()) else " "


def _is_title(fields: Sequence[str]) -> bool:
    return not any(fields[1:]) and _outcome(fields[0]) is None


def _outcome(field: str) -> Outcome | None:
    return _WORDS.get(field) or _WORDS.get(_simplify(field))


def _simplify(field: str) -> str:
    return re.sub(r"(?<=^[01])[.,]0*(e\+00)?$", "", field.lower())


def _are_names(fields: Sequence[str]) -> bool:
    """Tell whether most are no cells, so that one mistyped cell is not taken for a name."""
    words = sum(_outcome(field) is None for field in fields)
    return 2 * words > sum(map(bool, fields)) or _counts_past_one(fields)


def _counts_past_one(fields: Sequence[str]) -> bool:
    return "2" in fields and _counts_up(fields)


def _counts_up(fields: Sequence[str]) -> bool:
    return any(list(fields) == [str(i + start) for i in range(len(fields))] for start in (0, 1))


def _cells(number: int, fields: Sequence[str], start: int, width: int) -> list[Outcome]:
    if len(fields) != width:
        raise AcesError(f"line {number} has {len(fields)} fields, but the first row has {width}")
    cells = []
    for position, field in enumerate(fields[start:], start + 1):
        if (outcome := _outcome(field)) is None:
            raise AcesError(
                f"line {number}, field {position}: {field[:40]!r} is not a cell. "
                "Write 1 for a pass, 0 for a failure, and nothing for a test that was not run"
            )
        cells.append(outcome)
    return cells


def _distinct(names: list[str], kind: str) -> list[str]:
    if "" in names:
        raise AcesError(f"{kind} {names.index('') + 1} of the cells has no name")
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise AcesError(f"{count} {kind}s are named {name!r}")
    return names
