"""The worker's side of ``pytest_aces.values``: record the target's calls, or replay them."""

from __future__ import annotations

import importlib
import sys
from types import SimpleNamespace
from typing import Any

from pytest_aces.execution.worker.events import Events
from pytest_aces.values import replay as replaying
from pytest_aces.values.record import Recorder

#: Appended to the target's file for a recording. A subprocess has no recorder.
RECORDING_LINE = b'\ngetattr(__import__("sys"), "aces_record", id)(globals())\n'


def start_recording(job: SimpleNamespace, events: Events) -> Recorder:
    recorder = Recorder()

    def record(module: dict[str, Any]) -> None:
        recorder.wrap(module, job.target.partition("::")[2])
        if module["__name__"] in sys.modules and module["__name__"] != "__main__":
            events.send("facts", {"import": {"module": module["__name__"], "path": sys.path}})

    sys.aces_record = record  # type: ignore[attr-defined]
    return recorder


def replay(job: SimpleNamespace) -> list[Any]:
    sys.path[:] = job.replay["path"]
    try:
        module = importlib.import_module(job.replay["module"])
    except BaseException:
        return []
    qualname = job.target.partition("::")[2]
    return replaying.replay(module, qualname, job.replay["inputs"], job.replay["seconds"])
