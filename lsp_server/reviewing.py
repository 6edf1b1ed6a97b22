"""Keep the user's answer about a test, and score its target again."""

from __future__ import annotations

import threading

from lsp_server.results import Judged
from pytest_aces.core.errors import AcesError
from pytest_aces.pool.answers import editing_answers
from pytest_aces.reports.grid import short_name

# Each answer rewrites the file that holds them all.
_one_at_a_time = threading.Lock()


def answer(judged: Judged, test_id: str, *, right: bool | None) -> str:
    """Return what to tell the user. None withdraws. Call it in a thread: it imports numpy."""
    from pytest_aces.review.rescoring import rescore
    from pytest_aces.scoring import METHODS

    if not (test := next((test for test in judged.result.tests if test.id == test_id), None)):
        raise AcesError(f"{test_id} is not among the judged tests of {judged.qualname}.")
    verb = {True: "Accepted", False: "Rejected", None: "Withdrew your answer about"}[right]
    done = f"{verb} {short_name(test)}."
    with _one_at_a_time:
        with editing_answers(judged.root, judged.result.id) as answers:
            if right is None:
                answers.tests.pop(test.id, None)
            else:
                answers.add_test(test, right=right)
        if judged.result.method not in METHODS:
            # That method is a plugin's, whose code must not run in this process.
            return f"{done} It counts from the next time that {judged.qualname} is judged."
        rescore(judged.root, judged.result)
    return done
