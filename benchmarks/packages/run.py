"""Check rows against editing the file and running pytest, in a real package.

    python benchmarks/packages/run.py NEW OLD [OLD ...] [--targets=3] [--copies=1] [-- ARGS]

NEW and OLD are unpacked source distributions. The functions that differ most between them become
targets, and each older release's file a candidate. NEW is edited and put back, so use a copy.
ARGS go to pytest.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import changes, project
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.target import Target
from pytest_aces.pool import Pool

# Independent of the product: outcomes straight from pytest's reports.
RECORDER = """
import json, os
outcomes = {}
def pytest_runtest_logreport(report):
    if outcomes.get(report.nodeid, "passed") == "passed":
        is_error = report.failed and report.when != "call"
        outcomes[report.nodeid] = "error" if is_error else report.outcome
def pytest_sessionfinish():
    with open(os.environ["OUTCOMES"], "w") as file:
        json.dump(outcomes, file)
"""


def older_versions(new, olds):
    """For each function that differs, the older files by release."""
    found = {}
    for path in project.own_files(new):
        name = path.relative_to(new).as_posix()
        if path.suffix != ".py" or project.is_test_side(name) or "/" not in name:
            continue
        source = Source.read(new, name)
        for old in olds:
            file = next(
                (p for p in (old / name, old / name.removeprefix("src/")) if p.exists()), None
            )
            if file and (before := changes.parse(file.read_bytes(), name)):
                for qualname in set(changes.new_or_changed(source, before)) & {*before.functions}:
                    found.setdefault(Target(name, qualname), {})[old.name] = file
    return found


def with_comment(file, target, number):
    """The same function to Python, but another candidate to us, which has to be run."""
    source = changes.parse(file.read_bytes(), target.path)
    lines = source.text.split("\n")
    lines[source.implementation(target).end_lineno - 1] += f"  # {number}"
    return "\n".join(lines).encode()


def pytest(root, scratch, *args):
    env = {**os.environ, "OUTCOMES": str(scratch / "outcomes.json"), "PYTHONDONTWRITEBYTECODE": "1"}
    env["PYTHONPATH"] = os.pathsep.join(filter(None, [str(scratch), env.get("PYTHONPATH")]))
    command = [sys.executable, "-m", "pytest", "-q", "--tb=no", "-p", "no:cacheprovider", *args]
    started = time.perf_counter()
    subprocess.run(command, cwd=root, env=env, stdout=subprocess.DEVNULL, check=False)
    return time.perf_counter() - started


def edit_and_run(root, scratch, path, data, args):
    original = (root / path).read_bytes()
    (root / path).write_bytes(data)
    (scratch / "outcomes.json").write_text("{}")
    try:
        seconds = pytest(root, scratch, "-p", "recorder", "--continue-on-collection-errors", *args)
    finally:
        (root / path).write_bytes(original)
    return json.loads((scratch / "outcomes.json").read_text()), seconds


def main():
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("new", type=Path)
    parser.add_argument("old", type=Path, nargs="+")
    parser.add_argument("--targets", type=int, default=3)
    parser.add_argument("--copies", type=int, default=1, help="of each older version, to time more")
    options, args = parser.parse_args(words[:split]), words[split + 1 :]
    root = options.new.resolve()

    versions = older_versions(root, options.old)

    def difference(target):
        lengths = [len(Source.read(root, target.path).span(node)) for node in definitions(target)]
        return len(versions[target]), sum(lengths)

    def definitions(target):
        return Source.read(root, target.path).resolve(target)

    shutil.rmtree(root / ".aces", ignore_errors=True)
    targets = sorted(sorted(versions), key=difference, reverse=True)[: options.targets]
    for target in targets:
        (root / target.folder / "candidates").mkdir(parents=True)
        for release, file in versions[target].items():
            folder = root / target.folder / "candidates"
            shutil.copy(file, folder / f"{release}.py")
            for number in range(1, options.copies):
                (folder / f"{release}_{number}.py").write_bytes(with_comment(file, target, number))

    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        (scratch / "recorder.py").write_text(RECORDER)
        flags = ["--aces", "--aces-workers=1", f"--aces-json={scratch}/report.json"]
        ours = pytest(root, scratch, *flags, *args)
        report = json.loads((scratch / "report.json").read_text())
        path = targets[0].path
        plain, loop = edit_and_run(root, scratch, path, (root / path).read_bytes(), args)
        faults = cells = rows = 0
        for judged in report["targets"]:
            pool = Pool(root, Target(*judged["id"].split("::")))
            ids = [test["id"] for test in judged["tests"]]
            for candidate in [pool.current(), *pool.candidates()]:
                try:
                    data = pool.splice(candidate).data
                except AcesError as error:
                    print(f"  not run: {error}")
                    continue
                seen, seconds = plain, 0
                if data != pool.source.data:
                    seen, seconds = edit_and_run(root, scratch, pool.target.path, data, args)
                row = dict(zip(ids, judged["matrix"][candidate.name], strict=True))
                # A test that is no anchor claims to be unaffected.
                wrong = [t for t in plain if row.get(t, plain[t]) != seen.get(t, "error")]
                failing = sum(outcome not in ("passed", "skipped") for outcome in row.values())
                print(f"{pool.target} {candidate.name}: {len(row)} anchors, {failing} not passed")
                for test in wrong:
                    print(
                        f"  {test}: we say {row.get(test, 'unaffected')}, pytest {seen.get(test)}"
                    )
                faults, cells = faults + len(wrong), cells + len(row.keys() & plain.keys())
                rows, loop = rows + 1, loop + seconds
    print(*report["notes"], *report["problems"], sep="\n")
    print(f"{root.name}: {rows} rows, {cells} cells, {faults} differences; path {report['path']}")
    print(f"edit and run {loop:.1f} s, pytest --aces {ours:.1f} s: {loop / ours:.1f} times as fast")
    return int(faults > 0)


if __name__ == "__main__":
    sys.exit(main())
