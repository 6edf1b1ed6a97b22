"""The published methods, against their papers' values and against plain re-computation."""

import itertools
import math
import sys
from fractions import Fraction as F

import numpy as np
import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.scoring import METHODS, Evidence, Scores, aces, bace, ds3, loo_auc, rank

# The worked examples of the ACES paper. The first three rows are the correct candidates.
EASY = "1111101000 1101010100 1010110000 0110000011 0001100011 0000011011 0000000111 0000000011"
HARD = "1111101000 1110010000 1101100100 0001011111 0100001111 0000101111 0000001111 0000001101"


def evidence_of(rows, **more):
    return Evidence.of([[int(cell) for cell in row] for row in rows.split()], **more)


def scores_of(name, rows, **more):
    return METHODS[name](evidence_of(rows, **more)).candidates


@pytest.mark.parametrize(
    "rows, expected",
    [
        (EASY, "2/3 2/3 1/2 2/3 1/2 2/5 7/12 7/24 0 0"),
        (HARD, "1/3 3/8 1/3 2/3 1/2 1/3 1/3 5/24 3/8 1/6"),
    ],
)
def test_the_exact_aucs_of_the_worked_examples(rows, expected):
    assert loo_auc(evidence_of(rows)).tolist() == [float(F(text)) for text in expected.split()]


@pytest.mark.parametrize("seed", range(10))
def test_auc_counts_the_pairs_that_ran(seed):
    random = np.random.default_rng(seed)
    evidence = Evidence.of(random.random((6, 8)) < 0.6, ran=random.random((6, 8)) < 0.8)
    for j, auc in enumerate(loo_auc(evidence)):
        others = np.delete(evidence.passed, j, axis=1).sum(axis=1)
        pairs = itertools.product(others[evidence.passed[:, j]], others[evidence.failed[:, j]])
        wins = [(np.sign(a - b) + 1) / 2 for a, b in pairs]
        assert auc == pytest.approx(np.mean(wins) if wins else np.nan, nan_ok=True)


def test_aces_c_weights():
    weights = METHODS["aces-c"](evidence_of(EASY)).weights
    assert weights == pytest.approx([15 / 384, 15 / 384, 0, 15 / 384, 0, 0, 1 / 64, 0, 0, 0])


def test_aces_o_comes_close_to_the_printed_weights():
    printed = [0.40, 0.14, 0.15, 0.14, 0.15, 0, 0, 0, 0, 0]
    assert METHODS["aces-o"](evidence_of(EASY)).weights == pytest.approx(printed, abs=0.02)


@pytest.mark.parametrize("seed", range(5))
def test_the_aces_o_gradient_against_finite_differences(seed):
    random = np.random.default_rng(seed)
    passed = random.random((9, 7)) < 0.5
    passed[1] = passed[0]
    objective = aces.SmoothAgreement(passed, ~passed, random.random(9))
    logits, step = random.normal(size=7), 1e-6
    slopes = [objective.value(logits + d) - objective.value(logits - d) for d in step * np.eye(7)]
    assert objective.gradient(logits) == pytest.approx(np.array(slopes) / (2 * step), abs=1e-8)


def test_aces_o_learns_only_from_the_candidates_with_most_votes():
    shortlist = " ".join(["1111101000", "1101011100", "1010110011", "0110101011"] * 6)
    learnt = METHODS["aces-o"](evidence_of(shortlist)).weights
    with_stragglers = METHODS["aces-o"](evidence_of(shortlist + " 0000000111" * 9)).weights
    assert with_stragglers == pytest.approx(learnt)


@pytest.mark.parametrize("name", ["auto", "aces-c", "aces-o"])
def test_the_correct_candidates_lead_the_easy_example(name):
    assert rank(evidence_of(EASY), METHODS[name]).ranks[0] == 1


def test_vote_and_codet():
    rows = "1110 1001 1001 1001"
    assert scores_of("vote", rows).tolist() == [3, 2, 2, 2]
    assert scores_of("codet", rows) == pytest.approx([3] + [2 * math.sqrt(3)] * 3)


def test_b4_adds_its_four_terms():
    def beta(a, b):
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    # If 110 is correct: 2 of 3 tests are valid, 2 of 4 candidates are correct, and the other
    # two pass 1 of 4 cells on valid tests and 1 of 2 on the invalid one.
    expected = beta(1002, 2) + beta(1002, 3) + beta(2, 4) + beta(2, 100_001)
    assert scores_of("b4", "110 110 101 000")[0] == pytest.approx(expected)


def test_bace_check_values():
    belief = np.array(0.2)
    assert bace.evidence_on_candidate(belief) == pytest.approx((0.15415, -0.05407), abs=1e-5)
    assert bace.evidence_on_test(belief) == pytest.approx((0.49248, -0.19783), abs=1e-5)
    assert bace.evidence_on_candidate(np.array(1.0))[0] == pytest.approx(1.60944, abs=1e-5)


@pytest.mark.parametrize(
    "evidence_on, turn", [(bace.evidence_on_test, 0.0526), (bace.evidence_on_candidate, 0.158)]
)
def test_bace_evidence_inverts_at_a_low_belief(evidence_on, turn):
    gains, losses = evidence_on(np.array([turn - 0.001, turn + 0.001]))
    assert gains[0] < 0 < gains[1]
    assert losses[1] < 0 < losses[0]


def test_bace_without_anchors_ranks_as_the_vote():
    evidence = Evidence.of(np.random.default_rng(0).random((30, 3000)) < 0.9)
    assert (rank(evidence, METHODS["bace"]).ranks == rank(evidence, METHODS["vote"]).ranks).all()


def test_bace_doubts_a_test_that_only_those_who_fail_the_anchor_pass():
    anchor, right, wrong = bace.bace(evidence_of("110 001 001", anchor=[1, 0, 0])).weights
    assert wrong < bace.PRIOR < right < anchor == 1


def test_ds3_prefers_clean_simple_code():
    clean = "def f(x):\n    return helper(x)"
    unused = "def f(x):\n    y = 1\n    return x"
    branchy = "def f(x):\n    return x if x else x and 0"
    first, *others = scores_of("aces-ds3", "1 1 1 1", code=[clean, unused, branchy, "def f(:"])
    assert first > max(others)
    assert ds3.static_score("    def f(self):\n        return 1") == ds3.static_score(clean)


def test_ds3_favours_candidates_that_return_the_same_value():
    a, b, alone = scores_of("aces-ds3", "0 0 0", values=[[7], [7], [8]], calls=[[0]])
    assert a == b > alone


def test_ds3_names_its_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "radon.visitors", None)
    with pytest.raises(AcesError, match=r"install .*'radon>=6'"):
        scores_of("aces-ds3", "1")


@pytest.mark.parametrize("scores", [[1.0], [1.0, np.nan]])
def test_a_faulty_method_gets_a_message(scores):
    with pytest.raises(AcesError, match="finite score to each of the 2 candidates"):
        rank(evidence_of("1 0"), lambda evidence: Scores(np.array(scores)))


@pytest.mark.parametrize(
    "passed, more, message",
    [
        ([1, 0], {}, "candidates by tests"),
        ([[2]], {}, "only 0 and 1"),
        ([[1]], {"anchor": [1, 0]}, r"anchor must have shape \(1,\)"),
        ([[1]], {"values": [[0.5]]}, "integers"),
        ([[1]], {"calls": [[0]]}, "columns of values"),
        ([[1]], {"code": []}, "1 sources"),
    ],
)
def test_evidence_is_checked(passed, more, message):
    with pytest.raises(ValueError, match=message):
        Evidence.of(passed, **more)
