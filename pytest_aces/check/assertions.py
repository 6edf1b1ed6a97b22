"""The checks in a test's text. How strict each is, is for ``strictness`` to measure."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum

from pytest_aces.core.source import names, parsing

_HELPER = re.compile(r"_*(assert|check|expect|verify|compare)", re.IGNORECASE)
_BROAD = ("Exception", "BaseException")
#: unittest's methods, as the assert statements that they stand for.
_METHODS = {
    **dict.fromkeys(["Equal", "Equals", "CountEqual", "MultiLineEqual"], "{} == {}"),
    **{f"{kind}Equal": "{} == {}" for kind in "List Tuple Set Dict Sequence".split()},
    "NotEqual": "{} != {}",
    "Is": "{} is {}",
    "IsNot": "{} is not {}",
    "In": "{} in {}",
    "NotIn": "{} not in {}",
    "Regex": "{1} in {0}",
    "Less": "{} < {}",
    "LessEqual": "{} <= {}",
    "Greater": "{} > {}",
    "GreaterEqual": "{} >= {}",
    "AlmostEqual": "{} == {}",
    "True": "{}",
    "False": "not {}",
    "IsNone": "{} is None",
    "IsNotNone": "{} is not None",
    "IsInstance": "isinstance({}, {})",
}


class Strength(IntEnum):
    #: It cannot fail, or its failure is caught.
    VOID = 0
    #: A type, or that there is a value at all.
    SHAPE = 1
    VALUE = 2


@dataclass(frozen=True)
class Check:
    node: ast.stmt
    strength: Strength
    #: What it looks at, such as the left side of ``==``.
    subject: ast.expr
    #: ``value``, ``raises``, ``warns``, ``helper``, or ``guard`` for a plain failure.
    kind: str = "value"

    @property
    def form(self) -> str:
        return names.form(self.node, without=["msg"])

    @property
    def text(self) -> str:
        node = ast.Assert(self.node.test) if isinstance(self.node, ast.Assert) else self.node
        return " ".join(ast.unparse(node).split())


def checks_in(node: ast.stmt, *, is_void: bool = False) -> Iterator[Check]:
    if check := _check(node):
        yield Check(node, Strength.VOID, check.subject, check.kind) if is_void else check
    holders = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
    for holder, field in ((h, f) for h in holders for f in ("body", "orelse", "finalbody")):
        is_lost = is_void or (holder is node and field == "body" and _swallows(node))
        for statement in getattr(holder, field, ()):
            yield from checks_in(statement, is_void=is_lost)
            is_lost |= isinstance(statement, ast.Return)


def last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _swallows(node: ast.stmt) -> bool:
    def is_broad(types: Sequence[ast.expr]) -> bool:
        return not names.needed(*types).isdisjoint(("AssertionError", *_BROAD))

    if isinstance(node, ast.With):
        calls = (item.context_expr for item in node.items)
        return any(
            last_name(c.func) == "suppress" and is_broad(c.args)
            for c in calls
            if isinstance(c, ast.Call)
        )
    # A handler that does more than report may save the failure for later.
    return any(
        (not handler.type or is_broad([handler.type])) and all(map(_is_inert, handler.body))
        for handler in getattr(node, "handlers", ())
    )


def _is_inert(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Call(func=callee)):
            return last_name(callee) in ("print", "debug", "info", "warning")
    return isinstance(node, ast.Pass | ast.Continue | ast.Return | ast.Expr)


def _check(node: ast.stmt) -> Check | None:
    match node:
        case ast.Assert(test=test):
            return _of_condition(node, test)
        case ast.Raise(exc=ast.Call(func=error) | error) if error:
            is_guard = last_name(error) == "AssertionError"
            return Check(node, Strength.VALUE, error, "guard") if is_guard else None
        case ast.Expr(value=ast.Call() as call) | ast.Expr(value=ast.Await(ast.Call() as call)):
            return _of_call(node, call)
        case ast.With(items=items) | ast.AsyncWith(items=items):
            calls = (item.context_expr for item in items)
            found = (_of_call(node, call) for call in calls if isinstance(call, ast.Call))
            return next(filter(None, found), None)
    return None


def _of_call(node: ast.stmt, call: ast.Call) -> Check | None:
    name, keywords = last_name(call.func), {k.arg: k.value for k in call.keywords}
    if expected := re.fullmatch(r"(?:assert_?)?(raises|warns|deprecated_call)(\w*)", name.lower()):
        kind = "raises" if expected[1] == "raises" else "warns"
        is_broad = kind == "raises" and any(last_name(arg) in _BROAD for arg in call.args[:1])
        has_message = "match" in keywords or bool(expected[2])
        inner = [c for s in getattr(node, "body", ()) for c in ast.walk(s) if type(c) is ast.Call]
        strength = Strength.SHAPE if is_broad and not has_message else Strength.VALUE
        return Check(node, strength, [*inner, call][0], kind)
    if name == "fail":
        return Check(node, Strength.VALUE, call, "guard")
    template = _METHODS.get(name.removeprefix("assert"), "") if name.startswith("assert") else ""
    if template and len(call.args) >= template.count("{"):
        written = template.format(*(f"({ast.unparse(arg)})" for arg in call.args))
        if condition := parsing.expression(written):
            return _of_condition(node, condition)
    if _HELPER.match(name) or getattr(keywords.get("check"), "value", None) is True:
        return Check(node, Strength.VALUE, call, "helper")
    return None


def _of_condition(node: ast.stmt, test: ast.expr) -> Check:
    match test:
        case ast.Constant(value=value) if not value:
            return Check(node, Strength.VALUE, test, "guard")
        case (
            ast.Compare(ast.Constant(), _, [subject])
            | ast.Compare(subject)
            | ast.UnaryOp(_, subject)
        ):
            return Check(node, _strength(test), subject)
    return Check(node, _strength(test), test)


def _strength(test: ast.expr) -> Strength:
    match test:
        case ast.Constant(value=value):
            return Strength.VOID if value else Strength.VALUE
        case ast.Tuple(elts=[_, *_]) | ast.JoinedStr() | ast.Lambda() | ast.GeneratorExp():
            return Strength.VOID
        case ast.BoolOp(ast.And(), values):
            return max(map(_strength, values))
        case ast.BoolOp(ast.Or(), values):
            return min(map(_strength, values))
        case ast.Call(ast.Name("all"), [ast.GeneratorExp(each) | ast.ListComp(each)]):
            return _strength(each)
        case ast.Call(ast.Name("isinstance"), [_, ast.Name("object")]):
            return Strength.VOID
        case ast.Call(ast.Name("isinstance" | "callable" | "hasattr" | "issubclass")):
            return Strength.SHAPE
        case ast.UnaryOp(ast.Not(), ast.Compare() | ast.Call(ast.Name("isinstance")) as inner):
            return _strength(inner)
        case ast.UnaryOp(ast.Not()):
            return Strength.VALUE
        case ast.Compare(left, [operator, *_], [right, *_]):
            return _of_comparison(left, operator, right)
    return Strength.VALUE if isinstance(test, ast.Call) else Strength.SHAPE


def _of_comparison(left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Strength:
    match left, operator, right:
        case ast.Constant(), _, ast.Constant():
            return Strength.VOID
        case ast.Call(ast.Name("len")), ast.GtE(), ast.Constant(0):
            return Strength.VOID
        case ast.Call(ast.Name("type")), _, _:
            return Strength.SHAPE
        case _, ast.IsNot() | ast.NotEq(), ast.Constant(None):
            return Strength.SHAPE
    return Strength.VALUE
