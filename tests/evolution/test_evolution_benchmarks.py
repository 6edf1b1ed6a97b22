"""The two benchmarks, on a problem small enough to work out by hand."""

import gzip
import importlib.util
import json
import sys
from pathlib import Path

import pytest

from pytest_aces.evolution.parameters import PRESETS, Parameters
from pytest_aces.generation.backend import ModelOptions, Reply

FOLDER = Path(__file__).parents[2] / "benchmarks" / "evolution"
#: The target is abs. Two candidates and three tests take it for the identity.
PROBLEM = {
    "id": "size",
    "function": "size",
    "stub": 'def size(x):\n    """The distance from zero."""\n',
    "candidates": ["x", "+x", "abs(x)"],
    "tests": [f"def test_it():\n    assert size(-1) == {value}\n" for value in (1, -1, -1, -1)],
    "matrix": ["0111", "0111", "1000"],
    "check": "def check(candidate):\n    assert candidate(-7) == 7\n",
    "correct": [False, False, True],
    "valid": [True, False, False, False],
}


@pytest.fixture
def script(monkeypatch):
    def load(name):
        spec = importlib.util.spec_from_file_location(name, FOLDER / f"{name}.py")
        module = importlib.util.module_from_spec(spec)
        monkeypatch.setitem(sys.modules, name, module)
        spec.loader.exec_module(module)
        return module

    return load


@pytest.fixture
def problem(script, tmp_path):
    path = tmp_path / "pool.jsonl.gz"
    path.write_bytes(gzip.compress(json.dumps(PROBLEM).encode()))
    [problem] = script("problems").read_problems(path)
    return problem


def test_the_simulation_needs_an_anchor_to_pick_the_minority(script, problem):
    simulate = script("simulate").simulate
    assert simulate(problem, 0, 0, Parameters()) == pytest.approx([1, 1, 0, 1 / 3, 1 / 3])
    assert simulate(problem, 1, 0, Parameters()) == pytest.approx([1, 1, 1, 1 / 3, 1])


def test_the_comparison_tells_the_ways_that_repair_from_those_that_do_not(
    script, problem, tmp_path, monkeypatch
):
    class OnlyRepairs:
        def complete(self, request):
            body = "abs(x)" if "assert -1 == 1" in request.prompt else "x"
            return Reply(f"```python\ndef size(x):\n    return {body}\n```", tokens=100)

    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    compare = script("compare")
    replies = compare.SharedReplies(OnlyRepairs(), ModelOptions("m", max_tokens=1400), tmp_path)
    results = list(compare.compare(problem, 1, PRESETS["small"], replies))
    assert [correct for _, correct, _ in results] == [False, True, False, True, True]
    assert all(run.tokens <= 1400 for _, _, run in results)
