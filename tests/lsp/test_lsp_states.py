"""What the editor says and offers after a click, an edit or a run that went wrong."""

import asyncio
import shutil

import pytest
from lsp_editor import POOL_TESTS, until

pytest_plugins = ["lsp_fixtures"]
pytestmark = pytest.mark.asyncio(loop_scope="session")

CANDIDATE = ".aces/latency/median/candidates/stdlib.py"


async def test_a_double_click_applies_once(any_editor, quickstart):
    source = any_editor.open(quickstart / "latency.py")
    source.set(source.text + "".join(f"\n\ndef f{n}():\n    return {n}\n" for n in range(600)))
    version, click = source.version, ("aces.apply", source.uri, "median", "stdlib")
    await asyncio.gather(any_editor.execute(*click), any_editor.execute(*click))
    await any_editor.execute(*click)
    assert source.version == version + 1 and not any_editor.client.messages
    assert source.text.count("import statistics") == 1


async def test_applying_again_after_an_undo(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    before = source.text
    for _ in range(2):
        source.set(before)
        await editor.execute("aces.apply", source.uri, "median", "stdlib")
        assert source.text != before


async def test_the_tests_can_be_dealt_with_after_applying(editor, quickstart):
    source, tests = editor.open(quickstart / "latency.py"), editor.open(quickstart / POOL_TESTS)
    await source.choose("def median", "Apply stdlib")
    assert list(await source.lenses()) == ["stdlib has been applied. Save, and judge again"]
    await editor.diagnostics(tests.path, "suspicious")
    await tests.choose("== 310", "Correct")
    assert "== 310" not in tests.text


async def test_a_rejected_test_can_be_deleted(editor, quickstart):
    tests = editor.open(quickstart / POOL_TESTS)
    await tests.choose("== 310", "Reject")
    await editor.diagnostics(tests.path, "possible-bug")
    count = tests.text.count("def test_")
    await tests.choose("== 310", "Delete")
    assert "test_outlier" not in tests.text and tests.text.count("def test_") == count - 1


@pytest.mark.parametrize("path", [POOL_TESTS, CANDIDATE, "tests/test_latency.py"])
async def test_an_edited_test_or_candidate_makes_the_result_stale(editor, quickstart, path):
    source, other = editor.open(quickstart / "latency.py"), editor.open(quickstart / path)
    other.set(other.text + "\nMORE = 1\n")
    (title,) = await source.lenses()
    assert title.startswith(f"Stale: {other.path.name} has unsaved changes")
    other.save()
    reason = f"{other.path.name} has changed since it was judged"
    assert f"Stale: {reason}" in await source.hover("median(")
    assert f"Judge again: {reason}" in await source.actions("def median")

    (lens,) = (await other.lenses()).values()
    await editor.execute(lens.command.command, *lens.command.arguments)
    assert (await editor.message()).endswith("stdlib is the best candidate for median.")
    assert not await other.lenses()


async def test_a_broken_file_of_the_users_tests_is_shown(editor, quickstart):
    (quickstart / "tests/test_latency.py").write_text("import not_installed\n")
    source = editor.open(quickstart / "latency.py")
    await source.choose("def median", "Judge median")
    await editor.message()
    assert "No anchors come from tests/test_latency.py" in await editor.message()
    found = await editor.diagnostics(source.path, "possible-bug", "incomplete")
    assert "not_installed" in found["incomplete"].message


async def test_a_saved_syntax_error_is_named_with_its_line(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    await source.hover("median(")
    source.set(source.text + "\ndef broken(:\n")
    source.save()
    await editor.execute("aces.judge", source.uri, "median")
    line = source.text.count("\n")
    assert f"latency.py:{line} does not compile" in await editor.message()


async def test_a_lens_offers_the_next_step(editor, quickstart):
    shutil.rmtree(quickstart / ".aces/.state")
    source = editor.open(quickstart / "latency.py")
    assert list(await source.lenses()) == ["It has a pool. Judge it"]

    shutil.rmtree(quickstart / ".aces/latency")
    await source.choose("def median", "Judge median")
    assert "nothing to compare it with" in await editor.message()
    (lens,) = (await source.lenses()).values()
    assert lens.command.command == "aces.generate"

    await until(lambda: editor.client.progress_reports)
    (reports,) = editor.client.progress_reports.values()
    stages = [report.message for report in reports if report.message]
    assert "running the candidates" in stages
    assert not [stage for stage in stages if "passed" in stage or "===" in stage]
