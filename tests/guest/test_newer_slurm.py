"""What Slurm does after 22.05, on stand-ins: SLUID cgroups, pid namespaces, memory.oom.group and a lowered limit."""
import json
import os
import shlex
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from cgroups import inside, limit, make_cgroup
from guest.slurm_support import BIN, User, install_programs
from harness import MIB, events, wait_for

STAND_INS = Path("/usr/local/stand-ins")
POLICY = Path("/etc/headroom/policy.conf")
TASK_PROLOG = "SLURM_TASK_PID=$$ headroom hook task-prolog"


@pytest.fixture(autouse=True, scope="module")
def node():
    install_programs()
    STAND_INS.mkdir(exist_ok=True)
    shutil.copy("/bin/dash", STAND_INS / "slurmstepd")
    for command in "squeue", "scontrol":
        shutil.copy("/bin/false", STAND_INS / command)
    POLICY.parent.mkdir(exist_ok=True)
    before = POLICY.read_text() if POLICY.exists() else None
    POLICY.write_text("rescue_memory = 30M\n")
    yield
    POLICY.unlink() if before is None else POLICY.write_text(before)


class Job:
    """A batch step with 400 MiB, in the cgroups of Slurm 26.05, and with memory.oom.group as OOMKillStep sets it."""

    def __init__(self, number, scope="slurmstepd.scope", past_peak=None):
        self.number, self.user = number, User(f"newer{number}")
        self.folder = make_cgroup(f"system.slice/{scope}/sEKNKTV3WPV{number}", 400 * MIB)
        self.step = make_cgroup(self.folder / "step_batch/user", 400 * MIB)
        (self.step / "memory.oom.group").write_text("1")
        self.env = {"PATH": f"{STAND_INS}:{BIN}:/usr/bin:/bin", "SLURMD_NODENAME": "n1", "SLURM_JOB_ID": str(number),
                    "SLURM_JOB_USER": self.user.name, "SLURM_JOB_UID": str(self.user.uid),
                    "SLURM_JOB_GID": str(self.user.uid)}
        if past_peak:
            self.user("headroom", "import", "-", input="".join(json.dumps({
                "id": f"past{i}", "name": "sim", "user": self.user.name, "status": "completed", "runtime": 600,
                "start": time.time() - 1000 * (i + 1), "peak_memory": past_peak + i * 10000}) + "\n" for i in range(9)))

    def hook(self, stage, **variables):
        subprocess.run([BIN / "headroom", "hook", stage], env=self.env | variables, check=True)

    def start(self, script, namespace=True):
        """As under namespace/linux, slurmstepd is in the job's pid namespace too, which has its own /proc."""
        task, uid = make_cgroup(self.step / "task_0"), self.user.uid
        line = (f"(echo 0 >{task}/cgroup.procs; exec setpriv --reuid={uid} --regid={uid} --clear-groups "
                f"sh -c {shlex.quote(script)}); exit")
        words = ["bash", "-c", f'exec -a "slurmstepd: [{self.number}.batch]" slurmstepd -c "$0"', line]
        with open(self.user.home / "out", "w") as out:
            shutil.chown(out.name, uid)
            self.process = subprocess.Popen(
                ["unshare", "--pid", "--fork", "--mount-proc"] * namespace + words, stdin=subprocess.PIPE, stderr=out,
                cwd=self.user.home, preexec_fn=inside(make_cgroup(self.folder / "step_batch/slurm")), bufsize=0,
                env=self.user.env | self.env | {"SLURM_MEM_PER_NODE": "400", "SLURM_JOB_NAME": "sim"})

    def start_hooked(self, script):
        self.hook("prolog")
        wait_for(Path(f"/run/headroom-hooks/job-{self.number}-n1").exists)
        self.start(f"{TASK_PROLOG}; {script}")

    def lower(self, mib):
        for folder in self.step, self.folder:
            (folder / "memory.max").write_text(str(mib * MIB))

    def await_line(self, text):
        out = self.user.home / "out"
        try:
            wait_for(lambda: text in out.read_text())
        except AssertionError:
            pytest.fail(f"no {text!r} in {out.read_text()!r}")

    def record(self):
        [record] = [run for run in self.user.records() if not run["id"].startswith("past")]
        return record


def test_a_prefix_warns_of_a_lowered_limit():
    job = Job(501, "n1_slurmstepd.scope", past_peak=200 * MIB)
    job.start("exec headroom run --interval 0.2s --name sim -c 'hog 30 1; echo ready >&2; read line'")
    job.await_line("ready")
    job.await_line("similar runs")
    job.lower(100)
    job.await_line("100 MiB")
    job.process.communicate(b"\n")
    record = job.record()
    assert [record[key] for key in ("status", "mode", "scheduler_job")] == ["completed", "scheduler", "501"]
    assert (record["requested_memory"], record["memory_ceiling"]) == (400 * MIB, 100 * MIB)
    [lowered], [warning] = events(record, "limit_lowered"), events(record, "memory_warning")
    assert lowered["t"] <= warning["t"] and 30 * MIB <= record["peak_memory"] < 60 * MIB


@pytest.mark.parametrize("namespace", [False, True])
def test_a_prefix_that_dies_with_its_step_is_recorded_afterwards(namespace):
    job = Job(510 + namespace)
    job.lower(100)
    job.start("exec headroom run -- hog +200 4", namespace)
    job.process.communicate()
    wait_for(lambda: "populated 0" in (job.step / "cgroup.events").read_text())
    for folder in job.step / "task_0", job.step:
        folder.rmdir()
    if namespace:  # where the supervisor cannot be looked up, and so counts as gone after ten silent minutes
        [checkpoint] = job.user.home.glob(".local/state/headroom/running/*.v1")
        os.utime(checkpoint, (0, 0))
    record = job.record()
    assert (record["status"], record["peak_memory"]) == ("oom", 100 * MIB)


def test_the_hooks_rescue_from_a_lowered_limit_and_never_undo_one():
    job = Job(503, "n1_slurmstepd.scope", past_peak=110 * MIB)
    job.start_hooked(f"read line; {TASK_PROLOG}; echo next step >&2; read line; hog 200 60")
    job.await_line("similar runs")
    job.lower(100)
    job.await_line("rescued: the site raised the memory limit 100 MiB")
    assert 110 * MIB <= limit(job.folder) == limit(job.step) <= 130 * MIB
    job.lower(60)
    job.process.stdin.write(b"\n")
    job.await_line("next step")
    job.process.communicate(b"\n")
    job.hook("epilog", SLURM_JOB_EXIT_CODE="253")
    job.await_line("needed more than the 60 MiB of the batch job;")
    assert limit(job.folder) == limit(job.step) == 60 * MIB
    record = job.record()
    assert [record[key] for key in ("status", "name", "scheduler_job")] == ["oom", "sim", "503"]
    assert (len(events(record, "limit_lowered")), len(events(record, "rescue"))) == (2, 1)
