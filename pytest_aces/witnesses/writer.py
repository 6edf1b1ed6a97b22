"""Write a contrast down: as tests, from the shortest to the safest, and as words."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from pytest_aces.core.source import names, parsing
from pytest_aces.core.source.adding_tests import with_quotes_of
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.wording import shortened, where_they_differ
from pytest_aces.witnesses.contrasts import Claim, Contrast
from pytest_aces.witnesses.sketches import INERT_FIXTURES, Frame, Step, imports_for, kept
from pytest_aces.witnesses.watching import CAUGHT, OUTPUT, RESULT, WARNED

_METHODS = {"==": "Equal", "is": "Is", "is not": "IsNot", "in": "In", "not in": "NotIn"}
_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)
#: Of the ways to keep or drop a single step.
_MOST_SINGLES = 3


def assertion(subject: str, text: str, relation: str = "==", *, is_unittest: bool = False) -> str:
    """Return the check that an expression gives a literal, or has it as a part."""
    if text.startswith("<"):
        subject, text = f"type({subject}).__name__", repr(text[1:-1])
    if is_long := bool(re.fullmatch(r"-?\d+\.\d{8,}(e.*)?", text)):
        text = text if is_unittest else f"pytest.approx({text})"
    if relation == "==" and text in ("None", "True", "False"):
        relation = "is"
    left, right = (text, subject) if relation.endswith("in") else (subject, text)
    if is_unittest:
        return f"self.assert{'AlmostEqual' if is_long else _METHODS[relation]}({left}, {right})"
    return f"assert {left} {relation} {right}"


def raising(statement: str, error: str, *, is_unittest: bool = False, name: str = "") -> list[str]:
    """Return the lines of the check that a statement raises this error."""
    opener = "self.assertRaises" if is_unittest and not name else "pytest.raises"
    return [f"with {opener}({error}){name and f' as {name}'}:", *_indented(statement)]


def definition(frame: Frame, name: str, lines: Sequence[str], imports: Sequence[str] = ()) -> str:
    """Return a suggestion, as ``adding_tests`` takes it."""
    parameters = ", ".join([*(["self"] if frame.classes else []), *frame.parameters])
    head = f"{'async def' if frame.is_async else 'def'} {name}({parameters}):"
    lines = [*(f"@{mark}" for mark in frame.decorators), head, *_indented(*lines)]
    for holder in reversed(frame.classes):
        lines = [f"class {holder}:", *_indented(*lines)]
    return "\n".join([*imports, "", "", *lines, ""] if imports else ["", "", "", *lines, ""])


def shrunk(contrast: Contrast, *, is_costly: bool) -> list[frozenset[int]]:
    """Return choices of the steps to keep, from the fewest to all."""
    steps, last = contrast.sketch.steps[: contrast.step + 1], contrast.step
    words = [{*re.findall(r"(?:self\.)?\w+", step.text)} for step in steps]
    binds = [
        names.bound(step.node) if place not in contrast.raising else set()
        for place, step in enumerate(steps)
    ]
    looked = {*re.findall(r"(?:self\.)?\w+", f"{contrast.ours.look} {contrast.theirs.look}")}

    def closed(places: Collection[int]) -> frozenset[int]:
        """Add the steps that bind their names, and the blocks around them."""
        found, wanted, depth = set(), set(looked), 0
        for place in reversed(range(len(steps))):
            step = steps[place]
            if place in places or binds[place] & wanted or (step.opens and step.depth < depth):
                found.add(place)
                wanted, depth = wanted - binds[place] | words[place] - binds[place], step.depth
                wanted |= binds[place] & names.needed(*_loaded(step))
        return frozenset(found)

    core = closed([last] if _is_about_step(contrast) or not steps[last].is_operand else [])
    actions = [n for n, s in enumerate(steps) if not (s.is_operand or n in contrast.raising)]
    local = {*contrast.sketch.frame.parameters, *(name for bound in binds for name in bound)}
    shared = {w for n in core for w in words[n] | looked if w in local or w.startswith("self.")}
    related = closed([*core, *(place for place in actions if words[place] & shared)])
    options = [related, closed([*core, *actions]), frozenset(range(len(steps)))]
    if is_costly:
        return list(dict.fromkeys([related, options[-1]]))
    others = sorted(related - core, reverse=True)[:_MOST_SINGLES]
    options += [
        core,
        *(closed([*core, n]) for n in others),
        *(closed(related - {n}) for n in others),
    ]
    return sorted(dict.fromkeys(options), key=len)


def written_test(
    contrast: Contrast, claim: Claim, places: Collection[int], home: Source, *, is_costly: bool
) -> str | None:
    """Return the suggestion that pins one side, with only these steps, if it can be written."""
    sketch, frame = contrast.sketch, contrast.sketch.frame
    steps, lines, imports = kept(sketch.steps, places), list[str](), list(sketch.imports)

    def named(kind: str) -> str:
        module, _, name = kind.partition(":")
        imports.extend(
            [] if module == "builtins" else [f"from {module} import {name.split('.')[0]}"]
        )
        return name

    for number, (place, step) in enumerate(zip(sorted(places), steps, strict=True)):
        own = [step.text]
        if place == contrast.step:
            own = _checked(step, claim, frame, named(claim.error) if claim.error else "")
            own = _warning(step, claim, named) if claim.look == WARNED else own
        elif place in contrast.raising:
            own = raising(step.text, named(contrast.raising[place]), is_unittest=frame.is_unittest)
        elif step.opens and all(s.depth <= step.depth for s in steps[number + 1 : number + 2]):
            own.append("    pass")
        lines += ("    " * step.depth + line for text in own for line in text.split("\n"))
    if contrast.step not in places:
        lines.append(
            assertion(claim.look, claim.text, claim.relation, is_unittest=frame.is_unittest)
        )
    try:
        body = parsing.parse("\n".join(lines)).body
    except (SyntaxError, ValueError):
        return None
    used = names.needed(*body, *filter(None, map(parsing.expression, frame.decorators)))
    # A fixture may be there for what it does, such as giving access to a database.
    is_whole = is_costly or frame.decorators or len(places) > contrast.step
    parameters = [
        name
        for name in frame.parameters
        if name in used or (is_whole and name not in INERT_FIXTURES)
    ]
    parameters += ["capsys"] if claim.look == OUTPUT and "capsys" not in parameters else []
    frame = Frame(**{**vars(frame), "parameters": tuple(parameters)})
    used -= {*parameters, *names.bound(*body)}
    imports += [f"import {name}" for name in ("pytest", "warnings", "asyncio")]
    wanted = (
        line
        for line in imports
        if names.bound(*parsing.parse(line).body) & used - names.bound(*home.tree.body)
    )
    needed = sorted({*imports_for(home, used), *wanted}, key=lambda line: (line[0] == "f", line))
    name = _name(contrast, places) + ("" if claim is contrast.ours else "_as_before")
    return with_quotes_of(home, definition(frame, name, lines, needed))


def subject_of(contrast: Contrast, places: Collection[int]) -> str:
    """Return what was done and looked at, such as ``after cart.add(0), cart.total``."""
    steps, varied = contrast.sketch.steps, contrast.sketch.varied
    step, look = steps[contrast.step], contrast.ours.look
    earlier = [steps[n].text for n in sorted(places) if not steps[n].opens]
    if contrast.ours.error != contrast.theirs.error or look in (OUTPUT, WARNED) or CAUGHT in look:
        subject = step.text if look in (OUTPUT, WARNED) or CAUGHT in look else _value_of(step)
        earlier.pop()
    elif RESULT in look:
        subject = _filled(look, step)
        earlier.pop()
    elif (bound := names.bound(step.node)) and isinstance(step.node, ast.Assign) and look in bound:
        subject = _value_of(step)
        earlier.pop()
    else:
        subject = look
    shown = [
        text
        for n, text in enumerate(earlier)
        if n + 2 >= len(earlier) or (varied and varied in text)
    ]
    before = "; ".join(_around(text, varied) for text in shown[-3:])
    return (f"After {before}, " if before else "") + _around(subject, varied)


def outcomes_of(contrast: Contrast, *, was: bool = False) -> tuple[str, str]:
    """Say what our version does, and what the other does, or did."""
    ours, theirs = contrast.ours, contrast.theirs
    texts = where_they_differ([ours.text, theirs.text], 100)
    is_apart = ours.error != theirs.error

    def said(claim: Claim, text: str, is_past: bool) -> str:
        def verb(present: str, past: str) -> str:
            return past if is_past else present

        error = claim.error.partition(":")[2]
        if claim.error and (is_apart or CAUGHT in claim.look):
            detail = "" if is_apart else f" with {claim.look.replace(f'{CAUGHT}.', '')} {text}"
            return f"{verb('raises', 'raised')} {error}{detail}"
        if claim.look == WARNED:
            kinds = ", ".join(kind.partition(":")[2] for kind in claim.text.split())
            return f"{verb('gives', 'gave')} {(kinds and f'a {kinds}') or 'no warning'}"
        if is_apart and not (claim.look == RESULT or claim.look.isidentifier()):
            return verb("does not raise", "did not raise")
        if claim.relation != "==":
            has = ("has", "had") if claim.relation == "in" else ("lacks", "lacked")
            return f"{verb(*has)} {text}" + (" in its output" if claim.look == OUTPUT else "")
        value = f"a {text[1:-1]}" if text.startswith("<") else text
        words = ("prints", "printed") if claim.look == OUTPUT else ("gives", "gave")
        return f"{verb(*words)} {value}"

    return said(ours, texts[0], False), said(theirs, texts[1], was)


def _checked(step: Step, claim: Claim, frame: Frame, error: str) -> list[str]:
    style = {"is_unittest": frame.is_unittest}
    lines = [step.text]
    if error:
        lines = raising(step.text, error, name="caught" if CAUGHT in claim.look else "", **style)
    if not claim.look or claim.look == WARNED:
        return lines
    check = assertion(_filled(claim.look, step), claim.text, claim.relation, **style)
    return [check] if RESULT in claim.look else [*lines, check]


def _warning(step: Step, claim: Claim, named: Callable[[str], str]) -> list[str]:
    if claim.text:
        return [f"with pytest.warns({named(claim.text.split()[0])}):", *_indented(step.text)]
    return [
        "with warnings.catch_warnings():",
        *_indented("warnings.simplefilter('error')", step.text),
    ]


def _is_about_step(contrast: Contrast) -> bool:
    ours, theirs = contrast.ours, contrast.theirs
    return bool(ours.error or theirs.error) or RESULT in ours.look or ours.look in (OUTPUT, WARNED)


def _loaded(step: Step) -> list[ast.AST]:
    node = step.node
    return (
        [node] if isinstance(node, ast.AugAssign) else [getattr(node, "value", None) or ast.Pass()]
    )


def _filled(look: str, step: Step) -> str:
    is_bare = f"({RESULT})" in look or isinstance(getattr(step.node, "value", None), _ATOMS)
    is_bare |= look == RESULT and isinstance(
        getattr(step.node, "value", None), ast.Await | ast.BinOp
    )
    return look.replace(RESULT, step.text if is_bare else f"({step.text})")


def _value_of(step: Step) -> str:
    node = step.node
    is_plain = isinstance(node, ast.Assign) and isinstance(node.targets[0], ast.Name)
    return step.text.partition(" = ")[2] if is_plain else step.text


def _around(text: str, part: str, width: int = 100) -> str:
    """Shorten a statement so that the part which was varied can still be seen."""
    text = " ".join(text.split("\n"))
    if len(text) <= width or not part or (place := text.find(part)) + len(part) < width - 3:
        return shortened(text, width)
    return f"{text[:30]}...{shortened(text[max(place - 15, 30) :], width - 33)}"


def _name(contrast: Contrast, places: Collection[int]) -> str:
    """Name a test after its last call, and that call's arguments or what is looked at."""
    steps = (contrast.sketch.steps[place].node for place in sorted(places, reverse=True))
    calls = (node for step in steps for node in ast.walk(step) if isinstance(node, ast.Call))
    call = next(
        (c for c in calls if ast.unparse(c.func) not in ("list", "len", "str", "asyncio.run")), None
    )
    callee = ast.unparse(call.func).rpartition(".")[2] if call else "behaviour"
    attributes = (
        re.findall(r"\.(\w+)", contrast.ours.look)[-1:] if RESULT not in contrast.ours.look else []
    )
    given = " ".join(map(ast.unparse, (*call.args, *call.keywords))) if call else ""
    hint = attributes or re.findall(r"[a-z0-9]+", re.sub(r"-(?=\d)", "minus ", given).lower())[:3]
    return "_".join(["test", *re.findall(r"[a-z0-9]+", callee.lower()), *hint])[:50]


def _indented(*texts: str) -> Iterator[str]:
    return (f"    {line}".rstrip() for text in texts for line in text.split("\n"))
