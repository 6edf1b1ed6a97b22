"""How long the language server takes to answer, over real stdio, with many judged targets.

python benchmarks/lsp/run.py [--targets=200] [--files=4]
"""

import argparse
import asyncio
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[2] / "tests" / "lsp"))

from lsp_editor import Editor, until
from pytest_lsp import client_capabilities

REQUESTS = 200
FUNCTION = '''
def f{n}(items):
    """The sum of the items, plus {n}."""
    total = {n}
    for item in items{bug}:
        total += item
    return total

'''
#: Keeps a command, and a processor, busy for as long as the file ``busy`` exists.
BUSY = "import os\ndef test_busy():\n    while os.path.exists('busy'): pass\n"


def make_project(root, targets, files):
    texts = {"pytest.ini": "[pytest]\npythonpath = .\n", "test_busy.py": BUSY}
    for n in range(targets):
        module, pool = f"m{n % files}", f".aces/m{n % files}/f{n}"
        texts[f"{module}.py"] = texts.get(f"{module}.py", "") + FUNCTION.format(n=n, bug="[1:]")
        texts[f"{pool}/candidates/loop.py"] = FUNCTION.format(n=n, bug="")
        texts[f"{pool}/candidates/short.py"] = f"def f{n}(items):\n    return sum(items, {n})\n"
        checks = (f"def test_{k}():\n    assert f{n}([{k}, 1]) == {n + k + 1}\n" for k in range(10))
        texts[f"{pool}/tests/test_it.py"] = f"from {module} import f{n}\n" + "".join(checks)
    for name, text in texts.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    command = [sys.executable, "-m", "pytest", "--aces"]
    subprocess.run(command, cwd=root, check=True, capture_output=True)


async def measure(buffers, targets, *, typing):
    """The 95th percentile in milliseconds, for hovers and for code actions."""
    generator, figures = random.Random(0), []
    for request, expected in (("hover", "loop"), ("actions", "Apply loop")):
        times = []
        for _ in range(REQUESTS):
            n = generator.randrange(targets)
            buffer = buffers[n % len(buffers)]
            if typing:
                buffer.set("#\n" + buffer.text)
            started = time.perf_counter()
            answer = await getattr(buffer, request)(f"f{n}(")
            times.append(1000 * (time.perf_counter() - started))
            assert expected in str(answer), answer
        figures.append(f"{statistics.quantiles(times, n=20)[-1]:.1f}")
    return " | ".join(figures)


async def run(root, options):
    editor = await Editor.start(client_capabilities("neovim@v0.11.0"), [root])
    buffers = [editor.open(root / f"m{n}.py") for n in range(options.files)]
    await until(lambda: editor.client.diagnostics.get(buffers[0].uri))
    print("| 95th percentile, ms | Hover | Code actions |\n| --- | --- | --- |")
    print(f"| Idle | {await measure(buffers, options.targets, typing=False)} |")
    print(f"| Right after an edit | {await measure(buffers, options.targets, typing=True)} |")
    (root / "busy").touch()
    await editor.execute("aces.judge", buffers[0].uri, "f0")
    await asyncio.sleep(2)
    print(f"| While a command runs | {await measure(buffers, options.targets, typing=False)} |")
    assert "Stop aces" in await buffers[0].actions("f0(")
    (root / "busy").unlink()
    await editor.quit()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--targets", type=int, default=200)
    parser.add_argument("--files", type=int, default=4)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder).resolve()
        make_project(root, options.targets, options.files)
        asyncio.run(run(root, options))


if __name__ == "__main__":
    main()
