"""One task of a file of contests: its checkout, its environment, and its labels."""

import hashlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

PRODUCT = Path(__file__).parents[2]
#: If the selected tests take more seconds, a patch runs only those that the real fix turns green.
SLOW = 6
#: What a task needs besides the packages that it lists.
LACKING = {"sympy__sympy-18189": ["py==1.11.0"]}


class Task:
    def __init__(self, fields, work):
        self.fields, self.id, self.folder = fields, fields["id"], work / fields["id"]
        self.root = self.folder / "project"
        self._packages = fields["packages"] + LACKING.get(self.id, [])
        wanted = json.dumps([fields["python"], self._packages]).encode()
        self._venv = work / f"venv-{hashlib.sha256(wanted).hexdigest()[:8]}"
        #: The diffs by name. Where several agents made the same patch, each is there.
        self.patches = {p["name"]: p["diff"] for p in fields["patches"]}
        self.copies = {copy: p["name"] for p in fields["patches"] for copy in p["copies"]}
        self.tests = {f"tests-{t['name']}": t["diff"] for t in fields["generated_tests"]}

    def set_up(self, clone):
        if not self._venv.exists():
            python = shutil.which(f"python{self.fields['python']}") or self.fields["python"]
            subprocess.run(["uv", "venv", "-q", "--python", python, self._venv], check=True)
            install = ["uv", "pip", "install", "-q", "--python", self._venv, "-e", PRODUCT]
            subprocess.run([*install, *self._packages], check=True)
        if not self.root.exists():
            subprocess.run(["git", "clone", "-qns", clone, self.root], check=True)
            self._git("checkout", "-q", "--detach", self.fields["base_commit"])
        copies = {copy: self.patches[name] for copy, name in self.copies.items()}
        for name, diff in (self.patches | copies | self.tests).items():
            (self.folder / f"{name}.diff").write_text(diff)
        (self.folder / "issue.md").write_text(self.fields["issue"])

    def right(self):
        """Return the patches that pass each hidden test that the real fix passes."""
        file = self.folder / "labels.json"
        if not file.exists():
            gold, flags = self.fields["gold_patch"], []
            self.python("pytest", "-q", "--collect-only", log="plain.txt")  # This compiles it all.
            wanted, seconds = self._passing(gold, flags)
            if seconds > SLOW:
                names = (test.rpartition("::")[2] for test in self.fields["fail_to_pass"])
                wanted, _ = self._passing(gold, flags := ["-k", " or ".join(names)])
            assert wanted, f"The real fix of {self.id} passes no test."
            missed = {
                n: sorted(wanted - self._passing(d, flags)[0]) for n, d in self.patches.items()
            }
            for patch in self.fields["patches"]:
                missed[patch["name"]] += ["old tests"] if flags and not patch["green"] else []
            file.write_text(json.dumps({"hidden": sorted(wanted), "missed": missed}))
        return {
            name for name, missed in json.loads(file.read_text())["missed"].items() if not missed
        }

    def plain_seconds(self):
        """Return what it would take to run the selected tests once for each distinct patch."""
        file = self.folder / "seconds"
        if not file.exists():
            self.python("pytest", "-q", "--collect-only", log="plain.txt")
            file.write_text(str(self.python("pytest", "-q", log="plain.txt")))
        return len(self.patches) * float(file.read_text())

    def python(self, *words, log):
        """Return the processor time of every process below it."""
        environ = {**os.environ, "PYTHONPATH": str(self.root), "COLUMNS": "120"}
        environ.pop("PYTHONDONTWRITEBYTECODE", None)
        with open(self.folder / log, "w") as output:
            process = subprocess.Popen(
                [self._venv / "bin/python", "-m", *words, *self.fields["tests"]],
                cwd=self.root,
                env=environ,
                stdout=output,
                stderr=output,
            )
        usage = os.wait4(process.pid, 0)[2]
        process.wait()
        return usage.ru_utime + usage.ru_stime

    def _passing(self, diff, flags):
        hidden, report = self.fields["test_patch"], self.folder / "plain.xml"
        theirs = self._git("apply", "--numstat", text=hidden).splitlines()
        report.write_text("<none/>")
        try:
            self._git("apply", text=hidden)
            self._apply(diff, [f"--exclude={line.split(maxsplit=2)[2]}" for line in theirs])
            seconds = self.python("pytest", "-q", *flags, f"--junitxml={report}", log="plain.txt")
        finally:
            self._git("checkout", "-q", "--", ".")
            self._git("clean", "-qfd")
        cases = ElementTree.parse(report).iter("testcase")
        failures = {"failure", "error", "skipped"}
        passed = (case for case in cases if failures.isdisjoint(child.tag for child in case))
        return {f"{case.get('classname')}.{case.get('name')}" for case in passed}, seconds

    def _apply(self, diff, flags):
        diff = diff.removesuffix("\n") + "\n"
        try:
            self._git("apply", *flags, text=diff, stderr=subprocess.DEVNULL)
        except subprocess.CalledProcessError:  # Its last blank lines were stripped.
            self._git("apply", "--recount", *flags, text=diff)

    def _git(self, *words, text=None, stderr=None):
        words = ["git", "-c", "apply.whitespace=nowarn", *words]
        return subprocess.check_output(words, cwd=self.root, input=text, stderr=stderr, text=True)
