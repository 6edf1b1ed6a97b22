"""Find the code that can be broken with no test noticing, and choose what to show."""

from __future__ import annotations

import ast
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_aces.check.behaviour import Behaviour
from pytest_aces.check.mutants import (
    Mutant,
    Site,
    mutants_at,
    never_run,
    sites,
    undecorated,
    undoings,
)
from pytest_aces.check.reach import Reach
from pytest_aces.check.scopes import Scope
from pytest_aces.check.trials import TURNS_IN_A_PROCESS, Trials
from pytest_aces.check.witnessing import MANY_INPUTS, MOST_LINES
from pytest_aces.core.findings import GAP, Finding
from pytest_aces.core.result import Survivor
from pytest_aces.core.source.python_file import Function, is_docstring, statements_within
from pytest_aces.core.target import Target
from pytest_aces.core.wording import count
from pytest_aces.execution.engine import Engine
from pytest_aces.witnesses.search import Inquiry, Witness
from pytest_aces.witnesses.wording import outcomes_of, subject_of

#: Of one function's mutants. The number of workers must not decide which are tried.
_AT_A_TIME = 8
#: Under the default budget. One that survives has to meet the whole suite.
_MOST_DECORATORS = 2
#: Most such survivors behave as the code does, so it takes an input on which they differ.
_OFTEN_HARMLESS = ("undo", "loop", "guard", "operand", "argument", "clean-up", "tuning")
#: These do so quite often.
_SOMETIMES_HARMLESS = ("boundary", "constant", "call")


class Unnoticed(NamedTuple):
    #: By function: the mutants that no test has noticed,
    mutants: dict[Target, list[Mutant]]
    #: and why that is so for those among them that stand for code which never runs.
    unrun: dict[Mutant, str]


def try_mutants(
    engine: Engine, scopes: Sequence[Scope], trials: Trials, most: int | None
) -> Unnoticed:
    """Put faults into these lines, and see which get through. ``most`` limits the mutants."""
    reach, unrun, bare = trials.reach, dict[Mutant, str](), list[Mutant]()
    by_function: dict[Target, list[Mutant]] = defaultdict(list)
    for scope in scopes:
        found = sites(scope.source, scope.trusted)
        trials.counts.skipped += _skipped(scope, found)
        unrun.update(_never_run(scope, found, reach, is_partial=engine.is_partial))
        idle = {site.node for site in found if not reach.has_run(site)}
        reached = list(filter(reach.can_judge, found))
        bare += (m for site in reached for m in undecorated(site) if m.mutation.line in scope.lines)
        for mutant in _mutants(scope, reached):
            # To cut off code that never runs would show the same gap twice.
            if mutant.mutation.cuts_off not in idle:
                by_function[mutant.site.target].append(mutant)
    for mutant in bare if most is None else bare[:_MOST_DECORATORS]:
        by_function[mutant.site.target].insert(0, mutant)
    for group in by_function.values():
        # Whether an undoing survives tells whether the change's tests pin that part.
        group.sort(key=lambda m: (m.mutation.operator != "undo", m.mutation.operator == "tuning"))
    survivors = _survivors(engine, list(by_function.values()), trials, most)
    left = {t: some for t, g in by_function.items() if (some := [m for m in g if m in survivors])}
    for mutant in unrun:
        left.setdefault(mutant.site.target, []).append(mutant)
    return Unnoticed(left, unrun)


class Gaps:
    """Chooses the survivors to show. ``asked`` has what the search found of them."""

    def __init__(
        self, trials: Trials, asked: Mapping[Mutant, Inquiry], behaviour: Behaviour | None
    ) -> None:
        self._trials, self._asked, self._behaviour = trials, asked, behaviour
        self._searched = {m.site.target for m, one in asked.items() if one.agreeing >= MANY_INPUTS}

    def findings(
        self, engine: Engine, unnoticed: Unnoticed, taken: Collection[str]
    ) -> dict[Mutant, Finding]:
        """Return the gaps, first those with a test. ``taken`` has the places of other findings."""
        groups = ([m for m in g if m not in unnoticed.unrun] for g in unnoticed.mutants.values())
        reasons = dict(unnoticed.unrun)
        for chosen in engine.map(lambda group: self._best(group, taken), groups):
            reasons |= chosen
        gaps = {mutant: self._gap(mutant, reason, taken) for mutant, reason in reasons.items()}
        return dict(
            sorted(gaps.items(), key=lambda p: (not p[1].suggestion, p[0] in unnoticed.unrun))
        )

    def survivors(self, unnoticed: Unnoticed, shown: Collection[Mutant]) -> Iterator[Survivor]:
        for mutant in itertools.chain(*unnoticed.mutants.values()):
            if mutant not in unnoticed.unrun and not self._trials.is_caught(mutant):
                asked, (target, line) = (
                    self._asked.get(mutant),
                    (mutant.site.target, mutant.mutation.line),
                )
                apart, alike = (len(asked.contrasts), asked.agreeing) if asked else (0, 0)
                yield Survivor(
                    target.id, line, mutant.diff, mutant in shown, apart + alike, apart > 0
                )

    def _best(self, survivors: list[Mutant], taken: Collection[str]) -> dict[Mutant, str]:
        found: dict[Mutant, str] = {}
        for mutant in sorted(survivors, key=lambda mutant: not self._witness(mutant)):
            lines, witness = {other.mutation.line for other in found}, self._witness(mutant)
            if mutant.mutation.line in lines or len(lines) == MOST_LINES or _place(mutant) in taken:
                continue
            tests = len(self._trials.reach.tests(mutant.site))
            if not (
                tests and (witness or self._is_telling(mutant)) and self._trials.confirms(mutant)
            ):
                continue
            reason = "The one test that can reach this code passes"
            reason = reason if tests == 1 else f"The {tests} tests that can reach this code pass"
            found[mutant] = f"{reason} with the edit below."
            if witness:
                now, edited = outcomes_of(witness.contrast)
                subject = subject_of(witness.contrast, witness.places)
                found[mutant] += f" {subject} {now} now, and with the edit it {edited}."
            else:
                found[mutant] += " No test could be suggested for it."
        return found

    def _is_telling(self, mutant: Mutant) -> bool:
        """Tell whether a survivor is worth showing, though it has no witness."""
        asked, operator = self._asked.get(mutant), mutant.mutation.operator
        is_passed_over = not asked and mutant.site.target in self._searched
        if operator in _OFTEN_HARMLESS or (is_passed_over and operator in _SOMETIMES_HARMLESS):
            return False
        # What a statement or a decorator is there for may lie where no test of ours has looked.
        acts = operator in ("statement", "decorator") or isinstance(mutant.site.node, ast.Expr)
        return acts or not (asked and asked.agreeing >= MANY_INPUTS and not asked.contrasts)

    def _witness(self, mutant: Mutant) -> Witness | None:
        return self._asked[mutant].witness if mutant in self._asked else None

    def _gap(self, mutant: Mutant, reason: str, taken: Collection[str]) -> Finding:
        gap = finding_at(mutant, GAP, reason, diff=mutant.diff)
        # A place has one suggestion, since that is how aces review is told which to add.
        if (witness := self._witness(mutant)) and gap.place not in taken:
            gap.suggestion, gap.suggestion_path = witness.test, witness.contrast.sketch.frame.path
            gap.reason += self._behaviour.warning(mutant, witness) if self._behaviour else ""
        return gap


def _place(mutant: Mutant) -> str:
    return f"{mutant.site.source.name}:{mutant.mutation.line}"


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
    return len(lines) >= MOST_LINES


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
) -> Iterator[tuple[Mutant, str]]:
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
                yield never_run(body[0]), f"{none} imports {scope.source.name}{but}."
                return
            yield never_run(body[0]), f"{none} runs {what}{but}."


def _lines(first: ast.stmt, last: ast.stmt) -> str:
    end = max(first.end_lineno or 0, last.end_lineno or 0)
    return "this line" if end == first.lineno else f"lines {first.lineno} to {end}"


def finding_at(mutant: Mutant, kind: str, reason: str, diff: str | None = None) -> Finding:
    source, line = mutant.site.source, mutant.mutation.line
    finding = Finding(kind, None, source.name, line, reason, targets=[mutant.site.target.id])
    finding.mutant, finding.code = diff, source.lines[line - 1].strip()
    return finding
