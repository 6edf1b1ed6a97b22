"""``--aces-sarif``: the findings as SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any
from urllib.parse import quote

from pytest_aces.core.findings import GUIDE, MEANINGS, NOT_JUDGED, REMEDIES, Finding
from pytest_aces.core.result import Result
from pytest_aces.core.wording import printable
from pytest_aces.reports.github import repository_path
from pytest_aces.reports.wording import details, fingerprint, reason, title


def render(
    result: Result, findings: Sequence[Finding], root: Path, fail_on: Sequence[str] = ()
) -> str:
    rules = [
        {
            "id": kind,
            "shortDescription": {"text": meaning},
            "fullDescription": {"text": f"{meaning} {REMEDIES[kind]}"},
            "help": {"text": f"{REMEDIES[kind]} See {GUIDE}#{kind} in pytest-aces."},
        }
        for kind, meaning in MEANINGS.items()
    ]
    driver = {"name": "pytest-aces", "version": metadata.version("pytest-aces"), "rules": rules}
    invocation = {
        # GitHub rejects an upload that says otherwise, so each problem is a result too.
        "executionSuccessful": True,
        "toolExecutionNotifications": [
            {"level": "error", "message": _message([problem])} for problem in result.problems
        ],
    }
    problems = [Finding(NOT_JUDGED, None, "pyproject.toml", 1, p, code=p) for p in result.problems]
    # GitHub ignores suppressions, and would open an alert for an accepted finding.
    new = [finding for finding in (*problems, *findings) if finding.accepted is None]
    seen = Counter[tuple[str, ...]]()
    run = {
        "tool": {"driver": driver},
        "invocations": [invocation],
        "results": [_result(finding, root, [*fail_on, NOT_JUDGED], seen) for finding in new],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2) + "\n"


def _result(
    finding: Finding, root: Path, fail_on: Sequence[str], seen: Counter[tuple[str, ...]]
) -> dict[str, Any]:
    # GitHub knows an alert by its rule, its file and this one fingerprint, so twins are numbered.
    seen[alert := (finding.kind, finding.path, fingerprint(finding))] += 1
    uri = quote(repository_path(root, finding.path), errors="surrogateescape")
    place = {"artifactLocation": {"uri": uri}, "region": {"startLine": max(finding.line, 1)}}
    subject = f"{title(finding)}: " if finding.test or finding.targets else ""
    return {
        "ruleId": finding.kind,
        "ruleIndex": list(MEANINGS).index(finding.kind),
        "level": "error" if finding.fails(fail_on) else "warning",
        "message": _message([subject + reason(finding), *details(finding)]),
        "locations": [{"physicalLocation": place}],
        "partialFingerprints": {"primaryLocationLineHash": f"{alert[-1]}:{seen[alert]}"},
        "suppressions": [],
        "properties": {
            "test": finding.test,
            "targets": finding.targets,
            "pWrong": finding.p_wrong,
            "patch": finding.patch,
        },
    }


def _message(lines: Sequence[str]) -> dict[str, str]:
    # Even in plain text, SARIF reads {0} as a placeholder and [text](uri) as a link.
    text = "\n".join(map(printable, lines))
    return {"text": text.replace("{", "{{").replace("}", "}}").replace("](", "] (")}
