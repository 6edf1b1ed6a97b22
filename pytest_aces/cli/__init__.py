"""The ``aces`` command."""

from __future__ import annotations

import argparse
import importlib
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path

from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.settings import find_root
from pytest_aces.core.source.git import forget_repository
from pytest_aces.core.wording import printable

COMMANDS = "check compare show apply review generate evolve mcp hook rank".split()


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="aces",
        description="Check a branch, compare several, or work with the results of pytest --aces.",
    )
    parser.add_argument("--version", action="version", version=metadata.version("pytest-aces"))
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = importlib.import_module(f"pytest_aces.cli.{name}")
        summary = (module.__doc__ or "").partition("\n")[0]
        command = commands.add_parser(name, help=summary, description=summary)
        command.set_defaults(run=module.run)
        module.add_arguments(command)
    return parser


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Split our words from pytest's after ``--``.

    With no target before, that only ends our flags.
    """
    if words[:1] in (["generate"], ["evolve"]) and "--" in words:
        ours = words[: words.index("--")]
        if any(re.search(r"^[^-].*(::|\.py$)|^--changed", word) for word in ours) or (
            ours[1:] and not ours[1].startswith("-")
        ):
            return ours, words[len(ours) + 1 :]
    return words, []


def main(argv: Sequence[str] | None = None) -> int:
    """Exit with 1 for a refusal, and with 2 for bad input."""
    words = sys.argv[1:] if argv is None else list(argv)
    # What follows these is for pytest, whose flags argparse does not know.
    own = {"check": 1, "compare": 1, "hook": 2}.get(words[0] if words else "")
    is_for_pytest = own and not {"-h", "--help"} & set(words)
    ours, for_pytest = (words[:own], words[own:]) if is_for_pytest else _split(words)
    args = build_parser().parse_args(ours or ["--help"])
    args.flags = for_pytest
    forget_repository()
    args.root = find_root(Path.cwd())
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = args.run(args)
        sys.stdout.flush()
    except AcesError as error:
        print(f"aces: {printable(str(error))}", file=sys.stderr)
        return 1 if isinstance(error, Refusal) else 2
    except KeyboardInterrupt:
        print("aces: interrupted", file=sys.stderr)
        return 130
    except BrokenPipeError:
        # Python would complain again when it flushes on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    return status
