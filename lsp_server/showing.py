"""Open a diff or a report in the editor, as a file that is kept with our state."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path

from lsprotocol import types

from lsp_server.server import Server
from pytest_aces.core.digests import digest
from pytest_aces.core.storage.state import write_state_bytes
from pytest_aces.core.target import STATE
from pytest_aces.reports.screen import Screen


async def show_file(server: Server, path: Path) -> None:
    if server.client.shows_documents:
        params = types.ShowDocumentParams(path.as_uri(), take_focus=True)
        await server.window_show_document_async(params)
    else:
        server.say(f"Open {path}")


async def show_lines(server: Server, root: Path, name: str, lines: Iterable[str]) -> None:
    # A folder for each content, since an editor may not reload a file that it has open.
    data = "".join(line + "\n" for line in lines).encode()
    file = root / STATE / "previews" / digest(data)[:8] / Path(name).name
    if not file.exists():
        write_state_bytes(root, file, data)
    await show_file(server, file)


def as_in_a_terminal(draw: Callable[[Screen, Path], None]) -> list[str]:
    """Return the lines that it draws. It gets a root that keeps paths relative to the project."""
    lines: list[str] = []
    draw(Screen(lambda text, **_: lines.append(text), lambda *_, **__: None), Path())
    return lines
