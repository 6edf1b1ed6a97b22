"""Serve a coding agent over the Model Context Protocol, on standard input and output."""

from __future__ import annotations

import argparse
from importlib import resources

from pytest_aces.cli.launching import project_root
from pytest_aces.core.errors import AcesError
from pytest_aces.core.installation import missing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skill", action="store_true", help="Print the skill file that teaches an agent, and stop."
    )
    parser.add_argument(
        "--wait",
        type=float,
        default=45,
        metavar="SECONDS",
        help="After this long a tool returns, and its work goes on. The default is 45.",
    )


def run(args: argparse.Namespace) -> int:
    if args.skill:
        print((resources.files("pytest_aces.mcp_server") / "SKILL.md").read_text("utf-8"), end="")
        return 0
    if not args.wait > 0:
        raise AcesError(f"--wait takes a positive number of seconds, not {args.wait:g}.")
    try:
        from pytest_aces.mcp_server.tools import serve
    except ImportError:
        raise missing_extra("mcp", "aces mcp") from None
    serve(project_root(args.root), args.wait)
    return 0
