"""Read the tests in a reply: each on its own, with a name of its own, and on the real target."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import names
from pytest_aces.core.source.needs import Import
from pytest_aces.core.source.python_file import Function, check_syntax
from pytest_aces.generation import assertions, imports
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.context import Context
from pytest_aces.generation.definitions import (
    UNIT,
    code_of,
    join_blocks,
    lines_of,
    parameters,
    take_apart,
)
from pytest_aces.generation.reply_statements import Statement
from pytest_aces.generation.salvage import Unusable, salvage
from pytest_aces.generation.support import Support

#: The rest of a reply is not read. A model that writes more is going round in circles.
MAX_TESTS = 60


@dataclass(frozen=True)
class GeneratedTest:
    #: As in a node id: ``test_empty`` or ``TestCart::test_empty``.
    name: str
    code: str
    #: For a method, its class without the tests.
    owner: str
    #: The import lines and the other top-level statements that it needs.
    imports: list[str]
    helpers: list[Statement]
    #: Equal for tests that differ only in name, comments and layout.
    fingerprint: str


@dataclass
class WrittenTests:
    module: str
    tests: list[GeneratedTest] = field(default_factory=list)
    #: A reason for each test that was left out.
    dropped: list[str] = field(default_factory=list)
    #: Every helper on offer, in the reply's order.
    order: list[Statement] = field(default_factory=list)

    def render(self, tests: Iterable[GeneratedTest] | None = None) -> str:
        """Return a test file with these tests, or with all, and only what they need."""
        chosen = self.tests if tests is None else list(tests)
        # A class must come in one statement, or its second part would replace the first.
        owners = [test.owner for test in chosen]
        chosen = sorted(chosen, key=lambda test: owners.index(test.owner))
        used = {statement.node for test in chosen for statement in test.helpers}
        blocks = [statement.text for statement in self.order if statement.node in used]
        for owner, group in itertools.groupby(chosen, lambda test: test.owner):
            codes = [test.code for test in group]
            gap = "\n" if owner.endswith(":") else "\n\n"
            blocks += [owner + gap + "\n\n".join(codes)] if owner else codes
        lines = (line for test in chosen for line in test.imports)
        return join_blocks(imports.sort_imports(lines, self.module), blocks)


def read_tests(reply: Reply, context: Context) -> WrittenTests:
    """Read the tests in a reply, of which there may be none."""
    found = salvage(reply)
    try:
        return _Reader(found.statements, context).read(found.broken, reply.is_cut)
    except (AcesError, RecursionError):
        return WrittenTests(context.module, dropped=["does not compile"])


class _Reader:
    def __init__(self, statements: list[Statement], context: Context) -> None:
        self.context = context
        self.support = Support(statements, context, is_test=_is_test)
        self.suite = WrittenTests(context.module, order=self.support.offered)
        self.taken: set[str] = set()

    def read(self, broken: list[str], is_cut: bool) -> WrittenTests:
        lost = [name for name in broken if name.lower().startswith("test")]
        self.suite.dropped += ["does not compile"] * len(lost)
        if lost and is_cut:
            self.suite.dropped[-1] = "cut off"
        statements = self.support.statements
        for statement in [*(p for p in statements if _is_test(p.node)), *self._scripts(statements)]:
            if isinstance(statement.node, ast.ClassDef):
                self._read_class(statement, statement.node)
            elif isinstance(statement.node, Function) and parameters(statement.node)[:1] == [
                "self"
            ]:
                self._read_stray_method(statement, statement.node)
            elif isinstance(statement.node, Function):
                self._read_function(statement, statement.node)
        return self.suite

    def _scripts(self, statements: list[Statement]) -> Iterator[Statement]:
        """Yield a test for each code block that has assertions outside any function."""
        for _, block in itertools.groupby(statements, lambda statement: statement.block):
            steps = [(p, node) for p in block for node in _loose_statements(p.node)]
            while steps and not assertions.is_check(steps[-1][1]):
                steps.pop()
            body = [
                line for statement, node in steps for line in lines_of(statement.source, node, 1)
            ]
            if body:
                name = self.context.function.name.strip("_")
                yield Statement.parse("\n".join([f"def test_{name}():", *body, ""]))

    def _read_stray_method(self, statement: Statement, node: Function) -> None:
        # Only where it must be, since a TestCase takes neither fixtures nor parameters.
        if "self.assert" in statement.text:
            name, bases = "TestStrayCases", "(unittest.TestCase)"
        else:
            name, bases = "TestStrayMethods", ""
        self._read_function(statement, node, name, f"class {name}{bases}:")

    def _read_class(self, statement: Statement, node: ast.ClassDef) -> None:
        name = self._fresh(node.name)
        parts = take_apart(statement.source, node)
        members = zip(code_of(node), parts.statements, strict=True)
        rest = [line for member, lines in members if not _is_test(member) for line in lines]
        header = _renamed(parts.header, node.name, name)
        owner = "\n".join(header + _trimmed(parts.docstring + rest))
        for method in node.body:
            if isinstance(method, Function) and _is_test(method):
                self._read_function(statement, method, name, owner)

    def _read_function(
        self, statement: Statement, node: Function, cls: str = "", owner: str = ""
    ) -> None:
        depth = int(bool(owner))
        parts = take_apart(statement.source, node, depth)
        split = assertions.split(
            node,
            parts,
            indent=UNIT * depth,
            target=self.context.function.name,
            shared=self.support.stateful,
        )
        room = MAX_TESTS - len(self.suite.tests) - len(self.suite.dropped)
        bodies = list(itertools.islice(split, max(room, 0)))
        scope = cls and f"{cls}::"
        for number, body in enumerate(bodies, 1):
            wish = node.name if len(bodies) == 1 else f"{node.name}_{number}"
            name = self._fresh(scope + wish)
            header = _renamed(parts.header, node.name, name.removeprefix(scope))
            code = "\n".join(header + parts.docstring + _trimmed(body))
            try:
                self.suite.tests.append(self._complete(name, code, owner))
            except Unusable as error:
                self.taken.remove(name)
                self.suite.dropped.append("cut off" if statement.is_cut else str(error))

    def _complete(self, name: str, code: str, owner: str) -> GeneratedTest:
        try:
            [whole] = check_syntax(f"{owner}\n{code}\n", name).body
            lines, helpers = self.support.for_test(whole)
            check_syntax("\n".join(statement.text for statement in helpers), name)
        except AcesError:
            raise Unusable("does not compile") from None
        function = whole.body[-1] if isinstance(whole, ast.ClassDef) else whole
        assert isinstance(function, Function)
        nodes = [whole, *(statement.node for statement in helpers)]
        function.name = "test"
        target = self.context.function.name
        if target not in re.findall(r"\w+", "\n".join([*lines, *map(ast.unparse, nodes)])):
            if not any(map(assertions.is_check, nodes)):
                raise Unusable("checks nothing")
            # Python calls a special method without its name being written.
            if not target.endswith("__"):
                raise Unusable("not about the target")
        if isinstance(whole, ast.ClassDef):
            whole.name = "Test"
        fingerprint = digest("".join(map(names.form, nodes)).encode())
        if any(test.fingerprint == fingerprint for test in self.suite.tests):
            raise Unusable("repeated")
        return GeneratedTest(name, code, owner, lines, helpers, fingerprint)

    def _fresh(self, wish: str) -> str:
        others = (f"{wish}_{number}" for number in itertools.count(2))
        name = next(name for name in itertools.chain([wish], others) if name not in self.taken)
        self.taken.add(name)
        return name


def _is_test(node: ast.stmt) -> bool:
    if isinstance(node, ast.ClassDef):
        return any(isinstance(member, Function) and _is_test(member) for member in node.body)
    return (
        isinstance(node, Function)
        and node.name.startswith("test")
        and not any(
            "fixture" in ast.unparse(mark).partition("(")[0] for mark in node.decorator_list
        )
    )


def _loose_statements(node: ast.stmt) -> list[ast.stmt]:
    """Return what it runs at once, apart from prose that happens to compile and from calls of
    tests.
    """
    match node:
        case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
            return [step for child in node.body for step in _loose_statements(child)]
        case ast.Expr(value=ast.Call(func=callee)):
            is_harness = re.match(r"test|print$|sys\.path|\w+\.main$", ast.unparse(callee))
            return [] if is_harness else [node]
        case ast.Expr() | ast.AnnAssign(value=None) | ast.Return():
            return []
    return [] if isinstance(node, Function | ast.ClassDef | Import) else [node]


def _renamed(header: list[str], old: str, new: str) -> list[str]:
    return [re.sub(rf"\b(def|class)\s+{old}\b", rf"\1 {new}", line) for line in header]


def _trimmed(lines: list[str]) -> list[str]:
    return list(itertools.dropwhile(lambda line: not line.strip(), lines))
