"""Draw a result for an agent: the same answer as in every report, with tools for commands."""

from __future__ import annotations

from collections.abc import Sequence

from pytest_aces.core.advice import BETTER, IN_DOUBT, KEEP, TIE, Advice, advice_on
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import (
    CHANGED,
    DISPUTED,
    NOT_JUDGED,
    REMEDIES,
    REWRITTEN,
    WEAKENED,
    Finding,
)
from pytest_aces.core.gate import findings_of
from pytest_aces.core.matrix import CURRENT, Matrix
from pytest_aces.core.result import Result, TargetResult, Verdict
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import command, count, listed, printable, shortened
from pytest_aces.mcp_server import results
from pytest_aces.reports import answer, change
from pytest_aces.reports.grid import short_name
from pytest_aces.reports.wording import describe_difference, details, failing_tests

_MOST_CANDIDATES, _MOST_OF_EACH, _MOST_LINES, _WIDTH = 6, 3, 30, 400
_TELL_OF_CHANGES = "Tell the user of each changed finding that the task did not ask for."
_SETTLE = "Work out the right value from the task, and give it with answer. Or ask the user."
#: Some decisions are the user's, and so is ``aces review``, where an answer makes an anchor.
_REMEDIES = REMEDIES | {
    answer.FAILING: "Make the failing tests pass by fixing the code.",
    WEAKENED: f"{REMEDIES[WEAKENED]} Tell the user of it.",
    REWRITTEN: "Make sure that the task asks for the new expectation. Tell the user of it.",
    NOT_JUDGED: f"{REMEDIES[NOT_JUDGED]} If you cannot, or it takes a setting, tell the user.",
    DISPUTED: _SETTLE,
    Verdict.UNDECIDED: _SETTLE,
}
_NEXT_FOR_POOL = {
    None: "Submit tests of what the function must do, and two or three candidates that differ.",
    KEEP: "If you know of a bug, submit a test that shows it, and a candidate that passes that and "
    "every anchor. Otherwise nothing is left to do.",
    TIE: "Call questions, or submit a test that tells them apart.",
    IN_DOUBT: "Read the tests that the leader fails. Submit a better candidate, or call questions.",
}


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
            _REMEDIES[finding.kind],
            finding.patch,
        )
        for finding in new[: results.PAGE]
    ]
    return shown, len(new) - len(shown)


def of_check(result: Result, others: Sequence[str] = ()) -> results.Findings:
    """Draw a check. ``others`` are the other worktrees that have changes."""
    items, steps = answer.attention(result), []
    if items:
        first = items[0]
        subject = f"{first.kind} {first.subject}".strip()
        remedy = _REMEDIES.get(first.kind) or f"Call show with the target {first.target}."
        steps.append(f"Start with {subject}. {remedy}")
    if result.status:
        steps.append("Then check again." if items else "Run pytest, and mend what it reports.")
    if any(item.kind == CHANGED for item in items):
        steps.append(_TELL_OF_CHANGES)
    if others and result.change and not (result.change.code_files or result.change.test_files):
        steps.insert(0, f"If you worked in {listed(others)}, call check with that as the folder.")
    return results.Findings(
        result.status == 0,
        answer.headline(result),
        " ".join(change.summary(result)),
        *page(answer.findings(result)),
        _short([*failing_tests(result)[:_MOST_OF_EACH], *result.problems, *result.notes]),
        list(others),
        next=" ".join(steps) or "Nothing is left to do.",
    )


def of_failure(error: AcesError) -> results.Findings:
    advice = "Mend that if your change caused it. Otherwise tell the user."
    return results.Findings(False, "The check could not run.", str(error), next=advice)


def as_text(found: results.Findings, flags: Sequence[str] = ()) -> str:
    """Return what a stop hook tells the agent."""
    lines = [f"pytest-aces checked {found.folder}. {found.headline}"]
    lines += [*found.summary.splitlines(), *found.notes]
    for finding in found.findings:
        lines.append(f"{finding.kind}: {finding.place}: {finding.reason}")
        lines += (f"    {line}" for line in (*finding.details, finding.remedy))
    lines += [f"{count(found.more, 'other finding')} did not fit here."] if found.more else []
    lines += [found.next, f"To check again: {command('aces', 'check', *flags, '--aces-quiet')}"]
    return "\n".join(map(printable, lines))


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
    ran = (
        f"{count(len(target.candidates), 'candidate')} ran {count(anchors, 'anchor')} (the user's "
        f"own tests) and {count(len(target.tests) - anchors, 'generated test')}."
    )
    advice = advice_on(target)
    return results.TargetRanking(
        target.id,
        CURRENT if advice.kind == KEEP else advice.take,
        f"{advice.text} {ran}".lstrip(),
        [results.ShownCandidate(c.name, c.rank, failures(c.name), c.problem) for c in chosen],
        [describe_difference(d, named=4) for d in target.differences[:_MOST_OF_EACH]],
        *page(findings_in(target)),
        _short([*notes, *target.notes]),
        next=_next(advice, is_pool=target.id != PROJECT.id),
    )


def _next(advice: Advice, *, is_pool: bool) -> str:
    if advice.kind == BETTER:
        tests = " and with_tests" if is_pool or "With those tests" in advice.commands else ""
        return f"Read {advice.take} with show. Call apply with it{tests}, and then check."
    if is_pool:
        return _NEXT_FOR_POOL[advice.kind]
    is_open = advice.kind == TIE
    return "Call questions with the target '.'." if is_open else "Take none, and tell the user why."


def _short(notes: Sequence[str]) -> list[str]:
    return [shortened(note, _WIDTH) for note in notes[:5]]
