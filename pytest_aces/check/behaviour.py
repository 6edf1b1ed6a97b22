"""What the change makes the code do differently, where none of its tests shows that."""

from __future__ import annotations

import ast
import difflib
import re
from collections.abc import Collection, Iterator, Mapping, Sequence

from pytest_aces.check.audit.survivors import is_failed_check
from pytest_aces.check.changed_tests import ChangedTests
from pytest_aces.check.mutants import Mutant
from pytest_aces.check.trials import Trials
from pytest_aces.core.findings import CHANGED, Finding
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import Source, header, is_docstring
from pytest_aces.core.target import Target
from pytest_aces.witnesses.bench import Group, Rival
from pytest_aces.witnesses.contrasts import Contrast
from pytest_aces.witnesses.search import Inquiry, Witness
from pytest_aces.witnesses.variations import constants_in
from pytest_aces.witnesses.wording import outcomes_of, subject_of


class Behaviour:
    """A test pins a difference if it fails on the old code, or when that part is undone.

    So where such a test runs changed code, only a difference counts that a survivor undoes.
    """

    def __init__(
        self,
        changed: ChangedTests,
        since: str,
        paths: Collection[str],
        trials: Trials,
        survivors: Mapping[Target, Sequence[Mutant]],
    ) -> None:
        """``since`` names the base. ``paths`` are the files of code to look at."""
        self._changed, self._code, self._since = changed, changed.code, since
        self._base, self._seen = Rival(changed.change.code, is_real=True), changed.tests.report.seen
        edited = self._code.altered | set(filter(self._may_override, self._code.functions))
        failing = (f for test in changed.on_old.failed for f in self._seen(test).functions)
        self._pinned = edited.intersection(failing) | {
            mutant.site.target.id
            for mutant, (test, cell) in trials.catches.items()
            if mutant.mutation.operator == "undo" and test in changed.new and is_failed_check(cell)
        }
        self._undone = {
            target: [mutant for mutant in mutants if mutant.mutation.operator == "undo"]
            for target, mutants in survivors.items()
        }
        altered = map(Target.from_id, sorted(edited))
        #: The functions in which to look, first those whose own text differs.
        self.targets = sorted(
            (
                t
                for t in altered
                if t.path in paths and (self._undone.get(t) or not self._leads_to_pinned(t))
            ),
            key=lambda target: target.id not in self._code.functions,
        )

    def base_for(self, targets: Sequence[Target]) -> Rival | None:
        """Return the base, if a test of these functions may run code that has been altered."""
        return self._base if any(self._leads_to(t, self._code.altered) for t in targets) else None

    def texts(self, target: Target) -> tuple[str, str]:
        """Return the function as it was, and as it is."""
        old, new = (
            "\n".join(map(s.text_of, s.definitions(target.parts))) if s else ""
            for s in self._sources(target)
        )
        return old, new

    def constants(self, target: Target) -> list[object]:
        """Return the constants of the statements that only one version has."""
        old, new = ({names.form(p): p for p in _parts(s, target)} for s in self._sources(target))
        was, now = (
            constants_in(*(a[k] for k in a if k not in b)) for a, b in ((old, new), (new, old))
        )
        # In a long text, such as a pattern, what matters is the part that was edited.
        edited = [
            part
            for one in was
            for other in now
            if isinstance(one, str) and isinstance(other, str) and 4 < len(one) < 500
            if (matcher := difflib.SequenceMatcher(None, one, other)).ratio() > 0.6
            for tag, i, j, k, m in matcher.get_opcodes()
            for part in (
                re.findall(r"\w+|[^\\\w]", one[i:j] + other[k:m]) if tag != "equal" else ()
            )
        ]
        apart = [value for value in (*was, *now) if value not in was or value not in now]
        return list(dict.fromkeys([*edited[:4], *apart, *now]))

    def inquiry(self, target: Target, group: Group, asked: Mapping[Mutant, Inquiry]) -> Inquiry:
        """Return the question to put to the base. ``asked`` has those about the survivors."""
        is_clear = not self._leads_to_pinned(target)

        def is_unpinned(contrast: Contrast) -> bool:
            return is_clear or self._undoing(target, contrast, asked) is not None

        lines = self._new_lines(target)
        return Inquiry(self._base, group, accepts=is_unpinned, wants_both=True, lines=lines)

    def findings(
        self, inquiries: Mapping[Target, Inquiry], asked: Mapping[Mutant, Inquiry]
    ) -> Iterator[Finding]:
        """Yield one for each function, with new crashes first, and each difference only once."""
        found = [
            (target, inquiry.witness, self._undoing(target, inquiry.witness.contrast, asked))
            for target, inquiry in inquiries.items()
            if inquiry.witness
        ]
        said = set()
        found.sort(key=lambda one: (not one[1].contrast.ours.is_crash, one[2] is None))
        for target, witness, undoing in found:
            # Two tests may call the same object by different names.
            sides = witness.contrast.ours, witness.contrast.theirs
            key = tuple(side._replace(look=side.look.partition(".")[2]) for side in sides)
            if key not in said:
                said.add(key)
                yield self._finding(target, witness, undoing)

    def warning(self, mutant: Mutant, witness: Witness) -> str:
        """Return a sentence if a gap's test pins something that the base does otherwise."""
        failure = witness.on_base
        if failure and not self._code.is_lacking(failure):
            return f" That test fails on {self._since}, so it pins what the change brought about."
        is_old = mutant.mutation.operator == "undo"
        return f" The edit puts back what {self._since} has." if is_old else ""

    def _finding(self, target: Target, witness: Witness, undoing: Mutant | None) -> Finding:
        source = self._sources(target)[1]
        assert source
        node = source.implementation(target)
        undone = [undoing.mutation.line] if undoing and undoing.mutation.line > node.lineno else []
        line = min(undone or self._new_lines(target), default=node.lineno)
        now, was = outcomes_of(witness.contrast, was=True)
        subject = subject_of(witness.contrast, witness.places)
        reason = f"{subject} {was} on {self._since}, and {now} now. No test shows this."
        finding = Finding(CHANGED, None, target.path, line, reason, targets=[target.id])
        finding.suggestion, finding.old_suggestion = witness.test, witness.opposite
        finding.suggestion_path = witness.contrast.sketch.frame.path
        finding.code = source.lines[line - 1].strip()
        return finding

    def _undoing(
        self, target: Target, contrast: Contrast, asked: Mapping[Mutant, Inquiry]
    ) -> Mutant | None:
        """Return the survivor that does at this step what the base does, if there is one."""
        for mutant in (m for m in self._undone.get(target, ()) if m in asked):
            for other in asked[mutant].contrasts:
                if other[:2] == contrast[:2] and other.theirs == contrast.theirs:
                    return mutant
        return None

    def _new_lines(self, target: Target) -> set[int]:
        """Return those of the function's body."""
        source = self._sources(target)[1]
        assert source
        node = source.implementation(target)
        body = range(node.body[0].lineno, (node.end_lineno or 0) + 1)
        return self._code.lines[target.path].intersection(body)

    def _may_override(self, function: str) -> bool:
        """Tell whether a new method may take the place of what its class used to inherit."""
        *classes, name = (target := Target.from_id(function)).parts
        old = self._sources(target)[0]
        owners = old.scopes(classes) if old and classes else []
        return any(name.endswith("__") or getattr(owner, "bases", ()) for owner in owners)

    def _leads_to_pinned(self, target: Target) -> bool:
        return self._leads_to(target, self._pinned)

    def _leads_to(self, target: Target, functions: set[str]) -> bool:
        """Tell whether it is one of these, names one, or runs in a test together with one."""
        ran = (seen.functions for seen in self._changed.tests.report.observations.values())
        words = set(re.findall(r"\w+", self.texts(target)[1]))
        return (
            target.id in functions
            or any(Target.from_id(function).parts[-1] in words for function in functions)
            or any(target.id in some and not functions.isdisjoint(some) for some in ran)
        )

    def _sources(self, target: Target) -> tuple[Source | None, Source | None]:
        return self._code.old_version(target.path), self._changed.change.now.source(target.path)


def _parts(source: Source | None, target: Target) -> list[ast.AST]:
    """Return the expressions of a function's statements, and the constants that it names."""
    nodes = source.definitions(target.parts) if source else []
    inside = (s for node in nodes for s in ast.walk(node) if isinstance(s, ast.stmt))
    named = names.assignments_for(source.tree.body if source else [], *nodes)
    acting = (s for s in inside if not (is_docstring(s) or isinstance(s, ast.Raise)))
    return [part for statement in (*acting, *named) for part in header(statement)]
