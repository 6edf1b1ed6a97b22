"""Write calls of a function, with arguments from its callers, annotations, defaults and body."""

from __future__ import annotations

import ast
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from pytest_aces.core.source import names, parsing
from pytest_aces.core.source.python_file import Function, Source, parameter_defaults, role
from pytest_aces.execution.values.literals import literal

#: How a caller uses each special method. The first place is the object.
_OPERATORS = {
    "eq": "{} == {}",
    "lt": "{} < {}",
    "le": "{} <= {}",
    "gt": "{} > {}",
    "ge": "{} >= {}",
    "add": "{} + {}",
    "sub": "{} - {}",
    "mul": "{} * {}",
    "or": "{} | {}",
    "and": "{} & {}",
    "getitem": "{}[{}]",
    "setitem": "{}[{}] = {}",
    "delitem": "del {}[{}]",
    "contains": "{1} in {0}",
    "len": "len({})",
    "iter": "list({})",
    "bool": "bool({})",
    "str": "str({})",
    "repr": "repr({})",
    "reversed": "list(reversed({}))",
    **dict.fromkeys(["reduce", "reduce_ex", "getstate", "deepcopy"], "copy.deepcopy({})"),
}
_VALUES = {
    "str": ["'Ada Lovelace'", "'report.txt'", "'42'"],
    "int": ["3", "10", "1"],
    "float": ["2.5", "10.0", "0.1"],
    "bool": ["True", "False"],
    "bytes": ["b'hello world'", "b'42'"],
    "None": ["None"],
    "Decimal": ["Decimal('2.50')", "Decimal('10')"],
    "date": ["date(2024, 2, 29)", "date(2023, 12, 31)"],
    "datetime": ["datetime(2024, 2, 29, 13, 30)", "datetime(2023, 12, 31, 0, 0)"],
    "timedelta": ["timedelta(hours=3)", "timedelta(days=10)"],
    "Callable": ["str", "abs"],
}
#: For a parameter of which nothing is known.
_BLIND = ["'Ada Lovelace'", "3", "[3, 10, 1]"]
STANDARD_IMPORTS = {
    **{name: f"import {name}" for name in ("asyncio", "copy")},
    "Decimal": "from decimal import Decimal",
    **{name: f"from datetime import {name}" for name in ("date", "datetime", "timedelta")},
}
_SEQUENCES = {"list", "List", "Sequence", "Iterable", "Iterator", "Collection"}
_MAPPINGS = {"dict", "Dict", "Mapping", "MutableMapping"}
#: The types that a parameter without an annotation is tried with, by how the body uses it.
_USES = {
    "{0}\\.(split|[lr]?strip|lower|upper|replace|startswith|endswith|encode|r?partition)\\b": "str",
    "{0}\\.(items|keys|values|get)\\(": "dict[str, int]",
    "{0}\\.(year|month|weekday|isoformat)\\b": "datetime",
    "(?<![.\\w]){0}\\(": "Callable",
    "{0} ([<>]=?|-|\\*|//?) |\\d [-+*/<>=]+ {0}\\b|{0} == \\d|(range|abs|int)\\({0}\\b": "int",
    " in {0}\\b|(len|iter|list|sorted|sum|enumerate|zip)\\({0}\\b|{0}\\[": "list[int] | str",
}


class DirectCall(NamedTuple):
    #: The statements that make the object, if any, and then the call.
    lines: list[str]
    is_guess: bool


class Caller:
    """Writes calls of the functions in one file. ``others`` are files that may call them."""

    def __init__(self, source: Source, others: Sequence[Source] = ()) -> None:
        self._source, self._has_guessed = source, False
        nodes = (node for file in (source, *others) for node in ast.walk(file.tree))
        self._calls = [node for node in nodes if isinstance(node, ast.Call)]

    def calls(self, qualname: str, receiver: str = "") -> Iterator[DirectCall]:
        """Yield a few calls. A method is called on ``receiver``, or else on a new object."""
        *classes, name = qualname.split(".")
        nodes = [n for n in self._source.functions.get(qualname, []) if role(n) == "main"]
        owner, marks = (
            ".".join(classes),
            " ".join(map(ast.unparse, nodes[0].decorator_list if nodes else ())),
        )
        is_new = name in ("__init__", "__new__", "__post_init__")
        is_bound = bool(classes) and not (is_new or re.search("staticmethod|classmethod", marks))
        for number in range(3 if nodes else 0):
            self._has_guessed, lines, subject = False, [], receiver or owner
            if is_new or (is_bound and not receiver):
                subject = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", classes[-1]).lower().strip("_")
                subject = subject if subject.isidentifier() and subject != classes[-1] else "it"
                if not (made := self._instances(owner, 2)):
                    return
                lines.append(f"{subject} = {made[number % len(made)]}")
            skip = bool(classes) and "staticmethod" not in marks
            arguments = self._arguments(nodes[0], skip, number, 2)
            if not is_new and arguments is not None:
                lines.append(_call(nodes[0], subject, arguments, "property" in marks))
            if arguments is not None and all(lines):
                yield DirectCall(lines, self._has_guessed)

    def keywords(self, qualname: str) -> dict[str, list[str]]:
        """Return each optional parameter, with values other than its default."""
        found = {}
        for node in self._source.functions.get(qualname, [])[-1:]:
            arguments = {arg.arg: arg for arg in (*node.args.args, *node.args.kwonlyargs)}
            for name, default in parameter_defaults(node.args):
                if name in arguments and not name.startswith("_"):
                    known = [type(v).__name__ for v in literal(default) if v is not None]
                    values = _VALUES.get("".join(known)) or self._values(arguments[name], node, 0)
                    # Where nothing hints at a type, the default is the more lifelike.
                    values = [
                        *_compared_with(name, node),
                        *(values if {*values} != {*_BLIND} else ()),
                    ]
                    found[name] = [v for v in dict.fromkeys(values) if v != ast.unparse(default)][
                        :3
                    ]
        return found

    def _arguments(self, node: Function, skip: bool, number: int, depth: int) -> list[str] | None:
        positional = [*node.args.posonlyargs, *node.args.args][skip:]
        optional, found = dict(parameter_defaults(node.args)), []
        for place, arg in enumerate([*positional, *node.args.kwonlyargs]):
            if arg.arg not in optional:
                values = self._passed(node.name, place, arg.arg) or self._values(arg, node, depth)
                if not values:
                    return None
                # Guesses of one type go together, and known values differ from each other.
                value = values[(number + (0 if self._has_guessed else place)) % len(values)]
                found.append(value if arg in positional else f"{arg.arg}={value}")
        return found or (["1", "2"] if node.args.vararg and number else [])

    def _passed(self, function: str, place: int, name: str) -> list[str]:
        """Return the literals that callers pass there."""
        found = []
        for call in self._calls:
            if function in (getattr(call.func, "id", ""), getattr(call.func, "attr", "")):
                found += call.args[place : place + 1]
                found += [keyword.value for keyword in call.keywords if keyword.arg == name]
        return list(dict.fromkeys(ast.unparse(node) for node in found if literal(node)))

    def _values(self, arg: ast.arg, function: Function, depth: int) -> list[str]:
        if arg.annotation and ast.unparse(arg.annotation) not in ("Any", "object"):
            return self._of_type(arg.annotation, depth)
        self._has_guessed, body = True, "\n".join(map(ast.unparse, function.body))
        kinds = (kind for use, kind in _USES.items() if re.search(use.format(arg.arg), body))
        if kind := next(kinds, None):
            return self._of_type(ast.Constant(kind), depth)
        return _BLIND[::-1] if arg.arg.endswith("s") else _BLIND

    def _of_type(self, node: ast.expr, depth: int) -> list[str]:
        inner = getattr(node, "slice", None)
        parts = list(getattr(inner, "elts", [inner] if inner else []))
        name = ast.unparse(node.value if isinstance(node, ast.Subscript) else node)
        name = name.rpartition(".")[2]
        match node:
            case ast.Constant(str(text)):
                return self._of_type(inside, depth) if (inside := parsing.expression(text)) else []
            case ast.BinOp(left, ast.BitOr(), right):
                name, parts = "Union", [left, right]
        if name == "Literal":
            return [ast.unparse(part) for part in parts if literal(part)]
        kinds = [self._of_type(part, depth) for part in parts if literal(part) != [...]]
        if name in ("Union", "Optional", "Annotated"):
            kinds = kinds[:1] if name == "Annotated" else kinds + [["None"]] * (name == "Optional")
            return [value for turn in itertools.zip_longest(*kinds) for value in turn if value]
        items = kinds[0] if kinds else _VALUES["int"]
        if name in _MAPPINGS:
            keys, values = kinds if len(kinds) == 2 else (_VALUES["str"], _VALUES["int"])
            pairs = zip(keys, values or _VALUES["int"], strict=False)
            return [f"{{{', '.join(f'{key}: {value}' for key, value in pairs)}}}"]
        if name.lower() == "tuple" and all(kinds):
            fields = [kind[0] for kind in kinds] if kinds[1:] else items
            return [f"({', '.join(fields)},)"]
        if items and (name in _SEQUENCES or name.lower() in ("set", "frozenset")):
            return [("[{}]" if name in _SEQUENCES else "{{{}}}").format(", ".join(items[:3]))]
        return _VALUES.get(name) or self._instances(name, depth - 1)

    def _instances(self, name: str, depth: int) -> list[str]:
        """Return expressions that make an object of one of the file's classes."""
        classes = self._source.scopes(name.split(".")) if depth > 0 else []
        if not (classes and isinstance(node := classes[-1], ast.ClassDef)):
            return []
        if any("Enum" in ast.unparse(base) for base in node.bases):
            members = names.bound(*(s for s in node.body if isinstance(s, ast.Assign)))
            return [f"{name}.{member}" for member in sorted(members)]
        calls = (c for c in self._calls if ast.unparse(c.func).rpartition(".")[2] == node.name)
        made = [
            ast.unparse(ast.Call(ast.Name(name), call.args, call.keywords))
            for call in calls
            if all(literal(value) for value in (*call.args, *(k.value for k in call.keywords)))
        ]
        for init in self._source.definitions([*name.split("."), "__init__"])[-1:]:
            lists = (self._arguments(init, True, number, depth) for number in range(3))
            return made + [f"{name}({', '.join(words)})" for words in lists if words is not None]
        fields = [s for s in node.body if isinstance(s, ast.AnnAssign) and not s.value]
        values = {ast.unparse(s.target): self._of_type(s.annotation, depth) for s in fields}
        words = ", ".join(f"{field}={options[0]}" for field, options in values.items() if options)
        return made + ([f"{name}({words})"] if all(values.values()) else [])


def _compared_with(name: str, function: Function) -> Iterator[str]:
    for node in (node for node in ast.walk(function) if isinstance(node, ast.Compare)):
        if getattr(node.left, "id", "") == name:
            others = getattr(node.comparators[0], "elts", node.comparators)
            yield from (ast.unparse(other) for other in others if literal(other))


def _call(node: Function, subject: str, arguments: Sequence[str], is_property: bool) -> str:
    """Write the call as a caller would, or return nothing if no caller makes it."""
    if subject and node.name.startswith("__") and node.name != "__call__":
        template = _OPERATORS.get(node.name[2:-2], "")
        return (
            template.format(subject, *arguments)
            if template.count("{") == len(arguments) + 1
            else ""
        )
    callee = subject if node.name == "__call__" else f"{subject}.{node.name}".lstrip(".")
    text = callee if is_property else f"{callee}({', '.join(arguments)})"
    return f"asyncio.run({text})" if isinstance(node, ast.AsyncFunctionDef) else text
