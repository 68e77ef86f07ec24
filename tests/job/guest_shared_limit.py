"""headroom under the same memory limit as its job, as in a scheduler's cgroup. Needs the plain build's small size."""
import subprocess

from cgroups import LIMIT, V2, inside, limit, make_cgroup
from harness import HOG, MIB, wait_for


def start_in(headroom, parent, line):
    """The run beforehand keeps the programs' own cache out of `parent`."""
    headroom("run", "--", HOG, 1, 0.1)
    return headroom.start("run", "--interval", "0.05s", "-c", line, preexec_fn=inside(parent),
                          env={"SLURM_JOB_ID": "7"})


def puts_samples_off(headroom, process):
    """Whether the supervisor sleeps more than once before each of its next few samples, which open memory.stat."""
    trace = headroom.folder / "trace"
    trace.write_text("")

    def gaps():
        return trace.read_text().split('"memory.stat"')[1:-1]

    with subprocess.Popen(["strace", "-q", "-etrace=openat,ppoll", f"-o{trace}", f"-p{process.pid}"]) as tracer:
        try:
            wait_for(lambda: len(gaps()) >= 6)
        finally:
            tracer.terminate()
    return all(gap.count("ppoll(") > 1 for gap in gaps())


def usage(folder):
    return limit(folder, "memory.current" if V2 else "memory.usage_in_bytes")


def test_it_keeps_still_while_the_limit_is_all_but_reached(headroom):
    parent = make_cgroup("full/job_7", 1024 * MIB)
    process = start_in(headroom, parent, f"exec {HOG} -k huge 640 600")
    wait_for(lambda: usage(parent) > 640 * MIB)
    assert not puts_samples_off(headroom, process)
    (parent / LIMIT).write_text(str(usage(parent) + 5 * MIB // 2))
    assert puts_samples_off(headroom, process)
    (parent / LIMIT).write_text(str(1024 * MIB))
    assert not puts_samples_off(headroom, process)


def test_a_limit_that_is_full_of_cache_delays_no_sample(headroom):
    parent = make_cgroup("cached/job_7", 200 * MIB)
    process = start_in(headroom, parent, "truncate -s 300M data; cat data >/dev/null; echo; exec sleep 600")
    process.stdout.readline()
    (parent / LIMIT).write_text(str(usage(parent)))
    assert usage(parent) > 180 * MIB and not puts_samples_off(headroom, process)
