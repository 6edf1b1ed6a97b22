"""What must come along with a candidate's definition, and under which names."""

from __future__ import annotations

import ast
import builtins
import importlib
import itertools
import re
import sys
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field

from pytest_aces.core.errors import AcesError
from pytest_aces.core.source import names
from pytest_aces.core.source.python_file import Function
from pytest_aces.core.target import Target

Import = ast.Import | ast.ImportFrom

#: Importing these has no side effect, so we can ask them what ``import *`` would give.
_HARMLESS_MODULES = frozenset(
    "bisect collections copy dataclasses datetime decimal fractions functools heapq itertools "
    "math operator random re statistics string typing".split()
)


#: A call with one of these words runs a demo or tests, and sets nothing up.
_RUNNERS = {"doctest", "unittest", "pytest", "main", "exit", "pprint", "stdout", "stderr", "timeit"}
_KEEPING_NO_REGISTER = {*sys.stdlib_module_names, "pytest", "hypothesis"}


@dataclass
class Needs:
    """For one scope: the module, or the target's class."""

    #: The candidate's statements to bring, in its order.
    statements: list[ast.stmt] = field(default_factory=list)
    #: New names for those that the file's other code uses in another form.
    renames: dict[str, str] = field(default_factory=dict)
    #: For a statement that is brought, the file's own that it stands in for.
    replaces: dict[ast.stmt, ast.stmt] = field(default_factory=dict)


@dataclass
class Comparison:
    """One scope as the candidate has it and as the file has it, both without the target."""

    offered: Sequence[ast.stmt]
    present: Sequence[ast.stmt]
    #: The names of this scope that a statement mentions.
    mentions: Callable[[ast.stmt], set[str]]
    #: Whether the file mentions a name outside the target and the given statements.
    is_used_here: Callable[[str, Sequence[ast.stmt]], bool]
    #: Whether another file may use it.
    is_used_elsewhere: Callable[[str], bool]
    #: Names that always mean what the file says.
    pinned: set[str]
    #: Every word in either file, so that a new name is really new.
    taken: set[str]

    def plan(self, roots: Iterable[ast.stmt]) -> Needs:
        offers = _providers(self.offered, self.pinned)
        if offers.keys() <= self.pinned:
            return Needs()
        wanted, haves = (
            set().union(*map(self.mentions, roots)),
            _providers(self.present, self.pinned),
        )
        reached = self._closure(wanted, offers, lambda name: True)
        differing = {n for n in reached if not _among(offers[n], haves.get(n, []))}
        # A plain import adds to a package that may be there already; it rebinds nothing.
        additive = {n for n in differing if _plain_imports(offers[n] + haves.get(n, []))}
        while more := {
            name
            for name in reached - differing
            if any(self._ties(s) & (differing - additive) for s in offers[name])
        }:
            differing |= more

        needs = Needs()
        brought = self._closure(wanted, offers, differing.__contains__)
        for name in sorted(brought):
            own = haves.get(name, [])
            if name in additive and own:
                offers[name] = [s for s in offers[name] if not _among([s], own)]
            elif not own and not self.is_used_here(name, ()):
                # Otherwise the file gets that name from builtins, a star or a base class.
                continue
            elif _stands_alone(own) and _stands_alone(offers[name]) and self._is_free(name, own):
                needs.replaces[offers[name][0]] = own[0]
            else:
                fresh = (f"{name}_{number}" for number in itertools.count(2))
                needs.renames[name] = next(new for new in fresh if new not in self.taken)
        chosen = {statement for name in brought for statement in offers[name]}
        needs.statements = [statement for statement in self.offered if statement in chosen]
        return needs

    def _is_free(self, name: str, own: Sequence[ast.stmt]) -> bool:
        return not self.is_used_here(name, own) and not self.is_used_elsewhere(name)

    def _ties(self, statement: ast.stmt) -> set[str]:
        return self.mentions(statement) | names.bound(statement)

    def _closure(
        self, start: set[str], offers: dict[str, list[ast.stmt]], follow: Callable[[str], bool]
    ) -> set[str]:
        found: set[str] = set()
        pending = list(start)
        while pending:
            name = pending.pop()
            if name in offers and name not in found | self.pinned and follow(name):
                found.add(name)
                pending += [tie for statement in offers[name] for tie in self._ties(statement)]
        return found


def _providers(body: Sequence[ast.stmt], pinned: set[str]) -> dict[str, list[ast.stmt]]:
    """Map each name to the statements that bind it or fill it in."""
    found: dict[str, list[ast.stmt]] = {}
    helpers = {s.name: s for s in body if isinstance(s, Function | ast.ClassDef)}
    helpers = {name: node for name, node in helpers.items() if name not in pinned}
    for statement in body:
        changed, rebound = names.effects(statement, helpers)
        fills = {
            name for name in changed if name in found and not isinstance(found[name][0], Import)
        }
        for name in names.bound(statement) | fills | rebound:
            found.setdefault(name, []).append(statement)
    return found


def _among(offered: Sequence[ast.stmt], present: Sequence[ast.stmt]) -> bool:
    return bool(present) and set(map(names.form, offered)) <= set(map(names.form, present))


def _plain_imports(body: Sequence[ast.stmt]) -> bool:
    return all(isinstance(s, ast.Import) and not s.names[0].asname for s in body)


def _stands_alone(body: Sequence[ast.stmt]) -> bool:
    simple = Function | ast.ClassDef | ast.Assign | ast.AnnAssign
    return len(body) == 1 and isinstance(body[0], simple) and len(names.bound(body[0])) == 1


def one_name_each(body: Iterable[ast.stmt]) -> list[ast.stmt]:
    """Return the same statements, with an import of several names split into several imports."""
    result: list[ast.stmt] = []
    for node in body:
        if isinstance(node, ast.Import):
            result += [ast.copy_location(ast.Import([alias]), node) for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            parts = (ast.ImportFrom(node.module, [alias], node.level) for alias in node.names)
            result += [ast.copy_location(part, node) for part in parts]
        else:
            result.append(node)
    return result


def on_offer(
    candidate: ast.Module, file: Sequence[ast.stmt], target: Target, name: str
) -> list[ast.stmt]:
    """Return the candidate's top-level statements that could be brought.

    Its demo is not among them.
    """
    in_file = names.bound(*file)
    offered, stars = [], []
    for node in one_name_each(candidate.body):
        match node:
            case ast.If(test=ast.Compare(left=ast.Name(id="__name__"))):
                pass
            case ast.ImportFrom(module="__future__"):
                pass
            case ast.ImportFrom(names=[alias]) if _is_own_module(node, target) and (
                alias.name == "*" or (alias.name in in_file and not alias.asname)
            ):
                pass
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                if not _among([node], file):
                    stars.append(node)
            case ast.Expr() | ast.For() | ast.While() if _is_demo(node, candidate, target):
                pass
            case _:
                offered.append(node)
    if not stars:
        return offered
    unbound = names.needed(*candidate.body) - names.bound(*candidate.body)
    return _spell_out(stars, unbound, in_file, name) + offered


def _is_demo(node: ast.stmt, candidate: ast.Module, target: Target) -> bool:
    """Tell whether it tries the target out, as opposed to filling a table with its results."""
    helpers = {s.name: s for s in candidate.body if isinstance(s, Function)}
    helpers.pop(target.parts[0], None)
    called = names.called_helpers(node, helpers)
    if "print" in names.needed(node):
        return not names.changed(node)
    if target.parts[0] not in names.needed(node, *called):
        return False
    stores = names.changed(node).union(*map(names.changed_by_call, called))
    own = (s for s in candidate.body if target.parts[0] in names.bound(s))
    return stores.isdisjoint(names.needed(*own))


def set_up_statements(offered: Sequence[ast.stmt], file: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Return the statements that set up a library or Python, such as
    ``sys.setrecursionlimit(10**6)``.
    """
    imported = names.bound(*(node for node in offered if isinstance(node, Import)))
    found: list[ast.stmt] = []
    for node in offered:
        match node:
            case ast.Expr(value=ast.Call(func=root)) | ast.Assign(targets=[ast.Attribute(root)]):
                words = set(re.findall(r"\w+", ast.unparse(root)))
                is_library = names.needed(root) <= imported and names.needed(root)
                if is_library and words.isdisjoint(_RUNNERS) and not _among([node], file):
                    found.append(node)
    return found


def self_registering(offered: Sequence[ast.stmt], file: Sequence[ast.stmt]) -> list[ast.stmt]:
    """Return the new definitions that a decorator or a base class may hand to other code.

    Nothing need name such a one again. The standard library's and pytest's keep no register.
    """
    inert = set(dir(builtins)) - names.bound(*offered, *file)
    for node in offered:
        if isinstance(node, Import):
            module = getattr(node, "module", None) or node.names[0].name
            is_relative = getattr(node, "level", 0)
            if not is_relative and module.partition(".")[0] in _KEEPING_NO_REGISTER:
                inert |= names.bound(node)
    # Functions that are only registered often share the name "_".
    taken = names.bound(*(s for s in file if not (isinstance(s, Function) and s.name == "_")))
    found: list[ast.stmt] = []
    for node in offered:
        if isinstance(node, Function | ast.ClassDef) and node.name not in taken:
            takers = [d.func if isinstance(d, ast.Call) else d for d in node.decorator_list]
            if isinstance(node, ast.ClassDef):
                takers += [*node.bases, *(keyword.value for keyword in node.keywords)]
            if names.needed(*takers) - inert and not _among([node], file):
                found.append(node)
    return found


def needs_lazy_annotations(brought: Sequence[ast.stmt], candidate: ast.Module) -> bool:
    """Tell whether it has the future import, and an annotation that may not work without it."""
    imports = [node for node in one_name_each(candidate.body) if isinstance(node, ast.ImportFrom)]
    if not any(n.module == "__future__" and n.names[0].name == "annotations" for n in imports):
        return False
    generic = (node for node in imports if node.module in ("typing", "collections.abc"))
    safe = {*dir(builtins), *names.bound(*generic)}
    annotations = [
        annotation
        for statement in brought
        for node in ast.walk(statement)
        for name in ("annotation", "returns")
        if (annotation := getattr(node, name, None))
    ]
    parts = (part for annotation in annotations for part in ast.walk(annotation))
    has_text = any(isinstance(part, ast.Constant) and type(part.value) is str for part in parts)
    return has_text or not names.needed(*annotations) <= safe


def _is_own_module(node: ast.ImportFrom, target: Target) -> bool:
    own = target.path.removesuffix(".py").removesuffix("/__init__").split("/")
    imported = (node.module or "").split(".")
    # A lone name may be another package: shop/json.py can import from the real json.
    is_specific = len(imported) > 1 or node.level == 1 or len(own) == 1 or own[-2] == "src"
    return is_specific and own[-len(imported) :] == imported


def _spell_out(
    stars: list[ast.ImportFrom], unbound: set[str], in_file: set[str], name: str
) -> list[ast.stmt]:
    """Return imports by name in place of ``import *``, which could rebind anything."""
    origins = {}
    for star in stars:
        if not star.level and star.module in _HARMLESS_MODULES:
            module = importlib.import_module(star.module)
            public = getattr(module, "__all__", [n for n in dir(module) if n[0] != "_"])
            origins.update(dict.fromkeys(unbound.intersection(public), star))
    unknown = unbound - origins.keys() - in_file - set(dir(builtins)) - {"__file__"}
    others = [star for star in stars if star.level or star.module not in _HARMLESS_MODULES]
    if unknown and len(others) > 1:
        raise AcesError(
            f"{name} has several `import *`, so it is unclear where {min(unknown)} comes from. "
            "Import it by name."
        )
    origins.update({word: star for star in others for word in unknown})
    return [
        ast.copy_location(ast.ImportFrom(star.module, [ast.alias(word)], star.level), star)
        for word, star in sorted(origins.items())
    ]
