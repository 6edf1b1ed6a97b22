"""From pytest's command line to our settings, and to the run that workers reproduce."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterator, Sequence

import pytest

from pytest_aces.check import terms
from pytest_aces.core.errors import AcesError
from pytest_aces.core.settings import Settings, read_settings
from pytest_aces.execution.invocation import Invocation

#: ``sys.path`` and the environment before any conftest changed them.
Beginning = tuple[list[str], dict[str, str]]

_SWITCHES = (
    "--aces",
    "--aces-no-cache",
    "--aces-quiet",
    "--aces-trust-change",
    "--aces-update-baseline",
)


@contextlib.contextmanager
def as_usage_error() -> Iterator[None]:
    from pytest_aces.core.wording import printable

    try:
        yield
    except AcesError as error:
        raise pytest.UsageError(printable(str(error))) from None


def settings_of(config: pytest.Config) -> Settings:
    def path(typed: str | None) -> str | None:
        # A flag's path starts from where it was typed, and a setting's from the rootdir.
        return typed and str(config.invocation_params.dir / os.path.expanduser(typed))

    # Only the command line can ask for a model, and no file of the project's.
    typed = (os.fspath(word).partition("=") for word in config.invocation_params.args)
    option, model = config.option, [value for flag, _, value in typed if flag == "--aces-model"]
    if option.aces_patch and option.aces_since:
        raise AcesError("--aces-patch and --aces-since are different questions. Ask one at a time.")
    return read_settings(config.rootpath).overridden(
        model_flags=next(iter(model), None),
        target=option.aces_target,
        method=option.aces_method,
        patch=option.aces_patch,
        generated=option.aces_generated,
        since=option.aces_since,
        mutate=option.aces_mutate,
        budget=option.aces_budget,
        json=path(option.aces_json),
        html=path(option.aces_html),
        sarif=path(option.aces_sarif),
        gitlab=path(option.aces_gitlab),
        markdown=path(option.aces_markdown),
        baseline=path(option.aces_baseline),
        fail_on=option.aces_fail_on,
        timeout=option.aces_timeout,
        workers=option.aces_workers,
        cache=False if option.aces_no_cache else None,
        scheduler=option.aces_scheduler,
    )


def terms_of(config: pytest.Config) -> tuple[Settings, list[str], bool]:
    """Return the settings, what of the change's was ignored, and whether to update the baseline."""
    settings, wants_update = settings_of(config), config.option.aces_update_baseline
    typed = terms.typed_flags(list(map(os.fspath, config.invocation_params.args)))
    if not (settings.since or "since" in typed):
        return settings, [], wants_update
    if "baseline" in typed:
        typed["baseline"] = str(
            config.invocation_params.dir / os.path.expanduser(typed["baseline"])
        )
    is_gate = any(str(arg).startswith("--aces-status=") for arg in config.invocation_params.args)
    settings, ignored = terms.settled(config.rootpath, settings, typed, is_gate=is_gate)
    return settings, ignored, "update_baseline" in typed


def invocation_of(config: pytest.Config, beginning: Beginning) -> Invocation:
    sys_path, environ = beginning
    cwd = config.invocation_params.dir
    args = list(_without_ours(list(map(os.fspath, config.invocation_params.args))))
    paths = [str(cwd / entry) for entry in sys_path]
    is_partial = config.args_source == pytest.Config.ArgsSource.ARGS or any(
        config.getoption(name, None) for name in ("keyword", "markexpr", "deselect", "ignore", "lf")
    )
    return Invocation(config.rootpath, cwd, args, paths, environ, is_partial=is_partial)


def _without_ours(args: Sequence[str]) -> Iterator[str]:
    """Yield the arguments without ours and without verbosity, which should not empty the cache."""
    words = iter(args)
    for word in words:
        if re.fullmatch(r"--aces(-[a-z-]+)?", word):
            if word not in _SWITCHES:
                next(words, None)
        elif not re.fullmatch(r"--aces-[a-z-]+=.*|-[qv]+|--verbose|--quiet", word, re.DOTALL):
            yield word
