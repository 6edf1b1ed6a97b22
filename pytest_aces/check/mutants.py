"""Candidates made wrong on purpose, one small fault each. They never vote or get offered."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import difflib
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from pytest_aces.check.incidental import is_about_tuning, is_excused, is_incidental
from pytest_aces.check.mutations import Mutation, mutations
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import changes, names
from pytest_aces.core.source.diffs import diff_of_edit
from pytest_aces.core.source.python_file import Function, Source, statements_within
from pytest_aces.core.target import Target
from pytest_aces.execution.selection import Swap

_MOST_ON_A_LINE = 6
#: For a statement outside functions. A survivor there costs a run of the whole suite.
_MOST_IN_A_TABLE = 3


@dataclass(frozen=True, eq=False)
class Site:
    """A statement that is worth mutating."""

    source: Source
    node: ast.stmt
    #: Empty outside functions.
    qualname: str
    #: As tracing names it. That is the function's id for a signature, and empty outside functions.
    key: str
    #: The list that holds it.
    block: list[ast.stmt]

    @property
    def target(self) -> Target:
        return Target(self.source.name, self.qualname)


@dataclass(frozen=True)
class Mutant:
    site: Site
    mutation: Mutation

    @property
    def data(self) -> bytes:
        source, (start, end, text, *_) = self.site.source, self.mutation
        return (source.text[:start] + text + source.text[end:]).encode(source.encoding)

    @property
    def overlay(self) -> Overlay:
        return Overlay({self.site.source.name: self.data})

    @property
    def diff(self) -> str:
        return diff_of_edit(self.site.source, *self.mutation[:3])

    @property
    def swap(self) -> Swap | None:
        """Its function with the fault in it, unless the fault lies outside a function's body."""
        source, (start, end, text, *_) = self.site.source, self.mutation
        for node in source.functions.get(self.site.qualname, ()):
            span = source.span(node)
            first, last = source.line_starts[span.start], source.line_starts[span.stop]
            body = source.offsets(node.body[0])[0] - len(source.indent(node.body[0]))
            if node.body[0].lineno > node.lineno and body <= start <= end <= last:
                whole = source.text[first:start] + text + source.text[end:last]
                owner = self.site.qualname.rpartition(".")[0].rpartition(".")[2]
                return Swap(source.name, owner, node.name, whole, span.start + 1)
        return None


def sites(source: Source, trusted: str | None = None) -> list[Site]:
    """Return the statements that are worth mutating, in the order of the file.

    With ``trusted``, a pragma counts only on a line which that text has too.
    """
    keys: dict[ast.AST, tuple[str, str]] = {}
    for qualname, nodes in source.functions.items():
        function = Target(source.name, qualname).id
        keys.update(dict.fromkeys(nodes, (qualname, function)))
        keys.update(
            {s: (qualname, f"{function}:{n}") for n, s in enumerate(statements_within(nodes))}
        )

    def within(parent: ast.AST) -> Iterator[Site]:
        for _, block in ast.iter_fields(parent):
            for node in block if isinstance(block, list) else ():
                is_holder = isinstance(node, ast.stmt | ast.ExceptHandler | ast.match_case)
                if is_holder and not is_incidental(node) and not is_excused(node, source, trusted):
                    # What runs under a condition at import differs from machine to machine.
                    is_plain = isinstance(parent, ast.Module | ast.ClassDef)
                    if node in keys or (is_plain and isinstance(node, ast.Assign | ast.AnnAssign)):
                        assert isinstance(node, ast.stmt)
                        yield Site(source, node, *keys.get(node, ("", "")), block)
                    yield from within(node)

    return list(within(source.tree))


def mutants_at(site: Site, is_wanted: Callable[[int], bool] = bool) -> list[Mutant]:
    """Return a statement's mutants. ``is_wanted`` takes a line's number."""
    found, on_line, is_minor = [], Counter[int](), is_about_tuning(site.node)
    for mutation in dict.fromkeys(mutations(site.source, site.node, _assigned_before(site))):
        on_line[mutation.line] += 1
        if is_wanted(mutation.line) and on_line[mutation.line] <= _MOST_ON_A_LINE:
            found.append(
                Mutant(site, mutation._replace(operator="tuning") if is_minor else mutation)
            )
    return found if site.key else found[:_MOST_IN_A_TABLE]


def undecorated(site: Site) -> Iterator[Mutant]:
    """Yield the function without each decorator that may guard it.

    Python's own decorators guard nothing, and one that is given a text registers the function.
    """
    source, at_import = site.source, dataclasses.replace(site, key="")
    for mark in site.node.decorator_list if isinstance(site.node, Function) else ():
        word, first = re.split(r"\W", ast.unparse(mark))[0], getattr(mark, "args", [None])[:1]
        registers = "." in ast.unparse(mark).partition("(")[0] and (
            not isinstance(mark, ast.Call) or any(isinstance(a, ast.Constant) for a in first)
        )
        if not (registers or hasattr(builtins, word) or _is_standard(word, source)):
            start, end = (source.line_starts[n] for n in (mark.lineno - 1, mark.end_lineno or 0))
            if source.text[start:end].lstrip().startswith("@"):
                yield Mutant(at_import, Mutation(start, end, "", mark.lineno, "decorator"))


def undoings(source: Source, old: Source, signatures: list[Site]) -> Iterator[Mutant]:
    """Yield each part of the change to these functions, put back as it was."""
    for site in signatures:
        before = old.functions.get(site.qualname, [])
        if len(before) != 1 or len(source.functions[site.qualname]) != 1:
            continue
        span, old_span = source.span(site.node), old.span(before[0])
        now, then = source.lines[span.start : span.stop], old.lines[old_span.start : old_span.stop]
        ours, theirs = ([line.rstrip() for line in lines] for lines in (now, then))
        for tag, i, j, k, m in difflib.SequenceMatcher(None, ours, theirs, False).get_opcodes():
            if tag in ("replace", "insert"):
                start, end = (source.line_starts[span.start + n] for n in (i, j))
                text = "".join(line.rstrip("\r\n") + source.newline for line in then[k:m])
                line = span.start + min(i + 1, len(now))
                if _is_another_body(
                    mutant := Mutant(site, Mutation(start, end, text, line, "undo"))
                ):
                    yield mutant


def replacing(site: Site, node: ast.stmt | ast.expr | ast.pattern, text: str) -> Mutant:
    return Mutant(site, Mutation(*site.source.offsets(node), text, node.lineno, "condition"))


def never_run(site: Site) -> Mutant:
    """Return a mutant that raises before the statement, which only a test that gets
    there notices.
    """
    source, node = site.source, site.node
    if isinstance(node, ast.If) and source.text_of(node).startswith("elif"):
        node = node.body[0]
    start = source.line_starts[source.span(node).start]
    text = f"{source.indent(node)}raise AssertionError{source.newline}"
    if source.text[start : source.offsets(node)[0]].strip() and not hasattr(node, "body"):
        start, text = source.offsets(node)[0], "raise AssertionError; "
    return Mutant(site, Mutation(start, start, text, site.node.lineno, "never run"))


def _is_standard(name: str, source: Source) -> bool:
    """Tell whether the file imports this name from the standard library."""
    imports = (node for node in source.tree.body if isinstance(node, ast.ImportFrom))
    modules = (node.module for node in imports if name in names.bound(node) and not node.level)
    return (next(modules, None) or name).partition(".")[0] in sys.stdlib_module_names


def _assigned_before(site: Site) -> set[str]:
    found: set[str] = set()
    for function in site.source.functions.get(site.qualname, ()):
        found.update(arg.arg for arg in ast.walk(function.args) if isinstance(arg, ast.arg))
        earlier = (s for s in function.body if (s.end_lineno or 0) < site.node.lineno)
        found |= names.bound(*earlier)
    return found


def _is_another_body(mutant: Mutant) -> bool:
    site = mutant.site
    try:
        undone = changes.parse(mutant.data, site.source.name)
    except UnicodeEncodeError:
        return False
    nodes: list[Function] = undone.functions.get(site.qualname, []) if undone else []
    return len(nodes) == 1 and names.behaviour(nodes[0]) != names.behaviour(site.node)
