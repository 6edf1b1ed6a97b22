"""The flags that every command with a model has, and the back end that they choose."""

from __future__ import annotations

import argparse
import json
import os

from pytest_aces import hookspecs
from pytest_aces.core.errors import AcesError
from pytest_aces.core.settings import Settings
from pytest_aces.generation.backend import COMMAND, LOCAL, Backend, ModelOptions, public_url
from pytest_aces.generation.command import CommandBackend
from pytest_aces.pool.hooks import installed_plugins

#: Apache-licensed, not gated, and at 5 GB within reach of a laptop. The benchmarks measure it.
DEFAULT_MODEL = f"{LOCAL}ibm-granite/granite-3.3-2b-instruct"

#: A batch takes little longer than one sample, but it lasts as long as its longest reply.
_EMBEDDED_DEFAULTS = {"concurrency": 8, "reply_tokens": 1024}
_NUMBERS = "max_tokens reply_tokens temperature seed concurrency request_timeout".split()


def add_model_arguments(parser: argparse.ArgumentParser, *, writes: bool = True) -> None:
    """Add the flags for a model. ``writes`` is false where it only answers, and has no default."""
    add = parser.add_argument_group("model").add_argument
    add(
        "--model",
        metavar="NAME",
        help=f"a server's model, {COMMAND}CMD to run a program such as your coding agent, or "
        f"{LOCAL}NAME to run a model here" + (f" (default: {DEFAULT_MODEL})" if writes else ""),
    )
    add("--base-url", metavar="URL", help="an OpenAI-compatible server (default: $OPENAI_BASE_URL)")
    if writes:
        add("--candidates", type=int, metavar="N", help="candidates to ask for, for each target")
        add("--tests", type=int, metavar="N", help="tests to ask for, for each target")
    add("--max-tokens", type=int, metavar="N", help="the whole run's budget, prompts included")
    add("--reply-tokens", type=int, metavar="N", help="the most that one reply may take")
    add("--concurrency", type=int, metavar="N", help="requests at once")
    add("--temperature", type=float, metavar="T", help="default: the server's own")
    add("--seed", type=int, metavar="N", help="for runs that can be repeated")
    add("--reasoning-effort", metavar="LEVEL", help="for a server, such as low or high")
    add(
        "--request-field",
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help="one more field for each request to a server; the value is JSON or text",
    )
    add("--spec", metavar="TEXT|FILE", help="what the target should do, beyond its docstring")


def with_flags(args: argparse.Namespace, settings: Settings) -> Settings:
    """Return the settings, with the numbers that ``add_model_arguments`` lets a flag override."""
    names = ("candidates", "tests", *_NUMBERS)
    return settings.overridden(**{name: getattr(args, name, None) for name in names})


def choose_model(args: argparse.Namespace, settings: Settings) -> ModelOptions:
    """Choose by a flag, then a variable, then a setting. A key alone chooses nothing."""
    own_url = args.base_url or os.environ.get("OPENAI_BASE_URL")
    model, base_url = args.model or settings.model, own_url or settings.base_url
    if not args.model and (model or "").startswith(COMMAND):
        raise AcesError(
            "pyproject.toml names a command as the model, but a repository's settings may not run "
            "a program. If you have read it and trust it, pass it with --model."
        )
    if base_url and not model:
        raise AcesError(
            f"Which model of {public_url(base_url)}? Pass --model=NAME, "
            f"or --model={DEFAULT_MODEL} to use no server."
        )
    model = model or DEFAULT_MODEL
    is_on_server = not model.startswith((LOCAL, COMMAND))
    if not is_on_server and (args.base_url or args.reasoning_effort or args.request_field):
        raise AcesError(
            "--base-url, --reasoning-effort and --request-field are for a model on a server, and "
            f"{ModelOptions(model).name} is none. Name the server's model with --model."
        )
    from_repository = {
        "model": not args.model and settings.model,
        "base-url": not own_url and settings.base_url,
    }
    is_embedded = model.startswith(LOCAL)
    merged = with_flags(args, settings)
    numbers = {name: value for name in _NUMBERS if (value := getattr(merged, name)) is not None}
    return ModelOptions(
        model,
        base_url if is_on_server else None,
        frozenset(name for name, value in from_repository.items() if value),
        request_fields=_request_fields(args, settings) if is_on_server else {},
        **(_EMBEDDED_DEFAULTS | numbers if is_embedded else numbers),
    )


def _request_fields(args: argparse.Namespace, settings: Settings) -> dict[str, object]:
    effort = args.reasoning_effort or settings.reasoning_effort
    fields: dict[str, object] = {"reasoning_effort": effort} if effort else {}
    for typed in args.request_field:
        key, equals, value = typed.partition("=")
        if not (key and equals):
            raise AcesError(f"--request-field takes KEY=VALUE, such as top_p=0.9, not {typed!r}.")
        if key in ("model", "messages", "stream"):
            raise AcesError(f"--request-field cannot set {key}.")
        try:
            fields[key] = json.loads(value)
        except (ValueError, RecursionError):
            fields[key] = value
    return fields


def open_backend(options: ModelOptions) -> Backend:
    """Open the back end, which the caller closes."""
    manager = installed_plugins()
    if not manager.hook.pytest_aces_backend.has_spec():
        # Outside a session, nothing calls pytest_addhooks.
        manager.add_hookspecs(hookspecs)
    backend: Backend = manager.hook.pytest_aces_backend(options=options)
    return backend


def built_in_backend(options: ModelOptions) -> Backend:
    """Give our own answer to the hook. Two back ends need an extra, so they are imported late."""
    if options.model.startswith(COMMAND):
        return CommandBackend(options)
    if options.model.startswith(LOCAL):
        from pytest_aces.generation.embedded import EmbeddedBackend

        return EmbeddedBackend(options)
    from pytest_aces.generation.server import ServerBackend

    return ServerBackend(options)
