"""Which lines to look for gaps in: those that changed, and those that the user names."""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.core.errors import AcesError
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.target_file import mutation_scope
from pytest_aces.core.source.versions import Version
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_unreachable
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Selection

#: Nobody expects tests for these, unless a test imports them.
_TOOLING = re.compile(
    r"(\.\w+|docs?|examples?|scripts?|bench\w*|perf\w*|tools|bin|ci|fuzz\w*)/.*"
    r"|(setup|noxfile|tasks|manage|fabfile|hatch_build|build)\.py|.*(/migrations/.*|__main__\.py)"
)


@dataclass
class Scope:
    """The part of one file to look at."""

    source: Source
    #: From 1.
    lines: set[int]
    #: For a changed file: what it was, and the ids of the functions that differ from that.
    old: Source | None = None
    altered: Collection[str] = ()
    #: The text whose pragmas count, or None if all do.
    trusted: str | None = None

    @property
    def functions(self) -> list[str]:
        """The ids of those that it touches."""
        source = self.source
        return [
            Target(source.name, name).id
            for name, nodes in source.functions.items()
            if any(n + 1 in self.lines for node in nodes for n in source.span(node))
        ]


def named(version: Version, typed: Sequence[str]) -> list[Scope]:
    found = []
    for target in (target for text in typed for target in mutation_scope(version.root, text)):
        source = (
            version.source(target.path)
            or Source.read(version.root, target.path).checked_for_depth()
        )
        nodes = source.resolve(target) if target.qualname else []
        spans = [source.span(node) for node in nodes] or [range(len(source.lines))]
        found.append(Scope(source, {index + 1 for span in spans for index in span}))
    return merged(found)


def changed(
    version: Version, code: ChangedCode, suite: Report, *, trusts_pragmas: bool = True
) -> list[Scope]:
    found = []
    for path, lines in code.lines.items():
        if (source := version.source(path)) and not is_tooling(path, suite):
            old = code.old_version(path)
            trusted = None if trusts_pragmas else old.text if old else ""
            found.append(Scope(source, lines, old, code.altered, trusted))
    return found


def is_tooling(path: str, suite: Report) -> bool:
    return path not in suite.imported and bool(_TOOLING.match(path))


def merged(*groups: Sequence[Scope]) -> list[Scope]:
    found: dict[str, Scope] = {}
    for scope in (scope for group in groups for scope in group):
        lines = scope.lines | found.get(scope.source.name, scope).lines
        found[scope.source.name] = dataclasses.replace(scope, lines=lines)
    return list(found.values())


def check_reachable(engine: Engine, scopes: Sequence[Scope], suite: Report) -> None:
    """Raise if the tests get the code from elsewhere, such as an installed copy."""
    folders = {path.rpartition("/")[0] for path in suite.imported} - {""}
    unused = {
        scope.source.name: scope.source.data
        for scope in scopes
        if scope.source.name not in suite.imported
        if scope.source.name.rpartition("/")[0] not in folders
    }
    # A warm process would have imported the copy already.
    chosen = Selection(overlay=Overlay(unused))
    reports = [suite, engine.collect(chosen, fresh=True) if unused else Report()]
    if why := explain_unreachable(reports, [scope.source.name for scope in scopes]):
        raise AcesError(f"The code was not judged, since your suite {why}.")
