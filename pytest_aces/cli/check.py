"""Check a green branch: its new tests, what it did to the old ones, and its gaps."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import sys
from pathlib import Path

from pytest_aces.vocabulary.settings import is_root, read_settings

GATE = "vacuous,flaky,weakened,hard-coded"
_OUTPUT_FLAG = re.compile(r"--(aces-(json|html|sarif|markdown|baseline)|junit-?xml)")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "aces check [REF] [FLAGS]"
    parser.epilog = (
        "REF is what the branch is compared with. The default is the remote's default branch, then "
        "main, then master. On that branch itself, the uncommitted work is checked. This runs "
        f"pytest --aces --aces-since=REF --aces-fail-on={GATE}, and FLAGS go to pytest."
    )


def run(args: argparse.Namespace) -> int:
    from pytest_aces.source import git, project

    flags = list(args.flags)
    top = project.repository_of(Path.cwd())
    # With no settings to mark the rootdir, the project is the repository.
    root = args.root if is_root(args.root) and args.root.is_relative_to(top) else top
    ours = ["-q"] * (not any(flag.startswith(("-v", "--verbose", "-q")) for flag in flags))
    if flags and not flags[0].startswith("-"):
        ours.append(f"--aces-since={flags.pop(0)}")
    elif not any(flag.startswith("--aces-since") for flag in flags):
        ours.append(f"--aces-since={read_settings(root).since or git.default_ref(root)}")
    if not any(flag.startswith("--aces-fail-on") for flag in flags):
        ours.append(f"--aces-fail-on={GATE}")
    flags = flags if root == Path.cwd() else list(map(_from_anywhere, flags))
    words = [sys.executable, "-m", "pytest", "--aces", *ours, *flags]
    os.chdir(root)
    if os.name == "posix":
        os.execv(sys.executable, words)
    return subprocess.call(words)


def _from_anywhere(word: str) -> str:
    """pytest runs in the rootdir, so that it sees all tests. Paths were typed from here."""
    flag, equals, value = word.partition("=")
    if equals and _OUTPUT_FLAG.fullmatch(flag):
        return f"{flag}={os.path.abspath(os.path.expanduser(value))}"
    is_path_flag = equals and flag in ("--aces-mutate", "--aces-target", "--ignore")
    prefix, path = (f"{flag}=", value) if is_path_flag else ("", word)
    if not path.startswith("-") and os.path.exists(path.partition("::")[0]):
        return prefix + os.path.join(os.getcwd(), path)
    return word
