"""The names by which a project's files are imported."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pytest_aces.core.source import project

_SOURCE_FOLDERS = ("src", "lib")
_IMPORT = re.compile(r"(?m)^[ \t]*(?:from|import)\s+(\w[\w.]*)(?:\s+import\s+(\([^)]*\)|.*))?")


def module_name(root: Path, path: str) -> str:
    """Name the module as the project's tests import it, or else as its other files do or its
    folders suggest.
    """
    parts = PurePosixPath(path.removesuffix(".py").removesuffix("/__init__")).parts
    top = len(parts) - 1
    while top and root.joinpath(*parts[:top], "__init__.py").exists():
        top -= 1
    # A name starts outside any package, unless that is a source folder with a stray __init__.py.
    is_in_package = top < len(parts) - 1 or path.endswith("/__init__.py")
    top += parts[top] in _SOURCE_FOLDERS and top + 1 < len(parts)
    options = [parts[start:] for start in range(top + 1)]
    usable = [".".join(option) for option in options if all(map(str.isidentifier, option))]
    if len(usable) < 2:
        return ".".join(options[-1])
    # A test may import only the package, and reach the module through that.
    tests, others = Counter[str](), Counter[str]()
    for file, module, members in _imports(root):
        seen = tests if project.is_test_side(file) else others
        seen.update({module, *(f"{module}.{member}" for member in members)}.intersection(usable))
        seen.update(name for name in usable if name.partition(".")[0] == module.partition(".")[0])
    if tests or others:
        return (tests or others).most_common(1)[0][0]
    return usable[-1] if is_in_package else usable[0].rpartition("src.")[2]


def public_module(root: Path, module: str, name: str) -> str:
    """Return the module, or the package above it that the tests import this name from."""
    found = Counter(
        other
        for file, other, members in _imports(root)
        if name in members and f"{module}.".startswith(f"{other}.") and project.is_test_side(file)
    )
    return max(found, key=found.__getitem__, default=module)


def _imports(root: Path) -> Iterator[tuple[str, str, list[str]]]:
    """Yield each absolute import of the project: its file, its module, and the names
    that it takes.
    """
    for file in project.own_files(root):
        if file.suffix == ".py" and file.is_file():
            for module, members in _IMPORT.findall(file.read_text("utf-8", "replace")):
                yield file.relative_to(root).as_posix(), module, re.findall(r"\w+", members)
