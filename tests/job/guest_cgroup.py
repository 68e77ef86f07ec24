"""A job in a cgroup of its own, as root, on v1 and on v2.

A job that shares its limit with the supervisor dies here in small pages, which come free as it goes. Huge ones come
free too late to rule out a second kill, and tests/faults/shared-limit counts those.
"""
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from cgroups import (
    CPU,
    FREEZE,
    FREEZER,
    FROZEN,
    GRANT,
    MEMORY,
    QUOTA,
    THAWED,
    V2,
    await_empty,
    cgroup_of,
    grants_written,
    inside,
    job_cgroups,
    kernel_keeps_grants,
    limit,
    make_cgroup,
)
from harness import HEADROOM, HOG, MIB, advised_bytes, events, watchdog_of, is_alive, program, wait_for


@pytest.fixture(autouse=True)
def no_cgroup_is_left():
    yield
    assert job_cgroups() == []


@pytest.mark.parametrize("kind", ["plain", "threads", "huge", "populate", "tmpfs"])
def test_a_job_that_outgrows_its_request_at_full_speed_is_raised(headroom, kind):
    record = headroom.run("--memory", "32M", "--max-memory", "400M", "--", HOG, "-k", kind, 200, 0.3).record
    assert (record["mode"], record["status"]) == ("cgroup", "completed")
    assert 199 * MIB < record["peak_memory"] < 215 * MIB
    raises = events(record, "raise", "memory")
    assert raises[0]["from"] == 32 * MIB and raises[-1]["to"] >= 200 * MIB


def test_the_ceilings_are_written_and_stay(headroom):
    limits = "--memory", "32M", "--max-memory", "1G", "--max-cpus", "1.5"
    process, job = headroom.start_paused(f"{HOG} -k huge 100 0.5; echo; read go", *limits)
    folder = cgroup_of(job)
    assert folder != cgroup_of(process.pid) and limit(cgroup_of(job, CPU), QUOTA) == 150000
    assert limit(folder) == 1024 * MIB
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    assert limit(folder) == 1024 * MIB
    process.communicate("\n")


def test_grants_are_written_as_they_rise_and_fall(headroom):
    until_lowered = "for i in $(seq 120); do grep -q lowered log && break; sleep 1; done"
    job = f"{HOG} -k huge 100 1; {until_lowered}"
    grants = grants_written(headroom, "--memory", "32M", "--log", "log", "-c", job)
    assert grants[0] <= 48 * MIB and max(grants) > 100 * MIB and grants[-1] < max(grants)


def test_growth_wakes_a_sleeping_supervisor_and_a_job_alone_is_never_held(headroom):
    record = headroom.run(
        "--memory", "32M", "--interval", "1h", "-c", f"sleep 1; {program('waiter')} 150; sleep 1"
    ).record
    assert events(record, "raise", "memory") and not events(record, "hold")


def test_a_job_past_its_ceiling_ends_whole_with_137_and_the_reason(headroom):
    result = headroom.run("--memory", "20M", "--max-memory", "60M", "-c", f"{HOG} -k huge 300 1; sleep 600", status=137)
    assert "out of memory on guest" in result.stderr and "more than the 60 MiB of --max-memory" in result.stderr
    assert result.record["status"] == "oom" and advised_bytes(result.stderr) > 70 * MIB
    assert events(result.record, "oom")[0]["need"] >= 60 * MIB


def test_an_oom_is_told_whatever_the_jobs_status_unless_it_may_go_on(headroom):
    job = ("--max-memory", "8M", "-c", f"{HOG} 300 1; exit 0")
    assert events(headroom.run(*job, status=137).record, "oom")
    result = headroom.run("--oom=continue", *job)
    assert "the job goes on" in result.stderr and result.record["status"] == "completed"


def test_cache_is_not_need(headroom):
    result = headroom.run(
        "--memory", "40M", "--max-memory", "60M", "--", "dd", "if=/dev/zero", "of=f", "bs=1M", "count=120"
    )
    # Until its exec the job is a copy of headroom, which gcc 14's sanitizer makes 24 MiB.
    assert result.record["peak_memory"] < 32 * MIB < result.record["cache_peak"]
    assert not events(result.record, "memory_warning") and not events(result.record, "raise")
    assert ("the kernel's peak" in result.stderr) and result.record["written_bytes"] >= 120 * MIB


def test_a_job_caches_what_it_reads_even_when_no_memory_is_free(headroom, tmp_path):
    subprocess.run("truncate -s 2G others && truncate -s 200M own && cat others >/dev/null", shell=True, check=True,
                   cwd=tmp_path)
    # A kernel that keeps v1's soft limit takes what is above the grant first, and so the grant must cover the file.
    request = "256M" if not V2 and kernel_keeps_grants() else "16M"
    record = headroom.run("--memory", request, "-c", "cat own >/dev/null; sleep 0.3").record
    (tmp_path / "others").unlink()
    assert record["cache_peak"] > 180 * MIB


@pytest.fixture
def table(tmp_path):
    """A file of 60 MiB that is in no cache."""
    subprocess.run("truncate -s 60M table", shell=True, check=True, cwd=tmp_path)
    return tmp_path / "table"


def test_reused_cache_counts_whoever_is_charged_for_it(headroom, table):
    """There are enough lookups to reach nearly every page, and to last for several samples."""
    for mode, count, is_charged in ("pread", 300000, True), ("pread", 300000, False), ("mmap", 10**6, False):
        result = headroom.run("--", program("lookup"), mode, table, count)
        assert (result.record["cache_peak"] > 50 * MIB) == is_charged and result.record["peak_memory"] < 20 * MIB
        assert result.record["reused_cache"] >= 58 * MIB and 60 * MIB < advised_bytes(result.stderr) < 120 * MIB
        assert "stalled" not in result.record


def test_one_pass_at_a_limit_is_neither_reuse_nor_a_stall(headroom, table):
    for line in "md5sum table", "md5sum table", "cp --sparse=never table copy":  # the later ones refault
        record = headroom.run("--max-memory", "20M", "-c", line).record
        assert record["reuse_is_measured"] and not {"reused_cache", "stalled"} & set(record)


@pytest.mark.parametrize("mode", ["pread", "mmap"])
def test_lookups_at_a_limit_stall(headroom, table, mode):
    line = f"{program('lookup')} {mode} table {10**12} & until grep -q slowed log; do sleep 0.5; done; kill $!"
    record = headroom.run("--max-memory", "24M", "--max-time", "60s", "--log", "log", "-c", line).record
    assert record["stalled"] and record["reused_cache"] >= 60 * MIB and not events(record, "memory_warning")
    assert "the 24 MiB of --max-memory" in events(record, "stall")[0]["reason"]
    assert advised_bytes((headroom.folder / "log").read_text()) > 60 * MIB


def test_tmpfs_is_need_and_is_named(headroom):
    result = headroom.run(
        "--max-memory", "40M", "--", "dd", "if=/dev/zero", "of=/dev/shm/t", "bs=1M", "count=300", status=137
    )
    os.unlink("/dev/shm/t")
    assert "/dev/shm" in result.stderr


def test_swap_does_not_stretch_a_ceiling_and_counts_as_need(headroom, tmp_path):
    subprocess.run(["swapon", "/dev/vda"], check=True)
    try:
        headroom("run", "--max-memory", "40M", "--", HOG, "-k", "huge", 100, 1, status=137)
        parent = make_cgroup("swapping", 50 * MIB)
        record = headroom.run("--", HOG, 80, 5, preexec_fn=inside(parent)).record
        assert record["peak_memory"] > 75 * MIB
    finally:
        subprocess.run(["swapoff", "/dev/vda"], check=True)


def test_a_lowered_grant_never_kills(headroom):
    headroom.env["LOGNAME"] = "me"
    headroom.learn(
        {
            "id": f"r{i}",
            "user": "me",
            "name": "job",
            "start": time.time() - 100 + i,
            "runtime": 1,
            "status": "completed",
            "peak_memory": 5 * MIB,
            "t": [0.1, 1],
            "memory": [5 * MIB] * 2,
        }
        for i in range(5)
    )
    headroom("run", "--name", "job", "--memory", "100M", "--max-memory", "300M", "-c", f"sleep 2; {HOG} -k huge 200 0")


def test_a_parents_limit_binds_is_repeated_on_the_leaf_and_is_named(headroom):
    parent = make_cgroup("limited", 90 * MIB)
    process, job = headroom.start_paused(f"{HOG} 200 1", "--max-memory", "1G", preexec_fn=inside(parent))
    assert cgroup_of(job).parent == parent and limit(cgroup_of(job)) == 90 * MIB
    stderr = process.communicate("\n")[1]
    assert process.returncode == 137 and "90 MiB of the enclosing cgroup" in stderr
    assert not V2 or (parent / "cgroup.subtree_control").read_text().strip() == ""


def test_a_busy_cgroup_is_left_as_it_is(headroom):
    parent = make_cgroup("busy")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, preexec_fn=inside(parent)) as neighbour:
        result = headroom.run("--max-memory", "100M", "--", "true", preexec_fn=inside(parent))
        assert cgroup_of(neighbour.pid) == parent
    assert result.record["mode"] == ("process" if V2 else "cgroup")
    assert ("holds other processes" in result.stderr) == V2


def test_inside_a_schedulers_job_it_stays_put(headroom):
    parent = make_cgroup("slurm/job_7", 80 * MIB)
    result = headroom.run(
        "--max-memory",
        "1G",
        "-c",
        f"cat /proc/self/cgroup; sleep 0.5; {HOG} 200 1",
        status=137,
        preexec_fn=inside(parent),
        env={"SLURM_JOB_ID": "7", "PATH": "/usr/bin"},
    )
    assert ":/slurm/job_7\n" in result.stdout and "80 MiB of the batch job" in result.stderr
    assert (result.record["mode"], result.record["status"]) == ("scheduler", "oom")


def test_an_inner_jobs_oom_is_its_own(headroom):
    inner = f"{HEADROOM} run --max-memory 30M -- {HOG} -k huge 100 5; echo $?"
    result = headroom.run("--max-memory", "500M", "-c", inner)
    assert result.stdout == "137\n" and not events(result.record, "oom")
    assert "/headroom-" in headroom("run", "--", HEADROOM, "run", "--mode", "cgroup", "cat", "/proc/self/cgroup").stdout


def test_the_cpu_grant_doubles_while_the_job_is_throttled(headroom):
    process, job = headroom.start_paused("while :; do :; done", "--cpus", "0.1", "--max-cpus", "0.4")
    folder = cgroup_of(job, CPU)
    print(file=process.stdin, flush=True)
    wait_for(lambda: limit(folder, QUOTA) == 40000)
    process.terminate()
    process.wait()
    assert [event["to"] for event in events(headroom.export()[0], "raise", "cpu")] == [0.2, 0.4]


def test_a_killed_supervisors_job_is_freed_at_once_and_still_meets_its_ceiling(headroom):
    process, job = headroom.start_paused(f"{HOG} -k huge 400 1; echo $?", "--memory", "32M", "--max-memory", "150M")
    folder = cgroup_of(job)
    process.kill()
    process.wait()
    wait_for(lambda: limit(folder, GRANT) is None)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "137\n"
    await_empty(folder)
    headroom("run", "--", "true")


def test_the_next_run_frees_and_then_sweeps_a_job_whose_watchdog_died_too(headroom):
    process, job = headroom.start_paused("true", "--memory", "32M", "--cpus", "0.5")
    memory, cpu, freezer = cgroup_of(job), cgroup_of(job, CPU), cgroup_of(job, FREEZER)
    os.kill(wait_for(lambda: watchdog_of(process)), signal.SIGKILL)
    process.kill()
    process.wait()
    (freezer / FREEZE).write_text(FROZEN)
    assert limit(cpu, QUOTA) and bool(limit(memory, GRANT)) == kernel_keeps_grants()
    headroom("run", "--", "true")
    assert (limit(memory, GRANT), limit(cpu, QUOTA), (freezer / FREEZE).read_text().strip()) == (None, None, THAWED)
    assert is_alive(job)
    process.stdin.close()
    await_empty(memory)
    headroom("run", "--", "absent", status=127)


def test_kept_leftovers_keep_their_ceiling_until_swept(headroom):
    pid = int(
        headroom("run", "--keep-leftovers", "--max-memory", "50M", "-c", "sleep 600 >/dev/null 2>&1 & echo $!").stdout
    )
    folder = cgroup_of(pid)
    assert (limit(folder), limit(folder, GRANT)) == (50 * MIB, None)
    os.kill(pid, signal.SIGKILL)
    await_empty(folder)
    assert "removed: 1" in headroom("sweep").stdout


def test_a_step_of_the_clock_is_no_overrun(headroom):
    process, _ = headroom.start_paused("sleep 0.5", "--max-time", "30m")
    for step in 3600, -7200, 3600:
        time.clock_settime(time.CLOCK_REALTIME, time.time() + step)
        time.sleep(0.3)
    process.communicate("\n")
    (record,) = headroom.export()
    assert process.returncode == 0 and 1 < record["runtime"] < 300 and not events(record, "time_warning")


def test_a_fork_bomb_stays_under_the_pids_ceiling_and_is_ended(headroom, tmp_path):
    policy = tmp_path / ".config/headroom/policy.conf"
    policy.parent.mkdir(parents=True)
    policy.write_text("max_pids = 20\n")
    before = len(list(Path("/proc").glob("[0-9]*")))
    result = headroom("run", "--max-time", "2s", "--grace", "0.1s", "--", program("bomb"), status=124)
    assert result.stdout.startswith("refused\n") and len(list(Path("/proc").glob("[0-9]*"))) < before + 10


def test_without_the_right_to_make_a_cgroup_only_cgroup_mode_fails(headroom):
    read_only = ["unshare", "--mount", "sh", "-c", f'mount -o remount,bind,ro {MEMORY} && exec "$@"', "sh"]
    assert headroom.run("true", prefix=read_only).record["mode"] == "process"
    assert "Read-only" in headroom("run", "--mode", "cgroup", "true", prefix=read_only, status=125).stderr
