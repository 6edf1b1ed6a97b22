"""``--aces-json``. ``report.schema.json`` describes it."""

from __future__ import annotations

import json

from pytest_aces.core.result import Result
from pytest_aces.reports.answer import findings, headline

FORMAT = 1
_INTERNAL = ("examined", "matrices", "texts")


def render(result: Result) -> str:
    fields = {n: value for n, value in vars(result).items() if n not in _INTERNAL}
    fields["findings"] = findings(result)
    return (
        json.dumps({"format": FORMAT, "headline": headline(result), **fields}, default=vars) + "\n"
    )
