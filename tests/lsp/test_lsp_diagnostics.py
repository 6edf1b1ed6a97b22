import json
import shutil

import pytest
from lsp_editor import POOL_TESTS, Editor, python, until
from lsprotocol import types
from pytest_lsp import client_capabilities

pytest_plugins = ["lsp_fixtures"]
pytestmark = pytest.mark.asyncio(loop_scope="session")


def saved_result(root):
    (path,) = (root / ".aces/.state/results").glob("*.json")
    return path


def rewrite(root, change):
    saved = json.loads(saved_result(root).read_bytes())
    change(saved["target"])
    saved_result(root).write_text(json.dumps(saved))


async def test_a_possible_bug_is_on_the_target_and_links_to_its_test(editor, quickstart):
    source, tests = editor.open(quickstart / "latency.py"), editor.open(quickstart / POOL_TESTS)
    bug = (await editor.diagnostics(source.path, "possible-bug"))["possible-bug"]
    assert source.at(bug.range) == "median"
    assert bug.severity == types.DiagnosticSeverity.Warning
    assert "fails test_even_count" in bug.message
    assert "stdlib is the best candidate" in bug.message
    (link,) = bug.related_information
    assert link.location.uri == tests.uri
    assert tests.at(link.location.range) == "assert median([1, 2, 3, 4]) == 2.5"


async def test_a_suspicious_test_has_its_evidence(editor, quickstart):
    tests = editor.open(quickstart / POOL_TESTS)
    found = (await editor.diagnostics(tests.path, "possible-bug", "suspicious"))["suspicious"]
    assert tests.at(found.range) == "assert median([10, 20, 900]) == 310"
    assert "median([10, 20, 900]) gives 20" in found.message


async def test_a_better_candidate_links_to_the_anchor_that_it_mends(editor, quickstart):
    def fail_an_anchor(target):
        target["tests"] = target["tests"][:3]
        target["matrix"] = {name: row[:3] for name, row in target["matrix"].items()}
        target["matrix"]["current"][0] = "failed"

    rewrite(quickstart, fail_an_anchor)
    source = editor.open(quickstart / "latency.py")
    (found,) = (await editor.diagnostics(source.path, "better-candidate")).values()
    assert found.message.endswith("stdlib passes test_median, which current fails.")
    assert found.related_information[0].location.uri.endswith("tests/test_latency.py")


async def test_a_flaky_test_is_shown_and_a_finding_in_the_baseline_is_not(editor, quickstart):
    def change(target):
        tests = {test["id"].rpartition("::")[2]: test for test in target["tests"]}
        tests["test_one_sample"]["verdict"] = "flaky"
        tests["test_outlier"]["accepted"] = ""

    rewrite(quickstart, change)
    tests = editor.open(quickstart / POOL_TESTS)
    found = await editor.diagnostics(tests.path, "flaky", "possible-bug")
    assert tests.at(found["flaky"].range) == "test_one_sample"


async def test_a_disputed_test_is_shown_and_can_be_answered(editor, quickstart):
    def change(target):
        (test,) = (test for test in target["tests"] if test["id"].endswith("test_outlier"))
        test.update(verdict="undecided", is_disputed=True)

    rewrite(quickstart, change)
    tests = editor.open(quickstart / POOL_TESTS)
    found = (await editor.diagnostics(tests.path, "disputed", "possible-bug"))["disputed"]
    assert found.message.startswith("test_outlier is disputed.") and "310" in tests.at(found.range)
    assert "Reject test_outlier: it is wrong" in await tests.fixes("== 310")


async def test_awkward_files(any_editor, awkward):
    folder = awkward / ".aces/my src/faces/Mood.𠮷/tests"
    source = any_editor.open(awkward / "my src/faces.py")
    tests = any_editor.open(folder / "test_mood.py")
    (bug,) = (await any_editor.diagnostics(source.path, "possible-bug")).values()
    assert source.at(bug.range) == "𠮷"
    found = await any_editor.diagnostics(tests.path, *["possible-bug"] * 4, "suspicious", "vacuous")
    assert tests.at(found["possible-bug"].range) == "assert Mood().𠮷(n) == faces  # 😀"
    assert found["possible-bug"].message.startswith("TestMore::test_some[none] shows")
    assert tests.at(found["vacuous"].range) == "test_nothing"

    await any_editor.diagnostics(folder / "test_cut_off.py", "broken")
    any_editor.open(folder / "test_cut_off.py").replace("(:", "(): pass")
    await any_editor.diagnostics(folder / "test_cut_off.py")


async def test_a_run_in_a_terminal_refreshes_them(plain_editor, quickstart):
    shutil.rmtree(quickstart / ".aces/.state/results")
    source = plain_editor.open(quickstart / "latency.py")
    assert list(await source.lenses()) == ["It has a pool. Judge it"]
    assert python(quickstart, "-m", "pytest", "--aces") == 0
    await plain_editor.diagnostics(source.path, "possible-bug")
    shutil.rmtree(quickstart / ".aces/.state")
    await plain_editor.diagnostics(source.path)
    await plain_editor.diagnostics(quickstart / POOL_TESTS)


@pytest.mark.parametrize("typed", ["import os\n\n", "def half(\n\n"])
async def test_edits_elsewhere_move_them(editor, quickstart, typed):
    for name, codes in {"latency.py": [], POOL_TESTS: ["suspicious"]}.items():
        buffer = editor.open(quickstart / name)
        before = (await editor.diagnostics(buffer.path, "possible-bug", *codes))["possible-bug"]
        text = buffer.at(before.range)
        buffer.set(typed + buffer.text)
        after = before
        while after.range == before.range:
            del editor.client.diagnostics[buffer.uri]
            after = (await editor.diagnostics(buffer.path, "possible-bug", *codes))["possible-bug"]
        assert after.range.start.line == before.range.start.line + 2
        assert buffer.at(after.range) == text


async def test_they_go_stale_with_the_target_and_come_back_on_undo(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    source.replace("sorted(samples)", "list(samples)")
    (stale,) = (await editor.diagnostics(source.path, "stale")).values()
    assert stale.severity == types.DiagnosticSeverity.Hint
    await editor.diagnostics(quickstart / POOL_TESTS, "stale", "stale")
    source.replace("list(samples)", "sorted(samples)")
    await editor.diagnostics(quickstart / POOL_TESTS, "possible-bug", "suspicious")


async def test_a_closed_target_that_changes_on_disk_makes_its_tests_stale(editor, quickstart):
    tests = editor.open(quickstart / POOL_TESTS)
    await editor.diagnostics(tests.path, "possible-bug", "suspicious")
    (quickstart / "latency.py").unlink()
    await editor.diagnostics(tests.path, "stale", "stale")
    await editor.diagnostics(quickstart / "latency.py")


async def test_an_edited_test_goes_stale_alone_and_a_deleted_one_goes(editor, quickstart):
    tests = editor.open(quickstart / POOL_TESTS)
    tests.replace("== 310", "== 20")
    await editor.diagnostics(tests.path, "possible-bug", "stale")
    tests.replace("def test_outlier():\n    assert median([10, 20, 900]) == 20\n", "")
    await editor.diagnostics(tests.path, "possible-bug")


@pytest.mark.parametrize("content", ['{"format": 1, "tar', '{"format": 99}', "[]"])
async def test_a_corrupt_result_is_explained_once(editor, quickstart, content):
    source = editor.open(quickstart / "latency.py")
    await editor.diagnostics(source.path, "possible-bug")
    good = saved_result(quickstart).read_bytes()
    saved_result(quickstart).write_text(content)
    assert "Judge again with: pytest --aces" in await editor.message()
    await editor.diagnostics(source.path)
    saved_result(quickstart).write_bytes(good)
    await editor.diagnostics(source.path, "possible-bug")
    assert not editor.client.messages


async def test_several_workspace_folders(quickstart, awkward):
    capabilities = client_capabilities("visual-studio-code")
    editor = await Editor.start(capabilities, [quickstart])

    def change(added, removed):
        folders = ([types.WorkspaceFolder(f.as_uri(), "") for f in fs] for fs in (added, removed))
        event = types.WorkspaceFoldersChangeEvent(*folders)
        editor.client.workspace_did_change_workspace_folders(
            types.DidChangeWorkspaceFoldersParams(event)
        )

    try:
        change([awkward], [])
        await editor.diagnostics(quickstart / "latency.py", "possible-bug")
        await editor.diagnostics(awkward / "my src/faces.py", "possible-bug")
        refreshes = editor.lens_refreshes
        change([], [quickstart])
        await editor.diagnostics(quickstart / "latency.py")
        await editor.diagnostics(awkward / "my src/faces.py", "possible-bug")
        await until(lambda: editor.lens_refreshes > refreshes)
    finally:
        await editor.quit()
