"""Put an old test back into its file, with what it needs."""

from __future__ import annotations

import ast
import itertools

from pytest_aces.core.source import names
from pytest_aces.core.source.edits import Edits
from pytest_aces.core.source.excerpts import Import, excerpt, one_name_each, tests_in
from pytest_aces.core.source.python_file import Function, Source


def restored(file: Source, old: Source, qualname: str) -> str:
    """Return the file's text with the old version of that test. Other tests are left alone."""
    if not file.tree.body:
        return old.text or file.text
    if not (tests := old.definitions(parts := qualname.split("."))):
        return file.text
    test, now, body, edits = tests[-1], file.definitions(parts), file.tree.body, Edits(file)
    is_edited = not now or names.form(now[-1]) != names.form(test)
    top = list(itertools.takewhile(lambda node: isinstance(node, Import | ast.Expr), body))
    holder = next(reversed(file.scopes(parts[:-1])), None)
    # What it needs goes above it, or above its class.
    line = now[-1].lineno if now else getattr(holder, "lineno", len(file.lines) + 1)
    place = sum((node.end_lineno or 0) < line for node in body)

    for piece in excerpt(old, [test]):
        node, lines = piece.node, piece.lines
        bound, is_definition = names.bound(node), isinstance(node, Function | ast.ClassDef)
        present = [other for other in body if bound & names.bound(other)]
        if isinstance(node, Import):
            for one in one_name_each(node):
                if names.bound(one) - names.bound(*body):
                    edits.insert(file.span(top[-1]).stop if top else 0, [ast.unparse(one)])
        elif holder and tests_in(ast.Module([node], [])):
            continue
        elif bound and not present:
            edits.insert_statement(body, place, lines, is_definition=is_definition)
        # If the test reads as it did, a table or a helper is what was changed.
        elif not is_edited and len(present) == 1 and names.form(present[0]) != names.form(node):
            span = range(file.start_with_comments(present[0], None), file.span(present[0]).stop)
            edits.replace(span, lines)

    lines = [old.lines[index].rstrip("\r\n") for index in old.span(test)]
    if now and is_edited:
        edits.replace(file.span(now[-1]), lines)
    elif holder and not now:
        edits.insert_statement(holder.body, len(holder.body), lines, is_definition=True)
    return edits.apply()
