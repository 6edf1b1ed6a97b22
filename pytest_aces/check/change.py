"""All that differs between the base and the working tree, or a patch, as code and as tests."""

from __future__ import annotations

import configparser
import functools
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.settings import tomllib
from pytest_aces.core.source import project
from pytest_aces.core.source.diffs import renames
from pytest_aces.core.source.git import Ref
from pytest_aces.core.source.versions import Version

SETTINGS = {
    *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml"),
    *("pyproject.toml", "tox.ini", "setup.cfg"),
}
_DEFINES_TESTS = re.compile(rb"(?m)^\s*(async )?def test|\bTestCase\)")


class Change:
    """Python files are known from the start. ``sort`` adds the others that matter."""

    def __init__(
        self,
        now: Version,
        paths: Collection[str],
        renamed: Mapping[str, str],
        read_old: Callable[[Sequence[str]], Mapping[str, bytes | None]],
        indirect: Collection[str] = (),
    ) -> None:
        """``paths`` are those that differ. ``renamed`` has, by old name, each new name.

        ``indirect`` has the links and submodules that differ.
        """
        self.indirect = indirect
        self.now, self.renamed, self._all, self.read_old = now, renamed, set(paths), read_old
        #: What turns this version into the base.
        self.undo = self._before([path for path in paths if path.endswith(".py")])
        self.base = now | self.undo
        self._test_files: Collection[str] = ()
        self._imported: Collection[str] = ()
        self._data: set[str] = set()
        #: Code that is named like a file of tests, such as ``ab_test.py``.
        self._misnamed: set[str] = set()

    @classmethod
    def since(cls, root: Path, base: Ref) -> Change:
        pairs = [p for p in base.differences() if project.is_own(root, p[1] or p[0] or "")]
        paths = {path for pair in pairs for path in pair if path}
        indirect = {path for path in paths if _is_indirect(root / path)}
        renamed = {old: new for old, new in pairs if old and new and old != new}
        change = cls(Version(root), paths - indirect, renamed, base.read_all, indirect)
        # git knows nothing of a rename that is not staged.
        lone = (old or new or "" for old, new in pairs if not (old and new))
        texts = {
            p: (change.base.text(p), change.now.text(p)) for p in lone if p in change.undo.files
        }
        change.renamed = renamed | renames(texts)
        return change

    def sort(
        self,
        test_files: Collection[str],
        imported: Collection[str],
        read: Collection[str],
        collected: Collection[str] = (),
    ) -> None:
        """Tell code from tests, by what pytest collects today and by what the tests use."""
        self._test_files, self._imported = test_files, imported
        self._misnamed = set(filter(self._may_be_misnamed, imported)).difference(collected)
        others = [
            path
            for path in self._all - self.undo.files.keys()
            if path in read or path in test_files or project.is_test_side(path)
            or path in SETTINGS or not self.now.has(path)
        ]  # fmt: skip
        before = self._before(others).files
        for name in SETTINGS.intersection(before).difference(read):
            if pytest_settings(name, before[name]) == pytest_settings(name, self.now.read(name)):
                before = {path: data for path, data in before.items() if path != name}
        self.undo |= Overlay(before)
        self.base |= Overlay(before)
        code = {PurePosixPath(path).parent for path in imported if not self.is_test_side(path)}
        tests = {PurePosixPath(path).parent for path in test_files}
        self._data = {
            path
            for path in before
            if path in SETTINGS
            or not (tests - code - {PurePosixPath()}).isdisjoint(PurePosixPath(path).parents)
            or (path in read and not self._is_named_by_code(path))
        }

    @property
    def python_files(self) -> list[str]:
        return sorted(path for path in self.undo.files if path.endswith(".py"))

    @property
    def other_files(self) -> list[str]:
        return sorted([*(path for path in self._all if not path.endswith(".py")), *self.indirect])

    def may_bear_on_any_test(self, test_files: Collection[str]) -> bool:
        """Tell whether it has a setting, a helper or data of the tests, or deletes any data."""
        if self.indirect:
            return True
        for path in self._all.difference(test_files):
            is_gone, is_python = not self.now.has(path), path.endswith(".py")
            if is_gone and is_python and PurePosixPath(path).name.startswith("test_"):
                continue
            is_of_tests = project.is_test_side(path) or PurePosixPath(path).name in SETTINGS
            if is_of_tests or _DEFINES_TESTS.search(self.base.read(path) or b""):
                return True
            folders = {PurePosixPath(file).parent for file in test_files} - {PurePosixPath()}
            if not is_python and (is_gone or not folders.isdisjoint(PurePosixPath(path).parents)):
                return True
        return False

    @functools.cached_property
    def likely_code(self) -> list[str]:
        """The Python files that look like code, before pytest has said which hold tests."""
        return [
            path
            for path in self.python_files
            if not project.is_test_side(path) or self._may_be_misnamed(path)
        ]

    def is_only_prose(self, tests: Collection[str]) -> bool:
        """Tell whether there is no need to ask what the tests read. ``tests`` are their ids."""
        collected = {NodeId.parse(test).path for test in tests}
        return not self.indirect and all(
            path.endswith((".md", ".rst")) and path not in collected and not self.is_test_side(path)
            for path in self._all
        )

    def is_test_side(self, path: str) -> bool:
        if path in self._misnamed:
            return False
        if project.is_test_side(path) or path in self._test_files or path in self._data:
            return True
        # It may have been collected before it was deleted or renamed.
        is_unknown = path in self._all and path.endswith(".py") and path not in self._imported
        return is_unknown and bool(_DEFINES_TESTS.search(self.base.read(path) or b""))

    @functools.cached_property
    def code(self) -> Overlay:
        """What puts the old code in place."""
        return self.undo.only(lambda path: not self.is_test_side(path))

    @functools.cached_property
    def tests(self) -> Overlay:
        """What puts the old tests in place, with their helpers, data and pytest's settings."""
        return self.undo.only(self.is_test_side)

    def origin(self, path: str) -> str:
        return next((old for old, new in self.renamed.items() if new == path), path)

    def _may_be_misnamed(self, path: str) -> bool:
        if not project.is_test_file(path) or project.is_test_side(
            f"{PurePosixPath(path).parent}/_"
        ):
            return False
        return not any(_DEFINES_TESTS.search(v.read(path) or b"") for v in (self.now, self.base))

    def _before(self, paths: Collection[str]) -> Overlay:
        old = self.read_old(sorted(paths))
        return Overlay({path: data for path, data in old.items() if data != self.now.read(path)})

    def _is_named_by_code(self, path: str) -> bool:
        """Tell whether a data file is the code's: it lies in a package, or a module names it."""
        folders = PurePosixPath(path).parents[:-1]
        if any(self.now.has(f"{folder}/__init__.py") for folder in folders):
            return True
        modules = (name for name in self._imported if not self.is_test_side(name))
        word = PurePosixPath(path).name.encode()
        return any(word in (self.now.read(name) or b"") for name in modules)


def _is_indirect(path: Path) -> bool:
    return path.is_symlink() or (path / ".git").exists() or "\n" in path.name


def pytest_settings(name: str, data: bytes | None) -> dict[str, Any]:
    """Return pytest's part of a file of settings. One that cannot be read gives its bytes."""
    try:
        text = (data or b"").decode("utf-8-sig")
        if name.endswith(".toml"):
            document = tomllib.loads(text)
            table = document.get("tool", document).get("pytest", {})
            return {**table, **table.get("ini_options", {})}
        parser = configparser.RawConfigParser(strict=False)
        parser.read_string(text)
        parts = (parser[part] for part in ("pytest", "tool:pytest") if part in parser)
        return {key: value for part in parts for key, value in part.items()}
    except (ValueError, AttributeError, TypeError, configparser.Error):
        return {"": data}
