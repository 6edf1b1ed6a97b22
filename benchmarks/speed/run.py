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
from pathlib import Path

from pytest_aces.errors import AcesError
from pytest_aces.pool import Pool
from pytest_aces.pool.folder import find_targets

#: Plain pytest would never finish with a candidate that hangs, so it gets our limit for a test.
TIME_LIMIT = """
import signal, pytest

def pytest_runtest_call():
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail("timeout"))
    signal.setitimer(signal.ITIMER_REAL, {})

def pytest_runtest_teardown():
    signal.setitimer(signal.ITIMER_REAL, 0)
"""


def pytest(root, *args):
    """Seconds on the clock."""
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", *args]
    started = time.perf_counter()
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=False)
    return time.perf_counter() - started


def judge(root, *args, fresh=True):
    if fresh:
        shutil.rmtree(root / ".aces/.state", ignore_errors=True)
    path = root.with_name("report.json")
    seconds = pytest(root, "--aces", f"--aces-json={path}", *args)
    report = json.loads(path.read_text())
    if report["problems"] or report["path"] != "fast" or "writes" not in report["protections"]:
        sys.exit(f"Not a contained run on the fast path: {report['path']} {report['problems']}")
    return seconds, report


def plain_loop(root, target, timeout):
    """Seconds for one pytest for each distinct candidate, and how many there are."""
    pool = Pool(root, target)
    shutil.copytree(pool.folder / "tests", root / "loop")
    if timeout:
        (root / "loop/conftest.py").write_text(TIME_LIMIT.format(timeout))
    sources, total = set(), 0
    for candidate in pool.candidates():
        with contextlib.suppress(AcesError):
            sources.add(pool.splice(candidate).data)
    for number, source in enumerate(sorted(sources)):
        (root / target.path).write_bytes(source)
        # Bytecode is trusted by size and second, and the next candidate may match in both.
        os.utime(root / target.path, (number, number))
        total += pytest(root, "loop")
    (root / target.path).write_bytes(pool.source.data)
    shutil.rmtree(root / "loop")
    return total, len(sources)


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
    one, first = judge(root, limit, "--aces-workers=1")
    again, cached = judge(root, limit, "--aces-workers=1", fresh=False)
    two, second = judge(root, limit, "--aces-workers=2")
    hanging = {t["id"] for t in first["targets"] if "timeout" in str(t["matrix"].values())}
    loops = {
        target.id: plain_loop(root, target, options.timeout * (target.id in hanging))
        for target in find_targets(root)
    }
    calm = sorted(loops.keys() - hanging)
    alone, _ = judge(root, limit, "--aces-workers=1", *(f"--aces-target={name}" for name in calm))
    same = [t["matrix"] for t in first["targets"]] == [t["matrix"] for t in second["targets"]]
    executed = sum(target["executed"] for target in cached["targets"])
    for title, names, ours in (("One worker", loops, one), ("With no hangs", calm, alone)):
        loop, runs = map(sum, zip(*(loops[name] for name in names), strict=True))
        detail = f"{ours:.1f} s, {loop:.1f} s"
        yield f"{title}, against {runs} pytest runs", f"{loop / ours:.1f}x", detail
    yield "Two workers against one", f"{one / two:.2f}x", f"{two:.1f} s; same matrix: {same}"
    yield "Unchanged second run", f"{again / one:.3f} of it", f"{again:.1f} s; {executed} cells run"


def scaling(root, options):
    base, rows, columns = (
        judge(synthetic(root, *shape), "--aces-workers=1")[0]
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
    pairs = [(pytest(root), pytest(root, "-p", "no:aces")) for _ in range(41)][1:]
    ratio = statistics.median(ours / theirs for ours, theirs in pairs)
    yield "Plain pytest with the plugin", f"{ratio - 1:+.1%}", "median of 40 pairs, 100 empty tests"


def main():
    parts = {part.__name__: part for part in (pools, scaling, memory, plain)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("project", type=Path)
    parser.add_argument("--timeout", type=float, default=1.0)
    parser.add_argument("--only", default=",".join(parts))
    options = parser.parse_args()
    for name in options.only.split(","):
        with tempfile.TemporaryDirectory() as folder:
            for measure, figure, detail in parts[name](Path(folder, "project"), options):
                print(f"{measure:40} {figure:>12}   {detail}", flush=True)


if __name__ == "__main__":
    main()
