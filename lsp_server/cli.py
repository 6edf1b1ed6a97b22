"""The ``aces-lsp`` command."""

from __future__ import annotations

import argparse
import importlib.util
import sys
from collections.abc import Sequence
from importlib import metadata

from pytest_aces.core.installation import missing_extra


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="aces-lsp", description="The language server of pytest-aces. An editor starts it."
    )
    parser.add_argument("--version", action="version", version=metadata.version("pytest-aces"))
    parser.add_argument("--stdio", action="store_true", help="the default, and the only transport")
    parser.parse_args(argv)
    if not importlib.util.find_spec("pygls"):
        print(f"aces-lsp: {missing_extra('lsp', 'The language server')}", file=sys.stderr)
        return 2

    from lsp_server.handlers import server

    server.serve()
    return 0
