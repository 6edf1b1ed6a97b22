"""Check a green branch: its new tests, what it did to the old ones, and its gaps."""

from __future__ import annotations

import argparse

from pytest_aces.cli.launching import project_root, pytest_command, with_model_flags
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import GATE
from pytest_aces.core.settings import read_settings

_HELP = f"""\
REF is what the branch is compared with. The default is the remote's default
branch, then main, then master. On that branch itself, the work that has not
been pushed is checked.

FLAGS go to pytest, and pytest --help lists them all. These are the usual ones:
  --aces-fail-on=KINDS   the kinds of finding that fail the run; the default is
                         {",".join(GATE)}
  --aces-html=PATH       write a page that shows the findings in the diff
  --aces-budget=SECONDS  how long to spend on putting faults into the code
  --aces-trust-change    honour the acceptances and settings that the branch brings
  -v                     show every finding

With --model=NAME, a model also writes tests, and rivals of the changed functions.
--spec=FILE tells it what the branch was meant to do. The other flags for a model
are those of aces generate.

This runs pytest --aces --aces-since=REF, and fails unless that finishes."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "aces check [REF] [FLAGS]"
    parser.formatter_class = argparse.RawDescriptionHelpFormatter
    parser.epilog = _HELP


def run(args: argparse.Namespace) -> int:
    from pytest_aces.check import terms
    from pytest_aces.cli.supervising import supervise

    root, ours = project_root(args.root), []
    named = {flag.partition("=")[0] for flag in args.flags if flag != "--spec"}
    if "--spec" in named and "--model" not in named:
        raise AcesError("--spec is for a model to read. Name one with --model.")
    flags = with_model_flags(root, args.flags)
    if flags and not flags[0].startswith("-"):
        ours.append(f"--aces-since={flags.pop(0)}")
    elif "since" not in (typed := terms.typed_flags(flags)):
        wanted, is_trusted = read_settings(root).since, "trust_change" in typed
        ours.append(
            f"--aces-since={terms.ref_to_compare_with(root, wanted, is_trusted=is_trusted)}"
        )
    return supervise(pytest_command(root, ours, flags), root)
