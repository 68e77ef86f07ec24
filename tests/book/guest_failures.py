"""On a real Slurm, the promises of booking hold while the controller or headroom's own processes are slow or dead."""
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest

from book.support import (POLICY, RULES, UNTIL_GO, Job, assert_all_is_over, book, cancel_all, filler,
                          is_frozen, soon, start_site, top_ups)
from guest.slurm_support import BIN, ask
from harness import MIB, program


@pytest.fixture(autouse=True)
def site():
    start_site("-b", "500", "PrologFlags=Contain")
    yield
    POLICY.write_text(RULES)
    cancel_all()


def signal_all(number, *pattern):
    """The guest has no processes but this test's own."""
    for pid in ask("pgrep", *pattern).split():
        try:
            os.kill(int(pid), number)
        except ProcessLookupError:
            pass


def held_job(name, *options):
    """A job that is frozen for want of the memory that its neighbour has."""
    neighbour = filler(f"{name}-beside", 380)
    job = Job(name, "hog 200 2", *options).start()
    soon(is_frozen)
    return job, neighbour


def test_a_sudden_jump_goes_on_while_the_controller_takes_eight_seconds():
    job = Job("jumper", f"touch begun; {UNTIL_GO}; hog -k huge 250 12").start()
    soon(lambda: job.has("begun"))
    signal_all(signal.SIGSTOP, "-x", "slurmctld")
    job.go()
    time.sleep(8)
    signal_all(signal.SIGCONT, "-x", "slurmctld")
    soon(top_ups)
    job.assert_finishes()
    assert_all_is_over()


@pytest.mark.parametrize("victim", ["user-monitor", "site-monitor", "headroom-node", "headroom-hook"])
def test_a_held_job_finishes_after_one_of_headroom_s_processes_is_killed(victim):
    job, neighbour = held_job(victim)
    signal_all(signal.SIGKILL, "-f" if "monitor" in victim else "-x", victim)
    time.sleep(3)
    neighbour.go()
    job.assert_finishes()
    neighbour.assert_finishes()
    assert_all_is_over()


def test_book_revives_a_node_whose_processes_were_all_killed():
    job, neighbour = held_job("orphan")
    signal_all(signal.SIGKILL, "-f", "headroom.hook")
    neighbour.go()
    neighbour.assert_finishes()
    assert is_frozen()
    soon(lambda: time.sleep(20) or book() or not is_frozen(), 400)
    job.assert_finishes()
    assert_all_is_over()


def test_a_held_job_can_be_cancelled_and_leaves_nothing():
    job, neighbour = held_job("cancelled")
    ask("scancel", job.id)
    assert job.wait() == {"CANCELLED"}
    soon(lambda: not top_ups())
    neighbour.go()
    assert_all_is_over()


def test_time_spent_held_is_given_back():
    neighbour = filler("patient-beside", 380)
    job = Job("patient", "hog 200 1; sleep 30", asked=["--mem=300M", "--time=1"]).start()
    soon(is_frozen)
    time.sleep(100)
    neighbour.go()
    job.assert_finishes()
    run = job.record()
    assert job["TimeLimit"] == "00:03:00" and run["held_seconds"] > 100 and 30 <= run["runtime"] < 50


def test_five_minutes_without_a_controller_cost_nothing():
    """The job's limit is still its booking when the controller goes, and it outgrows its memory meanwhile."""
    job = Job("abandoned", f"touch begun; sleep 40; hog 200 5 && touch grown; {UNTIL_GO}",
              asked=["--mem=300M", "--time=10"]).start()
    soon(lambda: job.has("begun"))
    assert job["TimeLimit"] == "00:07:00"
    signal_all(signal.SIGTERM, "-x", "slurmctld")
    time.sleep(330)
    assert job.has("grown")
    subprocess.run(["slurmctld"], check=True)
    time.sleep(130)
    assert job["TimeLimit"] == "00:10:00"
    job.go()
    job.assert_finishes()
    assert_all_is_over()


def test_a_job_that_has_started_meanwhile_is_not_changed():
    job, real = Job("quick", f"touch begun; {UNTIL_GO}"), shutil.which("scontrol")
    (BIN / "scontrol").write_text(f"""#!/bin/sh
        [ "$1" != update ] || {{ {real} release {job.id}; until [ -e {job.user.home}/begun ]; do sleep 1; done; }}
        exec {real} "$@"\n""")
    (BIN / "scontrol").chmod(0o755)
    try:
        book()
    finally:
        (BIN / "scontrol").unlink()
    assert job.has("begun") and (job["TimeLimit"], job["MinMemoryNode"]) == ("00:30:00", "300M")
    assert "AdminComment" not in ask("scontrol", "show", "job", job.id)


def test_a_signal_from_the_environment_comes_no_earlier_than_it_would_have():
    job = Job("signalled", "true", history={})
    job.user.env["SBATCH_SIGNAL"] = "B:USR1@1500"
    job.id = job.user.submit("echo run >>runs; sleep 40", "-Jsignalled", "--hold", "--mem=300M", "--time=30")
    job.start().assert_finishes()


def cached_bytes():
    return int(re.search(r"(?m)^file (\d+)", ask("sh", "-c", "cat /sys/fs/cgroup/system.slice/*.scope/memory.stat"))[1])


@pytest.mark.parametrize("neighbour_mib", [32, 400])
def test_cache_is_lent_while_it_is_free_and_topped_up_when_it_is_not(neighbour_mib):
    ask("install", program("lookup"), BIN)
    table = Path(f"/mnt/disk/table-{neighbour_mib}")
    ask("dd", "if=/dev/zero", f"of={table}", "bs=1M", "count=150", "oflag=direct", "status=none")
    neighbour = filler(f"beside-{neighbour_mib}", neighbour_mib)
    before_bytes = cached_bytes()
    job = Job(f"reader-{neighbour_mib}", f"until [ -e go ]; do lookup pread {table} 20000; done").start()
    if neighbour_mib > 32:
        soon(top_ups)
        neighbour.go()
    soon(lambda: cached_bytes() > before_bytes + 120 * MIB)
    assert neighbour_mib > 32 or top_ups() == []
    job.go()
    neighbour.go()
    job.assert_finishes()
    table.unlink()
    assert_all_is_over()


def test_a_job_is_topped_up_with_every_cpu_taken_and_its_time_is_extended():
    full = filler("cpus", 50, "-c63")
    job = Job("cornered", f"hog 120 1; touch grown; {UNTIL_GO}").start()
    soon(lambda: job.has("grown") and top_ups())
    assert {state for state, _ in top_ups()} == {"PENDING"} and job["TimeLimit"] == "00:17:00"
    soon(lambda: job["TimeLimit"] == "00:30:00")
    for each in job, full:
        each.go()
        each.assert_finishes()
    assert "likely" not in job.output()
    assert_all_is_over()


def test_a_rescue_is_a_top_up():
    POLICY.write_text(f"{RULES}rescue_memory = 200M\n")
    job = Job("rescued", f"hog +130 20 130 600 & {UNTIL_GO}; srun --overlap true && kill $!", asked=["--mem=100M"],
              history=None)
    soon(lambda: "rescued" in job.output() and top_ups())
    job.go()
    job.assert_finishes()
    assert_all_is_over()
