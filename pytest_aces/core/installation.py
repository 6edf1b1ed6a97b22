"""Commands that install more of pytest-aces, for the way that this copy was installed."""

from __future__ import annotations

import json
import re
import sys
from importlib import metadata

from pytest_aces.core.errors import AcesError
from pytest_aces.core.wording import command

NAME = "pytest-aces"


def missing_extra(extra: str, purpose: str) -> AcesError:
    """Return the error for a missing extra. It names the packages, which works for any install."""
    found = (
        re.fullmatch(rf"(.*); extra == ['\"]{extra}['\"]", r) for r in metadata.requires(NAME) or ()
    )
    install = _installing(sys.executable, *(match[1] for match in found if match))
    return AcesError(f"{purpose} needs the {extra} extra. Install it with: {install}")


def installing_us(python: str) -> str:
    """Return the command that gives another interpreter what this one has (PEP 610)."""
    origin = json.loads(metadata.distribution(NAME).read_text("direct_url.json") or "{}")
    if vcs := origin.get("vcs_info"):
        return _installing(python, f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}")
    return _installing(python, origin.get("url", NAME))


def _installing(python: str, *requirements: str) -> str:
    # An environment that uv made has no pip.
    if (metadata.distribution(NAME).read_text("INSTALLER") or "").strip() == "uv":
        return command("uv", "pip", "install", "--python", python, *requirements)
    return command(python, "-m", "pip", "install", *requirements)
