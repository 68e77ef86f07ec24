"""What only Slurm 26.05 does: each job has a pid namespace, and a running job's memory can be lowered."""
import os
from pathlib import Path

import pytest

from cgroups import ROOT, limit
from guest.slurm_support import ask, start_slurm
from scheduler.guest_slurm import learn
from harness import MIB, events, wait_for

NAMESPACES = "defaults: {auto_base_path: true, base_path: /run/namespaces, clone_ns_flags: [CLONE_NEWPID]}\n"


@pytest.fixture(scope="module")
def slurm():
    for path, text in ("/etc/slurm/namespace.yaml", NAMESPACES), ("/etc/headroom/policy.conf", "rescue_memory = 30M\n"):
        Path(path).parent.mkdir(exist_ok=True)
        Path(path).write_text(text)
    return start_slurm("NamespaceType=namespace/linux", "PrologFlags=Contain")


class Job:
    """A job of 400 MiB. Its script can `pause NAME`, which says so and waits for the test."""

    def __init__(self, slurm, name, script, *options, past_peak=None):
        self.user = slurm.user(name)
        if past_peak:
            learn(self.user, "sim", runtime=600, peak_memory=past_peak)
        (self.user.home / "pause").write_text('echo "at $1"; until [ -e "$1" ]; do sleep 0.5; done')
        script = f"readlink /proc/self/ns/pid >namespace\n{script}"
        self.id = self.user.submit(script, "-J", "sim", "--mem=400", *options)

    def await_line(self, text):
        try:
            wait_for(lambda: text in self.user.output(self.id), 120)
        except AssertionError:
            pytest.fail(f"no {text!r} in {self.user.output(self.id)!r}")

    def resume(self, name):
        (self.user.home / name).touch()

    def lower(self, mib):
        ask("scontrol", "update", f"JobId={self.id}", f"MinMemoryNode={mib}")
        wait_for(lambda: self.limits() != [400 * MIB] * 2)

    def limits(self):
        """Those of the job's cgroup, which is named by its SLUID, and of its script's. One job runs at a time."""
        [script] = ROOT.glob("system.slice/*slurmstepd.scope/s*/step_batch/user")
        return [limit(script.parents[1]), limit(script)]

    def record(self):
        assert (self.user.home / "namespace").read_text().strip() != os.readlink("/proc/self/ns/pid")
        [record] = [run for run in self.user.records() if not run["id"].startswith("past")]
        return record


def test_a_prefix_warns_of_a_lowered_limit(slurm):
    job = Job(slurm, "prefixed", "exec headroom run --interval 0.2s --name sim -c 'hog 30 1; sh pause ready'",
              past_peak=200 * MIB)
    job.await_line("at ready")
    job.await_line("similar runs")
    job.lower(100)
    job.await_line("100 MiB")
    job.resume("ready")
    assert slurm.wait(job.id) == ["COMPLETED"]
    record = job.record()
    assert [record[key] for key in ("status", "mode", "scheduler_job")] == ["completed", "scheduler", job.id]
    assert (record["requested_memory"], record["memory_ceiling"]) == (400 * MIB, 100 * MIB)
    [lowered], [warning] = events(record, "limit_lowered"), events(record, "memory_warning")
    assert lowered["t"] <= warning["t"] and 30 * MIB <= record["peak_memory"] < 60 * MIB


def test_a_prefix_that_dies_with_its_step_in_a_namespace_is_recorded_afterwards(slurm):
    job = Job(slurm, "doomed", "exec headroom run -- hog +200 8", "--mem=100", "--oom-kill-step")
    assert slurm.wait(job.id) == ["OUT_OF_MEMORY"]
    # The supervisor cannot be looked up from outside its namespace, and so counts as gone after ten silent minutes.
    [checkpoint] = job.user.home.glob(".local/state/headroom/running/*.v1")
    os.utime(checkpoint, (0, 0))
    record = job.record()
    assert (record["status"], record["peak_memory"]) == ("oom", 100 * MIB)


def test_the_hooks_rescue_from_a_lowered_limit_and_never_undo_one(slurm):
    job = Job(slurm, "hooked", "sh pause first; srun true; sh pause second; hog 200 60", "-p", "hooked",
              "--oom-kill-step", past_peak=110 * MIB)
    job.await_line("similar runs")
    job.lower(100)
    job.await_line("rescued: the site raised the memory limit 100 MiB")
    of_job, of_script = job.limits()
    assert 110 * MIB <= of_job == of_script <= 130 * MIB
    job.lower(60)
    wait_for(lambda: job.limits() == [60 * MIB] * 2)
    job.resume("first")
    job.await_line("at second")
    assert job.limits() == [60 * MIB] * 2
    job.resume("second")
    job.await_line("needed more than the 60 MiB of the batch job;")
    assert slurm.wait(job.id) == ["OUT_OF_MEMORY"]
    record = job.record()
    assert [record[key] for key in ("status", "name", "scheduler_job")] == ["oom", "sim", job.id]
    assert (len(events(record, "limit_lowered")), len(events(record, "rescue"))) == (2, 1)
