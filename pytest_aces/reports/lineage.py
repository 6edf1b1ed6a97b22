"""Where a target's evolved candidates came from."""

from __future__ import annotations

from collections.abc import Iterator

from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import Ancestry, TargetResult
from pytest_aces.core.wording import count, shortened

_MOST_ANCESTORS = 5


def lines(target: TargetResult, *, verbose: bool) -> Iterator[str]:
    """Yield the winner and its ancestors, the newest first. If verbose, all that were bred."""
    if not (evolution := target.evolution) or not evolution.candidates:
        return
    generations = count(len(evolution.candidates[0].beliefs), "generation")
    yield ""
    yield f"aces evolve ended with {evolution.best} after {generations}: {evolution.stop_reason}."
    shown, wanted = [], {evolution.best}
    for candidate in reversed(evolution.candidates):
        if verbose or candidate.name in wanted:
            wanted.update(candidate.parents)
            shown.append(candidate)
    if verbose:
        shown += [test for test in reversed(evolution.tests) if test.operator != "pool"]
    elif len(shown) == 1 and shown[0].operator == "pool":
        return
    hidden = 0 if verbose else max(len(shown) - _MOST_ANCESTORS, 0)
    rows = [_describe(individual) for individual in shown[: len(shown) - hidden]]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
    if hidden:
        yield f"  and {count(hidden, 'more ancestor')} (-v shows all)"


def _describe(individual: Ancestry) -> tuple[str, ...]:
    parents = " and ".join(shortened(NodeId.parse(name).name, 30) for name in individual.parents)
    origin = "there at the start" if individual.operator == "pool" else individual.operator
    belief = next((b for b in reversed(individual.beliefs) if b is not None), 0.0)
    return (
        shortened(individual.name, 30),
        f"{origin} of {parents}" if parents else origin,
        f"generation {individual.generation}",
        f"belief {belief:.2f}",
    )
