"""The answer to ``aces compare``: the ranking, why it is so, and what to type next."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from pytest_aces.core.advice import advice_on
from pytest_aces.core.findings import HARD_CODED, WEAKENED
from pytest_aces.core.gate import findings_of, weak_findings
from pytest_aces.core.matrix import CURRENT, NEEDS_AUTHOR, Outcome
from pytest_aces.core.result import (
    IDLE,
    LIKENESS,
    VALUES,
    RankedCandidate,
    Result,
    TargetResult,
    Verdict,
)
from pytest_aces.core.wording import command, count, listed, some, told_apart
from pytest_aces.reports import change, grid
from pytest_aces.reports.screen import Screen
from pytest_aces.reports.wording import describe_difference

#: Without -v.
_MOST_ROWS, _MOST_INPUTS, _MOST_NOTES = 12, 4, 6


def show(
    screen: Screen, target: TargetResult, root: Path, fail_on: Sequence[str], *, verbose: bool
) -> None:
    def most(limit: int) -> slice:
        return slice(None if verbose else limit)

    screen.paragraph(summary(target))
    if target.patches:
        screen.line()
        for line, is_first in _table(target, most(_MOST_ROWS)):
            screen.line(line, green=is_first)
    if target.differences:
        screen.line()
        screen.line("Where they disagree:")
    for difference in target.differences[most(_MOST_INPUTS)]:
        screen.paragraph(describe_difference(difference, named=5, width=400), "  ")

    own = Result([target], findings=[f for patch in target.patches for f in patch.findings])
    own.findings += weak_findings(own)
    change.show_findings(screen, findings_of(own, fail_on), root, fail_on, verbose=verbose)
    if verbose and target.patches and target.tests:
        screen.line()
        for line in grid.lines(target, [[c] for c in target.candidates if not c.problem]):
            screen.line(line)

    screen.line()
    notes = [f"Not run: {c.problem}" for c in target.candidates if c.problem]
    notes += [*_set_aside(target), *target.notes]
    for note in notes[most(_MOST_NOTES)]:
        screen.paragraph(note, yellow=True)
    if hidden := len(notes) - len(notes[most(_MOST_NOTES)]):
        screen.line(f"-v shows {count(hidden, 'more note')}.", yellow=True)
    if target.patches:
        _show_conclusion(screen, target)


def summary(target: TargetResult) -> str:
    anchors = sum(test.anchor for test in target.tests)
    patches = f"{len(target.patches)} {'patch was' if len(target.patches) == 1 else 'patches were'}"
    outside = [t for t in target.tests if t.authors and t.authors[0] not in target.matrix]
    parts = [
        f"{count(anchors, 'anchor')} (your own tests of the changed code)",
        f"{count(len(target.tests) - anchors - len(outside), 'test')} that the patches add or edit",
    ]
    if sources := list(dict.fromkeys(author for test in outside for author in test.authors)):
        parts.append(f"{count(len(outside), 'test')} from {listed(sources)}")
    return (
        f"{patches} compared with the working tree, which is called {CURRENT}. Each ran "
        f"{listed(parts)}."
    )


def _table(target: TargetResult, shown: slice) -> Iterator[tuple[str, bool]]:
    """Yield each line, and whether it is in first place."""
    fit = [candidate for candidate in target.candidates if not candidate.problem]
    patches = {patch.name: patch for patch in target.patches}
    rows = [("rank", "patch", "lines", "files", "tests", "counts against it")]
    labels = told_apart([candidate.name for candidate in fit], 40)
    for candidate, label in zip(fit[shown], labels, strict=False):
        patch = patches.get(candidate.name)
        facts = patch and (f"+{patch.added} -{patch.removed}", len(patch.files), patch.tests)
        lines, files, tests = map(str, facts or ("", "", ""))
        against = "; ".join(counts_against(target, candidate))
        rows.append((str(candidate.rank), label, lines, files, tests, against))
    name_width, size_width = (max(len(row[i]) for row in rows) for i in (1, 2))
    for rank, name, lines, files, tests, against in rows:
        facts_shown = f"{lines:>{size_width}}  {files:>5}  {tests:>5}"
        yield f"  {rank:>4}  {name:{name_width}}  {facts_shown}  {against}".rstrip(), rank == "1"
    if hidden := len(fit) - len(fit[shown]):
        yield f"        and {hidden} more, which -v shows", False


def counts_against(target: TargetResult, candidate: RankedCandidate) -> Iterator[str]:
    name = candidate.name
    if any(patch.unimportable for patch in target.patches if patch.name == name):
        yield "cannot be imported"
        return
    cells = [
        (test, outcome)
        for test, outcome in zip(target.tests, target.matrix[name], strict=True)
        if test.verdict in (None, Verdict.CONSISTENT, Verdict.UNDECIDED) and not test.is_set_aside
    ]
    reasons = []
    if candidate.anchors_failed:
        has_answers = any(test.right is not None for test in target.tests) or not any(
            test.anchor and outcome is not Outcome.PASSED for test, outcome in cells
        )
        noun = "anchors or answers" if has_answers else "anchors"
        reasons.append(f"fails {candidate.anchors_failed} of your {noun}")
    kinds = {f.kind for patch in target.patches if patch.name == name for f in patch.findings}
    reasons += sorted(kinds & {WEAKENED, HARD_CODED})
    row = zip(target.tests, target.matrix[name], strict=True)
    if red := sum(name in test.authors and outcome.is_failure for test, outcome in row):
        reasons.append(f"fails {red} of its own tests")
    others = ((t, outcome) for t, outcome in cells if t.authors and name not in t.authors)
    if failed := [test for test, outcome in others if outcome.is_failure]:
        authors = list(dict.fromkeys(author for test in failed for author in test.authors))
        noun = "patches" if target.matrix.keys() >= set(authors) else "others"
        whose = listed(authors) if len(authors) < 3 else f"{len(authors)} {noun}"
        reasons.append(f"fails {count(len(failed), 'test')} of {whose}")
    if candidate.loses_by == VALUES:
        reasons.append(f"is outnumbered on {_outnumbered_on(target, name)}")
    elif candidate.loses_by == IDLE or (candidate.loses_by == LIKENESS and name == CURRENT):
        reasons.append("does nothing" if name == CURRENT else "was not seen to do anything new")
    elif candidate.loses_by == LIKENESS:
        reasons.append("only that fewer patches make its edit")
    elif not reasons and candidate.rank > 1:
        is_doubted = any(outcome.is_failure for outcome in target.matrix[name])
        reasons.append(
            "lacks what the patches' tests need" if name == CURRENT
            else "fails only doubtful tests" if is_doubted
            else "contradicts a model's answer"
        )  # fmt: skip
    yield from reasons


def _outnumbered_on(target: TargetResult, name: str) -> str:
    """Return an input on which it differs from first place."""
    calls = (
        difference.call
        for difference in target.differences
        if any(name in answer.candidates for answer in difference.answers[1:])
    )
    return told_apart([next(calls, "values")], 60)[0]


def _set_aside(target: TargetResult) -> Iterator[str]:
    reasons: dict[str, list[str]] = {}
    for test in target.tests:
        if test.anchor and test.is_set_aside:
            reasons.setdefault(test.reason, []).append(test.id)
    for reason, tests in reasons.items():
        yield f"Not counted: {some(tests)}. {reason}"
    private = [
        grid.short_name(test)
        for test in target.tests
        if test.verdict is Verdict.UNDECIDED and NEEDS_AUTHOR in test.reason
    ]
    if private:
        verb = "counts" if len(private) == 1 else "count"
        yield (
            f"{some(private)} {verb} against no patch that lacks a name or a message of the "
            "author's own."
        )


def _show_conclusion(screen: Screen, target: TargetResult) -> None:
    advice = advice_on(target)
    screen.paragraph(advice.text, green=bool(advice.take))
    failures = (
        t for t in target.tests if t.failure_on not in (None, CURRENT) and not t.is_set_aside
    )
    if test := min(failures, key=lambda t: t.verdict is not Verdict.SUSPICIOUS, default=None):
        flags = f"--aces-candidate={test.failure_on}", f"--aces-target={target.id}"
        advice.commands["Reproduce a failure"] = command("pytest", *flags, test.id)
    screen.commands(advice.commands)
