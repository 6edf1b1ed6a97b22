"""An overlay's cells are those of writing its files and running plain pytest."""

import json
import random
import shutil

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.settings import Settings
from pytest_aces.execution.batches import Batch
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.matrices import execute
from pytest_aces.execution.selection import Selection, Suite

RECORDER = """
import json
outcomes = {}
def pytest_runtest_logreport(report):
    if outcomes.get(report.nodeid, "passed") == "passed":
        is_error = report.failed and report.when != "call"
        outcomes[report.nodeid] = "error" if is_error else report.outcome
def pytest_sessionfinish():
    with open("../outcomes.json", "w") as file:
        json.dump(outcomes, file)
"""
#: Ways in which a test can come by a number that an overlay may change.
ROUTES = [
    "pkg.a.f()",
    "pkg.b.g()",
    "pkg.exported()",
    "AT_IMPORT",
    "pkg.b.cached()",
    "shared",
    "importlib.import_module('pkg.c').N",
    "int(pathlib.Path(pkg.__file__).with_name('data.txt').read_text())",
    "len(list(pkgutil.iter_modules(pkg.__path__))) - 2",
    "1 + os.path.exists('src/pkg/extra.py')",
    "runpy.run_path('src/pkg/c.py')['N']",
    "int(subprocess.check_output([sys.executable, 'src/pkg/c.py']))",
    "int(subprocess.check_output('grep -o [0-9] src/pkg/c.py', shell=True))",
    "int(inspect.getsource(pkg.a.f).split()[-1])",
    "int(pytestconfig.getini('console_output_style') == 'classic') + 1",
    "(seen.append(pkg.a.f()), seen[0])[1]",
]
ENDINGS = [
    "assert {} == 1",
    "assert {} == 2",
    "{} == 1 or pytest.skip('no')",
    "{} == 1 or pytest.xfail('no')",
    "{} == 1 or warnings.warn('old', DeprecationWarning)",
    "{} == 1 or sys.exit()",
]
HEAD = """
import importlib, inspect, os, pathlib, pkgutil, runpy, subprocess, sys, warnings, pytest
import pkg.a, pkg.b
AT_IMPORT, seen = pkg.a.f(), []
"""
INI = "[pytest]\npythonpath = src\nfilterwarnings = error::DeprecationWarning\n"


def versions(n):
    """The project's files, each of which stands for the number n."""
    return {
        "src/pkg/a.py": f"def f():\n    return {n}\n",
        "src/pkg/b.py": f"import functools\nfrom .a import f\ndef g(): return f() * {n}\n"
        "cached = functools.cache(g)\n",
        "src/pkg/c.py": f"N = {n}\nif __name__ == '__main__': print(N)\n",
        "src/pkg/data.txt": f"{n}\n",
        "tests/conftest.py": "import pytest, pkg\n@pytest.fixture(scope='session')\n"
        f"def shared(): return pkg.exported() * {n}\n",
        "pytest.ini": INI + "console_output_style = classic\n" * (n - 1),
    }


def some_tests(rng):
    return HEAD + "".join(
        f"def test_{n}(shared, pytestconfig): {rng.choice(ENDINGS).format(route)}\n"
        for n, route in enumerate(rng.sample(ROUTES, 5))
    )


def some_overlay(rng):
    changes = {**versions(2), "tests/test_one.py": some_tests(rng)}
    others = [
        {"src/pkg/extra.py": ""},
        {"src/pkg/c.py": None},
        {"src/pkg/data.txt": None},
        {"tests/test_two.py": None},
        {"tests/deep/test_new.py": some_tests(rng)},
        {"src/pkg/a.py": "def f(:"},
    ]
    python = [name for name in changes if name.endswith(".py")]
    files = {name: changes[name] for name in rng.sample(python, rng.randint(1, 2))}
    if rng.random() < 0.5:
        files |= rng.choice([*others, *({name: changes[name]} for name in changes)])
    return Overlay({name: None if text is None else text.encode() for name, text in files.items()})


def by_hand(project, overlay):
    copy = project.root.with_name("by-hand")
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(project.root, copy, ignore=shutil.ignore_patterns("__pycache__", ".aces"))
    for name, data in overlay.files.items():
        (copy / name).parent.mkdir(exist_ok=True)
        (copy / name).unlink() if data is None else (copy / name).write_bytes(data)
    (copy.parent / "outcomes.json").write_text("{}")
    (copy / "recorder.py").write_text(RECORDER)
    project.pytest("-p", "recorder", "--continue-on-collection-errors", "--tb=no", cwd=copy)
    return json.loads((copy.parent / "outcomes.json").read_text())


def rows_of(project, overlays, **settings):
    whole = Invocation.whole_suite(project.root)
    path = [*project.env.get("PYTHONPATH", "").split(), *whole.sys_path[1:]]
    invocation = Invocation(whole.root, whole.cwd, [], path, project.env)
    with Engine(invocation, Settings(workers=1, **settings)) as engine:
        named = {str(number): overlay for number, overlay in enumerate(overlays)}
        matrix = execute(engine, ".", named, [Batch(Selection(Suite()))]).matrix
    return [dict(zip((c.id for c in matrix.columns), r.cells, strict=True)) for r in matrix.rows]


@pytest.mark.parametrize("seed", range(6))
def test_random_projects_and_overlays(project, seed):
    rng = random.Random(seed)
    files = {f"tests/test_{name}.py": some_tests(rng) for name in ("one", "two")}
    project.write({**versions(1), "src/pkg/__init__.py": "from .a import f as exported", **files})
    before = {path: path.read_bytes() for path in project.root.rglob("*") if path.is_file()}
    overlays = [Overlay(), *(some_overlay(rng) for _ in range(4))]
    for overlay, row in zip(overlays, rows_of(project, overlays, fork=seed % 3 > 0), strict=True):
        truth = by_hand(project, overlay)
        assert {test: row[test].outcome for test in truth} == truth, overlay.files
        # What pytest does not get as far as running is an error here, or is not there.
        assert {row[test].outcome for test in row.keys() - truth.keys()} <= {"error", "not-run"}
    assert all(path.read_bytes() == data for path, data in before.items())


def test_an_editable_install_leads_into_the_copy(project, tmp_path):
    """Its finder knows the project by its absolute path, and is on no sys.path."""
    finder = f"""
import importlib.util, sys
class Finder:
    def find_spec(name, path=None, target=None):
        if name == "pkg":
            return importlib.util.spec_from_file_location(name, "{project.root}/lib/__init__.py")
sys.meta_path.append(Finder)
"""
    (site := tmp_path / "site").mkdir()
    (site / "sitecustomize.py").write_text(finder)
    project.env["PYTHONPATH"] = str(site)
    tests = """
        import subprocess, sys
        def test_added(): import pkg.new
        def test_deleted(): import pkg.old
        def test_child(): subprocess.check_call([sys.executable, "-c", "import pkg.new"])
    """
    project.write({"lib/__init__.py": "", "lib/old.py": "", "test_it.py": tests})
    rows = rows_of(project, [Overlay(), Overlay({"lib/new.py": b"", "lib/old.py": None})])
    assert [[cell.outcome for cell in row.values()] for row in rows] == [
        ["failed", "passed", "failed"],
        ["passed", "failed", "passed"],
    ]


def test_a_copy_is_put_back_between_jobs_and_nothing_is_written_through_a_link(project, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (project.root / "linked").symlink_to(outside)
    tests = """
        import os
        def test():
            assert not os.path.exists("litter") and open("data").read() == "a"
            open("litter", "w").close(), os.remove("data")
    """
    project.write({"data": "a", "test_it.py": tests})
    rows = rows_of(project, [Overlay({f"linked/{n}": b""}) for n in range(3)])
    assert [row["test_it.py::test"].outcome for row in rows] == ["passed"] * 3
    assert not list(outside.iterdir()) and (project.root / "data").exists()


@pytest.mark.parametrize("path", ["../up.py", "/etc/x", "a/../../x", ""])
def test_an_overlay_stays_inside_the_project(path):
    with pytest.raises(AcesError, match="not a file inside the project"):
        Overlay({path: b""})
