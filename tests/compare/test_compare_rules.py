import pytest

from pytest_aces.core.advice import advice_on
from pytest_aces.core.matrix import Call, Cell, Column, Matrix, Outcome, Row, Value
from pytest_aces.core.result import ComparedPatch
from pytest_aces.core.wording import told_apart
from pytest_aces.scoring import METHODS
from pytest_aces.scoring.judge import judge

NAMES = ("current", "a", "b", "c")
CELLS = {".": Cell(Outcome.PASSED), "F": Cell(Outcome.FAILED)}


def judged(tests=(), calls=(), traits="abc"):
    """A test is its author and a mark for each row. A call is a value for each, and ! raises."""
    columns = tuple(Column(f"t{j}", False, authors=[t[0]]) for j, t in enumerate(tests))
    rows = tuple(
        Row(name, tuple(CELLS[marks[i]] for _, marks in tests), name, traits=["", *traits][i])
        for i, name in enumerate(NAMES)
    )
    made = (Call(f"f({c})", (), tuple(Value(v, v, v == "!") for v in c)) for c in calls)
    result = judge(Matrix(".", columns, rows, tuple(made)), "auto", METHODS["auto"])
    result.patches = [ComparedPatch(name, [], 1, 1, 0, []) for name in NAMES[1:]]
    return result


@pytest.mark.parametrize(
    ("evidence", "first"),
    [
        pytest.param({"tests": [("x", "F.FF")]}, "a", id="one passes an outside test"),
        pytest.param({"tests": [("x", "F.FF"), ("b", "FF.F")]}, "a", id="outside beats own word"),
        pytest.param({"tests": [("x", "F.FF"), ("y", ".F..")]}, "a", id="a test pins the bug"),
        pytest.param({"tests": [("x", "F..."), ("y", ".F..")]}, "bc", id="a regression"),
        pytest.param({"tests": [("x", ".F..")], "calls": ["1211"]}, "a", id="only idle ones pass"),
        pytest.param({"calls": ["1211"]}, "a", id="the others do nothing"),
        pytest.param({"tests": [("a", "FFFF")], "calls": ["1211"]}, "a", id="red beats idle"),
        pytest.param({"tests": [("a", "FFFF")], "calls": ["1221"]}, "b", id="green beats red"),
        pytest.param({"calls": ["1!11"]}, "abc", id="a crash is no deed"),
        pytest.param({"calls": ["1!11"], "traits": ["!", "b", "c"]}, "a", id="a raise is one"),
        pytest.param({"calls": ["1222", "1311"]}, "abc", id="agreeing with current"),
        pytest.param({"calls": ["1222", "1!11"]}, "bc", id="a crash where the others answer"),
        pytest.param({"calls": ["1223"], "traits": "abb"}, "ab", id="values before likeness"),
        pytest.param({"calls": ["1222"], "traits": ["xy", "xy", "x"]}, "ab", id="the same edit"),
        pytest.param({"calls": ["1222"], "traits": ["xy", "xz", "x"]}, "abc", id="half of a fix"),
    ],
)
def test_first_place(evidence, first):
    assert "".join(c.name for c in judged(**evidence).candidates if c.rank == 1) == first


@pytest.mark.parametrize(
    ("calls", "take", "words"),
    [
        (["1222"], "a", "a and b are in first place only by the likeness of the diffs, ahead of c"),
        (["1234"], None, "f(1234) gives 2 in a, but gives 3 in b."),
        (["1111"], None, "Nothing that was run shows a patch to be better"),
    ],
)
def test_the_advice_says_what_decided(calls, take, words):
    advice = advice_on(judged(calls=calls, traits="xxy"))
    assert advice.take == take and words in advice.text


@pytest.mark.parametrize(
    ("names", "shown"),
    [
        (["tries/agent-1", "tries/agent-2", "b"], ["...gent-1", "...gent-2", "b"]),
        (["one/model.patch", "two/model.patch"], ["one/mo...", "two/mo..."]),
        (["tries/1/model.patch", "tries/2/model.patch"], None),
    ],
)
def test_long_names_stay_apart(names, shown):
    assert told_apart(names, 9) == (shown or names)
