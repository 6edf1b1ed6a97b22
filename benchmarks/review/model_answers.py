"""Simulate a model that answers review's questions, to fit the weight of its answers.

With the given chance it says what the reference solution gives. Otherwise it says another of the
competing values, drawn at random. Each cell is the change in how often the pick is correct.
"""

import argparse
import gzip
import json
import random
from pathlib import Path

import numpy as np
from questions import reference_value, trials

from pytest_aces.pool.answered import with_model_answers
from pytest_aces.pool.answers import Answers
from pytest_aces.review.asking_a_model import QUESTIONS
from pytest_aces.review.questions import disputed_calls
from pytest_aces.scoring import METHODS, auto
from pytest_aces.scoring.judge import judge
from pytest_aces.scoring.ranking import TIE

ACCURACIES, FACTORS, REPEATS = (0.7, 0.85, 0.95), (1, 0.95, 0.9, 0.8, 0.7, 0.5), 5


def picks(trial: trials.Trial, reference: str) -> np.ndarray:
    """By accuracy and factor."""
    matrix, labels, generator = trial.matrix, trial.correct, random.Random(trial.problem.name)
    correct = np.array([labels[matrix.rows[i].name] for i in trial.runnable])
    scores = auto.auto(trial.evidence()).candidates
    calls = disputed_calls(matrix, judge(matrix, "auto", METHODS["auto"]), Answers())[:QUESTIONS]
    truths = [(call, reference_value(trial, reference, call.text)) for call in calls]
    hits = np.zeros((len(ACCURACIES), len(FACTORS)))
    for row, accuracy in [*enumerate(ACCURACIES)] * REPEATS:
        answers = Answers()
        for call, truth in ((call, truth) for call, truth in truths if truth):
            others = list(dict.fromkeys(v for v in call.values if v and v.key != truth.key))
            is_right = generator.random() < accuracy or not others
            answers.add_call(call.text, truth if is_right else generator.choice(others))
        rows = with_model_answers(matrix, answers, Answers(), {}).rows
        against = np.array([rows[i].contradictions for i in trial.runnable])
        for column, factor in enumerate(FACTORS):
            weighed = scores * factor**against
            hits[row, column] += correct[weighed >= weighed.max() * (1 - TIE)].mean() / REPEATS
    return hits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", type=Path, nargs="+", help="labelled pools, as .jsonl.gz")
    trials.add_arguments(parser, "8x20")
    args = parser.parse_args()
    for pool in args.pools:
        with gzip.open(pool, "rt", encoding="utf-8") as lines:
            references = [json.loads(line)["reference"] for line in lines]
        for size in args.sizes.split(","):
            drawn = (trial for trial in trials.load(pool, size, args) if trial.runnable)
            hits = 100 * np.mean([picks(t, references[int(t.problem.name[1:])]) for t in drawn], 0)
            print(f"## {pool.name}, {size}: {hits[0, 0]:.1f} without answers\n")
            print("| Right |", *(f"{factor} |" for factor in FACTORS[1:]))
            for accuracy, row in zip(ACCURACIES, hits, strict=True):
                print(f"| {accuracy:.0%} |", *(f"{hit - row[0]:+.1f} |" for hit in row[1:]))
            print(flush=True)


if __name__ == "__main__":
    main()
