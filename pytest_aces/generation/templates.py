"""Prompts, from template files that a user can override."""

from __future__ import annotations

import re
import string
from pathlib import Path

from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.storage.files import read_bytes
from pytest_aces.generation.context import Context

BUILT_IN = Path(__file__).with_name("prompts")


class Templates:
    """``NAME.txt`` from the user's folder if it is there, and otherwise from ``built_in``."""

    def __init__(self, root: Path, folder: str | None = None, built_in: Path = BUILT_IN) -> None:
        self._folders = [built_in, BUILT_IN]
        if folder is not None:
            if not (root / folder).is_dir():
                raise AcesError(f"The prompts setting names {folder}, which is not a folder.")
            self._folders.insert(0, root / folder)

    def render(self, name: str, /, **values: object) -> str:
        """Fill in each ``$word``. An empty value takes its paragraph with it."""
        path = self._find(name)
        text = read_text(path)
        for empty in (word for word, value in values.items() if value == ""):
            text = re.sub(rf"(?m)^\${empty}$\n{{0,2}}", "", text)
        try:
            return string.Template(text).substitute(values).strip()
        except KeyError as error:
            hint = did_you_mean(error.args[0], (f"${word}" for word in values))
            raise AcesError(f"{path} uses ${error.args[0]}, which is unknown.{hint}") from None
        except ValueError as error:
            raise AcesError(f"{path}: {error}. Write $$ for a dollar sign.") from None

    def rotate(self, name: str, number: int) -> str:
        """Return line ``number`` of a file that lists variants, starting over at its end."""
        lines = [line for line in read_text(self._find(name)).splitlines() if line.strip()]
        return lines[number % len(lines)] if lines else ""

    def _find(self, name: str) -> Path:
        return next(path for folder in self._folders if (path := folder / f"{name}.txt").exists())


def candidate_prompt(
    templates: Templates, context: Context, number: int, *, show_body: bool = False
) -> str:
    approach = templates.rotate("approaches", number)
    return templates.render("candidate", **context.values(show_body=show_body), approach=approach)


def tests_prompt(templates: Templates, context: Context, number: int, count: int) -> str:
    cases = templates.rotate("cases", number)
    return templates.render("tests", **context.values(), cases=cases, count=count)


def read_spec(given: str | None) -> str:
    """Read ``--spec``, which is a file if there is one of that name, and otherwise the
    text itself.
    """
    if not given:
        return ""
    try:
        is_file = Path(given).is_file()
    except (OSError, ValueError):
        is_file = False
    if not is_file and re.fullmatch(r"\S+\.(md|txt|rst)|\S*[/\\]\S*", given):
        raise AcesError(f"--spec names {given}, which is not a file.")
    return (read_text(Path(given)) if is_file else given).strip()


def read_text(path: Path) -> str:
    """Read a text as editors save it: with any line endings, and perhaps a byte order mark."""
    data = read_bytes(path, str(path))
    try:
        return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeError:
        raise AcesError(f"{path} is not in UTF-8. Save it as UTF-8.") from None
