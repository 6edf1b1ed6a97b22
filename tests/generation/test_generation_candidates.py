import textwrap

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pytest_aces.generation.backend import Reply
from pytest_aces.generation.candidates import read_candidate
from pytest_aces.generation.salvage import Unusable
from pytest_aces.generation.suites import read_tests
from pytest_aces.pool import Candidate

GOOD = "def clamp(x, lo, hi):\n    return max(lo, min(x, hi))\n"
DRAFT = "def clamp(x, lo, hi):\n    return x\n"
EXPECTED = '''\
def clamp(x: int, lo: int = 0, hi: int = 9) -> int:
    """Limit x to the range from lo to hi."""
    return max(lo, min(x, hi))
'''


def read(text, context):
    return read_candidate(Reply(textwrap.dedent(text)), context)


def module_with(text, context):
    """The globals of the target's file, with the reply's candidate in it."""
    namespace = {}
    exec(context.file.splice(Candidate("c", read(text, context).encode())).data, namespace)
    return namespace


REPLIES = {
    "no fence": GOOD,
    "prose, no fence": f"Sure (it's easy:\n{GOOD}That's all.\nNote: done",
    "prose": f"Here it is:\n\n```python\n{GOOD}```\n\nIt uses `min`.",
    "unclosed fence": f"```py\n{GOOD}",
    "glued fence": f"Here: ```python\n{GOOD.rstrip()}```",
    "tildes": f"~~~\n{GOOD}~~~",
    "in a list": f"1. Code:\n   ```python\n{textwrap.indent(GOOD, '   ')}   ```\n2. Done",
    "second thoughts": f"```python\n{DRAFT}```\nBetter:\n```python\n{GOOD}```",
    "stub repeated last": f"{GOOD}\nFor:\n```python\ndef clamp(x, lo, hi):\n    ...\n```",
    "broken second try": f"```python\n{GOOD}```\n```python\ndef clamp(x):\n    return (\n```",
    "other blocks": f"```sh\npip install x\n```\n```python\n{GOOD}```\n```\n>>> clamp(1)\n1\n```",
    "demo": f"import sys\n{GOOD}\nx = clamp(1, 2, 3)\nprint(x)\nassert x == 2\n",
    "reasoning": f"<think>\n{DRAFT}</think>\n{GOOD}",
    "reasoning, no opening tag": f'Hm, """so.\n{DRAFT}That\'s it.</think>\n{GOOD}',
    "crlf and bom": "\ufeff" + GOOD.replace("\n", "\r\n"),
    "tabs": GOOD.replace("    ", "\t"),
    "one line": GOOD.replace("\n    ", " "),
    "own header": f'import functools\n@functools.cache\n{GOOD[:22]}    """Mine."""\n{GOOD[22:]}',
    "in a class": f"class Solution:\n{textwrap.indent(GOOD, '    ')}",
    "placeholder import": f"from your_module import clamp\n{GOOD}",
}


@pytest.mark.parametrize("text", REPLIES.values(), ids=REPLIES)
def test_the_function_is_found_and_keeps_the_targets_header(context_of, text):
    assert read_candidate(Reply(text), context_of()) == EXPECTED


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (Reply(""), "empty"),
        (Reply("", is_cut=True), "cut off"),
        (Reply("I cannot help."), "no such function"),
        (Reply(f"<think>\n{DRAFT}", is_cut=True), "cut off"),
        (Reply(f"{DRAFT}</think>\nNo idea."), "no such function"),
        (Reply("def clamp(x, lo, hi):\n    y = x\n    return ma", is_cut=True), "cut off"),
        (Reply("def clamp(x, lo, hi):\n    return x +\n"), "does not compile"),
        (Reply("async def clamp(x, lo, hi):\n    return await x\n"), "does not compile"),
        (Reply("def clamp(x, lo, hi):\n    pass\n"), "left as a stub"),
        (Reply("def clamp(x, lo, hi, step=1):\n    return x * step\n"), "has other parameters"),
    ],
)
def test_the_reason_for_no_candidate(context_of, reply, reason):
    with pytest.raises(Unusable, match=reason):
        read_candidate(reply, context_of())


def test_a_reply_that_is_cut_after_its_code(context_of):
    assert read_candidate(Reply(f"```\n{GOOD}```\nThis wor", is_cut=True), context_of()) == EXPECTED


def test_the_model_may_rename_parameters(context_of):
    clamp = module_with("def clamp(n, hi, top):\n  return max(hi, min(n, top))", context_of())[
        "clamp"
    ]
    assert [clamp(x=x, lo=2, hi=5) for x in (1, 3, 8)] == [2, 3, 5]


def test_what_it_needs_comes_along_and_missing_imports_are_added(context_of):
    text = """
        ```python
        import os, operator
        PICK = {}
        PICK["middle"] = operator.itemgetter(1)
        def unused(): return os.sep
        def middle(values):
            return PICK["middle"](sorted(deque(values)))
        ```
        Then:
        ```python
        def clamp(x, lo, hi):
            # The median of three.
            return math.floor(middle([x, lo, hi]))
        ```
    """
    assert module_with(text, context_of())["clamp"](12.5) == 9
    code = read(text, context_of())
    assert code.startswith("import math\nimport operator\nfrom collections import deque\n")
    assert "# The median of three." in code
    assert "unused" not in code


def test_fences_and_tags_inside_strings_are_code(context_of):
    text = 'def clamp(x, lo, hi):\n    return """\n```\nmid\n""" + "</think>"\n'
    assert module_with(text, context_of())["clamp"](1) == "\n```\nmid\n</think>"


CART = '''
    import functools
    from dataclasses import dataclass

    API_KEY = "hush"

    @dataclass
    class Line:
        cents: int

    def taxed(cents):
        """Add tax."""
        return cents * 2

    class Cart:
        def __init__(self):
            self.lines = [Line(1), Line(2)]

        def count(self):
            return len(self.lines)

        @functools.cached_property
        def total(self) -> int:
            """The sum, with tax."""
            return 0
'''


def test_a_method_keeps_its_decorator_and_the_files_own_neighbours(context_of):
    text = """
        API_KEY = ...
        class Line: ...
        def taxed(cents):
            return cents * 1.2
        class Cart:
            def count(self): ...
            def _sum(self):
                return sum(line.cents for line in self.lines if isinstance(line, Line))
            def total(self):
                return taxed(self._sum()) + self.count() + len(API_KEY)
    """
    assert module_with(text, context_of(CART, "Cart.total"))["Cart"]().total == 6 + 2 + 4


def test_a_method_may_come_alone(context_of):
    text = "def total(self):\n    return self._one()\ndef _one(self):\n    return 1\n"
    assert module_with(text, context_of(CART, "Cart.total"))["Cart"]().total == 1


def test_a_broken_method_does_not_cost_its_class(context_of):
    text = "class Cart:\n  def count(self):\n    return +\n  def total(self):\n    return 5"
    assert module_with(text, context_of(CART, "Cart.total"))["Cart"]().total == 5


def test_applying_changes_only_the_body(context_of):
    before = (
        b"\xef\xbb\xbfclass A:\r\n\t@staticmethod\r\n\tdef f(\r\n\t\tx,  # why\r\n\t):\r\n"
        b'\t\t"""One.\r\n\r\n\t\tTwo.\r\n\t\t"""\r\n\t\treturn 0\r\n'
    )
    context = context_of(before, "A.f")
    code = read("def f(x):\n  return 1", context)
    assert context.file.splice(Candidate("c", code.encode())).data == before.replace(b"0", b"1")


FRAGMENTS = [
    *GOOD.splitlines(),
    *"``` ```python <think> </think> @ @x ( ) ''' \\ \0 \f \ud800 else: try: é".split(" "),
    "class TestX:",
    "class Y: pass",
    "def test_a(self):",
    "def test_b(): assert 1; assert clamp(2)",
    "def clamp(*a): yield; return",
    "async def test_c():",
    "assert clamp(1) == 1",
    "from . import *",
    "from .m import clamp as c",
    "from __future__ import annotations",
    "with pytest.raises(E): clamp()",
    "if __name__ == '__main__':",
    "x = 1; y = c(x)",
    "global x",
    "'doc'",
    "# note",
    "",
]


@settings(
    max_examples=100, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(
    st.lists(st.tuples(st.sampled_from(["", "", "    ", "\t"]), st.sampled_from(FRAGMENTS))),
    st.booleans(),
)
def test_no_reply_crashes_the_reader(context_of, lines, is_cut):
    reply, context = Reply("\n".join(map("".join, lines)), is_cut=is_cut), context_of()
    compile(read_tests(reply, context).render(), "tests", "exec")
    try:
        code = read_candidate(reply, context)
    except Unusable:
        return
    compile(code, "candidate", "exec")
