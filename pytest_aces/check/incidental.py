"""Code where a surviving mutant tells nobody anything, such as logging and wording."""

from __future__ import annotations

import ast
import re

from pytest_aces.core.source.python_file import Source, is_docstring

_LEVELS = {"debug", "info", "warning", "warn", "error", "exception", "critical", "log", "trace"}
_TUNING = re.compile(
    r"(cache|buffer|buf|chunk|batch|pool|block)_?size|maxsize|timeout|delay|interval|backoff"
    r"|(\b|_)ttl\b|workers|stack_?level",
    re.IGNORECASE,
)
_WORDING = re.compile(
    r"(\w*_)?(msg|message|help|description|epilog|usage|metavar|doc|reason|hint)s?", re.IGNORECASE
)
_CAP = re.compile("_*MAX_|.*_LIMIT$")
_FOR_DEBUGGING = re.compile(r"_+(rich_)?repr(_\w*)?|__dir__|__del__")
#: Only one side of such a condition can run on this machine.
_SURROUNDINGS = re.compile(
    r"TYPE_CHECKING|__main__|(?<![\w.])(sys\.(version_info|platform|implementation)|os\.name"
    r"|platform\.(system|machine|release|python_\w+)\()"
    r"|\b_?(IS_)?(PY\d+\w*|PYPY|WINDOWS|WIN)\b"
)
_TYPING = re.compile(r"(\w+\.)?(TypeVar|ParamSpec|NewType|Union|Optional|Callable|Literal)\b")
_PRAGMA = re.compile(r"#\s*pragma:?\s*no\s*(cover|mutate)", re.IGNORECASE)


def is_excused(node: ast.AST, source: Source, trusted: str | None = None) -> bool:
    """Tell whether a statement or a handler has a pragma, which ``trusted`` has too if given."""
    line = source.lines[node.lineno - 1] if isinstance(node, ast.stmt | ast.ExceptHandler) else ""
    return bool(_PRAGMA.search(line)) and (trusted is None or line.strip() in trusted)


def is_incidental(node: ast.AST) -> bool:
    """Tell whether a statement or a handler is so, with all that it holds."""
    match node:
        case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
            marks = "".join(map(ast.unparse, node.decorator_list))
            is_for_debugging = bool(_FOR_DEBUGGING.fullmatch(name))
            return is_for_debugging or "abstractmethod" in marks or "overload" in marks
        case ast.If(test) if _SURROUNDINGS.search(ast.unparse(test)):
            return True
        case ast.If(_, body, orelse) | ast.For(_, _, body, orelse):
            return all(map(is_logging, body + orelse))
        case ast.ExceptHandler(type=ast.Name("ImportError" | "ModuleNotFoundError")):
            return True
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
            name = ast.unparse(target).rpartition(".")[2]
            is_of_python = name.startswith("__") and name.endswith("__")
            return is_of_python or bool(_TYPING.match(ast.unparse(value))) or is_logging(node)
        case ast.Raise(ast.Name("NotImplementedError") | ast.Call(ast.Name("NotImplementedError"))):
            return True
        case ast.Expr(ast.Call(ast.Attribute(attr="sleep") | ast.Name("sleep"))):
            return True
    inert = (ast.Pass, ast.Assert, ast.Import, ast.ImportFrom, ast.Global, ast.Nonlocal)
    return isinstance(node, (*inert, ast.AnnAssign)) or is_logging(node) or _is_prose(node)


def is_about_tuning(node: ast.stmt) -> bool:
    """Tell whether it seems to set a size, a delay or a text, by the name that it gives a value.

    Such a mutant is tried last, and is shown only with an input on which it makes a difference.
    """
    match node:
        case ast.Assign([target, *_], value) | ast.AnnAssign(target, _, ast.expr() as value):
            name = ast.unparse(target).rpartition(".")[2]
            is_round = re.fullmatch(r"10{2,}", ast.unparse(value))
            return is_tuning_or_wording(name) or bool(is_round and _CAP.match(name))
        case ast.AugAssign(ast.Name(name)):
            return is_tuning_or_wording(name)
    return False


def is_logging(node: ast.AST) -> bool:
    match node:
        case ast.Expr(ast.Call(ast.Attribute(owner, level))) if level in _LEVELS:
            return "log" in ast.unparse(owner).lower()
        case ast.Assign(value=ast.Call(ast.Attribute(attr=name) | ast.Name(name))):
            return name in ("getLogger", "get_logger")
    return False


def is_tuning_or_wording(name: str) -> bool:
    return bool(_TUNING.search(name) or _WORDING.fullmatch(name))


def is_message(call: ast.Call) -> bool:
    """Tell whether its arguments are only the wording of an error or a warning."""
    name = ast.unparse(call.func).rpartition(".")[2]
    return name in ("warn", "print", "_") or name.endswith(("Error", "Exception", "Warning"))


def _is_prose(node: ast.AST) -> bool:
    return isinstance(node, ast.stmt) and is_docstring(node)
