"""Sketches, variations, direct calls, looks and contrasts, without running any test."""

import ast
import collections
import dataclasses
import datetime
import decimal
import itertools
import random
import textwrap
import time
from unittest import mock

import pytest

from pytest_aces.core.source.python_file import Source
from pytest_aces.execution.worker import clock
from pytest_aces.witnesses import sketches, variations, wording
from pytest_aces.witnesses.contrasts import Steady
from pytest_aces.witnesses.direct_calls import Caller
from pytest_aces.witnesses.looks import Looking, written
from pytest_aces.witnesses.shrinking import shrunk
from pytest_aces.witnesses.sketches import Frame, Sketch
from pytest_aces.witnesses.watching import CRASH, MEANT, RESULT, TEST
from pytest_aces.witnesses.writer import written_test

HOME = Source.from_text('"quotes"\n', "test_it.py")


def sketch_of(code):
    return Sketch(Frame(HOME.name), tuple(sketches.steps_in(ast.parse(code).body)))


def texts(sketch):
    return ["  " * step.depth + step.text for step in sketch.steps]


@pytest.mark.parametrize(
    ("code", "steps"),
    [
        ("assert f(1) == 2 and not g(x)", ["f(1)", "g(x)"]),
        ("assert len(f(1)) == pytest.approx(2)", ["f(1)"]),
        ("self.assertEqual(f(1), [2])", ["f(1)"]),
        ("self.assertRaises(KeyError, f, 1, b=2)", ["f(1, b=2)"]),
        ("with pytest.raises(KeyError):\n f(1)", ["f(1)"]),
        (
            "with patch('a') as m, raises(E):\n f(1)\ng()",
            ["with patch('a') as m:", "  f(1)", "g()"],
        ),
        ("for n in [1, 2]:\n assert f(n)", ["n = 1", "f(n)"]),
        ("m.assert_called_once_with(1)\ncheck_stock(2)", ["check_stock(2)"]),
        ("assert await f(1) is None", ["await f(1)"]),
    ],
)
def test_a_sketch_keeps_what_a_test_does_and_drops_its_checks(code, steps):
    assert texts(sketch_of(code)) == steps


def test_code_is_read_from_a_docstring_and_from_the_blocks_of_an_issue():
    issue = "It fails:\r\n```python\r\nimport m\r\nprint(m.f(1))\r\n```\r\n```\r\nnot code!\r\n```"
    for text in (issue, "Halves.\n\n>>> import m\n>>> m.f(1)\n0\n"):
        (code,) = sketches.code_in(text)
        (sketch,) = sketches.of_code(code, Frame("test_it.py"))
        assert (sketch.imports, texts(sketch)) == (("import m",), ["m.f(1)"])


@pytest.mark.parametrize(
    ("code", "constants", "wanted"),
    [
        ("f(3)", [14], "f(14)"),
        ("f(3)", [0], "f(-1)"),
        ("f('a b')", [], "f('a  b')"),
        ("f('a b')", ["#"], "f('a# b')"),
        ("f('a.b c')", [], "f('a.b.x c')"),
        ("f([1, 2])", [], "f([])"),
        ("f({'a': 1})", [], "f({})"),
        ("f(x)", [], "f(x, strict=True)"),
        ("a.add(x)\na.pop()", [], "a.add(x); a.add(x); a.pop()"),
        ("a.add(x)\na.pop()", [], "a.pop(); a.add(x)"),
        ("a.add(x)\na.pop()", [], "a.pop()"),
    ],
)
def test_a_telling_variation_is_among_the_first(code, constants, wanted):
    aim = variations.Aim(constants, {"f": {"strict": ["True"]}})
    first = itertools.islice(variations.varied(sketch_of(code), aim), 25)
    assert wanted in ["; ".join(texts(sketch)) for sketch in first]


@pytest.mark.parametrize("seed", range(10))
def test_every_variation_compiles(seed):
    chance = random.Random(seed)
    values = [0, -2, 2.5, "", "it's é\n", b"\xff", [1, "a"], (1,), {"k": [None]}, True, {1}]
    a, b, c = (repr(chance.choice(values)) for _ in range(3))
    code = f"with lock:\n x = f({a}, k={b}) ** 2\n (7).bit_length()\nx.go(f'{{x}}', *[{c}])"
    aim = variations.Aim([chance.choice([5, "'", 1e308, "{}"])], {"f": {"z": ["1"]}})
    once = list(variations.varied(sketch_of(code), aim))
    found = [*once, *variations.varied_twice(once, aim, 40)]
    assert len(found) > 40 and all(step.node for sketch in found for step in sketch.steps)


MODULE = """
    class Colour(Enum):
        RED = 1

    @dataclass
    class Point:
        x: int

    class Stack:
        def __init__(self, size: int, name=""): ...
        def push(self, colour: Colour): ...
        def __getitem__(self, place: int): ...
        @classmethod
        def of(cls, at: "Point | None"): ...

    def words(text): return text.split()
    def total(prices: dict[str, float], *, when: date): ...
    async def fetch(ids: Sequence[int]): ...
    def called(unit): ...
    def needs(request: HttpRequest): ...
    called("kg")
"""


@pytest.mark.parametrize(
    ("name", "first"),
    [
        ("Stack.push", "stack = Stack(3); stack.push(Colour.RED)"),
        ("Stack.__getitem__", "stack = Stack(3); stack[3]"),
        ("Stack.__init__", "stack = Stack(3)"),
        ("Stack.of", "Stack.of(Point(x=3))"),
        ("words", "words('Ada Lovelace')"),
        ("total", "total({'Ada Lovelace': 2.5, 'report.txt': 10.0, '42': 0.1}, when=date(2023"),
        ("fetch", "asyncio.run(fetch([3, 10, 1]))"),
        ("called", "called('kg')"),
        ("needs", None),
    ],
)
def test_a_call_is_made_from_annotations_callers_and_use(name, first):
    caller = Caller(Source.from_text(textwrap.dedent(MODULE), "m.py"))
    calls = ["; ".join(call.lines) for call in caller.calls(name)]
    assert calls[0].startswith(first) if first else not calls


@dataclasses.dataclass
class Order:
    items: list
    _secret: int = 1

    @property
    def total(self):
        return decimal.Decimal("2.50")

    @property
    def broken(self):
        raise RuntimeError


def test_a_look_is_an_expression_that_gives_its_text():
    mailer = mock.Mock()
    mailer.send("Ada", urgent=True)
    scope = {"order": Order([Order([1]), collections.OrderedDict(a=1)]), "mailer": mailer}
    looking = Looking(__file__.__eq__, "/nowhere")
    looks = {k: v for name, value in scope.items() for k, v in looking.at(name, value).items()}
    assert {"str(order.total)", "order.items[0].items", "mailer.send.call_args.kwargs"} <= {*looks}
    assert not any("_secret" in look or "broken" in look for look in looks)
    for look, text in looks.items():
        assert text.startswith("<") or eval(look, scope) == eval(text)


@pytest.mark.parametrize("value", [float("nan"), 10**200, object(), [object()], iter([])])
def test_a_value_with_no_literal_is_not_written(value):
    assert written(value) is None


def gives(text):
    return [(None, {RESULT: text})]


def raises(origin):
    return [(("builtins:KeyError", origin), {})]


PAGE = "<p>A row of the page</p>" * 9 + "<input value='{}'><h1>{}</h1>"


@pytest.mark.parametrize(
    ("first", "again", "other", "is_real", "said"),
    [
        (gives("1"), gives("1"), gives("2"), False, ("gives 1", "gives 2")),
        (gives("1"), gives("1"), gives("1.0"), False, None),
        (gives("1"), gives("3"), gives("2"), False, None),
        (gives("'[hidden]'"), gives("'[hidden]'"), gives("''"), False, None),
        (gives("<A>"), gives("<A>"), gives("<B>"), True, None),
        (gives("<A>"), gives("<A>"), gives("None"), True, ("gives an object of A", "gives None")),
        (raises(MEANT), raises(MEANT), gives("2"), False, ("raises KeyError", "gives 2")),
        (raises(CRASH), raises(CRASH), gives("2"), False, None),
        (raises(CRASH), raises(CRASH), gives("2"), True, ("raises KeyError", "gives 2")),
        (gives("1"), gives("1"), raises(TEST), True, None),
        (*(gives(repr(PAGE.format(token, "Hi"))) for token in "abc"), True, None),
        (
            *(gives(repr(PAGE.format(*pair))) for pair in ("aX", "bX", "cY")),
            True,
            ("gives a text with '<h1>X'", "gives a text with '<h1>Y'"),
        ),
    ],
)
def test_only_a_steady_and_telling_difference_is_a_contrast(first, again, other, is_real, said):
    contrast = Steady(sketch_of("f(1)"), first, again).contrast(other, is_real=is_real)
    assert (contrast and wording.outcomes_of(contrast)) == said


def test_the_shortest_test_has_only_what_its_check_needs():
    sketch = sketch_of("a = A()\nb = B()\nwith quiet():\n b.go()\n a.go(1)\n a.go(-2)")
    ours, theirs = ([(None, {})] * 5 + [(None, {"a.n": text})] for text in "12")
    contrast = Steady(sketch, ours, ours).contrast(theirs, is_real=False)
    places = shrunk(contrast, is_costly=False)
    assert written_test(contrast, contrast.ours, places[0], HOME, is_costly=False).strip() == (
        "def test_go_n():\n    a = A()\n"
        "    with quiet():\n        a.go(-2)\n        assert a.n == 1"
    )
    assert {0, 2, 4, 5} in places and places[-1] == set(range(6))


def test_the_part_of_a_long_call_that_was_varied_is_shown():
    sketch = sketch_of(f"f({'x' * 200!r}, -7)")
    sketch = sketch.with_steps(sketch.steps, "-7")
    contrast = Steady(sketch, gives("1"), gives("1")).contrast(gives("2"), is_real=True)
    assert len(subject := wording.subject_of(contrast, {0})) <= 100 and subject.endswith("-7)")


def test_the_clock_is_put_forward_and_back():
    def years():
        moments = datetime.datetime.now(), datetime.datetime.now(datetime.timezone.utc)
        return [*(moment.year for moment in moments), time.gmtime(time.time()).tm_year]

    before = years()
    with clock.put_forward():
        assert all(later > then for later, then in zip(years(), before, strict=True))
    real = time.clock_gettime(time.CLOCK_REALTIME)
    assert time.time() == pytest.approx(real) == datetime.datetime.now().timestamp()
