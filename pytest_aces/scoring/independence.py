"""Count candidates as witnesses. Samples of one model, and copies of one idea, share mistakes."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

import numpy as np

from pytest_aces.core.source.layout import dedent_if_indented
from pytest_aces.core.source.parsing import parse
from pytest_aces.scoring.arrays import Bools, Floats
from pytest_aces.scoring.evidence import Evidence
from pytest_aces.scoring.groups import firsts, label

#: Candidates that share this much of their phrases are one witness.
SAME_FROM = 0.7
#: The least likeness of two samples of one model. Any number of them are about three witnesses.
SAME_WRITER = 0.3
#: How many nodes of the syntax tree in a row make a phrase.
PHRASE = 4


class Independence:
    """A candidate counts as 1 over the sum of its likeness to all on its side, and to itself."""

    def __init__(self, evidence: Evidence) -> None:
        n = len(evidence.code)
        writers = evidence.writers or ("",) * n
        self._counts: Bools = ~np.broadcast_to(evidence.derived, n)
        self._kinds = label(zip(evidence.code, writers, strict=True))
        chosen = firsts(self._kinds)
        known = any(evidence.code)
        self._likeness = (
            _likeness([(evidence.code[i], writers[i]) for i in chosen]) if known else None
        )

    def shares(self, side: Bools) -> Floats:
        """Return what each candidate adds to the number of witnesses on this side, with
        shape (n,).
        """
        side = side & self._counts
        if self._likeness is None:
            return side.astype(np.float64)
        alike = self._likeness @ np.bincount(self._kinds, side, len(self._likeness))
        shares: Floats = side / np.maximum(alike, 1)[self._kinds]
        return shares


def _likeness(kinds: list[tuple[str, str]]) -> Floats:
    """Return the overlap in phrases, over ``SAME_FROM``, squared. It runs from 0 to 1."""
    phrases = [_phrases(code) for code, _ in kinds]
    overlap = np.eye(len(kinds))
    for i, own in enumerate(phrases):
        for j, other in enumerate(phrases[:i]):
            both = len(own & other)
            overlap[i, j] = overlap[j, i] = both and both / (len(own) + len(other) - both)
    writers = np.array([writer for _, writer in kinds])
    same_writer = (writers == writers[:, None]) & (writers != "")
    likeness: Floats = np.maximum(
        np.minimum(overlap / SAME_FROM, 1) ** 2, SAME_WRITER * same_writer
    )
    return likeness


@functools.lru_cache(maxsize=1024)
def _phrases(code: str) -> frozenset[tuple[str, ...]]:
    try:
        words = list(_words(parse(dedent_if_indented(code))))
    except (SyntaxError, ValueError, RecursionError):
        return frozenset()
    return frozenset(zip(*(words[i:] for i in range(PHRASE)), strict=False))


def _words(node: ast.AST) -> Iterator[str]:
    """Yield its words, without what all share or may spell freely: signatures, names and prose."""
    match node:
        case ast.Import() | ast.ImportFrom() | ast.arguments() | ast.expr_context():
            return
        case ast.Expr(value=ast.Constant()):
            return
        case ast.Attribute(attr=word):
            yield word
        case ast.Constant(value=value):
            yield repr(value)
        case _:
            yield type(node).__name__
    for child in ast.iter_child_nodes(node):
        if child is not getattr(node, "returns", None):
            yield from _words(child)
