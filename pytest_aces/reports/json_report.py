"""``--aces-json``. ``report.schema.json`` describes it."""

from __future__ import annotations

import json

from pytest_aces.result import Result

FORMAT = 1


def render(result: Result) -> str:
    return json.dumps({"format": FORMAT, **vars(result)}, default=vars) + "\n"
