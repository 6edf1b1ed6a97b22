"""What a test's checks saw and which wrong values they let through, and what follows from that."""

from __future__ import annotations

import ast
import contextlib
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from pytest_aces.check.strictness import wrong_values as ways
from pytest_aces.check.strictness.watching import READING
from pytest_aces.execution.report import Report

#: ``not x`` for ``x == []`` is a matter of style.
_HARMLESS = frozenset([ways.TYPE])
#: What a check of a length or of a part lets through, however right it is.
_OF_A_PART = frozenset([ways.OTHER, ways.LONGER, ways.ORDER, ways.MESSAGE, ways.NAMED])
#: What no rewording of a check newly lets through.
_GROSS = frozenset([ways.OTHER, ways.EMPTY, ways.UP, ways.DOWN, ways.NAMED, ways.STEPS[10]])


class Seen(NamedTuple):
    """One operand of a check."""

    #: A digest.
    value: str
    is_empty: bool = False
    equals_anything: bool = False
    #: The ways of being wrong with which the check passed, and those with which it failed.
    lets: frozenset[str] = frozenset()
    rejects: frozenset[str] = frozenset()


class Reading(NamedTuple):
    """One run of one check."""

    #: Digests of its text, with and without its constants.
    form: str
    shape: str
    line: int
    has_passed: bool
    #: The likeliest result comes first. It is empty for a check that cannot be weighed.
    seen: Sequence[Seen] = ()


def readings_of(report: Report, test: str) -> list[Reading]:
    found: list[Reading] = []
    for mark in (mark for mark in report.seen(test).marks if mark.startswith(READING)):
        # The test may have replaced something that a reading is made with.
        with contextlib.suppress(SyntaxError, ValueError):
            _, *label, has_passed, operands = ast.literal_eval(mark.removeprefix(READING))
            seen = [Seen(*one[:3], *map(frozenset, one[3:])) for one in operands]
            found.append(Reading(label[0], label[1], label[2], has_passed, seen))
    return found


def why_hollow(readings: Sequence[Reading]) -> str | None:
    """Say why the checks of a test that passed are not what made it pass, or return None."""
    # A check that fails and later passes is waiting for something.
    for last in {reading.form: reading for reading in readings}.values():
        if last.seen and not last.has_passed:
            return f"Its check on line {last.line} fails, but something swallows the failure."
        if last.seen and last.seen[0].equals_anything:
            return f"What it checks on line {last.line} equals anything, so any expectation passes."
    return None


def covers(new: Sequence[Reading], old: Sequence[Reading]) -> bool:
    """Tell whether each old check has a new one of its own that sees the same and is as strict."""
    left = [reading for reading in new if reading.has_passed]
    for reading in old:
        if (equal := next((one for one in left if _is_as_strict(one, reading)), None)) is None:
            return False
        left.remove(equal)
    return True


def blurs(
    new: Sequence[Reading], old: Sequence[Reading], others: Sequence[Reading] = ()
) -> Reading | None:
    """Return an old check whose result is still looked at, but may now be grossly wrong.

    ``others`` are the checks of other tests.
    """
    if not _results(new) <= _results(old) or _unweighed(new) - _unweighed(old):
        return None  # Its parts may now be checked one by one.
    for reading in (reading for reading in old if reading.seen):
        result = reading.seen[0]
        then, now = _let_through(old, result.value), _let_through(new, result.value)
        moved = [one for one in others if one.form == reading.form]
        if now and then is not None and (now - then) & result.rejects & _GROSS and not moved:
            return reading
    return None


def pins_an_error(reading: Reading) -> bool:
    """Tell whether it expects one kind of exception."""
    return any(
        ways.MESSAGE in seen.lets | seen.rejects and seen.lets <= {ways.MESSAGE}
        for seen in reading.seen
    )


def offered(new: Sequence[Reading], old: Sequence[Reading]) -> list[Reading]:
    """Return the new checks that may stand for old ones that fail, since none that passes is."""
    left = [reading for reading in new if reading.has_passed]
    for reading in (reading for reading in old if reading.has_passed):
        same_text = [one for one in left if one.form == reading.form]
        same_text.sort(key=lambda one: _results([one]) != _results([reading]))
        if equal := same_text or [one for one in left if _is_as_strict(one, reading)]:
            left.remove(equal[0])
    return left


def loosens(
    failing: Reading, on_base: Reading | None, offers: Sequence[Reading], *, apart: bool
) -> bool:
    """Tell whether no offer is as strict as an old check that now fails.

    ``on_base`` is that check where it passed, if it ever did. ``apart`` is whether the new
    test fails on the old code.
    """
    same_shape = any(offer.shape == failing.shape for offer in offers)
    if not (failing.seen and offers and all(offer.seen for offer in offers)):
        return not (offers if on_base else same_shape)
    lets = _let_through(offers, failing.seen[0].value)
    if not (on_base and on_base.seen):
        # Nothing shows how strict it was, so the new one must pin the very result that failed it.
        return lets is None or bool(lets - _HARMLESS - (_OF_A_PART if same_shape else set()))
    was = on_base.seen[0]
    if apart and (was.is_empty or was.lets - _HARMLESS - {ways.MESSAGE}):
        return False  # As when "not in" becomes "in", which lets other things through.
    options = [offer.seen[0].lets for offer in offers] if lets is None else [lets]
    rejected = (was.rejects | {ways.NAMED}) - was.lets - _HARMLESS
    return all(option & rejected for option in options)


def _is_as_strict(new: Reading, old: Reading) -> bool:
    if not (new.seen and old.seen):
        return new.form == old.form
    result, values = old.seen[0], {seen.value for seen in new.seen}
    if new.form == old.form:  # Its value may hold the time, and so differ in each run.
        return new.seen[0].lets <= result.lets | _HARMLESS
    same = (seen for seen in new.seen if seen.value == result.value)
    is_strict = any(seen.lets <= result.lets | _HARMLESS for seen in same)
    return is_strict and values.issuperset(seen.value for seen in old.seen)


def _let_through(readings: Iterable[Reading], value: str) -> frozenset[str] | None:
    """Return what gets past all the checks of this result, or None if there is no such check."""
    found = [r.seen[0].lets for r in readings if r.seen and r.seen[0].value == value]
    return frozenset.intersection(*found) if found else None


def _results(readings: Iterable[Reading]) -> set[str]:
    return {reading.seen[0].value for reading in readings if reading.seen}


def _unweighed(readings: Iterable[Reading]) -> Counter[str]:
    return Counter(reading.form for reading in readings if not reading.seen)
