"""What a colleague would read beside a target: its callers, its docs, and its tests.

Nothing here comes from the target's body, apart from the messages that tests expect of it.
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from pytest_aces.core.source import project
from pytest_aces.core.source.python_file import Function, Source, header, is_docstring
from pytest_aces.core.source.target_file import TargetFile
from pytest_aces.core.source.versions import Version
from pytest_aces.core.wording import shortened
from pytest_aces.generation.definitions import lines_of

_MOST_EACH, _MOST_CALLS, _MOST_LINES, _LONGEST_PARAGRAPH = 3, 8, 15, 500
_EXPECTS_WORDS = re.compile(r"match=|Regex\(|\.match\(|\.value\b|\.exception\b|\.message\b")
_ABOUT_ERRORS = re.compile(r"(?i)raises|warns|except ")
_PROSE = re.compile(r"\w\w\W* \W*\w\w")


@dataclass
class Test:
    __test__ = False

    source: Source
    node: Function
    is_failing: bool = False

    @property
    def text(self) -> str:
        return "\n".join(lines_of(self.source, self.node))


@dataclass
class Usage:
    """Each list is in order of use to a reader."""

    #: Tests that fail on the code on disk.
    failing: list[str] = field(default_factory=list)
    #: Checks on the wording of an error, and the target's messages that they are about.
    expected: list[str] = field(default_factory=list)
    calls: list[str] = field(default_factory=list)
    docs: list[str] = field(default_factory=list)
    callers: list[str] = field(default_factory=list)
    #: One short test, as the project writes them.
    style: str = ""

    @classmethod
    def of(cls, file: TargetFile, tests: Sequence[Test] = (), calls: Sequence[str] = ()) -> Usage:
        """Gather the usage. ``tests`` are the anchors, and ``calls`` what the passing ones get."""
        name = file.target.parts[-1]
        name = file.target.parts[0] if name in ("__init__", "__new__") else name
        short = [test for test in tests if test.text.count("\n") < _MOST_LINES]
        # A model's tests could not use the fixtures of another file.
        plain = [t for t in short if name in t.text and not t.is_failing and _stands_alone(t.node)]
        return cls(
            [test.text for test in short if test.is_failing][:_MOST_EACH],
            list(dict.fromkeys([*_messages(file, tests), *_checks_of_wording(tests)]))[
                :_MOST_CALLS
            ],
            list(calls[:_MOST_CALLS]),
            list(dict.fromkeys(_docs(file, name)))[:_MOST_EACH],
            list(dict.fromkeys(_callers(file, name)))[:_MOST_EACH],
            min((test.text for test in plain), key=len, default=""),
        )

    @property
    def says_anything(self) -> bool:
        return bool(self.failing or self.calls or self.docs or self.callers)

    def sections(self) -> Iterator[tuple[str, list[str], bool]]:
        """Yield each heading, its items, and whether they are code."""
        yield "These tests of it fail today, and must pass:", self.failing, True
        yield "The project's tests expect these errors, word for word:", self.expected, True
        yield "In the project's passing tests, it does this today:", self.calls, False
        yield "The project's documentation says:", self.docs, False
        yield "It is called like this:", self.callers, True


def _stands_alone(test: Function) -> bool:
    marks = " ".join(map(ast.unparse, test.decorator_list))
    return all(arg.arg == "self" or arg.arg in marks for arg in test.args.args)


def _checks_of_wording(tests: Sequence[Test]) -> Iterator[str]:
    for test in (test for test in tests if _ABOUT_ERRORS.search(test.text)):
        for node in (node for node in ast.walk(test.node) if isinstance(node, ast.stmt)):
            is_check = isinstance(node, ast.With | ast.Assert | ast.Expr)
            if is_check and _EXPECTS_WORDS.search(" ".join(map(ast.unparse, header(node)))):
                yield "\n".join(ast.unparse(node).split("\n")[:_MOST_EACH])


def _messages(file: TargetFile, tests: Sequence[Test]) -> Iterator[str]:
    """Find the messages that tests expect.

    A test may match a few words, or have them in a table.
    """
    wanted = {
        text.strip("^$")
        for test in tests
        if _ABOUT_ERRORS.search(test.text)
        for text in _strings(test.node)
        if _PROSE.search(text)
    }
    for statement in ast.walk(file.source.implementation(file.target)):
        if isinstance(statement, ast.Raise | ast.Assign | ast.Expr) and not is_docstring(statement):
            pieces = [text for text in _strings(statement) if _PROSE.search(text)]
            if any(piece in text or text in piece for piece in pieces for text in wanted):
                yield ast.unparse(statement)


def _strings(node: ast.AST) -> list[str]:
    constants = (child.value for child in ast.walk(node) if isinstance(child, ast.Constant))
    return [value for value in constants if isinstance(value, str)]


def _docs(file: TargetFile, name: str) -> Iterator[str]:
    """Yield paragraphs that name it as code. Those of a changelog are about how it once was."""
    mention = re.compile(rf"`[~.\w]*(?<!\w){re.escape(name)}(\(.*\))?`|(?<!\w){re.escape(name)}\(")
    version = Version(file.root)
    for path in project.own_files(file.root):
        is_history = re.search(r"(?i)change|history|news|release|whatsnew", path.name)
        if path.suffix.lower() in (".md", ".rst") and not is_history:
            text = (version.read(path.relative_to(file.root).as_posix()) or b"").decode(
                errors="replace"
            )
            for paragraph in re.split(r"\n\s*\n", text.replace("\r", "")):
                # A page may quote the very body that a prompt must not show.
                if mention.search(paragraph) and f"def {name}" not in paragraph:
                    yield shortened(paragraph.strip(), _LONGEST_PARAGRAPH)


def _callers(file: TargetFile, name: str) -> Iterator[str]:
    """Find its callers, in its own file first. Another file must name its module or its class."""
    version, target = Version(file.root), file.target
    paths = (path.relative_to(file.root).as_posix() for path in project.own_files(file.root))
    owner = target.parts[0] if len(target.parts) > 1 else "import"
    for path in dict.fromkeys([target.path, *(p for p in paths if p.endswith(".py"))]):
        text = (version.read(path) or b"").decode(errors="replace")
        is_near = path == target.path or (owner in text and f"def {name}(" not in text)
        if is_near and f"{name}(" in text and not project.is_test_side(path):
            source = version.source(path)
            for qualname, nodes in source.functions.items() if source else ():
                if (path, qualname) != (target.path, ".".join(target.parts)):
                    lines = list(_calling_lines(nodes[-1], name, is_method=owner != "import"))
                    yield from [f"# In {qualname}, in {path}:\n{lines[0]}"] if lines else []


def _calling_lines(function: Function, name: str, *, is_method: bool) -> Iterator[str]:
    dot = r"\." if is_method and name[0].islower() else r"(?<!\w)"
    for node in (node for node in ast.walk(function) if isinstance(node, ast.stmt)):
        own = " ".join(map(ast.unparse, header(node)))
        if node is not function and re.search(rf"{dot}{re.escape(name)}\(", own):
            yield shortened(ast.unparse(node).partition("\n")[0], 200)
