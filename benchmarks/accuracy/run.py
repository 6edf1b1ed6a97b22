"""Measure how well each method picks a candidate, and how well wrong tests are found.

With several pools, each is judged with coefficients that were fitted on the others.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import fit
import numpy as np
import trials
from measures import calibration_error, error_by_chance, lead, percent
from trials import Trial

from pytest_aces.core.matrix import CURRENT, Outcome
from pytest_aces.scoring import METHODS, Evidence, Scores, doubts, loo_auc
from pytest_aces.scoring.groups import UNKNOWN, copies
from pytest_aces.scoring.judge import judge
from pytest_aces.scoring.ranking import TIE

ACCUSED = "`suspicious` or `broken`"
SIMPLE = ("no candidate passes it", "that, or its AUC is below a half", "B4's pick fails it")


def same_values(evidence: Evidence) -> Scores:
    """A baseline: how often other candidates return the same value on the tests' inputs."""
    scores = np.zeros(len(evidence.passed))
    for call in (call for calls in evidence.calls for call in calls):
        values = evidence.values[:, call]
        scores += (copies(values - UNKNOWN) - 1) * (values != UNKNOWN) * ~evidence.raised[:, call]
    return Scores(scores)


def first_place(evidence: Evidence, scores: np.ndarray, *, by_examples: bool) -> np.ndarray:
    """The other methods know nothing of examples, so those are applied for them, as anchors."""
    missed = 1000 * evidence.anchors_failed + by_examples * evidence.examples_missed
    scores = np.where(missed == missed.min(), scores, -np.inf)
    return scores >= scores.max() - TIE * abs(scores.max())


class Tally:
    """Counts by problem, so that problems can be resampled."""

    def __init__(self, methods: dict) -> None:
        self._methods = methods
        #: Name, then problem, then [hits, trials] or [caught, wrong, accused, valid].
        self.picks = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
        self.rules = defaultdict(lambda: defaultdict(lambda: np.zeros(4)))
        self.about_tests: list[tuple[float, bool]] = []
        self.about_best: list[tuple[float, float, bool]] = []

    def add(self, trial: Trial) -> None:
        evidence, name, labels = trial.evidence(), trial.problem.name, trial.correct
        correct = np.array([labels[trial.matrix.rows[i].name] for i in trial.runnable], bool)
        firsts = {
            label: first_place(evidence, method(evidence).candidates, by_examples=label != "auto")
            for label, method in self._methods.items()
        }
        picks = {label: correct[first].mean() for label, first in firsts.items()}
        picks["random pick"] = np.mean(trial.problem.correct)
        picks["any is correct"] = any(trial.problem.correct)
        for label, hit in picks.items():
            self.picks[label][name] += [hit, 1]

        result = judge(trial.matrix, "auto", METHODS["auto"])
        kinds, nobody = [test.kind for test in result.tests], ~evidence.passed.any(axis=0)
        rules = {
            "`suspicious`": np.isin(kinds, ["suspicious"]),
            ACCUSED: np.isin(kinds, ["suspicious", "broken"]),
            "those or `disputed`": np.isin(kinds, ["suspicious", "broken", "disputed"]),
            SIMPLE[0]: nobody,
            SIMPLE[1]: nobody | (loo_auc(evidence) < 0.5),
            SIMPLE[2]: ~evidence.passed[firsts["b4"]][0],
        }
        wrong, valid = trial.wrong, ~trial.wrong & ~evidence.anchor
        for label, flags in rules.items():
            self.rules[label][name] += np.sum([flags & wrong, wrong, flags & valid, valid], axis=1)
        pairs = zip(result.tests, wrong, strict=True)
        self.about_tests += [(t.p_wrong, label) for t, label in pairs if t.p_wrong is not None]
        if result.p_right is not None:
            self.about_best.append((result.p_right, picks["auto"], result.is_in_doubt))

    def tables(self) -> Iterator[str]:
        yield "| Method | pass@1 | `auto` minus this, paired |\n| --- | --- | --- |"
        picks = {label: np.array(list(rows.values())).T for label, rows in self.picks.items()}
        for label, (hits, count) in picks.items():
            gain = percent(picks["auto"][0] - hits, count, sign="+")
            yield f"| {label} | {percent(hits, count)} | {gain} |"
        yield "\n| Rule | Wrong tests caught | Valid tests accused | Really wrong |"
        yield "| --- | --- | --- | --- |"
        counts = {label: np.array(list(rows.values())) for label, rows in self.rules.items()}
        for label, rows in counts.items():
            caught, wrong, accused, valid = rows.T
            shares = (caught, wrong), (accused, valid), (caught, caught + accused)
            yield f"| {label} | {' | '.join(percent(*share) for share in shares)} |"
        ahead = lead(counts[ACCUSED], [counts[label] for label in SIMPLE])
        yield f"\nCaught beyond the simple rules, at the same rate of accusation: {ahead}"
        p_wrong, is_wrong = np.array(self.about_tests).T
        p_right, right, in_doubt = np.array(self.about_best).T
        yield f"\nCalibration error of p_wrong: {calibration_error(p_wrong, is_wrong):.3f}"
        error, floor = calibration_error(p_right, right), error_by_chance(p_right)
        yield f"Calibration error of p_right: {error:.3f}, where chance alone gives {floor:.3f}"
        shares = (f"{100 * right[in_doubt == side].mean():.0f}%" for side in sorted(set(in_doubt)))
        yield f"In doubt: {in_doubt.mean():.0%}. Right when not, and when so: {', '.join(shares)}\n"


def cells_as_recorded(trial: Trial) -> Iterable[bool]:
    tests = trial.tests
    for row in (row for row in trial.matrix.rows if row.name != CURRENT):
        recorded = trial.problem.matrix[int(row.name[1:])]
        for cell, j in zip(row.cells, tests, strict=True):
            yield (cell.outcome is Outcome.PASSED) == (recorded[j] == "1")


def measure(pool: Path, size: str, args: argparse.Namespace) -> None:
    methods = {name: METHODS[name] for name in ("auto", "b4", *args.methods.split(","))}
    tallies, same = defaultdict(lambda: Tally(methods | {"same values": same_values})), []
    drawn = [t.with_anchors(args.anchors) for t in trials.load(pool, size, args) if t.runnable]
    # A few examples in a whole pool would only repeat the table.
    has_examples = np.mean([trial.evidence().examples > 0 for trial in drawn]) > 0.1
    for trial in drawn:
        tallies["as it is"].add(trial)
        if has_examples:
            tallies["without the docstrings' examples"].add(trial.without_examples())
        same += cells_as_recorded(trial) if args.mode == "executed" else ()
    for title, tally in tallies.items():
        print(
            f"## {pool.name}, {args.mode}, {size}, {title}\n", *tally.tables(), sep="\n", flush=True
        )
    if same:
        print(f"{np.mean(same):.2%} of {len(same):,} cells are as the pool recorded them.\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", type=Path, nargs="+", help="labelled pools, as .jsonl.gz")
    parser.add_argument("--anchors", type=int, default=0, help="valid tests to make anchors of")
    parser.add_argument("--methods", default=",".join(METHODS))
    trials.add_arguments(parser, "full,8x20")
    args = parser.parse_args()
    collected = fit.collect(args.pools, args) if len(args.pools) > 1 else {}
    fit.report(collected)
    for pool in args.pools:
        for model, samples in collected.items():
            coefficients = getattr(doubts, model)
            fitted = fit.fit([sample for sample in samples if sample.pool != pool.name])
            coefficients.update(zip(list(coefficients), fitted, strict=True))
        for size in args.sizes.split(","):
            measure(pool, size, args)


if __name__ == "__main__":
    main()
