"""Keep the user's answer about a test, or their reason for accepting a finding."""

from __future__ import annotations

import asyncio
import threading
from pathlib import Path

from lsp_server.placement import placed_in
from lsp_server.results import Judged
from lsp_server.server import Server
from lsp_server.text import label
from pytest_aces.core.errors import AcesError
from pytest_aces.core.storage.findings import accept_findings
from pytest_aces.pool.answers import editing_answers
from pytest_aces.reports.grid import short_name
from pytest_aces.reports.wording import title

# Each answer rewrites the file that holds them all.
_one_at_a_time = threading.Lock()
#: For an editor that cannot ask for text.
_REASONS = ("This is meant.", "Another test covers it.", "The finding is mistaken.")


async def accept_finding(server: Server, path: Path, key: str) -> None:
    """Ask why, and then put the finding in the baseline. With no reason, nothing is accepted."""
    if not (placed := next((p for p in placed_in(server.files, path) if p.key == key), None)):
        raise AcesError(f"{path.name} no longer has that finding.")
    finding, root = placed.finding, placed.checked.root
    what = f"the finding on {title(finding)} ({finding.kind})"
    if server.client.is_our_extension:
        question = {"prompt": label(f"Why do you accept {what}? The baseline keeps your reason.")}
        reason = await server.protocol.send_request_async("aces/askForText", question)
    else:
        reason = await server.ask(f"Why do you accept {what}?", _REASONS)
    if isinstance(reason, str) and reason.strip():
        baseline = await asyncio.to_thread(accept_findings, root, [finding], reason.strip())
        server.reload()
        server.say(f"Accepted in {baseline.name}: {what}.")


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
