"""The back end for any OpenAI-compatible server."""

from __future__ import annotations

import contextlib
import email.utils
import itertools
import json
import os
import random
import re
import textwrap
import time
import urllib.parse
from threading import Event
from typing import Any

from pytest_aces.core.errors import AcesError
from pytest_aces.core.installation import missing_extra
from pytest_aces.generation.backend import (
    LOCAL,
    SHORTEST_REPLY,
    ModelOptions,
    Reply,
    Request,
    estimate_tokens,
    public_url,
)

try:
    import openai
except ImportError:
    raise missing_extra("llm", "A model on a server") from None

OPENAI_URL = "https://api.openai.com/v1"
#: Seconds before each retry. Those for a rate limit outlast one that is counted by the minute.
RATE_LIMIT_WAITS = (1, 2, 4, 8, 16, 32)
FAULT_WAITS = (0.5, 1, 2)
LONGEST_WAIT = 120

_OPENAI_MODEL = re.compile(r"(ft:)?(gpt-(?!oss)|chatgpt-|codex-|o\d)")
_TOO_LONG = re.compile(r"(?i)context[ _](length|size|window)|prompt is too long|max_model_len")
#: How vLLM and others state their window, when a prompt and its longest reply do not fit in it.
_WINDOW = re.compile(r"(?i)(?:context length (?:is|of)(?: only)? |max_model_len[=\w]*=)(\d{3,9})")
_PASSING = re.compile(r"(?i)in.flight|temporar|try again|rate.limit|being (created|processed)")
_FILTERED = re.compile(
    r"(?i)content.(filter|management|policy)|moderation|flagged|safety|recitation"
)
#: Shorter keys are the placeholders that local servers take, and may be ordinary words.
_SHORTEST_SECRET = 7


class _Passing(Exception):
    """Trouble that may be gone on the next try. The message is for when it is not."""

    def __init__(
        self, message: str, waits: tuple[float, ...] = FAULT_WAITS, asked: float | None = None
    ) -> None:
        super().__init__(message)
        self.waits, self.asked = waits, asked


class ServerBackend:
    def __init__(self, options: ModelOptions) -> None:
        self._options = options
        self._key = os.environ.get("OPENAI_API_KEY", "").strip()
        url = _checked_url(options.base_url or _default_url(options, self._key))
        self._where = public_url(url)
        self._is_trusted = "base-url" not in options.from_repository
        if self._is_trusted and not (self._key.isascii() and self._key.isprintable()):
            raise AcesError("OPENAI_API_KEY holds a character that no key has. Copy it again.")
        # The client would put its path after the query, as in Azure's ?api-version=.
        url, _, query = url.partition("?")
        self._client = openai.OpenAI(
            base_url=url,
            default_query=dict(urllib.parse.parse_qsl(query)),
            # The client refuses an empty key, even for a server that wants none.
            api_key=(self._is_trusted and self._key) or "none",
            timeout=openai.Timeout(options.request_timeout, connect=10),
            # It would retry an exhausted quota, and give up on a limit by the minute.
            max_retries=0,
        )
        self._headers: dict[str, str | openai.Omit] = {}
        if not self._is_trusted:
            self._headers |= _personal_headers()
        elif self._key and "api-version=" in query:
            self._headers["api-key"] = self._key
        # Ollama silently ignores the newer name, so it is used only where the older is refused.
        self._limit_name = "max_tokens"
        #: The tokens that a prompt and its reply may take together, once the server has said so.
        self._window: int | None = None
        self._closed = Event()

    def complete(self, request: Request) -> Reply:
        for attempt in itertools.count():
            try:
                return self._try(request, self._limit(request))
            except _Passing as trouble:
                if attempt >= len(trouble.waits):
                    raise AcesError(f"{trouble} Gave up after {attempt + 1} tries.") from None
                wait = trouble.asked
                if wait is None:
                    wait = trouble.waits[attempt] * random.uniform(1, 1.25)
                if wait > LONGEST_WAIT or self._closed.wait(wait):
                    raise AcesError(f"{trouble} It asks for a wait of {wait:.0f} s.") from None
        raise AssertionError

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _limit(self, request: Request) -> int | None:
        """Return the limit for a reply, or None to leave it to the server where there is hardly
        room.
        """
        if self._window is None:
            return request.max_tokens
        room = self._window - estimate_tokens(request.prompt)
        return min(room, request.max_tokens) if room >= SHORTEST_REPLY else None

    def _try(self, request: Request, limit: int | None) -> Reply:
        limit_name = self._limit_name
        given: dict[str, Any] = {
            limit_name: limit,
            "temperature": self._options.temperature,
            "seed": request.seed,
        }
        try:
            # Raw, because the client checks nothing of a 200 and may return any type for it.
            response = self._client.chat.completions.with_raw_response.create(
                model=self._options.model,
                messages=[{"role": "user", "content": request.prompt}],
                extra_headers=self._headers,
                extra_body=dict(self._options.request_fields),
                **{name: value for name, value in given.items() if value is not None},
            )
        except openai.APIStatusError as error:
            if error.status_code == 400 and _TOO_LONG.search(error.message):
                if limit and (window := _WINDOW.search(error.message)):
                    self._window = int(window[1])
                    fitting = self._limit(request)
                    return self._try(request, fitting if fitting != limit else None)
                problem = f"The prompt is too long for the model: {self._quote(error.body)}"
                return Reply("", tokens=0, problem=f"{problem} Lower the prompt-size setting.")
            wants_newer = error.status_code == 400 and "max_completion_tokens" in error.message
            if wants_newer and limit_name == "max_tokens":
                self._limit_name = "max_completion_tokens"
                return self._try(request, limit)
            return self._refused(error.status_code, error.body, _retry_after(error))
        except openai.APITimeoutError:
            # Not retried: the server may be writing, and billing, that reply still.
            raise AcesError(
                f"{self._where} did not answer in time. If it is only slow, lower --concurrency "
                f"or raise the request-timeout setting from {self._options.request_timeout:g} s."
            ) from None
        except openai.APIConnectionError as error:
            cause = self._quote(str(error.__cause__ or error))
            raise _Passing(f"Cannot reach {self._where}: {cause} Is it running?") from None
        return self._read(response.text, request)

    def _refused(self, status: int, error: object, asked: float | None = None) -> Reply:
        """Return a reply for what concerns this prompt alone. All else is raised."""
        if status in (400, 403) and _FILTERED.search(str(error)):
            return Reply("", 0, problem=f"{self._where} filtered a request: {self._quote(error)}")
        raise self._refusal(status, error, asked)

    def _refusal(self, status: int, error: object, asked: float | None) -> Exception:
        said = f"It said: {self._quote(error)}"
        codes = [error.get("code"), error.get("type")] if isinstance(error, dict) else []
        if status in (402, 403) and (asked is not None or _PASSING.search(str(error))):
            return _Passing(f"{self._where} refuses for now. {said}", RATE_LIMIT_WAITS, asked)
        # By the code alone: some providers speak of quota for a limit by the minute too.
        if status == 402 or "insufficient_quota" in codes:
            return AcesError(f"Your quota at {self._where} is exhausted. {said}")
        if status == 429:
            return _Passing(f"{self._where} is limiting the rate. {said}", RATE_LIMIT_WAITS, asked)
        if status >= 500 or status in (408, 409):
            return _Passing(f"{self._where} failed with status {status}. {said}", asked=asked)
        if status == 404 or "model_not_found" in codes:
            return AcesError(
                f"{self._where} has no model {self._options.model!r}, or is not the API's address "
                f"(most end in /v1). {said}"
            )
        if status not in (401, 403):
            return AcesError(f"{self._where} refused the request with status {status}. {said}")
        if not self._is_trusted:
            return AcesError(
                f"{self._where} wants a key. Yours was not sent, because only pyproject.toml "
                "names that server. If you trust it, name it yourself with --base-url."
            )
        if not self._key:
            return AcesError(f"{self._where} wants a key. Set OPENAI_API_KEY.")
        if status == 403:
            return AcesError(f"{self._where} does not allow this for OPENAI_API_KEY. {said}")
        return AcesError(f"{self._where} refused the key in OPENAI_API_KEY. {said}")

    def _read(self, text: str, request: Request) -> Reply:
        try:
            body = json.loads(text)
        except (ValueError, RecursionError):
            body = text
        match body:
            # OpenRouter has sent its 200 by the time that the model fails.
            case {"error": dict(error)} | {"choices": [{"error": dict(error)}, *_]}:
                code = error.get("code")
                return self._refused(code if type(code) is int and code >= 400 else 502, error)
            case {"choices": [{"finish_reason": "error"}, *_]}:
                return self._refused(502, "the model failed while it wrote")
            case {"choices": [{"finish_reason": str(why)}, *_]} if _FILTERED.search(why):
                problem = f"{self._where} filtered a reply: {self._quote(why)}"
                return Reply("", sum(_usage(body)), problem=problem)
            case {"choices": [{"message": dict(message)} as choice, *_]}:
                read, written = _usage(body)
                return Reply(
                    self._redact(_content(message.get("content"))),
                    tokens=read + written or None,
                    is_cut=choice.get("finish_reason") == "length",
                    problem=_cut_prompt(request.prompt, read),
                )
        raise _Passing(
            f"{self._where} sent no chat completion, but: {self._quote(body)} Check the base URL."
        )

    def _quote(self, said: object) -> str:
        """Return the server's own words as one short sentence."""
        match said:
            case {"error": inner} | {"message": inner} | [inner]:
                return self._quote(inner)
        words = self._redact(str(said or "nothing"))
        return textwrap.shorten(words[:1000], 200, placeholder=" [...]").rstrip(".") + "."

    def _redact(self, text: str) -> str:
        return text.replace(self._key, "[key]") if len(self._key) >= _SHORTEST_SECRET else text


def _default_url(options: ModelOptions, key: str) -> str:
    """Return openAI's, but only if the user asked for one of its models."""
    if not _OPENAI_MODEL.match(options.model):
        raise AcesError(
            f"Which server has {options.model}? Pass --base-url=URL or set OPENAI_BASE_URL. "
            f"To run a Hugging Face model here, pass --model={LOCAL}NAME."
        )
    if "model" in options.from_repository:
        raise AcesError(
            f"pyproject.toml names {options.model}, which OpenAI charges for. "
            f"To agree, pass --model={options.model} or set OPENAI_BASE_URL={OPENAI_URL}."
        )
    if not key:
        raise AcesError(f"{options.model} needs OPENAI_API_KEY, or --base-url for another server.")
    return OPENAI_URL


def _checked_url(url: str) -> str:
    with contextlib.suppress(ValueError):
        parts = urllib.parse.urlsplit(url)
        is_whole = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        if is_whole and url.isprintable():
            return url
    raise AcesError(f"{public_url(url)!r} is not a base URL such as http://localhost:11434/v1.")


def _personal_headers() -> dict[str, openai.Omit]:
    """Return the headers that the client fills in from the user's variables."""
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    names = [line.partition(":")[0].strip() for line in custom if ":" in line]
    return dict.fromkeys(
        ["Authorization", "OpenAI-Organization", "OpenAI-Project", *names], openai.omit
    )


def _retry_after(error: openai.APIStatusError) -> float | None:
    value = error.response.headers.get("retry-after", "")
    if re.fullmatch(r"\d+(\.\d+)?", value):
        return float(value)
    date = email.utils.parsedate_tz(value)
    return max(0, email.utils.mktime_tz(date) - time.time()) if date else None


def _content(content: object) -> str:
    match content:
        case str(text) | {"type": "text", "text": str(text)}:
            return text
        case list(parts):
            return "".join(map(_content, parts))
    return ""


def _usage(body: dict[str, Any]) -> tuple[int, int]:
    """Return the tokens of the prompt, and the rest.

    Some servers count reasoning only in the total.
    """
    match body.get("usage"):
        case {"prompt_tokens": int(read), "total_tokens": int(total)} if total >= read >= 0:
            return read, total - read
        case {"prompt_tokens": int(read), "completion_tokens": int(written)} if read >= 0:
            return read, max(written, 0)
    return 0, 0


def _cut_prompt(prompt: str, read: int) -> str | None:
    """Tell whether Ollama cut the prompt, which only its count shows.

    A word is a token at least.
    """
    smallest_window = 128
    if smallest_window <= read < len(re.findall(r"\w+", prompt)):
        return (
            f"The server read only {read} tokens of the prompt. Give the model a longer context "
            "(for Ollama, OLLAMA_CONTEXT_LENGTH), or lower the prompt-size setting."
        )
    return None
