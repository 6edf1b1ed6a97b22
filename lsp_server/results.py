"""The saved results of the open projects, by the files that they are about."""

from __future__ import annotations

import contextlib
import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from pytest_aces.core.advice import Advice, advice_on
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.result import JudgedTest, RankedCandidate, TargetResult
from pytest_aces.core.storage.results import read_result
from pytest_aces.core.target import PROJECT, STATE, Target
from pytest_aces.pool import candidate_file
from pytest_aces.reports.terminal import is_only_audited

Stamp = tuple[int, int, int]
_File = TypeVar("_File", bound=str | Path)
_Content = TypeVar("_Content")


def stamp(path: str | Path) -> Stamp | None:
    """Return something that changes when the file does, or None if there is no such file."""
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_ino


def reread(
    before: Mapping[_File, tuple[Stamp | None, _Content]],
    files: Iterable[tuple[Path, _File]],
    read: Callable[[Path, _File], _Content],
    unreadable: Callable[[Path], _Content],
) -> tuple[dict[_File, tuple[Stamp | None, _Content]], list[str]]:
    """Read those of the projects' files that have changed. Also return why any cannot be read."""
    saved, problems = {}, []
    for root, file in files:
        now = stamp(file)
        if file in before and before[file][0] == now:
            saved[file] = before[file]
            continue
        try:
            saved[file] = now, read(root, file)
        except AcesError as error:
            saved[file] = now, unreadable(root)
            problems.append(str(error))
    return saved, problems


@dataclass(frozen=True, eq=False)
class Judged:
    """A target's result, and the project that it belongs to."""

    root: Path
    result: TargetResult

    @cached_property
    def target(self) -> Target:
        return Target.from_id(self.result.id)

    @cached_property
    def path(self) -> Path:
        return self.root / self.target.path

    @cached_property
    def qualname(self) -> str:
        return ".".join(self.target.parts)

    @cached_property
    def groups(self) -> list[list[RankedCandidate]]:
        """In order of rank, each led by the best candidate or ``current`` if it has either."""
        groups = defaultdict(list)
        for candidate in self.result.candidates:
            if not candidate.problem:
                groups[candidate.group].append(candidate)
        return [
            sorted(group, key=lambda c: (c.name != self.result.best, c.name != CURRENT))
            for group in groups.values()
        ]

    @cached_property
    def advice(self) -> Advice:
        return advice_on(self.result)

    @property
    def better(self) -> str | None:
        return self.advice.take

    @cached_property
    def has_no_pool(self) -> bool:
        """Whether a check or an audit made it. Their saved findings have all that is to say."""
        has_rivals = any(path.is_relative_to(self.root / STATE) for path in self.inputs)
        return has_rivals or is_only_audited(self.result)

    @property
    def evolved(self) -> RankedCandidate | None:
        """What the last evolution ended with, unless that behaves as the code on disk does."""
        name = self.result.evolution.best if self.result.evolution else None
        others = (group for group in self.groups if all(c.name != CURRENT for c in group))
        return next((c for group in others for c in group if c.name == name), None)

    @cached_property
    def generated_tests(self) -> dict[Path, list[JudgedTest]]:
        found = defaultdict(list)
        for test in self.result.tests:
            if test.verdict and test.path:
                found[test.path].append(test)
        return {self.root / path: tests for path, tests in found.items()}

    @cached_property
    def inputs(self) -> dict[Path, str]:
        """The files of its tests and candidates, each with the digest that it was judged with."""
        return {self.root / path: digest for path, digest in self.result.test_files.items()} | {
            candidate_file(self.root, self.target, c.name): c.file_digest
            for c in self.result.candidates
            if c.file_digest and c.name != CURRENT
        }

    @property
    def warnings(self) -> list[str]:
        """All that the terminal says in yellow."""
        unfit = (f"Not run: {c.problem}" for c in self.result.candidates if c.problem)
        return [*self.result.warnings, *unfit, *self.result.notes]

    @cached_property
    def files(self) -> set[Path]:
        if self.target == PROJECT:
            return {self.root / path for patch in self.result.patches for path in patch.files}
        return {self.path, *self.generated_tests, *self.inputs}


class Results:
    def __init__(self) -> None:
        self._saved: dict[str, tuple[Stamp | None, Judged | None]] = {}
        self._by_file: dict[Path, list[Judged]] = {}
        #: By project, the latest result of ``aces compare``.
        self.comparisons: dict[Path, Judged] = {}

    def about(self, path: Path) -> list[Judged]:
        """Return the results whose target, or one of whose tests or candidates, is in this file."""
        return self._by_file.get(path, [])

    def targets_in(self, path: Path) -> list[Judged]:
        """Return those of the functions in this file that were judged in their own right."""
        return [j for j in self.about(path) if j.path == path and not j.has_no_pool]

    def find(self, path: Path, qualname: str | None) -> Judged | None:
        return next(
            (j for j in self.about(path) if j.qualname == qualname and j.path == path), None
        )

    def reload(self, roots: Iterable[Path]) -> tuple[set[Path], list[str]]:
        """Read what is new. Return the files concerned, and why any result cannot be read."""
        before = self._saved
        self._saved, problems = reread(
            before,
            ((root, name) for root in roots for name in _result_files(root)),
            read=lambda root, name: Judged(root, read_result(Path(name))),
            unreadable=lambda _: None,
        )
        old, new = ({j for _, j in saved.values() if j} for saved in (before, self._saved))
        if old != new:
            self._by_file = {}
            self.comparisons = {j.root: j for j in new if j.target == PROJECT}
            for judged in sorted(new - {*self.comparisons.values()}, key=lambda j: j.result.id):
                for path in judged.files:
                    self._by_file.setdefault(path, []).append(judged)
        return {path for judged in old ^ new for path in judged.files}, problems


def _result_files(root: Path) -> list[str]:
    with contextlib.suppress(OSError), os.scandir(root / STATE / "results") as entries:
        return [entry.path for entry in entries if entry.name.endswith(".json")]
    return []
