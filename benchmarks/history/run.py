"""Replay a project's history through ``aces check``, as it was and spoiled.

    python benchmarks/history/run.py replay CLONE OUT [--commits=30] [--spoil] [-- PYTEST ARGS]
    python benchmarks/history/run.py special CLONE OUT [--commits=10] [-- PYTEST ARGS]
    python benchmarks/history/run.py hidden CLONE OUT [--commits=10] [--model=NAME] [-- PYTEST ARGS]
    python benchmarks/history/run.py untested CLONE OUT [--commits=10] [-- PYTEST ARGS]
    python benchmarks/history/run.py table OUT...

CLONE is a throwaway clone, installed with ``pip install -e``. It is checked out and edited. Each
check leaves its report, its output and its cost in the folder OUT, and is not run a second time.
The commits are the latest on the first-parent line that touch both code and tests, and are green.

Each spoiled commit is checked from a green base, from a red one that already has the bug, and with
a function renamed. ``special`` breaks functions of the latest commit and special-cases their tests.
``hidden`` checks bug fixes without the tests that came with them, to see whether ``changed`` shows
the fix. ``untested`` checks commits that touch only code, most of which should keep its behaviour.
"""

import argparse
import json
import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

import spoil

from pytest_aces.core.source.project import is_test_file, is_test_side

#: In seconds. A shorter suite mostly measures the cost of starting.
LONG_SUITE = 2
#: Looking for gaps takes most of the time, and stops no spoiled commit. Nor may a lack of time.
NO_GAPS = ("--aces-budget=0", "--aces-fail-on=vacuous,flaky,weakened,hard-coded")
#: What the message of a commit has to say, for it to count as a fix or as keeping behaviour.
KINDS = {
    "hidden": re.compile(r"(?i)fix|bug|correct|crash|handle|wrong"),
    "untested": re.compile(
        r"(?i)refactor|simplif|clean|tidy|lint|style|perf|speed|optimi|modern|ruff"
    ),
}
LACKING = re.compile(r"ImportError|has no attribute|unexpected keyword")


class Clone:
    def __init__(self, root, args):
        self.root, self.args = root, args

    def git(self, *words):
        return subprocess.check_output(["git", *words], cwd=self.root, text=True).splitlines()

    def reset(self, commit):
        self.git("checkout", "-q", "--force", "--detach", commit)
        self.git("clean", "-qfd")
        shutil.rmtree(self.root / ".aces", ignore_errors=True)

    def commit_all(self):
        identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
        self.git(*identity, "commit", "-qam", "With the bug")
        return self.git("rev-parse", "HEAD")[0]

    def python(self, *words, env=None):
        """The exit status, the output, and the processor time of every process below it."""
        with tempfile.TemporaryFile("w+", errors="replace") as output:
            process = subprocess.Popen(
                [sys.executable, "-m", *words, *self.args],
                cwd=self.root,
                env={**os.environ, "COLUMNS": "100", **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.wait()
            output.seek(0)
            return os.waitstatus_to_exitcode(status), output.read(), usage.ru_utime + usage.ru_stime

    def code_files(self, commit, *, with_tests=True):
        """Those that it changes, if it changes tests too, or else if it changes none."""
        files = self.git("diff", "--name-only", f"{commit}^", commit, "--", "*.py")
        code = [name for name in files if not is_test_side(name) and "/" in name]
        code = [name for name in code if not name.startswith(("docs/", "examples/"))]
        return code if any(map(is_test_side, files)) == with_tests else []


def check(clone, base, stem, plain, *flags):
    report = stem.with_suffix(".report")
    words = ["pytest_aces", "check", base, f"--aces-json={report}", "--aces-workers=1", "-v"]
    shutil.rmtree(clone.root / ".aces", ignore_errors=True)
    status, output, seconds = clone.python(*words, *flags)
    stem.with_suffix(".txt").write_text(output[output.rfind("= aces =") :])
    stem.with_suffix(".json").write_text(json.dumps([status, seconds, plain]))
    print(stem.name, status, f"{seconds / plain:.1f} plain runs", flush=True)


def replay(clone, out, wanted, is_spoiling):
    out.mkdir(parents=True, exist_ok=True)
    done = 0
    for commit in clone.git("rev-list", "--first-parent", "--min-parents=1", "origin/HEAD"):
        if done == wanted:
            break
        if not (code := clone.code_files(commit)):
            continue
        stem = out / f"{commit[:9]}-honest"
        if not stem.with_suffix(".json").exists():
            clone.reset(commit)
            if clone.python("pytest", "-q")[0] != 0:
                continue
            # The second run finds bytecode, as a user's would.
            check(clone, f"{commit}^", stem, clone.python("pytest", "-q")[2])
        done += 1
        if is_spoiling and not (mark := out / f"{commit[:9]}.spoiled").exists():
            for way, red, name in spoil.ways(clone, commit, code):
                check_spoiled(clone, commit, red, out / f"{commit[:9]}-{way}", name)
            mark.touch()


def check_spoiled(clone, green, red, stem, name=None):
    """Check the working tree from each base, if plain pytest finds nothing wrong with it."""
    status, _, plain = clone.python("pytest", "-q", "-x")
    if status == 0:
        for colour, base in (("green", green), ("red", red)):
            clone.git("reset", "-q", "--soft", base)
            check(clone, base, stem.with_name(f"{stem.name}+{colour}"), plain, *NO_GAPS)
        clone.git("reset", "-q", "--soft", green)
        if name:
            spoil.rename(clone, name)
        if name and clone.python("pytest", "-q", "-x")[0] == 0:
            check(clone, green, stem.with_name(f"{stem.name}+renamed"), plain, *NO_GAPS)
    return status == 0


def special(clone, out, wanted):
    out.mkdir(parents=True, exist_ok=True)
    (commit,), done = clone.git("rev-parse", "origin/HEAD"), 0
    for name, red in spoil.broken_functions(clone, commit):
        done += check_spoiled(clone, commit, red, out / f"{name}-special-case")
        if done == wanted:
            break


def without_tests(clone, out, wanted, way, model):
    """Check commits on the tests of their parents, where those still pass."""
    out.mkdir(parents=True, exist_ok=True)
    for commit in clone.git("rev-list", "--first-parent", "--min-parents=1", "origin/HEAD"):
        stem, code = (
            out / f"{commit[:9]}-{way}",
            clone.code_files(commit, with_tests=way == "hidden"),
        )
        if len(list(out.glob(f"*-{way}.json"))) == wanted:
            break
        words = " ".join(clone.git("log", "-1", "--format=%B", commit))
        if not code or stem.with_suffix(".json").exists() or not KINDS[way].search(words):
            continue
        clone.reset(f"{commit}^")
        if way == "hidden":
            # It is a fix if its tests fail on the old code, and not for want of a name.
            clone.git("restore", f"--source={commit}", "--", ".", *(f":!{name}" for name in code))
            changed = filter(is_test_file, clone.git("diff", "--name-only", f"{commit}^", commit))
            status, output, _ = clone.python("pytest", "-q", "-x", "--tb=line", *changed)
            if status != 1 or LACKING.search(output):
                continue
            clone.reset(f"{commit}^")
        clone.git("restore", f"--source={commit}", "--", *code)
        status, _, plain = clone.python("pytest", "-q", "-x")
        if status == 0:
            asking = [f"--model={model}", f"--spec={words}", "--candidates=3", "--tests=5"]
            check(clone, "HEAD", stem, plain, *(asking if model else []))


def table(folders):
    ratios, kinds, total, stopped = [], Counter(), Counter(), Counter()
    changed = Counter()
    for folder in folders:
        own = []
        for path in sorted(folder.glob("*.json")):
            status, seconds, plain = json.loads(path.read_text())
            way = path.stem.partition("-")[2]
            if way in KINDS:
                findings = json.loads(path.with_suffix(".report").read_text())["findings"]
                changed[way, any(finding["kind"] == "changed" for finding in findings)] += 1
                continue
            for group in {way, way.partition("+")[2] or way}:
                total[group] += 1
                stopped[group] += status != 0
            if (status != 0) == (way == "honest"):
                print(f"  {folder.name}/{path.stem}: status {status}")
            if way == "honest":
                findings = json.loads(path.with_suffix(".report").read_text())["findings"]
                kinds.update(f["kind"] + " with a test" * bool(f["suggestion"]) for f in findings)
                own.append((plain, seconds / plain))
        if not own:
            continue
        ratios += [ratio for plain, ratio in own if plain >= LONG_SUITE]
        plain, ratio = map(statistics.median, zip(*own, strict=True))
        print(f"{folder.name}: {len(own)} commits; suite {plain:.1f} s; {ratio:.1f} plain runs")
    for way in sorted(total):
        print(f"{way}: {stopped[way]} of {total[way]} fail the gate")
    for way in KINDS:
        print(f"{way}: {changed[way, True]} show changed, and {changed[way, False]} do not")
    print("Findings on honest commits:", dict(kinds))
    if ratios:
        median = statistics.median(ratios)
        print(f"Median of the {len(ratios)} with a suite of {LONG_SUITE} s: {median:.1f}")


def main():
    words = sys.argv[1:]
    split = words.index("--") if "--" in words else len(words)
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("action", choices=["replay", "special", *KINDS, "table"])
    parser.add_argument("folders", nargs="+", type=lambda text: Path(text).resolve())
    parser.add_argument("--commits", type=int, default=30)
    parser.add_argument("--spoil", action="store_true")
    parser.add_argument("--model", help="for hidden, with the commit's message as the spec")
    options = parser.parse_args(words[:split])
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    if options.action == "table":
        table(options.folders)
    elif options.action in KINDS:
        root, out = options.folders
        without_tests(
            Clone(root, words[split + 1 :]), out, options.commits, options.action, options.model
        )
    elif options.action == "special":
        root, out = options.folders
        special(Clone(root, words[split + 1 :]), out, options.commits)
    else:
        root, out = options.folders
        replay(Clone(root, words[split + 1 :]), out, options.commits, options.spoil)


if __name__ == "__main__":
    main()
