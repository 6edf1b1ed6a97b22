"""Say what containment kept a test from doing, and which setting allows it."""

from __future__ import annotations

import json
import os
from pathlib import Path

from pytest_aces.execution.job import Report


def explain_refusal(report: Report, subject: str, root: Path) -> str | None:
    """For a test or a file, a predicate such as "uses the network, which ...", or None."""
    if not (blocked := report.extra(subject, "blocked")):
        return None
    setting, what = blocked
    if setting == "allow-write":
        path = Path(what)
        # A right can only be given on something that exists.
        place = next(place for place in (path, *path.parents) if place.exists())
        deed, value = f"writes to {_short(path, root)}", [_short(place, root)]
    elif setting == "allow-env":
        deed, value = f"reads the variable {what}", [what]
    elif setting == "allow-network":
        return "uses the network, which needs allow-network = true in [tool.aces]"
    else:
        return (
            "was refused a file, socket or signal, which may need allow-write, allow-network "
            "or contain = false in [tool.aces]"
        )
    return f"{deed}, which needs {setting} = {json.dumps(value)} in [tool.aces]"


def _short(path: Path, root: Path) -> str:
    real_root = os.path.realpath(root)
    return (path.relative_to(real_root) if path.is_relative_to(real_root) else path).as_posix()
