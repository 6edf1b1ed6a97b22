"""``--aces-candidate``: an ordinary pytest run, with one candidate in place of the target.

By the time the flag is parsed a conftest may have imported the target. So pytest starts again,
in a process where the candidate is in place from the first import on.
"""

from __future__ import annotations

import ast
import contextlib
import dataclasses
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_aces.compare.reproducing import overlay_for_cell
from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.overlay import Overlay
from pytest_aces.core.settings import Settings
from pytest_aces.core.storage.results import load_result
from pytest_aces.core.target import PROJECT, Target
from pytest_aces.core.wording import printable, some
from pytest_aces.execution.monitor.plan import first_plan
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.execution.secrets import Secrets
from pytest_aces.execution.supervisor import process
from pytest_aces.execution.supervisor.copy import Copy
from pytest_aces.execution.supervisor.transcript import Transcript
from pytest_aces.execution.worker import internals
from pytest_aces.execution.worker.outside_tests import OutsideTests
from pytest_aces.plugin import flags
from pytest_aces.pool import Pool, hooks
from pytest_aces.pool.choice import open_pools

_PLAN = "PYTEST_ACES_PLAN"
#: Not ``-m pytest``, which would put the current folder on a path that did not have it.
_START = (
    f"import json, os, sys; sys.path[:] = json.loads(os.environ[{_PLAN!r}])['path']; "
    "imports = sys.aces_monitor.imports; imports.redirect_path(); "
    "os.chdir(imports.in_copy(os.getcwd())); import pytest; sys.exit(pytest.main())"
)


def run_on_candidate(config: pytest.Config, beginning: flags.Beginning) -> int:
    name, invocation = config.option.aces_candidate, flags.invocation_of(config, beginning)
    args = list(map(os.fspath, config.invocation_params.args))
    plan: dict[str, Any] = {"candidate": name, "home": ".", "files": [], "docstring": ""}
    with flags.as_usage_error():
        settings = flags.settings_of(config)
        if is_patch := settings.target == [PROJECT.id]:
            target, (overlay, args) = PROJECT, overlay_for_cell(config.rootpath, name, args)
        else:
            pool = _choose_pool(config, settings, name)
            source = pool.splice(hooks.find_candidate(pool, name, config.pluginmanager)).data
            target, overlay = pool.target, Overlay({pool.target.path: source})
            plan["home"], plan["files"] = settings.home or _saved_home(pool), pool.test_files()
            definition = pool.source.implementation(target)
            plan["docstring"] = ast.get_docstring(definition, clean=False) or ""

    with tempfile.TemporaryDirectory(prefix="aces-") as temp:
        process.prepare_folder(folder := Path(temp, "worker").resolve())
        monitoring = first_plan(str(folder), os.path.realpath(config.rootpath))
        monitoring.overlay(dict(overlay.files))
        monitoring.suffix = ""  # The user's own run uses the user's own test database.
        if is_patch:
            (copy := Copy(ProjectFiles(config.rootpath), folder / "copy")).hold(overlay)
            monitoring.root = str(copy.root)
        (folder / "out/plan").write_bytes(monitoring.dumps())
        plan |= {"path": invocation.sys_path, "target": target.id}
        env = {"PYTHONHASHSEED": "0", **invocation.environ, _PLAN: json.dumps(plan)}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [monitoring.boot, env.get("PYTHONPATH")]))
        env["PYTHONDONTWRITEBYTECODE"] = "1"
        status = _wait_for(
            [*process.python(), "-c", _START, f"-ocache_dir={folder}/tmp", *args], env
        )
        (transcript := Transcript(folder / "out/events", Secrets(), lambda name: [])).catch_up()
    if overlay.files and not transcript.report.used and status in (0, 1):
        print(f"aces: warning: no test ran on {name}.", file=sys.stderr)
    elif transcript.has_escaped and monitoring.changed:
        print(
            f"aces: warning: a test read {some(list(overlay.files))} or started another program, "
            f"which may have used the file on disk and not {name}.",
            file=sys.stderr,
        )
    return status if status >= 0 else 128 - status


def _wait_for(words: list[str], env: dict[str, str]) -> int:
    with subprocess.Popen(words, env=env) as child:
        # Ctrl-C reaches the child too, which deals with it as pytest does.
        usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            return child.wait()
        finally:
            signal.signal(signal.SIGINT, usual)


def _choose_pool(config: pytest.Config, settings: Settings, name: str) -> Pool:
    pools, problems = open_pools(config.rootpath, settings)
    paths = [_path_of(config, arg) for arg in config.args]
    pools = [p for p in pools if any(path.is_relative_to(p.folder) for path in paths)] or pools
    having = [
        pool
        for pool in pools
        if name == CURRENT
        or name in (c.name for c in hooks.all_candidates(pool, config.pluginmanager))
    ]
    if len(having) == 1 or len(pools) == 1:
        return (having or pools)[0]
    if not pools:
        raise AcesError(" ".join(problems) or "--aces-candidate needs a pool, and there is none.")
    example = (having or pools)[0].target
    raise AcesError(
        f"{len(having)} pools have a candidate {name!r}. Name one, as in --aces-target={example}"
    )


def _saved_home(pool: Pool) -> str:
    with contextlib.suppress(AcesError):
        home = load_result(pool.root, pool.target).home
        if (pool.root / home).is_dir():
            return home
    return pool.default_home


def _path_of(config: pytest.Config, arg: str) -> Path:
    return Path(os.path.abspath(config.invocation_params.dir / NodeId.parse(arg).path))


def prepare(config: pytest.Config) -> None:
    """Set pytest up in the new process, before any conftest is loaded."""
    monitor = vars(sys)["aces_monitor"]
    monitor.spawns.follow(subprocess.Popen)
    internals.intercept_rewriting(monitor.imports.code, lambda: config)
    config.pluginmanager.register(_Reproduction(json.loads(os.environ[_PLAN])))


class _Reproduction(OutsideTests):
    def __init__(self, plan: dict[str, Any]) -> None:
        super().__init__()
        self._plan = plan
        self._path, self._qualname = dataclasses.astuple(Target.from_id(plan["target"]))
        #: The outside tests that were named, as a file and the rest of a node id. None is all.
        self._wanted: list[tuple[Path, str]] | None = None

    def pytest_report_header(self) -> str:
        return printable(f"aces: {self._plan['target']} is {self._plan['candidate']}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool | None:
        config = session.config
        if config.pluginmanager.has_plugin("dsession"):
            return None
        args = list(config.args)
        if config.args_source == pytest.Config.ArgsSource.ARGS:
            outside = [arg for arg in args if self._is_outside(config, arg)]
            self._wanted = [(_path_of(config, arg), NodeId.parse(arg).local) for arg in outside]
            args = [arg for arg in args if arg not in outside]
        session.perform_collect(args)
        return True

    def items(self, session: pytest.Session) -> Iterator[pytest.Item]:
        root, plan = session.path, self._plan
        for path in (root / name for name in plan["files"]):
            if names := self._names_in(path):
                yield from _named(self.file_items(session, root / plan["home"], path), names)
        is_theirs = session.config.getoption("doctestmodules", False) and self._wanted is None
        if ">>>" in plan["docstring"] and self._names_in(root / self._path) and not is_theirs:
            yield from self.doctest_items(
                session, root / self._path, self._qualname, plan["docstring"]
            )

    def _is_outside(self, config: pytest.Config, arg: str) -> bool:
        path = _path_of(config, arg)
        is_doctest = path == config.rootpath / self._path and arg.endswith(f".{self._qualname}")
        return is_doctest or path.is_relative_to(config.rootpath / ".aces")

    def _names_in(self, path: Path) -> list[str]:
        wanted = [(path, "")] if self._wanted is None else self._wanted
        return [name for place, name in wanted if path.is_relative_to(place)]


def _named(items: Iterator[pytest.Item], names: list[str]) -> Iterator[pytest.Item]:
    for item in items:
        own = NodeId.parse(item.nodeid).local
        if any(
            not name or own == name or own.startswith((f"{name}::", f"{name}[")) for name in names
        ):
            yield item
