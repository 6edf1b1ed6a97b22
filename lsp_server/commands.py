"""The names of the server's commands. The first two arguments are a file's URI and a function."""

from __future__ import annotations

from lsprotocol import types

from lsp_server.text import label

JUDGE, GENERATE, EVOLVE, STOP = "aces.judge", "aces.generate", "aces.evolve", "aces.stop"
#: These take a candidate's name as well.
APPLY, PREVIEW, SPLICE = "aces.apply", "aces.preview", "aces.splice"
#: These take a test's id as well.
ACCEPT, REJECT, WITHDRAW = "aces.accept", "aces.reject", "aces.withdraw"
#: These are about the file's project, and take no function.
CHECK, REPEAT, SHOW_RANKING = "aces.check", "aces.repeat", "aces.showRanking"
#: This takes the key of a finding that is shown in the file.
ACCEPT_FINDING = "aces.acceptFinding"
#: These show the file. The second takes its text, and makes it first.
OPEN, CREATE = "aces.open", "aces.create"
#: This takes the patches, as they would be typed in a shell.
COMPARE = "aces.compare"
#: These take a patch's name.
APPLY_PATCH, APPLY_PATCH_WITH_TESTS = "aces.applyPatch", "aces.applyPatchWithTests"
PREVIEW_PATCH = "aces.previewPatch"


def command(title: str, name: str, *arguments: str) -> types.Command:
    return types.Command(title=label(title), command=name, arguments=list(arguments))
