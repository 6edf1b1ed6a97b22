"""All that a test could assert about a value, as expressions and what they give. For workers."""

from __future__ import annotations

import enum
import inspect
import itertools
import sys
from collections.abc import Callable, Collection, Iterator, Mapping
from pathlib import PurePath
from typing import Any

#: Of the looks at one value, the items of one collection, and the steps from the value.
_MOST_LOOKS, _MOST_ITEMS, _DEEPEST = 150, 100, 3
#: A longer literal is taken apart, and a longer text is not looked at.
_LONGEST_LITERAL, _LONGEST_TEXT = 100, 200_000
#: These give all that an array, a table or a buffer holds.
_CONTENTS = ("tolist", "to_dict", "getvalue")

Look = tuple[str, str]


class Looking:
    def __init__(self, is_own: Callable[[str], bool], private: str, is_brief: bool = False) -> None:
        """``is_own`` tells the project's files. ``private`` is the folder of temporary files."""
        self._is_own_file, self._private = is_own, private
        self._is_brief = is_brief
        self._own: dict[type, bool] = {}

    def at(self, name: str, value: object, *, is_result: bool = False) -> dict[str, str]:
        """Look at a value. Another library's object is opened only if it ``is_result``."""
        return dict(itertools.islice(self._looks(name, value, _DEEPEST, is_result), _MOST_LOOKS))

    def through(self, name: str, value: object, methods: Collection[str]) -> dict[str, str]:
        """Call those of these methods that the project's object has. That may change it."""
        found: dict[str, str] = {}
        for method in methods if self._is_own(value) else ():
            if inspect.isfunction(getattr(type(value), method, None)):
                found.update(self._of(f"{name}.{method}()", _calling(value, method), 2))
        return found

    def _looks(self, name: str, value: Any, depth: int, is_result: bool = False) -> Iterator[Look]:
        text = written(value)
        is_text = isinstance(value, str | bytes)
        is_short = text is not None and len(text) <= (
            _LONGEST_TEXT if is_text else _LONGEST_LITERAL
        )
        yield name, text if text and is_short else f"<{type(value).__name__}>"
        is_own, kind = self._is_own(value), type(value)
        if not depth or is_text or inspect.isroutine(value) or inspect.isclass(value):
            return
        if _is_mock(value):
            yield from self._of_mock(name, value)
        elif isinstance(value, PurePath) and str(value).startswith(self._private):
            yield from self._of_path(name, value, depth)
        elif isinstance(value, enum.Enum):
            yield f"{name}.name", repr(value.name)
        elif is_own or not is_short:
            if self._is_brief and is_own and is_result:
                yield f"type({name}).__name__", repr(kind.__name__)
            is_open = is_own or is_result or isinstance(value, Mapping | list | tuple | set)
            is_standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names
            has_text = inspect.getattr_static(
                kind, "__str__"
            ) is not object.__str__ and not isinstance(value, BaseException)
            if has_text and (is_open or is_standard):
                yield from self._of(f"str({name})", lambda: str(value), 0)
                if self._is_brief:
                    return
            if is_open and not is_short:
                yield from self._of_items(name, value, depth)
            if is_own or (is_result and not (is_standard and has_text)):
                yield from self._of_attributes(name, value, depth)

    def _of(self, name: str, get: Callable[[], object], depth: int) -> Iterator[Look]:
        try:
            yield from self._looks(name, get(), depth)
        except Exception:
            return

    def _of_items(self, name: str, value: Any, depth: int) -> Iterator[Look]:
        for method in (method for method in _CONTENTS if hasattr(type(value), method)):
            yield from self._of(f"{name}.{method}()", _calling(value, method), depth - 1)
        if not hasattr(type(value), "__len__"):  # An iterator would be used up.
            return
        yield from self._of(f"len({name})", lambda: len(value), 0)
        try:
            items = list(value) if len(value) <= _MOST_ITEMS else []
        except Exception:
            return
        if isinstance(value, list | tuple):
            for place, item in enumerate(items):
                yield from self._looks(f"{name}[{place}]", item, depth - 1)
        elif type(value) is dict or (isinstance(value, Mapping) and not self._is_own(value)):
            yield from self._of(f"sorted({name})", lambda: sorted(items), 0)
            for key in (key for key in items if written(key)):
                yield from self._of(f"{name}[{written(key)}]", _getting(value, key), depth - 1)
        elif isinstance(value, set | frozenset):
            yield from self._of(f"sorted({name})", lambda: sorted(items), depth - 1)
        elif items:
            yield from self._looks(f"list({name})", items, depth - 1)

    def _of_attributes(self, name: str, value: object, depth: int) -> Iterator[Look]:
        kind = type(value)
        for word in (word for word in dir(value) if word.isidentifier() and word[0] != "_"):
            if not callable(getattr(kind, word, None)) and word != "args":
                yield from self._of(f"{name}.{word}", _reading(value, word), depth - 1)

    def _of_mock(self, name: str, mock: Any) -> Iterator[Look]:
        called = dict.fromkeys(["", *(call[0] for call in mock.mock_calls if "(" not in call[0])])
        for path in called:
            calls = [call for call in mock.mock_calls if call[0] == path]
            own = f"{name}.{path}".rstrip(".")
            yield from [(f"{own}.call_count", repr(len(calls)))] if path or callable(mock) else []
            for _, args, kwargs in calls[-1:]:
                yield from self._looks(f"{own}.call_args.args", args, 2)
                yield from self._looks(f"{own}.call_args.kwargs", kwargs, 2)

    def _of_path(self, name: str, path: Any, depth: int) -> Iterator[Look]:
        yield from self._of(f"{name}.exists()", path.exists, 0)
        yield from self._of(f"{name}.read_text()", path.read_text, 0)
        children = sorted(path.iterdir())[:10] if path.is_dir() else []
        if path.is_dir():
            yield (
                f"sorted(path.name for path in {name}.iterdir())",
                repr([c.name for c in children]),
            )
        for child in children if depth > 1 else ():
            yield from self._of_path(f"({name} / {child.name!r})", child, depth - 1)

    def _is_own(self, value: object) -> bool:
        if (kind := type(value)) not in self._own:
            files = (getattr(sys.modules.get(b.__module__), "__file__", "") for b in kind.__mro__)
            self._own[kind] = any(map(self._is_own_file, filter(None, files)))
        return self._own[kind]


def written(value: Any, depth: int = 5) -> str | None:
    """Return a literal that equals the value, or None if there is none."""
    if value is None or isinstance(value, bool):
        return repr(value)
    for plain in (int, float, str, bytes):
        if isinstance(value, plain) and not isinstance(value, enum.Enum):
            size = abs(value) if plain in (int, float) else 0  # type: ignore[arg-type]
            return plain.__repr__(value) if size < 1e100 else None
    kind = next((k for k in (list, tuple, dict, set, frozenset) if isinstance(value, k)), None)
    if not (kind and depth and kind.__len__(value) <= _MOST_ITEMS):
        return None
    if type(value).__iter__ is not kind.__iter__ and type(value).__module__ != "collections":
        return None
    items = [part for pair in dict.items(value) for part in pair] if kind is dict else value
    if None in (texts := [written(item, depth - 1) for item in items]):
        return None
    words = list(map(str, texts))
    if kind is dict:
        return f"{{{', '.join(map('{}: {}'.format, words[::2], words[1::2]))}}}"
    if kind in (set, frozenset):
        return f"{{{', '.join(sorted(words))}}}" if words else "set()"
    return (
        f"[{', '.join(words)}]"
        if kind is list
        else f"({', '.join(words)}{',' * (len(words) == 1)})"
    )


def _is_mock(value: object) -> bool:
    return any(base.__name__ == "NonCallableMock" for base in type(value).__mro__)


def _calling(value: object, method: str) -> Callable[[], object]:
    return lambda: getattr(value, method)()


def _reading(value: object, name: str) -> Callable[[], object]:
    return lambda: getattr(value, name)


def _getting(value: Any, key: object) -> Callable[[], object]:
    return lambda: value[key]
