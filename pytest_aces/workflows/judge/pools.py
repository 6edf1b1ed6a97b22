"""The steps of judging in a row: audit, execute, score, save."""

from __future__ import annotations

from collections.abc import Sequence

import pytest

from pytest_aces.candidates.change import Change
from pytest_aces.candidates.pool import Candidate, Pool
from pytest_aces.execution.anchors import uncollected_notes
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.report import Report
from pytest_aces.findings.listing import weak_findings
from pytest_aces.findings.test_text import Reader
from pytest_aces.scoring import Method
from pytest_aces.source.git import Ref
from pytest_aces.source.versions import Version
from pytest_aces.storage.results import save_result
from pytest_aces.vocabulary.errors import AcesError, did_you_mean
from pytest_aces.vocabulary.findings import Finding
from pytest_aces.vocabulary.matrix import Matrix, Outcome
from pytest_aces.vocabulary.progress import Progress
from pytest_aces.vocabulary.result import CheckedChange, Result, TargetResult, Verdict
from pytest_aces.vocabulary.settings import Settings
from pytest_aces.vocabulary.target import Target
from pytest_aces.vocabulary.wording import containment_notes, count, some
from pytest_aces.workflows import hooks
from pytest_aces.workflows.audit.own_tests import SuiteAudit
from pytest_aces.workflows.audit.pool_tests import audit_pool
from pytest_aces.workflows.check.steps import ChangeCheck, Check
from pytest_aces.workflows.judge.conclusion import conclude
from pytest_aces.workflows.judge.matrices import PoolMatrices, home_of
from pytest_aces.workflows.judge.untrusted import find_untrusted, matches, may_have_untrusted


def judge_pools(
    pools: Sequence[Pool],
    invocation: Invocation,
    settings: Settings,
    method: Method,
    manager: pytest.PytestPluginManager | None = None,
    progress: Progress | None = None,
) -> Result:
    """Judge these pools, the change, and the functions that the user's untrusted tests call."""
    result, root = Result(), invocation.root
    change = None
    if settings.since:
        base = Ref.base(root, settings.since)
        result.change, change = CheckedChange(base.name, base.commit), Change.since(root, base)
        change = None if change.is_only_prose(invocation.plain) else change
    is_audit = change or settings.mutate or may_have_untrusted(root, settings)
    if not pools and not is_audit:
        return result
    with Engine(invocation, settings, progress, [pool.target.path for pool in pools]) as engine:
        given = engine, settings, result
        check = ChangeCheck(*given, change) if change else Check(*given, Version(root))
        judging = _Judging(*given, method, check if is_audit else None)
        suite = check.tests.report
        if pools:
            suite = judging.judge({pool: hooks.all_candidates(pool, manager) for pool in pools})
        judging.report_on_audit({pool.target for pool in pools})
        result.path = engine.path(suite.conditions)
        result.protections = suite.conditions.protections
    result.findings += weak_findings(result)
    result.notes = list(dict.fromkeys(result.notes))
    if settings.html:
        result.texts = _texts(result, change.base if change else None, Version(root))
    return result


def _texts(result: Result, base: Version | None, now: Version) -> dict[str, tuple[str, str]]:
    changed = [*result.change.code_files, *result.change.test_files] if result.change else []
    tests = (test.path for target in result.targets for test in target.tests)
    paths = dict.fromkeys([*changed, *(finding.path for finding in result.findings), *tests])
    return {path: ((base or now).text(path), now.text(path)) for path in paths}


class _Judging:
    def __init__(
        self,
        engine: Engine,
        settings: Settings,
        result: Result,
        method: Method,
        check: Check | None,
    ) -> None:
        self._engine, self._settings, self._method, self._result = engine, settings, method, result
        self._suite = Report()
        self._audit = SuiteAudit(engine, self._suite, Reader(Version(engine.root)))
        if check:
            check.survey()
            suite = self._suite = check.tests.report
            result.notes += uncollected_notes(suite, engine.root)
            untrusted = find_untrusted(settings, suite.tests).union(check.new)
            self._audit = SuiteAudit(engine, suite, check.tests.reader, untrusted, check.proven)
            try:
                check.conclude(self._audit)
            except AcesError as error:
                result.problems.append(str(error))

    def judge(self, candidates: dict[Pool, list[Candidate]]) -> Report:
        matrices = PoolMatrices(self._engine, list(candidates), self._settings)

        warnings = [
            *matrices.anchors.notes,
            *containment_notes(matrices.anchors.suite.conditions.protections),
        ]

        def judge_one(pool: Pool) -> TargetResult:
            done, home = (
                matrices.run(pool, candidates[pool], pool.test_files()),
                matrices.home(pool),
            )
            matrix = self._audit.mark(done.matrix)
            if self._settings.audit:
                matrix = audit_pool(self._engine, pool, home, matrix, done.overlays)
            judged = self._conclude(pool, candidates[pool], matrix)
            judged.home, judged.executed, judged.cached = home, done.executed, done.cached
            judged.warnings = warnings
            return self._save(judged)

        self._result.targets += self._engine.map(judge_one, candidates)
        self._result.notes += matrices.anchors.notes
        return matrices.anchors.suite

    def report_on_audit(self, pooled: set[Target]) -> None:
        """A function without a pool gets a result of its own, with ``current`` as its one row."""
        audit, settings, result = self._audit, self._settings, self._result
        targets = [] if settings.target else sorted(set(audit.subjects.values()) - pooled)
        for matrix in audit.matrices(targets):
            pool = Pool(self._engine.root, Target.from_id(matrix.target))
            judged = self._conclude(pool, [pool.current()], matrix)
            judged.home = settings.home or home_of(pool)
            judged.cached = sum(c.outcome is not Outcome.NOT_RUN for c in matrix.rows[0].cells)
            result.targets.append(self._save(judged))

        what = "the targets" if settings.target else "a function of the project"
        judged_tests = {test.id for target in result.targets for test in target.tests}
        result.unjudged = audit.unplaced(judged_tests, f"It does not call {what}.")
        for kind, reasons in ((Verdict.VACUOUS, audit.vacuous), (Verdict.FLAKY, audit.flaky)):
            # With no function in the project, there is no target to hold the verdict.
            for test in sorted(reasons.keys() - audit.subjects.keys()):
                del result.unjudged[test]
                place = self._suite.tests[test]
                result.findings.append(Finding(str(kind), test, *place[:2], reasons[test]))
        for reason in dict.fromkeys(result.unjudged.values()):
            tests = [test for test, why in result.unjudged.items() if why == reason]
            each = f"{count(len(tests), 'test')} ({some(tests)})"
            result.notes.append(f"Not judged: {each}. {reason}")
        for glob in settings.generated:
            if not any(matches(glob, test) for test in self._suite.tests):
                files = {place.path for place in self._suite.tests.values()}
                result.problems.append(f"No test matches {glob!r}.{did_you_mean(glob, files)}")

    def _conclude(self, pool: Pool, candidates: list[Candidate], matrix: Matrix) -> TargetResult:
        if self._settings.html:
            self._result.matrices[matrix.target] = matrix
        return conclude(pool, candidates, matrix, self._settings.method, self._method)

    def _save(self, judged: TargetResult) -> TargetResult:
        try:
            save_result(self._engine.root, judged)
        except AcesError as error:
            self._result.notes.append(f"The result for {judged.id} was not saved: {error}")
        return judged
