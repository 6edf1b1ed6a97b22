"""The latest result of each target."""

from __future__ import annotations

from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.records import load
from pytest_aces.core.result import TargetResult
from pytest_aces.core.storage.documents import reading
from pytest_aces.core.storage.state import state_path, write_state
from pytest_aces.core.target import PROJECT, STATE, Target

FORMAT = 1


def save_result(root: Path, result: TargetResult) -> None:
    path = state_path(root, "results", Target.from_id(result.id))
    write_state(root, path, {"format": FORMAT, "target": result})


def load_results(root: Path) -> tuple[list[TargetResult], list[str]]:
    """Return every saved result, and a sentence for each that cannot be read."""
    results, problems = [], []
    for path in sorted((root / STATE / "results").glob("*.json")):
        try:
            results.append(read_result(path))
        except AcesError as error:
            problems.append(str(error))
    return sorted(results, key=lambda result: result.id), problems


def load_result(root: Path, target: Target) -> TargetResult:
    path = state_path(root, "results", target)
    if target == PROJECT and not path.exists():
        raise AcesError("No patches have been compared here. Run: aces compare A B")
    if not path.exists():
        raise AcesError(f"{target} has not been judged. Run: pytest --aces")
    return read_result(path)


def read_result(path: Path) -> TargetResult:
    with reading(path, FORMAT, "Judge again with: pytest --aces") as saved:
        result = load(TargetResult, saved["target"])
        widths = {len(result.matrix[candidate.name]) for candidate in result.candidates}
        if widths - {len(result.tests)} or not ("::" in result.id or result.id == PROJECT.id):
            raise ValueError("its parts do not fit together")
        return result
