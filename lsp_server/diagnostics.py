"""Findings, on the tests and the targets that they are about."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from lsprotocol import types

from lsp_server import findings, placement, staleness
from lsp_server.checks import accused
from lsp_server.placement import Placed
from lsp_server.results import Judged
from lsp_server.workspace import Workspace
from pytest_aces.core.findings import DISPUTED, MILD, REMEDIES
from pytest_aces.core.matrix import CURRENT, Outcome
from pytest_aces.core.result import JudgedTest, Verdict
from pytest_aces.core.wording import UNCONTAINED, printable, shortened, some
from pytest_aces.reports.grid import short_name
from pytest_aces.reports.wording import changed_lines, title

SOURCE = "aces"

_Severity = types.DiagnosticSeverity
_SEVERITIES: dict[str, _Severity] = {
    Verdict.SUSPICIOUS: _Severity.Warning,
    DISPUTED: _Severity.Warning,
    Verdict.VACUOUS: _Severity.Warning,
    Verdict.FLAKY: _Severity.Warning,
    Verdict.BROKEN: _Severity.Warning,
    # The warning for this one goes on the target, where the fault is.
    Verdict.POSSIBLE_BUG: _Severity.Information,
}
_MOST_LINKS = 10


def diagnostics(workspace: Workspace, path: Path) -> list[types.Diagnostic]:
    saved = placement.placed_in(workspace, path)
    found: list[types.Diagnostic | None] = [on_finding(workspace, placed) for placed in saved]
    for judged in workspace.results.targets_in(path):
        found += [on_target(workspace, judged), _on_run(workspace, judged)]
    # One test of the user's suite may have been judged with each of several targets.
    seen = {(f.test, f.kind) for c in workspace.checks.about(path) for f in c.run.findings}
    for judged in workspace.results.about(path):
        for test in judged.generated_tests.get(path, []) if not judged.has_no_pool else ():
            if (test.id, test.kind) not in seen:
                seen.add((test.id, test.kind))
                found.append(on_test(workspace, judged, test))
    return [diagnostic for diagnostic in found if diagnostic]


def on_finding(workspace: Workspace, placed: Placed) -> types.Diagnostic:
    finding, name = placed.finding, title(placed.finding)
    target = accused(finding)
    if placed.is_stale:
        return _stale(placed.where, target.qualname if target else name)
    fails = finding.fails(placed.checked.run.failing_kinds)
    claim = _claim(finding.kind, target.qualname if target else "the code")
    subject = f"{name} {claim}. " if finding.test else ""
    lines = [subject + finding.reason, *finding.evidence, *changed_lines(finding)]
    lines.append(("It fails the gate. " if fails else "") + REMEDIES[finding.kind])
    if changed := placement.changed_file(workspace, placed.checked):
        lines.append(f"This may be stale: {changed.name} has changed since.")
    severity = _Severity.Information if finding.kind in MILD and not fails else _Severity.Warning
    message = "\n".join(map(printable, lines))
    return types.Diagnostic(placed.where, message, severity, code=finding.kind, source=SOURCE)


def _claim(kind: str, target: str) -> str:
    is_bug = kind == Verdict.POSSIBLE_BUG
    return f"shows a possible bug in {target}" if is_bug else f"is {kind.replace('-', ' ')}"


def on_target(workspace: Workspace, judged: Judged) -> types.Diagnostic | None:
    bugs = [test for test in judged.result.tests if test.verdict is Verdict.POSSIBLE_BUG]
    where = workspace.document(judged.path).name_range(judged.qualname)
    if not where or not (bugs or judged.better) or staleness.applied(workspace, judged):
        return None
    if workspace.is_stale(judged):
        return _stale(where, judged.qualname)

    tests = bugs + [test for test in _fixed_by_the_best(judged) if test not in bugs]
    names = some([short_name(test) for test in tests])
    sentences = [f"Possible bug: {judged.qualname} fails {names}."] if bugs else []
    if bugs and bugs[0].failure:
        sentences.append(f"{shortened(bugs[0].failure, 120)}.")
    if judged.better:
        sentences.append(judged.advice.headline if bugs else judged.advice.text)
    if why := staleness.reason(workspace, judged):
        sentences.append(f"Stale: {why}.")
    return types.Diagnostic(
        where,
        printable(" ".join(sentences)),
        _Severity.Warning if bugs or any(test.anchor for test in tests) else _Severity.Information,
        code="possible-bug" if bugs else "better-candidate",
        source=SOURCE,
        related_information=list(_links(workspace, judged, tests[:_MOST_LINKS])),
    )


def _on_run(workspace: Workspace, judged: Judged) -> types.Diagnostic | None:
    """Warn of a ranking that lacks some of the user's tests, so that it does not look whole."""
    where = workspace.document(judged.path).name_range(judged.qualname)
    lacking = [warning for warning in judged.result.warnings if warning != UNCONTAINED]
    if not where or not lacking:
        return None
    message = "\n".join(map(printable, lacking))
    return types.Diagnostic(where, message, _Severity.Warning, code="incomplete", source=SOURCE)


def on_test(workspace: Workspace, judged: Judged, test: JudgedTest) -> types.Diagnostic | None:
    if test.kind not in _SEVERITIES or test.accepted is not None or test.right is False:
        return None
    document = workspace.document(judged.root / test.path)
    if not (where := findings.locate(document, test)):
        return None
    if findings.has_changed(document, test):
        return _stale(where, short_name(test))
    if staleness.withholds_tests(workspace, judged):
        return _stale(where, judged.qualname)

    is_bug = test.verdict is Verdict.POSSIBLE_BUG
    if is_bug and (name_applied := staleness.applied(workspace, judged)):
        outcome = judged.result.matrix[name_applied][judged.result.tests.index(test)]
        if outcome is Outcome.PASSED:
            return None
    message = f"{short_name(test)} {_claim(test.kind, judged.qualname)}. {test.reason}"
    if test.failure and test.failure not in test.reason:
        message += f" On {test.failure_on}: {shortened(test.failure, 120)}"
    target, links = workspace.document(judged.path), []
    if name := target.name_range(judged.qualname):
        links.append(_link(target.uri, name, f"The target, {judged.qualname}"))
    return types.Diagnostic(
        where,
        printable(message),
        _SEVERITIES[test.kind],
        code=test.kind,
        source=SOURCE,
        related_information=links,
    )


def _stale(where: types.Range, changed: str) -> types.Diagnostic:
    message = printable(f"Stale: {changed} has changed since it was judged.")
    return types.Diagnostic(where, message, _Severity.Hint, code="stale", source=SOURCE)


def _fixed_by_the_best(judged: Judged) -> list[JudgedTest]:
    matrix = judged.result.matrix
    rows = matrix.get(judged.better or CURRENT, []), matrix.get(CURRENT, [])
    return [
        test
        for test, best, current in zip(judged.result.tests, *rows, strict=False)
        if best is Outcome.PASSED and current.is_failure
    ]


def _links(
    workspace: Workspace, judged: Judged, tests: list[JudgedTest]
) -> Iterator[types.DiagnosticRelatedInformation]:
    for test in tests:
        document = workspace.document(judged.root / test.path)
        if where := findings.locate(document, test):
            failure = test.failure if test.failure_on == CURRENT else None
            yield _link(document.uri, where, f"{short_name(test)}: {failure or 'fails on current'}")


def _link(uri: str, where: types.Range, message: str) -> types.DiagnosticRelatedInformation:
    return types.DiagnosticRelatedInformation(
        types.Location(uri, where), printable(shortened(message, 200))
    )
