"""Switch off the options that fight a worker. Everything else stays as the user has it."""

from __future__ import annotations

import argparse
import os

_NEUTRAL: dict[str, object] = {
    # Ours.
    "aces": False,
    "aces_candidate": None,
    # Those that run only some of the tests, or none.
    "maxfail": 0,
    "lf": False,
    "failedfirst": False,
    "newfirst": False,
    "stepwise": False,
    "stepwise_skip": False,
    "stepwise_reset": False,
    "testmon": False,
    "cacheclear": False,
    "continue_on_collection_errors": True,
    # Those that run them elsewhere, or wait for a person.
    "numprocesses": 0,
    "dist": "no",
    "tx": [],
    "distload": False,
    "looponfail": False,
    "usepdb": False,
    "trace": False,
    # Those that shuffle them.
    "randomly_reorganize": False,
    "random_order_enabled": False,
    "reverse": False,
    # The one that would keep a worker's test database.
    "reuse_db": False,
    # Those that write reports, or rewrite the tests' expectations.
    "no_cov": True,
    "cov_source": [],
    "xmlpath": None,
    "htmlpath": None,
    "json_report": False,
    "report_log": None,
    "allure_report_dir": None,
    "pastebin": None,
    "debug": None,
    "log_file": os.devnull,
    "durations": None,
    "update_snapshots": False,
    "snapshot_update": False,
    "no_summary": True,
    "no_header": True,
    "verbose": 0,
    "color": "no",
    "tbstyle": "short",
}


def neutralise(options: argparse.Namespace, temp: str) -> None:
    values = {**_NEUTRAL, "basetemp": os.path.join(temp, "pytest")}
    # Every candidate meets the same random data, unless the user chose the seed.
    if getattr(options, "randomly_seed", None) in ("default", "last"):
        values["randomly_seed"] = 0
    # pytest-random-order also switches itself on when one of these is not at its default.
    for name in ("random_order_bucket", "random_order_seed"):
        values[name] = "default:" + str(getattr(options, name, "")).removeprefix("default:")
    if not getattr(options, "hypothesis_seed", None):
        values["hypothesis_seed"] = "0"
    for name, value in values.items():
        if hasattr(options, name):
            setattr(options, name, value)
