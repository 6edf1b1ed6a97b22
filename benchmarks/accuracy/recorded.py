"""The quick way to a matrix: the pool's recorded cells, with values from the product's code.

This runs model-written code in forks that have time and memory limits, but no other containment.
"""

import ast
import contextlib
import json
import os
import resource
import signal
import sys
import tempfile
import traceback
import unittest
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from pools import Problem

from pytest_aces.core.matrix import Cell, Column, Matrix, Outcome, Row
from pytest_aces.execution.values import calls, probes
from pytest_aces.execution.values.literals import documented_values
from pytest_aces.execution.values.record import Recorder
from pytest_aces.execution.values.replay import replay
from pytest_aces.witnesses.recording import MAX_INPUTS, MAX_PROBES, REPLAY_SECONDS

TEST_SECONDS = 0.1
MEMORY = 4 << 30

PASSED, FAILED = Cell(Outcome.PASSED), Cell(Outcome.FAILED)
AT_FAULT = Cell(Outcome.FAILED, own_fault=True)


def observe(problem: Problem) -> Matrix:
    # As in the product, the calls are recorded on the candidate that passes most.
    passes = {
        code: row.count("1") for code, row in zip(problem.candidates, problem.matrix, strict=True)
    }
    distinct = [code for code in sorted(passes, key=lambda c: -passes[c]) if _compiles(code)]
    _import_libraries(problem)
    runs = (_in_fork(10, _record, problem, code) for code in distinct)
    records, faults = next(filter(None, runs), ([], [False] * len(problem.tests)))

    inputs = calls.to_replay(records, MAX_INPUTS)
    documented = documented_values(_docstring(problem), problem.function)
    inputs = list(dict.fromkeys([*documented, *inputs, *probes.vary(inputs, 0, MAX_PROBES)]))
    values = {
        code: dict(zip(inputs, _in_fork(1, _replay, problem, code, inputs) or [], strict=False))
        for code in distinct
    }

    rows = []
    for i, (code, row) in enumerate(zip(problem.candidates, problem.matrix, strict=True)):
        if code in values:
            pairs = zip(row, faults, strict=True)
            cells = [PASSED if p == "1" else AT_FAULT if fault else FAILED for p, fault in pairs]
            rows.append(Row(f"c{i:03}", tuple(cells), code))
        else:
            cells = [Cell(Outcome.NOT_RUN)] * len(row)
            rows.append(Row(f"c{i:03}", tuple(cells), code, "does not compile"))
    return Matrix(
        problem.name,
        tuple(Column(f"test_{j:04}", anchor=False) for j in range(len(problem.tests))),
        tuple(rows),
        calls.gather(
            problem.function,
            [[record["input"] for record in made] for made in records],
            [values.get(code, {}) for code in problem.candidates],
            documented,
        ),
    )


def _docstring(problem: Problem) -> str:
    *_, node = (
        n for n in ast.parse(problem.stub).body if getattr(n, "name", "") == problem.function
    )
    return ast.get_docstring(node) or ""


def _import_libraries(problem: Problem) -> None:
    """Before forking, since a test has less time than importing one takes."""
    for name in ("pandas", "pytest"):
        if any(f"import {name}" in test for test in problem.tests):
            __import__(name)


def _compiles(code: str) -> bool:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            compile(code, "<candidate>", "exec")
    except (SyntaxError, ValueError, RecursionError):
        return False
    return True


def _load(problem: Problem, code: str) -> ModuleType:
    module = ModuleType(problem.name)
    exec(problem.stub, vars(module))
    exec(code, vars(module))
    return module


def _replay(problem: Problem, code: str, inputs: list[str]) -> object:
    return replay(_load(problem, code), problem.function, inputs, REPLAY_SECONDS)


def _record(problem: Problem, code: str) -> object:
    """Each test's records, and whether it uses a name that it does not define."""
    module, recorder = _load(problem, code), Recorder()
    recorder.wrap(vars(module), problem.function)
    signal.signal(signal.SIGALRM, signal.default_int_handler)
    records, faults = [], []
    for test in problem.tests:
        namespace, fault = dict(vars(module)), False
        try:
            signal.setitimer(signal.ITIMER_REAL, TEST_SECONDS)
            exec(compile(test, "<test>", "exec"), namespace)
            _run_test(namespace)
        except BaseException as error:
            place = traceback.extract_tb(error.__traceback__)[-1].filename
            fault = isinstance(error, SyntaxError) or (
                isinstance(error, NameError) and place == "<test>"
            )
        signal.setitimer(signal.ITIMER_REAL, 0)
        records.append(recorder.take())
        faults.append(fault)
    return records, faults


def _run_test(namespace: dict[str, Any]) -> None:
    for name, item in list(namespace.items()):
        if name.startswith("test_"):
            item()
        elif isinstance(item, type) and issubclass(item, unittest.TestCase):
            unittest.defaultTestLoader.loadTestsFromTestCase(item).debug()


def _in_fork(cpu_seconds: int, function: Callable[..., object], *args: object) -> Any:
    """What the function returns, or None if it raises, crashes or runs out of time."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as answer:
        if (pid := os.fork()) == 0:
            try:
                os.chdir(folder)
                for stream in (sys.stdin, sys.stdout, sys.stderr):
                    os.dup2(os.open(os.devnull, os.O_RDWR), stream.fileno())
                resource.setrlimit(resource.RLIMIT_AS, (MEMORY, MEMORY))
                resource.setrlimit(resource.RLIMIT_CPU, (cpu_seconds, cpu_seconds))
                signal.alarm(10 * cpu_seconds)
                answer.write(json.dumps(function(*args)))
                answer.flush()
            finally:
                os._exit(0)
        os.waitpid(pid, 0)
        answer.seek(0)
        with contextlib.suppress(ValueError):
            return json.load(answer)
    return None
