"""Deliberately wrong versions of a file. They never vote, and are never offered."""

from __future__ import annotations

import ast
import functools
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.assertions import last_name
from pytest_aces.check.audit.misbehaviour import ENTER, enter
from pytest_aces.check.mutants import Site, mutants_at, sites
from pytest_aces.check.mutations import Mutation
from pytest_aces.core.source import parsing
from pytest_aces.core.source.python_file import Function, Source
from pytest_aces.core.target import Target

#: The local variable that holds a wired function's ``WiredCall``.
_CALL = "_aces_"


class Wiring:
    """One file, with the named functions or all of them ready to go wrong."""

    def __init__(self, source: Source, qualnames: Collection[str] | None = None) -> None:
        self._source = source
        self._qualnames = source.functions if qualnames is None else qualnames
        #: The ids of the functions that return nothing, and of those whose job is to raise.
        self.procedures: set[str] = set()
        self.validators: set[str] = set()
        copy = Source.from_text(source.text, source.name)
        for target, node in self._functions(copy):
            self._wire(target.id, node)
        body = copy.tree.body
        opening = itertools.takewhile(_must_come_first, body)
        line = f"from {enter.__module__} import enter as {ENTER}"
        body.insert(len(list(opening)), parsing.parse(line).body[0])
        #: A job's ``variant`` chooses how it goes wrong. See ``misbehaviour`` for the ways.
        self.wired = ast.unparse(copy.tree).encode()

    def mutated(self, number: int, wanted: Collection[str]) -> bytes:
        """Return the file with a mutation in each wanted function. Each number picks another."""
        source, by_function = self._source, defaultdict[Target, list[Mutation]](list)
        for site in self._sites:
            if site.target.id in wanted:
                by_function[site.target] += (mutant.mutation for mutant in mutants_at(site))
        picked = (found[number] for found in by_function.values() if number < len(found))
        text = source.text
        for start, end, new, *_ in sorted(picked, key=lambda mutation: -mutation.start):
            text = text[:start] + new + text[end:]
        return text.encode(source.encoding)

    @functools.cached_property
    def _sites(self) -> list[Site]:
        return sites(self._source)

    def _functions(self, source: Source) -> Iterator[tuple[Target, Function]]:
        for qualname in self._qualnames:
            target = Target(source.name, qualname)
            yield from ((target, node) for node in source.definitions(target.parts))

    def _may_raise(self, node: Function, depth: int) -> bool:
        """Tell whether it raises, or stores nothing and leaves that to a function of its file."""
        own = list(_own_nodes(node))
        if any(isinstance(child, ast.Raise | ast.Assert) for child in own):
            return True
        stores = (c for c in own if isinstance(c, ast.Attribute | ast.Subscript))
        if not depth or any(isinstance(child.ctx, ast.Store) for child in stores):
            return False
        called = {last_name(child.func) for child in own if isinstance(child, ast.Call)}
        others = (other for nodes in self._source.functions.values() for other in nodes)
        return any(self._may_raise(other, depth - 1) for other in others if other.name in called)

    def _wire(self, name: str, node: Function) -> None:
        own = list(_own_nodes(node))
        is_generator = any(isinstance(child, ast.Yield | ast.YieldFrom) for child in own)
        exits = [c for c in own if isinstance(c, ast.Yield if is_generator else ast.Return)]
        results = [child for child in exits if child.value and ast.unparse(child.value) != "None"]
        is_procedure = not is_generator and not results
        if is_procedure:
            self.procedures.add(name)
            if node.name != "__init__" and self._may_raise(node, depth=3):
                self.validators.add(name)
        for child in results:
            assert child.value
            child.value = ast.Call(ast.Name(f"{_CALL}.result"), [child.value], [])
        leave = f"return {_CALL}.value"
        if is_generator:
            leave = f"if {_CALL}.value: yield {_CALL}.value\n    return"
        opening = parsing.parse(
            f"{_CALL} = {ENTER}({name!r}, {is_procedure})\nif {_CALL}.is_skipped:\n    {leave}"
        )
        start = ast.get_docstring(node) is not None
        node.body[start:start] = opening.body


def _must_come_first(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Constant()) | ast.ImportFrom(module="__future__"):
            return True
    return False


def _own_nodes(function: Function) -> Iterator[ast.AST]:
    pending: list[ast.AST] = list(function.body)
    while pending:
        node = pending.pop()
        yield node
        if not isinstance(node, Function | ast.Lambda | ast.ClassDef):
            pending += ast.iter_child_nodes(node)
