"""Ask CrossHair and selfsame whether the fixes that ``run.py hidden`` has checked change behaviour.

    python benchmarks/history/rivals.py CLONE OUT PACKAGE [-- PYTEST ARGS]

Install ``crosshair-tool`` and ``selfsame`` beside the project. CrossHair's ``diffbehavior`` gets
each edited function and a copy of its old file, for ten seconds. selfsame gets the old tests.
"""

import json
import subprocess
import sys
from pathlib import Path

from run import Clone

from pytest_aces.core.source import changes
from pytest_aces.core.source.modules import module_name

SECONDS, MOST_FUNCTIONS = 10, 3


def output_of(clone, *words):
    try:
        done = subprocess.run(words, cwd=clone.root, capture_output=True, text=True, timeout=180)
    except subprocess.TimeoutExpired:
        return ""
    return done.stdout


def crosshair_differs(clone, code):
    pairs = []
    for name in code:
        path, old = clone.root / name, "\n".join(clone.git("show", f"HEAD:{name}"))
        before, after = changes.parse(old.encode(), name), changes.parse(path.read_bytes(), name)
        (copy := path.with_name(f"old_{path.name}")).write_text(old)
        modules = [module_name(clone.root, str(p.relative_to(clone.root))) for p in (copy, path)]
        edited = (f for f in changes.new_or_changed(after, before) if f in before.functions)
        pairs += [[f"{module}.{function}" for module in modules] for function in edited]
    words = [
        sys.executable,
        "-m",
        "crosshair",
        "diffbehavior",
        f"--per_condition_timeout={SECONDS}",
    ]
    return any("Given:" in output_of(clone, *words, *pair) for pair in pairs[:MOST_FUNCTIONS])


def selfsame_differs(clone, package):
    words = [Path(sys.executable).with_name("selfsame"), "verify", "--base=HEAD", "--changed-only"]
    tests = [sys.executable, "-m", "pytest", "-q", *clone.args]
    return "DIVERGENCE" in output_of(clone, *words, f"--modules={package}", "--", *tests)


def main():
    root, out, package, *rest = sys.argv[1:]
    clone = Clone(Path(root).resolve(), rest[1:])
    for path in sorted(Path(out).glob("*-hidden.report")):
        commit = path.stem.partition("-")[0]
        clone.reset(f"{commit}^")
        clone.git("restore", f"--source={commit}", "--", *(code := clone.code_files(commit)))
        ours = any(f["kind"] == "changed" for f in json.loads(path.read_text())["findings"])
        selfsame = selfsame_differs(clone, package)
        print(commit, f"{ours=} {selfsame=} crosshair={crosshair_differs(clone, code)}", flush=True)


if __name__ == "__main__":
    main()
