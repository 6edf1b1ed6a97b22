"""Which candidate to take, what it fixes, and which tests of other patches it would gain by."""

from __future__ import annotations

from dataclasses import dataclass, field

from pytest_aces.core.matrix import CURRENT, Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.result import LIKENESS, Answer, Difference, JudgedTest, TargetResult, Verdict
from pytest_aces.core.target import PROJECT
from pytest_aces.core.wording import command, count, listed, shortened, some

BETTER, KEEP, TIE, IN_DOUBT = "better", "keep", "tie", "in-doubt"


@dataclass
class Advice:
    """What to do about one target. Every output says this, and works out nothing of its own."""

    #: One of the four words above, or None where there is nothing to choose between.
    kind: str | None = None
    headline: str = ""
    why: str = ""
    #: The one candidate that we would take.
    take: str | None = None
    #: By what each does.
    commands: dict[str, str] = field(default_factory=dict)

    @property
    def text(self) -> str:
        return f"{self.headline} {self.why}".strip()


def advice_on(result: TargetResult) -> Advice:
    leaders = [c for c in result.candidates if c.rank == 1 and not c.problem]
    names, is_tie = [c.name for c in leaders], len({c.group for c in leaders}) > 1
    if result.id == PROJECT.id:
        return _on_patches(result, names) if result.patches else Advice()
    advice = _on_pool(result, names, is_tie=is_tie)
    has_rivals, is_open = len(result.candidates) > 1, result.best is None
    is_undecided = any(test.verdict is Verdict.UNDECIDED for test in result.tests)
    if has_rivals and result.tests and (is_open or is_undecided or advice.kind == IN_DOUBT):
        advice.commands["Settle it"] = command("aces", "review", result.id)
    if result.is_in_doubt or (not advice.commands and (is_open or not has_rivals)):
        advice.commands["Get more evidence"] = command("aces", "generate", result.id)
    return advice


def _on_pool(result: TargetResult, leaders: list[str], *, is_tie: bool) -> Advice:
    best, function = result.best, result.id.rpartition("::")[2]
    # Where another candidate is the best, what it fixes says the same.
    lone = lone_current(result) if best in (None, CURRENT) else None
    doubts = " ".join(filter(None, (none_looks_right(result), lone)))
    if lone:
        headline = "The tests prefer no other candidate, but current may be wrong."
        return Advice(IN_DOUBT, headline, doubts)
    if doubts:
        return Advice(IN_DOUBT, "No candidate is recommended.", doubts)
    if best is None and is_tie and result.tests:
        return Advice(TIE, f"{listed(leaders)} tie, but behave differently.")
    if best is None or (best == CURRENT and len(result.candidates) < 2):
        return Advice()
    if best == CURRENT:
        return Advice(KEEP, "No change: current is in first place.")
    why = what_it_fixes(result, best) or ""
    commands = {"See the best": command("aces", "show", result.id, best)}
    if lost := _lost_anchors(result, best):
        headline = f"{best} leads, but fails {lost}, which passes today."
        return Advice(IN_DOUBT, headline, why, None, commands)
    commands["Take it"] = command("aces", "apply", result.id, best)
    return Advice(BETTER, f"{best} is the best candidate for {function}.", why, best, commands)


def _on_patches(result: TargetResult, leaders: list[str]) -> Advice:
    if CURRENT in leaders:
        return Advice(
            KEEP, "Nothing that was run shows a patch to be better than the working tree."
        )
    level = [c.name for c in result.candidates if c.loses_by == LIKENESS]
    rivals = [name for name in level if name != CURRENT]
    headline = f"{listed(leaders)} {'is' if len(leaders) == 1 else 'are'} in first place"
    headline += f" only by the likeness of the diffs, ahead of {listed(rivals)}." if rivals else "."
    if where := _where_they_differ(result, leaders + rivals):
        headline = headline if rivals else f"{listed(leaders)} tie, but behave differently."
        settling = {"Settle it": command("aces", "review", result.id)}
        return Advice(TIE, headline, f"{where} An answer can settle it.", None, settling)
    sizes = {p.name: (p.added + p.removed, -p.tests) for p in result.patches if p.name in leaders}
    choice, why = min(leaders, key=sizes.__getitem__), []
    commands = {"See it": command("aces", "show", result.id, choice)}
    if CURRENT in level:
        advice = "Name a file of tests for the task after the patches, or add --model and --spec."
        nothing = "Nothing that was run shows a patch to be better than the working tree."
        return Advice(
            IN_DOUBT, nothing, f"{headline} {advice}" if rivals else advice, None, commands
        )
    if rivals:
        why.append("They behave alike on all that was run.")
    elif len(leaders) > 1:
        headline = f"{listed(leaders)} tie: they behave alike on all that was run."
        why.append("Choose by their size, files and tests.")
        if [size for size, _ in sizes.values()].count(sizes[choice][0]) == 1:
            why.append(f"{choice} has the least code to review.")
    if (lost := _lost_anchors(result, choice)) or result.is_in_doubt:
        why.append(none_looks_right(result) or f"But {choice} fails {lost}, which passes today.")
        return Advice(IN_DOUBT, headline, " ".join(why), None, commands)
    commands["Take it"] = command("aces", "apply", result.id, choice)
    if good := good_tests(result, choice):
        tests = some(list(dict.fromkeys(NodeId.parse(test.id).name for test in good)))
        why.append(f"It also passes {count(len(good), 'good test')} of others: {tests}.")
        commands["With those tests"] = f"{commands['Take it']} --with-tests"
    return Advice(BETTER, headline, " ".join(why), choice, commands)


def _where_they_differ(result: TargetResult, names: list[str]) -> str | None:
    """Return a sentence on a test or an input that tells these candidates apart."""
    for j, test in enumerate(result.tests):
        failing = [name for name in names if result.matrix[name][j].is_failure]
        passing = [name for name in names if result.matrix[name][j] is Outcome.PASSED]
        if failing and passing:
            name = NodeId.parse(test.id).name
            return f"{name} passes on {listed(passing)}, and fails on {listed(failing)}."
    for difference in result.differences:
        sides = ((a, [name for name in a.candidates if name in names]) for a in difference.answers)
        said = [f"{_said(answer)} in {listed(who)}" for answer, who in sides if who]
        if len(said) > 1:
            return f"{shortened(difference.call, 400)} {', but '.join(said[:2])}."
    return None


def _lost_anchors(result: TargetResult, name: str) -> str:
    """Name those that ``current`` passes and this candidate fails. ``aces apply`` would refuse."""
    cells = zip(result.tests, result.matrix.get(CURRENT, []), result.matrix[name], strict=False)
    lost = [test for test, was, now in cells if was is Outcome.PASSED and now.is_failure]
    return some([NodeId.parse(t.id).name for t in lost if t.anchor and not t.is_set_aside])


def none_looks_right(result: TargetResult) -> str | None:
    if not result.is_in_doubt:
        return None
    if result.p_right == 0:
        return "Each candidate in first place contradicts an answer of yours, so none is right."
    return (
        "Probably none of these candidates is right. They agree so little with each other and with "
        f"the tests that the best one has a chance of about {result.p_right:.0%}."
    )


def lone_current(result: TargetResult) -> str | None:
    """Return a sentence on an input for which most other candidates agree against ``current``."""
    for difference in (d for d in result.differences if not d.is_settled):
        own, most = _answer_of(difference, CURRENT), max(difference.answers, key=_backing)
        others = sum(map(_backing, difference.answers)) - 1
        if own and _backing(own) == 1 and 3 * _backing(most) >= 2 * max(others, 3):
            who = (
                f"all {others}" if _backing(most) == others else f"{_backing(most)} of the {others}"
            )
            untested = " No test tries this." if difference.probe else ""
            return (
                f"{CURRENT} stands alone: {shortened(difference.call, 80)} {_said(own)} in it, but "
                f"{_said(most)} in {who} other candidates.{untested}"
            )
    return None


def what_it_fixes(result: TargetResult, name: str) -> str | None:
    """Say what the candidate fixes, or return None where there is no ``current`` to fix."""
    if CURRENT not in result.matrix or name == CURRENT:
        return None
    gained, sentences = gained_tests(result, name), list[str]()
    for difference in result.differences:
        ours, theirs = (_answer_of(difference, candidate) for candidate in (name, CURRENT))
        if ours and theirs and ours is not theirs and not sentences:
            call = shortened(difference.call, 80)
            sentences.append(f"{call} {_said(theirs)} today, and {_said(ours)} with {name}.")
    trusted = [t for t in gained if t.anchor or t.verdict is Verdict.POSSIBLE_BUG]
    tests = some([NodeId.parse(test.id).name for test in trusted or gained])
    if trusted:
        sentences.append(f"{name} passes {tests}, which {CURRENT} fails.")
    elif gained:
        sentences.append(
            f"{name} passes {tests}, which {CURRENT} fails, but too few candidates agree to tell "
            "whether that is right. Confirm it before you take it."
        )
    else:
        sentences.append(
            "No test tells the two apart. It leads because other candidates return the same "
            "values, so confirm those before you take it."
        )
    return " ".join(sentences)


def gained_tests(result: TargetResult, name: str) -> list[JudgedTest]:
    """Return those that it passes and ``current`` does not, unless they are thought to be wrong."""
    before = result.matrix.get(CURRENT, [Outcome.FAILED] * len(result.tests))
    sound = (None, Verdict.POSSIBLE_BUG, Verdict.CONSISTENT, Verdict.UNDECIDED)
    return [
        test
        for test, was, now in zip(result.tests, before, result.matrix[name], strict=True)
        if was.is_failure and now is Outcome.PASSED and test.verdict in sound
    ]


def _answer_of(difference: Difference, candidate: str) -> Answer | None:
    return next((answer for answer in difference.answers if candidate in answer.candidates), None)


def _backing(answer: Answer) -> int:
    return len(answer.candidates)


def _said(answer: Answer) -> str:
    return f"{'raises' if answer.raised else 'gives'} {answer.value}"


def good_tests(result: TargetResult, patch: str) -> list[JudgedTest]:
    """Return the others' tests that it and their authors pass, and some candidate fails."""
    good, spoilt = [], set()
    for j, test in enumerate(result.tests):
        if test.authors and patch not in test.authors:
            author = result.matrix.keys() & test.authors[:1]
            is_passed = all(result.matrix[n][j] is Outcome.PASSED for n in (patch, *author))
            is_sound = test.verdict in (Verdict.CONSISTENT, Verdict.UNDECIDED) and not test.weak
            if not (is_passed and is_sound):
                spoilt.add(NodeId.parse(test.id).function)
            elif any(row[j].is_failure for row in result.matrix.values()):
                good.append(test)
    return [test for test in good if NodeId.parse(test.id).function not in spoilt]
