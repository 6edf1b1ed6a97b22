"""A Python file as its author saved it, and where a target is in it."""

from __future__ import annotations

import ast
import io
import itertools
import tokenize
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.source import parsing
from pytest_aces.core.storage.files import read_bytes
from pytest_aces.core.target import Target

Function = ast.FunctionDef | ast.AsyncFunctionDef
Scope = ast.Module | ast.ClassDef

#: Each branch of an ``elif`` and each operand of a long sum is a level.
MAX_DEPTH = 150


def split_lines(text: str) -> list[str]:
    """Return lines with their endings. Unlike ``str.splitlines``, a form feed ends none."""
    return io.StringIO(text, newline="").readlines()


def decode(data: bytes, name: str) -> tuple[str, str]:
    """Return the text of a Python file, with its line endings as they are, and its encoding."""
    try:
        encoding, _ = tokenize.detect_encoding(io.BytesIO(data).readline)
        return data.decode(encoding), encoding
    except (SyntaxError, UnicodeError, LookupError):
        raise AcesError(
            f"{name} is not in UTF-8, nor in an encoding that it declares. Save it as UTF-8."
        ) from None


def check_syntax(text: str, name: str, *, parse_only: bool = False) -> ast.Module:
    try:
        tree = parsing.parse(text)
        if not parse_only:
            parsing.check_compiles(tree, name)
    except SyntaxError as error:
        where = f"{name}:{error.lineno}" if error.lineno else name
        raise AcesError(f"{where} does not compile: {error.msg}.") from None
    except ValueError as error:
        raise AcesError(f"{name} does not compile: {error}.") from None
    except (RecursionError, MemoryError):
        raise AcesError(f"{name} does not compile: it is nested too deeply.") from None
    return tree


@dataclass(frozen=True)
class Source:
    #: What messages call it.
    name: str
    text: str
    encoding: str
    tree: ast.Module

    @classmethod
    def read(cls, root: Path, name: str) -> Source:
        return cls.from_bytes(read_bytes(root / name, name), name)

    @classmethod
    def from_bytes(cls, data: bytes, name: str) -> Source:
        text, encoding = decode(data, name)
        return cls.from_text(text, name, encoding)

    @classmethod
    def from_text(cls, text: str, name: str, encoding: str = "utf-8") -> Source:
        return cls(name, text, encoding, check_syntax(text, name, parse_only=True))

    def checked_for_depth(self) -> Source:
        """Return it, or raise if code that walks its tree could run out of stack."""
        level: list[ast.AST] = [self.tree]
        for _ in range(MAX_DEPTH):
            if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
                return self
        raise AcesError(
            f"{self.name} nests more than {MAX_DEPTH} levels deep, as a long chain of elif does."
        )

    @cached_property
    def data(self) -> bytes:
        return self.text.encode(self.encoding)

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.text)

    @cached_property
    def newline(self) -> str:
        first = self.lines[0] if self.lines else ""
        return first[len(first.rstrip("\r\n")) :] or "\n"

    def indent(self, node: ast.stmt) -> str:
        line = self.lines[node.lineno - 1].lstrip("\f")
        return line[: len(line) - len(line.lstrip(" \t"))]

    def span(self, node: ast.stmt) -> range:
        """Return its lines, from 0, with decorators and any comments that end its body."""
        start, stop = node.lineno - 1, node.end_lineno or node.lineno
        if decorators := getattr(node, "decorator_list", None):
            start = decorators[0].lineno - 1
            while not self.lines[start].lstrip().startswith("@"):
                start -= 1
        inside = (self.indent(node) + " ", self.indent(node) + "\t")
        for index in range(stop, len(self.lines) if hasattr(node, "body") else 0):
            line = self.lines[index]
            if line.startswith(inside) and line.lstrip().startswith("#"):
                stop = index + 1
            elif line.strip():
                break
        return range(start, stop)

    def offsets(self, node: ast.expr | ast.stmt | ast.keyword | ast.pattern) -> tuple[int, int]:
        """Return the offsets of its start and end in ``text``. The parser counts bytes."""
        start, end = (
            self.line_starts[line - 1] + len(self.lines[line - 1].encode()[:column].decode())
            for line, column in (
                (node.lineno, node.col_offset),
                (node.end_lineno or 0, node.end_col_offset),
            )
        )
        return start, end

    def text_of(self, node: ast.expr | ast.stmt) -> str:
        return self.text[slice(*self.offsets(node))]

    @cached_property
    def line_starts(self) -> list[int]:
        return [0, *itertools.accumulate(map(len, self.lines))]

    def start_with_comments(self, node: ast.stmt, previous: ast.stmt | None) -> int:
        """Return its first line, or that of the comments directly above it."""
        start = self.span(node).start
        floor = self.span(previous).stop if previous else 0
        while start > floor and self.lines[start - 1].lstrip().startswith("#"):
            start -= 1
        # Comments that open the file are about the file.
        return start or self.span(node).start

    def scopes(self, classes: Sequence[str]) -> list[Scope]:
        """Return the module, or every definition of the nested class that ``classes`` names."""
        found: list[Scope] = [self.tree]
        for name in classes:
            found = [
                node
                for scope in found
                for node in statements(scope)
                if isinstance(node, ast.ClassDef) and node.name == name
            ]
        return found

    @cached_property
    def functions(self) -> dict[str, list[Function]]:
        """Every function and method by qualified name, with its overloads and accessors."""
        return functions_in(self.tree)

    def definitions(self, parts: Sequence[str]) -> list[Function]:
        return self.functions.get(".".join(parts), [])

    def resolve(self, target: Target) -> list[Function]:
        if found := self.definitions(target.parts):
            return found
        if self.scopes(target.parts):
            raise AcesError(f"{target} is a class. Name one of its methods.")
        hint = did_you_mean(target.qualname, self.functions)
        raise AcesError(f"{self.name} defines no {target.qualname}.{hint}")

    def implementation(self, target: Target) -> Function:
        """Return the definition that speaks for the target: not an overload, nor a setter."""
        found = self.resolve(target)
        return next((node for node in reversed(found) if role(node) == "main"), found[-1])

    def definition_digest(self, target: Target) -> str:
        """Return a digest that changes with the target's own text, and not with the rest of the
        file.
        """
        lines = (self.lines[i].rstrip() for node in self.resolve(target) for i in self.span(node))
        return digest("\n".join(lines).encode())

    def is_stub(self, target: Target) -> bool:
        return all(_is_placeholder(line) for node in self.resolve(target) for line in node.body)


@lru_cache(maxsize=32)
def shared_source(data: bytes, name: str) -> Source:
    """Parse a file once for several stages. None of them may change the tree."""
    return Source.from_bytes(data, name)


def functions_in(scope: Scope, prefix: str = "") -> dict[str, list[Function]]:
    found: dict[str, list[Function]] = {}
    for node in statements(scope):
        if isinstance(node, Function):
            found.setdefault(prefix + node.name, []).append(node)
        elif isinstance(node, ast.ClassDef):
            for name, nodes in functions_in(node, f"{prefix}{node.name}.").items():
                found.setdefault(name, []).extend(nodes)
    return found


def statements(parent: ast.AST) -> Iterator[ast.stmt]:
    """Yield the statements of one scope, also those under ``if``, ``try`` and the like."""
    for node in ast.iter_child_nodes(parent):
        if isinstance(node, ast.stmt):
            yield node
        if not isinstance(node, Function | ast.ClassDef | ast.expr):
            yield from statements(node)


def statements_within(functions: Sequence[Function]) -> list[ast.stmt]:
    """Return every statement of their bodies, however deep. Tracing numbers them in this order."""
    return [
        node
        for function in functions
        for statement in function.body
        for node in ast.walk(statement)
        if isinstance(node, ast.stmt)
    ]


def header(node: ast.AST) -> Iterator[ast.AST]:
    """Yield its children, apart from the statements that it holds and its annotations."""
    for field, value in ast.iter_fields(node):
        for child in value if isinstance(value, list) else [value]:
            if isinstance(child, ast.ExceptHandler | ast.match_case):
                yield from header(child)
            elif isinstance(child, ast.AST) and not isinstance(child, ast.stmt):
                yield from [] if field in ("annotation", "returns", "type_params") else [child]


def parameter_defaults(arguments: ast.arguments) -> list[tuple[str, ast.expr]]:
    positional = reversed([*arguments.posonlyargs, *arguments.args])
    pairs = [
        *zip(positional, reversed(arguments.defaults), strict=False),
        *zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True),
    ]
    return [(arg.arg, value) for arg, value in pairs if value]


def is_docstring(statement: ast.stmt) -> bool:
    """Tell whether it is a docstring, or another constant that stands alone, such as ``...``."""
    return isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)


def role(node: Function) -> str:
    """Return ``overload``, an accessor such as ``setter``, or ``main``."""
    for decorator in node.decorator_list:
        match decorator:
            case ast.Name(id="overload") | ast.Attribute(attr="overload"):
                return "overload"
            case ast.Attribute(value=ast.Name(id=owner), attr=accessor) if owner == node.name:
                return accessor
    return "main"


def _is_placeholder(node: ast.stmt) -> bool:
    match node:
        case ast.Pass() | ast.Expr(value=ast.Constant()):
            return True
        case ast.Raise(exc=ast.Name(id=name) | ast.Call(func=ast.Name(id=name))):
            return name == "NotImplementedError"
    return False
