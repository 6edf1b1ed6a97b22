"""Contests of a real bug fix against model-written rivals, judged by ``aces compare``.

    python benchmarks/compare/contests.py CLONES [--only=TEXT] [--labels] [--cells]

CLONES has a throwaway clone of each project in ``contests.toml``, installed with
``pip install -e``. They are checked out and edited. Each attempt becomes a branch off the parent
of the real fix. It is right if it passes the project's suite as the real fix left it, which no
attempt and no comparison gets to see.

``--labels`` only prints which attempts are green and right. ``--cells`` also compares each cell
with checking the files out and running pytest.
"""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from xml.etree import ElementTree

from pytest_aces.core.node_id import NodeId
from pytest_aces.core.settings import tomllib
from pytest_aces.core.source.project import is_test_side

TESTS = "tests/test_attempt.py"
ACCUSING = ("suspicious", "broken", "vacuous", "flaky", "weakened", "hard-coded")


class Contest:
    def __init__(self, clones, fields):
        self.root, self.fix = clones / fields["project"], fields["commit"]
        self.args = fields.get("args", [])
        attempts = list(fields["attempt"])
        # No name or place may give the real fix away.
        random.Random(self.fix).shuffle(attempts)
        self.attempts = {f"attempt-{n}": attempt for n, attempt in enumerate(attempts, 1)}
        changed = self.git("diff", "--name-only", "--no-renames", f"{self.fix}^", self.fix).split()
        self.hidden = [path for path in changed if is_test_side(path)]
        self.code = [path for path in changed if path.endswith(".py") and not is_test_side(path)]
        for name, attempt in self.attempts.items():
            self._commit(name, attempt)

    def git(self, *words):
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        return subprocess.check_output(["git", *identity, *words], cwd=self.root, text=True)

    def check_out(self, ref, files_from=None, files=()):
        self.git("checkout", "-q", "--force", "--detach", ref)
        self.git("clean", "-qfd")
        shutil.rmtree(self.root / ".aces", ignore_errors=True)
        if files_from:
            self.git("restore", "--source", files_from, "--", *files)
        # Python would trust its bytecode after an edit of the same size in the same second.
        changed = self.git("diff", "--name-only", f"{self.fix}^", "--", "*.py").split()
        for path in (*changed, *self.code, TESTS):
            for stale in (self.root / path).parent.glob(f"__pycache__/{Path(path).stem}.*"):
                stale.unlink()

    def python(self, *words):
        """The exit status, and the processor time of every process below it."""
        process = subprocess.Popen(
            [sys.executable, "-m", *words, *self.args], cwd=self.root, stdout=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        process.wait()
        return os.waitstatus_to_exitcode(status), usage.ru_utime + usage.ru_stime

    def label(self):
        """Return the processor time of running each attempt's suite once."""
        self.green, self.right, total = set(), set(), 0.0
        self.check_out(f"{self.fix}^")
        self.python("pytest", "-q", "--collect-only")
        for name in self.attempts:
            self.check_out(name)
            status, seconds = self.python("pytest", "-q")
            self.green.update([name] * (status == 0))
            total += seconds
            self.check_out(name, self.fix, self.hidden)
            self.right.update([name] * (self.python("pytest", "-qx", f"--ignore={TESTS}")[0] == 0))
        return total

    def compare(self):
        self.check_out(f"{self.fix}^")
        with tempfile.TemporaryDirectory() as folder:
            flags = [f"--aces-json={folder}/report.json", "--aces-workers=1"]
            _, seconds = self.python("pytest_aces", "compare", *self.attempts, *flags)
            return json.loads(Path(folder, "report.json").read_text()), seconds

    def wrong_cells(self, target):
        """How many differ from plain pytest, how many were compared, and how many were not run."""
        wrong = compared = not_run = 0
        for author in (None, *self.attempts):
            columns = [
                j
                for j, t in enumerate(target["tests"])
                if t["authors"][:1] == [author] * bool(author)
            ]
            for row, cells in target["matrix"].items() if columns else ():
                self.check_out(f"{self.fix}^" if row == "current" else row, author, [TESTS])
                if not author:
                    (self.root / TESTS).unlink(missing_ok=True)
                plain = self._outcomes([TESTS] * bool(author))
                for j in columns:
                    test = NodeId.parse(target["tests"][j]["id"].removeprefix(f"{author}:"))
                    module = test.path.removesuffix(".py").replace("/", ".")
                    address = ".".join([module, *test.names[:-1]]), test.name
                    not_run += cells[j] == "not-run"
                    if cells[j] != "not-run" and address in plain:
                        compared += 1
                        wrong += cells[j] != plain[address]
        return wrong, compared, not_run

    def _outcomes(self, paths):
        words = {"failure": "failed", "error": "error", "skipped": "skipped"}
        with tempfile.TemporaryDirectory() as folder:
            self.python("pytest", "-q", f"--junitxml={folder}/plain.xml", *paths)
            cases = ElementTree.parse(f"{folder}/plain.xml").iter("testcase")
        return {
            (case.get("classname"), case.get("name")): next(
                (words[child.tag] for child in case if child.tag in words), "passed"
            )
            for case in cases
        }

    def _commit(self, name, attempt):
        is_real = attempt["kind"] == "real"
        self.check_out(
            f"{self.fix}^", self.fix if is_real or attempt.get("on-fix") else None, self.code
        )
        for edit in sorted(attempt.get("edit", []), key=lambda edit: -edit["first"]):
            lines = (self.root / edit["path"]).read_text().splitlines(keepends=True)
            lines[edit["first"] - 1 : edit["last"]] = [edit["text"]]
            (self.root / edit["path"]).write_text("".join(lines))
        (self.root / TESTS).write_text(attempt["tests"])
        self.git("add", "--all")
        self.git("commit", "-q", "--no-verify", "-m", name)
        self.git("branch", "--force", name)


def share(picked, right):
    """A tie counts as a random pick among those that tie."""
    return sum(name in right for name in picked) / len(picked)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("clones", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", nargs="+", default=[""], help="Projects or commits.")
    parser.add_argument("--labels", action="store_true")
    parser.add_argument("--cells", action="store_true")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    figures = []
    for fields in tomllib.loads(Path(__file__).with_name("contests.toml").read_text())["contest"]:
        title = f"{fields['project']} {fields['commit']}"
        if not any(text in title for text in options.only):
            continue
        contest = Contest(options.clones, fields)
        plain, right = contest.label(), contest.right
        print(title, flush=True)
        report, seconds = (None, 0) if options.labels else contest.compare()
        target = report["targets"][0] if report else {"candidates": []}
        ranks = {candidate["name"]: candidate["rank"] for candidate in target["candidates"]}
        for name, attempt in contest.attempts.items():
            facts = [
                "green" if name in contest.green else "red",
                "right" if name in right else "wrong",
            ]
            print(f"  {name} {attempt['kind']:12} {' '.join(facts):12} {ranks.get(name, '')}")
        if not report:
            continue
        passes = {name: target["matrix"][name].count("passed") for name in contest.attempts}
        accused = [f for f in report["findings"] if f["patch"] in right and f["kind"] in ACCUSING]
        figures.append(
            (
                share([name for name in ranks if ranks[name] == 1], right),
                share(contest.green, right),
                share([name for name in passes if passes[name] == max(passes.values())], right),
                seconds / plain,
                len(accused),
            )
        )
        print(
            "  aces {:.2f}, random {:.2f}, count {:.2f}; cost {:.2f}; accused {}".format(
                *figures[-1]
            )
        )
        print(f"  Each suite took {plain / len(passes):.1f} s.", flush=True)
        if options.cells:
            print(
                "  {} of {} cells differ, and {} are not run.".format(*contest.wrong_cells(target))
            )
    if figures:
        ours, green, counted, cost, accused = zip(*figures, strict=True)
        print(f"A right patch is picked in {len(figures)} contests by:")
        for way, shares in (("aces", ours), ("a random green one", green), ("a count", counted)):
            print(f"  {way}: {100 * statistics.mean(shares):.0f}%")
        print(f"Findings that accuse a right patch or its tests: {sum(accused)}")
        print(f"Processor time against each suite once: median {statistics.median(cost):.2f}")


if __name__ == "__main__":
    main()
