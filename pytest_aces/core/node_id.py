"""The parts of a pytest node id."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple


class NodeId(NamedTuple):
    """For ``tests/test_a.py::TestCart::test_total[2-3]``."""

    #: ``tests/test_a.py``.
    path: str
    #: ``("TestCart", "test_total")``. Empty where the id names a file.
    names: tuple[str, ...]
    #: ``[2-3]``, or nothing.
    parameters: str

    @classmethod
    def parse(cls, text: str) -> NodeId:
        # A path may hold brackets, and parameters may hold anything.
        path, _, rest = text.partition("::")
        names, bracket, parameters = rest.partition("[")
        return cls(path, tuple(names.split("::")) if rest else (), bracket + parameters)

    @property
    def function(self) -> str:
        """The id that all cases of a parametrized test share."""
        return "::".join((self.path, *self.names))

    @property
    def qualname(self) -> str:
        """``TestCart.test_total``."""
        return ".".join(self.names)

    @property
    def local(self) -> str:
        """``TestCart::test_total[2-3]``."""
        return "::".join(self.names) + self.parameters

    @property
    def name(self) -> str:
        """``test_total[2-3]``, or the path of a file."""
        return self.names[-1] + self.parameters if self.names else self.path


def match_ids(found: Collection[str], known: Collection[str]) -> dict[str, str]:
    """Map the ids in ``found`` that another run called otherwise to that run's ids.

    Parameters such as a uuid give a test a new id in each run. Where a function has as many
    unmatched cases on both sides, they are the same cases in the same order.
    """

    def unmatched(ids: Collection[str], others: set[str]) -> dict[str, list[str]]:
        cases = defaultdict(list)
        for test in ids:
            if test not in others:
                cases[NodeId.parse(test).function].append(test)
        return cases

    old = unmatched(known, set(found))
    return {
        test: other
        for function, tests in (unmatched(found, set(known)) if old else {}).items()
        if len(tests) == len(old[function])
        for test, other in zip(tests, old[function], strict=True)
    }
