"""The editor's settings under ``aces``. They concern only the commands."""

from __future__ import annotations

import os
import sys
from dataclasses import dataclass
from pathlib import Path

from pytest_aces.core.errors import AcesError, did_you_mean

SECTION = "aces"

_FIELDS = {"python": "python", "model": "model", "baseUrl": "base_url"}
_PYTHON = "Scripts/python.exe" if sys.platform == "win32" else "bin/python"


@dataclass(frozen=True)
class EditorSettings:
    python: str | None = None
    model: str | None = None
    base_url: str | None = None

    @classmethod
    def parse(cls, section: object) -> EditorSettings:
        if not isinstance(section := section or {}, dict):
            raise AcesError(f"The editor's setting {SECTION} must be a table, not {section!r}.")
        for key, value in section.items():
            if key not in _FIELDS:
                hint = did_you_mean(key, _FIELDS)
                raise AcesError(f"There is no editor setting {SECTION}.{key}.{hint}")
            if not isinstance(value, str | None):
                raise AcesError(f"The setting {SECTION}.{key} must be a string, not {value!r}.")
        return cls(**{_FIELDS[key]: value or None for key, value in section.items()})

    def interpreter(self, root: Path) -> str:
        """Return the setting, the project's virtual environment, the active one, or
        else our own.
        """
        if self.python:
            is_path = os.path.dirname(self.python)
            return str(root / os.path.expanduser(self.python)) if is_path else self.python
        folders = [root / ".venv", root / "venv", os.environ.get("VIRTUAL_ENV")]
        pythons = (Path(folder, _PYTHON) for folder in folders if folder)
        return next((str(python) for python in pythons if python.exists()), sys.executable)

    def model_flags(self) -> list[str]:
        flags = {"--model": self.model, "--base-url": self.base_url}
        return [f"{flag}={value}" for flag, value in flags.items() if value]
