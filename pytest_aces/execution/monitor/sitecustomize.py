"""Start the monitor in a Python subprocess. A copy of this file lies on the worker's PYTHONPATH.

Any Python may load it, so it sticks to old syntax.
"""

import os
import sys


def _start():  # type: () -> None
    boot = os.path.dirname(os.path.abspath(__file__))
    sys.path[:] = [entry for entry in sys.path if entry != boot]
    if sys.version_info >= (3, 10) and os.path.exists(os.path.join(boot, "../out/plan")):
        with open(os.path.join(boot, "package"), "rb") as file:
            sys.path.insert(0, os.fsdecode(file.read()))
        __import__("pytest_aces")
        del sys.path[0]
        from pytest_aces.execution.monitor.own_imports import OwnImports

        with OwnImports():
            from pytest_aces.execution.monitor.monitor import Monitor
            from pytest_aces.execution.monitor.plan import Plan

            monitor = Monitor(Plan.load(os.path.dirname(boot)))
            monitor.install()
            monitor.begin()
        monitor.imports.redirect_path()

    # The user may have a sitecustomize too, which this one hides.
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = this


if __name__ == "sitecustomize":
    _start()
