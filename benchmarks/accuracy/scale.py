"""Time `aces rank` on a random matrix, with each method, and report its peak memory."""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

from pytest_aces.scoring import METHODS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("candidates", type=int)
    parser.add_argument("tests", type=int)
    args = parser.parse_args()
    # Hardly any two rows or columns are alike, which is the slowest case.
    random = np.random.default_rng(0)
    skill = random.random((args.candidates, 1))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "matrix.npy")
        np.save(path, [random.random(args.tests) < chance for chance in skill])
        for name in METHODS:
            command = [sys.executable, "-m", "pytest_aces", "rank", path, f"--method={name}"]
            process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
            _, status, usage = os.wait4(process.pid, 0)
            if status:
                sys.exit(f"{name} failed")
            seconds = usage.ru_utime + usage.ru_stime
            print(f"{name:10}{seconds:6.1f} s of processor time{usage.ru_maxrss / 1024:6.0f} MB")


if __name__ == "__main__":
    main()
