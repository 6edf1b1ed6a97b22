"""``--aces-candidate``: an ordinary pytest run, with one candidate in place of the target.

By the time the flag is parsed a conftest may have imported the target. So pytest starts again,
in a process where the candidate is in place from the first import on.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from pytest_aces import flags, hooks
from pytest_aces.errors import AcesError
from pytest_aces.execution import process
from pytest_aces.execution.anchors import default_home
from pytest_aces.execution.worker import internals
from pytest_aces.execution.worker.guests import Guests
from pytest_aces.judging import open_pools
from pytest_aces.matrix import CURRENT
from pytest_aces.pool import Pool, store
from pytest_aces.settings import Settings

_PLAN = "PYTEST_ACES_PLAN"
#: Not ``-m pytest``, which would put the current folder on a path that did not have it.
_START = (
    f"import json, os, sys; sys.path[:] = json.loads(os.environ[{_PLAN!r}])['path']; "
    "import pytest; sys.exit(pytest.main())"
)


def run_on_candidate(config: pytest.Config) -> int:
    name, invocation = config.option.aces_candidate, flags.invocation_of(config)
    with flags.as_usage_error():
        settings = flags.settings_of(config)
        pool = _choose_pool(config, settings, name)
        source = pool.splice(hooks.find_candidate(pool, name, config.pluginmanager)).data
    plan = {
        "path": invocation.sys_path,
        "target": pool.target.id,
        "candidate": name,
        "home": settings.home or _saved_home(pool),
        "files": pool.test_files(),
        "docstring": ast.get_docstring(pool.source.implementation(pool.target), clean=False) or "",
    }
    with tempfile.TemporaryDirectory(prefix="aces-") as name:
        folder = Path(name)
        process.prepare_folder(folder)
        process.set_sources(folder, str(pool.root), {pool.target.path: source})
        env = {"PYTHONHASHSEED": "0", **invocation.environ, _PLAN: json.dumps(plan)}
        env["PYTHONPATH"] = os.pathsep.join(filter(None, [f"{name}/boot", env.get("PYTHONPATH")]))
        env["PYTHONDONTWRITEBYTECODE"] = "1"
        args = [f"-ocache_dir={name}/tmp", *map(os.fspath, config.invocation_params.args)]
        with subprocess.Popen([*process.python(), "-c", _START, *args], env=env) as child:
            # Ctrl-C reaches the child too, which deals with it as pytest does.
            usual = signal.signal(signal.SIGINT, signal.SIG_IGN)
            try:
                status = child.wait()
            finally:
                signal.signal(signal.SIGINT, usual)
        words = (folder / "out" / "signals").read_text().split()
    if {"escaped", "bypassed"} & set(words) or ("loaded" not in words and status in (0, 1)):
        print(f"aces: warning: not every test ran on {plan['candidate']}.", file=sys.stderr)
    return status if status >= 0 else 128 - status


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
        home = store.load_result(pool.root, pool.target).home
        if (pool.root / home).is_dir():
            return home
    return default_home(pool)


def _path_of(config: pytest.Config, arg: str) -> Path:
    return Path(os.path.abspath(config.invocation_params.dir / arg.partition("::")[0]))


def prepare(config: pytest.Config) -> None:
    """In the new process, before any conftest is loaded."""
    substitution = sys.aces_substitution  # type: ignore[attr-defined]

    def rewritten(path: str, cached: Callable[[], Any]) -> Any:
        if not substitution.covers(path):
            return cached()
        rewrite = functools.partial(internals.rewrite, config=config)
        return substitution.code(path, os.path.realpath(path), rewrite)

    internals.intercept_rewriting(rewritten)
    config.pluginmanager.register(_Reproduction(json.loads(os.environ[_PLAN])))


class _Reproduction(Guests):
    def __init__(self, plan: dict[str, Any]) -> None:
        super().__init__()
        self._plan = plan
        self._path, _, self._qualname = plan["target"].partition("::")
        #: The arguments that name guests, as a file and the rest of a node id. None means all.
        self._wanted: list[tuple[Path, str]] | None = None

    def pytest_report_header(self) -> str:
        from pytest_aces.reports.text import printable

        return printable(f"aces: {self._plan['target']} is {self._plan['candidate']}")

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> bool | None:
        config = session.config
        if config.pluginmanager.has_plugin("dsession"):
            return None
        args = list(config.args)
        if config.args_source == pytest.Config.ArgsSource.ARGS:
            guests = [arg for arg in args if self._names_a_guest(config, arg)]
            self._wanted = [(_path_of(config, arg), arg.partition("::")[2]) for arg in guests]
            args = [arg for arg in args if arg not in guests]
        session.perform_collect(args)
        return True

    def items(self, session: pytest.Session) -> Iterator[pytest.Item]:
        root, plan = session.path, self._plan
        for path in (root / name for name in plan["files"]):
            if names := self._names_in(path):
                yield from _named(self.pool_items(session, root / plan["home"], path), names)
        is_theirs = session.config.getoption("doctestmodules", False) and self._wanted is None
        if ">>>" in plan["docstring"] and self._names_in(root / self._path) and not is_theirs:
            yield from self.doctest_items(
                session, root / self._path, self._qualname, plan["docstring"]
            )

    def _names_a_guest(self, config: pytest.Config, arg: str) -> bool:
        path = _path_of(config, arg)
        is_doctest = path == config.rootpath / self._path and arg.endswith(f".{self._qualname}")
        return is_doctest or path.is_relative_to(config.rootpath / ".aces")

    def _names_in(self, path: Path) -> list[str]:
        wanted = [(path, "")] if self._wanted is None else self._wanted
        return [name for place, name in wanted if path.is_relative_to(place)]


def _named(items: Iterator[pytest.Item], names: list[str]) -> Iterator[pytest.Item]:
    for item in items:
        own = item.nodeid.partition("::")[2]
        if any(
            not name or own == name or own.startswith((f"{name}::", f"{name}[")) for name in names
        ):
            yield item
