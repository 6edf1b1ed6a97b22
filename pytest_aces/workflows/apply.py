"""Put a judged candidate into the user's source."""

from __future__ import annotations

import dataclasses
import os
from pathlib import Path

from pytest_aces.candidates.pool import Pool
from pytest_aces.execution.batches import NOT_COLLECTED, Batch, run_batch
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.job import Job, Suite
from pytest_aces.execution.remedies import explain_refusal, explain_unreachable, grouped
from pytest_aces.execution.report import EVERYTHING, Report
from pytest_aces.storage.files import read_bytes, read_entry, write_atomically
from pytest_aces.storage.working_tree import drop_bytecode
from pytest_aces.vocabulary.digests import digest
from pytest_aces.vocabulary.errors import AcesError, Refusal
from pytest_aces.vocabulary.matrix import Cell, Outcome
from pytest_aces.vocabulary.node_id import NodeId
from pytest_aces.vocabulary.overlay import Overlay
from pytest_aces.vocabulary.progress import Progress
from pytest_aces.vocabulary.result import TargetResult
from pytest_aces.vocabulary.settings import read_settings
from pytest_aces.vocabulary.target import PROJECT, Target
from pytest_aces.vocabulary.wording import command, count, some
from pytest_aces.workflows import hooks

_AGAIN = "Judge again with: pytest --aces"


def choose(pool: Pool, result: TargetResult, name: str | None) -> tuple[str, bytes]:
    """The candidate's name and the new file, which is byte for byte what was scored."""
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


def check(
    root: Path, overlay: Overlay, target: Target, name: str, progress: Progress | None = None
) -> list[str]:
    """Refuse if a test that passes now would not. Return what was and was not checked."""
    landmarks = [path for path in overlay.files if (root / path).is_file()]
    with Engine(Invocation.whole_suite(root), read_settings(root), progress, landmarks) as engine:
        engine.stage("running your tests on the code on disk")
        on_disk = Overlay({p: read_entry(root / p) for p in landmarks if p.endswith(".py")})
        before = engine.run(Job(Suite(), on_disk, limits=engine.pace.patient()))
        engine.pace.learn(before)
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
    """Of the tests that passed before. For a patch, those that it keeps and those that it adds."""
    passing = {t: before.tests[t] for t, c in before.cells.items() if c.outcome is Outcome.PASSED}
    job = Job(Suite(), known=[] if may_edit_tests else list(before.tests))
    batch = Batch(job, None if may_edit_tests else passing, dict.fromkeys(passing, Outcome.PASSED))
    done = run_batch(engine, batch, [overlay])
    found = dict(zip(done.tests, done.cells[overlay], strict=True))
    cells = {
        test: cell for test, cell in found.items() if test in passing or test not in before.cells
    }
    if any(cell.outcome.is_failure for cell in cells.values()):
        # A flaky test gets a second chance.
        again = engine.run(dataclasses.replace(job, overlay=overlay, seed=1)).cells
        passed = (t for t, c in cells.items() if c.outcome.is_failure and t in again)
        cells |= {test: again[test] for test in passed if again[test].outcome is Outcome.PASSED}
    for path, cell in done.reports[overlay].broken.items() if may_edit_tests else ():
        if path not in before.uncollected:
            cells[path or "the whole suite"] = cell
    return cells


def write(pool: Pool, data: bytes) -> None:
    path = pool.root / pool.target.path
    if read_bytes(path, pool.target.path) != pool.source.data:
        raise Refusal(f"{pool.target.path} changed during the check. {_AGAIN}")
    if not os.access(path, os.W_OK):
        raise AcesError(f"{pool.target.path} is read-only.")
    write_atomically(path, data)
    drop_bytecode(path)
