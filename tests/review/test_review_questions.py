import random

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import Call, Cell, Column, Matrix, Outcome, Row
from pytest_aces.core.result import Verdict
from pytest_aces.execution.values.literals import parse_value
from pytest_aces.pool.answered import judge_answered
from pytest_aces.pool.answers import AboutTest, Answers
from pytest_aces.review.questions import next_question
from pytest_aces.scoring import METHODS

CELLS = {".": Cell(Outcome.PASSED), "F": Cell(Outcome.FAILED), "s": Cell(Outcome.SKIPPED)}


def matrix_of(rows, calls=None, **first_column):
    width = len(next(iter(rows.values())))
    return Matrix(
        "m.py::f",
        tuple(Column(f"t{j}", False, **({} if j else first_column)) for j in range(width)),
        tuple(Row(name, tuple(map(CELLS.get, cells)), name) for name, cells in rows.items()),
        tuple(
            Call(text, (), tuple(map(parse_value, values)))
            for text, values in (calls or {}).items()
        ),
    )


def judged(matrix, answers, method="auto"):
    digests = {column.id: "same" for column in matrix.columns}
    return judge_answered(matrix, answers, digests, method, METHODS[method])


def about(**tests):
    return Answers({test: AboutTest(right, "same") for test, right in tests.items()})


CROWD = matrix_of({"current": "F...", "a": "F...", "b": "F...", "c": "F...", "lone": ".FF."})


@pytest.mark.parametrize("method", ["auto", "vote", "b4", "aces-c"])
@pytest.mark.parametrize("answers", [about(t0=True), about(t1=False)], ids=["right", "wrong"])
def test_one_answer_outranks_a_crowd(answers, method):
    assert judged(CROWD, Answers(), method).best == "current"
    result = judged(CROWD, answers, method)
    assert result.best == "lone"
    assert [test.id for test in result.tests] == ["t0", "t1", "t2", "t3"]
    assert result.matrix["lone"] == [cell.outcome for cell in CROWD.rows[-1].cells]


def test_answers_decide_verdicts():
    tests = judged(CROWD, about(t0=True, t1=False, t3=True)).tests
    assert [(test.verdict, test.p_wrong) for test in tests if test.right is not None] == [
        (Verdict.POSSIBLE_BUG, 0),
        (Verdict.SUSPICIOUS, 1),
        (Verdict.CONSISTENT, 0),
    ]


def test_an_answer_that_no_candidate_agrees_with():
    result = judged(CROWD, about(t3=False))
    assert (result.best, result.tests[3].verdict) == ("current", Verdict.SUSPICIOUS)
    assert "No candidate agrees with your answer about t3." in result.notes


def test_a_right_test_that_every_candidate_fails_stays_a_finding_and_raises_doubt():
    matrix = matrix_of(dict.fromkeys("abc", "...F"))
    before, after = (judged(matrix, answers) for answers in (Answers(), about(t3=True)))
    assert after.tests[3].kind == "possible-bug"
    assert after.is_in_doubt and not before.is_in_doubt
    assert judged(matrix, about(t3=False)).p_right == before.p_right


@pytest.mark.parametrize(("test", "is_warned"), [("t1", True), ("t0", False)])
def test_calling_a_test_wrong_that_most_pass_asks_for_the_value(test, is_warned):
    notes = judged(CROWD, about(**{test: False})).notes
    assert any("--expect" in note for note in notes) == is_warned


def test_a_disputed_test_is_asked_about_before_other_undecided_ones():
    matrix = matrix_of({"current": ".F"})
    assert next_question(matrix, judged(matrix, Answers()), Answers()).subject == "t1"


def test_an_answer_lapses_when_its_test_changes():
    result = judged(CROWD, Answers({"t0": AboutTest(True, "earlier")}))
    assert (result.best, result.tests[0].right) == ("current", None)
    assert any("t0 has changed" in note for note in result.notes)


def test_no_answer_gives_a_flaky_test_a_vote():
    matrix = matrix_of({"current": "F..", "a": "F..", "lone": "..F"}, flaky="It changes.")
    result = judged(matrix, about(t0=True))
    assert (result.best, result.tests[0].verdict) == ("current", Verdict.FLAKY)


def test_an_input_is_asked_about_where_no_test_separates():
    calls = {"f(0)": "111", "f({'a', 'b'})": "112", "f(Cart())": "123"}
    matrix = matrix_of({"current": ".", "a": ".", "b": "."}, calls)
    assert next_question(matrix, judged(matrix, Answers()), Answers()).subject == "f({'a', 'b'})"
    answers = Answers(calls={'f({"b","a"})': parse_value("2.0")})
    result = judged(matrix, answers)
    assert result.best == "b" and not any("has not been run" in note for note in result.notes)


def test_answers_that_no_candidate_satisfies_together():
    matrix, answers = matrix_of({"current": ".F.", "a": "F.F"}), about(t0=True, t1=True)
    assert next_question(matrix, judged(matrix, answers), answers).subject == "t2"
    assert next_question(matrix, judged(matrix, answers), answers, {"t2"}) is None


def test_a_skip_does_not_bring_the_same_split_again():
    matrix = matrix_of({"current": ".", "a": "."}, {"f(1)": "12", "f(22)": "34"})
    result = judged(matrix, Answers())
    assert next_question(matrix, result, Answers()).subject == "f(1)"
    assert next_question(matrix, result, Answers(), {"f(1)", "t0"}) is None


@pytest.mark.parametrize("truth", range(8))
def test_three_questions_find_one_of_eight(truth):
    """Three tests halve the candidates. Sixteen more single one out, and are worth less."""
    columns = [[i >> bit & 1 for i in range(8)] for bit in range(3)]
    columns += [[(i == j) == flip for i in range(8)] for j in range(8) for flip in (False, True)]
    random.Random(truth).shuffle(columns)
    matrix = matrix_of({f"c{i}": "".join("F."[c[i]] for c in columns) for i in range(8)})
    answers = Answers()
    for _ in range(3):
        result = judged(matrix, answers)
        j = next_question(matrix, result, answers).column
        answers.add_test(result.tests[j], right=bool(columns[j][truth]))
    assert [c.name for c in judged(matrix, answers).candidates if not c.anchors_failed] == [
        f"c{truth}"
    ]


@pytest.mark.parametrize(
    ("typed", "text"),
    [(" 2.5 ", "2.5"), ('"a"', "'a'"), ("Raises errors.Empty()", "Empty"), ("None", "None")],
)
def test_values_as_typed(typed, text):
    assert parse_value(typed).text == text


@pytest.mark.parametrize("typed", ["", "two", "open('x', 'w')", "[1,", "{[]}", "\0", "(" * 500])
def test_what_is_no_value(typed):
    with pytest.raises(AcesError, match="is no value"):
        parse_value(typed)
