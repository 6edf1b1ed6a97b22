"""Check a change of 2,000 lines in a suite of 5,000 tests, with the default budget.

    python benchmarks/mutants/large.py

The project is made up: 1,000 small functions with five tests each, of which 250 are new.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

MODULES, NEW_MODULES, FUNCTIONS = 40, 10, 25
FUNCTION = """
def price_{n}(items, member=False):
    total = 0
    for cost in items:
        if cost > {n}:
            total += cost - 1
        else:
            total += cost * 2
    return total // 2 if member else total
"""
TEST = """
@pytest.mark.parametrize("cost", [0, 1, {n} + 5, {n} + 9, 5000])
def test_price_{n}(cost):
    assert price_{n}([cost] * 2000) == 2000 * (cost - 1 if cost > {n} else cost * 2)
"""


def write(root, modules):
    for module in modules:
        numbers = range(module * FUNCTIONS + 2, (module + 1) * FUNCTIONS + 2)
        (root / f"shop/m{module}.py").write_text("".join(FUNCTION.format(n=n) for n in numbers))
        tests = "".join(TEST.format(n=n) for n in numbers)
        head = f"import pytest\nfrom shop.m{module} import *\n"
        (root / f"tests/test_m{module}.py").write_text(head + tests)


def resident_megabytes(pid):
    """Of the process and all below it, with shared pages counted once."""
    try:
        own = Path(f"/proc/{pid}/smaps_rollup").read_text().partition("Pss:")[2].split()[0]
        children = [path.read_text() for path in Path(f"/proc/{pid}/task").glob("*/children")]
    except (OSError, IndexError):
        return 0
    return int(own) / 1024 + sum(map(resident_megabytes, " ".join(children).split()))


def measured(root, *words):
    """Processor time, and the most memory at any moment."""
    process = subprocess.Popen([sys.executable, "-m", *words], cwd=root, stdout=subprocess.DEVNULL)
    sizes = []

    def watch():
        while process.returncode is None:
            sizes.append(resident_megabytes(process.pid))
            time.sleep(0.1)

    threading.Thread(target=watch, daemon=True).start()
    usage = os.wait4(process.pid, 0)[2]
    process.wait()
    return usage.ru_utime + usage.ru_stime, max(sizes)


def main():
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for name in ("shop", "tests"):
            (root / name).mkdir()
        (root / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
        write(root, range(MODULES - NEW_MODULES))
        git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        for words in ("init -q -b main", "add .", "commit -qm base"):
            subprocess.run([*git, *words.split()], cwd=root, check=True)
        write(root, range(MODULES - NEW_MODULES, MODULES))
        plain = [measured(root, "pytest", "-q")[0] for _ in range(2)][-1]
        seconds, megabytes = measured(root, "pytest_aces", "check", "--aces-json=aces.json")
        report = json.loads((root / "aces.json").read_text())
    print(f"A plain run takes {plain:.1f} s, and the check {seconds / plain:.1f} times that.")
    print(f"Memory: {megabytes:.0f} MB. Mutants: {report['mutants']}.")


if __name__ == "__main__":
    main()
