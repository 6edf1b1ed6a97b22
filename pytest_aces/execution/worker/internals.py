"""Every use of pytest's private parts. CI runs them on the oldest pytest and the newest."""

from __future__ import annotations

import ast
import contextlib
from collections.abc import Callable
from pathlib import Path
from types import CodeType
from typing import Any

import pytest
from _pytest import nodes
from _pytest._io import TerminalWriter
from _pytest.assertion import rewrite as rewriting
from _pytest.doctest import DoctestModule

__all__ = ["DoctestModule", "TerminalWriter"]


class ImportedOnce(pytest.Module):
    """For a module with an ``obj`` of its own. ``collect_imported_tests`` would import it anew."""

    def _getobj(self) -> Any:
        return self.obj


def intercept_rewriting(
    provide: Callable[..., CodeType | None], config: Callable[[], pytest.Config | None]
) -> None:
    """Ask ``provide``, which is ``Imports.code``, where pytest would look for cached bytecode."""
    usual = rewriting._read_pyc

    def rewrite(tree: ast.Module | bytes, source: bytes, path: str) -> CodeType:
        tree = tree if isinstance(tree, ast.Module) else ast.parse(source, path)
        rewriting.rewrite_asserts(tree, source, path, config())
        return compile(tree, path, "exec", dont_inherit=True)

    def read_pyc(source: Path, pyc: Path, *rest: Any) -> CodeType | None:
        return provide(str(source), lambda: usual(source, pyc, *rest), str(pyc), rewrite)

    rewriting._read_pyc = read_pyc  # type: ignore[assignment]


def rewriting_loader(config: pytest.Config) -> Any:
    """Return pytest's loader, or None under ``--assert=plain``."""
    hook = config.pluginmanager.rewrite_hook
    return hook if isinstance(hook, rewriting.AssertionRewritingHook) else None


def stop_rewriting_us(config: pytest.Config) -> None:
    """Keep pytest from rewriting our package, which is slow where bytecode is not kept."""
    if hook := rewriting_loader(config):
        hook._must_rewrite.discard("pytest_aces")


def share_conftests(config: pytest.Config, home: Path, outside: Path) -> None:
    """Let the hooks in the conftests of ``home`` apply to the files in ``outside``."""
    known = config.pluginmanager._dirpath2confmods
    known[outside] = known.get(home, [])


def skip_tracebacks() -> None:
    """Stop formatting tracebacks, each of which costs ten times a small test."""

    def unformatted(node: nodes.Node, *arguments: Any, **options: Any) -> str:
        return "not formatted"

    nodes.Node._repr_failure_py = unformatted  # type: ignore[method-assign,assignment]


def skip_diffs(config: pytest.Config, width: int) -> None:
    """Show only the two sides of a failed comparison. A diff of long values can take minutes."""
    if plugin := config.pluginmanager.get_plugin("assertion"):
        config.pluginmanager.hook.pytest_assertrepr_compare._remove_plugin(plugin)
    rewriting._get_maxsize_for_saferepr = lambda config: width


def tear_down(session: pytest.Session, *, up_to: Any) -> None:
    """End the fixtures that are left, apart from those of this node."""
    with contextlib.suppress(Exception):
        session._setupstate.teardown_exact(up_to)


def forget_output(item: pytest.Item) -> None:
    item._report_sections.clear()


def drop_captured_output(config: pytest.Config) -> None:
    """Empty the capture files, which the previous job shared and may have left full."""
    manager = config.pluginmanager.get_plugin("capturemanager")
    capturing = manager._global_capturing if manager else None
    for capture in (capturing.out, capturing.err) if capturing else ():
        with contextlib.suppress(AttributeError):
            capture.tmpfile.seek(0)
            capture.tmpfile.truncate()


def set_ini(config: pytest.Config, name: str, value: object) -> None:
    config._inicache[name] = value


def fixture_functions(item: pytest.Function) -> list[Any]:
    definitions = item._fixtureinfo.name2fixturedefs.values()
    return [definition.func for overrides in definitions for definition in overrides]
