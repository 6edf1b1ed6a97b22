"""Learn what the tests pass to the target, and what each candidate gives for that and for probes.

This happens in runs of its own, after the matrix is complete, so it cannot change a cell.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from typing import Any

from pytest_aces.execution.blocks import Block
from pytest_aces.execution.job import Job, Kind, Report
from pytest_aces.execution.rows import Rows
from pytest_aces.execution.worker.calls import RECORDING_LINE
from pytest_aces.matrix import Call, Outcome
from pytest_aces.pool import Target
from pytest_aces.values import calls, probes

MAX_INPUTS = 200
MAX_PROBES = 100
#: For one candidate to answer them all.
REPLAY_SECONDS = 0.25

Values = dict[str, Any]


def observe(
    target: Target,
    blocks: Sequence[Block],
    columns: Sequence[str],
    sources: Sequence[bytes | None],
    rows: Rows,
    may_probe: bool,
    asked: Sequence[str],
) -> tuple[Call, ...]:
    """``sources`` has the target's file for each row, or None for one that could not run.

    ``asked`` has inputs that must be replayed, though no test or probe may have them any more.
    """
    distinct = sorted({s for s in sources if s is not None}, key=lambda s: (_lag(blocks, s), s))
    if len(distinct) < 2 or not columns:
        return ()
    # A test stops at its first failure, so the candidate that passes most sees most inputs.
    recordings = _record(target, blocks, distinct[:1], rows)
    by_column = [_records(recordings[0], test) for test in columns]
    how = next((r.facts["import"] for r in recordings[0] if "import" in r.facts), None)
    can_replay = may_probe and how is not None
    if not can_replay or not all(r["replayable"] for records in by_column for r in records):
        recordings += _record(target, blocks, distinct[1:], rows)
        by_column = [[r for row in recordings for r in _records(row, test)] for test in columns]

    values: dict[bytes, Values] = {source: {} for source in distinct}
    if how and can_replay and (inputs := calls.to_replay(by_column, MAX_INPUTS)):
        inputs = list(dict.fromkeys([*asked, *inputs, *probes.vary(inputs, 0, MAX_PROBES)]))
        order = {**how, "inputs": inputs, "seconds": REPLAY_SECONDS}

        def replay(source: bytes) -> Values:
            job = _replay_job(blocks[-1].job, target, source, order)
            answers = rows.once(job, blocks[-1].cache).facts.get("values", ())
            return dict(zip(inputs, answers, strict=False))

        values = dict(zip(distinct, rows.map(replay, distinct), strict=True))
    if len(recordings) > 1:
        for source, row in zip(distinct, recordings, strict=True):
            seen = {r["input"]: r["value"] for test in columns for r in _records(row, test)}
            values[source] = seen | {text: value for text, value in values[source].items() if value}
    return calls.gather(
        target.qualname,
        [[record["input"] for record in records] for records in by_column],
        [{} if source is None else values[source] for source in sources],
    )


def _lag(blocks: Sequence[Block], source: bytes) -> tuple[bool, int, int]:
    """Least for the candidate that gets furthest: through the anchors, and then the rest."""
    anchors: list[Outcome] = []
    others: list[Outcome] = []
    for block in blocks:
        outcomes = others if block.job.kind is Kind.POOL else anchors
        outcomes += (cell.outcome for cell in block.reports[source].cells.values())
    # Recording on a candidate that hangs would be slow, and miss those inputs.
    hangs = Outcome.TIMEOUT in anchors + others
    return hangs, -anchors.count(Outcome.PASSED), -others.count(Outcome.PASSED)


def _record(
    target: Target, blocks: Sequence[Block], sources: Sequence[bytes], rows: Rows
) -> list[list[Report]]:
    """For each source, a report for each block."""

    def job(block: Block, source: bytes) -> Job:
        fatal = (Outcome.TIMEOUT, Outcome.CRASHED)
        report = block.reports[source]
        cells = report.cells | report.uncollected
        skip = [name for name, cell in cells.items() if cell.outcome in fatal and name]
        recorded = {target.path: source + RECORDING_LINE}
        return dataclasses.replace(block.job, sources=recorded, record=True, skip=skip)

    by_block = [
        rows.run([job(block, source) for source in sources], block.cache, block.versions)
        for block in blocks
    ]
    return [list(reports) for reports in zip(*by_block, strict=True)]


def _records(reports: Sequence[Report], test: str) -> list[Any]:
    return [record for report in reports for record in report.extra(test, "calls") or ()]


def _replay_job(like: Job, target: Target, source: bytes, order: dict[str, Any]) -> Job:
    return Job(
        Kind.REPLAY,
        {target.path: source},
        files=[],
        target=target.id,
        replay=order,
        # A loop in C outlasts the budget, and is stopped from outside.
        limit=1 + 2 * REPLAY_SECONDS,
        import_limit=like.import_limit,
        fork=like.fork,
        preload=like.preload,
    )
