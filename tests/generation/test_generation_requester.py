import contextlib
import threading

import pytest
from loopback import completion, refusal

from pytest_aces.core.errors import AcesError
from pytest_aces.generation.backend import ModelOptions
from pytest_aces.generation.requester import Question, Requester
from pytest_aces.generation.server import ServerBackend


def questions(count):
    return [Question(f"prompt {number}", "label") for number in range(count)]


def echo(call):
    return call.prompt


@pytest.fixture
def requester_for(tmp_path):
    with contextlib.ExitStack() as stack:

        def build(server, model="tiny", **limits):
            options = ModelOptions(model, server.url, **limits)
            backend = stack.enter_context(contextlib.closing(ServerBackend(options)))
            return Requester(tmp_path, backend, options)

        yield build


def test_requests_run_together_and_replies_keep_their_order(serve, requester_for):
    together = threading.Barrier(3, timeout=30)
    server = serve(lambda call: (together.wait(), call.prompt)[1])
    requester = requester_for(server, concurrency=3)
    assert [reply.text for reply in requester.ask(questions(6))] == [q.prompt for q in questions(6)]
    assert requester.spent == 600


def test_nothing_is_paid_for_twice(serve, requester_for):
    server = serve(echo)
    first = requester_for(server).ask(questions(2))
    again = requester_for(server)
    assert again.ask(questions(3))[:2] == first
    assert (len(server.calls), again.spent, again.reused) == (3, 100, 200)


def test_another_label_or_model_is_another_sample(serve, requester_for):
    server = serve(echo)
    requester_for(server).ask([Question("same", "a"), Question("same", "b")])
    requester_for(server, model="other").ask([Question("same", "a")])
    assert len(server.calls) == 3


def test_each_sample_has_a_seed_of_its_own_that_repeats(serve, requester_for):
    server = serve(echo)
    for model in ("one", "two"):
        requester_for(server, model, seed=7, concurrency=1).ask([Question("", n) for n in "ab"])
    a, b, *again = (call.body["seed"] for call in server.calls)
    assert a != b
    assert again == [a, b]


def test_the_budget_holds_when_every_reply_is_as_long_as_allowed(serve, requester_for):
    server = serve(lambda call: completion("x", read=10, written=call.body["max_tokens"]))
    requester = requester_for(server, max_tokens=2500, reply_tokens=1000)
    replies = requester.ask(questions(8))
    assert [reply is not None for reply in replies] == [True] * 3 + [False] * 5
    assert 2400 < requester.spent <= 2500


def test_what_a_reply_does_not_use_goes_back_to_the_budget(serve, requester_for):
    assert all(requester_for(serve(echo), max_tokens=2500, reply_tokens=1000).ask(questions(8)))


def test_a_server_without_counts_still_uses_up_the_budget(serve, requester_for):
    server = serve(completion("x" * 3000, read=0, written=0))
    assert None in requester_for(server, max_tokens=3000).ask(questions(8))


def test_a_failure_stops_new_requests_and_keeps_those_under_way(serve, requester_for):
    together = threading.Barrier(2, timeout=30)

    def answer(call):
        together.wait()
        return refusal(429, "", "insufficient_quota") if call.prompt != "prompt 0" else "kept"

    server = serve(answer, answer, refusal(429, "", "insufficient_quota"))
    with pytest.raises(AcesError, match="quota"):
        requester_for(server, concurrency=2).ask(questions(9))
    assert len(server.calls) <= 3
    assert requester_for(server).reply_to(questions(1)[0]).text == "kept"


def test_a_refusal_is_not_saved(serve, requester_for):
    server = serve(refusal(400, "maximum context length"), "fits now")
    assert requester_for(server).ask(questions(1))[0].problem
    assert requester_for(server).ask(questions(1))[0].text == "fits now"


@pytest.mark.parametrize("content", ["{", "[]", '{"format": 99}', '{"format": 1, "reply": {}}'])
def test_a_damaged_reply_is_named(serve, requester_for, tmp_path, content):
    server = serve(echo)
    requester_for(server).ask(questions(1))
    [path] = (tmp_path / ".aces/.state/replies").iterdir()
    path.write_text(content)
    with pytest.raises(AcesError, match=f"{path.name} cannot be read"):
        requester_for(server).ask(questions(1))
