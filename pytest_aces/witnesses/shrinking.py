"""Choose the few steps of a sketch that a witness may need. Running decides which will do."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection

from pytest_aces.core.source import names
from pytest_aces.witnesses.contrasts import Contrast
from pytest_aces.witnesses.watching import OUTPUT, RESULT, WARNED

#: Of the ways to keep or drop a single step.
_MOST_SINGLES = 3


def shrunk(contrast: Contrast, *, is_costly: bool) -> list[frozenset[int]]:
    """Return choices of the steps to keep, from the fewest to all."""
    steps, last = contrast.sketch.steps[: contrast.step + 1], contrast.step
    nodes, ours, theirs = [step.node for step in steps], contrast.ours, contrast.theirs
    binds = [set() if n in contrast.raising else names.bound(node) for n, node in enumerate(nodes)]
    uses = [_used(node) for node in nodes]
    looked = set(re.findall(r"(?:self\.)?\w+", f"{ours.look} {theirs.look}"))

    def closed(places: Collection[int]) -> frozenset[int]:
        """Add the steps that bind their names, and the blocks around them."""
        found, wanted, depth = set(), set(looked), 0
        for place, step in reversed(list(enumerate(steps))):
            if place in places or binds[place] & wanted or (step.opens and step.depth < depth):
                found.add(place)
                wanted, depth = wanted - binds[place] | uses[place], step.depth
        return frozenset(found)

    is_about_step = (
        ours.error or theirs.error or RESULT in ours.look or ours.look in (OUTPUT, WARNED)
    )
    core = closed([last] if is_about_step or not steps[last].is_operand else [])
    actions = [n for n, s in enumerate(steps) if not (s.is_operand or n in contrast.raising)]
    local = {*contrast.sketch.frame.parameters}.union(*binds)
    shared = looked.union(*(uses[place] for place in (*core, last)))
    shared = {name for name in shared if name in local or name.startswith("self.")}
    related = closed([*core, *(place for place in actions if uses[place] & shared)])
    whole = frozenset(range(len(steps)))
    if is_costly:
        return list(dict.fromkeys([related, whole]))
    others = sorted(related - core, reverse=True)[:_MOST_SINGLES]
    options = [core, related, closed([*related, last]), closed([*core, *actions]), whole]
    options += [closed(some) for one in others for some in ({*core, one}, related - {one})]
    return sorted(dict.fromkeys(options), key=len)


def _used(node: ast.stmt) -> set[str]:
    """Return the names that a step reads, with ``self.name`` as one."""
    target = node.target if isinstance(node, ast.AugAssign) else None
    read = (n.id for n in names.outer_references(node) if type(n.ctx) is ast.Load or n is target)
    return {*read, *(f"self.{member.attr}" for member in names.member_references(node, {"self"}))}
