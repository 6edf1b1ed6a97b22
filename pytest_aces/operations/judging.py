"""``pytest --aces``: check the change, audit the untrusted tests, and judge the pools."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

import pytest

from pytest_aces.check.audit.own_tests import SuiteAudit
from pytest_aces.check.audit.untrusted import may_have_untrusted
from pytest_aces.check.change import Change
from pytest_aces.check.reader import Reader
from pytest_aces.check.steps import check
from pytest_aces.core.gate import weak_findings
from pytest_aces.core.progress import Progress
from pytest_aces.core.result import PROSE, CheckedChange, Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.source.git import Ref
from pytest_aces.core.source.versions import Version
from pytest_aces.core.wording import some
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.report import Report
from pytest_aces.execution.survey import upset_by_look_ups
from pytest_aces.pool import Pool, hooks
from pytest_aces.pool.steps import Scoring, judge, report_on_audit
from pytest_aces.scoring import Method


def judge_project(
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
        result.change.is_partial = invocation.is_partial
        if change.is_only_prose(invocation.plain):
            result.change.unjudged_files, change = dict.fromkeys(change.other_files, PROSE), None
    has_check = change or settings.mutate or may_have_untrusted(root, settings)
    if not pools and not has_check:
        return result

    with contextlib.ExitStack() as exits:
        model = None
        if change and settings.model_flags:
            from pytest_aces.generation.consulting import consultant_of

            model = exits.enter_context(consultant_of(invocation, settings, progress, result.notes))
        landmarks = [pool.target.path for pool in pools]
        engine = exits.enter_context(Engine(invocation, settings, progress, landmarks))
        if invocation.has_look_ups and (upset := upset_by_look_ups(engine)):
            invocation.plain.update(upset)
            result.notes.append(
                "What failed above only because we were watching the changed functions is not "
                f"counted: {some(list(upset))}. It passes unwatched."
            )
        if has_check:
            audit = check(
                engine, settings, change, result, model.write_witnesses if model else None
            )
        else:
            audit = SuiteAudit(engine, Report(), Reader(Version(root)))
        scoring, conditions = Scoring(root, settings, method, result), audit.suite.conditions
        if pools:
            candidates = {pool: hooks.all_candidates(pool, manager) for pool in pools}
            conditions = judge(engine, scoring, candidates, audit)
        report_on_audit(scoring, audit, {pool.target for pool in pools})
        if model and change and not result.problems:
            from pytest_aces.operations.rivals import judge_against_rivals

            judge_against_rivals(engine, scoring, model, change, audit, {p.target for p in pools})
        result.path, result.protections = engine.path(conditions), conditions.protections
    result.findings += weak_findings(result)
    result.notes = list(dict.fromkeys(result.notes))
    if settings.html:
        result.texts = _texts(result, change, Version(root))
    return result


def _texts(result: Result, change: Change | None, now: Version) -> dict[str, tuple[str, str]]:
    changed = [*result.change.code_files, *result.change.test_files] if result.change else []
    # The others may hold secrets, so the page only names them.
    changed += [old for old, new in change.renamed.items() if new in changed] if change else []
    tests = (test.path for target in result.targets for test in target.tests)
    paths = dict.fromkeys([*changed, *(finding.path for finding in result.findings), *tests])
    return {path: ((change.base if change else now).text(path), now.text(path)) for path in paths}
