"""The summary after a run, and ``aces show``. A target fits one screen unless asked for more."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from pytest_aces.core.advice import (
    advised,
    lone_current,
    lost_anchors,
    none_looks_right,
    what_it_fixes,
)
from pytest_aces.core.findings import DISPUTED
from pytest_aces.core.matrix import CURRENT, Outcome
from pytest_aces.core.result import (
    JudgedTest,
    RankedCandidate,
    Result,
    TargetResult,
    Verdict,
)
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import command, containment_notes, count, shortened, some
from pytest_aces.reports import change, comparison, grid, lineage
from pytest_aces.reports.screen import Screen, from_cwd
from pytest_aces.reports.wording import describe_difference, what_ran

_MOST_GROUPS, _MOST_INPUTS, _MOST_FINDINGS, _MOST_NOTES = 5, 2, 4, 4
_MOST_AUDITED = 10
_FINDINGS: dict[str, str] = {
    Verdict.POSSIBLE_BUG: "red",
    Verdict.SUSPICIOUS: "yellow",
    DISPUTED: "yellow",
    Verdict.VACUOUS: "yellow",
    Verdict.FLAKY: "yellow",
    Verdict.BROKEN: "yellow",
}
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
    screen: Screen,
    result: Result,
    root: Path,
    *,
    verbose: bool,
    gate: Sequence[str],
    audience: change.Audience,
) -> None:
    screen.heading("=", "aces")
    is_check = bool(result.change or result.mutants)
    if not (result.targets or result.problems or result.notes or is_check):
        for line in _NO_POOLS.splitlines():
            screen.line(line)
    audited = [target for target in result.targets if is_only_audited(target)]
    for target in result.targets:
        if not is_only_audited(target):
            show_target(screen, target, root, verbose=verbose)
    if is_check:
        own = Result(audited, findings=result.findings)
        change.show(screen, result, own, root, audience, verbose=verbose)
    else:
        if audited:
            show_audit(screen, audited, root, verbose=verbose)
        others = [finding for finding in result.findings if not finding.patch]
        change.show_findings(screen, others, root, audience.failing_kinds, verbose=verbose)
    if (result.targets or is_check) and (result.notes or result.problems or verbose or gate):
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
    if gate:
        screen.line(
            f"The run fails because of --aces-fail-on: {', '.join(gate)}.", red=True, bold=True
        )


def is_only_audited(target: TargetResult) -> bool:
    """Tell whether it has untrusted tests in the user's suite, and nothing to compare the code
    with.
    """
    generated = [test.path for test in target.tests if not test.anchor]
    has_pool = any(path.startswith(".aces/") for path in generated)
    return [c.name for c in target.candidates] == [CURRENT] and bool(generated) and not has_pool


def show_audit(screen: Screen, targets: list[TargetResult], root: Path, *, verbose: bool) -> None:
    """Show many audited targets as one list, since there is no ranking for any."""
    tests = [test for target in targets for test in target.tests if not test.anchor]
    findings = sorted((t for t in tests if t.kind in _FINDINGS), key=lambda t: (t.path, t.line))
    screen.heading(
        "-", f"{count(len(tests), 'generated test')} of {count(len(targets), 'function')}"
    )
    shown = findings if verbose else _fair_share(findings, _MOST_AUDITED)
    for test in shown:
        _show_finding(screen, test, root)
    if shown:
        screen.line()
    _show_tally(screen, tests, is_partial=shown != findings)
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


def show_target(screen: Screen, target: TargetResult, root: Path, *, verbose: bool) -> None:
    def most(limit: int) -> slice:
        return slice(None if verbose else limit)

    if target.id == PROJECT.id:
        return comparison.show(screen, target, root, verbose=verbose)
    groups = _groups(target)
    screen.heading("-", target.id)
    if doubt := none_looks_right(target):
        screen.paragraph(doubt, red=True)
    screen.paragraph(what_ran(target))
    if lone := _doubt_about_current(target):
        screen.paragraph(lone, red=True)
    if groups and target.tests:
        _show_groups(screen, target, groups[most(_MOST_GROUPS)], groups)
    for difference in target.differences[most(_MOST_INPUTS)]:
        screen.paragraph(describe_difference(difference), "  ")

    findings = [test for kind in _FINDINGS for test in target.tests if test.kind == kind]
    shown = findings if verbose else _fair_share(findings, _MOST_FINDINGS)
    if shown:
        screen.line()
    for test in shown:
        _show_finding(screen, test, root)
    for line in lineage.lines(target, verbose=verbose):
        screen.line(line)
    if verbose and groups and target.tests:
        screen.line()
        for line in grid.lines(target, groups):
            screen.line(line)

    screen.line()
    _show_tally(screen, target.tests, is_partial=shown != findings)
    notes = [f"Not run: {c.problem}" for c in target.candidates if c.problem] + target.notes
    for note in notes[most(_MOST_NOTES)]:
        screen.paragraph(note, yellow=True)
    if hidden := len(notes) - len(notes[most(_MOST_NOTES)]):
        screen.line(f"{count(hidden, 'more note')} (-v shows all)", yellow=True)
    _show_next(screen, target, shown, root)


def _doubt_about_current(target: TargetResult) -> str | None:
    """Say what speaks against ``current``, unless another candidate's fix says the same."""
    return lone_current(target) if target.best in (None, CURRENT) else None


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
    names = [shortened(some([candidate.name for candidate in group]), 40) for group in shown]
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


def _fair_share(findings: list[JudgedTest], limit: int) -> list[JudgedTest]:
    """Return some of each verdict, so that many of one kind do not hide another."""
    seen: Counter[str] = Counter()
    turns = {}
    for test in findings:
        turns[test.id] = seen[test.kind]
        seen[test.kind] += 1
    chosen = {test.id for test in sorted(findings, key=lambda test: turns[test.id])[:limit]}
    return [test for test in findings if test.id in chosen]


def _show_finding(screen: Screen, test: JudgedTest, root: Path) -> None:
    place = f"{from_cwd(root, test.path)}:{test.failure_line or test.line}"
    screen.line(f"{test.kind}: {place} {grid.short_name(test)}", **{_FINDINGS[test.kind]: True})
    if test.statement:
        screen.line(f"    > {shortened(test.statement, 120)}")
    if test.failure and test.failure not in test.reason:
        screen.line(f"    E {shortened(test.failure, 120)}  (on {test.failure_on})")
    screen.paragraph(test.reason, "    ")


def _show_next(
    screen: Screen, target: TargetResult, findings: list[JudgedTest], root: Path
) -> None:
    steps = []
    if is_in_doubt := bool(_doubt_about_current(target)):
        screen.line("The tests prefer no other candidate, but current may be wrong.", yellow=True)
    elif target.is_in_doubt:
        screen.line("No candidate is recommended.", yellow=True)
    elif target.best == CURRENT and len(target.candidates) > 1:
        screen.line("No change: current is in first place.", green=True)
    elif target.best and target.best != CURRENT:
        screen.paragraph(what_it_fixes(target, target.best) or "")
        steps.append(("See the best:", command("aces", "show", target.id, target.best)))
        if target.best in advised(target):
            steps.append(("Take it:", command("aces", "apply", target.id, target.best)))
        else:
            lost = some(list(map(grid.short_name, lost_anchors(target, target.best))))
            screen.paragraph(f"But it fails {lost}, which passes today.", yellow=True)
    is_unsettled = (
        is_in_doubt
        or target.is_in_doubt
        or any(test.verdict is Verdict.UNDECIDED for test in target.tests)
    )
    if len(target.candidates) > 1 and target.tests and (target.best is None or is_unsettled):
        steps.append(("Settle it:", command("aces", "review", target.id)))
    if target.is_in_doubt or (not steps and (target.best is None or len(target.candidates) < 2)):
        steps.append(("Get more evidence:", command("aces", "generate", target.id)))
    if test := next((test for test in findings if test.failure_on), None):
        test_id = from_cwd(root, test.path) + test.id.removeprefix(test.path)
        flags = [f"--aces-candidate={test.failure_on}"]
        if not test.path.startswith(".aces/"):
            flags.append(f"--aces-target={target.id}")
        steps.append(("Reproduce:", command("pytest", *flags, test_id)))
    for label, text in steps:
        screen.line(f"{label:{max(len(label) for label, _ in steps)}} {text}", bold=True)
