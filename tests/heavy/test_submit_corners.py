"""More ways in which a job from `submit` can start or run out, on a real Slurm in the guest."""
import re

import pytest

from guest.slurm_support import Slurm, User
from guest.submit_support import SUBMIT, Job, setting, start_site
from harness import MIB

LINES = {
    "jump": "hog 200 1",
    "tmpfs": "f=/dev/shm/$SLURM_JOB_ID$SLURM_RESTART_COUNT; dd if=/dev/zero of=$f bs=1M count=150 && rm $f",
    "step": "srun hog 200 1",
    "by-cpu": "hog 200 1",
}


@pytest.fixture(scope="module")
def jobs():
    asked = {"by-cpu": {"asked": "#SBATCH -c 2 --mem-per-cpu=300M"}}
    return {name: Job(name, line, SUBMIT, **asked.get(name, {})).with_dependent() for name, line in LINES.items()}


def test_stdin_and_wrap_keep_their_names_and_are_learnt(jobs):
    user = User("wrapper")
    ids = [user("headroom", "submit", "--parsable", "--wrap", "hog 30 1; echo 'it''s' $0").strip(),
           user("headroom", "submit", "--parsable", input="#!/bin/sh\nhog 30 1\n").strip()]
    assert Slurm().wait(*ids) == ["COMPLETED"] * 2
    assert [setting(job, "JobName") for job in ids] == ["wrap", "sbatch"]
    assert re.fullmatch(r"its /\S+/slurm_script\n", user.output(ids[0]))
    assert [(r["name"], 29 < r["peak_memory"] / MIB < 45) for r in user.records()] == [("hog", True)] * 2


@pytest.mark.parametrize("name", LINES)
def test_ten_times_the_memory_finishes_under_the_same_id(jobs, name):
    jobs[name].assert_finishes_after_an_oom(is_recorded=name == "jump")


def test_a_node_without_headroom_goes_back_to_the_owner_s_request():
    start_site()
    user = User("installer")
    user("cp", "/usr/local/bin/headroom", ".")
    user.home.chmod(0o755)
    job = Job("bare", "hog 200 1", [user.home / "headroom", "submit", "--hold"]).with_dependent()
    (user.home / "headroom").unlink()
    job.user("scontrol", "release", job.id)
    assert "lowered" in job.said
    job.assert_finishes(runs=1)
    assert setting(job.id, "MinMemoryNode") == "600M"
