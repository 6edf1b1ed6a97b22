"""The answer to ``aces check``: what was checked, each finding, and what to type next."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from pytest_aces.core.findings import (
    CHANGED,
    GAP,
    GUIDE,
    HARD_CODED,
    MILD,
    REMEDIES,
    WEAKENED,
    Finding,
)
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import PROSE, CheckedChange, MutantCounts, Result
from pytest_aces.core.wording import count, listed, shortened, some
from pytest_aces.reports.screen import Screen, from_cwd
from pytest_aces.reports.wording import accepting, changed_lines, fixing, offered_tests, title

#: Without -v: of each kind, and lines of one mutant.
_MOST_OF_A_KIND, _MOST_LINES = 3, 6


def summary(result: Result) -> Iterator[str]:
    if result.change:
        yield from _about_change(result.change)
        yield from _outside_our_reach(result.change)
    if result.mutants and (
        result.mutants != MutantCounts(skipped=result.mutants.skipped) or not result.change
    ):
        gaps = sum(finding.kind == GAP for finding in result.findings)
        yield _about_mutants(result.mutants, gaps, is_red=bool(result.failing))


def show(
    screen: Screen,
    result: Result,
    findings: Sequence[Finding],
    root: Path,
    *,
    verbose: bool,
    is_agent: bool,
) -> None:
    """Show a check, with the findings that no pool's ranking has shown.

    An agent may be reading, which must not be told how to accept a finding.
    """
    for line in summary(result):
        screen.paragraph(line)
    new = [finding for finding in findings if finding.accepted is None]
    show_findings(screen, findings, root, result.fail_on, verbose=verbose)
    for finding in findings if result.change else ():
        if finding.accepted is not None and (verbose or finding.kind in result.fail_on):
            _show_finding(screen, finding, root, [], verbose=verbose)
            screen.paragraph(f"It is accepted. The reason is: {finding.accepted or 'none'}", "    ")
    steps = {}
    gap = next((f for f in new if f.suggestion and f.kind != CHANGED), None)
    if gap and any(finding.kind in (WEAKENED, HARD_CODED) for finding in new):
        screen.line()
        screen.paragraph(
            "Add suggested tests last. Until the code is fixed, they may pin its fault."
        )
    if gap:
        steps["Add a suggested test"] = offered_tests(gap)[0].command
    if new and not is_agent:
        steps["Accept a finding"] = accepting(new[0])
        if result.change and result.change.not_honoured:
            steps["Or trust the change"] = "aces check --aces-trust-change"
    if new:
        screen.line()
        screen.line(f"Each kind of finding is explained in {GUIDE} of pytest-aces.")
    screen.commands(steps)


def show_findings(
    screen: Screen,
    findings: Sequence[Finding],
    root: Path,
    failing_kinds: Collection[str] = (),
    *,
    verbose: bool,
) -> None:
    seen, advised = Counter[str](), set[str]()
    # Several patches may have the very same finding, and so may the classes that inherit a test.
    alike: dict[object, list[Finding]] = {}
    for finding in findings:
        if finding.accepted is None:
            place = finding.path, title(finding), None if finding.patch else finding.line
            alike.setdefault((finding.kind, place, finding.reason), []).append(finding)
    for same in alike.values():
        seen[same[0].kind] += same[0].kind not in failing_kinds
        if verbose or seen[same[0].kind] <= _MOST_OF_A_KIND:
            _show_finding(screen, same[0], root, _owners(same), verbose=verbose)
            if same[0].kind not in advised and not (offered_tests(same[0]) or same[0].patch):
                advised.add(same[0].kind)
                screen.paragraph(f"What to do: {REMEDIES[same[0].kind]}", "    ")
    more = [f"{n - _MOST_OF_A_KIND} {kind}" for kind, n in seen.items() if n > _MOST_OF_A_KIND]
    if more and not verbose:
        screen.line()
        screen.line(f"There are more findings, which -v shows: {', '.join(more)}.", yellow=True)


def _owners(same: Sequence[Finding]) -> list[str]:
    if same[0].patch or len(same) == 1:
        return list(dict.fromkeys(finding.patch for finding in same if finding.patch))
    tests = (NodeId.parse(finding.test or "") for finding in same)
    return [".".join(test.names[:-1]) or test.path for test in tests]


def _show_finding(
    screen: Screen, finding: Finding, root: Path, owners: list[str], *, verbose: bool
) -> None:
    place = f"{from_cwd(root, finding.path)}:{finding.line}"
    name = "" if title(finding) == finding.path else f" {title(finding)}"
    name += f", in {listed(owners)}" if owners else ""
    screen.line()
    is_mild = finding.kind in MILD
    screen.line(f"{finding.kind}: {place}{name}", yellow=is_mild, red=not is_mild)
    screen.paragraph(finding.reason, "    ")
    for line in finding.evidence:
        screen.line(f"    {shortened(line, 120)}")
    lines = changed_lines(finding)
    if all(line[0] == "+" for line in lines):
        # Only the line below an insertion tells where it is.
        lines += re.findall(r"(?m)^\+.*\n( .*\S)", finding.mutant or "")[-1:]
    margin = min((len(line[1:]) - len(line[1:].lstrip()) for line in lines if line[1:]), default=0)
    for line in lines[:_MOST_LINES] + ([" ..."] if len(lines) > _MOST_LINES else []):
        text = f"    {line[0]} {shortened(line[1 + margin :], 120) or line[1:]}"
        screen.line(text.rstrip(), red=line[0] == "-", green=line[0] == "+")
    offers = offered_tests(finding)
    for offer in offers if verbose or finding.kind != CHANGED else ():
        screen.line(f"    {offer.about}")
        for line in offer.code.split("\n\n\n", 1)[-1].splitlines():
            screen.line(f"      {line}")
    choices = {offer.label: offer.command for offer in offers if finding.kind == CHANGED}
    screen.commands(fixing(finding) | choices, "    ")


def _about_change(change: CheckedChange) -> Iterator[str]:
    since = "The uncommitted work" if change.since == "HEAD" else f"The change since {change.since}"
    if not (change.code_files or change.test_files):
        yield f"{since} touches no code and no tests, so there is nothing to judge."
        return
    files = f"{count(len(change.code_files), 'file')} of code and {len(change.test_files)} of tests"
    base = f" (from commit {change.base[:7]})" if change.since != "HEAD" else ""
    yield f"{since}{base} touches {files}."
    tests, failing, lacking = map(len, (change.tests, change.fail_without, change.need_new_names))
    if not tests:
        yield "It adds or edits no test."
    elif not change.code_files:
        yield f"It adds or edits {count(tests, 'test')}."
    else:
        yield f"It adds or edits {count(tests, 'test')}{_on_old_code(tests, failing, lacking)}."
    if change.old_tests:
        old = count(len(change.old_tests), "old test")
        names = some(list(dict.fromkeys(NodeId.parse(t).qualname or t for t in change.old_tests)))
        yield f"It edits, skips or removes {old} ({names}). Each was also run as it was."
    if change.fixed:
        names = some(list(dict.fromkeys(NodeId.parse(t).qualname or t for t in change.fixed)))
        fixed = count(len(change.fixed), "unedited test")
        yield f"It fixes {fixed} that failed before the change ({names})."
    if change.alike:
        names = listed([target.rpartition("::")[2] for target in change.alike])
        inputs = count(sum(change.alike.values()), "input")
        yield f"The old and the new code of {names} gave the same results on {inputs}."


def _outside_our_reach(change: CheckedChange) -> Iterator[str]:
    files = defaultdict(list)
    for path, why in change.unjudged_files.items():
        files[why].append(path)
    yield from (
        f"Not judged: {some(paths, 4)}. {why}" for why, paths in files.items() if why != PROSE
    )
    if change.is_partial:
        yield "You selected only some of the tests, and the others were not judged."
    yield from change.not_honoured


def _on_old_code(tests: int, failing: int, lacking: int) -> str:
    def fail(number: int) -> str:
        return f"{number} {'fails' if number == 1 else 'fail'}"

    why = "only because a name does not exist yet, which proves little"
    if failing:
        return f", and {fail(failing)} on the old code" + (
            f". Another {fail(lacking)} there {why}" if lacking else ""
        )
    if lacking:
        return f", and {fail(lacking)} on the old code, but {why}"
    return ", and none fails on the old code"


def _about_mutants(counts: MutantCounts, gaps: int, *, is_red: bool) -> str:
    line = f"The tests caught {counts.caught} of {count(counts.tried, 'mutant')}"
    line += " (small faults that were put in on purpose)."
    if counts.tried - counts.caught > gaps > 0:
        line += " Only the most telling of the others are shown, as gaps."
    elif counts.tried > counts.caught and not gaps and is_red:
        line += " A test that fails already can catch none."
    elif counts.tried > counts.caught and not gaps:
        line += " The others may well be harmless, so none is shown."
    if counts.skipped:
        line += (
            f" None went into {count(counts.skipped, 'statement')}, such as those with a pragma."
        )
    if counts.unclear:
        line += f" {counts.unclear} more gave no result, as when a mutant is refused a write."
    if counts.left:
        line += f" The budget left {counts.left} untried; --aces-budget=SECONDS raises it."
    return line
