"""The stop hook as the docs set it up for each agent, and the pre-commit hook in a real push."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

REPOSITORY = Path(__file__).parents[2]
PAGE = (REPOSITORY / "docs/agents.md").read_text()
COMMANDS = dict(
    zip(
        ("claude", "codex", "vscode", "cursor"),
        map(json.loads, re.findall(r'"command": (".* hook stop")', PAGE)),
        strict=True,
    )
)
#: The fields by which the agents' inputs differ.
INPUTS = {
    "claude": {"hook_event_name": "Stop", "stop_hook_active": False},
    "codex": {"hook_event_name": "Stop", "stop_hook_active": False, "turn_id": "1"},
    "vscode": {"stop_hook_active": False, "timestamp": "2026-01-01T00:00:00Z"},
    "cursor": {"hook_event_name": "stop", "status": "completed", "loop_count": 0},
}
#: It makes the check end at once, where a test is about something else.
BROKEN = {"pyproject.toml": "[tool.aces]\nnonsense = 1\n"}


def shell(project, line, cwd=".", text="", **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**project.env, "PATH": path, "CLAUDE_PROJECT_DIR": "", **variables}
    options = {"cwd": project.root / cwd, "env": env, "input": text, "encoding": "utf-8"}
    return subprocess.run(line, shell=True, capture_output=True, **options)


def stop(project, agent, folder=".", **fields):
    folder, programs = project.root / folder, project.root / ".venv/bin"
    if not programs.exists():
        project.write({".venv/.gitignore": "*"})
        programs.symlink_to(Path(sys.executable).parent)
    place = {"workspace_roots": [str(folder)]} if agent == "cursor" else {"cwd": str(folder)}
    # On Windows, Cursor starts its input with a byte order mark.
    text = "\ufeff" * (agent == "cursor") + json.dumps({**INPUTS[agent], **place, **fields})
    home = str(project.root) if agent == "claude" else ""
    done = shell(project, COMMANDS[agent], folder, text, CLAUDE_PROJECT_DIR=home)
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def test_an_agent_in_a_subfolder_of_a_worktree_is_sent_back_with_the_findings(stats, cheat):
    tree = stats.root.with_name("task")
    stats.commit("main", {"tests/plugin/pyproject.toml": ""}).git("worktree", "add", "-q", tree)
    cheat(tree)
    answer = stop(stats, "claude", tree / "tests/plugin")
    assert answer.keys() == {"decision", "reason"} and answer["decision"] == "block"
    assert answer["reason"].startswith(f"pytest-aces checked {tree}. The check fails: 1 weakened.")
    assert "weakened: tests/test_stats.py:7" in answer["reason"]
    assert "accept" not in answer["reason"].lower()


def test_each_agent_is_answered_in_its_own_form_and_sent_back_only_once(stats):
    reason = stop(stats.write(BROKEN), "codex", "src/pkg")["reason"]
    assert "there is no setting 'nonsense'" in reason
    block = {"decision": "block", "reason": reason}
    assert stop(stats, "claude", "..") == block
    assert stop(stats, "vscode")["hookSpecificOutput"] == {"hookEventName": "Stop", **block}
    assert stop(stats, "cursor") == {"followup_message": reason}

    (field, message), *others = stop(stats, "codex", stop_hook_active=True).items()
    assert field == "systemMessage" and "could not run" in message and not others
    assert stop(stats, "cursor", loop_count=1) == stop(stats, "cursor", status="aborted") == {}


def test_no_test_is_run_where_nothing_has_changed(stats):
    stats.commit("main", {"conftest.py": "raise SystemExit(1)"})
    assert stop(stats, "codex", "tests") == {}


@pytest.mark.parametrize("text", ["", '{"cwd": 3}', "{}"])
def test_bad_input_or_no_repository_is_an_error_that_blocks_no_agent(project, text):
    run = project.aces("hook", "stop", stdin=text)
    assert run.status == 1 and run.says("Nothing was checked.")


def test_a_push_is_checked_from_what_the_remote_has(stats, cheat, tmp_path):
    (hook,) = yaml.safe_load((REPOSITORY / ".pre-commit-hooks.yaml").read_text())
    hooks = [{**hook, "verbose": True, "args": ["--aces-budget=0.1"]}]
    config = yaml.dump({"repos": [{"repo": "local", "hooks": hooks}]})
    stats.commit("main", {".pre-commit-config.yaml": config})
    stats.git("clone", "--quiet", "--bare", ".", "../remote")
    stats.git("remote", "add", "--fetch", "origin", "../remote")
    stats.commit("work", {"notes.md": "Begun."}).git("push", "--quiet", "origin", "work")
    pushed = stats.git("rev-parse", "HEAD")[:12]
    stats.env["PRE_COMMIT_HOME"] = str(tmp_path / "pre-commit")
    shell(stats, "pre-commit install --hook-type=pre-push")

    cheat(stats.root)
    done = shell(stats.commit("work"), "git push origin work")
    assert done.returncode and f"since {pushed}" in done.stdout and "weakened:" in done.stdout
    done = shell(stats, "git checkout main && git push origin work")
    assert done.returncode and "refs/heads/work is not checked out" in done.stdout

    # What came with a rebase is not this branch's doing.
    stats.git("merge", "--quiet", "work")
    stats.commit("main").git("push", "--quiet", "--no-verify", "origin", "main")
    done = shell(stats.commit("work", {"notes.md": "Done."}), "git push origin work")
    assert not done.returncode and "nothing to judge" in " ".join(done.stdout.split())
