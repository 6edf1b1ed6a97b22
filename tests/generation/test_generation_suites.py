import textwrap

import pytest

from pytest_aces.generation.backend import Reply
from pytest_aces.generation.suites import MAX_TESTS, read_tests

RIGHT = '''
    LOW = 0
    _ids = []

    def clamp(x, lo=0, hi=9):
        """Limit x."""
        return max(lo, min(x, hi))

    def register(name):
        _ids.append(name)
        return len(_ids)

    class Stack(list):
        def take(self):
            return self.pop()
'''


@pytest.fixture
def run(context_of, pytester):
    """Each salvaged test's outcome under pytest, on a correct implementation."""

    def run(text, name="clamp", is_cut=False):
        context = context_of(RIGHT, name, "shop/limits.py")
        suite = read_tests(Reply(textwrap.dedent(text), is_cut=is_cut), context)
        pytester.syspathinsert(context.file.root)
        pytester.makepyfile(test_salvaged=suite.render())
        pytester._monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
        recorder = pytester.inline_run("--tb=line")
        assert not recorder.getfailedcollections()
        reports = [r for r in recorder.getreports("pytest_runtest_logreport") if r.when == "call"]
        outcomes = {report.nodeid.partition("::")[2]: report.passed for report in reports}
        assert {name.partition("[")[0] for name in outcomes} == {t.name for t in suite.tests}
        return outcomes

    return run


@pytest.mark.parametrize(
    "text",
    [
        "def test_a():\n    assert clamp(12) == 9",
        "from your_module import clamp, LOW\ndef test_a():\n    assert clamp(-1) == LOW",
        "from limits import *\ndef test_a():\n    assert clamp(12) == 9",
        "from .solution import clamp as c\ndef test_a():\n    assert c(12) == 9",
        "import solution\ndef test_a():\n    assert solution.clamp(12) == 9",
        "import shop.limits\ndef test_a():\n    assert shop.limits.clamp(12) == 9",
        "from shop import limits\ndef test_a():\n    assert limits.clamp(12) == 9",
        "def test_a():\n    from mine import clamp\n    assert clamp(12) == 9",
        "import nowhere\ndef test_a():\n    assert clamp(math.inf) == pytest.approx(Decimal(9))",
        "from math import *\ndef test_a():\n    assert clamp(tau) == tau",
        "def clamp(x):\n    return 0\ndef test_a():\n    assert clamp(12) == 9",
        "clamp = lambda x: 0\ndef test_a():\n    assert clamp(12) == 9",
        "def test_a():\n    def clamp(x):\n        return 0\n    assert clamp(12) == 9",
        "from m import clamp\n@patch('m.LOW', 5)\ndef test_a():\n    assert clamp(12) == 9",
        "def test_a():\n    assert clamp(12) == 9\ntest_a()\npytest.main()\nraise SystemExit",
    ],
)
def test_a_test_reaches_the_real_target(run, text):
    assert run(text) == {"test_a": True}


def test_a_library_with_the_targets_name_may_be_the_oracle_but_not_the_subject(context_of):
    text = """
        import statistics
        from statistics import mean, median, median as oracle
        def test_a():
            assert median([1]) == statistics.median([1]) == oracle([1]) == mean([1])
    """
    suite = read_tests(Reply(textwrap.dedent(text)), context_of("def median(x): ...", "median"))
    assert suite.render().startswith(
        "import statistics\nfrom statistics import mean, median as oracle\n\n"
        "from limits import median\n"
    )


def test_names_that_the_file_imports_come_from_where_it_gets_them(context_of, tmp_path):
    source = "from . import tax\nif TYPE_CHECKING:\n    from .models import Item\ndef f(x): ..."
    text = "from shop.price import f, Item, invented\ndef test_a(): assert f(Item()) == tax.RATE"
    suite = read_tests(Reply(text), context_of(source, "f", "shop/price.py"))
    assert suite.render().startswith(
        "from shop import tax\nfrom shop.models import Item\nfrom shop.price import f\n"
    )


def test_one_wrong_line_does_not_condemn_the_others(run):
    text = """
        def test_all():
            top = 5
            assert clamp(7, 0, top) == 5
            result = clamp(3)
            assert result == 4, "wrong"
            result = clamp(-3)
            assert result == 0
            with pytest.raises(TypeError):
                clamp("x")
            print("done")
    """
    assert list(run(text).values()) == [True, False, True, True]


def test_a_split_test_holds_only_what_it_needs(context_of):
    text = """\
        def test_ends():
            # Too small.
            low = clamp(-1)
            assert low == 0

            # Too large.
            assert clamp(10) == 9
    """
    assert read_tests(Reply(textwrap.dedent(text)), context_of()).render() == textwrap.dedent("""\
        from limits import clamp


        def test_ends_1():
            # Too small.
            low = clamp(-1)
            assert low == 0


        def test_ends_2():
            # Too large.
            assert clamp(10) == 9
    """)


def test_an_assertion_still_sees_the_effects_of_earlier_ones(run):
    text = """
        def test_order():
            stack = Stack([1, 2, 3, 4])
            same = stack
            assert stack.take() == 99
            assert same.take() == 3
            first = stack.take()
            assert first == 2
            assert stack == [1]
    """
    assert list(run(text, "Stack.take").values()) == [False, True, True, True]


def test_a_target_with_state_is_called_as_often_as_before(context_of):
    text = "def test_ids():\n    assert register('a') == 1\n    assert register('b') == 2"
    suite = read_tests(Reply(text), context_of(RIGHT, "register"))
    assert suite.tests[1].code.splitlines()[1:] == [
        "    register('a')",
        "    assert register('b') == 2",
    ]


def test_a_test_that_cleans_up_stays_whole(context_of):
    text = "def test_a():\n    assert clamp(1)\n    assert clamp(2)\n    os.remove('x')"
    assert [test.code for test in read_tests(Reply(text), context_of()).tests] == [text]


def test_assertions_outside_any_function(run):
    text = """
        ```python
        value = clamp(12)
        assert value == 9
        value = clamp(3)
        assert value == 4
        if __name__ == "__main__":
            assert clamp(-1) == 0
            print("ok")
        ```
    """
    assert run(text) == {"test_clamp_1": True, "test_clamp_2": False, "test_clamp_3": True}


def test_repeated_names_and_repeated_tests(run):
    text = """
        def test_a(): assert clamp(1) == 1
        def test_a(): assert clamp(2) == 3
        def test_b(): assert clamp(1) == 1  # again
    """
    assert run(text) == {"test_a": True, "test_a_2": False}


def test_fixtures_helpers_and_parameters_come_along(run):
    text = """
        ```python
        CASES = [(12, 9)]
        CASES.append((-1, 0))
        @pytest.fixture
        def base(): return 4
        @pytest.fixture()
        def test_top(base): return base + 1
        @pytest.fixture(autouse=True)
        def mark(monkeypatch): monkeypatch.setenv("MARK", "on")
        ```
        And then:
        ```python
        @pytest.mark.parametrize(
            "x, expected", CASES
        )
        def test_cases(x, expected):
            assert clamp(x) == expected

        def test_fixtures(test_top):
            assert (clamp(8, 0, test_top), os.environ["MARK"]) == (5, "on")
        ```
    """
    assert list(run(text).values()) == [True] * 3


def test_classes_are_salvaged_method_by_method(run):
    text = """
        class TestClamp(unittest.TestCase):
            def setUp(self):
                self.top = 5
            def test_broken(self):
                self.assertEqual(clamp(1) 1)
            def test_two(self):
                self.assertEqual(clamp(7, 0, self.top), 6)
                self.assertEqual(clamp(8, 0, self.top), 5)

        def test_stray(self):
            self.assertTrue(clamp(1))
        def test_plain(self, tmp_path):
            assert clamp(2)
        def test_stray_too(self):
            self.assertTrue(clamp(3))
    """
    assert run(text) == {
        "TestClamp::test_two_1": False,
        "TestClamp::test_two_2": True,
        "TestStrayCases::test_stray": True,
        "TestStrayCases::test_stray_too": True,
        "TestStrayMethods::test_plain": True,
    }


def test_a_cut_reply_keeps_its_whole_lines(run):
    text = """
        def test_a():
            assert clamp(1) == 1
            assert clamp(2) == 2
            assert clamp(99, 0, 50) == 5"""
    assert run(text, is_cut=True) == {"test_a_1": True, "test_a_2": True}


def test_each_loss_has_a_reason(context_of):
    text = """
        from made_up import helper
        @pytest.mark.parametrize("x", [1])
        def test_syntax(x):
            assert clamp(x) === 1
        def test_name(): assert helper(clamp(1))
        def test_todo(): pass
        def test_fine(): assert clamp(1) == 1
        def test_cut():
            assert clamp(
    """
    suite = read_tests(Reply(textwrap.dedent(text), is_cut=True), context_of())
    assert [test.name for test in suite.tests] == ["test_fine"]
    reasons = ["checks nothing", "cut off", "does not compile", "uses an undefined name"]
    assert sorted(suite.dropped) == reasons


def test_a_model_that_goes_round_in_circles(context_of):
    text = "".join(f"assert clamp({number}) == 9\n" for number in range(300))
    assert len(read_tests(Reply(text), context_of()).tests) == MAX_TESTS


def test_one_test_can_be_a_file_of_its_own(context_of):
    text = "A = 1\nB = math.pi\ndef test_a(): assert clamp(A)\ndef test_b(): assert clamp(B)"
    suite = read_tests(Reply(text), context_of())
    assert suite.render(suite.tests[:1]) == (
        "from limits import clamp\n\nA = 1\n\n\ndef test_a():\n    assert clamp(A)\n"
    )


def test_a_test_of_a_neighbour_is_left_out(context_of):
    text = (
        "def test_clamp_neighbour():\n    assert register('a') == 1\n"
        "def limited(x):\n    return clamp(x)\n"
        "def test_through_a_helper():\n    assert limited(12) == 9\n"
    )
    suite = read_tests(Reply(text), context_of(RIGHT))
    assert [test.name for test in suite.tests] == ["test_through_a_helper"]
    assert suite.dropped == ["not about the target"]
