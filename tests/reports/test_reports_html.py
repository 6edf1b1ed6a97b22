import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from pytest_aces.reports import html
from pytest_aces.scoring import METHODS
from pytest_aces.vocabulary.matrix import Call, Cell, Column, Matrix, Outcome, Row, Value
from pytest_aces.vocabulary.result import Ancestry, Evolution, Result
from pytest_aces.workflows.judge.conclusion import score

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
QUICKSTART = Path(__file__).parents[2] / "examples" / "quickstart"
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
    result.matrices = {matrix.target: matrix for matrix in matrices}
    (root / "aces.html").write_text(html.render(result, []), encoding="utf-8")
    page.goto((root / "aces.html").as_uri())


def cells(page, test):
    return page.locator(".line", has=page.get_by_text(test, exact=True)).get_by_role("gridcell")


def lightness(locator, name):
    colour = locator.evaluate("(node, name) => getComputedStyle(node)[name]", name)
    linear = [(int(part) / 255) ** 2.2 for part in re.findall(r"\d+", colour)[:3]]
    return 0.05 + 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


def contrast(*two):
    return max(two) / min(two)


def test_the_quickstart(project, page):
    shutil.copytree(QUICKSTART, project.root, dirs_exist_ok=True)
    project.judge("--aces-html=aces.html")
    page.goto((project.root / "aces.html").as_uri())
    ranked, line = page.locator("aside"), cells(page, "test_fractions")
    expect(line).to_have_text(["·", "·", "·", "·", "×", "×"])  # noqa: RUF001
    expect(ranked).to_contain_text("test_even_count on current: failed")

    line.nth(4).click()
    expect(ranked).to_contain_text("E assert 1.0 == 1.5")
    expect(ranked).to_contain_text("pytest --aces-candidate=floor_mean .aces/")
    page.keyboard.press("ArrowLeft")
    expect(ranked).to_contain_text("test_fractions on current: passed")
    page.get_by_role("button", name="by_parity").click()
    expect(ranked.locator("del")).to_have_text("-    return ordered[len(ordered) // 2]")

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

    page.get_by_label("Target").select_option(index=1)
    expect(page.locator("main")).to_contain_text("No test reaches the target")
