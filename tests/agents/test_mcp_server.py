"""``aces mcp``, driven by the SDK's own client."""

import asyncio
import json
import os

import pytest
from mcp import Client, StdioServerParameters

pytestmark = pytest.mark.asyncio

TARGET = "src/pkg/stats.py::median"
SLOW = """
    import os, time

    def test_slow():
        os.symlink(str(os.getpid()), "pid")
        time.sleep(300)
"""
READERS = {"show", "questions", "wait"}


def client(project, *flags):
    words = ["-m", "pytest_aces", "mcp", "--wait=600", *flags]
    return Client(
        StdioServerParameters(
            command=str(project.executable), args=words, cwd=project.root, env=project.env
        )
    )


async def call(agent, tool, **arguments):
    result = await agent.call_tool(tool, arguments)
    return result.content[0].text if result.is_error else result.structured_content


async def ends(pid):
    for _ in range(600):
        try:
            os.kill(int(pid), 0)
        except ProcessLookupError:
            return True
        await asyncio.sleep(0.1)
    return False


def candidate(middle):
    check = "    if not s:\n        raise ValueError('median of nothing')\n"
    return f"def median(values):\n    s = sorted(values)\n{check}    return {middle}\n"


async def test_an_agent_goes_from_a_bug_to_an_applied_fix_with_its_test(stats):
    mean = candidate("(s[len(s) // 2] + s[(len(s) - 1) // 2]) / 2")
    test = "def test_even():\n    assert median([1, 2, 3, 4]) == 2.5\n"
    async with client(stats) as agent:
        brief = await call(agent, "brief", target=TARGET, spec="Even counts go wrong.")
        assert "Even counts" in brief["for_candidates"] and "sorted" not in json.dumps(brief)
        submitted = {"candidates": [mean, "def other(): pass"], "tests": [test]}
        ranking = await call(agent, "submit", target=TARGET, **submitted)
        assert "Candidate 2 was left out: no such function" in ranking["notes"][0]
        assert ranking["best"] == "smallest_01" and ranking["next"]
        diff = (await call(agent, "show", target=TARGET, candidate=ranking["best"]))["diff"]
        assert diff.count("\n+ ") == diff.count("\n- ") == 1
        applied = await call(agent, "apply", target=TARGET, with_tests=True)
        assert applied["report"][-1].startswith("Moved test_even")
        checked = await call(agent, "check")
        assert checked["passed"] and "1 fails on the old code" in checked["summary"]


async def test_an_agents_answer_is_evidence_and_a_persons_overrides_it(stats):
    low = candidate("s[(len(s) - 1) // 2]")
    test = "def test_pair():\n    assert median([1, 2]) in (1, 2)\n"
    async with client(stats) as agent:
        await call(agent, "submit", target=TARGET, candidates=[low], tests=[test])
        question = (await call(agent, "questions", target=TARGET))["questions"][0]
        assert question["subject"] == "median([1, 2])" and question["options"] == ["1", "2"]
        ranking = await call(agent, "answer", target=TARGET, subject="median([1, 2])", answer="1")
        assert ranking["best"] == "agent_01"
    pool = stats.root / ".aces/src/pkg/stats/median"
    assert [path.name for path in pool.glob("*.json")] == ["model_answers.json"]
    assert {c["anchors_failed"] for c in stats.judge().target["candidates"]} == {0}
    assert stats.aces("review", "--expect=median([1, 2]) == 2").says(f"{TARGET}: current.")


async def test_findings_come_in_pages_and_patches_are_compared(stats):
    empty = "".join(f"def test_{n}():\n    print(median([{n}]))\n" for n in range(11))
    stats.attempt("work", {"tests/test_new.py": f"from pkg import median\n{empty}"})
    stats.git("worktree", "add", "--quiet", "../start", "main~0")
    stats.git("checkout", "-q", "work")
    async with client(stats) as agent:
        compared = await call(agent, "compare", patches=["work"], folder="../start")
        assert compared["best"] == "current" and compared["folder"].endswith("start")
        assert (await call(agent, "show", target=".", folder="../start"))["ranking"]["candidates"]
        checked = await call(agent, "check")
        assert (checked["passed"], len(checked["findings"]), checked["more"]) == (False, 8, 3)
        assert len((await call(agent, "show", offset=8))["findings"]) == 3


async def test_paths_stay_inside_the_project_and_tools_say_whether_they_write(stats):
    stats.write({"../other.py": "def f():\n    pass\n", "../fix.diff": ""})
    (stats.root / "link.py").symlink_to("../other.py")
    async with client(stats) as agent:
        tools = (await agent.list_tools()).tools
        assert {t.name for t in tools if t.annotations.read_only_hint} == READERS
        assert all(tool.output_schema for tool in tools)
        assert "outside the project" in await call(agent, "brief", target="../other.py::f")
        assert "out of the project" in await call(agent, "submit", target="link.py::f")
        for name in ("../fix.diff", "--aces-update-baseline"):
            assert "no file of this project" in await call(agent, "compare", patches=[name])
        assert "git has no ref" in await call(agent, "check", ref="--aces-update-baseline")
    assert not list(stats.root.rglob("baseline.json"))


async def test_a_check_follows_the_agent_into_a_worktree(stats, cheat):
    # As after pip install -e, the package is found in the first worktree.
    stats.commit("main", {"pytest.ini": "[pytest]\n"}).installing({"e.pth": f"{stats.root}/src"})
    tree = stats.root / ".claude/worktrees/task"
    for folder in (tree, "../idle"):
        stats.git("worktree", "add", "--quiet", "--detach", folder)
    cheat(tree)
    stats.git("init", "--quiet", "../stranger")
    async with client(stats) as agent:
        here = await call(agent, "check")
        assert (here["folder"], here["other_worktrees"]) == (str(stats.root), [str(tree)])
        assert str(tree) in here["next"]
        there = await call(agent, "check", folder=f"{tree}/tests")
        assert (there["folder"], there["other_worktrees"]) == (str(tree), [])
        assert (there["passed"], there["headline"]) == (False, "The check fails: 1 weakened.")
        assert "accept" not in json.dumps(there).lower()
        assert (await call(agent, "show", folder=str(tree)))["findings"] == there["findings"]
        assert (await call(agent, "show"))["findings"] == []
        for folder in ("../stranger", "..", "missing", "x" * 5000, "a\0b"):
            assert "no worktree of this repository" in await call(agent, "check", folder=folder)


async def test_an_agent_learns_whether_its_test_is_a_witness(stats):
    source = (stats.root / "src/pkg/stats.py").read_text()
    stats.commit("work", {"src/pkg/stats.py": source.replace("typically", "about")})
    stats.commit("more", {"src/pkg/stats.py": source.replace("typically", "around")})
    async with client(stats) as agent:
        checked = await call(agent, "check", ref="work")
        (place, *_) = (f["place"] for f in checked["findings"] if f["kind"] == "changed")
        assert "Tell the user of each changed" in checked["next"]

        def hand_in(word, path="tests/test_stats.py"):
            test = f"def test_it():\n    assert {word!r} in describe([1])\n"
            code = f"from pkg.stats import describe\n{test}"
            return call(agent, "hand_in", kind="changed", place=place, code=code, path=path)

        good, poor = await hand_in("around"), await hand_in("ms")
        assert good["is_witness"] and good["report"][0].endswith("on work.")
        assert not poor["is_witness"] and "passes now, and passes" in poor["report"][0]
        assert "out of the project" in await hand_in("ms", "../test_x.py")
    assert not stats.git("status", "--porcelain")


async def test_a_long_check_returns_in_time_and_its_result_is_collected(stats, cheat):
    held = "def test_held():\n    while not os.path.exists('go'):\n        time.sleep(0.1)\n"
    stats.commit("main", {"tests/test_held.py": f"import os, time\n{held}"})
    async with client(stats, "--wait=0.5") as agent:
        result = await call(agent, "check")
        name = result["running"]
        assert not result["passed"] and f"wait with running='{name}'" in result["next"]
        assert (await call(agent, "wait", running=name))["running"] == name
        stats.write({"go": ""})
        while result["running"]:
            result = await call(agent, "wait", running=name)
        assert result["passed"] and result["folder"] == str(stats.root)
        cheat(stats.root)
        assert "Call check again" in await call(agent, "wait", running=name)
        assert "Nothing is running" in await call(agent, "wait", running="other")


async def test_a_run_reports_progress_and_ends_when_cancelled_replaced_or_left_behind(stats):
    pid, stages = stats.write({"tests/test_slow.py": SLOW}).root / "pid", []

    async def on_progress(done, total, message):
        stages.append(message)

    async def start():
        result = await agent.call_tool("check", {}, progress_callback=on_progress)
        name = result.structured_content["running"]
        while not pid.is_symlink():
            assert (await call(agent, "wait", running=name))["running"]
        number = os.readlink(pid)
        pid.unlink()
        return name, number

    async with client(stats, "--wait=3") as agent:
        (_, replaced), (name, cancelled) = await start(), await start()
        assert "running" in stages[0] and await ends(replaced)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(call(agent, "wait", running=name), 1)
        assert await ends(cancelled)
        assert "was cancelled" in await call(agent, "wait", running=name)
        _, left_behind = await start()
    assert await ends(left_behind)
