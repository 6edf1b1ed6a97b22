"""Recording, replaying and gathering, which have to agree with each other."""

import asyncio
import json
import signal
import subprocess
import sys
import textwrap
import types

import pytest

from pytest_aces.core.matrix import Call, Value
from pytest_aces.execution.values import calls
from pytest_aces.execution.values.inputs import dump, load
from pytest_aces.execution.values.record import CALLS_PER_TEST, Recorder
from pytest_aces.execution.values.replay import UNSTABLE, replay

needs_alarm = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="replay needs SIGALRM")


@pytest.fixture
def module_of(monkeypatch):
    def make(source):
        module = types.ModuleType("subject")
        monkeypatch.setitem(sys.modules, "subject", module)
        exec(textwrap.dedent(source), vars(module))
        return module

    return make


def record(module, qualname, action):
    recorder = Recorder()
    assert recorder.wrap(vars(module), qualname)
    action(module)
    return json.loads(json.dumps(recorder.take()))


KINDS = """
    import functools

    def total(n): return n and n + total(n - 1)
    def push(items, *, item): items.append(item)
    def invert(n): return 1 / n
    async def later(n): return n + 1
    @functools.lru_cache
    def cached(n): return -n
    def countdown(n):
        if n:
            yield n
            yield from countdown(n - 1)
    async def ticks(n):
        for i in range(n):
            yield i

    class Box:
        def __init__(self, size): self.size = size
        def grow(self, by): self.size += by
        @property
        def double(self): return 2 * self.size
        @functools.cached_property
        def half(self): return self.size / 2
        @staticmethod
        def fits(size): return size < 3
        @classmethod
        def unit(cls): return cls(1)
        def __secret(self): return 7

    class Tag:
        def __repr__(self): return "tag"
"""


def fail_to_invert(module):
    with pytest.raises(ZeroDivisionError):
        module.invert(0)


async def drain(source):
    return [item async for item in source]


@needs_alarm
@pytest.mark.parametrize(
    "qualname, action, call, value",
    [
        ("total", lambda m: m.total(3), "total(3)", "6"),
        ("push", lambda m: m.push([], item=2), "push([], item=2)", "None (argument left as [2])"),
        ("invert", fail_to_invert, "invert(0)", "ZeroDivisionError"),
        ("later", lambda m: asyncio.run(m.later(1)), "later(1)", "2"),
        ("cached", lambda m: (m.cached.cache_clear(), m.cached(1)), "cached(1)", "-1"),
        ("countdown", lambda m: list(m.countdown(2)), "countdown(2)", "iter([2, 1])"),
        ("ticks", lambda m: asyncio.run(drain(m.ticks(2))), "ticks(2)", "iter([0, 1])"),
        (
            "Box.grow",
            lambda m: m.Box(1).grow(2),
            "Box.grow(Box(size=1), 2)",
            "None (argument left as Box(size=3))",
        ),
        ("Box.double", lambda m: m.Box(2).double, "Box.double(Box(size=2))", "4"),
        ("Box.half", lambda m: m.Box(1).half, "Box.half(Box(size=1))", "0.5"),
        ("Box.fits", lambda m: m.Box(1).fits(2), "Box.fits(2)", "True"),
        ("Box.unit", lambda m: m.Box.unit(), "Box.unit(<class 'subject.Box'>)", "Box(size=1)"),
        ("Box.__secret", lambda m: m.Box(1)._Box__secret(), "Box.__secret(Box(size=1))", "7"),
        ("Tag.__repr__", lambda m: repr(m.Tag()), "Tag.__repr__(tag)", "'tag'"),
    ],
)
def test_replay_gives_the_recorded_value(module_of, qualname, action, call, value):
    (made,) = record(module_of(KINDS), qualname, action)
    assert (made["text"], made["value"]["text"]) == (call, value)
    assert replay(module_of(KINDS), qualname, [made["input"]], 30) == [made["value"]]


def test_built_in_data_comes_back_as_it_was():
    args = [(1, [2.5, None]), {("k",): {b"x"}}, frozenset("a"), '{"sealed":', float("inf"), True]
    assert repr(load(dump(args, {"n": 1}))) == repr((args, {"n": 1}))


def test_arguments_that_cannot_be_rebuilt_are_left_untouched(module_of):
    module = module_of("def first(items): return next(iter(items))")
    cycle = [1]
    cycle.append(cycle)
    arguments = [(n for n in [1]), cycle, [1] * 10**5]
    records = record(module, "first", lambda m: [m.first(a) for a in arguments])
    assert [(r["replayable"], r["value"]["text"]) for r in records] == [(False, "1")] * 3


def test_a_test_that_loops_gives_a_bounded_number_of_records(module_of):
    records = record(module_of(KINDS), "cached", lambda m: list(map(m.cached, range(999))))
    assert len(records) == CALLS_PER_TEST


def test_a_missing_target_has_no_values(module_of):
    assert not Recorder().wrap(vars(module_of(KINDS)), "Box.absent")
    assert replay(module_of(KINDS), "absent", [dump([1], {})], 1) == [None]


@needs_alarm
@pytest.mark.parametrize("handler", ["ValueError", "BaseException"])
def test_a_hang_costs_only_its_own_value(module_of, handler):
    module = module_of(f"""
        def wait(n):
            try:
                while n == 1: pass
            except {handler}: pass
            return n
    """)
    values = replay(module, "wait", [dump([n], {}) for n in range(3)], 1)
    assert [value and value["text"] for value in values] == ["0", None, "2"]


@needs_alarm
def test_an_exit_is_a_value_and_so_is_an_endless_iterator(module_of):
    module = module_of(
        "import itertools, sys\ndef f(n): return itertools.count() if n else sys.exit()"
    )
    exits, counts = replay(module, "f", [dump([0], {}), dump([1], {})], 30)
    assert exits["text"] == "SystemExit"
    assert counts["text"].startswith("iter([0, 1, 2")


@needs_alarm
def test_values_that_change_between_calls_are_not_told_apart(module_of):
    module = module_of("import random\ndef f(n): return n and random.random()")
    steady, unsteady = replay(module, "f", [dump([0], {}), dump([1], {})], 30)
    assert (steady["text"], unsteady) == ("0", UNSTABLE)


def test_each_test_has_a_turn_before_any_has_two():
    def records(*inputs):
        return [{"input": text, "replayable": text != "x"} for text in inputs]

    assert calls.to_replay([records("b", "c", "d"), records("x", "a", "b")], 3) == ["a", "b", "c"]


def test_gather_links_calls_to_tests_and_drops_rubbish():
    one, two, three = (dump([n], {}) for n in (1, 2, 3))
    data, value = {"key": "k", "text": "t", "raised": False}, Value("k", "t")
    rows = [{one: data, two: data, three: None, "rubbish": data}, {one: data}]
    assert calls.gather("f", [[one], [], [one, three]], rows) == (
        Call("f(1)", (0, 2), (value, value)),
        Call("f(2)", (), (value, None)),
    )


def test_workers_import_nothing_heavy():
    code = (
        "import sys, pytest_aces.execution.values.record, pytest_aces.execution.values.replay\n"
        "print({'numpy', 'pytest', 'asyncio'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
