import json
from xml.etree import ElementTree

import pytest
from markdown_it import MarkdownIt

from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import Finding
from pytest_aces.core.gate import findings_of, reasons_to_fail
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.result import JudgedTest, RankedCandidate, Result, TargetResult, Verdict
from pytest_aces.core.storage.baseline import Baseline, Entry, read_baseline
from pytest_aces.reports import github, gitlab, junit, markdown, sarif

HOSTILE = "`` ``` <b>x</b> [a](b) {0} *y* @me 5%0A,\n::error::z\r\x1b[2J\ud800\n```\n# h`"


def judged(name, verdict, text="Why."):
    return JudgedTest(f"t.py::{name}", False, verdict, 0.5, 0, None, text, "t.py", 3)


def target_of(*tests, name="m.py::f"):
    candidates = [RankedCandidate("current", 1, 1, 0)]
    matrix = {"current": [Outcome.PASSED] * len(tests)}
    return TargetResult(name, "auto", candidates, list(tests), matrix)


@pytest.fixture
def hostile():
    test = judged(HOSTILE, Verdict.SUSPICIOUS, HOSTILE)
    test.path = test.statement = test.failure = test.failure_on = HOSTILE.replace("\ud800", "")
    accepted = judged("test_b", Verdict.FLAKY)
    accepted.accepted = HOSTILE
    target = target_of(test, accepted, name=HOSTILE)
    target.best, target.notes = HOSTILE, [HOSTILE]
    target.candidates.append(RankedCandidate(HOSTILE, 1, 1, 0))
    target.matrix[HOSTILE] = target.matrix["current"]
    return Result([target], problems=[HOSTILE], notes=[HOSTILE])


@pytest.mark.parametrize("verdict", Verdict)
def test_the_gate_takes_every_verdict(verdict):
    result = Result([target_of(*(judged(each.value, each) for each in Verdict))])
    assert reasons_to_fail(result, [verdict.value]) == [f"1 {verdict}"]
    Baseline([Entry(f"t.py::{verdict}", verdict)]).mark(result)
    assert reasons_to_fail(result, [verdict.value]) == []


def test_a_test_of_two_targets_is_one_finding():
    targets = [target_of(judged("test_a", Verdict.VACUOUS), name=name) for name in "fg"]
    assert [finding.targets for finding in findings_of(Result(targets))] == [["f", "g"]]


def test_a_baseline_does_not_cover_another_verdict():
    result = Result([target_of(judged("test_a", Verdict.VACUOUS))])
    Baseline([Entry("t.py::test_a", Verdict.FLAKY)]).mark(result)
    assert reasons_to_fail(result, ["vacuous", "flaky"]) == ["1 vacuous"]


def test_an_update_keeps_reasons_and_what_was_not_judged(tmp_path):
    (tmp_path / "t.py").touch()
    kept, unseen, mended, gone = (
        Entry(test, Verdict.FLAKY, "m.py::f", "Known.")
        for test in ("t.py::kept", "t.py::unseen", "t.py::mended", "gone.py::test")
    )
    tests = {"kept": Verdict.FLAKY, "mended": Verdict.CONSISTENT, "new": Verdict.BROKEN}
    result = Result([target_of(*(judged(*pair) for pair in tests.items()))])
    baseline = Baseline([kept, unseen, mended, gone])
    baseline.update(result, findings_of(result), tmp_path)
    assert set(baseline.findings) == {kept, unseen, Entry("t.py::new", Verdict.BROKEN, "m.py::f")}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_baseline_saved_on_windows(tmp_path, encoding):
    text = '{"format": 1,\r\n"findings": [{"test": "t.py::é", "verdict": "flaky"}]}\r\n'
    (tmp_path / "b.json").write_bytes(text.encode(encoding))
    assert read_baseline(tmp_path / "b.json") == Baseline([Entry("t.py::é", Verdict.FLAKY)])


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"test": "t", "verdict": "flakey"}, "'flakey'"),
        ({"verdict": "flaky"}, "'test'"),
        ({"test": "t", "verdict": "flaky", "reson": "Known."}, "'reson'"),
    ],
)
def test_a_mistyped_baseline(tmp_path, entry, message):
    (tmp_path / "b.json").write_text(json.dumps({"format": 1, "findings": [entry]}))
    with pytest.raises(AcesError, match=f"b.json cannot be read.*{message}"):
        read_baseline(tmp_path / "b.json")


def test_markdown_keeps_text_in_code(hostile):
    text = markdown.render(hostile)
    blocks = MarkdownIt("commonmark").parse(text.encode().decode())
    tokens = [*blocks, *(child for block in blocks for child in block.children or ())]
    kinds = {token.type for token in tokens if "@me" in token.content and not token.children}
    assert kinds == {"code_inline", "fence"}
    assert not [token for token in tokens if token.type.startswith(("html", "link", "em"))]


def test_markdown_fits_a_step_summary():
    tests = [judged(f"test_{n}", Verdict.BROKEN, "`" * 5000) for n in range(2000)]
    result = Result([target_of(*tests)])
    text = markdown.render(result)
    assert len(text.encode()) < 2**20 and "And 1950 more" in text


def test_annotations_keep_text_as_text(hostile, tmp_path):
    _, line = github.commands(hostile, findings_of(hostile), tmp_path, ["suspicious"])
    _, head, message = line.split("::", 2)
    assert line.isprintable()
    assert [part.partition("=")[0] for part in head.split(",")] == ["error file", "line", "title"]
    assert message.count("%0A") == 2 and "5%250A" in message


def test_paths_start_at_the_top_of_the_checkout(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(tmp_path))
    result, root = Result([target_of(judged("test_a", Verdict.VACUOUS))]), tmp_path / "a b"
    (line,) = github.commands(result, findings_of(result), root)
    assert line == "::warning file=a b/t.py,line=3,title=vacuous%3A test_a::Why."
    assert '"uri": "a%20b/t.py"' in sarif.render(result, findings_of(result), root)

    # As with the checkout's path option.
    (root / ".git").mkdir(parents=True)
    (line,) = github.commands(result, findings_of(result), root / "sub")
    assert line.startswith("::warning file=sub/t.py,")


def test_sarif(hostile, tmp_path):
    (run,) = json.loads(sarif.render(hostile, findings_of(hostile), tmp_path, ["suspicious"]))[
        "runs"
    ]
    problem, new = run["results"]
    assert run["tool"]["driver"]["rules"][new["ruleIndex"]]["id"] == new["ruleId"] == "suspicious"
    assert (new["level"], new["suppressions"]) == ("error", [])
    assert "[a] (b) {{0}}" in new["message"]["text"]
    assert (problem["ruleId"], problem["level"]) == ("not-judged", "error")
    assert run["invocations"][0]["executionSuccessful"]
    assert all(
        r["fullDescription"]["text"] and r["help"]["text"] for r in run["tool"]["driver"]["rules"]
    )


def test_sarif_gives_github_a_fingerprint_that_stays_when_lines_move(hostile, tmp_path):
    def fingerprints(*lines):
        gaps = [Finding("gap", None, "m.py", line, "Why.", code="pass") for line in lines]
        (run,) = json.loads(sarif.render(hostile, gaps, tmp_path))["runs"]
        return [r["partialFingerprints"]["primaryLocationLineHash"] for r in run["results"][-2:]]

    assert fingerprints(3, 9) == fingerprints(5, 20) and len(set(fingerprints(3, 9))) == 2


def test_gitlab_gets_each_new_finding_with_a_fingerprint_of_its_own(hostile, tmp_path):
    hostile.findings = [Finding("gap", None, "m.py", n, "Why.", code="pass") for n in (3, 9)]
    entries = json.loads(gitlab.render(findings_of(hostile), tmp_path, ["suspicious"]))
    assert [entry["severity"] for entry in entries] == ["blocker", "minor", "minor"]
    assert entries[2]["location"] == {"path": "m.py", "lines": {"begin": 9}}
    assert len({entry["fingerprint"] for entry in entries}) == 3
    assert entries[0]["description"].isprintable()


def test_junit_stays_well_formed(hostile, tmp_path):
    path = tmp_path / "junit.xml"
    path.write_text('<testsuite><testcase classname="ci.t" name="test_b"/></testsuite>')
    junit.add_verdicts(hostile, path, "ci")
    suite = ElementTree.parse(path)
    assert suite.find("properties/property").get("value") == "suspicious"
    assert suite.find("testcase/properties/property[@name='aces.verdict']").get("value") == "flaky"
