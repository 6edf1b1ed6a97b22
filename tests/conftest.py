import json
import os
import subprocess
import sys
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

CLAMP = {
    "pkg/__init__.py": "",
    "pkg/mod.py": """
        def clamp(value, low, high):
            return max(low, min(value, high))
    """,
    "tests/test_mod.py": """
        from pkg.mod import clamp

        def test_inside():
            assert clamp(5, 0, 9) == 5

        def test_above():
            assert clamp(12, 0, 9) == 9

        def test_unrelated():
            assert len("ab") == 2
    """,
}

#: Only our own code is told of another system, since the standard library would not survive it.
IMITATION = """
import os, signal, sys, types

class System(types.ModuleType):
    @property
    def platform(self):
        return {platform!r} if "pytest_aces" in sys._getframe(1).f_code.co_filename else "linux"

sys.__class__ = System
del os.fork
if {platform!r} == "win32":
    del os.killpg, signal.SIGALRM, signal.setitimer, signal.pthread_kill
    sys.modules["resource"] = None
"""
#: Landlock's first call answers as given, and the others are real.
LANDLOCK = """
import ctypes

class Library(ctypes.CDLL):
    def syscall(self, number, *rest):
        is_version = number.value == 444 and rest[-1].value == 1
        return {answer} if is_version or {answer} < 0 else self["syscall"](number, *rest)

ctypes.CDLL = Library
"""
NOBODY = 65534
#: Root's Python may lie in a folder of its own, so the user keeps the right to read, and no other.
AS_NOBODY = [
    *("setpriv", f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"),
    "--securebits=+no_setuid_fixup",
    *(f"--{kind}-caps=-all,+dac_read_search" for kind in ("inh", "ambient")),
]


@dataclass
class Run:
    status: int
    output: str
    report: dict | None = None

    @property
    def target(self):
        (target,) = self.report["targets"]
        return target

    def row(self, candidate, target=None):
        """Each test's outcome, by the last part of its id."""
        target = target or self.target
        names = [test["id"].rpartition("::")[2] for test in target["tests"]]
        return dict(zip(names, target["matrix"][candidate], strict=True))

    @property
    def ranks(self):
        return {candidate["name"]: candidate["rank"] for candidate in self.target["candidates"]}

    def test(self, name):
        (test,) = (t for t in self.target["tests"] if t["id"].rpartition("::")[2] == name)
        return test

    def findings(self, kind=None):
        return [finding for finding in self.report["findings"] if kind in (None, finding["kind"])]

    def named(self, kind):
        """The findings of a kind, by their test's name without "test_", or by their function."""
        subjects = ((f["test"] or f["targets"][0], f) for f in self.findings(kind))
        return {name.rpartition("::")[2].removeprefix("test_"): f for name, f in subjects}

    def says(self, text):
        """Whether the output has this text, however it was wrapped."""
        return " ".join(text.split()) in " ".join(self.output.split())


class Project:
    """A project on disk, and real processes that run in it."""

    def __init__(self, root: Path):
        self.root, self.executable, self.launcher = root, sys.executable, []
        # pytest prints more where it sees one of the last two.
        dropped = ("PYTEST_", "GITHUB_", "CI", "BUILD_NUMBER")
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(dropped)}
        # Loading every installed plugin would double the time of each run.
        self.env = {
            **inherited,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "pytest_aces.plugin",
            "COLUMNS": "100",
        }
        self.write({"pytest.ini": "[pytest]\npythonpath = .\n"})

    def write(self, files):
        for name, content in files.items():
            path = self.root / name
            path.parent.mkdir(parents=True, exist_ok=True)
            if content is None:
                path.unlink()
                continue
            is_text = isinstance(content, str)
            path.write_bytes(textwrap.dedent(content).lstrip("\n").encode() if is_text else content)
        return self

    def pool(self, target="pkg/mod/clamp", tests=None, **candidates):
        files = {f"candidates/{name}.py": code for name, code in candidates.items()}
        files.update({"tests/test_generated.py": tests} if tests else {})
        return self.write({f".aces/{target}/{name}": code for name, code in files.items()})

    def settings(self, text):
        return self.write({"pyproject.toml": f"[tool.aces]\n{text}\n"})

    def with_installed_plugins(self):
        del self.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"], self.env["PYTEST_PLUGINS"]
        return self

    def as_an_ordinary_user(self):
        """From now on it runs without root's rights, and has a home and a temporary folder."""
        for variable, name in (("HOME", "home"), ("TMPDIR", "temp")):
            self.root.with_name(name).mkdir()
            self.env[variable] = str(self.root.with_name(name))
        self.launcher = AS_NOBODY if os.geteuid() == 0 else []
        return self

    def imitating(self, system):
        """Each of its processes finds another platform, or that version of Landlock."""
        is_platform = isinstance(system, str)
        text = IMITATION.format(platform=system) if is_platform else LANDLOCK.format(answer=system)
        self.env["PYTHONPATH"] = str(self.root.with_name("site"))
        return self.write({"../site/sitecustomize.py": text})

    def command(self, *args):
        """The words that start its Python. Whoever that runs as now owns all the test's files."""
        if self.launcher:
            subprocess.run(["chown", "-hR", f"{NOBODY}:{NOBODY}", self.root.parent], check=True)
        return [*self.launcher, self.executable, *args]

    def installing(self, files):
        """From now on it runs in an environment of its own, with these in site-packages."""
        venv = self.root.with_name("venv")
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        (site,) = venv.glob("lib/*/site-packages")
        ours = "\n".join([*sys.path, str(Path(__file__).parents[1])])
        for name, text in {"ours.pth": ours, **files}.items():
            (site / name).write_text(text)
        self.executable = venv / "bin/python"
        return self

    def python(self, *args, stdin="", cwd="."):
        done = subprocess.run(
            self.command(*args),
            cwd=self.root / cwd,
            env=self.env,
            input=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )
        assert "INTERNALERROR" not in done.stdout, done.stdout
        print(done.stdout)
        return Run(done.returncode, done.stdout)

    def pytest(self, *args, **options):
        return self.python("-m", "pytest", *args, **options)

    def aces(self, *args, **options):
        run = self.python("-m", "pytest_aces", *args, **options)
        assert "Traceback (most recent call last)" not in run.output
        return run

    def judge(self, *args, **options):
        return self._reported(self.pytest, "--aces", *args, **options)

    def check(self, *args, **options):
        return self._reported(self.aces, "check", *args, **options)

    def compare(self, *args, **options):
        return self._reported(self.aces, "compare", *args, **options)

    def attempt(self, branch, files):
        """Commit them on a new branch, and come back to main."""
        self.commit(branch, files).git("checkout", "--quiet", "main")
        return self

    def git(self, *args):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        if self.launcher:  # git refuses a repository of another user.
            subprocess.run(["chown", "-hR", "0:0", self.root], check=True)
        return subprocess.check_output(["git", *identity, *args], cwd=self.root, text=True)

    def commit(self, branch, files=None):
        """On that branch, which starts from here."""
        if not (self.write(files or {}).root / ".git").exists():
            self.write({".gitignore": "__pycache__\n.pytest_cache\n"}).git("init", "--quiet")
        self.git("checkout", "--quiet", "-B", branch)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", branch)
        return self

    def _reported(self, command, *args, **options):
        path = self.root.with_name("report.json")
        path.unlink(missing_ok=True)
        run = command(*args, f"--aces-json={path}", **options)
        run.report = json.loads(path.read_bytes()) if path.exists() else None
        return run


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project")


@pytest.fixture
def user(project):
    """A project that is not run as root, for whom the kernel makes exceptions."""
    if sys.platform != "linux":
        pytest.skip("containment is tested on Linux, which imitates the other systems")
    return project.as_an_ordinary_user()


@pytest.fixture(params=["linux", "darwin", 2], ids=["landlock", "macos", "old kernel"])
def anywhere(request, user):
    """The same, on each kind of system."""
    return user if request.param == "linux" else user.imitating(request.param)


@pytest.fixture
def clamp(project):
    """A project with one right function, two tests that reach it, and no pool yet."""
    return project.write(CLAMP)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("ACES_FAIL_ON_SKIP") and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"May not skip here. {report.longrepr[2]}"
    return report
