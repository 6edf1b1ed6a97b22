"""Measure what one and three questions of ``aces review`` add to picking a correct candidate.

The pool's reference solution answers: right, or else the right value, or else wrong. A question
about an input on which it raises or hangs is skipped, and counts all the same.

The labels can contradict each other: a correct candidate may pass a test that the reference fails,
or the reverse. The last row skips those tests, as a person should where either would do.
"""

import argparse
import gzip
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "accuracy"))

import recorded
import trials
from measures import percent
from trials import Trial

from pytest_aces.core.matrix import Value
from pytest_aces.execution.values.literals import input_in
from pytest_aces.pool.answered import judge_answered
from pytest_aces.pool.answers import Answers
from pytest_aces.review.questions import implied, next_question
from pytest_aces.scoring import METHODS

REPORTED = (0, 1, 3)
PEOPLE = {
    "right, wrong or a value": {"with_values": True},
    "only right or wrong": {"with_values": False},
    "that, where the labels agree": {"with_values": False, "skips": True},
}


def picks(
    trial: Trial, reference: str, *, with_values: bool, skips: bool = False
) -> Iterator[float]:
    """The chance that a pick from first place is correct, before and after each question."""
    matrix, answers, correct, wrong = trial.matrix, Answers(), trial.correct, trial.wrong
    digests = {column.id: "unchanged" for column in matrix.columns}
    asked = set() if with_values else {call.text for call in matrix.calls}
    while True:
        result = judge_answered(matrix, answers, digests, "auto", METHODS["auto"])
        yield np.mean([correct[c.name] for c in result.candidates if c.rank == 1])
        if question := next_question(matrix, result, answers, asked):
            asked.add(question.subject)
            j, call = question.column, question.call if with_values else None
            if skips and j is not None and is_contested(trial, j):
                continue
            if j is not None and not wrong[j]:
                answers.add_test(result.tests[j], right=True)
            elif call and (value := reference_value(trial, reference, call.text)):
                answers.add_call(call.text, value)
                if j is not None and (right := implied(matrix, j, call, value)) is not None:
                    answers.add_test(result.tests[j], right=right)
            elif j is not None:
                answers.add_test(result.tests[j], right=False)


def is_contested(trial: Trial, column: int) -> bool:
    problem, j = trial.problem, trial.tests[column]
    rows = (row for row, correct in zip(problem.matrix, problem.correct, strict=True) if correct)
    return any((row[j] == "1") != problem.valid[j] for row in rows)


def reference_value(trial: Trial, reference: str, call: str) -> Value | None:
    if not input_in(call):
        return None
    values = recorded._in_fork(1, recorded._replay, trial.problem, reference, [input_in(call)])
    return Value(**values[0]) if values and values[0] and not values[0]["raised"] else None


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pool", type=Path, help="a labelled pool, as .jsonl.gz")
    trials.add_arguments(parser, "full")
    args = parser.parse_args()
    with gzip.open(args.pool, "rt", encoding="utf-8") as lines:
        references = [json.loads(line)["reference"] for line in lines]

    for size in args.sizes.split(","):
        # By kind of answer and then by problem: the hits after each number, and the trials.
        totals = {person: {} for person in PEOPLE}
        for trial in trials.load(args.pool, size, args):
            name = trial.problem.name
            for person, by_problem in totals.items():
                rounds = picks(trial, references[int(name[1:])], **PEOPLE[person])
                hits = [next(rounds) for _ in range(max(REPORTED) + 1)]
                counts = [*(hits[n] for n in REPORTED), any(trial.problem.correct), 1]
                by_problem[name] = by_problem.get(name, 0) + np.array(counts)

        print(f"## {args.pool.name}, {args.mode}, {size}\n")
        print("| Answers |", *(f"{n} asked |" for n in REPORTED), "Any is correct |")
        print("| --- " * (len(REPORTED) + 2) + "|")
        for person, by_problem in totals.items():
            *columns, count = np.array(list(by_problem.values())).T
            print(f"| {person} |", *(f"{percent(hits, count)} |" for hits in columns))
        print(flush=True)


if __name__ == "__main__":
    main()
