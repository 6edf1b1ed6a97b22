"""A rewritten function as separate edits of the old one, each of which can be left out."""

from __future__ import annotations

import ast
import difflib
import io
import re
import tokenize
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from pytest_aces.core.source.python_file import Function, Source, is_docstring
from pytest_aces.core.target import Target

_LAYOUT = (tokenize.NL, tokenize.INDENT, tokenize.DEDENT, tokenize.COMMENT, tokenize.ENDMARKER)


@dataclass(frozen=True)
class Line:
    """A logical line: a simple statement, or the header of a block."""

    #: The comments and blank lines above it.
    above: str
    indent: str
    #: Without the indent of its first line, and without the comment at its end.
    code: str
    comment: str
    #: The same for lines that differ only in layout, quotes and brackets.
    form: str

    def text(self, indent: str, newline: str) -> str:
        above = re.sub(r"(?m)^[ \t]*(?=#)", indent, self.above)
        has_long_string = '"""' in self.code or "'''" in self.code
        code = (
            self.code if has_long_string else self.code.replace(f"\n{self.indent}", f"\n{indent}")
        )
        return above + indent + code + self.comment + newline


class Rewrite:
    """``new`` is the file ``old`` with another definition of the target spliced in."""

    def __init__(self, old: Source, new: Source, target: Target) -> None:
        self._old, self._new = old, _with_old_names(old, new, target)
        self._function = self._new.implementation(target)
        self._head = "".join(_head(old, old.implementation(target)))
        before, after = (_body(s, s.implementation(target)) for s in (old, self._new))
        #: Each line as it was and as it becomes. Either may be missing.
        self._pairs = list(_aligned(before, after))
        self.edits = [
            index
            for index, (was, now) in enumerate(self._pairs)
            if not (was and now and (was.form, was.indent) == (now.form, now.indent))
        ]

    def with_edits(self, edits: Collection[int]) -> bytes:
        """Return the whole file. It need not compile."""
        newline, body = self._old.newline, []
        for index, (was, now) in enumerate(self._pairs):
            if index not in edits:
                body += [was.text(was.indent, newline)] if was else []
            elif now and was:
                # The user's comments stay, and so does their layout of a line that only moves.
                code = was if was.form == now.form else now
                line = Line(was.above, code.indent, code.code, was.comment, now.form)
                body.append(line.text(now.indent, newline))
            elif now:
                body.append(Line("", now.indent, now.code, "", now.form).text(now.indent, newline))
        lines, span = self._new.lines, self._new.span(self._function)
        text = "".join([*lines[: span.start], self._head, *body, *lines[span.stop :]])
        return text.encode(self._old.encoding, "backslashreplace")


def can_be_taken_apart(source: Source, target: Target) -> bool:
    function = source.implementation(target)
    first = function.body[0]
    has_own_line = not source.lines[first.lineno - 1].encode()[: first.col_offset].strip()
    return has_own_line and len(function.body) > is_docstring(first)


def _head(source: Source, function: Function) -> list[str]:
    """Return its decorators, signature and docstring."""
    first = function.body[0]
    stop = first.end_lineno if is_docstring(first) else source.span(first).start
    lines = source.lines[source.span(function).start : stop]
    while not is_docstring(first) and lines[-1].strip()[:1] in ("", "#"):
        lines.pop()
    return lines


def _body(source: Source, function: Function) -> list[Line]:
    span = source.span(function)
    start = span.start + len(_head(source, function))
    tokens = tokenize.generate_tokens(io.StringIO(source.text, newline="").readline)
    found, code, done = [], list[tokenize.TokenInfo](), start
    for token in (token for token in tokens if start < token.start[0] <= span.stop):
        if token.type == tokenize.NEWLINE and code:
            (first, column), (last, end) = code[0].start, code[-1].end
            lines = source.lines[first - 1 : last]
            text = "".join([*lines[:-1], lines[-1][:end]])[column:]
            above, comment = "".join(source.lines[done : first - 1]), lines[-1][end:].rstrip()
            found.append(Line(above, lines[0][:column], text, comment, _form(text)))
            code, done = [], last
        elif token.type not in _LAYOUT:
            code.append(token)
    return found


def _form(code: str) -> str:
    """Return a line's form. A header is completed to a statement, so that it can be parsed."""
    for start, end in (
        ("", ""),
        ("", " pass"),
        ("if 0: pass\n", " pass"),
        ("try: pass\n", " pass"),
    ):
        try:
            return ast.unparse(ast.parse(start + code + end))
        except SyntaxError:
            continue
    return " ".join(code.split())


def _aligned(before: list[Line], after: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    old, new = ([line.form for line in lines] for lines in (before, after))
    for _, start, stop, first, last in difflib.SequenceMatcher(None, old, new, False).get_opcodes():
        yield from _paired(before[start:stop], after[first:last])


def _paired(old: list[Line], new: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    """Pair lines around the two that are most alike, so that a comment stays with its statement."""
    if len(old) == len(new) and all(a.form == b.form for a, b in zip(old, new, strict=True)):
        yield from zip(old, new, strict=True)
    elif not (old and new):
        yield from [*((line, None) for line in old), *((None, line) for line in new)]
    else:
        places = ((i, j) for i in range(len(old)) for j in range(len(new)))
        i, j = max(places, key=lambda p: _likeness(old[p[0]].form, new[p[1]].form))
        yield from _paired(old[:i], new[:j])
        yield old[i], new[j]
        yield from _paired(old[i + 1 :], new[j + 1 :])


def _likeness(one: str, other: str) -> float:
    first, second = (set(re.findall(r"\w+|\S", text)) for text in (one, other))
    return len(first & second) / len(first | second) + (one.split()[0] == other.split()[0])


def _with_old_names(old: Source, new: Source, target: Target) -> Source:
    """Give the new locals the names of the old ones that are assigned the same way."""
    before, after = old.implementation(target), new.implementation(target)
    own, theirs = (_locals(function) for function in (before, after))
    used = set(re.findall(r"\w+", new.text_of(after)))
    renames: dict[str, str] = {}
    for shape, bound in _assignments(after, theirs):
        for other, wanted in _assignments(before, own):
            for name, old_name in zip(bound, wanted, strict=False) if shape == other else ():
                is_free = old_name not in used and old_name not in renames.values()
                if is_free and name in theirs - own and old_name in own:
                    renames.setdefault(name, old_name)
    nodes = [n for n in ast.walk(after) if isinstance(n, ast.Name) and n.id in renames]
    text = new.text
    for (start, end), name in sorted(((new.offsets(n), n.id) for n in nodes), reverse=True):
        # Before Python 3.12, positions inside an f-string can be off.
        if text[start:end] != name:
            return new
        text = text[:start] + renames[name] + text[end:]
    return Source.from_text(text, new.name, new.encoding)


def _locals(function: Function) -> set[str]:
    """Return the locals that are only ever written as plain names, so that renaming is safe."""
    nodes = list(ast.walk(function))
    stored = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    declared = {name for n in nodes if isinstance(n, ast.Global | ast.Nonlocal) for name in n.names}
    return stored - declared - {node.arg for node in nodes if isinstance(node, ast.arg)}


def _assignments(function: Function, own: set[str]) -> Iterator[tuple[str, list[str]]]:
    """Yield each assignment's text with the locals left blank, and the names that it binds."""
    for node in ast.walk(function):
        match node:
            case ast.Assign([bound], value) | ast.AnnAssign(bound, _, ast.expr() as value):
                pass
            case ast.For(bound, value) | ast.comprehension(bound, value):
                pass
            case _:
                continue
        shape = re.sub(r"\w+", lambda word: "_" if word[0] in own else word[0], ast.unparse(value))
        yield shape, [child.id for child in ast.walk(bound) if isinstance(child, ast.Name)]
