"""What a prompt says of a target: an outline of its file, without the bodies of functions."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import cached_property

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import names
from pytest_aces.core.source.modules import module_name, public_module
from pytest_aces.core.source.python_file import Function, Scope, statements
from pytest_aces.core.source.target_file import TargetFile
from pytest_aces.generation.definitions import UNIT, join_blocks, lines_of, take_apart
from pytest_aces.generation.usage import Usage

#: Characters of outline and spec. With a reply, that fits the 4096 tokens that Ollama starts with.
PROMPT_SIZE = 8000

_LONGEST_CONSTANT = 400
_SHARE_FOR_USAGE = 0.35
_SECRET_NAME = re.compile(r"(?i)(key|token|secret|passw(or)?d|credentials?)$")
#: Their bodies are the only place that says which attributes an instance has.
_INITIALISERS = ("__init__", "__post_init__")


class Context:
    def __init__(self, file: TargetFile, spec: str = "", size: int | None = None) -> None:
        self.file, self.target, self.source = file, file.target, file.source
        self.spec, self.size = spec, size or PROMPT_SIZE
        self.function = self.source.implementation(self.target)
        #: Filled in by whoever has looked at the project.
        self.usage = Usage()

    @cached_property
    def module(self) -> str:
        """The name by which tests import the target's file."""
        return module_name(self.file.root, self.target.path)

    @cached_property
    def classes(self) -> list[ast.ClassDef]:
        """Those around the target, from the outside in."""
        return [
            node
            for node in ast.walk(self.source.tree)
            if isinstance(node, ast.ClassDef) and self.function in ast.walk(node)
        ]

    def check(self) -> None:
        """Raise unless there is something to go on, and it fits in a prompt."""
        has_docstring = any(map(ast.get_docstring, self.source.resolve(self.target)))
        if not (self.spec or has_docstring or self.usage.says_anything):
            raise AcesError(
                f"{self.target} has no docstring, which is too little to go on. "
                "Write one, or pass --spec=TEXT or --spec=FILE."
            )
        self.outline()

    def values(self, *, show_body: bool = False) -> dict[str, str]:
        """Return what every template may use."""
        return {
            "name": self.target.qualname,
            "path": self.target.path,
            "code": fenced(self.outline(show_body=show_body)),
            "spec": self.spec and f"Specification of `{self.target.qualname}`:\n{self.spec}",
            "imports": f"from {self._public_module} import {self.target.parts[0]}",
            "usage": self._usage(),
            "style": self.usage.style
            and f"Here is one of the project's own tests:\n{fenced(self.usage.style)}",
        }

    @cached_property
    def _public_module(self) -> str:
        return public_module(self.file.root, self.module, self.target.parts[0])

    def _usage(self) -> str:
        room, paragraphs = int((self.size - len(self.spec)) * _SHARE_FOR_USAGE), []
        for heading, items, is_code in self.usage.sections():
            shown = []
            for item in items:
                if len(item) < room:
                    shown.append(item)
                    room -= len(item)
            text = ("\n\n" if "\n" in "".join(shown) else "\n").join(shown)
            paragraphs += [f"{heading}\n{fenced(text) if is_code else text}"] if shown else []
        return "\n\n".join(paragraphs)

    def outline(self, *, show_body: bool = False) -> str:
        """Return the target and its classes, then as much else as fits, the most relevant first."""
        shown: dict[ast.stmt, list[str]] = {
            node: self._describe(node, depth) for depth, node in enumerate(self.classes)
        }
        depth = len(self.classes)
        for own in self.source.resolve(self.target):
            shown[own] = lines_of(self.source, own, depth) if show_body else self._stub(own, depth)
        room = self.size - len(self.spec) - sum(map(_size, shown.values()))
        if room < 0:
            raise AcesError(
                f"{self.target} and its specification take {self.size - room:,} characters, but a "
                f"prompt may hold {self.size:,}. Shorten them, or raise the prompt-size setting."
            )
        room -= len(self._usage()) + len(self.usage.style)
        for node, lines in self._by_relevance([n for n in self._neighbours() if n[0] not in shown]):
            if _size(lines) <= room:
                shown[node] = lines
                room -= _size(lines)
        return self._assemble(shown)

    def _neighbours(self) -> Iterator[tuple[ast.stmt, list[str]]]:
        scopes: list[Scope] = [self.source.tree, *self.classes]
        for depth, scope in enumerate(scopes):
            for node in statements(scope):
                is_conditional = node not in scope.body and isinstance(node, ast.Assign)
                if not is_conditional and (lines := self._describe(node, depth)):
                    yield node, lines

    def _by_relevance(
        self, found: list[tuple[ast.stmt, list[str]]]
    ) -> list[tuple[ast.stmt, list[str]]]:
        words = {*re.findall(r"\w+", ast.unparse(self.function) + self.spec), *_INITIALISERS}
        return sorted(
            found,
            key=lambda item: (
                not names.bound(item[0]) & words,
                isinstance(item[0], Function | ast.ClassDef),
                abs(item[0].lineno - self.function.lineno),
            ),
        )

    def _describe(self, node: ast.stmt, depth: int) -> list[str]:
        match node:
            case ast.Import() | ast.ImportFrom():
                return [UNIT * depth + ast.unparse(node)]
            case ast.Assign() | ast.AnnAssign() if bound := sorted(names.bound(node)):
                lines = lines_of(self.source, node, depth)
                if _size(lines) > _LONGEST_CONSTANT or _holds_secret(node):
                    return [f"{UNIT * depth}{', '.join(bound)} = ..."]
                return [] if bound == ["__all__"] else lines
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                is_whole = depth and node.name in _INITIALISERS
                return lines_of(self.source, node, depth) if is_whole else self._stub(node, depth)
            case ast.ClassDef():
                parts = take_apart(self.source, node, depth)
                if node in self.classes:
                    return parts.header + parts.docstring
                members = [line for child in node.body for line in self._describe(child, depth + 1)]
                return parts.header + (parts.docstring + members or [UNIT * (depth + 1) + "..."])
        return []

    def _stub(self, node: Function, depth: int) -> list[str]:
        parts = take_apart(self.source, node, depth)
        return [*parts.header, *parts.docstring, UNIT * (depth + 1) + "..."]

    def _assemble(self, shown: dict[ast.stmt, list[str]]) -> str:
        blocks: list[str] = []
        for node in sorted(shown, key=lambda node: (node.lineno, node.col_offset)):
            text = "\n".join(shown[node])
            if text.startswith(UNIT):
                is_long = isinstance(node, Function | ast.ClassDef)
                blocks[-1] += "\n" * (1 + (is_long and not blocks[-1].endswith(":"))) + text
            else:
                blocks.append(text)
        return join_blocks([], blocks).rstrip()


def fenced(code: str) -> str:
    """Return the code as a Markdown block that no fence inside the code can end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`{3,}", code))])
    return f"{fence}python\n{code.rstrip()}\n{fence}"


def _size(lines: list[str]) -> int:
    return sum(len(line) + 1 for line in lines) + 2


def _holds_secret(node: ast.Assign | ast.AnnAssign) -> bool:
    has_text = any(
        isinstance(child, ast.Constant) and isinstance(child.value, str | bytes)
        for child in ast.walk(node)
    )
    return has_text and any(map(_SECRET_NAME.search, names.bound(node)))
