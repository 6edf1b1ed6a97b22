"""Repair the Python programs of QuixBugs, by evolution and by retrying on the traceback.

    python benchmarks/evolution/quixbugs.py QUIXBUGS OUT --model=NAME --base-url=URL \\
        --preset=small --max-tokens=5000 --reply-tokens=400 [--programs=20] [--at-once=4]

QUIXBUGS is a checkout of jkoppel/QuixBugs (MIT licence). Each program gets two of its cases as
anchors, one that it fails and one that it passes where there is one. A repair is right if it passes
all the cases. Replies and outcomes are kept in the folder OUT, so that a run can be resumed.
"""

import argparse
import ast
import contextlib
import json
import random
import tempfile
import textwrap
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from pathlib import Path

from compare import Attempt, SharedReplies

from pytest_aces.core.matrix import Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.progress import Progress
from pytest_aces.core.settings import Settings
from pytest_aces.core.target import Target
from pytest_aces.evolution import selection
from pytest_aces.evolution.loop import Loop
from pytest_aces.evolution.parameters import PRESETS, read_parameters
from pytest_aces.evolution.prompting import PROMPTS
from pytest_aces.evolution.runner import PoolRunner, as_candidate
from pytest_aces.evolution.survivors import start_from_pool
from pytest_aces.evolution.writer import Writer
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.selection import Selection, Suite
from pytest_aces.generation import models
from pytest_aces.generation.briefing import briefed
from pytest_aces.generation.context import Context
from pytest_aces.generation.requester import Requester
from pytest_aces.generation.templates import Templates
from pytest_aces.pool import Pool
from pytest_aces.scoring import METHODS
from pytest_aces.scoring.judge import judge

SETTINGS = Settings(workers=1, timeout=1.0)
#: The cases are JSON, which has no tuples, and some programs are generators.
READERS = {"flatten": "list({})", "kheapsort": "list({})", "hanoi": "[list(move) for move in {}]"}


class Program:
    def __init__(self, checkout, name):
        self.name = name
        text = (checkout / "python_programs" / f"{name}.py").read_text()
        tree = ast.parse(text)
        # The description stands below the code, and becomes the function's docstring.
        about = next(node for node in tree.body if isinstance(node, ast.Expr))
        function = next(node for node in tree.body if getattr(node, "name", "") == name)
        lines = text.splitlines()[: about.lineno - 1]
        docstring = textwrap.indent(f'"""{about.value.value.rstrip()}\n"""', "    ")
        lines.insert(function.lineno, docstring.replace(">>> ", ""))
        self.code = "\n".join(lines).strip() + "\n"
        self.reference = (checkout / "correct_python_programs" / f"{name}.py").read_bytes()
        cases = (checkout / "json_testcases" / f"{name}.json").read_text().splitlines()
        self.tests = [self._test(n, *json.loads(case)) for n, case in enumerate(cases) if case]

    def _test(self, number, arguments, expected):
        call = READERS.get(self.name, "{}").format(f"{self.name}({repr(arguments)[1:-1]})")
        check = f"{call} == {expected!r}"
        if self.name == "sqrt":
            check = f"abs({call} - {expected}) <= {arguments[1]}"
        return f"def test_{number}():\n    assert {check}\n"

    def lay_out(self, root, tests):
        (root / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
        (root / "program.py").write_text(self.code)
        (root / "test_program.py").write_text(
            "\n\n".join([f"from program import {self.name}\n", *tests])
        )

    def passed_by(self, data):
        """The tests that this version of the file passes."""
        with tempfile.TemporaryDirectory() as folder:
            self.lay_out(root := Path(folder).resolve(), self.tests)
            with Engine(Invocation.whole_suite(root), SETTINGS) as engine:
                report = engine.cells(
                    Selection(Suite(), Overlay({"program.py": data}), exact=False)
                )
        passed = {
            t.rpartition("_")[2] for t, c in report.cells.items() if c.outcome is Outcome.PASSED
        }
        return {test for number, test in enumerate(self.tests) if str(number) in passed}


def evolve(attempt):
    """The candidate that ``aces apply`` would take."""
    *_, last = Loop(
        attempt.run, attempt.parameters, attempt.writer, attempt.runner, attempt.generator
    ).generations()
    best = judge(last.matrix, "auto", METHODS["auto"]).best
    return next(
        (c for c in last.candidates if c.name == best), last.candidates[selection.winner(last)]
    )


WAYS = {"retry": Attempt.retry, "BACE": evolve}


def repair(program, parameters, replies, out):
    wanted = [way for way in WAYS if not (out / f"{program.name}-{way}.json").exists()]
    if not wanted:
        return
    # A few cases take the reference itself longer than the limit.
    fair = program.passed_by(program.reference)
    passing, generator = program.passed_by(program.code.encode()), random.Random(program.name)
    usable = [test for test in program.tests if test in fair]
    short = [test for test in usable if len(test) < 300] or usable
    sides = ([t for t in short if t not in passing], [t for t in short if t in passing])
    anchors = [generator.choice(sides[0])]
    anchors.append(generator.choice(sides[1] or [test for test in short if test not in anchors]))
    with tempfile.TemporaryDirectory() as folder:
        program.lay_out(root := Path(folder).resolve(), anchors)
        context = Context(pool := Pool(root, Target("program.py", program.name)))
        with briefed([context], SETTINGS, [], Progress()) as matrices:
            for way in wanted:
                runner = PoolRunner(pool, matrices)
                run = start_from_pool(pool, runner, parameters)
                # A folder of its own, or it would get the other way's replies for nothing.
                requester = Requester(root / ".aces" / way, replies, replies.model, Progress())
                writer = Writer(run, context, Templates(root, None, PROMPTS), requester)
                pick = WAYS[way](Attempt(run, writer, runner, parameters, random.Random(0)))
                passes = {
                    c.name: program.passed_by(pool.splice(as_candidate(pool, c)).data)
                    for c in run.candidates
                }
                outcome = {
                    "right": [name for name in passes if passes[name] >= fair],
                    "passes anchors": [name for name in passes if passes[name] >= set(anchors)],
                    "pick": pick.name,
                    "run": asdict(run),
                }
                (out / f"{program.name}-{way}.json").write_text(json.dumps(outcome))


def table(names, out):
    print("| Way | Right | A right one was written | Passes the anchors | Mean tokens |")
    for way in WAYS:
        tally = Counter()
        for name in names:
            outcome = json.loads((out / f"{name}-{way}.json").read_text())
            tally["right"] += outcome["pick"] in outcome["right"]
            tally["written"] += bool(outcome["right"])
            tally["anchors"] += outcome["pick"] in outcome["passes anchors"]
            tally["tokens"] += outcome["run"]["tokens"] / len(names)
        print(f"| {way} | {' | '.join(f'{number:.0f}' for number in tally.values())} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("checkout", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--programs", type=int, default=20, help="drawn with a fixed seed")
    parser.add_argument("--at-once", type=int, default=4)
    parser.add_argument("--preset", choices=PRESETS)
    models.add_model_arguments(parser)
    parser.set_defaults(seed=0)
    args = parser.parse_args()
    model = models.choose_model(args, Settings(request_timeout=3600))
    parameters = read_parameters(
        Settings(), args.preset, candidates=args.candidates, tests=args.tests
    )
    names = sorted(path.stem for path in (args.checkout / "json_testcases").glob("*.json"))
    random.Random(0).shuffle(names)
    names = names[: args.programs]
    (folder := args.out / "replies").mkdir(parents=True, exist_ok=True)
    with (
        contextlib.closing(SharedReplies(models.open_backend(model), model, folder)) as replies,
        ThreadPoolExecutor(args.at_once) as threads,
    ):
        programs = (Program(args.checkout, name) for name in names)
        list(threads.map(lambda program: repair(program, parameters, replies, args.out), programs))
    table(names, args.out)


if __name__ == "__main__":
    main()
