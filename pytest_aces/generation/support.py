"""What a generated test needs around it: fixtures, helpers, and imports that really work."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Callable

from pytest_aces.core.source import names
from pytest_aces.core.source.needs import Import, one_name_each
from pytest_aces.core.source.python_file import Function, Source
from pytest_aces.generation import imports
from pytest_aces.generation.context import Context
from pytest_aces.generation.definitions import parameters
from pytest_aces.generation.reply_statements import Statement, needed_statements
from pytest_aces.generation.salvage import Unusable

#: pytest uses these without a test naming them.
_IMPLICIT = re.compile(r"pytestmark|(set_?up|tear_?down)_?(function|module)", re.IGNORECASE)


class Support:
    def __init__(
        self, statements: list[Statement], context: Context, is_test: Callable[[ast.stmt], bool]
    ) -> None:
        self._context = context
        in_file = _module_level(context)
        self._imported = {
            name: _absolute(node, context)
            for node in in_file
            if isinstance(node, Import)
            for name in names.bound(node)
        }
        self._defined = names.bound(*in_file) - self._imported.keys()
        self._aliases = self._find_aliases(statements)
        #: The reply, with the target's real module wherever it had a placeholder.
        self.statements = [self._redirect(p) for p in statements if not self._redefines(p.node)]
        #: The statements that a test may need.
        self.offered = [
            Statement(statement.source, node, statement.block)
            for statement in self.statements
            for node in one_name_each([statement.node])
            if not is_test(node) and self._is_sound(node)
        ]

    @property
    def stateful(self) -> set[str]:
        """The globals through which one assertion might affect the next."""
        function = self._context.function
        changes = {name for step in function.body for name in names.changed(step)} & self._defined
        keeps_state = changes or any(isinstance(node, ast.Global) for node in ast.walk(function))
        variables = [
            node
            for node in (
                *(statement.node for statement in self.offered),
                *self._context.source.tree.body,
            )
            if isinstance(node, ast.Assign | ast.AnnAssign)
        ]
        own = {function.name} if keeps_state or not parameters(function) else set()
        return names.bound(*variables) | own

    def for_test(self, test: ast.stmt) -> tuple[list[str], list[Statement]]:
        """Return its import lines and its helpers."""
        statements = needed_statements(names.needed(test) | self._fixtures(test), self.offered)
        nodes = [test, *(statement.node for statement in statements)]
        lines = [ast.unparse(node) for node in nodes if isinstance(node, Import)]
        lines += [self._import_for(name, nodes) for name in sorted(imports.unbound(nodes))]
        return lines, [
            statement for statement in statements if not isinstance(statement.node, Import)
        ]

    def _fixtures(self, test: ast.stmt) -> set[str]:
        """Return the fixtures that it names in parameters or marks, and whatever
        applies unasked.
        """
        wanted: set[str] = set()
        for node in ast.walk(test):
            if isinstance(node, Function | ast.ClassDef):
                for mark in map(ast.unparse, node.decorator_list):
                    wanted.update(re.findall(r"'(\w+)'", mark) if "usefixtures" in mark else ())
                wanted.update(parameters(node) if isinstance(node, Function) else ())
        fixtures = {p.node.name: p.node for p in self.offered if isinstance(p.node, Function)}
        wanted &= fixtures.keys()
        for name, fixture in fixtures.items():
            if any("autouse=True" in ast.unparse(mark) for mark in fixture.decorator_list):
                wanted.add(name)
        offered = names.bound(*(statement.node for statement in self.offered))
        return wanted | set(filter(_IMPLICIT.fullmatch, offered))

    def _import_for(self, name: str, users: list[ast.stmt]) -> str:
        module = self._context.module
        if name in self._defined:
            return f"from {module} import {name}"
        if name == module.partition(".")[0]:
            return f"import {module}"
        if name in self._aliases:
            return f"import {module} as {name}"
        if line := self._imported.get(name) or imports.guess_import(name, users):
            return line
        stars = {
            ast.unparse(statement.node) for statement in self.offered if statement.is_star_import
        }
        if len(stars) == 1:
            return stars.pop()
        raise Unusable("uses an undefined name")

    def _redefines(self, node: ast.stmt) -> bool:
        """Tell whether it defines the target. A test of the model's own copy would say nothing."""
        if isinstance(node, Import):
            return False
        bound = names.bound(node)
        is_copy = isinstance(node, ast.ClassDef) or (
            isinstance(node, Function) and "fixture" not in ast.unparse(node).partition("def ")[0]
        )
        return self._context.target.parts[0] in bound or bool(is_copy and bound & self._defined)

    def _find_aliases(self, statements: list[Statement]) -> set[str]:
        """Return the names by which the reply knows the target's module, such as
        ``your_module``.
        """
        top = self._context.target.parts[0]
        found = set()
        for node in (node for statement in statements for node in ast.walk(statement.node)):
            match node:
                case ast.ImportFrom(module=str(module)) if top in [a.name for a in node.names]:
                    found.add(module)
                case ast.Attribute(value=ast.Name(id=module), attr=attr) if attr == top:
                    found.add(module)
        return set(filter(self._stands_for_ours, found))

    def _stands_for_ours(self, module: str) -> bool:
        """Tell whether it means the target's module, and no real library such as ``statistics``."""
        context = self._context
        if module.partition(".")[0] in sys.stdlib_module_names:
            return module == context.module
        is_namesake = module.rpartition(".")[2] == context.module.rpartition(".")[2]
        statement = ast.Import([ast.alias(module)])
        return is_namesake or not imports.exists(statement, context.file.root, context.target.path)

    def _redirect(self, statement: Statement) -> Statement:
        """Point imports and ``patch`` calls at the real module, and drop nested copies."""
        lines, module = list(statement.source.lines), self._context.module
        match statement.node:
            case ast.ImportFrom(module=typed, level=level) if level or typed in self._aliases:
                return Statement(
                    statement.source,
                    ast.ImportFrom(module, statement.node.names, 0),
                    statement.block,
                )
            case node if not isinstance(node, Function | ast.ClassDef):
                return statement
        for outer in (node for node in ast.walk(statement.node) if isinstance(node, Function)):
            for inner in outer.body[:-1]:
                if getattr(inner, "name", None) == self._context.target.parts[0]:
                    span = statement.source.span(inner)
                    lines[span.start : span.stop] = ["\n"] * len(span)
        text = "".join(lines)
        for alias in map(re.escape, self._aliases - {module}):
            text = re.sub(rf"\bfrom \.*{alias} import\b", f"from {module} import", text)
            text = re.sub(rf"""((?:patch|setattr)\(\s*["']){alias}\.""", rf"\1{module}.", text)
        if text == statement.source.text or not all(map(str.isidentifier, module.split("."))):
            return statement
        source = Source.from_text(text, statement.source.name)
        return Statement(source, source.tree.body[0], statement.block, statement.is_cut)

    def _is_sound(self, node: ast.stmt) -> bool:
        """Tell whether it can be imported. One that fails would take the whole file with it."""
        context = self._context
        match node:
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))) | ast.AnnAssign(value=None):
                return False
            case ast.ImportFrom(module=module, names=[alias]) if module == context.module:
                return alias.name in self._defined
            case ast.Import() | ast.ImportFrom():
                is_ours = names.bound(node) & (self._defined | self._aliases)
                return not is_ours and imports.exists(node, context.file.root, context.target.path)
        return isinstance(node, Function | ast.ClassDef) or not any(
            isinstance(child, ast.Assert | ast.Return) for child in ast.walk(node)
        )


def _module_level(context: Context) -> list[ast.stmt]:
    """Return the statements of the target's file.

    What it imports for type checkers, a test can too.
    """
    body: list[ast.stmt] = []
    for node in context.source.tree.body:
        if isinstance(node, ast.If) and "TYPE_CHECKING" in ast.unparse(node.test):
            body += [child for child in node.body if isinstance(child, Import)]
        else:
            body.append(node)
    return one_name_each(body)


def _absolute(node: Import, context: Context) -> str:
    """Return an import of the target's file, as another file must write it."""
    if isinstance(node, ast.ImportFrom) and node.level:
        package = context.module.split(".")
        up = node.level - context.target.path.endswith("/__init__.py")
        parts = [*package[: len(package) - up], *filter(None, [node.module])]
        node = ast.ImportFrom(".".join(parts), node.names, 0) if parts else ast.Import(node.names)
    return ast.unparse(node)
