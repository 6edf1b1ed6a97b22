"""The parts between the loop and a real project, with real workers and a scripted back end."""

import ast
import contextlib
import json
import random
import textwrap
from dataclasses import replace

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Outcome, Value
from pytest_aces.core.result import Ancestry, Evolution, RankedCandidate, TargetResult
from pytest_aces.core.settings import Settings
from pytest_aces.core.target import Target
from pytest_aces.evolution.checkpoint import Checkpoint
from pytest_aces.evolution.loop import Loop
from pytest_aces.evolution.parameters import Parameters
from pytest_aces.evolution.prompting import PROMPTS, prompt_for
from pytest_aces.evolution.protocols import Failure, Order
from pytest_aces.evolution.run import Individual, Operator, Run
from pytest_aces.evolution.runner import PoolRunner
from pytest_aces.evolution.special_cases import singled_out
from pytest_aces.evolution.survivors import keep_survivors, start_from_pool
from pytest_aces.evolution.writer import Writer
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.generation.backend import ModelOptions, Reply
from pytest_aces.generation.context import Context
from pytest_aces.generation.requester import Requester
from pytest_aces.generation.templates import Templates
from pytest_aces.pool import Pool
from pytest_aces.pool.answers import editing_answers
from pytest_aces.pool.history import History, add_history, save_history
from pytest_aces.pool.matrices import PoolMatrices
from pytest_aces.reports import lineage

SIZE = '''
    def size(x):
        """The distance from zero."""
        return x
'''
ABS = "def size(x):\n    return abs(x)\n"


class Backend:
    def __init__(self, *replies):
        self.replies = list(replies)

    def complete(self, request):
        return Reply(f"```python\n{self.replies.pop(0)}\n```", tokens=10)


@pytest.fixture
def pool(project):
    project.write({"sizes.py": SIZE})
    return Pool(project.root, Target("sizes.py", "size"))


@pytest.fixture
def running(project, pool):
    """Not entered yet, so that a test can write its files first."""
    invocation = Invocation(project.root, project.root, [], [str(project.root)], project.env)
    invocation.sys_path.extend(Invocation.whole_suite(project.root).sys_path)
    settings = Settings(workers=1, probe=True)

    @contextlib.contextmanager
    def started():
        with Engine(invocation, settings) as engine:
            yield PoolRunner(pool, PoolMatrices(engine, [pool], settings))

    return started


def writer_for(pool, run, *replies):
    requester = Requester(pool.root, Backend(*replies), ModelOptions("m", concurrency=1))
    return Writer(run, Context(pool), Templates(pool.root, None, PROMPTS), requester)


def individual(name, code, operator=Operator.SAMPLE):
    return Individual(name, code, 0.0, operator, trail=[0.5])


def test_a_generator_runs_contained_and_its_inputs_become_rival_tests(project, pool, running):
    tests = "from sizes import size\n\ndef test_two():\n    assert size(2) == 2\n"
    project.pool("sizes/size", tests, absolute=ABS)
    generator = "def inputs():\n    yield (5,)\n    yield -random.randint(1, 1)"
    parameters = Parameters(generations=2, candidates=0, tests=0, attempts=1, inputs_per_pair=1)
    with running() as runner:
        run = start_from_pool(pool, runner, parameters)
        writer = writer_for(pool, run, "nothing of use", generator)
        *_, last = Loop(run, parameters, writer, runner, random.Random(0)).generations()
    rivals = {
        test.code.splitlines()[-1].strip(): last.passed[:, j].tolist()
        for j, test in enumerate(last.tests[1:], 1)
    }
    assert rivals == {"assert size(-1) == -1": [True, False], "assert size(-1) == 1": [False, True]}

    keep_survivors(pool, "", run, last, "a model\n# coding: rot13")
    names = [path.rpartition("/")[2] for path in pool.test_files()]
    assert names == ["test_evo1_01.py", "test_evo1_02.py", "test_generated.py"]
    assert "# Parents: absolute, current" in (pool.root / pool.test_files()[0]).read_text()
    assert start_from_pool(pool, runner, replace(parameters, max_tests=0)).number == 2


def test_a_test_is_one_column_and_an_answer_is_an_anchor(project, pool, running):
    tests = """
        import pytest
        from sizes import size

        @pytest.mark.parametrize("x", [1, -1])
        def test_one(x):
            assert size(x) == 1

        def test_broken():
            assert size(undefined) == 1
    """
    project.pool("sizes/size", tests, absolute=ABS, unfit="def size(:")
    with editing_answers(pool.root, pool.target.id) as answers:
        answers.add_call("size(-1)", Value("1", "1"))
    with running() as runner:
        run = start_from_pool(pool, runner, Parameters())
        matrix = runner.matrix(run.candidates, run.tests)
        answer, failure = runner.explain(run.candidates[0], matrix.columns[:2])
    assert [column.anchor for column in matrix.columns] == [True, False, False]
    assert {row.name: [cell.outcome for cell in row.cells] for row in matrix.rows} == {
        "current": [Outcome.FAILED, Outcome.FAILED, Outcome.NOT_RUN],
        "absolute": [Outcome.PASSED, Outcome.PASSED, Outcome.NOT_RUN],
    }
    assert run.tests[0].code.startswith("@pytest.mark.parametrize")
    assert "size(-1) must give 1." in answer
    assert "assert -1 == 1" in failure


class TestWriter:
    @pytest.mark.parametrize(
        ("value", "check"),
        [
            (Value("", "[1, 'a']"), "assert size(3) == [1, 'a']"),
            (Value("", "True"), "assert size(3) is True"),
            (Value("", "0.5"), "assert size(3) == pytest.approx(0.5)"),
            (Value("", "0.30000000000000004"), "== pytest.approx(0.30000000000000004)"),
            (Value("", "iter([1])"), "assert list(size(3)) == [1]"),
            (Value("", "ValueError", raised=True), "with pytest.raises(ValueError):"),
        ],
    )
    def test_a_value_is_pinned(self, pool, value, check):
        code = writer_for(pool, Run()).pin("size(3)", value)
        assert check in code
        assert "from sizes import size" in code

    @pytest.mark.parametrize("text", ["[1, 2, ...", "<Thing>", "Unheard(1)", "[[...]]", "1..."])
    def test_a_value_that_cannot_be_written_is_not(self, pool, text):
        assert writer_for(pool, Run()).pin("size(3)", Value("", text)) is None

    def test_copies_are_not_children(self, pool):
        parent = individual("a", ABS)
        run = Run(candidates=[parent])
        [copy, new] = writer_for(
            pool, run, ABS.replace("abs(x)", "abs( x )  # mended"), ABS.replace("abs", "-")
        ).write([Order(Operator.REIMPLEMENT, number, [parent]) for number in range(2)])
        assert (copy, len(new), run.dropped) == ([], 1, {"repeated": 1})

    def test_a_parent_that_is_echoed_is_passed_over(self, pool):
        old, new = (f"def test_{n}():\n    assert size({n}) == {n}\n" for n in (1, 2))
        parent = individual("t", old, Operator.SAMPLE_TESTS)
        writer = writer_for(pool, Run(tests=[parent]), old + new)
        [[child]] = writer.write([Order(Operator.EDGE_CASE, 0, [parent])])
        assert "size(2)" in child
        assert "size(1)" not in child


class TestPrompts:
    PAIR = (individual("current", ""), individual("a", ABS))
    TEST = individual("t", "def test_it():\n    assert size(1) == 1\n")

    def prompt(self, pool, operator, **fields):
        templates = Templates(pool.root, None, PROMPTS)
        return prompt_for(Order(operator, 0, **fields), Context(pool), templates)

    @pytest.mark.parametrize(
        ("passes", "words"),
        [
            ([True, True], "Both pass"),
            ([False, True], "B passes this test and A fails"),
            ([False, False], "Both fail"),
        ],
    )
    def test_discriminate_has_three_cases(self, pool, passes, words):
        prompt = self.prompt(
            pool, Operator.DISCRIMINATE, parents=[self.TEST], pair=self.PAIR, passes=passes
        )
        assert words in prompt
        assert prompt.index("return x") < prompt.index("abs(x)") < prompt.index("test_it")
        assert prompt.count("The distance from zero") == 1

    def test_a_method_is_shown_without_its_docstring(self, project):
        project.write({"sizes.py": f"class Ruler:\n{SIZE}"})
        pool = Pool(project.root, Target("sizes.py", "Ruler.size"))
        prompt = self.prompt(pool, Operator.REIMPLEMENT, parents=self.PAIR[:1])
        assert "def size(x):\n    return x\n" in prompt

    def test_crossovers_show_both_parents(self, pool):
        prompt = self.prompt(pool, Operator.SEMANTIC_CROSSOVER, parents=self.PAIR)
        assert "return x" in prompt
        assert "return abs(x)" in prompt
        prompt = self.prompt(pool, Operator.COMPLEMENTARY_CROSSOVER, parents=[self.TEST] * 2)
        assert prompt.count("test_it") == 2

    def test_debug_says_which_tests_to_trust_and_stays_in_bounds(self, pool):
        failures = [Failure(n == 0, f"start {n}{'.' * 9000}end {n}") for n in range(10)]
        prompt = self.prompt(pool, Operator.DEBUG, parents=self.PAIR[:1], failures=failures)
        places = [prompt.index(words) for words in ("are right", "end 0", "may be wrong", "end 9")]
        assert places == sorted(places)
        assert len(prompt) < 8600


@pytest.mark.parametrize(
    ("body", "is_flagged"),
    [
        ("return 0 if x == [3, 9] else 1", True),
        ("return 0 if (3, 9) == tuple(x) else 1", True),
        ("return (x, unit) == ([3, 9], 'cm')", True),
        ("return unit in {'km', 'furlong'}", True),
        ("return {'furlong': 201}.get(unit, 0)", True),
        ("match x:\n    case [3, 9]:\n        return 0", True),
        ("return KNOWN[x]", True),
        ("odd = [3, 9]\nreturn x == odd", True),
        ("return unit == 'cm'", False),
        ("return x == [] or x == 0", False),
        ("return len(x) == 400 or x % 400 == 0", False),
        ("return x == [4, 9]", False),
    ],
)
def test_special_cases(body, is_flagged):
    module = ast.parse(f"KNOWN = {{400: 1}}\ndef f(x, unit):\n{textwrap.indent(body, '    ')}")
    calls = ["f([3, 9], 'cm')", "f(400, unit='furlong')", "f([], 0)", "f([1, 2, ..."]
    given = "In cm by default.\n>>> f([3, 9], 'furlong')\n0"
    assert bool(singled_out(module.body[1], module, calls, given)) == is_flagged


class TestHistory:
    def judged(self, pool, best, *candidates, digest=""):
        ancestors = [
            Ancestry("current", "pool", [], 1, [0.0, 0.0]),
            Ancestry("aside", "sample", [], 1, [0.2, None]),
            Ancestry("evo", "debug", ["current"], 2, [None, 0.5]),
        ]
        save_history(pool, History(1, Evolution("evo", "it was done", ancestors, []), digest, []))
        ranked = [RankedCandidate(name, rank, 0.0, group) for name, rank, group in candidates]
        result = TargetResult(pool.target.id, "auto", ranked, [], {}, best)
        add_history(pool, result)
        return result

    def test_among_equals_the_winner_is_the_best(self, pool):
        result = self.judged(pool, "a", ("a", 1, 0), ("evo", 1, 0))
        assert (result.best, result.notes) == ("evo", [])

    @pytest.mark.parametrize(
        ("best", "candidates", "words"),
        [
            ("a", [("a", 1, 0), ("evo", 2, 1)], "auto ranks a first and evo at 2"),
            ("current", [("current", 1, 0), ("evo", 1, 0)], "current does as well"),
            (None, [("a", 1, 0), ("evo", 1, 1)], "no clear best"),
            ("a", [("a", 1, 0)], "no longer in the pool"),
        ],
    )
    def test_otherwise_it_says_why_not(self, pool, best, candidates, words):
        result = self.judged(pool, best, *candidates)
        [note] = result.notes
        assert result.best == best
        assert words in note

    def test_it_has_no_say_once_the_code_has_changed(self, pool):
        result = self.judged(pool, "a", ("a", 1, 0), ("evo", 1, 0), digest="older")
        assert (result.best, result.notes) == ("a", [])

    def test_the_lineage_is_the_winners_unless_verbose(self, pool):
        result = self.judged(pool, "evo", ("evo", 1, 0))
        assert list(lineage.lines(result, verbose=False))[1:] == [
            "aces evolve ended with evo after 2 generations: it was done.",
            "  evo      debug of current    generation 2  belief 0.50",
            "  current  there at the start  generation 1  belief 0.00",
        ]
        assert any("aside" in line for line in lineage.lines(result, verbose=True))

    @pytest.mark.parametrize("text", ["{", "[]", '{"format": 2}', '{"format": 1}'])
    def test_a_damaged_one_is_a_note(self, project, pool, text):
        project.write({".aces/sizes/size/evolution.json": text})
        result = TargetResult(pool.target.id, "auto", [], [], {})
        add_history(pool, result)
        assert "evolution.json cannot be read" in result.notes[0]


def test_a_checkpoint_holds_only_while_its_premises_do(pool):
    saved, other = random.Random(1), random.Random(2)
    Checkpoint(pool, "a model").save(Run(generation=3), saved)
    assert Checkpoint(pool, "another model").resume(other) is None
    assert Checkpoint(pool, "a model").resume(other).generation == 3
    assert other.random() == saved.random()

    [path] = (pool.root / ".aces/.state/checkpoints").iterdir()
    path.write_text(json.dumps({**json.loads(path.read_text()), "format": 99}))
    with pytest.raises(AcesError, match="its format is 99"):
        Checkpoint(pool, "a model").resume(other)
