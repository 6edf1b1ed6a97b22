"""Say in words what a contrast is about, and what each version does."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from pytest_aces.core.source import names
from pytest_aces.core.wording import shortened, where_they_differ
from pytest_aces.witnesses.contrasts import MISSING, Claim, Contrast
from pytest_aces.witnesses.watching import CAUGHT, OUTPUT, RESULT, WARNED
from pytest_aces.witnesses.writer import filled

#: Of a statement or a value, and the statements that lead up to one.
_WIDTH, _MOST_BEFORE = 100, 3
_ASIDE = re.compile(r"(async )?(with|def|class|import|from) |@")


def subject_of(contrast: Contrast, places: Collection[int]) -> str:
    """Return what was done and looked at, such as ``After cart.add(0), cart.total``."""
    steps, varied, look = contrast.sketch.steps, contrast.sketch.varied, contrast.ours.look
    step, bound = steps[contrast.step], names.bound(steps[contrast.step].node)
    is_assigned = isinstance(step.node, ast.Assign) and step.text.partition(" = ")[0] in bound
    value = step.text.partition(" = ")[2] if is_assigned else step.text
    is_of_step = look in (OUTPUT, WARNED, *bound) or CAUGHT in look
    if contrast.ours.error != contrast.theirs.error or is_of_step:
        subject, places = value, set(places) - {contrast.step}
    elif RESULT in look:
        subject, places = filled(look, step), set(places) - {contrast.step}
    else:
        subject = look
    earlier = [steps[n] for n in sorted(places) if not _ASIDE.match(steps[n].text)]
    hidden = len(earlier) - _MOST_BEFORE
    shown = [s.text for n, s in enumerate(earlier) if n >= hidden or (varied and varied in s.text)]
    before = "; ".join(_around(text, varied) for text in shown[-_MOST_BEFORE - 1 :])
    return (f"After {before}, " if before else "") + _around(subject, varied)


def outcomes_of(contrast: Contrast, *, was: bool = False) -> tuple[str, str]:
    """Say what our version does, and what the other does, or did if it ``was``."""
    ours, theirs = contrast.ours, contrast.theirs
    texts, is_apart = (
        where_they_differ([ours.text, theirs.text], _WIDTH),
        ours.error != theirs.error,
    )
    verb, _, rest = _said(theirs, texts[1], is_apart=is_apart).partition(" ")
    past = {"does": "did", "gives": "gave", "raises": "raised", "prints": "printed", "is": "was"}
    return _said(ours, texts[0], is_apart=is_apart), f"{past[verb] if was else verb} {rest}"


def _said(claim: Claim, text: str, *, is_apart: bool) -> str:
    verb, error = "prints" if claim.look == OUTPUT else "gives", claim.error.partition(":")[2]
    if error and is_apart:
        return f"raises {error}"
    if CAUGHT in claim.look:
        name = claim.look.replace(f"{CAUGHT}.", "")
        return f"raises {error} " + (
            f"without {name}" if text == MISSING else f"with {name} {text}"
        )
    if is_apart and not (claim.look == f"list({RESULT})" or claim.look.isidentifier()):
        return "does not raise"
    if claim.look == WARNED:
        kinds = ", ".join(kind.partition(":")[2] for kind in claim.text.split())
        return f"gives a {kinds}" if kinds else "gives no warning"
    if claim.relation != "==":
        return f"{verb} a text {'with' if claim.relation == 'in' else 'without'} {text}"
    if text == MISSING:
        return "is missing"
    return f"{verb} an object of {text[1:-1]}" if text.startswith("<") else f"{verb} {text}"


def _around(text: str, part: str) -> str:
    """Shorten a statement so that the part which was varied can still be seen."""
    text = " ".join(map(str.strip, text.split("\n")))
    if len(text) <= _WIDTH or not part or (place := text.find(part)) + len(part) < _WIDTH - 3:
        return shortened(text, _WIDTH)
    return f"{text[:30]}...{shortened(text[max(place - 15, 30) :], _WIDTH - 33)}"
