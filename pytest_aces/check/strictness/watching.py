"""What runs in place of a test's checks. ``instrumenting`` puts the calls to this into its file.

A check's operands are evaluated once. Only the comparison around them is then repeated, with wrong
values, so none of those reaches the project's functions.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from pytest_aces.check.strictness.wrong_values import MESSAGE, NAMED, OTHER, wrong_values
from pytest_aces.core.digests import digest
from pytest_aces.execution.values.describe import key_of

#: The start of a mark that holds a reading.
READING = "check:"
#: A job's variants: weigh the checks, and do that and go on past those that fail.
WEIGH, GO_ON = "weigh", "go on"
#: Of one check in one run of a test. A loop would give thousands.
_MOST_READINGS = 20
_LONGEST_KEY = 10**6

#: A check's form, its form without constants, and its line.
Label = tuple[str, str, int]
#: Takes the number of an operand, and what computes it.
See = Callable[[int, Callable[[], Any]], Any]

#: Only a worker and its subprocesses have one.
_monitor: Any = getattr(sys, "aces_monitor", None)
_times, _numbers = Counter[object](), itertools.count()


class _Unrelated(Exception):
    pass


def weigh(label: Label, named: Sequence[object], check: Callable[[See], object]) -> bool:
    """Tell whether the test may go on. Operands are numbered from the likeliest result."""
    operands: dict[int, Any] = {}

    def compute(number: int, operand: Callable[[], Any]) -> Any:
        operands[number] = value = operand()
        return value

    def with_wrong(place: int, wrong: object) -> object:
        return check(lambda number, _: wrong if number == place else operands[number])

    def seen() -> Iterator[list[object]]:
        for place, value in sorted(operands.items()):
            wrong = wrong_values(value, named) if has_passed else []
            tried = ((way, _passes(functools.partial(with_wrong, place, v))) for way, v in wrong)
            yield _seen(value, tried)

    try:
        has_passed = bool(check(compute))
    except AssertionError:
        has_passed = False
    _report(label, has_passed, seen())
    return has_passed or _may_go_on()


def note(label: Label, check: Any) -> Any:
    """Note that a check which cannot be weighed has run, and return it."""
    _report(label, True, ())
    return check


@contextlib.contextmanager
def raising(label: Label, takes_several: bool, expect: Callable[[], Any]) -> Iterator[Any]:
    """Stand in for ``pytest.raises`` and the like, which ``expect`` calls."""

    def accepts(error: BaseException) -> bool:
        with expect():
            raise error
        return True

    def tried(error: BaseException) -> Iterator[tuple[str, bool]]:
        yield NAMED, takes_several
        yield OTHER, _passes(lambda: accepts(_Unrelated(*error.args)))
        yield MESSAGE, _passes(lambda: accepts(type(error).__new__(type(error), "¿")))

    raised: list[BaseException] = []
    try:
        with expect() as caught:
            try:
                yield caught
            except BaseException as error:
                raised.append(error)
                raise
    except BaseException as failure:
        if raised and failure is raised[0]:
            raise
        _report(label, False, [_seen(_words(raised), ())])
        if not _may_go_on():
            raise
    else:
        _report(label, True, (_seen(_words(raised), tried(error)) for error in raised))


def _words(raised: list[BaseException]) -> str:
    return " ".join(map(str, raised))


def _passes(check: Callable[[], object]) -> bool:
    try:
        return bool(check())
    except BaseException:  # pytest's own failures are no Exception.
        return False


def _may_go_on() -> bool:
    # A check may be all that keeps a test from a real database.
    return bool(_monitor) and _monitor.plan.variant == GO_ON and not _monitor.plan.is_open


def _seen(value: object, tried: Iterable[tuple[str, bool]]) -> list[object]:
    """Return the fields of a ``readings.Seen``. A digest stands for the value, as for a secret."""
    results = list(tried)
    lets = {way for way, has_passed in results if has_passed}
    key, plan = key_of(value, _LONGEST_KEY) or "", _monitor.plan
    key = key.replace(plan.root, "").replace(plan.folder, "")
    return [
        digest(key.encode(errors="backslashreplace")),
        _passes(lambda: not value),
        _passes(lambda: (value == object()) is True and (value == "¿") is True),
        sorted(lets),
        sorted({way for way, _ in results} - lets),
    ]


def _report(label: Label, has_passed: bool, seen: Iterable[list[object]]) -> None:
    if _monitor and _monitor.plan.variant in (WEIGH, GO_ON):
        key = os.environ.get("PYTEST_CURRENT_TEST"), label, has_passed
        _times[key] += 1
        if _times[key] <= _MOST_READINGS:
            fields = [next(_numbers), *label, has_passed, list(seen)]
            _monitor.mark(READING + repr(fields))
