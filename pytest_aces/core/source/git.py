"""Read other versions of the project from git, with no checkout and no change to the repository."""

from __future__ import annotations

import contextlib
import functools
import io
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.source import project
from pytest_aces.core.wording import command, shortened

_DEEPEN = (
    "This clone is shallow. "
    "Run: git fetch --unshallow origin '+refs/heads/*:refs/remotes/origin/*' "
    "(on GitHub Actions, give actions/checkout fetch-depth: 0)."
)

#: Git sets these for its hooks. With them, git in any other folder would act on that repository.
REPOSITORY_VARIABLES = frozenset(
    f"GIT_{name}"
    for name in "DIR WORK_TREE IMPLICIT_WORK_TREE COMMON_DIR INDEX_FILE PREFIX CONFIG GRAFT_FILE "
    "SHALLOW_FILE OBJECT_DIRECTORY ALTERNATE_OBJECT_DIRECTORIES QUARANTINE_PATH NAMESPACE "
    "NO_REPLACE_OBJECTS REPLACE_REF_BASE INTERNAL_SUPER_PREFIX".split()
)


def forget_repository() -> None:
    """Take git's repository variables from this process, and so from the tests that it runs."""
    for name in REPOSITORY_VARIABLES:
        os.environ.pop(name, None)


class UnknownRef(AcesError):
    pass


class Ref:
    """A commit. Paths are relative to ``root``, which may be a folder inside the repository."""

    def __init__(self, root: Path, name: str) -> None:
        self._root, self.name = root, name
        _check_repository(root, name)
        # A CI checkout often has a branch only under its remote's name.
        if not (found := _commit(root, name) or _commit(root, f"origin/{name}")):
            hint = did_you_mean(name, ref_names(root))
            raise UnknownRef(f"git has no ref {name!r}.{hint}{shallow_remedy(root)}")
        self.commit = found

    @classmethod
    def base(cls, root: Path, name: str) -> Ref:
        """Return where HEAD left that ref.

        What the ref has gained since is no part of the change.
        """
        ref = cls(root, name)
        if not (found := _git(root, "merge-base", ref.commit, "HEAD")):
            raise AcesError(f"{name} and HEAD have no commit in common.{shallow_remedy(root)}")
        ref.commit = found.decode().strip()
        return ref

    def messages_since(self) -> str:
        """Return the messages of the commits after it, the oldest first."""
        log = _git(
            self._root, "log", "--reverse", "--no-merges", "--format=%B", f"{self.commit}..HEAD"
        )
        return (log or b"").decode(errors="replace").strip()

    def read(self, path: str) -> bytes | None:
        return self.read_all([path])[path]

    def read_all(self, paths: Sequence[str]) -> dict[str, bytes | None]:
        """Read the files as a checkout would have them. None is for one that is not there."""
        request = b"".join(os.fsencode(f"{self.commit}:./{path}\n") for path in paths)
        answers = io.BytesIO(_output(self._root, "cat-file", "--batch", stdin=request))
        found: dict[str, bytes | None] = {}
        for path in paths:
            header = re.fullmatch(rb"[0-9a-f]+ (\w+) (\d+)\n", answers.readline())
            content = header and answers.read(int(header[2]) + 1)[:-1]
            found[path] = content if header and header[1] == b"blob" else None
        if None in found.values() and (
            lost := self._blobs & {p for p in found if found[p] is None}
        ):
            raise AcesError(
                f"git cannot read {min(lost)} at {self.name}. If this is a partial clone, it needs "
                "its remote."
            )
        for path in self._filtered([path for path in paths if found[path] is not None]):
            found[path] = _output(self._root, "cat-file", "--filters", f"{self.commit}:./{path}")
        return found

    def _filtered(self, paths: Sequence[str]) -> set[str]:
        """Return those that git changes as it checks them out, as with LFS."""
        if not paths:
            return set()
        request = b"".join(os.fsencode(f"{path}\0") for path in paths)
        words = "check-attr -z --stdin filter ident working-tree-encoding eol".split()
        fields = split_names(_output(self._root, *words, stdin=request))
        values = zip(fields[::3], fields[2::3], strict=False)
        return {path for path, value in values if value not in ("unspecified", "unset", "lf")}

    @functools.cached_property
    def _blobs(self) -> set[str]:
        entries = split_names(_output(self._root, "ls-tree", "-r", "-z", self.commit))
        return {entry.partition("\t")[2] for entry in entries if entry.split()[1] == "blob"}

    def files(self) -> set[str]:
        return set(self._blobs)

    def differences(self) -> list[tuple[str | None, str | None]]:
        """Return each file that differs on disk: its name there and here, or None where it is
        missing.
        """
        untracked = _output(self._root, "ls-files", "--others", "--exclude-standard", "-z")
        found: list[tuple[str | None, str | None]] = [
            (None, name) for name in split_names(untracked)
        ]
        fields = iter(split_names(self._diff()))
        for status in fields:
            old = next(fields)
            new = next(fields) if status[0] in "RC" else old
            found.append((None if status[0] in "AC" else old, None if status == "D" else new))
        return found

    def origins(self) -> dict[str, str | None]:
        """Map each file on disk that differs from there to its name there, or to None
        if it is new.
        """
        return {new: old for old, new in self.differences() if new}

    def _diff(self) -> bytes:
        # git diff writes the index when it finds a file touched, so it gets a copy.
        index = os.fsdecode(_git(self._root, "rev-parse", "--git-path", "index") or b"").strip()
        with tempfile.TemporaryDirectory(prefix="aces-") as folder:
            with contextlib.suppress(FileNotFoundError):
                shutil.copy2(self._root / index, Path(folder, "index"))
            words = [*"diff --name-status --relative --find-renames -z".split(), self.commit]
            words += ["--ignore-submodules=untracked", "--"]
            return _output(self._root, *words, env={"GIT_INDEX_FILE": f"{folder}/index"})


def default_ref(root: Path) -> str:
    """Return the remote's default branch, or else main or master.

    On that branch itself, it is what has been pushed of it, or else HEAD.
    """
    _check_repository(root, "The change")
    remote, current = (
        os.fsdecode(_git(root, "symbolic-ref", "--quiet", "--short", ref) or b"").strip()
        for ref in ("refs/remotes/origin/HEAD", "HEAD")
    )
    for name in filter(None, (remote, "main", "origin/main", "master", "origin/master")):
        if _commit(root, name):
            if name.removeprefix("origin/") != current:
                return name
            pushed = (f"origin/{current}", "@{upstream}", "HEAD")
            return next((ref for ref in pushed if _commit(root, ref)), "HEAD")
    advice = " Name the branch that this one started from, as in: aces check develop"
    raise AcesError(f"There is no main or master to compare with.{shallow_remedy(root) or advice}")


def worktrees(root: Path) -> list[Path]:
    fields = split_names(_git(root, "worktree", "list", "--porcelain", "-z"))
    return [Path(field[9:]).resolve() for field in fields if field.startswith("worktree ")]


def is_versioned(root: Path, name: str) -> bool:
    """Tell whether a change can bring this file: it lies in the repository, and is not ignored."""
    is_inside = (root / name).resolve().is_relative_to(project.repository_of(root).resolve())
    return is_inside and run(root, "check-ignore", "--quiet", "--", name).returncode != 0


def is_ref(root: Path, name: str) -> bool:
    return _commit(root, name) is not None


def ref_names(root: Path, *folders: str) -> list[str]:
    """Return names such as ``origin/main``. ``folders`` are such as ``refs/heads``."""
    listing = _git(root, "for-each-ref", "--format=%(refname:short)", *folders)
    return list(map(os.fsdecode, (listing or b"").split()))


def _check_repository(root: Path, subject: str) -> None:
    done = run(root, "rev-parse", "--git-dir")
    if b"safe.directory" in done.stderr:
        top = str(project.repository_of(root))
        remedy = command("git", "config", "--global", "--add", "safe.directory", top)
        raise AcesError(f"git refuses {top}, which belongs to another user. Run: {remedy}")
    if done.returncode:
        raise AcesError(f"{subject} cannot be looked up: {root} is not in a git repository.")


def _commit(root: Path, name: str) -> str | None:
    found = _git(root, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    return found.decode().strip() if found else None


def shallow_remedy(root: Path) -> str:
    is_shallow = (_git(root, "rev-parse", "--is-shallow-repository") or b"").strip() == b"true"
    return f" {_DEEPEN}" if is_shallow else ""


def split_names(listing: bytes | None) -> list[str]:
    return [os.fsdecode(name) for name in (listing or b"").split(b"\0") if name]


def _git(root: Path, *args: str) -> bytes | None:
    """Ask a question to which git may have no answer."""
    done = run(root, *args)
    return None if done.returncode else done.stdout


def _output(
    root: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    """Run a command whose failure must not read as an empty answer."""
    done = run(root, *args, stdin=stdin, env=env)
    if done.returncode:
        words = shortened(" ".join(done.stderr.decode(errors="replace").split()), 400)
        raise AcesError(f"git {args[0]} failed, so the change is not known: {words}")
    return done.stdout


def run(
    root: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    words = ["git", "--no-optional-locks", *args]
    env = {**os.environ, **(env or {})}
    try:
        return subprocess.run(words, cwd=root, env=env, input=stdin, capture_output=True)
    except OSError as error:
        raise AcesError(f"git cannot be run: {error.strerror}.") from None
