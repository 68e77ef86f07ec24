#!/usr/bin/python3
"""How soon a first run is warned by its printed progress, and what reading its output costs.

    tests/bench/progress.py [SECONDS]     the length of the jobs whose cost is measured (default: 90)
"""
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEADROOM = str(Path(os.environ.get("HEADROOM_BUILD", Path(__file__).parents[2] / "build")).resolve() / "headroom")
MINUTES = {
    "epochs": "import time\nfor i in range(600): time.sleep(0.1); print(f'epoch {i + 1}/600', flush=True)",
    "tqdm": "import time, tqdm\nfor i in tqdm.trange(600): time.sleep(0.1)",
}
STEADY = """import sys, time
for i in range(10**6):
    time.sleep(0.1)
    print(f'step {i}/1000000 loss:{1 / (i + 1):.4f} lr 3e-4 tokens/s 5120\\n' * int(sys.argv[1]), end='', flush=True)
"""


def start(folder, to_file, *args):
    folder.mkdir()
    out = open(folder / "out", "w") if to_file else subprocess.DEVNULL
    env = os.environ | {"HEADROOM_HISTORY": str(folder / "history"), "HEADROOM_POOL": str(folder / "pool")}
    return subprocess.Popen([HEADROOM, "run", "--json", "record", *args], cwd=folder, env=env, stdout=out, stderr=out)


def cpu_sec(process):
    return sum(int(path.read_text().split()[0]) for path in Path(f"/proc/{process.pid}/task").glob("*/schedstat")) / 1e9


def main():
    seconds = float(sys.argv[1]) if len(sys.argv) > 1 else 90
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for kind, script in MINUTES.items():
            start(root / kind, True, "--max-time", "20s", sys.executable, "-c", script).wait()
            events = json.loads((root / kind / "record").read_text())["events"]
            print(f"{kind}: warned after {min(e['t'] for e in events if e['kind'] == 'time_warning'):.1f} s")
        cases = {"to /dev/null": (False, 1), "10 lines a second": (True, 1), "5 MB a second": (True, 9000)}
        jobs = {case: start(root / str(i), to_file, "--mode", "process", sys.executable, "-c", STEADY, str(lines))
                for i, (case, (to_file, lines)) in enumerate(cases.items())}
        time.sleep(seconds / 3)
        before = {case: cpu_sec(job) for case, job in jobs.items()}
        time.sleep(2 * seconds / 3)
        shares = {case: (cpu_sec(job) - before[case]) / (2 * seconds / 3) for case, job in jobs.items()}
        for job in jobs.values():
            job.terminate()
            job.wait()
        for case, share in shares.items():
            print(f"{case}: {100 * share:.3f}% of a core")


if __name__ == "__main__":
    main()
