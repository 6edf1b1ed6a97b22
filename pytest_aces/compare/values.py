"""What each patch returns for the tests' inputs and for probes, where the patches change code."""

from __future__ import annotations

import ast
import itertools
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pytest_aces.compare.examination import Examination
from pytest_aces.core.matrix import Call, Value
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.selection import Replay, quick_selection
from pytest_aces.execution.values import calls, inputs, probes
from pytest_aces.execution.values.literals import callee, expression, input_in, literal
from pytest_aces.execution.values.record import Record
from pytest_aces.execution.values.replay import UNSTABLE
from pytest_aces.witnesses.recording import (
    MAX_INPUTS,
    MAX_PROBES,
    REPLAY_SECONDS,
)

#: The patches whose tests give the inputs, and the anchors that add to them.
_MOST_AUTHORS, _MOST_ANCHORS = 6, 20


def observe(
    engine: Engine,
    patches: Sequence[Examination],
    rows: Mapping[str, Overlay | None],
    columns: Sequence[tuple[str | None, str]],
    answered: Sequence[str],
) -> tuple[Call, ...]:
    """Compare values. ``columns`` has each column's author, or None for an anchor, and its id.

    ``answered`` has calls that the user has answered, which no test may make any more.
    """
    found = (_calls(engine, t, patches, rows, columns, answered) for t in _targets(patches))
    return tuple(itertools.chain.from_iterable(found))


def _targets(patches: Sequence[Examination]) -> list[Target]:
    """Return the function that most patches change, and the one by which most tests get to such
    code.

    A private function, or one whose parameters differ, may rightly differ along with its callers.
    """
    changed = Counter(function for patch in patches for function in sorted(patch.code.functions))
    called = Counter(function for patch in patches for function in _entrances(patch))

    def is_comparable(target: Target) -> bool:
        is_private = target.parts[-1].startswith("_") and not target.parts[-1].endswith("__")
        found = {_parameters(patch, target) for patch in patches}
        return not is_private and len(found) == 1 and None not in found

    by_change = sorted(changed, key=lambda function: (-changed[function], -called[function]))
    choices = (map(Target.from_id, ids) for ids in (by_change, dict(called.most_common())))
    chosen = (next(filter(is_comparable, targets), None) for targets in choices)
    return list(dict.fromkeys(filter(None, chosen)))


def _entrances(patch: Examination) -> Iterator[str]:
    for test in patch.new:
        ran = patch.tests.report.seen(test).functions
        words = set(re.findall(r"(\w+)\(", patch.tests.reader.of(test)))
        for target in map(Target.from_id, sorted(ran) if ran & patch.code.functions else ()):
            if target.parts[-1] in words and not patch.change.is_test_side(target.path):
                yield target.id


def _parameters(patch: Examination, target: Target) -> tuple[str, ...] | None:
    source = patch.change.now.source(target.path)
    if not (source and source.definitions(target.parts)):
        return None
    arguments = ast.walk(source.implementation(target).args)
    return tuple(node.arg for node in arguments if isinstance(node, ast.arg))


def _calls(
    engine: Engine,
    target: Target,
    patches: Sequence[Examination],
    rows: Mapping[str, Overlay | None],
    columns: Sequence[tuple[str | None, str]],
    answered: Sequence[str],
) -> list[Call]:
    def record(patch: Examination) -> tuple[dict[int, list[Record]], tuple[str, list[str]] | None]:
        suite = patch.tests.report
        reaching = [j for j, (_, t) in enumerate(columns) if target.id in suite.seen(t).functions]
        anchors = [j for j in reaching if columns[j][0] is None and columns[j][1] not in patch.new]
        chosen = [j for j in reaching if columns[j][0] == patch.name]
        chosen += anchors[:_MOST_ANCHORS] if patch is patches[0] else []
        if not chosen:
            return {}, None
        tests = quick_selection(suite, {columns[j][1] for j in chosen})
        data = patch.change.now.read(target.path) or b""
        report = engine.on(patch.overlay).calls(tests, target, data)
        return {j: report.seen(columns[j][1]).calls for j in chosen}, report.recorded_module

    recorded = engine.map(record, patches[:_MOST_AUTHORS])
    records = {j: found for by_column, _ in recorded for j, found in by_column.items()}
    module = next((module for _, module in recorded if module), None)
    # An object of one patch's making means nothing to a patch that lays it out otherwise.
    objects_differ = any(map(_stores_attributes, patches))
    given = calls.to_replay(records.values(), MAX_INPUTS)
    given = [text for text in given if inputs.is_plain(text) or not objects_differ]
    if not (module and given):
        return []
    asked = (input_in(call) for call in answered if callee(call) == target.parts[-1])
    given = list(dict.fromkeys([*filter(None, asked), *given, *probes.vary(given, 0, MAX_PROBES)]))
    order = Replay(target, *module, given, REPLAY_SECONDS)
    overlays = list(dict.fromkeys(overlay for overlay in rows.values() if overlay))
    replays = engine.map(lambda overlay: engine.values(order, overlay), overlays)
    values = dict(zip(overlays, replays, strict=True))
    found = calls.gather(
        target.qualname,
        [[record["input"] for record in records.get(j, ())] for j in range(len(columns))],
        [values[overlay] if overlay else {} for overlay in rows.values()],
    )
    return [c for c in found if all(_is_telling(v, objects_differ) for v in c.values if v)]


def _is_telling(value: Value, objects_differ: bool) -> bool:
    if value.key == UNSTABLE["key"]:
        return False
    return value.raised or not objects_differ or bool(literal(expression(value.text)))


def _stores_attributes(patch: Examination) -> bool:
    """Tell whether it changes which attributes are set, or to what."""
    for target in map(Target.from_id, patch.code.functions):
        versions = (patch.code.old_version(target.path), patch.change.now.source(target.path))
        old, new = (
            {
                ast.unparse(statement)
                for function in (source.definitions(target.parts) if source else ())
                for statement in ast.walk(function)
                if isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign)
                if any(
                    isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store)
                    for node in ast.walk(statement)
                )
            }
            for source in versions
        )
        if old != new:
            return True
    return False
