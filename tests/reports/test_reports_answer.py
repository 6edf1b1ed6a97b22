import pytest

from pytest_aces.core.findings import Finding
from pytest_aces.core.result import CheckedChange, Result
from pytest_aces.reports import markdown, terminal
from pytest_aces.reports.answer import headline
from pytest_aces.reports.screen import Screen

GAP = Finding("gap", None, "m.py", 1, "Why.")
NEW = "from m import f\n\n\nclass TestF:\n    def test_new(self):\n        assert f(1) == 2\n"


def checked(*findings, **fields):
    change = CheckedChange("main", "0" * 40, ["m.py"], alike={"m.py::g": 30, "m.py::h": 10})
    return Result(findings=list(findings), change=change, **fields)


def printed(result, root, *, verbose=False):
    lines = []
    screen = Screen(lambda text, **_: lines.append(text), lambda *_, **__: None)
    terminal.show_result(screen, result, root, verbose=verbose, is_agent=False)
    return "\n".join(lines)


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        (Result(), "There is nothing to judge."),
        (Result(status=5), "The run fails: pytest found no tests."),
        (Result(problems=["No."]), "The run passes, but judging could not finish."),
        (Result(problems=["No."], status=1), "The run fails: judging could not finish."),
        (checked(), "The check passes, with no findings."),
        (checked(GAP), "The check passes, with 1 finding to look at."),
        (
            checked(Finding("gap", None, "m.py", 1, "", accepted=""), fail_on=["gap"]),
            "The check passes, with no findings but 1 accepted.",
        ),
        (checked(status=1), "The check fails: pytest exits with 1, as its output explains."),
        (
            checked(GAP, failing={"t.py::test": "No."}, fail_on=["gap"], status=1),
            "The check fails: 1 failing test, 1 gap.",
        ),
    ],
)
def test_the_headline_agrees_with_the_exit_status(result, expected):
    assert headline(result) == expected


def test_each_kind_is_drawn_with_its_commands(tmp_path):
    changed = Finding("changed", None, "m.py", 2, "Why.", targets=["m.py::f"], suggestion=NEW)
    changed.old_suggestion = NEW.replace("new", "old")
    bug = Finding("possible-bug", "t.py::test", "t.py", 3, "Why.", [], ["m.py::f"], fix="mended")
    unseen = Finding("not-judged", "t.py::test_other", "t.py", 9, "Why.")
    result = checked(changed, bug, unseen, fail_on=["not-judged"], status=1)
    short, long = (printed(result, tmp_path, verbose=flag) for flag in (False, True))
    for output in (short, long, markdown.render(result)):
        text = " ".join(output.split())
        parts = ["g and h gave the same results on 40 inputs", "test_other"]
        parts += ["aces show m.py::f mended", "aces apply m.py::f mended"]
        parts += ["aces review --add-test=m.py:2", "aces review --keep-old=m.py:2"]
        assert [text.index(part) for part in parts] == sorted(map(text.index, parts))
        assert ("def test_new" in text) == ("def test_old" in text) == (output is not short)


@pytest.mark.parametrize("width", range(54, 58))
def test_a_line_never_breaks_where_a_value_has_several_spaces(tmp_path, monkeypatch, width):
    monkeypatch.setenv("COLUMNS", "60")
    assert "'a  b'" in printed(Result(notes=[f"{'x' * width} 'a  b'"]), tmp_path)
