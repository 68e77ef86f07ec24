"""`headroom batch` under a cgroup's limits, and with cgroups for its tasks."""
import os

from cgroups import CPU, PIDS, V2, inside, job_cgroups, make_cgroup


def test_fewer_tasks_run_at_once_under_pids_max(headroom):
    folder = make_cgroup("few") if V2 else PIDS / "few"
    folder.mkdir(exist_ok=True)
    (folder / "pids.max").write_text("24")
    tasks = "".join(f"sleep 0.3 | cat | cat; echo {n}\n" for n in range(8))
    printed = headroom("batch", "--jobs", 8, input=tasks, preexec_fn=inside(folder)).stdout
    assert sorted(map(int, printed.split())) == list(range(8)) and job_cgroups() == []


def test_a_tasks_cpu_cgroup_has_the_weight_of_the_callers_nice_value(headroom):
    entry, name = ("0:", "cpu.weight") if V2 else ("[0-9]*:cpu[^:s]*", "cpu.shares")
    line = f"cat {CPU}$(sed -n 's/^{entry}://p' /proc/self/cgroup)/{name}\n"
    printed = headroom("batch", "--max-cpus", 1, input=line * 2, preexec_fn=lambda: os.nice(19)).stdout
    assert printed.split() == ["1" if V2 else "15"] * 2 and job_cgroups() == []
