"""`attach` on a real cgroup, and the OpenPBS hooks called as PBS documents, by a stand-in for its daemon."""
import json
import os
import subprocess

import pytest

from cgroups import make_cgroup
from guest.slurm_support import User, install_programs
from harness import HOG, MIB, ROOT, events, wait_for


@pytest.fixture
def limited_cgroup():
    folder = make_cgroup("attached", 60 * MIB)
    yield folder
    folder.rmdir()


def test_attach_warns_of_a_cgroup_s_limit_and_sees_its_oom(headroom, limited_cgroup):
    job = subprocess.Popen(["sh", "-c", f"read line; exec {HOG} +80 8"], stdin=subprocess.PIPE)
    (limited_cgroup / "cgroup.procs").write_text(str(job.pid))
    watcher = headroom.start("attach", "--cgroup", limited_cgroup, "--json", "record.json")
    wait_for(headroom.export)
    job.communicate(b"\n")
    assert "out of memory on guest" in watcher.communicate(timeout=60)[1]
    record = json.loads((headroom.folder / "record.json").read_text())
    assert (record["status"], record["mode"], record["peak_memory"] >= 60 * MIB) == ("oom", "cgroup", True)
    assert events(record, "memory_warning")


@pytest.mark.parametrize("exit_status, status, line", [(0, "completed", "done in"), (-29, "timeout", "out of time")])
def test_pbs_hooks_cover_a_job(exit_status, status, line):
    install_programs()
    user, job_id = User(f"pbs-{status}"), f"{abs(exit_status)}.server"
    output = user.home / "job.err"
    output.touch()
    os.chown(output, user.uid, user.uid)
    subprocess.run([ROOT / "contrib/openpbs/prologue", job_id, user.name, user.name], check=True)
    with output.open("a") as stderr:
        job = user.start("sh", "-c", "hog 30 1; read line", start_new_session=True, stderr=stderr,
                         env=user.env | {"PBS_JOBID": job_id, "PBS_JOBNAME": "sim\x1b[2J", "NCPUS": "2"})
    wait_for(lambda: any(run["runtime"] > 1 for run in user.records()))
    job.communicate("\n")
    subprocess.run([ROOT / "contrib/openpbs/epilogue", job_id, user.name, user.name, "sim", str(job.pid),
                    "walltime=00:01:00", "walltime=00:00:03", "workq", "null", str(exit_status)], check=True)
    wait_for(lambda: "Next time: -l mem=" in output.read_text())
    assert line in output.read_text()
    [record] = user.records()
    assert (record["name"], record["status"], record["cpus"]) == ("sim?[2J", status, 2)
