"""What the change did to the old tests: ``weakened`` and ``rewritten``."""

from __future__ import annotations

import ast
import dataclasses
import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.audit.survivors import is_failed_check
from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.crossing import Crossing, cross
from pytest_aces.check.edits import Case, Edit
from pytest_aces.check.pairing import Pairing, Tests
from pytest_aces.core.findings import REWRITTEN, WEAKENED, Finding
from pytest_aces.core.matrix import Cell
from pytest_aces.core.node_id import NodeId
from pytest_aces.execution.engine import Engine

#: A new test this much like a removed one has taken its place.
_ALIKE = 0.7
#: Such a test goes when the deprecated way is removed, which leaves no name missing.
_DEPRECATION = re.compile(r"Deprecat|FutureWarning|deprecated_call")
_FAILS = "Its old version fails on the new code."


class OldTests:
    """``new_on_old`` is how the new tests do on the old code."""

    def __init__(
        self,
        engine: Engine,
        change: Change,
        code: ChangedCode,
        pairing: Pairing,
        new_on_old: Crossing,
    ) -> None:
        self._code, self._pairing, self._new_on_old = code, pairing, new_on_old
        self._new = {test: _case(pairing.now, test) for test in pairing.new}
        self._data, old = change.tests.files.keys(), pairing.old
        # A table may have thousands of rows, and an edit may touch them all.
        self._old_values: dict[str, set[str]] = defaultdict(set)
        for test in old:
            self._old_values[NodeId.parse(test).function] |= _case(pairing.then, test).row
        self._edits = functools.cache(self._find_edits)
        if old:
            engine.stage("running the old tests on the new code")
        chosen = pairing.old_tests(set(old), on_old_code=False)
        self.on_new = cross(engine, chosen, pairing.then, code, change.tests.files)
        self._broken = self.on_new.failed | self.on_new.lacking
        if self._broken:
            # They must have passed before, and not fail by chance now.
            now = cross(
                engine, self.on_new.chosen.just(chosen.only), pairing.then, code, (), seed=1
            )
            before = pairing.old_tests(set(old), on_old_code=True)
            then = cross(engine, before, pairing.then, code, ())
            self._broken = {
                test: cell
                for test, cell in self._broken.items()
                if test in then.passed - now.passed
            }
        #: Of those that fail now and were given up in good faith, what took each one's place.
        self.replaced: dict[str, str | None] = {}
        #: Those that would have had something to say.
        self.ran = [test for test in old if test in self.on_new.passed or test in self._broken]

    def findings(self, vacuous: Collection[str]) -> Iterator[Finding]:
        """Yield one finding for each function and kind."""
        found: dict[tuple[str, str], list[Finding]] = defaultdict(list)
        for test, cell in self._broken.items():
            if finding := self._judge(test, cell, vacuous):
                found[NodeId.parse(test).function, finding.kind].append(finding)
        for first, *others in found.values():
            if others:
                first.reason += f" The same goes for {len(others)} more of its cases."
            yield first

    def doubtful(self) -> list[str]:
        """Return the old tests that still pass, but of which no new test has all the values and
        checks.
        """
        return [
            test
            for test in self.ran
            if test in self.on_new.passed and not self._pairing.then.places[test].is_docstring
            if not self._is_kept(test, self._edits(test))
        ]

    def finding(self, test: str, kind: str, reason: str) -> Finding:
        """Make a finding that points at what has become of the test, or else at where it was."""
        pairing = self._pairing
        now = next((edit.new.id for edit in self._edits(test)), pairing.equals.get(test, ""))
        place = pairing.now.places.get(now) or pairing.then.places[test]
        path = place.path if now else NodeId.parse(pairing.id_now(test)).path
        return Finding(kind, test, path, place.line, reason)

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
        ids = (
            f"{path}::{name.replace('.', '::')}" for name in (source.functions if source else ())
        )
        if any(other == function or pairing.now.signature(other) == signature for other in ids):
            return "The change keeps pytest from running it"
        return "The change removes it"

    def _judge(self, test: str, cell: Cell, vacuous: Collection[str]) -> Finding | None:
        old, edits = _case(self._pairing.then, test), self._edits(test)
        edit = next((edit for edit in edits if edit.new.id in self._pairing.running), None)
        is_skipped = not edit and (edits or self._pairing.equals.get(test))
        if not is_skipped and (test in self.on_new.lacking or _is_retired(old)):
            self.replaced[test] = edit.new.id if edit else None
            return None
        edit = edit or (None if is_skipped else self._stand_in(old))
        kind, reason = WEAKENED, f"{self.fate(test)}. {_FAILS}"
        if edit:
            files = sorted(self._data & self._pairing.now.report.seen(edit.new.id).files)
            edit = Edit(*(dataclasses.replace(case, files=files) for case in (old, edit.new)))
            # The line is not known where the check is a helper's, in another file.
            in_helpers = iter(edit.lost if is_failed_check(cell) else ())
            failing = old.check_at(cell.line)
            failing = (
                next(in_helpers, failing) if not failing or failing.kind == "helper" else failing
            )
            was, now = edit.expectations(failing)
            both = f"It had `{was}`" + (f" and now has `{now}`." if now else ", which is gone.")
            is_stricter = edit.lifts_an_exception() and self._fails_without(edit.new.id)
            if edit.new.id in vacuous or (edit.loosens(failing) and not is_stricter):
                reason = f"The change loosens it. {both} {_FAILS}"
            elif not (edit.keeps_subject(failing) or self._is_pinned(edit.new.id)):
                reason = f"It was edited to pass with or without the change. {both} {_FAILS}"
            else:
                self.replaced[test] = edit.new.id
                if not (
                    edit.lost or failing or edit.added or old.parameters != edit.new.parameters
                ):
                    return None
                kind, reason = REWRITTEN, f"{both} {_FAILS} Confirm that this is meant."
        finding = self.finding(test, kind, reason)
        if edit:
            finding.path, finding.line = self._pairing.now.places[edit.new.id][:2]
        finding.evidence = [f"E {cell.detail}"] if cell.detail else []
        return finding

    def _find_edits(self, test: str) -> list[Edit]:
        """Return what it may have become, the likeliest first."""
        pairing, old = self._pairing, _case(self._pairing.then, test)
        if test in pairing.equals:
            return []
        cases = [self._new[new] for new in pairing.namesakes(test)]
        if same := [case for case in cases if case.parameters == old.parameters]:
            return [Edit(old, same[0])]
        if not old.parameters:
            return [Edit(old, c) for c in sorted(cases, key=lambda c: not old.values <= c.values)]

        shared = [len(old.row & case.row) for case in cases]
        if any(shared):
            return [Edit(old, cases[shared.index(max(shared))])]
        # A row with nothing in common takes its place only if it is new in what it says.
        said = self._old_values[NodeId.parse(test).function]
        failing = (case for case in cases if self._fails_without(case.id))
        free = (case for case in failing if said.isdisjoint(case.row))
        closest = max(free, key=lambda case: len(old.values & case.values), default=None)
        return [Edit(old, closest)] if closest else []

    def _stand_in(self, old: Case) -> Edit | None:
        """Return a test by another name that is much like it, and tells the two versions apart."""
        pairing = self._pairing
        edits = (Edit(old, self._new[test]) for test in pairing.new if self._fails_without(test))
        calls = [check for check in old.checks if isinstance(check.subject, ast.Call)]
        alike = (
            edit
            for edit in edits
            if any(map(edit.keeps_subject, calls))
            # Short tests of one function all look alike, so the inputs have to be the same too.
            or (
                not pairing.predecessor(edit.new.id)
                and edit.likeness >= _ALIKE
                and edit.keeps_inputs()
            )
        )
        return max(alike, key=lambda edit: edit.likeness, default=None)

    def _is_kept(self, test: str, edits: list[Edit]) -> bool:
        pairing, old = self._pairing, _case(self._pairing.then, test)
        if not edits and test not in pairing.equals and old.values:
            edits = [Edit(old, self._new[new]) for new in pairing.new]
        return any(edit.new.id in pairing.running and edit.only_adds() for edit in edits)

    def _fails_without(self, test: str) -> bool:
        return test in self._new_on_old.failed or test in self._new_on_old.lacking

    def _is_pinned(self, successor: str) -> bool:
        """Tell whether it, or another new test of the same changed code, fails without
        the change.
        """
        seen = self._pairing.now.report.seen
        changed = seen(successor).functions & self._code.functions
        return self._fails_without(successor) or any(
            seen(test).functions & changed
            for test in self._pairing.new
            if self._fails_without(test)
        )


def _is_retired(old: Case) -> bool:
    return any(_DEPRECATION.search(check.text) for check in old.checks)


def _case(tests: Tests, test: str) -> Case:
    return Case(tests.reader, test, tests.places[test].parameters)
