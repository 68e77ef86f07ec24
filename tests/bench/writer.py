#!/usr/bin/python3
"""tests/guest/boot -i tests/bench/writer.py   Times a file writer on a disk held to 10 MiB/s, bare and prefixed."""
import os
import re
import statistics
import subprocess
import time
from pathlib import Path

RUN = f"{os.environ['HEADROOM_BUILD']}/headroom run --quiet"
SLOW = Path("/sys/fs/cgroup/slow")


def seconds(prefix):
    """The whole command's time, and the writer's own."""
    (SLOW / "io.max").write_text(f"{disk} wbps={10 << 20}")
    began = time.monotonic()
    output = subprocess.run(f"{prefix} dd if=/dev/zero of=/mnt/disk/f bs=1M count=200".split(), check=True, text=True,
                            stderr=subprocess.PIPE, preexec_fn=lambda: (SLOW / "cgroup.procs").write_text("0")).stderr
    whole = time.monotonic() - began
    (SLOW / "io.max").write_text(f"{disk} wbps=max")
    os.unlink("/mnt/disk/f")
    os.sync()
    return whole, float(re.search(r"copied, ([\d.]+) s", output)[1])


device = os.stat("/dev/vdb").st_rdev
disk = f"{os.major(device)}:{os.minor(device)}"
(SLOW.parent / "cgroup.subtree_control").write_text("+memory +io")
SLOW.mkdir()
prefixes = {"bare": "", "run": f"{RUN} --", "run --memory 32M": f"{RUN} --memory 32M --"}
rounds = [{name: seconds(prefix) for name, prefix in prefixes.items()} for _ in range(4)][1:]
medians = {name: [statistics.median(row[name][i] for row in rounds) for i in (0, 1)] for name in prefixes}
for name, (whole, own) in medians.items():
    print(f"{name:17} whole command {whole:.3f} s, {whole / medians['bare'][0]:.3f} x bare;",
          f"the writer {own:.3f} s, {own / medians['bare'][1]:.3f} x bare")
