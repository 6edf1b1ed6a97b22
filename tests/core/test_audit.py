SHOP = """
    RATES = {"gold": 0.2}

    def discount(price, tier):
        if price < 0:
            raise ValueError("negative")
        return round(price * (1 - RATES.get(tier, 0)), 2)

    def cheapest(prices):
        return sorted(prices)[:2]

    def check_tier(tier):
        if tier not in RATES:
            raise KeyError(tier)

    def exact(cents):
        import decimal
        return decimal.Decimal(cents)

    def skip(prices, n):
        for _ in range(n):
            next(prices)

    def split(prices):
        return iter(prices[:1]), iter(prices[1:])

    def steps(n):
        yield from range(n)

    def notify(price, send):
        if price > 100:
            send(price)

    def motto():
        return "Buy more"

    def open_up():
        RATES["open"] = True
        return True

    class Bill:
        def __init__(self, prices):
            self.faults = [Fault(price) for price in prices if price < 0]

    class Fault(int):
        def __str__(self):
            return "negative"

    class Cart:
        def __init__(self):
            self.items = []

        def add(self, price):
            self.items.append(price)

        def total(self):
            return sum(self.items)

        def __repr__(self):
            return "Cart"
"""
EMPTY = {
    "no_assert": "discount(10, 'gold')",
    "always": "discount(10, 'gold'); assert True",
    "itself": "assert discount(10, 'gold') == discount(10, 'gold')",
    "forgot_assert": "discount(10, 'gold') == 8",
    "length": "assert len(cheapest([3, 1, 2])) >= 0",
    "or_true": "assert discount(10, 'gold') == 1 or True",
    "swallowed": "try: assert discount(10, 'gold') == 8\n    except Exception: pass",
    "empty_loop": "for n in []: assert discount(n, 'gold') == 1",
    "consumed": "list(steps(3))",
    "method": "Cart().add(1)",
    "one_object": "cart = Cart(); assert cart.total() == cart.total()",
    "constructed": "cart = Cart(); assert cart is not None",
    "any_exception": "with pytest.raises(Exception): discount(1, 'gold'); raise ValueError",
    "mocked": "with mock.patch('shop.discount', return_value=1): assert shop.discount() == 1",
    "arithmetic": "assert 1 + 1 == 2",
    "exists": "assert callable(discount)",
    "loop_over_no_result": "for price in cheapest([]): assert price > 100",
    "untaken": "if discount(10, 'gold') > 99: assert discount(10, 'gold') == 1",
    "caught": "r = cheapest([1, 2])\n    try: assert r[1] == 9\n    except AssertionError: pass",
    "does_not_warn": "'''It raises no warning.'''; discount(10, 'gold')",
    "own_mock": "m = mock.Mock(); discount(1, 'gold'); m(1); m.assert_called_once_with(1)",
    "own_number": "n = 3; discount(1, 'gold'); assert n == 3",
}
VALID = {
    "value": "assert discount(10, 'gold') == 8",
    "zero": "assert discount(0, 'gold') == 0",
    "raises": "with pytest.raises(ValueError): discount(-1, 'gold')",
    "relation": "assert discount(10, 'none') == discount(10, 'other')",
    "nothing": "assert cheapest([]) == []",
    "unchanged": "prices = [2, 1]; cheapest(prices); assert prices == [2, 1]",
    "accepted": "check_tier('gold')",
    "no_steps": "assert not list(steps(0))",
    "effect": "cart = Cart(); cart.add(1); assert cart.items == [1]",
    "fresh": "assert Cart().items == []",
    "unmoved": "a = discount(9, 'gold'); Cart().add(1); assert discount(9, 'gold') == a",
    "two_objects": "import copy; c = Cart(); d = copy.copy(c); assert c.total() == d.total()",
    "unknown_type": "assert exact(1) + 1 > 1",
    "none_skipped": "prices = iter([1]); skip(prices, 0); assert next(prices) == 1",
    "both_empty": "a, b = split([]); assert list(a) == list(b) == []",
    "of_its_class": "assert hasattr(Cart(), 'add')",
    "raised_by_python": "cart = Cart()\n    with pytest.raises(TypeError): cart < cart.total()",
    "not_called": "m = mock.Mock(); notify(1, m); m.assert_not_called()",
    "self_untouched": "cart = Cart(); cart.total(); assert cart.items == []",
    "guard": "for price in cheapest([1]):\n        if price < 0: pytest.fail('negative')",
    "other_platform": "r = motto()\n    if sys.platform == 'x': assert r == 1",
    "message_first": "b = Bill([-2]); text = str(b.faults[0]); assert b.faults == [-2], text",
    "subprocess": "assert check_output([sys.executable, '-c', SCRIPT]) == b'True\\n'",
    "upper_bound": "assert len(motto().split()) < 3",
    "no_warning": "with warnings.catch_warnings(): warnings.simplefilter('error'); motto()",
    "constant": "assert shop.RATES['gold'] == 0.2",
    "file": "assert 'discount' in open('shop.py').read()",
}


def file_of(bodies):
    head = "import random, sys, warnings, pytest, shop\nfrom unittest import mock\n"
    head += "from subprocess import check_output\nfrom shop import *\n"
    head += "SCRIPT = 'import shop; shop.open_up(); print(shop.RATES[\"open\"])'\n"
    return head + "".join(f"\ndef test_{name}():\n    {body}\n" for name, body in bodies.items())


def verdicts(run):
    tests = (test for target in run.report["targets"] for test in target["tests"])
    return {test["id"].rpartition("::test_")[2]: test["verdict"] for test in tests}


def with_verdict(run, verdict):
    return {name for name, found in verdicts(run).items() if found == verdict}


def test_finds_the_empty_and_the_flaky_tests_and_accuses_no_other(project):
    coin = {"coin": "assert discount(10, 'gold') == random.choice([8, 9])"}
    project.write({"shop.py": SHOP, "tests/test_ai.py": file_of(EMPTY | VALID | coin)})
    project.write({"tests/test_own.py": file_of({"trusted": "discount(1, 'gold')"})})
    run = project.judge("--aces-generated=tests/test_ai*", "--aces-fail-on=vacuous")
    assert with_verdict(run, "vacuous") == set(EMPTY)
    assert with_verdict(run, "flaky") == {"coin"}
    assert verdicts(run)["trusted"] is None
    assert run.status == 1
    assert run.says("It passes whatever discount returns.")
    assert run.says("aces generate shop.py::discount")


def test_a_check_of_the_type_alone_is_weak(project):
    weak = {
        "type": "assert isinstance(discount(10, 'gold'), float)",
        "present": "assert cheapest([2, 1]) is not None",
    }
    sound = {"truthy": "assert discount(10, 'gold')", "factory": "assert hasattr(exact(1), 'sqrt')"}
    project.write({"shop.py": SHOP, "tests/test_ai.py": file_of(weak | sound)})
    run = project.judge("--aces-generated=*", "--aces-fail-on=weak")
    assert run.named("weak").keys() == weak.keys() and len(run.findings()) == 2
    assert run.status == 1


def test_a_check_of_an_effect_is_not_weak(project):
    code = "def save(opener):\n    opener().close()\n    return 'saved'\n"
    tests = """
        import io
        from store import save

        def test_closes():
            files = []
            save(lambda: files.append(io.StringIO()) or files[0])
            assert files
            assert all(file.closed for file in files)

        def test_letters():
            answer = save(io.StringIO)
            copy = answer
            assert isinstance(copy, str)
    """
    run = project.write({"store.py": code, "test_ai.py": tests}).judge("--aces-generated=*")
    assert run.named("weak").keys() == {"letters"} and len(run.findings()) == 1


def test_every_generated_test_is_in_the_report(project):
    tests = """
        import pytest
        from shop import *

        class TestShared:
            @classmethod
            def setup_class(cls):
                cls.price = discount(10, "gold")

            def test_first(self):
                assert self.price == 8

            def test_second(self):
                assert self.price or True

        def test_constant():
            assert RATES["gold"] == 0.2

        @pytest.mark.skip
        def test_skipped(): ...
    """
    run = project.write({"shop.py": SHOP, "test_ai.py": tests}).judge("--aces-generated=*")
    assert verdicts(run) == {"first": "undecided", "second": "vacuous"}
    assert run.report["unjudged"] == {
        "test_ai.py::test_constant": "It does not call a function of the project.",
        "test_ai.py::test_skipped": "It is skipped, or expected to fail.",
    }


def test_a_test_that_relies_on_another_is_not_flaky(project):
    bodies = {
        "first": "shop.RATES['new'] = 0.5; assert discount(10, 'new') == 5",
        "second": "assert discount(10 + 0 * random.random(), 'new') == 5",
    }
    project.write({"shop.py": SHOP, "tests/test_ai.py": file_of(bodies)})
    assert set(verdicts(project.judge("--aces-generated=*")).values()) == {"undecided"}


def test_a_pools_tests_are_audited_and_wrong_bodies_are_no_candidates(project):
    names = ["no_assert", "arithmetic", "value", "raises", "relation"]
    bodies = {name: (EMPTY | VALID)[name] for name in names}
    bodies["coin"] = "assert discount(10, 'gold') == random.choice([8, 9])"
    run = project.write({"shop.py": SHOP}).pool("shop/discount", file_of(bodies)).judge()
    assert with_verdict(run, "vacuous") == {"no_assert", "arithmetic"}
    assert with_verdict(run, "flaky") == {"coin"}
    assert list(run.target["matrix"]) == ["current"]


def test_the_marker_and_a_git_ref_choose_the_untrusted_tests(project):
    old = {"old": EMPTY["no_assert"], "edited": VALID["value"]}
    project.write({"shop.py": SHOP, "tests/test_shop.py": file_of(old)})
    project.commit("base")
    marked = "\n@pytest.mark.aces_generated\ndef test_marked(): discount(1, 'a')\n"
    project.write({"tests/test_shop.py": file_of(old | {"edited": EMPTY["always"]}) + marked})
    assert with_verdict(project.judge("--strict-markers"), "vacuous") == {"marked"}
    assert with_verdict(project.judge("--aces-since=base"), "vacuous") == {"marked", "edited"}
    assert project.judge("--aces-since=bsae").says("git has no ref 'bsae'. Did you mean base?")
    assert project.judge("--aces-generated=test_shp.py").says("No test matches 'test_shp.py'")
