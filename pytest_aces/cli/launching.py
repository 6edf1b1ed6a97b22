"""Run ``pytest --aces``, for the commands that are such a run or that end with one."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_aces.core.settings import is_root
from pytest_aces.core.target import Target

_OUTPUT_FLAG = re.compile(r"--(aces-(json|html|sarif|gitlab|markdown|baseline)|junit-?xml)")


def project_root(root: Path) -> Path:
    """Return the rootdir, or the repository where no settings mark one."""
    from pytest_aces.core.source import project

    top = project.repository_of(Path.cwd())
    return root if is_root(root) and root.is_relative_to(top) else top


def pytest_command(root: Path, ours: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Return what to run in the rootdir. ``flags`` are as the user typed them."""
    quiet = ["-q"] if not any(flag.startswith(("-v", "--verbose", "-q")) for flag in flags) else []
    flags = flags if root == Path.cwd() else list(map(_from_anywhere, flags))
    return [sys.executable, "-m", "pytest", "--aces", *quiet, *ours, *flags]


def become_pytest(root: Path, ours: Sequence[str], flags: Sequence[str]) -> int:
    """Run pytest in place of this process."""
    words = pytest_command(root, ours, flags)
    os.chdir(root)
    if os.name == "posix":
        os.execv(sys.executable, words)
    return subprocess.call(words)


def _from_anywhere(word: str) -> str:
    """Make a typed path absolute, since pytest runs in the rootdir so that it sees all tests."""
    flag, equals, value = word.partition("=")
    if equals and _OUTPUT_FLAG.fullmatch(flag):
        return f"{flag}={os.path.abspath(os.path.expanduser(value))}"
    is_path_flag = equals and flag in ("--aces-mutate", "--aces-target", "--ignore")
    prefix, path = (f"{flag}=", value) if is_path_flag else ("", word)
    if not path.startswith("-") and os.path.exists(path.partition("::")[0]):
        return prefix + os.path.join(os.getcwd(), path)
    return word


def judge(root: Path, targets: Iterable[Target], args: Sequence[str]) -> int:
    """Run ``pytest --aces`` as the user would, with its output, and return its exit status."""
    flags = [f"--aces-target={target}" for target in targets]
    sys.stdout.flush()
    return subprocess.call(
        [sys.executable, "-m", "pytest", "-q", "--aces", "--aces-quiet", *flags, *args], cwd=root
    )
