"""The docs' commands are run or parsed, their outputs compared, and their links followed."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path

import pytest
import yaml
from markdown_it import MarkdownIt

from pytest_aces.cli import COMMANDS, build_parser
from pytest_aces.core.findings import GUIDE, MEANINGS
from pytest_aces.core.settings import Settings, read_settings, tomllib

REPOSITORY = Path(__file__).parents[1]
PAGES = [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))]
PAGES += sorted(REPOSITORY.glob("examples/*/README.md"))
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda p: str(p.relative_to(REPOSITORY)))

#: Stands in for a coding agent, in the examples that need a model.
AGENT = """\
import sys
prompt = sys.stdin.read()
if "Write pytest tests" in prompt or "pytest test" in prompt:
    for year, is_leap in ((2000, True), (2100, False), (2023, False)):
        print(f"def test_{year}():\\n    assert is_leap({year}) is {is_leap}\\n")
elif "1900" in prompt:
    print("def is_leap(year):\\n    return year % 4 == 0 and (year % 100 != 0 or year % 400 == 0)")
else:
    print("def is_leap(year):\\n    return year % (400 if year % 100 == 0 else 4) == 0")
"""


def tokens(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def blocks(page, language):
    return [token.content for token in tokens(page) if token.info == language]


def start(project, example):
    """A copy of that example, with its folders as branches if it has several versions."""
    source = REPOSITORY / "examples" / example
    shutil.rmtree(project.root)
    versions = sorted((p for p in source.iterdir() if p.name.startswith("agent")), key=str)
    ignored = shutil.ignore_patterns(".state", "__pycache__", ".pytest_cache")
    for folder in [source / "main", *versions] if versions else [source]:
        shutil.copytree(folder, project.root, dirs_exist_ok=True, ignore=ignored)
        if versions:
            (project.commit if len(versions) == 1 else project.attempt)(folder.name, {})
    agent = project.root.with_name("bin") / "my-agent"
    agent.parent.mkdir(exist_ok=True)
    agent.write_text(f"#!{sys.executable}\n{AGENT}")
    agent.chmod(0o755)
    project.env["PATH"] = f"{agent.parent}{os.pathsep}{os.environ['PATH']}"


def run(project, line):
    program, *words = shlex.split(line)
    output = {"aces": project.aces, "pytest": project.pytest}[program](*words).output
    return re.sub(r"(?m)^(aces: [a-z]|\[[#.]+\] ).*\n", "", output)


def steady(text):
    """Without what differs from run to run."""
    text = re.sub(r" in \d+\.\d+s|(?<=commit )\w{7}|[\d,]+(?= tokens)", "", text)
    return " ".join(text.split())


@every_page
def test_each_output_is_what_its_command_prints(page, project):
    for token in tokens(page):
        if example := re.match(r"<!-- in examples/(\w+) -->", token.content):
            start(project, example[1])
        for step in re.split(r"(?m)^\$ ", token.content)[1:] if token.info == "console" else ():
            line, _, shown = step.partition("\n")
            parts = (re.escape(steady(part)) for part in re.split(r"(?m)^\.\.\.\n", shown))
            assert re.fullmatch(".*".join(parts), steady(run(project, line))), line


@every_page
def test_each_command_and_flag_exists(page, pytestconfig):
    spans = [c.content for t in tokens(page) for c in t.children or () if c.type == "code_inline"]
    lines = [line for block in blocks(page, "sh") for line in block.replace("\\\n", "").split("\n")]
    for line in (*spans, *lines):
        if re.match(rf"aces ({'|'.join(COMMANDS)}) ", line):
            words = shlex.split(line.partition(" -- ")[0], comments=True)[1:]
            if words[0] not in ("check", "compare", "hook") and "--help" not in words:
                build_parser().parse_args(words)
    for flag in re.findall(r"--(aces(?:-[a-z]+)+)", page.read_text("utf-8")):
        assert hasattr(pytestconfig.option, flag.replace("-", "_")), flag
    for script in re.findall(r"\b(?:benchmarks|scripts)/[\w/.]*\w", " ".join([*spans, *lines])):
        assert (REPOSITORY / script).exists()


@every_page
def test_each_file_that_is_shown_can_be_read(page, tmp_path):
    for text in blocks(page, "toml"):
        assert tomllib.loads(text)
        (tmp_path / "pyproject.toml").write_text(text)
        assert (read_settings(tmp_path) != Settings()) == ("[tool.aces" in text)
    assert all(map(json.loads, blocks(page, "json")))
    assert all(map(yaml.safe_load, blocks(page, "yaml")))
    for text in blocks(page, "python"):
        code = compile(text, page.name, "exec")
        if "from pytest_aces" in text:
            exec(code, {})


@every_page
def test_each_link_leads_somewhere(page):
    text = re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))
    for link in re.findall(r'\]\(([^)]+)\)|(?:src|srcset)="([^"]+)"', text):
        path, _, section = "".join(link).partition("#")
        target = page.parent / path if path else page
        assert target.exists(), link
        if section:
            titles = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8"))
            assert section in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]


def test_each_kind_of_finding_has_a_section():
    sections = re.findall(r"(?m)^## (.*)", (REPOSITORY / GUIDE).read_text("utf-8"))
    assert set(MEANINGS) <= set(sections)
