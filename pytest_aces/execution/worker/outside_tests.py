"""Collect what pytest would not: test files from outside the suite, and a target's doctest."""

from __future__ import annotations

import importlib
import importlib.util
import sys
import traceback
from collections.abc import Generator, Iterable, Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType

import pytest

from pytest_aces.execution.worker import internals


class OutsideModule(internals.ImportedOnce):
    """A test file that behaves as if it lay in the folder that is its parent node."""

    @cached_property
    def obj(self) -> ModuleType:
        try:
            module = self._import()
        except pytest.skip.Exception:
            raise
        except (Exception, SystemExit) as error:
            raise self.CollectError("".join(traceback.format_exception(error, limit=-2))) from error
        self.own_markers.extend(
            getattr(mark, "mark", mark) for mark in _as_list(getattr(module, "pytestmark", []))
        )
        self.keywords.update((mark.name, mark) for mark in self.own_markers)
        self.config.pluginmanager.consider_module(module)
        return module

    def _import(self) -> ModuleType:
        assert self.parent is not None
        home = top = self.parent.path
        while (top / "__init__.py").exists() and top.name.isidentifier():
            top = top.parent
        mode = self.config.getoption("importmode")
        if mode != "importlib" and str(top) not in sys.path[: 1 if mode == "prepend" else None]:
            sys.path.insert(0 if mode == "prepend" else len(sys.path), str(top))
        # These files share their names with each other and with the user's tests.
        unique = "".join(c if c.isalnum() else "_" for c in self.nodeid.removesuffix(".py"))
        name = ".".join([*home.relative_to(top).parts, unique])
        loader = internals.rewriting_loader(self.config)
        spec = importlib.util.spec_from_file_location(name, self.path, loader=loader)
        assert spec is not None and spec.loader is not None
        module = sys.modules[name] = importlib.util.module_from_spec(spec)
        module.__file__ = str(home / self.path.name)
        spec.loader.exec_module(module)
        return module


def _as_list(marks: object) -> list[pytest.Mark]:
    return marks if isinstance(marks, list) else [marks]  # type: ignore[list-item]


class TargetDoctest(internals.DoctestModule):
    """The examples in the docstring on disk, whatever docstring the candidate has."""

    qualname = ""
    docstring = ""

    def collect(self) -> Iterator[pytest.DoctestItem]:
        module = self.obj
        module.__test__ = {self.qualname: self.docstring}
        for item in super().collect():
            if item.name == f"{module.__name__}.__test__.{self.qualname}":
                yield pytest.DoctestItem.from_parent(
                    self,
                    name=f"{module.__name__}.{self.qualname}",
                    runner=item.runner,
                    dtest=item.dtest,
                )


class OutsideTests:
    """A plugin that adds its ``items`` to whatever else is collected."""

    def __init__(self) -> None:
        self._folders: dict[Path, pytest.Collector] = {}

    def items(self, session: pytest.Session) -> Iterable[pytest.Item]:
        raise NotImplementedError

    def file_items(self, session: pytest.Session, home: Path, path: Path) -> Iterator[pytest.Item]:
        parent = self._folder(session, home)
        internals.share_conftests(session.config, home, path.parent)
        return session.genitems(OutsideModule.from_parent(parent, path=path))

    def doctest_items(
        self, session: pytest.Session, path: Path, qualname: str, docstring: str
    ) -> Iterator[pytest.Item]:
        module = TargetDoctest.from_parent(self._folder(session, path.parent), path=path)
        module.qualname, module.docstring = qualname, docstring
        return session.genitems(module)

    def pytest_collectstart(self, collector: pytest.Collector) -> None:
        if isinstance(collector, pytest.Directory):
            self._folders[collector.path] = collector

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(
        self, session: pytest.Session, items: list[pytest.Item]
    ) -> Generator[None, None, None]:
        # Before any other plugin looks, so that they mark and select these too.
        items += self.items(session)
        return (yield)

    def _folder(self, session: pytest.Session, path: Path) -> pytest.Collector:
        """Return the folder's node.

        Its conftest's fixtures are visible only below that very node.
        """
        if path not in self._folders:
            is_top = not path.is_relative_to(session.path) or path == session.path
            parent = session if is_top else self._folder(session, path.parent)
            node = parent.ihook.pytest_collect_directory(path=path, parent=parent)
            node.collect = list
            list(session.genitems(node))
            self._folders[path] = node
        return self._folders[path]
