"""Rank several attempts at one task, by running the tests of each on all the others."""

from __future__ import annotations

import argparse
import itertools
import os
from pathlib import Path

from pytest_aces.cli.launching import become_pytest, project_root
from pytest_aces.core.errors import AcesError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "aces compare PATCH... [FLAGS]"
    parser.epilog = (
        "A PATCH is a branch or another ref, a quoted glob of branches, a worktree, or a diff "
        "file. Run this where the attempts started from. It runs pytest --aces with an "
        "--aces-patch for each, and FLAGS go to pytest."
    )


def run(args: argparse.Namespace) -> int:
    from pytest_aces.compare.patches import locate

    names = list(itertools.takewhile(lambda word: not word.startswith("-"), args.flags))
    if not names:
        raise AcesError("Name the patches first, as in: aces compare agent-a agent-b")
    root, ours = project_root(args.root), []
    for name, origin in locate(root, Path.cwd(), names).items():
        # pytest runs in the rootdir, and a path was typed from here.
        is_moved = isinstance(origin, Path) and root != Path.cwd()
        path = os.path.join(os.curdir, os.path.relpath(origin, root)) if is_moved else name
        ours.append(f"--aces-patch={path.replace('./../', '../', 1)}")
    return become_pytest(root, ours, args.flags[len(names) :])
