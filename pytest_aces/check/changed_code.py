"""Which statements of the code are new. Layout, annotations and moves do not count."""

from __future__ import annotations

import ast
import difflib
import functools
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from pytest_aces.check.change import Change
from pytest_aces.check.incidental import is_logging
from pytest_aces.check.reader import mentions_chance
from pytest_aces.check.renames import find_renames, translated
from pytest_aces.core.matrix import Cell
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import (
    Function,
    Source,
    header,
    is_docstring,
    statements,
)
from pytest_aces.core.target import Target

#: How Python and mock say that a name or a parameter does not exist.
_MISSING = re.compile(
    r"(?:NameError: name|cannot import name|No module named|has no attribute"
    r"|does not have the attribute|unexpected keyword argument|^fixture) '(?:\w+\.)*(\w+)'"
    r"|TypeError: (?:[\w<>]+\.)*(\w+)\(\) (?:takes|missing|got multiple)"
)


class ChangedCode:
    def __init__(self, change: Change, paths: Collection[str]) -> None:
        self._new = {path: source for path in paths if (source := change.now.source(path))}
        self._old = {path: source for path in paths if (source := change.base.source(path))}
        old, new = (
            {(path, *name) for path, source in side.items() for name in _names_in(source)}
            for side in (self._old, self._new)
        )
        self._unshared_names = {name for _, _, name, *_ in old ^ new}
        before, after = ({(owner, name) for _, owner, name, *_ in side} for side in (old, new))
        gone, added = ({name for _, name in pairs} for pairs in (before - after, after - before))
        #: The new name for each old one. The old code is compared under the new names.
        self.renames = find_renames(change, gone - added, added - gone)
        self._old = {
            path: translated(source, self._new.get(change.renamed.get(path, path)), self.renames)
            for path, source in self._old.items()
        }
        self._origins = {path: change.origin(path) for path in self._new}
        #: By file, the lines from 1 on which a new statement has something new.
        self.lines: dict[str, set[int]] = {}
        #: The ids of the functions that are new or differ,
        self.functions: set[str] = set()
        #: and of the old ones that now behave otherwise, or use a constant that does.
        self.altered: set[str] = set()
        #: Whether no constant or class attribute is new or differs.
        self.is_within_functions = True
        for source in self._new.values():
            self._compare(source)

    def old_version(self, path: str) -> Source | None:
        return self._old.get(self._origins.get(path, path))

    def is_lacking(self, failure: Cell) -> bool:
        """Tell whether a test failed only because one version lacks a name that the other has."""
        return failure.own_fault or missing_name(failure) in self._unshared_names

    @functools.cached_property
    def may_depend_on_chance(self) -> bool:
        new = (self._new[path].lines[n - 1] for path, lines in self.lines.items() for n in lines)
        return mentions_chance("".join(new))

    @functools.cached_property
    def _gone(self) -> set[str]:
        """What the functions did that are no longer where they were, by that name."""
        return {
            _behaviour(nodes)
            for source in self._old.values()
            for name, nodes in source.functions.items()
            if self._has_left(name, source)
        }

    def _compare(self, source: Source) -> None:
        lines = self.lines[source.name] = set()
        own = self.old_version(source.name)
        for name, nodes in source.functions.items():
            others = (s for s in self._old.values() if self._has_left(name, s))
            old = own if own and name in own.functions else next(others, None)
            if old and _text(old, name) == _text(source, name):
                continue
            if _behaviour(nodes) in ([_behaviour(old.functions[name])] if old else self._gone):
                continue
            before, after = _flat(old.functions[name] if old else []), _flat(nodes)
            matcher = difflib.SequenceMatcher(None, _forms(before), _forms(after), autojunk=False)
            edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
            old_text = _stripped(old, before) if old else set()
            for _, _, _, start, stop in edits:
                lines.update(n for s in after[start:stop] for n in _new_lines(source, s, old_text))
            self.functions.add(Target(source.name, name).id)
            if old and edits:
                self.altered.add(Target(source.name, name).id)
        self._compare_outside_functions(source, own)

    def _compare_outside_functions(self, source: Source, own: Source | None) -> None:
        old = {
            (scope, form)
            for other in self._old.values()
            for scope, nodes in _outside_functions(other)
            for form in _forms(nodes)
        }
        old_text = {line.strip() for line in own.lines} if own else set()
        existing = {name for _, nodes in _outside_functions(own) for name in names.bound(*nodes)}
        for scope, nodes in _outside_functions(source):
            for node, form in zip(nodes, _forms(nodes), strict=True):
                if (scope, form) not in old and isinstance(node, ast.Assign | ast.AnnAssign):
                    self.is_within_functions = False
                    self.lines[source.name].update(_new_lines(source, node, old_text))
                    self.altered.update(functions_naming(source, names.bound(node) & existing))

    def _has_left(self, name: str, old: Source) -> bool:
        new = self._new.get(old.name)
        return name in old.functions and not (new and name in new.functions)


def missing_name(failure: Cell) -> str:
    found = _MISSING.search(failure.detail)
    return found[1] or found[2] if found else ""


def functions_naming(source: Source, words: set[str]) -> list[str]:
    pattern = re.compile(rf"\b({'|'.join(words)})\b")
    return [
        Target(source.name, name).id
        for name, nodes in (source.functions.items() if words else ())
        if any(pattern.search(source.text_of(node)) for node in nodes)
    ]


def _text(source: Source, name: str) -> list[str]:
    return [source.lines[i] for node in source.functions[name] for i in source.span(node)]


def _behaviour(nodes: list[Function]) -> str:
    """Return what a function does, whatever it is called."""
    return " ".join(names.behaviour(node).replace(repr(node.name), "", 1) for node in nodes)


def _flat(nodes: list[Function]) -> list[ast.stmt]:
    found = (s for node in nodes for s in ast.walk(node) if isinstance(s, ast.stmt))
    kept = (s for s in found if not (is_docstring(s) or is_logging(s) or type(s) is ast.Pass))
    return sorted(kept, key=lambda s: (s.lineno, s.col_offset))


def _forms(nodes: list[ast.stmt]) -> list[str]:
    """Return the form of each statement, without those that it holds."""
    return [
        f"{type(node).__name__} {list(map(names.behaviour, header(node)))}"
        if hasattr(node, "body") or hasattr(node, "cases")
        else names.behaviour(node)
        for node in nodes
    ]


def _header_lines(node: ast.stmt) -> set[int]:
    parts = [part for child in header(node) for part in ast.walk(child)]
    spans = ((getattr(p, "lineno", 0), getattr(p, "end_lineno", 0)) for p in parts)
    return {node.lineno, *(n for first, last in spans if first for n in range(first, last + 1))}


def _stripped(source: Source, nodes: list[ast.stmt]) -> set[str]:
    return {source.lines[n - 1].strip() for node in nodes for n in _header_lines(node)}


def _new_lines(source: Source, node: ast.stmt, old_text: set[str]) -> set[int]:
    lines = _header_lines(node)
    return {n for n in lines if source.lines[n - 1].strip() not in old_text} or {node.lineno}


def _outside_functions(source: Source | None) -> Iterator[tuple[str, list[ast.stmt]]]:
    scopes: list[ast.Module | ast.ClassDef] = [source.tree] if source else []
    for scope in scopes:
        nodes = [node for node in statements(scope) if not isinstance(node, Function)]
        scopes += [node for node in nodes if isinstance(node, ast.ClassDef)]
        yield getattr(scope, "name", ""), nodes


def _names_in(source: Source) -> Iterator[tuple[str, ...]]:
    """Yield each name with its owner. A function also comes with its parameters."""
    yield from (("", part) for part in PurePosixPath(source.name).with_suffix("").parts)
    for scope, nodes in _outside_functions(source):
        yield from ((scope, name) for name in names.bound(*nodes))
    for qualname, functions in source.functions.items():
        owner, _, name = qualname.rpartition(".")
        for node in functions:
            parameters = [arg.arg for arg in ast.walk(node.args) if isinstance(arg, ast.arg)]
            yield owner, name, *parameters, str(len(node.args.defaults))
            yield from ((qualname, parameter) for parameter in parameters)
            stored = (n for n in ast.walk(node) if isinstance(n, ast.Attribute))
            yield from ((owner, n.attr) for n in stored if isinstance(n.ctx, ast.Store))
