"""Hooks for other plugins. The built-in candidates, methods and back ends use them too."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from pytest_aces.generation.backend import Backend, ModelOptions
    from pytest_aces.pool import Candidate, Pool
    from pytest_aces.scoring import Method


@pytest.hookspec
def pytest_aces_candidates(pool: Pool) -> Iterable[Candidate] | None:
    """Return more candidates for ``pool.target``. Every plugin's answer is used."""


@pytest.hookspec
def pytest_aces_methods() -> Mapping[str, Method] | None:
    """Return scoring methods by the name that ``--aces-method`` takes."""


@pytest.hookspec(firstresult=True)
def pytest_aces_backend(options: ModelOptions) -> Backend | None:
    """Return a back end if ``options.model`` is yours. The first answer is used."""
