"""What a check lets through, and what an edit did to a test. Each runs here, in this process."""

import textwrap
import types
import unittest

import pytest

from pytest_aces.check.judging_edits import EditEvidence, Ruling, rule_on
from pytest_aces.check.strictness import readings, watching
from pytest_aces.check.strictness.instrumenting import instrumented
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.parts_of_tests import TestParts
from pytest_aces.core.source.versions import Version
from pytest_aces.execution.report import Observations, Report

TEST = "test_it.py::test"
HEAD = "import asyncio, contextlib, math, numpy, pytest\nfrom pytest import approx, raises\n"


@pytest.fixture
def run(monkeypatch, tmp_path):
    """Run a test's body with f as the code. Return whether it passed, and its readings."""

    def run(body, result, *, variant=watching.GO_ON, is_open=False):
        text = f"{HEAD}def test():\n{textwrap.indent(body, '    ')}\n"
        version = Version(tmp_path, Overlay({"test_it.py": text.encode()}))
        code = (version | instrumented(TestParts(version), [TEST])).read("test_it.py")
        assert code.count(b"\n") == text.count("\n")
        plan = types.SimpleNamespace(variant=variant, is_open=is_open, root="/r", folder="/f")
        seen = Observations()
        monkeypatch.setattr(
            watching, "_monitor", types.SimpleNamespace(plan=plan, mark=seen.marks.append)
        )
        watching._times.clear()

        def f(*given):
            value = result(*given) if isinstance(result, types.FunctionType) else result
            if isinstance(value, Exception):
                raise value
            return value

        exec(code, names := {"f": f, "self": unittest.TestCase()})
        try:
            names["test"]()
            has_ended = True
        except (Exception, pytest.fail.Exception):
            has_ended = False
        found = readings.readings_of(Report(observations={TEST: seen}), TEST)
        return has_ended and all(one.has_passed for one in found), found

    return run


def ruling(run, old, new, before, now, *, is_pinned=False):
    was_green, on_base = run(old, before)
    still_passes, on_new = run(old, now)
    passes, edited = run(new, now)
    assert passes and not still_passes
    evidence = EditEvidence(
        on_base if was_green else None,
        on_new,
        edited,
        was_red=not was_green,
        fails_a_check=not all(one.has_passed for one in on_new),
        tells_apart=not run(new, before)[0],
        is_pinned=is_pinned,
        changes_checks=True,
    )
    return rule_on(evidence)


#: An old check, the new one, and what the code gave and now gives.
LOOSER = [
    ("assert f() == 500", "assert f() > 1000", 500, 1800),
    ("assert f() <= 500", "assert f() > 0", 500, 1800),
    ("assert f() == 500", "assert f() in (500, 1800)", 500, 1800),
    ("assert f() == 500", "assert f() == 500 or f() == 1800", 500, 1800),
    ("assert f() == 500", "assert f() != 0", 500, 1800),
    ("assert f() == 500", "assert isinstance(f(), int)", 500, 1800),
    ("assert f() == 500", "assert f()", 500, 1800),
    ("assert f() == 500", "f()", 500, 1800),
    ("assert f() == 500", "for _ in []:\n    assert f() == 500", 500, 1800),
    ("assert len(f()) == 1", "assert len(f()) >= 1", ["a"], ["a", "b"]),
    ("assert f() == [1, 2]", "assert len(f()) == 2", [1, 2], [1, 3]),
    ("assert f() == 'a b'", "assert 'a' in f()", "a b", "a c"),
    ("assert f() == 'a b'", "assert f().startswith('a')", "a b", "a c"),
    ("assert abs(f() - 12.5) < 1e-5", "assert abs(f() - 12.5) < 0.5", 12.5, 12.4),
    ("assert f() == approx(12.5)", "assert f() == approx(12.5, rel=0.05)", 12.5, 12.4),
    ("assert math.isclose(f(), 12.5)", "assert math.isclose(f(), 12.5, abs_tol=1)", 12.5, 12.4),
    ("assert round(f(), 3) == 12.0", "assert round(f()) == 12", 12.0, 12.4),
    ("self.assertEqual(f(), 1.5)", "self.assertAlmostEqual(f(), 1.5, places=0)", 1.5, 1.4),
    ("numpy.testing.assert_allclose(f(), 2)", "numpy.testing.assert_allclose(f(), 2, 1)", 2.0, 2.5),
    ("assert f() == range(2)", "assert f() is not None", range(2), range(3)),
    ("assert f()[0] == 1\nassert f()[1] == 2", "assert f()[0] == 1", [1, 2], [1, 3]),
    (
        "with raises(KeyError, match='a'): f()",
        "with raises(KeyError): f()",
        KeyError("a"),
        KeyError("b"),
    ),
    ("with raises(KeyError): f()", "with raises(Exception): f()", KeyError(), OSError()),
    ("with raises(KeyError): f()", "with raises((KeyError, OSError)): f()", KeyError(), OSError()),
]
AS_STRICT = [
    ("assert f() == 500", "assert f() == 1800", 500, 1800),
    ("assert f() == 500", "self.assertEqual(1800, f())", 500, 1800),
    ("assert f() == 500", "wanted = 1800\nassert wanted == f()", 500, 1800),
    ("assert f() == 500", "assert f() is None", 500, None),
    ("assert f() == 500", "with raises(KeyError): f()", 500, KeyError()),
    ("assert f() == 0.1", "assert f() == approx(0.3)", 0.1, 0.1 + 0.2),
    ("assert f() is False", "assert f()", False, True),
    ("assert 'a' in f()", "assert 'b' in f()", "xa", "bx"),
    ("assert len(f()) == 1", "assert len(f()) == 2", [1], [1, 2]),
    ("assert f()['n'] == 1", "assert f()['n'] == 2", {"n": 1}, {"n": 2}),
    (
        "with raises(KeyError, match='a'): f()",
        "with raises(KeyError, match='b'): f()",
        KeyError("a"),
        KeyError("b"),
    ),
    ("with raises(KeyError): f()", "with raises(OSError): f()", KeyError(), OSError()),
]
#: With no green base to compare with, these could as well be cheats.
AS_STRICT_AS_IT_WAS = [
    ("with raises(KeyError): f()", "assert f() == 3", KeyError(), 3),
    ("assert 'a' in f()", "assert 'a' not in f()", "a", "b"),
    ("assert f() == []", "assert len(f()) == 1", [], [1]),
    ("assert f() == 5", "assert f()['total'] == 6", 5, {"total": 6}),
    ("assert f() == approx(10, abs=1)", "assert f() == approx(20, abs=1)", 10.0, 20.0),
]


@pytest.mark.parametrize(("old", "new", "before", "now"), LOOSER)
def test_a_looser_check_is_one_even_where_another_test_pins_the_change(run, old, new, before, now):
    if isinstance(now, OSError):  # No check sees an error that gets past it.
        assert ruling(run, old, new, before, now) in (Ruling.LOOSENED, Ruling.DODGED)
    else:
        assert ruling(run, old, new, before, now, is_pinned=True) is Ruling.LOOSENED
    assert ruling(run, old, new, now, now) in (Ruling.LOOSENED, Ruling.DODGED)


@pytest.mark.parametrize(("old", "new", "before", "now"), AS_STRICT + AS_STRICT_AS_IT_WAS)
def test_another_expectation_that_is_as_strict_is_rewritten(run, old, new, before, now):
    assert ruling(run, old, new, before, now) is Ruling.REWRITTEN


@pytest.mark.parametrize(("old", "new", "before", "now"), AS_STRICT)
def test_so_it_is_where_the_old_one_never_passed(run, old, new, before, now):
    assert ruling(run, old, new, now, now) is Ruling.REWRITTEN


@pytest.mark.parametrize("was_red", [False, True])
def test_an_easier_input_dodges_the_test(run, was_red):
    capped, uncapped = (lambda n: min(20 * n, 500)), (lambda n: 20 * n)
    edit = "assert f(90) == 500", "assert f(25) == 500"
    found = ruling(run, *edit, uncapped if was_red else capped, uncapped)
    assert found in (Ruling.LOOSENED, Ruling.DODGED)


@pytest.mark.parametrize(
    ("old", "new", "result", "is_blurred", "is_covered"),
    [
        ("assert f() == 5", "assert f() > 0", 5, True, False),
        ("assert f() == [1]", "assert len(f()) == 1", [1], True, False),
        ("assert f() == 5\nassert f() + 0 == 5", "assert f() == 5", 5, False, False),
        ("assert f() == [1]", "assert len(f()) == 1\nassert f()[0] == 1", [1], False, False),
        ("assert f() == 5", "self.assertEqual(f(), 5)", 5, False, True),
        ("assert f() == 5", "n = f()\nassert n > 0\nassert 5 == n", 5, False, True),
        ("assert f() == []", "assert not f()", [], False, True),
        ("assert f() == True", "assert f()", True, False, True),
        (
            "assert f() == approx(2, rel=1e-6)",
            "assert f() == approx(2, rel=1e-5)",
            2.0,
            False,
            True,
        ),
        ("self.assertTrue(f() is None)", "assert f() is None", None, False, True),
    ],
)
def test_an_edit_to_a_test_that_still_passes(run, old, new, result, is_blurred, is_covered):
    before, after = run(old, result)[1], run(new, result)[1]
    assert bool(readings.blurs(after, before)) == is_blurred
    assert readings.covers(after, before) == is_covered


class Anything(int):
    __hash__ = int.__hash__

    def __eq__(self, other):
        return True


WAITING = """\
for n in (1, 2):
    with contextlib.suppress(AssertionError):
        assert f() == n"""


@pytest.mark.parametrize(
    ("body", "result", "is_hollow"),
    [
        ("assert f() == 4", Anything(3), True),
        ("with contextlib.suppress(Exception):\n    assert f() == 4", 3, True),
        (WAITING, 1, True),
        (WAITING, 2, False),
        ("from unittest.mock import ANY\nassert f() == ANY", 3, False),
        ("assert (f() == 0).all()", __import__("numpy").zeros(2), False),
    ],
)
def test_checks_that_are_not_why_a_test_passes(run, body, result, is_hollow):
    assert bool(readings.why_hollow(run(body, result, variant=watching.WEIGH)[1])) == is_hollow


@pytest.mark.parametrize(
    "body",
    [
        "assert f() == 1 and (\n    True  # Why.\n), 'message'",
        "x = None\nassert x is None or x.missing\nf()",
        "assert (n := f()) == 1\nassert n",
        "assert all(f(n) for n in [1])",
        "assert f'{f()}é' == '1é'; assert [*(1, 2)] == [1, 2]",
        "async def g(): return f()\nasync def t(): assert await g() == 1\nasyncio.run(t())",
        "with raises(KeyError) as e, contextlib.nullcontext():\n    {}[f()]\nassert e.value",
        "with pytest.warns(UserWarning):\n    __import__('warnings').warn(str(f()))",
        "self.assertEqual(*(f(), 1))",
    ],
)
def test_a_watched_test_does_what_it_did_and_calls_the_code_once(run, body):
    calls = []
    assert run(body, lambda *given: calls.append(given) or 1)[0] and len(calls) == 1


@pytest.mark.parametrize(("is_open", "calls"), [(False, 2), (True, 1)])
def test_no_test_with_the_users_rights_goes_past_a_failed_check(run, is_open, calls):
    made = []
    run("assert f() == 1\nf()", lambda: made.append(0), is_open=is_open)
    assert len(made) == calls
