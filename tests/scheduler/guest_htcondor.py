"""The wrapper in contrib/htcondor, under the starter of a real pool of one machine. One fixture runs every job."""
import os
import re
import shutil
import subprocess
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from guest.slurm_support import User, ask, install_programs
from harness import MIB, ROOT, events, wait_for

# The machine claims far more than it has, so that the jobs run side by side.
POOL = """use role: Personal
use security: host_based
CONDOR_HOST = 127.0.0.1
NETWORK_INTERFACE = 127.0.0.1
ALLOW_WRITE = *
ALLOW_DAEMON = *
ALLOW_NEGOTIATOR = *
NUM_CPUS = 32
MEMORY = 16000
RESERVED_DISK = 0
RUNBENCHMARKS = false
NEGOTIATOR_INTERVAL = 5
NEGOTIATOR_CYCLE_DELAY = 1
UPDATE_INTERVAL = 5
PERIODIC_EXPR_INTERVAL = 5
CGROUP_MEMORY_LIMIT_POLICY = hard
USER_JOB_WRAPPER = /usr/local/libexec/job-wrapper
"""
GROWS = "hog +200 20 200 1"
JOBS = {
    "plain": ("hog 40 3; echo result", "request_cpus=2", "allowed_execute_duration=600", "accounting_group=physics"),
    "failing": ("exit 3",),
    "signalled": ("kill -USR2 $$",),
    "removed": ("trap 'echo checkpoint; exit 0' TERM; touch $HOME/started; sleep 500 & wait", "getenv=HOME"),
    "greedy": (GROWS, "request_memory=128"),
    # HTCondor never applies this limit to a job that begins in the same second as its shadow.
    "late": ("[ -e second ] || exec sleep 500", "allowed_execute_duration=15", '+PreCmd="/bin/sleep"',
             '+PreArguments="2"'),
    "transferred": ("cat input >made", "should_transfer_files=yes", "transfer_input_files=input"),
}


def start_pool():
    assert "HEADROOM_GUEST" in os.environ, "this changes the machine: use tests/run-heavy"
    install_programs()
    ask("install", "-D", "-t", "/usr/local/libexec", ROOT / "contrib/htcondor/job-wrapper")
    Path("/etc/hosts").write_text("127.0.0.1 guest localhost\n")
    shutil.rmtree("/etc/condor/config.d")
    Path("/etc/condor/condor_config.local").write_text(POOL)
    Path("/sys/fs/cgroup/cgroup.subtree_control").write_text("+cpu +io +memory +pids")
    ask("install", "-d", "-o", "condor", "/run/condor", "/run/lock/condor")
    subprocess.run(["condor_master"], check=True)
    wait_for(lambda: time.sleep(2) or subprocess.run(["condor_q"], capture_output=True).returncode == 0, 200)


class Job:
    def __init__(self, user, line, *commands):
        self.user, self.log = user, user.home / "log"
        self.log.unlink(missing_ok=True)
        (user.home / "input").write_text("given\n")
        (user.home / "job.sh").write_text(f"#!/bin/sh\nPATH={user.env['PATH']}\n{line}\n")
        (user.home / "job.sh").chmod(0o755)
        lines = "executable=job.sh", "output=out", "error=err", "log=log", "request_memory=256", *commands, "queue\n"
        self.id = user("condor_submit", "-terse", "-batch-name", user.name, "-", input="\n".join(lines)).split()[0]

    def ending(self):
        """Waits for the event that ends the job in its log, and returns its text."""
        def find():
            time.sleep(1)
            return re.search(r"Job (terminated|was held|was aborted).*?^\.\.\.", self.log.read_text(), re.S | re.M)
        try:
            return wait_for(find, 300)[0]
        except AssertionError:
            pytest.fail(self.log.read_text() + self.read("err") + self.user("condor_q", "-long", self.id))

    def read(self, name):
        return (self.user.home / name).read_text()

    def record(self):
        [record] = self.user.records()
        return record


@pytest.fixture(scope="module")
def jobs():
    start_pool()
    return SimpleNamespace(**{name: Job(User(name), *words) for name, words in JOBS.items()})


def test_a_job_is_recorded_with_its_slot_and_its_advice_is_accepted(jobs):
    job = jobs.plain
    assert "return value 0" in job.ending() and job.read("out") == "result\n"
    record = job.record()
    assert (record["mode"], record["cpus"], record["requested_memory"]) == ("scheduler", 2, 256 * MIB)
    assert (record["label"], record["scheduler_job"], record["account"]) == ("plain", job.id, "physics")
    assert 500 < record["requested_walltime"] <= 601 and 40 * MIB <= record["peak_memory"] < 60 * MIB
    advice = re.search(r"Next time: (request_memory=(\d+)MB allowed_execute_duration=60)\n", job.read("err"))
    assert 40 < int(advice[2]) <= 80
    again = Job(job.user, JOBS["plain"][0], *advice[1].split())
    assert "return value 0" in again.ending() and "1 similar run" in again.read("err")


def test_the_starter_sees_the_job_s_own_status_and_signal(jobs):
    assert "return value 3" in jobs.failing.ending() and jobs.failing.record()["exit_code"] == 3
    assert "signal 12" in jobs.signalled.ending()


def test_a_removal_reaches_the_job(jobs):
    job = jobs.removed
    wait_for((job.user.home / "started").exists, 300)
    job.user("condor_rm", job.id)
    assert "aborted" in job.ending() and job.read("out") == "checkpoint\n"
    assert job.record()["status"] == "cancelled"


def test_a_job_is_warned_before_its_oom_and_is_held_for_it(jobs):
    job = jobs.greedy
    assert re.search("was held.*memory", job.ending(), re.S)
    assert re.search("likely to run out of memory.*128 MiB.*request_memory=", job.read("err"))
    record = job.record()
    assert record["status"] == "oom" and events(record, "memory_warning")


def test_a_job_that_passes_its_time_is_a_timeout_and_its_release_is_a_second_try(jobs):
    job = jobs.late
    assert re.search("was held.*allowed execute duration", job.ending(), re.S)
    wait_for(lambda: job.record()["status"] != "running")
    assert re.search("out of time after.*allowed_execute_duration=", job.read("err")), job.read("err")
    (job.user.home / "second").touch()
    job.user("condor_release", job.id)
    wait_for(lambda: time.sleep(1) or "return value 0" in job.read("log"), 300)
    assert [(run["status"], run.get("try", 0)) for run in job.user.records()] == [("timeout", 0), ("completed", 1)]


def test_only_the_job_s_own_files_come_back_from_its_sandbox(jobs):
    job = jobs.transferred
    assert "return value 0" in job.ending() and job.read("made") == "given\n"
    assert {*os.listdir(job.user.home)} - {".condor", ".local"} == {"err", "input", "job.sh", "log", "made", "out"}
    assert job.record()["status"] == "completed"
