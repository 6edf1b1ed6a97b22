"""The steps of a check, in their order."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

from pytest_aces.check import account, scopes
from pytest_aces.check.audit.own_tests import SuiteAudit
from pytest_aces.check.audit.untrusted import find_untrusted
from pytest_aces.check.behaviour import Behaviour
from pytest_aces.check.change import Change
from pytest_aces.check.changed_code import ChangedCode
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.gaps import Gaps, try_mutants
from pytest_aces.check.hard_coded import HardCoded
from pytest_aces.check.lost_catches import LostCatches
from pytest_aces.check.old_tests import OldTests
from pytest_aces.check.pairing import Tests
from pytest_aces.check.reach import Reach
from pytest_aces.check.scopes import Scope
from pytest_aces.check.surveying import survey_for
from pytest_aces.check.trials import Budget, Trials
from pytest_aces.check.witnessing import MANY_INPUTS, Author, Witnessing
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import GAP, Omission
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.source.versions import Version
from pytest_aces.core.wording import some
from pytest_aces.execution.anchors import uncollected_notes
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.report import EVERYTHING, Report
from pytest_aces.execution.survey import survey

#: Unless the user gives seconds, a change gets this many mutants, so many more for each of its
#: lines, and no more than the last. A count gives the same findings on any machine.
_LEAST_MUTANTS, _MUTANTS_FOR_A_LINE, _MOST_MUTANTS = 20, 3, 300


def check(
    engine: Engine,
    settings: Settings,
    change: Change | None,
    result: Result,
    author: Author | None = None,
) -> SuiteAudit:
    """Add to the result what is found of the change and of the code that ``--aces-mutate`` names.

    Return the audit of the untrusted tests, whose verdicts go with their targets.
    """
    version = change.now if change else Version(engine.root)
    wanted = scopes.named(version, settings.mutate)
    code = change and ChangedCode(change, change.likely_code)

    engine.stage("learning what each test runs")
    functions = {function for scope in wanted for function in scope.functions}
    functions.update(code.functions if code else ())
    if change and not (wanted or settings.generated):
        suite = survey_for(engine, change, functions)
    else:
        suite = survey(engine, statements_of=functions)
    result.notes += uncollected_notes(suite, engine.root)
    tests, untrusted = Tests(suite, version), find_untrusted(settings, suite.tests)

    changed = None
    if change and code:
        changed = ChangedTests(engine, change, code, suite)
        changed.run_on_old_code()
        tests, untrusted = changed.tests, untrusted.union(changed.new)
        # Where a gap fails the gate, a new pragma would be the change's own excuse.
        is_trusted = settings.trust_change or GAP not in settings.failing_kinds
        own = scopes.changed(version, changed.code, suite, trusts_pragmas=is_trusted)
        wanted, audit = scopes.merged(wanted, own), changed.audit(untrusted)
    else:
        audit = SuiteAudit(engine, suite, tests.reader, untrusted)

    try:
        if changed:
            trials = examine(engine, settings, changed, audit, result).trials
            look_for_gaps(engine, settings, wanted, tests, trials, result, changed, author)
            alike = result.change.alike if result.change else {}
            result.findings += changed.unproven([f for f in alike if alike[f] >= MANY_INPUTS])
        elif wanted:
            trials = prepare_trials(engine, settings, suite, tests)
            look_for_gaps(engine, settings, wanted, tests, trials, result, author=author)
    except AcesError as error:
        result.problems.append(str(error))
    return audit


class Examined(NamedTuple):
    old: OldTests
    trials: Trials


def examine(
    engine: Engine, settings: Settings, changed: ChangedTests, audit: SuiteAudit, result: Result
) -> Examined:
    """Add all of a change's findings that can fail the default gate, and ``rewritten``."""
    change, tests = changed.change, changed.tests
    old = OldTests(engine, changed, audit)
    result.findings += [
        *old.findings(),
        *changed.findings(audit),
        *account.links_among_tests(change),
    ]
    result.examined.update(old.runs.ran)
    result.notes += changed.pairing.notes
    if result.change:
        account.fill_in(result.change, changed, old.runs.ran)

    lost, suite = LostCatches(engine, change, old), tests.report
    if not lost.functions <= suite.statements_of:
        engine.stage("learning what each test runs")
        suite = survey(engine, statements_of=lost.functions | suite.statements_of)
    trials = prepare_trials(engine, settings, suite, tests, changed.new)
    result.findings += HardCoded(changed, trials).findings()
    if not tests.report.broken:
        flagged = {NodeId.parse(finding.test or "").function for finding in result.findings}
        result.findings += lost.findings(trials.with_budget(_half(settings)), flagged)
    return Examined(old, trials)


def prepare_trials(
    engine: Engine, settings: Settings, suite: Report, tests: Tests, new: Sequence[str] = ()
) -> Trials:
    if failure := suite.uncollected.get(EVERYTHING):
        raise AcesError(f"Nothing was judged, since in a worker {failure.detail}.")
    reach = Reach(engine, suite, tests.reader, set(new))

    def on_all_tests() -> Trials:
        whole = survey(engine, statements_of=suite.statements_of)
        return prepare_trials(engine, settings, whole, Tests(whole, tests.version), new)

    wider = functools.cache(on_all_tests) if suite.is_narrow else None
    return Trials(engine, suite, reach, Budget(settings.budget), wider)


def look_for_gaps(
    engine: Engine,
    settings: Settings,
    wanted: Sequence[Scope],
    tests: Tests,
    trials: Trials,
    result: Result,
    changed: ChangedTests | None = None,
    author: Author | None = None,
) -> None:
    """Add a gap for the most telling mutants that survive in the wanted lines.

    With ``changed``, also add what the code now does differently where no test shows it.
    """
    functions = {function for scope in wanted for function in scope.functions}
    result.notes += trials.reach.notes(functions, [scope.source.name for scope in wanted])
    scopes.check_reachable(engine, wanted, tests.report)
    if broken := list(tests.report.broken):
        why = f"the tests in {some(broken)} might catch them but cannot be collected"
        result.notes.append(Omission(f"No mutants were tried, since {why}."))
        return
    most = None
    if settings.budget is None and not settings.mutate:
        lines = sum(len(scope.lines) for scope in wanted)
        most = min(_LEAST_MUTANTS + _MUTANTS_FOR_A_LINE * lines, _MOST_MUTANTS)
    unnoticed, behaviour = try_mutants(engine, wanted, trials, most), None
    if changed and result.change:
        paths = [scope.source.name for scope in wanted]
        behaviour = Behaviour(changed, result.change.since, paths, trials, unnoticed.mutants)

    engine.stage("looking for tests that tell the versions apart")
    found = Witnessing(engine, tests, trials, behaviour, may_vary=settings.may_probe)
    # The search has an allowance of its own, so a spent budget still leaves it.
    budget = Budget(_half(settings, at_least=5))
    found.run(unnoticed.mutants, budget, author, is_limited=most is not None)
    changes = list(behaviour.findings(found.of_changes, found.of_mutants)) if behaviour else []
    gaps = Gaps(trials, found.of_mutants, behaviour)
    shown = gaps.findings(engine, unnoticed, [finding.place for finding in changes])
    result.findings += [*changes, *shown.values()]
    result.survivors += gaps.survivors(unnoticed, shown)
    result.mutants = trials.counts
    if result.change:
        alike = ((t, i) for t, i in found.of_changes.items() if i.agreeing and not i.contrasts)
        result.change.alike = {target.id: inquiry.agreeing for target, inquiry in alike}
    if not (trials.counts.left or trials.counts.unclear):
        result.examined.update(functions)


def _half(settings: Settings, at_least: float = 0) -> float | None:
    return None if settings.budget is None else max(settings.budget / 2, at_least)
