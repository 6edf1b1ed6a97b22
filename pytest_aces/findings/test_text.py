"""What can be told from a test's text, where running it on wrong bodies does not settle it."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Collection

from pytest_aces.source import names
from pytest_aces.source.test_functions import TestTexts

_CHECK = re.compile(r"assert|raises|warns|fail|expect|check|verify|snapshot|match", re.IGNORECASE)
_SIDE_CHANNEL = re.compile(r"warn|[rR]aises(Regex)?\((?!(Base)?Exception\b)")
_CHANCE = re.compile(
    r"\b(random|secrets|uuid|urandom|getpid|threading|concurrent)\b"
    r"|\b(time|time_ns|now|utcnow|today|monotonic|perf_counter|sleep)\("
)
_FROZEN = re.compile(r"freeze_time|freezer|time_machine")
_MOCK = re.compile(r"\b(patch|monkeypatch|mocker|MagicMock|Mock)\b")
#: Using these brings a test no nearer to the project or to the world.
_INERT = {*dir(builtins), "pytest", "math", "unittest", "self", "datetime", "dt"} - {
    "open",
    "eval",
    "exec",
    "__import__",
}


class Reader(TestTexts):
    def may_depend_on_chance(self, test: str) -> bool:
        found = {match.group(1) for match in _CHANCE.finditer(self.of(test))}
        return any(found) or bool(found and not _FROZEN.search(self.of(test)))

    def watches_side_channels(self, test: str) -> bool:
        """Whether it cares about warnings or a particular exception, whatever is returned."""
        return bool(_SIDE_CHANNEL.search(self.of(test)))

    def checks_an_object(self, test: str) -> bool:
        """For a test that only constructs one: its class and attributes are not a result."""
        node = self.function(test)
        return not node or not _only_checks_existence(ast.Module(node.body, []), self.of(test))

    def why_empty(self, test: str, functions: Collection[str]) -> str | None:
        """None if it may check something other than a function: a constant, a file, a process."""
        if (node := self.function(test)) is None:
            return None
        body = ast.Module(node.body, [])
        text, words = ast.unparse(body), names.needed(*node.body) - names.bound(*node.body)
        parametrized = " ".join(map(ast.unparse, node.decorator_list))
        outside = {w for w in words - _INERT if not re.search(rf"['\", ]{w}['\",]", parametrized)}
        if any(isinstance(child, ast.Import | ast.ImportFrom) for child in ast.walk(body)):
            outside.add("an import")
        if (
            not outside
            and not (names.needed(*node.decorator_list) - _INERT)
            and "self." not in text
        ):
            return "It uses nothing from the project."
        called = {_last_name(child.func) for child in ast.walk(body) if isinstance(child, ast.Call)}
        if named := sorted(called.intersection(functions)):
            why = ", because a mock replaces it" if _MOCK.search(text + parametrized) else ""
            return f"It never runs {named[0]}{why}."
        if not called - {"callable", "hasattr"} and _only_checks_existence(body, text):
            return "It calls nothing, and checks at most that something exists."
        if _MOCK.search(text) and not outside - {"Mock", "MagicMock", "mock", "mocker", "patch"}:
            return "It checks only its own mock."
        return None


def _last_name(node: ast.expr) -> str:
    return node.attr if isinstance(node, ast.Attribute) else getattr(node, "id", "")


def _only_checks_existence(body: ast.Module, text: str) -> bool:
    checks = [ast.unparse(node.test) for node in ast.walk(body) if isinstance(node, ast.Assert)]
    if not checks:
        return not _CHECK.search(text) and "import " not in text
    trivial = r"True|callable\([\w.]+\)|[\w.]+ is not None"
    return all(re.fullmatch(trivial, check) and "__" not in check for check in checks)
