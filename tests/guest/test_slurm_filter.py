"""On a real Slurm, the cli_filter lowers requests by the policy, and the hooks give them back."""
import re

import pytest

from guest.slurm_support import ask
from guest.submit_support import FILTER, SUBMIT, Job, setting
from harness import MIB, ROOT, events, wait_for

HOOKED = ["sbatch", "-p", "hooked", "--comment=mine"]


@pytest.fixture(scope="module")
def jobs():
    return {
        "site-slow": Job("site-slow", "sleep 70", HOOKED).with_dependent(),
        "site-climb": Job("site-climb", "hog +200 12 200 1", HOOKED).with_dependent(),
        "site-jump": Job("site-jump", "hog 400 1", HOOKED).with_dependent(),
        "site-follow": Job("site-follow", "sleep 20", [*HOOKED, "--comment=headroom: owner asked --time=30"]),
        "failing": Job("site-failing", "exit 3", HOOKED),
    }


def test_a_failure_of_its_own_is_not_retried(jobs):
    job = jobs["failing"]
    assert job.wait() == {"FAILED"} and job.lines("runs") == 1 and setting(job.id, "ExitCode") == "3:0"


def test_the_filter_follows_the_policy(jobs):
    def try_out(name, *options):
        job = Job(name, "hog 20 1", ["sbatch"], *options)
        return job, re.search("TimeLimit=00:30:00.*MinMemoryNode=600M", job.show(), re.S)

    for name, options in {"opted": ["--comment=headroom=off"], "unrepeatable": ["--no-requeue"]}.items():
        job, is_unchanged = try_out(name, "-p", "hooked", "--hold", *options)
        assert is_unchanged and (job.said == "") == (name == "opted")
    job = Job("unasked", "hog 20 1", ["sbatch"], "-p", "hooked", "--hold", asked="#SBATCH --mem=600M --time=30")
    assert re.search("TimeLimit=00:30:00.*MinMemoryNode=600M", job.show(), re.S) and "Comment=" not in job.show()
    assert re.fullmatch(r"headroom: .* would do.*--requeue.*", job.said)
    job, is_unchanged = try_out("advised", "-p", "advised", "--hold")
    assert is_unchanged and re.search(r"should ask for --mem=\d+M --time=\d+", job.said)
    job, is_unchanged = try_out("shadowed", "-p", "shadowed")
    assert is_unchanged and job.said == "" and "Comment=" not in job.show()
    assert job.wait() == {"COMPLETED"} and wait_for(job.tries) and job.user.output(job.id) == ""


def test_a_job_that_submit_has_lowered_passes_unchanged(jobs):
    job = Job("submitted", "hog 20 1", SUBMIT, "-p", "hooked", "--hold")
    assert job.said.count("memory lowered") == 1 and "Comment=" not in job.show()


def test_the_hooks_give_memory_back_in_place(jobs):
    job = jobs["site-climb"]
    assert re.search(r"MinMemoryNode=\d\dM.*Comment=mine headroom: owner asked --mem=600M --time=30", job.show(), re.S)
    job.assert_finishes(runs=1)
    [record] = wait_for(job.tries)
    assert events(record, "resize") and record["owner_memory"] == 600 * MIB
    assert {warning["from"] for warning in events(record, "memory_warning")} <= {600 * MIB}


def test_a_jump_that_comes_too_fast_is_requeued(jobs):
    jobs["site-jump"].assert_finishes_after_an_oom()


def test_a_running_job_s_time_limit_follows_its_forecast_down(jobs):
    job = jobs["site-follow"]
    assert job.wait() == {"COMPLETED"} and job.said == "" and setting(job.id, "TimeLimit") < "00:10:00"


def test_the_hooks_give_time_back_in_place(jobs):
    job = jobs["site-slow"]
    assert "to 60 s" in job.said
    job.assert_finishes(runs=1)
    assert "00:02:00" <= setting(job.id, "TimeLimit") <= "00:30:00"


def test_a_reservation_keeps_the_time_and_a_hung_headroom_changes_nothing(jobs):
    ask("scontrol", "create", "reservation", "starttime=now+1day", "duration=10", "users=root", "nodes=ALL")
    job = Job("reserved", "true", ["sbatch"], "-p", "hooked", "--hold")
    assert re.search(r"TimeLimit=00:30:00.*MinMemoryNode=\d\dM", job.show(), re.S)
    shipped = (ROOT / "contrib/slurm/cli_filter.lua").read_text()
    FILTER.write_text(shipped.replace("(headroom filter %s", "({ echo mem 10M; sleep 900; true %s; }"))
    assert "MinMemoryNode=600M" in Job("hung", "true", ["sbatch"], "-p", "hooked", "--hold").show()
