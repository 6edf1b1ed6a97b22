"""Tell whether a test that somebody hands in is a witness for a finding of the latest check."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from pytest_aces.check import terms
from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import CHANGED, GAP
from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.progress import Progress
from pytest_aces.core.settings import read_settings
from pytest_aces.core.source.diffs import with_diff
from pytest_aces.core.source.git import Ref
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.versions import Version
from pytest_aces.core.storage.findings import load_findings
from pytest_aces.core.target import relative_path
from pytest_aces.core.wording import some
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.selection import Selection, Suite, Turn
from pytest_aces.witnesses.bench import Bench, Rival


class Reception(NamedTuple):
    is_witness: bool
    #: What each of the tests did on both versions.
    sentences: list[str]


def hand_in(
    root: Path,
    place: str,
    code: str,
    path: str,
    since: str = "",
    progress: Progress | None = None,
    kind: str = "",
) -> Reception:
    """Run the tests in ``code`` on both versions, as if they stood at the end of the file ``path``.

    ``place`` and ``kind`` are the finding's, since one line can have a gap and a changed result.
    ``since`` is the check's ref, if it was not the default.
    """
    kinds = [kind] if kind else [GAP, CHANGED]
    open_ = {f.place: f for f in load_findings(root) if f.kind in kinds}
    if not (finding := open_.get(place)):
        known = f" There is one at: {some(list(open_), 6)}." if open_ else ""
        raise AcesError(f"The latest check has no {' or '.join(kinds)} finding at {place}.{known}")
    if not (path := relative_path(path, root)).endswith(".py") or path == finding.path:
        raise AcesError(f"{path} is no file of tests.")
    given, settings = Source.from_text(code, "The test"), read_settings(root)
    names = [name for name in given.functions if name.rpartition(".")[2].startswith("test")]
    if not names:
        raise AcesError("The code has no function whose name starts with test.")
    if finding.mutant:
        edited = with_diff(Source.read(root, finding.path), finding.mutant)
        rival, where, changed = Rival(Overlay({finding.path: edited})), "with the edit", None
    else:
        since = since or terms.ref_to_compare_with(root, settings.since, is_trusted=False)
        change = Change.since(root, Ref.base(root, since))
        rival, where, changed = (
            Rival(change.code),
            f"on {since}",
            ChangedCode(change, change.likely_code),
        )

    tests = [f"{path}::{name.replace('.', '::')}" for name in names]
    with Engine(Invocation.whole_suite(root), settings, progress) as engine:
        bench = Bench(engine, Version(root))
        home = bench.home(path)
        data = f"{home.text}\n\n{code}\n".encode(home.encoding, "backslashreplace")
        chosen = Selection(Suite([path], is_forced=True), Overlay({path: data}), exact=False)
        if broken := engine.collect(chosen).broken:
            raise AcesError(f"The test cannot be collected: {next(iter(broken.values())).detail}")
        (ours,), theirs = engine.in_turns(chosen, [Turn(tests)]), bench.on(rival, chosen, [tests])
    is_witness, sentences = False, []
    for test, cell in ours.cells.items():
        other = theirs.cells.get(test, Cell(Outcome.NOT_RUN))
        outcomes = cell.outcome, other.outcome
        # For a changed result, a test of the old one is as good.
        tells = outcomes == (Outcome.PASSED, Outcome.FAILED) or (
            changed and outcomes == (Outcome.FAILED, Outcome.PASSED)
        )
        is_witness |= bool(tells) and not (changed and changed.is_lacking(other))
        sentences.append(
            f"{test.rpartition('::')[2]} {_said(cell)} now, and {_said(other)} {where}."
        )
    return Reception(is_witness, sentences or ["None of the tests ran to its end."])


def _said(cell: Cell) -> str:
    verbs = {
        Outcome.PASSED: "passes",
        Outcome.SKIPPED: "is skipped",
        Outcome.NOT_RUN: "gives no result",
    }
    return verbs.get(cell.outcome) or f"fails ({cell.detail})"
