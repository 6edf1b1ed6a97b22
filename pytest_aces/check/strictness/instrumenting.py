"""Rewrite the checks of some tests so that ``watching`` sees them. Every line keeps its number."""

from __future__ import annotations

import ast
import copy
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.assertions import Check, checks_in, last_name
from pytest_aces.check.strictness import watching
from pytest_aces.core.digests import digest
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import names
from pytest_aces.core.source.parts_of_tests import TestParts
from pytest_aces.core.source.python_file import Function, Source

_WATCHING = f"__import__({watching.__name__!r}, fromlist=['_'])"
#: Calls that are part of a comparison, and safe to repeat. The result of any other is an operand.
_FUNCTIONS = {*"abs all any bool callable hasattr isinstance len round type".split()}
_FUNCTIONS |= {"approx", "isclose", "allclose"}
_OF_LIBRARIES = re.compile(
    r"(pytest|math|np|numpy)\.(approx|isclose|allclose)|re\.(search|\w*match)"
)
_METHODS = ("startswith", "endswith")
#: The checks of unittest and numpy that only compare their arguments.
_COMPARING = re.compile(
    r"assert(Not)?(Almost)?Equals?|assert(Is|In|NotIn|IsNot|IsNone|IsNotNone|True|False|Regex)"
    r"|assert(Less|Greater)(Equal)?|assert(Not)?IsInstance|assertCountEqual"
    r"|assert_(allclose|(array_)?(almost_)?equal)"
)
#: These would work out a diff for each wrong value, which can take minutes.
_DIFFING = re.compile(r"assert(|List|Tuple|Dict|Set|MultiLine)Equals?")
_COMPREHENSIONS = ast.GeneratorExp | ast.ListComp | ast.SetComp
_SHELLS = ast.Compare | ast.BoolOp | ast.UnaryOp | ast.BinOp | ast.Tuple | ast.List | ast.Set


def instrumented(reader: TestParts, tests: Collection[str]) -> Overlay:
    """Return the files of these tests and their helpers."""
    functions: dict[str, set[Function]] = defaultdict(set)
    for part in (part for test in tests for part in reader.parts(test, with_marks=False)):
        functions[part.path].update(n for n in ast.walk(part.node) if isinstance(n, Function))
    files = {}
    for path, nodes in functions.items():
        source = reader.source(path)
        assert source
        if (text := _instrumented(source, nodes)) != source.text:
            files[path] = text.encode(source.encoding, errors="backslashreplace")
    return Overlay(files)


def _instrumented(source: Source, functions: Collection[Function]) -> str:
    edits: dict[tuple[int, int], str] = {}
    for function in sorted(functions, key=lambda node: node.lineno):
        given = _given(function)
        for check in checks_in(function):
            node, text = _replacement(check, given)
            if text and not _is_bound_to_its_place(node):
                padding = source.newline * ((node.end_lineno or 0) - node.lineno)
                edits[source.offsets(node)] = f"{text[:-1]}{padding})"
    text = source.text
    for (start, end), new in sorted(edits.items(), reverse=True):
        text = text[:start] + new + text[end:]
    return text


def _replacement(check: Check, given: set[str]) -> tuple[ast.stmt | ast.expr, str]:
    """Return the node to replace, and a text that ends with a bracket."""
    node = check.node
    if isinstance(node, ast.With | ast.AsyncWith):
        calls = (item.context_expr for item in node.items)
        written = next(c for c in calls if any(checks_in(ast.With([ast.withitem(c)], []))))
    elif isinstance(node, ast.Assert | ast.Expr) and check.kind != "guard":
        written = node.test if isinstance(node, ast.Assert) else node.value
    else:
        return node, ""
    label = _digest(written), _digest(_without_constants(written)), node.lineno
    if isinstance(node, ast.With) and check.kind == "raises" and not _awaits(written):
        several = any(isinstance(kinds, ast.Tuple) for kinds in getattr(written, "args", ())[:1])
        return written, f"{_WATCHING}.raising({label}, {several}, lambda: {ast.unparse(written)})"
    condition = written if isinstance(node, ast.Assert) else _as_condition(written)
    if not (condition and (operands := _Operands(given).marked(condition))):
        return written, f"{_WATCHING}.note({label}, ({ast.unparse(written)}))"
    named = [c.value for c in ast.walk(written) if isinstance(c, ast.Constant)]
    named = [value for value in named if type(value) in (int, str)][:8]
    return node, f"assert {_WATCHING}.weigh({label}, {named!a}, {operands})"


def _as_condition(call: ast.expr) -> ast.expr | None:
    if not isinstance(call, ast.Call) or any(isinstance(a, ast.Starred) for a in call.args):
        return None
    if _DIFFING.fullmatch(last_name(call.func)) and len(call.args) >= 2:
        return ast.Compare(call.args[0], [ast.Eq()], [call.args[1]])
    # The call raises where it fails, and a list is true.
    return ast.List([call], ast.Load()) if _COMPARING.fullmatch(last_name(call.func)) else None


class _Operands(ast.NodeTransformer):
    """Puts each operand of a comparison into a call of ``_aces_see``."""

    def __init__(self, given: set[str]) -> None:
        self._given = given
        self._numbers: dict[str, int] = {}
        #: A lambda cannot await, so that is done for it, in the defaults of its parameters.
        self._awaited: list[str] = []

    def marked(self, condition: ast.expr) -> str | None:
        """Return the condition as a lambda, or None if it cannot be one."""
        is_lazy = (
            isinstance(n, ast.BoolOp | ast.IfExp | ast.comprehension) for n in ast.walk(condition)
        )
        if _awaits(condition) and any(is_lazy):
            return None
        text = ast.unparse(self.visit(copy.deepcopy(condition)))
        return f"lambda {', '.join(['_aces_see', *self._awaited])}: ({text})"

    def visit(self, node: ast.AST) -> ast.AST:
        if isinstance(node, ast.Constant) or not isinstance(node, ast.expr | ast.keyword):
            return node
        if isinstance(node, _SHELLS | ast.Dict | ast.keyword | ast.Starred):
            return self.generic_visit(node)
        if isinstance(node, ast.Call) and _is_repeatable(node):
            if isinstance(node.func, ast.Attribute) and node.func.attr in _METHODS:
                node.func.value = self._visited(node.func.value)
            node.args = list(map(self._visited, node.args))
            node.keywords = [ast.keyword(k.arg, self._visited(k.value)) for k in node.keywords]
            return node
        if isinstance(node, _COMPREHENSIONS) and _is_repeatable(node):
            node.generators[0].iter = self._visited(node.generators[0].iter)
            return node
        return self._operand(node)

    def _visited(self, node: ast.expr) -> ast.expr:
        found = self.visit(node)
        assert isinstance(found, ast.expr)
        return found

    def _operand(self, node: ast.expr) -> ast.expr:
        text, words = ast.unparse(node), names.needed(node)
        is_given = not any(isinstance(child, ast.Call) for child in ast.walk(node)) and all(
            word in self._given or word.isupper() for word in words
        )
        number = self._numbers.setdefault(text, len(self._numbers) + 1000 * is_given)
        if _awaits(node):
            name = f"_aces_{len(self._awaited)}"
            self._awaited.append(f"{name}=({text})")
            text = name
        return ast.Name(f"_aces_see({number}, lambda: ({text}))", ast.Load())


def _is_repeatable(node: ast.expr) -> bool:
    """Tell whether it calls nothing of the project's with what it is handed."""
    if isinstance(node, _COMPREHENSIONS):
        first, *others = node.generators
        inside = (child for part in (node.elt, *first.ifs, *others) for child in ast.walk(part))
        return all(_is_repeatable(child) for child in inside if isinstance(child, ast.Call))
    assert isinstance(node, ast.Call)
    if any(isinstance(a, _COMPREHENSIONS) and not _is_repeatable(a) for a in node.args):
        return False
    if isinstance(node.func, ast.Name):
        return node.func.id in _FUNCTIONS or bool(_COMPARING.fullmatch(node.func.id))
    name, whole = last_name(node.func), ast.unparse(node.func)
    return name in _METHODS or bool(_COMPARING.fullmatch(name) or _OF_LIBRARIES.fullmatch(whole))


def _given(function: Function) -> set[str]:
    """Return the names whose values the test itself gives: its table's, and its own literals."""
    texts = (c.value for mark in function.decorator_list for c in _constants(mark))
    found = {word for text in texts if isinstance(text, str) for word in re.findall(r"\w+", text)}
    found &= {argument.arg for argument in function.args.args}
    for node in ast.walk(function):
        match node:
            case ast.Assign([target], value) | ast.For(target, value):
                is_literal = not names.needed(value) and any(_constants(value))
                found |= names.bound(target) if is_literal else set()
    return found


def _constants(node: ast.AST) -> Iterator[ast.Constant]:
    return (child for child in ast.walk(node) if isinstance(child, ast.Constant))


def _without_constants(node: ast.expr) -> ast.expr:
    node = copy.deepcopy(node)
    for constant in _constants(node):
        constant.value = None
    return node


def _digest(node: ast.expr) -> str:
    return digest(names.form(node, without=["msg"]).encode())[:12]


def _awaits(node: ast.AST) -> bool:
    return any(isinstance(child, ast.Await) for child in ast.walk(node))


def _is_bound_to_its_place(node: ast.AST) -> bool:
    """Tell whether it would mean something else inside a lambda."""
    return any(
        isinstance(child, ast.NamedExpr | ast.Yield | ast.YieldFrom)
        or getattr(child, "is_async", False)
        or getattr(child, "id", "") in ("super", "locals", "vars", "eval", "dir")
        for child in ast.walk(node)
    )
