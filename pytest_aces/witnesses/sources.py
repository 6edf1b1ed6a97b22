"""Choose the sketches for one function: the project's tests, direct calls, and both varied.

How many there are follows from the files alone, so that any machine finds the same.
"""

from __future__ import annotations

import ast
import functools
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source import names, parsing
from pytest_aces.core.source.modules import module_name
from pytest_aces.core.source.parts_of_tests import TestParts
from pytest_aces.core.source.python_file import Function, Source, role
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import quick_selection
from pytest_aces.execution.values import calls, inputs
from pytest_aces.witnesses import sketches
from pytest_aces.witnesses.bench import Group
from pytest_aces.witnesses.direct_calls import STANDARD_IMPORTS, Caller
from pytest_aces.witnesses.sketches import Frame, Sketch, Step
from pytest_aces.witnesses.variations import Aim, constants_in, in_turn, varied, varied_twice

#: For one function: its sketches, those of them that are costly, and the tests to start from.
MOST_SKETCHES, _MOST_COSTLY, _MOST_TESTS = 60, 6, 4
#: For all functions together: the costly sketches, and the functions whose calls are recorded.
_ALL_COSTLY, _ALL_RECORDED = 24, 3
#: With this many modules loaded a project has a framework, and its fixtures are probably slow.
_MODULES_OF_AN_APPLICATION = 800
#: A sketch counts once more for each so many functions that its test runs.
_FUNCTIONS_FOR_A_SKETCH = 10
#: A test that runs this many of an application's functions is probably slow.
_BROAD = 25
_SLOW = re.compile(r"sleep\(|range\(\d{4}|\d\s*\*\*\s*\d|Thread|subprocess")
_SETS = re.compile(r"set\(|\bhash\(|\{[^:{}\n]*(,| for )[^:{}\n]*\}")


class Sources:
    def __init__(self, engine: Engine, suite: Report, parts: TestParts, *, may_vary: bool) -> None:
        """Without ``may_vary``, the project's tests are only looked at more closely."""
        self._engine, self._suite, self._parts, self._may_vary = engine, suite, parts, may_vary
        self.is_application = suite.conditions.loaded >= _MODULES_OF_AN_APPLICATION
        self._costly_left, self._recordings_left = _ALL_COSTLY, _ALL_RECORDED
        self._module = functools.cache(lambda path: module_name(engine.root, path))

    def group(self, target: Target, tests: Sequence[str], constants: Sequence[object]) -> Group:
        """Return sketches that reach the target, the most lifelike first.

        ``tests`` are those that run it, the likeliest first. ``constants`` are what to aim at.
        """
        source = self._parts.source(target.path)
        assert source
        plain = self._of_tests(tests)
        found: Iterable[Sketch] = plain
        aim = None
        if self._may_vary:
            frame, entrances = self.frame(target, tests), _entrances(source, target.qualname)
            caller = Caller(source, list(filter(None, [self._parts.source(frame.path)])))
            aim = Aim(constants, {_called_as(name): caller.keywords(name) for name in entrances})
            direct = [*self._recorded(source, target, plain, tests, frame)]
            direct += self._direct(source, entrances, caller, frame, plain)
            once = list(
                itertools.islice(
                    in_turn(varied(s, aim, self._own(s)) for s in (*plain, *direct)),
                    MOST_SKETCHES * 2,
                )
            )
            cheap = [sketch for sketch in once if not self.is_costly(sketch)]
            share = MOST_SKETCHES * 2 // 3
            twice = varied_twice(cheap[:share], aim, MOST_SKETCHES)
            found = itertools.chain(plain, direct, once[:share], in_turn([twice, once[share:]]))
        chosen, costly, weight = dict[Sketch, None](), set[Sketch](), 0
        room = max(min(_MOST_COSTLY, self._costly_left), 1)
        for sketch in (sketch for sketch in found if sketch not in chosen):
            if (is_costly := self.is_costly(sketch)) and len(costly) < room:
                chosen[sketch] = None
                costly.add(sketch)
            elif not is_costly and weight < MOST_SKETCHES:
                chosen[sketch] = None
                breadth = len(self._suite.seen(sketch.origin).functions) if sketch.origin else 0
                weight += 1 + breadth // _FUNCTIONS_FOR_A_SKETCH
        self._costly_left -= len(costly)
        nodes = source.definitions(target.parts)
        has_sets = _SETS.search(" ".join(map(source.text_of, nodes)) or source.text)
        lines = [index + 1 for node in nodes for index in source.span(node)] or [0]
        span = target.path, min(lines), max(lines)
        return Group(list(chosen), _readers(source), costly, bool(has_sets), span, aim)

    def frame(self, target: Target, tests: Sequence[str]) -> Frame:
        """Return where a test of the target belongs that needs no fixtures."""
        stem = PurePosixPath(target.path.removesuffix("/__init__.py")).stem.strip("_")
        own, known = (
            [path for test in some if (path := NodeId.parse(test).path) and self._holds_tests(path)]
            for some in (tests, [*self._suite.tests, *self._engine.plain])
        )
        named = (
            p for p in (*own, *known) if PurePosixPath(p).stem in (f"test_{stem}", f"{stem}_test")
        )
        folders = Counter(PurePosixPath(path).parent for path in known)
        folder = max(folders, key=folders.__getitem__, default=PurePosixPath())
        path = next(itertools.chain(named, own), (folder / f"test_{stem}.py").as_posix())
        home = self._parts.source(path)
        if not home or any(name.startswith("test") for name in home.functions):
            return Frame(path)
        # In a file with only unittest's classes, one with nothing to set up will do.
        classes = (node for node in reversed(home.tree.body) if isinstance(node, ast.ClassDef))
        plain = (
            c
            for c in classes
            if list(map(ast.unparse, c.bases)) in (["unittest.TestCase"], ["TestCase"])
        )
        holder = next((c for c in plain if "setUp" not in names.bound(*c.body)), None)
        return Frame(path, (holder.name,), is_unittest=True) if holder else Frame(path)

    def imported(self, sketch: Sketch, source: Source) -> Sketch:
        """Return the sketch with imports of the source's names, as its file of tests has them."""
        nodes, home = [step.node for step in sketch.steps], self._parts.source(sketch.frame.path)
        given = names.bound(*nodes, *parsing.parse("\n".join(sketch.imports)).body)
        module, lines, steps = self._module(source.name), list(sketch.imports), sketch.steps
        alias = _alias_of(module, home) if home else None
        known = names.bound(*home.tree.body) if home else set()
        for name in sorted(names.needed(*nodes) - given - known):
            if name in STANDARD_IMPORTS:
                lines.append(STANDARD_IMPORTS[name])
            elif own := sketches.imports_for(source, [name]):
                lines += [line for line in own if not line.startswith("from .")] or [
                    f"from {module} import {name}"
                ]
            elif name in names.bound(*source.tree.body) and alias:
                pattern = re.compile(rf"(?<![\w.'\"]){name}(?=[(.])")
                steps = tuple(
                    s._replace(text=pattern.sub(f"{alias}.{name}", s.text)) for s in steps
                )
            elif name in names.bound(*source.tree.body):
                lines.append(f"from {module} import {name}")
        return Sketch(sketch.frame, steps, tuple(lines), sketch.origin, is_guess=sketch.is_guess)

    def is_costly(self, sketch: Sketch) -> bool:
        seen = self._suite.seen(sketch.origin)
        # Without fixtures, what ran elsewhere ran in a process that the test started.
        has_child = sketch.origin and seen.elsewhere and not sketch.needs_set_up
        if has_child or any(_SLOW.search(step.text) for step in sketch.steps):
            return True
        has_set_up = sketch.needs_set_up and (
            sketch.frame.classes or {*sketch.frame.parameters} - sketches.INERT_FIXTURES
        )
        return self.is_application and bool(
            has_set_up or (sketch.origin and len(seen.functions) > _BROAD)
        )

    def _holds_tests(self, path: str) -> bool:
        return path.endswith(".py") and self._parts.is_test_side(path)

    def _of_tests(self, tests: Sequence[str]) -> list[Sketch]:
        """Return the sketches of a few tests, with one case of each before any has a second."""
        by_function: dict[str, list[str]] = {}
        for test in tests:
            if (place := self._suite.tests.get(test)) and place.definitions:
                by_function.setdefault(place.definitions[0], []).append(test)
        some = itertools.islice(in_turn(by_function.values()), 3 * _MOST_TESTS)
        made = (sketches.of_test(self._parts, t, self._suite.tests[t].parameters) for t in some)
        found = list(dict.fromkeys(filter(None, made)))[:_MOST_TESTS]
        costly = list(filter(self.is_costly, found))
        return [sketch for sketch in found if sketch not in costly[2:]]

    def _own(self, sketch: Sketch) -> list[object]:
        node = self._parts.function(sketch.origin) if sketch.origin else None
        return constants_in(*(node.body if node else [step.node for step in sketch.steps]))[:6]

    def _direct(
        self,
        source: Source,
        entrances: Sequence[str],
        caller: Caller,
        frame: Frame,
        plain: Sequence[Sketch],
    ) -> list[Sketch]:
        found: list[Sketch] = []
        for name in entrances:
            *classes, _ = name.split(".")
            owners = [*source.functions[name][-1:], *(source.scopes(classes) if classes else ())]
            for owner in owners[: 1 if plain else 2]:
                for code in sketches.code_in(ast.get_docstring(owner) or ""):
                    found += sketches.of_code(code, frame)
            # The tests have built an object of the class already.
            for sketch in plain[:2] if classes else ():
                receiver = _receiver(sketch, source, name.rpartition(".")[0])
                for call in itertools.islice(caller.calls(name, receiver), bool(receiver)):
                    steps = [*sketch.steps, Step(call.lines[-1], sketch.steps[-1].depth)]
                    found.append(
                        Sketch(
                            sketch.frame,
                            tuple(steps),
                            sketch.imports,
                            sketch.origin,
                            is_guess=call.is_guess,
                        )
                    )
            if not any(
                _called_as(name) + "(" in s.text
                for p in plain
                for s in p.steps
                if not self.is_costly(p)
            ):
                for lines, is_guess in caller.calls(name):
                    found.append(Sketch(frame, tuple(map(Step, lines)), is_guess=is_guess))
        return list(dict.fromkeys(self.imported(sketch, source) for sketch in found))[:6]

    def _recorded(
        self,
        source: Source,
        target: Target,
        plain: Sequence[Sketch],
        tests: Sequence[str],
        frame: Frame,
    ) -> Iterator[Sketch]:
        """Yield calls with the arguments that a public function gets deep inside the tests."""
        name = target.qualname
        is_named = any(f"{name}(" in step.text for sketch in plain for step in sketch.steps)
        is_public = name.isidentifier() and name[0] != "_"
        if is_named or not (is_public and tests and self._recordings_left) or self.is_application:
            return
        self._recordings_left -= 1
        chosen = quick_selection(self._suite, set(tests[:_MOST_TESTS]))
        report = self._engine.calls(chosen, target, source.data)
        seen = calls.to_replay((report.seen(test).calls for test in tests), 20)
        for args, kwargs in map(inputs.load, list(filter(inputs.is_plain, seen))[:3]):
            words = ", ".join([*map(repr, args), *(f"{k}={v!r}" for k, v in kwargs.items())])
            if len(words) < 200 and not isinstance(
                source.implementation(target), ast.AsyncFunctionDef
            ):
                yield self.imported(Sketch(frame, (Step(f"{name}({words})"),)), source)


def _entrances(source: Source, qualname: str) -> list[str]:
    """Return the function if it is public, or else public ones of its file that lead to it."""
    found, inner = [], [qualname] if qualname else []
    for name in inner:
        word = name.rpartition(".")[2]
        if not any(part.startswith("_") and not part.endswith("__") for part in name.split(".")):
            found.append(name)
            continue
        pattern = re.compile(rf"\b{re.escape(word)}\b")
        users = (
            n for n, nodes in source.functions.items() if pattern.search(source.text_of(nodes[-1]))
        )
        inner += [user for user in users if user not in inner]
    return [name for name in found if name in source.functions][:3]


def _called_as(qualname: str) -> str:
    *classes, name = qualname.split(".")
    return classes[-1] if classes and name in ("__init__", "__new__", "__post_init__") else name


def _receiver(sketch: Sketch, source: Source, owner: str) -> str:
    """Return the variable of a sketch that seems to hold an object of this class."""
    methods = [n.rpartition(".")[2] for n in source.functions if n.rpartition(".")[0] == owner]
    text = "\n".join(step.text for step in sketch.steps)
    made = re.search(rf"(?m)^(\w+) = [\w.]*{re.escape(owner.rpartition('.')[2])}\(", text)
    used = re.search(rf"(?<![\w.)])((?:self\.)?[a-z]\w*)\.({'|'.join(methods)})\(", text)
    return found[1] if (found := made or used) and found[1] != "self" else ""


def _readers(source: Source) -> list[str]:
    """Return the names of the file's public methods that take nothing and return something."""

    def is_reader(node: Function) -> bool:
        takes = len(node.args.args) - len(node.args.defaults)
        gives = any(isinstance(n, ast.Return | ast.Yield) and n.value for n in ast.walk(node))
        return takes == 1 and gives and isinstance(node, ast.FunctionDef) and role(node) == "main"

    found = (nodes[-1] for name, nodes in source.functions.items() if "." in name)
    return sorted({node.name for node in found if node.name[0] != "_" and is_reader(node)})


def _alias_of(module: str, home: Source) -> str | None:
    """Return the name by which a file of tests knows the module as a whole."""
    for node in home.tree.body:
        for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
            if f"{getattr(node, 'module', None) or ''}.{alias.name}".lstrip(".") == module:
                return alias.asname or alias.name
    return None
