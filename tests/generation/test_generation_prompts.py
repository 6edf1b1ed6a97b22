import ast
import codecs

import pytest

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source.modules import module_name
from pytest_aces.generation import templates
from pytest_aces.generation.templates import Templates, candidate_prompt, read_spec

SHOP = '''
    import math
    from decimal import Decimal

    RATE = Decimal("0.2")
    API_KEY = "HIDDEN"

    def rounded(amount):
        """To whole cents."""
        return "HIDDEN"

    class Cart(dict):
        """Lines by name."""
        limit: int = 5

        def __init__(self):
            self.lines = []

        @staticmethod
        def total(
            lines,  # in cents
        ) -> int:
            # HIDDEN
            """The sum.

            ```
            total([])
            ```
            """
            return "BODY"  # HIDDEN

        def short(self): return "HIDDEN"
'''


def test_the_outline_has_what_is_in_reach_and_no_body(context_of):
    outline = context_of(SHOP, "Cart.total").outline()
    ast.parse(outline)
    for part in ("import math", 'RATE = Decimal("0.2")', "To whole cents", "class Cart(dict):"):
        assert part in outline
    for part in ("limit: int", "self.lines = []", "@staticmethod", "# in cents", "The sum."):
        assert part in outline
    assert "HIDDEN" not in outline
    assert "BODY" not in outline


def test_the_body_is_shown_on_request_but_never_for_tests(context_of, tmp_path):
    context, found = context_of(SHOP, "Cart.total"), Templates(tmp_path)
    assert "BODY" not in candidate_prompt(found, context, 0)
    assert "BODY" in candidate_prompt(found, context, 0, show_body=True)
    assert "BODY" not in templates.tests_prompt(found, context, 0, 5)


def test_an_initialiser_that_is_the_target_is_hidden_too(context_of):
    assert "self.lines" not in context_of(SHOP, "Cart.__init__").outline()


def test_a_fence_in_a_docstring_does_not_end_the_block(context_of):
    assert context_of(SHOP, "Cart.total").values()["code"].startswith("````python\n")


def test_a_large_file_is_cut_to_what_matters_most(context_of):
    others = "".join(f"def other_{number}():\n    pass\n" for number in range(300))
    source = f'def far(): pass\n{others}def f():\n    """Like far."""\n'
    outline = context_of(source, "f", size=500).outline()
    assert len(outline) <= 500
    assert "def far()" in outline
    assert "other_299" in outline
    assert "other_1(" not in outline


def test_what_cannot_be_cut_must_fit(context_of):
    with pytest.raises(AcesError, match="raise the prompt-size setting"):
        context_of(spec="x" * 9000).check()


def test_there_must_be_something_to_go_on(context_of):
    with pytest.raises(AcesError, match="too little to go on"):
        context_of("def f(): pass", "f").check()
    context_of("def f(): pass", "f", spec="Return 1.").check()


def test_prompts_vary(context_of, tmp_path):
    context, found = context_of(), Templates(tmp_path)
    assert len({candidate_prompt(found, context, number) for number in range(8)}) == 8
    for number, word in enumerate(["basic", "edge", "large"]):
        assert f"Cover {word}" in templates.tests_prompt(found, context, number, 5)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_template_can_be_overridden(context_of, tmp_path, encoding):
    (tmp_path / "mine").mkdir()
    text = "Écris $name.\r\n\r\n$spec\r\n\r\n$approach $$1\r\n"
    (tmp_path / "mine/candidate.txt").write_bytes(text.encode(encoding))
    prompt = candidate_prompt(Templates(tmp_path, "mine"), context_of(), 0)
    assert prompt == "Écris clamp.\n\nWrite the simplest correct code. $1"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"$nme", r"Did you mean \$name"),
        (b"5 $", r"Write \$\$"),
        ("a".encode("utf-16"), "Save it as UTF-8"),
    ],
)
def test_a_mistake_in_a_template_is_named(context_of, tmp_path, data, message):
    (tmp_path / "candidate.txt").write_bytes(data)
    with pytest.raises(AcesError, match=f"candidate.txt.*{message}"):
        candidate_prompt(Templates(tmp_path, "."), context_of(), 0)


def test_a_spec_is_text_or_a_file(project):
    (project / "spec.md").write_bytes(codecs.BOM_UTF8 + b"One.\r\nTwo.\r\n")
    assert read_spec("spec.md") == "One.\nTwo."
    assert read_spec("Return a/b. " * 500) == ("Return a/b. " * 500).strip()
    with pytest.raises(AcesError, match="not a file"):
        read_spec("sepc.md")


@pytest.mark.parametrize(
    ("path", "files", "name"),
    [
        ("price.py", {}, "price"),
        ("shop/price.py", {}, "shop.price"),
        ("src/shop/price.py", {}, "shop.price"),
        ("lib/shop/price.py", {"lib/shop/__init__.py": ""}, "shop.price"),
        ("src/shop/__init__.py", {"src/shop/__init__.py": ""}, "shop"),
        ("my-tools/price.py", {}, "price"),
        ("lib/price.py", {"tests/test_a.py": "import price"}, "price"),
        ("src/price.py", {"tests/test_a.py": "from src import price"}, "src.price"),
    ],
)
def test_the_name_by_which_tests_import_a_file(tmp_path, path, files, name):
    for file, text in files.items():
        (tmp_path / file).parent.mkdir(parents=True)
        (tmp_path / file).write_text(text)
    assert module_name(tmp_path, path) == name
