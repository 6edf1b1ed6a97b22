import pytest

from pytest_aces.core.errors import Refusal
from pytest_aces.core.result import JudgedTest, TargetResult
from pytest_aces.review.moving import move

POOL = ".aces/pkg/mod/clamp/tests/test_generated.py"
MOVED = "tests/test_clamp_reviewed.py"
TESTS = '''
    """Generated."""
    import json, math
    import pytest
    from pkg.mod import clamp

    LIMITS = [0]
    LIMITS.append(9)
    UNUSED = json.dumps(1)

    @pytest.fixture
    def high():
        return LIMITS[1]

    @pytest.fixture
    def bounds(high):
        return LIMITS[0], high

    # Infinity is clamped too.
    def test_infinite(bounds):
        assert clamp(math.inf, *bounds) == 9

    def test_low(bounds):
        assert clamp(-1, *bounds) == 0

    class TestEdges:
        def setup_method(self):
            self.edge = 9

        def test_top(self):
            assert clamp(self.edge, 0, 9) == 9

        def test_never(self):
            assert False
'''


def moved(project, name, to=None):
    result = TargetResult("pkg/mod.py::clamp", "auto", [], [], {}, home="tests")
    test = JudgedTest(f"{POOL}::{name}", False, None, None, 0, None, "", POOL)
    return move(project.root, result, test.id, test.path, to)


def test_moved_tests_run_without_the_plugin(clamp):
    clamp.pool(tests=TESTS)
    assert {moved(clamp, n) for n in ("test_infinite", "test_low", "TestEdges::test_top")} == {
        MOVED
    }
    del clamp.env["PYTEST_PLUGINS"]
    assert clamp.pytest(MOVED, "-Werror").says("3 passed")
    new, left = ((clamp.root / path).read_text() for path in (MOVED, POOL))
    assert "# Infinity" in new and "json" not in new and new.count("def bounds") == 1
    assert left.count("def test_") == 1 and "test_never" in left and "# Infinity" not in left


def test_a_file_with_only_imports_left_goes(clamp):
    clamp.pool(tests="from pkg.mod import clamp\n\ndef test_a():\n    assert clamp(1, 0, 2)\n")
    moved(clamp, "test_a")
    assert not (clamp.root / POOL).exists()


def test_the_files_keep_their_line_endings(clamp):
    pool = b"\xef\xbb\xbfimport os\r\ndef test_a():\r\n\tassert os\r\ndef test_b():\r\n\tpass\r\n"
    clamp.write({POOL: pool, MOVED: b"\xef\xbb\xbfimport re\r\nx = 1"})
    moved(clamp, "test_a")
    assert (clamp.root / MOVED).read_bytes() == (
        b"\xef\xbb\xbfimport re\r\nimport os\r\nx = 1\r\n\r\n\r\ndef test_a():\r\n\tassert os\r\n"
    )
    assert (clamp.root / POOL).read_bytes() == pool.replace(
        b"def test_a():\r\n\tassert os\r\n", b""
    )


@pytest.mark.parametrize(
    "tests",
    [
        "def test_inside(): pass",
        "def clamp(): pass\ndef test_inside_too(): clamp()",
        "import pytest\n@pytest.fixture(autouse=True)\ndef a(): pass\ndef test_inside_too(): pass",
        "import pytest\npytestmark = pytest.mark.skip\ndef test_inside_too(): pass",
    ],
    ids=["same name", "same helper", "autouse", "pytestmark"],
)
def test_tests_that_are_there_are_never_affected(clamp, tests):
    mine = (clamp.root / "tests/test_mod.py").read_bytes()
    clamp.pool(tests=tests).write({MOVED: mine})
    name = tests.rpartition("def ")[2].partition("(")[0]
    with pytest.raises(Refusal, match="Choose another file"):
        moved(clamp, name, to=MOVED)
    assert (clamp.root / POOL).read_text() == tests
    assert moved(clamp, name) == "tests/test_clamp_reviewed_2.py"
    assert (clamp.root / MOVED).read_bytes() == mine
