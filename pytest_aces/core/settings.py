"""``[tool.aces]`` in ``pyproject.toml``. A flag overrides a setting."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import re
import sys
import typing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pytest_aces.core.errors import AcesError, did_you_mean
from pytest_aces.core.findings import MEANINGS
from pytest_aces.core.records import load
from pytest_aces.core.target import FOLDER

if sys.version_info >= (3, 11):
    import tomllib as tomllib
else:
    import tomli as tomllib

#: Seconds for one test.
DEFAULT_TIMEOUT = 10.0
_ONLY_FLAGS = ("patch", "trust_change", "model_flags")
_ADDRESS = re.compile(r"(?:[\w.-]+|\[[0-9A-Fa-f:.]+\]):([0-9]{1,5})")


@dataclass(frozen=True)
class Settings:
    """Each field is a setting, written with hyphens. ``docs/reference.md`` describes them."""

    target: list[str] = field(default_factory=list)
    method: str = "auto"
    json: str | None = None
    fail_on: list[str] = field(default_factory=list)
    timeout: float | None = None
    workers: int | None = None
    memory: int = 4096
    home: str | None = None
    cache: bool = True
    fork: bool = True
    contain: bool = True
    allow_write: list[str] = field(default_factory=list)
    allow_network: bool | list[str] = False
    allow_env: list[str] = field(default_factory=list)
    probe: bool | None = None
    scheduler: str | None = None
    #: Only ever a flag. As a setting, it would turn every run into a comparison.
    patch: list[str] = field(default_factory=list)
    #: Only ever a flag too, or a change could set it.
    trust_change: bool = False
    #: So is this: the flags of a model and ``--spec``, in JSON, as our commands hand them on.
    model_flags: str | None = None
    generated: list[str] = field(default_factory=list)
    since: str | None = None
    mutate: list[str] = field(default_factory=list)
    budget: float | None = None
    audit: bool = True
    html: str | None = None
    sarif: str | None = None
    gitlab: str | None = None
    markdown: str | None = None
    github: bool | None = None
    baseline: str | None = None
    evolve: dict[str, Any] = field(default_factory=dict)
    # For the commands that use a model. Their defaults depend on the command or the model.
    model: str | None = None
    base_url: str | None = None
    candidates: int | None = None
    tests: int | None = None
    max_tokens: int | None = None
    reply_tokens: int | None = None
    temperature: float | None = None
    seed: int | None = None
    concurrency: int | None = None
    request_timeout: float | None = None
    reasoning_effort: str | None = None
    prompts: str | None = None
    prompt_size: int | None = None

    def __post_init__(self) -> None:
        model_limits = "max-tokens reply-tokens concurrency request-timeout prompt-size".split()
        for name in ("timeout", "workers", "memory", *model_limits):
            value = getattr(self, name.replace("-", "_"))
            if value is not None and not 0 < value < math.inf:
                raise AcesError(f"{name} must be a number above 0, not {value}.")
        for name in ("candidates", "tests", "temperature", "budget"):
            value = getattr(self, name)
            if value is not None and not 0 <= value < math.inf:
                raise AcesError(f"{name} must be 0 or more, not {value}.")
        for address in self.allow_network if isinstance(self.allow_network, list) else ():
            port = _ADDRESS.fullmatch(address)
            if not (address.startswith(("/", "~")) or (port and 0 < int(port[1]) < 2**16)):
                raise AcesError(
                    f"allow-network: {address!r} is neither a host and a port, such as "
                    "'localhost:5432', nor the absolute path of a socket."
                )
        for word in self.failing_kinds:
            if word not in MEANINGS:
                raise AcesError(
                    f"fail-on: {word!r} is no kind of finding.{did_you_mean(word, MEANINGS)}"
                )

    @property
    def failing_kinds(self) -> list[str]:
        words = ",".join(self.fail_on).replace(",", " ").split()
        return [word.lower().replace("_", "-") for word in words]

    @property
    def may_probe(self) -> bool:
        return self.contain if self.probe is None else self.probe

    @property
    def outputs(self) -> list[str]:
        """The reports to write."""
        return list(filter(None, (self.json, self.html, self.sarif, self.gitlab, self.markdown)))

    def overridden(self, **flags: Any) -> Settings:
        """Return the settings with the flags that were given, which are those that are not None."""
        return dataclasses.replace(self, **{k: v for k, v in flags.items() if v is not None})


def read_settings(root: Path) -> Settings:
    path = root / "pyproject.toml"
    try:
        document = tomllib.loads(path.read_text("utf-8-sig")) if path.exists() else {}
        table = load(dict[str, Any], load(dict[str, Any], document.get("tool", {})).get("aces", {}))
    except (OSError, ValueError, RecursionError) as error:
        raise AcesError(f"{path} cannot be read: {error}.") from None
    try:
        kinds = {
            name: k
            for name, k in typing.get_type_hints(Settings).items()
            if name not in _ONLY_FLAGS
        }
        return Settings(**read_table(table, kinds))
    except AcesError as error:
        raise AcesError(f"[tool.aces] in {path}: {error}") from None


def read_table(table: dict[str, Any], kinds: dict[str, Any]) -> dict[str, Any]:
    """Check a table of settings against each field's type. Return the values by field."""
    values = {}
    for key, value in table.items():
        name = key.replace("-", "_")
        if name not in kinds:
            hint = did_you_mean(key, (known.replace("_", "-") for known in kinds))
            raise AcesError(f"there is no setting {key!r}.{hint}")
        takes_many = list[str] in (kinds[name], *typing.get_args(kinds[name]))
        is_one_of_many = takes_many and isinstance(value, str)
        try:
            values[name] = load(kinds[name], [value] if is_one_of_many else value)
        except ValueError as error:
            raise AcesError(f"{key}: {error}.") from None
    return values


def find_root(start: Path) -> Path:
    """Return pytest's rootdir, for commands that run without it.

    A nearer folder with our own files in it wins, as the user may have passed ``--rootdir``.
    """
    marked = list(filter(is_root, (start, *start.parents)))
    if len(marked) < 2:
        return next(iter(marked), start)
    from _pytest.config import findpaths
    from _pytest.config.exceptions import UsageError
    from _pytest.outcomes import Failed

    found = None
    with contextlib.suppress(
        UsageError, Failed, OSError, ValueError
    ):  # pytest will say what is wrong.
        found = findpaths.locate_config(start, [start])[0]
    return next((f for f in marked if f == found or (f / FOLDER).exists()), marked[0])


def is_root(folder: Path) -> bool:
    """Tell whether it has a file by which pytest or we may know the top of a project."""
    configs = (
        "pytest.toml",
        ".pytest.toml",
        "pytest.ini",
        ".pytest.ini",
        "pyproject.toml",
        "tox.ini",
        "setup.cfg",
    )
    return any((folder / name).exists() for name in (FOLDER, *configs, "setup.py"))
