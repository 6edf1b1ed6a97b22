"""Try sketches until each rival is told apart, and verify the tests that are written from that."""

from __future__ import annotations

import itertools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from pytest_aces.core.matrix import Cell, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.execution.report import Report
from pytest_aces.execution.selection import Turn
from pytest_aces.witnesses.bench import Bench, Group, Rival, joined
from pytest_aces.witnesses.contrasts import Contrast
from pytest_aces.witnesses.shrinking import shrunk
from pytest_aces.witnesses.sketches import Sketch
from pytest_aces.witnesses.variations import in_turn, varied
from pytest_aces.witnesses.writer import written_test

#: Of one rival's contrasts, those that tests are written from.
_MOST_CONTRASTS = 2
#: The sketches that are followed up. They give as many new ones as their group had.
_MOST_LEADS = 3
#: A set of strings has another order in each interpreter, and a value may show that order.
_HASH_SEEDS = (1, 2, 3)
#: A word such as a signature, which may have been made from what stood in for a secret.
_SCRAMBLED = re.compile(r"\b(?=\w*\d)(?=\w*[A-Za-z])\w{6,}|\w{16,}|\d{6,}")


class Witness(NamedTuple):
    contrast: Contrast
    #: The steps of the sketch that are kept.
    places: frozenset[int]
    #: A suggestion that passes on our version and fails on the rival,
    test: str
    #: and if it was wanted, one that does the opposite.
    opposite: str | None = None
    #: How the first of these fails on the base, if it does.
    on_base: Cell | None = None


@dataclass(eq=False)
class Inquiry:
    """Whether a rival differs from our version on some sketches, and what was found."""

    rival: Rival
    group: Group
    #: The sketches that can reach the rival's difference.
    is_wanted: Callable[[Sketch], bool] = bool
    #: The contrasts that are worth showing.
    accepts: Callable[[Contrast], bool] = bool
    #: Whether to write a test for the rival's side too.
    wants_both: bool = False
    #: Where the two differ, in our version of the function. If none are given, that is anywhere.
    lines: Collection[int] = ()
    #: The sketches that got there, and that both ran cleanly and alike.
    agreeing: int = 0
    #: The first sketch for each set of the function's lines that some have run.
    paths: dict[frozenset[int], Sketch] = field(default_factory=dict)
    contrasts: list[Contrast] = field(default_factory=list)
    witness: Witness | None = None

    @property
    def best(self) -> list[Contrast]:
        """The contrasts, with a new crash first, then the plainest, and guessed inputs last."""
        accepted = filter(self.accepts, self.contrasts)
        return sorted(
            accepted,
            key=lambda one: (
                one.sketch.is_guess,
                not one.ours.is_crash,
                one.remoteness,
                one.is_degenerate,
            ),
        )


def search(bench: Bench, inquiries: Sequence[Inquiry], part: slice = slice(None)) -> None:
    """Try this part of each inquiry's sketches."""
    wanted = {
        inquiry: sketches
        for inquiry in inquiries
        if (sketches := list(filter(inquiry.is_wanted, inquiry.group.sketches[part])))
    }
    by_rival: dict[Rival, list[Sketch]] = defaultdict(list)
    for inquiry, sketches in wanted.items():
        by_rival[inquiry.rival] += sketches
    if not wanted:
        return
    steady, seen = bench.watch([i.group._replace(sketches=s) for i, s in wanted.items()], by_rival)
    for inquiry, sketches in wanted.items():
        theirs = seen[inquiry.rival]
        for sketch in (sketch for sketch in sketches if sketch in steady and sketch in theirs):
            if found := steady[sketch].contrast(theirs[sketch], is_real=inquiry.rival.is_real):
                inquiry.contrasts.append(found)
            elif (lines := steady[sketch].lines) and not lines.isdisjoint(inquiry.lines or lines):
                inquiry.agreeing += steady[sketch].is_comparable_with(theirs[sketch])
            inquiry.paths.setdefault(steady[sketch].lines, sketch)


def follow(inquiries: Sequence[Inquiry]) -> None:
    """Give inquiries about one function new sketches, near those that went furthest into it."""
    group, wanted = inquiries[0].group, {line for one in inquiries for line in one.lines}
    paths = {
        lines: s for one in inquiries for lines, s in one.paths.items() if s not in group.costly
    }
    best = sorted(filter(None, paths), key=lambda lines: (wanted.isdisjoint(lines), -len(lines)))
    leads = [paths[lines] for lines in best[:_MOST_LEADS]]
    near = in_turn(varied(lead, group.aim) for lead in leads if group.aim)
    new = (sketch for sketch in near if sketch not in group.sketches)
    sketches = list(dict.fromkeys(itertools.islice(new, len(group.sketches))))
    for inquiry in inquiries:
        inquiry.group = group._replace(sketches=sketches)


def verify(bench: Bench, inquiries: Sequence[Inquiry], base: Rival | None = None) -> None:
    """Give each inquiry the shortest of its tests that tells the two apart, if one does.

    With ``base``, each test is run there too.
    """
    drafts = {inquiry: list(_drafts(bench, inquiry)) for inquiry in inquiries}
    if not (drafts := {inquiry: some for inquiry, some in drafts.items() if some}):
        return
    texts = [
        (inquiry, draft.contrast.sketch.frame.path, text)
        for inquiry, some in drafts.items()
        for draft in some
        for text in filter(None, (draft.test, draft.opposite))
    ]
    chosen, all_ids = bench.add([(path, text) for _, path, text in texts])
    ids = {(inquiry, text): test for (inquiry, _, text), test in zip(texts, all_ids, strict=True)}

    def tests_of(inquiry: Inquiry) -> list[str]:
        return [ids[inquiry, t] for d in drafts[inquiry] for t in (d.test, d.opposite) if t]

    swapped = [inquiry for inquiry in drafts if inquiry.rival.swap]
    turns = [Turn(tests_of(i), swap=i.rival.swap, spares_failed=True) for i in swapped]
    plain = [Turn(tests_of(inquiry)) for inquiry in drafts]
    reports = bench.engine.in_turns(chosen, [*plain, *turns], hash_seed=_HASH_SEEDS[0])
    ours, theirs = (
        joined(reports[: len(plain)]),
        dict(zip(swapped, reports[len(plain) :], strict=True)),
    )

    def is_sound(inquiry: Inquiry, draft: Witness) -> bool:
        test = ids[inquiry, draft.test]
        has_stand_ins = any(ours.seen(case).stand_ins for case in _cases(ours, test))
        is_made_up = has_stand_ins and _SCRAMBLED.search(draft.contrast.ours.text)
        return _passes(ours, test) and not is_made_up

    drafts = {i: [draft for draft in some if is_sound(i, draft)] for i, some in drafts.items()}
    apart: dict[Rival, list[list[str]]] = defaultdict(list)
    for inquiry in drafts:
        if inquiry in theirs:
            failing = (
                d for d in drafts[inquiry] if _failure(theirs[inquiry], ids[inquiry, d.test])
            )
            drafts[inquiry] = list(failing)
        for rival in {inquiry.rival, base or inquiry.rival}:
            apart[rival] += [tests_of(inquiry)] if drafts[inquiry] and not rival.swap else []
    due = [rival for rival in apart if apart[rival]]
    on = dict(zip(due, bench.engine.map(lambda r: bench.on(r, chosen, apart[r]), due), strict=True))

    for inquiry, some in drafts.items():
        for draft in some:
            report, test = theirs.get(inquiry) or on[inquiry.rival], ids[inquiry, draft.test]
            other = draft.opposite and ids[inquiry, draft.opposite]
            is_opposed = not other or (_passes(report, other) and _failure(ours, other))
            if _failure(report, test) and is_opposed:
                inquiry.witness = draft._replace(on_base=_failure(on[base], test) if base else None)
                break
    found = {ids[i, i.witness.test]: i for i in drafts if i.witness and _may_show_an_order(i)}
    for seed in _HASH_SEEDS[1:] if found else ():
        (report,) = bench.engine.in_turns(chosen, [Turn(list(found))], hash_seed=seed)
        for test in (test for test in found if not _passes(report, test)):
            found[test].witness = None


def _drafts(bench: Bench, inquiry: Inquiry) -> Iterator[Witness]:
    best, seen = inquiry.best, set()
    is_costly = bool(best) and best[0].sketch in inquiry.group.costly
    for contrast in best[: 1 if is_costly else _MOST_CONTRASTS]:
        home = bench.home(contrast.sketch.frame.path)
        for places in shrunk(contrast, is_costly=is_costly):
            claims = (contrast.ours, contrast.theirs)[: 1 + inquiry.wants_both]
            test, *other = (
                written_test(contrast, c, places, home, is_costly=is_costly) for c in claims
            )
            if test and test not in seen:
                seen.add(test)
                yield Witness(contrast, places, test, next(iter(other), None))


def _may_show_an_order(inquiry: Inquiry) -> bool:
    """Tell whether a witness is worth more hash seeds than the two that it has passed with."""
    assert inquiry.witness
    return inquiry.group.has_sets and "'" in inquiry.witness.contrast.ours.text


def _cases(report: Report, test: str) -> list[str]:
    return [case for case in report.cells if NodeId.parse(case).function == test]


def _passes(report: Report, test: str) -> bool:
    return {report.cells[case].outcome for case in _cases(report, test)} == {Outcome.PASSED}


def _failure(report: Report, test: str) -> Cell | None:
    cells = (report.cells[case] for case in _cases(report, test))
    return next((cell for cell in cells if cell.outcome is Outcome.FAILED), None)
