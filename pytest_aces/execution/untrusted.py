"""Which of the user's own tests count as generated."""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from pytest_aces.execution.job import Collected
from pytest_aces.pool import changes, project
from pytest_aces.pool.git import Ref
from pytest_aces.settings import Settings


def may_have_untrusted(root: Path, settings: Settings) -> bool:
    return bool(settings.generated or settings.since) or project.is_mentioned(
        "aces_generated", root
    )


def find_untrusted(root: Path, settings: Settings, tests: Mapping[str, Collected]) -> set[str]:
    found = {test for test, place in tests.items() if place.is_marked}
    found.update(test for test in tests for glob in settings.generated if matches(glob, test))
    if settings.since:
        found.update(_changed_since(root, Ref(root, settings.since), tests))
    return found


def matches(glob: str, test: str) -> bool:
    """Whether it matches the test's id or name, its file's path or name, or a folder above."""
    glob = glob.replace("\\", "/").removeprefix("./").rstrip("/")
    plain = test.partition("[")[0]
    path = PurePosixPath(plain.partition("::")[0])
    subjects = [
        test,
        plain,
        plain.rpartition("::")[2],
        path.name,
        str(path),
        *map(str, path.parents),
    ]
    patterns = {glob, glob.replace("**/", "")}
    return glob == test or any(fnmatch.fnmatchcase(s, p) for s in subjects for p in patterns)


def _changed_since(root: Path, ref: Ref, tests: Mapping[str, Collected]) -> list[str]:
    differing = set(ref.differing())

    @functools.cache
    def changed(path: str) -> list[str] | None:
        """None if the whole file is new."""
        before = changes.parse(ref.read(path), path)
        now = changes.parse((root / path).read_bytes(), path)
        return changes.new_or_changed(now, before) if now and before else None

    def is_changed(test: str, path: str) -> bool:
        name = test.partition("[")[0].partition("::")[2].replace("::", ".")
        return path in differing and ((found := changed(path)) is None or name in found)

    return [test for test, place in tests.items() if is_changed(test, place.path)]
