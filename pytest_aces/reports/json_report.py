"""``--aces-json``. ``report.schema.json`` describes it."""

from __future__ import annotations

import json

from pytest_aces.vocabulary.result import Result

FORMAT = 1


def render(result: Result) -> str:
    fields = {name: value for name, value in vars(result).items() if name != "matrices"}
    return json.dumps({"format": FORMAT, **fields}, default=vars) + "\n"
