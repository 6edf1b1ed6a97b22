"""Write the test that pins one side of a contrast, in the style of its file."""

from __future__ import annotations

import ast
import dataclasses
import re
from collections.abc import Callable, Collection, Iterator, Sequence

from pytest_aces.core.source import names, parsing
from pytest_aces.core.source.adding_tests import with_quotes_of
from pytest_aces.core.source.python_file import Source
from pytest_aces.witnesses.contrasts import Claim, Contrast
from pytest_aces.witnesses.sketches import INERT_FIXTURES, Frame, Step, imports_for, kept
from pytest_aces.witnesses.watching import CAUGHT, OUTPUT, RESULT, WARNED

_METHODS = {"==": "Equal", "is": "Is", "is not": "IsNot", "in": "In", "not in": "NotIn"}
_ATOMS = (ast.Name, ast.Attribute, ast.Subscript, ast.Call)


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
    frame = dataclasses.replace(frame, parameters=tuple(parameters))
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


def _checked(step: Step, claim: Claim, frame: Frame, error: str) -> list[str]:
    style = {"is_unittest": frame.is_unittest}
    lines = [step.text]
    if error:
        lines = raising(step.text, error, name="caught" if CAUGHT in claim.look else "", **style)
    if not claim.look or claim.look == WARNED:
        return lines
    check = assertion(filled(claim.look, step), claim.text, claim.relation, **style)
    return [check] if RESULT in claim.look else [*lines, check]


def _warning(step: Step, claim: Claim, named: Callable[[str], str]) -> list[str]:
    if claim.text:
        return [f"with pytest.warns({named(claim.text.split()[0])}):", *_indented(step.text)]
    return [
        "with warnings.catch_warnings():",
        *_indented("warnings.simplefilter('error')", step.text),
    ]


def filled(look: str, step: Step) -> str:
    """Return a look as an expression, with the step in the place of its result."""
    is_bare = f"({RESULT})" in look or isinstance(getattr(step.node, "value", None), _ATOMS)
    is_bare |= look == RESULT and isinstance(
        getattr(step.node, "value", None), ast.Await | ast.BinOp
    )
    return look.replace(RESULT, step.text if is_bare else f"({step.text})")


def _name(contrast: Contrast, places: Collection[int]) -> str:
    """Name a test after its last call, and that call's arguments or what is looked at."""
    steps = (contrast.sketch.steps[place].node for place in sorted(places, reverse=True))
    calls = (node for step in steps for node in ast.walk(step) if isinstance(node, ast.Call))
    call = next(
        (c for c in calls if ast.unparse(c.func) not in ("list", "len", "str", "asyncio.run")), None
    )
    callee = ast.unparse(call.func).rpartition(".")[2] if call else "behaviour"
    look = contrast.ours.look.replace(OUTPUT, ".output").replace(WARNED, ".warning")
    attributes = [] if RESULT in look else re.findall(r"\.(\w+)", look)[:1]
    arguments = (*call.args, *call.keywords) if call else ()
    given = " ".join(ast.unparse(one) for one in arguments if not names.needed(one))
    hint = (
        attributes
        or re.findall(r"[a-z0-9]+", re.sub(r"(?<!\w)-(?=\d)", "minus ", given).lower())[:3]
    )
    return "_".join(["test", *re.findall(r"[a-z0-9]+", callee.lower()), *hint])[:50]


def _indented(*texts: str) -> Iterator[str]:
    return (f"    {line}".rstrip() for text in texts for line in text.split("\n"))
