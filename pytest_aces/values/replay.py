"""Call one candidate on recorded and varied inputs. This belongs in a worker of its own."""

from __future__ import annotations

import contextlib
import itertools
import signal
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from types import CoroutineType, ModuleType
from typing import Any

from pytest_aces.values import describe, target
from pytest_aces.values.describe import ValueData
from pytest_aces.values.inputs import is_plain, unseal

#: One call may use this share of the time that is left, so a few hangs do not cost every value.
SHARE_PER_CALL = 0.2
#: Below this limit, in seconds, a call would be cut short by the scheduler's whim.
SHORTEST_LIMIT = 0.002
#: How many inputs are tried again to learn whether values depend on time, chance or earlier calls.
REPEATS = 4

UNSTABLE: ValueData = {"key": "<unstable>", "text": "a different value each time", "raised": False}


class _OutOfTime(BaseException):
    pass


def replay(
    module: ModuleType, qualname: str, inputs: Sequence[str], budget_seconds: float
) -> list[ValueData | None]:
    """The value for each input, or None where it cannot be rebuilt or time ran out.

    Needs the main thread and SIGALRM. A loop in C, or one that swallows every exception, outlasts
    the budget: the caller must be ready to kill the process.
    """
    if (function := target.find(vars(module), qualname)) is None:
        return [None] * len(inputs)
    with _timer(budget_seconds) as attempt:
        values = [attempt(function, text) for text in inputs]

        def changes(i: int) -> bool:
            return (again := attempt(function, inputs[i])) is not None and again != values[i]

        known = [i for i, value in enumerate(values) if value is not None]
        if any(map(changes, known[:REPEATS])):
            for i in filter(changes, known):
                values[i] = UNSTABLE
    return values


@contextlib.contextmanager
def _timer(seconds: float) -> Iterator[Callable[[target.Function, str], ValueData | None]]:
    deadline = time.monotonic() + seconds
    armed = expired = False

    def interrupt(*_: object) -> None:
        nonlocal expired
        if armed:
            expired = True
            raise _OutOfTime

    def attempt(function: target.Function, text: str) -> ValueData | None:
        nonlocal armed, expired
        if (limit := (deadline - time.monotonic()) * SHARE_PER_CALL) < SHORTEST_LIMIT:
            return None
        # It repeats, for a candidate that catches the first interruption and carries on.
        signal.setitimer(signal.ITIMER_REAL, limit, limit)
        try:
            armed, expired = True, False
            value = _call(function, text)
            armed = False
        except _OutOfTime:
            armed = False
        return None if expired else value

    previous = signal.signal(signal.SIGALRM, interrupt)
    try:
        yield attempt
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)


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
    except _OutOfTime:
        raise
    except MemoryError:  # That says more about our limit than about the candidate.
        return None
    except BaseException as error:
        return describe.raised(error)
    changed = [a for a, old in zip(arguments, before, strict=True) if snapshot(a) != old]
    return describe.returned(result, changed)


def _plain_snapshot(data: object) -> str | None:
    """Several times quicker than a key, and as good for seeing whether built-in data changed."""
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
    # The clock stops for this import, which is slow and must not be left half done.
    limit, interval = signal.setitimer(signal.ITIMER_REAL, 0)
    import asyncio

    signal.setitimer(signal.ITIMER_REAL, limit, interval)
    return asyncio.run(coroutine)
