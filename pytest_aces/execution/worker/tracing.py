"""Which lines of the project each test runs, from coverage.py's contexts."""

from __future__ import annotations

import os
import re
import warnings
from collections import defaultdict
from pathlib import Path
from unittest import mock

import coverage


class Tracer:
    def __init__(self, root: Path, files: list[str]) -> None:
        self._root = Path(os.path.realpath(root))
        self._names = {os.path.realpath(root / name): name for name in files if name != "**"}
        patterns = [_literal(path) for path in self._names]
        if "**" in files:
            patterns.append(_literal(str(self._root)) + os.sep + "*")
        # The sys.monitoring core cannot switch contexts.
        with mock.patch.dict(os.environ, COVERAGE_CORE="ctrace"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._coverage = coverage.Coverage(
                data_file=None, config_file=False, include=patterns, omit=["*/site-packages/*"]
            )
            self._coverage.start()

    def switch_to(self, test: str) -> None:
        self._coverage.switch_context(test)

    def finish(self) -> dict[str, dict[str, list[int]]]:
        """For each test, the lines that it ran in each file."""
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            self._coverage.stop()
            data = self._coverage.get_data()
        lines: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
        for path in sorted(data.measured_files()):
            name = self._names.get(path) or Path(os.path.relpath(path, self._root)).as_posix()
            for line, tests in data.contexts_by_lineno(path).items():
                for test in filter(None, tests):
                    lines[test][name].append(line)
        return lines


def _literal(path: str) -> str:
    return re.sub(r"[][*]", "?", path)
