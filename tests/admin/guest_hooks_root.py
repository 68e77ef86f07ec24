"""What the hooks' root process trusts, tried with jobs that lie. Their daemons are stand-ins.

Each rule has its tests here or in tests/unit/test_rescue.c:

- User and group are the scheduler's, and no monitor can be traced: `identity_comes_from_the_scheduler`
- The cgroup is always checked: `another_pbs_job_s_cgroup`, `a_slurm_cgroup_without_the_id`
- The owner cannot end, change or suppress the site's record: `neither_forge_nor_suppress`
- A failed fork leads to no signal: `a_failed_fork`
- Messages are whole and in range: `each_bad_message_is_refused`; `tests/fuzz/run 60 hook`
- Each request is bounded: `never_passes_the_grace`, `extends_once`, `runs_only_the_fixed_commands`,
  `refuses_what_is_out_of_turn`, `shares_no_folder`
"""
import json
import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cgroups import PIDS, inside, make_cgroup
from guest.slurm_support import BIN, User, ask, install_programs
from scheduler.guest_slurm import hooks_have_ended, processes, user_monitor_of
from harness import MIB, SITE_ACCOUNT, SITE_UID, is_alive, parent_of, wait_for

SITE = Path("/var/lib/site-of-liars")
WAITS = "hog 30 2; touch done; read line"


@pytest.fixture(autouse=True, scope="module")
def site():
    install_programs()
    policy = Path("/etc/headroom/policy.conf")
    policy.parent.mkdir(exist_ok=True)
    policy.write_text(f"site_history = {SITE}\n")
    (SITE / "07").mkdir(parents=True)  # as an earlier release left it: all root's
    yield
    policy.unlink()


def hook(*arguments, env={}, **popen):
    subprocess.run([BIN / "headroom", "hook", *arguments], env={"PATH": "/nowhere"} | env, check=True, **popen)


def pbs_prolog(job, user, group=None):
    hook("prolog", job, user.name, group or user.name)
    wait_for(Path(f"/run/headroom-hooks/job-{job}").exists)


def pbs_epilog(job, user):
    hook("epilog", job, user.name, user.name, "sim", "1", "ncpus=2,mem=1gb,walltime=00:01:00", "", "workq", "null", "0")


def become(user):
    return "setpriv", f"--reuid={user.uid}", f"--regid={user.uid}", "--clear-groups"


def start_in(folder, user, script, **variables):
    """A child of ours, as the user, in a cgroup from its first instruction as the user."""
    return subprocess.Popen([*become(user), "sh", "-c", script], preexec_fn=inside(folder),
                            env=user.env | variables, cwd=user.home, stdin=subprocess.PIPE)


def site_record(user):
    def records():
        lines = ask(BIN / "headroom", "export", "--site", SITE).splitlines()
        return [run for run in map(json.loads, lines) if run["user"] == user.name]

    wait_for(hooks_have_ended)
    [record] = records()
    return record


def test_identity_comes_from_the_scheduler_and_no_monitor_can_be_traced():
    user, team = User("grouped"), User("team")
    pbs_prolog("1.s", user, team.name)
    job = user.start("sh", "-c", "read line", env=user.env | {"PBS_JOBID": "1.s"})
    monitor = user_monitor_of(user)
    status = Path(f"/proc/{monitor}/status")
    wait_for(lambda: re.search(rf"Gid:(\s+{team.uid}){{4}}\n", status.read_text()))
    site_monitor, uid = wait_for(lambda: [(pid, uid) for pid, uid, words in processes() if "site-monitor" in words])[0]
    assert uid == SITE_UID and Path(f"/proc/{parent_of(monitor)}/exe").resolve() == BIN / "headroom-hook"
    assert [Path(f"/proc/{pid}/mem").stat().st_uid for pid in (monitor, site_monitor)] == [0, 0]
    job.communicate("\n")
    pbs_epilog("1.s", user)
    assert site_record(user)["status"] == "completed"
    assert SITE.stat().st_uid == 0 and {path.stat().st_uid for path in SITE.iterdir()} == {SITE_UID}


def test_without_the_account_a_job_runs_and_nothing_is_stored():
    user, accounts = User("unlisted"), Path("/etc/passwd")
    (SITE / "users").mkdir(0o711, exist_ok=True)
    os.chown(SITE / "users", 65534, 65534)  # as an earlier release left it
    accounts.write_text(accounts.read_text().replace(SITE_ACCOUNT, ""))
    try:
        before = set(SITE.rglob("*"))
        pbs_prolog("9.s", user)
        job = user.start("sh", "-c", "read line", env=user.env | {"PBS_JOBID": "9.s"})
        user_monitor_of(user)
        job.communicate("\n")
        pbs_epilog("9.s", user)
        wait_for(hooks_have_ended)
        assert job.returncode == 0 and set(SITE.rglob("*")) == before
    finally:
        accounts.write_text(accounts.read_text() + SITE_ACCOUNT)
        os.chown(SITE / "users", SITE_UID, SITE_UID)


def test_the_owner_can_neither_forge_nor_suppress_the_site_s_record():
    user = User("liar")
    pbs_prolog("2.s", user)
    # An END of the right size that claims a timeout, and then bytes of no size that is known.
    user(sys.executable, "-c", """if 1:
        import socket, struct
        for text in struct.pack("=IIdd64s1024s16dii", 8, 0, 0, 0, b"", b"status=-29", *[0] * 18), b"\\xff" * 9999:
            channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
            channel.connect("/run/headroom-hooks/job-2.s")
            channel.send(text)""")
    job = start_in(make_cgroup("pbs_jobs.service/jobid/2.s", 200 * MIB), user, "read line; " + WAITS,
                   PBS_JOBID="2.s", NCPUS="999", PBS_NODENUM="5", PBS_JOBNAME="other")
    os.kill(user_monitor_of(user), signal.SIGKILL)
    job.communicate(b"\n\n")
    pbs_epilog("2.s", user)
    record = site_record(user)
    assert [record[key] for key in ("name", "status", "cpus", "requested_memory", "requested_walltime")] == [
        "sim", "completed", 2, 1024 * MIB, 60]
    assert record["peak_memory"] >= 30 * MIB


def test_another_pbs_job_s_cgroup_is_not_taken_for_this_one_s():
    user = User("two-jobs")
    other = start_in(make_cgroup("pbs_jobs.service/jobid/31.s"), user, "hog 90 600", PBS_JOBID="3.s")
    pbs_prolog("3.s", user)
    job = start_in(make_cgroup("pbs_jobs.service/jobid/3.s"), user, "read line; " + WAITS, PBS_JOBID="3.s")
    user_monitor_of(user)
    job.communicate(b"\n\n")
    pbs_epilog("3.s", user)
    assert 30 * MIB <= site_record(user)["peak_memory"] < 60 * MIB
    subprocess.run(["kill", *(make_cgroup("pbs_jobs.service/jobid/31.s") / "cgroup.procs").read_text().split()])
    other.communicate()


def test_a_slurm_cgroup_without_the_id_counts_only_below_this_job_s_slurmstepd(tmp_path):
    user = User("sluid")
    env = {"SLURM_JOB_ID": "4", "SLURM_JOB_USER": user.name, "SLURM_JOB_UID": str(user.uid),
           "SLURM_JOB_GID": str(user.uid)}
    shutil.copy("/bin/dash", tmp_path / "slurmstepd")

    def start_step(program, job, sluid, script):
        folder = make_cgroup(f"system.slice/slurmstepd.scope/{sluid}")
        line = f"{' '.join(become(user))} sh -c 'export SLURM_TASK_PID=$$; {script}'; exit"
        return subprocess.Popen([f"slurmstepd: [{job}.batch]", "-c", line], executable=program, cwd=user.home,
                                preexec_fn=inside(folder), env=user.env | env, stdin=subprocess.PIPE)

    hook("prolog", env=env)
    wait_for(Path("/run/headroom-hooks/job-4").exists)
    lie = "headroom hook task-prolog; touch lied$$; read line"
    liars = [start_step(tmp_path / "slurmstepd", 41, "s000000000000A", lie),
             start_step("/bin/dash", 4, "s000000000000B", lie)]
    wait_for(lambda: len(list(user.home.glob("lied*"))) == 2)
    job = start_step(tmp_path / "slurmstepd", 4, "s000000000000C", "headroom hook task-prolog; read line; " + WAITS)
    user_monitor_of(user)
    for process in job, *liars:
        process.communicate(b"\n\n")
    hook("epilog", env=env | {"SLURM_JOB_EXIT_CODE": "0"})
    assert site_record(user)["peak_memory"] >= 30 * MIB


def test_a_failed_fork_signals_nobody():
    user, folder = User("forkless"), PIDS / "forkless"
    make_cgroup("forkless")
    folder.mkdir(exist_ok=True)
    hook("prolog", "5.s", user.name, user.name, preexec_fn=inside(folder))
    wait_for(Path("/run/headroom-hooks/job-5.s").exists)
    [root_process] = map(int, (folder / "cgroup.procs").read_text().split())
    (folder / "pids.max").write_text("1")
    job = user.start("sh", "-c", "read line", env=user.env | {"PBS_JOBID": "5.s"})
    wait_for(lambda: not is_alive(root_process))
    job.communicate("\n")
    assert job.returncode == 0 and "max 0" not in (folder / "pids.events").read_text()
