"""Note the calls that tests make to the target."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import AsyncIterator, Iterator
from contextvars import ContextVar
from typing import Any, TypedDict

from pytest_aces.execution.values import describe, inputs, target
from pytest_aces.execution.values.describe import ValueData

#: A test that loops, or that Hypothesis drives, makes more calls than are worth replaying.
CALLS_PER_TEST = 20

# A context variable, so that concurrent tasks and threads do not look like recursion.
_inside: ContextVar[bool] = ContextVar("inside", default=False)


class Record(TypedDict):
    input: str
    replayable: bool
    text: str
    value: ValueData | None


class Recorder:
    """Looking at arguments runs their code, so never use the outcomes of a recorded run."""

    def __init__(self) -> None:
        self._qualname = ""
        self._calls: list[_Call] = []

    def wrap(self, module_globals: dict[str, Any], qualname: str) -> bool:
        """Start to record calls from outside the target. False if it is not a function."""
        if (function := target.find(module_globals, qualname)) is None:
            return False
        self._qualname = qualname
        asynchronous = inspect.iscoroutinefunction(function)
        wrapper = self._wrap_async(function) if asynchronous else self._wrap(function)
        functools.update_wrapper(wrapper, function)
        # Such as the cache_clear of an lru_cache, which update_wrapper leaves behind.
        vars(wrapper).update({n: getattr(function, n) for n in dir(function) if n[0] != "_"})
        target.replace(module_globals, qualname, wrapper)
        return True

    def take(self) -> list[Record]:
        """Return the calls since the last time, with each input once."""
        calls, self._calls = self._calls, []
        first = {call.input: call for call in reversed(calls)}
        return [
            {
                "input": call.input,
                "replayable": inputs.is_replayable(call.input),
                "text": inputs.call_text(self._qualname, call.input),
                "value": call.value(),
            }
            for call in calls
            if first[call.input] is call
        ]

    def _wrap(self, function: target.Function) -> target.Function:
        def recorded(*args: Any, **kwargs: Any) -> Any:
            if (call := self._begin(args, kwargs)) is None:
                return function(*args, **kwargs)
            with call.running():
                return call.finish(function(*args, **kwargs))

        return recorded

    def _wrap_async(self, function: target.Function) -> target.Function:
        async def recorded(*args: Any, **kwargs: Any) -> Any:
            if (call := self._begin(args, kwargs)) is None:
                return await function(*args, **kwargs)
            with call.running():
                return call.finish(await function(*args, **kwargs))

        return recorded

    def _begin(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> _Call | None:
        if _inside.get() or len(self._calls) >= CALLS_PER_TEST:
            return None
        self._calls.append(call := _Call(args, kwargs))
        return call


class _Call:
    def __init__(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self._value: ValueData | None = None
        self._yielded: describe.Yielded | None = None
        self._arguments = [*args, *kwargs.values()]
        # The target may be the very __repr__ or __getstate__ that a snapshot calls.
        with _unrecorded():
            self.input = inputs.dump(args, kwargs)
            self._before = [describe.key_of(argument) for argument in self._arguments]

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        with _unrecorded():
            try:
                yield
            except (Exception, SystemExit) as error:
                self._value = describe.raised(error)
                raise

    def finish(self, result: Any) -> Any:
        """Note the result, and return what the caller should get."""
        if target.is_lazy(result):
            self._yielded = describe.Yielded()
            follow = self._follow_async if isinstance(result, AsyncIterator) else self._follow
            return follow(result, self._yielded)
        if not inspect.isawaitable(result):
            pairs = zip(self._arguments, self._before, strict=True)
            changed = [argument for argument, key in pairs if describe.key_of(argument) != key]
            self._value = describe.returned(result, changed)
        return result

    def value(self) -> ValueData | None:
        """Return what the call gave.

        For an iterator, that is the items that the test took from it.
        """
        if self._value is None and self._yielded:
            with _unrecorded():
                return describe.returned(self._yielded)
        return self._value

    def _follow(self, source: Any, items: describe.Yielded) -> Any:
        sent = None
        while True:
            with self.running():
                try:
                    item = next(source) if sent is None else source.send(sent)
                except StopIteration as stop:
                    self._value = describe.returned(items)
                    return stop.value
            if len(items) < target.ITEMS_TAKEN:
                items.append(item)
            sent = yield item

    async def _follow_async(self, source: Any, items: describe.Yielded) -> AsyncIterator[Any]:
        while True:
            with self.running():
                try:
                    item = await anext(source)
                except StopAsyncIteration:
                    self._value = describe.returned(items)
                    return
            if len(items) < target.ITEMS_TAKEN:
                items.append(item)
            yield item


@contextlib.contextmanager
def _unrecorded() -> Iterator[None]:
    token = _inside.set(True)
    try:
        yield
    finally:
        _inside.reset(token)
