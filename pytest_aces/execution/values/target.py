"""Reach the function behind a target, whatever kind of method it is."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping
from typing import Any

Function = Callable[..., Any]

#: An iterator may be endless, so it is known by this many of its items.
ITEMS_TAKEN = 100


def find(module_globals: Mapping[str, Any], qualname: str) -> Function | None:
    """Return the target as a function that takes ``self`` or ``cls`` as an ordinary argument."""
    try:
        _, _, member = _locate(module_globals, qualname)
    except (LookupError, AttributeError):
        return None
    if isinstance(member, (staticmethod, classmethod)):
        member = member.__func__
    elif isinstance(member, property):
        member = member.fget
    elif isinstance(member, functools.cached_property):
        member = member.func
    return member if callable(member) and not isinstance(member, type) else None


def replace(module_globals: dict[str, Any], qualname: str, function: Function) -> None:
    """Put ``function`` where :func:`find` found one."""
    owner, name, member = _locate(module_globals, qualname)
    if owner is None:
        module_globals[name] = function
    elif isinstance(member, (staticmethod, classmethod)):
        setattr(owner, name, type(member)(function))
    elif isinstance(member, property):
        setattr(owner, name, member.getter(function))
    elif isinstance(member, functools.cached_property):
        member.func = function
    else:
        setattr(owner, name, function)


def is_lazy(result: object) -> bool:
    """Tell whether it is a generator, ``map`` or the like, as opposed to a file or the user's
    class.
    """
    built_in = type(result).__module__ in ("builtins", "itertools")
    return built_in and (hasattr(type(result), "__next__") or hasattr(type(result), "__anext__"))


def _locate(module_globals: Mapping[str, Any], qualname: str) -> tuple[Any, str, Any]:
    *classes, name = qualname.split(".")
    if not classes:
        return None, name, module_globals[name]
    owner = functools.reduce(getattr, classes[1:], module_globals[classes[0]])
    if name.startswith("__") and not name.endswith("__"):
        name = f"_{classes[-1].lstrip('_')}{name}"
    return owner, name, vars(owner)[name]
