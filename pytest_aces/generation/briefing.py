"""Learn how the project uses a target, partly by running its anchors, for the prompts to say."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence

from pytest_aces.core.progress import Progress
from pytest_aces.core.settings import Settings
from pytest_aces.core.source.parts_of_tests import TestParts
from pytest_aces.core.source.versions import Version
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.values.record import Record
from pytest_aces.generation.context import Context
from pytest_aces.generation.usage import Test, Usage
from pytest_aces.pool import Pool
from pytest_aces.pool.matrices import PoolMatrices

_LONGEST_CALL = 200
#: An object's default text says nothing, and a time or a path would make each prompt a new one.
_UNTELLING = re.compile(r"<[\w.]+ object|aces-\w{8}|pytest-\d|datetime\(20")


@contextlib.contextmanager
def briefed(
    contexts: Sequence[Context], settings: Settings, args: Sequence[str], progress: Progress
) -> Iterator[PoolMatrices]:
    """Fill in each context's usage, and give what runs its pool. ``args`` are for pytest."""
    pools = [Pool(context.file.root, context.target) for context in contexts]
    invocation = Invocation.whole_suite(pools[0].root, args)
    with Engine(invocation, settings, progress, [pool.target.path for pool in pools]) as engine:
        matrices = PoolMatrices(engine, pools, settings)
        for pool, context in zip(pools, contexts, strict=True):
            context.usage = usage_of(pool, matrices)
        progress.stage("")
        yield matrices


def usage_of(pool: Pool, matrices: PoolMatrices) -> Usage:
    batch, parts = matrices.anchors.batches[pool.target], TestParts(Version(pool.root))
    tests: dict[object, Test] = {}
    for test in batch.tests or ():
        own, node = parts.own(test), parts.function(test)
        if own and node and (source := parts.source(own.path)):
            outcome = batch.expected.get(test)
            found = tests.setdefault(node, Test(source, node))
            found.is_failing |= bool(outcome and outcome.is_failure)
    return Usage.of(pool, list(tests.values()), _telling(matrices.recorded_calls(pool)))


def _telling(records: list[Record]) -> list[str]:
    """Return the shortest call for each value."""
    by_value: dict[str, str] = {}
    for record in sorted(records, key=lambda record: (len(record["text"]), record["text"])):
        if value := record["value"]:
            line = f"{record['text']} {'raises' if value['raised'] else 'gives'} {value['text']}"
            if len(line) <= _LONGEST_CALL and not _UNTELLING.search(line):
                by_value.setdefault(value["key"], line)
    return list(by_value.values())
