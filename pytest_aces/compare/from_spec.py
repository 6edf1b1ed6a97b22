"""Have a model write tests from the text of the task. It sees the old code, and no patch."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence

from pytest_aces.check.pairing import Tests
from pytest_aces.compare.patches import Patch, of_tests
from pytest_aces.core.source import names
from pytest_aces.core.source.modules import module_name
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.target import Target
from pytest_aces.generation.consulting import Consultant
from pytest_aces.generation.context import fenced
from pytest_aces.generation.salvage import salvage

_TESTS_PER_REQUEST = 5
#: Of each part of the prompt that shows code.
_LONGEST = 3000


def written_tests(
    model: Consultant, disk: Tests, targets: Sequence[Target], home: str
) -> Iterator[Patch]:
    """Yield a file of tests for each reply. ``targets`` are what most patches change."""
    root, suite, number = disk.version.root, disk.report, model.tests
    sources = {t.path: source for t in targets if (source := disk.version.source(t.path))}
    code = "\n\n".join(f"{t.path} has this today:\n{_old(sources[t.path], t)}" for t in targets)
    reaching = (t for t in suite.tests if any(f.id in suite.seen(t).functions for f in targets))
    example = min(map(disk.reader.of, reaching), key=len, default="")[:_LONGEST]
    requests = -(-number // _TESTS_PER_REQUEST)
    prompts = {
        f"model {n + 1}": model.templates.render(
            "task",
            spec=model.spec,
            code=code,
            example=example and f"This is one of the project's tests:\n{fenced(example)}",
            count=len(range(n, number, requests)),
            cases=model.templates.rotate("cases", n),
            modules=", ".join(module_name(root, path) for path in sources) or "the project",
        )
        for n in range(requests)
    }
    replies = model.ask(prompts, "tests from the spec")
    for name, reply in zip(prompts, replies, strict=True):
        if reply:
            nodes = [statement.node for statement in salvage(reply).statements]
            text = _as_a_file(nodes, {module_name(root, p): s for p, s in sources.items()})
            yield of_tests(root, name, text.encode(), home, f"from_{name}")


def _old(source: Source, target: Target) -> str:
    nodes = source.definitions(target.parts) if target.qualname else []
    text = "\n".join(source.indent(node) + source.text_of(node) for node in nodes)
    return fenced((text or source.text)[:_LONGEST])


def _as_a_file(nodes: Sequence[ast.stmt], modules: dict[str, Source]) -> str:
    """Leave out loose calls and its own version of the code, and add the imports that it lacks."""
    homes = {name: m for m, source in modules.items() for name in names.bound(*source.tree.body)}
    kept = [
        node
        for node in nodes
        if not isinstance(node, ast.Expr | ast.Assert | ast.If)
        if not (hasattr(node, "body") and names.bound(node) & homes.keys())
    ]
    lacking = sorted(names.needed(*kept) - names.bound(*kept))
    imports = [f"from {homes[name]} import {name}" for name in lacking if name in homes]
    imports += ["import pytest"] if "pytest" in lacking else []
    return "\n\n".join([*imports, *map(ast.unparse, kept)]) + "\n"
