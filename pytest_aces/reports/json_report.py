"""``--aces-json``. ``report.schema.json`` describes it."""

from __future__ import annotations

import json

from pytest_aces.pool import store
from pytest_aces.result import Result

FORMAT = 1


def render(result: Result) -> str:
    report = {"format": FORMAT, **vars(result), "targets": list(map(store.as_json, result.targets))}
    return json.dumps(report) + "\n"
