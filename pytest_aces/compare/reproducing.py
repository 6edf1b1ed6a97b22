"""What ``--aces-candidate`` runs, where the candidate is a patch."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from pytest_aces.compare.choice import Choice
from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.forgiving import with_forgiving_imports
from pytest_aces.core.source.versions import Version
from pytest_aces.core.storage.patches import load_patches


def overlay_for_cell(root: Path, name: str, args: Sequence[str]) -> tuple[Overlay, list[str]]:
    """Return the patch's code with the tests that the arguments name, and the arguments for pytest.

    A test of the working tree has its usual id. That of a patch starts with the patch's name.
    """
    (choice := Choice(root, name)).check_unchanged()
    patches = load_patches(root)
    code = patches[choice.name].code if choice.name in patches else Overlay()
    authors = [author for author in patches if any(a.startswith(f"{author}:") for a in args)]
    if not authors:
        return code, list(args)
    if len(authors) > 1:
        raise AcesError(f"The tests of {authors[0]} and of {authors[1]} cannot run together.")
    tests = patches[authors[0]].tests
    if authors[0] != choice.name:
        tests |= with_forgiving_imports(Version(root, tests), tests.files)
    return code | tests, [arg.removeprefix(f"{authors[0]}:") for arg in args]
