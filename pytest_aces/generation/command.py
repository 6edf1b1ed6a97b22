"""The back end that runs a program, such as a coding agent, for each request."""

from __future__ import annotations

import contextlib
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import textwrap
import time

from pytest_aces.core.errors import AcesError
from pytest_aces.generation.backend import COMMAND, ModelOptions, Reply, Request

#: Of its output. A program that prints more is going round in circles.
MAX_BYTES = 5_000_000
_POLL_SECONDS = 0.1


class CommandBackend:
    """The prompt goes to its standard input, and its standard output is the reply."""

    def __init__(self, options: ModelOptions) -> None:
        self._name, self._seconds = options.name, options.request_timeout
        try:
            words = shlex.split(options.model.removeprefix(COMMAND), posix=os.name == "posix")
        except ValueError as error:
            raise AcesError(f"The command after {COMMAND} cannot be read: {error}.") from None
        if not words:
            raise AcesError(f"Name a program, as in --model='{COMMAND}claude -p'.")
        if not (program := shutil.which(os.path.expanduser(words[0]))):
            raise AcesError(f"There is no program {words[0]!r} to run.")
        self._words = [os.path.abspath(program), *words[1:]]
        self._running: set[subprocess.Popen[bytes]] = set()

    def complete(self, request: Request) -> Reply:
        # Files and not pipes, since a process that it leaves behind would hold a pipe open.
        with contextlib.ExitStack() as exits:
            folder = exits.enter_context(tempfile.TemporaryDirectory(prefix="aces-"))
            given, out, err = (exits.enter_context(tempfile.TemporaryFile()) for _ in range(3))
            given.write(request.prompt.encode(errors="replace"))
            given.seek(0)
            try:
                process = subprocess.Popen(
                    self._words,
                    cwd=folder,
                    env={**os.environ, "PWD": folder},
                    stdin=given,
                    stdout=out,
                    stderr=err,
                    start_new_session=True,
                )
            except OSError as error:
                raise AcesError(f"{self._name} cannot be started: {error.strerror}.") from None
            trouble = self._wait(process, [out.fileno(), err.fileno()])
            for file in (out, err):
                file.seek(0)
            text, complaint = (f.read(MAX_BYTES).decode("utf-8-sig", "replace") for f in (out, err))
        said = _last_words(complaint) or _last_words(text)
        if trouble:
            raise AcesError(f"{self._name} {trouble}" + (f" It said: {said}" if said else ""))
        if not text.strip():
            problem = f"{self._name} printed no reply." + (f" It said: {said}" if said else "")
            return Reply("", tokens=0, problem=problem)
        return Reply(text)

    def close(self) -> None:
        for process in list(self._running):
            _end(process)

    def _wait(self, process: subprocess.Popen[bytes], outputs: list[int]) -> str | None:
        """Return what went wrong, as the rest of a sentence."""
        self._running.add(process)
        deadline = time.monotonic() + self._seconds
        try:
            while time.monotonic() < deadline:
                if any(os.fstat(output).st_size > MAX_BYTES for output in outputs):
                    return f"printed more than the limit of {MAX_BYTES // 10**6} MB."
                with contextlib.suppress(subprocess.TimeoutExpired):
                    status = process.wait(_POLL_SECONDS)
                    return f"failed with status {status}." if status else None
            return (
                f"was stopped after {self._seconds:g} s. The request-timeout setting raises that."
            )
        finally:
            _end(process)
            self._running.discard(process)


def _end(process: subprocess.Popen[bytes]) -> None:
    """End the process, with all that it started."""
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()


def _last_words(output: str) -> str:
    return textwrap.shorten(" ".join(output.strip().splitlines()[-4:])[-2000:], 500)
