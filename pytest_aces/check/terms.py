"""The terms of a check come from its base or its command line, so a change cannot loosen them."""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pytest_aces.check.change import SETTINGS, pytest_settings
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import GATE
from pytest_aces.core.settings import DEFAULT_TIMEOUT, Settings, read_settings, read_table, tomllib
from pytest_aces.core.source import git
from pytest_aces.core.storage.baseline import Baseline, accepted_here, parse_baseline
from pytest_aces.core.target import STATE

#: Each setting by which a check could be made to see less, and its type.
_GUARDED: dict[str, Any] = {
    "since": str,
    "fail_on": list[str],
    "baseline": str,
    "budget": float,
    "timeout": float,
    "target": list[str],
}
_SWITCHES = ("trust_change", "update_baseline")


def flags_in(words: Sequence[str]) -> dict[str, Any]:
    """Return the values that these words give the guarded settings and switches."""
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    for name, kind in _GUARDED.items():
        options = {"action": "append"} if kind == list[str] else {"type": kind}
        parser.add_argument(_flag(name), dest=name, **options)
    for name in _SWITCHES:
        parser.add_argument(_flag(name), dest=name, action="store_true", default=None)
    with contextlib.suppress(argparse.ArgumentError):  # pytest says what is wrong with them.
        found = parser.parse_known_args([word for word in words if word != "--"])[0]
        return {name: value for name, value in vars(found).items() if value is not None}
    return {}


def typed_flags(args: Sequence[str]) -> dict[str, Any]:
    """Return what whoever runs the check has asked for, as opposed to any file of the project."""
    return flags_in([*shlex.split(os.environ.get("PYTEST_ADDOPTS", "")), *args])


def ref_to_compare_with(root: Path, wanted: str | None, *, is_trusted: bool) -> str:
    """Return the ref that the default branch's settings name, or else that branch."""
    try:
        default = git.default_ref(root)
    except AcesError:
        if not wanted:
            raise
        return wanted
    if is_trusted:
        return wanted or default
    return _terms_at(git.Ref.base(root, default)).get("since") or default


def settled(
    root: Path, asked: Settings, typed: dict[str, Any], *, is_gate: bool
) -> tuple[Settings, list[str]]:
    """Return the settings to check with, and a sentence on each of the change's that was ignored.

    ``is_gate`` is for ``aces check``, which has kinds that fail by default.
    """
    default = list(GATE) if is_gate else []
    # A conftest may have got at the options, and addopts add to a list.
    asked = asked.overridden(**{name: typed[name] for name in typed.keys() & _GUARDED})
    if "trust_change" in typed:
        return asked.overridden(trust_change=True, fail_on=asked.fail_on or default), []
    since = typed.get("since") or ref_to_compare_with(root, asked.since, is_trusted=False)
    on_base = Settings().overridden(**_terms_at(git.Ref.base(root, since)))
    kept = {name: getattr(on_base, name) for name in _GUARDED if name not in typed}
    kept |= {"since": since}
    if "fail_on" in kept:
        kept["fail_on"] = list(
            dict.fromkeys([*(on_base.failing_kinds or default), *asked.failing_kinds])
        )
    if "timeout" in kept and (asked.timeout or 0) > (on_base.timeout or DEFAULT_TIMEOUT):
        del kept["timeout"]
    if "baseline" in kept and _path(root, asked.baseline) == _path(root, on_base.baseline):
        del kept["baseline"]
    settings = dataclasses.replace(asked, **kept)
    return settings, list(_ignored(asked, settings, on_base, read_settings(root).since))


def honoured(root: Path, path: Path, baseline: Baseline, settings: Settings) -> Baseline:
    """Return the acceptances that are on the base, or that were made in this checkout."""
    if not settings.since or settings.trust_change or not baseline.findings:
        return baseline
    name, base = Path(os.path.relpath(path, root)).as_posix(), git.Ref.base(root, settings.since)
    if not git.is_versioned(root, name):
        return baseline
    # A record that came with the branch shows nothing of this checkout.
    known = [] if git.run(root, "ls-files", "--", STATE).stdout else accepted_here(root).findings
    with contextlib.suppress(AcesError):  # The change may be what repairs the file.
        known += parse_baseline(path, data).findings if (data := base.read(name)) else []
    keys = {entry.key for entry in known}
    return Baseline([entry for entry in baseline.findings if entry.key in keys])


def _terms_at(base: git.Ref) -> dict[str, Any]:
    """Return the guarded settings there. Those in ``addopts`` override the others, as flags do."""
    files, found = base.read_all(sorted(SETTINGS)), {}
    with contextlib.suppress(ValueError, AttributeError, AcesError):
        document = tomllib.loads((files["pyproject.toml"] or b"").decode("utf-8-sig"))
        table = document.get("tool", {}).get("aces", {})
        table = {key: value for key, value in table.items() if key.replace("-", "_") in _GUARDED}
        found = read_table(table, _GUARDED)
    for name, data in files.items():
        options = pytest_settings(name, data).get("addopts", [])
        with contextlib.suppress(ValueError):
            flags = flags_in(shlex.split(options) if isinstance(options, str) else options)
            found |= {key: value for key, value in flags.items() if key in _GUARDED}
    return found


def _ignored(
    asked: Settings, kept: Settings, on_base: Settings, since: str | None
) -> Iterator[str]:
    values = {name: [getattr(one, name) for one in (asked, kept, on_base)] for name in _GUARDED}
    names = [name for name, (ours, *others) in values.items() if ours not in others]
    if since not in (None, on_base.since, kept.since) and "since" not in names:
        names.append("since")
    for name in names:
        if name != "fail_on" or not set(kept.failing_kinds) <= set(asked.failing_kinds):
            setting = name.replace("_", "-")
            yield f"The change alters the setting {setting}, and was checked without that."


def _path(root: Path, name: str | None) -> Path | None:
    return root / name if name else None


def _flag(name: str) -> str:
    return f"--aces-{name.replace('_', '-')}"
