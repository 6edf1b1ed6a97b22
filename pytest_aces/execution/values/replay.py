"""Call one candidate on recorded and varied inputs. This belongs in a worker of its own."""

from __future__ import annotations

import contextlib
import inspect
import itertools
import math
import signal
import threading
from collections.abc import AsyncIterator, Iterator, Sequence
from types import CoroutineType, ModuleType
from typing import Any

from pytest_aces.execution.monitor.callers import is_called_by
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.values import describe, target
from pytest_aces.execution.values.describe import ValueData
from pytest_aces.execution.values.inputs import is_plain, unseal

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
    """Return the value for each input, or None where it cannot be rebuilt or time ran out.

    Needs the main thread. A loop in C, or one that swallows every exception, outlasts the
    budget: the caller must be ready to kill the process.
    """
    if (function := target.find(vars(module), qualname)) is None:
        return [None] * len(inputs)
    if inspect.iscoroutinefunction(function) or inspect.isasyncgenfunction(function):
        import asyncio  # noqa: F401 (before the clock starts, since it is slow)
    timer = _Timer(budget_seconds)
    attempt = timer.attempt
    with timer.running():
        values = [attempt(function, text) for text in inputs]

        def changes(i: int) -> bool:
            return (again := attempt(function, inputs[i])) is not None and again != values[i]

        known = [i for i, value in enumerate(values) if value is not None]
        if any(map(changes, known[:REPEATS])):
            for i in filter(changes, known):
                values[i] = UNSTABLE
    return values


class _Timer:
    """Interrupts a call that overruns, from a thread, since Windows has no alarm signal."""

    def __init__(self, seconds: float) -> None:
        self._budget_ends = time.monotonic() + seconds
        self._call_ends = math.inf
        self._has_expired = False
        self._is_over = threading.Event()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        previous = signal.signal(signal.SIGINT, self._interrupt)
        watcher = threading.Thread(target=self._watch, daemon=True)
        watcher.start()
        try:
            yield
        finally:
            self._is_over.set()
            watcher.join()
            signal.signal(signal.SIGINT, previous)

    def attempt(self, function: target.Function, text: str) -> ValueData | None:
        now = time.monotonic()
        if (limit := (self._budget_ends - now) * SHARE_PER_CALL) < SHORTEST_LIMIT:
            return None
        try:
            self._call_ends, self._has_expired = now + limit, False
            value = _call(function, text)
            self._call_ends = math.inf
        except _OutOfTime:
            self._call_ends = math.inf
        return None if self._has_expired else value

    def _watch(self) -> None:
        # It repeats, for a candidate that catches the first interruption and carries on.
        while not self._is_over.wait(2 * SHORTEST_LIMIT):
            if time.monotonic() <= self._call_ends:
                continue
            if hasattr(signal, "pthread_kill"):  # Only this wakes a sleeper on POSIX.
                signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
            else:
                signal.raise_signal(signal.SIGINT)

    def _interrupt(self, *_: object) -> None:
        # An import is slow, and must not be left half done.
        if time.monotonic() > self._call_ends and not is_called_by("importlib._bootstrap"):
            self._has_expired = True
            raise _OutOfTime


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
