"""VS Code with our extension: code-server on the loopback interface, driven in Chromium."""

import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

from lsp_editor import ENV
from playwright.sync_api import expect, sync_playwright

EXTENSION = Path(__file__).parents[2] / "editors" / "vscode"
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
SERVER = shutil.which("code-server")
IS_INSTALLED = CHROMIUM and SERVER and (EXTENSION / "node_modules").exists()
WIDTH, PATIENCE = 1100, 180_000
#: Most of these only save processor time.
SETTINGS = {
    "aces.python": sys.executable,
    "chat.disableAIFeatures": True,
    "editor.cursorBlinking": "solid",
    "editor.quickSuggestions": {"other": "off"},
    "editor.minimap.enabled": False,
    "extensions.autoCheckUpdates": False,
    "files.autoSave": "off",
    "git.enabled": False,
    "remote.autoForwardPorts": False,
    "workbench.reduceMotion": "on",
    "workbench.secondarySideBar.defaultVisibility": "hidden",
    "workbench.statusBar.visible": False,
    "workbench.startupEditor": "none",
}

#: A toast goes after some seconds, so on a slow machine a look at the page could miss it.
NOTING_ERRORS = """() => {
  window.errors = new Set();
  new MutationObserver(() => {
    for (const icon of document.querySelectorAll(".notification-toast .codicon-error"))
      errors.add(icon.parentNode.querySelector(".notification-list-item-message").textContent);
  }).observe(document.querySelector(".monaco-workbench"), { childList: true, subtree: true });
}"""


@contextlib.contextmanager
def workbench(home, project, settings):
    """Build the extension, install it, and open the project."""
    # code-server needs the Node.js that was installed with it.
    path = os.pathsep.join([os.path.dirname(SERVER), ENV["PATH"]])
    env = {**ENV, "EXTENSIONS_GALLERY": "{}", "PATH": path}
    env |= {f"XDG_{kind}_HOME": str(home) for kind in ("CONFIG", "DATA", "CACHE", "STATE")}
    for scope in ("User", "Machine"):
        (folder := home / "code-server" / scope).mkdir(parents=True)
        (folder / "settings.json").write_text(json.dumps(SETTINGS | settings))
    subprocess.run(["npm", "run", "vscode:prepublish"], cwd=EXTENSION, check=True)
    shutil.copytree(EXTENSION / "dist", home / "extensions/aces/dist")
    shutil.copy(EXTENSION / "package.json", home / "extensions/aces")

    words = [
        SERVER,
        f"--extensions-dir={home}/extensions",
        "--bind-addr=127.0.0.1:0",
        "--auth=none",
    ]
    words += (f"--disable-{what}" for what in ("telemetry", "update-check", "workspace-trust"))
    with (
        subprocess.Popen(
            words, env=env, stdout=subprocess.PIPE, text=True, start_new_session=True
        ) as server,
        sync_playwright() as playwright,
    ):
        try:
            lines = (re.search(r"http://127\.0\.0\.1:\d+", line) for line in server.stdout)
            address = next(filter(None, lines))[0]
            only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
            browser = playwright.chromium.launch(
                executable_path=CHROMIUM, args=[only_loopback, "--disable-gpu"]
            )
            page = browser.new_page(viewport={"width": WIDTH, "height": 720})
            page.set_default_timeout(PATIENCE)
            page.goto(f"{address}/?folder={project}")
            try:
                yield Workbench(page, home)
            finally:
                page.screenshot(path=home / "last.png")
                browser.close()
        finally:
            os.killpg(server.pid, signal.SIGKILL)


class Workbench:
    def __init__(self, page, home):
        self.page, self._home = page, home
        self.lenses = page.locator(".codelens-decoration a:visible")
        self.toasts = page.locator(".notification-toast:visible")
        self.text = page.locator(".editor-instance .view-lines")
        self.problems = page.locator(".markers-panel .marker-message-details-container")
        self.menu = page.locator(".action-widget .monaco-list-row.action")
        self._input = page.locator(".quick-input-box input")
        page.locator(".explorer-item").first.wait_for()
        page.evaluate(NOTING_ERRORS)

    def errors(self):
        """Every error that has been shown."""
        return self.page.evaluate("[...errors]")

    def has(self, locator, *texts):
        """Wait until it has just these, in order. Each is a regular expression."""
        expect(locator).to_have_text([re.compile(text, re.S) for text in texts], timeout=PATIENCE)

    def look(self, name):
        """Leave a screenshot in the test's temporary folder."""
        self.page.screenshot(path=self._home / f"{name}.png")

    def _pick(self, typed, title):
        self.page.keyboard.press("F1")
        self._input.fill(typed)
        self.page.locator(".quick-input-list .focused", has_text=title).wait_for()
        self._input.press("Enter")

    def command(self, title):
        self._pick(f">{title}", title)

    def open(self, name):
        self._pick(name, name)
        self.page.locator(".tab.active", has_text=name).wait_for()

    def answer(self, question, text):
        self.page.locator(".quick-input-message", has_text=question).wait_for()
        self._input.fill(text)
        self._input.press("Enter")

    def go_to(self, text):
        """Put the cursor at the end of the line that has this text."""
        self.text.locator(".view-line", has_text=text).click()
        self.page.keyboard.press("End")

    def quick_fixes(self, text):
        self.go_to(text)
        self.page.keyboard.press("Home")
        # VS Code drops the request if its own, for the light bulb, comes just after it.
        refusal = self.page.locator(".monaco-editor-overlaymessage:visible")
        for _ in range(20):
            self.page.keyboard.press("Control+.")
            self.menu.or_(refusal).first.wait_for()
            if self.menu.count():
                return
            self.page.keyboard.press("Escape")
            self.has(refusal)
        raise AssertionError("There are no quick fixes.")

    def choose(self, title):
        """Choose from the quick fixes. Their menu ignores a mouse that has not moved."""
        self.menu.filter(has_text=title).hover(force=True)
        self.menu.filter(has_text=title).click()

    def toast(self, text, severity):
        """Wait for it, see that none of it is cut off, and return it."""
        toast = self.toasts.filter(has_text=re.compile(text))
        toast.locator(f".codicon-{severity}").wait_for()
        message = toast.locator(".notification-list-item-message")
        assert message.evaluate("node => node.scrollWidth <= node.clientWidth")
        return toast

    def clear_toasts(self):
        self.command("Clear All Notifications")
