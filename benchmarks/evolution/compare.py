"""Compare five ways to spend the same token budget on a stub, with any model.

    python benchmarks/evolution/compare.py POOL.jsonl.gz --model=NAME --base-url=URL \\
        --max-tokens=20000 --problems HumanEval/23 HumanEval/27

Each way sees the stub and the same anchors. Its pick is then run on the hidden tests.
"""

import argparse
import contextlib
import dataclasses
import json
import random
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from problems import Problem, read_problems

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.settings import Settings, read_settings
from pytest_aces.core.target import Target
from pytest_aces.evolution import selection
from pytest_aces.evolution.loop import Loop
from pytest_aces.evolution.operators import Planner, sample_orders
from pytest_aces.evolution.parameters import PRESETS, Parameters, read_parameters
from pytest_aces.evolution.population import Population
from pytest_aces.evolution.prompting import PROMPTS
from pytest_aces.evolution.protocols import Order
from pytest_aces.evolution.run import Individual, Operator, Run
from pytest_aces.evolution.runner import PoolRunner
from pytest_aces.evolution.writer import Writer
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.generation import models
from pytest_aces.generation.backend import Backend, ModelOptions, Reply, Request
from pytest_aces.generation.context import Context
from pytest_aces.generation.requester import Requester
from pytest_aces.generation.templates import Templates
from pytest_aces.pool import Pool
from pytest_aces.pool.matrices import PoolMatrices
from pytest_aces.scoring import METHODS
from pytest_aces.scoring.judge import judge

#: More samples or retries than a sensible budget pays for.
PLENTY = 200


@dataclass
class Attempt:
    """One way on one problem. Each returns its pick."""

    run: Run
    writer: Writer
    runner: PoolRunner
    parameters: Parameters
    generator: random.Random

    def one_sample(self) -> Individual | None:
        self.run.generation = 1
        self._ask([Order(Operator.SAMPLE, 0)])
        return next(iter(self.run.candidates), None)

    def retry(self) -> Individual | None:
        """Show the latest candidate its failing anchors, until it has none."""
        if not self.run.candidates:
            self.one_sample()
        for number in range(1, PLENTY):
            order = Order(Operator.SAMPLE, number)
            if latest := self.run.candidates[-1:]:
                population = Population(latest, [], self.runner.matrix(latest, []))
                planner = Planner(population, self.parameters, self.runner, self.generator)
                if not (failures := planner.failures(0)):
                    break
                order = Order(Operator.DEBUG, number, latest, failures=failures)
            if not self._ask([order]):
                break
        return self.run.candidates[-1] if self.run.candidates else None

    def generate_and_rank(self) -> Individual | None:
        """As many tests as evolution starts with, and then samples to the end of the budget."""
        self.run.generation = 1
        self._ask(sample_orders(PLENTY, self.parameters.tests))
        if not (candidates := self.run.candidates):
            return None
        result = judge(self.runner.matrix(candidates, self.run.tests), "auto", METHODS["auto"])
        return next(c for c in candidates if c.name == result.candidates[0].name)

    def anchors_only(self) -> Individual | None:
        self.parameters = dataclasses.replace(self.parameters, max_tests=0, max_differential=0)
        return self.bace()

    def bace(self) -> Individual | None:
        loop = Loop(self.run, self.parameters, self.writer, self.runner, self.generator)
        *_, last = loop.generations()
        return last.candidates[selection.winner(last)] if last.candidates else None

    def _ask(self, orders: list[Order]) -> bool:
        """Whether the budget reached them all."""
        written = self.writer.write(orders)
        for order, codes in zip(orders, written, strict=True):
            for code in codes or ():
                self.run.add(code, 0.0, order.operator, [])
        return None not in written


WAYS: dict[str, Callable[[Attempt], Individual | None]] = {
    "one sample": Attempt.one_sample,
    "retry with the traceback": Attempt.retry,
    "generate and rank": Attempt.generate_and_rank,
    "evolution, anchors only": Attempt.anchors_only,
    "full BACE": Attempt.bace,
}


@dataclass
class SharedReplies:
    """Ways that ask the same thing get the same reply, and each is charged for it in full."""

    backend: Backend
    model: ModelOptions
    folder: Path

    def complete(self, request: Request) -> Reply:
        key = [self.model.model, self.model.temperature, request.seed, request.max_tokens]
        path = self.folder / f"v1-{digest(json.dumps([*key, request.prompt]).encode())}.json"
        if not path.exists():
            path.write_text(json.dumps(vars(self.backend.complete(request))))
        return Reply(**json.loads(path.read_text()))

    def close(self) -> None:
        self.backend.close()


@contextlib.contextmanager
def project_for(problem: Problem, anchors: list[int]) -> Iterator[tuple[Context, PoolRunner]]:
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        tests = [f"from solution import {problem.function}\n", *(problem.tests[j] for j in anchors)]
        (root / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
        (root / "solution.py").write_text(problem.stub, "utf-8")
        (root / "test_solution.py").write_text("\n\n".join(tests), "utf-8")
        pool = Pool(root, Target("solution.py", problem.function))
        with Engine(Invocation.whole_suite(root), settings := Settings(workers=1)) as engine:
            yield Context(pool), PoolRunner(pool, PoolMatrices(engine, [pool], settings))


def is_correct(pick: Individual, problem: Problem, runner: PoolRunner) -> bool:
    test = f"def test_hidden():\n    check({problem.function})\n"
    code = f"from solution import *\n{problem.check}\n\n{test}"
    hidden = Individual("test_hidden", code, 0.0, Operator.SAMPLE_TESTS)
    return runner.matrix([pick], [hidden]).rows[0].cells[-1].outcome is Outcome.PASSED


def compare(problem: Problem, anchors: int, parameters: Parameters, replies: SharedReplies):
    """For each way: its name, whether its pick is correct, and its run."""
    seed = replies.model.seed or 0
    with project_for(problem, problem.draw_anchors(anchors, seed)) as (context, runner):
        templates = Templates(context.file.root, None, PROMPTS)
        for name, way in WAYS.items():
            run = Run()
            # A folder of its own, or it would get the other ways' replies for nothing.
            with tempfile.TemporaryDirectory() as folder:
                requester = Requester(Path(folder), replies, replies.model)
                writer = Writer(run, context, templates, requester)
                pick = way(Attempt(run, writer, runner, parameters, random.Random(seed)))
            yield name, pick is not None and is_correct(pick, problem, runner), run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("pool", type=Path, help="only its stubs and tests are used")
    parser.add_argument("--problems", nargs="+", metavar="ID", help="default: all")
    parser.add_argument("--anchors", type=int, default=2, metavar="N")
    parser.add_argument("--preset", choices=PRESETS)
    parser.add_argument("--replies", type=Path, help="keep them in this folder, to resume later")
    models.add_model_arguments(parser)
    # The seed is what tells one sample of a prompt from the next.
    parser.set_defaults(seed=0)
    args = parser.parse_args()
    problems = {problem.id: problem for problem in read_problems(args.pool)}
    if unknown := set(args.problems or ()) - problems.keys():
        parser.error(f"the pool has no {', '.join(sorted(unknown))}")
    chosen = [problems[name] for name in args.problems or problems]
    settings = read_settings(Path.cwd())
    model = models.choose_model(args, settings)
    parameters = read_parameters(
        settings, args.preset, candidates=args.candidates, tests=args.tests
    )

    solved, tokens = dict.fromkeys(WAYS, 0), dict.fromkeys(WAYS, 0)
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.replies or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        with contextlib.closing(SharedReplies(models.open_backend(model), model, folder)) as shared:
            for problem in chosen:
                for name, correct, run in compare(problem, args.anchors, parameters, shared):
                    solved[name] += correct
                    tokens[name] += run.tokens
                    print(
                        f"{problem.id}, {name}: {'correct' if correct else 'wrong'}; "
                        f"tokens {run.tokens}, candidates {len(run.candidates)}, "
                        f"tests {len(run.tests)}, generations {run.generation}",
                        flush=True,
                    )
    print(f"\n| Way | Correct, of {len(chosen)} | Mean tokens, of {model.max_tokens} |")
    print("| --- | --- | --- |")
    for name in WAYS:
        print(f"| {name} | {solved[name]} | {tokens[name] / len(chosen):.0f} |")


if __name__ == "__main__":
    try:
        main()
    except AcesError as error:
        raise SystemExit(str(error)) from None
