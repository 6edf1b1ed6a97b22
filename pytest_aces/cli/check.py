"""Check a green branch: its new tests, what it did to the old ones, and its gaps."""

from __future__ import annotations

import argparse

from pytest_aces.cli.launching import become_pytest, project_root
from pytest_aces.core.settings import read_settings

GATE = "vacuous,flaky,weakened,hard-coded"
_HELP = f"""\
REF is what the branch is compared with. The default is the remote's default
branch, then main, then master. On that branch itself, the uncommitted work is
checked.

FLAGS go to pytest, and pytest --help lists them all. These are the usual ones:
  --aces-fail-on=KINDS   the kinds of finding that fail the run; the default is
                         {GATE}
  --aces-html=PATH       write a page that shows the findings in the diff
  --aces-budget=SECONDS  how long to spend on putting faults into the code
  -v                     show every finding

This is the same as pytest --aces --aces-since=REF with that --aces-fail-on."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "aces check [REF] [FLAGS]"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _HELP


def run(args: argparse.Namespace) -> int:
    from pytest_aces.core.source import git

    flags, root, ours = list(args.flags), project_root(args.root), []
    if flags and not flags[0].startswith("-"):
        ours.append(f"--aces-since={flags.pop(0)}")
    elif not any(flag.startswith("--aces-since") for flag in flags):
        ours.append(f"--aces-since={read_settings(root).since or git.default_ref(root)}")
    if not any(flag.startswith("--aces-fail-on") for flag in flags):
        ours.append(f"--aces-fail-on={GATE}")
    return become_pytest(root, ours, flags)
