"""The steps of judging pools, in their order: run, audit, score and save."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.check.audit.own_tests import SuiteAudit
from pytest_aces.check.audit.untrusted import matches
from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.findings import NOT_JUDGED, Finding, Omission
from pytest_aces.core.matrix import Matrix, Outcome
from pytest_aces.core.result import Result, TargetResult, Verdict
from pytest_aces.core.settings import Settings
from pytest_aces.core.storage.results import save_result
from pytest_aces.core.target import Target
from pytest_aces.core.wording import containment_notes, count, some
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import Conditions
from pytest_aces.pool import Candidate, Pool
from pytest_aces.pool.audit import audit_pool
from pytest_aces.pool.conclusion import conclude
from pytest_aces.pool.matrices import PoolMatrices, home_of
from pytest_aces.scoring import Method


@dataclass
class Scoring:
    """How the matrices of one run are scored, and the result that they go into."""

    root: Path
    settings: Settings
    method: Method
    result: Result

    def conclude(self, pool: Pool, candidates: list[Candidate], matrix: Matrix) -> TargetResult:
        if self.settings.html:
            self.result.matrices[matrix.target] = matrix
        return conclude(pool, candidates, matrix, self.settings.method, self.method)

    def save(self, judged: TargetResult) -> TargetResult:
        try:
            save_result(self.root, judged)
        except AcesError as error:
            self.result.notes.append(f"The result for {judged.id} was not saved: {error}")
        return judged


def judge(
    engine: Engine, scoring: Scoring, candidates: Mapping[Pool, list[Candidate]], audit: SuiteAudit
) -> Conditions:
    """Add each pool's ranking to the result, and return how its tests were run."""
    matrices = PoolMatrices(engine, list(candidates), scoring.settings)
    anchors = matrices.anchors
    warnings = [*anchors.notes, *containment_notes(anchors.suite.conditions.protections)]

    def judge_one(pool: Pool) -> TargetResult:
        done, home = matrices.run(pool, candidates[pool], pool.test_files()), matrices.home(pool)
        matrix = audit.mark(done.matrix)
        if scoring.settings.audit:
            matrix = audit_pool(engine, pool, home, matrix, done.overlays)
        judged = scoring.conclude(pool, candidates[pool], matrix)
        judged.home, judged.executed, judged.cached = home, done.executed, done.cached
        judged.warnings = warnings
        return scoring.save(judged)

    scoring.result.targets += engine.map(judge_one, candidates)
    scoring.result.notes += anchors.notes
    return anchors.suite.conditions


def report_on_audit(scoring: Scoring, audit: SuiteAudit, pooled: Collection[Target]) -> None:
    """Give each audited function that has no pool a result, with ``current`` as its one row."""
    settings, result, tests = scoring.settings, scoring.result, audit.suite.tests
    targets = [] if settings.target else sorted(set(audit.subjects.values()).difference(pooled))
    for matrix in audit.matrices(targets):
        pool = Pool(scoring.root, Target.from_id(matrix.target))
        judged = scoring.conclude(pool, [pool.current()], matrix)
        judged.home = settings.home or home_of(pool)
        for one in judged.tests:  # One that fails has failed in the user's own run, and says so.
            one.is_disputed = False
        ran = sum(cell.outcome is not Outcome.NOT_RUN for cell in matrix.rows[0].cells)
        judged.executed, judged.cached = (ran, 0) if audit.suite.is_new else (0, ran)
        result.targets.append(scoring.save(judged))

    what = "the targets" if settings.target else "a function of the project"
    judged_tests = {test.id for target in result.targets for test in target.tests}
    result.unjudged = audit.unplaced(judged_tests, f"It does not call {what}.")
    for kind, reasons in ((Verdict.VACUOUS, audit.vacuous), (Verdict.FLAKY, audit.flaky)):
        # With no function in the project, there is no target to hold the verdict.
        for test in sorted(reasons.keys() - audit.subjects.keys()):
            del result.unjudged[test]
            result.findings.append(Finding(str(kind), test, *tests[test][:2], reasons[test]))
    named = {finding.test for finding in result.findings if finding.kind == NOT_JUDGED}
    for reason in dict.fromkeys(result.unjudged.values()):
        alike = [test for test, why in result.unjudged.items() if why == reason]
        if not (alike := [test for test in alike if test not in named]):
            continue
        which = f"{count(len(alike), 'test')} ({some(alike)})"
        result.notes.append(Omission(f"Not judged: {which}. {reason}"))
    for glob in settings.generated:
        if not any(matches(glob, test) for test in tests):
            files = {place.path for place in tests.values()}
            result.problems.append(f"No test matches {glob!r}.{did_you_mean(glob, files)}")
