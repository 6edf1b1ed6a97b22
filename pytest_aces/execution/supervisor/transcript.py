"""Read a worker's events into a report, as they arrive. This is where secrets are masked."""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.execution.report import (
    EVERYTHING,
    Observations,
    Place,
    Refused,
    Report,
    StateChange,
)
from pytest_aces.execution.secrets import Secrets
from pytest_aces.execution.worker.outcomes import SQLITE_REFUSAL, read_cell


class Transcript:
    """An event belongs to the step that the worker is at, whichever process sent it."""

    def __init__(
        self, path: Path, secrets: Secrets, secrets_of: Callable[[str], list[str]]
    ) -> None:
        """``secrets`` grows by what the tests load. ``secrets_of`` gives those in a file."""
        self.report = Report()
        self.secrets, self._secrets_of = secrets, secrets_of
        self._masked_ids: dict[str, str] = {}
        #: The test that is running, or else the file that is being imported.
        self.subject = EVERYTHING
        self.has_begun = self.has_collected = self.is_testing = self.is_done = False
        self.has_escaped = False
        #: How a test stopped pytest, if one did.
        self.last_words = ""
        #: Goes up whenever the clock should start again.
        self.steps = 0
        self._path, self._position = path, 0
        self._is_frozen = False
        #: The shared fixtures that are being set up, and what was seen of each that has been.
        self.fixtures: list[str] = []
        self._by_fixture: dict[str, tuple[Observations, set[str]]] = {}
        #: A refusal that a library met by itself. It counts only if the step fails.
        self._doubtful: Refused | None = None
        #: The last SQLite database that was opened and may not be written.
        self._database: Refused | None = None
        #: The turn that is running, and the last that has ended.
        self._turn, self._ended = Report(), Report()

    def freeze(self) -> None:
        """Read no further: a test that ends as it is stopped must not get the next one blamed."""
        self._is_frozen = True

    def catch_up(self) -> None:
        if self._is_frozen:
            return
        with open(self._path, "rb") as file:
            file.seek(self._position)
            whole, newline, _ = file.read().rpartition(b"\n")
        self._position += len(whole + newline)
        for line in whole.decode(errors="replace").split():
            # A candidate can write rubbish to any descriptor.
            with contextlib.suppress(ValueError, TypeError, LookupError, EOFError):
                self._take(self._masked(marshal.loads(bytes.fromhex(line))))

    def note_failure_to_start(self, words: str) -> None:
        """Blame what was last refused, if anything, since pytest ended with these words."""
        if refused := self._explained(words) or self._doubtful:
            seen = self._seen("*")[0]
            seen.refused = seen.refused or refused

    def _masked(self, event: tuple[Any, ...]) -> tuple[Any, ...]:
        secrets, ids = self.secrets, self._masked_ids
        match event:
            case "variable", name, value:
                secrets.add_variables({name: value})
            case "input", name, _ if name.startswith(("file:", "code:")):
                secrets.add(self._secrets_of(name.partition(":")[2]))
            case "tests", places, seconds if secrets.values:
                ids.update(secrets.mask_ids(test for test, *_ in places))
                # Of a place, only the parameters come from the tests' values.
                places = [(ids.get(p[0], p[0]), *p[1:5], *secrets.mask_all(p[5:])) for p in places]
                return "tests", places, seconds
            case "start", test:
                return "start", ids.get(test, test)
            case "cell" | "uncollected" as kind, subject, (outcome, *fields), fixtures:
                return (
                    kind,
                    ids.get(subject, subject),
                    (outcome, *secrets.mask_all(fields)),
                    fixtures,
                )
            case "calls", calls:
                # An input that holds a secret cannot be replayed without it, so it is left out.
                calls = [call for call in calls if secrets.mask(call["input"]) == call["input"]]
                return "calls", secrets.mask_all(calls)
            case "refused", (setting, *rest), culprit:
                return "refused", (setting, *secrets.mask_all(rest)), culprit
            case "explanation" | "stopped" | "values" | "sighting" as kind, content:
                return kind, secrets.mask_all(content)
        return event

    def _explained(self, error: str) -> Refused | None:
        """Return the database behind an error of SQLite's, which names no file."""
        return self._database if SQLITE_REFUSAL.search(error) else None

    def _take(self, event: tuple[Any, ...]) -> None:
        report, conditions = self.report, self.report.conditions
        match event:
            case "escaped" | "refused" | "wants", *_ if self.is_done:
                pass  # A plugin writes its report.
            case "start", test:
                self._step(test, is_testing=True)
            case "cell" | "uncollected" as kind, subject, fields, fixtures:
                cell = read_cell(fields)
                (report.cells if kind == "cell" else report.uncollected)[subject] = cell
                self._turn.cells.update({subject: cell} if kind == "cell" else {})
                self._finish(subject, fixtures, has_passed=cell.outcome is Outcome.PASSED)
            case "input", name, is_shared:
                self._take_input(name, is_shared=is_shared)
            case "ran" | "ran unseen" | "ran in a child" as kind, keys:
                keys = set(map(sys.intern, keys))
                statements = {key for key in keys if key.rpartition(":")[2].isdigit()}
                for seen in self._seen("*" if kind == "ran unseen" else ""):
                    seen.elsewhere |= keys - statements if self.fixtures or kind != "ran" else set()
                    seen.functions |= keys - statements
                    seen.statements |= statements
            case "mark", word:
                in_turn = self._turn.observations.setdefault(self.subject, Observations())
                for seen in (*self._seen(), in_turn):
                    seen.marks += [] if word in seen.marks else [word]
            case "collecting", name:
                self._step(name, is_testing=False)
                report.files += [name] if name and name not in report.files[-1:] else []
            case "tests", places, seconds:
                report.tests = {test: Place(*place) for test, *place in places}
                self.has_collected, conditions.start_seconds = True, seconds
                self._step(EVERYTHING, is_testing=False)
            case "fixture", name:
                self.fixtures.append(name)
                self._by_fixture[name] = Observations(), set()
            case "fixture ready", seconds:
                self.fixtures.pop()
                self.steps += 1  # The test's own time starts now.
                conditions.fixture_seconds += seconds
            case "refused", ("", error), None:
                self._doubtful = self._explained(error) or self._doubtful or Refused("", error)
            case "refused", fields, None:
                self._doubtful = self._doubtful or Refused(*fields)
            case "refused", fields, culprit:
                for seen in self._seen(culprit):
                    seen.refused = seen.refused or Refused(*fields)
            case "database", fields:
                self._database = Refused(*fields)
            case "wants", kind, subject, culprit:
                for seen in self._seen(culprit):
                    seen.wants.add((kind, subject))
            case "stand-in", name, culprit:
                for seen in self._seen(culprit):
                    seen.stand_ins.add(name)
            case "escaped", culprit:
                self.has_escaped = True
                for seen in self._seen(culprit):
                    seen.escaped = True
            case "read", name:
                report.used.add(name)
                for seen in self._seen():
                    seen.read.add(name)
            case "imported", name:
                report.imported.add(name)
                if self.is_testing:  # Later tests get the module without running it.
                    self._seen()[0].changes.add(StateChange(name, "cache"))
            case "changes", changes:
                self._seen()[0].changes.update(StateChange(*change) for change in changes)
            case "calls", calls:
                self._seen()[0].calls = calls
            case "explanation", text:
                self._seen()[0].explanation = text
            case _:
                self._take_about_job(event)

    def _take_about_job(self, event: tuple[Any, ...]) -> None:
        report, conditions = self.report, self.report.conditions
        match event:
            case "used", name:
                report.used.add(name)
            case "copied", name:
                report.copied.add(name)
            case "early", name:
                report.early.add(name)
            case ("shared",):
                report.is_shared = True
            case "protections", names:
                conditions.protections, self.has_begun = names, True
                self.steps += 1
            case "modules", names, sets_variables, loaded:
                conditions.modules, conditions.sets_variables = names, sets_variables
                conditions.loaded = loaded
            case "recorded", module, path:
                report.recorded_module = module, path
            case "values", values:
                report.values = values
            case "sighting", (number, content):
                self._turn.sightings.setdefault(number, content)
            case ("turn ends",):
                self._turn, self._ended = Report(), self._turn
                for test in self._ended.cells:
                    seen = self._ended.observations.setdefault(test, Observations())
                    seen.refused = report.seen(test).refused
                    around = report.around(test, NodeId.parse(test).path)
                    seen.stand_ins = set().union(*(one.stand_ins for one in around))
            case ("turn counts",):
                report.turns.append(self._ended)
                self._turn = Report()
            case "stopped", words:
                self.last_words = words
            case ("done",):
                self.is_done = True
                self._step(EVERYTHING, is_testing=False)

    def _step(self, subject: str, *, is_testing: bool) -> None:
        self.subject, self.is_testing, self._doubtful = subject, is_testing, None
        self.steps += 1

    def _seen(self, culprit: str = "") -> list[Observations]:
        """Return where to note something that ``Journal.culprit`` did.

        A module's import affects all.
        """
        is_local = culprit in ("", self.subject)
        subject = self.subject if is_local else EVERYTHING
        if subject not in self.report.observations:
            self.report.observations[subject] = Observations()
        return [self.report.observations[subject], *(self._by_fixture[f][0] for f in self.fixtures)]

    def _take_input(self, name: str, *, is_shared: bool) -> None:
        is_local = not is_shared or name == f"file:{self.subject}"
        self.report.inputs.setdefault(self.subject if is_local else EVERYTHING, set()).add(name)
        kind, _, path = name.partition(":")
        if kind == "file" and not (is_shared or os.path.isabs(path)):
            for seen in self._seen():
                seen.files.add(path)
        for fixture in self.fixtures:
            self._by_fixture[fixture][1].add(name)

    def _finish(self, subject: str, fixtures: list[str], *, has_passed: bool) -> None:
        """End a step. A test takes on what was seen of the shared fixtures that it uses."""
        observations = self.report.observations
        for seen, inputs in (self._by_fixture[f] for f in fixtures if f in self._by_fixture):
            observations.setdefault(subject, Observations()).add(seen)
            self.report.inputs.setdefault(subject, set()).update(inputs)
        if self._doubtful and has_passed:
            self.report.tolerated.add(self._doubtful.subject)
        elif self._doubtful:
            seen = observations.setdefault(subject, Observations())
            seen.refused = seen.refused or self._doubtful._replace(is_certain=False)
