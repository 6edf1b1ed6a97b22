"""Move a test from a pool into the user's suite, where it is plain pytest and an anchor."""

from __future__ import annotations

import itertools
from collections import Counter
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.result import TargetResult
from pytest_aces.core.source.digests_of_tests import find_definition
from pytest_aces.core.source.excerpts import (
    Import,
    excerpt,
    tests_in,
    without,
)
from pytest_aces.core.source.pasting import Clash, laid_out, pasted
from pytest_aces.core.source.project import is_test_file
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.core.target import Target


def move(
    root: Path,
    result: TargetResult,
    test: str,
    file: str,
    to: str | None = None,
    *,
    beside_anchors: bool = False,
) -> str:
    """Return where it went. By default that is in the pool's home, whose fixtures it had."""
    source = Source.read(root, file)
    function = find_definition(source, test)
    if function is None or function not in tests_in(source.tree):
        raise Refusal(f"{test} has no definition of its own in {file} to move.")
    pieces = excerpt(source, [function])
    if any("mark.aces_generated" in line for piece in pieces for line in piece.lines):
        raise Refusal(f"Take the aces_generated marker off {test} first.")

    first = _file_of_anchors(result) if beside_anchors else []
    for path in [to] if to else itertools.chain(first, _default_paths(result)):
        try:
            if (root / path).exists():
                data = pasted(Source.read(root, path), pieces)
            else:
                data = laid_out(pieces, source.newline).encode()
            break
        except Clash:
            if to:
                raise
    # In this order, a failure leaves the test in both places and never in neither.
    write_atomically(root / path, data)
    _leave(root / file, without(source, [function]))
    return path


def _file_of_anchors(result: TargetResult) -> list[str]:
    """Return the file in the pool's home that holds most of the anchors, if there is any."""
    paths = (PurePosixPath(test.path) for test in result.tests if test.anchor)
    near = Counter(str(p) for p in paths if str(p.parent) == result.home and is_test_file(p.name))
    return [path for path, _ in near.most_common(1)]


def _default_paths(result: TargetResult) -> Iterator[str]:
    name = Target.from_id(result.id).qualname.replace(".", "_").strip("_").lower()
    for suffix in itertools.chain([""], map("_{}".format, itertools.count(2))):
        yield str(PurePosixPath(result.home, f"test_{name}_reviewed{suffix}.py"))


def _leave(path: Path, rest: Source) -> None:
    """Take the test out of its file, which goes only when nothing but imports is left in it."""
    if not all(isinstance(node, Import) for node in rest.tree.body):
        write_atomically(path, rest.data)
        return
    try:
        path.unlink()
    except OSError as error:
        raise AcesError(f"{rest.name} cannot be deleted: {error.strerror}.") from None
