"""`headroom plan`."""
import json

import pytest

from harness import GIB

NODES = ("--node-cpus", 8, "--node-memory", "32G")


@pytest.fixture(autouse=True)
def no_slurm(headroom):
    headroom.env["PATH"] = str(headroom.folder)


def plan(headroom, lines, *options, status=0):
    (headroom.folder / "tasks").write_text("".join(f"{line}\n" for line in lines))
    return json.loads(headroom("plan", "--json", *NODES, *options, "tasks", status=status).stdout)


def planned_lines(result):
    return sorted(task["line"] for block in result["blocks"] for task in block["tasks"])


def test_eight_narrow_tasks_and_a_wide_one_start_at_once_on_two_nodes(headroom):
    result = plan(headroom, ["narrow"] * 8 + ["wide # headroom: --cpus 8"], "--nodes", 2, "--time", "10m")
    assert sorted(len(block["tasks"]) for block in result["blocks"]) == [1, 8]
    assert {task["start"] for block in result["blocks"] for task in block["tasks"]} == {0}


def test_long_tasks_behind_short_ones_are_planned_by_forecast_under_the_limit(headroom):
    headroom.learn({"id": f"{name}{n}", "name": name, "start": 1e9 + n, "runtime": seconds + n, "status": "completed",
                    "peak_memory": GIB} for name, seconds in (("short", 20), ("long", 2400)) for n in range(10))
    result = plan(headroom, ["short"] * 300 + ["long"] * 100, "--queue-limit", "1h")
    assert planned_lines(result) == list(range(1, 401)) and result["refused"] == []
    assert len(result["blocks"]) <= 14
    for block in result["blocks"]:
        assert all(task["start"] + task["runtime"] < block["walltime"] <= 3600 for task in block["tasks"])
        assert all((task["runtime"] > 2400) == (task["line"] > 300) for task in block["tasks"])


def test_what_can_never_fit_is_refused_with_both_numbers(headroom):
    lines = ["a # headroom: --time 2h", "b # headroom: --memory 40G", "c # headroom: --cpus 9", "d"]
    result = plan(headroom, lines, "--queue-limit", "1h", status=1)
    assert planned_lines(result) == [4]
    for refusal, numbers in zip(result["refused"], [("2 h", "1 h"), ("40.0 GiB", "32.0 GiB"), ("9", "8")], strict=True):
        assert all(number in refusal["reason"] for number in numbers)


def test_the_table_says_why(headroom):
    lines = "a # headroom: --time 50m --cpus 8\nb # headroom: --time 1m\nc\n"
    text = headroom("plan", *NODES, "--queue-limit", "1h", input=lines).stdout
    assert "the queue's limit" in text and "2 from --time" in text and "1 assumed to take 10 min" in text


def test_an_empty_file_needs_no_blocks(headroom):
    assert plan(headroom, ["# nothing"])["blocks"] == []


def test_every_task_of_a_large_file_has_one_place(headroom):
    lines = [f"tool{n % 7} --seed {n} # headroom: --time {1 + n % 40}m --cpus {1 + n % 3}" for n in range(5000)]
    assert planned_lines(plan(headroom, lines, "--queue-limit", "1h", "--nodes", 50)) == list(range(1, 5001))
