import json
from pathlib import Path

import pytest
from lsp_editor import POOL_TESTS, python, until
from lsprotocol import types
from pygls.uris import to_fs_path

from pytest_aces.core.storage.results import load_result
from pytest_aces.core.target import Target
from pytest_aces.operations import applying
from pytest_aces.pool import Pool

pytest_plugins = ["lsp_fixtures"]
pytestmark = pytest.mark.asyncio(loop_scope="session")

BEST = "Apply stdlib, the best candidate"


def as_aces_apply_writes(root, path="latency.py", name="median", candidate=None):
    pool = Pool(root, Target(path, name))
    _, data = applying.choose(pool, load_result(root, pool.target), candidate)
    return data.decode("utf-8-sig")


async def test_the_best_is_first_and_preferred(any_editor, quickstart):
    actions = await any_editor.open(quickstart / "latency.py").actions("sorted(")
    assert list(actions) == [
        BEST,
        "Apply floor_mean, ranked 5",
        "Apply unsorted, ranked 6 (fails 2 anchors)",
        "Preview the diff of stdlib",
        "Preview the diff of floor_mean",
        "Preview the diff of unsorted",
        "Judge median",
        "Generate candidates and tests for median",
        "Evolve a fix for median",
        "Check the change on this branch",
    ]
    assert [title for title, action in actions.items() if action.is_preferred] == [BEST]
    assert actions[BEST].diagnostics[0].code == "possible-bug"


async def test_the_edit_is_lazy_only_where_it_can_be(editor, plain_editor, quickstart):
    lazy = (await editor.open(quickstart / "latency.py").actions("def median"))[BEST]
    inline = (await plain_editor.open(quickstart / "latency.py").actions("def median"))[BEST]
    assert lazy.edit is None
    assert (await editor.client.code_action_resolve_async(lazy)).edit
    assert inline.edit


async def test_the_edit_is_minimal(plain_editor, quickstart):
    source = plain_editor.open(quickstart / "latency.py")
    edits = (await source.actions("def median"))[BEST].edit.changes[source.uri]
    replaced = "".join(source.at(edit.range) for edit in edits)
    assert replaced == "    ordered = sorted(samples)\n    return ordered[len(ordered) // 2]\n"


@pytest.mark.parametrize("candidate", ["stdlib", "unsorted"])
async def test_the_edit_is_what_aces_apply_writes(any_editor, quickstart, candidate):
    source = any_editor.open(quickstart / "latency.py")
    await source.choose("def median", f"Apply {candidate}")
    assert source.text == as_aces_apply_writes(quickstart, candidate=candidate)


async def test_an_awkward_file_is_edited_byte_for_byte(any_editor, awkward):
    source = any_editor.open(awkward / "my src/faces.py")
    await source.choose("𠮷", "Apply [a]")
    assert source.text == as_aces_apply_writes(awkward, "my src/faces.py", "Mood.𠮷")


@pytest.mark.parametrize(
    "typed",
    [
        lambda text: "# A comment.\n" + text,
        lambda text: text.replace("def median", "def half(a,\n\ndef median"),
        lambda text: text.replace("worst {", "worst {'"),
        lambda text: text.replace("\n", "\r\n"),
    ],
    ids=["above", "half-typed above", "half-typed below", "line endings"],
)
async def test_unsaved_edits_elsewhere_are_kept(any_editor, quickstart, typed):
    source = any_editor.open(quickstart / "latency.py")
    source.set(typed(source.text))
    await any_editor.execute("aces.apply", source.uri, "median", "stdlib")
    assert source.text == typed(as_aces_apply_writes(quickstart, candidate="stdlib"))


async def test_an_unsaved_import_is_not_brought_twice(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    source.replace("\n\ndef median", "\nimport statistics\n\n\ndef median")
    source.save()
    await editor.execute("aces.apply", source.uri, "median", "stdlib")
    assert source.text.count("import statistics") == 1
    assert "statistics.median(samples)" in source.text


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("sorted(samples)", "list(samples)"),
        ("sorted(samples)", "sorted(samples"),
        ("// 2]\n", "// 2]\n    if\n"),
        ("// 2]\n\n", "// 2]\n\n    if\n"),
    ],
)
async def test_edits_are_withheld_once_the_target_changes(any_editor, quickstart, old, new):
    source = any_editor.open(quickstart / "latency.py")
    assert await source.fixes("def median")
    source.replace(old, new)
    assert await source.fixes("def median") == {}
    await any_editor.execute("aces.apply", source.uri, "median", "stdlib")
    assert "median has changed since it was judged" in await any_editor.message()


async def test_an_action_that_went_stale_before_it_was_resolved(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    action = (await source.actions("def median"))[BEST]
    source.replace("sorted(", "list(")
    assert (await editor.client.code_action_resolve_async(action)).edit is None
    assert "has changed" in await editor.message()


async def test_a_candidate_that_was_edited_is_withheld(any_editor, quickstart):
    path = quickstart / ".aces/latency/median/candidates/stdlib.py"
    path.write_text(path.read_text().replace("median(samples)\n", "mean(samples)\n"))
    source = any_editor.open(quickstart / "latency.py")
    source.replace("worst", "most")
    titles = [title for title in await source.actions("def median") if "stdlib" in title]
    assert titles == ["Judge again: stdlib.py has changed since it was judged"]
    assert "stdlib.py has changed" in await source.hover("median(samples):")


async def test_the_preview(editor, plain_editor, quickstart):
    await editor.open(quickstart / "latency.py").choose("def median", "Preview the diff of floor")
    path = Path(to_fs_path(editor.client.shown_documents[-1].uri))
    assert "+    return (ordered[middle] + ordered[~middle]) // 2\n" in path.read_text()

    source = plain_editor.open(quickstart / "latency.py")
    await source.choose("def median", "Preview the diff of floor")
    assert str(path) in await plain_editor.message()
    assert await plain_editor.execute("aces.splice", source.uri, "median", "stdlib") == {
        "before": source.text,
        "after": as_aces_apply_writes(quickstart),
    }


async def test_correcting_a_test(any_editor, quickstart):
    tests = any_editor.open(quickstart / POOL_TESTS)
    expected = tests.text.replace("== 310", "== 20")
    await tests.choose("== 310", "Correct test_outlier: expect 20, not 310")
    assert tests.text == expected


async def test_correcting_a_value_after_wide_characters(any_editor, awkward):
    tests = any_editor.open(awkward / ".aces/my src/faces/Mood.𠮷/tests/test_mood.py")
    expected = tests.text.replace("== '😀'  #", "== '😀😀😀😀😀'  #")
    await tests.choose("def test_five", "Correct")
    assert tests.text == expected


async def test_accepting_and_rejecting(editor, quickstart):
    tests = editor.open(quickstart / POOL_TESTS)
    await tests.choose("== 2.5", "Reject test_even_count")
    assert await editor.message() == "aces: Rejected test_even_count."
    await editor.diagnostics(tests.path, "suspicious")
    assert "Delete test_even_count" in await tests.fixes("== 2.5")
    await tests.choose("== 2.5", "Withdraw your answer")
    await editor.diagnostics(tests.path, "possible-bug", "suspicious")

    await tests.choose("== 2.5", "Accept test_even_count")
    await until(
        lambda: "You answered that it is right" in str(editor.client.diagnostics[tests.uri])
    )
    answers = json.loads((quickstart / ".aces/latency/median/answers.json").read_text())
    assert answers["tests"][f"{POOL_TESTS}::test_even_count"]["right"] is True


async def test_nothing_that_runs_code_is_offered_unasked(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    assert "Judge status_line" in await source.actions("def status_line")
    automatic = types.CodeActionTriggerKind.Automatic
    assert await source.actions("def status_line", trigger_kind=automatic) == {}
    assert await source.actions("def median", only=["source", "source.fixAll"]) == {}
    on_a_test = await editor.open(quickstart / "tests/test_latency.py").actions("def test_median")
    assert list(on_a_test) == ["Check the change on this branch"]


async def test_looking_and_saving_run_nothing(editor, quickstart):
    trap = "open(__file__ + '.ran', 'w').close()\n"
    (quickstart / "conftest.py").write_text(trap)
    source = editor.open(quickstart / "latency.py")
    source.set(source.text + trap)
    source.save()
    await editor.diagnostics(source.path, "possible-bug")
    await source.hover("median(samples):")
    await source.choose("def median", BEST)
    await editor.diagnostics(source.path)
    assert not editor.client.progress_reports
    assert not list(quickstart.glob("*.ran"))
    python(quickstart, "latency.py")
    assert list(quickstart.glob("*.ran"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "aces.apply takes these strings: uri, function, candidate."),
        (["URI", "median", 3], "aces.apply takes these strings"),
        (["untitled:1", "median", "b"], "untitled:1 is not a file."),
        (["URI", "status_line", "b"], "status_line in latency.py has not been judged."),
        (["URI", "median", "../b"], "median has no judged candidate '../b'."),
    ],
)
async def test_bad_arguments(editor, quickstart, arguments, message):
    uri = editor.open(quickstart / "latency.py").uri
    await editor.execute("aces.apply", *(uri if word == "URI" else word for word in arguments))
    assert message in await editor.message()
