"""A test without its checks: the statements that it runs, and where it stands."""

from __future__ import annotations

import ast
import dataclasses
import doctest
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source import names, parsing
from pytest_aces.core.source.excerpts import one_name_each
from pytest_aces.core.source.parts_of_tests import TestParts, is_mark
from pytest_aces.core.source.python_file import Function, Source, is_docstring
from pytest_aces.execution.values.describe import key_of
from pytest_aces.execution.values.literals import literal

#: A longer test is cut here. Its witness would not be read.
MOST_STEPS = 40
#: These cost little, and do nothing unless they are used.
INERT_FIXTURES = {"capsys", "capfd", "caplog", "tmp_path", "monkeypatch", "recwarn", "mocker"}
_CHECK = re.compile(r"_*(assert|check|expect|verify|fail)", re.IGNORECASE)
_EXPECTING = re.compile(r"raises|warns|deprecated_call|assert(Raises|Warns|Logs)|subTest|subtests")
_PURE = {"len", "isinstance", "approx", "all", "any", "bool", "type", "hasattr", "abs", "round"}


@dataclass(frozen=True)
class Frame:
    """The definition around a test's statements."""

    #: The file of tests, which may not exist yet.
    path: str
    #: The classes that it lies in.
    classes: tuple[str, ...] = ()
    decorators: tuple[str, ...] = ()
    #: Its fixtures and mocks, without ``self``.
    parameters: tuple[str, ...] = ()
    is_async: bool = False
    #: Whether it is written with unittest's methods.
    is_unittest: bool = False


class Step(NamedTuple):
    """A statement, or the first line of a ``with`` whose body is the deeper steps after it."""

    text: str
    depth: int = 0
    #: Whether it was only an operand of a check.
    is_operand: bool = False

    @property
    def opens(self) -> bool:
        return self.text.endswith(":")

    @property
    def source(self) -> Source:
        return Source.from_text(self.text + (" pass" if self.opens else ""), "a step")

    @property
    def node(self) -> ast.stmt:
        return self.source.tree.body[0]


@dataclass(frozen=True)
class Sketch:
    frame: Frame
    steps: tuple[Step, ...]
    #: The imports that its file may lack.
    imports: tuple[str, ...] = ()
    #: The test that it was made from, if any.
    origin: str = dataclasses.field(default="", compare=False)
    #: What was changed in it, as text.
    varied: str = dataclasses.field(default="", compare=False)
    #: Whether the types of its arguments were guessed.
    is_guess: bool = dataclasses.field(default=False, compare=False)

    @property
    def needs_set_up(self) -> bool:
        """Whether it needs fixtures of its own, and so cannot share a test with other sketches."""
        has_self = any(re.search(r"\bself\b", step.text) for step in self.steps)
        return bool(self.frame.parameters) or has_self

    def with_steps(self, steps: Iterable[Step], varied: str = "") -> Sketch:
        return dataclasses.replace(self, steps=tuple(steps), varied=varied or self.varied)


def of_test(parts: TestParts, test: str, parameters: str = "") -> Sketch | None:
    """Return the sketch of one of the project's tests. ``parameters`` tells its case."""
    own, (path, (*classes, _), _) = parts.own(test), NodeId.parse(test)
    source, home = own and parts.source(own.path), parts.source(path)
    if not (own and source and home and home.scopes(classes) and isinstance(own.node, Function)):
        return None
    node, given = own.node, dict[str, ast.expr]()
    for mark in filter(_is_table, node.decorator_list):
        if not (row := _row(mark, source, parameters)):
            return None
        given |= row
    kept = [ast.unparse(mark) for mark in node.decorator_list if not _is_table(mark)]
    if any(re.match(r"(\w+\.)*given\(", mark) for mark in kept):
        return None
    arguments = [arg.arg for arg in (*node.args.args[bool(classes) :], *node.args.kwonlyargs)]
    frame = Frame(
        path,
        tuple(classes),
        tuple(mark for mark in kept if not re.search(r"\bxfail\b|expectedFailure", mark)),
        tuple(name for name in arguments if name not in given),
        isinstance(node, ast.AsyncFunctionDef),
        "self.assert" in source.text_of(node),
    )
    steps = tuple(itertools.islice(steps_in(_with_values(node.body, given)), MOST_STEPS))
    # An inherited test has the imports of another file.
    imports = imports_for(source, names.needed(node)) if source is not home else ()
    return Sketch(frame, steps, imports, test) if steps else None


def of_code(statements: Sequence[ast.stmt], frame: Frame) -> list[Sketch]:
    """Return a sketch of each test among these statements, or else one of them all."""
    members = [n for s in statements for n in (s.body if isinstance(s, ast.ClassDef) else [s])]
    tests = [n for n in members if isinstance(n, Function) and n.name.startswith("test")]
    ones = (one for node in statements if _is_import(node) for one in one_name_each(node))
    imports = {ast.unparse(one): names.bound(one) for one in ones}
    others = [s for s in statements if not (_is_import(s) or {*ast.walk(s)} & {*tests})]
    found = []
    for test in tests or list[Function | None]([None]):
        body, own = others, frame
        if test:
            rows = (_row(mark, None, "") for mark in filter(_is_table, test.decorator_list))
            given = {name: value for row in rows for name, value in row.items()}
            helpers = [s for s in others if names.bound(s) & names.needed(test)]
            body = [*helpers, *_with_values(test.body, given)]
            wanted = (
                a.arg for a in test.args.args if a.arg not in {"self", *given, *names.bound(*body)}
            )
            own = dataclasses.replace(
                frame, parameters=tuple(wanted), is_async=isinstance(test, ast.AsyncFunctionDef)
            )
        steps, used = tuple(itertools.islice(steps_in(body), MOST_STEPS)), names.needed(*body)
        lines = tuple(line for line, bound in imports.items() if bound & used or not bound)
        found += [Sketch(own, steps, lines)] if steps else []
    return found


def code_in(text: str) -> Iterator[list[ast.stmt]]:
    """Yield the examples of a docstring, or the blocks of Python in a text such as an issue."""
    fenced = re.findall(r"(?ms)^ *```+ *(?:py\w*)?\s*?\n(.*?)^ *```", text.replace("\r", ""))
    for block in fenced or [text]:
        try:
            examples = [example.source for example in doctest.DocTestParser().get_examples(block)]
            if examples or fenced:
                yield parsing.parse("".join(examples) or block).body
        except (ValueError, SyntaxError, RecursionError):
            continue


def steps_in(body: Sequence[ast.stmt], depth: int = 0) -> Iterator[Step]:
    for node in body:
        if isinstance(node, ast.With | ast.AsyncWith):
            items = [i for i in node.items if not _EXPECTING.search(_callee(i.context_expr))]
            if items:
                word = "async with" if isinstance(node, ast.AsyncWith) else "with"
                yield Step(f"{word} {', '.join(map(ast.unparse, items))}:", depth)
            yield from steps_in(node.body, depth + bool(items))
        elif (operands := _operands(node)) is not None:
            yield from (Step(text, depth, True) for text in dict.fromkeys(operands))
        elif isinstance(node, ast.Try):
            yield from steps_in(node.body, depth)
        elif isinstance(node, ast.For) and (first := _first_round(node)):
            yield from steps_in([first, *node.body], depth)
        elif not (is_docstring(node) or isinstance(node, ast.Pass | ast.Return)):
            match node:
                case ast.Expr(ast.Call(ast.Name("print"), [value])):
                    node = ast.Expr(value)
                case ast.For(iter=values, body=[ast.Expr(ast.Call(ast.Name("print")))]):
                    node = ast.Expr(values)
            yield Step(ast.unparse(node).strip(), depth)


def kept(steps: Sequence[Step], places: Collection[int]) -> list[Step]:
    """Return the steps at these places, each as deep as the ``with`` lines that remain."""
    found, around = [], list[bool]()
    for place, step in enumerate(steps):
        del around[step.depth :]
        found += [step._replace(depth=sum(around))] if place in places else []
        around += [place in places] if step.opens else []
    return found


def imports_for(source: Source, wanted: Collection[str]) -> tuple[str, ...]:
    """Return the imports at the top of a file that bind any of these names."""
    ones = (one for node in source.tree.body if _is_import(node) for one in one_name_each(node))
    return tuple(ast.unparse(one) for one in ones if not names.bound(one).isdisjoint(wanted))


def _with_values(body: Sequence[ast.stmt], given: Mapping[str, ast.expr]) -> list[ast.stmt]:
    """Return the statements with a row of their table: in place where a name is only read once."""
    body = parsing.parse("\n".join(map(ast.unparse, body))).body
    mentions = Counter(name.id for node in body for name in names.outer_references(node))
    once = {name for name in given if mentions[name] == 1} - names.bound(*body)

    class Filling(ast.NodeTransformer):
        def visit_Name(self, node: ast.Name) -> ast.expr:
            return given[node.id] if node.id in once else node

    lines = (f"{name} = {ast.unparse(given[name])}" for name in given if name not in once)
    return [*parsing.parse("\n".join(lines)).body, *map(Filling().visit, body)]


def _operands(node: ast.stmt) -> list[str] | None:
    """Return what a check computes before it compares, or None if this is no check."""
    match node:
        case ast.Assert(test):
            parts = [test]
        case ast.Expr(ast.Call(args=[_, function, *rest], keywords=keywords) as call) if (
            _EXPECTING.search(_callee(call)) and "Regex" not in _callee(call)
        ):
            return [ast.unparse(ast.Call(function, rest, keywords))]
        case ast.Expr(ast.Call(args=parts) as call) if _is_check(call):
            pass
        case _:
            return None
    found = []
    for part in parts:
        match part:
            case ast.Compare() | ast.BoolOp() | ast.UnaryOp():
                inner = (c for c in ast.iter_child_nodes(part) if isinstance(c, ast.expr))
                found += [text for c in inner for text in _operands(ast.Assert(c)) or ()]
            case ast.Call(args=[inside, *_]) if _callee(part).rpartition(".")[2] in _PURE:
                found += _operands(ast.Assert(inside)) or ()
            case ast.Call() | ast.Await() | ast.Subscript() | ast.BinOp() | ast.Attribute():
                found += [ast.unparse(part)] if names.needed(part) else []
    return found


def _is_check(call: ast.Call) -> bool:
    """Tell whether it is one of unittest's, a mock's or a helper's. The code's are named alike."""
    owner, _, name = _callee(call).rpartition(".")
    return name.startswith("assert") or (owner in ("self", "pytest") and bool(_CHECK.match(name)))


def _first_round(loop: ast.For) -> ast.stmt | None:
    """Return the assignment of a loop's first value, if it is a loop of checks over a table."""
    has_checks = any(_operands(statement) is not None for statement in loop.body)
    if not (has_checks and isinstance(loop.iter, ast.List | ast.Tuple) and loop.iter.elts):
        return None
    return ast.Assign([loop.target], loop.iter.elts[0], lineno=loop.lineno)


def _callee(node: ast.expr) -> str:
    return ast.unparse(node.func) if isinstance(node, ast.Call) else ""


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_table(mark: ast.expr) -> bool:
    return is_mark(mark) and _callee(mark).endswith("parametrize")


def _row(mark: ast.expr, source: Source | None, parameters: str) -> dict[str, ast.expr]:
    """Return the row of a table that is most like these parameters, if the table can be read."""
    match mark:
        case ast.Call(args=[header, table], keywords=keywords) if all(
            keyword.arg != "indirect" for keyword in keywords
        ):
            words = re.findall(r"\w+", ast.unparse(header))
        case _:
            return {}
    for node in source.tree.body if source else ():
        if isinstance(node, ast.Assign) and names.bound(node) == {getattr(table, "id", "")}:
            table = node.value
    rows = []
    for row in getattr(table, "elts", ()):
        is_param = isinstance(row, ast.Call) and _callee(row).endswith("param")
        values = row.args if is_param else getattr(row, "elts", []) if words[1:] else [row]
        rows += [dict(zip(words, values, strict=True))] if len(values) == len(words) else []

    def likeness(row: dict[str, ast.expr]) -> int:
        texts = (f"{name}={key_of(v, 4000)}, " for name in row for v in literal(row[name]))
        return sum(text in f"{parameters}, " for text in texts)

    return max(rows, key=likeness, default={})
