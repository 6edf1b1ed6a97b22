"""The small faults that can be put into one statement, as replacements of its text."""

from __future__ import annotations

import ast
import builtins
import functools
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from pytest_aces.check import incidental
from pytest_aces.core.source import names, parsing
from pytest_aces.core.source.python_file import Function, Source, header, parameter_defaults

_BOUNDARIES: dict[type[ast.AST], tuple[str, str]] = {
    ast.Lt: ("<", "<="),
    ast.LtE: ("<=", "<"),
    ast.Gt: (">", ">="),
    ast.GtE: (">=", ">"),
}
_ARITHMETIC: dict[type[ast.AST], tuple[str, str]] = {
    ast.Add: ("+", "-"),
    ast.Sub: ("-", "+"),
    ast.Mult: ("*", "+"),
    ast.Div: ("/", "*"),
    ast.FloorDiv: ("//", "/"),
    ast.Mod: ("%", "//"),
    ast.Pow: ("**", "*"),
    ast.LShift: ("<<", ">>"),
    ast.RShift: (">>", "<<"),
    ast.BitAnd: ("&", "|"),
    ast.BitOr: ("|", "&"),
}
_RIVALS = {"min": "max", "max": "min", "any": "all", "all": "any"}
#: Calls that give back their subject, tidied. The fault is to forget one.
_TIDYING_FUNCTIONS = {"abs", "sorted", "reversed", "round", "deepcopy"}
_TIDYING_METHODS = {*"strip lstrip rstrip lower upper casefold replace copy".split()}
_TIDYING_METHODS |= {"removeprefix", "removesuffix"}
#: No test can tell these keywords from their defaults on every machine.
_PORTABILITY = {
    "encoding",
    "errors",
    "newline",
    "file",
    "flush",
    "strict",
    "exist_ok",
    "slots",
    "dest",
}
_EXITS = (ast.Return, ast.Raise, ast.Continue, ast.Break)
_IDENTITY = (ast.Is, ast.IsNot)
_FORMATTED = (ast.JoinedStr, getattr(ast, "TemplateStr", ast.JoinedStr))
_TEXTS = (*_FORMATTED, ast.List, ast.Tuple, ast.ListComp)
_VALUES = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)
_ATOMS = (ast.List, ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Call)


class Mutation(NamedTuple):
    #: Offsets into the file's text.
    start: int
    end: int
    text: str
    line: int
    #: What kind of fault it is.
    operator: str
    #: The first statement of the block that it keeps from running, if that is all that it does.
    cuts_off: ast.stmt | None = None


def mutations(source: Source, node: ast.stmt, assigned: Collection[str]) -> Iterator[Mutation]:
    """Yield a statement's faults, the most telling first.

    ``assigned`` has the locals with a value.
    """
    mutator = _Mutator(source, node)
    for child in header(node) if not isinstance(node, ast.ClassDef | ast.Raise) else ():
        if child not in getattr(node, "decorator_list", ()):
            is_test = isinstance(node, ast.If | ast.While) and child is node.test
            yield from mutator.within(child, is_test=is_test)
    yield from mutator.of_statement(node, assigned)


class _Mutator:
    def __init__(self, source: Source, statement: ast.stmt) -> None:
        self._source = source
        #: The call that is made only for its effect, and those on whose result a method is called.
        self._unused = statement.value if isinstance(statement, ast.Expr) else None
        calls = (n for part in header(statement) for n in ast.walk(part) if isinstance(n, ast.Call))
        self._linked = {getattr(call.func, "value", None) for call in calls}

    def of_statement(self, node: ast.stmt, assigned: Collection[str]) -> Iterator[Mutation]:
        match node:
            case ast.If(test, body, orelse):
                is_optional = not orelse and not isinstance(body[-1], _EXITS)
                for found in self._of_condition(test):
                    if "hasattr(" in self._source.text_of(test):
                        yield found._replace(operator="guard")
                    elif found.text == "False":
                        yield found._replace(cuts_off=body[0])
                    else:
                        found = found._replace(cuts_off=next(iter(orelse), None))
                        yield found._replace(operator="guard") if is_optional else found
            case ast.Return(ast.Constant(None) | None):
                pass
            case ast.Return(ast.expr() as value) | ast.Expr(ast.Yield(ast.expr() as value)):
                if not isinstance(value, ast.Constant):
                    yield self._put(value, "None", "result")
            case ast.AugAssign(target, operator, value):
                yield self._put(node, "pass", "statement")
                if not _is_text(value):
                    yield from self._swap(target, value, _ARITHMETIC.get(type(operator)))
            case ast.Assign([ast.Name(name)]) if name not in assigned:
                pass
            case ast.Assign([ast.Name() | ast.Attribute() | ast.Subscript()]):
                yield self._put(node, "pass", "statement")
            case ast.Expr(ast.Call(ast.Attribute(attr="close" | "flush" | "detach" | "seek"))):
                yield self._put(node, "pass", "clean-up")
            case ast.Expr(ast.Call() | ast.Await()) | ast.Raise() | ast.Delete() | ast.Continue():
                yield self._put(node, "pass", "statement")
            case ast.Break():
                yield self._put(node, "continue", "loop")
        for handler in getattr(node, "handlers", ()):
            if not (
                incidental.is_incidental(handler) or incidental.is_excused(handler, self._source)
            ):
                yield from self._of_handler(handler)

    def within(self, node: ast.AST, *, is_test: bool = False) -> Iterator[Mutation]:
        """Yield an expression's faults.

        With ``is_test`` it is also made true and false elsewhere.
        """
        children = list(ast.iter_child_nodes(node))
        match node:
            case ast.expr() if isinstance(node, _FORMATTED):
                yield from self._of_fields(children)
                return
            case ast.arg() | ast.MatchMapping():
                return
            case ast.arguments():
                children = [
                    value for name, value in parameter_defaults(node) if self._matters(name)
                ]
            case ast.keyword(str(name)) if not self._matters(name):
                return
            case ast.Call() if incidental.is_message(node):
                return
            case ast.Call(ast.Name("cast") | ast.Attribute(attr="cast"), args):
                children = list(args[1:])
            case ast.Call(ast.Name("isinstance" | "issubclass" | "getattr" | "hasattr")):
                children = []
            case ast.Call():
                yield from self._of_call(node)
            case ast.Compare():
                yield from self._of_comparison(node, is_test=is_test)
                children = [child for child in children if not _is_number(child)]
            case ast.BinOp(left, operator, right) if not (_is_text(left) or _is_text(right)):
                yield from self._swap(left, right, _ARITHMETIC.get(type(operator)))
            case ast.BoolOp():
                yield from self._of_operands(node)
            case ast.UnaryOp(ast.Not() | ast.USub() | ast.Invert(), operand) if not is_test:
                if not _is_number(operand):
                    yield self._put(node, self._bare(operand), "sign")
            case ast.IfExp(test) | ast.comprehension(ifs=[test, *_]):
                yield from self.within(test, is_test=True)
                yield from self._of_condition(test)
                children.remove(test)
            case ast.Constant():
                yield from self._of_constant(node)
        for child in children:
            yield from self.within(child)

    def _matters(self, name: str) -> bool:
        return name not in _PORTABILITY and not incidental.is_tuning_or_wording(name)

    def _of_condition(self, test: ast.expr) -> Iterator[Mutation]:
        # To drop each operand is a finer fault than one of the two constants.
        operator = type(getattr(test, "op", None))
        if not any(isinstance(child, ast.NamedExpr) for child in ast.walk(test)):
            yield from [] if operator is ast.Or else [self._put(test, "False", "condition")]
            yield from [] if operator is ast.And else [self._put(test, "True", "condition")]

    def _of_operands(self, node: ast.BoolOp) -> Iterator[Mutation]:
        # One operand on each line stays so, or the diff would not show which of them is gone.
        first, second = map(self._source.offsets, node.values[:2])
        word = self._source.text[first[1] : second[0]]
        if not re.fullmatch(r"\s+(and|or)\s+", word):
            word = " and " if isinstance(node.op, ast.And) else " or "
        for dropped in node.values:
            rest = word.join(self._bare(value) for value in node.values if value is not dropped)
            # A comparison is a rule of its own. Anything else is often only a precaution.
            is_rule = isinstance(dropped, ast.Compare) and not isinstance(dropped.ops[0], _IDENTITY)
            found = self._put(node, rest, "condition" if is_rule else "operand")
            yield found._replace(line=dropped.lineno)

    def _of_comparison(self, node: ast.Compare, *, is_test: bool) -> Iterator[Mutation]:
        sides = [node.left, *node.comparators]
        for left, operator, right in zip(sides, node.ops, sides[1:], strict=False):
            yield from self._swap(left, right, _BOUNDARIES.get(type(operator)), "boundary")
            # The number moves the boundary the other way than the operator does.
            step = -1 if isinstance(operator, ast.Lt | ast.GtE) else 1
            for side, by in ((right, step), (left, -step)):
                if isinstance(side, ast.Constant) and _is_number(side):
                    yield self._put(side, _number(side.value, by), "boundary")
        if not is_test:
            yield self._put(node, f"not {self._bare(node)}", "condition")

    def _of_constant(self, node: ast.Constant) -> Iterator[Mutation]:
        match node.value:
            case bool(value):
                yield self._put(node, str(not value), "constant")
            case int() | float():
                yield self._put(node, _number(node.value, 1), "constant")
            case str(value) if value.strip() and " " not in value.strip():
                yield self._put(node, ascii(f"X{value}"), "text")

    def _of_call(self, node: ast.Call) -> Iterator[Mutation]:
        match node:
            case ast.Call(ast.Name(name) as callee) if name in _RIVALS:
                yield self._put(callee, _RIVALS[name], "call")
            case ast.Call(ast.Name(name), [subject, *_]) if name in _TIDYING_FUNCTIONS:
                if not isinstance(subject, ast.Starred | ast.GeneratorExp):
                    yield self._put(node, self._bare(subject, _ATOMS), "call")
            case ast.Call(ast.Attribute(subject, name)) if name in _TIDYING_METHODS:
                yield self._put(node, self._bare(subject, _ATOMS), "call")
            case ast.Call(args=[subject]) if self._is_wrapping(node):
                yield self._put(node, self._bare(subject, _ATOMS), "call")
            case ast.Call(ast.Attribute(subject)) if self._is_in_a_chain(node):
                # Only the link goes, so that the diff of a long chain shows which one it is.
                start, end = self._source.offsets(subject)[1], self._source.offsets(node)[1]
                if self._source.text[start:end].lstrip().startswith("."):
                    # A link with fixed arguments seldom decides who sees what.
                    kind = "call" if names.needed(*node.args, *node.keywords) else "argument"
                    yield Mutation(start, end, "", node.func.end_lineno or 0, kind)
        for keyword in node.keywords:
            if keyword.arg and self._matters(keyword.arg):
                start, end = self._source.offsets(keyword)
                comma = re.compile(r"\s*,[ \t]*|").match(self._source.text, end)
                if not (comma and comma[0]):
                    start -= 2 if self._source.text.endswith(", ", 0, start) else 0
                yield Mutation(start, comma.end() if comma else end, "", keyword.lineno, "argument")

    def _is_wrapping(self, node: ast.Call) -> bool:
        """Tell whether it may give back its one argument, made safe or tidy, as ``escape`` does."""
        *owners, name = ast.unparse(node.func).split(".")
        is_function = not owners or (len(owners) == 1 and owners[0] in self._modules)
        is_own = (
            name.isidentifier() and name.lstrip("_")[:1].islower() and not hasattr(builtins, name)
        )
        is_value = isinstance(node.args[0], _VALUES) and not node.keywords
        return is_function and is_own and is_value and node is not self._unused

    def _is_in_a_chain(self, node: ast.Call) -> bool:
        """Tell whether it is given arguments, and follows another call or has one follow it."""
        assert isinstance(node.func, ast.Attribute)
        is_linked = isinstance(node.func.value, ast.Call) or node in self._linked
        is_of_parent = ast.unparse(node.func.value) == "super()"
        return (
            bool(node.args or node.keywords)
            and is_linked
            and not is_of_parent
            and node is not self._unused
        )

    @functools.cached_property
    def _modules(self) -> set[str]:
        return names.bound(*(n for n in self._source.tree.body if isinstance(n, ast.Import)))

    def _of_fields(self, parts: list[ast.AST]) -> Iterator[Mutation]:
        """Yield the wrapping calls in a formatted text. Old parsers may be wrong about places."""
        for call in (getattr(part, "value", None) for part in parts):
            if isinstance(call, ast.Call) and len(call.args) == 1 and self._is_wrapping(call):
                written = (parsing.expression(self._source.text_of(n)) for n in (call, *call.args))
                if [n and names.form(n) for n in written] == list(
                    map(names.form, (call, *call.args))
                ):
                    yield self._put(call, self._source.text_of(call.args[0]), "call")

    def _of_handler(self, handler: ast.ExceptHandler) -> Iterator[Mutation]:
        if isinstance(handler.type, ast.Tuple) and len(types := handler.type.elts) > 1:
            for dropped in types:
                rest = ", ".join(self._source.text_of(t) for t in types if t is not dropped)
                yield self._put(handler.type, f"({rest})" if len(types) > 2 else rest, "handler")
        if not isinstance(handler.body[-1], ast.Raise) and not isinstance(
            first := handler.body[0], Function | ast.ClassDef
        ):
            yield self._put(first, "raise", "handler")._replace(line=handler.lineno, cuts_off=first)

    def _put(self, node: ast.expr | ast.stmt, text: str, operator: str) -> Mutation:
        return Mutation(*self._source.offsets(node), text, node.lineno, operator)

    def _swap(
        self, left: ast.expr, right: ast.expr, pair: tuple[str, str] | None, name: str = "operator"
    ) -> Iterator[Mutation]:
        """Swap the operator, which is what lies between its operands outside comments."""
        start, end = self._source.offsets(left)[1], self._source.offsets(right)[0]
        between = re.sub(r"#.*", lambda found: " " * len(found[0]), self._source.text[start:end])
        if pair and (place := between.find(pair[0])) >= 0:
            line = (left.end_lineno or 0) + between.count("\n", 0, place)
            yield Mutation(start + place, start + place + len(pair[0]), pair[1], line, name)

    def _bare(
        self, node: ast.expr, tight: tuple[type, ...] = (*_ATOMS, ast.Compare, ast.UnaryOp)
    ) -> str:
        text = self._source.text_of(node)
        return text if isinstance(node, tight) and "\n" not in text else f"({text})"


def _is_number(node: ast.AST) -> bool:
    return isinstance(node, ast.Constant) and type(node.value) in (int, float)


def _is_text(node: ast.expr) -> bool:
    """Tell whether it is a text or a sequence, on which other arithmetic would only raise."""
    if isinstance(node, ast.BinOp):
        return _is_text(node.left) or _is_text(node.right)
    return isinstance(node, _TEXTS) or isinstance(getattr(node, "value", None), str | bytes)


def _number(value: object, step: int) -> str:
    assert isinstance(value, int | float)
    return repr(value + step if value + step != value else -value)
