"""What can be told from a test's text, where running it on wrong bodies does not settle it."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Collection, Iterator

from pytest_aces.check.assertions import Check, Strength, checks_in, last_name
from pytest_aces.core.source import names
from pytest_aces.core.source.parts_of_tests import TestParts, runs_unasked
from pytest_aces.core.source.python_file import Function, header, is_docstring

_CHECK = re.compile(r"assert|raises|warns|fail|expect|check|verify|snapshot|match", re.IGNORECASE)
_WARNINGS = {"catch_warnings", "simplefilter", "filterwarnings", "recwarn"}
_CHANCE = re.compile(
    r"\b(random|secrets|uuid|urandom|getpid|threading|concurrent)\b"
    r"|\b(time|time_ns|now|utcnow|today|monotonic|perf_counter|sleep)\("
)
_FROZEN = re.compile(r"freeze_time|freezer|time_machine")
_MOCK = re.compile(r"\b(patch|monkeypatch|mocker|MagicMock|Mock)\b")
_SURROUNDINGS = re.compile(r"\b(sys|os|platform|pytest|[A-Z][A-Z0-9_]+)\b|version")
#: Using these brings a test no nearer to the project or to the world.
_INERT = {*dir(builtins), "pytest", "math", "unittest", "self", "datetime", "dt"} - {
    "open",
    "eval",
    "exec",
    "__import__",
}


class Reader(TestParts):
    def checks(self, test: str) -> list[Check]:
        """Return the test's own checks, and then those of its helpers and fixtures."""
        return [c for part in self.parts(test, with_marks=False) for c in checks_in(part.node)]

    def asked_checks(self, test: str) -> list[Check]:
        """Return its checks, without those of the fixtures and set-up methods that
        every test gets.
        """
        parts = (p for p in self.parts(test, with_marks=False) if not runs_unasked(p.node))
        return [check for part in parts for check in checks_in(part.node)]

    def may_depend_on_chance(self, test: str) -> bool:
        return mentions_chance(self.of(test))

    def expects_a_failure(self, test: str) -> bool:
        """Tell whether it means a check to fail, as the test of a helper does."""
        expected = (check.node for check in self.checks(test) if check.kind == "raises")
        heads = (part for node in expected for part in header(node))
        return "AssertionError" in names.needed(*heads)

    def patched_calls(self, test: str) -> set[str]:
        """Return the names that it calls, and that it or a fixture of its own also replaces."""
        own = ast.walk(self.function(test) or ast.Pass())
        called = {last_name(child.func) for child in own if isinstance(child, ast.Call)}
        replaced: set[str] = set()
        for child in (child for part in self.parts(test) for child in ast.walk(part.node)):
            match child:
                case ast.Call(callee, args) if re.search("patch|setattr", ast.unparse(callee)):
                    texts = (arg.value for arg in args if isinstance(arg, ast.Constant))
                    replaced.update(str(text).rpartition(".")[2] for text in texts)
                case ast.Attribute(attr=name, ctx=ast.Store()):
                    replaced.add(name)
        return called & replaced

    def checks_more_than_results(self, test: str, called: Collection[str]) -> bool:
        """Tell whether it checks a thing that no wrong result touches: an argument, a mock, a
        warning.

        ``called`` has the names of the project's functions that it calls.
        """
        checks = [check for check in self.asked_checks(test) if check.strength]
        if any(c.kind in ("raises", "warns") and c.strength is Strength.VALUE for c in checks):
            return True
        if not (node := self.function(test)):
            return False
        # What a helper looks at cannot be told from here.
        if _checks_elsewhere(node) or not set(ast.walk(node)).issuperset(c.node for c in checks):
            return True
        own = [part for part in self.parts(test) if part.path == self.parts(test)[0].path]
        if any(_word(child) in _WARNINGS for part in own for child in ast.walk(part.node)):
            return True
        results, private = _results_and_private(node, called)
        return any(
            word not in results | private | _INERT - {"self"}
            for check in checks_in(node)
            if check.strength and check.kind != "guard"
            for word in _looked_at(check.node, called)
        )

    def checks_an_object(self, test: str) -> bool:
        """Tell whether a test that only constructs an object checks it.

        That is no check of a result.
        """
        node = self.function(test)
        return not node or not _only_checks_existence(node, self._code_of(test))

    def checks_only_shapes(self, test: str, called: Collection[str]) -> bool:
        """Tell whether it checks only the shape of what they return, and no effect."""
        if not (node := self.function(test)):
            return False
        results = _made_from(node, called)
        checks = [check for check in self.asked_checks(test) if check.strength]
        return bool(checks) and all(
            check.strength is Strength.SHAPE and _mentions(check.node, results) for check in checks
        )

    def why_void(self, test: str) -> str | None:
        """Say why the test's own checks cannot fail, whatever it calls, or return None."""
        checks = self.asked_checks(test)
        if not checks or any(check.strength for check in checks):
            return None
        if any(check.node not in set(ast.walk(self.parts(test)[0].node)) for check in checks):
            return None
        return f"Its check cannot fail the test: {checks[0].text}"

    def conditional_checks(self, test: str) -> list[ast.stmt]:
        """Return its checks, if all of them lie in loops and branches that its data may never
        enter.
        """
        node, checks = self.function(test), self.asked_checks(test)
        if not node or _checks_elsewhere(node) or any(check.kind == "guard" for check in checks):
            return []
        inside = {
            statement
            for block in ast.walk(node)
            if isinstance(block, ast.For | ast.While | ast.If)
            for statement in ast.walk(block)
        }
        return [c.node for c in checks] if all(c.node in inside for c in checks) else []

    def why_empty(self, test: str, functions: Collection[str]) -> str | None:
        """Say why it is empty, or return None if it may check a constant, a file or a process."""
        if (node := self.function(test)) is None:
            return None
        body = ast.Module([line for line in node.body if not is_docstring(line)], [])
        text, words = ast.unparse(body), names.needed(*node.body) - names.bound(*node.body)
        parametrized = " ".join(map(ast.unparse, node.decorator_list))
        outside = {w for w in words - _INERT if not re.search(rf"['\", ]{w}['\",]", parametrized)}
        imports = (c for c in ast.walk(body) if isinstance(c, ast.Import | ast.ImportFrom))
        if any("mock" not in ast.unparse(child) for child in imports):
            outside.add("an import")
        is_plain = not (outside or _MOCK.search(text) or "self." in text)
        if is_plain and not names.needed(*node.decorator_list) - _INERT:
            return "It uses nothing from the project."
        called = {last_name(child.func) for child in ast.walk(body) if isinstance(child, ast.Call)}
        if named := sorted(called.intersection(functions)):
            why = ", because a mock replaces it" if _MOCK.search(text + parametrized) else ""
            return f"It never runs {named[0]}{why}."
        if not called - {"callable", "hasattr"} and _only_checks_existence(body, text):
            return "It calls nothing, and checks at most that something exists."
        if _MOCK.search(text) and not outside - {"Mock", "MagicMock", "mock", "mocker", "patch"}:
            return "It checks only its own mock."
        return None

    def _code_of(self, test: str) -> str:
        """Return its code, without the names and docstrings of functions, which check nothing."""
        nodes = [part.node for part in self.parts(test) if not _is_import(part.node)]
        lines = (line for node in nodes for line in getattr(node, "body", [node]))
        return "\n".join(ast.unparse(line) for line in lines if not is_docstring(line))


def mentions_chance(text: str) -> bool:
    """Tell whether code seems to use chance or the clock. That only earns more repeats."""
    found = {match.group(1) for match in _CHANCE.finditer(text)}
    return any(found) or bool(found and not _FROZEN.search(text))


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _checks_elsewhere(test: Function) -> bool:
    """Tell whether it has a check for another platform, version or setting."""
    branches = (node for node in ast.walk(test) if isinstance(node, ast.If))
    return any(_SURROUNDINGS.search(ast.unparse(b.test)) and any(checks_in(b)) for b in branches)


def _word(node: ast.AST) -> str:
    return last_name(node) if isinstance(node, ast.expr) else getattr(node, "arg", "")


def _mentions(node: ast.AST, words: set[str]) -> bool:
    return not words.isdisjoint(map(_word, ast.walk(node)))


def _made_from(test: Function, called: Collection[str]) -> set[str]:
    """Return those names, and the locals that get their values from them."""
    words = set(called)
    for node in ast.walk(test):
        match node:
            case ast.Assign(value=value) | ast.AnnAssign(value=ast.expr() as value):
                words |= names.bound(node) if _mentions(value, words) else set()
            case ast.For(target=target, iter=values) if _mentions(values, words):
                words |= names.bound(target)
    return words


def _results_and_private(test: Function, called: Collection[str]) -> tuple[set[str], set[str]]:
    """Return the locals that hold only results, and those that no other code is ever given."""
    results, private, shared = set[str](), set[str](), set[str]()
    checks = {child for check in checks_in(test) for child in (check.node, check.subject)}
    for node in ast.walk(test):
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=ast.Call(func=callee)):
                results |= {name} if last_name(callee) in called else set()
                private |= {name} if last_name(callee).endswith("Mock") else set()
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if not names.needed(value):
                private.add(name)
            case ast.Assign(value=value) | ast.Return(value=value) if value:
                shared |= names.needed(value)
            case ast.For(target=target, iter=values) if not names.needed(values):
                private |= names.bound(target)
            case ast.Lambda() | ast.FunctionDef() | ast.ClassDef() if node is not test:
                shared |= names.needed(node)
            case ast.Call(func=callee) if last_name(callee) not in _INERT:
                if last_name(callee) in called:
                    shared |= names.needed(callee)
                if node not in checks or last_name(callee) in called:
                    shared |= names.needed(*node.args, *node.keywords)
    for mark in test.decorator_list:
        match mark:
            case ast.Call(ast.Attribute(attr="parametrize"), [ast.Constant(str(words)), *_]):
                private.update(re.findall(r"\w+", words))
    return results - shared, private - shared


def _looked_at(node: ast.AST, called: Collection[str]) -> Iterator[str]:
    """Yield the names in a check, outside the calls whose results it looks at."""
    match node:
        case ast.Call(func=callee) if last_name(callee) in called:
            return
        case ast.Attribute(ast.Name("self" | "pytest"), attr) if re.match("assert|approx", attr):
            return
        case ast.Name(id=name):
            yield name
    for child in [node.test] if isinstance(node, ast.Assert) else ast.iter_child_nodes(node):
        yield from _looked_at(child, called)


def _only_checks_existence(body: ast.AST, text: str) -> bool:
    checks = [ast.unparse(node.test) for node in ast.walk(body) if isinstance(node, ast.Assert)]
    if not checks:
        return not _CHECK.search(text) and "import " not in text
    trivial = r"True|callable\([\w.]+\)|[\w.]+ is not None"
    return all(re.fullmatch(trivial, check) and "__" not in check for check in checks)
