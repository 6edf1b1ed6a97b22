"""The real way to a matrix: lay a problem out as a project and run ``pytest --aces`` in it.

This module is also a plugin of that run, which keeps the matrix that the product scores.
"""

import os
import pickle
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from pools import Problem

from pytest_aces.core.matrix import Matrix

#: The limit that the pool's own cells were recorded under.
TEST_SECONDS = 0.1
KEPT = "matrix.pickle"


def observe(problem: Problem, workers: int = 1) -> Matrix:
    """The matrix, with row ``cI`` for candidate I and ``test_J`` in the id of test J."""
    flags = [f"--aces-timeout={TEST_SECONDS}", f"--aces-workers={workers}", "--aces-no-cache"]
    environment = {
        **os.environ,
        "PYTHONPATH": str(Path(__file__).parent),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    with tempfile.TemporaryDirectory() as folder:
        _lay_out(problem, Path(folder))
        command = [sys.executable, "-m", "pytest", "-p", "aces", "-p", __name__, "--aces", *flags]
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        if not Path(folder, KEPT).exists():
            raise RuntimeError(f"{problem.name} was not judged:\n{run.stdout}{run.stderr}")
        return pickle.loads(Path(folder, KEPT).read_bytes())


def _lay_out(problem: Problem, root: Path) -> None:
    pool = root / ".aces" / problem.name / problem.function
    imports = f"from {problem.name} import *\nfrom {problem.name} import {problem.function}\n\n"
    files = {root / "pytest.ini": "[pytest]\npythonpath = .\n"}
    files[root / f"{problem.name}.py"] = problem.stub
    for i, code in enumerate(problem.candidates):
        files[pool / "candidates" / f"c{i:03}.py"] = code
    for j, test in enumerate(problem.tests):
        test = re.sub(r"\btest_\d{4}\b", f"test_{j:04}", test)
        # Anything but a plain function could stop its neighbours from being collected.
        path = pool / "tests" / ("test_all.py" if test.startswith("def ") else f"test_{j:04}.py")
        files[path] = f"{files.get(path, imports)}\n{test}"
    for path, text in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def pytest_configure(config) -> None:
    if not config.getoption("--aces", False):
        return
    from pytest_aces.scoring import judge

    score = judge.judge

    def keep_and_score(matrix, *args):
        (config.rootpath / KEPT).write_bytes(pickle.dumps(matrix))
        return score(matrix, *args)

    judge.judge = keep_and_score
