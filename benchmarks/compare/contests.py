"""How often ``aces compare`` puts a right patch first, among real attempts by coding agents.

    python benchmarks/compare/contests.py CONTESTS WORK --clones FOLDER... [--only TEXT...]

CONTESTS is a file of gzipped JSON lines, one for each task. Each FOLDER is a clone of one of their
repositories. WORK gets the checkouts, the environments (made by uv), the labels and the matrices.
Whatever is there already is not run again, and without ``--clones`` nothing is. The matrices are
always scored anew, so a change of ranking is measured in seconds.
"""

import argparse
import gzip
import json
import shutil
import statistics
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
from tasks import Task

from pytest_aces.core.matrix import Outcome
from pytest_aces.core.storage.matrices import load_matrix
from pytest_aces.core.storage.results import load_result
from pytest_aces.core.target import PROJECT
from pytest_aces.scoring import METHODS
from pytest_aces.scoring.audited import judge_audited

ALONE, WITH_TESTS = "alone", "with-tests"
COMMONEST = "The commonest green diff, counting copies"
MOST_PASSED = "The green patch that passes most generated tests"
#: For each of our ways, the simple rule that it has to beat.
RIVALS = {"`aces compare`": COMMONEST, "`aces compare` with the generated tests": MOST_PASSED}


def compare(task, mode):
    """Run one comparison, and keep its matrix. The second finds the first one's cache."""
    if (task.folder / mode).exists():
        return
    if mode == ALONE:
        shutil.rmtree(task.root / ".aces", ignore_errors=True)
    names = [*task.patches, *task.copies, *(task.tests if mode == WITH_TESTS else ())]
    words = [*(f"../{name}.diff" for name in names), "--spec=../issue.md", "--aces-workers=1"]
    (report := task.folder / f"{mode}.json").unlink(missing_ok=True)
    seconds = task.python(
        "pytest_aces", "compare", *words, f"--aces-json={report}", log=f"{mode}.txt"
    )
    if report.exists() and json.loads(report.read_text())["targets"]:
        without = shutil.ignore_patterns("cache*")
        shutil.copytree(task.root / ".aces", task.folder / mode / ".aces", ignore=without)
        (task.folder / mode / "seconds").write_text(str(seconds))


def scored(task, mode):
    matrix = load_matrix(task.folder / mode, load_result(task.folder / mode, PROJECT))
    return judge_audited(matrix, "auto", METHODS["auto"])


def best(names, key):
    return [name for name in names if key(name) == max(map(key, names))]


def picks(task):
    """Return the patches that each way puts first."""
    alone, full = scored(task, ALONE), scored(task, WITH_TESTS)
    green = [patch["name"] for patch in task.fields["patches"] if patch["green"]]
    copies, sources = Counter(task.copies.values()), {f"../{name}.diff" for name in task.tests}

    def passes(name):
        cells = zip(full.tests, full.matrix[f"../{name}.diff"], strict=True)
        return sum(len(sources & {*t.authors}) for t, cell in cells if cell is Outcome.PASSED)

    found = {
        "A random green patch": green,
        COMMONEST: best(green, copies.__getitem__),
        MOST_PASSED: best(green, passes),
        "The same, and then the commonest": best(green, lambda n: (passes(n), copies[n])),
    }
    for way, result in zip(RIVALS, (alone, full), strict=True):
        first = (Path(c.name).name.removesuffix(".diff") for c in result.candidates if c.rank == 1)
        found[way] = list(dict.fromkeys(task.copies.get(name, name) for name in first))
    return found


def interval(shares):
    """Return their mean in percent, with a 95% interval from resampling the tasks."""
    means = 100 * np.random.default_rng(0).choice(shares, (10_000, len(shares))).mean(axis=1)
    return "{:.0f} ({:.0f} to {:.0f})".format(
        100 * np.mean(shares), *np.percentile(means, [2.5, 97.5])
    )


def report(tasks):
    shares, costs = {}, {ALONE: [], WITH_TESTS: []}
    for task in tasks:
        right = task.right()
        # A tie counts as a random pick among those that tie.
        own = {way: statistics.mean(n in right for n in ns) for way, ns in picks(task).items()}
        seconds = 0.0
        for mode, ratios in costs.items():
            seconds += float((task.folder / mode / "seconds").read_text())
            ratios.append((seconds, task.plain_seconds()))
        for way, share in own.items():
            shares.setdefault(way, []).append(share)
        other = [p["name"] for p in task.fields["patches"] if p["correct"] != (p["name"] in right)]
        figures = [*own.values(), *(np.divide(*ratios[-1]) for ratios in costs.values())]
        print(f"{task.id:26}", *(f"{n:.2f}" for n in figures), *(f"relabelled {n}" for n in other))
    print(f"\n| On {len(tasks)} tasks | First place is right, % |\n| --- | --- |")
    for way, own in shares.items():
        print(f"| {way} | {interval(own)} |")
    for ours, rule in RIVALS.items():
        print(f"{ours}, less {rule.lower()}: {interval(np.subtract(shares[ours], shares[rule]))}")
    for mode, pairs in costs.items():
        ratios, whole = np.divide(*np.transpose(pairs)), np.divide(*np.sum(pairs, axis=0))
        spread = f"{np.median(ratios):.1f} at the median, {min(ratios):.1f} to {max(ratios):.1f}"
        print(
            f"Processor time {mode}, against the tests once a patch: {whole:.1f} in all, {spread}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("contests", type=Path)
    parser.add_argument("work", type=lambda text: Path(text).resolve())
    parser.add_argument("--clones", nargs="+", default=[])
    parser.add_argument("--only", nargs="+", default=[""], help="Parts of the ids of tasks.")
    options = parser.parse_args()
    with gzip.open(options.contests) as lines:
        tasks = [Task(json.loads(line), options.work) for line in lines]
    tasks = list(dict.fromkeys(t for text in options.only for t in tasks if text in t.id))
    for task in tasks:
        words = ["git", "cat-file", "-e", task.fields["base_commit"]]
        having = (c for c in options.clones if not subprocess.run(words, cwd=c).returncode)
        if clone := next(having, None):
            task.set_up(clone)
            task.right()
            task.plain_seconds()  # Now, so that the machine is as busy as for the comparison.
            compare(task, ALONE)
            compare(task, WITH_TESTS)
    done = [task for task in tasks if all((task.folder / m).exists() for m in (ALONE, WITH_TESTS))]
    print("Not measured:", ", ".join(task.id for task in tasks if task not in done) or "none")
    if done:
        report(done)


if __name__ == "__main__":
    main()
