"""Write a candidate or a patch into the source, if your whole suite still passes with it."""

from __future__ import annotations

import argparse
import functools
import sys

from pytest_aces.core.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("target", help="path/to/file.py::name, or . for a patch of the latest comparison.")
    add("candidate", nargs="?", help="Default: the best one.")
    add("--force", action="store_true", help="Do not check it against the suite.")
    add(
        "--with-tests",
        action="store_true",
        help="Also add the tests that show what it fixes, from the pool or from the other patches.",
    )


def run(args: argparse.Namespace) -> int:
    from pytest_aces.cli import common
    from pytest_aces.operations.applying import Taking

    screen, target = common.open_screen(), common.one_target(args.root, args.target)
    show_diff, progress = functools.partial(common.show_diff, screen), Progress(sys.stderr)
    taking = Taking(args.root, screen.paragraph, show_diff, progress, args.force, args.with_tests)
    taking.take(target, args.candidate)
    return 0
