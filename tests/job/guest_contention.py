"""What only v2 has: what its soft controls cost a job and do for its neighbours, and OOMs of a whole cgroup."""
import os
import select
import signal
import subprocess
from pathlib import Path

import pytest

from cgroups import ROOT, await_empty, cgroup_of, inside, limit, make_cgroup
from harness import HOG, MIB, program, wait_for


@pytest.fixture
def shared(headroom):
    """Starts each run in a cgroup of its own, below one of 400 MiB."""
    parent = make_cgroup("shared", 400 * MIB)
    made = []

    def enter():
        made.append(make_cgroup(f"shared/{len(made)}"))
        return {"preexec_fn": inside(made[-1])}

    yield enter
    headroom.end_started()
    wait_for(lambda: "populated 0" in (parent / "cgroup.events").read_text())
    for folder, _, _ in os.walk(parent, topdown=False):
        os.rmdir(folder)


def start_neighbour(headroom, shared):
    """A job that holds 250 MiB within its request, and keeps at work."""
    line = (f"trap 'kill $!; wait; exit' TERM; {HOG} -k huge 250 600 & sleep 2; echo; "
            "while :; do sleep 0.05; head -c 1M /dev/zero >/dev/null; done")
    neighbour = headroom.start("run", "--memory", "260M", "-c", line, **shared())
    neighbour.stdout.readline()
    return neighbour


@pytest.fixture
def no_timed_writeback():
    """On a slow machine, the kernel's own flusher would otherwise get to the file before the test does."""
    os.sync()
    settings = {"dirty_writeback_centisecs": "0", "dirty_background_ratio": "19"}
    before = {name: Path("/proc/sys/vm", name).read_text() for name in settings}
    for name, value in settings.items():
        Path("/proc/sys/vm", name).write_text(value)
    yield
    for name, value in before.items():
        Path("/proc/sys/vm", name).write_text(value)


@pytest.mark.parametrize("options", [(), ("--memory", "32M")])
@pytest.mark.parametrize("company", [False, True])
def test_a_writer_on_a_slow_disk_keeps_its_dirty_pages(headroom, no_timed_writeback, options, company):
    """Bare, the kernel lets all 100 MiB wait in the cache. A job that it throttles has written most of them out."""
    (ROOT / "cgroup.subtree_control").write_text("+memory +io")
    slow = make_cgroup("slow")
    device = os.stat("/dev/vdb").st_rdev
    (slow / "io.max").write_text(f"{os.major(device)}:{os.minor(device)} wbps={10 * MIB}")
    if company:
        headroom.start_paused("true", "--pool-memory", "100M")
        wait_for(lambda: list(headroom.folder.glob("pool/*")))
        options += ("--pool-memory", "100M")
    line = "dd if=/dev/zero of=f bs=1M count=100; cat /sys/fs/cgroup/slow/memory.stat; rm f"
    result = headroom.run(*options, "-c", line, preexec_fn=inside(slow))
    stat = dict(row.split() for row in result.stdout.splitlines())
    assert result.record["mode"] == "cgroup" and int(stat["file_dirty"]) + int(stat["file_writeback"]) > 80 * MIB


def test_a_grant_keeps_a_jobs_cache_from_a_neighbour_that_streams(headroom, shared):
    subprocess.run("truncate -s 20M own && truncate -s 900M stream", shell=True, check=True, cwd=headroom.folder)
    process, job = headroom.start_paused("cat own >/dev/null; echo; read go", "--memory", "64M", "--interval", "1h",
                                         **shared())
    folder = cgroup_of(job)
    (folder.parent / "memory.low").write_text("max")
    print(file=process.stdin, flush=True)
    process.stdout.readline()
    subprocess.run("cat stream >/dev/null", shell=True, check=True, cwd=headroom.folder, **shared())
    assert int((folder / "memory.current").read_text()) >= 20 * MIB


def test_a_fast_job_is_held_before_it_takes_a_neighbours_memory_and_no_thread_is_disturbed(headroom, shared):
    neighbour = start_neighbour(headroom, shared)
    process = headroom.start("run", "--memory", "32M", "--interval", "1h", "--", program("waiter"), 300, **shared())
    assert any("pool is short of memory" in line for line in process.stderr)
    assert "oom_kill 0" in (ROOT / "shared/memory.events").read_text() and neighbour.poll() is None
    process.terminate()
    assert "epoll_wait" not in process.communicate()[1]


def test_the_soft_limit_is_what_the_others_leave_and_goes_with_them(headroom, shared):
    neighbour = start_neighbour(headroom, shared)
    _, job = headroom.start_paused("true", "--memory", "32M", **shared())
    wait_for(lambda: 100 * MIB < (limit(cgroup_of(job), "memory.high") or 0) < 140 * MIB)
    neighbour.terminate()
    wait_for(lambda: limit(cgroup_of(job), "memory.high") is None)


def test_a_hold_does_not_wait_for_a_stopped_supervisor(headroom, shared):
    neighbour = start_neighbour(headroom, shared)
    process, job = headroom.start_paused(f"{HOG} 200 0; echo done", "--memory", "8M", **shared())
    wait_for(lambda: limit(cgroup_of(job), "memory.high"))
    process.send_signal(signal.SIGSTOP)
    neighbour.terminate()
    neighbour.wait()
    print(file=process.stdin, flush=True)
    assert select.select([process.stdout], [], [], 60)[0]
    process.send_signal(signal.SIGCONT)
    assert process.communicate()[0] == "done\n"


@pytest.mark.parametrize("is_removed", [False, True])
@pytest.mark.parametrize("end, status", [(f"{HOG} +300 3", "oom"),
                                         (f"{HOG} +90 1 90 600 & sleep 3; kill -9 $PPID $!", "lost")])
def test_an_oom_that_takes_the_supervisor_too_is_told_afterwards(headroom, end, status, is_removed):
    group = make_cgroup(f"node/{status}{is_removed}", 150 * MIB)
    (group / "memory.oom.group").write_text("1")
    headroom("run", "--mode", "process", "-c", end, status=-9, preexec_fn=inside(group))
    await_empty(group)
    if is_removed:
        group.rmdir()
    (record,) = headroom.export()
    assert record["status"] == status and (record["peak_memory"] >= 150 * MIB) == (status == "oom")
