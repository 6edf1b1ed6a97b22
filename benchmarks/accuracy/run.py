"""Measure how well each method picks a candidate, and how well wrong tests are found."""

import argparse
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
import trials
from measures import calibration_error, pass_at_1, percent
from trials import Trial

from pytest_aces.scoring import METHODS, Evidence, Scores, rank
from pytest_aces.scoring.groups import UNKNOWN, copies
from pytest_aces.scoring.judge import judge
from pytest_aces.vocabulary.matrix import CURRENT, Outcome
from pytest_aces.vocabulary.result import Verdict


def same_values(evidence: Evidence) -> Scores:
    """A baseline: how often other candidates return the same value on the tests' inputs."""
    scores = np.zeros(len(evidence.passed))
    for call in (call for calls in evidence.calls for call in calls):
        values = evidence.values[:, call]
        scores += (copies(values - UNKNOWN) - 1) * (values != UNKNOWN) * ~evidence.raised[:, call]
    return Scores(scores)


class Tally:
    """Counts by problem, so that problems can be resampled."""

    def __init__(self) -> None:
        #: Name, then problem, then [hits, trials] or [caught, wrong, accused, valid].
        self.picks = defaultdict(lambda: defaultdict(lambda: np.zeros(2)))
        self.rules = defaultdict(lambda: defaultdict(lambda: np.zeros(4)))
        self.predictions: list[tuple[float, bool]] = []

    def add(self, trial: Trial) -> None:
        evidence, name = trial.evidence(), trial.problem.name
        labels = trial.correct
        correct = np.array([labels[trial.matrix.rows[i].name] for i in trial.runnable], bool)
        rankings = {
            label: rank(evidence, method)
            for label, method in {**METHODS, "same values": same_values}.items()
        }
        picks = {label: pass_at_1(ranking.ranks, correct) for label, ranking in rankings.items()}
        picks["random pick"] = np.mean(trial.problem.correct)
        picks["any is correct"] = any(trial.problem.correct)
        for label, hit in picks.items():
            self.picks[label][name] += [hit, 1]

        tests = judge(trial.matrix, "auto", METHODS["auto"]).tests
        accusing = (Verdict.SUSPICIOUS, Verdict.BROKEN)
        rules = {
            "`suspicious` or `broken`": np.array([test.verdict in accusing for test in tests]),
            "leave-one-out AUC below ½": rankings["aces-c"].loo_auc < 0.5,
            "ACES-C weight is zero": rankings["aces-c"].weights == 0,
            "no candidate passes it": ~evidence.passed.any(axis=0),
            "B4's pick fails it": ~evidence.passed[rankings["b4"].ranks == 1][:1].any(axis=0),
        }
        wrong, valid = trial.wrong, ~trial.wrong & ~evidence.anchor
        for label, flags in rules.items():
            self.rules[label][name] += np.sum([flags & wrong, wrong, flags & valid, valid], axis=1)
        pairs = zip(tests, wrong, strict=True)
        self.predictions += [(t.p_wrong, label) for t, label in pairs if t.p_wrong is not None]

    def tables(self) -> Iterator[str]:
        yield "| Method | pass@1 | `auto` minus this, paired |\n| --- | --- | --- |"
        picks = {label: np.array(list(rows.values())).T for label, rows in self.picks.items()}
        for label, (hits, count) in picks.items():
            lead = percent(picks["auto"][0] - hits, count, sign="+")
            yield f"| {label} | {percent(hits, count)} | {lead} |"
        yield "\n| Rule | Wrong tests caught | Valid tests accused |\n| --- | --- | --- |"
        for label, rows in self.rules.items():
            caught, wrong, accused, valid = np.array(list(rows.values())).T
            yield f"| {label} | {percent(caught, wrong)} | {percent(accused, valid)} |"
        error = calibration_error(*np.array(self.predictions).T)
        yield f"\nCalibration error of p_wrong: {error:.3f}\n"


def cells_as_recorded(trial: Trial) -> Iterable[bool]:
    tests = trial.tests
    for row in (row for row in trial.matrix.rows if row.name != CURRENT):
        recorded = trial.problem.matrix[int(row.name[1:])]
        for cell, j in zip(row.cells, tests, strict=True):
            yield (cell.outcome is Outcome.PASSED) == (recorded[j] == "1")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", type=Path, help="a labelled pool, as .jsonl.gz")
    trials.add_arguments(parser, "full,10x20")
    args = parser.parse_args()
    for size in args.sizes.split(","):
        plain, anchored, same = Tally(), Tally(), []
        for trial in trials.load(args.pool, size, args):
            plain.add(trial)
            anchored.add(trial.with_anchor())
            same += cells_as_recorded(trial)
        for title, tally in (("no anchors", plain), ("one anchor", anchored)):
            print(f"## {args.pool.name}, {args.mode}, {size}, {title}\n", *tally.tables(), sep="\n")
        if args.mode == "executed":
            print(f"{np.mean(same):.2%} of {len(same):,} cells are as the pool recorded them.\n")


if __name__ == "__main__":
    main()
