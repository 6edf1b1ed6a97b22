"""How our servers run a command: its output is read by line, and it can be stopped for good."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from pytest_aces.core.progress import MARK, WATCHED
from pytest_aces.core.wording import shortened

#: Seconds for an interrupted command to save the replies that were paid for.
_GRACE = 3
_LONGEST_LINE = 4096
_OUTPUT = {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8", WATCHED: "1"}

_running: set[int] = set()


async def run(
    words: Sequence[str],
    cwd: Path,
    on_line: Callable[[str], object],
    variables: Mapping[str, str] | None = None,
) -> int:
    """Return the exit status. Cancelling this ends the process and all that it started."""
    process = await asyncio.create_subprocess_exec(
        *words,
        cwd=cwd,
        # Wide, so that a sentence stays on one line.
        env={**os.environ, **(variables or {}), **_OUTPUT, "COLUMNS": "900"},
        # Our own standard input carries the protocol.
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    _running.add(process.pid)
    reading = asyncio.ensure_future(_read(process.stdout, on_line))
    try:
        # The end of the output may never come: a test can leave a process that holds the pipe.
        while process.returncode is None and not reading.done():
            await asyncio.wait([reading], timeout=0.2)
        await asyncio.wait([reading], timeout=1)
        return process.returncode if process.returncode is not None else await process.wait()
    except asyncio.CancelledError:
        try:
            _signal(process.pid, gently=True)
            await asyncio.wait([reading], timeout=_GRACE)
        finally:
            _signal(process.pid, gently=False)
        raise
    finally:
        reading.cancel()
        _running.discard(process.pid)


def stage_in(line: str) -> str | None:
    """Return what a line of output says about how far the command is."""
    if line.startswith(MARK):
        return line.removeprefix(MARK)
    if done := re.search(r"^\S+ +\[ *(\d+%)\]$", line):
        return f"running your tests: {done[1]}"
    return line if re.match(r"generation \d+/\d+|Resuming after ", line) else None


def explanation(output: Sequence[str]) -> str | None:
    """Return the line that says why a command failed, which we and pytest each mark."""
    found = (re.fullmatch(r"(?:aces|ERROR): (.*)", line) for line in reversed(output[-3:]))
    return next((shortened(match[1], 800) for match in found if match), None)


def end_with_us() -> None:
    """Make a server kill every child and leave, on a signal to stop."""

    def terminate(number: int, frame: object) -> None:
        for pid in _running:
            _signal(pid, gently=False)
        # An orderly exit would wait for the thread that reads the standard input.
        os._exit(128 + number)

    for name in {"SIGINT", "SIGTERM", "SIGHUP"} & signal.Signals.__members__.keys():
        signal.signal(signal.Signals[name], terminate)


async def _read(stream: asyncio.StreamReader, on_line: Callable[[str], object]) -> None:
    rest = b""
    while True:
        chunk = await stream.read(65536)
        *lines, rest = re.split(rb"[\r\n]", rest[:_LONGEST_LINE] + (chunk or b"\n"))
        for line in filter(bytes.strip, lines):
            on_line(line[:_LONGEST_LINE].decode(errors="replace").rstrip())
        if not chunk:
            return


def _signal(pid: int, *, gently: bool) -> None:
    """Signal a child. Its workers have sessions of their own, and end when it does."""
    if sys.platform == "win32":
        subprocess.run(["taskkill", "/F", "/T", "/PID", str(pid)], capture_output=True, check=False)
    else:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGINT if gently else signal.SIGKILL)
