"""Rank several attempts at one task, by running the tests of each on all the others."""

from __future__ import annotations

import argparse
import itertools
import os
from pathlib import Path

from pytest_aces.cli.launching import become_pytest, project_root, with_model_flags
from pytest_aces.core.errors import AcesError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "aces compare PATCH... [FLAGS]"
    parser.epilog = (
        "A PATCH is a branch or another ref, a quoted glob of branches, a worktree, or a diff "
        "file. One that only has tests, or a Python file of tests, judges the others. "
        "--spec=FILE gives the task: the code in it is tried on each patch, and with --model=NAME "
        "a model writes tests from it. Run this where the attempts started from. It runs pytest "
        "--aces with an --aces-patch for each, and other FLAGS go to pytest."
    )


def run(args: argparse.Namespace) -> int:
    from pytest_aces.compare.patches import locate

    names = list(itertools.takewhile(lambda word: not word.startswith("-"), args.flags))
    if not names:
        raise AcesError("Name the patches first, as in: aces compare agent-a agent-b")
    named = {flag.partition("=")[0] for flag in args.flags}
    if "--model" in named and "--spec" not in named:
        raise AcesError("The model writes tests from the task. Give its text with --spec=FILE.")
    root, ours = project_root(args.root), []
    for name, origin in locate(root, Path.cwd(), names).items():
        # pytest runs in the rootdir, and a path was typed from here.
        is_moved = isinstance(origin, Path) and root != Path.cwd()
        path = os.path.join(os.curdir, os.path.relpath(origin, root)) if is_moved else name
        ours.append(f"--aces-patch={path.replace('./../', '../', 1)}")
    return become_pytest(root, ours, with_model_flags(root, args.flags[len(names) :]))
