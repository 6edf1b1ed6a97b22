"""Ranks and verdicts in the situations that users meet."""

import random
import statistics

import pytest

from pytest_aces.core.gate import findings_of, reasons_to_fail
from pytest_aces.core.matrix import Call, Cell, Column, Matrix, Outcome, Row, Value
from pytest_aces.core.result import Result
from pytest_aces.scoring import METHODS
from pytest_aces.scoring.judge import judge

CELLS = {
    "1": Cell(Outcome.PASSED),
    "0": Cell(Outcome.FAILED),
    "e": Cell(Outcome.ERROR, "fixture 'db' not found"),
    "n": Cell(Outcome.FAILED, "NameError: name 'x' is not defined", own_fault=True),
    "t": Cell(Outcome.TIMEOUT),
    "s": Cell(Outcome.SKIPPED),
    "x": Cell(Outcome.SKIPPED, xfailed=True),
    "-": Cell(Outcome.NOT_RUN),
}

every_method = pytest.mark.parametrize("method", METHODS)


def matrix_of(*, anchors=0, calls=(), **rows):
    """The first tests are the anchors, and a row of dashes could not run."""
    width = len(next(iter(rows.values()), ""))
    return Matrix(
        "m.py::f",
        tuple(Column(f"t{j}", j < anchors) for j in range(width)),
        tuple(
            Row(name, tuple(map(CELLS.get, cells)), name, "bad" if set(cells) == {"-"} else None)
            for name, cells in rows.items()
        ),
        tuple(calls),
    )


def call_of(text, columns, values):
    """A name stands for an exception, and None for a value that is not known."""
    known = (v is not None and Value(str(v), str(v), isinstance(v, str)) for v in values)
    return Call(text, tuple(columns), tuple(value or None for value in known))


def executed(functions, tests, probes=()):
    """The matrix of one-argument functions on tests that are (argument, expected value)."""
    rows = {
        name: "".join(str(int(function(given) == wanted)) for given, wanted in tests)
        for name, function in functions.items()
    }
    calls = [
        call_of(
            f"f({argument})",
            [j for j, (given, _) in enumerate(tests) if given == argument],
            [function(argument) for function in functions.values()],
        )
        for argument in dict.fromkeys([*(given for given, _ in tests), *probes])
    ]
    return matrix_of(calls=calls, **rows)


def judged(matrix, method="auto"):
    return judge(matrix, method, METHODS[method])


def ranks(result):
    return {candidate.name: candidate.rank for candidate in result.candidates}


def verdicts(result):
    return [test.verdict and test.verdict.value for test in result.tests]


MEDIANS = {
    "current": statistics.median_high,
    **dict.fromkeys("abcd", statistics.median),
    "mean": statistics.mean,
}
MEDIAN_TESTS = [((5,), 5), ((1, 2, 9), 2), ((1, 2, 4, 9), 3), ((2, 4), 4), ((1, 3, 5), 7)]


@every_method
@pytest.mark.parametrize("with_values", [True, False])
def test_a_bug_a_test_that_pins_it_and_a_wrong_test(method, with_values):
    matrix = executed(MEDIANS, MEDIAN_TESTS, probes=[(0, 1, 8), (3, 7, 8, 20), (6, 6)])
    if not with_values:
        matrix = Matrix(matrix.target, matrix.columns, matrix.rows)
    expected = ["consistent", "consistent", "possible-bug", "suspicious", "suspicious"]
    assert verdicts(judged(matrix, method)) == expected
    assert judged(matrix).best == "a"


def test_reasons_give_the_competing_values():
    result = judged(executed(MEDIANS, MEDIAN_TESTS))
    assert [test.reason for test in result.tests[2:]] == [
        "It fails on 2 of 6 candidates (current, mean). "
        "f((1, 2, 4, 9)) gives 3.0 in 4 candidates, but gives 4 in 2 candidates.",
        "It passes on 1 of 6 candidates (current). "
        "f((2, 4)) gives 3.0 in 4 candidates, but gives 4 in current. "
        "Those that pass it do worse on the other tests (ACES consistency 0.20, weight 0). "
        "It may pin a bug in current.",
        "All 6 candidates fail it. f((1, 3, 5)) gives 3 in 6 candidates. "
        "If the test is right, they are all wrong.",
    ]
    difference = result.differences[0]
    assert (difference.call, difference.probe) == ("f((2, 4))", False)
    assert difference.answers[0].candidates == ["a", "b", "c", "d"]


@every_method
def test_anchors_outrank_a_majority(method):
    rows = dict.fromkeys("abcde", "01101111")
    result = judged(matrix_of(anchors=1, alone="11110000", **rows), method)
    assert result.best == "alone"
    assert [c.anchors_failed for c in result.candidates] == [0, 1, 1, 1, 1, 1]
    assert "consistent" not in verdicts(result)[4:]
    assert verdicts(result)[3] != "suspicious"
    assert "Each that passes it misses an anchor." in result.tests[4].reason


def test_an_anchor_that_nobody_passes_is_reported_and_not_counted():
    result = judged(matrix_of(anchors=2, a="01", b="x1"))
    assert [c.anchors_failed for c in result.candidates] == [0, 0]
    assert "Not counted, since no candidate passes: t0." in result.notes


def test_fixing_an_expected_failure_wins():
    assert judged(matrix_of(anchors=1, current="x11", fix="110")).best == "fix"


def test_current_gets_no_favour_but_is_kept_in_a_tie():
    tie = judged(matrix_of(a="110", current="101"))
    assert (ranks(tie), tie.best) == ({"a": 1, "current": 1}, "current")
    assert judged(matrix_of(a="110", b="101")).best is None


def test_an_even_split_is_disputed():
    result = judged(matrix_of(current="11110", a="11110", b="11101", c="11101"))
    assert verdicts(result)[3:] == ["undecided", "undecided"]
    assert [(f.kind, f.test) for f in findings_of(Result([result]))] == [
        ("disputed", "t3"),
        ("disputed", "t4"),
    ]
    assert result.tests[3].reason.endswith("Either this test is wrong, or b and c share a mistake.")
    assert "2 groups that behave differently tie for first place." in result.notes


@pytest.mark.parametrize(
    ("gate", "reasons"),
    [
        (["suspicious"], []),
        (["disputed"], ["1 disputed"]),
        (["undecided"], ["2 undecided"]),
        (["disputed", "undecided"], ["1 disputed", "1 undecided"]),
    ],
)
def test_a_gate_holds_a_disputed_test_by_either_name(gate, reasons):
    assert reasons_to_fail(Result([judged(matrix_of(current="10"))]), gate) == reasons


@pytest.mark.parametrize(
    ("detail", "expected"),
    [
        ("assert 3 == 2.5", "2.5"),
        ("assert 2.5 == 3", "2.5"),
        ("assert 3 is None", "None"),
        ("AssertionError: assert 3 == 'a == b'", "'a == b'"),
        ("AssertionError: 3 != 2.5", "2.5"),
        ("AssertionError: 3 is not None", None),
        ("assert 3 != 3", None),
        ("assert 4 == 5", None),
    ],
)
def test_the_value_that_a_test_expects_and_nobody_gives(detail, expected):
    rows = tuple(Row(name, (Cell(Outcome.FAILED, detail),), name) for name in "ab")
    calls = call_of("f(1)", [0], [7, 7]), call_of("f(2)", [0], [3, 3])
    (test,) = judged(Matrix("m.py::f", (Column("t", False),), rows, calls)).tests
    values = f"f(2) gives 3 in 2 candidates, but the test expects {expected}. " if expected else ""
    ending = "If the test is right, they are all wrong."
    assert test.reason == f"All 2 candidates fail it. {values}{ending}"


@pytest.mark.parametrize(("name", "kind"), [("a", "suspicious"), ("current", "disputed")])
def test_samples_that_came_out_alike_accuse_unless_they_copy_current(name, kind):
    rows = tuple(Row(row, (CELLS["1"], CELLS["0"]), "same") for row in (name, "b"))
    result = judged(Matrix("m.py::f", (Column("t0", False), Column("t1", False)), rows))
    assert result.tests[1].kind == kind


def test_candidates_that_only_crash_accuse_no_test():
    calls = [call_of(f"f({j})", [j], ["ImportError"] * 3) for j in range(2)]
    result = judged(matrix_of(calls=calls, **dict.fromkeys("abc", "00")))
    assert [test.kind for test in result.tests] == ["disputed"] * 2


def test_a_probe_splits_a_group_that_the_tests_cannot():
    functions = {"a": abs, "b": abs, "current": lambda n: n}
    result = judged(executed(functions, [(1, 1), (2, 2)], probes=[-1, 3]))
    assert ranks(result) == {"a": 1, "b": 1, "current": 3}
    assert [(d.call, d.probe) for d in result.differences] == [("f(-1)", True)]


@pytest.mark.parametrize("size", [1, 2])
def test_an_even_split_on_a_probe_is_a_tie(size):
    functions = {f"abs{i}": abs for i in range(size)} | {f"int{i}": int for i in range(size)}
    result = judged(executed(functions, [(1, 1), (2, 2)], probes=[-1, 3]))
    assert set(ranks(result).values()) == {1}
    assert result.best is None


def test_a_missing_value_splits_no_group():
    calls = [call_of("f(1)", [0], [1, 1, 1]), call_of("f(2)", [], [2, 2, None])]
    result = judged(matrix_of(a="1", b="1", slow="1", calls=calls))
    assert {(c.rank, c.group) for c in result.candidates} == {(1, 0)}


def test_candidates_that_return_a_constant_do_not_vouch_for_each_other():
    functions = dict.fromkeys("ab", abs) | dict.fromkeys("xyz", lambda n: 0)
    tests = [(0, 0), (1, 1), (-2, 2), (-3, 0), (-4, 0)]
    assert judged(executed(functions, tests, probes=range(5, 15))).best == "a"


def test_an_exception_that_a_test_expects_is_an_answer():
    calls = [call_of(f"f({n})", [], [n] * 5) for n in range(5)]
    calls.append(call_of("f(-1)", [0], ["ValueError"] * 5))
    calls.append(call_of("f(-2)", [], ["ValueError"] * 3 + [9, 9]))
    assert judged(matrix_of(calls=calls, **dict.fromkeys("abcde", "1"))).best == "a"


@pytest.mark.parametrize("with_values", [True, False])
def test_copies_of_a_wrong_test_do_not_outvote_the_rest(with_values):
    matrix = executed(MEDIANS, MEDIAN_TESTS + [((2, 4), 4)] * 100)
    result = judged(matrix if with_values else Matrix("f", matrix.columns, matrix.rows))
    assert result.best == "a"
    assert set(verdicts(result)[5:]) == {"suspicious"}


def test_tests_on_many_inputs_can_outweigh_a_majority_of_candidates():
    functions = dict.fromkeys(["current", *"wxyz"], int) | dict.fromkeys("ab", abs)
    result = judged(executed(functions, [(n, abs(n)) for n in range(-6, 5)]))
    assert result.best == "a"
    assert "suspicious" not in verdicts(result)


def test_broken_means_that_it_runs_on_no_candidate():
    result = judged(matrix_of(a="1enn-s", b="1en1-s", c="1-n1-s"))
    assert verdicts(result)[1:] == ["broken", "broken", "consistent", "undecided", "undecided"]
    assert "NameError" in result.tests[2].reason
    assert [test.p_wrong for test in result.tests[4:]] == [None, None]


def test_cells_that_did_not_run_are_no_evidence_against_a_test():
    result = judged(matrix_of(current="111s", a="1111", b="111-", c="111s"))
    assert (verdicts(result)[3], result.tests[3].loo_auc) == ("consistent", None)


@pytest.mark.parametrize("method", [name for name in METHODS if name != "aces-c"])
def test_a_candidate_that_cannot_run_is_last_and_changes_nothing(method):
    rows = {"a": "110", "b": "110", "c": "000"}
    without, result = (judged(matrix_of(**more, **rows), method) for more in ({}, {"A": "---"}))
    *others, last = result.candidates
    assert (others, result.tests) == (without.candidates, without.tests)
    assert (last.name, last.rank, last.problem) == ("A", 4, "bad")
    assert last.score <= others[-1].score


def test_a_hang_and_a_failure_are_different_groups():
    result = judged(matrix_of(a="11", fails="10", hangs="1t"))
    assert [(c.rank, c.group) for c in result.candidates] == [(1, 0), (2, 1), (2, 2)]


@every_method
@pytest.mark.parametrize(
    "rows, best, note",
    [
        ({}, None, "No candidate could run."),
        ({"a": "--"}, None, "No candidate could run."),
        ({"current": "", "a": ""}, None, "nothing to judge by"),
        ({"current": "10"}, "current", "One implementation is too few"),
        ({"a": "00", "b": "00"}, None, "none looks right"),
    ],
)
def test_too_little_to_go_on(method, rows, best, note):
    result = judged(matrix_of(**rows), method)
    assert result.best == best
    assert note in result.notes[0]
    assert set(verdicts(result)) <= {"undecided"}


def test_a_zero_weight_is_no_suspicion():
    result = judged(matrix_of(a="11", b="11", c="11"), "aces-c")
    assert [(test.weight, test.loo_auc) for test in result.tests] == [(0, None)] * 2
    assert (verdicts(result), set(ranks(result).values())) == (["consistent"] * 2, {1})


def random_matrix(generator):
    n, m = generator.choice([3, 8, 40]), generator.choice([2, 6, 15])
    kinds = ["".join(generator.choices("11110000s", k=m)) for _ in range(n // 2 + 1)]
    calls = [
        call_of(f"f({k})", [k] * (k < m), generator.choices([0, 0, 0, 0, 1, "Error", None], k=n))
        for k in range(generator.choice([0, 2, m + 3]))
    ]
    rows = {f"c{i}": generator.choice(kinds) for i in range(n)}
    return matrix_of(anchors=generator.randrange(2), calls=calls, **rows)


@every_method
def test_every_test_that_first_place_fails_is_a_finding(method):
    generator, kinds = random.Random(0), set()
    for _ in range(20):
        result = judged(random_matrix(generator), method)
        found = {finding.test: finding.kind for finding in findings_of(Result([result]))}
        first = [result.matrix[c.name] for c in result.candidates if c.rank == 1]
        for j, test in enumerate(result.tests):
            if not test.anchor and any(row[j].is_failure for row in first):
                kinds.add(found.get(test.id))
            else:
                assert found.get(test.id) != "disputed"
    assert kinds == {"suspicious", "disputed"}


def shuffled(matrix, generator):
    """The candidates are renamed too, since their names decide the order that they are read in."""
    rows, columns, calls = (
        generator.sample(range(len(part)), len(part))
        for part in (matrix.rows, matrix.columns, matrix.calls)
    )
    return Matrix(
        matrix.target,
        tuple(matrix.columns[j] for j in columns),
        tuple(
            Row(f"{new:02} {row.name}", tuple(row.cells[j] for j in columns), row.code)
            for new, row in enumerate(matrix.rows[i] for i in rows)
        ),
        tuple(
            Call(c.text, tuple(map(columns.index, c.columns)), tuple(c.values[i] for i in rows))
            for c in (matrix.calls[k] for k in calls)
        ),
    )


@every_method
@pytest.mark.parametrize("seed", range(25))
def test_reordering_changes_no_result(method, seed):
    def facts(result):
        exact, close, groups = {}, {}, {}
        for c in result.candidates:
            name = c.name.split()[-1]
            exact[name], close[name] = c.rank, c.score
            groups.setdefault(c.group, set()).add(name)
        for t in result.tests:
            exact[t.id], close[t.id] = (t.verdict, t.p_wrong, t.loo_auc), t.weight
        return (exact, set(map(frozenset, groups.values())), result.notes), close

    generator = random.Random(seed)
    matrix = random_matrix(generator)
    exact, close = facts(judged(matrix, method))
    assert facts(judged(shuffled(matrix, generator), method)) == (exact, pytest.approx(close))


def test_only_aces_c_counts_a_candidate_that_cannot_be_loaded_as_failing():
    def weights(method, **more):
        result = judge(matrix_of(a="111", b="110", c="100", **more), method, METHODS[method])
        return [test.weight for test in result.tests]

    assert weights("aces-c", d="---") == weights("aces-c", d="000") != weights("aces-c")
    assert weights("auto", d="---") == weights("auto")


def test_no_test_that_first_place_passes_is_accused():
    generator, outvoted = random.Random(0), 0
    for _ in range(200):
        common = "".join(generator.choices("01", (1, 4), k=12))
        rows = {f"c{i}": common for i in range(generator.randint(3, 9))}
        for i in range(3):
            rows[f"d{i}"] = "".join(c if generator.random() < 0.7 else "1" for c in common)
        result = judged(matrix_of(**rows))
        leaders = [rows[c.name] for c in result.candidates if c.rank == 1]
        for j, test in enumerate(result.tests):
            if any(row[j] == "1" for row in leaders):
                outvoted += test.p_wrong >= 0.6
                assert test.verdict != "suspicious"
    assert outvoted
