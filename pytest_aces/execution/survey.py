"""Run the user's suite once, traced, to learn which test reaches which function.

What is learnt is kept for each test file. After an edit, only the files that it can affect run
again: those that were edited, that read an edited file, or that ran an edited function.
"""

from __future__ import annotations

import dataclasses
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import PurePosixPath

from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.node_id import NodeId, match_ids
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.target import Target
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.job import Job
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.placement import narrowed, note, opened
from pytest_aces.execution.report import EVERYTHING, Refused, Report
from pytest_aces.execution.selection import Suite
from pytest_aces.execution.tripwires import with_tripwires

BEHAVES_DIFFERENTLY = "your tests behave differently after a fork"


def survey(
    engine: Engine,
    raising: Sequence[tuple[Source, Target]] = (),
    statements_of: Collection[str] = (),
) -> Report:
    """Run all of the user's tests on the code on disk, with tripwires in any ``raising`` targets.

    ``statements_of`` has the functions of which each statement is to be noted.
    """
    report = _refreshed(engine, raising, frozenset(statements_of))
    has_failed = EVERYTHING in report.uncollected and not report.seen(EVERYTHING).tripped
    if has_failed and engine.path(report.conditions) == "fast":
        engine.why_fresh = BEHAVES_DIFFERENTLY
        report = _refreshed(engine, raising, frozenset(statements_of))
        if EVERYTHING in report.uncollected:
            engine.why_fresh, report.conditions.why_fresh = None, None
    report.statements_of = frozenset(statements_of)
    engine.pace.learn(report)
    engine.placement.learn(report)
    return report


def survey_some(
    engine: Engine, tests: Sequence[str], statements_of: Collection[str]
) -> Report | None:
    """Run only these tests. Return None if they do not do without the others what they did.

    The rest of their files is collected too, and has its cells from the user's run.
    """
    files = sorted({NodeId.parse(test).path for test in tests})
    job = Job(Suite(files), only=sorted(tests), exact=False, trace=True, identify=True)
    job = dataclasses.replace(job, statements_of=sorted(statements_of))
    report = engine.run(dataclasses.replace(job, limits=engine.pace.patient()), real=True)
    is_whole = report.cells.keys() >= set(tests) and report.tests.keys() <= engine.plain.keys()
    if not is_whole or report.broken or _passing_only_for_the_user(engine, report):
        return None
    report.cells = {test: report.cells.get(test, engine.plain[test]) for test in report.tests}
    report.statements_of, report.is_narrow = frozenset(statements_of), True
    engine.pace.learn(report)
    engine.placement.learn(report)
    return report


def upset_by_look_ups(engine: Engine) -> dict[str, Cell]:
    """Return the cells of the user's failing tests that pass if nothing is compiled into code."""
    tests = [t for t, cell in engine.plain.items() if cell.outcome.is_failure and "::" in t]
    cells: dict[str, Cell] = {}
    # One that passes with the look-ups too is flaky, or needs other tests before it.
    for trace in (False, True):
        if tests:
            files = sorted({NodeId.parse(test).path for test in tests})
            job = Job(Suite(files), only=tests, exact=False, trace=trace)
            found = engine.run(job, real=True).cells
            cells = cells or found
            tests = [
                t for t in tests if t in found and (found[t].outcome is Outcome.PASSED) != trace
            ]
    return {test: cells[test] for test in tests}


def expected_outcomes(
    engine: Engine, suite: Report, or_else: Outcome | None = None
) -> dict[str, Outcome]:
    """Return what each test gave in the user's own run, or else in the survey."""
    renamed = match_ids(suite.tests, engine.plain)
    plain = {test: engine.plain.get(renamed.get(test, test)) for test in suite.cells}
    return {
        test: cell.outcome if cell else or_else or suite.cells[test].outcome
        for test, cell in plain.items()
    }


def _refreshed(
    engine: Engine, raising: Sequence[tuple[Source, Target]], detailed: frozenset[str]
) -> Report:
    cache, job = engine.cache, Job(Suite(), trace=True, identify=not raising, exact=False)
    # Not by the overlay, which changes with any edit to a target's file.
    key = f"{engine.key(job, real=not raising)} {sorted(target.id for _, target in raising)}"
    old = cache.get(key, stale=True) or Report()
    parts = {file: part for file in old.files if (part := cache.get(f"{key} {file}"))}
    parts = {file: part for file, part in parts.items() if _has_details(part, detailed)}
    if len(parts) == len(old.files) and _has_details(old, detailed) and cache.get(key):
        return _joined(old, parts)

    # What other files may rely on must happen again.
    skip = [file for file, part in parts.items() if not _prepares_others(part)]
    started = time.time_ns()
    job = dataclasses.replace(
        job,
        overlay=with_tripwires(raising),
        skip=skip,
        statements_of=sorted(detailed),
        limits=engine.pace.patient(),
    )
    report = engine.execute(job) if raising else _as_in_the_users_run(engine, job)
    new, inputs = _split(report)
    for part in (report, *new.values()):
        part.statements_of = detailed
    if skip:
        report.imported |= old.imported
        report.tolerated |= old.tolerated
        report.conditions.grants |= old.conditions.grants
        report.conditions.modules += set(old.conditions.modules) - set(report.conditions.modules)
        report.conditions.loaded = max(report.conditions.loaded, old.conditions.loaded)
    common = [cache.stamp(inputs[EVERYTHING], started), cache.stamp_once(report.warm_inputs)]
    for file, part in new.items():
        if part.tests or file not in skip:
            parts[file] = part
            own = inputs[file] | set(_test_files_named_in(engine, file, report.files))
            cache.put(f"{key} {file}", part, [*common, cache.stamp(own, started)])
    listings = {name for name in report.inputs.get(EVERYTHING, ()) if name.startswith("tests:")}
    report.inputs, report.warm_inputs = {}, frozenset()
    cache.put(key, report, [*common, cache.stamp(listings, started)])
    report.is_new = True
    return _joined(report, parts)


def _as_in_the_users_run(engine: Engine, job: Job) -> Report:
    """Run the job, and then by other means the tests that pass only for the user.

    C code may be refused something without our seeing what, and may choke on the look-ups.
    """
    report = engine.execute(job, real=True)
    attempts = [dataclasses.replace(job, in_copy=True, by_lines=True)]
    attempts += [opened(attempts[0])] if engine.is_real(True) else []
    for attempt in attempts:
        if not (failing := _passing_only_for_the_user(engine, report)):
            break
        part = narrowed(attempt, report, failing)
        later = engine.execute(part or attempt, real=True)
        still = _passing_only_for_the_user(engine, later)
        if not (mended := [s for s in failing if s not in still] if later.tests else []):
            continue
        note(later, mended, was_moved=True, needs_lines=True)
        for subject in mended if attempt.is_open else ():
            path = NodeId.parse(subject).path
            error = Refused("", (report.cell(subject, path) or Cell(Outcome.ERROR)).detail)
            note(later, [subject], lacked=report.stand_in(subject, path) or error)
        if part:
            report.supersede(later)
        else:
            report = later
    return report


def _passing_only_for_the_user(engine: Engine, report: Report) -> list[str]:
    """Return the tests, and the files that could not be collected. Another machine is no help."""
    renamed = match_ids(report.tests, engine.plain)
    passing = {test for test, cell in engine.plain.items() if cell.outcome is Outcome.PASSED}
    paths = {NodeId.parse(test).path for test in passing}
    found = {report.subject("", path) for path in paths if report.cell("", path)}
    found.update(
        test
        for test, cell in report.cells.items()
        if cell.outcome not in (Outcome.PASSED, Outcome.TIMEOUT)
        if renamed.get(test, test) in passing
    )
    refusals = {subject: report.seen(subject).refused for subject in sorted(found)}
    return [subject for subject, refused in refusals.items() if not (refused and refused.is_remote)]


def _has_details(part: Report, detailed: frozenset[str]) -> bool:
    missing = detailed - part.statements_of
    return all(missing.isdisjoint(seen.functions) for seen in part.observations.values())


def _prepares_others(part: Report) -> bool:
    changes = (change for seen in part.observations.values() for change in seen.changes)
    return any(change.scope == "everywhere" for change in changes)


def _split(report: Report) -> tuple[dict[str, Report], dict[str, set[str]]]:
    """Move each file's part out of the report. Return the parts, and what each depends on."""
    parts = {file: Report() for file in report.files}
    inputs: dict[str, set[str]] = {file: {f"file:{file}"} for file in report.files}
    inputs[EVERYTHING] = set()

    def file_of(subject: str) -> str:
        path = place.path if (place := report.tests.get(subject)) else NodeId.parse(subject).path
        return path if path in parts else EVERYTHING

    for subject in report.inputs.keys() | report.observations.keys():
        seen, file = report.seen(subject), file_of(subject)
        names = {name for name in report.inputs.get(subject, ()) if not name.startswith("tests:")}
        names.update(f"function:{function}" for function in seen.functions)
        # Other files get the result of an import, of a cache and of shared state without a trace.
        is_shared = any(change.scope != "file" for change in seen.changes)
        if is_shared or subject not in report.tests:
            own = set() if any(c.scope == "everywhere" for c in seen.changes) else {f"file:{file}"}
            inputs[EVERYTHING] |= names - own
        inputs[file] |= names
    for name in ("observations", "cells", "uncollected", "tests"):
        whole = getattr(report, name)
        for subject, file in [(subject, file_of(subject)) for subject in whole]:
            if file != EVERYTHING:
                getattr(parts[file], name)[subject] = whole.pop(subject)
    return parts, inputs


def _joined(common: Report, parts: dict[str, Report]) -> Report:
    for file in list(common.files):
        common.extend(parts[file])
    return common


def _test_files_named_in(engine: Engine, file: str, files: list[str]) -> Iterator[str]:
    """Yield the test files that it may import. That leaves no trace if they were collected."""
    try:
        words = set(re.findall(rb"\w+", (engine.root / file).read_bytes()))
    except OSError:
        return
    yield from (f"file:{name}" for name in files if PurePosixPath(name).stem.encode() in words)
