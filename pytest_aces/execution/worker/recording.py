"""The worker's side of ``execution.values``: record a target's calls, or replay them."""

from __future__ import annotations

import importlib
import sys
from typing import Any

from pytest_aces.core.target import Target
from pytest_aces.execution.monitor.monitor import Monitor
from pytest_aces.execution.monitor.unpatched import os
from pytest_aces.execution.selection import Replay
from pytest_aces.execution.values import replay as replaying
from pytest_aces.execution.values.describe import ValueData
from pytest_aces.execution.values.record import Recorder


def start_recording(target: Target, monitor: Monitor) -> Recorder:
    recorder = Recorder()

    def record(module: dict[str, Any]) -> None:
        recorder.wrap(module, target.qualname)
        if module["__name__"] in sys.modules and module["__name__"] != "__main__":
            path = [monitor.relative(os.path.abspath(entry)) for entry in sys.path]
            monitor.send("recorded", module["__name__"], path)

    monitor.record = record
    return recorder


def replay(order: Replay, root: str) -> list[ValueData | None]:
    sys.path[:] = [os.path.normpath(os.path.join(root, entry)) for entry in order.sys_path]
    try:
        module = importlib.import_module(order.module)
    except BaseException:
        return []
    return replaying.replay(module, order.target.qualname, order.inputs, order.seconds)
