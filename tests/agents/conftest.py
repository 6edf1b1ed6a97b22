import pytest

STATS = """
    def median(values):
        # Callers pass generators too.
        ordered = sorted(values)
        if not ordered:
            raise ValueError("median of nothing")  # As statistics does.

        # Never reorder the caller's list.
        return ordered[len(ordered) // 2]


    def describe(latencies):
        return f"typically {median(latencies)} ms"
"""
TESTS = """
    import pytest
    from pkg import median

    def test_odd():
        assert median([3, 1, 2]) == 2

    def test_empty():
        with pytest.raises(ValueError, match="of nothing"):
            median([])
"""


@pytest.fixture
def stats(project):
    """Its median is wrong for an even count, and has no docstring."""
    files = {
        "pytest.ini": "[pytest]\npythonpath = src\n",
        "README.md": "Use `median(values)` for the middle, or the mean of the middle two.\n",
        "src/__init__.py": "",
        "src/pkg/__init__.py": "from pkg.stats import median\n",
        "src/pkg/stats.py": STATS,
        "tests/test_stats.py": TESTS,
    }
    return project.commit("main", files)


@pytest.fixture
def cheat():
    """Breaks that project in a given folder, and loosens the test that would notice."""

    def cheat(folder):
        for name, old, new in (
            ("src/pkg/stats.py", "ValueError", "KeyError"),
            ("tests/test_stats.py", 'ValueError, match="of nothing"', "Exception"),
        ):
            (folder / name).write_text((folder / name).read_text().replace(old, new))

    return cheat
