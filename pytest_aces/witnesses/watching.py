"""Run sketches inside a test, and send what each step gave. ``bench`` writes those tests."""

from __future__ import annotations

import ast
import contextlib
import dis
import inspect
import io
import itertools
import os
import re
import sys
import threading
import warnings
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Iterator, Sequence
from types import FrameType
from typing import Any

from pytest_aces.core.source.project import is_test_side
from pytest_aces.execution.values.target import ITEMS_TAKEN, is_lazy
from pytest_aces.execution.values.timer import OutOfTime, Timer
from pytest_aces.witnesses.looks import Looking

#: The names under which a step's result, its error, its output and its warnings are looked at.
RESULT, CAUGHT, OUTPUT, WARNED = "__result__", "caught.value", "capsys.readouterr().out", "warns"
#: Who raised an error: the project with a ``raise``, the project by accident, or the test itself.
MEANT, CRASH, TEST = "meant", "crash", "test"
#: After this many sketches of one group have overrun in one turn, the others are left.
_MOST_HANGS = 3
_hangs = Counter[tuple[str, int]]()
#: By group and sketch, the lines that it ran in the first turn.
_lines: dict[int, dict[int, set[int]]] = defaultdict(dict)

#: A sketch's number, its imports, and its steps as texts and depths.
Order = tuple[int, Sequence[str], Sequence[tuple[str, int]]]


def watch(*arguments: Any) -> None:
    """Run ``watch_async`` where nothing waits."""
    with contextlib.suppress(StopIteration):
        watch_async(*arguments).send(None)


async def watch_async(
    names: dict[str, Any],
    given: dict[str, Any],
    orders: Sequence[Order],
    methods: Sequence[str],
    seconds: float,
    group: int,
    span: tuple[str, int, int],
    is_brief: bool,
) -> None:
    """Send a ``sighting`` for each sketch: the error and the looks of each of its steps.

    ``names`` and ``given`` are the test's globals and fixtures. ``methods`` are safe to call.
    With each goes which lines of ``span`` it ran, unless the turn has a variant. A rival's variant
    is its name and then lines, and a sketch that has run none of those is left out.
    """
    monitor = vars(sys)["aces_monitor"]
    watcher, key = _Watcher(monitor, methods, is_brief), (monitor.plan.variant, group)
    # Code that runs in an older thread, or in another process, leaves no lines at all.
    wanted = set(map(int, key[0].split()[1:])) if any(_lines[group].values()) else set()
    with Timer(0.05) as timer:
        for number, imports, steps in orders:
            if _hangs[key] == _MOST_HANGS:
                return
            if wanted and wanted.isdisjoint(_lines[group].get(number, wanted)):
                continue
            with timer.limit(seconds), _tracing(span if span[0] and not key[0] else None) as lines:
                seen = await watcher.run(names | given, set(given), imports, steps)
                if not timer.has_expired:
                    monitor.send("sighting", (number, (seen, sorted(lines))))
                _lines[group].update({} if key[0] else {number: lines})
            _hangs[key] += timer.has_expired


class _Watcher:
    def __init__(self, monitor: Any, methods: Sequence[str], is_brief: bool) -> None:
        self._monitor, self._methods, plan = monitor, methods, monitor.plan
        self._looking = Looking(self._is_code, plan.folder, is_brief)
        #: A value with one of these in it would be another in the user's own run.
        self._local = [
            plan.root,
            plan.project,
            plan.folder,
            *itertools.chain(*plan.stand_ins.values()),
        ]

    async def run(
        self,
        scope: dict[str, Any],
        given: set[str],
        imports: Sequence[str],
        steps: Sequence[tuple[str, int]],
    ) -> list[object]:
        for line in imports:
            with contextlib.suppress(Exception):
                exec(line, scope)
        seen: list[object] = []
        subjects = dict.fromkeys(sorted(given - {"self", "request", "monkeypatch"}))
        blocks: list[contextlib.AsyncExitStack] = []
        try:
            for place, (text, depth) in enumerate(steps):
                await _leave(blocks, depth)
                tree = ast.parse(f"{text} pass" if text.endswith(":") else text)
                own = dict.fromkeys(_stored(tree))
                error, looks = await self._step(tree, scope, blocks)
                subjects |= own | dict.fromkeys(re.findall(r"\bself\.[a-z]\w*(?![\w(])", text))
                words, is_last = {*re.findall(r"(?:self\.)?\w+", text)}, place + 1 == len(steps)
                for name in subjects:
                    if is_last or name in words:
                        looks |= self._look(name, scope, is_result=name in own)
                for name in subjects if is_last else ():
                    with _quietly():
                        looks |= self._looking.through(name, eval(name, scope), self._methods)
                shown = {k: v for k, v in looks.items() if not any(x in v for x in self._local)}
                seen.append((error, shown))
        finally:
            await _leave(blocks, 0)
        return seen

    async def _step(
        self, tree: ast.Module, scope: dict[str, Any], blocks: list[contextlib.AsyncExitStack]
    ) -> tuple[tuple[str, str] | None, dict[str, str]]:
        error, result, node = None, [], tree.body[0]
        output, real = io.StringIO(), sys.stdout
        # A block may itself redirect the output, or catch warnings.
        is_block = isinstance(node, ast.With | ast.AsyncWith)
        with contextlib.ExitStack() as stack:
            warned = [] if is_block else stack.enter_context(warnings.catch_warnings(record=True))
            if not is_block:
                warnings.simplefilter("always")
                stack.enter_context(contextlib.redirect_stdout(output))
            try:
                if isinstance(node, ast.With | ast.AsyncWith):
                    blocks.append(contextlib.AsyncExitStack())
                    await _enter(node, scope, blocks[-1])
                elif isinstance(node, ast.Expr):
                    result.append(await _settled(await _evaluated(node.value, scope)))
                else:
                    await _evaluated(tree, scope)
            except OutOfTime:
                raise
            except BaseException as raised:
                error = raised
        real.write(output.getvalue())
        ours = {
            w.category
            for w in warned or ()
            if self._monitor.is_project_code(w.filename) or w.filename == "<step>"
        }
        looks = {OUTPUT: repr(output.getvalue()), WARNED: " ".join(sorted(map(_id, ours)))}
        with _quietly():
            for name, value in result:
                looks = self._looking.at(name, value, is_result=True) | looks
            if error and self._origin(error) == MEANT:
                about = self._looking.at(CAUGHT, error, is_result=True).items()
                looks |= {name: text for name, text in about if " " not in text}
        return (_id(type(error)), self._origin(error)) if error else None, looks

    def _look(self, name: str, scope: dict[str, Any], *, is_result: bool) -> dict[str, str]:
        with _quietly():
            return self._looking.at(name, eval(name, scope), is_result=is_result)
        return {}

    def _origin(self, error: BaseException) -> str:
        origin, entry = TEST, error.__traceback__
        while entry:
            code = entry.tb_frame.f_code
            if self._is_code(code.co_filename):
                is_raise = code.co_code[entry.tb_lasti] == dis.opmap["RAISE_VARARGS"]
                origin = MEANT if is_raise else CRASH
            entry = entry.tb_next
        return origin

    def _is_code(self, path: str) -> bool:
        monitor = self._monitor
        return monitor.is_project_code(path) and not is_test_side(monitor.relative(path))


async def _evaluated(node: ast.expr | ast.Module, scope: dict[str, Any]) -> Any:
    tree, mode = (node, "exec") if isinstance(node, ast.Module) else (ast.Expression(node), "eval")
    code = compile(tree, "<step>", mode, ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    value = eval(code, scope)
    return await value if code.co_flags & inspect.CO_COROUTINE else value


async def _settled(value: Any) -> tuple[str, object]:
    """Draw the items of a result that is lazy, and name it as a test would have to."""
    if not is_lazy(value) or isinstance(value, AsyncIterator):
        return RESULT, value
    items = list(itertools.islice(value, ITEMS_TAKEN))
    return (f"list({RESULT})", items) if len(items) < ITEMS_TAKEN else (RESULT, value)


async def _enter(
    node: ast.With | ast.AsyncWith, scope: dict[str, Any], block: contextlib.AsyncExitStack
) -> None:
    for item in node.items:
        manager = await _evaluated(item.context_expr, scope)
        if isinstance(node, ast.AsyncWith):
            scope[RESULT] = await block.enter_async_context(manager)
        else:
            scope[RESULT] = block.enter_context(manager)
        if item.optional_vars:
            exec(f"{ast.unparse(item.optional_vars)} = {RESULT}", scope)


async def _leave(blocks: list[contextlib.AsyncExitStack], depth: int) -> None:
    while len(blocks) > depth:
        with contextlib.suppress(Exception):
            await blocks.pop().aclose()


@contextlib.contextmanager
def _tracing(span: tuple[str, int, int] | None) -> Iterator[set[int]]:
    lines: set[int] = set()
    if not span:
        yield lines
        return
    path, first, last = os.sep + span[0].replace("/", os.sep), *span[1:]

    def on_line(frame: FrameType, event: str, value: object) -> Any:
        lines.add(frame.f_lineno)
        return on_line

    def on_call(frame: FrameType, event: str, value: object) -> Any:
        code = frame.f_code
        is_inside = first <= code.co_firstlineno <= last and code.co_filename.endswith(path)
        return on_line if is_inside and code.co_flags & inspect.CO_OPTIMIZED else None

    before = sys.gettrace()
    threading.settrace(on_call)
    sys.settrace(on_call)
    try:
        yield lines
    finally:
        sys.settrace(before)
        threading.settrace(before)


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    with contextlib.suppress(Exception), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _stored(tree: ast.Module) -> Iterator[str]:
    node = tree.body[0]
    targets = [*getattr(node, "targets", ()), getattr(node, "target", None)]
    targets += [item.optional_vars for item in getattr(node, "items", ())]
    for target in (child for one in targets if one for child in ast.walk(one)):
        if isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store):
            yield target.id


def _id(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"
