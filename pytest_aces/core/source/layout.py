"""The text of a candidate's statements, renamed and indented to fit another file."""

from __future__ import annotations

import ast
import re
import textwrap
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import (
    Function,
    Source,
    check_syntax,
    split_lines,
    statements,
)

#: A line from 1, an offset in UTF-8 bytes as the parser counts, the old word and the new.
_Edit = tuple[int, int, str, str]


@dataclass(frozen=True)
class Renames:
    module: Mapping[str, str]
    members: Mapping[str, str]
    #: The words that stand for the target's class or its instance.
    owners: set[str]


def indent_unit(source: Source, near: ast.stmt) -> str:
    """Return one level of indentation, as ``near`` or else the rest of its file has it."""
    for node in (near, *statements(source.tree)):
        body = getattr(node, "body", None)
        if body and source.indent(body[0]) != source.indent(node):
            return source.indent(body[0]).removeprefix(source.indent(node))
    return "    "


def shares_line(source: Source, node: ast.stmt) -> bool:
    """Tell whether a semicolon joins it to another statement."""
    before = source.lines[node.lineno - 1].encode()[: node.col_offset]
    after = source.lines[(node.end_lineno or 1) - 1].encode()[node.end_col_offset :]
    return bool(before.strip()) or after.lstrip().startswith(b";")


def render(
    source: Source, node: ast.stmt, renames: Renames, *, is_member: bool, indent: str, unit: str
) -> list[str]:
    """Return the lines of ``node``, without their endings."""
    if shares_line(source, node):
        source = Source.from_text(ast.unparse(node), source.name)
        node = source.tree.body[0]
    span = source.span(node)
    lines = {index + 1: source.lines[index].rstrip("\r\n") for index in span}
    for number, offset, old, new in sorted(_edits(source, node, renames, is_member), reverse=True):
        data = lines[number].encode()
        if not data.startswith(old.encode(), offset):
            raise AcesError(
                f"{source.name}:{number} needs its own {old}, but other code uses that name "
                "and it cannot be renamed there. Give it another name."
            )
        lines[number] = (data[:offset] + new.encode() + data[offset + len(old.encode()) :]).decode()

    literal = _inside_strings(node)
    old_indent, old_unit = source.indent(node), indent_unit(source, node)

    def moved(new_unit: str) -> list[str]:
        return [
            line if number in literal else _shift(line, old_indent, old_unit, indent, new_unit)
            for number, line in lines.items()
        ]

    # Uneven indentation may not survive a change of unit. Then only the margin moves.
    if unit != old_unit and _form(moved(unit)) != _form(moved(old_unit)):
        return moved(old_unit)
    return moved(unit)


def render_import(node: ast.Import | ast.ImportFrom, renames: Renames, name: str) -> str:
    aliases = []
    for alias in node.names:
        new = renames.module.get(names.alias_name(alias))
        if new and "." in alias.name and not alias.asname:
            raise AcesError(
                f"{name}:{node.lineno} imports {alias.name}, but the file has its own "
                f"{names.alias_name(alias)}. Import it under another name."
            )
        aliases.append(ast.alias(alias.name, new or alias.asname))
    if isinstance(node, ast.Import):
        return ast.unparse(ast.Import(aliases))
    return ast.unparse(ast.ImportFrom(node.module, aliases, node.level))


def dedent_if_indented(text: str) -> str:
    """Take away the margin that a method still has if it was copied out of its class."""
    code = (line for line in split_lines(text) if line.strip() and line.strip()[0] != "#")
    if not next(code, "").startswith((" ", "\t")):
        return text
    return textwrap.dedent(text.replace("\r\n", "\n"))


def _shift(line: str, old_indent: str, old_unit: str, indent: str, unit: str) -> str:
    if not line.strip() or not line.startswith(old_indent):
        return line
    rest, depth = line.removeprefix(old_indent), 0
    while rest.startswith(old_unit):
        rest, depth = rest.removeprefix(old_unit), depth + 1
    return indent + unit * depth + rest


def _form(lines: list[str]) -> str | None:
    text = "\n".join(lines) + "\n"
    try:
        tree = check_syntax(f"if 1:\n{text}" if text[0] in " \t" else text, "", parse_only=True)
    except AcesError:
        return None
    return names.form(tree)


def _inside_strings(node: ast.stmt) -> set[int]:
    """Return the lines whose margin is part of a string's value. A docstring's margin is layout."""
    lines: set[int] = set()
    parents: list[ast.AST] = [node]
    for parent in parents:
        for child in ast.iter_child_nodes(parent):
            if isinstance(child, ast.expr) and child.lineno == child.end_lineno:
                continue
            parents.append(child)
            if isinstance(child, ast.Constant | ast.JoinedStr) and type(parent) is not ast.Expr:
                lines.update(range(child.lineno + 1, (child.end_lineno or 0) + 1))
    return lines


def _edits(source: Source, node: ast.stmt, renames: Renames, is_member: bool) -> set[_Edit]:
    if not (renames.module or renames.members):
        return set()
    own = renames.members if is_member else renames.module
    # In a class body a bare name may be a member; inside a method it never is.
    at_once = set(names.evaluated_at_once(node)) if is_member else set()
    edits = set()
    for name in names.outer_references(node):
        new = own.get(name.id) if name in at_once else None
        if new := new or renames.module.get(name.id):
            edits.add((name.lineno, name.col_offset, name.id, new))
    for member in names.member_references(node, renames.owners):
        if new := renames.members.get(member.attr):
            offset = (member.end_col_offset or 0) - len(member.attr.encode())
            edits.add((member.end_lineno or 0, offset, member.attr, new))
    for child in (node, *([] if isinstance(node, Function | ast.ClassDef) else statements(node))):
        edits.update(_binding_edits(source, child, own))
    for inner in ast.walk(node):
        if isinstance(inner, ast.Global):
            for word in renames.module.keys() & inner.names:
                edits.add(_word_edit(source, inner, word, renames.module[word]))
    return edits


def _binding_edits(source: Source, node: ast.stmt, renames: Mapping[str, str]) -> Iterator[_Edit]:
    if isinstance(node, Function | ast.ClassDef) and node.name in renames:
        yield _word_edit(source, node, node.name, renames[node.name])
    elif isinstance(node, ast.Import | ast.ImportFrom):
        for alias in node.names:
            old = names.alias_name(alias)
            if new := renames.get(old):
                offset = (alias.end_col_offset or 0) - len(old.encode())
                yield alias.lineno, offset, old, new if alias.asname else f"{old} as {new}"


def _word_edit(source: Source, node: ast.stmt, old: str, new: str) -> _Edit:
    line = source.lines[node.lineno - 1]
    match = re.search(rf"\b{re.escape(old)}\b", line)
    return node.lineno, len(line[: match.start() if match else 0].encode()), old, new
