"""Which tests may notice a fault in a statement, the likeliest first."""

from __future__ import annotations

import functools
import re
from collections import defaultdict
from collections.abc import Collection, Iterator

from pytest_aces.check.changed_code import functions_naming
from pytest_aces.check.mutants import Site
from pytest_aces.core.matrix import Outcome
from pytest_aces.core.node_id import NodeId
from pytest_aces.core.source import names
from pytest_aces.core.source.parts_of_tests import TestParts
from pytest_aces.execution.engine import Engine
from pytest_aces.execution.remedies import explain_difference, explain_refusal, grouped
from pytest_aces.execution.report import Report
from pytest_aces.execution.survey import expected_outcomes

#: The first run on a mutant takes at most this long, and this many tests.
_FIRST_SECONDS, _FIRST_TESTS = 0.2, 12


class Reach:
    def __init__(self, engine: Engine, suite: Report, parts: TestParts, new: set[str]) -> None:
        """``new`` has the tests that the change adds or edits."""
        self._suite, self._parts, self._new = suite, parts, new
        self._version, root = parts.version, engine.root
        expected = expected_outcomes(engine, suite)
        passing = [test for test in suite.tests if expected.get(test) is Outcome.PASSED]
        # These pass for the user and not for us, so they may catch what we see survive.
        self.unseen = {
            test: explain_difference(suite, test, suite.tests[test].path, Outcome.PASSED, root)
            for test in passing
            if suite.cells[test].outcome is not Outcome.PASSED
        }
        # So may these, which pass for us only with rights that no mutant gets.
        self._only_real = {
            test: why
            for test in passing
            if (why := explain_refusal(suite.lacked(test, suite.tests[test].path), root))
            if test not in self.unseen
        }
        usable = set(passing) - self.unseen.keys() - self._only_real.keys()
        self._unclear = {f for test in self.unseen for f in suite.seen(test).functions}
        self._is_blind = not new.isdisjoint(self.unseen) or len(self.unseen) > len(passing) / 10
        ran = [suite.seen(test) for test in self._only_real]
        self._run_only_for_real = {key for seen in ran for key in seen.functions | seen.statements}
        self.usable = [test for test in suite.tests if test in usable]
        self._by_key: dict[str, list[str]] = defaultdict(list)
        self._at_import: set[str] = set()
        self._ever: set[str] = set()
        self._elsewhere = {f for seen in suite.observations.values() for f in seen.elsewhere}
        for subject, seen in suite.observations.items():
            keys = seen.functions | seen.statements
            self._ever |= keys
            if subject not in suite.tests:
                self._at_import |= keys
            for key in keys if subject in usable else ():
                self._by_key[key].append(subject)
        self.direct = functools.cache(self._direct)
        self._naming = functools.cache(self._tests_naming)

    def notes(self, functions: Collection[str], paths: Collection[str]) -> list[str]:
        """Name the tests that keep us from judging these functions, or code in these files."""
        only_real = {
            test: cause
            for test, cause in self._only_real.items()
            if test in self._new
            or not self._suite.seen(test).functions.isdisjoint(functions)
            or (paths and not self.usable)
        }
        return [
            *grouped(
                self.unseen if paths else {}, "No gaps were looked for in what this test runs"
            ),
            *grouped(only_real, "No mutants were tried in what this test runs"),
        ]

    def is_imported(self, path: str) -> bool:
        return path in self._suite.imported

    def may_run_elsewhere(self, site: Site) -> bool:
        """Tell whether the tests that were cut short in the worker are likely to run it."""
        return self._is_blind or _has_file(self._unclear, site)

    def has_run(self, site: Site) -> bool:
        return self._key(site) in self._ever if site.key else self.is_imported(site.source.name)

    def _runs_at_import(self, site: Site) -> bool:
        return not site.key or self._key(site) in self._at_import

    def runs_only_within_tests(self, site: Site) -> bool:
        """Tell whether it never runs at import, in a shared fixture or in a test's subprocess."""
        return not (self._runs_at_import(site) or site.target.id in self._elsewhere)

    def can_judge(self, site: Site) -> bool:
        if self._runs_at_import(site):
            is_shared = not self.usable or _has_file(self._run_only_for_real, site)
        else:
            is_shared = self._key(site) in self._run_only_for_real
        return self.has_run(site) and site.target.id not in self._unclear and not is_shared

    def may_reach_others(self, site: Site) -> bool:
        """Tell whether tests that never run it may get its result, as from a cache."""
        left = self._left(site, self.direct(site))
        # A decorator may answer a test itself, and then the function does not run.
        return not site.key or site.source.name in left or any(map(str.isidentifier, left))

    def may_be_cached(self, site: Site) -> bool:
        """Tell whether it runs beneath a function that keeps its results, or keeps them itself."""
        direct = self.direct(site)
        ran = {
            f.rpartition("::")[2].rpartition(".")[2]
            for t in direct
            for f in self._suite.seen(t).functions
        }
        own = map(site.source.text_of, site.source.functions.get(site.qualname, ()))
        words = {site.source.name, *ran, *re.findall(r"\w+", " ".join(own))}
        return not words.isdisjoint(self._left(site, direct))

    def tests(self, site: Site) -> list[str]:
        return [test for stage in self.stages(site) for test in stage]

    def stages(self, site: Site) -> Iterator[list[str]]:
        """Yield groups of tests. Each is run only if the mutant has survived those before it."""
        direct, first, seconds = self.direct(site), list[str](), 0.0
        # Each further file costs its import.
        for test in (t for t in direct if self._path(t) == self._path(direct[0])):
            seconds += self._suite.cells[test].seconds
            if first and (seconds > _FIRST_SECONDS or len(first) == _FIRST_TESTS):
                break
            first.append(test)
        yield from filter(None, (first, [test for test in direct if test not in first]))
        if indirect := set(self._indirect(site, direct)).difference(direct):
            yield [test for test in self.usable if test in indirect]

    def _direct(self, site: Site) -> list[str]:
        """Return the tests that run it. For what runs at import, those that seem to be about it."""
        tests = set(self._by_key.get(self._key(site), ()))
        if not site.key:
            tests.update(self._naming(frozenset(names.bound(site.node))))
        if self._runs_at_import(site):
            tests.update(self._new.intersection(self.usable))
        name = site.qualname.rpartition(".")[2].strip("_").lower()
        stem = site.source.name.rpartition("/")[2].removesuffix(".py").strip("_")

        def promise(test: str) -> tuple[object, ...]:
            path, is_named = NodeId.parse(test).path, bool(name and name in test.lower())
            breadth = len(self._suite.seen(test).functions).bit_length()
            return test not in self._new, not is_named, stem not in path, breadth, test

        return sorted(tests, key=promise)

    def _indirect(self, site: Site, direct: list[str]) -> Collection[str]:
        """Return the tests that it may reach without a trace, by way of an import or a cache."""
        left = self._left(site, direct)
        if self._runs_at_import(site) or site.source.name in left:
            return self.usable
        return self._naming(frozenset(filter(str.isidentifier, left)))

    def _left(self, site: Site, direct: list[str]) -> set[str]:
        """Return the state that these tests leave changed, which may hold the site's result."""
        left = {change.name for test in direct for change in self._suite.seen(test).changes}
        own = set(re.findall(r"\w+", site.source.text_of(site.node)))
        return left - (self._suite.busy_state - own - {site.source.name})

    def _tests_naming(self, words: frozenset[str]) -> list[str]:
        """Return the tests that name these words, in their text or in a function which they run."""
        if not words:
            return []
        pattern = re.compile(rf"\b({'|'.join(words)})\b")
        texts = ((path, self._version.read(path) or b"") for path in self._suite.imported)
        paths = {path for path, text in texts if pattern.search(text.decode(errors="replace"))}
        sources = filter(None, map(self._version.source, paths))
        functions = [f for source in sources for f in functions_naming(source, set(words))]
        running = {test for function in functions for test in self._by_key.get(function, ())}
        return [
            test
            for test in self.usable
            if test in running
            or (self._path(test) in paths and pattern.search(self._parts.of(test)))
        ]

    def _path(self, test: str) -> str:
        return self._suite.tests[test].path

    def _key(self, site: Site) -> str:
        return site.key if site.target.id in self._suite.statements_of else site.target.id


def _has_file(keys: Collection[str], site: Site) -> bool:
    return any(key.startswith(f"{site.source.name}::") for key in keys)
