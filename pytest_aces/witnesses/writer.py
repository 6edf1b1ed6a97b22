"""Write the test that pins what one call gives."""

from __future__ import annotations

import ast
import builtins
import re

from pytest_aces.core.source import names, parsing
from pytest_aces.core.source.adding_tests import with_quotes_of
from pytest_aces.core.source.python_file import Source, parameter_defaults
from pytest_aces.core.target import Target
from pytest_aces.execution.values import inputs
from pytest_aces.execution.values.describe import ValueData

_LONGEST_CALL = 120
_OPERATORS = {
    "eq": "({} == {})",
    "ne": "({} != {})",
    "lt": "({} < {})",
    "le": "({} <= {})",
    "gt": "({} > {})",
    "ge": "({} >= {})",
    "add": "{} + {}",
    "sub": "{} - {}",
    "getitem": "{}[{}]",
    "contains": "({1} in {0})",
    "len": "len({})",
    "str": "str({})",
}
#: For the names in the ``repr`` of common values.
_IMPORTS = {
    **{name: f"import {name}" for name in ("pytest", "asyncio", "datetime")},
    **{name: f"from collections import {name}" for name in ("OrderedDict", "Counter", "deque")},
    "Decimal": "from decimal import Decimal",
    "Fraction": "from fractions import Fraction",
}


class TestWriter:
    """For one target, which tests import from ``module``, and one file of tests."""

    __test__ = False

    def __init__(self, source: Source, target: Target, module: str, tests: Source) -> None:
        self._source, self._target, self._module, self._tests = source, target, module, tests
        self._function = source.implementation(target)

    @property
    def switches(self) -> dict[str, bool]:
        """Its parameters that are true or false by default, set the other way."""
        defaults = parameter_defaults(self._function.args)
        return {
            n: not v.value for n, v in defaults if type(v) is ast.Constant and type(v.value) is bool
        }

    def call(self, given: str) -> str | None:
        """Write the call as a test would, or return None if an argument cannot be written down."""
        args, kwargs = inputs.load(given)
        words = [*map(repr, args), *(f"{name}={value!r}" for name, value in kwargs.items())]
        *classes, name = self._target.parts
        marks = " ".join(map(ast.unparse, self._function.decorator_list))
        owner, template = (
            ".".join(classes),
            (_OPERATORS.get(name[2:-2], "") if name[:2] == "__" else ""),
        )
        if not classes or "staticmethod" in marks:
            text = f"{self._target.qualname}({', '.join(words)})"
        elif name in ("__init__", "__new__") or "classmethod" in marks:
            text = f"{owner}{f'.{name}' if 'classmethod' in marks else ''}({', '.join(words[1:])})"
        elif template and template.count("{") == len(words):
            text = template.format(*words)
        else:
            rest = "" if "property" in marks else f"({', '.join(words[1:])})"
            text = f"{next(iter(words), '')}.{name}{rest}"
        return text if len(text) <= _LONGEST_CALL and _is_whole(text) else None

    def test(self, call: str, value: ValueData) -> str | None:
        """Write a test: its imports, two blank lines, and its function."""
        if isinstance(self._function, ast.AsyncFunctionDef):
            call = f"asyncio.run({call})"
        if not (body := self._raising(call, value) if value["raised"] else _checking(call, value)):
            return None
        imports = set()
        for name in sorted(names.needed(parsing.parse(body)) - set(dir(builtins))):
            if not (found := self._import_of(name)):
                return None
            imports.add(found[0])
            body = re.sub(rf"(?<![\w.'\"]){name}\b(?=[(.)])", found[1], body)
        name = "_".join(["test", *re.findall(r"[a-z0-9]+", self._target.parts[-1].lower())])
        hint = re.findall(r"[a-z0-9]+", call.partition("(")[2].replace("-", " minus ").lower())
        lines = [*sorted(imports, key=lambda line: (line[0] == "f", line)), "", ""]
        lines += [
            f"def {'_'.join([name, *hint[:3]])[:60]}():",
            "    " + body.replace("\n", "\n    "),
        ]
        return with_quotes_of(self._tests, "\n".join(lines) + "\n")

    def _raising(self, call: str, value: ValueData) -> str | None:
        """Write a check of an error, unless that only shows that the input is none for this
        function.
        """
        is_meant = re.search(
            rf"raise (\w+\.)*{value['text']}\b", self._source.text_of(self._function)
        )
        return f"with pytest.raises({value['text']}):\n    {call}" if is_meant else None

    def _import_of(self, name: str) -> tuple[str, str] | None:
        """Return the statement, and what the name is then called."""
        absolute = [
            (node, alias)
            for node in self._tests.tree.body
            if isinstance(node, ast.Import | ast.ImportFrom) and not getattr(node, "level", 0)
            for alias in node.names
        ]
        is_own = name in names.bound(*self._source.tree.body) and name not in _IMPORTS
        for node, alias in absolute if is_own else ():
            start = f"from {node.module} " if isinstance(node, ast.ImportFrom) else ""
            statement, word = f"{start}import {ast.unparse(alias)}", alias.asname or alias.name
            is_module = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".") == self._module
            if alias.name == name and start:
                return statement, word
            if is_module or re.search(rf"\b{re.escape(word)}\.{name}\b", self._tests.text):
                return statement, f"{word}.{name}"
        if is_own:
            return f"from {self._module} import {name}", name
        return (_IMPORTS[name], name) if name in _IMPORTS else None


def _checking(call: str, value: ValueData) -> str | None:
    text = value["text"]
    if not _is_whole(text):
        return None
    if text.startswith("iter(["):
        return f"assert list({call}) == {text[5:-1]}"
    if text in ("True", "False", "None"):
        return f"assert {call} is {text}"
    is_long_float = re.fullmatch(r"-?\d+\.\d{8,}(e.*)?", text)
    return f"assert {call} == {f'pytest.approx({text})' if is_long_float else text}"


def _is_whole(text: str) -> bool:
    """Tell whether it is an expression that was not cut short."""
    node = parsing.expression(text)
    return bool(node and all(getattr(part, "value", None) is not ... for part in ast.walk(node)))
