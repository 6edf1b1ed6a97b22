"""Find the code that can be broken with no test noticing, and choose what to show."""

from __future__ import annotations

import ast
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from pytest_aces.check.mutants import (
    Mutant,
    Site,
    mutants_at,
    never_run,
    sites,
    undoings,
)
from pytest_aces.check.reach import Reach
from pytest_aces.check.scopes import Scope
from pytest_aces.check.suggestions import Search
from pytest_aces.check.trials import TURNS_IN_A_PROCESS, Trials
from pytest_aces.core.findings import GAP, Finding
from pytest_aces.core.source.python_file import Function, is_docstring, statements_within
from pytest_aces.core.target import Target
from pytest_aces.core.wording import count
from pytest_aces.execution.engine import Engine

_MOST_IN_A_FUNCTION = 3
#: Of one function's mutants. The number of workers must not decide which are tried.
_AT_A_TIME = 8
#: Under the default budget, the functions in which a test to suggest is looked for.
_MOST_SEARCHES = 10
#: Most such survivors behave as the code does, so it takes an input on which they differ.
_OFTEN_HARMLESS = ("undo", "loop", "guard", "operand", "argument", "clean-up", "tuning")
#: These may be harmless, and probably are if a search has found no such input.
_SOMETIMES_HARMLESS = ("boundary", "constant", "call")

Suggest = Callable[[Sequence[Mutant]], Search]


def find_gaps(
    engine: Engine, scopes: Sequence[Scope], trials: Trials, suggest: Suggest, most: int | None
) -> list[Finding]:
    """Return the gaps, first those with a suggested test. ``most`` limits the mutants."""
    reach = trials.reach
    unrun: list[Finding] = []
    by_function: dict[Target, list[Mutant]] = defaultdict(list)
    for scope in scopes:
        found = sites(scope.source, scope.trusted)
        trials.counts.skipped += _skipped(scope, found)
        unrun += _never_run(scope, found, reach, is_partial=engine.is_partial)
        idle = {site.node for site in found if not reach.has_run(site)}
        for mutant in _mutants(scope, list(filter(reach.can_judge, found))):
            # To cut off code that never runs would show the same gap twice.
            if mutant.mutation.cuts_off not in idle:
                by_function[mutant.site.target].append(mutant)
    for group in by_function.values():
        group.sort(key=lambda mutant: mutant.mutation.operator == "tuning")
    survivors = _survivors(engine, list(by_function.values()), trials, most)

    engine.stage("looking for tests that would catch the survivors")
    groups = list(filter(None, ([m for m in g if m in survivors] for g in by_function.values())))
    searches = engine.map(suggest, groups if most is None else groups[:_MOST_SEARCHES])
    searches += [Search() for _ in groups[len(searches) :]]
    gaps = engine.map(lambda pair: _best(*pair, trials), zip(groups, searches, strict=True))
    findings = [*unrun, *itertools.chain.from_iterable(gaps)]
    return sorted(findings, key=lambda gap: not gap.suggestion)


def _survivors(
    engine: Engine, groups: list[list[Mutant]], trials: Trials, most: int | None
) -> set[Mutant]:
    """Try each function's mutants, a few at a time, until it has all the gaps that are shown.

    The functions take turns, so that a budget which runs out has been spent on each.
    """
    total, found = sum(map(len, groups)), set[Mutant]()
    room = total if most is None else most
    engine.stage(f"trying up to {count(min(total, room), 'mutant')}")
    for start in range(0, max(map(len, groups), default=0), _AT_A_TIME):
        groups = [group for group in groups if not _has_enough(found.intersection(group))]
        turns = itertools.zip_longest(*(group[start : start + _AT_A_TIME] for group in groups))
        due = list(filter(None, itertools.chain.from_iterable(turns)))
        trials.counts.left += len(due[room:])
        due, room = due[:room], max(room - len(due), 0)
        # In portions, so that a limit in seconds leaves time to confirm some survivors.
        size = TURNS_IN_A_PROCESS * engine.workers
        for portion in (due[first : first + size] for first in range(0, len(due), size)):
            trials.sift(portion)
            found.update(itertools.compress(portion, engine.map(trials.survives, portion)))
    return found


def _has_enough(survivors: set[Mutant]) -> bool:
    doubtful = _OFTEN_HARMLESS + _SOMETIMES_HARMLESS
    lines = {m.mutation.line for m in survivors if m.mutation.operator not in doubtful}
    return len(lines) >= _MOST_IN_A_FUNCTION


def _skipped(scope: Scope, found: list[Site]) -> int:
    """Count the wanted statements of functions that get no mutants, as logging does not."""
    worthy = {site.node for site in found}
    within = statements_within(
        [node for nodes in scope.source.functions.values() for node in nodes]
    )
    acting = (node for node in within if not (isinstance(node, ast.Pass) or is_docstring(node)))
    return sum(node.lineno in scope.lines and node not in worthy for node in acting)


def _mutants(scope: Scope, reached: list[Site]) -> Iterator[Mutant]:
    for site in reached:
        if not scope.lines.isdisjoint(range(site.node.lineno, (site.node.end_lineno or 0) + 1)):
            yield from mutants_at(site, scope.lines.__contains__)
    if scope.old:
        altered = [site for site in reached if site.key in scope.altered]
        yield from undoings(scope.source, scope.old, altered)


def _never_run(
    scope: Scope, found: list[Site], reach: Reach, *, is_partial: bool
) -> Iterator[Finding]:
    """Yield a gap for each block that never runs, or one for a file that is never imported."""
    blocks: list[list[Site]] = []
    for site in found:
        if site.key and not reach.has_run(site):
            head = blocks[-1][0] if blocks else site
            is_inside = blocks and site.node.lineno <= (head.block[-1].end_lineno or 0)
            if is_inside and head.qualname == site.qualname:
                blocks[-1].append(site)
            else:
                blocks.append([site])
    none = "No selected test" if is_partial else "No test"
    but = ", unless it is one that we could not run" if reach.unseen else ""
    for block in blocks:
        body = [site for site in block if site.key != site.target.id]
        spans = (range(s.node.lineno, (s.node.end_lineno or 0) + 1) for s in body)
        if any(not scope.lines.isdisjoint(span) for span in spans):
            is_whole = isinstance(block[0].node, Function) and block[0] is not body[0]
            what = block[0].qualname if is_whole else _lines(body[0].node, body[-1].node)
            if reach.may_run_elsewhere(body[0]):
                continue
            if not reach.is_imported(scope.source.name):
                yield _gap(never_run(body[0]), f"{none} imports {scope.source.name}{but}.")
                return
            yield _gap(never_run(body[0]), f"{none} runs {what}{but}.")


def _lines(first: ast.stmt, last: ast.stmt) -> str:
    end = max(first.end_lineno or 0, last.end_lineno or 0)
    return "this line" if end == first.lineno else f"lines {first.lineno} to {end}"


def _best(survivors: list[Mutant], search: Search, trials: Trials) -> list[Finding]:
    suggestions, reach = search.found, trials.reach
    by_line: dict[int, Finding] = {}
    for mutant in sorted(survivors, key=lambda mutant: mutant not in suggestions):
        suggestion = suggestions.get(mutant)
        if mutant.mutation.line in by_line or len(by_line) == _MOST_IN_A_FUNCTION:
            continue
        harmless = _OFTEN_HARMLESS + (_SOMETIMES_HARMLESS if mutant in search.alike else ())
        tests = len(reach.tests(mutant.site))
        if not tests or (not suggestion and mutant.mutation.operator in harmless):
            continue
        if not trials.confirms(mutant):
            continue
        reason = "The one test that can reach this code passes"
        reason = reason if tests == 1 else f"The {tests} tests that can reach this code pass"
        reason += " with the edit below."
        gap = by_line[mutant.mutation.line] = _gap(mutant, reason)
        if suggestion:
            gap.reason += f" {suggestion.difference}"
            gap.suggestion, gap.suggestion_path = suggestion.source, suggestion.path
        elif mutant in search.agreeing:
            gap.reason += " A short search found no input on which it differs. It may be harmless."
        else:
            gap.reason += " No test could be suggested for it."
    return list(by_line.values())


def _gap(mutant: Mutant, reason: str) -> Finding:
    return finding_at(mutant, GAP, reason, diff=mutant.diff)


def finding_at(mutant: Mutant, kind: str, reason: str, diff: str | None = None) -> Finding:
    source, line = mutant.site.source, mutant.mutation.line
    finding = Finding(kind, None, source.name, line, reason, targets=[mutant.site.target.id])
    finding.mutant, finding.code = diff, source.lines[line - 1].strip()
    return finding
