"""``--aces-json``. ``report.schema.json`` describes it."""

from __future__ import annotations

import json

from pytest_aces.core.gate import findings_of
from pytest_aces.core.result import Result

FORMAT = 1
_INTERNAL = ("examined", "matrices", "texts")


def render(result: Result) -> str:
    fields = {n: value for n, value in vars(result).items() if n not in _INTERNAL}
    fields["findings"] = findings_of(result)
    return json.dumps({"format": FORMAT, **fields}, default=vars) + "\n"
