"""What a model back end is given and what it returns. See the ``pytest_aces_backend`` hook."""

from __future__ import annotations

import urllib.parse
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

LOCAL = "local:"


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


class Backend(Protocol):
    def complete(self, request: Request) -> Reply:
        """Called from ``concurrency`` threads at once. An ``AcesError`` ends the run."""

    def close(self) -> None:
        """Called once at the end. After Ctrl-C, requests may still be under way."""


def estimate_tokens(text: str) -> int:
    """On the high side: code takes 3 to 4 bytes a token, and chat templates add a preamble."""
    return len(text.encode(errors="replace")) // 3 + 40


def public_url(url: str) -> str:
    """Without the parts that may hold a secret."""
    try:
        parts = urllib.parse.urlsplit(url)
    except ValueError:
        return "the base URL"
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2], query="", fragment="")
    return bare.geturl().rpartition("@")[2]
