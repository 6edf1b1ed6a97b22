"""What a test is made of: its function, and the helpers, fixtures and tables that it leads to."""

from __future__ import annotations

import ast
import functools
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source import names, project
from pytest_aces.core.source.python_file import Function, Scope
from pytest_aces.core.source.versions import Version
from pytest_aces.core.target import Target

#: These run with a test that never names them. The hooks can change its outcome.
_UNASKED = frozenset(
    "setUp tearDown setUpClass tearDownClass asyncSetUp asyncTearDown setUpModule "
    "setup_method teardown_method setup_class setup_function setup_module".split()
)
_HOOKS = ("pytest_runtest_makereport", "pytest_runtest_call", "pytest_pyfunc_call")
#: These choose a test's cases, and whether it runs, but not what a case checks.
_MARK = re.compile(r"(\w+\.)?(mark\.(?!filterwarnings)|skip|expectedFailure)")


class Part(NamedTuple):
    path: str
    node: ast.stmt


class TestParts:
    """Of the tests in one version of the project."""

    __test__ = False

    def __init__(
        self,
        version: Version,
        definitions: Mapping[str, Sequence[str]] | None = None,
        is_test_side: Callable[[str], bool] = project.is_test_side,
    ) -> None:
        """``definitions`` has the ids of each test's function, classes and fixtures, if known."""
        self.version, self.source, self._definitions = version, version.source, definitions or {}
        self.is_test_side = is_test_side
        self._binders = functools.cache(_binders)
        self._words = functools.cache(_words)
        self._visible = functools.cache(self._imported_by)
        self._parts = functools.cache(self._closure)
        self._text = functools.cache(self._code)

    def own(self, test: str) -> Part | None:
        """Return its function, which may be inherited from a class in another file."""
        target = Target.from_id(self.made_of(test)[0])
        source = self.source(target.path)
        found = source.definitions(target.parts) if source else []
        return Part(target.path, found[-1]) if found else None

    def function(self, test: str) -> Function | None:
        own = self.own(test)
        return own.node if own and isinstance(own.node, Function) else None

    def made_of(self, test: str) -> tuple[str, ...]:
        if known := self._definitions.get(test):
            return tuple(known)
        path, parts, _ = NodeId.parse(test)
        return tuple(f"{path}::{'.'.join(parts[:n])}" for n in range(len(parts), 0, -1)) or ("",)

    def parts(self, test: str, *, with_marks: bool = True) -> list[Part]:
        """Return the test's parts, its own function first. Without marks, its table is left out."""
        return self._parts(self.own(test), self.made_of(test)[1:], with_marks)

    def of(self, test: str) -> str:
        """Return the text of its parts in its own file."""
        parts = self.parts(test)
        return "\n".join(self._text(part) for part in parts if part.path == parts[0].path)

    def _closure(self, own: Part | None, others: tuple[str, ...], with_marks: bool) -> list[Part]:
        if not own:
            return []
        found, classes = [own], dict[ast.AST, str]()
        for target in map(Target.from_id, others):
            is_ours = target.path == own.path or self.is_test_side(target.path)
            if is_ours and (source := self.source(target.path)):
                found += [Part(target.path, node) for node in source.definitions(target.parts)]
                classes.update(dict.fromkeys(source.scopes(target.parts), target.path))
        for folder in PurePosixPath(own.path).parents:
            if source := self.source((folder / "conftest.py").as_posix()):
                found += [Part(source.name, n) for h in _HOOKS for n in source.definitions([h])]
        seen = {part.node for part in found} | classes.keys()
        for part in found:
            words = self._words(part.node, with_marks) | (_UNASKED if part is own else set())
            for scope, path in [*self._visible(part.path).items(), *classes.items()]:
                binders = self._binders(scope)
                named = {node for word in words & binders.keys() for node in binders[word]} - seen
                found += [Part(path, node) for node in sorted(named, key=lambda n: n.lineno)]
                seen |= named
        return found

    def _imported_by(self, path: str) -> dict[ast.AST, str]:
        """Return the file, and the tests' own modules that it imports."""
        found, paths = dict[ast.AST, str](), [path]
        for name in paths:
            if source := self.source(name):
                found[source.tree] = name
                imports = (
                    n for n in ast.walk(source.tree) if type(n) in (ast.Import, ast.ImportFrom)
                )
                imported = (path for node in imports for path in _may_import(node, name))
                paths += sorted(filter(self.is_test_side, set(imported) - set(paths)))
        return found

    def _code(self, part: Part) -> str:
        source = self.source(part.path)
        assert source
        span = source.span(part.node)
        return "".join(source.lines[span.start : span.stop])


def runs_unasked(node: ast.stmt) -> bool:
    marks = " ".join(map(ast.unparse, getattr(node, "decorator_list", ())))
    return getattr(node, "name", "") in (*_UNASKED, *_HOOKS) or "autouse=True" in marks


def is_mark(decorator: ast.expr) -> bool:
    callee = decorator.func if isinstance(decorator, ast.Call) else decorator
    return bool(_MARK.match(ast.unparse(callee)))


def _words(node: ast.stmt, with_marks: bool) -> frozenset[str]:
    """Return what it names: a fixture by an argument or a string, and a member by an attribute."""
    marks = [] if with_marks else list(filter(is_mark, getattr(node, "decorator_list", ())))
    found = set()
    for child in (child for child in ast.iter_child_nodes(node) if child not in marks):
        for part in ast.walk(child):
            match part:
                case ast.Name(id=word) | ast.Attribute(attr=word) | ast.arg(arg=word):
                    found.add(word)
                case ast.Constant(value=str(word)) | ast.alias(name=word, asname=str()):
                    found.add(word)
    return frozenset(found)


def _binders(scope: Scope) -> dict[str, list[ast.stmt]]:
    found: dict[str, list[ast.stmt]] = {}
    for statement in scope.body:
        for name in names.bound(statement) | names.changed(statement):
            found.setdefault(name, []).append(statement)
    return found


def _may_import(node: ast.AST, path: str) -> Iterator[str]:
    """Yield the files that it may import. Any folder above it may be on ``sys.path``."""
    folders, modules = list(PurePosixPath(path).parents), []
    if isinstance(node, ast.Import):
        modules = [alias.name for alias in node.names]
    elif isinstance(node, ast.ImportFrom):
        module = node.module or ""
        modules = [module, *(f"{module}.{alias.name}" for alias in node.names)]
        folders = folders[node.level - 1 : node.level] if node.level else folders
    for folder in folders:
        for module in modules:
            stem = posixpath.normpath(f"{folder}/{module.replace('.', '/')}")
            yield from (f"{stem}.py", f"{stem}/__init__.py")
