"""Judge a change's functions against rivals and tests that a model writes without seeing it."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Iterator

from pytest_aces.check.audit.own_tests import SuiteAudit
from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import Finding, Omission
from pytest_aces.core.gate import finding_about
from pytest_aces.core.matrix import CURRENT, Outcome
from pytest_aces.core.result import Result, TargetResult, Verdict
from pytest_aces.core.source.git import Ref
from pytest_aces.core.target import FOLDER, Target
from pytest_aces.core.wording import count, some
from pytest_aces.execution.engine import Engine
from pytest_aces.generation.consulting import Consultant
from pytest_aces.generation.context import Context, fenced
from pytest_aces.pool import Pool, RivalPool, hooks
from pytest_aces.pool.steps import Scoring, judge

#: The functions that get rivals. Those that were there before come first.
_MOST_FUNCTIONS = 6
#: Of the commit messages, and of a function's old text.
_LONGEST = 2500


def judge_against_rivals(
    engine: Engine,
    scoring: Scoring,
    model: Consultant,
    change: Change,
    audit: SuiteAudit,
    pooled: Collection[Target],
) -> None:
    """Add the possible bugs, and the change's own tests that no rival passes.

    ``pooled`` has the functions that have been judged already, with pools of the user's.
    """
    result = scoring.result
    assert result.change
    code = ChangedCode(change, result.change.code_files)
    targets = [t for t in map(Target.from_id, sorted(code.functions)) if t not in pooled]
    targets.sort(
        key=lambda target: (target.parts[-1].startswith("_"), target.id not in code.altered)
    )
    messages = Ref(engine.root, result.change.base).messages_since()[:_LONGEST]
    spec = model.spec or (messages and f"The commits that changed it say:\n{messages}")
    contexts, left = {}, [target.qualname for target in targets[_MOST_FUNCTIONS:]]
    for target in targets[:_MOST_FUNCTIONS]:
        pool, old = RivalPool(engine.root, target), code.old_version(target.path)
        was = (
            "\n".join(old.indent(n) + old.text_of(n) for n in old.definitions(target.parts))
            if old
            else ""
        )
        start = f"\n\nBefore this task, it was:\n{fenced(was)}" if 0 < len(was) < _LONGEST else ""
        pair = [Context(pool, text, scoring.settings.prompt_size) for text in (spec + start, spec)]
        try:
            pair[1].check()
            pair[0].outline()
            contexts[pool] = pair[0], pair[1]
        except AcesError as error:
            result.notes.append(Omission(f"No rivals were written. {error}"))
    if left:
        result.notes.append(
            Omission(f"Only {_MOST_FUNCTIONS} functions get rivals, so not {some(left)}.")
        )
    model.fill(contexts)
    filled: list[Pool] = [pool for pool in contexts if pool.candidates()]
    if candidates := {pool: hooks.all_candidates(pool) for pool in filled}:
        own = Result()
        judge(engine, dataclasses.replace(scoring, result=own), candidates, audit)
        found = (finding for judged in own.targets for finding in _findings(judged))
        result.findings += {finding.test: finding for finding in found}.values()
        result.notes += map(_account, own.targets)


def _findings(judged: TargetResult) -> Iterator[Finding]:
    """Yield what concerns the branch. That one of the model's own tests is wrong does not."""
    rivals, ours = _fit_rivals(judged), judged.matrix.get(CURRENT, [])
    for column, (test, outcome) in enumerate(zip(judged.tests, ours, strict=False)):
        passing = [name for name in rivals if judged.matrix[name][column] is Outcome.PASSED]
        failing = [name for name in rivals if judged.matrix[name][column].is_failure]
        finding = dataclasses.replace(finding_about(test), targets=[judged.id])
        is_own = not (test.anchor or test.path.startswith(f"{FOLDER}/"))
        if test.verdict is Verdict.POSSIBLE_BUG and passing:
            yield dataclasses.replace(finding, fix=passing[0])
        elif is_own and outcome is Outcome.PASSED and not passing and len(failing) > 1:
            reason = (
                f"The branch passes it, but all {len(failing)} rivals that were written from the "
                "specification fail it."
            )
            yield dataclasses.replace(finding, kind=str(Verdict.SUSPICIOUS), reason=reason)


def _fit_rivals(judged: TargetResult) -> list[str]:
    """Return those that pass as many of the user's older tests as the branch does, best first."""
    failed = next((c.anchors_failed for c in judged.candidates if c.name == CURRENT), 0)
    rivals = (c for c in judged.candidates if c.name != CURRENT and not c.problem)
    return [rival.name for rival in rivals if rival.anchors_failed <= failed]


def _account(judged: TargetResult) -> str:
    tests = sum(test.path.startswith(f"{FOLDER}/") for test in judged.tests)
    return (
        f"{Target.from_id(judged.id).qualname} met {count(tests, 'test')} and "
        f"{count(len(judged.candidates) - 1, 'rival')} by the model, of which "
        f"{len(_fit_rivals(judged))} did as well on your older tests."
    )
