"""A function's text in three parts, so that they can be hidden or exchanged."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from pytest_aces.core.source import layout
from pytest_aces.core.source.python_file import Function, Source
from pytest_aces.core.target import Target

UNIT = "    "
_NO_RENAMES = layout.Renames({}, {}, set())


@dataclass(frozen=True)
class Parts:
    #: Decorators and signature.
    header: list[str]
    docstring: list[str]
    #: For each other statement, its lines with the comments and blank lines before it.
    statements: list[list[str]]

    @property
    def body(self) -> list[str]:
        return [line for lines in self.statements for line in lines]


def lines_of(source: Source, node: ast.stmt, depth: int = 0) -> list[str]:
    """Return its lines as they would stand ``depth`` levels deep, with four spaces a level."""
    return layout.render(source, node, _NO_RENAMES, is_member=False, indent=UNIT * depth, unit=UNIT)


def take_apart(source: Source, node: Function | ast.ClassDef, depth: int = 0) -> Parts:
    if any(layout.shares_line(source, child) for child in node.body):
        source = Source.from_text(ast.unparse(node), source.name)
        [whole] = source.tree.body
        assert isinstance(whole, Function | ast.ClassDef)
        node = whole
    lines, offset = lines_of(source, node, depth), source.span(node).start
    start = source.span(node.body[0]).start - offset
    # Comments between the signature and the first statement may give the body away.
    while lines[start - 1].strip()[:1] in ("", "#"):
        start -= 1
    stops = [source.span(child).stop - offset for child in node.body[:-1]] + [len(lines)]
    statements = [lines[begin:stop] for begin, stop in zip([start, *stops], stops, strict=False)]
    if ast.get_docstring(node) is None:
        return Parts(lines[:start], [], statements)
    return Parts(
        lines[:start], statements[0][node.body[0].lineno - 1 - offset - start :], statements[1:]
    )


def code_of(node: Function | ast.ClassDef) -> list[ast.stmt]:
    """Return the statements that match ``Parts.statements``."""
    return node.body[ast.get_docstring(node) is not None :]


def parameters(node: Function) -> list[str]:
    args = node.args
    every = (*args.posonlyargs, *args.args, args.vararg, *args.kwonlyargs, args.kwarg)
    return [arg.arg for arg in every if arg]


def is_stub(node: Function) -> bool:
    return Source("", "", "utf-8", ast.Module([node], [])).is_stub(Target("", node.name))


def join_blocks(imports: list[str], blocks: list[str]) -> str:
    """Return a file, with two blank lines around each definition."""
    text, was_long = "\n".join(imports), False
    for index, block in enumerate(blocks):
        is_long = "\n" in block
        gap = 2 if is_long or was_long else int(index == 0)
        text += "\n" * (gap + 1) + block
        was_long = is_long
    return text.lstrip("\n") + "\n"
