"""Mutants, checks and suggested tests, without running anything."""

import ast
import importlib.util
import random
import textwrap
from pathlib import Path

import pytest

from pytest_aces.check.mutants import mutants_at, never_run, sites, undecorated, undoings
from pytest_aces.core.errors import Refusal
from pytest_aces.core.source import parsing
from pytest_aces.core.source.adding_tests import with_test, with_tests
from pytest_aces.core.source.diffs import diff_of_edit, unified_diff, with_diff
from pytest_aces.core.source.python_file import Source


def source_of(text):
    return Source.from_text(textwrap.dedent(text).lstrip("\n"), "m.py")


def mutated_lines(text):
    source = source_of(text)
    mutants = [mutant for site in sites(source) for mutant in mutants_at(site)]
    return [m.data.decode().split("\n")[m.mutation.line - 1].strip() for m in mutants]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("return a < 10", ["return a <= 10", "return a < 9", "return not a < 10", "return None"]),
        ("c = é and (a) + b", ["c = ((a) + b)", "c = é", "c = é and (a) - b"]),
        ("a = 'x'", ["a = 'Xx'", "pass"]),
        ("a -= max(b)", ["a -= min(b)", "pass", "a += max(b)"]),
        ("b.add(a.strip(), key=b)", ["b.add(a.strip())", "b.add(a, key=b)", "pass"]),
        ("raise ValueError('No ' + a)", ["pass"]),
    ],
)
def test_the_faults_in_a_statement(line, expected):
    assert mutated_lines(f"def f(a, b):\n    {line}\n") == expected


def test_a_dropped_operand_leaves_the_others_on_their_lines():
    source = source_of(
        "def f(a, b):\n    return (\n        a\n        and b\n        and f\n    )\n"
    )
    mutants = [m for site in sites(source) for m in mutants_at(site)]
    (diff,) = (m.diff for m in mutants if m.mutation.line == 4)
    assert [line for line in diff.split("\n")[2:] if line[:1] in ("+", "-")] == ["-        and b"]


def test_incidental_code_has_no_mutants():
    assert not mutated_lines("""
        __version__ = "1.0"
        log = logging.getLogger("m")
        if sys.platform == "win32":
            END = 2

        class A:
            def __repr__(self):
                return "A" + self.name

            @functools.lru_cache(maxsize=32)
            def f(self, a: Literal[1], timeout=5) -> Literal[2]:
                "Docs."
                assert a > 1
                if a > 2:
                    self._log.warning("big %d", a + 1)
                if TYPE_CHECKING:
                    a = 1
                if a:  # pragma: no cover
                    return 3
                raise NotImplementedError
    """)


@pytest.mark.parametrize(
    "module", ["textwrap", "fractions", "shlex", "asyncio.locks", "dataclasses"]
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_every_mutant_compiles_and_differs(module, newline):
    text = Path(importlib.util.find_spec(module).origin).read_text("utf-8")
    source = Source.from_text(text.replace("\n", newline), "m.py")
    found = sites(source)
    mutants = [mutant for site in found for mutant in mutants_at(site)]
    mutants += [never_run(site) for site in found if site.key not in ("", site.target.id)]
    original = ast.dump(source.tree)
    for mutant in random.Random(newline).sample(mutants, 15):
        parsing.check_compiles(tree := parsing.parse(mutant.data.decode()), "m.py")
        assert ast.dump(tree) != original, mutant.diff


def test_each_part_of_a_change_is_undone_by_itself():
    old = source_of("def f(a):\n    b = a + 1\n    check(b)\n    log(a)\n    return b\n")
    new = source_of("def f(a):\n    b = a + 2\n    check(b)\n    return b\n")
    bodies = [
        mutant.data.decode().split("\n    ")[1:-1] for mutant in undoings(new, old, sites(new)[:1])
    ]
    assert bodies == [["b = a + 1", "check(b)"], ["b = a + 2", "check(b)", "log(a)"]]


SUGGESTION = """\
import pytest
from m import f


def test_f():
    with pytest.raises(KeyError):
        f(1)
"""


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "from m import *\r\n\r\ndef test_f():\r\n\tassert f(2)",
            "from m import *\r\nimport pytest\r\n\r\ndef test_f():\r\n\tassert f(2)\r\n\r\n\r\n"
            "def test_f_2():\r\n\twith pytest.raises(KeyError):\r\n\t\tf(1)\r\n",
        ),
        ("", SUGGESTION),
    ],
    ids=["tabs and CRLF", "empty"],
)
def test_a_suggestion_is_added_in_the_style_of_its_file(before, after):
    data, name = with_test(Source.from_text(before, "test_m.py"), SUGGESTION)
    assert data.decode() == after
    assert name.replace("::", ".") in Source.from_bytes(data, "test_m.py").functions


def test_a_method_is_added_to_its_class_before_a_function_that_follows_it():
    file = Source.from_text("class T:\n  def test_g(self):\n    pass\n", "test_m.py")
    method = "class T:\n    @mark\n    async def test_g(self, db):\n        await f()\n"
    data, ids = with_tests(file, ["def test_f():\n    f()\n", method])
    assert ids == ["test_f", "T::test_g_2"]
    assert data.decode() == (
        file.text + "\n  @mark\n  async def test_g_2(self, db):\n    await f()\n"
        "\n\ndef test_f():\n  f()\n"
    )
    with pytest.raises(Refusal, match="no longer has the class T"):
        with_test(Source.from_text("", "test_m.py"), method)


@pytest.mark.parametrize(
    ("line", "dropped", "kept"),
    [
        ("return Note.objects.filter(owner=a).order_by(b)", "Note.objects.order_by(b)", None),
        ("return select(a).where(b)", "return select(a)", None),
        ("return escape(a)", "return a", None),
        ("return html.escape(a.name)", "return a.name", None),
        ("return f'<b>{escape(a)}</b>'", "return f'<b>{a}</b>'", None),
        ("return len(a)", None, "return a"),
        ("return Note(a)", None, "return a"),
        ("return b.get(a)", None, "return a"),
        ("send(a)", None, "a"),
    ],
)
def test_a_link_of_a_chain_and_a_wrapping_call_are_dropped(line, dropped, kept):
    lines = mutated_lines(f"import html\ndef f(a, b):\n    {line}\n")
    assert any(dropped in one for one in lines) if dropped else kept not in lines


def test_only_a_decorator_that_may_guard_is_dropped():
    source = source_of("""
        import functools
        from contextlib import contextmanager

        @app.route("/notes")
        @login_required
        @auth.needs(
            ADMIN
        )
        @functools.cache
        @contextmanager
        @staticmethod
        def notes():
            return 1
    """)
    mutants = [mutant for site in sites(source) for mutant in undecorated(site)]
    assert [mutant.mutation.line for mutant in mutants] == [5, 6]
    assert b"ADMIN" not in mutants[1].data and b"@functools.cache" in mutants[1].data


@pytest.mark.parametrize("seed", range(20))
def test_the_diff_of_an_edit_is_that_of_the_whole_file(seed):
    chance = random.Random(seed)
    source = Source.from_text("".join(f"v{n} = {n}\n" for n in range(60)), "m.py")
    start = chance.randrange(len(source.text))
    end, text = start + chance.randrange(30), chance.choice(["x", "y\nz", "w\n"])
    whole = source.text[:start] + text + source.text[end:]
    assert diff_of_edit(source, start, end, text) == unified_diff(source, whole.encode())
    assert (
        with_diff(source, diff_of_edit(source, start, end, text)).split() == whole.encode().split()
    )
