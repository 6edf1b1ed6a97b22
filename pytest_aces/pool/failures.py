"""Give each finding the statement that fails, and its message."""

from __future__ import annotations

import ast
import functools
from pathlib import Path

from pytest_aces.core.errors import AcesError
from pytest_aces.core.matrix import CURRENT, Matrix
from pytest_aces.core.result import TargetResult, Verdict
from pytest_aces.core.source.python_file import shared_source
from pytest_aces.core.storage.files import read_bytes
from pytest_aces.core.wording import shortened


def add_failures(result: TargetResult, matrix: Matrix, root: Path) -> None:
    rows = {row.name: row for row in matrix.rows}
    ranked = [candidate.name for candidate in result.candidates]
    statements = functools.cache(functools.partial(_statements, root))
    for j, test in enumerate(result.tests):
        is_about_current = test.verdict is Verdict.POSSIBLE_BUG or test.anchor
        names = [CURRENT, *ranked] if is_about_current and CURRENT in rows else ranked
        if name := next((n for n in names if rows[n].cells[j].outcome.is_failure), None):
            cell = rows[name].cells[j]
            test.failure_on, test.failure = name, cell.detail or str(cell.outcome)
            test.failure_line = cell.line or None
            if test.authors:  # Its file is the patch's, and not on disk.
                lines = dict(enumerate(matrix.columns[j].code.splitlines(), test.line))
                test.statement = shortened(lines.get(cell.line, "").strip(), 200) or None
            elif cell.line:
                test.statement = statements(test.path).get(cell.line)


def _statements(root: Path, path: str) -> dict[int, str]:
    """Map each line of the file to the innermost statement there, on one line."""
    try:
        source = shared_source(read_bytes(root / path, path), path)
    except AcesError:
        return {}
    found = {}
    nodes: list[ast.AST] = [source.tree]
    for node in nodes:
        nodes += (child for child in ast.iter_child_nodes(node) if not isinstance(child, ast.expr))
        if isinstance(node, ast.stmt):
            body = getattr(node, "body", None)
            stop = max(body[0].lineno - 1, node.lineno) if body else node.end_lineno or node.lineno
            text = " ".join(line.strip() for line in source.lines[node.lineno - 1 : stop])
            found.update(dict.fromkeys(range(node.lineno, stop + 1), shortened(text, 200)))
    return found
