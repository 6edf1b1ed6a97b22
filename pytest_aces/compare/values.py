"""Where patches behave differently, on what the tests and the issue do, and on variations."""

from __future__ import annotations

import ast
import builtins
import dataclasses
import itertools
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from pytest_aces.check.pairing import Tests
from pytest_aces.compare.examination import Examination
from pytest_aces.compare.patch_tests import PatchTest
from pytest_aces.core.matrix import CURRENT, REMOVED, Call, Matrix, Value
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source import names
from pytest_aces.core.source.excerpts import tests_in
from pytest_aces.core.source.modules import module_name
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.values.describe import key_of
from pytest_aces.execution.values.literals import expression, literal
from pytest_aces.witnesses import sketches
from pytest_aces.witnesses.bench import Bench, Group
from pytest_aces.witnesses.contrasts import Claim, Contrast, Steady
from pytest_aces.witnesses.shrinking import shrunk
from pytest_aces.witnesses.sketches import Frame, Sketch
from pytest_aces.witnesses.sources import Sources
from pytest_aces.witnesses.variations import Aim, constants_in, in_turn, varied
from pytest_aces.witnesses.watching import RESULT, TEST
from pytest_aces.witnesses.wording import subject_of

_MOST_FUNCTIONS = 3
#: A project is large from so many modules of its own.
_LARGE_FROM = 50
#: Each patch runs sketches of so many steps in all, in a small project and in a large one.
_STEPS, _STEPS_IF_LARGE = 300, 60
#: To set up fixtures counts as so many steps.
_SET_UP = 10
#: Of the patches' constants, and of one sketch's variations.
_MOST_CONSTANTS, _MOST_VARIATIONS = 10, 40
#: From here on, a difference lies in the calls on a mock, which are not the caller's concern.
_UNSEEN_FROM = 4


class Witnesses:
    def __init__(self, engine: Engine, disk: Tests, patches: Sequence[Examination]) -> None:
        self._engine, self._disk, self._patches = engine, disk, patches
        self._sources = Sources(engine, disk.report, disk.reader, may_vary=True)
        self.is_large = self._sources.is_application or len(disk.report.imported) >= _LARGE_FROM
        #: The column that each sketch of a test stands for.
        self._columns: dict[Sketch, str] = {}

    def calls(
        self,
        matrix: Matrix,
        rows: Mapping[str, Overlay],
        tests: Sequence[PatchTest],
        texts: Sequence[str],
    ) -> tuple[Call, ...]:
        """Return what tells some of these rows apart. ``texts`` may have code in them."""
        if not (group := self._group(tests, texts)).sketches:
            return ()

        def watched(code: Overlay) -> dict[Sketch, Steady]:
            return Bench(self._engine.on(code), self._disk.version | code).watch([group], {})[0]

        overlays = list(dict.fromkeys(rows.values()))
        by_overlay = dict(zip(overlays, self._engine.map(watched, overlays), strict=True))
        seen = {row: by_overlay[code] for row, code in rows.items()}
        numbers = {column.id: j for j, column in enumerate(matrix.columns)}
        found: dict[str, Call] = {}
        for sketch in group.sketches:
            sides = {row: own[sketch] for row, own in seen.items() if sketch in own}
            column = numbers.get(self._columns.get(sketch, ""))
            for contrast in _contrasts(sketch, sides):
                text = _subject(contrast)
                values = (_value(contrast, sides, row.name) for row in matrix.rows)
                call = found.get(text) or Call(text, (), tuple(values))
                columns = {*call.columns, *([] if column is None else [column])}
                found[text] = Call(text, tuple(sorted(columns)), call.values)
        return tuple(found.values())

    def _group(self, tests: Sequence[PatchTest], texts: Sequence[str]) -> Group:
        """Return the sketches: first what is about the task, then what is about the code."""
        suite, sources = self._disk.report, self._sources
        constants = list(Counter(self._constants()))[:_MOST_CONSTANTS]
        targets = changed_most(self._disk, self._patches)
        reaching = {t: [n for n in suite.tests if t.id in suite.seen(n).functions] for t in targets}
        for found in reaching.values():
            found.sort(key=lambda test: len(self._disk.reader.of(test)))
        groups = [sources.group(t, reaching[t], constants) for t in targets if t.qualname]
        first = targets[0] if targets else Target("patches.py", "")
        frame = sources.frame(first, reaching.get(first, []))

        told = [
            s for text in texts for code in _examples(text) for s in sketches.of_code(code, frame)
        ]
        for source in filter(None, (self._disk.version.source(t.path) for t in targets)):
            told = [sources.imported(sketch, source) for sketch in told]
        told = [self._with_package(sketch, first.path) for sketch in told]
        for test in tests:
            for sketch in self._of_test(test, frame):
                self._columns.setdefault(sketch, test.column().id)
        told += self._columns
        near = (itertools.islice(varied(s, Aim(constants)), _MOST_VARIATIONS) for s in told)
        others = list(in_turn(group.sketches for group in groups))
        self._columns |= {s: s.origin for s in others if s.origin and not s.varied}

        room = _STEPS_IF_LARGE if self.is_large else _STEPS
        chosen: dict[Sketch, None] = {}
        for sketch in (*told, *in_turn([in_turn(near), others])):
            cost = len(sketch.steps) + _SET_UP * sketch.needs_set_up
            if sketch not in chosen and cost <= room:
                room -= cost
                chosen[sketch] = None
        return Group(list(chosen), (), {s for g in groups for s in g.costly}, is_brief=True)

    def _with_package(self, sketch: Sketch, path: str) -> Sketch:
        """Import what an issue takes for granted: the package, and the names at its top."""
        top = module_name(self._engine.root, path).partition(".")[0]
        home, nodes = self._disk.version.source(sketch.frame.path), [s.node for s in sketch.steps]
        known = names.bound(*nodes, *(home.tree.body if home else ())).union(dir(builtins))
        lacking = sorted(names.needed(*nodes) - known)
        lines = (f"import {n}" if n == top else f"from {top} import {n}" for n in lacking)
        return dataclasses.replace(sketch, imports=(*lines, *sketch.imports))

    def _of_test(self, test: PatchTest, frame: Frame) -> list[Sketch]:
        """Return the sketch of a patch's test, with the imports and helpers of its file."""
        reader = test.author.tests.reader
        if not ((own := reader.own(test.id)) and (source := reader.source(own.path))):
            return []
        tests = set(tests_in(source.tree))
        rest = [node for node in source.tree.body if tests.isdisjoint(ast.walk(node))]
        home = Frame(own.path) if own.path in self._disk.report.files else frame
        return sketches.of_code([*rest, own.node], home)

    def _constants(self) -> Iterator[object]:
        for patch in self._patches:
            for path, lines in patch.code.lines.items():
                if source := patch.change.now.source(path):
                    nodes = (n for n in ast.walk(source.tree) if isinstance(n, ast.Constant))
                    yield from constants_in(*(node for node in nodes if node.lineno in lines))


def changed_most(disk: Tests, patches: Sequence[Examination]) -> list[Target]:
    """Return the old functions that most patches alter. If there are none, their files."""
    functions = Counter(f for patch in patches for f in sorted(patch.code.altered))
    files = Counter(path for patch in patches for path in sorted(patch.code.lines))
    targets = [Target.from_id(function) for function, _ in functions.most_common()]
    targets = targets or [Target(path, "") for path, _ in files.most_common()]
    return [target for target in targets if disk.version.source(target.path)][:_MOST_FUNCTIONS]


def _examples(text: str) -> Iterator[list[ast.stmt]]:
    """Yield each block of code in a text, after the earlier statements that bind its names."""
    earlier: list[ast.stmt] = []
    for block in sketches.code_in(text):
        code = list(block)
        for node in reversed(earlier):
            if names.bound(node) & names.needed(*code) - names.bound(*code):
                code.insert(0, node)
        earlier += block
        yield code


def _contrasts(sketch: Sketch, sides: Mapping[str, Steady]) -> Iterator[Contrast]:
    """Yield the first difference between each two kinds of row."""
    kinds: list[Steady] = []
    for side in sides.values():
        if all(side.first != kind.first for kind in kinds):
            found = (kind.contrast(side.first, is_real=True) for kind in kinds)
            yield from (c for c in found if c and c.remoteness < _UNSEEN_FROM)
            kinds.append(side)
    # A rival may rightly lack a name, but a patch that adds or removes one has done something.
    for kind in kinds if CURRENT in sides else ():
        steps = enumerate(zip(sides[CURRENT].first, kind.first, strict=False))
        apart = ((step, old, new) for step, ((old, _), (new, _)) in steps if old != new)
        for step, old, new in itertools.islice(apart, 1):
            if (error := old or new) and error[1] == TEST and not (old and new):
                yield Contrast(sketch, step, Claim(error=error[0]), Claim(RESULT), {})


def _subject(contrast: Contrast) -> str:
    subject = subject_of(contrast, shrunk(contrast, is_costly=True)[0])
    return subject if contrast.ours.relation == "==" else f"{contrast.ours.text} in {subject}"


def _value(contrast: Contrast, sides: Mapping[str, Steady], row: str) -> Value | None:
    """Return what a row gives at the place of the contrast."""
    if not (side := sides.get(row)) or len(side.first) <= contrast.step:
        return None
    ours, theirs = contrast.ours, contrast.theirs
    (error, looks), is_about_error = side.first[contrast.step], ours.error != theirs.error
    is_lacking = bool(error and error[1] == TEST and row != CURRENT)
    before = sides[CURRENT].first[contrast.step :] if CURRENT in sides else []
    if is_lacking and (not before or before[0][0]):
        return None
    if error and (is_about_error or error[0] != ours.error):
        name = error[0].partition(":")[2].rpartition(".")[2]
        return Value(REMOVED if is_lacking else f"raise {name}", name, raised=True)
    text = looks.get(RESULT if is_about_error else ours.look)
    if is_about_error and (not text or text[0] == "<" or not side.is_steady(contrast.step, RESULT)):
        return Value("no error", "no error")
    values = literal(expression(text or ""))
    if ours.relation != "==":
        piece = literal(expression(ours.text))[0]
        values = [piece in value for value in values if type(value) is type(piece)]
        text = repr(values[0]) if values else None
    elif not side.is_steady(contrast.step, RESULT if is_about_error else ours.look):
        return None
    return None if text is None else Value((values and key_of(values[0])) or text, text[:200])
