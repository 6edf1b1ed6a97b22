"""What a model back end is given and what it returns. See the ``pytest_aces_backend`` hook."""

from __future__ import annotations

import urllib.parse
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import Protocol

LOCAL, COMMAND = "local:", "command:"
#: With less room than this, a reply would be paid for and then cut short.
SHORTEST_REPLY = 256


@dataclass(frozen=True)
class ModelOptions:
    """The flags, variables and settings that concern the model, taken together."""

    model: str
    base_url: str | None = field(default=None, repr=False)
    #: The settings among ``model`` and ``base-url`` that only the repository names. The user may
    #: never have read them, so they must not direct the user's key or money.
    from_repository: frozenset[str] = frozenset()
    #: The whole run's budget, prompts included.
    max_tokens: int = 100_000
    reply_tokens: int = 4096
    temperature: float | None = None
    seed: int | None = None
    concurrency: int = 4
    request_timeout: float = 600
    #: More fields for each request to a server, such as ``reasoning_effort``.
    request_fields: Mapping[str, object] = field(default_factory=dict, hash=False)

    @property
    def name(self) -> str:
        """For messages and files. A command's path and arguments may be private."""
        if not self.model.startswith(COMMAND):
            return self.model
        program = self.model.removeprefix(COMMAND).strip().partition(" ")[0].strip("'\"")
        return COMMAND + PurePath(program).name


@dataclass(frozen=True)
class Request:
    """For one sample."""

    prompt: str
    #: The most that the reply may take.
    max_tokens: int
    #: None unless the user set one. It differs from sample to sample.
    seed: int | None = None
    #: A back end that sees tokens as they are written may call this for each, from any thread.
    on_token: Callable[[], None] = lambda: None


@dataclass(frozen=True)
class Reply:
    text: str
    #: For prompt and reply together. None if unknown; the requester then estimates.
    tokens: int | None = None
    #: Whether it ended at the limit, and not where the model meant to.
    is_cut: bool = False
    #: A sentence for the user about trouble with this request alone, such as too long a prompt.
    problem: str | None = None

    @property
    def is_refused(self) -> bool:
        """Such a reply is not saved, so the same command asks again."""
        return bool(self.problem) and not self.text


class Backend(Protocol):
    def complete(self, request: Request) -> Reply:
        """Answer a request.

        ``concurrency`` threads call this at once. An ``AcesError`` ends the run.
        """

    def close(self) -> None:
        """Let go of everything, once at the end. After Ctrl-C, requests may still be under way."""


def estimate_tokens(text: str) -> int:
    """Estimate high: code takes 3 to 4 bytes a token, and chat templates add a preamble."""
    return len(text.encode(errors="replace")) // 3 + 40


def public_url(url: str) -> str:
    """Return the URL without the parts that may hold a secret."""
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError:
        return "the base URL"
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="")
    return bare.geturl().rpartition("@")[2]
