"""Fit the coefficients of p_wrong, and check them on problems and pools left out of the fit."""

import argparse
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trials
from measures import calibration_error

from pytest_aces.scoring import METHODS
from pytest_aces.scoring.judge import judge
from pytest_aces.scoring.wrong_tests import WrongTests
from pytest_aces.vocabulary.result import Verdict

FOLDS = 5


@dataclass
class Sample:
    """The tests of one pool at one size, with and without an anchor, except the broken ones."""

    pool: str
    size: str
    features: np.ndarray
    wrong: np.ndarray
    fold: np.ndarray

    @classmethod
    def of(cls, pool: str, size: str, drawn: Iterable[trials.Trial]) -> "Sample":
        parts = []
        for trial in (t for plain in drawn if plain.runnable for t in (plain, plain.with_anchor())):
            tests = judge(trial.matrix, "auto", METHODS["auto"]).tests
            judged = [t.p_wrong is not None and t.verdict is not Verdict.BROKEN for t in tests]
            # By function, because pools of one benchmark share problems but not their numbering.
            fold = np.full(sum(judged), zlib.crc32(trial.problem.function.encode()) % FOLDS)
            parts.append(
                (WrongTests.of(trial.evidence()).features[judged], trial.wrong[judged], fold)
            )
        return cls(pool, size, *map(np.concatenate, zip(*parts, strict=True)))


def fit(samples: list[Sample], without_fold: int | None = None) -> np.ndarray:
    """Logistic regression by Newton's method. Each sample counts the same."""
    features = np.concatenate([s.features for s in samples])
    wrong = np.concatenate([s.wrong for s in samples])
    weights = np.concatenate([(s.fold != without_fold) / len(s.fold) for s in samples])
    coefficients = np.zeros(features.shape[1])
    for _ in range(15):
        p = predict(features, coefficients)
        curvature = (features.T * weights * p * (1 - p)) @ features
        coefficients += np.linalg.solve(curvature, features.T @ (weights * (wrong - p)))
    return coefficients


def predict(features: np.ndarray, coefficients: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-(features * coefficients).sum(axis=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pools", type=Path, nargs="+", help="labelled pools, as .jsonl.gz")
    trials.add_arguments(parser, "full,10x20,4x10")
    args = parser.parse_args()
    samples = [
        Sample.of(pool.name, size, trials.load(pool, size, args))
        for pool in args.pools
        for size in args.sizes.split(",")
    ]
    print(f"COEFFICIENTS = {tuple(fit(samples).round(2).tolist())}\n")
    by_fold = np.array([fit(samples, fold) for fold in range(FOLDS)])
    print(
        "| Calibration error | Size | Problem left out | Pool left out |",
        "| ---" * 4 + " |",
        sep="\n",
    )
    for sample in samples:
        choices = [by_fold[sample.fold]]
        if others := [other for other in samples if other.pool != sample.pool]:
            choices.append(fit(others))
        errors = (calibration_error(predict(sample.features, c), sample.wrong) for c in choices)
        print(f"| {sample.pool} | {sample.size} | {' | '.join(f'{e:.3f}' for e in errors)} |")


if __name__ == "__main__":
    main()
