"""Save a run's findings, with what the editor needs to tell when they go stale."""

from __future__ import annotations

import contextlib
from pathlib import Path

from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import FLAKY, VACUOUS
from pytest_aces.core.gate import findings_of
from pytest_aces.core.result import Result, Verdict
from pytest_aces.core.settings import Settings
from pytest_aces.core.source.digests_of_tests import digests_of
from pytest_aces.core.source.python_file import shared_source
from pytest_aces.core.storage.files import read_bytes
from pytest_aces.core.storage.findings import ALL_TARGETS, CHECK, SOME_TARGETS, SavedRun, save_run
from pytest_aces.core.target import FOLDER, STATE, Target
from pytest_aces.execution.monitor.unpatched import time

#: These verdicts on the user's own tests come from no ranking, and outlast the next one.
_OBSERVED = (VACUOUS, FLAKY, Verdict.BROKEN)


def save_findings(
    root: Path, result: Result, settings: Settings, *, seconds: float, is_narrowed: bool
) -> None:
    """Save them. The run took ``seconds``, and ``is_narrowed`` if a flag named its targets."""
    findings = [
        finding
        for finding in findings_of(result, settings.failing_kinds)
        if (finding.kind in _OBSERVED and not finding.path.startswith(f"{FOLDER}/"))
        or finding in result.findings
    ]
    if not (findings or (root / STATE).exists()):
        return
    chosen = {name: getattr(settings, name) for name in ("generated", "mutate", "target")}
    flags = [f"--aces-{name}={value}" for name, values in chosen.items() for value in values]
    run, paths = SavedRun(findings, flags, settings.failing_kinds), [f.path for f in findings]
    if change := result.change:
        run.base, paths = change.base, [*change.code_files, *change.test_files, *paths]
        run.flags.append(f"--aces-since={change.since}")
    subjects = (Target.from_id(target).path for f in findings for target in f.targets)
    with_findings, now = {*subjects, *(finding.path for finding in findings)}, time.time()
    for path in dict.fromkeys(path for path in paths if not path.startswith(f"{STATE}/")):
        run.files[path] = ""
        with contextlib.suppress(AcesError, OSError):
            run.files[path] = digest(data := read_bytes(root / path, path))
            if 0 <= now - (root / path).stat().st_mtime < seconds:
                run.files[path] = "edited during the run"
            if path in with_findings:
                run.functions[path] = digests_of(shared_source(data, path))
    save_run(root, run, SOME_TARGETS if is_narrowed else CHECK if change else ALL_TARGETS)
