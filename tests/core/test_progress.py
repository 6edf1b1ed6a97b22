import io
import time

from pytest_aces.core import progress as module
from pytest_aces.core.progress import Progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_one_line_that_is_redrawn_and_then_wiped():
    progress = Progress(screen := Terminal())
    with progress.showing():
        progress.stage("running")
        progress.update("2 tests run")
    assert screen.getvalue().split("\r")[1::2] == ["running", "running: 2 tests run", " " * 20]


def test_a_log_gets_nothing_of_a_short_run_and_a_line_now_and_then_of_a_long_one(monkeypatch):
    progress = Progress(log := io.StringIO(), is_mid_line=True)
    with progress.showing():
        progress.stage("running")
    assert not log.getvalue()
    monkeypatch.setattr(module, "FIRST_LINE_SECONDS", 0.01)
    monkeypatch.setattr(module, "LINE_SECONDS", 0.01)
    with progress.showing():
        while log.getvalue().count("running") < 2:
            time.sleep(0.01)
    assert log.getvalue().startswith("\nrunning\nrunning\n")
