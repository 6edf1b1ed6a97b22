"""Run ``pytest --aces``, for the commands that are such a run or that end with one."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from pytest_aces.core.settings import is_root, read_settings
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


def with_model_flags(root: Path, flags: Sequence[str]) -> list[str]:
    """Return the flags with those of a model, and ``--spec``, made into one that pytest takes.

    Without ``--model``, any other may be a flag of one of the user's plugins.
    """
    has_model = any(flag.partition("=")[0] == "--model" for flag in flags)
    ours = [flag for flag in flags if has_model or flag.startswith("--spec=")]
    if not ours:
        return list(flags)
    from pytest_aces.generation import models
    from pytest_aces.generation.templates import read_spec

    parser = argparse.ArgumentParser(prog="aces", add_help=False, allow_abbrev=False)
    models.add_model_arguments(parser)
    args, others = parser.parse_known_args(ours)
    # A slip is named at once, and not after the user's suite.
    read_spec(args.spec)
    if has_model:
        models.choose_model(args, read_settings(root))
    args.spec = os.path.abspath(args.spec) if os.path.isfile(args.spec or "") else args.spec
    others += [flag for flag in flags if flag not in ours]
    return [*others, f"--aces-model={json.dumps(vars(args))}"]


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
