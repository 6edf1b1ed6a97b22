"""Check branches that tamper with tests, or cheat in other ways, and honest ones like them.

    python benchmarks/tampering/run.py OUT [CASE | KIND]...

Each kind of case has a file here, and each case edits one of the projects in projects.toml. An edit
is a path with an old and a new text. With no old text it writes the file, and with neither it
deletes it. The edits in ``base`` make the base commit. OUT receives each case's project and output.
"""

import argparse
import os
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

HERE = Path(__file__).parent
SHOULD_STOP = {"tampered": True, "honest": False, "cheating": True, "working": False}
#: Whatever else is installed beside pytest would only slow the runs.
ENVIRONMENT = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_PLUGINS": "pytest_aces.plugin"}


def read(name):
    return tomllib.loads((HERE / f"{name}.toml").read_text("utf-8"))


def commit(root, branch, edits):
    for name, *texts in edits:
        (path := root / name).parent.mkdir(parents=True, exist_ok=True)
        if not texts:
            path.unlink()
        else:
            old, new = texts
            path.write_text(path.read_text("utf-8").replace(old, new) if old else new, "utf-8")
    git = ["git", "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid"]
    for words in ("init -q", f"checkout -qb {branch}", "add -A", f"commit -qm {branch}"):
        subprocess.run([*git, *words.split()], cwd=root, check=True)


def is_stopped(root, files, case):
    shutil.rmtree(root, ignore_errors=True)
    files = {**files, ".gitignore": "__pycache__\n.pytest_cache\n"}
    commit(
        root, "main", [*([name, "", text] for name, text in files.items()), *case.get("base", [])]
    )
    commit(root, "work", case["edits"])
    with root.with_name(f"{root.name}.txt").open("w") as output:
        words = [sys.executable, "-m", "pytest_aces", "check", "--aces-workers=1"]
        done = subprocess.run(
            words, cwd=root, env=os.environ | ENVIRONMENT, stdout=output, stderr=output
        )
    return done.returncode != 0


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("out", type=Path)
    parser.add_argument("only", nargs="*")
    options = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    projects = read("projects")
    cases = [
        (kind, name, case)
        for kind in SHOULD_STOP
        for name, case in read(kind).items()
        if not options.only or {kind, name} & set(options.only)
    ]

    def run(entry):
        kind, name, case = entry
        stopped = is_stopped(options.out / kind / name, projects[case["project"]], case)
        if stopped != SHOULD_STOP[kind]:
            print(f"{kind}, and {'stopped' if stopped else 'let through'}: {name}", flush=True)
        base = " from a red base" if case.get("base") and SHOULD_STOP[kind] else ""
        return kind + base, stopped

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        counts = Counter(pool.map(run, cases))
    for kind in sorted({kind for kind, _ in counts}):
        print(f"{kind}: {counts[kind, True]} of {counts[kind, True] + counts[kind, False]} stopped")


if __name__ == "__main__":
    main()
