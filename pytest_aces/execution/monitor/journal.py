"""A process's account of what happens in it, and of whose doing that is."""

from __future__ import annotations

import marshal
import sys

from pytest_aces.execution.monitor.callers import caller_frame, lies_in, module_of
from pytest_aces.execution.monitor.plan import Plan
from pytest_aces.execution.monitor.unpatched import append_to, os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_encode = marshal.dumps
_RUNNERS = ("pytest", "_pytest", "pluggy", "pytest_aces", "__main__")


class Journal:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        #: What has been depended on. See ``execution.inputs`` for the forms that these take.
        self.inputs: set[str] = set()
        #: By a module's name, what is to be handed its globals once it has been imported.
        self.wrappers: dict[str, Callable[[dict[str, Any]], None]] = {}
        #: Is told the name of each variable that is read.
        self.on_getenv: Callable[[str], None] = lambda name: None
        self._events = -1
        self._log = os.path.join(plan.folder, "out", "events")
        self._log_id = 0
        self._private = os.path.dirname(plan.folder) + os.sep

    @property
    def has_begun(self) -> bool:
        return self._events >= 0

    def send(self, *event: Any) -> None:
        """Write an event as one line, which survives a crash.

        ``supervisor.transcript`` reads them.
        """
        if not self.has_begun:
            return
        try:
            is_open = os.fstat(self._events).st_ino == self._log_id
        except OSError:
            is_open = False
        if not is_open:  # A daemon closes every descriptor, and then uses the numbers again.
            self.open()
        os.write(self._events, b"\n%b\n" % _encode(event, 4).hex().encode())

    def mark(self, word: str) -> None:
        """Put a word among the observations of the test that is running."""
        self.send("mark", word)

    def depend(self, kind: str, subject: str = "", *, is_shared: bool = False) -> None:
        """Note an input. ``is_shared`` is for what later tests get too, such as a module."""
        if (name := f"{kind}:{subject}") not in self.inputs:
            self.inputs.add(name)
            self.send("input", name, is_shared)

    def escape(self) -> None:
        """Note that something may have used the project on disk in place of the overlay."""
        self.send("escaped", self.culprit() or "")

    def use_outside(self) -> None:
        """Note the use of something that other workers can use too, and that we cannot watch."""
        self.send("shared")
        self.depend("unwatched")

    def refuse(self, setting: str, subject: str, *, is_remote: bool = False) -> None:
        self.send("refused", (*self.refusal(setting, subject), is_remote), self.culprit())

    def refusal(self, setting: str, subject: str) -> tuple[str, str, str]:
        """Return the first fields of a ``report.Refused``."""
        return setting, subject, self.culprit() or self._library()

    def ask_for(self, kind: str, subject: str) -> bool:
        """Ask to be run again with this grant. Return False if the job has it already."""
        if is_new := (kind, subject) not in self.plan.grants:
            self.send("wants", kind, subject, self.culprit() or "")
        return is_new

    def after_import(self, name: str, wrap: Callable[[dict[str, Any]], None]) -> None:
        """Have ``wrap`` called with the module's globals, now or once it has been imported."""
        self.wrappers[name] = wrap
        if name in sys.modules:
            wrap(vars(sys.modules[name]))

    def _library(self) -> str:
        """Return the outermost installed package that is at work, unless the project called it."""
        frame, found = caller_frame(1), ""
        while frame:
            path, package = frame.f_code.co_filename, module_of(frame).partition(".")[0]
            if not path.startswith("<") and self.is_project_code(path):
                return "" if frame.f_code.co_name != "<module>" else self.relative(path)
            if path.startswith(self.plan.installed) and package not in _RUNNERS:
                found = package
            frame = frame.f_back
        return found

    def culprit(self) -> str | None:
        """Return on whose behalf this runs.

        That is the project's module that is being imported, or else "" for its functions. It is
        None for what a library does by itself, such as looking for its token as it is imported.
        """
        frame: Any = sys._getframe(1)
        found = None
        while frame:
            path = frame.f_code.co_filename
            is_own = not path.startswith("<") and self.is_project_code(os.path.abspath(path))
            if frame.f_code.co_name == "<module>" and frame.f_globals.get("__name__") != "__main__":
                if is_own:
                    return self.relative(os.path.abspath(path))
                if not path.startswith("<"):
                    return found
            is_typed = path == "<string>" and module_of(frame) == "__main__"  # As in python -c.
            found = "" if is_own or is_typed or path.startswith("<doctest") else found
            frame = frame.f_back
        return found

    def relative(self, path: str) -> str:
        """Return the path from the rootdir if it lies in the project or its copy, or
        else as it is.
        """
        for root in (self.plan.root, self.plan.project):
            if (path + os.sep).startswith(root + os.sep):
                return path[len(root) + 1 :].replace(os.sep, "/") or "."
        return path

    def is_project_code(self, path: str) -> bool:
        inside = self.relative(path) != path
        return inside and not path.startswith(self.plan.installed + self.plan.standard)

    def is_copied(self, path: str) -> bool:
        """Tell whether the private copy has its own version of this path."""
        return lies_in(path, self.plan.top) and not path.startswith(self.plan.installed)

    def is_private(self, path: str) -> bool:
        """Tell whether it belongs to the workers or to the kernel, so that no other run
        can see it.
        """
        return (path + os.sep).startswith((self._private, "/proc/", "/dev/", "/sys/"))

    def can_change(self, path: str) -> bool:
        """Tell whether it may be different in another run with the same Python."""
        if path.startswith(self.plan.installed) or self.relative(path) != path:
            return True
        return not (path.startswith(self.plan.standard) or self.is_private(path))

    def open(self) -> None:
        self._events = append_to(self._log)
        self._log_id = os.fstat(self._events).st_ino
