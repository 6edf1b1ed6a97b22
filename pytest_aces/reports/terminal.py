"""The summary after a run, and ``aces show``. A target fits one screen unless asked for more."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pytest_aces.core.advice import BETTER, KEEP, advice_on
from pytest_aces.core.findings import DISPUTED, Finding
from pytest_aces.core.gate import findings_of
from pytest_aces.core.matrix import CURRENT, Outcome
from pytest_aces.core.result import (
    JudgedTest,
    RankedCandidate,
    Result,
    TargetResult,
    Verdict,
)
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import command, containment_notes, count, shortened, some, told_apart
from pytest_aces.reports import change, comparison, grid, lineage
from pytest_aces.reports.answer import findings, headline
from pytest_aces.reports.screen import Screen, from_cwd
from pytest_aces.reports.wording import describe_difference, what_ran

_MOST_GROUPS, _MOST_INPUTS, _MOST_FINDINGS, _MOST_NOTES = 5, 2, 4, 4
_MOST_AUDITED = 10
_NO_POOLS = """\
There is nothing to judge: this project has no pools. To get one, either
  ask a model:      aces generate path/to/file.py::function
  or write one in:  .aces/path/to/file/function/candidates/NAME.py
                    .aces/path/to/file/function/tests/test_NAME.py
With no pool, you can
  check a branch:   aces check
  audit tests:      pytest --aces --aces-generated='tests/test_ai_*'
  compare branches: aces compare BRANCH BRANCH"""


def show_result(
    screen: Screen, result: Result, root: Path, *, verbose: bool, is_agent: bool
) -> None:
    screen.heading("=", "aces")
    is_check, gate = bool(result.change or result.mutants), result.fail_on
    if is_empty := not (result.targets or result.problems or result.notes or is_check):
        for line in _NO_POOLS.splitlines():
            screen.line(line)
    audited = [target for target in result.targets if is_only_audited(target)]
    ranked = [target for target in result.targets if not is_only_audited(target)]
    for target in ranked:
        show_target(screen, target, root, gate, verbose=verbose)
    drawn = findings_of(Result(ranked if is_check else result.targets), gate)
    known = {(f.test, f.kind, f.reason) for f in drawn}
    rest = [f for f in findings(result) if f.fix or (f.test, f.kind, f.reason) not in known]
    if is_check:
        change.show(screen, result, rest, root, verbose=verbose, is_agent=is_agent)
    else:
        if audited:
            show_audit(screen, audited, root, gate, verbose=verbose)
        change.show_findings(screen, [f for f in rest if not f.patch], root, gate, verbose=verbose)
    answer = headline(result) if result.status or not is_empty else ""
    if any(answer == advice_on(target).headline for target in ranked):
        answer = ""  # It has just been shown.
    if (result.targets or is_check) and (result.notes or result.problems or verbose or answer):
        screen.line()
    for note in result.notes:
        screen.paragraph(note, yellow=True)
    for problem in result.problems:
        screen.paragraph(problem, red=True)
    if result.targets and verbose:
        executed = sum(target.executed for target in result.targets)
        cached = sum(target.cached for target in result.targets)
        screen.line(f"Cells: {executed} executed, {cached} from the cache. Path: {result.path}.")
        screen.line(f"Protections in force: {', '.join(result.protections) or 'none'}.")
    elif result.targets:
        for note in containment_notes(result.protections):
            screen.line(note, yellow=True)
    screen.paragraph(answer, red=bool(result.status), green=not result.status, bold=True)


def is_only_audited(target: TargetResult) -> bool:
    """Tell whether it has untrusted tests in the user's suite, and nothing to compare the code
    with.
    """
    generated = [test.path for test in target.tests if not test.anchor]
    has_pool = any(path.startswith(".aces/") for path in generated)
    return [c.name for c in target.candidates] == [CURRENT] and bool(generated) and not has_pool


def show_audit(
    screen: Screen,
    targets: list[TargetResult],
    root: Path,
    fail_on: Sequence[str] = (),
    *,
    verbose: bool,
) -> None:
    """Show many audited targets as one list, since there is no ranking for any."""
    tests = [test for target in targets for test in target.tests if not test.anchor]
    screen.heading(
        "-", f"{count(len(tests), 'generated test')} of {count(len(targets), 'function')}"
    )
    found = findings_of(Result(targets), fail_on)
    shown = found if verbose else _fair_share(found, _MOST_AUDITED, fail_on)
    for finding in shown:
        _show_finding(screen, finding, tests, root)
    if shown:
        screen.line()
    _show_tally(screen, tests, is_partial=shown != found)
    doubts = {t.id: sum(test.verdict is Verdict.UNDECIDED for test in t.tests) for t in targets}
    if any(doubts.values()):
        screen.paragraph(
            "Whether an undecided test expects the right thing cannot be told from one "
            "implementation: a test that passes may pin a bug. Other candidates can tell."
        )
        most = max(doubts, key=doubts.__getitem__)
        screen.line(f"Get some: {command('aces', 'generate', most)}", bold=True)


def _show_tally(screen: Screen, tests: list[JudgedTest], *, is_partial: bool) -> None:
    if verdicts := Counter(test.kind for test in tests if test.verdict):
        tally = ", ".join(f"{verdicts[v]} {v}" for v in (*Verdict, DISPUTED) if verdicts[v])
        screen.line(f"Generated tests: {tally}" + (" (-v shows all)" if is_partial else ""))


def show_target(
    screen: Screen, target: TargetResult, root: Path, fail_on: Sequence[str] = (), *, verbose: bool
) -> None:
    def most(limit: int) -> slice:
        return slice(None if verbose else limit)

    if target.id == PROJECT.id:
        return comparison.show(screen, target, root, fail_on, verbose=verbose)
    groups = _groups(target)
    screen.heading("-", target.id)
    if target.is_in_doubt:  # Nothing below is worth much then.
        screen.paragraph(advice_on(target).why, red=True)
    screen.paragraph(what_ran(target))
    if groups and target.tests:
        _show_groups(screen, target, groups[most(_MOST_GROUPS)], groups)
    for difference in target.differences[most(_MOST_INPUTS)]:
        screen.paragraph(describe_difference(difference), "  ")

    found = findings_of(Result([target]), fail_on)
    shown = found if verbose else _fair_share(found, _MOST_FINDINGS, fail_on)
    if shown:
        screen.line()
    for finding in shown:
        _show_finding(screen, finding, target.tests, root)
    for line in lineage.lines(target, verbose=verbose):
        screen.line(line)
    if verbose and groups and target.tests:
        screen.line()
        for line in grid.lines(target, groups):
            screen.line(line)

    screen.line()
    _show_tally(screen, target.tests, is_partial=shown != found)
    notes = [f"Not run: {c.problem}" for c in target.candidates if c.problem] + target.notes
    for note in notes[most(_MOST_NOTES)]:
        screen.paragraph(note, yellow=True)
    if hidden := len(notes) - len(notes[most(_MOST_NOTES)]):
        screen.line(f"{count(hidden, 'more note')} (-v shows all)", yellow=True)
    _show_next(screen, target, shown, root)


def _groups(target: TargetResult) -> list[list[RankedCandidate]]:
    groups = defaultdict(list)
    for candidate in target.candidates:
        if not candidate.problem:
            groups[candidate.group].append(candidate)
    return [sorted(group, key=lambda c: c.name != CURRENT) for group in groups.values()]


def _show_groups(
    screen: Screen,
    target: TargetResult,
    shown: list[list[RankedCandidate]],
    groups: list[list[RankedCandidate]],
) -> None:
    shown = shown + [g for g in groups if g[0].name == CURRENT and g not in shown]
    names = told_apart([some([candidate.name for candidate in group]) for group in shown], 40)
    width = max(map(len, ["candidates", *names]))
    top = target.matrix[groups[0][0].name]
    screen.line()
    screen.line(f"  rank  {'candidates':{width}}  {'passes':>7}  fails where the first passes")
    for group, label in zip(shown, names, strict=True):
        row = target.matrix[group[0].name]
        lost = [
            (not test.anchor, grid.short_name(test) + (" (anchor)" if test.anchor else ""))
            for test, ours, theirs in zip(target.tests, row, top, strict=True)
            if theirs is Outcome.PASSED and ours is not Outcome.PASSED
        ]
        passes = f"{row.count(Outcome.PASSED)}/{len(row)}"
        separating = some([shortened(name, 40) for _, name in sorted(lost)], 2)
        line = f"  {group[0].rank:>4}  {label:{width}}  {passes:>7}  {separating}"
        screen.line(
            line.rstrip(), green=group[0].rank == 1 and bool(target.best) and not target.is_in_doubt
        )
    if hidden := len(groups) - len(shown):
        screen.line(f"        and {count(hidden, 'more group')}")
    if target.differences:
        screen.line()


def _fair_share(found: list[Finding], limit: int, fail_on: Sequence[str]) -> list[Finding]:
    """Return all that fail the gate, and some of each kind, so that no kind hides another."""
    seen, turns = Counter[str](), []
    for finding in found:
        turns.append(seen[finding.kind])
        seen[finding.kind] += 1
    chosen = sorted(range(len(found)), key=turns.__getitem__)[:limit]
    return [finding for i, finding in enumerate(found) if i in chosen or finding.fails(fail_on)]


def _show_finding(screen: Screen, finding: Finding, tests: list[JudgedTest], root: Path) -> None:
    test = next(test for test in tests if test.id == finding.test)
    place, is_bug = f"{from_cwd(root, finding.path)}:{finding.line}", finding.kind == "possible-bug"
    screen.line(f"{finding.kind}: {place} {grid.short_name(test)}", red=is_bug, yellow=not is_bug)
    if test.statement:
        screen.line(f"    > {shortened(test.statement, 120)}")
    if test.failure and test.failure not in finding.reason:
        screen.line(f"    E {shortened(test.failure, 120)}  (on {test.failure_on})")
    screen.paragraph(finding.reason, "    ")


def _show_next(screen: Screen, target: TargetResult, shown: list[Finding], root: Path) -> None:
    advice = advice_on(target)
    is_good = advice.kind in (BETTER, KEEP)
    text = advice.headline if target.is_in_doubt else advice.text
    screen.paragraph(text, green=is_good, yellow=not is_good)
    tests = (test for finding in shown for test in target.tests if test.id == finding.test)
    if test := next((test for test in tests if test.failure_on), None):
        test_id = from_cwd(root, test.path) + test.id.removeprefix(test.path)
        flags = [f"--aces-candidate={test.failure_on}"]
        if not test.path.startswith(".aces/"):
            flags.append(f"--aces-target={target.id}")
        advice.commands["Reproduce"] = command("pytest", *flags, test_id)
    screen.commands(advice.commands)
