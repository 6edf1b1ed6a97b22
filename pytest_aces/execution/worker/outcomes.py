"""Fold every report of one test's run into one cell."""

from __future__ import annotations

import errno
import re
from collections.abc import Iterator
from typing import Any

import pytest

from pytest_aces.core.matrix import Cell, Outcome

MAX_DETAIL = 200
MAX_EXPLANATION = 8000

#: Where an object or a module lies differs from one worker to the next.
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+| from '[^']*\.py'(?=>)")
SQLITE_REFUSAL = re.compile("readonly database|unable to open database")
_REFUSAL = re.compile(f"Permission denied|{SQLITE_REFUSAL.pattern}")
#: Raised in the test's own code, these mean that the test cannot work with any candidate.
_OWN_FAULTS = (NameError, ImportError, SyntaxError)
#: The file of ``os.environ``, as a traceback has it.
_OF_OS = ("<frozen os>", "/os.py", "\\os.py")
#: Where reports disagree, the later outcome here wins.
_PRECEDENCE = ["passed", "skipped", "error", "failed", "crashed"]


class Fold:
    """One test's reports so far: set-up, subtests, call and teardown."""

    def __init__(self, path: str, *, trusted: bool, explain: bool) -> None:
        self._path, self._trusted, self._explain = path, trusted, explain
        self._error: BaseException | None = None
        self.outcome, self.detail, self.line = "passed", "", 0
        self.own_fault = self.xfailed = False
        #: Whether the exception looks like the kernel refusing something.
        self.was_refused = False
        #: Whether it came from the system, and so may say more of this machine than of the code.
        self.is_unequipped = False
        self.explanation = ""

    def raised(self, error: BaseException | None) -> None:
        """Note what the next report is about."""
        self._error = error

    def add(self, report: Any) -> None:
        error, self._error = self._error, None
        if report.outcome == "rerun":
            self.outcome, self.detail, self.was_refused = "passed", "", False
        elif report.skipped:
            # A skipped subtest leaves the test as it is.
            if not hasattr(report, "context") and self._takes_over("skipped"):
                self.xfailed = hasattr(report, "wasxfail")
                self.detail = _one_line(report.wasxfail if self.xfailed else _skip_reason(report))
        elif report.failed:
            self._add_failure(report, error)

    def _add_failure(self, report: Any, error: BaseException | None) -> None:
        text = describe(error) if error else _message(report.longrepr)
        if self._trusted and text.startswith(("[XPASS(strict)]", "Failed: Unexpected success")):
            self.detail = "was expected to fail, and passes"
            return
        outcome = "failed" if getattr(report, "when", "") == "call" else "error"
        if self._note_failure(outcome, text, error) and self._explain:
            self.explanation = str(report.longreprtext[-MAX_EXPLANATION:])

    def _note_failure(self, outcome: str, text: str, error: BaseException | None) -> bool:
        """Tell whether it is the worst so far."""
        if isinstance(error, MemoryError):
            outcome, text = "crashed", "ran out of memory; the memory setting raises the limit"
        if not self._takes_over(outcome):
            return False
        self.detail = text
        if error:
            self.was_refused = any(map(_is_refusal, _chain(error)))
            places = list(_places(error))
            self.is_unequipped = not isinstance(error, AssertionError) and (
                any(isinstance(one, OSError | ModuleNotFoundError) for one in _chain(error))
                or (type(error) is KeyError and any(p.endswith(_OF_OS) for p, _ in places[-2:]))
            )
            self.line = next((line for path, line in reversed(places) if path == self._path), 0)
            self.own_fault = isinstance(error, _OWN_FAULTS) and self._is_at_fault(places)
        return True

    def _is_at_fault(self, places: list[tuple[str, int]]) -> bool:
        return bool(places) and places[-1][0] == self._path

    def _takes_over(self, outcome: str) -> bool:
        is_worse = _PRECEDENCE.index(outcome) > _PRECEDENCE.index(self.outcome)
        if is_worse:
            self.outcome = outcome
        return is_worse

    def fields(self, seconds: float = 0.0) -> tuple[Any, ...]:
        """Return plain data for ``read_cell``."""
        return self.outcome, self.detail, self.own_fault, self.xfailed, seconds, self.line


def read_cell(fields: tuple[Any, ...]) -> Cell:
    return Cell(Outcome(fields[0]), *fields[1:])


def describe(error: BaseException) -> str:
    try:
        if isinstance(error, pytest.Collector.CollectError) and error.__cause__:
            return describe(error.__cause__)
        if isinstance(error, pytest.FixtureLookupError):
            return f"fixture {error.argname!r} not found"
        if hasattr(error, "failures") and type(error).__name__ == "MultipleDoctestFailures":
            return describe(error.failures[0])
        if (example := getattr(error, "example", None)) and hasattr(error, "test"):
            got = error.got.strip() if hasattr(error, "got") else describe(error.exc_info[1])  # type: ignore[attr-defined]
            return _one_line(f"{example.source.strip()} gave {got}, not {example.want.strip()}")
        message = _one_line(str(error))
    except Exception:
        message = ""
    if isinstance(error, AssertionError) and message.startswith("assert "):
        return message
    return f"{type(error).__name__}: {message}" if message else type(error).__name__


def _one_line(text: str) -> str:
    line = _ADDRESS.sub("", text[: MAX_DETAIL * 2].strip().partition("\n")[0])
    return line if len(line) <= MAX_DETAIL else line[: MAX_DETAIL - 3] + "..."


def _message(failure: Any) -> str:
    """Return the gist of a failure as pytest wrote it, which is all that the user's run leaves."""
    if crash := getattr(failure, "reprcrash", None):
        return _one_line(crash.message)
    text = re.sub(r"\x1b\[[\d;]*m", "", str(failure))  # FORCE_COLOR puts these in.
    if marked := re.findall(r"(?m)^E +(\S.*)", text):
        return _one_line(marked[-1])
    example = re.match(r"(?s).*>>> (.*?)(\n\n|\nTraceback|$)", text)
    return _one_line(re.sub(r"\n\s*", " ", example[1]) if example else text)


def _skip_reason(report: Any) -> str:
    return str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr)


def _places(error: BaseException) -> Iterator[tuple[str, int]]:
    if isinstance(error, pytest.Collector.CollectError) and error.__cause__:
        error = error.__cause__
    entry = error.__traceback__
    while entry:
        yield entry.tb_frame.f_code.co_filename, entry.tb_lineno or 0
        entry = entry.tb_next
    if isinstance(error, SyntaxError):
        yield error.filename or "", error.lineno or 0


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is not None:
            yield error
            error = error.__cause__ or error.__context__


def _is_refusal(error: BaseException) -> bool:
    if isinstance(error, OSError) and error.errno in (errno.EACCES, errno.EPERM, errno.EFBIG):
        return True
    if isinstance(error, AssertionError):
        return False
    return bool(_REFUSAL.search(f"{describe(error)} {getattr(error, 'stderr', '')!s:.4000}"))
