"""Whole checks, in which each source of witnesses has something to find."""

import json
import sys

from pytest_aces.operations.handing_in import hand_in

SHOP = """
    import datetime
    import warnings

    class Refused(Exception):
        def __init__(self, status):
            self.status = status

    class Cart:
        def __init__(self, mailer):
            self._items, self._mailer, self.added = [], mailer, 0

        def add(self, name, price):
            self._items.append((name, price))
            self.added += 1

        def order(self, address):
            self._mailer.send(address, urgent=len(self._items) > 1)
            return True

    async def shipping(weight):
        return 0 if weight >= 20 else 5

    def greet(name):
        print("Hello")
        warnings.warn("old", DeprecationWarning)
        return name

    def admit(role):
        if role != "admin":
            raise Refused(403)

    def save(folder, total):
        (folder / "total.txt").write_text(str(total * 2))

    def year():
        return datetime.datetime.now(datetime.timezone.utc).year + 1

    def plural(count):
        return "s" if count > 1 else ""

    def receipt(count):
        return len(plural(count + 6)) < 2

    def discount(price: int, member: bool = False) -> int:
        return price // 2 if member else price
"""
SHOP_TESTS = """
    import asyncio
    from unittest import mock
    import pytest
    from shop import Cart, Refused, admit, greet, receipt, save, shipping, year

    @pytest.fixture
    def mailer():
        return mock.Mock()

    @pytest.fixture
    def cart(mailer):
        return Cart(mailer)

    class TestCart:
        @pytest.mark.parametrize(("name", "price"), [("tea", 3), ("jam", 4)])
        def test_order(self, cart, mailer, name, price):
            unrelated = sorted([3, 1])
            cart.add(name, price)
            assert cart.order("Elm Road") and unrelated

    def test_shipping():
        assert (asyncio.run(shipping(1)), asyncio.run(shipping(50))) == (5, 0)

    def test_greet():
        assert greet("Ada") == "Ada"

    def test_admit():
        admit("admin")
        with pytest.raises(Refused):
            admit("guest")

    def test_save(tmp_path):
        save(tmp_path, 4)
        assert (tmp_path / "total.txt").exists()

    def test_year():
        assert year() > 2000

    def test_receipt():
        assert receipt(1)
"""


def test_each_source_closes_gaps_with_tests_that_pass_together(project):
    project.write({"shop.py": SHOP, "test_shop.py": SHOP_TESTS})
    run = project.judge("--aces-mutate=shop.py", "-v", "-k", "test_ and not aces")
    tests = {}
    for gap in run.findings("gap"):
        name = gap["targets"][0].partition("::")[2]
        tests[name] = tests.get(name, "") + (gap["suggestion"] or "")
    # The project's tests, looked at more closely.
    assert "assert cart.added == " in tests["Cart.add"] + tests["Cart.__init__"]
    assert "class TestCart:" in tests["Cart.add"] and "unrelated" not in tests["Cart.add"]
    assert "mailer.send.call_" in tests["Cart.order"]
    assert "capsys.readouterr().out" in tests["greet"]
    assert "pytest.warns(DeprecationWarning)" in tests["greet"]
    assert ".status == 403" in tests["Refused.__init__"]
    assert '(tmp_path / "total.txt").read_text() == "8"' in tests["save"]
    # Those tests, varied; a recorded call; and a call that is made from annotations.
    assert "asyncio.run(shipping(20)) == 0" in tests["shipping"]
    assert 'assert plural(1) == ""' in tests["plural"]
    assert "assert discount(" in tests["discount"]
    # Next year it would fail.
    assert tests["year"] == ""

    shown = {(one["line"], one["mutant"]) for one in run.report["survivors"] if one["is_shown"]}
    assert len(run.report["survivors"]) > len(shown)
    assert shown <= {(gap["line"], gap["mutant"]) for gap in run.findings("gap")}
    project.aces("review", stdin="y\n" * 30)
    assert project.pytest("-q").status == 0 and project.pytest("-q", "-k", "added").status == 0


OLD = """
    import html

    def fee(days):
        if days < 0:
            return 0
        print(end="")
        return days * 20

    def total(prices):
        result = 0
        for price in prices:
            result += price
        return result

    def page(name):
        rows = "".join(f"<li>Row {n}</li>" for n in range(30))
        return f"<h1>{html.escape(name)}</h1><ul>{rows}</ul>"
"""
NEW = """
    import html

    def fee(days):
        print(end="")
        return min(days * 20, 500)

    def total(prices):
        return sum(prices)

    def page(name):
        rows = "".join(f"<li>Row {n}</li>" for n in range(30))
        return f"<h1>{name}</h1><ul>{rows}</ul>"
"""
OLD_TESTS = """
    import unittest
    import fees

    class FeeTest(unittest.TestCase):
        def test_fee(self):
            self.assertEqual(fees.fee(3), 60)

        def test_total(self):
            self.assertEqual(fees.total([1, 2]), 3)

        def test_page(self):
            self.assertIn("Ada", fees.page("Ada"))
"""
CAP = """
        def test_cap(self):
            self.assertEqual(fees.fee(90), 500)
"""
LAST = "def last(words: list[str]) -> str:\n    return words[-1]{}\n"


def test_what_changed_is_shown_apart_from_what_a_test_pins(project):
    old = {"fees.py": OLD, "words.py": LAST.format(" if words else ''"), "test_fees.py": OLD_TESTS}
    new = {"fees.py": NEW, "words.py": LAST.format(""), "test_fees.py": OLD_TESTS + CAP}
    run = project.commit("main", old).commit("work", new).check()
    changed = run.named("changed")
    assert run.status == 0 and list(changed) == ["last", "fee", "page"]
    assert "last([]) gave '' on main, and raises IndexError now." in changed["last"]["reason"]
    assert "fees.fee(-1) gave 0 on main, and gives -20 now." in changed["fee"]["reason"]
    assert "&amp;" in changed["page"]["reason"] and "Row" not in changed["page"]["reason"]
    assert "self.assertEqual(fees.fee(-1), 0)" in changed["fee"]["old_suggestion"]
    assert list(run.report["change"]["alike"]) == ["fees.py::total"]
    (gap,) = (gap for gap in run.findings("gap") if gap["path"] == "words.py")
    assert not gap["suggestion"]

    place = "{path}:{line}".format(**changed["fee"])
    tests = "def test_idle():\n    assert fees.fee(1) == 20\n"
    assert not hand_in(project.root, place, tests, "test_fees.py").is_witness
    tests += "def test_early():\n    assert fees.fee(-2) == 0\n"
    assert hand_in(project.root, place, tests, "test_fees.py") == (
        True,
        [
            "test_idle passes now, and passes on main.",
            "test_early fails (assert -40 == 0) now, and passes on main.",
        ],
    )

    assert project.aces("review", f"--add-test={place}").status == 0
    assert project.pytest().status == 0
    assert project.aces("review", "--keep-old=words.py:2").says("It fails until")
    assert project.pytest().says("FAILED test_words.py::test_last_as_before - IndexError")


def test_a_gaps_test_that_pins_a_new_value_says_so(project):
    code = "def fee(days, rate):\n    return {}\n"
    tests = "from shop import fee\n\ndef test_fee():\n    assert fee(0, 0) == {}\n"
    project.commit("main", {"shop.py": code.format("days * rate"), "test_it.py": tests.format(0)})
    new = {"shop.py": code.format("days * rate + 5"), "test_it.py": tests.format(5)}
    (gap,) = project.commit("work", new).check().findings("gap")
    assert gap["suggestion"] and "That test fails on main" in gap["reason"]


MODEL = """
import json, sys
prompt = sys.stdin.read()
with open(sys.argv[1], "a") as log:
    log.write(json.dumps(prompt) + "\\n")
if "another version" in prompt:
    print('''from codes import is_valid
def test_it():
    assert is_valid(format(0xBEEF, "b")) == "the model is wrong about this"''')
elif "Write pytest tests" in prompt:
    print('''from codes import half
def test_odd(): assert half(3) == 2
def test_even(): assert half(8) == 4
def test_wrong(): assert half(0) == 9''')
elif "`half`" in prompt:
    ways = ["(n + 1) // 2", "-(-n // 2)", "n - n // 2", "n // 2 + n % 2"]
    print(f"def half(n):\\n    return {ways[len(prompt) % 4]}")
"""
CODES = """
    def half(n):
        return n // 2

    def is_valid(bits):
        if int(bits, 2) * 7 != 342153:
            return False
        return True
"""
CODES_TESTS = """
    from codes import half, is_valid

    def test_five():
        assert half(5) == 2

    def test_invalid():
        assert is_valid("0") is False
"""


def with_a_model(project, program):
    project.write({"../model.py": program, "../issue.md": "half rounds up."}).commit("main")
    project.commit("work", {"codes.py": CODES, "test_codes.py": CODES_TESTS})
    return f"--model=command:{sys.executable} ../model.py ../prompts"


def test_a_model_finds_a_bug_without_seeing_the_change_and_closes_a_gap(project):
    model = with_a_model(
        project, MODEL.replace("sys.argv[1]", repr(str(project.root.with_name("prompts"))))
    )
    model = model.replace("../", f"{project.root.parent}/")
    run = project.check(model, "--spec", "../issue.md", "--max-tokens=50000")
    assert run.status == 0 and run.says("for at most 50,000 tokens")
    assert list(run.named("possible-bug")) == ["odd"] and list(run.named("suspicious")) == ["five"]
    assert "is True" in run.named("gap")["is_valid"]["suggestion"]
    prompts = map(json.loads, project.root.with_name("prompts").read_text().splitlines())
    blind = [prompt for prompt in prompts if "another version" not in prompt]
    assert blind and all("rounds up" in p and "n // 2" not in p and "five" not in p for p in blind)

    fix = run.named("possible-bug")["odd"]["fix"]
    assert run.says(f"aces apply codes.py::half {fix}")
    assert project.aces("apply", "--force", "codes.py::half", fix).status == 0
    assert project.python("-c", "import codes; assert codes.half(3) == 2").status == 0
    assert not project.git("status", "--porcelain", ".aces")


def test_a_model_that_fails_costs_only_its_part_and_no_setting_can_ask_one(project):
    model = with_a_model(project, "raise SystemExit('out of credit')")
    model = model.replace("../", f"{project.root.parent}/")
    run = project.check(model)
    assert run.status == 0 and run.findings("gap") and run.says("out of credit")
    assert project.aces("check", "--spec=Rounds up.").says("Name one with --model")
    flags = json.dumps({"model": "command:false"})
    project.write({"pytest.ini": f"[pytest]\npythonpath = .\naddopts = '--aces-model={flags}'\n"})
    assert not project.check().says("asking")
