"""On a real Slurm, a job whose request `submit` lowered still finishes. The jobs run side by side."""
import re

import pytest

from guest.slurm_support import Slurm, User
from guest.submit_support import SUBMIT, Job, setting
from harness import MIB, wait_for

SHOWS_ITSELF = """#!/bin/bash
#SBATCH -o "out %x.txt" --comment=kept
# a comment
echo "$LINENO ${0##*/} $# $1 $SLURM_JOB_NAME $(umask)"; md5sum <"$0"; greet
env | grep -v '^SLURM\\|^SSH\\|^GPU\\|^CUDA\\|^ROCR' | sort | md5sum; ls /proc/self/fd; grep Sig[BI] /proc/self/status
trap 'echo got USR1 >&2' USR1; touch started; sleep 300 & wait; sleep 1; kill $!
exit 7"""


@pytest.fixture(scope="module")
def jobs():
    return {
        "slow": Job("slow", '[ -n "$SLURM_RESTART_COUNT" ] || sleep 100', SUBMIT).with_dependent(),
        "alone": Job("alone", "kill -9 $(pgrep -P $PPID -x headroom); hog 200 1", SUBMIT).with_dependent(),
        "array": Job("array", '[ $SLURM_ARRAY_TASK_ID = 1 ] || hog 200 1', SUBMIT, "--array=1-2").with_dependent(),
        "usual": Job("usual", "hog 20 1", SUBMIT),
        "failing": Job("failing", "exit 3", SUBMIT),
        "cancelled": Job("cancelled", "touch started; sleep 300", SUBMIT),
    }


def test_a_cancelled_job_is_not_retried(jobs):
    job = jobs["cancelled"]
    wait_for((job.user.home / "started").exists, 200)
    job.user("scancel", job.id)
    assert job.wait() == {"CANCELLED"} and job.lines("runs") == 1


def test_the_script_runs_as_it_would_have(jobs):
    user, outputs = User("same"), []
    user.env["BASH_FUNC_greet%%"] = "() { echo hello; }"
    (user.home / "it's me.sh").write_text(SHOWS_ITSELF)
    for command in ["sbatch"], ["headroom", "submit"]:
        job = re.fullmatch(r"Submitted batch job (\d+)\n", user(*command, "it's me.sh", "a b", "--dry-run"))[1]
        wait_for((user.home / "started").exists, 200)
        (user.home / "started").unlink()
        user("scancel", "--batch", "--signal=USR1", job)
        assert Slurm().wait(job) == ["FAILED"]
        assert (setting(job, "ExitCode"), setting(job, "Comment")) == ("7:0", "kept")
        outputs.append((user.home / "out it's me.sh.txt").read_text())
    assert outputs[0] == outputs[1] and "hello" in outputs[0] and outputs[0].count("got USR1") == 1
    [record] = user.records()
    assert (record["name"], record["status"], record["exit_code"]) == ("it's me.sh", "failed", 7)


def test_a_learnt_job_asks_for_less_and_runs_once(jobs):
    job = jobs["usual"]
    assert re.search(r"TimeLimit=00:0.*MinMemoryNode=\d\dM", job.show(), re.S)
    assert "lowered from 600 MiB" in job.said and "runs again" in job.said
    assert job.wait() == {"COMPLETED"} and job.lines("runs") == 1
    assert job.user.output(job.id) == ""
    [record] = job.tries()
    assert (record["owner_memory"], record["owner_walltime"]) == (600 * MIB, 1800)
    assert 19 < record["peak_memory"] / MIB < 30


def test_a_failure_of_its_own_is_not_retried(jobs):
    job = jobs["failing"]
    assert job.wait() == {"FAILED"} and job.lines("runs") == 1 and setting(job.id, "ExitCode") == "3:0"


def test_ten_times_the_memory_finishes_even_without_its_monitor(jobs):
    jobs["alone"].assert_finishes_after_an_oom(is_recorded=False)


def test_one_task_of_an_array_is_retried_alone(jobs):
    job = jobs["array"]
    job.assert_finishes(runs=0)
    assert job.lines("runs1") == 1 and job.lines("runs2") >= 2


def test_ten_times_the_time_finishes_under_the_same_id(jobs):
    job = jobs["slow"]
    assert "--time=1." in job.said
    job.assert_finishes(runs=2)
    assert job.tries()[0]["status"] == "timeout"
