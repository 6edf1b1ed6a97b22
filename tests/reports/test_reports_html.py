import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from lsp_server.project_runs import _report as editors_report
from pytest_aces.core.advice import advice_on
from pytest_aces.core.findings import Finding
from pytest_aces.core.matrix import Call, Cell, Column, Matrix, Outcome, Row, Value
from pytest_aces.core.records import load
from pytest_aces.core.result import Ancestry, CheckedChange, Evolution, Result
from pytest_aces.mcp_server.wording import of_check
from pytest_aces.pool.conclusion import score
from pytest_aces.reports import html
from pytest_aces.scoring import METHODS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTILE = '</script><!--<img src=x onerror="alert(1)">$data\u202e'
PRINTED = re.compile(r"(?m)^[a-z-]+: (\S+:\d+) ")
PASSED = Cell(Outcome.PASSED)

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")
expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """No test may leave an error in the console, or make the page load anything."""
    page, mishaps = browser.new_page(viewport={"width": 1280, "height": 900}), []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda mishap: mishaps.append(mishap))
    page.on("request", lambda r: r.is_navigation_request() or mishaps.append(r))
    yield page
    page.close()
    assert not mishaps


def judged(root, matrix):
    return score(root, matrix, {}, "auto", METHODS["auto"])


def show(page, root, result, *matrices):
    """The view of the first target, if there is one."""
    result.matrices = {matrix.target: matrix for matrix in matrices}
    (root / "aces.html").write_text(html.render(result, HOSTILE), encoding="utf-8")
    page.goto((root / "aces.html").as_uri())
    if matrices:
        page.get_by_label("Function").select_option(index=1)


def answered(project, page, command, *args):
    """Run it and open its page. Every output must give the same answer."""
    run = command(*args, "--aces-html=../aces.html", "--aces-markdown=../aces.md", "--color=no")
    page.goto(project.root.with_name("aces.html").as_uri())
    markdown = project.root.with_name("aces.md").read_text().replace("`", "")
    headline = run.report["headline"]
    assert bool(re.match("The (check|run) fails", headline)) == bool(run.status)
    assert run.says(headline) and f"**{headline}**" in markdown
    expect(page.get_by_role("heading", level=1)).to_have_text(headline)
    expect(page).to_have_title(f"project: {headline}")

    places = [f"{finding['path']}:{finding['line']}" for finding in run.findings()]
    assert [text.strip() for text in page.locator("h3 .quiet").all_text_contents()] == places
    assert re.findall(r"(?m)^- \*\*.*?(\S+:\d+)", markdown) == places
    # The terminal leaves some out, and has those of a function together.
    printed = PRINTED.findall(run.output)
    assert set(printed) <= set(places) and printed[:1] == places[:1]

    offered = page.locator(".command", has_text="Take it").locator("code").all_text_contents()
    for text in (run.output, markdown):
        assert re.findall(r"Take it: +(.*)", text) == offered

    # An agent's answer and the editor's are made from the JSON report.
    result = load(Result, run.report)
    told = of_check(result)
    assert (told.headline, told.passed) == (headline, not run.status)
    assert [finding.place for finding in told.findings] == places[: len(told.findings)]
    opened = "\n".join(editors_report(result))
    assert opened.startswith(headline) and PRINTED.findall(opened) == printed
    taken = [advice.take for advice in map(advice_on, result.targets) if advice.take]
    assert taken == [line.split()[-1] for line in offered]
    return run


def is_narrow_enough(page):
    page.set_viewport_size({"width": 360, "height": 700})
    return page.evaluate("document.documentElement.scrollWidth") <= 360


def cells(page, test):
    return page.locator(".line", has=page.get_by_text(test, exact=True)).get_by_role("gridcell")


def lightness(locator, name):
    colour = locator.evaluate("(node, name) => getComputedStyle(node)[name]", name)
    linear = [(int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)[:3]]
    return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(*two):
    return max(two) / min(two)


def test_the_quickstart(project, page):
    shutil.copytree(EXAMPLES / "quickstart", project.root, dirs_exist_ok=True)
    answered(project, page, project.judge)
    expect(page.get_by_role("heading", level=1)).to_have_text(
        "stdlib is the best candidate for median."
    )
    expect(page.locator(".card .badge")).to_have_text(
        ["better candidate", "possible-bug", "suspicious"]
    )
    expect(page.locator(".card").first).to_contain_text("aces apply latency.py::median stdlib")
    page.get_by_role("link", name="test_even_count").click()
    ranked, line = page.locator("aside"), cells(page, "test_fractions")
    expect(line).to_have_text(["·", "·", "·", "·", "×", "×"])  # noqa: RUF001
    expect(ranked).to_contain_text("test_even_count on current: failed")

    line.nth(4).click()
    expect(ranked).to_contain_text("E assert 1.0 == 1.5")
    expect(ranked).to_contain_text("pytest --aces-candidate=floor_mean .aces/")
    expect(ranked.locator("mark")).to_contain_text("assert median(")
    expect(ranked.locator("ins").first).to_be_visible()
    expect(ranked).not_to_contain_text("Take it")
    page.reload()
    expect(ranked).to_contain_text("test_fractions on floor_mean: failed")
    page.locator(".grid").press("Enter")
    expect(ranked).to_be_focused()
    page.keyboard.press("Tab")
    expect(ranked.locator(":focus")).to_have_count(1)
    ranked.get_by_role("button", name="Copy").press("Space")
    assert page.evaluate("getSelection().toString()").startswith("pytest --aces-candidate=")
    page.evaluate("addEventListener('keydown', (e) => (window.lost ||= e.defaultPrevented))")
    for key in ("ArrowDown", "Control+c", "Shift+Tab", "Escape", "Control+ArrowRight"):
        page.keyboard.press(key)
    assert page.evaluate("window.lost") is False
    page.keyboard.press("ArrowLeft")
    expect(ranked).to_contain_text("test_fractions on current: passed")
    page.get_by_role("button", name="by_parity").click()
    expect(ranked.locator("del")).to_have_text("-    return ordered[len(ordered) // 2]")
    expect(ranked).not_to_contain_text("Take it")
    expect(page.locator("dt")).to_contain_text(["anchor", "group", "weight", "AUC"])

    papers = []
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        papers.append(lightness(page.locator("body"), "backgroundColor"))
        for part in (page.locator("body"), line.first, line.last, page.locator(".badge").first):
            assert contrast(lightness(part, "color"), lightness(part, "backgroundColor")) >= 4.5
        assert contrast(*(lightness(c, "backgroundColor") for c in (line.first, line.last))) >= 3
    assert papers[0] > 10 * papers[1]

    page.get_by_label("One column for each group").check()
    expect(line).to_have_count(4)
    page.get_by_label("Verdict").select_option("suspicious")
    expect(page.get_by_role("rowheader")).to_have_count(1)

    page.set_viewport_size({"width": 420, "height": 700})
    cells(page, "test_outlier").first.click()
    expect(ranked.get_by_role("heading").first).to_be_in_viewport()
    expect(page.get_by_role("rowheader").get_by_text("suspicious")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 420


def test_a_change_is_a_diff_with_each_finding_at_its_line(project, page):
    for branch in ("main", "agent"):
        shutil.copytree(EXAMPLES / "branch" / branch, project.root, dirs_exist_ok=True)
        project.commit(branch)
    run = answered(project, page, project.check)
    page.locator(".card a").first.press("Enter")
    remarks = page.locator(".remark")
    expect(remarks.filter(has_text="weakened")).to_be_in_viewport()
    expect(page.locator(".card.chosen")).to_be_focused()
    (weakened,) = run.named("weakened")
    expect(page.locator(".marked", has_text=f"def test_{weakened}(")).to_have_count(1)
    expect(remarks.filter(has_text="aces review --add-test=").first).to_contain_text("def test_")
    expect(remarks).to_have_count(len(run.findings()))


def test_a_comparison_shows_the_patches_side_by_side(project, page):
    for branch in ("main", "agent-a", "agent-b", "agent-c"):
        shutil.copytree(EXAMPLES / "attempts" / branch, project.root, dirs_exist_ok=True)
        project.attempt(branch, {})
    answered(project, page, project.compare, "agent-*")
    expect(page.locator(".card").first).to_contain_text("aces apply . agent-a")
    expect(page.locator("main")).not_to_contain_text("in doubt")
    page.get_by_role("navigation").get_by_text("The comparison").click()
    patches = page.locator(".patches .card")
    assert len({patches.nth(i).bounding_box()["y"] for i in range(3)}) == 1
    expect(patches.filter(has_text="Take it").locator("h3 code")).to_have_text(["agent-a"])
    expect(page.locator(".odd").first).to_have_text("360")


@pytest.mark.parametrize("example", ["gate", "generated", "evolve"])
def test_the_outputs_agree_on_the_other_examples(project, page, example):
    shutil.copytree(EXAMPLES / example, project.root, dirs_exist_ok=True)
    answered(project, page, project.judge)


@pytest.mark.parametrize(
    ("name", "test", "cause", "error"),
    [
        ("test_new.py", "import nowhere", "1 file of tests", "No module named 'nowhere'"),
        ("test_new.txt", "Sums.\n>>> 1 + 1\n3\n", "1 failing test", "1 + 1 Expected: 3 Got: 2"),
    ],
)
def test_a_red_run_says_so_and_shows_the_error(clamp, page, name, test, cause, error):
    clamp.commit("main").commit("work", {f"tests/{name}": test}).env["FORCE_COLOR"] = "1"
    assert answered(clamp, page, clamp.check).says(f"The check fails: {cause}")
    expect(page.locator(".card").first.locator(".failure")).to_contain_text(error)


def test_a_rename_a_data_file_and_a_deleted_namesake(project, page):
    one = "class Test{0}:\n    def test_it(self):\n        assert f({0}) == {0}\n\n\n".format
    code, head = "def f(x):\n    return {}\n".format, "from m import f\n"
    names = "".join(f"NAME_{n} = {n}\n" for n in range(20))
    files = {"m.py": code("x"), "test_m.py": head + one(1) + one(2), "old.py": names, "a.csv": "1"}
    project.commit("main", files).commit("work")
    project.write({"m.py": code("max(x, 2)"), "test_m.py": head + one(2), "a.csv": "private row"})
    project.write({"old.py": None, "new.py": names.replace("= 7", "= 0")})
    run = answered(project, page, project.check)
    assert list(run.named("weakened")) == ["it"]
    assert "private row" not in page.content()

    page.get_by_role("link", name="The change").click()
    files = page.locator("tbody tr")
    expect(files.filter(has_text="a.csv")).to_contain_text("Not judged")
    expect(files.filter(has_text="old.py")).to_have_text(re.compile(r"old.py → new.py\+1 -1"))
    marked = page.locator(".file", has_text="class Test1").locator(".marked")
    expect(marked).to_have_text([re.compile(r"3- +def test_it"), re.compile(r"4- +assert f.1")])


def test_values_keep_their_spaces_and_backticks(project, page):
    test = "from m import slug\ndef test_{0}():\n    assert slug('a b') == {1!r}\n".format
    project.commit("main", {"m.py": "def slug(text):\n    return ''\n"})
    for name, space in {"one": " ", "two": "  "}.items():
        code = f"def slug(text):\n    return '`' + text.replace(' ', {space!r}) + '`'\n"
        project.attempt(name, {"m.py": code, f"test_{name}.py": test(name, f"`a{space}b`")})
    answered(project, page, project.compare, "one", "two")
    for _ in ("Summary", "The comparison"):
        seen = page.locator("main p, main td").all_inner_texts()
        assert all(value in "\n".join(seen) for value in ("'`a b`'", "'`a  b`'"))
        page.get_by_role("navigation").get_by_text("The comparison").click()
        expect(page.locator(".patches")).to_be_visible()


def large_change(skipped=0):
    """Thirty harmless findings, a bug with a fix, and two gaps that fail the gate."""
    path = f"{'long_' * 30}.py"
    kinds = ["changed"] * 30 + ["possible-bug", "gap", "gap"]
    findings = [
        Finding(kind, None, path, 9 * n + 1 - skipped, f"Why {n}.", [], [f"m.py::f{n}{path}"])
        for n, kind in enumerate(kinds)
    ]
    findings[0].suggestion, findings[0].old_suggestion = "def test_new(): 1", "def test_old(): 0"
    findings[30].fix = "mended"
    return Result(
        findings=findings[skipped:],
        change=CheckedChange("main", "0" * 40, [path]),
        texts={path: ("", f"{path}\n" * 300)},
        fail_on=["weakened", "gap"],
        status=1,
    )


def test_what_fails_the_gate_comes_first_and_a_fix_is_never_folded(page, tmp_path):
    result = large_change()
    result.findings += [Finding("possible-bug", None, "m.py", n, "Why.") for n in range(25)]
    result.findings.reverse()
    show(page, tmp_path, result)
    cards = page.locator(".card")
    expect(page.get_by_text("fails the gate")).to_have_count(2)
    for card in (cards.nth(0), cards.nth(1)):
        expect(card).to_contain_text(re.compile("^gap.*fails the gate"))
    expect(cards.last).to_be_hidden()
    expect(page.get_by_text(re.compile("aces apply .* mended"))).to_be_visible()
    expect(cards.last).to_contain_text(re.compile("test_new.*test_old.*--add-test=.*--keep-old="))
    assert is_narrow_enough(page)


def test_a_link_outlasts_the_report_and_back_keeps_the_place(page, tmp_path):
    show(page, tmp_path, large_change())
    page.get_by_text(re.compile("Show .* more")).click()
    title = page.locator(".card", has_text="Why 25.").get_by_role("link").first
    title.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    title.press("Enter")
    chosen = page.locator(".remark .chosen")
    expect(chosen).to_contain_text("Why 25.")
    link = page.url
    for button, number in (("Next", 26), ("Next", 27), ("Previous", 26)):
        page.get_by_role("button", name=f"{button} finding").press("Enter")
        expect(chosen).to_contain_text(f"Why {number}.")
        expect(chosen).to_be_in_viewport()
    page.go_back()
    expect(title).to_be_focused()
    assert page.evaluate("scrollY") == place > 0

    show(page, tmp_path, large_change(skipped=3))
    page.goto(link)
    expect(chosen).to_contain_text("Why 25.")
    expect(chosen).to_be_in_viewport()
    assert is_narrow_enough(page)
    show(page, tmp_path, large_change(skipped=26))
    page.goto(link)
    expect(page.get_by_role("status")).to_contain_text("is not in this report")
    expect(chosen).to_have_count(0)


def test_ties_failing_tests_and_what_was_not_judged_need_attention(page, tmp_path):
    failed, blank = Cell(Outcome.FAILED), Cell(Outcome.NOT_RUN)
    columns = tuple(Column(f"{p}::test_it", False, p) for p in ("a/t.py", "b/t.py", "u.py"))
    rows = Row("a", (PASSED, failed, PASSED), "a"), Row("b", (failed, PASSED, PASSED), "b")
    matrix = Matrix("m.py::f", columns, (*rows, Row("c", (blank,) * 3, "", "c does not compile")))
    result = Result([judged(tmp_path, matrix)], failing={"t.py::test_own": "assert 1 == 2"})
    result.targets[0].p_right = 0.5
    for test in result.targets[0].tests:
        test.is_disputed = test.path == "a/t.py"
    show(page, tmp_path, result, matrix)
    names = ["a/t.py: test_it", "b/t.py: test_it", "u.py: test_it"]
    assert sorted(page.get_by_role("rowheader").locator(".name").all_inner_texts()) == names
    expect(page.get_by_role("rowheader").get_by_text("disputed")).to_have_count(1)
    page.get_by_role("link", name="Summary").click()
    expect(page.locator(".card .badge")).to_have_text(["failing", "tie", "disputed", "not judged"])
    expect(page.locator("main")).not_to_contain_text("Take it")


def test_two_hundred_candidates_by_five_hundred_tests(page, tmp_path):
    def cell(i, j):
        return Cell(Outcome.FAILED, f"fault {i} {j}") if j % 250 < i else PASSED

    columns = tuple(Column(f"t.py::test_{j}", False) for j in range(500))
    rows = tuple(Row(f"c{i}", tuple(cell(i, j) for j in range(500)), f"{i}") for i in range(200))
    matrix = Matrix("m.py::f", columns, rows)
    show(page, tmp_path, Result([judged(tmp_path, matrix)]), matrix)
    page.locator(".line").last.scroll_into_view_if_needed()
    expect(page.locator(".line").last.locator("i")).to_have_count(200)
    assert page.locator(".grid i").count() < 20_000

    page.locator("[type=search]").fill("test_260")
    page.locator("[type=checkbox]").last.check()
    page.locator(".line .cells").last.click(position={"x": 199 * 4 + 2, "y": 2})
    expect(page.locator("aside")).to_contain_text("E fault 199 260")


def test_text_stays_text_and_an_evolution_is_drawn(page, tmp_path):
    matrix = Matrix(
        f"m.py::{HOSTILE.replace('/', '')}",
        (Column(f"t.py::{HOSTILE}", False),),
        (Row("current", (PASSED,), "a"), Row(HOSTILE, (Cell(Outcome.FAILED, HOSTILE),), HOSTILE)),
        (Call(HOSTILE, (0,), (Value("a", "a"), Value("b", HOSTILE))),),
        (HOSTILE,),
    )
    target = judged(tmp_path, matrix)
    family = [
        Ancestry("current", "initial", [], 0, [0.2, 0.1, None]),
        Ancestry("other", "initial", [], 0, [0.2, 0.3, 0.3]),
        Ancestry(HOSTILE, HOSTILE, ["current", "unknown"], 2, [None, None, 0.9]),
    ]
    target.evolution = Evolution(HOSTILE, HOSTILE, family, family[1:])
    empty = Matrix("m.py::untested", (), (Row("current", ()),))
    show(page, tmp_path, Result([target, judged(tmp_path, empty)], [HOSTILE]), matrix, empty)

    page.locator(".grid i.failed").click()
    expect(page.locator(".failure")).to_have_text("E " + HOSTILE.replace("\u202e", r"\u{202e}"))
    page.get_by_role("button", name="script").click()
    expect(page.locator("ins")).to_contain_text("<img")
    expect(page.locator("img")).to_have_count(0)
    for part, number in {".lineage rect.chosen": 2, ".lineage path": 1, ".curve": 5}.items():
        expect(page.locator(part)).to_have_count(number)

    page.get_by_label("Function").select_option(index=2)
    expect(page.locator("main")).to_contain_text("No test reaches the target")
