"""The monitor of one process, which puts the other parts to work."""

from __future__ import annotations

import sys

from pytest_aces.execution.monitor.databases import Databases
from pytest_aces.execution.monitor.imports import Imports
from pytest_aces.execution.monitor.journal import Journal
from pytest_aces.execution.monitor.network import Network
from pytest_aces.execution.monitor.plan import Plan
from pytest_aces.execution.monitor.reads import Reads
from pytest_aces.execution.monitor.spawns import Spawns
from pytest_aces.execution.monitor.unpatched import os
from pytest_aces.execution.monitor.writes import Writes

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

#: The mark of a test that reached a tripwire.
TRIPPED = "tripped"


class Tripwire(BaseException):
    """Raised in place of running a target, to learn which tests depend on it."""


class _TripwireInLoop(Tripwire, SystemExit):
    """asyncio would log any other error of a callback, and leave the test waiting."""


class Monitor(Journal):
    """Code in an overlay finds it as ``sys.aces_monitor``."""

    def __init__(self, plan: Plan) -> None:
        super().__init__(plan)
        self.imports, self.spawns, self._writes = Imports(self), Spawns(self), Writes(self)
        #: The variables that were set before the job began, as by a plugin that loads ``.env``.
        self._set_early: list[tuple[str, str]] = []
        #: Is handed the globals of a module whose calls are to be recorded.
        self.record: Callable[[dict[str, Any]], None] = lambda module: None
        #: Is told the name of each variable that is set.
        self.on_putenv: Callable[[Any], None] = lambda name: None

    def install(self) -> None:
        """Start to watch. Nothing is substituted or sent until ``begin``."""
        vars(sys)["aces_monitor"] = self
        handlers: dict[str, list[Callable[..., object]]] = {"os.putenv": [self._note_variable]}
        guards = self._writes, (network := Network(self)), Databases(self, network), self.spawns
        for part in (self.imports, Reads(self), *guards):
            for event, handler in part.install().items():
                handlers.setdefault(event, []).append(handler)

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers:
                for handler in handlers[event]:
                    handler(*args)

        sys.addaudithook(audit)

    def begin(self) -> None:
        """Start to substitute and to report, now that ``plan`` is complete."""
        self.open()
        self.imports.begin()
        self._writes.begin()
        for name, value in self._set_early:
            self.send("variable", name, value)

    def _note_variable(self, name: Any, value: Any) -> None:
        """Pass it on, since it may be a secret that has to be masked."""
        self.on_putenv(name)
        variable = os.fsdecode(name), os.fsdecode(value)
        if not self.has_begun:
            self._set_early.append(variable)
        elif variable[0] != "PYTEST_CURRENT_TEST":
            self.send("variable", *variable)

    def trip(self) -> None:
        self.mark(TRIPPED)
        events = sys.modules.get("asyncio.events")
        raise _TripwireInLoop if events and events._get_running_loop() else Tripwire
