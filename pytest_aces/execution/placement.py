"""Run each job with the least that it needs, and again with more where that was too little.

Every job starts contained, and in the project itself if its overlay allows. It runs again in a
private copy, or with a grant, if it turns out to need that. Only a job on a real version of the
project goes on to get the rights of the user's own run. So we learn which tests made-up code
cannot run, without any of it having been let out.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Collection

from pytest_aces.core.node_id import NodeId
from pytest_aces.execution.job import Job
from pytest_aces.execution.report import EVERYTHING, Observations, Refused, Report
from pytest_aces.execution.selection import Suite


class Placement:
    """Any thread may call these. What is learnt only spares later jobs their first attempts."""

    def __init__(self, run: Callable[[Job], Report]) -> None:
        self._run = run
        self._grants: frozenset[tuple[str, str]] = frozenset()
        #: By test, by file or for ``EVERYTHING``.
        self._moved: frozenset[str] = frozenset()
        self._by_lines: frozenset[str] = frozenset()
        self._lacked: dict[str, Refused] = {}

    def learn(self, survey: Report) -> None:
        """Take note of what the user's tests needed."""
        seen = survey.observations
        self._grants |= survey.conditions.grants
        self._moved |= {subject for subject in seen if seen[subject].was_moved}
        # Then a fixture of theirs is the cause, and tests that we have yet to meet will use it too.
        if len(self._moved.intersection(survey.tests)) > len(survey.tests) / 2:
            self._moved |= {EVERYTHING}
        self._by_lines |= {subject for subject in seen if seen[subject].needs_lines}
        self._lacked = self._lacked | {s: why for s in seen if (why := seen[s].lacked)}

    def run(self, job: Job, *, is_real: bool) -> Report:
        moved, by_lines = _among(self._moved, job), _among(self._by_lines, job)
        lacked = {s: self._lacked[s] for s in _among(self._lacked, job)} if is_real else {}
        job = dataclasses.replace(
            job,
            grants=self._grants,
            in_copy=job.in_copy or bool(moved),
            by_lines=job.by_lines or bool(by_lines),
        )
        report = self._settled(opened(job) if lacked else job, is_real)
        note(report, moved, was_moved=True)
        note(report, by_lines, needs_lines=True)
        for subject, refused in lacked.items():
            note(report, [subject], lacked=refused)
        return report

    def _settled(self, job: Job, is_real: bool) -> Report:
        report = self._run(job)
        seen = report.observations
        moving = [] if job.in_copy else [s for s in seen if _must_move(job, s, seen[s])]
        wanting = [subject for subject in seen if seen[subject].wants] if job.may_ask else []
        lacked = _lacked(job, report) if is_real and not job.is_open else {}
        if moving or wanting:
            wants = {want for subject in wanting for want in seen[subject].wants}
            self._grants |= wants
            job = dataclasses.replace(
                job,
                in_copy=job.in_copy or bool(moving),
                grants=job.grants | wants,
                may_ask=job.may_ask - bool(wants),
            )
            subjects, lacked = [*moving, *wanting, *lacked], {}
        elif lacked:
            job, subjects = opened(job), list(lacked)
        else:
            return report

        part = narrowed(job, report, subjects)
        later = self._settled(part or job, is_real)
        note(later, moving, was_moved=True)
        for subject, refused in lacked.items():
            note(later, [subject], lacked=refused)
        if not part:
            return later
        report.supersede(later)
        return report


def opened(job: Job) -> Job:
    """Return the job with the rights of the user's run. Its writes to the project stay private."""
    # A warm process may have handed a stand-in to a library already.
    return dataclasses.replace(job, is_open=True, in_copy=True, fresh=True)


def narrowed(job: Job, report: Report, subjects: Collection[str]) -> Job | None:
    """Return a job of only these tests, or None if all of it has to run again."""
    is_one_piece = job.exact or job.stop_at_failure or job.turns
    if is_one_piece or not report.cells.keys() >= set(subjects):
        return None
    files = sorted({report.tests[test].path for test in subjects})
    tests = Suite(files, job.tests.is_forced) if isinstance(job.tests, Suite) else job.tests
    return dataclasses.replace(job, tests=tests, only=list(subjects), known=list(report.tests))


def note(report: Report, subjects: Collection[str], **fields: object) -> None:
    for subject in subjects:
        vars(report.observations.setdefault(subject, Observations())).update(fields)


def _must_move(job: Job, subject: str, seen: Observations) -> bool:
    # A test that reached a tripwire has nothing more to tell.
    has_escaped = seen.escaped and (job.exact or subject == EVERYTHING or not seen.tripped)
    # What the kernel refused C code may have been a write into the project.
    return has_escaped or bool(seen.refused and not seen.refused.setting)


def _lacked(job: Job, report: Report) -> dict[str, Refused]:
    """Return what was refused that the user's own run would get."""
    found = {s: seen.refused for s, seen in report.observations.items() if seen.refused}
    # For the code on disk, the survey can tell whether a stand-in was what made a test fail.
    for subject in (*report.cells, *report.broken) if job.overlay.files else ():
        if refused := report.stand_in(subject, NodeId.parse(subject).path):
            found.setdefault(subject, refused)
    return {subject: refused for subject, refused in found.items() if not refused.is_remote}


def _among(subjects: Collection[str], job: Job) -> list[str]:
    """Return those that bear on the job. One on the whole suite finds its own tests out."""
    files = (job.tests.files or ()) if isinstance(job.tests, Suite) else ()
    only = set(job.only or ()) if subjects else set()
    return [
        subject
        for subject in subjects
        if subject == EVERYTHING or subject in files or subject in only
        or (job.only is None and NodeId.parse(subject).path in files)
    ]  # fmt: skip
