"""How well and how fast the audit finds empty tests.

    python benchmarks/audit/run.py cost
    python benchmarks/audit/run.py planted PACKAGE [-- PYTEST ARGS]

PACKAGE is an unpacked source distribution of humanize or toolz. Thirty empty tests are planted
among its own and removed afterwards, and every test is marked untrusted.
"""

import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

#: Ways to check nothing. CALL is a call of the package, and NAME is the function.
EMPTY = [
    "pass",
    "assert True",
    "assert 2 + 2 == 4",
    "CALL",
    "result = CALL",
    "print(CALL)",
    "CALL\nassert True",
    "CALL == 'expected'",
    "result = CALL\nassert result == result",
    "assert CALL == CALL",
    "assert CALL or True",
    "result = CALL\nassert result or not result",
    "assert len(str(CALL)) >= 0",
    "assert isinstance(CALL, object)",
    "result = CALL\nassert result is None or result is not None",
    "expected = CALL\nassert CALL == expected",
    "assert [CALL == 'wrong']",
    "assert (lambda: CALL == 'wrong')",
    "try:\n    assert CALL == 'wrong'\nexcept AssertionError:\n    pass",
    "try:\n    CALL\nexcept Exception:\n    pass",
    "with contextlib.suppress(Exception):\n    assert CALL == 'wrong'",
    "for case in []:\n    assert CALL == case",
    "return\nassert CALL == 'wrong'",
    "result = CALL\nif result == 'never':\n    assert False",
    "def check():\n    assert CALL == 'wrong'",
    "assert all(CALL == 'wrong' for _ in range(0))",
    "with mock.patch('NAME', return_value='x'):\n    assert CALL == 'x'",
    "fake = mock.Mock(return_value=3)\nassert fake() == 3",
    "assert callable(NAME)",
    "CALL\ndata = [1, 2]\nassert len(data) == 2",
]
CALLS = {
    "humanize": [
        "humanize.intcomma(12345)",
        "humanize.naturalsize(3000)",
        "humanize.ordinal(3)",
        "humanize.naturaldelta(90)",
    ],
    "toolz": [
        "toolz.frequencies('abca')",
        "toolz.merge({1: 2}, {3: 4})",
        "toolz.groupby(len, ['a', 'bb'])",
        "toolz.first([1, 2])",
    ],
}


def pytest(root, *args):
    command = [sys.executable, "-m", "pytest", "-q", *args]
    started = time.perf_counter()
    subprocess.run(command, cwd=root, stdout=subprocess.DEVNULL, check=False)
    return time.perf_counter() - started


def audit(root, *args):
    shutil.rmtree(root / ".aces", ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        seconds = pytest(root, "--aces", "--aces-generated=*", f"--aces-json={folder}/r", *args)
        report = json.loads(Path(folder, "r").read_text())
    return seconds, report, {t["id"]: t for target in report["targets"] for t in target["tests"]}


def planted(root, args):
    package = next(name for name in CALLS if root.name.startswith(name))
    text = f"import contextlib\nfrom unittest import mock\n\nimport {package}\n"
    for number, kind in enumerate(EMPTY):
        call = CALLS[package][number % len(CALLS[package])]
        body = kind.replace("CALL", call).replace("NAME", call.partition("(")[0])
        text += f"\n\ndef test_{number}():\n    " + body.replace("\n", "\n    ") + "\n"
    file = min(root.rglob("tests"), key=lambda path: len(path.parts)) / "test_planted.py"
    file.write_text(text)
    try:
        _, report, tests = audit(root, *args)
    finally:
        file.unlink()
    ours = f"{file.relative_to(root).as_posix()}::test_"
    own = {name: test for name, test in tests.items() if not name.startswith(ours)}
    missed = [
        k for n, k in enumerate(EMPTY) if tests.get(f"{ours}{n}", {}).get("verdict") != "vacuous"
    ]
    accused = [test for test in own.values() if test["verdict"] in ("vacuous", "flaky")]
    print(f"Found {len(EMPTY) - len(missed)} of {len(EMPTY)} planted tests. Missed: {missed}")
    print(f"Accused {len(accused)} of the maintainers' {len(own)} judged tests:")
    for test in accused:
        print(f"  {test['verdict']} {test['id']}: {test['reason']}")
    print(*report["notes"], *report["problems"], sep="\n")


def cost():
    """200 tests over 20 functions, a tenth of them empty."""
    with tempfile.TemporaryDirectory() as folder:
        root, functions, tests = Path(folder), "", "import m\n"
        for f in range(20):
            functions += f"def f{f}(n):\n    return n + {f} if n > 2 else n * {f}\n"
            for n in range(10):
                check = f"assert m.f{f}({n}) == {n + f if n > 2 else n * f}" if n else f"m.f{f}(0)"
                tests += f"def test_f{f}_{n}():\n    {check}\n"
        (root / "m.py").write_text(functions)
        (root / "test_m.py").write_text(tests)
        plain = statistics.median(pytest(root) for _ in range(5))
        seconds, report, judged = audit(root)
    found = sum(test["verdict"] == "vacuous" for test in judged.values())
    print(f"{len(judged)} tests of {len(report['targets'])} functions, {found} vacuous")
    print(f"plain {plain:.2f} s, audit {seconds:.2f} s: {seconds / plain:.1f} times")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["cost"]:
            cost()
        case ["planted", package, *rest]:
            planted(Path(package).resolve(), rest[1:])
        case _:
            sys.exit(__doc__)
