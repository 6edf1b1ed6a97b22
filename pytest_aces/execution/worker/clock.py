"""Put the clock forward for a while, to find the values that depend on the date."""

from __future__ import annotations

import contextlib
import datetime
import gc
import sys
import time
from collections.abc import Iterator
from typing import Any

#: In seconds. That gives another year, month, day, weekday and hour.
_AHEAD = (400 * 24 + 7) * 3600


@contextlib.contextmanager
def put_forward() -> Iterator[None]:
    # time-machine writes into the C functions behind these names, so it must find the real ones.
    if "time_machine" in sys.modules or sys.implementation.name != "cpython":
        yield
        return
    import ctypes

    seconds, nanoseconds, ahead = time.time, time.time_ns, _AHEAD
    kind = next(base for base in reversed(datetime.datetime.__mro__) if hasattr(base, "utcnow"))
    members: dict[str, Any] = gc.get_referents(vars(kind))[0]
    before = {name: members[name] for name in ("now", "utcnow")}

    def later(name: str) -> Any:
        def method(cls: type, *args: Any, **kwargs: Any) -> Any:
            return before[name](cls, *args, **kwargs) + datetime.timedelta(seconds=ahead)

        return classmethod(method)

    def put(new: dict[str, Any]) -> None:
        # A built-in class takes no new attribute in the usual way.
        members.update(new)
        ctypes.pythonapi.PyType_Modified(ctypes.py_object(kind))

    put({name: later(name) for name in before})
    time.time = lambda: seconds() + ahead
    time.time_ns = lambda: nanoseconds() + ahead * 10**9
    try:
        yield
    finally:
        ahead = 0  # A module that was imported meanwhile may have kept ours.
        time.time, time.time_ns = seconds, nanoseconds
        put(before)
