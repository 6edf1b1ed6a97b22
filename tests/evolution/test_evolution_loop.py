"""The algorithm, with a scripted model and no processes.

A candidate's code is an expression in x, and a test's is one in f.
"""

import json
import math
import random
from collections import Counter
from dataclasses import asdict, replace

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Call, Cell, Column, Matrix, Outcome, Row, Value
from pytest_aces.core.records import load
from pytest_aces.core.settings import Settings
from pytest_aces.evolution import selection
from pytest_aces.evolution.loop import Loop, begin
from pytest_aces.evolution.operators import Planner
from pytest_aces.evolution.parameters import PRESETS, Parameters, read_parameters
from pytest_aces.evolution.population import Population
from pytest_aces.evolution.run import Operator, Run, Stop, living

PRIOR = math.log(0.2 / 0.8)
#: Nothing is sampled, so a test starts from just the population that it names.
QUIET = Parameters(candidates=0, tests=0, patience=0, attempts=1, max_differential=0)


class Evaluator:
    def __init__(self, anchors=(), probes=()):
        self.anchors, self.probes = list(anchors), list(probes)

    def matrix(self, candidates, tests):
        functions = [eval(f"lambda x: {candidate.code}") for candidate in candidates]
        checks = [*self.anchors, *(test.code for test in tests)]
        inputs = list(self.probes)

        def cell(function, check):
            passed = eval(check, {"f": lambda x: (inputs.append(x), function(x))[1]})
            return Cell(Outcome.PASSED if passed else Outcome.FAILED)

        rows = [
            Row(c.name, tuple(cell(function, check) for check in checks), digest=c.code)
            for c, function in zip(candidates, functions, strict=True)
        ]
        calls = [
            Call(f"f({x})", (), tuple(Value(str(f(x)), str(f(x))) for f in functions))
            for x in sorted(set(inputs))
        ]
        columns = [Column(check, j < len(self.anchors)) for j, check in enumerate(checks)]
        return Matrix("f", tuple(columns), tuple(rows), tuple(calls))

    def explain(self, candidate, columns):
        return [column.id for column in columns]


class Script:
    """Each reply is a string, a function of the order, or missing when it is unusable."""

    def __init__(self, candidate=None, test=None, generator=None, budget=math.inf):
        self.candidate, self.test, self.generator = candidate, test, generator
        self.budget, self.orders = budget, []

    def write(self, orders):
        return [self._reply(order) for order in orders]

    def pin(self, call, value):
        return f"{call} == {value.text}"

    def _reply(self, order):
        if len(self.orders) >= self.budget:
            return None
        self.orders.append(order)
        reply = self.generator if order.operator is Operator.DIVERGENCE else self.test
        reply = self.candidate if order.operator.makes_candidates else reply
        reply = reply(order) if callable(reply) else reply
        return [reply] * order.count if reply else []


def run_of(candidates, tests=()):
    if not isinstance(candidates, dict):
        candidates = {f"c{i}": code for i, code in enumerate(candidates)}
    return begin(1, candidates, {f"t{j}": code for j, code in enumerate(tests)}, PRIOR)


def evolve(run, model=None, anchors=(), probes=(), seed=0, **changes):
    runner, parameters = Evaluator(anchors, probes), replace(QUIET, **changes)
    *_, last = Loop(run, parameters, model or Script(), runner, random.Random(seed)).generations()
    return last


def population_of(run, anchors=(), beliefs=()):
    for individual, belief in zip([*run.candidates, *run.tests], beliefs, strict=False):
        individual.belief = belief
    return Population(
        run.candidates, run.tests, Evaluator(anchors).matrix(run.candidates, run.tests)
    )


def best(population):
    return population.candidates[selection.winner(population)]


def gains(individuals):
    return [individual.belief - PRIOR for individual in individuals]


class TestBeliefs:
    @pytest.mark.parametrize(
        ("test", "on_candidate", "on_test"),
        [("f(1) == 1", 0.15415, 0.49248), ("f(1) == 2", -0.05407, -0.19783)],
    )
    @pytest.mark.parametrize("rate", [1, 0.1])
    def test_one_cell(self, test, on_candidate, on_test, rate):
        run = run_of(["x"], [test])
        evolve(run, generations=1, learning_rate=rate)
        assert gains(run.candidates) == pytest.approx([rate * on_candidate], abs=1e-5)
        assert gains(run.tests) == pytest.approx([rate * on_test], abs=1e-5)

    def test_an_anchor_gains_1_6_or_disqualifies(self):
        run = run_of(["x", "-x"])
        evolve(run, anchors=["f(1) == 1"], generations=1, learning_rate=1)
        assert gains(run.candidates)[0] == pytest.approx(1.60944, abs=1e-5)
        assert run.candidates[1].trail == [0]

    @pytest.mark.parametrize(("side", "threshold"), [("candidates", 0.0526), ("tests", 0.158)])
    def test_a_pass_counts_against_below_the_threshold(self, side, threshold):
        for chance, sign in ((threshold - 0.001, -1), (threshold + 0.001, 1)):
            run = run_of(["x"], ["f(1) == 1"])
            getattr(run, side)[0].belief = math.log(chance / (1 - chance))
            evolve(run, generations=1)
            [gain] = gains(run.tests if side == "candidates" else run.candidates)
            assert gain * sign > 0

    def test_tests_hear_the_anchors_but_candidates_hear_the_tests_as_they_were(self):
        run = run_of(["x"], ["f(2) == 2"])
        evolve(run, anchors=["f(1) == 1"], generations=1, learning_rate=1)
        anchored = 5 / 9
        on_test = (anchored + 0.2 * (1 - anchored)) / (0.1 * anchored + 0.25 * (1 - anchored))
        assert gains(run.tests) == pytest.approx([math.log(on_test)])
        assert gains(run.candidates) == pytest.approx([1.60944 + 0.15415], abs=1e-5)

    def test_without_anchors_one_update_ranks_as_the_vote_does(self):
        run = run_of(["x", "abs(x)", "1", "0"], ["f(1) == 1", "f(2) == 2", "f(-1) == 1"])
        assert selection.ranked_candidates(evolve(run, generations=1)) == [1, 2, 0, 3]

    def test_no_cell_counts_twice(self):
        run = run_of(["x"], ["f(1) == 1"])
        evolve(run, anchors=["f(0) == 0"], generations=5)
        assert gains(run.candidates) == pytest.approx([0.160944 + 0.015415], abs=1e-5)
        assert len(set(run.tests[0].trail)) == 1

    def test_an_old_candidate_hears_a_new_test(self):
        run = run_of(["x"], ["f(1) == 1"])
        evolve(run, Script(test="f(1) == 7"), generations=2)
        assert run.candidates[0].trail[1] < run.candidates[0].trail[0]

    def test_beliefs_near_one_do_not_tie(self):
        population = population_of(run_of(["x", "-x"]), beliefs=[51, 50])
        assert best(population).name == "c0"

    def test_the_noise_is_a_setting(self):
        run = run_of(["x"])
        evolve(run, anchors=["f(1) == 1"], generations=1, learning_rate=1, beta=0.5)
        assert gains(run.candidates) == pytest.approx([math.log(2)])


class TestDrift:
    """The target is abs. Most candidates and most tests take it for the identity."""

    def drift(self, anchors, seed):
        run = run_of(
            ["x", "+x", "x + 0", "x * 1", "abs(x)"],
            ["f(-1) == -1", "f(-2) == -2", "f(-3) == -3", "f(-4) == -4", "f(-5) == 5"],
        )
        model = Script(
            candidate=lambda order: f"x + {order.number} * 0",
            test=lambda order: f"f(-{order.number + 6}) == -{order.number + 6}",
        )
        return run, evolve(run, model, anchors, seed=seed, max_differential=100)

    @pytest.mark.parametrize("seed", range(5))
    def test_alone_the_majority_wins(self, seed):
        _, last = self.drift([], seed)
        assert best(last).code != "abs(x)"

    @pytest.mark.parametrize("seed", range(5))
    def test_one_anchor_overturns_it(self, seed):
        run, last = self.drift(["f(-9) == 9"], seed)
        assert best(last).code == "abs(x)"
        *wrong, right = run.tests[:5]
        assert all(test.belief < PRIOR < right.belief for test in wrong)


class TestSelection:
    def test_the_child_of_a_disqualified_parent_can_win(self):
        run = run_of({"current": "x"})
        model = Script(candidate="abs(x)")
        last = evolve(run, model, ["f(-1) == 1"], generations=3, reimplement=0)
        assert (run.candidates[1].operator, run.candidates[1].parents) == (
            Operator.DEBUG,
            ["current"],
        )
        assert best(last).code == "abs(x)" and best(last).parents
        assert best(last).trail[-1] > 0.2

    def test_while_all_fail_an_anchor_the_nearest_is_favoured(self):
        anchors = ["f(1) == 1", "f(2) == 2", "f(3) == 0"]
        population = population_of(run_of(["9", "x", "1"]), anchors, beliefs=[0, -1, 0])
        generator = random.Random(0)
        drawn = Counter(
            selection.draw_candidates(population, range(3), 1, generator)[0] for _ in range(500)
        )
        assert drawn[1] > drawn[2] > drawn[0] > 0
        assert best(population).code == "x"

    def test_roulette_follows_belief_and_passes_over_the_disqualified(self):
        beliefs = [math.log(0.6 / 0.4), PRIOR, 9]
        population = population_of(run_of(["x", "1", "0"]), ["f(1) == 1"], beliefs)
        generator = random.Random(0)
        drawn = Counter(
            selection.draw_candidates(population, range(3), 1, generator)[0] for _ in range(1000)
        )
        assert drawn == pytest.approx({0: 750, 1: 250}, abs=45)

    def test_elites_are_the_best_few_and_the_best_of_each_behaviour(self):
        run = run_of(["x", "x", "x", "0", "0", "-x"], ["f(1) == 1", "f(1) == 0"])
        population = population_of(run, beliefs=[5, 4, 3, 1, 2, 0])
        assert selection.candidate_elites(population, 0.3, room=9) == [0, 1, 4, 5]
        assert selection.candidate_elites(population, 0.3, room=3) == [0, 1, 4]

    def test_each_column_keeps_its_most_probable_test(self):
        run = run_of(["x", "1"], ["f(1) == 1", "f(1) > 0", "f(2) == 2"])
        assert selection.test_elites(population_of(run, beliefs=[0, 0, 1, 2, -1]), range(3), 9) == [
            1,
            2,
        ]

    def test_a_child_starts_with_the_least_belief_of_its_parents(self):
        run = run_of(["x", "-x"])
        run.candidates[0].belief, run.candidates[1].belief = 2.0, 1.0
        only = {"debug": 0, "reimplement": 0, "max_tests": 0}
        evolve(run, Script(candidate="0"), generations=2, **only)
        assert (run.candidates[2].belief, sorted(run.candidates[2].parents)) == (1.0, ["c0", "c1"])

    def test_a_tie_goes_to_the_newest_unless_current_is_in_it(self):
        assert best(population_of(run_of(["x", "-x", "0"]))).name == "c2"
        assert best(population_of(run_of({"current": "x", "new": "-x"}))).name == "current"

    def test_current_is_not_replaced_by_a_child_that_does_the_same(self):
        run = run_of({"current": "x"}, ["f(1) == 1"])
        last = evolve(run, Script(candidate="+x"), generations=3)
        assert run.candidates[1].belief > run.candidates[0].belief
        assert best(last).name == "current"


class TestOperators:
    def planner(self, run, anchors=(), beliefs=(), **changes):
        population = population_of(run, anchors, beliefs)
        return Planner(population, replace(QUIET, **changes), Evaluator(), random.Random(0))

    def test_operators_are_drawn_at_the_papers_rates(self):
        planner = self.planner(run_of(["x", "0"], ["f(1) == 1", "f(1) == 0"]))
        orders = [plan(0) for plan in (planner.order_candidate, planner.order_test) * 1000]
        expected = {"debug": 600, "reimplement": 200, "semantic-crossover": 200}
        expected |= {"discriminate": 500, "edge-case": 300, "complementary-crossover": 200}
        assert Counter(order.operator.value for order in orders) == pytest.approx(expected, abs=50)

    def test_debug_sees_anchors_first_and_then_tests_by_rank_of_belief(self):
        run = run_of(["0"], ["f(1) == 1", "f(2) == 2", "f(3) == 3", "f(0) == 0"])
        planner = self.planner(run, ["f(9) == 9"], [0, 1, 300, 2], failures_shown=2)
        shown = [planner.failures(0) for _ in range(600)]
        assert {(first.is_anchor, first.output) for first, _ in shown} == {(True, "f(9) == 9")}
        expected = {"f(2) == 2": 300, "f(3) == 3": 200, "f(1) == 1": 100}
        assert Counter(second.output for _, second in shown) == pytest.approx(expected, abs=35)

    def test_what_fails_nothing_is_not_debugged(self):
        planner = self.planner(run_of(["x"], ["f(1) == 1"]), reimplement=0)
        assert planner.order_candidate(0).operator is Operator.REIMPLEMENT

    def test_discriminate_is_told_how_the_pair_did(self):
        run = run_of(["x", "1"], ["f(1) == 1", "f(2) == 2", "f(2) == 3"])
        planner = self.planner(run, beliefs=[0, 1], edge_case=0, complementary_crossover=0)
        orders = [planner.order_test(0) for _ in range(50)]
        assert {(o.parents[0].name, o.pair[0].name, *o.passes) for o in orders} == {
            ("t0", "c1", True, True),
            ("t1", "c1", False, True),
            ("t2", "c1", False, False),
        }

    def diverge(self, model, probes=(), **changes):
        run = run_of(["x", "abs(x)"], ["f(1) == 1"])
        evolve(run, model, probes=probes, **{"generations": 2, "max_differential": 100} | changes)
        paid = [order for order in model.orders if order.operator is Operator.DIVERGENCE]
        return [test.code for test in run.tests if test.operator is Operator.DIVERGENCE], paid

    def test_a_probe_gives_two_rivals_for_nothing(self):
        assert self.diverge(Script(), probes=[2, -2]) == (["f(-2) == 2", "f(-2) == -2"], [])

    def test_a_generator_is_paid_for_when_probes_find_nothing(self):
        rivals, [order] = self.diverge(Script(generator="[f(x) for x in range(-9, 9)]"), [2])
        assert len(rivals) == 10
        assert rivals[:2] == ["f(-9) == 9", "f(-9) == -9"]
        assert [test.name for test in order.shared] == ["t0"]

    def test_a_pair_is_paid_for_once(self):
        rivals, paid = self.diverge(Script(generator="f(3)"), generations=6)
        assert (rivals, len(paid)) == ([], 1)

    def test_the_cap_never_parts_rivals(self):
        rivals, _ = self.diverge(Script(), probes=[-1, -2, -3], max_differential=5)
        assert len(rivals) == 4


def inventive():
    """Never the same behaviour twice in a generation."""
    return Script(lambda order: f"x % {order.number + 2}", lambda order: f"f({order.number}) < 2")


class TestGenerations:
    def test_they_alternate_and_keep_to_the_papers_sizes(self):
        run, sizes = Run(), []
        loop = Loop(run, Parameters(patience=0), inventive(), Evaluator(), random.Random(0))
        for population in loop.generations():
            units = [test for test in population.tests if test.operator is not Operator.DIVERGENCE]
            sizes.append((len(population.candidates), len(units)))
        assert sizes[0] == (10, 20)
        assert all(candidates <= 15 and tests <= 20 for candidates, tests in sizes)
        assert {c.generation for c in run.candidates} == {1, 3, 5, 7, 9}
        assert {t.generation for t in run.tests} == {1, 2, 4, 6, 8, 10}
        assert sum(c.generation == 3 for c in run.candidates) == 3
        assert run.stop is Stop.GENERATIONS

    def test_only_what_is_missing_is_sampled(self):
        model = inventive()
        evolve(run_of(["x"], ["f(1)"]), model, generations=1, candidates=3, tests=7)
        asked = [(order.operator.value, order.count) for order in model.orders]
        assert asked == [("sample", 1), ("sample-tests", 3)] * 2

    def test_current_outlives_any_cull(self):
        run = run_of({"current": "9", "a": "x", "b": "1"})
        evolve(run, Script(candidate="x"), ["f(1) == 1"], generations=3, max_candidates=2)
        assert [c.name for c in living(run.candidates)] == ["current", "b", "evo1_01"]

    def test_what_arrived_before_the_budget_ran_out_is_weighed(self):
        run = Run()
        last = evolve(run, Script("x", budget=2), ["f(1) == 1"], candidates=5)
        assert (run.stop, run.generation) == (Stop.BUDGET, 1)
        assert [candidate.trail[-1] > 0.2 for candidate in last.candidates] == [True, True]

    def test_it_stops_when_nothing_is_left_to_learn(self):
        run = run_of(["x"], ["f(1) == 1"])
        evolve(run, Script("+x", "f(2) == 2"), ["f(0) == 0"], patience=2)
        assert (run.stop, run.generation) == (Stop.SETTLED, 3)

    def test_it_never_settles_for_a_failing_anchor(self):
        run = run_of(["x"], ["f(1) == 1"])
        evolve(run, Script("+x", "f(2) == 2"), ["f(0) == 1"], patience=2)
        assert (run.stop, run.generation) == (Stop.GENERATIONS, 10)

    def test_a_model_that_gives_nothing_ends_it(self):
        run = Run()
        evolve(run, candidates=3)
        assert (run.stop, run.generation) == (Stop.NO_CANDIDATE, 1)

    def test_an_unusable_reply_is_asked_for_again(self):
        run = run_of(["x"])
        model = Script(candidate=lambda order: "-x" * (order.number == 1))
        evolve(run, model, generations=2, max_tests=0, attempts=3)
        assert (len(model.orders), run.candidates[-1].code) == (2, "-x")

    def test_a_seed_fixes_the_run_even_across_interruptions(self):
        def outcome(seed, *, interrupted):
            run, generator = Run(), random.Random(seed)
            while not run.stop:
                loop = Loop(run, Parameters(patience=0), inventive(), Evaluator(), generator)
                for _ in loop.generations():
                    if interrupted:
                        break
                run = load(Run, json.loads(json.dumps(asdict(run))))
            return asdict(run)

        assert outcome(1, interrupted=True) == outcome(1, interrupted=False)
        assert outcome(2, interrupted=False) != outcome(1, interrupted=False)


class TestParameters:
    def test_a_flag_beats_a_setting_which_beats_the_preset(self):
        settings = Settings(candidates=2, evolve={"preset": "small", "tests": 5, "max-tests": 9})
        expected = replace(PRESETS["small"], candidates=2, tests=6, max_tests=9)
        assert read_parameters(settings, tests=6, generations=None) == expected
        assert read_parameters(settings, "paper").generations == 10

    def test_a_cap_follows_a_larger_population(self):
        assert read_parameters(Settings(), "small", tests=30).max_tests == 30

    @pytest.mark.parametrize(
        ("table", "message"),
        [
            ({"generation": 3}, "Did you mean generations?"),
            ({"generations": 0}, "generations must be from 1"),
            ({"tests": True}, "tests: expected int"),
            ({"prior": 1}, "prior must be above 0 and below 1"),
            ({"learning-rate": math.nan}, "learning-rate must be"),
            ({"preset": "smal"}, "Did you mean small?"),
            ({"debug": 0, "reimplement": 0, "semantic-crossover": 0}, "cannot all be 0"),
        ],
    )
    def test_a_bad_setting_is_named(self, table, message):
        with pytest.raises(AcesError, match=r"\[tool.aces.evolve\]") as error:
            read_parameters(Settings(evolve=table))
        assert message in str(error.value)
