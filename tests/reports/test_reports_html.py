import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from pytest_aces.core.matrix import Call, Cell, Column, Matrix, Outcome, Row, Value
from pytest_aces.core.result import Ancestry, Evolution, Result
from pytest_aces.pool.conclusion import score
from pytest_aces.reports import html
from pytest_aces.scoring import METHODS

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
EXAMPLES = Path(__file__).parents[2] / "examples"
HOSTILE = '</script><!--<img src=x onerror="alert(1)">$data\u202e'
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
    """The view of the first target."""
    result.matrices = {matrix.target: matrix for matrix in matrices}
    (root / "aces.html").write_text(html.render(result), encoding="utf-8")
    page.goto((root / "aces.html").as_uri())
    page.get_by_label("Function").select_option(index=1)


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
    project.judge("--aces-html=aces.html")
    page.goto((project.root / "aces.html").as_uri())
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
    page.keyboard.press("Escape")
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
    run = project.check("--aces-html=aces.html")
    page.goto((project.root / "aces.html").as_uri())
    expect(page.locator(".card .badge")).to_have_text([f["kind"] for f in run.findings()])
    page.locator(".card a").first.click()
    remarks = page.locator(".remark")
    expect(remarks.filter(has_text="weakened")).to_be_in_viewport()
    (weakened,) = run.named("weakened")
    expect(page.locator(".marked", has_text=f"def test_{weakened}(")).to_have_count(1)
    expect(remarks.filter(has_text="aces review --add-test=").first).to_contain_text("def test_")
    expect(remarks).to_have_count(len(run.findings()))


def test_a_comparison_shows_the_patches_side_by_side(project, page):
    for branch in ("main", "agent-a", "agent-b", "agent-c"):
        shutil.copytree(EXAMPLES / "attempts" / branch, project.root, dirs_exist_ok=True)
        project.attempt(branch, {})
    project.compare("agent-*", "--aces-html=aces.html")
    page.goto((project.root / "aces.html").as_uri())
    page.get_by_role("navigation").get_by_text("The comparison").click()
    patches = page.locator(".patches .card")
    assert len({patches.nth(i).bounding_box()["y"] for i in range(3)}) == 1
    expect(patches.filter(has_text="Take it").locator("h3 code")).to_have_text(["agent-a"])
    expect(page.locator(".odd").first).to_have_text("360")


def test_ties_failing_tests_and_what_was_not_judged_need_attention(page, tmp_path):
    failed, blank = Cell(Outcome.FAILED), Cell(Outcome.NOT_RUN)
    columns = tuple(Column(f"{p}::test_it", False, p) for p in ("a/t.py", "b/t.py", "u.py"))
    rows = Row("a", (PASSED, failed, PASSED), "a"), Row("b", (failed, PASSED, PASSED), "b")
    matrix = Matrix("m.py::f", columns, (*rows, Row("c", (blank,) * 3, "", "c does not compile")))
    result = Result([judged(tmp_path, matrix)], failing={"t.py::test_own": "assert 1 == 2"})
    result.targets[0].p_right = 0.5
    show(page, tmp_path, result, matrix)
    names = ["a/t.py: test_it", "b/t.py: test_it", "u.py: test_it"]
    assert sorted(page.get_by_role("rowheader").locator(".name").all_inner_texts()) == names
    page.get_by_role("link", name="Summary").click()
    expect(page.locator(".card .badge")).to_have_text(["failing", "tie", "not judged"])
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
