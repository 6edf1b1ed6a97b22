"""Write a candidate into the source, if your whole suite still passes with it."""

from __future__ import annotations

import argparse
import sys

from pytest_aces.vocabulary.progress import Progress


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", help="path/to/file.py::name")
    parser.add_argument("candidate", nargs="?", help="Default: the best one.")
    parser.add_argument("--force", action="store_true", help="Do not check it against the suite.")


def run(args: argparse.Namespace) -> int:
    from pytest_aces.candidates.pool import Pool
    from pytest_aces.cli import common
    from pytest_aces.source.diffs import unified_diff
    from pytest_aces.storage.results import load_result
    from pytest_aces.vocabulary.matrix import CURRENT
    from pytest_aces.workflows import apply

    screen = common.open_screen()
    pool = Pool(args.root, common.one_target(args.root, args.target))
    name, data = apply.choose(pool, load_result(args.root, pool.target), args.candidate)
    if data == pool.source.data:
        why = (
            "is in first place" if name == CURRENT and not args.candidate else "is the code on disk"
        )
        screen.line(f"No change: {name} {why}.")
        return 0
    if not args.force:
        screen.line(f"Checking {name} against your whole suite...")
        for remark in apply.check(pool, name, data, Progress(sys.stderr)):
            screen.paragraph(remark)
    apply.write(pool, data)
    common.show_diff(screen, unified_diff(pool.source, data))
    screen.line(f"Applied {name} to {pool.target.path}.", bold=True)
    return 0
