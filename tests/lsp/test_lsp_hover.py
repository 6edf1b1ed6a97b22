import pytest
from markdown_it import MarkdownIt

pytest_plugins = ["lsp_fixtures"]
pytestmark = pytest.mark.asyncio(loop_scope="session")

SUMMARY = "stdlib is the best candidate for median."


async def test_the_hover_has_the_ranking_the_input_and_the_diff(any_editor, quickstart):
    hover = await any_editor.open(quickstart / "latency.py").hover("median(samples):")
    lines = [" ".join(line.split()) for line in hover.splitlines()]
    assert any(line.startswith(f"aces: {SUMMARY}") for line in lines)
    assert "1 stdlib, by_parity, trim_ends 8/9" in lines
    assert "6 unsorted 5/9 fails 2 anchors" in lines
    assert "gives 3 in current" in lines[lines.index("median([1, 2, 3, 4])") :][:4]
    assert "- return ordered[len(ordered) // 2]" in lines
    assert "changed" not in hover
    assert ("```diff" in lines) == (any_editor.server.position_encoding == "utf-8")


async def test_the_rest_is_left_to_the_python_server(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    for text in ("samples):", "sorted(", "status_line", "Summaries"):
        assert await source.hover(text) is None


async def test_the_hover_says_what_has_changed(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    source.replace("worst", "most")
    assert "Other parts of the file have changed" in await source.hover("median(samples):")
    source.replace("sorted(", "list(")
    hover = await source.hover("median(samples):")
    assert "Stale: median has changed" in hover
    assert "```diff" not in hover


async def test_names_and_values_stay_text(editor, awkward):
    source = editor.open(awkward / "my src/faces.py")
    hover = await source.hover("𠮷")
    assert "[a](command:x)" in hover
    assert "\\n```\\n# [link](command:x)" in hover
    assert {token.type for token in MarkdownIt().parse(hover)} == {"fence"}
    titles = [*await source.lenses(), *await source.actions("𠮷")]
    assert "Apply [a] (command:x)" in titles
    assert not any("](" in title for title in titles)


async def test_the_lens_previews_and_applies(editor, quickstart):
    source = editor.open(quickstart / "latency.py")
    lenses = await source.lenses()
    assert {title: lens.command.command for title, lens in lenses.items()} == {
        f"{SUMMARY} See it": "aces.preview",
        "Apply stdlib": "aces.apply",
    }
    assert source.at(lenses["Apply stdlib"].range) == "median"
    await editor.execute("aces.apply", *lenses["Apply stdlib"].command.arguments)
    assert "statistics.median(" in source.text
    ((title, lens),) = (await source.lenses()).items()
    assert title.startswith("stdlib has been applied")
    assert lens.command.command == "aces.judge"
