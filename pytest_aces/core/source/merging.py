"""Let git merge a commit, a worktree or a diff onto the working tree, off to one side.

git gets an index and a store of objects in a temporary folder, so the repository is only read.
"""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import LINK
from pytest_aces.core.source import git, project
from pytest_aces.core.storage.files import read_entry
from pytest_aces.core.wording import some

#: For all the files of one patch together, and for one untracked file.
MAX_BYTES = 100_000_000
_TOO_LARGE = f"larger than the limit of {MAX_BYTES // 10**6} MB"
_SUBMODULE = "160000"
_REFUSED_FILE = r"(?m)^U (.+)|^error: (.+): (?:patch does not apply|already exists|does not exist)"
_SETTINGS = ("core.splitIndex=false", "core.fsmonitor=false", f"core.hooksPath={os.devnull}")
_ANYONE = {
    f"GIT_{role}_{part}": "aces" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")
}


class Unmergeable(AcesError):
    """The message goes on from the patch's name."""


@dataclass
class Merged:
    """How the working tree would change. Paths start from the top of the repository."""

    files: dict[str, bytes | None]
    #: Of links, and of the files that are new or change their mode.
    modes: dict[str, str]
    renamed: dict[str, str]
    submodules: list[str]


class Merger:
    def __init__(self, root: Path, scratch: Path) -> None:
        self.top, self._scratch = project.repository_of(root), scratch
        self._prefix = root.relative_to(self.top).as_posix()
        self._index = scratch / "index"
        (scratch / "objects/info").mkdir(parents=True)
        self._ours = self.snapshot(self.top, is_whole=False)

    def snapshot(self, folder: Path, *, is_whole: bool = True) -> str:
        """Make a commit of a worktree as it is, with its uncommitted and untracked files."""
        head = git.Ref(folder, "HEAD").commit
        where = git.run(folder, "rev-parse", "--git-path", "index", "--git-path", "objects")
        index, objects = (folder / os.fsdecode(line) for line in where.stdout.splitlines())
        with open(self._scratch / "objects/info/alternates", "ab") as alternates:
            alternates.write(os.fsencode(objects) + b"\n")
        self._index.unlink(missing_ok=True)
        with contextlib.suppress(FileNotFoundError):
            shutil.copy2(index, self._index)

        listing = self._ask("ls-files", "--others", "--exclude-standard", "-z", folder=folder)
        # A name that ends in a slash is another repository, such as a worktree inside this one.
        names = [n for n in git.split_names(listing) if n[-1] != "/" and project.is_own(folder, n)]
        large = [name for name in names if (folder / name).lstat().st_size > MAX_BYTES]
        if large and is_whole:
            raise Unmergeable(f"has the untracked file {large[0]}, {_TOO_LARGE}")
        self._ask("add", "--update", folder=folder)
        added = b"".join(os.fsencode(name) + b"\0" for name in names if name not in large)
        self._ask("update-index", "--add", "--replace", "-z", "--stdin", stdin=added, folder=folder)
        tree = self._ask("write-tree", folder=folder).decode().strip()
        return self._ask("commit-tree", "--no-gpg-sign", "-p", head, tree).decode().strip()

    def merge(self, commit: str) -> Merged:
        """Return what the commit changed since its merge base, on top of the working tree."""
        if self._run("merge-base", self._ours, commit).returncode:
            remedy = git.shallow_remedy(self.top).removesuffix(".")
            raise Unmergeable(
                "has no commit in common with HEAD" + (f".{remedy}" if remedy else "")
            )
        words = "merge-tree --write-tree --name-only --no-messages -z".split()
        done = self._run(*words, self._ours, commit)
        if done.returncode > 1 or not done.stdout:
            raise AcesError(f"Comparing needs git 2.38 or later. git says: {_last_words(done)}")
        tree, *conflicts = git.split_names(done.stdout)
        if done.returncode:
            raise Unmergeable(f"conflicts with the working tree in {self._shown(conflicts)}")
        return self._changes(tree)

    def apply(self, diff: bytes) -> Merged:
        """Apply a diff, as git writes one or as editors and agents leave one."""
        if len(diff) > MAX_BYTES:
            raise Unmergeable(f"is {_TOO_LARGE}")
        if diff.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise Unmergeable("is in UTF-16. Write it with: git diff --binary --output=FILE")
        diff = diff.removeprefix(b"\xef\xbb\xbf")
        if re.search(rb"(?m)^(diff --git |\+\+\+ ).*\r$", diff):
            diff = diff.replace(b"\r\n", b"\n")
        has_prefix = re.search(rb'(?m)^(diff --git|---|\+\+\+) "?[a-z]/', diff)
        places = [[]] if self._prefix == "." else [[], [f"--directory={self._prefix}"]]
        attempts = [
            ["apply", "--cached", "--whitespace=nowarn", strip, *place, *leeway]
            for leeway in (["--3way"], ["--ignore-whitespace", "--recount"])
            for strip in (["-p1"] if has_prefix else ["-p0", "-p1"])
            for place in places
        ]
        complaints = b""
        for words in attempts:
            self._ask("read-tree", self._ours)
            # Without its last line break, a diff is corrupt to git.
            done = self._run(*words, stdin=diff if diff.endswith(b"\n") else diff + b"\n")
            if not done.returncode:
                return self._changes(self._ask("write-tree").decode().strip())
            complaints = complaints or done.stderr
        if paths := re.findall(_REFUSED_FILE, complaints.decode(errors="replace")):
            shown = self._shown([first or second for first, second in paths])
            raise Unmergeable(f"conflicts with the working tree in {shown}")
        raise Unmergeable(f"is no diff that git can apply: {_last_words(done)}")

    def _changes(self, tree: str) -> Merged:
        merged = Merged({}, {}, {}, [])
        fields = iter(git.split_names(self._ask("diff-tree", "-r", "-M", "-z", self._ours, tree)))
        blobs: dict[str, tuple[str, str]] = {}
        for line in fields:
            old_mode, mode, old_blob, blob, status = line[1:].split()
            old = next(fields)
            path = next(fields) if status[0] == "R" else old
            if _SUBMODULE in (old_mode, mode):
                merged.submodules.append(path)
                continue
            if status[0] in "DR":
                merged.files[old] = None
            if status[0] == "R":
                merged.renamed[old] = path
            if status[0] != "D":
                blobs[path] = old_blob if status[0] == "M" else "", blob
                is_kept = status[0] == "M" and mode == old_mode != LINK
                merged.modes |= {} if is_kept else {path: mode}
        self._check_room([path for path in blobs if not blobs[path][0]])
        wanted = "".join(f"{blob}\n" for _, blob in blobs.values()).encode()
        sizes = self._ask("cat-file", "--batch-check=%(objectsize)", stdin=wanted).split()
        if sum(map(int, sizes)) > MAX_BYTES:
            raise Unmergeable(f"has files that together are {_TOO_LARGE}")

        # A checkout applies the repository's filters and rules for line endings.
        shutil.rmtree(out := self._scratch / "files", ignore_errors=True)
        self._ask("read-tree", tree)
        names = b"".join(os.fsencode(path) + b"\0" for path in blobs)
        self._ask("checkout-index", f"--prefix={out}/", "-z", "--stdin", stdin=names)
        for path, (old_blob, _) in blobs.items():
            merged.files[path] = self._with_own_endings(path, read_entry(out / path), old_blob)
        return merged

    def _check_room(self, new: list[str]) -> None:
        """Raise if an ignored file is in the way, which git does not know of."""
        known = set(git.split_names(self._ask("ls-tree", "-r", "--name-only", "-z", self._ours)))
        folders = {folder.as_posix() for path in known for folder in PurePosixPath(path).parents}
        taken = [p for p in set(new) - known - folders if os.path.lexists(self.top / p)]
        if taken:
            raise Unmergeable(f"would overwrite what git ignores: {self._shown(taken)}")

    def _with_own_endings(self, path: str, data: bytes | None, old_blob: str) -> bytes | None:
        """Give a file its CRLF back, unless the patch converts it on purpose."""
        ours = read_entry(self.top / path) if old_blob else None
        if not (ours and data) or b"\0" in ours or not 0 < ours.count(b"\n") == ours.count(b"\r\n"):
            return data
        if b"\r\n" not in data and b"\r\n" in self._ask("cat-file", "blob", old_blob):
            return data
        return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n")

    def _shown(self, paths: list[str]) -> str:
        return some(sorted({path.removeprefix(f"{self._prefix}/") for path in paths}), 6)

    def _ask(self, *words: str, stdin: bytes = b"", folder: Path | None = None) -> bytes:
        done = self._run(*words, stdin=stdin, folder=folder)
        if done.returncode:
            raise Unmergeable(f"cannot be read, since git {words[0]} says: {_last_words(done)}")
        return done.stdout

    def _run(
        self, *words: str, stdin: bytes = b"", folder: Path | None = None
    ) -> subprocess.CompletedProcess[bytes]:
        env = {
            "GIT_INDEX_FILE": str(self._index),
            "GIT_OBJECT_DIRECTORY": str(self._scratch / "objects"),
            "LC_ALL": "C",
        }
        settings = (word for setting in _SETTINGS for word in ("-c", setting))
        return git.run(folder or self.top, *settings, *words, stdin=stdin, env=env | _ANYONE)


def _last_words(done: subprocess.CompletedProcess[bytes]) -> str:
    lines = done.stderr.decode(errors="replace").strip().splitlines() or ["nothing"]
    errors = [line for line in lines if line.startswith(("error: ", "fatal: "))] or lines
    return errors[-1].removeprefix("error: ").removeprefix("fatal: ").removesuffix(".")
