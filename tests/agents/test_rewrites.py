import ast
import random
import textwrap

import pytest

from pytest_aces.core.source.python_file import Source
from pytest_aces.core.source.rewrites import Rewrite
from pytest_aces.core.target import Target

OLD = '''
class Cart:
    def total(self, items):  # In cents.
        """The sum."""
        # Start from nothing.
        amount = 0
        for item in items:
            # Free items have no price.
            amount += item.get("price",
                               0)  # Cents.

        return amount
'''
NEW = """
class Cart:
    def total(self, items):
        result = 0
        if items:  # A model's remark.
            for entry in items:
                result += entry.get('price', 0)
        return max(result, 0)
"""


def rewrite(old, new):
    sources = (Source.from_text(text, "cart.py") for text in (old, new))
    return Rewrite(*sources, Target("cart.py", "Cart.total"))


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_names_comments_and_layout_stay_the_users(newline):
    old, new = (text.replace("\n", newline) for text in (OLD, NEW))
    found = rewrite(old, new)
    assert found.with_edits([]).decode() == old
    assert found.with_edits(found.edits[-1:]).decode() == old.replace(
        "return amount", "return max(amount, 0)"
    )
    whole = found.with_edits(found.edits).decode()
    assert whole.count("#") == old.count("#") and "remark" not in whole and "result" not in whole
    assert f'                amount += item.get("price",{newline}' in whole


@pytest.mark.parametrize("seed", range(30))
def test_all_edits_give_the_new_function_and_none_the_old(seed):
    generator = random.Random(seed)

    def block(depth):
        for _ in range(generator.randint(1, 3)):
            simple = ["items.append(1)", "items = [\n    2,\n]", "return items", "pass  # Note."]
            if depth < 2 and generator.random() < 0.4:
                opening = generator.choice(
                    [["if items:", "else:"], ["try:", "finally:"], ["while 0:"]]
                )
                for header in opening:
                    yield header + "\n" + textwrap.indent("".join(block(depth + 1)), "    ")
            else:
                yield generator.choice(["", "# Why.\n"]) + generator.choice(simple) + "\n"

    start = "class Cart:\n    def total(self, items):\n"
    old, new = (start + textwrap.indent("".join(block(0)), " " * 8) for _ in range(2))
    found = rewrite(old, new)
    assert found.with_edits([]).decode() == old
    assert ast.dump(ast.parse(found.with_edits(found.edits))) == ast.dump(ast.parse(new))
