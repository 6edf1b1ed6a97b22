"""From what the user names to an overlay, and from an overlay to the working tree."""

import os
import random
import shutil
import subprocess

import pytest

from pytest_aces.compare.patches import locate, read_patches
from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import LINK, Overlay
from pytest_aces.core.storage.working_tree import write_overlay

LINES = "".join(f"line {n}\n" for n in range(20))


def read(project, *names, root="."):
    root = project.root / root
    return read_patches(root, locate(root, root, names))


def files(project, name, **options):
    (patch,) = read(project, name, **options)
    assert patch.problem is None
    return dict(patch.overlay.files)


def tree(root):
    paths = (p for p in root.rglob("*") if ".git" not in p.parts)
    return {
        p.relative_to(root).as_posix(): os.readlink(p)
        if p.is_symlink()
        else p.is_dir() or (p.read_bytes(), os.access(p, os.X_OK))
        for p in paths
    }


@pytest.fixture
def notes(project):
    return project.commit("main", {"a.txt": LINES, "b.txt": "b\n"})


def test_a_branch_is_merged_onto_renamed_and_uncommitted_files(notes):
    notes.attempt("work", {"a.txt": LINES.replace("line 1\n", "theirs\n")})
    notes.git("mv", "a.txt", "c.txt")
    notes.commit("main", {"later.txt": "later\n"})
    notes.write({"c.txt": LINES.replace("line 18", "ours")})
    both = LINES.replace("line 1\n", "theirs\n").replace("line 18", "ours")
    assert files(notes, "work") == {"c.txt": both.encode()}


@pytest.mark.parametrize("ours", [{"b.txt": "ours\n"}, {"b.txt": None}])
def test_a_conflict_names_its_file(notes, ours):
    notes.attempt("work", {"b.txt": "theirs\n", "new.txt": ""}).write(ours)
    assert read(notes, "work")[0].problem == "work conflicts with the working tree in b.txt."


def test_an_ignored_file_is_never_overwritten(notes):
    notes.attempt("work", {"local.cfg": "theirs\n"})
    notes.write({".git/info/exclude": "local.cfg\n", "local.cfg": "mine\n"})
    assert "overwrite what git ignores: local.cfg" in read(notes, "work")[0].problem


@pytest.mark.parametrize("place", ["../tree", ".trees/one", "../clone"])
def test_a_worktree_brings_what_is_committed_edited_and_untracked(notes, place):
    notes.git(*(["clone", "-q", "."] if "clone" in place else ["worktree", "add", "-q"]), place)
    notes.write({f"{place}/committed.txt": "c\n"}).git("-C", place, "add", ".")
    notes.git("-C", place, "commit", "-qm", "work")
    leftovers = {"env/pyvenv.cfg": "", "env/lib.py": "", "__pycache__/a.pyc": ""}
    edits = {"b.txt": None, "a.txt": "a\n", "new/é d.txt": "d\n", **leftovers}
    notes.write({f"{place}/{name}": text for name, text in edits.items()})
    expected = {"committed.txt": b"c\n", "b.txt": None, "a.txt": b"a\n", "new/é d.txt": b"d\n"}
    assert files(notes, f"{place}/") == expected


@pytest.mark.parametrize(
    "spoil",
    [
        lambda diff: diff,
        lambda diff: diff.replace(b"\n", b"\r\n"),
        lambda diff: b"\xef\xbb\xbf" + diff.rstrip(b"\n"),
        lambda diff: b"Here is the fix:\n\n```diff\n" + diff + b"```\n",
        lambda diff: diff.replace(b"@@ -1,5 +1,5 @@", b"@@ -1,3 +1,9 @@"),
        lambda diff: diff.replace(b" a/", b" ").replace(b" b/", b" "),
    ],
    ids=["clean", "crlf", "bom-and-no-newline", "fenced", "miscounted", "no-prefix"],
)
def test_a_diff_file_as_people_save_it(notes, spoil):
    edits = {"a.txt": LINES.replace("line 1\n", "one\n"), "sub/new.txt": "new\n"}
    notes.attempt("work", edits)
    diff = notes.git("diff", "main", "work").encode()
    assert b"@@ -1,5 +1,5 @@" in diff
    notes.write({"../fix.diff": spoil(diff)})
    assert files(notes, "../fix.diff") == {name: text.encode() for name, text in edits.items()}


@pytest.mark.parametrize(
    ("diff", "why"),
    [
        (b"", "is no diff"),
        ("--- a/b.txt\n".encode("utf-16"), "UTF-16"),
        (b"--- a/b.txt\n+++ b/b.txt\n@@ -1 +1 @@\n-other\n+new\n", "working tree in b.txt"),
        (b"--- /dev/null\n+++ b/../evil\n@@ -0,0 +1 @@\n+x\n", "is no diff"),
        (b"--- /dev/null\n+++ b/.git/hooks/evil\n@@ -0,0 +1 @@\n+x\n", "is no diff"),
    ],
)
def test_a_bad_diff_says_why(notes, diff, why):
    assert why in read(notes.write({"../fix.diff": diff}), "../fix.diff")[0].problem


def test_a_file_keeps_its_crlf_under_a_diff_without(notes):
    notes.commit("main", {"dos.txt": b"one\r\ntwo\r\n"})
    notes.write({"../d": "--- a/dos.txt\n+++ b/dos.txt\n@@ -1,2 +1,3 @@\n one\n+new\n two\n"})
    assert files(notes, "../d") == {"dos.txt": b"one\r\nnew\r\ntwo\r\n"}


def test_a_project_inside_a_repository_knows_what_lies_outside(notes):
    notes.commit("main", {"app/x.txt": "x\n"}).attempt("work", {"app/x.txt": "y\n", "b.txt": ""})
    (patch,) = read(notes, "work", root="app")
    assert (patch.overlay.files, patch.outside) == ({"x.txt": b"y\n"}, ["b.txt"])


def test_globs_and_names_that_could_be_two_things(notes):
    for name in ("try/a", "try/b", "docs", "current"):
        notes.git("branch", name)
    notes.write({"docs/index.txt": ""})
    assert [patch.name for patch in read(notes, "try/*", "try/a", "docs~0")] == [
        "try/a",
        "try/b",
        "docs~0",
    ]
    slips = {
        "docs": "both a ref and a folder",
        "./docs": "no other worktree",
        "current": "Write heads/current",
        "tyr/a": "Did you mean try/a",
        "x*": "No branch matches",
    }
    for name, message in slips.items():
        with pytest.raises(AcesError, match=message):
            read(notes, name)


def shuffle_files(root, generator):
    """Add, edit, delete and rename; change modes; put links and folders in the place of files."""
    for _ in range(6):
        path = root / generator.choice(["a", "b", "c", "d/a", "d/e/f", "a/x"])
        for parent in path.relative_to(root).parents[:-1]:
            if (root / parent).is_symlink() or (root / parent).is_file():
                (root / parent).unlink()
        was_file = path.is_file() and not path.is_symlink()
        deed = generator.choice(["text", "text", "binary", "link", "delete", "mode", "rename"])
        if was_file and deed == "mode":
            path.chmod(path.stat().st_mode ^ 0o111)
        elif was_file and deed == "rename":
            path.rename(root / f"moved{generator.randrange(99)}")
        else:
            is_folder = path.is_dir() and not path.is_symlink()
            shutil.rmtree(path) if is_folder else path.unlink(missing_ok=True)
            path.parent.mkdir(parents=True, exist_ok=True)
            if deed == "link":
                path.symlink_to(generator.choice(["b.txt", "nowhere", ".."]))
            elif deed != "delete":
                ending = generator.choice([b"\0\xff"] if deed == "binary" else [b"\n", b""])
                path.write_bytes(b"%d" % generator.randrange(999) + ending)


@pytest.mark.parametrize("seed", range(12))
def test_applying_a_patch_gives_the_files_of_its_branch(notes, seed):
    generator = random.Random(seed)
    for branch in ("main", "work"):
        shuffle_files(notes.root, generator)
        notes.commit(branch).git("clean", "-qfd")
    expected = tree(notes.root)
    notes.git("checkout", "-q", "main")
    diff = subprocess.check_output(["git", "diff", "--binary", "main", "work"], cwd=notes.root)
    branch, file = read(notes.write({"../d": diff}), "work", "../d")
    assert branch.overlay == file.overlay
    write_overlay(notes.root, branch.overlay)
    assert tree(notes.root) == expected


@pytest.mark.parametrize("last", ["out/x", "b.txt/x", ".git/x"])
def test_a_patch_that_cannot_be_written_whole_changes_nothing(notes, last):
    (notes.root / "out").symlink_to(outside := notes.root.with_name("outside"))
    outside.mkdir()
    before = tree(notes.root)
    overlay = {"a.txt": b"new", "pytest.ini": None, "x/y": b"", "link": b"a.txt", last: b"x"}
    with pytest.raises(AcesError, match="Nothing was changed"):
        write_overlay(notes.root, Overlay(overlay, {"link": LINK}))
    assert tree(notes.root) == before and not any(outside.iterdir())
