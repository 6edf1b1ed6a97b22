"""Ask the plugins, inside pytest or out of it."""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING

import pytest

from pytest_aces import hookspecs
from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.matrix import CURRENT
from pytest_aces.pool import Candidate, Pool

if TYPE_CHECKING:
    from pytest_aces.scoring import Method


@functools.cache
def installed_plugins() -> pytest.PytestPluginManager:
    """Return the plugins, for commands that run without a pytest session."""
    manager = pytest.PytestPluginManager()
    manager.load_setuptools_entrypoints("pytest11")
    if not manager.has_plugin("aces"):
        manager.add_hookspecs(hookspecs)
        manager.import_plugin("pytest_aces.plugin")
    return manager


def find_method(name: str, manager: pytest.PytestPluginManager | None = None) -> Method:
    methods: dict[str, Method] = {}
    for answer in reversed((manager or installed_plugins()).hook.pytest_aces_methods()):
        methods.update(answer)
    if method := methods.get(name) or methods.get(name.lower()):
        return method
    raise AcesError(f"There is no method {name!r}.{did_you_mean(name, methods)}")


def all_candidates(
    pool: Pool, manager: pytest.PytestPluginManager | None = None
) -> list[Candidate]:
    """Return ``current`` unless it is a stub, then every plugin's candidates, each under its own
    name.
    """
    found = {} if pool.is_stub else {CURRENT: pool.current()}
    for answer in reversed((manager or installed_plugins()).hook.pytest_aces_candidates(pool=pool)):
        for candidate in answer:
            if candidate.name in found or candidate.name == CURRENT:
                origin = candidate.origin or "a plugin's candidate"
                problem = f"The name {candidate.name} is taken. Rename {origin}."
                candidate = Candidate(f"{candidate.name} ({origin})", b"", origin, problem)
            found[candidate.name] = candidate
    return list(found.values())


def find_candidate(
    pool: Pool, name: str, manager: pytest.PytestPluginManager | None = None
) -> Candidate:
    known = {candidate.name: candidate for candidate in all_candidates(pool, manager)}
    known.setdefault(CURRENT, pool.current())
    if candidate := known.get(name) or known.get(name.removesuffix(".py")):
        return candidate
    raise AcesError(f"{pool.target} has no candidate {name!r}.{did_you_mean(name, known)}")
