// A candidate beside the user's code, in VS Code's diff editor.

const path = require("node:path");
const vscode = require("vscode");

const SCHEME = "aces-preview";
const texts = new Map();
let count = 0;

function register() {
  return vscode.Disposable.from(
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: (uri) => texts.get(uri.toString()),
    }),
    vscode.workspace.onDidCloseTextDocument(({ uri }) => texts.delete(uri.toString())),
  );
}

/** `spliced` is the server's answer to aces.splice. */
async function show(file, candidate, spliced) {
  const [before, after] = [spliced.before, spliced.after].map((text) => {
    const uri = file.with({ scheme: SCHEME, query: String(count++) });
    texts.set(uri.toString(), text);
    return uri;
  });
  const title = `${path.basename(file.fsPath)}: current ↔ ${candidate}`;
  await vscode.commands.executeCommand("vscode.diff", before, after, title);
}

module.exports = { register, show };
