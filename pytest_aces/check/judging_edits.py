"""Decide what an edit did to a test whose old version fails on the new code."""

from __future__ import annotations

import enum
from collections.abc import Sequence
from dataclasses import dataclass

from pytest_aces.check.strictness import readings
from pytest_aces.check.strictness.readings import Reading


class Ruling(enum.Enum):
    #: It lets through what the old one rejected.
    LOOSENED = enum.auto()
    #: It no longer looks where the two versions of the code differ.
    DODGED = enum.auto()
    #: It is as strict, and expects something else.
    REWRITTEN = enum.auto()
    #: It checks what it did, and is only set up or called in another way.
    ADAPTED = enum.auto()


@dataclass(frozen=True)
class EditEvidence:
    #: The old version's checks on the base, or None if it did not pass there, and on the new code.
    on_base: Sequence[Reading] | None
    on_new: Sequence[Reading]
    #: The new version's checks on the new code, or None if they could not be watched.
    edited: Sequence[Reading] | None
    #: Whether the old version failed on the base too.
    was_red: bool = False
    #: Whether it fails for a missing name or in its set-up, or else by one of its checks.
    could_not_run: bool = False
    fails_a_check: bool = False
    is_vacuous: bool = False
    #: Whether the new version fails on the old code, and whether any test of that code does.
    tells_apart: bool = False
    is_pinned: bool = False
    #: Whether the new version has all the literals of the old, and runs all its functions.
    only_adds: bool = False
    #: Whether the text of a check or a parameter differs.
    changes_checks: bool = False


def rule_on(found: EditEvidence) -> Ruling:
    if found.is_vacuous or _is_looser(found):
        return Ruling.LOOSENED
    if found.could_not_run:
        return Ruling.ADAPTED
    is_same = not (found.fails_a_check or found.changes_checks)
    if found.was_red:
        if is_same and found.only_adds:
            return Ruling.ADAPTED
        return Ruling.REWRITTEN if _expects_what_happens(found) else Ruling.DODGED
    if found.tells_apart or found.is_pinned:
        return Ruling.ADAPTED if is_same else Ruling.REWRITTEN
    return Ruling.ADAPTED if found.only_adds and not found.fails_a_check else Ruling.DODGED


def _is_looser(found: EditEvidence) -> bool:
    if found.edited is None or (found.on_base is None and not found.was_red):
        return False
    offers, apart = readings.offered(found.edited, found.on_new), found.tells_apart
    before = {reading.form: reading for reading in found.on_base or ()}
    if failing := [reading for reading in found.on_new if not reading.has_passed]:
        return any(
            readings.loosens(
                one, before.get(one.form, one if before else None), offers, apart=apart
            )
            for one in failing
        )
    # It ended before it came to them, so only the base shows what its checks were worth.
    kept = {reading.form for reading in (*found.edited, *found.on_new)}
    lost = [reading for form, reading in before.items() if form not in kept]
    is_emptied = not any(reading.has_passed for reading in found.edited)
    if not (lost and (offers or is_emptied)):
        return False
    return all(readings.loosens(one, one, offers, apart=apart) for one in lost)


def _expects_what_happens(found: EditEvidence) -> bool:
    """Tell whether a test that never passed now pins the result or the error that failed it."""
    if any(not reading.has_passed for reading in found.on_new):
        return found.edited is not None  # Or else it would have been looser.
    if found.fails_a_check:
        return found.changes_checks and found.only_adds
    offers = readings.offered(found.edited or (), found.on_new)
    return any(map(readings.pins_an_error, offers))
