"""`show JOBID` for a user with no root and no history, on a Slurm with slurmdbd."""
import json
import re
import subprocess
import time
from types import SimpleNamespace

import pytest

from guest.slurm_support import User, ask, install_programs
from harness import MIB, ROOT, wait_for
from runs import plain
from submit.support import await_jobs

BOOKED = "headroom: --mem=600M booked=200M --time=30 booked=5 lead=6"


@pytest.fixture(scope="module")
def jobs():
    install_programs()
    subprocess.run([ROOT / "tests/guest/slurm", "-a"], check=True)
    user = User("newcomer")
    asked = ("--mem=600M", "--time=30")
    regular = User("regular")
    # Under PrivateData=jobs, sacct shows nothing to a user whom slurmdbd does not know.
    ask("sacctmgr", "-i", "add", "account", "visitors")
    ask("sacctmgr", "-i", "add", "user", "newcomer,regular", "account=visitors")
    regular("headroom", "import", "-", input="".join(json.dumps(plain(
        f"past{i}", name="tried", user="regular", start=time.time() - 1000 * (i + 1), runtime=8, cpus=1,
        peak_memory=20 * MIB + i * 10000, requested_memory=600 * MIB)) + "\n" for i in range(12)))
    (regular.home / "job.sh").write_text("#!/bin/bash\nhog $((SLURM_ARRAY_TASK_ID == 1 ? 300 : 10)) 2\n")
    tried = regular("headroom", "submit", "--parsable", "--requeue", "--array=1-2", "-J", "tried", *asked, "job.sh")
    ids = SimpleNamespace(
        regular=regular, tried=tried.strip(), user=user,
        plain=user.submit("srun hog 60 6", "-J", "solve", *asked),
        oom=user.submit("hog 200 4", "-J", "grow", "--mem=60M", "--time=30"),
        array=user.submit("sleep 3; [ $SLURM_ARRAY_TASK_ID != 3 ]", "-J", "sweep", "--array=1-3", *asked),
        booked=user.submit("sleep 1", "-J", "small", "--hold", *asked),
        running=user.submit("sleep 600", "-J", "long", *asked))
    ask("scontrol", "update", f"JobId={ids.booked}", "MinMemoryNode=200", "TimeLimit=5", f"AdminComment={BOOKED}")
    ask("scontrol", "release", ids.booked)
    await_jobs([ids.tried, ids.plain, ids.oom, ids.array, ids.booked])
    ids.waiting = user.submit("true", "-J", "later", "--begin=now+1day", *asked)

    def accounting_has_caught_up():
        time.sleep(2)
        running = {step.split(".")[0] for step in ask("sacct", "-anP", "--state=R", "--format=JobID").split()}
        return running == {ids.running} and ask("sacct", "-nP", "-j", ids.waiting).strip()
    wait_for(accounting_has_caught_up, 300)
    yield ids
    ask("scancel", ids.waiting, ids.running)


def show(jobs, id):
    text = jobs.user("headroom", "show", id)
    print(text)
    return text


def test_a_past_job_gets_lines_that_sbatch_takes_and_that_predict_agrees_with(jobs):
    text = show(jobs, jobs.plain)
    assert re.search(r"Outcome +completed.*\nAsked for 600 MiB, 30 min, 1 CPU\nUsed +[67]\d.* MiB of memory", text)
    lines = re.findall("^#SBATCH .*", text, re.M)
    assert 60 < int(re.search(r"--mem=(\d+)M", lines[0])[1]) < 600
    (jobs.user.home / "job.sh").write_text("#!/bin/sh\n#SBATCH -J solve -p main --mem=600M --time=30\nsrun hog\n")
    assert "Request: " + " ".join(line.split()[1] for line in lines) in jobs.user("headroom", "predict", "job.sh")
    jobs.user("sbatch", "--test-only", input="\n".join(["#!/bin/sh", *lines, "true\n"]))
    assert show(jobs, f"{jobs.plain}.0") == text


def test_a_job_that_ran_out_of_memory_is_told_to_ask_for_more(jobs):
    text = show(jobs, jobs.oom)
    assert "ran out of memory" in text and int(re.search(r"#SBATCH --mem=(\d+)M", text)[1]) > 60


def test_an_array_and_one_of_its_tasks(jobs):
    assert re.search(rf"2 completed, 1 failed\n(.*\n)*Outliers +{jobs.array}_3, failed", show(jobs, jobs.array))
    assert re.match(rf"Job +{jobs.array}_2, sweep.*\nOutcome +completed", show(jobs, f"{jobs.array}_2"))


def test_a_booked_job_has_what_its_user_asked_for(jobs):
    assert re.search(r"Asked for 600 MiB, 30 min, 1 CPU\nBooked +200 MiB, 5(.0)? min\n", show(jobs, jobs.booked))


def test_a_submitted_task_has_its_attempts_and_the_reason_for_its_request(jobs):
    text = jobs.regular("headroom", "show", f"{jobs.tried}_1")
    print(text, jobs.regular("headroom", "show", jobs.tried), jobs.regular("headroom", "history", "-n", 5))
    assert re.search(r"Outcome +completed .* on attempt \d\nAsked for 600 MiB.*\nTried .*\nWhy +memory lowered", text)
    assert re.search(r"Attempt 1 ran out of memory", text) and int(re.search(r"--mem=(\d+)M", text)[1]) > 300
    assert f"job {jobs.tried}_1: this is the" in (jobs.regular.home / f"slurm-{jobs.tried}_1.out").read_text()
    assert "Tasks     2 completed\nRequeued" in jobs.regular("headroom", "show", jobs.tried)


def test_jobs_that_have_not_ended_and_one_that_never_was(jobs):
    assert "running for" in show(jobs, jobs.running)
    assert "waiting in the queue\nAsked for 600 MiB, 30 min, 1 CPU" in show(jobs, jobs.waiting)
    assert "has no such job" in jobs.user("sh", "-c", "headroom show 99999 2>&1", status=1)
