"""All that needs attention in a result, worst first, each with the command for the next step."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass, field

from pytest_aces.core.advice import advised, lone_current, none_looks_right, what_it_fixes
from pytest_aces.core.findings import MEANINGS, MILD, NOT_JUDGED, REMEDIES, Finding, Omission
from pytest_aces.core.gate import findings_of
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.result import Result, TargetResult
from pytest_aces.core.target import FOLDER, PROJECT
from pytest_aces.core.wording import command, count, listed
from pytest_aces.reports.wording import accepting, adding_test, reason, title

FAILING, IN_DOUBT, BETTER, TIE = "failing", "in-doubt", "better", "tie"
_ORDER = [
    FAILING,
    IN_DOUBT,
    *(kind for kind in MEANINGS if kind not in (*MILD, NOT_JUDGED)),
    BETTER,
    TIE,
    NOT_JUDGED,
    *MILD,
]


@dataclass
class Item:
    kind: str
    subject: str
    text: str
    #: By what each does.
    commands: dict[str, str] = field(default_factory=dict)
    remedy: str = ""
    #: The target that it is about, if that has a result.
    target: str | None = None
    finding: Finding | None = None


def attention(result: Result) -> list[Item]:
    judged = {target.id: target for target in result.targets}
    items = [
        Item(
            FAILING,
            test,
            f"This test of yours fails: {detail}",
            {"Run it": command("pytest", test)},
        )
        for test, detail in result.failing.items()
    ]
    items += (about(f, judged) for f in findings_of(result) if f.accepted is None)
    items += (item for target in result.targets for item in _about_target(target))
    items += (Item(NOT_JUDGED, "", note) for note in _unjudged(result))
    problems = [Item(NOT_JUDGED, "", problem) for problem in result.problems]
    return problems + sorted(items, key=lambda item: _ORDER.index(item.kind))


def about(finding: Finding, judged: dict[str, TargetResult]) -> Item:
    names = [PROJECT.id] if finding.patch else finding.targets
    target = next((judged[name] for name in names if name in judged), None)
    item = Item(finding.kind, title(finding), reason(finding), remedy=REMEDIES[finding.kind])
    test = next((t for t in target.tests if t.id == finding.test), None) if target else None
    if finding.suggestion and not finding.patch:
        item.commands["Add the test"] = adding_test(finding)
    elif target and test and finding.kind in ("possible-bug", "suspicious", "disputed"):
        item.commands["Confirm it"] = command("aces", "review", target.id)
    if target and test and test.failure_on:
        item.commands["Reproduce"] = reproducing(test.failure_on) + " " + selecting(target, test.id)
    if not item.commands and not finding.patch:
        item.commands["Or accept it"] = accepting(finding)
    return dataclasses.replace(item, target=target.id if target else None, finding=finding)


def reproducing(candidate: str) -> str:
    return command("pytest", f"--aces-candidate={candidate}")


def selecting(target: TargetResult, test: str) -> str:
    """Return the arguments that select a test. A pool's test tells its target by where it lies."""
    return command(
        *([f"--aces-target={target.id}"] if not test.startswith(f"{FOLDER}/") else []), test
    )


def _about_target(target: TargetResult) -> Iterator[Item]:
    def item(kind: str, text: str, commands: dict[str, str]) -> Item:
        subject = "The comparison" if target.id == PROJECT.id else target.id
        return Item(kind, subject, text, commands, target=target.id)

    settling = {"Settle it": command("aces", "review", target.id)}
    leaders = [c for c in target.candidates if c.rank == 1 and not c.problem]
    names = [candidate.name for candidate in leaders]
    if doubt := none_looks_right(target) or (
        target.best in (None, CURRENT) and lone_current(target)
    ):
        yield item(IN_DOUBT, doubt, settling)
    elif good := advised(target):
        why = f"{listed(good)} {'is' if len(good) == 1 else 'are'} in first place."
        why += "" if target.patches else f" {what_it_fixes(target, good[0]) or ''}"
        taking = {"See it": command("aces", "show", target.id, good[0])}
        yield item(BETTER, why, taking | {"Take it": command("aces", "apply", target.id, good[0])})
    elif len({candidate.group for candidate in leaders}) > 1 and target.tests:
        yield item(TIE, f"{listed(names)} tie for first place, but behave differently.", settling)
    unfit = [candidate.problem for candidate in target.candidates if candidate.problem]
    lacking = [note for note in target.notes if isinstance(note, Omission)]
    for text in dict.fromkeys([*unfit, *(lacking if target.complete else target.notes)]):
        yield item(NOT_JUDGED, text, {})


def _unjudged(result: Result) -> Iterator[str]:
    warnings = {warning for target in result.targets for warning in target.warnings}
    yield from (note for note in result.notes if note in warnings or isinstance(note, Omission))
    if result.mutants and result.mutants.left:
        left = count(result.mutants.left, "mutant")
        yield f"The budget left {left} untried. --aces-budget=SECONDS raises it."
