"""The environment variables and folders that a worker gets."""

from __future__ import annotations

import fnmatch
import os
import re
import sys
import tempfile
from collections.abc import Iterable
from pathlib import Path

from pytest_aces.execution.job import Setup

_CREDENTIAL_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|APIKEY|WEBHOOK|CONNECTION_?STRING"
    r"|(TOKEN|KEY|AUTH|COOKIE)S?(_|$)|(^|_)(PAT|PASS|JWT|DSN)(_|$)|._PWD$",
    re.IGNORECASE,
)
_CREDENTIAL_VALUE = re.compile(r"://[^/@\s]*:[^/@\s]+@|-----BEGIN [A-Z ]*PRIVATE KEY")
#: Left over from the pytest run that starts the workers, or that started it.
_INHERITED = ("PYTEST_CURRENT_TEST", "PYTEST_XDIST_", "COV_CORE_", "COVERAGE_PROCESS_")


def withheld(setup: Setup) -> list[str]:
    """The variables that look like credentials, and that the user has not allowed."""
    return [
        name
        for name, value in setup.environ.items()
        if setup.contain and (_CREDENTIAL_NAME.search(name) or _CREDENTIAL_VALUE.search(value))
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in setup.allow_env)
    ]


def inherited(setup: Setup) -> dict[str, str]:
    secret = set(withheld(setup))
    return {
        name: value
        for name, value in setup.environ.items()
        if name not in secret and not name.startswith(_INHERITED)
    }


def for_worker(setup: Setup, folder: Path) -> dict[str, str]:
    temp = str(folder / "tmp")
    private = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temp)
    private["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(temp, "hypothesis")
    ours = {"PYTHONHASHSEED": hash_seed(setup, 0), "PYTHONDONTWRITEBYTECODE": "1"}
    return {**inherited(setup), **private, **ours}


def hash_seed(setup: Setup, seed: int) -> str:
    """With one hash seed, sets have the same order for every candidate, on every machine."""
    return setup.hash_seed if setup.hash_seed and setup.hash_seed.isdigit() else str(seed)


def writable(setup: Setup) -> list[str]:
    """What workers may write besides their own folders."""
    allowed = [Path(setup.root, os.path.expanduser(path)).resolve() for path in setup.allow_write]
    temp = Path(tempfile.gettempdir()).resolve()
    # Rights pass down to everything below, so no temporary folder that holds code is opened up.
    if not _holds_any(temp, [setup.root, sys.prefix, *setup.sys_path]):
        allowed.append(temp)
    return list(map(str, allowed))


def _holds_any(folder: Path, paths: Iterable[str]) -> bool:
    return any(Path(path).resolve().is_relative_to(folder) for path in paths)
