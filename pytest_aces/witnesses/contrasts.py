"""Where what a sketch gave on one version differs from what it gave on another."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_aces.core.source import names
from pytest_aces.execution.secrets import MASK
from pytest_aces.execution.values.describe import key_of
from pytest_aces.execution.values.literals import expression, literal
from pytest_aces.witnesses.sketches import Sketch
from pytest_aces.witnesses.watching import CAUGHT, CRASH, MEANT, OUTPUT, RESULT, TEST, WARNED

#: Of a text that is compared whole. A longer one is compared by its lines and tags.
_LONGEST = 100
_PIECES = re.compile(r"<[^<>\n]{1,100}>[^<\n]{0,60}|[^\n<]{1,80}(?:[,;\n]|$|(?=<))|[^\n<]{1,80}")
#: What a look gives where an object lacks the attribute.
MISSING = "<missing>"
_EMPTY = ("None", "[]", "{}", "''", "()")
_SLIPS = ("builtins:TypeError", "builtins:AttributeError")

#: For each step: the id and the origin of its error, if any, and what each look gave.
Sighting = Sequence[tuple[tuple[str, str] | None, Mapping[str, str]]]


class Claim(NamedTuple):
    """What one version does at one step."""

    #: An expression, or nothing if the claim is only that the step does or does not raise.
    look: str = ""
    #: A literal, or the name of a type in angle brackets.
    text: str = ""
    #: How the two are related: ``==``, ``in`` or ``not in``.
    relation: str = "=="
    #: The module and the name of the error that the step raises, with a colon between them.
    error: str = ""
    is_crash: bool = False


class Contrast(NamedTuple):
    sketch: Sketch
    step: int
    ours: Claim
    theirs: Claim
    #: The earlier steps that raise on both versions, each with its error.
    raising: Mapping[int, str]

    @property
    def is_degenerate(self) -> bool:
        """Whether it took a varied input on which our version gives nothing much."""
        return bool(self.sketch.varied) and self.ours.text in _EMPTY

    @property
    def remoteness(self) -> int:
        """How far the difference lies from what a caller sees first."""
        if self.ours.error != self.theirs.error:
            return 0
        return _remoteness(self.ours.look) + (self.ours.relation != "==")


class Steady:
    """What a sketch gave on our version, as far as it gave the same again on a later day."""

    def __init__(
        self, sketch: Sketch, first: Sighting, again: Sighting, lines: Iterable[int] = ()
    ) -> None:
        self._sketch, self.first, self._again = sketch, first, again
        #: Those that it ran of the function that it was made for.
        self.lines = frozenset(lines)

    def is_steady(self, step: int, look: str) -> bool:
        later = self._again[step][1] if step < len(self._again) else {}
        return self.first[step][1].get(look) == later.get(look)

    def is_comparable_with(self, other: Sighting) -> bool:
        """Tell whether agreeing on it says something: it ran cleanly, with steady results."""
        errors = (error for side in (self.first, other) for error, _ in side)
        pairs = zip(self.first, self._again, strict=False)
        changing = (k for (_, a), (_, b) in pairs for k in a if a[k] != b.get(k))
        is_clean = all(not error or error[1] == MEANT for error in errors)
        return is_clean and not any(look == RESULT or look.isidentifier() for look in changing)

    def contrast(self, other: Sighting, *, is_real: bool) -> Contrast | None:
        """Return the first difference. Only against a real version does a crash of ours count."""
        raising: dict[int, str] = {}
        steps = zip(self.first, self._again, other, strict=False)
        for step, ((error, looks), (repeated, later), (their_error, theirs)) in enumerate(steps):
            if error != repeated:
                return None
            ours, other_error = _raised(error), _raised(their_error)
            if ours.error != other_error.error:
                if not self._is_telling(error, their_error, is_real=is_real):
                    return None
                steady = {look: text for look, text in looks.items() if later.get(look) == text}
                before = [side[step - 1][1] if step else {} for side in (self.first, other)]
                own = {RESULT, *names.bound(self._sketch.steps[step].node)}
                ours = ours if error else _plainest(steady, before[0], own)
                other_error = other_error if their_error else _plainest(theirs, before[1], own)
                return Contrast(self._sketch, step, ours, other_error, raising)
            for one, two in _differing(looks, later, theirs) if not ours.is_crash else ():
                one, two = (claim._replace(error=ours.error) for claim in (one, two))
                return Contrast(self._sketch, step, one, two, raising)
            # A real version may well lack an attribute that is new, and that changes nothing.
            lost = (k for k in looks if k not in theirs and k.rpartition(".")[0] in theirs)
            for look in (k for k in lost if not is_real and _is_plain(looks[k], later.get(k))):
                one, two = (Claim(look, t, error=ours.error) for t in (looks[look], MISSING))
                return Contrast(self._sketch, step, one, two, raising)
            raising |= {step: ours.error} if error else {}
        return None

    def _is_telling(
        self, ours: tuple[str, str] | None, theirs: tuple[str, str] | None, *, is_real: bool
    ) -> bool:
        if not is_real:
            return not ours or ours[1] == MEANT
        errors = [error for error in (ours, theirs) if error]
        # An error in the test itself shows only that one version lacks a name or a parameter.
        if any(origin == TEST for _, origin in errors) or [e[1] for e in errors] == [CRASH] * 2:
            return False
        return not (self._sketch.is_guess and any(name in _SLIPS for name, _ in errors))


def _raised(error: tuple[str, str] | None) -> Claim:
    return Claim(error=error[0], is_crash=error[1] != MEANT) if error else Claim()


def _is_plain(text: str, again: str | None) -> bool:
    return text == again and len(text) <= _LONGEST and text[:1] != "<" and MASK not in text


def _plainest(looks: Mapping[str, str], before: Mapping[str, str], own: set[str]) -> Claim:
    """Return the most telling thing about a step that did not raise. ``own`` names its results."""
    news = [
        Claim(look, text)
        for look, text in looks.items()
        if before.get(look, text) != text or not own.isdisjoint(re.findall(r"(?<!\.)\b\w+", look))
        if look not in (OUTPUT, WARNED)
        if _is_plain(text, text)
    ]

    def dullness(claim: Claim) -> tuple[bool, int, bool]:
        is_empty = claim.text in _EMPTY
        return is_empty, _remoteness(claim.look), not claim.text[0].isdigit()

    return min(news, key=dullness, default=Claim())


def _differing(
    looks: Mapping[str, str], later: Mapping[str, str], theirs: Mapping[str, str]
) -> Iterator[tuple[Claim, Claim]]:
    apart = (
        look for look in looks if look in later and looks[look] != theirs.get(look, looks[look])
    )

    def plainness(look: str) -> tuple[object, ...]:
        text = looks[look]
        return _remoteness(look), len(text) > _LONGEST, look.endswith(")"), not text[:1].isdigit()

    for look in sorted(apart, key=plainness):
        ours, again, other = looks[look], later[look], theirs[look]
        values = [value for text in (ours, again, other) for value in literal(expression(text))]
        are_texts = len(values) == 3 and {type(value) for value in values} in ({str}, {bytes})
        if are_texts and max(len(ours), len(other)) > _LONGEST:
            yield from _by_pieces(look, *values)
        elif ours != again or MASK in ours + other or (ours[:1], other[:1]) == ("<", "<"):
            continue
        elif len(values) == 3 and look != WARNED:
            if key_of(values[0]) != key_of(values[2]):
                yield Claim(look, ours), Claim(look, other)
        elif look == WARNED or "None" in (ours, other) or f"len({look})" not in {*looks, *theirs}:
            yield Claim(look, ours), Claim(look, other)
        else:
            # One is a collection that was too long to be written down, so only a part may differ.
            yield from _by_length(look, ours, other, looks, theirs)


def _by_length(
    look: str, ours: str, other: str, looks: Mapping[str, str], theirs: Mapping[str, str]
) -> Iterator[tuple[Claim, Claim]]:
    length = f"len({look})"
    sides = [
        [side[length]]
        if length in side
        else [str(len(v)) for v in literal(expression(text)) if hasattr(v, "__len__")]
        for side, text in ((looks, ours), (theirs, other))
    ]
    if all(sides) and sides[0] != sides[1]:
        yield Claim(length, sides[0][0]), Claim(length, sides[1][0])


def _by_pieces(look: str, *texts: str | bytes) -> Iterator[tuple[Claim, Claim]]:
    """Yield a line or a tag that only one of two long texts has, and that is not a token."""
    ours, again, other = (t.decode("latin-1") if isinstance(t, bytes) else t for t in texts)

    def claim(piece: str, relation: str) -> Claim:
        text = piece.encode("latin-1") if isinstance(texts[0], bytes) else piece
        return Claim(look, repr(text), relation)

    def pieces(text: str) -> list[str]:
        found = (piece.strip() for piece in dict.fromkeys(_PIECES.findall(text)))
        return [piece for piece in found if piece and MASK not in piece]

    def outline(piece: str) -> str:
        return re.sub(r"[\w+/=-]+", "", piece)

    changing = {outline(piece) for piece in pieces(ours) if piece not in again}
    lost = next((p for p in pieces(ours) if p not in other and outline(p) not in changing), None)
    new = next((p for p in pieces(other) if p not in ours and outline(p) not in changing), None)
    if not (lost or new) and ours == again:
        start = len(os.path.commonprefix([ours, other]))  # noqa: RUF071 (no paths)
        near = (text[max(start - 30, 0) : start + 30] for text in (ours, other))
        lost, new = (p if (p in ours) != (p in other) and MASK not in p else None for p in near)
    if lost or new:
        yield (
            claim(lost, "in") if lost else claim(new or "", "not in"),
            claim(new, "in") if new else claim(lost or "", "not in"),
        )


def _remoteness(look: str) -> int:
    if "call_count" in look or "call_args" in look:
        return 4
    if look in (OUTPUT, WARNED) or CAUGHT in look:
        return 2
    return (RESULT not in look) + (look.count(".") + look.count("[") > 1)
