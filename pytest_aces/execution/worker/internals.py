"""Every use of pytest's private parts. CI runs them on the oldest pytest and the newest."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from types import CodeType
from typing import Any

import pytest
from _pytest import nodes
from _pytest._io import TerminalWriter
from _pytest.assertion import rewrite as rewriting
from _pytest.doctest import DoctestModule
from _pytest.logging import catching_logs
from _pytest.runner import runtestprotocol

__all__ = ["DoctestModule", "TerminalWriter", "runtestprotocol"]

#: anyio comes with openai and httpx. It acts only on coroutines and on tests with its fixture.
_HARMLESS = ("_pytest.", "pytest_aces.", "anyio.")


class ImportedOnce(pytest.Module):
    """For a module with an ``obj`` of its own. ``collect_imported_tests`` would import it anew."""

    def _getobj(self) -> Any:
        return self.obj


def intercept_rewriting(provide: Callable[[str, Callable[[], Any]], CodeType | None]) -> None:
    """Where pytest would look for cached bytecode, give ``provide`` the path and that lookup."""
    usual = rewriting._read_pyc

    def read_pyc(source: Path, *rest: Any) -> CodeType | None:
        return provide(str(source), lambda: usual(source, *rest))

    rewriting._read_pyc = read_pyc  # type: ignore[assignment]


def rewrite(source: bytes, path: str, config: pytest.Config | None) -> CodeType:
    tree = ast.parse(source, path)
    rewriting.rewrite_asserts(tree, source, path, config)
    return compile(tree, path, "exec", dont_inherit=True)


def rewriting_loader(config: pytest.Config) -> Any:
    """None under ``--assert=plain``."""
    hook = config.pluginmanager.rewrite_hook
    return hook if isinstance(hook, rewriting.AssertionRewritingHook) else None


def stop_rewriting_us(config: pytest.Config) -> None:
    """pytest rewrites all of a plugin's package, which is slow where bytecode is not kept."""
    if hook := rewriting_loader(config):
        hook._must_rewrite.discard("pytest_aces")


def share_conftests(config: pytest.Config, home: Path, guest: Path) -> None:
    """Let the hooks in the conftests of ``home`` apply to the files in ``guest``."""
    known = config.pluginmanager._dirpath2confmods
    known[guest] = known.get(home, [])


def is_watched(config: pytest.Config, prefixes: tuple[str, ...]) -> bool:
    """Whether a conftest or another's plugin implements a hook whose name starts so."""
    # In pytest 8, config.hook cannot be listed.
    return any(
        not impl.function.__module__.startswith(_HARMLESS)
        for name, hook in vars(config.pluginmanager.hook).items()
        if name.startswith(prefixes)
        for impl in hook.get_hookimpls()
    )


def skip_tracebacks() -> None:
    """Formatting one costs ten times a small test."""

    def unformatted(node: nodes.Node, *arguments: Any, **options: Any) -> str:
        return "not formatted"

    nodes.Node._repr_failure_py = unformatted  # type: ignore[method-assign,assignment]


def skip_diffs(config: pytest.Config, width: int) -> None:
    """A failed comparison shows only its two sides. A diff of long values can take minutes."""
    if plugin := config.pluginmanager.get_plugin("assertion"):
        config.pluginmanager.hook.pytest_assertrepr_compare._remove_plugin(plugin)
    rewriting._get_maxsize_for_saferepr = lambda config: width


@contextlib.contextmanager
def catching_logs_of(plugin: Any) -> Iterator[None]:
    with contextlib.ExitStack() as exits:
        for handler in (plugin.caplog_handler, plugin.report_handler):
            exits.enter_context(catching_logs(handler, level=plugin.log_level)).reset()
        yield


def forget_output(item: pytest.Item) -> None:
    item._report_sections.clear()


def drop_captured_output(config: pytest.Config) -> None:
    """The capture files are shared with the previous job, which may have been killed."""
    manager = config.pluginmanager.get_plugin("capturemanager")
    capturing = manager._global_capturing if manager else None
    for capture in (capturing.out, capturing.err) if capturing else ():
        with contextlib.suppress(AttributeError):
            capture.tmpfile.seek(0)
            capture.tmpfile.truncate()


def set_ini(config: pytest.Config, name: str, value: object) -> None:
    config._inicache[name] = value
