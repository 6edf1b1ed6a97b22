"""Speed and memory of execution, as ratios measured in one run.

    python benchmarks/speed/run.py PROJECT [--timeout=1] [--only=pools,scaling,memory,plain]

PROJECT has pools whose tests need no fixtures. It is copied, and never changed. Use an idle
machine with at least two processors.
"""

import argparse
import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

from pytest_aces.core.errors import AcesError
from pytest_aces.pool import Pool, find_targets

#: A shared machine's speed drifts, so our runs take turns with parts of the loop.
TURNS = 3
#: Plain pytest would never finish with a candidate that hangs, so it gets our limit for a test.
TIME_LIMIT = """
import signal, pytest

def pytest_runtest_call():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("timeout"))
    signal.setitimer(signal.ITIMER_REAL, {})

def pytest_runtest_teardown():
    signal.setitimer(signal.ITIMER_REAL, 0)
"""


class Time(NamedTuple):
    clock: float = 0.0
    #: Of the command and of every process below it.
    processor: float = 0.0

    def __add__(self, other):
        return Time(self.clock + other.clock, self.processor + other.processor)


def pytest(root, *args):
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", *args]
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=root, stdout=subprocess.DEVNULL)
    usage = os.wait4(process.pid, 0)[2]
    process.wait()
    return Time(time.perf_counter() - started, usage.ru_utime + usage.ru_stime)


def judge(root, *args, fresh=True):
    if fresh:
        shutil.rmtree(root / ".aces/.state", ignore_errors=True)
    path = root.with_name("report.json")
    seconds = pytest(root, "--aces", f"--aces-json={path}", *args)
    report = json.loads(path.read_text())
    if report["problems"] or report["path"] != "fast" or "writes" not in report["protections"]:
        sys.exit(f"Not a contained run on the fast path: {report['path']} {report['problems']}")
    return seconds, report


def plain_loop(root, target, timeout, turn):
    """Seconds for one pytest for each of this turn's distinct candidates, and how many they are."""
    pool = Pool(root, target)
    # Kept from turn to turn, so that its assertions are rewritten only once.
    tests = root / ".loop" / target.folder.relative_to(".aces")
    if not turn:
        shutil.copytree(pool.folder / "tests", tests)
    if timeout and not turn:
        (tests / "conftest.py").write_text(TIME_LIMIT.format(timeout))
    sources, total = set(), Time()
    for candidate in pool.candidates():
        with contextlib.suppress(AcesError):
            sources.add(pool.splice(candidate).data)
    share = list(enumerate(sorted(sources)))[turn::TURNS]
    for number, source in share:
        (root / target.path).write_bytes(source)
        # Bytecode is trusted by size and second, and the next candidate may match in both.
        os.utime(root / target.path, (number, number))
        total += pytest(root, str(tests))
    (root / target.path).write_bytes(pool.source.data)
    return total, len(share)


def synthetic(root, candidates, tests):
    """Distinct candidates, each of which fails about half of the tests."""
    shutil.rmtree(root, ignore_errors=True)
    files = {"pytest.ini": "[pytest]\npythonpath = .\n", "m.py": "def f(n): ...\n"}
    for i in range(candidates):
        files[f".aces/m/f/candidates/c{i}.py"] = f"def f(n):\n    return hash((n, {i})) // 7 % 2\n"
    checks = (f"def test_{j}():\n    assert f({j}) == 1\n" for j in range(tests))
    files[".aces/m/f/tests/test_f.py"] = "from m import f\n" + "".join(checks)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root


def pools(root, options):
    shutil.copytree(options.project, root)
    limit = f"--aces-timeout={options.timeout}"
    total, runs, matrices, executed = defaultdict(Time), Counter(), [], 0
    for turn in range(TURNS):
        one, first = judge(root, limit, "--aces-workers=1")
        again, cached = judge(root, limit, "--aces-workers=1", fresh=False)
        two, second = judge(root, limit, "--aces-workers=2")
        calm = [t["id"] for t in first["targets"] if "timeout" not in str(t["matrix"].values())]
        alone, _ = judge(root, limit, "--aces-workers=1", *(f"--aces-target={t}" for t in calm))
        for name, taken in {"one": one, "again": again, "two": two, "alone": alone}.items():
            total[name] += Time(taken.clock / TURNS, taken.processor / TURNS)
        matrices += ([t["matrix"] for t in report["targets"]] for report in (first, second))
        executed += sum(target["executed"] for target in cached["targets"])
        for target in find_targets(root):
            is_calm = target.id in calm
            seconds, count = plain_loop(root, target, 0 if is_calm else options.timeout, turn)
            total["loop"] += seconds
            total["calm_loop"] += seconds if is_calm else Time()
            runs.update(loop=count, calm_loop=count * is_calm)
    for title, ours, loop in ("One worker", "one", "loop"), ("With no hangs", "alone", "calm_loop"):
        ours_s, loop_s = total[ours].processor, total[loop].processor
        on_clock = f"{total[loop].clock / total[ours].clock:.1f}x on the clock"
        ratio, detail = loop_s / ours_s, f"processor {ours_s:.1f} s, {loop_s:.1f} s; {on_clock}"
        yield f"{title}, against {runs[loop]} pytest runs", f"{ratio:.1f}x", detail
    one, again, two = (total[name].clock for name in ("one", "again", "two"))
    same = all(matrix == matrices[0] for matrix in matrices)
    yield "Two workers against one", f"{one / two:.2f}x", f"{two:.1f} s; same matrix: {same}"
    yield "Unchanged second run", f"{again / one:.3f} of it", f"{again:.1f} s; {executed} cells run"


def scaling(root, options):
    base, rows, columns = (
        judge(synthetic(root, *shape), "--aces-workers=1")[0].clock
        for shape in ((20, 50), (200, 50), (20, 500))
    )
    yield "Ten times the candidates", f"{rows / base:.1f}x", f"{base:.1f} s to {rows:.1f} s"
    yield "Ten times the tests", f"{columns / base:.1f}x", f"{base:.1f} s to {columns:.1f} s"


def memory(root, options):
    command = [sys.executable, "-m", "pytest", "-q", "--aces", f"--aces-json={root}.json"]
    started = time.perf_counter()
    process = subprocess.Popen(command, cwd=synthetic(root, 200, 500), stdout=subprocess.DEVNULL)
    # The largest of the process and of all that it waited for.
    megabytes = os.wait4(process.pid, 0)[2].ru_maxrss / 1024
    process.wait()
    cells = json.loads(Path(f"{root}.json").read_text())["targets"][0]["executed"]
    yield (
        "200 x 500",
        f"{megabytes:.0f} MB",
        f"{cells} cells in {time.perf_counter() - started:.1f} s",
    )


def plain(root, options):
    root.mkdir()
    (root / "test_it.py").write_text("".join(f"def test_{n}(): pass\n" for n in range(100)))
    ways, costs = [(), ("-p", "no:aces")], []
    for _ in range(200):
        ways.reverse()
        seconds = {args: pytest(root, *args).clock for args in ways}
        costs.append(seconds[()] / seconds["-p", "no:aces"] - 1)
    # Of 200 values, these two enclose the true median 95 times in 100.
    low, high = sorted(costs)[85], sorted(costs)[114]
    detail = f"{low:+.1%} to {high:+.1%}; median of 200 pairs, 100 empty tests"
    yield "Plain pytest with the plugin", f"{statistics.median(costs):+.1%}", detail


def main():
    parts = {part.__name__: part for part in (pools, scaling, memory, plain)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--timeout", type=float, default=1.0)
    parser.add_argument("--only", default=",".join(parts))
    options = parser.parse_args()
    # It would make the loop rewrite every assertion on every run, which flatters us.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as folder:
            for measure, figure, detail in parts[name](Path(folder, "project"), options):
                print(f"{measure:40} {figure:>12}   {detail}", flush=True)


if __name__ == "__main__":
    main()
