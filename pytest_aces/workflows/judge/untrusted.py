"""Which of the user's own tests count as generated."""

from __future__ import annotations

import fnmatch
import functools
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from pytest_aces.execution.report import Place
from pytest_aces.source import changes, project
from pytest_aces.source.git import Ref
from pytest_aces.vocabulary.node_id import NodeId
from pytest_aces.vocabulary.settings import Settings


def may_have_untrusted(root: Path, settings: Settings) -> bool:
    return bool(settings.generated or settings.since) or project.is_mentioned(
        "aces_generated", root
    )


def find_untrusted(root: Path, settings: Settings, tests: Mapping[str, Place]) -> set[str]:
    found = {test for test, place in tests.items() if place.is_marked}
    found.update(test for test in tests for glob in settings.generated if matches(glob, test))
    if settings.since:
        found.update(_changed_since(root, Ref(root, settings.since), tests))
    return found


def matches(glob: str, test: str) -> bool:
    """Whether it matches the test's id or name, its file's path or name, or a folder above."""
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


def _changed_since(root: Path, ref: Ref, tests: Mapping[str, Place]) -> list[str]:
    origins = ref.origins()

    @functools.cache
    def changed(path: str) -> list[str] | None:
        """None if the whole file is new."""
        before = changes.parse(ref.read(origins[path] or path), path)
        now = changes.parse((root / path).read_bytes(), path)
        return changes.new_or_changed(now, before) if now and before else None

    def is_changed(test: str, path: str) -> bool:
        name = NodeId.parse(test).qualname
        return path in origins and ((found := changed(path)) is None or name in found)

    return [test for test, place in tests.items() if is_changed(test, place.path)]
