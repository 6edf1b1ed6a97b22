"""Run sketches, or the tests that were written from them, on one version and on its rivals."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.adding_tests import with_tests
from pytest_aces.core.source.forgiving import with_forgiving_imports
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.versions import Version
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Selection, Suite, Swap, Turn
from pytest_aces.witnesses import watching
from pytest_aces.witnesses.contrasts import Sighting, Steady
from pytest_aces.witnesses.sketches import Sketch
from pytest_aces.witnesses.variations import Aim
from pytest_aces.witnesses.writer import definition

#: For one sketch, and for a costly one.
_SECONDS, _COSTLY_SECONDS = 2, 8
_WATCHING = f"__import__({watching.__name__!r}, fromlist=['_'])"


@dataclass(frozen=True)
class Rival:
    """Another version of the code."""

    overlay: Overlay
    #: The same as one function's body, where that can take its turn in our version's process.
    swap: Swap | None = None
    #: Whether somebody meant it, so that what it does counts as much as what ours does.
    is_real: bool = False
    #: With ``swap``: the lines that a sketch has to run on our version to meet the difference.
    lines: Sequence[int] = ()


class Group(NamedTuple):
    """The sketches about one function."""

    sketches: Sequence[Sketch]
    #: The names of methods that take nothing and give something, which are called at the end.
    methods: Sequence[str] = ()
    #: Those of the sketches that take long to run.
    costly: Collection[Sketch] = ()
    #: Whether the function seems to use a set, whose order may show in a value.
    has_sets: bool = True
    #: The function's file, and its first and last line.
    span: tuple[str, int, int] = ("", 0, 0)
    #: What further variations should move towards, if there may be any.
    aim: Aim | None = None
    #: Whether an object is judged by its type and any text of its own, and not by its attributes.
    is_brief: bool = False


class Added(NamedTuple):
    """Tests that were put into their files."""

    chosen: Selection
    ids: list[str]


class Bench:
    """``version`` is ours. It has the files of tests, and is what the engine runs."""

    def __init__(self, engine: Engine, version: Version) -> None:
        self.engine, self.version = engine, version

    def home(self, path: str) -> Source:
        return self.version.source(path) or Source.from_text("", path)

    def add(self, tests: Sequence[tuple[str, str]]) -> Added:
        """Put each suggestion into its file, in an overlay."""
        by_file, files, ids = defaultdict(list), {}, [""] * len(tests)
        for number, (path, _) in enumerate(tests):
            by_file[path].append(number)
        for path, numbers in by_file.items():
            files[path], names = with_tests(self.home(path), [tests[n][1] for n in numbers])
            for number, name in zip(numbers, names, strict=True):
                ids[number] = f"{path}::{name}"
        suite = Suite(sorted(files), is_forced=True)
        return Added(Selection(suite, Overlay(files), exact=False), ids)

    def on(self, rival: Rival, chosen: Selection, parts: Sequence[Sequence[str]]) -> Report:
        """Run tests on a rival in a process of its own. It may lack names that their file has.

        Each part has a turn, so that a test which hangs costs only its own part.
        """
        paths = sorted({test.partition("::")[0] for tests in parts for test in tests})
        lenient = with_forgiving_imports(self.version | chosen.overlay, paths)
        # A doctest's file, or a module that holds its own tests, may be the rival's too.
        overlay = rival.overlay | lenient.only(lambda path: path not in rival.overlay.files)
        chosen = Selection(Suite(paths, is_forced=True), overlay, exact=False)
        return joined(self.engine.in_turns(chosen, [Turn(tests) for tests in parts if tests]))

    def watch(
        self, groups: Sequence[Group], wanted: Mapping[Rival, Collection[Sketch]]
    ) -> tuple[dict[Sketch, Steady], dict[Rival, dict[Sketch, Sighting]]]:
        """Return what the sketches give on our version, and on each rival those wanted of it."""
        sketches = list(dict.fromkeys(sketch for group in groups for sketch in group.sketches))
        stubs = _stubs(groups, {sketch: number for number, sketch in enumerate(sketches)})
        chosen, ids = self.add([(stub.sketches[0].frame.path, stub.text) for stub in stubs])

        def parts_of(wished: Collection[Sketch]) -> list[list[str]]:
            parts, own = defaultdict(list), set(wished)
            for test, stub in zip(ids, stubs, strict=True):
                if not own.isdisjoint(stub.sketches):
                    parts[stub.group].append(test)
            return list(parts.values())

        def read(report: Report) -> dict[Sketch, Sighting]:
            return {sketches[number]: seen for number, (seen, _) in report.sightings.items()}

        every, swapped = parts_of(sketches), [rival for rival in wanted if rival.swap]
        apart, turns = [rival for rival in wanted if not rival.swap], list(map(Turn, every))
        for number, rival in enumerate(swapped):
            tests = list(itertools.chain(*parts_of(wanted[rival])))
            variant = " ".join(map(str, [f"rival-{number}", *rival.lines]))
            turns.append(Turn(tests, variant, swap=rival.swap, only_watches=True))
        turns += [Turn(tests, "later", seed=1, is_later=True) for tests in every]

        def run(rival: Rival | None) -> list[Report]:
            if rival:
                return [self.on(rival, chosen, parts_of(wanted[rival]))]
            return self.engine.in_turns(chosen, turns)

        own, *others = self.engine.map(run, [None, *apart])
        start, stop = len(every), len(every) + len(swapped)
        first, later = joined(own[:start]), read(joined(own[stop:]))
        steady = {
            sketch: Steady(sketch, seen, later[sketch], lines)
            for number, (seen, lines) in first.sightings.items()
            if (sketch := sketches[number]) in later
        }
        reports = itertools.chain(own[start:stop], *others)
        return steady, dict(zip([*swapped, *apart], map(read, reports), strict=True))


def joined(turns: Iterable[Report]) -> Report:
    whole = Report()
    for turn in turns:
        whole.extend(turn)
        whole.sightings |= turn.sightings
    return whole


class _Stub(NamedTuple):
    """A test that runs some sketches of one group."""

    group: int
    sketches: list[Sketch]
    text: str


def _stubs(groups: Iterable[Group], numbers: Mapping[Sketch, int]) -> list[_Stub]:
    """Return the tests that run the sketches. Those that need no fixtures share one."""
    stubs, done = list[_Stub](), set[Sketch]()
    for label, group in enumerate(groups):
        shared = defaultdict(list)
        for sketch in itertools.filterfalse(done.__contains__, group.sketches):
            done.add(sketch)
            is_alone = sketch.needs_set_up or sketch in group.costly
            shared[sketch if is_alone else sketch.frame].append(sketch)
        for some in shared.values():
            frame, seconds = some[0].frame, _COSTLY_SECONDS if some[0] in group.costly else _SECONDS
            orders = [(numbers[s], s.imports, [step[:2] for step in s.steps]) for s in some]
            call = f"await {_WATCHING}.watch_async" if frame.is_async else f"{_WATCHING}.watch"
            how = tuple(group.methods), seconds, label, group.span, group.is_brief
            data = ascii(ascii((orders, *how)))
            line = f"{call}(globals(), dict(locals()), *eval({data}))"
            stubs.append(_Stub(label, some, definition(frame, f"test_aces_{len(stubs)}", [line])))
    return stubs
