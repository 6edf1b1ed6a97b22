"""Call one candidate on recorded and varied inputs. This belongs in a worker of its own."""

from __future__ import annotations

import inspect
import itertools
from collections.abc import AsyncIterator, Sequence
from types import CoroutineType, ModuleType
from typing import Any

from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.values import describe, target
from pytest_aces.execution.values.describe import ValueData
from pytest_aces.execution.values.inputs import is_plain, unseal
from pytest_aces.execution.values.timer import SHORTEST_LIMIT, OutOfTime, Timer

#: One call may use this share of the time that is left, so a few hangs do not cost every value.
SHARE_PER_CALL = 0.2
#: How many inputs are tried again to learn whether values depend on time, chance or earlier calls.
REPEATS = 4

UNSTABLE: ValueData = {"key": "<unstable>", "text": "a different value each time", "raised": False}


def replay(
    module: ModuleType, qualname: str, inputs: Sequence[str], budget_seconds: float
) -> list[ValueData | None]:
    """Return the value for each input, or None where it cannot be rebuilt or time ran out.

    Needs the main thread. A loop in C, or one that swallows every exception, outlasts the
    budget: the caller must be ready to kill the process.
    """
    if (function := target.find(vars(module), qualname)) is None:
        return [None] * len(inputs)
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        import asyncio  # noqa: F401 (before the clock starts, since it is slow)
    ends = time.monotonic() + budget_seconds

    def attempt(text: str) -> ValueData | None:
        if (limit := (ends - time.monotonic()) * SHARE_PER_CALL) < SHORTEST_LIMIT:
            return None
        value = None
        with timer.limit(limit):
            value = _call(function, text)
        return None if timer.has_expired else value

    with Timer() as timer:
        values = [attempt(text) for text in inputs]

        def changes(i: int) -> bool:
            return (again := attempt(inputs[i])) is not None and again != values[i]

        known = [i for i, value in enumerate(values) if value is not None]
        if any(map(changes, known[:REPEATS])):
            for i in filter(changes, known):
                values[i] = UNSTABLE
    return values


def _call(function: target.Function, text: str) -> ValueData | None:
    try:
        args, kwargs = unseal(text)
    except ValueError:
        return None
    arguments = [*args, *kwargs.values()]
    snapshot = _plain_snapshot if is_plain(text) else describe.key_of
    before = list(map(snapshot, arguments))
    try:
        result = _settle(function(*args, **kwargs))
    except OutOfTime:
        raise
    except MemoryError:  # That says more about our limit than about the candidate.
        return None
    except BaseException as error:
        return describe.raised(error)
    changed = [a for a, old in zip(arguments, before, strict=True) if snapshot(a) != old]
    return describe.returned(result, changed)


def _plain_snapshot(data: object) -> str | None:
    """Return a text that shows whether built-in data changed. It is quicker than a key."""
    try:
        return repr(data)
    except Exception:
        return None


def _settle(result: Any) -> Any:
    """Await what is to be awaited, and draw the first items of what is lazy."""
    if type(result) is CoroutineType:
        return _settle(_run(result))
    if not target.is_lazy(result):
        return result
    if isinstance(result, AsyncIterator):
        return _run(_draw(result))
    return describe.Yielded(itertools.islice(result, target.ITEMS_TAKEN))


async def _draw(source: AsyncIterator[Any]) -> describe.Yielded:
    items = describe.Yielded()
    async for item in source:
        items.append(item)
        if len(items) == target.ITEMS_TAKEN:
            break
    return items


def _run(coroutine: Any) -> Any:
    import asyncio

    return asyncio.run(coroutine)
