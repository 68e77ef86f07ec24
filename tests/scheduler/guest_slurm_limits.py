"""On a real Slurm: a job gets its own limits, rescue stays within the site's, and sbatch takes the advice."""
import re
import time
from pathlib import Path

import pytest

from guest.slurm_support import ask, slurm  # noqa: F401
from scheduler.guest_slurm import learn
from harness import MIB, events, wait_for

STAYS = "touch submitted; sleep 500"
CHILD = "#!/bin/sh\nexec headroom run --signal USR1@1m -- hog 70 12\n"


def setting(job, key):
    return re.search(rf"\b{key}=(\S*)", ask("scontrol", "show", "job", job))[1]


def test_a_job_submitted_from_a_job_has_its_own_limits(slurm):  # noqa: F811
    submit = "sbatch --parsable -t 30 {} child.sh >child"
    cases = {"of-array": (submit.format("--mem-per-cpu=200"), "--array=1-2", "--mem=40"),
             "of-per-cpu": (submit.format("--mem=200"), "--mem-per-cpu=40"),
             "of-step": (f"srun sh -c '[ $SLURM_PROCID = 0 ] || {submit.format('--mem=200')}'", "-n", 2, "--mem=40")}
    users, parents = {name: slurm.user(name) for name in cases}, []
    for name, (line, *options) in cases.items():
        (users[name].home / "child.sh").write_text(CHILD)
        script = f'[ "$SLURM_ARRAY_TASK_ID" != 2 ] || exit 0\n{line}; {STAYS}'
        parents.append(users[name].submit(script, "-t", 10, *options))
    for user in users.values():
        wait_for((user.home / "submitted").exists, 200)
        child = (user.home / "child").read_text().strip()
        assert slurm.wait(child) == ["COMPLETED"], user.output(child)
        assert "likely" not in user.output(child)
        [record] = user.records()
        assert (record["scheduler_job"], record["requested_memory"]) == (child, 200 * MIB)
        assert record["placement"] != "ranks" and record["time_ceiling"] > 1500 and not events(record, "signal")
    ask("scancel", *parents)


@pytest.mark.parametrize("asked, key", [("--mem=60", "MinMemoryNode"), ("--mem-per-cpu=30", "MinMemoryCPU")])
def test_advice_after_an_oom_lets_the_job_finish(slurm, asked, key):  # noqa: F811
    user = slurm.user(key.lower())
    script = "#SBATCH -c 2 {}\nheadroom run -- hog +75 6 75 1"
    job = user.submit(script.format(asked))
    assert slurm.wait(job) != ["COMPLETED"]
    advice = re.search("Next time: (.*)", user.output(job))[1]
    job = user.submit(script.format(f"{asked}\n#SBATCH {advice}"))
    assert slurm.wait(job) == ["COMPLETED"], user.output(job)
    assert setting(job, key) == re.search(r"--mem[a-z-]*=(\S+)", advice)[1]


def test_predict_s_request_is_taken_beside_the_script_s_lines(slurm):  # noqa: F811
    ask("scontrol", "create", "PartitionName=hour", "Nodes=guest", "MaxTime=60")
    user = slurm.user("planner")
    learn(user, "solve", runtime=7200, peak_memory=800 * MIB, cpus=8)
    lines = "#SBATCH -J solve -p hour -n 4 -c 2 --mem-per-cpu=50 -t 10"
    (user.home / "job.sh").write_text(f"#!/bin/sh\n{lines}\ntrue\n")
    said = user("headroom", "predict", "job.sh")
    assert re.search(r"It may need 2 h.*MaxTime.* is 1 h", said), said
    job = user.submit(f"{lines}\n#SBATCH {said.split('Request: ')[1]}true", "--hold")
    assert (setting(job, "TimeLimit"), setting(job, "NumCPUs")) == ("01:00:00", "8")
    assert 100 < int(setting(job, "MinMemoryCPU").rstrip("M")) <= 150
    ask("scancel", job)


@pytest.fixture
def generous_policy():
    policy = Path("/etc/headroom/policy.conf")
    policy.parent.mkdir(exist_ok=True)
    policy.write_text("[defaults]\nrescue_time = 20m\n")
    yield
    policy.unlink()


def test_rescue_stops_at_max_time_and_before_a_reservation(slurm, generous_policy):  # noqa: F811
    users, jobs = {}, {}
    for name, most in ("full", 1), ("capped", 2), ("reserved", "UNLIMITED"):
        ask("scontrol", "create", f"PartitionName={name}", "Nodes=guest", f"MaxTime={most}")
        users[name] = slurm.user(name)
        learn(users[name], name, runtime=600, peak_memory=5 * MIB)
    for name, user in users.items():
        jobs[name] = user.submit("sleep 600", "-J", name, "-p", name, "-t", 1, "--mem=40")
    wait_for(lambda: slurm.states()[jobs["reserved"]] == "RUNNING")
    start = time.mktime(time.strptime(setting(jobs["reserved"], "StartTime"), "%Y-%m-%dT%H:%M:%S")) + 210
    ask("scontrol", "create", "reservation", "ReservationName=repair", "Users=root", "Nodes=guest", "Duration=60",
        time.strftime("StartTime=%Y-%m-%dT%H:%M:%S", time.localtime(start)))
    try:
        for name, user in users.items():
            wait_for(lambda: re.search("rescued|no more time", user.output(jobs[name])), 100)
        assert [setting(job, "TimeLimit") for job in jobs.values()] == ["00:01:00", "00:02:00", "00:03:00"]
    finally:
        ask("scontrol", "delete", "ReservationName=repair")
        ask("scancel", *jobs.values())
    assert "no more time can be given: the job has reached the site's limit" in users["full"].output(jobs["full"])
    for name, most in ("full", 1), ("capped", 2):
        output = users[name].output(jobs[name])
        assert re.search(rf"It may need .*MaxTime.*rerun with --time=0:0{most}:00", output), output
        assert all(time <= f"0:0{most}:00" for time in re.findall(r"--time=(\S+)", output)), output
