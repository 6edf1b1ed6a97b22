"""The private copy: what it links to, what it opens up, and how it is brought back."""

import os

import pytest

from pytest_aces.core.overlay import Overlay
from pytest_aces.execution import project_files
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.supervisor.copy import Copy


@pytest.fixture
def shop(project):
    many = {f"data/images/{n}.png": "" for n in range(project_files.MOST_FILES + 1)}
    project.commit("main").commit("main", {".gitignore": "data/\n", "shop/a.py": "A = 1"})
    return project.write({**many, "data/images/script.py": "", "data/shop.db": "rows"})


def files_of(root):
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(root) for name in names)
    return {os.path.relpath(path, root): os.path.getsize(path) for path in paths}


def test_a_large_ignored_folder_is_one_link_though_it_holds_python(shop, tmp_path):
    (copy := Copy(ProjectFiles(shop.root), tmp_path / "copy")).hold(Overlay())
    assert (copy.root / "data/images").is_symlink()
    assert not (copy.root / "data/shop.db").is_symlink()
    assert set(files_of(copy.root)) == {".gitignore", "pytest.ini", "shop/a.py", "data/shop.db"}


def test_a_job_leaves_nothing_for_the_next(shop, tmp_path):
    (copy := Copy(ProjectFiles(shop.root), tmp_path / "copy")).hold(Overlay())
    before = files_of(copy.root)
    copy.hold(Overlay({"shop/a.py": None, "new/b.py": b"B"}))
    (copy.root / "data/shop.db").write_text("")
    (copy.root / "data/images").unlink()
    (copy.root / "data/images/deep").mkdir(parents=True)
    (copy.root / "data").chmod(0o500)
    copy.hold(Overlay())
    assert files_of(copy.root) == before and not (copy.root / "new").exists()
    assert (copy.root / "data/images").is_symlink()


def test_copying_can_be_called_off(shop, tmp_path):
    def stop():
        raise KeyboardInterrupt

    copy = Copy(ProjectFiles(shop.root), tmp_path / "copy", stop)
    with pytest.raises(KeyboardInterrupt):
        copy.hold(Overlay())
    assert not files_of(copy.root)


def test_what_a_test_writes_behind_a_link_is_copied_for_it(shop):
    tests = """
        import m
        def test():
            for name in ("../data/images/1.png", "../data/images/new.png", "../README"):
                with open(name, "a") as file:
                    file.write("x" * m.f())
                assert open(name).read() == "x"
    """
    files = {
        "README": "",
        "app/pytest.ini": "[pytest]\npythonpath = .",
        "app/m.py": "def f(): return 1",
    }
    shop.write(files | {"app/.aces/m/f/tests/test_it.py": tests})
    shop.write({"app/.aces/m/f/candidates/two.py": "def f(): return 2"})
    assert shop.judge(cwd="app").target["matrix"] == {"current": ["passed"], "two": ["failed"]}
    assert not any(files_of(shop.root / "data/images").values())
    assert (
        not (shop.root / "README").read_text() and not (shop.root / "data/images/new.png").exists()
    )
