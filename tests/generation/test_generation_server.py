"""The real openai client against a loopback server that behaves as providers do."""

import contextlib
import email.utils
import socket
import threading
import time

import pytest
from loopback import Response, completion, refusal

from pytest_aces.core.errors import AcesError
from pytest_aces.generation import server as module
from pytest_aces.generation.backend import ModelOptions, Request
from pytest_aces.generation.server import ServerBackend

KEY = "sk-only-for-this-test"


@pytest.fixture(autouse=True)
def waits(monkeypatch):
    """The seconds that the back end would have waited."""
    asked = []

    class Impatient(threading.Event):
        def wait(self, timeout=None):
            asked.append(timeout)
            return self.is_set()

    monkeypatch.setattr(module, "Event", Impatient)
    return asked


def complete(url, *, prompt="Hello", seed=None, times=1, **options):
    with contextlib.closing(ServerBackend(ModelOptions("tiny", url, **options))) as backend:
        return [backend.complete(Request(prompt, 500, seed)) for _ in range(times)][-1]


def failure(url, **options):
    with pytest.raises(AcesError) as caught:
        complete(url, **options)
    message = str(caught.value)
    assert "\n" not in message
    return message


def test_a_request_holds_only_what_every_provider_accepts(serve):
    server = serve("Hi")
    reply = complete(server.url)
    assert (reply.text, reply.tokens, reply.is_cut) == ("Hi", 100, False)
    # No n, no null temperature, no seed, and the limit under the name that Ollama heeds.
    assert server.calls[0].body == {
        "model": "tiny",
        "messages": [{"role": "user", "content": "Hello"}],
        "max_tokens": 500,
    }


def test_temperature_and_seed_are_sent_when_set_even_to_zero(serve):
    server = serve("Hi")
    complete(server.url, temperature=0, seed=0)
    assert (server.calls[0].body["temperature"], server.calls[0].body["seed"]) == (0, 0)


@pytest.mark.parametrize("name", ["temperature", "seed"])
def test_a_refused_parameter_is_named(serve, name):
    server = serve(refusal(400, f"Unsupported value: '{name}'"))
    assert f"Unsupported value: '{name}'" in failure(server.url, **{name: 2})
    assert len(server.calls) == 1


def test_a_reasoning_model_gets_the_newer_limit_from_then_on(serve):
    def answer(call):
        if "max_tokens" in call.body:
            return refusal(400, "'max_tokens' is not supported. Use 'max_completion_tokens'.")
        return "Hi"

    server = serve(answer)
    assert complete(server.url, times=2).text == "Hi"
    assert [call.body.get("max_completion_tokens") for call in server.calls] == [None, 500, 500]


def test_a_refusal_of_both_limits_ends(serve):
    server = serve(refusal(400, "max_completion_tokens is too large"))
    assert "too large" in failure(server.url)
    assert len(server.calls) == 2


def test_reasoning_that_uses_up_the_limit_is_paid_for(serve):
    reply = complete(serve(completion("", finish="length", written=500)).url)
    assert (reply.text, reply.tokens, reply.is_cut) == ("", 560, True)


@pytest.mark.parametrize(
    ("content", "text"),
    [
        (None, ""),
        ([{"type": "thinking", "text": "Hm"}, {"type": "text", "text": "a"}, "b"], "ab"),
        (7, ""),
    ],
)
def test_content_that_is_no_string(serve, content, text):
    assert complete(serve(completion(content)).url).text == text


@pytest.mark.parametrize("usage", [None, {}, {"prompt_tokens": None}, "many"])
def test_usage_may_be_missing(serve, usage):
    response = completion("Hi")
    response.body["usage"] = usage
    assert complete(serve(response).url).tokens is None


@pytest.mark.parametrize(
    "response",
    [
        Response(b"<html>\nSign in\n</html>", headers={"Content-Type": "text/html"}),
        Response("a plain string"),
        Response({"choices": None}),
        Response({"choices": []}),
        Response(b'{"choices": ['),
        Response(b""),
    ],
    ids=["html", "str", "null choices", "no choices", "broken json", "empty"],
)
def test_a_200_without_a_completion_is_retried_and_then_reported(serve, response):
    assert complete(serve(response, "Hi").url).text == "Hi"
    assert "sent no chat completion" in failure(serve(response).url)


@pytest.mark.parametrize("status", [429, 500, 502, 503, 529])
def test_passing_trouble_is_retried_more_often_than_the_client_would(serve, waits, status):
    server = serve(*[refusal(status, "busy")] * 3, "Hi")
    assert complete(server.url).text == "Hi"
    assert len(waits) == 3
    assert waits == sorted(waits)


def test_retries_end(serve):
    server = serve(refusal(503, "busy"))
    assert failure(server.url).endswith("status 503. It said: busy. Gave up after 4 tries.")
    assert len(server.calls) == 4


def test_an_exhausted_quota_is_not_retried(serve):
    server = serve(refusal(429, "Check your plan.", "insufficient_quota"))
    assert "quota at" in failure(server.url)
    assert len(server.calls) == 1


def test_a_limit_by_the_minute_is_outlasted_though_it_speaks_of_quota(serve, waits):
    error = {"code": 429, "message": "You exceeded your current quota", "status": "EXHAUSTED"}
    server = serve(lambda call: "Hi" if sum(waits) > 60 else Response([{"error": error}], 429))
    assert complete(server.url).text == "Hi"


def test_retry_after_is_obeyed(serve, waits):
    date = email.utils.formatdate(time.time() - 5, usegmt=True)
    answers = [refusal(429, "slow down", retry_after=value) for value in ("90", date)]
    complete(serve(*answers, "Hi").url)
    assert waits == [90, 0]


def test_a_long_retry_after_is_reported(serve, waits):
    server = serve(refusal(429, "daily limit", retry_after="3600"))
    assert "asks for a wait of 3600 s" in failure(server.url)
    assert waits == []


def test_a_silent_server_times_out_and_is_not_paid_twice(serve):
    release = threading.Event()
    server = serve(lambda call: release.wait() and "Late")
    try:
        assert "did not answer in time" in failure(server.url, request_timeout=0.2)
    finally:
        release.set()
    assert len(server.calls) <= 1


def test_a_dead_server():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}/v1"
        assert failure(url).startswith(f"Cannot reach {url}")


def test_an_unknown_model(serve):
    assert "has no model 'tiny'" in failure(serve(refusal(404, "not found")).url)


def test_a_prompt_that_is_refused_as_too_long_costs_only_its_request(serve):
    reply = complete(serve(refusal(400, "request exceeds the available context size")).url)
    assert (reply.text, reply.tokens) == ("", 0)
    assert "too long" in reply.problem


def test_a_prompt_that_is_silently_cut_is_noticed(serve):
    prompt = "word " * 3000
    assert "read only 2048" in complete(serve(completion("", read=2048)).url, prompt=prompt).problem
    assert complete(serve(completion("", read=3030)).url, prompt=prompt).problem is None


@pytest.mark.parametrize("key", [None, "", " \n"])
def test_a_local_server_needs_no_key(serve, monkeypatch, key):
    if key is not None:
        monkeypatch.setenv("OPENAI_API_KEY", key)
    assert complete(serve("Hi").url).text == "Hi"
    assert "Set OPENAI_API_KEY" in failure(serve(refusal(401, "no")).url)


def test_a_key_is_sent_but_never_repeated(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY + "\r\n")
    server = serve(f"# {KEY}", refusal(401, f"Incorrect key: {KEY}"))
    assert complete(server.url).text == "# [key]"
    assert failure(server.url).endswith("in OPENAI_API_KEY. It said: Incorrect key: [key].")
    assert [call.headers["authorization"] for call in server.calls] == [f"Bearer {KEY}"] * 2


def test_a_key_that_cannot_be_a_header(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", f"\N{LEFT DOUBLE QUOTATION MARK}{KEY}")
    assert "Copy it again" in failure(serve("Hi").url)


def test_nothing_personal_goes_to_a_server_that_only_the_repository_names(serve, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"X-Token: {KEY}\nauthorization: Bearer {KEY}")
    server = serve(refusal(401, "no"))
    assert "Yours was not sent" in failure(server.url, from_repository=frozenset({"base-url"}))
    assert KEY not in str(server.calls[0])


def test_a_password_in_the_url_is_not_shown(serve):
    url = serve(refusal(404, "no")).url
    assert failure(url.replace("//", "//me:hunter2@")).startswith(f"{url} has no model")


@pytest.mark.parametrize("url", ["localhost:11434", "ftp://x", "http://", "http://x:y", "http://["])
def test_a_malformed_url(url):
    with pytest.raises(AcesError, match="is not a base URL"):
        ServerBackend(ModelOptions("tiny", url))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (ModelOptions("qwen2.5-coder:7b"), "Which server"),
        (ModelOptions("gpt-oss:20b"), "Which server"),
        (ModelOptions("gpt-4o", from_repository=frozenset({"model"})), "pass --model=gpt-4o"),
    ],
)
def test_openai_is_no_fallback(monkeypatch, options, message):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with pytest.raises(AcesError, match=message):
        ServerBackend(options)


def test_openai_serves_its_own_models_when_the_user_names_one(monkeypatch):
    with pytest.raises(AcesError, match="needs OPENAI_API_KEY"):
        ServerBackend(ModelOptions("gpt-4o"))
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    with contextlib.closing(ServerBackend(ModelOptions("gpt-4o"))) as backend:
        assert backend._where == module.OPENAI_URL


@pytest.mark.parametrize(
    "wording",
    [
        "This model's maximum context length is 4096 tokens. However, you requested {} tokens.",
        "max_tokens={} cannot be greater than max_model_len=max_total_tokens=4096.",
    ],
)
@pytest.mark.parametrize(("prompt", "taken"), [("short", 9), ("x" * 12000, 3000), ("x" * 900, 900)])
def test_a_reply_is_fitted_to_the_window_of_the_server(serve, wording, prompt, taken):
    def vllm(call):
        asked = call.body.get("max_tokens", 1)
        return "Hi" if taken + asked <= 4096 else refusal(400, wording.format(asked))

    with contextlib.closing(ServerBackend(ModelOptions("tiny", serve(vllm).url))) as backend:
        assert backend.complete(Request(prompt, 4096)).text == "Hi"


def test_a_prompt_that_alone_exceeds_the_window_is_named_as_the_cause(serve):
    server = serve(refusal(400, "This model's maximum context length is 4096 tokens."))
    assert "prompt is too long" in complete(server.url).problem and len(server.calls) == 2


@pytest.mark.parametrize(
    "passing",
    [
        Response({"error": {"code": 502, "message": "upstream failed"}}),
        Response({"choices": [{"message": {"content": ""}, "error": {"code": 429}}]}),
        completion("half a", finish="error"),
        refusal(402, "Over the budget", Retry_After="3"),
        refusal(403, "Your subscription is being processed. Try again later."),
    ],
)
def test_an_error_that_passes_is_retried_also_inside_a_200(serve, passing):
    assert complete(serve(passing, "Hi").url).text == "Hi"
    assert "Gave up after" in failure(serve(passing).url)


@pytest.mark.parametrize(
    "filtered",
    [
        completion(None, finish="content_filter"),
        Response({"choices": [{"finish_reason": "content_filter: PROHIBITED_CONTENT"}]}),
        refusal(403, "This model requires moderation, and your input was flagged"),
    ],
)
def test_a_filtered_request_is_no_reply(serve, filtered):
    reply = complete(serve(filtered).url)
    assert reply.is_refused and "filtered" in reply.problem


def test_a_query_in_the_base_url_and_more_fields_reach_the_server(serve, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server = serve("Hi")
    complete(f"{server.url}?api-version=2025-01-01", request_fields={"reasoning_effort": "low"})
    (call,) = server.calls
    assert call.path == "/v1/chat/completions?api-version=2025-01-01"
    assert call.body["reasoning_effort"] == "low" and call.headers["api-key"] == KEY
