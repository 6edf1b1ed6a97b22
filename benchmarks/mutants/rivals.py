"""Mutants judged a second on one whole file, against mutmut, irradiate and fermut.

    python benchmarks/mutants/rivals.py PACKAGE FILE TESTS [--sample=100]

PACKAGE is a checkout, FILE the module to mutate and TESTS the tests to run, both from its top. Each
tool gets a fresh copy, one worker and its default settings. Only mutants that a test ran on count,
and the time is that of the whole command. Then a sample of our outcomes is compared with editing
the file and running pytest.
"""

import argparse
import json
import os
import pickle
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(sys.executable).parent
NOTER = """
import pickle
from pytest_aces.check.trials import Trials
outcomes, usual = [], Trials.survives
def survives(self, mutant):
    outcomes.append((mutant, survived := usual(self, mutant)))
    return survived
Trials.survives = survives
def pytest_unconfigure():
    with open("outcomes.pickle", "wb") as file:
        pickle.dump([(mutant.data, survived) for mutant, survived in outcomes], file)
"""


def timed(root, *words, limit=3600):
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(root / "src"), str(root)])}
    started = time.perf_counter()
    done = subprocess.run(words, cwd=root, env=env, capture_output=True, text=True, timeout=limit)
    return time.perf_counter() - started, done


def ours(root, file, tests, *more):
    flags = ["--aces", f"--aces-mutate={file}", "--aces-workers=1", "--aces-json=aces.json", *more]
    seconds, _ = timed(root, BIN / "pytest", *flags, tests)
    counts = json.loads((root / "aces.json").read_text())["mutants"]
    return counts["tried"], seconds


def mutmut(root, file, tests):
    package = "/".join(Path(file).parts[: 1 + file.startswith("src/")])
    with open(root / "pyproject.toml", "a") as settings:
        settings.write(f'\n[tool.mutmut]\nsource_paths = ["{package}"]\nonly_mutate = ["{file}"]\n')
        settings.write(f'pytest_add_cli_args_test_selection = ["{tests}"]\n')
    seconds, _ = timed(root, BIN / "mutmut", "run", "--max-children=1")
    lines = timed(root, BIN / "mutmut", "results", "--all=true")[1].stdout.splitlines()
    return sum(line.endswith(("killed", "survived", "timeout")) for line in lines), seconds


def irradiate(root, file, tests):
    flags = ["--workers=1", "--covered-only", "--report=json", "--output=report.json"]
    words = ["run", file, f"--tests-dir={tests}", f"--python={sys.executable}", *flags]
    seconds, _ = timed(root, BIN / "irradiate", *words)
    files = json.loads((root / "report.json").read_text())["files"].values()
    states = [mutant["status"] for file in files for mutant in file["mutants"]]
    return sum(state in ("Killed", "Survived", "Timeout") for state in states), seconds


def fermut(root, file, tests):
    """It starts pytest for each mutant, so it gets a sample of them, and half a minute."""
    flags = ["--jobs=1", "--no-ty-filter", "--max-time=30", "--json=report.json"]
    words = ["run", file, f"--tests={tests}", f"--python={sys.executable}", *flags]
    seconds, _ = timed(root, BIN / "fermut", *words)
    summary = json.loads((root / "report.json").read_text())["summary"]
    return sum(summary[state] for state in ("killed", "survived", "timed_out")), seconds


def differences(root, file, tests, size):
    (root / "noter.py").write_text(NOTER)
    ours(root, file, tests, "-p", "noter")
    outcomes = pickle.loads((root / "outcomes.pickle").read_bytes())
    sample, differing = random.Random(0).sample(outcomes, min(size, len(outcomes))), 0
    limit = 5 + 10 * timed(root, BIN / "pytest", tests)[0]
    for data, survived in sample:
        (root / file).write_bytes(data)
        shutil.rmtree((root / file).parent / "__pycache__", ignore_errors=True)
        try:
            passed = timed(root, BIN / "pytest", "-x", tests, limit=limit)[1].returncode == 0
        except subprocess.TimeoutExpired:
            passed = False
        differing += passed != survived
    return differing, len(sample)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", type=Path)
    parser.add_argument("file")
    parser.add_argument("tests")
    parser.add_argument("--sample", type=int, default=100)
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:

        def copy(name):
            ignore = shutil.ignore_patterns(".git", ".aces", "__pycache__")
            return shutil.copytree(options.package, Path(folder, name), ignore=ignore)

        for tool in (ours, mutmut, irradiate, fermut):
            try:
                mutants, seconds = tool(copy(tool.__name__), options.file, options.tests)
            except FileNotFoundError:
                print(f"{tool.__name__}: it wrote no report")
                continue
            print(
                f"{tool.__name__}: {mutants} in {seconds:.1f} s, {mutants / seconds:.1f} a second"
            )
        differing, size = differences(copy("plain"), options.file, options.tests, options.sample)
        print(f"{differing} of {size} outcomes differ from editing the file")


if __name__ == "__main__":
    main()
