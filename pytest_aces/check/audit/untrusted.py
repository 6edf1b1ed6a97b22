"""Which of the user's own tests count as generated."""

from __future__ import annotations

import fnmatch
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from pytest_aces.core.node_id import NodeId
from pytest_aces.core.settings import Settings
from pytest_aces.core.source import project
from pytest_aces.execution.report import Place


def may_have_untrusted(root: Path, settings: Settings) -> bool:
    """Tell whether there may be untrusted tests, apart from those of a change."""
    return bool(settings.generated) or project.is_mentioned("aces_generated", root)


def find_untrusted(settings: Settings, tests: Mapping[str, Place]) -> set[str]:
    found = {test for test, place in tests.items() if place.is_marked}
    found.update(test for test in tests for glob in settings.generated if matches(glob, test))
    return found


def matches(glob: str, test: str) -> bool:
    """Tell whether it matches the test's id or name, its file's path or name, or a folder above."""
    glob = glob.replace("\\", "/").removeprefix("./").rstrip("/")
    parts = NodeId.parse(test)
    path = PurePosixPath(parts.path)
    subjects = [
        test,
        parts.function,
        *parts.names[-1:],
        path.name,
        str(path),
        *map(str, path.parents),
    ]
    patterns = {glob, glob.replace("**/", "")}
    return glob == test or any(fnmatch.fnmatchcase(s, p) for s in subjects for p in patterns)
