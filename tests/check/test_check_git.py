"""Finding the change, in the ways that people and CI systems check a branch out."""

import os
import subprocess

import pytest

from pytest_aces.check.change import Change
from pytest_aces.core.errors import AcesError
from pytest_aces.core.settings import find_root
from pytest_aces.core.source import git

LIB = "def twice(n):\n    return n * 2\n"
EMPTY = "from lib import twice\n\ndef test_empty():\n    twice(2)\n"


@pytest.fixture
def branch(project):
    """main has moved on since the branch left it."""
    project.commit("main", {"lib.py": LIB, "README.md": "Old.\n", "tests/old.py": "A = 1\n" * 20})
    project.commit("work", {"tests/test_new.py": EMPTY}).git("checkout", "--quiet", "main")
    project.commit("main", {"later.py": LIB}).git("checkout", "--quiet", "work")
    return project


def changed(root, since=None):
    return Change.since(root, git.Ref.base(root, since or git.default_ref(root))).python_files


def test_the_change_is_from_the_merge_base_to_the_working_tree(branch):
    branch.git("mv", "tests/old.py", "tests/moved.py")
    branch.write(
        {"lib.py": LIB + "\nB = 2\n", "un tracked é.py": "", "env/pyvenv.cfg": "", "env/x.py": ""}
    )
    change = Change.since(branch.root, git.Ref.base(branch.root, "main"))
    names = ["lib.py", "tests/moved.py", "tests/old.py", "tests/test_new.py", "un tracked é.py"]
    assert change.python_files == names
    assert change.renamed == {"tests/old.py": "tests/moved.py"}
    assert change.base.read("lib.py") == LIB.encode()


def test_a_worktree_and_a_detached_merge_in_a_clone(branch, tmp_path):
    branch.git("worktree", "add", "--quiet", "--detach", str(tmp_path / "tree"))
    assert changed(tmp_path / "tree") == ["tests/test_new.py"]
    branch.git("clone", "--quiet", "--branch=work", ".", str(tmp_path / "clone"))
    clone = type(branch)(tmp_path / "clone")
    clone.git("remote", "set-head", "origin", "--delete")
    clone.git("checkout", "--quiet", "--detach", "origin/main")
    clone.git("merge", "--quiet", "--no-edit", "work")
    assert changed(clone.root) == changed(clone.root, "main") == ["tests/test_new.py"]


def test_a_project_inside_a_larger_repository(branch):
    branch.write({"tests/sub/a.py": "", "other.py": ""})
    assert changed(branch.root / "tests") == ["sub/a.py", "test_new.py"]


def test_a_shallow_clone_gets_a_remedy_that_works(branch, tmp_path):
    branch.git(
        "clone", "--quiet", "--depth=1", branch.root.as_uri(), str(clone := tmp_path / "clone")
    )
    with pytest.raises(AcesError, match="This clone is shallow") as caught:
        changed(clone, "main")
    remedy = str(caught.value).partition("Run: ")[2].partition(" (on GitHub")[0]
    subprocess.run(remedy, shell=True, cwd=clone, check=True, capture_output=True)
    assert changed(clone, "main") == ["tests/test_new.py"]


def test_another_users_repository_gets_the_remedy(branch, monkeypatch):
    monkeypatch.setenv("GIT_TEST_ASSUME_DIFFERENT_OWNER", "1")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    with pytest.raises(AcesError, match=f"git config --global --add safe.directory {branch.root}"):
        changed(branch.root)


def test_from_a_subfolder_and_with_the_repository_left_as_it_was(branch):
    (branch.root / "lib.py").touch()
    files = {
        path: path.read_bytes() for path in (branch.root / ".git").rglob("*") if path.is_file()
    }
    run = branch.check("--aces-markdown=../../aces.md", cwd="tests")
    assert list(run.named("vacuous")) == ["empty"] and run.status == 1
    assert (branch.root.parent / "aces.md").exists()
    assert files == {p: p.read_bytes() for p in (branch.root / ".git").rglob("*") if p.is_file()}
    assert not branch.git("status", "--porcelain")
    assert branch.check("main", "--aces-fail-on=flaky").status == 0


def test_a_change_with_nothing_to_judge_passes_in_a_line(branch):
    branch.git("checkout", "--quiet", "main")
    run = branch.write({"README.md": "New.\n"}).check()
    assert run.status == 0 and run.says("The uncommitted work touches no code and no tests")


@pytest.mark.parametrize(
    ("inner", "root"),
    [
        ({"setup.cfg": "[flake8]"}, "."),
        ({"tox.ini": "[pytest]\nx = 1"}, "part"),
        ({".aces/a": ""}, "part"),
    ],
)
def test_the_top_of_a_project_is_where_pytest_finds_it(project, inner, root):
    project.write({f"part/{name}": text for name, text in inner.items()})
    assert find_root(project.root / "part") == project.root / root


def test_mistakes_are_named(project):
    assert project.check().says("is not in a git repository")
    project.commit("trunk")
    assert project.check().says("Name the branch that this one started from")
    run = project.check("trunc")
    assert run.status == 4 and run.says("Did you mean trunk?")


def test_a_rename_that_is_not_staged_does_not_excuse_a_deleted_test(project):
    code = "".join(f"def f{n}(x):\n    return x + {n}\n\n" for n in range(5))
    first = "def test_f0():\n    assert f0(1) == 1\n"
    tests = f"from old import *\n{first}def test_f1():\n    assert f1(1) == 2\n"
    project.commit("main", {"old.py": code, "test_it.py": tests}).commit("work")
    broken = code.replace("x + 1", "x + 9")
    project.write({"old.py": None, "new.py": broken, "test_it.py": f"from new import *\n{first}"})
    assert list(project.check("--aces-budget=0").named("weakened")) == ["f1"]
