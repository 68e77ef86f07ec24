"""Jobs with a history, on a plain Slurm."""
import functools
import json
import re
import subprocess
import time

from guest.slurm_support import User, ask, install_programs
from harness import MIB, ROOT, events, wait_for

SUBMIT = ("headroom", "submit")
ASKED = "#SBATCH --mem=600M --time=30 --requeue"
COUNT = "echo run >>runs$SLURM_ARRAY_TASK_ID"


@functools.cache
def start_plain():
    """Does nothing if Slurm is running."""
    install_programs()
    subprocess.run([ROOT / "tests/guest/slurm", "MinJobAge=86400", "PartitionName=few Nodes=ALL MaxCPUsPerNode=4",
                    "PartitionName=brief Nodes=ALL MaxTime=5", "PartitionName=closed Nodes=ALL State=DOWN"], check=True)


def setting(job, key):
    return re.search(rf"\b{key}=(\S*)", ask("scontrol", "show", "job", job))[1]


def learn(user, name, runtime=8, peak=20, asked=600):
    user("headroom", "import", "-", input="".join(json.dumps({
        "id": f"past{i}", "name": name, "user": user.name, "status": "completed", "start": time.time() - 1000 * (i + 1),
        "runtime": runtime + i / 10, "peak_memory": peak * MIB + i * 10000, "requested_memory": asked * MIB,
        "requested_walltime": 1800, "cpus": 1}) + "\n" for i in range(12)))


def await_jobs(jobs, seconds=400):
    """Waits until the jobs have ended. A requeued job would wait for two minutes, and is started at once."""
    def have_ended():
        waiting = [line.split() for line in ask("squeue", "-h", "-r", "-o", "%i %T %r").splitlines()]
        own = [row for row in waiting if row[0].split("_")[0] in jobs and row[2] != "PartitionDown"]
        assert not [row for row in own if "Held" in row[2]], own
        if not own:
            return True
        # A node refuses a job's start within the second in which it ended the last attempt.
        time.sleep(1.1)
        for job, state, reason, *_ in waiting:
            if (state, reason) == ("PENDING", "BeginTime"):
                subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=False)
        time.sleep(3)
    wait_for(have_ended, seconds)


class Job:
    def __init__(self, name, line, command, *options, asked=ASKED, prepare=lambda user: None, **history):
        start_plain()
        self.user = user = User(name)
        learn(user, "solve", **history)
        prepare(user)
        (user.home / "job.sh").write_text(f"#!/bin/bash\n#SBATCH -J solve\n{asked}\n{COUNT}\n{line}\n")
        process = user.start(*command, "--parsable", *options, "job.sh")
        self.id, self.said = (text.strip() for text in process.communicate())
        assert process.returncode == 0, self.said

    def show(self):
        return ask("scontrol", "show", "job", self.id)

    def with_dependent(self):
        self.dependent = self.user.submit("echo run >>dependent", f"--dependency=afterok:{self.id}", "-p", "main",
                                          "--kill-on-invalid-dep=yes")
        return self

    def lines(self, name):
        path = self.user.home / name
        return len(path.read_text().splitlines()) if path.exists() else 0

    def tries(self):
        return sorted((r for r in self.user.records() if not r["id"].startswith("past")), key=lambda r: r["start"])

    def await_start(self):
        """Waits until the script has made the file `started`."""
        try:
            wait_for((self.user.home / "started").exists, 200)
        except AssertionError:
            raise AssertionError(self.show() + self.user.output(self.id)) from None

    def wait(self, job=None):
        """Returns the states in which the job's tasks ended."""
        await_jobs([job or self.id])
        return set(ask("squeue", "-h", "-r", "-t", "all", "-j", job or self.id, "-o", "%T").split())

    def assert_finishes(self, runs):
        assert self.wait() == {"COMPLETED"}, self.user.output(self.id)
        assert self.wait(self.dependent) == {"COMPLETED"}
        assert (self.lines("runs"), self.lines("dependent")) == (runs, 1)

    def assert_finishes_after_an_oom(self, is_recorded=True):
        assert "lowered" in self.said
        self.wait()
        self.assert_finishes(runs=int(setting(self.id, "Restarts")) + 1)
        assert 2 <= self.lines("runs") <= 4
        if is_recorded:
            wait_for(lambda: self.tries()[-1]["status"] == "completed")
            *lost, _ = self.tries()
            assert {record["status"] for record in lost} == {"oom"} and events(lost[0], "requeue")
