// Which Python belongs to a project.

const fs = require("node:fs");
const os = require("node:os");
const path = require("node:path");
const { promisify } = require("node:util");
const execFile = promisify(require("node:child_process").execFile);
const vscode = require("vscode");

const IS_WINDOWS = process.platform === "win32";
const IN_ENVIRONMENT = IS_WINDOWS ? "Scripts/python.exe" : "bin/python";

/** The one that the user chose, in our setting or in the Python extension. */
async function chosenFor(uri) {
  const folder = vscode.workspace.getWorkspaceFolder(uri)?.uri.fsPath ?? uri.fsPath;
  const setting = vscode.workspace.getConfiguration("aces", uri).get("python");
  if (setting) {
    const named = setting.replace("${workspaceFolder}", folder).replace(/^~(?=[\\/])/, os.homedir());
    return path.basename(named) === named ? named : path.resolve(folder, named);
  }
  const environments = (await vscode.extensions.getExtension("ms-python.python")?.activate())?.environments;
  const active = await environments?.resolveEnvironment(environments.getActiveEnvironmentPath(uri));
  return active?.executable.uri?.fsPath;
}

/** Those that may have the server, the likeliest first. One server attends to every folder. */
async function interpreters() {
  const found = [];
  for (const { uri } of vscode.workspace.workspaceFolders ?? []) {
    const own = [".venv", "venv"].map((name) => path.join(uri.fsPath, name, IN_ENVIRONMENT));
    found.push(await chosenFor(uri), ...own.filter((python) => fs.existsSync(python)));
  }
  return [...new Set([...found, IS_WINDOWS ? "python" : "python3"].filter(Boolean))];
}

async function hasServer(python, cwd) {
  return execFile(python, ["-c", "import lsp_server, pygls"], { cwd }).then(() => true, () => false);
}

module.exports = { chosenFor, interpreters, hasServer };
