import ast
import inspect
import random
import textwrap
from pathlib import Path

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.splice import splice
from pytest_aces.core.target import Target


def code(text):
    return textwrap.dedent(text).lstrip("\n")


def spliced(file, candidate, name="f", shared=False):
    source = Source.from_text(code(file), "pkg/m.py")
    data = code(candidate).encode()
    return splice(source, Target("pkg/m.py", name), data, "c.py", lambda word: shared).data.decode()


def run(text):
    namespace = {}
    exec(text, namespace)
    return namespace


@pytest.mark.parametrize("module", ["argparse", "fractions", "pathlib", "tempfile", "calendar"])
def test_a_function_spliced_into_its_own_file_changes_no_byte(module):
    rng = random.Random(module)
    data = Path(inspect.getsourcefile(__import__(module))).read_bytes().replace(b"\r\n", b"\n")
    lines = [line + rng.choice([b"\n", b"\r\n"]) for line in data.splitlines()]
    for form in (data, b"\xef\xbb\xbf" + b"".join(lines).rstrip()):
        source = Source.from_bytes(form, "m.py")
        for name in rng.choices(list(source.functions) or [None], k=4):
            if name:
                assert splice(source, Target("m.py", name), form, "c.py").data == form


def test_brings_what_the_definition_needs_and_not_the_demo():
    result = spliced(
        '''
        """Prices."""
        import os

        # About f.
        def f(x):
            return x
        ''',
        """
        import re, sys
        from math import ceil, floor, tau
        TABLE = {}
        for i in range(3):
            TABLE[i] = ceil(i / 2) + floor(0.5)

        # Looks it up.
        def look(x):
            return TABLE[x]

        def f(x):
            return look(int(re.sub("x", "", x)))

        print(f("1"))
        if __name__ == "__main__":
            TABLE = None
        """,
    )
    assert result == code(
        '''
        """Prices."""
        import os
        import re
        from math import ceil, floor

        TABLE = {}
        for i in range(3):
            TABLE[i] = ceil(i / 2) + floor(0.5)


        # Looks it up.
        def look(x):
            return TABLE[x]


        # About f.
        def f(x):
            return look(int(re.sub("x", "", x)))
        '''
    )


SHARED = """
    RATE = 1
    def scale(x): return x * RATE
    def other(): return scale(1), pow(2, 2)
    def f(): return scale(1)
"""


@pytest.mark.parametrize(
    "candidate",
    [
        "RATE = 5\ndef f(): return RATE",
        "RATE = 5\ndef scale(x): return x * RATE\ndef f(): return scale(1)",
        "def scale(x): return 5\ndef f(): return (lambda scale: scale)(scale(1))",
        "RATE = 4\ndef f():\n    global RATE\n    RATE += 1\n    return RATE",
        "a = 0; RATE = 5\ndef f(): return int(f'{RATE}')",
        "from math import *\ndef f(): return pow(5, 1)",
        "def pow(a, b): return 5\ndef f(): return pow(0, 0)",
        "try:\n    from math import ceil as scale\nexcept ImportError:\n    scale = None\n"
        "def f(): return scale(4.5)",
        "def f(): return f.value\nf.value = 5",
        "from pkg.m import scale\ndef f(): return scale(5)",
    ],
)
def test_a_name_that_other_code_uses_is_never_rebound(candidate):
    module = run(spliced(SHARED, candidate))
    assert module["f"]() == 5
    assert repr(module["other"]()) == "(1, 4)"


def test_a_helper_that_only_the_target_uses_is_replaced_where_it_is():
    file, candidate = "RATE = 1\n\ndef f(): return RATE\n", "RATE = 5\ndef f(): return RATE\n"
    assert spliced(file, candidate) == "RATE = 5\n\ndef f(): return RATE\n"
    module = run(spliced(file, candidate, shared=True))
    assert (module["RATE"], module["f"]()) == (1, 5)


def test_a_constant_goes_after_what_it_is_computed_from():
    file = "def f(): return 0\n\nBASE = 2\n"
    assert run(spliced(file, "TWICE = BASE * 2\ndef f(): return TWICE"))["f"]() == 4


def test_a_submodule_is_added_to_a_package_that_is_there():
    result = spliced("import xml\ndef f(): return xml\n", "import xml.dom\ndef f(): return xml.dom")
    assert result.startswith("import xml\nimport xml.dom\n")


CART = """
    class Cart:
    \tdef fee(self):
    \t\treturn 1

    \tdef shipping(self):
    \t\treturn self.fee()

    \t@property
    \tdef total(self):
    \t\treturn 0

    \t@total.setter
    \tdef total(self, value):
    \t\tself.given = value
"""


@pytest.mark.parametrize(
    "candidate",
    [
        "class Cart:\n  FEE = 7\n  def fee(self):\n    return self.FEE\n"
        "  @property\n  def total(self):\n    return self.fee()",
        "def extra(self):\n    return 7\n@property\ndef total(self):\n    return self.extra()",
        '@property\ndef total(self):\n    return len("""a\n    b""")',
    ],
)
def test_a_method_brings_its_helpers_and_keeps_accessors_and_tabs(candidate):
    source = Source.from_text(code(CART), "m.py")
    result = splice(source, Target("m.py", "Cart.total"), candidate.encode(), "c.py").data.decode()
    cart = run(result)["Cart"]()
    cart.total = 3
    assert (cart.total, cart.shipping(), cart.given) == (7, 1, 3)
    assert "\n\tdef total(self):\n\t\treturn" in result


def test_a_method_copied_with_its_margin():
    source = Source.from_text("class A:\n    def f(self):\n        pass\n", "m.py")
    result = splice(source, Target("m.py", "A.f"), b"  def f(self):\r\n    return 1\r\n", "c.py")
    assert result.data == b"class A:\n    def f(self):\n        return 1\n"


def test_overloads_are_kept_unless_the_candidate_has_its_own():
    stub = "@overload\ndef f(x: {0}) -> {0}: ...\n"
    head = "from typing import overload\n"
    file = head + stub.format("int") + stub.format("str") + "def f(x): return x\n"
    assert spliced(file, "def f(x): return 1") == file.replace("return x", "return 1")
    own = head + stub.format("bytes") + "def f(x): return 1\n"
    assert spliced(file, own) == own


def test_keeps_the_encoding_and_line_endings():
    file = "# coding: latin-1\r\ndef f():\r\n    return 'é'\r\n".encode("latin-1")
    source, target = Source.from_bytes(file, "m.py"), Target("m.py", "f")
    result = splice(source, target, "\ufeffimport os\ndef f():\n    return 'ü', os\n".encode(), "c")
    assert result.data == (
        "# coding: latin-1\r\n\r\nimport os\r\n\r\n\r\ndef f():\r\n    return 'ü', os\r\n"
    ).encode("latin-1")
    with pytest.raises(AcesError, match=r"holds '€', which m\.py cannot hold"):
        splice(source, target, "def f(): return '€'".encode(), "c")


@pytest.mark.parametrize(
    ("candidate", "message"),
    [
        (b"def f(:", r"c\.py:1 does not compile"),
        (b"def f():\n    await g()", "'await' outside async function"),
        (b"def g(): pass", r"c\.py does not define f; it has g"),
        (b"", "it has no function"),
        ("def f(): pass".encode("utf-16"), "Save it as UTF-8"),
        (b"def f(): return " + b"1+" * 50_000 + b"1", "nested too deeply"),
        (b"if a:\n def f(): pass\nelse:\n def f(): pass", "under a condition"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_candidate_gets_a_message(candidate, message):
    with pytest.raises(AcesError, match=message):
        splice(Source.from_text("def f(): pass", "m.py"), Target("m.py", "f"), candidate, "c.py")


def test_the_code_of_a_method_parses_alone():
    source = Source.from_text(code(CART), "m.py")
    result = splice(source, Target("m.py", "Cart.fee"), b"import os\ndef fee(self): return os", "c")
    assert [type(node) for node in ast.parse(result.code).body] == [ast.Import, ast.FunctionDef]


@pytest.mark.parametrize(
    "opening",
    [
        "T = {}\ndef fill(): T[1] = 2\nfill()",
        "T = {}\ndef put(): T[1] = 2\ndef fill(): put()\nfill()",
        "T = {}\ndef fill(table): table[1] = 2\nfill(T)",
        "T = None\ndef fill():\n    global T\n    T = {1: 2}\nfill()",
        "def fill():\n    global T\n    T = {1: 2}\nfill()",
        "T = {}\ndef register(g): T[1] = g(); return g\n@register\ndef two(): return 2",
        "import heapq\nT = [3, 1, 2]\nheapq.heapify(T)\nT.sort()",
    ],
)
def test_what_fills_a_table_at_import_comes_along_and_a_demo_does_not(opening):
    demo = "def main(): print(f(1)); raise SystemExit\nmain()\nprint(T)\nprint(f(1))"
    text = spliced("def f(n): ...\n", f"{opening}\ndef f(n): return T[n]\n{demo}")
    assert run(text)["f"](1) == 2
    assert "print" not in text


REGISTRY = """
    import functools
    class Base: pass
    class Table(dict):
        def add(self, key): return lambda g: self.setdefault(key, g)
    T = Table()
    @functools.singledispatch
    def show(x): return 0
    @show.register
    def _(x: str): return 0
    def f(n): ...
"""


@pytest.mark.parametrize(
    ("helper", "use"),
    [
        ("@T.add(1)\ndef two(): return 2", "T[n]()"),
        ("class Two(Base): value = 2", "Base.__subclasses__()[0].value"),
        ("@show.register\ndef _(x: int): return 2", "show(n)"),
        ("@T.add(1)\ndef two(): return N\nN = 2", "T[n]()"),
    ],
)
def test_a_helper_that_registers_itself_comes_along_and_one_that_cannot_does_not(helper, use):
    idle = (
        "import dataclasses, pytest, unittest\n@dataclasses.dataclass\nclass Spare: n: int\n"
        "class SpareError(ValueError): pass\nclass SpareTest(unittest.TestCase): pass\n"
        "@pytest.mark.slow\ndef test_Spare(): pass\n"
    )
    text = spliced(REGISTRY, f"{idle}{helper}\ndef f(n): return {use}")
    assert run(text)["f"](1) == 2
    assert "Spare" not in text


def test_a_table_may_be_filled_by_the_target_itself():
    candidate = "T = {}\ndef f(n): return T.get(n, n)\nfor i in range(3): T[i] = f(i) + 1\nf(5)"
    text = spliced("def f(n): ...\n", candidate)
    assert run(text)["f"](1) == 2 and "f(5)" not in text


def test_what_sets_up_a_library_comes_along():
    candidate = """
        import doctest, sys
        from decimal import getcontext
        sys.setrecursionlimit(5000)
        getcontext().prec = 50
        def f(): return 1
        doctest.testmod()
    """
    text = spliced("def f(): ...\n", candidate)
    assert "import sys" in text and "sys.setrecursionlimit(5000)" in text and ".prec = 50" in text
    assert "doctest" not in text


@pytest.mark.parametrize("opening", ["", '"""Doc."""\n', "import os\n", '"""Doc."""\nimport os\n'])
def test_the_future_import_comes_along_if_an_annotation_needs_it(opening):
    future, file = "from __future__ import annotations\n", f"{opening}def f(n): ...\n"
    text = spliced(file, f"{future}import math\ndef f(n: Later) -> int: return math.floor(n)")
    assert run(text)["f"](1.5) == 1
    assert future not in spliced(file, f"{future}def f(n: list[int] | None): return n")
