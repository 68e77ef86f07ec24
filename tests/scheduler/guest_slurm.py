"""The prefix, the hooks and rescue on a real Slurm, as ordinary users.

Slurm's shortest time limit is a minute, so one fixture runs every job at once and the tests read the results.
"""
import json
import os
import re
import signal
import socket
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from guest.slurm_support import BIN, ask, slurm  # noqa: F401
from harness import MIB, events, parent_of, wait_for
from leaks import leaks

SITE = Path("/var/lib/site-history")
POLICY = f"""
[defaults]
site_history = {SITE}
site_sharing = yes
[queue rescued]
rescue_memory = 80M
rescue_time = 2m
"""
GROWS_PAST_100M = "hog +115 30 115 1"
# A job's watcher starts beside it, and on a starved machine may be far behind.
ONCE_WATCHED = "until [ -d .local/state/headroom ]; do sleep 1; done; "
# Slurm looks at time limits every 30 s, so only this much is sure to die under a limit of one minute.
PASSES_A_MINUTE = "sleep 92"
COUNTS_UNTIL_WARNED = """for i in $(seq 400); do
    echo "step $i/20000"; sleep 0.5; grep -q "its output says" slurm-$SLURM_JOB_ID.out && break
done; echo MemoryError; exit 1"""
CHECKPOINTS = """headroom run --signal USR1@20s -- sh -c '
    trap "echo checkpoint" USR1; touch started; sleep 300 & wait; wait'"""


def learn(user, name, **run):
    user("headroom", "import", "-", input="".join(
        json.dumps({"id": f"past{i}", "name": name, "user": user.name, "status": "completed",
                    "start": time.time() - 1000 * (i + 1)} | run) + "\n" for i in range(5)))


def processes():
    """(pid, uid, words) of each living process."""
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            words = (folder / "cmdline").read_text().split("\0")[:-1]
            uid = int(re.search(r"Uid:\s+(\d+)", (folder / "status").read_text())[1])
        except OSError:
            continue
        if words:
            yield int(folder.name), uid, words


def await_start(user):
    wait_for(lambda: (user.home / "started").exists(), 300)


def submit_all(users):
    def submit(name, script, *options):
        return name, users[name].submit(script, f"--job-name={name}", "--mem=40", *options)

    learn(users["late"], "late", runtime=92, peak_memory=5 * MIB)
    (users["broken"].home / ".local").write_text("a file where the history's folder should be")
    # The jobs with a time limit get the machine to themselves until they run.
    yield submit("late", PASSES_A_MINUTE, "-p", "rescued", "-t", 1)
    yield submit("unrescued", PASSES_A_MINUTE, "-p", "hooked", "-t", 1)
    yield submit("timeout", f"exec {CHECKPOINTS}", "-t", 1)
    name, job = submit("extended", "headroom run --signal USR1@10s -- sh -c 'touch started; sleep 60'", "-t", 1)
    await_start(users[name])
    ask("scontrol", "update", f"JobId={job}", "TimeLimit=5")
    yield name, job
    yield submit("oom", f"headroom run -- {GROWS_PAST_100M}", "--mem=100")
    yield submit("greedy", ONCE_WATCHED + GROWS_PAST_100M, "-p", "hooked", "--mem=100")
    yield submit("saved", ONCE_WATCHED + GROWS_PAST_100M, "-p", "rescued", "--mem=100")
    yield submit("plain", ONCE_WATCHED + "hog 20 3 # secret-word", "-p", "hooked", "--job-name=align")
    yield submit("counting", COUNTS_UNTIL_WARNED, "-p", "hooked", "-t", 10)
    yield submit("cancelled", ONCE_WATCHED + "headroom run -- sh -c 'touch started; exec sleep 300'", "-p", "hooked")
    yield submit("killed", "headroom run -- sh -c 'echo $PPID >pid; mv pid started; exec sleep 300'", "-p", "hooked")
    yield submit("broken", "headroom run -- sh -c 'sleep 2; exit 3'", "-p", "hooked")
    yield submit("array", "headroom run -- hog 15 2", "--array=1-3%1")
    yield submit("ranks", "srun headroom run -- hog 30 5", "-n", 3, "--mem=160")


def user_monitor_of(user):
    return wait_for(lambda: [pid for pid, uid, words in processes() if uid == user.uid and "user-monitor" in words])[0]


def hooks_have_ended():
    return not any("hook" in words or words[0].endswith("-hook") for _, _, words in processes())


def kill_supervisors(user):
    """The hooks' root process, their user monitor and the prefix's supervisor."""
    monitor = user_monitor_of(user)
    for pid in parent_of(monitor), monitor, int((user.home / "started").read_text()):
        os.kill(pid, signal.SIGKILL)


@pytest.fixture(scope="module")
def cluster(slurm):  # noqa: F811
    Path("/etc/headroom").mkdir(exist_ok=True)
    Path("/etc/headroom/policy.conf").write_text(POLICY)
    Path("/proc/sys/net/unix/max_dgram_qlen").write_text("4096")
    log = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
    log.bind("/dev/log")
    os.chmod("/dev/log", 0o666)  # as a syslog daemon leaves it
    users = {name: slurm.user(name) for name in "late unrescued timeout extended oom greedy saved plain cancelled "
             "killed broken array ranks newcomer direct counting".split()}
    jobs = dict(submit_all(users))
    await_start(users["cancelled"])
    users["cancelled"]("scancel", jobs["cancelled"])
    await_start(users["killed"])
    kill_supervisors(users["killed"])
    wait_for(lambda: "done in" in users["plain"].output(jobs["plain"]), 300)
    wait_for(lambda: "align" in ask(BIN / "headroom", "export", "--site", SITE))
    ask(BIN / "headroom", "import", "--site", SITE)
    jobs["newcomer"] = users["newcomer"].submit(ONCE_WATCHED + "hog 20 3", "--job-name=align",
                                                "--mem=40", "-p", "hooked")
    users["direct"]("srun", "-p", "hooked", "--mem=60", "sh", "-c", ONCE_WATCHED + "hog 25 3")
    array = jobs.pop("array")
    jobs |= {f"task{i}": f"{array}_{i}" for i in (1, 2, 3)}
    users |= {f"task{i}": users["array"] for i in (1, 2, 3)}
    slurm.wait(*(job for name, job in jobs.items() if name not in ("late", "unrescued", "timeout", "extended")))
    records = {name: users[name].records() for name in ("oom", "plain", "ranks", "saved")}
    states = dict(zip(jobs, slurm.wait(*jobs.values())))
    wait_for(hooks_have_ended)
    yield SimpleNamespace(users=users, jobs=jobs, states=states, log=log, slurm=slurm,
                          output=lambda name: users[name].output(jobs[name]),
                          records=lambda name: records.get(name) or users[name].records())
    log.close()
    os.unlink("/dev/log")
    os.unlink("/etc/headroom/policy.conf")


def assert_in_order(text, *parts):
    assert re.search(".*".join(parts), text, re.DOTALL), text


def test_hooks_read_a_job_s_progress_and_its_memory_error(cluster):
    assert_in_order(cluster.output("counting"), r"out of time .*its output says \d+/20000", "that Python could get")
    [record] = cluster.records("counting")
    assert (cluster.states["counting"], record["status"], record["exit_code"]) == ("FAILED", "oom", 1)


def test_prefixed_job_is_warned_before_its_oom(cluster):
    assert_in_order(cluster.output("oom"), "likely to run out of memory", "100 MiB of the batch job",
                    "out of memory on guest", "Next time: --mem=")
    [record] = cluster.records("oom")
    assert (record["status"], record["mode"], record["requested_memory"]) == ("oom", "scheduler", 100 * MIB)
    assert events(record, "memory_warning")[0]["t"] < record["runtime"] - 1


def test_prefixed_job_is_warned_and_checkpoints_before_its_time_limit(cluster):
    output = cluster.output("timeout")
    assert cluster.states["timeout"] == "TIMEOUT"
    assert "checkpoint" in output.splitlines()
    assert_in_order(output, "likely to run out of time", "DUE TO TIME LIMIT")
    assert_in_order(output, "out of time after", "Next time: .*--time=")
    [record] = cluster.records("timeout")
    assert record["status"] == "timeout"
    assert events(record, "signal")[0]["t"] < 60 and events(record, "time_warning")[0]["t"] < 60


def test_prefix_follows_an_extension(cluster):
    assert cluster.states["extended"] == "COMPLETED", cluster.output("extended")
    assert "likely" not in cluster.output("extended")


def test_array_learns_from_its_earlier_tasks(cluster):
    assert "similar run" not in cluster.output("task1")
    assert "2 similar runs" in cluster.output("task3")


def test_ranks_give_one_line_and_one_record_of_them_all(cluster):
    assert cluster.output("ranks").count("headroom:") == 1, cluster.output("ranks")
    [record] = cluster.records("ranks")
    assert (record["name"], record["status"], record["cpus"]) == ("hog", "completed", 3)
    assert 88 * MIB < record["peak_memory"] < 110 * MIB


def test_unmodified_job_is_recorded_for_its_owner(cluster):
    assert_in_order(cluster.output("plain"), "headroom: done in", "Next time: --mem=")
    [record] = cluster.records("plain")
    assert (record["name"], record["user"], record["status"]) == ("align", "plain", "completed")
    assert 20 * MIB <= record["peak_memory"] < 40 * MIB and record["runtime"] > 2.5
    owner = cluster.users["plain"]
    assert {path.stat().st_uid for path in owner.home.rglob("*")} == {owner.uid}


def test_job_of_srun_alone_is_recorded(cluster):
    [record] = wait_for(lambda: [run for run in cluster.records("direct") if run["status"] != "running"])
    assert (record["name"], record["status"]) == ("sh", "completed")
    assert record["peak_memory"] >= 25 * MIB


def test_unmodified_job_is_warned_and_dies_without_rescue(cluster):
    assert cluster.states["greedy"] == "OUT_OF_MEMORY"
    assert_in_order(cluster.output("greedy"), "likely to run out of memory", "Killed")
    assert_in_order(cluster.output("greedy"), "out of memory on guest", "Next time: --mem=")
    assert cluster.states["unrescued"] == "TIMEOUT"
    assert_in_order(cluster.output("unrescued"), "likely to run out of time", "DUE TO TIME LIMIT",
                    "out of time after", "Next time: .*--time=")


def test_the_same_jobs_finish_with_rescue(cluster):
    assert cluster.states["saved"] == "COMPLETED", cluster.output("saved")
    assert_in_order(cluster.output("saved"), "raised the memory limit 100 MiB -> ", "done in", "Next time: --mem=")
    assert 115 * MIB < events(cluster.records("saved")[0], "rescue")[-1]["to"] <= 180 * MIB
    assert cluster.states["late"] == "COMPLETED", cluster.output("late")
    assert cluster.output("late").count("extended the time limit") == 1
    assert ask("squeue", "-h", "-t", "all", "-j", cluster.jobs["late"], "-o", "%l").strip() in ("2:00", "3:00")


def test_rescues_are_logged(cluster):
    lines = []
    with pytest.raises(BlockingIOError):
        while True:
            lines.append(cluster.log.recv(4096).decode())
    for name, deed in ("saved", "raised the memory"), ("late", "extended the time"):
        assert any(f"job {cluster.jobs[name]} of {name} rescued" in line and deed in line for line in lines), lines


def test_site_history_warms_a_newcomer_and_hides_commands(cluster):
    assert "1 similar run (1 from other users)" in cluster.output("newcomer")
    exported = ask(BIN / "headroom", "export", "--site", SITE)
    statuses = {run["name"]: run["status"] for run in map(json.loads, exported.splitlines())}
    assert statuses.items() >= {"align": "completed", "greedy": "oom", "unrescued": "timeout",
                                "cancelled": "cancelled", "broken": "failed"}.items()
    for run in map(json.loads, exported.splitlines()):
        assert run["name"] != "unrescued" or (run["requested_walltime"], len(events(run, "time_warning"))) == (60, 1)
    assert leaks(["align"], SITE) and not leaks(["secret-word", "/home/"], SITE)


def test_broken_history_costs_the_job_nothing(cluster):
    assert "ExitCode=3:0" in ask("scontrol", "show", "job", cluster.jobs["broken"])
    assert "history" in cluster.output("broken")


def test_nothing_is_left_and_the_node_is_idle(cluster):
    assert (cluster.states["cancelled"], cluster.states["killed"]) == ("CANCELLED", "FAILED")
    uids = {user.uid for user in cluster.users.values()}
    assert [words for _, uid, words in processes() if uid in uids or "headroom" in Path(words[0]).name] == []
    wait_for(lambda: not list(Path("/sys/fs/cgroup").rglob("job_*")))
    assert list(Path("/run/headroom-hooks").iterdir()) == []
    assert cluster.slurm.node_state() == "idle"
