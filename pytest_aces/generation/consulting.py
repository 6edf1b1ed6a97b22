"""The model that a check or a comparison was told to ask. If it fails, only its part is lost."""

from __future__ import annotations

import argparse
import ast
import json
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager

from pytest_aces.check.witnessing import Wish
from pytest_aces.core.errors import AcesError
from pytest_aces.core.findings import Omission
from pytest_aces.core.progress import Progress
from pytest_aces.core.settings import Settings
from pytest_aces.core.source.modules import module_name
from pytest_aces.core.source.python_file import Source
from pytest_aces.core.storage.state import state_folder
from pytest_aces.core.wording import count
from pytest_aces.execution.invocation import Invocation
from pytest_aces.execution.project_files import ProjectFiles
from pytest_aces.generation import models
from pytest_aces.generation.backend import Reply, public_url
from pytest_aces.generation.candidates import read_candidate
from pytest_aces.generation.context import Context, fenced
from pytest_aces.generation.pool_files import add_candidate, add_new_tests
from pytest_aces.generation.requester import Question, Requester
from pytest_aces.generation.salvage import Unusable, salvage
from pytest_aces.generation.templates import Templates, candidate_prompt, read_spec, tests_prompt
from pytest_aces.pool import RivalPool

#: For each changed function, unless the flags ask for other numbers.
RIVALS, TESTS = 4, 10
_TESTS_PER_REQUEST = 5
#: Of each part of a prompt that shows code.
_LONGEST = 3000


def spec_of(settings: Settings) -> str:
    """Return the text that ``--spec`` gave, if any."""
    return read_spec(json.loads(settings.model_flags or "{}").get("spec"))


@contextmanager
def consultant_of(
    invocation: Invocation, settings: Settings, progress: Progress | None, notes: list[str]
) -> Iterator[Consultant | None]:
    """Give the model that the command line names, if any. What goes wrong is added to ``notes``."""
    args = argparse.Namespace(**json.loads(settings.model_flags or '{"model": null}'))
    if not args.model:
        yield None
        return
    with closing(Consultant(invocation, args, settings, progress or Progress(), notes)) as model:
        yield model


class Consultant:
    def __init__(
        self,
        invocation: Invocation,
        args: argparse.Namespace,
        settings: Settings,
        progress: Progress,
        notes: list[str],
    ) -> None:
        self._root, self._progress, self._notes = invocation.root, progress, notes
        self._settings, self.options = (
            models.with_flags(args, settings),
            models.choose_model(args, settings),
        )
        self._secrets = ProjectFiles(self._root).known_secrets(invocation.environ)
        self.templates, self.spec = Templates(self._root, settings.prompts), read_spec(args.spec)
        self.tests = TESTS if self._settings.tests is None else self._settings.tests
        self._requester: Requester | None = None
        self._has_failed = False
        where = f" at {public_url(self.options.base_url)}" if self.options.base_url else ""
        bound = f"for at most {self.options.max_tokens:,} tokens"
        progress.say(f"aces: asking {self.options.name}{where}, {bound}")

    def ask(self, prompts: Mapping[str, str], what: str) -> list[Reply | None]:
        """Return the reply to each prompt, which is given under its label.

        ``what`` says, for a note, what is missing if some get none.
        """
        questions = [Question(self._secrets.mask(text), label) for label, text in prompts.items()]
        why = "The model has failed" if self._has_failed else "The budget of tokens ran out"
        try:
            if questions and not self._has_failed:
                self._progress.stage(f"aces: waiting for the model to write {what}")
                self._open().ask(questions)
        except AcesError as error:
            self._has_failed, why = True, f"The model failed: {str(error).rstrip('.')}"
        replies = [self._requester and self._requester.reply_to(q) for q in questions]
        why = next(
            (r.problem.rstrip(".") for r in replies if r and r.is_refused and r.problem), why
        )
        if missing := sum(not reply or reply.is_refused for reply in replies):
            self._notes.append(
                Omission(f"{why}. So {count(missing, 'request')} for {what} got no reply.")
            )
        return [reply if reply and not reply.is_refused else None for reply in replies]

    def write_witnesses(self, wishes: Sequence[Wish]) -> list[list[ast.stmt]]:
        """Return the statements of the tests that it writes for each wish."""
        prompts = {f"{wish.target}, witnesses": self._prompt(wish) for wish in wishes}
        replies = self.ask(prompts, "tests that tell versions apart")
        return [
            [one.node for one in salvage(reply).statements] if reply else [] for reply in replies
        ]

    def fill(self, contexts: Mapping[RivalPool, tuple[Context, Context]]) -> None:
        """Fill each pool anew, from one context for its rivals and another for its tests."""
        rivals = RIVALS if self._settings.candidates is None else self._settings.candidates
        orders = [
            (pool, context, f"{pool.target}, {kind} {number + 1}", prompt)
            for pool, pair in contexts.items()
            for kind, context, prompts in (
                (
                    "rival",
                    pair[0],
                    [candidate_prompt(self.templates, pair[0], n) for n in range(rivals)],
                ),
                ("tests", pair[1], self._for_tests(pair[1], self.tests)),
            )
            for number, prompt in enumerate(prompts)
        ]
        replies = self.ask(
            {label: prompt for _, _, label, prompt in orders}, "rivals and their tests"
        )
        state_folder(self._root)
        for pool in contexts:
            shutil.rmtree(pool.folder, ignore_errors=True)
        note, known = f"Written by {self.options.name} for aces check.", set[str]()
        for (pool, context, _, _), reply in zip(orders, replies, strict=True):
            try:
                if reply and context is contexts[pool][0]:
                    add_candidate(pool, read_candidate(reply, context), note, "rival")
                elif reply:
                    add_new_tests(pool, context, reply, note, known, "spec")
            except Unusable:
                continue

    def close(self) -> None:
        if self._requester:
            self._backend.close()
            saved = (
                f", and {self._requester.reused:,} in an earlier run"
                if self._requester.reused
                else ""
            )
            self._notes.append(f"{self.options.name} used {self._requester.spent:,} tokens{saved}.")

    def _open(self) -> Requester:
        if not self._requester:
            self._backend = models.open_backend(self.options)
            self._requester = Requester(self._root, self._backend, self.options, self._progress)
        return self._requester

    def _for_tests(self, context: Context, tests: int) -> list[str]:
        requests = -(-tests // _TESTS_PER_REQUEST)
        sizes = (len(range(number, tests, requests)) for number in range(requests))
        return [tests_prompt(self.templates, context, n, size) for n, size in enumerate(sizes)]

    def _prompt(self, wish: Wish) -> str:
        target, source = wish.target, Source.read(self._root, wish.target.path)
        nodes = source.definitions(target.parts) if target.qualname else []
        code = (
            "\n".join(source.indent(node) + source.text_of(node) for node in nodes) or source.text
        )
        module = module_name(self._root, target.path)
        return self.templates.render(
            "witness",
            name=target.qualname or target.path,
            path=target.path,
            code=fenced(code[: 2 * _LONGEST]),
            edits="\n\n".join(
                fenced(edit[:_LONGEST]).replace("python", "diff", 1) for edit in wish.edits
            ),
            example=wish.example
            and f"This test runs it, with what it uses:\n{fenced(wish.example[:_LONGEST])}",
            imports=f"from {module} import {target.parts[0]}"
            if target.qualname
            else f"import {module}",
        )
