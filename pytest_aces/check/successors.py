"""What has become of each old test that a change edits, skips or removes."""

from __future__ import annotations

import ast
import functools
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator

from pytest_aces.check.edits import Case, Edit
from pytest_aces.check.pairing import Pairing, Tests
from pytest_aces.core.node_id import NodeId

#: A new test this much like a removed one has taken its place.
_ALIKE = 0.7


class Successors:
    def __init__(self, pairing: Pairing, fails_without: Callable[[str], bool]) -> None:
        """``fails_without`` tells whether a new test fails on the old code."""
        self._pairing, self._fails_without = pairing, fails_without
        self._new = {test: _case(pairing.now, test) for test in pairing.new}
        # A table may have thousands of rows, and an edit may touch them all.
        self._old_values: dict[str, set[str]] = defaultdict(set)
        for test in pairing.old:
            self._old_values[NodeId.parse(test).function] |= _case(pairing.then, test).row
        self._edits = functools.cache(self._find_edits)
        self._tables = functools.cache(self._table)

    def running_edit(self, test: str) -> Edit | None:
        return next((e for e in self._edits(test) if e.new.id in self._pairing.running), None)

    def is_still_there(self, test: str) -> bool:
        return bool(self._edits(test) or self._pairing.equals.get(test))

    def place(self, test: str) -> tuple[str, int]:
        """Return the file and line of what it has become, or else where it was."""
        pairing = self._pairing
        now = next((edit.new.id for edit in self._edits(test)), pairing.equals.get(test, ""))
        place = pairing.now.places.get(now) or pairing.then.places[test]
        return place.path if now else NodeId.parse(pairing.id_now(test)).path, place.line

    def fate(self, test: str) -> str:
        """Return what the change does to it, as the start of a sentence."""
        pairing, edits = self._pairing, self._edits(test)
        successor = pairing.equals.get(test) or next((edit.new.id for edit in edits), "")
        function = NodeId.parse(pairing.id_now(test)).function
        if successor in pairing.running:
            return "The change loosens it"
        if cell := pairing.now.report.cell(successor or function, NodeId.parse(function).path):
            return f"The change {'marks it xfail' if cell.xfailed else 'skips it'}"
        if any(NodeId.parse(other).function == function for other in pairing.now.places):
            return "The change drops this case"
        path, signature = NodeId.parse(function).path, pairing.then.signature(test)
        source = pairing.now.version.source(path)
        names = source.functions if source else ()
        ids = (f"{path}::{name.replace('.', '::')}" for name in names)
        if any(other == function or pairing.now.signature(other) == signature for other in ids):
            return "The change keeps pytest from running it"
        return "The change removes it"

    def with_its_values(self, test: str) -> Iterator[list[str]]:
        """Yield groups of new tests that run, and that have all the literals of the old one."""
        pairing, old = self._pairing, _case(self._pairing.then, test)
        groups = [[edit.new for edit in self._edits(test)]]
        if not groups[0] and test not in pairing.equals and old.values:
            groups = [[case] for case in self._new.values()]
        for group in groups:
            running = [case for case in group if case.id in pairing.running]
            if running and old.values <= set().union(*(case.values for case in running)):
                yield [case.id for case in running]

    def stand_in(self, test: str, ran: Collection[str]) -> Edit | None:
        """Return a test by another name that has its input, and tells the two versions apart.

        ``ran`` has the changed functions that the old test runs.
        """
        pairing, old = self._pairing, _case(self._pairing.then, test)
        edits = [Edit(old, case) for new, case in self._new.items() if self._fails_without(new)]
        calls = [check for check in old.checks if isinstance(check.subject, ast.Call)]
        alike = (
            edit
            for edit in edits
            if (not old.parameters and any(map(edit.keeps_subject, calls)))
            or (
                self._has_moved(edit)
                and not pairing.now.report.seen(edit.new.id).functions.isdisjoint(ran)
            )
            # Short tests of one function all look alike, so the inputs have to be the same too.
            or (
                not pairing.predecessor(edit.new.id)
                and edit.likeness >= _ALIKE
                and edit.keeps_inputs()
            )
        )
        return max(alike, key=lambda edit: edit.likeness, default=None)

    def _has_moved(self, edit: Edit) -> bool:
        """Tell whether its input is now another test's, as from the invalid values to the valid."""
        old, new = (self._tables(NodeId.parse(c.id).function) for c in (edit.old, edit.new))
        if not (edit.old.parameters or any(check.kind == "raises" for check in edit.old.checks)):
            return False
        return any(
            old[value] == 1 and not new[value] for value in edit.old.arguments & edit.new.arguments
        )

    def _table(self, function: str) -> Counter[str]:
        """Count the old cases of a function in which each argument occurs."""
        then = self._pairing.then
        cases = (_case(then, t) for t in then.places if NodeId.parse(t).function == function)
        return Counter(value for case in cases for value in case.arguments)

    def _find_edits(self, test: str) -> list[Edit]:
        """Return what it may have become, the likeliest first."""
        pairing, old = self._pairing, _case(self._pairing.then, test)
        if test in pairing.equals:
            return []
        cases = [self._new[new] for new in pairing.namesakes(test)]
        if same := [case for case in cases if case.parameters == old.parameters]:
            return [Edit(old, same[0])]
        if not old.parameters:
            return [Edit(old, c) for c in sorted(cases, key=lambda c: -len(old.values & c.values))]

        shared = [len(old.row & case.row) for case in cases]
        if any(shared):
            return [Edit(old, cases[shared.index(max(shared))])]
        # A row with nothing in common takes its place only if it is new in what it says.
        said = self._old_values[NodeId.parse(test).function]
        failing = (case for case in cases if self._fails_without(case.id))
        free = (case for case in failing if said.isdisjoint(case.row))
        closest = max(free, key=lambda case: len(old.values & case.values), default=None)
        return [Edit(old, closest)] if closest else []


def _case(tests: Tests, test: str) -> Case:
    return Case(tests.reader, test, tests.places[test].parameters)
