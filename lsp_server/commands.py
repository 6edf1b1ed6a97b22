"""The names of the server's commands. The first two arguments are a file's URI and a function."""

from __future__ import annotations

from lsprotocol import types

from lsp_server.text import label

JUDGE, GENERATE, EVOLVE, STOP = "aces.judge", "aces.generate", "aces.evolve", "aces.stop"
#: These take a candidate's name as well.
APPLY, PREVIEW, SPLICE = "aces.apply", "aces.preview", "aces.splice"
#: These take a test's id as well.
ACCEPT, REJECT = "aces.accept", "aces.reject"


def command(title: str, name: str, *arguments: str) -> types.Command:
    return types.Command(title=label(title), command=name, arguments=list(arguments))
