"""The account of a change: each of its files and tests is judged, or named with the reason."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from pytest_aces.check.change import Change
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.scopes import is_tooling
from pytest_aces.core.findings import NOT_JUDGED, Finding
from pytest_aces.core.result import PROSE, CheckedChange
from pytest_aces.core.source import project

_SETS_UP_CI = re.compile(r".*\.(ya?ml|sh|mk)|(GNU)?[Mm]akefile|[Jj]ustfile|Jenkinsfile|tox\.ini")
_RUNS_TESTS = re.compile(rb"(?m)^.*\b(pytest|unittest|tox|nox|aces check|make test|py test)\b.*$")


def fill_in(account: CheckedChange, changed: ChangedTests, old_tests: list[str]) -> None:
    change, on_old = changed.change, changed.on_old
    account.code_files = sorted(change.code.files.keys() - change.renamed.keys())
    account.test_files = sorted(change.tests.files.keys() - change.renamed.keys())
    account.tests, account.old_tests, account.fixed = changed.new, old_tests, changed.fixed
    account.fail_without = [test for test in changed.new if test in on_old.failed]
    account.need_new_names = [test for test in changed.new if test in on_old.lacking]
    account.unjudged_files = dict(unjudged_files(change))
    for path in filter(change.now.has, change.python_files):
        if not change.now.source(path):
            account.unjudged_files[path] = change.now.problems[path]
        elif _is_never_collected(changed, path) and not account.is_partial:
            account.unjudged_files[path] = "It defines tests that pytest does not collect."
        elif path in change.code.files and is_tooling(path, changed.tests.report):
            account.unjudged_files[path] = "It seems to be a script, and no test imports it."


def unjudged_files(change: Change) -> Iterator[tuple[str, str]]:
    """Yield each file that is no test's and no Python, and what that means for it."""
    for path in change.other_files:
        if path in change.indirect:
            yield path, "It is a link or a submodule, and we cannot put its old version in place."
        elif _changes_the_test_command(change, path):
            yield path, "It changes the command that runs the tests."
        elif path.endswith((".md", ".rst")) and path not in change.undo.files:
            yield path, PROSE
        elif not change.is_test_side(path) or path not in change.undo.files:
            yield path, "No faults are put into a file that is not Python."


def links_among_tests(change: Change) -> Iterator[Finding]:
    """Yield a finding for each link or submodule that may hide an old test."""
    for path in sorted(change.indirect):
        if project.is_test_file(path) or PurePosixPath(path).name in ("conftest.py", "tests"):
            why = "It is now a link or a submodule, so its old tests cannot be put in its place."
            if change.read_old([path])[path] is not None or not path.endswith(".py"):
                yield Finding(NOT_JUDGED, None, path, 1, why, code=path)


def _is_never_collected(changed: ChangedTests, path: str) -> bool:
    suite, source = changed.tests.report, changed.change.now.source(path)
    is_unused = path not in suite.files and path not in suite.imported
    names = (name.rpartition(".")[2] for name in (source.functions if source else ()))
    return (
        is_unused
        and changed.change.is_test_side(path)
        and any(n.startswith("test_") for n in names)
    )


def _changes_the_test_command(change: Change, path: str) -> bool:
    if not _SETS_UP_CI.fullmatch(PurePosixPath(path).name):
        return False
    old, new = (
        {found[0].strip() for found in _RUNS_TESTS.finditer(data or b"")}
        for data in (change.read_old([path])[path], change.now.read(path))
    )
    return bool(old - new)
