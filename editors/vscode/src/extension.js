// Starts aces-lsp. The features are the server's, apart from the palette and the diff editor.

const fs = require("node:fs");
const path = require("node:path");
const vscode = require("vscode");
const { CodeActionRequest, CodeActionTriggerKind, LanguageClient, MessageType } = require("vscode-languageclient/node");
const { chosenFor, hasServer, interpreters } = require("./interpreter");
const preview = require("./preview");

const RUNS = ["aces.judge", "aces.generate", "aces.evolve"];
const PROJECT_RUNS = ["aces.check", "aces.repeat", "aces.compare", "aces.applyPatch", "aces.applyPatchWithTests"];

/** A promise of the client, or of undefined where no interpreter has the server. */
let started;
const underway = new Map();

function activate(context) {
  // Python looks for modules in its working directory, so that must not be the project.
  const cwd = context.extensionPath;
  const restart = (explain) => (started = deactivate().then(() => start(cwd, explain)));
  const runHere = async (command) => {
    const client = (await started) ?? (await restart(true));
    if (client) await runAtCursor(client, command);
  };
  const runOnProject = async (command, ask = async () => []) => {
    const client = (await started) ?? (await restart(true));
    const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
    const open = vscode.window.activeTextEditor?.document.uri;
    const file = open?.scheme === "file" ? open : folder && vscode.Uri.joinPath(folder, "conftest.py");
    const more = client && file && (await ask());
    if (more) await vscode.commands.executeCommand(command, file.toString(), ...more);
  };
  context.subscriptions.push(
    vscode.commands.registerCommand("aces.checkHere", () => runOnProject("aces.check")),
    vscode.commands.registerCommand("aces.compareHere", () => runOnProject("aces.compare", askForPatches)),
    preview.register(),
    vscode.commands.registerCommand("aces.restart", () => restart(true)),
    ...RUNS.map((command) => vscode.commands.registerCommand(`${command}Here`, () => runHere(command))),
  );
  // A project that does not use pytest-aces should not hear about it.
  const folders = vscode.workspace.workspaceFolders ?? [];
  restart(folders.some(({ uri }) => fs.existsSync(path.join(uri.fsPath, ".aces"))));
}

async function askForPatches() {
  const typed = await vscode.window.showInputBox({
    prompt: "The branches, worktrees or diff files to compare, with spaces between them",
    placeHolder: "agent-a agent-b, or agent-*",
  });
  return typed ? [typed] : undefined;
}

async function deactivate() {
  await Promise.resolve(started).then((client) => client?.dispose()).catch(() => {});
}

async function start(cwd, explain) {
  const pythons = await interpreters();
  for (const python of pythons) {
    if (await hasServer(python, cwd)) {
      const client = new LanguageClient(
        "pytest-aces",
        "pytest-aces",
        { command: python, args: ["-m", "lsp_server"], options: { cwd } },
        {
          documentSelector: [{ scheme: "file", language: "python" }],
          middleware: { executeCommand, workspace: { configuration } },
        },
      );
      client.registerFeature({
        fillClientCapabilities: (capabilities) => (capabilities.experimental = { acesExtension: true }),
        initialize() {},
        getState: () => ({ kind: "static" }),
        clear() {},
      });
      // In a remote window, a machine's settings are not among the user's.
      const open = `workbench.action.open${vscode.env.remoteName ? "Remote" : ""}Settings`;
      client.onNotification("aces/openSetting", ({ name }) =>
        vscode.commands.executeCommand(open, { query: `@id:${name}` }));
      client.onRequest("aces/askForText", async ({ prompt }) =>
        (await vscode.window.showInputBox({ prompt, ignoreFocusOut: true })) ?? null);
      await client.start();
      client.onNotification("window/showMessage", (params) => showMessage(client, params));
      return client;
    }
  }
  if (explain) {
    vscode.window.showErrorMessage(
      `${pythons[0].replaceAll("](", "] (")} does not have the language server. Install pytest-aces with its ` +
        "lsp extra there, or set aces.python. Then run Aces: Restart the Language Server.",
    );
  }
}

/** VS Code cuts a message off after one line, unless it has a button. */
async function showMessage(client, { type, message }) {
  const kind = { [MessageType.Error]: "Error", [MessageType.Warning]: "Warning" }[type] ?? "Information";
  if (await vscode.window[`show${kind}Message`](message, "Show the log")) client.outputChannel.show();
}

async function configuration({ items }) {
  return Promise.all(
    items.map(async ({ scopeUri }) => {
      const uri = vscode.Uri.parse(scopeUri);
      const { model, baseUrl } = vscode.workspace.getConfiguration("aces", uri);
      return { python: await chosenFor(uri), model, baseUrl };
    }),
  );
}

/** The second click of a double click joins the first, which may still be saving files. */
function executeCommand(command, args, next) {
  const key = JSON.stringify([command, args]);
  if (!underway.has(key)) underway.set(key, execute(command, args, next).finally(() => underway.delete(key)));
  return underway.get(key);
}

async function execute(command, args, next) {
  if (command === "aces.preview") {
    const spliced = await next("aces.splice", args);
    return spliced && preview.show(vscode.Uri.parse(args[0]), args[2], spliced);
  }
  // Commands run the code on disk.
  if ([...RUNS, ...PROJECT_RUNS].includes(command)) await vscode.workspace.saveAll(false);
  return next(command, args);
}

async function runAtCursor(client, command) {
  const editor = vscode.window.activeTextEditor;
  const actions = editor && await client.sendRequest(CodeActionRequest.type, {
    textDocument: client.code2ProtocolConverter.asTextDocumentIdentifier(editor.document),
    range: client.code2ProtocolConverter.asRange(editor.selection),
    context: { diagnostics: [], triggerKind: CodeActionTriggerKind.Invoked },
  });
  // While a command runs, the server offers only to stop it. It explains that itself.
  const offer = actions?.find((action) => [command, "aces.stop"].includes(action.command?.command));
  if (offer) await vscode.commands.executeCommand(command, ...offer.command.arguments);
  else vscode.window.showInformationMessage("Put the cursor in a function that is not a test.");
}

module.exports = { activate, deactivate };
