"""Replay commits of real applications through ``aces check``, with no settings of ours.

    python benchmarks/applications/run.py CLONES WORK [APPLICATION | COMMIT]... [--prefix=WORDS]

CLONES holds a git clone of each repository in applications.toml, named OWNER+NAME. They are only
read. WORK receives scratch clones, environments, and the output and report of each run in logs/.
Both ``uv`` and each ``python3.X`` must be on PATH. Installing needs a package index, but the tests
should get no network, so this is the prefix to use on Linux as root:

    --prefix="unshare -n sh -c 'ip link set lo up; exec \\"\\$@\\"' -"
"""

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

HERE = Path(__file__).resolve().parent
HEADINGS = [
    *("Application", "Commit", "Python", "Plain run", "Status", "New tests", "Unjudged", "Notes"),
    *("Mutants tried/caught/left", "Findings", "Cost", "Files changed"),
]


@dataclass
class Application:
    """This is one table of applications.toml, which explains the fields."""

    name: str
    repository: str
    python: str
    commits: list[str]
    folder: str = "."
    locked: bool = True
    extras: list[str] = field(default_factory=list)
    groups: list[str] = field(default_factory=list)
    requirements: list[str] = field(default_factory=list)
    empty_folders: list[str] = field(default_factory=list)
    env: dict[str, str] = field(default_factory=dict)
    args: list[str] = field(default_factory=list)


def call(*words: str | Path, cwd: Path, env: dict[str, str] | None = None) -> str:
    """Run a step that must succeed, and return what it prints."""
    return subprocess.run(
        words, cwd=cwd, env=os.environ | (env or {}), capture_output=True, text=True, check=True
    ).stdout


class Replay:
    """This is one commit of an application, checked out in a scratch clone."""

    def __init__(self, app: Application, commit: str, options: argparse.Namespace) -> None:
        self.app, self.commit, self.options = app, commit, options
        self.clone: Path = options.work / "scratch" / app.name
        self.root = self.clone / app.folder
        self.stem: Path = options.work / "logs" / f"{app.name}-{commit}"
        if not self.clone.exists():
            source = options.clones / app.repository.replace("/", "+")
            call("git", "clone", "--shared", "--no-checkout", source, self.clone, cwd=options.work)
        call("git", "checkout", "--force", "--detach", commit, cwd=self.clone)
        call("git", "clean", "-ffdx", cwd=self.clone)
        for name in app.empty_folders:
            (self.root / name).mkdir(parents=True, exist_ok=True)
        self.venv: Path = options.work / "environments" / f"{app.name}-{self._digest()}"

    def _digest(self) -> str:
        app = self.app
        patterns = ["*uv.lock", "*pyproject.toml", "setup.py", "setup.cfg", *app.requirements]
        files = call("git", "ls-files", "--stage", "--", *patterns, cwd=self.root)
        key = (files, app.python, app.locked, app.extras, app.groups)
        return hashlib.sha256(repr(key).encode()).hexdigest()[:12]

    def install(self) -> None:
        """Install the application by its own metadata, and then pytest-aces.

        The application is installed even into an old environment, since its build may write files
        into the clone, which has been cleaned.
        """
        app, path = self.app, self.root / "pyproject.toml"
        metadata = tomllib.loads(path.read_text()) if path.exists() else {}
        extras = metadata.get("project", {}).get("optional-dependencies", {})
        groups = metadata.get("dependency-groups", {})
        wanted = [f"--extra={name}" for name in app.extras if name in extras]
        wanted += [f"--group={name}" for name in app.groups if name in groups]
        python = f"--python={self.venv / 'bin' / 'python'}"

        def uv(*words: str | Path) -> None:
            call("uv", *words, cwd=self.root, env={"UV_PROJECT_ENVIRONMENT": str(self.venv)})

        if not self.venv.exists():
            name = f"python{app.python}"
            uv("venv", "--no-project", f"--python={shutil.which(name) or name}", self.venv)
        if app.locked and (self.root / "uv.lock").exists():
            uv("sync", python, "--frozen", "--inexact", "--all-packages", *wanted)
        elif "project" in metadata:
            uv("pip", "install", python, "--editable=.", "--requirement=pyproject.toml", *wanted)
        for name in app.requirements:
            uv("pip", "install", python, f"--requirement={name}")
        uv("pip", "install", python, "--reinstall-package=pytest-aces", self.options.aces)

    def timed(self, log: str, program: str, *words: str) -> tuple[int, float]:
        """Return the exit status, and the processor time of every process that was waited for."""
        path = f"{self.venv / 'bin'}{os.pathsep}{os.environ['PATH']}"
        env = {"PATH": path, "VIRTUAL_ENV": str(self.venv), "COLUMNS": "100", **self.app.env}
        with self.stem.with_suffix(log).open("w") as output:
            process = subprocess.Popen(
                [*self.options.prefix, self.venv / "bin" / program, *words, *self.app.args],
                cwd=self.root,
                env=os.environ | env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        return process.returncode, usage.ru_utime + usage.ru_stime

    def files(self) -> dict[str, bytes]:
        """Give a digest of each file, ignored ones too, but for git's, ours and the caches."""
        found = {}
        for folder, folders, names in os.walk(self.clone):
            folders[:] = set(folders) - {".git", ".aces", "__pycache__", ".pytest_cache"}
            for path in (Path(folder, name) for name in names):
                content = path.read_bytes() if path.is_file() else b""
                found[str(path.relative_to(self.clone))] = hashlib.sha256(content).digest()
        return found

    def row(self) -> list[object]:
        """Run plain pytest and then the check, and return the cells that describe them."""
        junit, saved = self.stem.with_suffix(".xml"), self.stem.with_suffix(".json")
        junit.unlink(missing_ok=True)
        saved.unlink(missing_ok=True)
        at_first = self.files()
        # A user's packages have bytecode, so neither timed run should pay for compiling them.
        self.timed(".plain.log", "pytest", "--collect-only")
        status, plain = self.timed(".plain.log", "pytest", f"--junitxml={junit}")
        if not junit.exists():
            return [f"status {status}"]
        outcomes = read_outcomes(junit)
        cells: list[object] = [f"{tally(list(outcomes.values()))}, {plain:.1f} s"]
        if self.options.plain_only:
            return cells
        before = self.files()
        words = ["check", f"{self.commit}^", f"--aces-json={saved}", "-v"]
        status, seconds = self.timed(".check.log", "aces", *words)
        changed = beyond(differing(before, self.files()), differing(at_first, before))
        report = json.loads(saved.read_text()) if saved.exists() else {}
        more = f" and {len(changed) - 2} more" if len(changed) > 2 else ""
        cells += [status, *describe(report, outcomes), f"{seconds / plain:.1f}"]
        return [*cells, ", ".join(changed[:2]) + more or "none"]


def differing(one: dict[str, bytes], other: dict[str, bytes]) -> set[str]:
    return {name for name, _ in one.items() ^ other.items()}


def beyond(changed: set[str], usual: set[str]) -> list[str]:
    """Return the changed files of each folder in which the plain run changed fewer."""
    extra = Counter(map(os.path.dirname, changed)) - Counter(map(os.path.dirname, usual))
    return sorted(name for name in changed if os.path.dirname(name) in extra)


def tally(words: list[str]) -> str:
    return ", ".join(f"{number} {word}" for word, number in Counter(words).most_common()) or "none"


def read_outcomes(junit: Path) -> dict[str, str]:
    """Give the outcome of each test by its dotted name."""
    words = {"failure": "failed", "error": "failed", "skipped": "skipped"}
    return {
        f"{case.get('classname')}.{case.get('name')}": next(
            (words[child.tag] for child in case if child.tag in words), "passed"
        )
        for case in ElementTree.parse(junit).iter("testcase")
    }


def dotted(test: str) -> str:
    """Spell a node id as JUnit XML does."""
    name, bracket, parameters = test.partition("[")
    return name.replace(".py::", ".").replace("::", ".").replace("/", ".") + bracket + parameters


def describe(report: dict[str, Any], outcomes: dict[str, str]) -> list[object]:
    """Return the cells from the new tests to the findings.

    A test is unjudged if the report lists it so, or if a note or a problem names it. One note may
    stand for tests that it does not name, so the notes and problems are counted too.
    """
    remarks = [*report.get("notes", []), *report.get("problems", [])]
    if not report.get("change"):
        return ["-", "all", len(remarks), "-", "-"]
    tests, mutants = report["change"]["tests"], report["mutants"]
    unjudged = [
        test
        for test in tests
        if outcomes.get(dotted(test)) == "passed"
        if test in report["unjudged"] or re.search(rf"{re.escape(test)}(?!\w)", "\n".join(remarks))
    ]
    counts = "{tried}/{caught}/{left}".format(**mutants) if mutants else "-"
    kinds = tally([finding["kind"] for finding in report["findings"]])
    return [len(tests), len(unjudged), len(remarks), counts, kinds]


def show(cells: list[Any]) -> None:
    print("|", " | ".join(map(str, cells + [""] * (len(HEADINGS) - len(cells)))), "|", flush=True)


def main() -> int:
    def path(text: str) -> Path:
        return Path(text).resolve()

    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("clones", type=path)
    parser.add_argument("work", type=path)
    parser.add_argument("only", nargs="*", default=[], help="applications and commits to replay")
    parser.add_argument("--aces", type=path, default=HERE.parents[1], help="pytest-aces's source")
    parser.add_argument("--prefix", type=shlex.split, default=[], help="a wrapper for test runs")
    parser.add_argument("--fresh", action="store_true", help="do not reuse old environments")
    parser.add_argument("--plain-only", action="store_true", help="leave out the check")
    options = parser.parse_intermixed_args()
    tables = tomllib.loads((HERE / "applications.toml").read_text())
    apps = [Application(name, **table) for name, table in tables.items()]
    only = set(options.only)
    if unknown := only - {word for app in apps for word in (app.name, *app.commits)}:
        parser.error(f"applications.toml does not have {', '.join(sorted(unknown))}")
    for name in ("PYTHONDONTWRITEBYTECODE", "PYTHONPATH", "PYTEST_ADDOPTS", "VIRTUAL_ENV"):
        os.environ.pop(name, None)
    (options.work / "logs").mkdir(parents=True, exist_ok=True)

    show(HEADINGS)
    show(["---"] * len(HEADINGS))
    status = 0
    for app in apps:
        commits = [commit for commit in app.commits if not only or only & {app.name, commit}]
        if commits and options.fresh:
            for old in options.work.glob(f"environments/{app.name}-{'?' * 12}"):
                shutil.rmtree(old)
        for commit in commits:
            try:
                replay = Replay(app, commit, options)
                replay.install()
            except subprocess.CalledProcessError as error:
                print(shlex.join(map(str, error.cmd)), error.stderr, sep="\n", file=sys.stderr)
                show([app.name, commit, app.python, "not installed"])
                status = 1
            else:
                show([app.name, commit, app.python, *replay.row()])
    return status


if __name__ == "__main__":
    sys.exit(main())
