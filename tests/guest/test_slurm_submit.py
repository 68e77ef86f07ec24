"""On a real Slurm: a job whose request headroom lowered still finishes, by `submit` and by the cli_filter.

Every job is submitted first, and they run side by side.
"""
import json
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from guest.slurm_support import Slurm, User, ask, install_programs, write_gate, HOOKS
from harness import MIB, ROOT, events, wait_for

ASKED = "#SBATCH --mem=600M --time=30"
COUNT = "echo run >>runs$SLURM_ARRAY_TASK_ID"
FIRST_TRY = '[ -n "$SLURM_RESTART_COUNT" ] ||'
KILL_MONITOR = "kill -9 $(pgrep -P $PPID -x headroom)"
SUBMITTED = {
    "usual": "hog 20 1",
    "jump": "hog 200 1; echo after >>after",
    "monitor-killed": f"{KILL_MONITOR}; hog 200 1",
    "tmpfs": "f=/dev/shm/$SLURM_JOB_ID$SLURM_RESTART_COUNT; dd if=/dev/zero of=$f bs=1M count=150 && rm $f",
    "step": "srun hog 200 1",
    "slow": f"{FIRST_TRY} sleep 100",
    "failing": "exit 3",
    "cancelled": "touch started; sleep 300",
    "array": '[ "$SLURM_ARRAY_TASK_ID" = 1 ] || hog 200 1',
    "by-cpu": "hog 200 1",
}
FILTERED = {
    "site-climb": "hog +200 12 200 1",
    "site-jump": "hog 400 1",
    "site-slow": "sleep 75",
    "site-failing": "exit 3",
}
SHOWS_ITSELF = """#!/bin/bash
#SBATCH -o "out %x.txt" --comment=kept
# a comment
echo "$LINENO ${0##*/} $# $1 $SLURM_JOB_NAME $(umask)"; md5sum <"$0"; greet
env | grep -v '^SLURM\\|^SSH\\|^GPU\\|^CUDA\\|^ROCR' | sort | md5sum; ls /proc/self/fd; grep Sig[BI] /proc/self/status
trap 'echo got USR1 >&2' USR1; touch started; sleep 300 & wait; sleep 1; kill $!
exit 7"""


def setting(job, key):
    return re.search(rf"\b{key}=(\S*)", ask("scontrol", "show", "job", job))[1]


def learn(user, name, runtime=8, peak=20):
    user("headroom", "import", "-", input="".join(json.dumps({
        "id": f"past{i}", "name": name, "user": user.name, "status": "completed", "start": time.time() - 1000 * (i + 1),
        "runtime": runtime + i / 10, "peak_memory": peak * MIB + i * 10000, "requested_memory": 600 * MIB,
        "requested_walltime": 1800, "cpus": 1}) + "\n" for i in range(12)))


class Job:
    queue = ""  # the latest listing, since each command costs a second in the guest

    def __init__(self, name, line, command, *options, asked=ASKED, **history):
        self.user = user = User(name)
        learn(user, "solve", **history)
        (user.home / "job.sh").write_text(f"#!/bin/sh\n#SBATCH -J solve\n{asked}\n{COUNT}\n{line}\n")
        process = user.start(*command, "--parsable", *options, "job.sh")
        self.id, self.said = (text.strip() for text in process.communicate())
        assert process.returncode == 0, self.said

    def show(self):
        return ask("scontrol", "show", "job", self.id)

    def add_dependent(self):
        self.dependent = self.user.submit("echo run >>dependent", f"--dependency=afterok:{self.id}", "-p", "main")

    def lines(self, name):
        path = self.user.home / name
        return len(path.read_text().splitlines()) if path.exists() else 0

    def tries(self):
        return sorted((r for r in self.user.records() if not r["id"].startswith("past")), key=lambda r: r["start"])

    def wait(self, job=None):
        """Slurm lets a requeued job start after two minutes, unless it is told otherwise."""
        def has_ended():
            listed = "\n".join(re.findall(rf"^{job or self.id}(?:_\d+)? (.*)", Job.queue, re.M))
            assert "Never" not in listed, self.user.output(self.id)
            if listed and not re.search("PENDING|RUNNING|COMPLETING|REQUEUE", listed):
                return {line.split()[0] for line in listed.splitlines()}
            time.sleep(5)
            Job.queue = ask("squeue", "-h", "-r", "-t", "all", "-o", "%i %T %r")
            for waiting in re.findall(r"(\S+) PENDING BeginTime", Job.queue):
                subprocess.run(["scontrol", "update", f"JobId={waiting}", "StartTime=now"], check=False)
        return wait_for(has_ended, 400)

    def assert_finishes(self, runs):
        assert self.wait() == {"COMPLETED"}, self.user.output(self.id)
        assert self.wait(self.dependent) == {"COMPLETED"}
        assert (self.lines("runs"), self.lines("dependent")) == (runs, 1)


def write_policy(text):
    Path("/etc/headroom").mkdir(exist_ok=True)
    Path("/etc/headroom/policy.conf").write_text(text)


@pytest.fixture(scope="module")
def jobs():
    install_programs()
    Path("/etc/slurm").mkdir(exist_ok=True)
    shutil.copy(ROOT / "contrib/slurm/cli_filter.lua", "/etc/slurm")
    write_policy("[defaults]\nresize_factor = 30\n[queue hooked]\nresize = apply\n[queue advised]\nresize = advise\n"
                 "[queue shadowed]\nresize = shadow\naction = observe\n")
    subprocess.run([ROOT / "tests/guest/slurm", *(f"{key}={write_gate(name)}" for key, name in HOOKS.items()),
                    "CliFilterPlugins=lua", "PartitionName=hooked Nodes=ALL MaxTime=120",
                    "PartitionName=advised Nodes=ALL", "PartitionName=shadowed Nodes=ALL"], check=True)
    submit, all_jobs = ("headroom", "submit"), {}
    for name in sorted([*SUBMITTED, *FILTERED], key=lambda name: "slow" not in name):
        options = {"array": ["--array=1-2"]}.get(name, [])
        asked = "#SBATCH -c 2 --mem-per-cpu=300M" if name == "by-cpu" else ASKED
        all_jobs[name] = (Job(name, SUBMITTED[name], submit, *options, asked=asked) if name in SUBMITTED else
                          Job(name, FILTERED[name], ["sbatch"], "-p", "hooked", "--comment=mine"))
        if "failing" not in name and name != "cancelled":
            all_jobs[name].add_dependent()
    return all_jobs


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


def test_stdin_and_wrap_keep_their_names_and_are_learnt(jobs):
    user = User("wrapper")
    ids = [user("headroom", "submit", "--parsable", "--wrap", "hog 30 1; echo 'it''s' $0").strip(),
           user("headroom", "submit", "--parsable", input="#!/bin/sh\nhog 30 1\n").strip()]
    assert Slurm().wait(*ids) == ["COMPLETED"] * 2
    assert [setting(job, "JobName") for job in ids] == ["wrap", "sbatch"]
    assert re.fullmatch(r"its /\S+/slurm_script\n", user.output(ids[0]))
    assert [(r["name"], 29 < r["peak_memory"] / MIB < 45) for r in user.records()] == [("hog", True)] * 2


def test_a_learnt_job_asks_for_less_and_runs_once(jobs):
    job = jobs["usual"]
    assert re.search(r"TimeLimit=00:0.*MinMemoryNode=\d\dM", job.show(), re.S)
    assert "lowered from 600 MiB" in job.said and "runs again" in job.said
    job.assert_finishes(runs=1)
    assert job.user.output(job.id) == ""
    [record] = job.tries()
    assert (record["owner_memory"], record["owner_walltime"]) == (600 * MIB, 1800)
    assert 19 < record["peak_memory"] / MIB < 30


@pytest.mark.parametrize("name", ["failing", "site-failing"])
def test_a_failure_of_its_own_is_not_retried(jobs, name):
    job = jobs[name]
    assert job.wait() == {"FAILED"} and job.lines("runs") == 1 and setting(job.id, "ExitCode") == "3:0"


@pytest.mark.parametrize("name", ["jump", "monitor-killed", "tmpfs", "step", "by-cpu", "site-jump"])
def test_ten_times_the_memory_finishes_under_the_same_id(jobs, name):
    job = jobs[name]
    assert "lowered" in job.said
    job.wait()
    job.assert_finishes(runs=int(setting(job.id, "Restarts")) + 1)
    assert 2 <= job.lines("runs") <= 4
    if name in ("jump", "site-jump"):
        *lost, last = job.tries()
        assert {r["status"] for r in lost} == {"oom"} and events(lost[0], "requeue") and last["status"] == "completed"


def test_one_task_of_an_array_is_retried_alone(jobs):
    job = jobs["array"]
    job.assert_finishes(runs=0)
    assert job.lines("runs1") == 1 and job.lines("runs2") >= 2


def test_the_filter_follows_the_policy(jobs):
    def try_out(name, *options):
        job = Job(name, "hog 20 1", ["sbatch"], *options)
        return job, re.search("TimeLimit=00:30:00.*MinMemoryNode=600M", job.show(), re.S)

    for name, options in {"opted": ["--comment=headroom=off"], "unrepeatable": ["--no-requeue"]}.items():
        job, is_unchanged = try_out(name, "-p", "hooked", "--hold", *options)
        assert is_unchanged and job.said == ""
    job, is_unchanged = try_out("advised", "-p", "advised", "--hold")
    assert is_unchanged and re.search(r"should ask for --mem=\d+M --time=\d+", job.said)
    job, is_unchanged = try_out("shadowed", "-p", "shadowed")
    assert is_unchanged and job.said == "" and "Comment=" not in job.show()
    assert job.wait() == {"COMPLETED"} and wait_for(job.tries) and job.user.output(job.id) == ""


def test_the_hooks_give_memory_back_in_place(jobs):
    job = jobs["site-climb"]
    assert re.search(r"MinMemoryNode=\d\dM.*Comment=mine headroom: owner asked --mem=600M --time=30", job.show(), re.S)
    job.assert_finishes(runs=1)
    [record] = wait_for(job.tries)
    assert events(record, "resize") and not events(record, "memory_warning") and record["owner_memory"] == 600 * MIB


def test_the_hooks_give_time_back_in_place(jobs):
    job = jobs["site-slow"]
    assert "to 1 min" in job.said
    job.assert_finishes(runs=1)
    assert "00:02:00" <= setting(job.id, "TimeLimit") <= "00:30:00"


def test_ten_times_the_time_finishes_under_the_same_id(jobs):
    job = jobs["slow"]
    assert "--time=1." in job.said
    job.assert_finishes(runs=2)
    assert job.tries()[0]["status"] == "timeout"


def test_a_reservation_keeps_the_time_and_a_hung_headroom_changes_nothing(jobs):
    ask("scontrol", "create", "reservation", "starttime=now+1day", "duration=10", "users=root", "nodes=ALL")
    job = Job("reserved", "true", ["sbatch"], "-p", "hooked", "--hold")
    assert re.search(r"TimeLimit=00:30:00.*MinMemoryNode=\d\dM", job.show(), re.S)
    filter_path = Path("/etc/slurm/cli_filter.lua")
    filter_path.write_text(filter_path.read_text().replace("(headroom filter", "(echo mem 10M; sleep 900; true"))
    assert "MinMemoryNode=600M" in Job("hung", "true", ["sbatch"], "-p", "hooked", "--hold").show()
