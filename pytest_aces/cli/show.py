"""Print the latest result again, or the diff of a candidate or a patch."""

from __future__ import annotations

import argparse


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("target", nargs="?", help="path/to/file.py::name, or . for patches.")
    parser.add_argument("candidate", nargs="?", help="Print the diff that applying this makes.")
    parser.add_argument("-v", "--verbose", action="store_true", help="Show the matrix too.")


def run(args: argparse.Namespace) -> int:
    from pytest_aces.cli import common
    from pytest_aces.core.errors import AcesError
    from pytest_aces.core.source.diffs import unified_diff
    from pytest_aces.core.storage.patches import AGAIN, load_patches
    from pytest_aces.core.storage.results import load_result, load_results
    from pytest_aces.core.target import PROJECT, Target
    from pytest_aces.pool import Pool, hooks
    from pytest_aces.reports.terminal import is_only_audited, show_audit, show_target

    root, screen = args.root, common.open_screen()
    problems: list[str] = []
    if args.target == PROJECT.id and args.candidate:
        from pytest_aces.compare.choice import Choice

        (choice := Choice(root, args.candidate)).check_unchanged()
        common.show_overlay(screen, root, choice.overlay)
        if not choice.overlay.files:
            screen.line(f"{choice.name} is the code on disk.")
        return 0
    if args.target == PROJECT.id:
        results = [load_result(root, PROJECT)]
    elif args.target:
        pool = Pool(root, common.one_target(root, args.target))
        if args.candidate:
            spliced = pool.splice(hooks.find_candidate(pool, args.candidate))
            diff = unified_diff(pool.source, spliced.data)
            common.show_diff(screen, diff or f"{args.candidate} is the code on disk.\n")
            return 0
        results = [load_result(root, pool.target)]
    else:
        results, problems = load_results(root)
        if not results and not problems:
            raise AcesError("Nothing has been judged here. Run: pytest --aces")

    audited = [] if args.target else list(filter(is_only_audited, results))
    for result in results:
        if result in audited:
            continue
        show_target(screen, result, root, verbose=args.verbose)
        try:
            if result.id == PROJECT.id:
                if any(patch.changed_since(root) for patch in load_patches(root).values()):
                    screen.line(f"Stale: files have changed. {AGAIN}", yellow=True)
            elif common.is_stale(Pool(root, Target.from_id(result.id)), result):
                screen.line("Stale: the source has changed. Run: pytest --aces", yellow=True)
        except AcesError as error:
            screen.paragraph(f"Stale: {error}", yellow=True)
    if audited:
        show_audit(screen, audited, root, verbose=args.verbose)
    if problems:
        raise AcesError(" ".join(problems))
    return 0
