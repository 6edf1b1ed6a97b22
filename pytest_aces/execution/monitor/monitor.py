"""The monitor of one process, which puts the other parts to work."""

from __future__ import annotations

import sys

from pytest_aces.execution.monitor.effects import Effects
from pytest_aces.execution.monitor.imports import Imports
from pytest_aces.execution.monitor.journal import Journal
from pytest_aces.execution.monitor.plan import Plan
from pytest_aces.execution.monitor.reads import Reads
from pytest_aces.execution.monitor.spawns import Spawns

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
        self.imports, self.spawns = Imports(self), Spawns(self)
        #: Is handed the globals of a module whose calls are to be recorded.
        self.record: Callable[[dict[str, Any]], None] = lambda module: None
        #: Is told the name of each variable that is set.
        self.on_putenv: Callable[[Any], None] = lambda name: None

    def install(self) -> None:
        """Start to watch. Nothing is substituted or sent until ``begin``."""
        vars(sys)["aces_monitor"] = self
        handlers: dict[str, list[Callable[..., object]]] = {
            "os.putenv": [lambda name, value: self.on_putenv(name)]
        }
        for part in (self.imports, Reads(self), Effects(self), self.spawns):
            for event, handler in part.install().items():
                handlers.setdefault(event, []).append(handler)

        def audit(event: str, args: tuple[Any, ...]) -> None:
            if event in handlers:
                for handler in handlers[event]:
                    handler(*args)

        sys.addaudithook(audit)

    def begin(self) -> None:
        """``plan`` is now complete."""
        self.open()
        self.imports.begin()

    def trip(self) -> None:
        self.mark(TRIPPED)
        events = sys.modules.get("asyncio.events")
        raise _TripwireInLoop if events and events._get_running_loop() else Tripwire
