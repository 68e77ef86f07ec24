"""With --oom-kill-step, which Slurm has since 24.11, an OOM kills every process of the step."""
import pytest

from guest.slurm_support import slurm  # noqa: F401
from scheduler.guest_slurm import ONCE_WATCHED
from harness import MIB, wait_for

OPTIONS = "--mem=100", "--oom-kill-step", "--job-name=sim"


@pytest.fixture(scope="module")
def jobs(slurm):  # noqa: F811
    prefixed, hooked = slurm.user("step-prefixed"), slurm.user("step-hooked")
    jobs = {prefixed: prefixed.submit("headroom run -- hog +200 8; echo survived", *OPTIONS),
            hooked: hooked.submit(f"{ONCE_WATCHED}hog +200 8; echo survived", *OPTIONS, "-p", "hooked")}
    assert slurm.wait(*jobs.values()) == ["OUT_OF_MEMORY"] * 2
    assert not any("survived" in user.output(job) for user, job in jobs.items())
    return list(jobs.items())


def test_a_prefix_that_dies_with_its_step_is_recorded_afterwards(jobs):
    user, job = jobs[0]
    [record] = user.records()
    assert (record["status"], record["peak_memory"], record["scheduler_job"]) == ("oom", 100 * MIB, job)


def test_the_hooks_record_the_oom_and_give_the_closing_line(jobs):
    user, job = jobs[1]
    wait_for(lambda: "needed more than the 100 MiB of the batch job;" in user.output(job))
    [record] = user.records()
    assert (record["status"], record["name"], record["scheduler_job"]) == ("oom", "sim", job)
