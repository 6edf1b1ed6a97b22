"""Put a candidate into the target's file. Execution, diffs and ``aces apply`` all use this."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import layout, names
from pytest_aces.core.source.edits import Edits
from pytest_aces.core.source.needs import (
    Comparison,
    Import,
    Needs,
    needs_lazy_annotations,
    on_offer,
    one_name_each,
    self_registering,
    set_up_statements,
)
from pytest_aces.core.source.python_file import Function, Source, check_syntax, decode, role
from pytest_aces.core.target import Target

_LAZY_IMPORT = "from __future__ import annotations"


@dataclass(frozen=True)
class Spliced:
    #: The whole file, in its own encoding.
    data: bytes
    #: Only the new definition and what came with it.
    code: str


def splice(
    file: Source,
    target: Target,
    candidate: bytes,
    name: str,
    is_used_elsewhere: Callable[[str], bool] = lambda word: True,
) -> Spliced:
    """Replace the target in ``file`` with the one in ``candidate``, which messages call ``name``.

    ``is_used_elsewhere`` tells whether another file may use one of this file's names.
    """
    offer = Source.from_text(layout.dedent_if_indented(decode(candidate, name)[0]), name)
    try:
        edits = _Splice(file, target, offer, is_used_elsewhere).edits()
    except RecursionError:
        raise AcesError(f"{name} is nested too deeply.") from None
    text = edits.apply()
    try:
        check_syntax(text, file.name)
        return Spliced(text.encode(file.encoding), edits.added())
    except UnicodeEncodeError as error:
        raise AcesError(
            f"{name} holds {text[error.start]!r}, which {file.name} cannot hold in {file.encoding}."
        ) from None
    except AcesError as error:
        raise AcesError(f"With {name} spliced in, {error}") from None


class _Splice:
    def __init__(
        self, file: Source, target: Target, offer: Source, is_used_elsewhere: Callable[[str], bool]
    ) -> None:
        self.file, self.target, self.offer = file, target, offer
        self.old = file.resolve(target)
        self.unit = layout.indent_unit(file, self.old[-1])
        self.is_used_elsewhere = is_used_elsewhere
        self.owners = {"self", "cls", "type", "__class__", *target.parts[-2:-1]}
        self.taken = set(re.findall(r"\w+", file.text + offer.text))
        self.is_method = len(target.parts) > 1

        # A method may come inside its classes, inside the innermost ones, or alone.
        for start in range(len(target.parts)):
            self.parts = target.parts[start:]
            if found := offer.definitions(self.parts):
                break
        else:
            has = ", ".join(list(offer.functions)[:5]) or "no function"
            raise AcesError(f"{offer.name} does not define {target.qualname}; it has {has}.")
        self.pairs, self.extra = self._pair(found)

    def _pair(self, found: list[Function]) -> tuple[dict[Function, list[Function]], list[Function]]:
        """Return what stands in for each old definition, and the accessors that are new."""
        pairs: dict[Function, list[Function]] = {}
        extra, overloads = [], []
        for kind in dict.fromkeys(map(role, found)):
            old = [node for node in self.old if role(node) == kind]
            new = [node for node in found if role(node) == kind]
            if len(old) == len(new):
                pairs.update({before: [after] for before, after in zip(old, new, strict=True)})
            elif kind == "overload":
                pairs.update({node: [] for node in old})
                overloads = new
            elif not any(new[-1] in scope.body for scope in self.offer.scopes(self.parts[:-1])):
                raise AcesError(
                    f"{self.offer.name} defines {self.target.qualname} under a condition that "
                    f"{self.file.name} lacks. Keep one definition."
                )
            elif old:
                pairs.update(dict.fromkeys(old, new[-1:]))
            else:
                extra.append(new[-1])
        if not any(role(node) != "overload" for node in found):
            raise AcesError(f"{self.offer.name} has only overloads of {self.target.qualname}.")
        if overloads:
            first = next((node for node in self.old if role(node) != "overload"), self.old[-1])
            pairs[first] = overloads + pairs.get(first, [])
        return pairs, extra

    def edits(self) -> Edits:
        new: list[ast.stmt] = [*itertools.chain(*self.pairs.values()), *self.extra]
        members = module = Needs()
        # A copy of the module that differs only in the target needs no analysis, which is slow.
        if _apart_from(self.offer, new) != _apart_from(self.file, self.old):
            members = self._members(new) if self.is_method else members
            module = self._module(new + members.statements)
        self.renames = layout.Renames(module.renames, members.renames, self.owners)

        edits = Edits(self.file)
        brought = [*new, *members.statements, *module.statements]
        is_lazy = any(map(_is_lazy_import, self.file.tree.body))
        if not is_lazy and needs_lazy_annotations(brought, self.offer.tree):
            self._bring_lazy_import(edits)
        self._bring_imports(edits, [s for s in module.statements if isinstance(s, Import)])
        self._bring(edits, module, self.file.tree.body, is_member=False)
        if self.is_method:
            self._bring(edits, members, self._class_body(), is_member=True)
        for old, replacements in self.pairs.items():
            lines = [line for node in replacements for line in self._render(node, old)]
            edits.replace(self.file.span(old), lines)
        for node in self.extra:
            edits.insert(self.file.span(self.old[-1]).stop, ["", *self._render(node, self.old[-1])])
        return edits

    def _render(self, node: ast.stmt, like: ast.stmt, is_member: bool | None = None) -> list[str]:
        return layout.render(
            self.offer,
            node,
            self.renames,
            is_member=self.is_method if is_member is None else is_member,
            indent=self.file.indent(like),
            unit=self.unit,
        )

    def _class_body(self) -> list[ast.stmt]:
        scopes = self.file.scopes(self.target.parts[:-1])
        return next(scope.body for scope in scopes if _holds(scope, self.old[0]))

    def _members(self, new: list[ast.stmt]) -> Needs:
        def mentions(node: ast.stmt) -> set[str]:
            used = {member.attr for member in names.member_references(node, self.owners)}
            return used | (names.needed_at_once(node) if len(self.parts) > 1 else set())

        def words(node: ast.AST) -> set[str]:
            return {child.attr for child in ast.walk(node) if isinstance(child, ast.Attribute)}

        offered = self.offer.scopes(self.parts[:-1])[-1].body
        if len(self.parts) == 1:
            offered = [node for node in offered if _looks_like_method(node)]
        present = self._class_body()
        return Comparison(
            offered,
            present,
            mentions,
            lambda word, own: (
                self._is_used_here(word, own, words)
                or any(
                    word in names.needed_at_once(s) for s in present if s not in (*own, *self.old)
                )
            ),
            self.is_used_elsewhere,
            {self.target.parts[-1]},
            self.taken,
        ).plan(new)

    def _module(self, new: list[ast.stmt]) -> Needs:
        present = one_name_each(self.file.tree.body)
        offered = on_offer(self.offer.tree, present, self.target, self.offer.name)
        if self.is_method:
            # In a file without the class, these are methods, and no global of that name is meant.
            offered = [node for node in offered if node not in new]
        pinned = {self.target.parts[0], *self.parts[:-1][:1]}
        # Such as ``f.cache = {}`` after the definition.
        finishing: list[ast.stmt] = [
            node
            for node in offered
            if isinstance(node, ast.Assign)
            and not self.is_method
            and pinned & (names.bound(node) | names.changed(node))
            and names.form(node)
            not in {names.form(s) for s in present if isinstance(s, ast.Assign)}
        ]
        finishing += set_up_statements(offered, present)
        finishing += (s for s in self_registering(offered, present) if not pinned & names.bound(s))
        needs = Comparison(
            offered,
            present,
            names.needed,
            lambda word, own: self._is_used_here(word, own, _global_words),
            self.is_used_elsewhere,
            pinned,
            self.taken,
        ).plan(new + finishing)
        chosen = {*needs.statements, *finishing}
        needs.statements = [node for node in offered if node in chosen]
        return needs

    def _is_used_here(
        self, word: str, own: Sequence[ast.stmt], words: Callable[[ast.stmt], set[str]]
    ) -> bool:
        if word not in self.file.text:
            return False
        skipped = {*own, *self.pairs}
        return any(word in words(part) for part in _without(self.file.tree.body, skipped))

    def _bring_lazy_import(self, edits: Edits) -> None:
        """Add the future import, which must be the first statement."""
        body = self.file.tree.body
        place = int(ast.get_docstring(self.file.tree) is not None)
        edits.insert_statement(body, place, [_LAZY_IMPORT], is_definition=False)

    def _bring_imports(self, edits: Edits, imports: list[Import]) -> None:
        merged: dict[object, Import] = {}
        for node in imports:
            key = (node.module, node.level) if isinstance(node, ast.ImportFrom) else node
            if (first := merged.setdefault(key, node)) is not node:
                first.names += node.names
        lines = [layout.render_import(n, self.renames, self.offer.name) for n in merged.values()]
        if not lines:
            return
        lines = list(dict.fromkeys(lines))
        body = self.file.tree.body
        has_docstring = ast.get_docstring(self.file.tree) is not None
        opening = list(itertools.takewhile(lambda s: isinstance(s, Import), body[has_docstring:]))
        if opening:
            is_first = (
                isinstance(opening[-1], ast.ImportFrom) and opening[-1].module == "__future__"
            )
            edits.insert(self.file.span(opening[-1]).stop, ([""] if is_first else []) + lines)
        else:
            first_code = body[has_docstring]
            start = self.file.start_with_comments(first_code, body[0] if has_docstring else None)
            edits.insert_block(start, lines, is_definition=False, before=first_code)

    def _bring(self, edits: Edits, needs: Needs, body: list[ast.stmt], *, is_member: bool) -> None:
        """Put each statement before the target, or later if it needs something there."""
        brought = [node for node in needs.statements if is_member or not isinstance(node, Import)]
        if not brought:
            return
        home = next(index for index, node in enumerate(body) if _holds(node, self.old[0]))
        ready = {name: i + 1 for i, node in enumerate(body) for name in names.bound(node)}
        functions = {node.name: node for node in brought if isinstance(node, Function)}
        for node in brought:
            old = needs.replaces.get(node)
            wanted = names.needed_at_once(node) - (names.bound(node) if old else set())
            if not isinstance(node, Function):
                wanted |= names.needed(*(functions[name] for name in wanted & functions.keys()))
            earliest = max(
                (ready.get(name, 0) for name in wanted - needs.renames.keys()), default=0
            )
            earliest = max([earliest, *(ready.get(needs.renames.get(n, ""), 0) for n in wanted)])
            lines = self._render(node, body[home], is_member)
            if old and layout.shares_line(self.file, old):
                # The old one stays, and the new one overrides it.
                earliest = max(earliest, body.index(old) + 1)
                old = None
            if old and earliest <= body.index(old):
                edits.replace(self.file.span(old), lines)
                place = body.index(old) + 1
            else:
                if old:
                    edits.replace(self.file.span(old), [])
                place = max(home, earliest)
                edits.insert_statement(
                    body,
                    place,
                    self._comments(node, self.file.indent(body[home])) + lines,
                    is_definition=isinstance(node, Function | ast.ClassDef),
                )
            ready.update({needs.renames.get(name, name): place for name in names.bound(node)})

    def _comments(self, node: ast.stmt, indent: str) -> list[str]:
        earlier = [
            other
            for other in ast.walk(self.offer.tree)
            if isinstance(other, ast.stmt) and (other.end_lineno or 0) < node.lineno
        ]
        previous = max(earlier, key=lambda other: other.end_lineno or 0, default=None)
        above = slice(self.offer.start_with_comments(node, previous), self.offer.span(node).start)
        return [indent + line.strip() for line in self.offer.lines[above]]


def _apart_from(source: Source, nodes: Sequence[ast.stmt]) -> list[str]:
    taken = {index for node in nodes for index in source.span(node)}
    return [line for index, line in enumerate(source.lines) if index not in taken]


def _is_lazy_import(node: ast.stmt) -> bool:
    is_future = isinstance(node, ast.ImportFrom) and node.module == "__future__"
    return is_future and "annotations" in names.bound(node)


def _holds(outer: ast.AST, inner: ast.AST) -> bool:
    return any(node is inner for node in ast.walk(outer))


def _looks_like_method(node: ast.stmt) -> bool:
    if not isinstance(node, Function):
        return False
    first = [arg.arg for arg in (*node.args.posonlyargs, *node.args.args)][:1]
    return first in (["self"], ["cls"]) or "staticmethod" in names.needed_at_once(node)


def _global_words(node: ast.stmt) -> set[str]:
    """Return the globals that it mentions, also in strings such as those of ``__all__``."""
    strings = (child.value for child in ast.walk(node) if isinstance(child, ast.Constant))
    exported = {s for s in strings if isinstance(s, str)} if "__all__" in names.bound(node) else ()
    return names.needed(node).union(exported)


def _without(body: Sequence[ast.stmt], skipped: set[ast.stmt]) -> list[ast.stmt]:
    """Return the statements other than ``skipped``, with the classes around those opened up."""
    parts: list[ast.stmt] = []
    for node in body:
        if isinstance(node, ast.ClassDef) and skipped.intersection(ast.walk(node)) - {node}:
            header = [*node.bases, *node.decorator_list, *(word.value for word in node.keywords)]
            parts += [*map(ast.Expr, header), *_without(node.body, skipped)]
        elif node not in skipped:
            parts.append(node)
    return parts
