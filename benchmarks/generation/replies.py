"""How many raw replies that hold a complete function give it up to the reader.

    python benchmarks/generation/replies.py REPLIES.jsonl

Each line has the reply's ``text``, and its ``kind``: "implementation" or "tests". What a reply
holds is decided here, without the reader: a ``def`` whose indented block compiles by itself.
"""

import ast
import json
import re
import sys
import tempfile
import textwrap
import warnings
from collections import Counter
from pathlib import Path

from pytest_aces.core.target import Target
from pytest_aces.generation.backend import Reply
from pytest_aces.generation.candidates import read_candidate
from pytest_aces.generation.context import Context
from pytest_aces.generation.salvage import Unusable, salvage
from pytest_aces.generation.suites import read_tests
from pytest_aces.pool import Pool

DEFINITION = re.compile(r"^( *)(?:async )?def \w+\(.*\n(?:(?:\1[ \t)].*|[ \t]*)(?:\n|$))*", re.M)


def functions_in(text):
    for match in DEFINITION.finditer(text.replace("\r\n", "\n") + "\n"):
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                yield ast.parse(textwrap.dedent(match[0])).body[0]
        except SyntaxError:
            continue


def context_for(folder, name, parameters):
    (folder / "module.py").write_text(f'def {name}({parameters}):\n    """A stub."""\n')
    return Context(Pool(folder, Target("module.py", name)))


def gives_candidate(record, reply, folder):
    """None if it holds none."""
    name = record.get("entry_point") or re.findall(r"def (\w+)", record["prompt"])[0]
    held = [function for function in functions_in(reply.text) if function.name == name]
    context = context_for(folder, name, ast.unparse(held[-1].args) if held else "")
    try:
        read_candidate(reply, context)
    except Unusable:
        return False if held else None
    return True if held else None


def gives_tests(record, reply, folder):
    """Their projects are not at hand, so this stops before the tests are tied to a target."""
    read_tests(reply, context_for(folder, "target", ""))
    held = {f.name for f in functions_in(reply.text) if f.name.startswith("test")}
    nodes = (node for found in salvage(reply).statements for node in ast.walk(found.node))
    return held <= {getattr(node, "name", "") for node in nodes} if held else None


def main(path):
    counts = Counter()
    with tempfile.TemporaryDirectory() as folder:
        for number, line in enumerate(path.read_text("utf-8").splitlines(), 1):
            record = json.loads(line)
            reply = Reply(record["text"], is_cut=record.get("finish_reason") == "length")
            gives = gives_tests if record["kind"] == "tests" else gives_candidate
            counts[record["kind"], outcome := gives(record, reply, Path(folder))] += 1
            if outcome is False:
                print(f"Line {number} keeps a function.")
    for kind in sorted({kind for kind, _ in counts}):
        given, kept = counts[kind, True], counts[kind, False]
        print(f"{kind}: {given} of {given + kept} give it up; {counts[kind, None]} more hold none")


if __name__ == "__main__":
    main(Path(sys.argv[1])) if len(sys.argv) == 2 else sys.exit(__doc__)
