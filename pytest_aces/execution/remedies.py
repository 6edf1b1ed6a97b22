"""Say why a cell was not run, and what would let it run."""

from __future__ import annotations

import contextlib
import json
import tempfile
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from pytest_aces.core.findings import Omission
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.wording import count, listed, some
from pytest_aces.execution.report import Refused, Report

INSTALL = "install the project with pip install -e or set pytest's pythonpath"
#: Tests that each write a file of their own would otherwise fill the report.
_MOST_CAUSES = 5


def explain_unreachable(reports: Sequence[Report], files: Collection[str]) -> str | None:
    """Say why an overlay of these files is not what the tests get, as a predicate."""
    used = {name for report in reports for name in report.used}
    if early := {name for report in reports for name in report.early if name in files}:
        return f"uses {min(early)}, which pytest or a .pth file loads before it can be replaced"
    if copied := {name for report in reports for name in report.copied if name in files} - used:
        return f"imports an installed copy of {min(copied)}; {INSTALL}"
    return None


def explain_refusal(refused: Refused | None, root: Path) -> str | None:
    """Return a predicate such as "connects to localhost:6379, which needs ..."."""
    if refused is None:
        return None
    setting, what, by, *_ = refused
    where = f" (in {by})" if by else ""
    if setting == "allow-write":
        return f"writes to {what}{where}, which needs {_allowing_write(what, root)}"
    if setting == "allow-env":
        # It may have copied the whole environment, and nobody should hand over every secret.
        is_one = len(names := what.split()) == 1
        variable = what if is_one else f"one of {listed(names)}"
        deed = f"fails with a stand-in for the secret in {variable}"
        return f"{deed}, and the real one needs {_line(setting, names if is_one else ['NAME'])}"
    if setting == "allow-network":
        return f"connects to {what}{where}, which needs {_line(setting, [what])}"
    if setting == "contain":
        deed = f"signals {what}" if what.startswith("process ") else f"starts {what}"
        return f"{deed}{where}, which we cannot contain here, and needs {_line(setting, False)}"
    return (
        f"is refused something that only its error names ({what}); allow-write or allow-network "
        f"can allow a path or a server, and {_line('contain', False)} allows everything"
    )


def _allowing_write(what: str, root: Path) -> str:
    """Return the setting that allows a write.

    A right can only be given on something that exists.
    """
    path = Path(what)
    # SQLite makes its journal beside the database.
    places = path.parents if _is_database(root / path) else (path, *path.parents)
    place = next(place for place in places if (root / place).exists())
    wide = (root, Path.home(), Path(tempfile.gettempdir()))
    if not any(folder.resolve().is_relative_to((root / place).resolve()) for folder in wide):
        return _line("allow-write", [place.as_posix()])
    # To allow a whole home folder, project or temporary folder would end the containment.
    return f"a path in tmp_path, or else {_line('allow-write', [what])} and that path to exist"


def _is_database(path: Path) -> bool:
    with contextlib.suppress(OSError):
        if path.is_file():
            with open(path, "rb") as file:
                return file.read(15) == b"SQLite format 3"
    return False


def _line(setting: str, value: object) -> str:
    return f"{setting} = {json.dumps(value)} in [tool.aces]"


def explain_difference(report: Report, test: str, path: str, expected: Outcome, root: Path) -> str:
    """Say why a test does not give in a worker what it gave in the user's run."""
    if refusal := explain_refusal(report.refused(test, path) or report.stand_in(test, path), root):
        return refusal
    cell = report.cell(test, path) or Cell(Outcome.NOT_RUN)
    detail = f" ({cell.detail})" if cell.detail else ""
    where = "a private copy of the project" if report.conditions.in_copy else "a worker"
    return (
        f"gives {expected} in your run but {cell.outcome} in {where}{detail}; "
        "if it is not flaky, try a longer timeout or contain = false"
    )


def grouped(causes: dict[str, str], heading: str) -> list[str]:
    """Return one sentence for each cause, naming the first test that it holds for."""
    tests = defaultdict(list)
    for test, cause in causes.items():
        tests[cause].append(test)
    notes = [
        f"{heading}: {first} {cause}." + (f" The same goes for {len(rest)} more." if rest else "")
        for cause, (first, *rest) in tests.items()
    ]
    if others := [test for group in list(tests.values())[_MOST_CAUSES:] for test in group]:
        more = f"{count(len(others), 'more test')} ({some(others, 2)}), for other such reasons"
        notes[_MOST_CAUSES:] = [f"{heading}: {more}."]
    return list(map(Omission, notes))
