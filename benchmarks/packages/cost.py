"""What judging and auditing cost on a real package, in plain runs of its suite.

    python benchmarks/packages/cost.py PACKAGE TARGET [--turns=3] [-- PYTEST ARGS]

PACKAGE is an unpacked source distribution, which is edited and put back. TARGET gets five
candidates: the function as it is, with a different comment in each. All times are processor time,
of the command and of every process below it, and each figure is the median of the turns.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from pytest_aces.pool import Pool, Target

CANDIDATES = 5
STOPWATCH = """
import json, os, time, pytest
seconds = {}
@pytest.hookimpl(wrapper=True)
def pytest_runtest_protocol(item):
    started = time.process_time()
    outcome = yield
    seconds[item.nodeid] = time.process_time() - started
    return outcome
def pytest_sessionfinish():
    with open(os.environ["SECONDS_FILE"], "w") as file:
        json.dump(seconds, file)
"""


def pytest(root, *args, env=None):
    command = [sys.executable, "-m", "pytest", "-q", *args]
    process = subprocess.Popen(command, cwd=root, env=env, stdout=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    process.wait()
    return usage.ru_utime + usage.ru_stime


def seconds_by_test(root, scratch, args):
    (scratch / "stopwatch.py").write_text(STOPWATCH)
    env = {**os.environ, "PYTHONPATH": str(scratch), "SECONDS_FILE": str(scratch / "seconds")}
    pytest(root, "-p", "stopwatch", *args, env=env)
    return json.loads((scratch / "seconds").read_text())


def write_candidate(pool, number, comment):
    lines = pool.source.text.split("\n")
    lines[pool.source.implementation(pool.target).end_lineno - 1] += f"  # {comment}"
    (pool.folder / "candidates").mkdir(parents=True, exist_ok=True)
    (pool.folder / f"candidates/c{number}.py").write_text("\n".join(lines), pool.source.encoding)


def one_turn(pool, scratch, args):
    """Seconds for each measure, and the target's part of the cold run's report."""
    root, report = pool.root, scratch / "report.json"
    judge = ["--aces", "--aces-workers=1", f"--aces-json={report}", *args]
    shutil.rmtree(root / ".aces", ignore_errors=True)
    plain, seconds = [pytest(root, *args)], {}
    seconds["Auditing every test"] = pytest(root, "--aces-generated=*", *judge)

    shutil.rmtree(root / ".aces")
    seconds["No candidate, cold"] = pytest(root, f"--aces-target={pool.target}", *judge)
    shutil.rmtree(root / ".aces")
    for number in range(CANDIDATES):
        write_candidate(pool, number, number)
    seconds["Five candidates, cold"] = pytest(root, *judge)
    cold = json.loads(report.read_text())
    if cold["problems"] or cold["notes"] or "not-run" in str(cold["targets"][0]["matrix"]):
        sys.exit(f"Not every test was run: {cold['problems']} {cold['notes']}")
    plain.append(pytest(root, *args))
    write_candidate(pool, 0, "edited")
    seconds["After editing one candidate"] = pytest(root, *judge)
    readme = min(root.glob("README*"))
    text = readme.read_bytes()
    readme.write_bytes(text + b"\n")
    try:
        seconds["After editing the README"] = pytest(root, *judge)
    finally:
        readme.write_bytes(text)
        shutil.rmtree(root / ".aces")
    seconds["plain"] = statistics.mean([*plain, pytest(root, *args)])
    return seconds, cold["targets"][0]


def main():
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", type=Path)
    parser.add_argument("target")
    parser.add_argument("--turns", type=int, default=3)
    options, args = parser.parse_args(words[:split]), words[split + 1 :]
    root = options.package.resolve()
    pool = Pool(root, Target.parse(options.target, root))
    # Without bytecode a plain run is slower, which would flatter us.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)

    measured = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        pytest(root, *args)
        by_test = seconds_by_test(root, Path(folder), args)
        for _ in range(options.turns):
            seconds, target = one_turn(pool, Path(folder), args)
            for measure, value in seconds.items():
                measured[measure].append(value)
    plain = statistics.median(measured.pop("plain"))
    row = sum(by_test.get(test["id"], 0) for test in target["tests"])
    print(f"{root.name}: {len(by_test)} tests in {plain:.2f} s; {len(target['tests'])} anchors")
    rows = {"Five candidates, cold": CANDIDATES, "After editing one candidate": 1}
    for measure, values in measured.items():
        total = statistics.median(values)
        own = rows.get(measure, 0) * row
        net = f"; {(total - own) / plain:.2f} without the time inside their tests" if own else ""
        print(f"  {measure:30} {total / plain:5.2f} plain runs{net}")


if __name__ == "__main__":
    main()
