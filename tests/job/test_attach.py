"""`headroom attach`, and what `headroom hook` promises whatever it is given."""
import json
import subprocess

import pytest

from harness import HOG, MIB, events, wait_for


@pytest.fixture
def start_job():
    jobs = []

    def start(script):
        jobs.append(subprocess.Popen(["sh", "-c", script], stdin=subprocess.PIPE))
        return jobs[-1]

    yield start
    for job in jobs:
        job.stdin.close()
        job.wait()


def attach(headroom, job, *options):
    """Returns once the job is being watched."""
    watcher = headroom.start("attach", "--pid", job.pid, "--json", "record.json", *options)
    wait_for(headroom.export)
    return watcher


def record_of(headroom, watcher):
    stderr = watcher.communicate(timeout=60)[1]
    assert watcher.returncode == 0, stderr
    return json.loads((headroom.folder / "record.json").read_text()), stderr


def test_process_is_measured_warned_and_never_limited(headroom, start_job):
    job = start_job(f"read line; {HOG} +80 3 80 0.5")
    watcher = attach(headroom, job, "--name", "grower", "--max-memory", "70M")
    job.stdin.close()
    record, stderr = record_of(headroom, watcher)
    assert job.wait() == 0
    assert (record["name"], record["status"]) == ("grower", "completed")
    assert 78 * MIB < record["peak_memory"] < 90 * MIB
    assert events(record, "memory_warning") and "done in" in stderr
    assert [run["id"] for run in headroom.export()] == [record["id"]]


def test_failure_is_seen_while_the_process_awaits_its_parent(headroom, start_job):
    job = start_job("read line; exit 3")
    watcher = attach(headroom, job)
    job.stdin.close()
    record, _ = record_of(headroom, watcher)
    assert (record["status"], record["exit_code"]) == ("failed", 3)


def test_ending_the_watch_leaves_the_job_alone(headroom, start_job):
    job = start_job("read line")
    watcher = attach(headroom, job)
    watcher.terminate()
    assert record_of(headroom, watcher)[0]["status"] == "lost"
    assert job.poll() is None


@pytest.mark.parametrize("arguments, status, words", [
    ([], 2, "either --pid or --cgroup"),
    (["--pid", "1", "--cgroup", "/"], 2, "either --pid or --cgroup"),
    (["--pid", "99999999"], 1, "no process 99999999"),
    (["--cgroup", "/no/such/group"], 1, "not a cgroup"),
])
def test_attach_refuses_clearly(headroom, arguments, status, words):
    assert words in headroom("attach", *arguments, status=status).stderr


@pytest.mark.parametrize("arguments, env", [
    ([], {}),
    (["--nonsense"], {}),
    (["dance"], {}),
    (["prolog"], {}),
    (["prolog"], {"SLURM_JOB_ID": "../../x", "SLURM_JOB_UID": "0"}),
    (["prolog"], {"SLURM_JOB_ID": "1", "SLURM_JOB_UID": "4294967295"}),
    (["prolog"], {"SGE_JOB_SPOOL_DIR": "/nowhere", "JOB_ID": "1"}),
    (["prolog", "1.server", "no such\nuser", "group"], {}),
    (["task-prolog"], {"SLURM_JOB_ID": "1", "SLURM_JOB_UID": "0", "SLURM_TASK_PID": "1",
                       "SLURM_JOB_NAME": "x\nexport LD_PRELOAD=y"}),
    (["epilog"], {"SLURM_JOB_ID": "1", "SLURM_JOB_UID": "0", "SLURM_JOB_EXIT_CODE": "nonsense"}),
])
def test_hook_exits_0_and_prints_nothing_whatever_is_wrong(headroom, arguments, env):
    assert headroom("hook", "--folder", headroom.folder / "hooks", *arguments, env=env).stdout == ""
    assert not list(headroom.folder.rglob("job-*"))


def test_hook_refuses_a_folder_that_others_can_change(headroom):
    folder = headroom.folder / "hooks"
    folder.mkdir()
    folder.chmod(0o777)
    headroom("hook", "--folder", folder, "prolog", env={"SLURM_JOB_ID": "1", "SLURM_JOB_UID": "0"})
    assert list(folder.iterdir()) == []
