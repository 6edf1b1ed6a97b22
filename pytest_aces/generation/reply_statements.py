"""The top-level statements of a reply, and which of them some code needs."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from pytest_aces.core.source import names
from pytest_aces.core.source.needs import Import
from pytest_aces.core.source.python_file import Function, Source
from pytest_aces.generation.definitions import lines_of, parameters


@dataclass(frozen=True)
class Statement:
    """One top-level statement."""

    source: Source
    node: ast.stmt
    #: The number of fence lines before it. Statements of one code block share it.
    block: int = 0
    #: Whether its end is missing, though what there is of it compiles.
    is_cut: bool = False

    @classmethod
    def parse(cls, text: str) -> Statement:
        source = Source.from_text(text, "the reply")
        return cls(source, source.tree.body[0])

    @property
    def is_star_import(self) -> bool:
        return isinstance(self.node, ast.ImportFrom) and self.node.names[0].name == "*"

    @property
    def text(self) -> str:
        return "\n".join(lines_of(self.source, self.node))


def needed_statements(wanted: set[str], offered: list[Statement]) -> list[Statement]:
    """Return the statements that define or fill in the wanted names, and what these
    need, in order.
    """
    providers: dict[str, list[Statement]] = {}
    for statement in offered:
        node = statement.node
        for name in names.bound(node):
            earlier = providers.get(name, [])
            # A later definition replaces an earlier one; ``import a.b`` and ``a += 1`` add to it.
            adds = isinstance(node, ast.Import) or (
                not isinstance(node, Function | ast.ClassDef | ast.ImportFrom)
                and all(other.block == statement.block for other in earlier)
            )
            providers[name] = [*earlier, statement] if adds else [statement]
        for name in names.changed(node) & providers.keys():
            if not isinstance(providers[name][0].node, Import):
                providers[name].append(statement)
    chosen: set[ast.stmt] = set()
    pending = list(wanted)
    while pending:
        for statement in providers.pop(pending.pop(), []):
            chosen.add(statement.node)
            pending += names.needed(statement.node)
            if isinstance(statement.node, Function) and statement.node.decorator_list:
                # The parameters of a fixture name other fixtures.
                pending += parameters(statement.node)
    return [statement for statement in offered if statement.node in chosen]
