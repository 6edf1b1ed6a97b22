"""``pytest --aces``: let the user's tests run as usual, then judge, report and set the status."""

from __future__ import annotations

import dataclasses
import os
from collections import defaultdict
from collections.abc import Generator

import pytest

from pytest_aces import flags, hooks
from pytest_aces.errors import AcesError
from pytest_aces.execution.transcript import read_cell
from pytest_aces.execution.worker.cells import Fold
from pytest_aces.gate import reasons_to_fail
from pytest_aces.judging import judge_pools, open_pools
from pytest_aces.progress import Progress
from pytest_aces.reports import publishing, terminal
from pytest_aces.reports.findings import findings_of
from pytest_aces.reports.text import count
from pytest_aces.result import Result
from pytest_aces.review.baseline import baseline_path, read_baseline, write_baseline


class AcesSession:
    def __init__(self, config: pytest.Config) -> None:
        self._config = config
        with flags.as_usage_error():
            self._settings = flags.settings_of(config)
            self._pools, self._problems = open_pools(config.rootpath, self._settings)
            self._baseline_path = baseline_path(config.rootpath, self._settings)
            is_needed = bool(self._settings.baseline) and not config.option.aces_update_baseline
            self._baseline = read_baseline(self._baseline_path, must_exist=is_needed)
        self._folds: dict[str, Fold] = defaultdict(lambda: Fold("", trusted=True, explain=False))
        self._seconds: dict[str, float] = defaultdict(float)
        self._result: Result | None = None
        self._gate_reasons: list[str] = []
        self._was_interrupted = False

    def pytest_sessionstart(self) -> None:
        with flags.as_usage_error():
            self._method = hooks.find_method(self._settings.method, self._config.pluginmanager)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._folds[report.nodeid].add(report)
        self._seconds[report.nodeid] += report.duration

    @pytest.hookimpl(wrapper=True, trylast=True)
    def pytest_sessionfinish(self, session: pytest.Session) -> Generator[None]:
        # After the other plugins, so that the user's fixtures have let go of what they hold.
        outcome = yield
        is_broken = session.exitstatus in (
            pytest.ExitCode.INTERNAL_ERROR,
            pytest.ExitCode.USAGE_ERROR,
        )
        is_dry = any(self._config.getoption(n) for n in ("collectonly", "setuponly", "setupplan"))
        if not (is_dry or is_broken or self._was_interrupted):
            self._judge(session)
        return outcome

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest stops itself with a subclass, as after errors in collection.
        self._was_interrupted = excinfo.type is KeyboardInterrupt or excinfo.errisinstance(
            pytest.exit.Exception
        )

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._result:
            screen = terminal.Screen(terminalreporter.write_line, terminalreporter.write_sep)
            terminal.show_result(
                screen,
                self._result,
                self._config.rootpath,
                verbose=self._config.option.verbose > 0,
                gate=self._gate_reasons,
            )
            for line in publishing.github_commands(
                self._result, self._settings, self._config.rootpath
            ):
                terminalreporter.write_line(line)

    def _judge(self, session: pytest.Session) -> None:
        config, settings = self._config, self._settings
        plain = {
            test: read_cell(fold.cell(self._seconds[test])) for test, fold in self._folds.items()
        }
        invocation = dataclasses.replace(flags.invocation_of(config), plain=plain)
        progress = self._progress()
        try:
            result = judge_pools(
                self._pools, invocation, settings, self._method, config.pluginmanager, progress
            )
        except KeyboardInterrupt:
            self._result = Result(problems=["Judging was interrupted."])
            session.exitstatus = pytest.ExitCode.INTERRUPTED
            return
        except AcesError as error:
            result = Result(problems=[str(error)])
        finally:
            progress.close()
        result.problems[:0] = self._problems
        self._result = result
        unwritten = self._apply_baseline(result)
        gate = reasons_to_fail(result, settings.failing_verdicts)
        unwritten += publishing.publish(result, gate, settings, config)
        result.problems += unwritten

        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and result.targets:
            session.exitstatus = pytest.ExitCode.OK
        self._gate_reasons = gate
        if (gate or unwritten) and session.exitstatus in (0, 5):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED

    def _apply_baseline(self, result: Result) -> list[str]:
        """Mark the accepted findings. Return why the baseline was not updated, if so."""
        findings = findings_of(result, self._settings.failing_verdicts)
        if self._config.option.aces_update_baseline:
            self._baseline.update(result, findings, self._config.rootpath)
            try:
                write_baseline(self._baseline_path, self._baseline)
            except AcesError as error:
                return [str(error)]
        self._baseline.mark(result)
        accepted = sum(finding.test.accepted is not None for finding in findings)
        if accepted or self._config.option.aces_update_baseline:
            name = os.path.relpath(self._baseline_path, self._config.rootpath)
            result.notes.append(f"The baseline {name} accepts {count(accepted, 'finding')}.")
        return []

    def _progress(self) -> Progress:
        reporter = self._config.pluginmanager.get_plugin("terminalreporter")
        if not (reporter and reporter.isatty and self._pools):
            return Progress()
        reporter.write("\n")
        return Progress(lambda text: reporter.write(text, flush=True))
