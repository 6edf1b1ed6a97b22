"""Which names a statement defines, changes and needs."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping

from pytest_aces.core.source.python_file import Function

_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef, *_COMPREHENSIONS)
_BINDERS = {
    *(ast.Name, ast.alias, ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef),
    *(ast.ExceptHandler, ast.MatchAs, ast.MatchStar, ast.MatchMapping),
}
_NO_MEANING = ("kind", "type_comment")


def alias_name(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _split_scope(node: ast.AST) -> tuple[list[ast.AST], list[ast.AST]]:
    """Return the children that are evaluated around a scope, and those evaluated inside it."""
    if isinstance(node, _COMPREHENSIONS):
        first, *rest = node.generators
        results = [c for c in ast.iter_child_nodes(node) if not isinstance(c, ast.comprehension)]
        return [first.iter], [first.target, *first.ifs, *rest, *results]
    body = node.body  # type: ignore[attr-defined]
    inside = body if isinstance(body, list) else [body]
    return [child for child in ast.iter_child_nodes(node) if child not in inside], inside


def _in_this_scope(nodes: Iterable[ast.AST]) -> list[ast.AST]:
    found, pending = [], list(nodes)
    while pending:
        found.append(node := pending.pop())
        if (kind := type(node)) in _SCOPES:
            pending += _split_scope(node)[0]
        elif kind is not ast.Name and kind is not ast.Constant:
            pending += ast.iter_child_nodes(node)
    return found


def bound(*nodes: ast.AST) -> set[str]:
    """Return the names that they bind in their own scope."""
    return _bound_among(_in_this_scope(nodes))


def _bound_among(scope: list[ast.AST]) -> set[str]:
    names = set()
    for node in scope:
        if type(node) not in _BINDERS:
            continue
        match node:
            case ast.Name(id=name, ctx=ast.Store() | ast.Del()):
                names.add(name)
            case ast.alias() if node.name != "*":
                names.add(alias_name(node))
            case (
                ast.FunctionDef(name=name)
                | ast.AsyncFunctionDef(name=name)
                | ast.ClassDef(name=name)
                | ast.ExceptHandler(name=str(name))
                | ast.MatchAs(name=str(name))
                | ast.MatchStar(name=str(name))
                | ast.MatchMapping(rest=str(name))
            ):
                names.add(name)
    return names


def changed(statement: ast.stmt) -> set[str]:
    """Return the names whose objects it fills in: ``A[0] = 1``, ``A.add(1)``, ``@A.register``."""
    roots: list[ast.expr] = []
    for node in _in_this_scope([statement]):
        match node:
            case ast.Subscript(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
                roots.append(node)
            case ast.Expr(value=ast.Call(func=ast.Attribute() as method)):
                roots.append(method)
            case ast.FunctionDef(decorator_list=decorators):
                calls = (d.func if isinstance(d, ast.Call) else d for d in decorators)
                roots += [d for d in calls if isinstance(d, ast.Attribute) and d.attr == "register"]
    names = set()
    for root in roots:
        while isinstance(root, ast.Subscript | ast.Attribute):
            root = root.value
        if isinstance(root, ast.Name):
            names.add(root.id)
    return names


def changed_by_call(function: ast.stmt) -> set[str]:
    """Return the names around a function or class that calling it may fill in or rebind."""
    inner = (node for node in ast.walk(function) if isinstance(node, ast.stmt))
    return set().union(*map(changed, inner)) & needed(function) | _declared_global(function)


def _declared_global(function: ast.AST) -> set[str]:
    return {name for n in ast.walk(function) if isinstance(n, ast.Global) for name in n.names}


def called_helpers(statement: ast.stmt, helpers: Mapping[str, ast.stmt]) -> list[ast.stmt]:
    """Return the ``helpers`` that it calls or is decorated with as it runs, and those that they
    name.
    """
    scope = _in_this_scope([statement])
    callees = [node.func for node in scope if isinstance(node, ast.Call)]
    members = statement.body if isinstance(statement, ast.ClassDef) else []
    callees += [d for node in (*scope, *members) for d in getattr(node, "decorator_list", ())]
    found = [helpers[name] for name in sorted(needed(*callees) & helpers.keys())]
    for helper in found:
        found += [h for n in sorted(needed(helper)) if (h := helpers.get(n)) and h not in found]
    return found


def effects(statement: ast.stmt, helpers: Mapping[str, ast.stmt]) -> tuple[set[str], set[str]]:
    """Return the names that running it may fill in, and those that it may rebind, also by way of
    calls.
    """
    called = called_helpers(statement, helpers)
    filled = changed(statement).union(*map(changed_by_call, called))
    for node in _in_this_scope([statement]):
        match node:  # A call whose result is dropped must be for its arguments' sake.
            case ast.Expr(value=ast.Call(args=args)):
                filled |= {a.id for a in args if isinstance(a, ast.Name) and a.id not in helpers}
    return filled, set().union(*map(_declared_global, called))


def outer_references(statement: ast.AST) -> list[ast.Name]:
    """Return every mention of a name that belongs to the scope around it, not to one inside it."""
    found = []

    def visit(scope: list[ast.AST], local: set[str], enclosing: set[str]) -> None:
        for node in scope:
            if type(node) is ast.Name and node.id not in local:
                found.append(node)
            elif type(node) is ast.ClassDef:
                # Functions inside a class do not see the names of its body.
                inside = _in_this_scope(node.body)
                visit(inside, enclosing | _bound_among(inside), enclosing)
            elif type(node) in _SCOPES:
                inside = _in_this_scope(_split_scope(node)[1])
                own = enclosing | _bound_among(inside) | _parameters(node)
                own -= {name for n in inside if type(n) is ast.Global for name in n.names}
                visit(inside, own, own)

    visit(_in_this_scope([statement]), set(), set())
    return found


def _parameters(node: ast.AST) -> set[str]:
    if not isinstance(node, Function | ast.Lambda):
        return set()
    return {arg.arg for arg in ast.iter_child_nodes(node.args) if isinstance(arg, ast.arg)}


def needed(*nodes: ast.AST) -> set[str]:
    return {name.id for node in nodes for name in outer_references(node)}


def assignments_for(body: Iterable[ast.stmt], *nodes: ast.AST) -> list[ast.stmt]:
    """Return the assignments in a body that bind a name which these nodes need."""
    used = needed(*nodes)
    return [s for s in body if isinstance(s, ast.Assign | ast.AnnAssign) and bound(s) & used]


def evaluated_at_once(statement: ast.stmt) -> Iterator[ast.Name]:
    """Yield the names that must exist when it runs. The bodies of its functions run later."""
    for node in _in_this_scope([statement]):
        if isinstance(node, ast.Name):
            yield node
        elif isinstance(node, ast.ClassDef):
            for child in node.body:
                yield from evaluated_at_once(child)
        elif isinstance(node, _COMPREHENSIONS):
            yield from outer_references(node)


def needed_at_once(statement: ast.stmt) -> set[str]:
    return {name.id for name in evaluated_at_once(statement)}


def member_references(statement: ast.AST, owners: set[str]) -> list[ast.Attribute]:
    """Return every ``owner.member`` in it, where the owner is ``self``, ``cls`` or the class."""
    found = []
    for node in ast.walk(statement):
        match node:
            case (
                ast.Attribute(value=ast.Name(id=owner))
                | ast.Attribute(value=ast.Attribute(attr=owner))
                | ast.Attribute(value=ast.Call(func=ast.Name(id=owner)))
            ) if owner in owners:
                found.append(node)
    return found


def form(statement: ast.AST, *, without: Collection[str] = ()) -> str:
    """Return a text that layout, comments, docstrings and these fields do not change."""
    kind = type(statement).__name__
    fields = {name: getattr(statement, name, None) for name in statement._fields}
    if isinstance(statement, Function | ast.ClassDef) and ast.get_docstring(statement) is not None:
        fields["body"] = statement.body[1:]
    if isinstance(statement, ast.AnnAssign) and statement.value and "annotation" in without:
        kind, fields = "Assign", {"targets": [statement.target], "value": statement.value}

    def of(value: object) -> str:
        if isinstance(value, list):
            return f"[{','.join(map(of, value))}]"
        return form(value, without=without) if isinstance(value, ast.AST) else repr(value)

    kept = (v for name, v in fields.items() if name not in without and name not in _NO_MEANING)
    return f"{kind}({','.join(map(of, kept))})"


def behaviour(statement: ast.AST) -> str:
    """Return its form, apart from type annotations."""
    return form(statement, without=("annotation", "returns", "type_params"))
