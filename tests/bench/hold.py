#!/usr/bin/python3
"""tests/guest/boot -i tests/bench/hold.py   Times how long the kernel holds a job before headroom has acted on it."""
import statistics
import sys
import tempfile
import time
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parent.parent / folder) for folder in (".", "guest")]
from cgroups import cgroup_of, inside, limit, make_cgroup  # noqa: E402
from harness import HOG, MIB, Headroom, wait_for  # noqa: E402

headroom = Headroom(Path(tempfile.mkdtemp()))
make_cgroup("shared", 300 * MIB)
line = f"{HOG} -k huge 250 9999 & sleep 1; echo; while :; do sleep 0.05; head -c 1M /dev/zero >/dev/null; done"
headroom.start("run", "--memory", "260M", "-c", line, preexec_fn=inside(make_cgroup("shared/other"))).stdout.readline()
waits = []
for turn in range(50):
    process, job = headroom.start_paused(f"exec {HOG} -k huge 100 0", preexec_fn=inside(make_cgroup(f"shared/{turn}")))
    folder = cgroup_of(job)
    high = wait_for(lambda: limit(folder, "memory.high"))
    print(file=process.stdin, flush=True)
    held_at = None
    while (folder / "cgroup.freeze").read_text() == "0\n" and limit(folder, "memory.high") == high:
        if not held_at and "high 0" not in (folder / "memory.events").read_text():
            held_at = time.monotonic()
        time.sleep(0.0002)
    waits.append(1e3 * (time.monotonic() - held_at) if held_at else 0)
    (folder / "cgroup.kill").write_text("1")
    process.communicate()
print(f"hold to pause, {len(waits)} jobs: median {statistics.median(waits):.1f} ms, longest {max(waits):.1f} ms")
headroom.end_started()
