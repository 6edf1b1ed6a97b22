"""The steps of ``aces apply`` in a row, for a function's candidate and for a patch."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.compare.choice import Choice
from pytest_aces.core.advice import gained_tests
from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.matrix import CURRENT, Cell, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.progress import Progress
from pytest_aces.core.result import TargetResult
from pytest_aces.core.settings import read_settings
from pytest_aces.core.source.diffs import overlay_diff, unified_diff
from pytest_aces.core.source.excerpts import tests_in
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.storage.files import read_bytes, read_entry, write_atomically
from pytest_aces.core.storage.matrices import load_matrix
from pytest_aces.core.storage.results import load_result
from pytest_aces.core.storage.working_tree import drop_bytecode, write_overlay
from pytest_aces.core.target import FOLDER, PROJECT, Target
from pytest_aces.core.wording import command, count, some
from pytest_aces.execution.batches import NOT_COLLECTED, Batch, run_batch
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.remedies import explain_refusal, explain_unreachable, grouped
from pytest_aces.execution.report import EVERYTHING, Report
from pytest_aces.execution.selection import Selection
from pytest_aces.pool import Pool, hooks
from pytest_aces.pool.answers import answer_file, read_answers
from pytest_aces.review import moving

#: A few tests of one fix are enough to keep.
_MOST_TESTS = 5


@dataclass
class Taking:
    root: Path
    say: Callable[[str], None]
    show_diff: Callable[[str], None]
    progress: Progress
    #: Whether to go without the check against the user's suite.
    force: bool = False
    with_tests: bool = False

    def take(self, target: Target, name: str | None) -> None:
        """Apply the candidate, or the best one if none is named."""
        if target == PROJECT:
            return self._take_patch(name)
        pool, result = Pool(self.root, target), load_result(self.root, target)
        chosen, data = choose(pool, result, name)
        if data == pool.source.data:
            return self._leave(chosen, name)
        self._check(Overlay({target.path: data}), target, chosen)
        _write(pool, data)
        self.show_diff(unified_diff(pool.source, data))
        self.say(f"Applied {chosen} to {target.path}.")
        for remark in self._bring_tests(pool, result, chosen) if self.with_tests else ():
            self.say(remark)

    def _take_patch(self, name: str | None) -> None:
        choice = Choice(self.root, name)
        choice.check_whole()
        choice.check_unchanged()
        remarks = list(choice.add_good_tests(self.progress)) if self.with_tests else []
        if not choice.overlay.files:
            return self._leave(choice.name, name)
        self.show_diff("".join(f"{line}\n" for line in overlay_diff(self.root, choice.overlay)))
        remarks += [f"Mind that it has a finding: {f.kind} at {f.place}." for f in choice.findings]
        for remark in remarks:
            self.say(remark)
        self._check(choice.overlay, PROJECT, choice.name)
        choice.check_unchanged()
        write_overlay(self.root, choice.overlay)
        files = count(len(choice.overlay.files), "file")
        self.say(f"Applied {choice.name} to {files}. Nothing was staged or committed.")

    def _leave(self, chosen: str, named: str | None) -> None:
        why = "is in first place" if chosen == CURRENT and not named else "is the code on disk"
        self.say(f"No change: {chosen} {why}.")

    def _check(self, overlay: Overlay, target: Target, name: str) -> None:
        if not self.force:
            self.say(f"Checking {name} against your whole suite...")
            for remark in _try_on_suite(self.root, overlay, target, name, self.progress):
                self.say(remark)

    def _bring_tests(self, pool: Pool, result: TargetResult, name: str) -> Iterator[str]:
        """Move into the suite those of the pool that show what the candidate fixes."""
        outcomes = zip(result.tests, result.matrix[name], strict=True)
        failing = {NodeId.parse(t.id).function for t, o in outcomes if o is not Outcome.PASSED}
        tests = {
            NodeId.parse(test.id).function: test.path
            for test in gained_tests(result, name)
            if test.path.startswith(f"{FOLDER}/") and NodeId.parse(test.id).function not in failing
        }
        if not (tests := dict(_from_answers(pool, result, name)) | tests):
            yield f"The pool has no test that {name} passes and the old code fails."
        for test, path in list(tests.items())[:_MOST_TESTS]:
            try:
                place = moving.move(self.root, result, test, path, beside_anchors=True)
                yield f"Moved {NodeId.parse(test).local} to {place}."
            except AcesError as error:
                yield f"Left {NodeId.parse(test).local} in the pool: {error}"


def _from_answers(pool: Pool, result: TargetResult, name: str) -> Iterator[tuple[str, str]]:
    """Yield the tests that answers have become since it was judged, where it gives the answer."""
    matrix, judged = load_matrix(pool.root, result), {test.path for test in result.tests}
    row = [row.name for row in matrix.rows].index(name)
    own, by_model = (read_answers(pool.root, result.id, by_model=kind) for kind in (False, True))
    for call in matrix.calls:
        answer, value = own.value(call.text) or by_model.value(call.text), call.values[row]
        path = answer_file(result.id, call.text)
        if answer and value and answer.key == value.key and path not in judged:
            tests = tests_in(Source.read(pool.root, path).tree) if path in pool.test_files() else []
            yield from ((f"{path}::{test.name}", path) for test in tests)


_AGAIN = "Judge again with: pytest --aces"


def choose(pool: Pool, result: TargetResult, name: str | None) -> tuple[str, bytes]:
    """Return the candidate's name and the new file, which is byte for byte what was scored."""
    if digest(pool.source.data) != result.source_digest:
        raise Refusal(f"{pool.target.path} has changed since it was judged. {_AGAIN}")
    if not (name := name or result.best):
        leaders = [c.name for c in result.candidates if c.rank == 1 and not c.problem]
        choice = f" Name one, such as: {some(leaders, 6)}." if leaders else ""
        raise Refusal(f"No candidate for {pool.target} is clearly the best.{choice}")
    candidate = hooks.find_candidate(pool, name)
    data = pool.splice(candidate).data
    judged = {c.name: c.digest for c in result.candidates}
    if data != pool.source.data and judged.get(candidate.name) != digest(data):
        raise Refusal(f"{candidate.origin or name} is new or has changed since judging. {_AGAIN}")
    return candidate.name, data


def _try_on_suite(
    root: Path, overlay: Overlay, target: Target, name: str, progress: Progress | None = None
) -> list[str]:
    """Refuse if a test that passes now would not. Return what was and was not checked."""
    landmarks = [path for path in overlay.files if (root / path).is_file()]
    with Engine(Invocation.whole_suite(root), read_settings(root), progress, landmarks) as engine:
        engine.stage("running your tests on the code on disk")
        on_disk = Overlay({p: read_entry(root / p) for p in landmarks if p.endswith(".py")})
        before = engine.first_cells(Selection(overlay=on_disk))
        engine.stage(f"running your tests on {name}")
        cells = _cells_after(engine, overlay, before, may_edit_tests=target == PROJECT)
    force = command("aces", "apply", "--force", target.id, name)
    if failure := before.uncollected.get(EVERYTHING):
        raise Refusal(f"Your suite could not be run: {failure.detail}. To go on without: {force}")

    failed = {t: c for t, c in cells.items() if c.outcome.is_failure or c is NOT_COLLECTED}
    skipped = {t: c for t, c in cells.items() if c.outcome is Outcome.SKIPPED and t in before.cells}
    for verb, lost in (("fails", failed), ("skips", skipped)):
        for test, cell in list(lost.items())[:1]:
            raise Refusal(
                f"Nothing was changed, since {name} newly {verb} {count(len(lost), 'test')}: "
                f"{some(list(lost))}. {test}: {cell.detail}. To apply it anyway: {force}"
            )
    unchecked = {
        test: cell.detail for test, cell in cells.items() if cell.outcome is Outcome.NOT_RUN
    }
    not_passing = {t for t, cell in before.cells.items() if cell.outcome is not Outcome.PASSED}
    for subject in not_passing | before.uncollected.keys():
        refused = before.seen(subject).refused
        if why := explain_refusal(
            refused or before.stand_in(subject, NodeId.parse(subject).path), root
        ):
            unchecked[subject] = why
    checked = len((cells.keys() | not_passing) - unchecked.keys())
    notes = grouped(dict(sorted(unchecked.items())), "Not checked")
    if why := explain_unreachable([before], overlay.files):
        raise Refusal(f"Nothing was changed, since your suite {why}. To apply it anyway: {force}")
    if notes and not checked:
        raise Refusal(f"Nothing was changed. {notes[0]} To apply it anyway: {force}")
    return [f"No new failures in {count(checked, 'test')}.", *notes]


def _cells_after(
    engine: Engine, overlay: Overlay, before: Report, *, may_edit_tests: bool
) -> dict[str, Cell]:
    """Run the tests that passed before. For a patch, run those that it keeps and those it adds."""
    passing = {t: before.tests[t] for t, c in before.cells.items() if c.outcome is Outcome.PASSED}
    chosen = Selection(known=[] if may_edit_tests else list(before.tests))
    batch = Batch(
        chosen, None if may_edit_tests else passing, dict.fromkeys(passing, Outcome.PASSED)
    )
    done = run_batch(engine, batch, [overlay])
    found = dict(zip(done.tests, done.cells[overlay], strict=True))
    cells = {
        test: cell for test, cell in found.items() if test in passing or test not in before.cells
    }
    if any(cell.outcome.is_failure for cell in cells.values()):
        # A flaky test gets a second chance.
        again = engine.cells(chosen.on(overlay), seed=1).cells
        passed = (t for t, c in cells.items() if c.outcome.is_failure and t in again)
        cells |= {test: again[test] for test in passed if again[test].outcome is Outcome.PASSED}
    for path, cell in done.reports[overlay].broken.items() if may_edit_tests else ():
        if path not in before.uncollected:
            cells[path or "the whole suite"] = cell
    return cells


def _write(pool: Pool, data: bytes) -> None:
    path = pool.root / pool.target.path
    if read_bytes(path, pool.target.path) != pool.source.data:
        raise Refusal(f"{pool.target.path} changed during the check. {_AGAIN}")
    if not os.access(path, os.W_OK):
        raise AcesError(f"{pool.target.path} is read-only.")
    write_atomically(path, data)
    drop_bytecode(path)
