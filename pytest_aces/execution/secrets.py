"""Recognise secrets, make stand-ins for them, and mask them in text."""

from __future__ import annotations

import base64
import contextlib
import os
import random
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from pytest_aces.core.node_id import NodeId

T = TypeVar("T")

MASK = "[hidden]"
#: A shorter value, such as ``dummy`` or ``true``, protects nothing and is part of ordinary text.
_SHORTEST = 8
#: Code may slice a secret or change its case, so any run of this many of its characters is masked.
_RUN = 12
#: Beside the three dots with which pytest shortens a value, so are this few.
_STUB = 4
_LARGEST_FILE = 100_000

_NAME = re.compile(
    r"SECRET|PASSW|PASSPHRASE|CREDENTIAL|WEBHOOK|CONNECTION_?STRING"
    r"|(TOKEN|KEY|AUTH|COOKIE|SALT)S?([\W_]|$)|(^|[\W_])(PAT|PASS|JWT|DSN)([\W_]|$)|._PWD$",
    re.IGNORECASE,
)
#: Under these names, an address is itself the secret.
_SECRET_ADDRESS = re.compile("WEBHOOK|DSN", re.IGNORECASE)
_PASSWORD = re.compile(r"://[^/@\s:]*:([^/@\s]+)@|\b(?:password|pwd)=([^\s;&]+)", re.IGNORECASE)
_PRIVATE_KEY = re.compile(r"-----BEGIN [A-Z ]*PRIVATE KEY-----(.+?)-----END", re.DOTALL)
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{20,}")
_ASSIGNMENT = re.compile(
    r"""(?<![\w.-])([\w.-]+)["']?[ \t]*[=:][ \t]*(?:"([^"\n]*)"|'([^'\n]*)'|([^\s"',{\[]\S*))"""
)
#: What tells a key's kind, as ``sk-live-`` does. Code may check it, and it gives nothing away.
_PREFIX = re.compile(r"https?://[^/@]+/|[a-z]{2,4}[-_]([a-z]{2,4}[-_])?(?=.{16})|")


def secrets_in(name: str, value: str) -> list[str]:
    """Return the secret parts of a variable or a setting."""
    parts = [one or other for one, other in _PASSWORD.findall(value)] + _PRIVATE_KEY.findall(value)
    if not parts and _NAME.search(name):
        is_address = "://" in value and not _SECRET_ADDRESS.search(name)
        is_place = os.path.isabs(value) and os.path.exists(value)
        parts = [] if is_address or is_place or value.replace(".", "").isdigit() else [value]
    return [part for part in parts if len(part) >= _SHORTEST]


def secrets_in_file(path: Path) -> list[str]:
    """Return the secrets in a file of settings, in whatever format, or in a file that is one."""
    text = ""
    with contextlib.suppress(OSError):
        if path.is_file() and path.stat().st_size <= _LARGEST_FILE:
            text = path.read_text("utf-8-sig", errors="replace")
    found = _PRIVATE_KEY.findall(text)
    if len(words := text.split()) == 1 and not _ASSIGNMENT.match(text.strip().rstrip("=")):
        found += secrets_in(path.name, words[0])
    for name, double, single, bare in _ASSIGNMENT.findall(text):
        value = double or single or ("" if path.suffix == ".py" else bare)
        is_random = is_env_file(path.name) and _RANDOM.fullmatch(value) and value[0] != "/"
        found += [value] if is_random else secrets_in(name, value)
    return found


def is_env_file(name: str) -> bool:
    return name.startswith(".env") or name.endswith(".env")


def stand_in(secret: str) -> str:
    """Return a text of the same shape, so that code which parses a key or checks it gets on."""
    chance = random.Random(secret.encode(errors="replace"))

    def other(match: re.Match[str]) -> str:
        alphabets = (a for a in ("0123456789", "abcdef", "ABCDEF") if _is_like(match[0], a[0]))
        return chance.choice(next(alphabets)) if len(match[0]) == 1 else match[0]

    start = len(_PREFIX.match(secret)[0])  # type: ignore[index]
    return secret[:start] + re.sub(r"%[0-9A-Fa-f]{2}|\\n|[0-9A-Za-z]", other, secret[start:])


def _is_like(one: str, other: str) -> bool:
    return (one.isdigit(), one.isupper()) == (other.isdigit(), other.isupper())


class Secrets:
    """The secrets that are known so far. Masking costs nothing while there are none."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self.values: set[str] = set()
        #: In lower case: every run of ``_RUN`` characters, and of half as many for a quick look.
        self._runs: set[str] = set()
        self._halves: set[str] = set()
        self.add(values)

    def add(self, values: Iterable[str]) -> None:
        for value in {form for v in values for form in (v, unquote(v))} - self.values:
            self.values.add(value)
            # Base 64, as in a header or a pickle, spells it in one of three ways.
            data = value.encode(errors="replace")
            encoded = (base64.b64encode(data[shift:]).decode() for shift in range(3))
            for form in map(str.lower, (value.removeprefix(_PREFIX.match(value)[0]), *encoded)):  # type: ignore[index]
                self._runs.update(_windows(form, _RUN))
                self._halves.update(_windows(form, _RUN // 2))

    def copy(self) -> Secrets:
        other = Secrets()
        other.values, other._runs = set(self.values), set(self._runs)
        other._halves = set(self._halves)
        return other

    def add_variables(self, variables: Mapping[str, str]) -> None:
        self.add(part for name, value in variables.items() for part in secrets_in(name, value))

    def mask(self, text: str) -> str:
        if not self.values or len(text) < _STUB:
            return text
        spans = [span for value in self.values for span in _spans(value, text)]
        lower = text.lower() if text.isascii() else "".join(c.lower()[0] for c in text)
        if not self._halves.isdisjoint(re.findall(f"(?s).{{{_RUN // 2}}}", lower)):
            runs = enumerate(_windows(lower, _RUN))
            spans += [(start, start + _RUN) for start, run in runs if run in self._runs]
        pieces, done = [], -1
        for start, end in sorted(spans):
            if start > done:
                pieces += [text[max(done, 0) : start], MASK]
            done = max(done, end)
        return "".join(pieces) + text[max(done, 0) :]

    def mask_all(self, data: T) -> T:
        """Mask every string in lists, tuples and the values of dictionaries."""
        given: Any = data
        if not self.values:
            return data
        if isinstance(given, dict):
            given = {key: self.mask_all(value) for key, value in given.items()}
        elif isinstance(given, list | tuple):
            given = type(given)(map(self.mask_all, given))
        elif isinstance(given, str):
            given = self.mask(given)
        return given  # type: ignore[no-any-return]

    def mask_ids(self, tests: Iterable[str]) -> dict[str, str]:
        """Return a new id, unlike the others, for each test that has a secret as a parameter."""
        found: dict[str, str] = {}
        for test in tests if self.values else ():
            parts = NodeId.parse(test)
            if (masked := self.mask(parts.parameters)) != parts.parameters:
                found[test] = f"{parts.function}{masked[:-1]}-{len(found)}]"
        return found


def _windows(text: str, length: int) -> list[str]:
    return [text[start : start + length] for start in range(len(text) - length + 1)]


def _spans(secret: str, text: str) -> Iterable[tuple[int, int]]:
    """Yield where the text has the secret as a whole, or an end of it beside three dots."""
    if secret in text:
        # A short one may be a word, such as "postgres", that other words contain.
        edge = "" if len(secret) >= _RUN else r"(?![A-Za-z])"
        yield from (match.span() for match in re.finditer(re.escape(secret) + edge, text))
    for dots in re.finditer(r"\.\.\.", text):
        start, end = dots.span()
        for size in range(_STUB, min(len(secret), 2 * _RUN)):
            if text.endswith(secret[:size], 0, start):
                yield start - size, start
            if text.startswith(secret[-size:], end):
                yield end, end + size
