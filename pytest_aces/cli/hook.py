"""Check the change when a coding agent stops, or when pre-commit asks."""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import sys
from pathlib import Path
from typing import Any

from pytest_aces.cli import check
from pytest_aces.core.errors import AcesError, Refusal
from pytest_aces.core.records import load
from pytest_aces.core.settings import find_root, is_root
from pytest_aces.core.source import git, project
from pytest_aces.core.wording import printable


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "aces hook {stop,pre-commit} [REF] [FLAGS]"
    parser.add_argument(
        "event",
        choices=("stop", "pre-commit"),
        help="stop reads an agent's input and answers in its form. pre-commit checks what is "
        "being committed or pushed.",
    )
    parser.epilog = "REF and FLAGS are those of aces check."


def run(args: argparse.Namespace) -> int:
    if args.event == "stop":
        print(json.dumps(_on_stop(args.flags)))
        return 0
    if (before := _before_push(args.root)) and not _names_a_ref(args.flags):
        args.flags.insert(0, before)
    return check.run(args)


def _before_push(root: Path) -> str | None:
    """Return the commit that the push builds on, or None where the whole branch is to be judged."""
    pushed = os.environ.get("PRE_COMMIT_TO_REF") or os.environ.get("PRE_COMMIT_LOCAL_BRANCH")
    if pushed and git.Ref(root, pushed).commit != git.Ref(root, "HEAD").commit:
        raise Refusal(
            f"{os.environ.get('PRE_COMMIT_LOCAL_BRANCH', pushed)} is not checked out, so its tests "
            "cannot be run. Check it out first, or set SKIP=aces-check to go on without a check."
        )
    if not (before := os.environ.get("PRE_COMMIT_FROM_REF")):
        return None
    with contextlib.suppress(AcesError):
        default = git.Ref.base(root, f"origin/{git.default_ref(root).removeprefix('origin/')}")
        # After a rebase or a merge, the push also carries the work of others.
        if git.run(root, "merge-base", "--is-ancestor", default.commit, before).returncode:
            return None
    return git.Ref(root, before).commit[:12]


def _on_stop(flags: list[str]) -> dict[str, object]:
    import asyncio

    from pytest_aces.mcp_server import runs, wording, worktrees
    from pytest_aces.operations import child

    try:
        event = load(dict[str, Any], json.loads(sys.stdin.buffer.read()))
        root = _root_for(event)
    except (AcesError, ValueError, OSError) as error:
        # A refusal exits with 1. Agents take 2 for an order to go on, and would never stop.
        why = error if isinstance(error, AcesError) else f"No agent sends such input: {error}."
        raise Refusal(f"Nothing was checked. {why}") from None
    is_cursor = "workspace_roots" in event
    # Cursor has no way to show a message, so a check is of use only if it can send the agent back.
    if is_cursor and (event.get("loop_count") or event.get("status") in ("aborted", "error")):
        return {}
    if not (_names_a_ref(flags) or worktrees.has_change(root)):
        return {}
    child.end_with_us()
    try:
        found = wording.of_check(asyncio.run(runs.Children().judge(root, ["check", *flags])))
    except AcesError as error:
        found = wording.of_failure(error)
    if found.passed or event.get("stop_hook_active"):
        has_news = (found.findings or not found.passed) and not is_cursor
        message = f"pytest-aces: {found.headline} To see more, run aces check in {root}."
        return {"systemMessage": printable(message)} if has_news else {}
    found.folder = str(root)
    reason = wording.as_text(found, flags)
    if is_cursor:
        return {"followup_message": reason}
    answer: dict[str, object] = {"decision": "block", "reason": reason}
    # Only VS Code sends a time. It reads the nested form, which Codex would reject.
    nested = {"hookSpecificOutput": {"hookEventName": "Stop", **answer}}
    return answer | nested if "timestamp" in event else answer


def _root_for(event: dict[str, Any]) -> Path:
    """Return the project that the session is about, in the worktree where the agent is now."""
    from pytest_aces.mcp_server import worktrees

    here = Path.cwd()
    folders = load(list[str], event.get("workspace_roots") or [event.get("cwd") or str(here)])
    folder = Path(next((f for f in folders if here.is_relative_to(f)), folders[0])).resolve()
    # The agent may have wandered out of the project, or into another one inside it.
    starts = [Path(os.environ.get("CLAUDE_PROJECT_DIR") or folder).resolve(), folder]
    if not (start := next(filter(git.worktrees, filter(os.path.isdir, starts)), None)):
        raise AcesError(f"{folder} is not in a git repository.")
    top = project.repository_of(start)
    # Where a repository has several parts, our environment lies in the one that is Python's.
    roots = map(find_root, (start, Path(sys.prefix).resolve().parent, folder))
    root = next((r for r in roots if is_root(r) and project.repository_of(r) == top), top)
    with contextlib.suppress(AcesError):
        return worktrees.root_in(root, folder)
    return root


def _names_a_ref(flags: list[str]) -> bool:
    from pytest_aces.check.terms import typed_flags

    return bool(flags and not flags[0].startswith("-")) or "since" in typed_flags(flags)
