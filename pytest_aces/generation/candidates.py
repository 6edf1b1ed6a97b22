"""Read a candidate from a reply: the model's body, under the target's own header and docstring."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import names
from pytest_aces.core.source.needs import Import, one_name_each
from pytest_aces.core.source.python_file import Function, role
from pytest_aces.generation import imports
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.context import Context
from pytest_aces.generation.definitions import (
    UNIT,
    is_stub,
    join_blocks,
    lines_of,
    parameters,
    take_apart,
)
from pytest_aces.generation.reply_statements import Statement, needed_statements
from pytest_aces.generation.salvage import Unusable, salvage


def read_candidate(reply: Reply, context: Context) -> str:
    """Return the text of a candidate file that splices.

    Raises ``Unusable`` if the reply has none.
    """
    found = salvage(reply)
    drafts = [
        (statement, node)
        for statement in found.statements
        for node in _members(statement)
        if isinstance(node, Function) and node.name == context.function.name
        if role(node) == role(context.function)
    ]
    reason = "does not compile" if context.function.name in found.broken else "no such function"
    # A model that corrects itself does so further down.
    for statement, node in reversed(drafts):
        try:
            if statement.is_cut and node is _members(statement)[-1]:
                raise Unusable("cut off")
            code = _build(statement, node, found.statements, context)
            context.file.with_definition(code.encode(), "the reply")
        except Unusable as error:
            reason = str(error)
        except (AcesError, RecursionError):
            reason = "does not compile"
        else:
            return code
    raise Unusable("cut off" if reply.is_cut else reason if reply.text.strip() else "empty")


def _members(statement: Statement) -> list[ast.stmt]:
    """Return the statement itself or, for a class, what the class holds."""

    def unpack(node: ast.stmt) -> list[ast.stmt]:
        if isinstance(node, ast.ClassDef):
            return [member for child in node.body for member in unpack(child)]
        return [node]

    return unpack(statement.node)


def _build(
    home: Statement, function: Function, statements: list[Statement], context: Context
) -> str:
    if is_stub(function):
        raise Unusable("left as a stub")
    depth = len(context.classes)
    own = take_apart(context.source, context.function, depth)
    body = take_apart(home.source, function, depth).body
    aliases = [UNIT * (depth + 1) + line for line in _aliases(function, context.function)]
    definition = own.header + own.docstring + aliases + body

    # Within the block that has the function, a helper is surely the version that it goes with.
    ordered = sorted(statements, key=lambda statement: statement.block == home.block)
    methods = _new_members(function, ordered, context) if depth else []
    for method in methods:
        definition += ["", *lines_of(method.source, method.node, depth)]
    headers = [f"{UNIT * level}class {node.name}:" for level, node in enumerate(context.classes)]
    main = Statement.parse("\n".join(headers + definition) + "\n")

    in_file = context.source.tree.body
    offered = [
        Statement(statement.source, node, statement.block)
        for statement in ordered
        for node in one_name_each([statement.node])
        if not names.bound(node) & {function.name, context.target.parts[0]}
        if not statement.is_cut and not _echoes(node, in_file) and not _is_made_up(node, context)
        if function.name not in names.needed_at_once(node)
    ]
    helpers = needed_statements(names.needed(main.node), offered)
    nodes = [main.node, *(statement.node for statement in helpers)]
    missing = imports.unbound(nodes) - names.bound(*in_file)
    guessed = (imports.guess_import(name, nodes) for name in missing)
    stars = [statement for statement in offered if missing and statement.is_star_import]
    lines = [ast.unparse(p.node) for p in helpers + stars if isinstance(p.node, Import)]
    blocks = [statement.text for statement in helpers if not isinstance(statement.node, Import)]
    return join_blocks(
        imports.sort_imports([*lines, *filter(None, guessed)], context.module),
        [*blocks, main.source.text.rstrip()],
    )


def _aliases(offered: Function, own: Function) -> list[str]:
    """Return the statement that gives the model's body its own names for the target's
    parameters.
    """
    theirs, ours = parameters(offered), parameters(own)
    if set(theirs) <= set(ours):
        return []
    if len(theirs) != len(ours):
        if (set(theirs) - set(ours)) & names.needed(*offered.body):
            raise Unusable("has other parameters")
        return []
    pairs = [(new, old) for new, old in zip(theirs, ours, strict=True) if new != old]
    return [" = ".join(", ".join(side) for side in zip(*pairs, strict=True))]


def _new_members(
    function: Function, statements: list[Statement], context: Context
) -> list[Statement]:
    """Return the methods and class constants that it uses and that the real class lacks."""
    owners = {"self", "cls", context.classes[-1].name}
    offered = {
        name: Statement(statement.source, node)
        for statement in statements
        for node in _members(statement)
        for name in names.bound(node)
        if not _echoes(node, context.classes[-1].body) and name != function.name
        if node is not statement.node or _takes_self(node)
    }
    found: list[Statement] = []
    pending: list[ast.stmt] = [function]
    while pending:
        for use in names.member_references(pending.pop(), owners):
            if member := offered.pop(use.attr, None):
                found.append(member)
                pending.append(member.node)
    return found


def _takes_self(node: ast.stmt) -> bool:
    return isinstance(node, Function) and parameters(node)[:1] in (["self"], ["cls"])


def _echoes(node: ast.stmt, real: Sequence[ast.stmt]) -> bool:
    """Tell whether it repeats something of the outline.

    The model could only guess at the bodies.
    """
    for other in real:
        match node, other:
            case ast.ClassDef(), ast.ClassDef() if node.name == other.name:
                return True
            case ((ast.Assign(value=value) | ast.AnnAssign(value=value)), _):
                is_blank = value is None or ast.unparse(value) == "..."
                if is_blank or ast.dump(node) == ast.dump(other):
                    return True
        if isinstance(node, Function) and isinstance(other, Function) and node.name == other.name:
            return is_stub(node) or (parameters(node) == parameters(other) and not is_stub(other))
    return False


def _is_made_up(node: ast.stmt, context: Context) -> bool:
    """Tell whether it imports, from no real place, what the target's file has anyway."""
    return (
        isinstance(node, Import)
        and names.bound(node) <= names.bound(*context.source.tree.body)
        and not imports.exists(node, context.file.root, context.target.path)
    )
