"""On a real Slurm, `submit` changes no job's outcome. guest_differential.py has the whole differential test."""
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from guest.slurm_support import BIN, Slurm, User, ask
from submit.cases import compare, run_trials
from submit.support import SUBMIT, Job, await_jobs, learn, setting, start_plain
from harness import MIB, ROOT, events, program, wait_for

WITH_CONSENT = ["next-line", "itself", "shell-options", "inherited-restarts", "array", "steps-by-cpu", "step-memory",
                "hidden-step", "sourced-lookup", "deadline", "reads-limit", "kill-group"]
VARIANTS = [(name, True, "past") for name in WITH_CONSENT] + [("consumes", False, "past")]
TRAPS = """trap 'echo script $((++count))' USR1; (trap 'echo child; exit' USR1; sleep 300 & wait) 2>/dev/null &
touch started; until ((count == 2)); do wait; done; sleep 2"""


def count_rpcs(user):
    found = re.search(rf"^\s+{user.name} .*count:(\d+)", ask("sdiag"), re.M)
    return int(found[1]) if found else 0


def slow_controller(user):
    """Each of the job's own calls on the controller takes 8 s."""
    (user.home / "slow").mkdir()
    for name in "scontrol", "squeue":
        path = user.home / "slow" / name
        path.write_text(f'#!/bin/sh\n[ -z "$SLURM_JOB_ID" ] || sleep 8\nexec /usr/bin/{name} "$@"\n')
        path.chmod(0o755)
    user.env["PATH"] = f"{user.home}/slow:{user.env['PATH']}"


@pytest.fixture(scope="module")
def jobs():
    return {
        "slow": Job("slow", '[ -n "$SLURM_RESTART_COUNT" ] || sleep 100', SUBMIT,
                    prepare=slow_controller).with_dependent(),
        "alone": Job("alone", "kill -9 $(pgrep -P $PPID -xf '.*submitted-job.*' | tail -n 1); hog 200 1", SUBMIT,
                     prepare=slow_controller).with_dependent(),
        "kept": Job("kept", "touch started; until [ -e go ]; do sleep 1; done; hog 200 1", SUBMIT,
                    asked="#SBATCH --mem=600M --requeue").with_dependent(),
        "usual": Job("usual", "hog 20 1", SUBMIT),
        "failing": Job("failing", "exit 3", SUBMIT),
        "cancelled": Job("cancelled", "touch started; sleep 300", SUBMIT),
        "signalled": Job("signalled", TRAPS, SUBMIT, asked="#SBATCH --mem=600M"),
    }


@pytest.fixture(scope="module")
def pairs():
    return run_trials(VARIANTS)


def test_an_oom_is_not_held_against_the_next_attempt_in_a_cgroup_that_slurm_could_not_remove(jobs):
    job = jobs["kept"]
    job.await_start()
    script = ask("pgrep", "-n", "-u", job.user.name, "-f", "slurm_script").strip()
    cgroup = Path("/sys/fs/cgroup" + Path(f"/proc/{script}/cgroup").read_text().strip()[3:])
    (cgroup / "busy").mkdir()
    (job.user.home / "go").touch()
    wait_for(lambda: setting(job.id, "JobState") == "PENDING" and not (cgroup / "../../slurm").exists(), 200)
    (cgroup / "busy").rmdir()
    job.assert_finishes(runs=2)
    if f"job_{job.id}" in cgroup.parts:
        assert setting(job.id, "Restarts") == "2"
    else:  # Slurm 26.05 names a cgroup after the attempt, and so never comes back to this one
        assert setting(job.id, "Restarts") == "1"
        ask("find", cgroup.parents[2], "-depth", "-type", "d", "-delete")


def test_a_cancelled_job_is_not_retried(jobs):
    job = jobs["cancelled"]
    job.await_start()
    job.user("scancel", job.id)
    assert job.wait() == {"CANCELLED"} and job.lines("runs") == 1


def test_each_signal_reaches_the_script_or_its_whole_group_once(jobs):
    job = jobs["signalled"]
    job.await_start()
    job.user("scancel", "--batch", "--signal=USR1", job.id)
    wait_for(lambda: job.user.output(job.id))
    assert job.user.output(job.id) == "script 1\n"
    job.user("scancel", "--full", "--signal=USR1", job.id)
    assert job.wait() == {"COMPLETED"}
    assert sorted(job.user.output(job.id).splitlines()) == ["child", "script 1", "script 2"]


def test_a_learnt_job_asks_for_less_and_runs_once(jobs):
    job = jobs["usual"]
    assert re.search(r"TimeLimit=00:0.*MinMemoryNode=\d\dM.*Command=/home/usual/job.sh", job.show(), re.S)
    assert "lowered from 600 MiB" in job.said and "runs again" in job.said
    assert job.wait() == {"COMPLETED"} and job.lines("runs") == 1
    assert job.user.output(job.id) == ""
    [record] = job.tries()
    assert (record["owner_memory"], record["owner_walltime"], record["requested_walltime"]) == (600 * MIB, 1800, 60)
    assert 19 < record["peak_memory"] / MIB < 40


def test_a_failure_of_its_own_is_not_retried(jobs):
    job = jobs["failing"]
    assert job.wait() == {"FAILED"} and job.lines("runs") == 1 and setting(job.id, "ExitCode") == "3:0"


def test_ten_times_the_memory_finishes_with_no_monitor_and_a_slow_controller(jobs):
    job = jobs["alone"]
    job.assert_finishes_after_an_oom(is_recorded=False)
    assert re.search(r"attempt: the \d+ MiB of memory that headroom asked for", job.user.output(job.id))


def test_ten_times_the_time_finishes_with_a_slow_controller(jobs):
    job = jobs["slow"]
    assert "--time=1." in job.said
    job.assert_finishes(runs=2)
    assert job.tries()[0]["status"] == "timeout"
    assert re.search(r"second attempt: the .* of time that headroom asked for", job.user.output(job.id))


@pytest.mark.parametrize("name, consents, size", VARIANTS)
def test_the_outcome_is_that_of_sbatch(pairs, name, consents, size):
    compare(pairs[name, consents, size], consents, size)


def test_slurm_can_remove_the_cgroup_of_every_watched_job(pairs):
    wait_for(lambda: not list(Path("/sys/fs/cgroup/system.slice").glob("*slurmstepd.scope/*/step_batch")), 60)


def test_a_job_takes_one_id_and_few_rpcs_by_the_shipped_sbatch():
    start_plain()
    user, costs, ids = User("counted"), [], []
    learn(user, "solve")
    shutil.copytree(ROOT / "contrib/bin", user.home / "bin")
    (user.home / "job.sh").write_text("#!/bin/bash\n#SBATCH -J solve --mem=600M -t 30 --requeue\nsleep 7\n")
    for command in "/usr/bin/sbatch", user.home / "bin/sbatch":
        before = count_rpcs(user)
        ids.append(user("sh", "-c", f"PATH=~/bin:$PATH; {command} --parsable --hold job.sh 2>&1").strip())
        submitted = count_rpcs(user)
        ask("scontrol", "release", ids[-1])
        await_jobs(ids)
        costs.append((submitted - before, count_rpcs(user) - submitted))
    assert int(ids[1]) == int(ids[0]) + 1 and setting(ids[1], "MinMemoryNode") != "600M"
    assert costs[0][0] > 0 and costs[1][0] <= costs[0][0] + 2 and costs[1][1] <= costs[0][1] + 4, costs


def test_a_wrap_near_the_longest_line_is_submitted():
    start_plain()
    job = User("long")(*SUBMIT, "--parsable", "--wrap", "true " + "x" * 131000).strip()
    assert Slurm().wait(job) == ["COMPLETED"]


def test_the_cache_that_a_job_reuses_is_given_back_and_then_asked_for():
    shutil.copy(program("lookup"), BIN)
    table = Path("/mnt/disk/table")
    subprocess.run(f"head -c 150M /dev/zero >{table}; sync; dd if={table} iflag=nocache count=0 status=none",
                   shell=True, check=True)
    job = Job("reader", f"lookup pread {table} 200000", SUBMIT, runtime=200)
    assert "memory lowered" in job.said and job.wait() == {"COMPLETED"}
    stalled, finished = job.tries()
    assert "stalled" in events(stalled, "requeue")[0]["reason"] and stalled["status"] != "completed"
    assert finished["requested_memory"] == 600 * MIB
    again = job.user(*SUBMIT, "--parsable", "--hold", "job.sh").strip()
    assert int(setting(again, "MinMemoryNode")[:-1]) > 160
