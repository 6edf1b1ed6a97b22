"""``--aces-html``: one page that needs nothing else. ``page/`` has its style and scripts."""

from __future__ import annotations

import base64
import dataclasses
import hashlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence
from html import escape
from importlib import resources
from string import Template
from typing import Any

from pytest_aces.core.advice import advice_on
from pytest_aces.core.digests import digest
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import GUIDE, MEANINGS, Finding
from pytest_aces.core.matrix import CURRENT, Matrix
from pytest_aces.core.result import CheckedChange, JudgedTest, Result, TargetResult
from pytest_aces.core.source.diffs import diff_lines, renames
from pytest_aces.core.source.digests_of_tests import find_definition
from pytest_aces.core.source.python_file import shared_source, split_lines
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import printable
from pytest_aces.reports import change, comparison
from pytest_aces.reports.answer import (
    Item,
    about,
    attention,
    findings,
    headline,
    reproducing,
    selecting,
)
from pytest_aces.reports.grid import MARKS, short_name
from pytest_aces.reports.marked_diff import marked_diff
from pytest_aces.reports.wording import changed_lines, offered_tests, what_ran

#: How many of a test's calls the page shows the values of, and how many lines of its code.
MOST_CALLS, MOST_LINES = 3, 60
_SCRIPTS = "elements words answer change comparison panel matrix evolution target main".split()


def render(result: Result, project: str) -> str:
    items = attention(result)
    items += (about(f, result) for f in findings(result) if f.accepted is not None)
    data = {
        "project": project,
        "headline": headline(result),
        "fails": bool(result.status),
        "summary": list(change.summary(result)),
        "notes": [note for note in result.notes if all(note != item.text for item in items)],
        "items": list(_items(items)),
        "files": list(_files(result, items)),
        "meanings": MEANINGS,
        "guide": GUIDE,
        "outcomes": {mark: outcome for outcome, mark in MARKS.items()},
        "targets": [_target(target, result) for target in result.targets],
    }
    style = _asset("style.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    return Template(_asset("index.html")).substitute(
        title=escape(printable(f"{project}: {data['headline']}")),
        style=style,
        script=script,
        # The browser runs these two and nothing else, should any text ever get in as markup.
        style_hash=_hash(style),
        script_hash=_hash(script),
        data=json.dumps(data, separators=(",", ":"), default=vars).replace("<", "\\u003c"),
    )


def _items(items: Sequence[Item]) -> Iterator[dict[str, Any]]:
    """Yield each with an id that it keeps in the next report, whatever else has changed."""
    seen = Counter[str]()
    for item in items:
        finding = item.finding
        edit = changed_lines(finding) if finding else []
        offers = [offer._asdict() for offer in offered_tests(finding)] if finding else []
        what = finding and (finding.patch, finding.test or (finding.targets, finding.code), edit)
        key = f"{item.kind}-{digest(ascii(what or item.subject or item.text).encode())[:10]}"
        seen[key] += 1
        yield {**vars(item), "id": f"{key}-{seen[key]}", "edit": edit, "offers": offers}


def _files(result: Result, items: Sequence[Item]) -> Iterator[dict[str, Any]]:
    """Yield the change, with its findings. Files that have any come first."""
    if not (result.change or result.mutants):
        return
    texts, moved = result.texts, renames(result.texts)
    origins = {new: old for old, new in moved.items()}
    found: dict[str, dict[int, Finding]] = {}
    for i, finding in enumerate(item.finding for item in items):
        if finding and finding.accepted is None:
            found.setdefault(moved.get(finding.path, finding.path), {})[i] = finding
    account = result.change or CheckedChange("", "")
    for path in dict.fromkeys(
        [*found, *account.code_files, *account.test_files, *account.unjudged_files]
    ):
        own, old = found.get(path, {}), texts.get(origins.get(path, path), ("", ""))[0]
        if path not in moved:
            yield {
                "path": path,
                "origin": origins.get(path),
                "unjudged": account.unjudged_files.get(path),
                "lines": marked_diff(old, texts.get(path, ("", ""))[1], list(own.values())),
                "items": list(own),
            }


def _target(target: TargetResult, result: Result) -> dict[str, Any]:
    matrix, is_comparison = result.matrices[target.id], target.id == PROJECT.id
    data = dataclasses.asdict(dataclasses.replace(target, matrix={}))
    data["summary"] = comparison.summary(target) if is_comparison else what_ran(target)
    data["advice"] = advice = advice_on(target)
    for candidate, fields in zip(target.candidates, data["candidates"], strict=True):
        name = candidate.name
        fields["marks"] = "".join(MARKS[outcome] for outcome in target.matrix[name])
        fields["run"] = reproducing(name)
        fields["apply"] = name == advice.take and advice.commands["Take it"]
        if is_comparison and not candidate.problem:
            fields["against"] = list(comparison.counts_against(target, candidate))
    names = _names(target.tests)
    for j, (test, fields) in enumerate(zip(target.tests, data["tests"], strict=True)):
        fields.update(name=names[j], kind=test.kind, select=selecting(target, test.id), calls=[])
        fields["code"] = _code(test, matrix, j, result.texts.get(test.path, ("", ""))[1])
    _add_observations(data, matrix)
    return data


def _names(tests: Sequence[JudgedTest]) -> list[str]:
    """Return names that are as short as they can be and still tell the tests apart."""
    names = list(map(short_name, tests))
    files = ["".join(test.authors[:1]) or test.path.rpartition("/")[2] for test in tests]
    for places in (files, [test.id.partition("::")[0] for test in tests]):
        uses = Counter(names)
        names = [
            f"{place}: {short_name(test)}" if uses[name] > 1 else name
            for test, name, place in zip(tests, names, places, strict=True)
        ]
    return names


def _code(test: JudgedTest, matrix: Matrix, column: int, text: str) -> list[tuple[int, str]]:
    """Return its definition by line, and any other line of its file on which it fails."""
    if test.authors:
        return list(enumerate(matrix.columns[column].code.splitlines(), test.line))[:MOST_LINES]
    try:
        source = shared_source(text.encode(errors="replace"), test.path)
    except AcesError:
        return [(n, line.rstrip()) for n, line in enumerate(split_lines(text), 1)][:MOST_LINES]
    node = find_definition(source, test.id)
    wanted = {*(source.span(node)[:MOST_LINES] if node else ())}
    wanted |= {row.cells[column].line - 1 for row in matrix.rows}
    return [(i + 1, source.lines[i].rstrip()) for i in sorted(wanted) if 0 <= i < len(source.lines)]


def _add_observations(data: dict[str, Any], matrix: Matrix) -> None:
    """Add messages and values, as numbers in a list of texts, since they repeat."""
    texts = {"": 0}
    places = {row.name: i for i, row in enumerate(matrix.rows)}
    current = matrix.rows[places[CURRENT]].code if CURRENT in places else ""
    for candidate in data["candidates"]:
        row = matrix.rows[places[candidate["name"]]]
        candidate["details"] = [texts.setdefault(cell.detail, len(texts)) for cell in row.cells]
        candidate["lines"] = [cell.line for cell in row.cells]
        is_patch = matrix.target == PROJECT.id
        candidate["diff"] = row.code.splitlines() if is_patch else _diff(current, row.code)

    data["calls"] = []
    for call in matrix.calls:
        tests = [t for j in call.columns if len((t := data["tests"][j])["calls"]) < MOST_CALLS]
        for test in tests:
            test["calls"].append(len(data["calls"]))
        if tests:
            values = (call.values[places[candidate["name"]]] for candidate in data["candidates"])
            said = (f"{'raises' if v.raised else 'gives'} {v.text}" if v else "" for v in values)
            numbers = [texts.setdefault(text, len(texts)) for text in said]
            data["calls"].append({"text": call.text, "values": numbers})
    data["texts"] = list(texts)


def _diff(old: str, new: str) -> list[str]:
    """Return the whole definition, with each line marked."""
    lines = diff_lines(old, new, context=len(old) + len(new))
    return lines[3:] or [f" {line}" for line in new.splitlines()]


def _asset(name: str) -> str:
    return resources.files("pytest_aces.reports").joinpath("page").joinpath(name).read_text("utf-8")


def _hash(text: str) -> str:
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
