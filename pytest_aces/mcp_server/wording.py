"""From our results to those of the tools."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pytest_aces.core.advice import (
    gained_tests,
    good_tests,
    lone_current,
    none_looks_right,
    what_it_fixes,
)
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import (
    REMEDIES,
    REWRITTEN,
    WEAKENED,
    Finding,
)
from pytest_aces.core.gate import findings_of
from pytest_aces.core.matrix import CURRENT, Matrix
from pytest_aces.core.result import Result, TargetResult, Verdict
from pytest_aces.core.wording import count, listed, printable, shortened
from pytest_aces.mcp_server import results
from pytest_aces.reports import change
from pytest_aces.reports.grid import short_name
from pytest_aces.reports.wording import describe_difference, details, failing_tests

_MOST_CANDIDATES, _MOST_OF_EACH, _MOST_LINES, _WIDTH = 6, 3, 14, 400


def page(findings: Sequence[Finding], offset: int = 0) -> tuple[list[results.ShownFinding], int]:
    """Return some of them, and how many come after those."""
    new = [finding for finding in findings if finding.accepted is None][offset:]
    shown = [
        results.ShownFinding(
            finding.kind,
            finding.place,
            finding.test,
            shortened(finding.reason, _WIDTH),
            [shortened(line, 160) for line in details(finding)[:_MOST_LINES]],
            finding.patch,
        )
        for finding in new[: results.PAGE]
    ]
    return shown, len(new) - len(shown)


def of_check(result: Result, status: int, others: Sequence[str] = ()) -> results.Findings:
    shown, more = page(result.findings)
    failed = failing_tests(result)
    if failed:
        advice = "Make the failing tests pass by fixing the code, then call check again."
    elif result.problems:
        advice = "Mend what the notes name, since the change could not be judged."
    elif shown and status:
        advice = f"Start with the first finding. {_remedy(shown[0])} Then call check again."
    elif shown:
        advice = f"The check passes, and no finding blocks you. For the first: {_remedy(shown[0])}"
    else:
        advice = "Nothing is left to do."
    if others and result.change and not (result.change.code_files or result.change.test_files):
        advice = f"If you worked in {listed(others)}, call check with that as the folder."
    notes = _short([*failed[:_MOST_OF_EACH], *result.problems, *result.notes])
    return results.Findings(
        status == 0, " ".join(change.summary(result)), shown, more, notes, [*others], next=advice
    )


def of_failure(error: AcesError) -> results.Findings:
    advice = "Mend that if your change caused it. Otherwise tell the user."
    return results.Findings(summary=f"The check could not run: {error}", next=advice)


def as_text(found: results.Findings, root: Path) -> str:
    """Return what a stop hook tells the agent."""
    lines = [f"aces check fails in {root}.", found.summary, *found.notes]
    for finding in found.findings:
        lines.append(f"{finding.kind}: {finding.place}: {finding.reason}")
        lines += [f"    {line}" for line in finding.details]
    lines += [f"There are {found.more} more findings."] if found.more else []
    return "\n".join(map(printable, [*lines, found.next]))


def for_user(found: results.Findings) -> str:
    return printable(f"pytest-aces: {found.summary} Run aces check to see it all.")


def _remedy(finding: results.ShownFinding) -> str:
    # Whether an old expectation may go is not for an agent to decide.
    is_the_users = finding.kind in (WEAKENED, REWRITTEN)
    return REMEDIES[finding.kind] + (" Tell the user of it." if is_the_users else "")


def findings_in(target: TargetResult) -> list[Finding]:
    own = [finding for patch in target.patches for finding in patch.findings]
    return findings_of(Result([target], findings=own))


def of_target(
    target: TargetResult, matrix: Matrix, notes: Sequence[str] = ()
) -> results.TargetRanking:
    rows = {row.name: row for row in matrix.rows}
    doubted = (Verdict.SUSPICIOUS, Verdict.BROKEN, Verdict.VACUOUS, Verdict.FLAKY)

    def failures(name: str) -> list[str]:
        found = [
            (
                not test.anchor,
                f"{short_name(test)}{' (anchor)' if test.anchor else ''}: {cell.detail}",
            )
            for test, cell in zip(target.tests, rows[name].cells, strict=True)
            if cell.outcome.is_failure and test.verdict not in doubted and not test.is_set_aside
        ]
        lines = [shortened(line, 200) for _, line in sorted(found, key=lambda pair: pair[0])]
        hidden = len(lines) - _MOST_OF_EACH
        return lines[:_MOST_OF_EACH] + ([f"and {hidden} more"] if hidden > 0 else [])

    chosen = [
        c for n, c in enumerate(target.candidates) if n < _MOST_CANDIDATES or c.name == CURRENT
    ]
    anchors = sum(test.anchor for test in target.tests)
    sentences = [
        f"{count(len(target.candidates), 'candidate')} ran {count(anchors, 'anchor')} (the user's "
        f"own tests) and {count(len(target.tests) - anchors, 'generated test')}.",
        none_looks_right(target),
        what_it_fixes(target, target.best) if target.best and not target.patches else None,
        _about_tie(target),
        lone_current(target) if target.best in (None, CURRENT) else None,
    ]
    return results.TargetRanking(
        target.id,
        target.best,
        " ".join(filter(None, sentences)),
        [results.ShownCandidate(c.name, c.rank, failures(c.name), c.problem) for c in chosen],
        [describe_difference(d, named=4) for d in target.differences[:_MOST_OF_EACH]],
        *page(findings_in(target)),
        _short([*notes, *target.notes]),
        next=_next_for_patches(target) if target.id == "." else _next_for_pool(target),
    )


def _about_tie(target: TargetResult) -> str | None:
    names = [c.name for c in target.candidates if c.rank == 1 and not c.problem]
    if len(names) < 2 or target.best in (None, CURRENT):
        return None
    return f"{listed(names)} behave alike. Of those, {target.best} changes the fewest lines."


def _next_for_patches(target: TargetResult) -> str:
    leaders = [c for c in target.candidates if c.rank == 1 and not c.problem]
    names = [candidate.name for candidate in leaders]
    if CURRENT in names:
        return "No patch is shown to be better than the working tree. Tell the user why."
    if len({candidate.group for candidate in leaders}) > 1:
        return f"{listed(names)} tie, but behave differently. Call questions with the target '.'."
    tests = " and with_tests" if good_tests(target, names[0]) else ""
    tie = f"{listed(names)} behave alike, so choose by their diffs. " if len(names) > 1 else ""
    return f"{tie}Read {names[0]} with show, then call apply with the target '.'{tests}."


def _next_for_pool(target: TargetResult) -> str:
    rivals = [c for c in target.candidates if c.name != CURRENT and not c.problem]
    if not rivals:
        return "Submit two or three candidates, each written in another way."
    row = zip(target.tests, target.matrix[rivals[0].name], strict=True)
    if any(test.anchor and outcome.is_failure for test, outcome in row):
        return f"{rivals[0].name} fails a test of the user's. Submit a version that passes it."
    if all(test.anchor for test in target.tests) and not gained_tests(target, rivals[0].name):
        return "Submit tests of what the function must do, above all of the input that goes wrong."
    if target.is_in_doubt:
        return "Read the tests that the best candidate fails. Mend it, or call questions."
    if target.best is None or (target.best == CURRENT and lone_current(target)):
        return "The candidates disagree, and no test settles it. Call questions."
    if target.best == CURRENT:
        return (
            "The code on disk does best. If you know of a bug, submit a test that shows it and a "
            "candidate that passes it. Otherwise nothing is left to do."
        )
    if not any(
        t.anchor or t.verdict is Verdict.POSSIBLE_BUG for t in gained_tests(target, target.best)
    ):
        return (
            f"{target.best} leads on thin evidence. Submit another candidate, written in another "
            "way, or call questions. If the specification is clear on this, apply it with_tests."
        )
    return f"Read {target.best} with show, then call apply with with_tests, and then check."


def _short(notes: Sequence[str]) -> list[str]:
    return [shortened(note, _WIDTH) for note in notes[:5]]
