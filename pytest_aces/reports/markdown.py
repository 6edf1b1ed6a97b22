"""``--aces-markdown``: a summary for a CI job or a pull request.

Whatever a user or a model wrote goes in code, where it cannot become markup, a link or a mention.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from pytest_aces.core.advice import advice_on
from pytest_aces.core.findings import Finding
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import Result, TargetResult, Verdict
from pytest_aces.core.wording import count, printable, shortened
from pytest_aces.reports.answer import findings, headline
from pytest_aces.reports.change import summary
from pytest_aces.reports.wording import details, failing_tests

#: With these, a summary stays below the 1 MiB that GitHub accepts.
MOST_ITEMS, MOST_LINES, LONGEST_LINE = 50, 30, 400


def render(result: Result) -> str:
    found = findings(result)
    new = [finding for finding in found if finding.accepted is None]
    accepted = [finding for finding in found if finding.accepted is not None]
    blocks = [
        "## pytest-aces",
        f"**{headline(result, _code)}**",
        *(_code(line) for line in summary(result)),
        *_section("Failing tests", [f"- {_code(line)}" for line in failing_tests(result)]),
        *_section("Problems", [f"- {_code(problem)}" for problem in result.problems]),
        *_section("Findings", [_finding(finding, result.fail_on) for finding in new]),
        *_section("Accepted", list(map(_accepted, accepted))),
        *_section("Targets", list(map(_target, result.targets))),
        *_section("Notes", [f"- {_code(note)}" for note in result.notes]),
    ]
    return "\n\n".join(blocks) + "\n"


def _section(title: str, items: Sequence[str]) -> Iterator[str]:
    if items:
        yield f"### {title}"
        yield "\n".join(items[:MOST_ITEMS])
    if len(items) > MOST_ITEMS:
        yield f"And {len(items) - MOST_ITEMS} more, which the JSON and HTML reports have."


def _finding(finding: Finding, fail_on: Sequence[str]) -> str:
    more = details(finding)
    lines = [
        _line(text)
        for text in (*finding.evidence, finding.reason, *more[len(finding.evidence) :][:MOST_LINES])
    ]
    fence = _backticks(" ".join(lines), least=3)
    gate = ", which fails the gate" if finding.fails(fail_on) else ""
    return "\n  ".join([_title(finding) + gate, fence, *lines, fence])


def _accepted(finding: Finding) -> str:
    reason = finding.accepted
    return _title(finding) + (f": {_code(reason)}" if reason else "")


def _title(finding: Finding) -> str:
    name, place = NodeId.parse(finding.test or "").local, finding.place
    return (
        f"- **{finding.kind}** "
        + " at ".join(map(_code, filter(None, (name, place))))
        + (f" in {_code(finding.patch)}" if finding.patch else "")
    )


def _target(target: TargetResult) -> str:
    verdicts = Counter(test.verdict for test in target.tests)
    tally = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in Verdict if verdicts[verdict])
    line = f"- {_code(target.id)}: {count(len(target.candidates), 'candidate')}."
    lines = [line + (f" Generated tests: {tally}." if tally else "")]
    if (advice := advice_on(target)).kind:
        lines.append(_code(advice.text))
        lines += (f"{label}: {_code(text)}" for label, text in advice.commands.items())
    return "\n  - ".join([*lines, *map(_code, target.notes[:3])])


def _code(text: str) -> str:
    text = _line(text)
    ticks = _backticks(text, least=1)
    return f"{ticks} {text} {ticks}" if "`" in text or not text else f"{ticks}{text}{ticks}"


def _line(text: str) -> str:
    return shortened(printable(text), LONGEST_LINE)


def _backticks(text: str, *, least: int) -> str:
    return "`" * max([least, *(len(run) + 1 for run in re.findall("`+", text))])
