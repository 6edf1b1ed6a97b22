"""One patch of the latest comparison, with the good tests of the others if asked."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pytest_aces.core.advice import good_tests
from pytest_aces.core.errors import AcesError, Refusal, did_you_mean
from pytest_aces.core.matrix import CURRENT, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.progress import Progress
from pytest_aces.core.result import JudgedTest
from pytest_aces.core.settings import read_settings
from pytest_aces.core.source.digests_of_tests import find_definition
from pytest_aces.core.source.excerpts import Piece, excerpt, tests_in
from pytest_aces.core.source.pasting import Clash, laid_out, pasted
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.versions import Version
from pytest_aces.core.storage.patches import AGAIN, SavedPatch, load_patches, stamp
from pytest_aces.core.storage.results import load_result
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import count, listed, some
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.selection import Selection, Suite


class Choice:
    """With no name, it is the one in first place."""

    def __init__(self, root: Path, name: str | None) -> None:
        self._root, self._result = root, load_result(root, PROJECT)
        ranked = {candidate.name: candidate for candidate in self._result.candidates}
        if not (name := name or self._result.best):
            leaders = [c.name for c in ranked.values() if c.rank == 1]
            raise Refusal(f"No patch is clearly the best. Name one: {listed(leaders, 6)} tie.")
        self.name = name if name in ranked else name.rstrip("/\\")
        if self.name not in ranked:
            raise AcesError(f"No patch called {name} was compared.{did_you_mean(name, ranked)}")
        if problem := ranked[self.name].problem:
            raise Refusal(problem)
        self._saved = {CURRENT: SavedPatch(Overlay(), {}, [], [], {}), **load_patches(root)}
        patch = self._saved.get(self.name)
        if not patch or patch.overlay.digest != ranked[self.name].digest:
            raise Refusal(f"{self.name} is not saved as it was judged. {AGAIN}")
        self._patch, self.overlay = patch, patch.overlay
        self.findings = [f for p in self._result.patches if p.name == self.name for f in p.findings]

    def check_unchanged(self) -> None:
        if changed := self._patch.changed_since(self._root):
            verb = "has" if len(changed) == 1 else "have"
            raise Refusal(f"{some(changed)} {verb} changed since {self.name} was judged. {AGAIN}")

    def check_whole(self) -> None:
        if outside := self._patch.outside:
            raise Refusal(
                f"Nothing was changed, since {self.name} also changes what lies outside the "
                f"project: {some(outside)}. Take it with git merge or git apply."
            )

    def add_good_tests(self, progress: Progress) -> Iterator[str]:
        """Add each file of good tests once it has been tried in its place.

        Yield a sentence for each.
        """
        groups = defaultdict(list)
        for test in good_tests(self._result, self.name):
            groups[test.authors[0], test.path].append(test)
        if not groups:
            yield f"No other patch has a test that {self.name} would gain by."
            return
        root = self._root
        with Engine(Invocation.whole_suite(root), read_settings(root), progress) as engine:
            engine.stage("trying the tests of the other patches")
            for (author, path), tests in groups.items():
                what = f"{count(len(tests), 'test')} of {author}"
                try:
                    yield f"Added {what} to {self._add(engine, author, path, tests)}."
                except Refusal as why:
                    yield f"Left out {what} in {path}, since {why}."

    def _add(self, engine: Engine, author: str, path: str, tests: list[JudgedTest]) -> str:
        patch, now = self._saved[author], Version(self._root, self.overlay)
        source = Version(self._root, patch.overlay).source(path)
        functions = [find_definition(source, test.node_id) for test in tests if source]
        if not (source and set(functions) <= set(tests_in(source.tree))):
            raise Refusal("they have no definition of their own there")
        pieces = excerpt(source, list(filter(None, functions)))
        place, data = _placed(now, source, pieces, author)
        wanted = {file for test in tests for file in patch.support.get(test.node_id, ())}
        addition = patch.overlay.only(lambda file: file in wanted and not now.has(file))
        addition |= Overlay({place: data})

        names = {NodeId.parse(test.node_id).names for test in tests}
        report = engine.first_cells(Selection(Suite([place]), self.overlay | addition, exact=False))
        cells = [cell for test, cell in report.cells.items() if NodeId.parse(test).names in names]
        for cell in (*report.uncollected.values(), *cells):
            if cell.outcome.is_failure:
                raise Refusal(f"they fail away from their own helpers and fixtures: {cell.detail}")
        if not any(cell.outcome is Outcome.PASSED for cell in cells):
            raise Refusal(f"pytest does not run them in {place}")
        self.overlay |= addition
        for file in addition.files:
            self._patch.before.setdefault(file, stamp(self._root / file))
        return place


def _placed(now: Version, source: Source, pieces: list[Piece], author: str) -> tuple[str, bytes]:
    """Put the tests in the file of the same name if they fit in there, or else in a new one beside
    it.
    """
    if not now.has(source.name):
        return source.name, laid_out(pieces, source.newline).encode()
    try:
        if present := now.source(source.name):
            return source.name, pasted(present, pieces)
    except Clash:
        pass
    path, label = PurePosixPath(source.name), re.sub(r"\W+", "_", author).strip("_")
    stem, ending = re.split(r"(?=(?:_test)?\.py$)", path.name, maxsplit=1)
    suffixes = itertools.chain([""], map("_{}".format, itertools.count(2)))
    places = (path.with_name(f"{stem}_from_{label}{n}{ending}").as_posix() for n in suffixes)
    return next(p for p in places if not now.has(p)), laid_out(pieces, source.newline).encode()
