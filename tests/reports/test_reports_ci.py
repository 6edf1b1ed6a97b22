import dataclasses
import json
import shutil
from importlib import resources
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest

from pytest_aces.core import result
from pytest_aces.core.findings import Finding
from pytest_aces.core.matrix import Outcome

REPOSITORY = Path(__file__).parents[2]
EXAMPLE = REPOSITORY / "examples" / "gate"
SCHEMA = json.loads(
    resources.files("pytest_aces.reports").joinpath("report.schema.json").read_text()
)
GENERATED = "from pkg.mod import clamp\n\ndef test_wrong():\n    assert clamp(12, 0, 9) == 12\n"


def test_the_example_fails_the_gate_until_its_test_is_mended(project):
    shutil.copytree(EXAMPLE, project.root, dirs_exist_ok=True)
    project.env.update(GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=str(project.root / "summary.md"))
    project.write({"summary.md": "From an earlier step.\n"})
    run = project.judge("--junitxml=junit.xml", "--aces-sarif=out/aces.sarif")
    assert run.status == 1 and run.says("4 passed") and run.says("--aces-fail-on: 1 vacuous")
    assert "\n::error file=tests/test_ai_shipping.py,line=12,title=vacuous" in run.output
    summary = (project.root / "summary.md").read_text()
    assert summary.startswith("From an earlier step.") and "fail-on: 1 vacuous" in summary
    case = ElementTree.parse(project.root / "junit.xml").find(".//*[@name='test_at_the_threshold']")
    assert case.find("properties/*[@name='aces.verdict']").get("value") == "vacuous"
    (sarif,) = json.loads((project.root / "out/aces.sarif").read_text())["runs"]
    assert [finding["ruleId"] for finding in sarif["results"]] == ["vacuous"]
    assert list(sarif["results"][0]["partialFingerprints"]) == ["primaryLocationLineHash"]
    jsonschema.validate(run.report, SCHEMA)

    diff = (EXAMPLE / "README.md").read_text().splitlines()
    old, new = (next(line[1:] for line in diff if line.startswith(f"{sign} ")) for sign in "-+")
    tests = project.root / "tests/test_ai_shipping.py"
    tests.write_text(tests.read_text().replace(old, new))
    run = project.judge()
    assert run.status == 0 and "::error" not in run.output


def test_a_baseline_fails_only_on_new_findings(clamp):
    clamp.pool(tests=GENERATED, other="def clamp(v, lo, hi):\n    return sorted([v, lo, hi])[1]\n")
    clamp.settings('fail-on = "suspicious"\nbaseline = "ci/known.json"')
    run = clamp.judge()
    assert run.status == 4 and run.says("Add --aces-update-baseline")
    run = clamp.judge("--aces-update-baseline")
    assert run.status == 0 and run.says("accepts 1 finding")

    clamp.pool(tests=GENERATED.replace("def", "def test_new():\n    assert clamp(-1, 0, 9)\n\ndef"))
    reports = []
    for seed, flags in enumerate([[], ["--aces-no-cache", "--aces-workers=1"]]):
        clamp.env["PYTHONHASHSEED"] = str(seed)
        run = clamp.judge("--aces-markdown=aces.md", "--aces-sarif=aces.sarif", *flags)
        assert run.status == 1 and run.says("--aces-fail-on: 1 suspicious")
        assert "::error" not in run.output
        reports.append([(clamp.root / name).read_text() for name in ("aces.md", "aces.sarif")])
    assert reports[0] == reports[1] and "### Accepted" in reports[0][0]
    jsonschema.validate(run.report, SCHEMA)


def test_a_report_that_cannot_be_written_stops_no_other(clamp):
    run = clamp.pytest("--aces", "--aces-sarif=pkg", "--aces-markdown=aces.md")
    assert run.status == 1 and run.says("cannot be written")
    assert (clamp.root / "aces.md").exists()


@pytest.mark.parametrize(
    ("name", "kind"),
    {
        "target": result.TargetResult,
        "candidate": result.RankedCandidate,
        "test": result.JudgedTest,
        "finding": Finding,
        "change": result.CheckedChange,
        "mutants": result.MutantCounts,
        "difference": result.Difference,
        "answer": result.Answer,
        "evolution": result.Evolution,
        "ancestry": result.Ancestry,
    }.items(),
)
def test_the_schema_describes_every_field(name, kind):
    assert set(SCHEMA["$defs"][name]["properties"]) == {f.name for f in dataclasses.fields(kind)}


def test_the_schema_has_every_word():
    assert SCHEMA["$defs"]["outcome"]["enum"] == list(Outcome)
    assert SCHEMA["$defs"]["test"]["properties"]["verdict"]["enum"] == [*result.Verdict, None]
