"""Which functions differ between two versions of a file. Layout and comments do not count."""

from __future__ import annotations

from pytest_aces.errors import AcesError
from pytest_aces.pool import names
from pytest_aces.pool.source import Source


def parse(data: bytes | None, path: str) -> Source | None:
    """None for a file that is missing or does not parse."""
    try:
        return None if data is None else Source.from_bytes(data, path)
    except AcesError:
        return None


def forms(source: Source | None) -> dict[str, list[str]]:
    if source is None:
        return {}
    return {
        name: list(map(names.form, source.definitions(name.split("."))))
        for name in source.qualnames()
    }


def new_or_changed(source: Source, before: Source | None) -> list[str]:
    old = forms(before)
    return [name for name, form in forms(source).items() if old.get(name) != form]
