import pickle
from fractions import Fraction

import pytest

from pytest_aces.execution.values.calls import gather
from pytest_aces.execution.values.inputs import dump, load
from pytest_aces.execution.values.probes import vary

INPUTS = [
    dump([[3, 1, 2], "to be", (1, "a")], {"scale": 0.5, "tags": {"x", "y"}}),
    dump([[10, 7], "or not to", (4, "b")], {"scale": 2.0, "tags": {"z"}}),
]


def test_probes_are_new_and_depend_only_on_the_seed_and_the_set_of_inputs():
    probes = vary(INPUTS, 1, 50)
    assert len(set(probes) - set(INPUTS)) == 50
    assert probes == vary(INPUTS[::-1] * 2, 1, 50) != vary(INPUTS, 2, 50)


@pytest.mark.parametrize("seed", range(5))
def test_probes_keep_the_shape_and_sign_of_what_was_seen(seed):
    for probe in vary(INPUTS, seed, 100):
        (numbers, text, pair), named = load(probe)
        assert numbers
        assert all(type(n) is int and n > 0 for n in numbers)
        assert set(text) <= set("to be or not")
        assert list(map(type, pair)) == [int, str]
        assert named["scale"] > 0
        assert named["tags"] <= {"x", "y", "z"}


@pytest.mark.parametrize("inputs", [[], [dump([], {})], [dump([None], {})], ["rubbish", "[1]"]])
def test_nothing_to_vary(inputs):
    assert vary(inputs, 0, 10) == []


def test_a_small_domain_runs_out():
    assert vary([dump([True], {})], 0, 10) == [dump([False], {})]


def test_extreme_numbers_can_be_varied():
    assert vary([dump([n], {}) for n in (float("nan"), float("inf"), 1e308, 10**400)], 0, 10)


def test_the_main_process_never_unpickles(monkeypatch):
    original = dump([Fraction(1, 2), 5], {})
    monkeypatch.setattr(pickle, "loads", lambda data: pytest.fail("unpickled"))
    (probe,) = vary([original], 0, 1)
    (call,) = gather("f", [], [{probe: {"key": "", "text": "", "raised": False}}])
    assert call.text.startswith("f(Fraction(1, 2), ")
