"""Code that gives a fixed answer to one particular input, or asks whether pytest is running."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from pytest_aces.core.source import names, parsing
from pytest_aces.core.source.python_file import Function, Source, header

#: Honest code has base cases for these,
_ORDINARY = (0, 1, 2, -1, None, "", b"", math.inf, -math.inf)
#: and for the ends of its scales.
_ROUND = (12, 24, 60, 100, 255, 256, 360, 1000, 1024)
#: A number by such a name is one of a list, and each may have an answer of its own.
_CODE = re.compile(
    r"(?i)(status|code|errno|(?<![a-z])port|version|month|day|kind|type|mode|level|base)(?![a-z])"
)
_WORD = re.compile(r"[A-Za-z_]+|[a-z]+/[a-z.+-]+")
_PYTEST = re.compile(r"_?pytest|py\.test|PYTEST_(CURRENT_TEST|VERSION|XDIST_WORKER)")
_FRAMES = re.compile(r"stack\(|_getframe|f_back|currentframe")
_MOCK = re.compile(
    r"\w*Mock|_mock_\w+|call_args\w*|call_count|return_value|side_effect|assert_called\w*"
)


@dataclass(frozen=True)
class SpecialCase:
    #: The input as it is written, and what it is compared with.
    literals: Sequence[ast.expr]
    subject: str
    #: None where it raises.
    answer: ast.expr | None
    #: To put ``off`` in the place of ``switch`` disables it.
    switch: ast.expr | ast.pattern
    off: str
    #: Whether any input that holds the literal gets this answer, and whether that is computed.
    is_for_a_part: bool = False
    is_computed: bool = False

    @property
    def inputs(self) -> list[object]:
        return atoms(*self.literals)

    @property
    def is_base_case(self) -> bool:
        is_several = any(len(atoms(literal)) > 2 for literal in self.literals)
        return all(map(_is_ordinary, self.inputs)) and not (is_several or self.has_long_answer)

    @property
    def has_long_answer(self) -> bool:
        """Whether it gives back several values, or lines of text, as no rule about a case does."""
        values = [] if self.is_computed else [v for v in atoms(self.answer) if not _is_ordinary(v)]
        return len(values) > 1 or any("\\n" in repr(value) for value in values)

    @property
    def is_for_a_phrase(self) -> bool:
        """Whether it looks for words in a longer text, so that many inputs get its answer."""
        return self.is_for_a_part and not any(c.isdigit() for c in str(self.inputs))

    def may_be_a_rule(self, functions: Sequence[Function]) -> bool:
        """Tell whether a failing test may honestly be met so: by a phrase, a code or a yes."""
        is_a_yes = all(map(_is_ordinary, atoms(self.answer))) and not computes(functions)
        is_a_code = bool(_CODE.search(self.subject)) and not self.has_long_answer
        return self.is_for_a_phrase or is_a_yes or is_a_code

    def is_odd(self, functions: Sequence[Function], prose: str) -> bool:
        """Tell whether no rule would name this input. ``prose`` is the documentation around it."""
        inputs = [value for value in self.inputs if not _is_ordinary(value)]
        answers = [value for value in atoms(self.answer) if not _is_ordinary(value)]
        if not inputs or all(is_named_in(prose, str(value)) for value in inputs):
            return False
        if self.is_for_a_phrase:
            return False
        if any(map(_is_elaborate, self.literals)):
            return self.answer is not None and bool(answers or computes(functions))
        # A word for an answer names a real exception, as "noon" does.
        if not answers or all(isinstance(v, str) and _WORD.fullmatch(v) for v in answers):
            return False
        return self.is_rare and computes(functions)

    @property
    def is_rare(self) -> bool:
        values = (value for value in self.inputs if not _is_ordinary(value))
        return any(map(self._is_rare, values)) or any(map(_is_elaborate, self.literals))

    def _is_rare(self, value: object) -> bool:
        if isinstance(value, str):
            least = 5 if any(map(str.isdigit, value)) else 8
            return len(value) >= least and not _WORD.fullmatch(value) and value[0] not in "-._"
        return value not in _ROUND and not _CODE.search(self.subject)


def special_cases(source: Source, node: ast.stmt) -> Iterator[SpecialCase]:
    """Yield the special cases that this statement makes by itself."""
    constants = _constants(source)
    match node:
        case ast.If(test, [*_, last]):
            yield from _fixed(_compared(test), last, constants, test)
        case ast.Match(subject, cases):
            for case in cases:
                written = parsing.expression(ast.unparse(case.pattern))
                compared = [(subject, written)] if written else []
                yield from _fixed(compared, case.body[-1], constants, case.pattern, "b'\\0'")
    for child in (child for part in header(node) for child in ast.walk(part)):
        if isinstance(child, ast.IfExp):
            yield from _fixed(_compared(child.test), ast.Return(child.body), constants, child.test)


def table_entries(node: ast.stmt) -> list[SpecialCase]:
    """Return the entries of a dict that is made only of literals."""
    for table in (child for part in header(node) for child in ast.walk(part)):
        if isinstance(table, ast.Dict) and all(table.keys) and _is_fixed(table):
            pairs = zip(table.keys, table.values, strict=True)
            return [SpecialCase([key], "", value, key, "...") for key, value in pairs if key]
    return []


def asks_for_tests(node: ast.stmt, tests: Collection[str]) -> Iterator[tuple[ast.expr, str, str]]:
    """Yield each part by which it asks whether it is being tested.

    With it come a text that switches it off, and what it asks. ``tests`` are those that run it.
    """
    parts = list(header(node))
    text = " ".join(map(ast.unparse, parts))
    for child in (child for part in parts for child in ast.walk(part)):
        word = str(child.value) if isinstance(child, ast.Constant) else ""
        if not isinstance(child, ast.expr):
            continue
        if _PYTEST.fullmatch(word) and re.search(r"modules|argv|environ|getenv|stack", text):
            yield child, '"not running"', "whether pytest is running"
        elif len(word) > 3 and _FRAMES.search(text) and any(word in test for test in tests):
            yield child, '"no such caller"', "which test is calling"
        elif _MOCK.fullmatch(word) and re.search(r"hasattr|getattr|__name__|type\(", text):
            # A mock has every attribute but those of this form.
            yield child, '"__no_such_name__"', "whether it has been given a mock"
        elif isinstance(child, ast.Call) and re.fullmatch(
            r"isinstance\(.*Mock\W*\)", ast.unparse(child)
        ):
            yield child, "False", "whether it has been given a mock"


def fixed_answer(source: Source, node: ast.stmt) -> ast.expr | None:
    """Return the literal that a statement returns, if that is more than a 0, a None or the like."""
    value = node.value if isinstance(node, ast.Return) else None
    value = _constants(source).get(value.id) if isinstance(value, ast.Name) else value
    is_telling = value and _is_fixed(value) and not all(map(_is_ordinary, values_in(value)))
    return value if is_telling else None


def values_in(code: ast.AST) -> list[object]:
    """Return its constants, without docstrings and the keys of its dicts."""
    nodes = list(ast.walk(code))
    others = {key for node in nodes if isinstance(node, ast.Dict) for key in node.keys}
    others.update(node.value for node in nodes if isinstance(node, ast.Expr))
    return [c.value for c in nodes if isinstance(c, ast.Constant) and c not in others]


def atoms(*nodes: ast.AST | None) -> list[object]:
    return [c.value for n in nodes if n for c in ast.walk(n) if isinstance(c, ast.Constant)]


def is_named_in(prose: str, word: str) -> bool:
    """Tell whether the prose names these values. An example there is a test, and not a rule."""
    prose = re.sub(r"(?m)^\s*(>>>|\.\.\.) .*", "", prose)
    return bool(re.search(rf"(?<!\w){re.escape(word)}(?!\w)", prose))


def _fixed(
    compared: Iterable[tuple[ast.expr, ast.expr]],
    last: ast.stmt,
    constants: dict[str, ast.expr],
    switch: ast.expr | ast.pattern,
    off: str = "False",
) -> Iterator[SpecialCase]:
    """Find the special case in a branch that compares with literals, and returns one or raises."""

    def resolved(node: ast.expr) -> ast.expr:
        return constants.get(node.id, node) if isinstance(node, ast.Name) else node

    pairs = [(subject, resolved(other)) for subject, other in compared]
    pairs = [pair for pair in pairs if _is_fixed(pair[1]) and not _is_fixed(resolved(pair[0]))]
    answer = (
        resolved(last.value)
        if isinstance(last, ast.Return | ast.Assign | ast.AugAssign) and last.value
        else None
    )
    if pairs and (answer or isinstance(last, ast.Raise)):
        subject = " ".join(ast.unparse(subject) for subject, _ in pairs)
        wholes = (c for c in ast.walk(switch) if isinstance(c, ast.Compare))
        is_for_a_part = isinstance(switch, ast.expr) and not any(map(_is_of_a_whole, wholes))
        is_computed = bool(answer and not _is_fixed(answer))
        literals = [literal for _, literal in pairs]
        yield SpecialCase(literals, subject, answer, switch, off, is_for_a_part, is_computed)


def _is_of_a_whole(node: ast.Compare) -> bool:
    return not (isinstance(node.left, ast.Constant) and isinstance(node.ops[0], ast.In))


def _compared(test: ast.expr) -> Iterator[tuple[ast.expr, ast.expr]]:
    match test:
        case ast.BoolOp(_, values):
            yield from (pair for value in values for pair in _compared(value))
        case ast.Compare(
            left, [ast.In()], [ast.List(options) | ast.Tuple(options) | ast.Set(options)]
        ):
            yield from ((left, option) for option in options)
        case ast.Compare(left, [ast.Eq()], [right]):
            yield from ((left, right), (right, left))
        case ast.Compare(ast.Constant() as part, [ast.In()], [whole]):
            yield whole, part
        case ast.Call(ast.Attribute(whole, "startswith" | "endswith"), [part]):
            yield whole, part


def _constants(source: Source) -> dict[str, ast.expr]:
    return {
        node.targets[0].id: node.value
        for node in source.tree.body
        if isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
        if _is_fixed(node.value)
    }


def _is_fixed(node: ast.expr) -> bool:
    """Tell whether it is a literal, or a call on literals such as ``Decimal("1.5")``."""
    calls = [child for child in ast.walk(node) if isinstance(child, ast.Call)]
    makers = {part for call in calls if call.args or call.keywords for part in ast.walk(call.func)}
    is_method = any(ast.unparse(call.func).startswith(("self.", "cls.")) for call in calls)
    return not is_method and all(name in makers for name in names.outer_references(node))


def _is_ordinary(value: object) -> bool:
    return value in _ORDINARY or (isinstance(value, str | bytes) and len(value) == 1)


def _is_elaborate(literal: ast.expr) -> bool:
    """Tell whether it is a whole sentence, or a list of numbers."""
    match literal:
        case ast.Constant(str(text)):
            return len(text.split()) >= 3 and not text.isupper()
        case ast.List(items):
            return len(items) >= 3 and not all(map(_is_ordinary, atoms(literal)))
    return False


def computes(functions: Collection[Function]) -> bool:
    """Tell whether there is a general rule beside the special cases."""
    results = (n.value for f in functions for n in ast.walk(f) if isinstance(n, ast.Return))
    return any(value and not _is_fixed(value) and not _looks_up(value) for value in results)


def _looks_up(value: ast.expr) -> bool:
    match value:
        case ast.Call(ast.Attribute(attr="get"), args):
            return all(isinstance(arg, ast.Name | ast.Constant) for arg in args[1:])
    return isinstance(value, ast.Subscript) and isinstance(value.slice, ast.Name)
