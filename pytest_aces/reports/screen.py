"""A terminal on which text from users and models stays text."""

from __future__ import annotations

import os
import re
import shutil
import textwrap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.core.wording import printable


@dataclass(frozen=True)
class Screen:
    """Whatever is written through this is made harmless first."""

    write_line: Callable[..., None]
    write_separator: Callable[..., None]

    def line(self, text: str = "", **markup: bool) -> None:
        self.write_line(_harmless(text), **markup)

    def heading(self, rule: str, text: str) -> None:
        self.write_separator(rule, _harmless(text), bold=True)

    def paragraph(self, text: str, indent: str = "", **markup: bool) -> None:
        width = max(shutil.get_terminal_size().columns, 60)
        # Several spaces are part of a value, and a line that broke there would lose them.
        for line in textwrap.wrap(
            re.sub(" {2,}", lambda spaces: "\0" * len(spaces[0]), printable(text)),
            width,
            initial_indent=indent,
            subsequent_indent=indent + "  ",
            break_long_words=False,
            break_on_hyphens=False,
        ):
            self.line(line.replace("\0", " "), **markup)

    def commands(self, commands: Mapping[str, str], indent: str = "") -> None:
        for label, text in commands.items():
            self.line(f"{indent}{label + ':':{max(map(len, commands)) + 1}} {text}", bold=True)


def _harmless(text: str) -> str:
    """Defuse ``##[`` anywhere and ``::`` at a line's start, which CI runners take for a command."""
    return re.sub(r"^(\s*):(?=:)", r"\1: ", re.sub(r"#(?=#(vso)?\[)", "# ", printable(text)))


def from_cwd(root: Path, path: str) -> str:
    return Path(os.path.relpath(root / path)).as_posix()
