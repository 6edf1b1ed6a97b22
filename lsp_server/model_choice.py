"""Before a command that needs a model: is one set, and may it be downloaded?"""

from __future__ import annotations

import contextlib
from pathlib import Path

from lsprotocol import types

from lsp_server import runs
from lsp_server.server import Server
from lsp_server.showing import show_file
from pytest_aces.core.settings import read_settings
from pytest_aces.generation.backend import LOCAL
from pytest_aces.operations import child

_NO_MODEL = (
    "No model is set. Set aces.model to command:CMD for your coding agent, to a model on the "
    "server at aces.baseUrl, or to local:NAME."
)
_WOULD_DOWNLOAD = 3
_ASKING = (
    "import sys; from pytest_aces.generation.downloads import needs_download; "
    f"sys.exit({_WOULD_DOWNLOAD} * needs_download(sys.argv[1]))"
)


async def start(server: Server, name: str, path: Path, qualname: str) -> None:
    """Choose the model, and only then start the command, since a question may stay open
    for ever.
    """
    if runs.is_running(server, name, root := server.files.root_of(path), qualname):
        return
    settings = await runs.settings_of(server, root)
    if not (model := settings.model or read_settings(root).model):
        return await _offer_the_setting(server, root)
    if model.startswith(LOCAL):
        model, status = model.removeprefix(LOCAL), 0
        with contextlib.suppress(OSError, ValueError):  # The command itself explains these.
            words = [settings.interpreter(root), "-c", _ASKING, model]
            status = await child.run(words, root, lambda line: None)
        question = f"{model} must first be downloaded from Hugging Face, which can take gigabytes."
        if status == _WOULD_DOWNLOAD and not await server.ask(question, ["Download it"]):
            return
    runs.start(server, name, path, qualname)


async def _offer_the_setting(server: Server, root: Path) -> None:
    pyproject = root / "pyproject.toml"
    if server.client.is_our_extension:
        if await server.ask(_NO_MODEL, ["Open the setting"]):
            server.protocol.notify("aces/openSetting", {"name": "aces.model"})
    elif server.client.shows_documents and pyproject.exists():
        message = f"{_NO_MODEL} The last two may also be the model under [tool.aces]."
        if await server.ask(message, ["Open pyproject.toml"]):
            await show_file(server, pyproject)
    else:
        server.say(_NO_MODEL, types.MessageType.Warning)
