"""``pytest --aces``: let the user's tests run as usual, then judge, report and set the status."""

from __future__ import annotations

import contextlib
import dataclasses
import gc
import os
import sys
from collections import defaultdict
from collections.abc import Generator, Iterator
from pathlib import Path

import pytest

from pytest_aces.check import terms
from pytest_aces.compare.patches import locate
from pytest_aces.core.errors import AcesError
from pytest_aces.core.gate import findings_of, reasons_to_fail
from pytest_aces.core.progress import Progress
from pytest_aces.core.result import Result
from pytest_aces.core.settings import Settings
from pytest_aces.core.storage.baseline import baseline_path, editing_baseline, read_baseline
from pytest_aces.core.storage.files import write_atomically
from pytest_aces.core.wording import count
from pytest_aces.execution.invocation import Invocation, Scouted
from pytest_aces.execution.monitor.own_imports import OwnImports
from pytest_aces.execution.monitor.unpatched import time
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.worker.outcomes import Fold, read_cell
from pytest_aces.plugin import flags
from pytest_aces.plugin.saving import save_findings
from pytest_aces.pool import hooks
from pytest_aces.pool.choice import open_pools
from pytest_aces.reports import publishing, terminal
from pytest_aces.reports.screen import Screen

_BLAS_THREADS = "OPENBLAS_NUM_THREADS"


class AcesSession:
    def __init__(self, config: pytest.Config, beginning: flags.Beginning) -> None:
        self._config, self._invocation = config, flags.invocation_of(config, beginning)
        with flags.as_usage_error():
            self._settings, self._ignored, self._updates_baseline = flags.terms_of(config)
            self._pools, self._problems = open_pools(config.rootpath, self._settings)
            locate(config.rootpath, self._invocation.cwd, self._settings.patch)
            self._baseline_path = baseline_path(config.rootpath, self._settings)
            is_needed = bool(self._settings.baseline) and not self._updates_baseline
            self._baseline = read_baseline(self._baseline_path, must_exist=is_needed)
        self._folds: dict[str, Fold] = defaultdict(lambda: Fold("", trusted=True, explain=False))
        self._seconds: dict[str, float] = defaultdict(float)
        self._retried: set[str] = set()
        self._started = time.monotonic()
        self._result: Result | None = None
        self._was_interrupted = False
        # The scout went by the flag, which may have been one that does not count.
        self._scouted = Scouted() if config.option.aces_since == self._settings.since else None

    def pytest_sessionstart(self) -> None:
        if self._config.option.aces_quiet:
            _quieten(self._config)
        # A slip is named at once. The default is left until later, since it imports numpy.
        if self._settings.method != Settings.method:
            with flags.as_usage_error(), OwnImports():
                hooks.find_method(self._settings.method, self._config.pluginmanager)

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        self._folds[report.nodeid].add(report)
        self._retried.update([report.nodeid] if str(report.outcome) == "rerun" else [])
        self._scouted = self._scouted and self._scouted.with_report(report)
        # pytest's own figure is years out when a fixture freezes the clock.
        self._seconds[report.nodeid] += min(
            max(report.duration, 0), time.monotonic() - self._started
        )

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self._folds[report.nodeid].add(report)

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
            with OwnImports(), _less_overhead():
                self._judge(session)
        return outcome

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        # pytest stops itself with a subclass, as after errors in collection.
        self._was_interrupted = excinfo.type is KeyboardInterrupt or excinfo.errisinstance(
            pytest.exit.Exception
        )

    def pytest_terminal_summary(self, terminalreporter: pytest.TerminalReporter) -> None:
        if self._result:
            screen = Screen(terminalreporter.write_line, terminalreporter.write_sep)
            terminal.show_result(
                screen,
                self._result,
                self._config.rootpath,
                verbose=self._config.option.verbose > 0,
                is_agent=self._config.option.aces_quiet,
            )
            for line in publishing.github_commands(
                self._result, self._settings, self._config.rootpath
            ):
                terminalreporter.write_line(line)

    def _judge(self, session: pytest.Session) -> None:
        config, settings = self._config, self._settings
        plain = {
            test: read_cell(fold.fields(self._seconds[test])) for test, fold in self._folds.items()
        }
        failed = sum(cell.outcome.is_failure for cell in plain.values())
        has_scout = config.pluginmanager.has_plugin("aces-scout")
        invocation = dataclasses.replace(
            self._invocation,
            plain=plain,
            retried={test for test in self._retried if not plain[test].outcome.is_failure},
            has_look_ups=has_scout,
            scouted=self._scouted,
        )
        has_failed = False
        try:
            result = self._run_workflow(invocation)
        except KeyboardInterrupt:
            session.exitstatus = pytest.ExitCode.INTERRUPTED
            self._result = Result(problems=["Judging was interrupted."], status=session.exitstatus)
            return
        except AcesError as error:
            result, has_failed = Result(problems=[str(error)]), True
        result.problems[:0] = self._problems
        result.failing = {test: c.detail for test, c in plain.items() if c.outcome.is_failure}
        # Every failure was the scout's doing, and none cut the run short.
        if 0 < failed == session.testsfailed and not (result.failing or session.shouldfail):
            session.exitstatus = pytest.ExitCode.OK
        if result.failing or result.texts:
            self._mask(result)
        self._result = result
        unwritten = self._apply_baseline(result)
        with contextlib.suppress(AcesError):  # A note has said that results cannot be saved.
            # A patch's findings are about files that are not on disk.
            if not (settings.patch or has_failed):
                seconds, named = time.monotonic() - self._started, bool(config.option.aces_target)
                save_findings(config.rootpath, result, settings, seconds=seconds, is_narrowed=named)
        gate = reasons_to_fail(result, settings.failing_kinds)
        result.problems += unwritten

        if session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED and (
            result.targets or result.change
        ):
            session.exitstatus = pytest.ExitCode.OK
        # A hook that the change brings may have set the status.
        is_red = bool(gate or unwritten or has_failed or (result.change and result.failing))
        if is_red and session.exitstatus in (0, 5):
            session.exitstatus = pytest.ExitCode.TESTS_FAILED
        result.fail_on, result.status = settings.failing_kinds, int(session.exitstatus)
        if not publishing.publish(result, settings, config.rootpath, config):
            is_red, session.exitstatus = True, result.status
        if config.option.aces_status:
            write_atomically(Path(config.option.aces_status), b"1" if is_red else b"0")

    def _mask(self, result: Result) -> None:
        """Mask what came from the user's own run or from disk, and so through no worker."""
        secrets = ProjectFiles(self._config.rootpath).known_secrets(self._invocation.environ)
        secrets.add_variables(os.environ)
        ids = secrets.mask_ids(result.failing)
        result.failing = {ids.get(t, t): secrets.mask(text) for t, text in result.failing.items()}
        result.texts = secrets.mask_all(result.texts)

    def _run_workflow(self, invocation: Invocation) -> Result:
        settings, manager = self._settings, self._config.pluginmanager
        if settings.patch:
            from pytest_aces.compare.steps import compare_patches

            return compare_patches(invocation, settings, self._progress())
        from pytest_aces.operations.judging import judge_project

        method = hooks.find_method(settings.method, manager)
        return judge_project(self._pools, invocation, settings, method, manager, self._progress())

    def _apply_baseline(self, result: Result) -> list[str]:
        """Mark the accepted findings. Return why the baseline was not updated, if so."""
        root, path, kinds = self._config.rootpath, self._baseline_path, self._settings.failing_kinds
        findings = findings_of(result, kinds)
        try:
            if self._updates_baseline:
                with editing_baseline(root, path, findings) as self._baseline:
                    self._baseline.update(result, findings, root)
            terms.honoured(root, path, self._baseline, self._settings).mark(result)
        except AcesError as error:
            return [str(error)]
        findings = findings_of(result, kinds)
        accepted = sum(finding.accepted is not None for finding in findings)
        if accepted or self._updates_baseline:
            name = os.path.relpath(path, root)
            result.notes.append(f"The baseline {name} accepts {count(accepted, 'finding')}.")
        if result.change:
            claims = ((f, self._baseline.reason_for(f)) for f in findings if f.accepted is None)
            result.change.not_honoured = self._ignored + [
                f"The change itself accepts {f.kind} for {f.test or f.place}, which does not "
                f"count. Its reason is: {reason or 'none'}"
                for f, reason in claims
                if reason is not None
            ]
        return []

    def _progress(self) -> Progress:
        has_terminal = self._config.pluginmanager.has_plugin("terminalreporter")
        return Progress(sys.stdout if has_terminal else None, is_mid_line=True)


def _quieten(config: pytest.Config) -> None:
    """Quieten pytest. The failing tests are still named, and a limit on coverage still holds."""
    config.option.tbstyle, config.option.disable_warnings = "no", True
    if reporter := config.pluginmanager.get_plugin("terminalreporter"):
        reporter.reportchars = "fE"
    if coverage := config.pluginmanager.get_plugin("_cov"):
        coverage.options.cov_report.clear()


@contextlib.contextmanager
def _less_overhead() -> Iterator[None]:
    """Spare judging two costs that would outweigh it on a small suite."""
    # Each garbage collection would go through all that the user's tests left behind,
    gc.freeze()
    # and numpy's threads would spin while they wait for work that our small arrays never give.
    is_unset = _BLAS_THREADS not in os.environ
    os.environ.setdefault(_BLAS_THREADS, "1")
    try:
        yield
    finally:
        gc.unfreeze()
        if is_unset:
            del os.environ[_BLAS_THREADS]
