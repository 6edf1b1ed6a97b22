"""The saved findings of the open projects: those of ``aces check``, and of an audit."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from lsp_server.results import Stamp, reread
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import Finding
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source.git import Ref
from pytest_aces.core.source.python_file import Source, decode
from pytest_aces.core.storage.findings import SavedRun, findings_paths, read_run
from pytest_aces.core.target import STATE, Target


def accused(finding: Finding) -> Target | None:
    """Return the function that it is shown on, if its test is a model's, which lies hidden."""
    is_hidden = finding.targets and finding.path.startswith(f"{STATE}/")
    return Target.from_id(finding.targets[0]) if is_hidden else None


@dataclass(frozen=True, eq=False)
class Checked:
    """A saved run, and the project that it belongs to."""

    root: Path
    run: SavedRun

    @cached_property
    def findings(self) -> dict[Path, list[Finding]]:
        """Those that are not accepted, by the file that shows them.

        Where their own file is deleted, that is another file of the change.
        """
        files, found = self.run.files, defaultdict(list)
        other = next((path for path in files if files[path] and path.endswith(".py")), None)
        for finding in (finding for finding in self.run.findings if finding.accepted is None):
            path = other if other and files.get(finding.path) == "" else finding.path
            target = accused(finding)
            found[self.root / (target.path if target else path)].append(finding)
        return dict(found)

    @cached_property
    def files(self) -> set[Path]:
        """All that its findings depend on."""
        named = (path for f in self.run.findings for path in (f.path, f.suggestion_path) if path)
        return {self.root / path for path in (*self.run.files, *named)}

    @cached_property
    def on_base(self) -> dict[str, str]:
        """The old text of each changed file, and of those that its old tests were in."""
        tests = (NodeId.parse(finding.test).path for finding in self.run.findings if finding.test)
        paths, texts = list({*self.run.files, *tests}), {}
        with contextlib.suppress(AcesError):
            files = Ref(self.root, self.run.base).read_all(paths) if self.run.base else {}
            for path, data in files.items():
                with contextlib.suppress(AcesError):
                    texts[path] = decode(data or b"", path)[0]
        return texts

    def old_source(self, finding: Finding) -> Source:
        """Return the file of its test as it is on the base. It is empty if there is none."""
        return self._old_sources[NodeId.parse(finding.test or "").path]

    @cached_property
    def _old_sources(self) -> dict[str, Source]:
        sources: dict[str, Source] = defaultdict(lambda: Source.from_text("", ""))
        for path in {NodeId.parse(finding.test or "").path for finding in self.run.findings}:
            with contextlib.suppress(AcesError):
                sources[path] = Source.from_text(self.on_base.get(path, ""), path)
        return sources


class Checks:
    def __init__(self) -> None:
        self._saved: dict[Path, tuple[Stamp | None, Checked]] = {}

    def about(self, path: Path) -> list[Checked]:
        """Return the runs that depend on this file, a check first."""
        return [checked for _, checked in self._saved.values() if path in checked.files]

    def reload(self, roots: Iterable[Path]) -> tuple[set[Path], list[str]]:
        """Read what is new. Return the files concerned, and why any findings cannot be read."""
        before = self._saved
        self._saved, problems = reread(
            before,
            ((root, path) for root in roots for path in findings_paths(root)),
            read=lambda root, path: Checked(root, read_run(path)),
            unreadable=lambda root: Checked(root, SavedRun([])),
        )
        old, new = ({checked for _, checked in saved.values()} for saved in (before, self._saved))
        return {path for checked in old ^ new for path in checked.files}, problems
