"""Put a judged candidate into the user's source."""

from __future__ import annotations

import contextlib
import importlib.util
import os
from pathlib import Path

from pytest_aces import hooks
from pytest_aces.errors import AcesError, Refusal
from pytest_aces.execution.executor import Executor
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.refusals import explain_refusal
from pytest_aces.matrix import Cell, Outcome
from pytest_aces.pool import Pool, store
from pytest_aces.pool.source import digest, read_bytes
from pytest_aces.reports.text import command, count, some
from pytest_aces.result import TargetResult
from pytest_aces.settings import read_settings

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


def check(pool: Pool, name: str, data: bytes) -> list[str]:
    """Refuse if a test of the user's newly fails. Return what the check did and did not show."""
    invocation = Invocation.whole_suite(pool.root)
    with Executor(invocation, read_settings(pool.root), [pool]) as executor:
        before, after = (
            executor.trials.whole_suite(pool, source) for source in (pool.source.data, data)
        )
    force = command("aces", "apply", "--force", pool.target.id, name)
    if failure := before.uncollected.get(""):
        raise Refusal(f"Your suite could not be run: {failure.detail}. To go on without: {force}")

    missing = Cell(Outcome.NOT_RUN, "is no longer collected")
    lost = {
        test: after.cell(test, before.tests[test].path) or missing
        for test, cell in before.cells.items()
        if cell.outcome is Outcome.PASSED
    }
    lost = {test: cell for test, cell in lost.items() if cell.outcome.is_failure or cell is missing}
    if lost:
        test, cell = next(iter(lost.items()))
        raise Refusal(
            f"Nothing was changed, since {name} newly fails {count(len(lost), 'test')}: "
            f"{some(list(lost))}. {test}: {cell.detail}. To apply it anyway: {force}"
        )
    remarks = [f"No new failures in {count(len(before.cells), 'test')}."]
    for test in [*before.cells, *before.uncollected]:
        if why := explain_refusal(before, test, pool.root):
            remarks.append(f"Not checked: {test} {why}.")
    return remarks


def write(pool: Pool, data: bytes) -> None:
    path = pool.root / pool.target.path
    if read_bytes(path, pool.target.path) != pool.source.data:
        raise Refusal(f"{pool.target.path} changed during the check. {_AGAIN}")
    if not os.access(path, os.W_OK):
        raise AcesError(f"{pool.target.path} is read-only.")
    store.write_atomically(path, data)
    # Python would take its bytecode for fresh after an edit of the same size in the same second.
    with contextlib.suppress(OSError):
        Path(importlib.util.cache_from_source(str(path))).unlink()
