"""``--aces-gitlab``: the findings as a code quality report, which a merge request shows."""

from __future__ import annotations

import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from pytest_aces.core.findings import MILD, REMEDIES, Finding
from pytest_aces.core.wording import printable
from pytest_aces.reports.github import repository_path
from pytest_aces.reports.wording import fingerprint, reason, title


def render(findings: Sequence[Finding], root: Path, fail_on: Sequence[str] = ()) -> str:
    entries, seen = [], Counter[str]()
    for finding in (finding for finding in findings if finding.accepted is None):
        # Of several entries with one fingerprint, GitLab shows only the first.
        seen[key := f"{finding.kind}-{fingerprint(finding)}"] += 1
        text = f"{finding.kind}: {title(finding)}. {reason(finding)} {REMEDIES[finding.kind]}"
        severity = "minor" if finding.kind in MILD else "major"
        entries.append(
            {
                "description": printable(text),
                "check_name": f"aces/{finding.kind}",
                "fingerprint": f"{key}-{seen[key]}",
                "severity": "blocker" if finding.fails(fail_on) else severity,
                "location": {
                    "path": repository_path(root, finding.path),
                    "lines": {"begin": max(finding.line, 1)},
                },
            }
        )
    return json.dumps(entries, indent=2) + "\n"
