"""Serve a coding agent over the Model Context Protocol, on standard input and output."""

from __future__ import annotations

import argparse
from importlib import resources

from pytest_aces.cli.launching import project_root
from pytest_aces.core.installation import missing_extra


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--skill", action="store_true", help="Print the skill file that teaches an agent, and stop."
    )


def run(args: argparse.Namespace) -> int:
    if args.skill:
        print((resources.files("pytest_aces.mcp_server") / "SKILL.md").read_text("utf-8"), end="")
        return 0
    try:
        from pytest_aces.mcp_server.tools import serve
    except ImportError:
        raise missing_extra("mcp", "aces mcp") from None
    serve(project_root(args.root))
    return 0
