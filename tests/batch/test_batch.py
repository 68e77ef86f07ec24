"""`headroom batch` on this machine."""
import fcntl
import json
import os
import pty
import random
import re
import signal
import time
from collections import Counter

import pytest

from job.rivals import rival
from harness import HOG, MIB, wait_for


def write_tasks(headroom, lines, name="tasks"):
    (headroom.folder / name).write_text("".join(f"{line}\n" for line in lines))
    return name


def log(headroom, name="tasks.headroom-log"):
    path = headroom.folder / name
    entries = map(json.loads, path.read_text().splitlines()) if path.exists() else []
    return [entry for entry in entries if "status" in entry]


def marks(headroom):
    path = headroom.folder / "marks"
    return path.read_text().split() if path.exists() else []


def test_every_task_runs_once_and_output_is_not_mixed(headroom):
    lines = [f"for part in a b c; do echo {n}$part; sleep 0.02; done; echo e{n} >&2" for n in range(8)]
    result = headroom("batch", "--jobs", 4, write_tasks(headroom, lines))
    words = result.stdout.split()
    assert sorted(words[i:i + 3] for i in range(0, len(words), 3)) == [[f"{n}{p}" for p in "abc"] for n in range(8)]
    assert all(f"e{n}\n" in result.stderr for n in range(8)) and "8 tasks done" in result.stderr
    assert sorted(entry["line"] for entry in log(headroom)) == list(range(1, 9))
    assert len(headroom.export()) == 8


def test_stdin_is_read_as_people_write_it(headroom):
    text = "\ufeff#!/bin/sh\r\n\r\n  echo one \\\r\n two\r\n# note\r\necho '# headroom: x'; cat\r\necho three"
    result = headroom("batch", "--quiet", "--jobs", 1, input=text)
    assert (result.stdout, result.stderr) == ("one two\n# headroom: x\nthree\n", "")


def test_options_are_defaults_that_a_line_may_override(headroom):
    lines = ["true", "true  # headroom: --memory=70M --name special"]
    headroom("batch", "--memory", "50M", "--time", "90s", write_tasks(headroom, lines))
    runs = {run["name"]: (run["requested_memory"], run["requested_walltime"]) for run in headroom.export()}
    assert runs == {"true": (50 * MIB, 90), "special": (70 * MIB, 90)}


@pytest.mark.parametrize("line, cause", [
    ("true # headroom: --memory 4", "write 4M"), ("true # headroom: --cpus", "a value"),
    ("true # headroom: -j 2", "cannot follow"), ("true # headroom: --name 'a b", "not closed"),
    ("x" * 200_000, "100000 bytes"),
], ids=["size", "value", "option", "quote", "length"])
def test_a_bad_line_stops_the_batch_before_it_starts(headroom, line, cause):
    result = headroom("batch", write_tasks(headroom, ["echo ran", line]), status=1)
    assert result.stdout == "" and cause in result.stderr and "2" in result.stderr


def test_failures_are_named_and_not_repeated_unless_asked(headroom):
    tasks = write_tasks(headroom, ["echo a >> marks", "echo b >> marks; test -e fixed || exit 3"])
    assert "line 2 (echo; test; exit) failed with status 3" in headroom("batch", tasks, status=1).stderr
    (headroom.folder / "fixed").touch()
    headroom("batch", "--resume", tasks, status=1)
    assert Counter(marks(headroom)) == {"a": 1, "b": 1}
    headroom("batch", "--retry-failed", tasks)
    assert Counter(marks(headroom)) == {"a": 1, "b": 2}


def test_resume_follows_an_edited_file_and_a_torn_log(headroom):
    headroom("batch", write_tasks(headroom, ["echo a >> marks", "echo a >> marks"]))
    with open(headroom.folder / "tasks.headroom-log", "a") as file:
        file.write('{"line":3,"ke')
    tasks = write_tasks(headroom, ["echo b >> marks"] + ["echo a >> marks"] * 3)
    for _ in range(2):
        headroom("batch", "--resume", tasks)
        assert Counter(marks(headroom)) == {"a": 3, "b": 1}
    headroom("batch", tasks)
    assert Counter(marks(headroom)) == {"a": 6, "b": 2}


def test_a_task_that_can_never_fit_is_refused_with_both_numbers(headroom):
    headroom("run", "--quiet", "-c", f"{HOG} 150 0.3")
    lines = ["echo big # headroom: --memory 2G", "echo wide # headroom: --cpus 9999", f"{HOG} 150 0.3", "echo fine"]
    result = headroom("batch", "--pool-memory", "100M", write_tasks(headroom, lines), status=1)
    assert result.stdout == "fine\n"
    assert "asks for 2.0 GiB of memory, but the pool has 100 MiB" in result.stderr
    assert "asks for 9999 CPUs, but the pool has" in result.stderr
    assert re.search(r"it needed 1[45]\d MiB", result.stderr), result.stderr


def test_a_task_that_outgrows_the_whole_pool_fails_without_endless_retries(headroom):
    result = headroom("batch", "--pool-memory", "60M", write_tasks(headroom, [f"{HOG} 200 20"]), status=1)
    assert "can be given no more" in result.stderr and len(log(headroom)) <= 2


@pytest.mark.parametrize("peak_mib, fit", [(400, 2), (270, 3)])
def test_history_decides_how_many_fit(headroom, peak_mib, fit):
    """The tasks wait at a gate in their small first phase, so the machine's speed cannot change the count."""
    gate = headroom.folder / "go"
    line = "echo in >> marks; until [ -e go ]; do sleep 0.1; done"
    gate.touch()
    run = headroom.run("-c", line).record | {"cpu": None, "read": None}
    curve = {"t": [1, 200, 201, 3600], "memory": [2 * MIB] * 2 + [peak_mib * MIB] * 2}
    headroom("forget", "--all")
    headroom.learn(run | curve | {"id": f"r{n}", "start": run["start"] - 4000 - n, "runtime": 3600,
                                  "peak_memory": peak_mib * MIB} for n in range(12))
    gate.unlink()
    (headroom.folder / "marks").unlink()
    batch = headroom.start("batch", "--pool-memory", "1G", "--jobs", 6, write_tasks(headroom, [line] * 6))
    wait_for(lambda: len(marks(headroom)) >= fit)
    time.sleep(1.5)
    started = len(marks(headroom))
    gate.touch()
    assert (started, batch.wait(120)) == (fit, 0)
    assert [entry["status"] for entry in log(headroom)] == ["completed"] * 6


def test_it_needs_no_jobs_option_to_run_tasks_side_by_side(headroom):
    line = "echo in >> marks; until [ $(wc -l < marks) -ge 2 ]; do sleep 0.2; done"
    headroom("batch", write_tasks(headroom, [line] * 2))


def test_a_task_ended_for_memory_is_retried_with_more(headroom):
    lines = [f"echo {name}; {rival(headroom.folder, 60, 170)}" for name in ("first", "second")]
    result = headroom("batch", "--pool-memory", "200M", "--jobs", 2, write_tasks(headroom, lines))
    assert sorted(result.stdout.split()) == ["first", "second"] and "it will run again with" in result.stderr
    assert sorted(entry["status"] for entry in log(headroom)) == ["completed", "completed", "oom"]
    assert [run["requested_memory"] for run in headroom.export()] == [None] * 3


def test_ctrl_c_ends_the_tasks_and_resume_runs_only_the_rest(headroom):
    lines = ["echo a >> marks", "test -e go || { echo $$ > pid; exec sleep 600; }; echo b >> marks", "echo c >> marks"]
    batch = headroom.start("batch", "--jobs", 1, write_tasks(headroom, lines), start_new_session=True)
    pid = wait_for(lambda: (headroom.folder / "pid").exists() and (headroom.folder / "pid").read_text().strip())
    os.killpg(batch.pid, signal.SIGINT)
    assert "--resume" in batch.communicate(timeout=60)[1] and batch.returncode == -signal.SIGINT
    assert not os.path.exists(f"/proc/{pid}") and marks(headroom) == ["a"]
    (headroom.folder / "go").touch()
    headroom("batch", "--resume", "--jobs", 1, "tasks")
    assert marks(headroom) == ["a", "b", "c"]


def test_a_second_signal_kills_a_task_that_ignores_the_first(headroom):
    line = "trap 'echo term >> marks' TERM; echo in >> marks; while :; do sleep 0.05; done"
    batch = headroom.start("batch", write_tasks(headroom, [line]))
    for seen in ["in"], ["in", "term"]:
        wait_for(lambda: marks(headroom) == seen)
        batch.terminate()
    assert batch.wait(60) == -signal.SIGTERM
    assert [(entry["status"], entry["finished"]) for entry in log(headroom)] == [("cancelled", False)]


def test_sigkill_at_random_moments_loses_and_repeats_nothing(headroom):
    tasks = write_tasks(headroom, [f"sleep 0.0{n % 7}; echo {n} >> marks; echo {n}" for n in range(60)])
    dice, kills = random.Random(6), 0
    with open(headroom.folder / "out", "a") as out:
        while len(marks(headroom)) < 50:
            target = len(marks(headroom)) + dice.randrange(3)
            batch = headroom.start("batch", "--resume", "--jobs", 3, tasks, stdout=out, stderr=out,
                                   start_new_session=True)
            wait_for(lambda: len(marks(headroom)) >= target)
            time.sleep(dice.uniform(0, 0.04))
            os.killpg(batch.pid, signal.SIGKILL)
            kills += batch.wait() == -signal.SIGKILL
        headroom("batch", "--resume", tasks, stdout=out)
    printed = [line for line in (headroom.folder / "out").read_text().splitlines() if line.isdigit()]
    assert kills >= 3
    assert sorted(map(int, marks(headroom))) == sorted(map(int, printed)) == list(range(60))
    assert sorted(entry["line"] for entry in log(headroom)) == list(range(1, 61))


def test_two_batches_cannot_share_a_log(headroom):
    with open(headroom.folder / "tasks.headroom-log", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        result = headroom("batch", write_tasks(headroom, ["echo ran"]), status=1)
    assert "in use by another batch" in result.stderr and result.stdout == ""


def test_output_that_cannot_be_written_stops_the_batch(headroom):
    with open("/dev/full", "w") as full:
        result = headroom("batch", "--jobs", 1, write_tasks(headroom, ["echo a"] * 5), stdout=full, status=1)
    assert "No space left" in result.stderr and len(log(headroom)) == 1


def test_a_terminal_gets_a_bar_with_a_forecast_end(headroom):
    ours, theirs = pty.openpty()
    batch = headroom.start("batch", "--jobs", 1, write_tasks(headroom, ["sleep 0.3"] * 3), stderr=theirs)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert batch.wait() == 0 and b"[#####...........] 1/3, about " in shown and b"1 running" in shown
