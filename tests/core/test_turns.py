"""Mutants that take turns in one process have the outcomes that editing the file gives."""

import random
import subprocess
import sys

import pytest

from pytest_aces.check.mutants import mutants_at, sites
from pytest_aces.core.source.python_file import Source
from pytest_aces.execution.worker.swapping import swapped

CODE = """\
from __future__ import annotations
import functools

class Base:
    def size(self): return 1

class Box(Base):
    __extra = 2

    @property
    def twice(self):
        return 2 * self.size()

    def size(self):
        def inner(n: Unknown):
            return n + self.__extra
        return inner(super().size())

if True:
    @functools.singledispatch
    def halve(n):
        return n // 2 if n > 3 else n - 1

def results():
    return Box().twice, halve(9), halve(3)
"""


def outcome(function):
    try:
        return function()
    except Exception as error:
        return type(error)


@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_another_body_does_what_another_file_does(tmp_path, newline):
    def results_of(text):
        exec(compile(text, str(tmp_path / "m.py"), "exec"), names := {})
        return names["results"]

    source = Source.from_text(CODE.replace("\n", newline), "m.py")
    live = results_of(source.text)
    mutants = [m for site in sites(source) for m in mutants_at(site) if m.swap]
    tried = 0
    for mutant in mutants:
        with swapped(mutant.swap, str(tmp_path)) as is_swapped:
            found = outcome(live)
        tried += is_swapped
        assert not is_swapped or found == outcome(results_of(mutant.data)), mutant.diff
        assert live() == (6, 4, 2)
    assert tried >= len(mutants) - 2 > 12


STATEFUL = """
    import functools
    LOG, TABLE = [], {}

    def record(n):
        LOG.append(n + 1)
        return len(LOG) > 0

    def lookup(n):
        if n not in TABLE:
            TABLE[n] = n * 3
        return TABLE[n]

    @functools.cache
    def cached(n):
        return scale(n) + 1

    def scale(n):
        return n * 2 if n > 0 else 0

    def count_down(n):
        while n > 0:
            n -= 1
        return n
"""
TESTS = [
    "assert record(1) and LOG == [2]",
    "assert lookup(2) == 6",
    "assert cached(2) == 5",
    "assert scale(3) > 0",
    "assert count_down(3) == 0",
]


def test_state_caches_and_hangs_change_no_outcome(project):
    bodies = random.Random(0).sample(TESTS, len(TESTS))
    tests = "from lib import *\n" + "".join(f"def test_{n}(): {b}\n" for n, b in enumerate(bodies))
    project.write({"lib.py": STATEFUL, "test_it.py": tests})
    counts = project.judge("--aces-mutate=lib.py").report["mutants"]
    source = Source.read(project.root, "lib.py")
    mutants = [mutant for site in sites(source) for mutant in mutants_at(site)]
    alarm = "__import__('signal').setitimer(1, 0.3)"
    scripts = ("\n".join([alarm, mutant.data.decode(), *bodies]) for mutant in mutants)
    runs = (subprocess.run([sys.executable, "-Sc", one], capture_output=True) for one in scripts)
    assert (counts["tried"], counts["caught"]) == (
        len(mutants),
        sum(bool(r.returncode) for r in runs),
    )
