"""The action, the pre-commit hook and the packages, used as the docs say."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

REPOSITORY = Path(__file__).parents[2]
WORKFLOW = REPOSITORY / "examples/gate/.github/workflows/aces.yml"
LOOSENED = {
    "pkg/mod.py": "def clamp(value, low, high):\n    return max(low, value)\n",
    "tests/test_mod.py": """
        from pkg.mod import clamp

        def test_inside():
            assert clamp(5, 0, 9) == 5

        def test_above():
            assert clamp(12, 0, 9) > 0
    """,
}


def shell(project, *words, cwd=".", **variables):
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    env = {**project.env, "PATH": path, **variables}
    done = subprocess.run(words, cwd=project.root / cwd, env=env, capture_output=True, text=True)
    print(done.stdout, done.stderr)
    return done.returncode, done.stdout + done.stderr


@pytest.fixture
def published(tmp_path):
    """A git repository of the files that are shipped, as they are now."""
    root = tmp_path / "published"
    for name in ("pytest_aces", "lsp_server"):
        shutil.copytree(REPOSITORY / name, root / name, ignore=shutil.ignore_patterns("*.pyc"))
    for name in ("pyproject.toml", "README.md", "LICENSE", ".pre-commit-hooks.yaml"):
        shutil.copy(REPOSITORY / name, root)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for words in (["init"], ["add", "--all"], ["commit", "--message", "all"]):
        subprocess.run(["git", *identity, *words], cwd=root, check=True, capture_output=True)
    return root


@pytest.mark.skipif(not shutil.which("actionlint"), reason="actionlint is not on PATH")
def test_the_documented_workflow_fits_the_action(project):
    text = WORKFLOW.read_text()
    assert text in (REPOSITORY / "docs/ci.md").read_text()
    # With a local action, actionlint checks its metadata and the inputs too.
    files = {".github/workflows/aces.yml": text.replace("OWNER/pytest-aces@main", "./")}
    project.commit("main", {**files, "action.yml": (REPOSITORY / "action.yml").read_text()})
    assert shell(project, "actionlint")[0] == 0


@pytest.mark.parametrize("event", ["pull_request", "push"])
def test_the_action_checks_a_shallow_checkout_in_a_folder_of_the_workspace(clamp, event):
    before = clamp.commit("main").git("rev-parse", "HEAD").strip()
    clamp.commit("main" if event == "push" else "agent", LOOSENED)
    workspace = clamp.root.with_name("workspace")
    clamp.git("clone", "--quiet", "--depth=1", clamp.root.as_uri(), str(workspace / "code"))
    (step,) = yaml.safe_load((REPOSITORY / "action.yml").read_text())["runs"]["steps"]
    given = {"ARGS": "--aces-sarif=aces.sarif\n--aces-workers=1", "PYTHON": sys.executable}
    given |= {"BASE": "", "DEFAULT_BRANCH": "main", "BEFORE": before, "HAS_LABEL": "false"}
    assert given.keys() == step["env"].keys()
    runner = {
        "ACTIONS": "true",
        "ACTION_PATH": str(REPOSITORY),
        "WORKSPACE": str(workspace),
        "EVENT_NAME": event,
        "SHA": clamp.git("rev-parse", "HEAD").strip(),
        "REF_NAME": "main" if event == "push" else "1/merge",
        "BASE_REF": "" if event == "push" else "main",
    }
    given |= {f"GITHUB_{name}": value for name, value in runner.items()}
    status, output = shell(clamp, "bash", "-c", step["run"], cwd=workspace / "code", **given)
    assert status == 1 and "::error file=tests/test_mod.py,line=6,title=weakened" in output
    assert (workspace / "code/aces.sarif").exists()


@pytest.mark.parametrize(
    ("event", "branch", "has_label", "is_trusted"),
    [
        ("pull_request", "1/merge", "false", False),
        ("pull_request", "1/merge", "true", True),
        ("push", "agent", "false", False),
        ("push", "main", "false", True),
    ],
)
def test_the_action_trusts_only_what_was_reviewed(project, event, branch, has_label, is_trusted):
    given = {"BASE": "main", "ARGS": "", "PYTHON": "echo", "DEFAULT_BRANCH": "main"}
    given |= {"HAS_LABEL": has_label, "GITHUB_EVENT_NAME": event, "GITHUB_REF_NAME": branch}
    output = shell(project.commit("main"), "bash", REPOSITORY / "scripts/action", **given)[1]
    assert ("--aces-trust-change" in output) == is_trusted


def test_the_pre_commit_hook_stops_a_commit_that_weakens_a_test(clamp, published, tmp_path):
    home = {"PRE_COMMIT_HOME": str(tmp_path / "pre-commit")}
    revision = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=published, text=True)
    hooks = [{"repo": str(published), "rev": revision.strip(), "hooks": [{"id": "aces-check"}]}]
    clamp.commit("main", {".pre-commit-config.yaml": yaml.dump({"repos": hooks})})
    status, output = shell(clamp, "pre-commit", "try-repo", published, **home)
    assert status == 0 and "aces check" in output and "Passed" in output

    shell(clamp.write(LOOSENED), "pre-commit", "install", **home)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    status, output = shell(clamp, "git", *identity, "commit", "--all", "--message=loosen", **home)
    assert status == 1 and "weakened: tests/test_mod.py:6 test_above" in output


@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_installed_copy_checks_a_branch_and_says_how_to_get_more(clamp, published, way):
    uv = [sys.executable, "-m", pytest.importorskip("uv").__name__]
    venv, source = published.with_name("venv"), f"git+{published.as_uri()}"
    if way == "wheel":
        subprocess.run([*uv, "build", "--quiet", "--wheel", published], check=True)
        (source,) = published.glob("dist/*.whl")
    subprocess.run([*uv, "venv", "--quiet", "--python", sys.executable, venv], check=True)
    subprocess.run([*uv, "pip", "install", "--quiet", "--python", venv, source], check=True)
    clamp.with_installed_plugins().commit("main").commit("agent", LOOSENED)
    status, output = shell(clamp, venv / "bin/aces", "check")
    assert status == 1 and "weakened: tests/test_mod.py:6" in output
    status, output = shell(clamp, venv / "bin/aces", "mcp")
    assert status == 2 and f"uv pip install --python {venv}/bin/python 'mcp>=2'" in output
    asking = "from pytest_aces.core.installation import installing_us as i; print(i('py'))"
    assert published.as_uri() in shell(clamp, venv / "bin/python", "-c", asking)[1]
