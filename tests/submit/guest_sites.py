"""`submit` on a real Slurm with accounting, limits and plugins."""
import re
import subprocess
from pathlib import Path

import pytest

from guest.slurm_support import User, ask, install_programs
from submit.support import SUBMIT, await_jobs, learn, setting
from harness import MIB, ROOT, wait_for

SCRIPT = "#!/bin/bash\n#SBATCH -J solve --mem=600M --time=30 --requeue\n{}\n"
ROUTES = """function slurm_job_submit(job)
  if job.time_limit < 10 then job.partition = "brief" end
  job.requeue = 0
  return slurm.SUCCESS
end
function slurm_job_modify() return slurm.SUCCESS end
"""


@pytest.fixture(scope="module")
def user():
    install_programs()
    user = User("member")
    subprocess.run([ROOT / "tests/guest/slurm", "-a", "AccountingStorageEnforce=limits,qos",
                    "PartitionName=brief Nodes=ALL MaxTime=10"], check=True)
    for line in ["add qos large MinTRESPerJob=mem=300", "add qos small MaxTRESPerJob=mem=16", "add account lab",
                 "add user member Account=lab QOS=normal,large,small DefaultQOS=normal"]:
        ask("sacctmgr", "-i", *line.split())
    wait_for(lambda: "UserName=member" in ask("scontrol", "show", "assoc_mgr", "flags=assoc"))
    return user


def submit(user, *words, line="hog 100 0.2"):
    (user.home / "job.sh").write_text(SCRIPT.format(line))
    process = user.start(*SUBMIT, "--parsable", *words)
    job, said = process.communicate()
    assert process.returncode == 0, said
    return job.strip(), said


def test_jobs_that_were_never_watched_are_learnt_from_accounting(user):
    (user.home / "old.sh").write_text("#!/bin/sh\n#SBATCH --mem=600M --time=30\nhog 30 5\n")
    await_jobs([user("sbatch", "--parsable", *words).strip() for _ in range(4)
                for words in (["old.sh"], ["--mem=600M", "--wrap", "hog 30 5 | cat"])])
    wait_for(lambda: user("sacct", "-nXo", "state").split() == ["COMPLETED"] * 8)
    for words in ["old.sh"], ["--mem=600M", "--wrap", "hog 30 5 | cat"]:
        said = user.start(*SUBMIT, "--dry-run", *words).communicate()[1]
        assert re.search(r"by [45] similar runs, --mem=\d+M .*would do", said), said
    assert {run["name"] for run in user.records()} == {"old.sh", "hog"}
    assert [25 < run["peak_memory"] / MIB < 80 for run in user.records()] == [True] * 8


def test_the_limits_of_a_qos_hold_no_job_for_ever(user):
    learn(user, "solve")
    large, _ = submit(user, "--qos=large", "job.sh")
    small, said = submit(user, "--qos=small", "--mem=10M", "--hold", "job.sh")
    await_jobs([large])
    assert (setting(large, "JobState"), setting(large, "MinMemoryNode")) == ("COMPLETED", "300M")
    assert int(setting(small, "MinMemoryNode")[:-1]) <= 16, said


def test_a_job_with_a_deadline_a_reservation_or_two_partitions_keeps_its_request(user):
    ask("scontrol", "create", "reservation", "Reservation=course", "StartTime=now+1day", "Duration=60", "Users=member",
        "Nodes=ALL")
    for option in "--deadline=now+2hours", "--reservation=course", "--partition=brief,main":
        job, _ = submit(user, option, "--hold", "job.sh")
        assert (setting(job, "MinMemoryNode"), setting(job, "TimeLimit")) == ("600M", "00:30:00")


def test_a_job_finishes_where_job_submit_routes_it_and_forbids_requeuing(user):
    Path("/etc/slurm/job_submit.lua").write_text(ROUTES)
    with open("/etc/slurm/slurm.conf", "a") as settings:
        settings.write("JobSubmitPlugins=lua\n")
    ask("scontrol", "reconfigure")
    job, said = submit(user, "job.sh")
    await_jobs([job])
    assert "job_submit" in said
    assert [setting(job, key) for key in ("JobState", "Partition", "Requeue")] == ["COMPLETED", "main", "0"]
