"""Concurrent runs that share a budget."""
import json
import os
import re
import signal
import subprocess
import time

import pytest

from job.rivals import rival
from harness import HOG, events, wait_for


class Job:
    """A run in a 300 MiB pool: of a shell line, or one that works with so many MiB until it is released."""

    def __init__(self, headroom, name, *options, hold=None, line=None):
        self.folder, self.name = headroom.folder, name
        if hold:
            line = (f"exec /usr/bin/python3 -c \"import os, time; kept = b'x' * ({hold} << 20); time.sleep(0.4); "
                    f"open('{name}.up', 'w')\nwhile not os.path.exists('{name}.go'): pass\"")
        self.errors = self.folder / f"{name}.err"
        with open(self.errors, "w") as errors:
            self.process = headroom.start("run", "--pool-memory", "300M", "--name", name, "--json", f"{name}.json",
                                          *options, "-c", line, stderr=errors, stdout=errors)
        if hold:
            wait_for((self.folder / f"{name}.up").exists)

    def says(self, words):
        return wait_for(lambda: words in self.errors.read_text())

    def release(self):
        (self.folder / f"{self.name}.go").touch()
        return self.end()

    def end(self, status=0):
        assert self.process.wait(120) == status, self.errors.read_text()
        return json.loads((self.folder / f"{self.name}.json").read_text())


def test_idle_memory_is_lent(headroom):
    lender = Job(headroom, "lender", "--memory", "200M", hold=10)
    borrower = Job(headroom, "borrower", "--memory", "90M", line=f"{HOG} +200 0.5").end()
    assert not events(borrower, "pause") and not events(lender.release(), "pause")


def test_a_job_alone_may_pass_the_budget(headroom):
    assert not events(Job(headroom, "alone", line=f"{HOG} +400 0.5").end(), "pause")


def test_a_borrower_is_paused_and_resumed_when_there_is_room(headroom):
    lender = Job(headroom, "lender", "--memory", "200M", hold=170)
    borrower = Job(headroom, "borrower", line=f"{HOG} +200 1")
    borrower.says("the pool is short of memory")
    assert not events(lender.release(), "pause")
    record = borrower.end()
    assert events(record, "pause") and events(record, "resume") and record["status"] == "completed"


def test_a_borrower_is_ended_when_the_lender_needs_its_memory_back(headroom):
    borrower = Job(headroom, "borrower", "--memory", "50M", hold=200)
    lender = Job(headroom, "lender", "--memory", "200M", line=f"{HOG} +170 1 170 0.5").end()
    record = borrower.end(137)
    assert events(record, "evict")
    assert record["status"] == "oom" and "the pool ran out of memory" in events(record, "oom")[0]["reason"]
    assert not events(lender, "pause")


def test_of_two_stuck_borrowers_only_one_is_ended(headroom):
    jobs = [Job(headroom, name, line=rival(headroom.folder, 100, 260)) for name in "ab"]
    assert sorted(job.process.wait(120) for job in jobs) == [0, 137]


def test_wait_says_what_for_and_starts_in_turn(headroom):
    first = Job(headroom, "first", "--memory", "200M", "--time", "10m", "--cpus", 0.1, hold=170)
    second = Job(headroom, "second", "--wait", "--memory", "200M", "--cpus", 0.1, line="echo second >> marks")
    second.says("waiting for 200 MiB of memory in a pool of 300 MiB")
    assert re.search(r"about (10|[89]\.\d) min", second.errors.read_text())
    third = Job(headroom, "third", "--wait", "--memory", "110M", "--cpus", 0.1, line="echo third >> marks")
    third.says("a job that came earlier")
    assert not (headroom.folder / "marks").exists()
    first.release()
    second.end(), third.end()
    assert (headroom.folder / "marks").read_text().split() == ["second", "third"]


def test_waiters_never_take_the_same_room(headroom):
    line = f"mkdir taken && {HOG} 160 0.1 && rmdir taken"
    names = "ash", "birch", "cedar", "elm", "larch"  # of one kind, they would be packed by each other's curves
    for job in [Job(headroom, name, "--wait", "--memory", "160M", line=line) for name in names]:
        job.end()


def test_wait_refuses_what_can_never_fit(headroom):
    result = headroom("run", "--wait", "--pool-memory", "300M", "--memory", "1G", "--", "true", status=125)
    assert "1.0 GiB" in result.stderr and "300 MiB" in result.stderr


def test_a_stopped_or_dead_participant_blocks_no_one(headroom):
    for number, name in (signal.SIGSTOP, "stopped"), (signal.SIGKILL, "killed"):
        holder = Job(headroom, f"{name}-holder", "--mode", "process", "--memory", "250M", hold=170)
        waiter = Job(headroom, f"{name}-waiter", "--wait", "--memory", "200M", line="true")
        waiter.says("waiting for")
        holder.process.send_signal(number)
        waiter.end()
        holder.process.send_signal(signal.SIGCONT)
        (headroom.folder / f"{holder.name}.go").touch()
        holder.process.wait(60)
    assert os.listdir(headroom.folder / "pool") == []


def test_a_nested_run_counts_once(headroom):
    neighbour = Job(headroom, "neighbour", "--memory", "50M", hold=10)
    inner = f"{headroom.binary} run --pool-memory 300M --json inner.json -- {HOG} +180 0.7"
    outer = Job(headroom, "outer", line=inner).end()
    neighbour.release()
    assert not events(outer, "pause") and not events(json.loads((headroom.folder / "inner.json").read_text()), "pause")


def test_junk_in_the_folder_is_ignored_and_a_broken_pool_fails_no_job(headroom):
    pool = headroom.folder / "pool"
    pool.mkdir()
    os.mkfifo(pool / f"{os.getuid()}.fifo")
    (pool / f"{os.getuid()}.junk").write_bytes(b"\xff" * 4096)
    (pool / f"{os.getuid()}.link").symlink_to("/dev/zero")
    headroom("run", "--wait", "--", "sleep", 0.1)
    result = headroom("run", "--wait", "--", "sleep", 0.1, env={"HEADROOM_POOL": "/dev/null/pool"})
    assert "cannot open the pool" in result.stderr


WAITS = {
    "lock": ("flock lock true", "flock lock sh -c 'touch locked; {}'"),
    "pipe": ("cat fifo", "touch locked; {}; echo >fifo"),
    "poll": ("while [ ! -e done ]; do sleep 0.05; done", "touch locked; {}; touch done"),
    "spin": ("while [ ! -e done ]; do :; done", "touch locked; {}; touch done"),
}


@pytest.mark.parametrize("wait, known", [(wait, False) for wait in WAITS] + [("lock", True)])
def test_a_job_that_another_waits_for_is_not_left_paused(headroom, wait, known):
    os.mkfifo(headroom.folder / "fifo")
    if known:
        headroom.env["LOGNAME"] = "me"
        headroom.learn({"id": f"r{i}", "user": "me", "name": "first", "start": time.time() - 9e4 + i, "runtime": 36000,
                        "status": "completed", "peak_memory": 200 << 20} for i in range(5))
    waiting, working = WAITS[wait]
    line = working.format(f"until [ -e up ]; do sleep 0.05; done; {HOG} +134 0.4 134 0.3")
    second = Job(headroom, "second", line=line)
    wait_for((headroom.folder / "locked").exists)
    first = Job(headroom, "first", line=f"{HOG} 153 600 & sleep 1; touch up; {waiting}; kill $!")
    assert second.process.wait(60) == 0 and first.end()["status"] == "completed"


def test_jobs_that_wait_for_each_other_may_pass_a_budget_that_is_no_real_limit(headroom):
    line = f"{HOG} 200 600 & sleep 1; touch up; until [ -e done ]; do sleep 1; done; kill $!"
    first = Job(headroom, "first", line=line)
    wait_for((headroom.folder / "up").exists)
    second = Job(headroom, "second", line=f"{HOG} +200 2 200 0.5; touch done").end()
    assert "may be waiting for it" in events(second, "resume")[-1]["reason"] and not events(first.end(), "evict")


@pytest.mark.parametrize("cpus", [1, 2])
def test_a_pipeline_of_waiting_jobs_runs_on_fewer_cpus_than_it_has_stages(headroom, cpus):
    run = f"{headroom.binary} run --mode process --wait --"
    for _ in "without history", "with it":
        result = subprocess.run(f"{run} seq 1000000 | (sleep 0.3; {run} sort -n) | {run} wc -l", shell=True, text=True,
                                env=headroom.env, capture_output=True, timeout=60,
                                preexec_fn=lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:cpus]))
        assert result.stdout == "1000000\n"


def test_a_waiting_job_starts_without_room_if_the_others_stand_still(headroom):
    os.mkfifo(headroom.folder / "fifo")
    first = Job(headroom, "first", "--memory", "200M", line=f"{HOG} 150 600 & sleep 1; touch up; cat fifo; kill $!")
    wait_for((headroom.folder / "up").exists)
    second = Job(headroom, "second", "--wait", "--memory", "250M", line="echo >fifo")
    second.says("started without room")
    second.end(), first.end()


def test_tasks_that_wait_for_each_other_all_start(headroom):
    for name in "abc":
        os.mkfifo(headroom.folder / name)
    (headroom.folder / "tasks").write_text("seq 99999 >a\nsort -n <a >b\ntac <b >c\nwc -l <c\n")
    one_cpu = {"preexec_fn": lambda: os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])}
    for log in "without history", "with it":
        assert headroom("batch", "--log", log, "tasks", timeout=90, **one_cpu).stdout == "99999\n"
