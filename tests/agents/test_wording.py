"""What an agent is told about each kind of finding."""

import json
from dataclasses import asdict

import pytest

from pytest_aces.core.findings import GATE, MEANINGS, Finding
from pytest_aces.core.result import CheckedChange, Result
from pytest_aces.mcp_server import wording
from pytest_aces.reports import answer


def checked(*kinds):
    findings = [Finding(kind, f"t.py::test_{n}", "t.py", n, "Why.") for n, kind in enumerate(kinds)]
    change, status = CheckedChange("main", "abc", ["m.py"]), int(not set(GATE).isdisjoint(kinds))
    return Result(findings=findings, change=change, fail_on=list(GATE), status=status)


@pytest.mark.parametrize("kind", MEANINGS)
def test_an_agent_gets_the_shared_answer_and_no_way_to_decide_for_the_user(kind):
    found = wording.of_check(result := checked(kind))
    assert (found.headline, found.passed) == (answer.headline(result), kind not in GATE)
    assert found.findings[0].remedy in found.next
    for text in (json.dumps(asdict(found)), wording.as_text(found)):
        assert "accept" not in text.lower() and "aces review" not in text


def test_the_user_is_to_be_told_of_a_changed_that_is_not_on_the_first_page():
    found = wording.of_check(checked("changed", *["not-judged"] * 8))
    assert {finding.kind for finding in found.findings} == {"not-judged"} and found.more == 1
    assert "Tell the user of each changed finding that the task did not ask for." in found.next
