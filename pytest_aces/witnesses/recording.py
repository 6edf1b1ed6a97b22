"""Learn what the tests pass to a target, and what each row gives for that and for probes.

This happens in jobs of its own, after the matrix is complete, so it cannot change a cell.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence

from pytest_aces.core.matrix import Call, Outcome
from pytest_aces.core.node_id import match_ids
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.target import Target
from pytest_aces.execution.batches import BatchResult
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Outside, Replay
from pytest_aces.execution.values import calls, probes
from pytest_aces.execution.values.describe import ValueData
from pytest_aces.execution.values.literals import documented_values
from pytest_aces.execution.values.record import Record

MAX_INPUTS = 200
MAX_PROBES = 100
#: For one candidate to answer them all.
REPLAY_SECONDS = 0.25

Values = dict[str, ValueData | None]


def observe_calls(
    engine: Engine,
    target: Target,
    results: Sequence[BatchResult],
    overlays: Sequence[Overlay | None],
    *,
    may_probe: bool,
    asked: Sequence[str] = (),
    docstring: str = "",
) -> tuple[Call, ...]:
    """Record and replay the target's calls.

    ``overlays`` has one for each row, or None for a row that could not run.

    ``asked`` has inputs that must be replayed, though no test or probe may have them any more.
    So must those of the examples in ``docstring``.
    """
    distinct = sorted(
        {overlay for overlay in overlays if overlay is not None},
        key=lambda overlay: (_lag(results, overlay), overlay.files[target.path]),
    )
    columns = [test for result in results for test in result.tests]
    if len(distinct) < 2 or not columns:
        return ()

    documented = documented_values(docstring, target.qualname)

    def record(overlay: Overlay, seed: int = 0) -> list[Report]:
        return [_record(engine, target, r, overlay, seed) for r in results if r.tests]

    def recorded(row: list[Report]) -> Values:
        return {r["input"]: r["value"] for test in columns for r in _records(row, test)}

    # A test stops at its first failure, so the candidate that passes most sees most inputs.
    recordings = [record(distinct[0])]
    by_column = [_records(recordings[0], test) for test in columns]
    module = next((r.recorded_module for r in recordings[0] if r.recorded_module), None)
    values: dict[Overlay, Values] = {overlay: {} for overlay in distinct}
    is_replayable = all(r["replayable"] for records in by_column for r in records)
    if not (may_probe and module and is_replayable):
        recordings += engine.map(record, distinct[1:])
        by_column = [[r for row in recordings for r in _records(row, test)] for test in columns]

    if may_probe and module and (inputs := calls.to_replay(by_column, MAX_INPUTS)):
        inputs = list(
            dict.fromkeys([*asked, *documented, *inputs, *probes.vary(inputs, 0, MAX_PROBES)])
        )
        order = Replay(target, *module, inputs, REPLAY_SECONDS)
        replays = engine.map(lambda overlay: engine.values(order, overlay), distinct)
        values = dict(zip(distinct, replays, strict=True))
    if len(recordings) > 1:
        rows = list(map(recorded, recordings))
        # A value that holds the time, say, differs between any two runs.
        again = rows[0] if all(row == rows[0] for row in rows) else recorded(record(distinct[0], 1))
        unstable = {text for text, value in again.items() if rows[0].get(text, value) != value}
        for overlay, row in zip(distinct, rows, strict=True):
            seen = {text: value for text, value in row.items() if text not in unstable}
            values[overlay] = seen | {text: v for text, v in values[overlay].items() if v}
    return calls.gather(
        target.qualname,
        [[record["input"] for record in records] for records in by_column],
        [{} if overlay is None else values[overlay] for overlay in overlays],
        documented,
    )


def _lag(results: Sequence[BatchResult], overlay: Overlay) -> tuple[bool, int, int]:
    """Return a key that is least for the candidate that gets furthest, through the
    anchors first.
    """
    anchors: list[Outcome] = []
    others: list[Outcome] = []
    for result in results:
        outcomes = others if isinstance(result.batch.chosen.tests, Outside) else anchors
        outcomes += (cell.outcome for cell in result.cells[overlay])
    # Recording on a candidate that hangs would be slow, and miss those inputs.
    hangs = Outcome.TIMEOUT in anchors + others
    return hangs, -anchors.count(Outcome.PASSED), -others.count(Outcome.PASSED)


def _record(
    engine: Engine, target: Target, result: BatchResult, overlay: Overlay, seed: int
) -> Report:
    report = result.reports[overlay]
    fatal = (Outcome.TIMEOUT, Outcome.CRASHED, Outcome.NOT_RUN)
    ended = report.cells | report.uncollected
    skip = [name for name, cell in ended.items() if cell.outcome in fatal and name]
    known = result.batch.chosen.known or (list(result.tests) if skip else ())
    chosen = dataclasses.replace(result.batch.chosen, overlay=overlay, skip=skip, known=known)
    recorded = engine.calls(chosen, target, overlay.files[target.path] or b"", seed=seed)
    recorded.rename(match_ids(recorded.tests, result.tests))
    return recorded


def _records(reports: Sequence[Report], test: str) -> list[Record]:
    return [record for report in reports for record in report.seen(test).calls]
