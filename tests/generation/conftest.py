import contextlib
import os
import textwrap

import pytest
from loopback import LoopbackServer

from pytest_aces.core.target import Target
from pytest_aces.generation.context import Context
from pytest_aces.pool import Pool

CLAMP = '''\
def clamp(x: int, lo: int = 0, hi: int = 9) -> int:
    """Limit x to the range from lo to hi."""
    return min(x, hi)  # the bug
'''


@pytest.fixture(autouse=True)
def no_openai_variables(monkeypatch):
    """The developer's own key and server take no part."""
    for name in list(os.environ):
        if name.startswith("OPENAI_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("no_proxy", ",".join(["127.0.0.1", os.environ.get("no_proxy", "")]))


@pytest.fixture
def serve():
    """Start a server that gives these answers in turn, and the last one from then on."""
    with contextlib.ExitStack() as stack:

        def start(*answers):
            script = list(answers)

            def answer(call):
                step = script.pop(0) if len(script) > 1 else script[0]
                return step(call) if callable(step) else step

            return stack.enter_context(LoopbackServer(answer))

        yield start


@pytest.fixture
def context_of(tmp_path):
    def build(source=CLAMP, name="clamp", path="limits.py", **options):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        data = source if isinstance(source, bytes) else textwrap.dedent(source).encode()
        (tmp_path / path).write_bytes(data)
        return Context(Pool(tmp_path, Target(path, name)), **options)

    return build


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, with ``limits.py::clamp`` in it."""
    (tmp_path / "limits.py").write_text(CLAMP)
    (tmp_path / "pyproject.toml").write_text('[tool.pytest.ini_options]\npythonpath = ["."]\n')
    monkeypatch.chdir(tmp_path)
    return tmp_path
