"""Jobs with a history, on a Slurm that has the hooks and the cli_filter."""
import functools
import json
import re
import subprocess
import time
from pathlib import Path

from guest.slurm_support import HOOKS, User, ask, install_programs, write_gate
from harness import MIB, ROOT, events, wait_for

SUBMIT = ("headroom", "submit")
FILTER = Path("/etc/slurm/cli_filter.lua")
ASKED = "#SBATCH --mem=600M --time=30"
COUNT = "echo run >>runs$SLURM_ARRAY_TASK_ID"
POLICY = """[defaults]
resize_factor = 30
[queue hooked]
resize = apply
[queue advised]
resize = advise
[queue shadowed]
resize = shadow
action = observe
"""


@functools.cache
def start_site():
    """Under emulation each of Slurm's commands takes a good part of the filter's usual wait."""
    install_programs()
    for folder in FILTER.parent, Path("/etc/headroom"):
        folder.mkdir(exist_ok=True)
    FILTER.write_text((ROOT / "contrib/slurm/cli_filter.lua").read_text().replace("SECONDS = 0.4", "SECONDS = 60"))
    Path("/etc/headroom/policy.conf").write_text(POLICY)
    subprocess.run([ROOT / "tests/guest/slurm", *(f"{key}={write_gate(name)}" for key, name in HOOKS.items()),
                    "CliFilterPlugins=lua", "PartitionName=hooked Nodes=ALL MaxTime=120",
                    "PartitionName=advised Nodes=ALL", "PartitionName=shadowed Nodes=ALL"], check=True)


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
        start_site()
        self.user = user = User(name)
        learn(user, "solve", **history)
        (user.home / "job.sh").write_text(f"#!/bin/sh\n#SBATCH -J solve\n{asked}\n{COUNT}\n{line}\n")
        process = user.start(*command, "--parsable", *options, "job.sh")
        self.id, self.said = (text.strip() for text in process.communicate())
        assert process.returncode == 0, self.said

    def show(self):
        return ask("scontrol", "show", "job", self.id)

    def with_dependent(self):
        self.dependent = self.user.submit("echo run >>dependent", f"--dependency=afterok:{self.id}", "-p", "main")
        return self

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

    def assert_finishes_after_an_oom(self, is_recorded=True):
        assert "lowered" in self.said
        self.wait()
        self.assert_finishes(runs=int(setting(self.id, "Restarts")) + 1)
        assert 2 <= self.lines("runs") <= 4
        if is_recorded:
            wait_for(lambda: self.tries()[-1]["status"] == "completed")
            *lost, _ = self.tries()
            assert {record["status"] for record in lost} == {"oom"} and events(lost[0], "requeue")
