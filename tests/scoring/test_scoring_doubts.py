"""When no candidate looks right, whose agreement counts, and what a docstring says in prose."""

import dataclasses
import sys

import pytest
from test_scoring_judge import executed, judged, matrix_of, verdicts

from pytest_aces.core.advice import advice_on
from pytest_aces.core.source.examples import examples_in
from pytest_aces.execution.values.literals import documented_values
from pytest_aces.pool import Candidate

WAYS = [
    "def f(n):\n    return n if n >= 0 else -n\n",
    "def f(n):\n    return max([n, -1 * n])\n",
    "import math\ndef f(n):\n    return int(math.sqrt(n**2))\n",
    "def f(n):\n    while n < 0:\n        n *= -1\n    return n\n",
]
COPIES = [
    WAYS[0].replace("n)", f"{v})").replace("n if n", f"{v} if {v}").replace("-n", f"-{v}")
    for v in "abcd"
]
#: Four of eight tests contradict every candidate.
CONTESTED = [(-1, 1), (2, 2), (-3, 3), (4, 4), (-5, -5), (-6, -6), (-7, -7), (-8, -8)]


def written(codes, writers=("",) * 4):
    matrix = executed({f"c{i}": abs for i in range(len(codes))}, CONTESTED, probes=range(8, 20))
    pairs = zip(matrix.rows, codes, writers, strict=False)
    rows = tuple(dataclasses.replace(row, code=code, writer=writer) for row, code, writer in pairs)
    return judged(dataclasses.replace(matrix, rows=rows))


def test_copies_of_one_idea_are_one_witness():
    different, alike = written(WAYS), written(COPIES)
    assert verdicts(different)[4:] == verdicts(alike)[4:] == ["suspicious"] * 4
    assert alike.tests[-1].p_wrong < different.tests[-1].p_wrong
    assert alike.p_right < different.p_right


def test_samples_of_one_model_count_for_less_than_those_of_several():
    one, several = written(WAYS, "mmmm"), written(WAYS, "klmn")
    assert one.p_right < several.p_right
    assert one.tests[-1].p_wrong < several.tests[-1].p_wrong


def test_a_candidate_that_was_made_from_another_is_no_witness():
    def doubt(name):
        matrix = executed({"a": abs, name: abs}, CONTESTED)
        rows = (dataclasses.replace(r, code=c) for r, c in zip(matrix.rows, WAYS, strict=False))
        return judged(dataclasses.replace(matrix, rows=tuple(rows))).tests[-1].p_wrong

    assert doubt("smallest_01") < doubt("b")


def test_candidates_that_scatter_are_not_advised():
    functions = {f"c{k}": lambda n, k=k: n * k + (n > 3) for k in range(1, 7)}
    result = judged(executed(functions, [(1, 1), *((n, n * n) for n in range(7, 14))]))
    assert result.best == "c1" and result.is_in_doubt and not advice_on(result).take


def test_an_anchor_that_every_candidate_fails_is_a_reason_for_doubt():
    met, missed = (
        judged(matrix_of(anchors=1, a=f"{c}1110", b=f"{c}1110", c=f"{c}1001")) for c in "10"
    )
    assert missed.p_right < 0.5 < met.p_right


def test_a_candidate_that_fails_an_anchor_which_passes_today_is_not_advised():
    result = judged(matrix_of(anchors=2, current="10011", a="01111", b="01111", c="01111"))
    assert result.best == "a" and not advice_on(result).take


@pytest.mark.parametrize(
    ("text", "value"),
    [
        *((f"f(2) {sign} 4", "4") for sign in ("==", "->", "-->", "=>", "==>", "=", "→", "# =>")),
        ("So f(2) returns 4.", "4"),
        ("`f(2)` should return `'a, b'`, as expected", "'a, b'"),
        ("* f(2) == 4.5.  Then more.", "4.5"),
        ("f(2) == [1, (2, 3)], because", "[1, (2, 3)]"),
        ("f(2) -> true  # even", "True"),
        ("f(2) raises a ValueError", "raises ValueError"),
        ("For example, f(2)\n    {'a': 1}\n", "{'a': 1}"),
    ],
)
def test_an_example_in_prose(text, value):
    assert list(examples_in(text, "f")) == [("f(2)", value)]


@pytest.mark.parametrize(
    "text",
    [
        ">>> f(2)\n4",
        "f(2) == 4 or 5",
        "f(2) == 2 * f(1)",
        "f(2) returns 4 if the cache is warm",
        "f(2) never returns 4",
        "1 + f(2) == 5",
        "len(f(2)) == 4",
        "other.f(2) == 4",
        "f(n) == 4",
        "f(2) >= 4",
        "f(2) != 4",
        "f(2) == 4, and later f(2) == 5",
        "f(" * 5000,
    ],
)
def test_what_is_no_example(text):
    assert documented_values(text, "f") == {}


@pytest.mark.parametrize(
    ("head", "writer"),
    [
        (b"# Written by gpt-4.1 for aces generate.\n", "gpt-4.1"),
        (b"\xef\xbb\xbf# Written by gpt-4.1, to repair gen_01.\r\n", "gpt-4.1"),
        (b"# Written for aces evolve, in generation 1.\n# Model: gpt-4.1\r\n", "gpt-4.1"),
        (b"# Sorts first.\n", ""),
    ],
)
def test_the_writer_of_a_candidate(head, writer):
    assert Candidate("a", head + b"def f(): ...").writer == writer


ROUND = """
    def nearest(x):
        \'\'\'The nearest whole number. {}\'\'\'
        return round(x)
"""
HALF_UP = "import math\ndef nearest(x):\n    return math.floor(x + 0.5)\n"


def rounding(project, example=""):
    tests = "from m import nearest\n" + "".join(
        f"def test_{n}():\n    assert nearest({n}.25) == {n}\n" for n in range(4)
    )
    rivals = {"a": "def nearest(x):\n    return int(f'{x:.0f}')\n", "half_up": HALF_UP}
    return project.write({"m.py": ROUND.format(example)}).pool("m/nearest", tests, **rivals)


def test_an_example_outweighs_a_majority_and_is_named(project):
    run = rounding(project, "So nearest(2.5) returns 3.").judge()
    assert run.target["best"] == "half_up" and 0 < run.target["p_right"] < 1
    assert run.says("The docstring says that nearest(2.5) gives 3, but it gives 2 in current.")
    assert project.aces("review", "--right=test_0").says("First place for m.py::nearest: half_up.")


def test_none_is_right_comes_first_and_nothing_is_offered(project):
    tests = "from m import f\n" + "".join(
        f"def test_{n}():\n    assert f({n}) == {n * n}\n" for n in range(1, 9)
    )
    rivals = {f"c{k}": f"def f(n):\n    return n ** 3 * {k} - {k - 1} * 7\n" for k in range(1, 6)}
    project.write({"m.py": "def f(n):\n    'The square.'\n"}).pool("m/f", tests, **rivals)
    run = project.judge()
    assert run.output.partition("m.py::f")[2].lstrip("- \n").startswith("Probably none of these")
    assert not run.says("Take it") and not any(t["supported"] for t in run.target["tests"])
    assert run.says("f(2) gives 8 in c1, but the test expects 4. If the test is right, they")


def test_a_model_answers_from_the_specification_and_sees_no_code(project):
    answerer = """
        import math, re, sys
        prompt = sys.stdin.read()
        open(sys.argv[1], "a").write(prompt)
        x = float(re.search(r"^nearest\\((.*)\\)$", prompt, re.M)[1])
        print(f"Halves go up.\\n**Answer:** `{math.floor(x + 0.5)}`")
    """
    rounding(project, "Halves go up.").write({"answerer.py": answerer})
    before = project.judge().target["candidates"]
    words = f"{sys.executable} {project.root}/answerer.py {project.root}/prompts"
    run = project.aces("review", f"--model=command:{words}")
    assert run.status == 0 and run.says("The model says that nearest(")
    prompts = (project.root / "prompts").read_text()
    assert "Halves go up." in prompts
    assert not any(text in prompts for text in ("round(", "floor", "half_up", ".0f"))
    assert not (project.root / ".aces/m/nearest/answers.json").exists()
    after = project.judge().target["candidates"]
    old, new = ({c["name"]: c["score"] for c in both}["half_up"] for both in (before, after))
    assert new > old and all(c["anchors_failed"] == 0 for c in after)
