"""Search for the tests that would close a check's gaps, and that show what its change alters."""

from __future__ import annotations

import ast
import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple

from pytest_aces.check.behaviour import Behaviour
from pytest_aces.check.changed_code import functions_naming
from pytest_aces.check.mutants import Mutant, Site
from pytest_aces.check.pairing import Tests
from pytest_aces.check.trials import Budget, Trials
from pytest_aces.core.source import names
from pytest_aces.core.source.diffs import diff_lines
from pytest_aces.core.source.python_file import header
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.witnesses import sketches
from pytest_aces.witnesses.bench import Bench, Group, Rival
from pytest_aces.witnesses.contrasts import Contrast
from pytest_aces.witnesses.search import Inquiry, follow, search, verify
from pytest_aces.witnesses.sources import Sources
from pytest_aces.witnesses.variations import constants_in, in_turn

#: The functions that are searched at a time, which under the default budget is all that are.
MOST_FUNCTIONS = 12
#: Of one function's survivors: those that are searched, in general and with costly sketches.
_MOST_RIVALS, _MOST_COSTLY_RIVALS = 12, 4
#: Of the survivors that need a process of their own, in general and in an application.
_MOST_APART, _MOST_APART_IN_AN_APPLICATION = 10, 3
#: The lines of one function that get a test.
MOST_LINES = 3
#: A rival has been searched well once it has agreed with the code on this many inputs.
MANY_INPUTS = 20
#: Where a process is quick to start, these sketches go first. Most rivals need no more.
_FIRST = 20


class Wish(NamedTuple):
    """A function for which no search has found a lifelike witness."""

    target: Target
    #: For each of its rivals, the diff that leads there from the code.
    edits: Sequence[str]
    #: One of the project's tests that runs it, with its imports, or nothing.
    example: str


#: Has a model write tests, and returns the statements of each reply.
Author = Callable[[Sequence[Wish]], Sequence[Sequence[ast.stmt]]]


class Witnessing:
    def __init__(
        self,
        engine: Engine,
        tests: Tests,
        trials: Trials,
        behaviour: Behaviour | None,
        *,
        may_vary: bool,
    ) -> None:
        self._tests, self._trials, self._behaviour = tests, trials, behaviour
        self._bench = Bench(engine, tests.version)
        self._sources = Sources(engine, tests.report, tests.reader, may_vary=may_vary)
        is_large = self._sources.is_application
        self._apart_left = _MOST_APART_IN_AN_APPLICATION if is_large else _MOST_APART
        #: What was asked about each mutant, and about each function against the base.
        self.of_mutants: dict[Mutant, Inquiry] = {}
        self.of_changes: dict[Target, Inquiry] = {}

    def run(
        self,
        survivors: Mapping[Target, Sequence[Mutant]],
        budget: Budget,
        author: Author | None,
        *,
        is_limited: bool,
    ) -> None:
        altered = self._behaviour.targets if self._behaviour else []
        targets = list(dict.fromkeys(in_turn([altered, survivors])))
        for start in range(0, MOST_FUNCTIONS if is_limited else len(targets), MOST_FUNCTIONS):
            if budget.is_spent():
                break
            portion = targets[start : start + MOST_FUNCTIONS]
            inquiries = {target: self._ask(target, survivors.get(target, ())) for target in portion}
            self._search(inquiries, budget)
            if author:
                self._consult(author, inquiries)
            base = self._behaviour.base_for(portion) if self._behaviour else None
            verify(self._bench, list(self._to_verify(portion, survivors)), base)

    def _search(self, inquiries: Mapping[Target, Sequence[Inquiry]], budget: Budget) -> None:
        """Search in rounds. An application is slow to start, and gets only one."""
        every = list(itertools.chain(*inquiries.values()))
        search(self._bench, every, slice(None if self._sources.is_application else _FIRST))
        if self._sources.is_application or budget.is_spent():
            return
        search(self._bench, [inquiry for inquiry in every if not inquiry.best], slice(_FIRST, None))
        # A mutant that has agreed on many inputs is probably harmless. The base may not be.
        due = [i for i in every if not i.best and (i.rival.is_real or i.agreeing < MANY_INPUTS)]
        for some in filter(None, ([i for i in own if i in due] for own in inquiries.values())):
            follow(some)
        search(self._bench, [] if budget.is_spent() else due)

    def _ask(self, target: Target, mutants: Sequence[Mutant]) -> list[Inquiry]:
        reach, behaviour = self._trials.reach, self._behaviour
        is_altered = behaviour is not None and target in behaviour.targets
        sites = [mutant.site for mutant in mutants] + self._whole(target)
        tests = list(dict.fromkeys(in_turn(reach.direct(site) for site in sites)))
        constants = behaviour.constants(target) if behaviour and is_altered else []
        constants = list(dict.fromkeys([*constants, *_constants(sites)]))[:10]
        group = self._sources.group(self._way_in(sites[0]), tests, constants)

        found: dict[Mutant, Inquiry] = {}
        by_line = defaultdict(list)
        for mutant in mutants:
            by_line[mutant.mutation.line].append(mutant)
        for mutant in sorted(
            in_turn(by_line.values()), key=lambda m: m.mutation.operator != "undo"
        ):
            can_swap = self._trials.can_take_turns(mutant) and not reach.may_be_cached(mutant.site)
            has_room = len(found) < (_MOST_COSTLY_RIVALS if group.costly else _MOST_RIVALS)
            if has_room and group.sketches and (can_swap or self._apart_left):
                self._apart_left -= not can_swap
                is_old, lines = mutant.mutation.operator == "undo", _lines_of(mutant)
                rival = Rival(mutant.overlay, mutant.swap if can_swap else None, is_old, lines)
                is_wanted = _reaching(reach.direct(mutant.site), group)
                found[mutant] = Inquiry(rival, group, is_wanted, _is_worth_pinning, lines=lines)
        self.of_mutants |= found
        if behaviour and is_altered:
            self.of_changes[target] = behaviour.inquiry(target, group, found)
            return [*found.values(), self.of_changes[target]]
        return list(found.values())

    def _whole(self, target: Target) -> list[Site]:
        source = self._tests.version.source(target.path)
        nodes = source.definitions(target.parts) if source and target.qualname else []
        return [Site(source, node, target.qualname, target.id, []) for node in nodes[-1:] if source]

    def _way_in(self, site: Site) -> Target:
        """Return its function, or for a constant a function that uses it."""
        users = [] if site.qualname else functions_naming(site.source, names.bound(site.node))
        return Target.from_id(users[0]) if users else site.target

    def _consult(self, author: Author, inquiries: Mapping[Target, Sequence[Inquiry]]) -> None:
        """Have a model write tests where nothing lifelike was found, and try them as sketches."""
        dull = (
            [i for i in some if all(c.is_degenerate for c in i.best)] for some in inquiries.values()
        )
        left = {target: some for target, some in zip(inquiries, dull, strict=True) if some}
        wishes = [self._wish(target, some) for target, some in left.items()]
        for (target, some), reply in zip(left.items(), author(wishes), strict=True):
            group, source = some[0].group, self._tests.version.source(target.path)
            frames = (sketch.frame for sketch in group.sketches if sketch.origin)
            frame = next(frames, None) or self._sources.frame(target, [])
            frame = dataclasses.replace(frame, decorators=(), parameters=(), is_async=False)
            assert source
            # A reply may bring its own version of the code, which is not what we want to try.
            own = [
                s
                for s in reply
                if not (hasattr(s, "body") and names.bound(s) & names.bound(*source.tree.body))
            ]
            made = [self._sources.imported(s, source) for s in sketches.of_code(own, frame)][:10]
            for inquiry in some:
                inquiry.group = group._replace(sketches=made, costly=made if group.costly else ())
        search(self._bench, list(itertools.chain(*left.values())))

    def _wish(self, target: Target, inquiries: Sequence[Inquiry]) -> Wish:
        edits = [mutant.diff for mutant, one in self.of_mutants.items() if one in inquiries]
        if self._behaviour and self.of_changes.get(target) in inquiries:
            old, new = self._behaviour.texts(target)
            edits.append("\n".join(diff_lines(new, old, target.path)))
        origins = (sketch.origin for sketch in inquiries[0].group.sketches if sketch.origin)
        origin = next(origins, None)
        return Wish(target, edits, self._tests.reader.of(origin) if origin else "")

    def _to_verify(
        self, targets: Sequence[Target], survivors: Mapping[Target, Sequence[Mutant]]
    ) -> Iterator[Inquiry]:
        """Yield the inquiries whose witnesses would be shown."""
        for target in targets:
            change = self.of_changes.get(target)
            yield from [change] if change else []
            by_line: dict[int, Inquiry] = {}
            for mutant in survivors.get(target, ()):
                is_told = mutant.mutation.operator == "undo" and change and change.best
                if (inquiry := self.of_mutants.get(mutant)) and inquiry.best and not is_told:
                    by_line.setdefault(mutant.mutation.line, inquiry)
            yield from list(by_line.values())[:MOST_LINES]


def _lines_of(mutant: Mutant) -> range:
    """Return the lines that a sketch has to run, to meet a fault inside a function's body."""
    node, line = mutant.site.node, mutant.mutation.line
    if mutant.mutation.operator == "undo" or not mutant.swap:
        return range(0)
    ends = (getattr(part, "end_lineno", 0) for part in header(node))
    return range(min(node.lineno, line), max(line, *ends, 0) + 1)


def _is_worth_pinning(contrast: Contrast) -> bool:
    return not contrast.ours.is_crash


def _reaching(tests: Sequence[str], group: Group) -> Callable[[sketches.Sketch], bool]:
    """Return what spares a mutant the costly sketches of tests that do not get to it."""
    return lambda sketch: sketch not in group.costly or not tests or sketch.origin in ("", *tests)


def _constants(sites: Sequence[Site]) -> list[object]:
    """Return the constants of these statements and of the conditions around them, also by name."""
    parts = [part for site in sites for part in header(site.node)]
    for site in sites[-1:]:
        branches = (n for n in ast.walk(site.node) if isinstance(n, ast.If | ast.While | ast.IfExp))
        parts += (branch.test for branch in branches)
    named = names.assignments_for(sites[0].source.tree.body, *parts)
    return constants_in(*parts, *named)
