"""Run pytest for ``aces check``, and believe its status only if the check has finished."""

from __future__ import annotations

import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from pathlib import Path

from pytest_aces.core.errors import Refusal
from pytest_aces.execution.worker.keeper import die_with_parent

#: Ctrl-C at a terminal reaches pytest too. It is passed on only if pytest is still there by then.
_PATIENCE = 2.0


def supervise(words: Sequence[str], root: Path) -> int:
    """Return the exit status. The project's code can end pytest with any that it likes."""
    with tempfile.TemporaryDirectory(prefix="aces-") as folder:
        verdict = Path(folder, "status")
        status = _wait_for([*words[:4], f"--aces-status={verdict}", *words[4:]], root)
        if verdict.exists():
            return status or int(verdict.read_text())
    if status in (0, 5):
        raise Refusal(
            "pytest ended before the check had finished, so nothing was judged. Look for an option "
            "such as --collect-only, or for code that calls pytest.exit or os._exit."
        )
    return status


def _wait_for(words: Sequence[str], root: Path) -> int:
    sys.stdout.flush()
    is_linux = sys.platform == "linux"
    with subprocess.Popen(
        words, cwd=root, preexec_fn=die_with_parent if is_linux else None
    ) as child:

        def pass_on(number: int, frame: object) -> None:
            delay = _PATIENCE if number == signal.SIGINT else 0
            timer = threading.Timer(delay, child.send_signal, [number])
            timer.daemon = True
            timer.start()

        for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
            signal.signal(signal.Signals[name], pass_on)
        status = child.wait()
    return status if status >= 0 else 128 - status
