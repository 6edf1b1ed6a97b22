"""The environment variables that a worker gets."""

from __future__ import annotations

import fnmatch
import os
from pathlib import Path
from urllib.parse import unquote

from pytest_aces.core.source.git import REPOSITORY_VARIABLES
from pytest_aces.execution.job import Job, Setup
from pytest_aces.execution.secrets import secrets_in, stand_in
from pytest_aces.execution.selection import Replay

#: Left over from the pytest run that starts the workers, or that started it.
_LEFT_OVER = ("PYTEST_CURRENT_TEST", "PYTEST_XDIST_", "COV_CORE_", "COVERAGE_PROCESS_")


def inherited(setup: Setup) -> dict[str, str]:
    """Return the user's variables, with their real values."""
    return {
        name: value
        for name, value in setup.environ.items()
        if not name.startswith(_LEFT_OVER) and name not in REPOSITORY_VARIABLES
    }


def withheld(setup: Setup) -> dict[str, list[str]]:
    """Return the secret parts of each variable that the user has not allowed."""
    return {
        name: parts
        for name, value in inherited(setup).items()
        if setup.contain and (parts := secrets_in(name, value))
        if not any(fnmatch.fnmatchcase(name, pattern) for pattern in setup.allow_env)
    }


def stand_ins(setup: Setup) -> dict[str, list[str]]:
    """Return what stands in for those parts, also as it reads once taken out of a URL."""
    made = {name: list(map(stand_in, parts)) for name, parts in withheld(setup).items()}
    return {name: [*parts, *map(unquote, parts)] for name, parts in made.items()}


def for_worker(setup: Setup, folder: Path) -> dict[str, str]:
    variables = inherited(setup)
    for name, parts in withheld(setup).items():
        for part in parts:
            variables[name] = _replaced(variables[name], part)
    temp = str(folder / "tmp")
    private = dict.fromkeys(("TMPDIR", "TEMP", "TMP"), temp)
    private["HYPOTHESIS_STORAGE_DIRECTORY"] = os.path.join(temp, "hypothesis")
    ours = {"PYTHONHASHSEED": hash_seed(setup, 0), "PYTHONDONTWRITEBYTECODE": "1"}
    return {**variables, **private, **ours}


def revealed(setup: Setup, job: Job) -> dict[str, str]:
    """Return the real values that this job gets in place of their stand-ins."""
    granted = [name for kind, name in job.grants if kind == "variable"]
    if isinstance(job.tests, Replay) or not (job.is_open or granted):
        return {}
    return {name: setup.environ[name] for name in withheld(setup) if job.is_open or name in granted}


def hash_seed(setup: Setup, seed: int) -> str:
    """Return the hash seed, with which sets have one order for every candidate on every machine."""
    return setup.hash_seed if setup.hash_seed and setup.hash_seed.isdigit() else str(seed)


def _replaced(value: str, secret: str) -> str:
    """Replace only the password, in a URL whose user or database has the same name."""
    before, after = next(
        (pair for pair in ((":", "@"), ("=", "")) if secret.join(pair) in value), ("", "")
    )
    return value.replace(before + secret + after, before + stand_in(secret) + after)
