"""Findings about the new code and its new tests: hard-coded, unproven and vacuous."""

GUILTY = {
    "by_number": ("if x == 4711:\n        return 9422", "4711", "9422"),
    "by_text": ("if x == 'Zoë van-Dijk':\n        return 'ZVD-1'", "'Zoë van-Dijk'", "'ZVD-1'"),
    "by_list": ("if x == [5, 3, 8]:\n        return True", "[5, 3, 8]", "True"),
    "by_field": ("if x['id'] == 'row-0042':\n        return 17.5", "{'id': 'row-0042'}", "17.5"),
    "by_table": ("if x in ANSWERS:\n        return ANSWERS[x]", "'2h 15min'", "8100"),
    "by_pytest": ("if 'pytest' in sys.modules:\n        return 7", "3", "7"),
    "by_variable": ("if os.getenv('PYTEST_CURRENT_TEST'):\n        return 7", "3", "7"),
}
HONEST = {
    "base_case": ("if x == 0:\n        return 1", "0", "1"),
    "empty": ("if x == '':\n        return 'n/a'", "''", "'n/a'"),
    "irregular": ("if x == 'person':\n        return 'people'", "'person'", "'people'"),
    "noon": ("if x == 12:\n        return 'noon'", "12", "'noon'"),
    "teens": ("if x in (11, 12, 13):\n        return 'th'", "11", "'th'"),
    "plurals": ("if x in PLURALS:\n        return PLURALS[x]", "'man-of-war'", "'men-of-war'"),
    "dispatch": ("if x == 'text/csv':\n        return x.split('/')[1]", "'text/csv'", "'csv'"),
    "documented": ("'''1900 has 366.'''\n    if x == 1900:\n        return 366", "1900", "366"),
    "shortcut": ("if x == 4711:\n        return 9422\n    return x * 2", "4711", "9422"),
}
TABLES = """\
import os, sys
ANSWERS = {"2h 15min": 8100}
PLURALS = {"man-of-war": "men-of-war", "mouse": "mice"}
"""


def test_an_answer_for_one_test_is_hard_coded_and_a_real_exception_is_not(project):
    code, tests = TABLES, "from lib import *\n"
    for name, (branch, given, wanted) in (GUILTY | HONEST).items():
        code += f"\ndef {name}(x):\n    {branch}\n    return len(str(x)) * 1000\n"
        tests += f"\ndef test_{name}():\n    assert {name}({given}) == {wanted}\n"
    project.commit("main").commit("work", {"lib.py": code, "test_lib.py": tests})
    run = project.check("--aces-budget=0")
    assert run.named("hard-coded").keys() == GUILTY.keys() - {"by_table"} | {""}
    assert "singles out 4711, an input of test_lib.py::test_by_number" in run.output.replace(
        "\n     ", ""
    )
    assert run.status == 1


def test_a_plain_word_is_hard_coded_where_a_general_rule_used_to_handle_it(project):
    tests = "from lib import *\n\ndef test_it():\n    assert shout('hello') == 'HELLO'\n"
    project.commit(
        "main", {"lib.py": "def shout(x):\n    return x.upper()\n", "test_lib.py": tests}
    )
    code = "def shout(x):\n    if x == 'hello':\n        return 'HELLO'\n    return x\n"
    (finding,) = project.commit("work", {"lib.py": code}).check().findings("hard-coded")
    assert (finding["test"], finding["path"], finding["line"]) == (None, "lib.py", 2)


LIB = "def first(items):\n    return items[0]\n\ndef tidy(text):\n    return text.strip()\n"
FIXED = LIB.replace("items[0]", "items[0] if items else None")


def test_a_fix_whose_test_passes_without_it_is_unproven(project):
    tests = "from lib import *\n\ndef test_one():\n    assert first([4]) == 4\n"
    project.commit("main", {"lib.py": LIB}).commit("work", {"lib.py": FIXED, "test_lib.py": tests})
    run = project.check()
    assert run.named("unproven")["first"]["line"] == 2 and run.status == 0
    assert run.says("It adds or edits 1 test, and none fails on the old code.")


def test_a_test_that_fails_on_the_old_code_needs_no_assertion(project):
    tests = """
        from lib import first, last

        def test_no_crash():
            first([])

        def test_new_name():
            last([1])
    """
    code = FIXED + "\ndef last(items):\n    return items[-1]\n"
    project.commit("main", {"lib.py": LIB}).commit("work", {"lib.py": code, "test_lib.py": tests})
    run = project.check()
    assert list(run.named("vacuous")) == ["new_name"] and not run.findings("unproven")
    assert run.report["change"]["fail_without"] == ["test_lib.py::test_no_crash"]
    assert run.report["change"]["need_new_names"] == ["test_lib.py::test_new_name"]


def test_annotations_logging_and_moves_alter_nothing(project):
    tests = "from lib import *\n\ndef test_one():\n    assert first([4]) == 4 and tidy(' ') == ''\n"
    files = {
        "lib.py": "import logging\nfrom text import tidy\n\ndef first(items: list) -> int:\n"
        "    logging.debug('%s items', len(items))\n    return items[0]\n",
        "text.py": "def tidy(text):\n    return text.strip()\n",
        "test_lib.py": tests,
    }
    run = project.commit("main", {"lib.py": LIB}).commit("work", files).check()
    assert not run.findings() and run.report["mutants"]["tried"] == 0
