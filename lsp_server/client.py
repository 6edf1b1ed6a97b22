"""What the editor at the other end can do."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from lsprotocol import types

from lsp_server.document import Document


@dataclass(frozen=True)
class Abilities:
    resolves_edits: bool
    checks_versions: bool
    reads_markdown: bool
    refreshes_lenses: bool
    shows_documents: bool
    shows_progress: bool
    has_settings: bool
    #: Our extension for VS Code says so. The protocol can neither open a setting nor ask for text.
    is_our_extension: bool

    @classmethod
    def of(cls, capabilities: types.ClientCapabilities) -> Abilities:
        def get(name: str) -> Any:
            found: Any = capabilities
            for step in name.split("."):
                found = getattr(found, step, None)
            return found or ()

        return cls(
            resolves_edits=bool(get("text_document.code_action.data_support"))
            and "edit" in get("text_document.code_action.resolve_support.properties"),
            checks_versions=bool(get("workspace.workspace_edit.document_changes")),
            reads_markdown="markdown" in get("text_document.hover.content_format"),
            refreshes_lenses=bool(get("workspace.code_lens.refresh_support")),
            shows_documents=bool(get("window.show_document.support")),
            shows_progress=bool(get("window.work_done_progress")),
            has_settings=bool(get("workspace.configuration")),
            is_our_extension="acesExtension" in get("experimental"),
        )

    def edit(self, document: Document, edits: list[types.TextEdit]) -> types.WorkspaceEdit:
        """Ask for an edit as one undo step. An editor refuses it if the user has typed since."""
        if not self.checks_versions:
            return types.WorkspaceEdit(changes={document.uri: edits})
        version = types.OptionalVersionedTextDocumentIdentifier(document.uri, document.version)
        return types.WorkspaceEdit(document_changes=[types.TextDocumentEdit(version, edits)])
