"""Read other versions of the project from git, with no checkout."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from pytest_aces.vocabulary.errors import AcesError, did_you_mean


class Ref:
    """Paths are relative to ``root``, which may be a folder inside the repository."""

    def __init__(self, root: Path, name: str) -> None:
        self._root = root
        if self._git("rev-parse", "--git-dir") is None:
            raise AcesError(f"{name} cannot be looked up: {root} is not in a git repository.")
        found = self._git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
        if found is None:
            known = self._names("for-each-ref", "--format=%(refname:short)%00")
            hint = did_you_mean(name, (ref.strip() for ref in known if ref.strip()))
            raise AcesError(f"git has no ref {name!r}.{hint} A shallow clone may lack it.")
        self._commit = found.decode().strip()

    def read(self, path: str) -> bytes | None:
        return self._git("cat-file", "blob", f"{self._commit}:./{path}")

    def origins(self) -> dict[str, str | None]:
        """For each file on disk that differs from there, its name there, or None if it is new."""
        listing = self._names("diff", "--name-status", "--relative", "-M", "-z", self._commit)
        found: dict[str, str | None] = dict.fromkeys(self._untracked())
        fields = iter(listing)
        for status in fields:
            old = next(fields)
            new = next(fields) if status[0] in "RC" else old
            if status != "D":
                found[new] = None if status == "A" else old
        return found

    def _untracked(self) -> list[str]:
        return self._names("ls-files", "--others", "--exclude-standard", "-z")

    def unchanged(self) -> set[str]:
        """Its files that are the same on disk."""
        listing = self._names(
            "diff", "--name-only", "--relative", "--no-renames", "-z", self._commit
        )
        return self.files().difference(listing)

    def files(self) -> set[str]:
        return set(self._names("ls-tree", "-r", "--name-only", "-z", self._commit))

    def _names(self, *args: str) -> list[str]:
        return [os.fsdecode(name) for name in (self._git(*args) or b"").split(b"\0") if name]

    def _git(self, *args: str) -> bytes | None:
        try:
            done = subprocess.run(
                ["git", "--no-optional-locks", *args],
                cwd=self._root,
                capture_output=True,
                check=False,
            )
        except OSError as error:
            raise AcesError(f"git cannot be run: {error.strerror}.") from None
        return None if done.returncode else done.stdout
