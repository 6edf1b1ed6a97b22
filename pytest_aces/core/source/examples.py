"""Find the examples that a docstring gives in prose, such as ``double(2) returns 4``."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from pytest_aces.core.source.parsing import expression

#: Of a call or a value. A longer one is passed over.
_LONGEST = 500
_GIVES = re.compile(
    r"""`*\s*(?:\#\s*)?(?:
        (?:(?:should|must|will)\s+)?(?:
            (?P<raises>raises?\s+(?:an?\s+)?`*(?:\w+\.)*(?P<error>[A-Z]\w*(?:Error|Exception))\b)
            | (?:returns?|gives?)\b:?
        )
        | ={0,2}=>|-{1,2}>|==?|[→➞⇒]
    )\s*`*""",
    re.VERBOSE,
)
#: What may follow a value. Anything else may be the rest of an expression, or a condition.
_END = re.compile(r"`|\s*(?:$|[.,;](?:\s|$)|#)|\s+(?:\(|and\s+`*\w+\(|because\b|since\b)")
#: A doctest is an anchor already, and the value after an operand is that of the whole expression.
_NO_EXAMPLE = re.compile(r"^\s*(?:>>>|\.\.\.)|(?:\w\(|\S\s*[+*/%]|\S\s+-|\bnot)\s*$")
_WORDS = {"true": "True", "false": "False"}


def examples_in(docstring: str, name: str) -> Iterator[tuple[str, str]]:
    """Yield each call of ``name`` with literals, and its literal or ``raises`` and an exception."""
    for found in re.finditer(rf"(?<![\w.]){re.escape(name)}\(", docstring):
        before = docstring[docstring.rfind("\n", 0, found.start()) + 1 : found.start()]
        if _NO_EXAMPLE.search(before):
            continue
        text = docstring[found.start() :][: 2 * _LONGEST]
        ends = (i + 1 for i, char in enumerate(text[:_LONGEST]) if char == ")")
        call = next(
            (text[:end] for end in ends if isinstance(expression(text[:end]), ast.Call)), ""
        )
        if not call:
            continue
        rest = text[len(call) :]
        if gives := _GIVES.match(rest):
            value = f"raises {gives['error']}" if gives["raises"] else _value(rest[gives.end() :])
        else:
            # As in a doctest without its prompt: the call ends its line, and the value fills one.
            blank, _, below = rest.partition("\n")
            line = below.partition("\n")[0].strip()
            value = line if not blank.strip() and _is_literal(line) else None
        if value:
            yield " ".join(map(str.strip, call.splitlines())), value


def _value(text: str) -> str | None:
    line = text.partition("\n")[0][:_LONGEST]
    for end in range(len(line), 0, -1):
        head = line[:end].strip()
        if (
            _END.match(line, end)
            and not head.endswith((",", "."))
            and _is_literal(_WORDS.get(head, head))
        ):
            return _WORDS.get(head, head)
    return None


def _is_literal(text: str) -> bool:
    try:
        return (node := expression(text)) is not None and ast.literal_eval(node) is not ...
    except (ValueError, TypeError, RecursionError):
        return False
