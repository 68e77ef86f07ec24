#!/usr/bin/python3
"""The CPU time and memory of one pass of `headroom book` over a long queue, with stand-ins for Slurm's commands.

    tests/bench/book_pass.py [--one-user] [JOBS]...

Run it as root. Each user has 50 pending jobs of five kinds, each with a name of its own, and 40 earlier runs of each
kind. With --one-user, all the jobs are of one user with 16,000 earlier runs, and each is of a new kind. There are 200
nodes. The pass runs in a private mount namespace, whose /etc is a scratch folder.
"""
import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import GIB, HEADROOM, SITE_ACCOUNT  # noqa: E402

KINDS = "align", "sort", "call", "merge", "plot"
NODES = [f"n{i}" for i in range(200)]
FIELDS = {"UserID": "5000", "GroupID": "5000", "Partition": "main", "WorkDir": "/", "NumCPUs": "4", "NumNodes": "1",
          "MinMemory": "32768M", "tres-alloc": "cpu=4,mem=32768M,node=1", "TimeLimit": "1-00:00:00", "BatchFlag": "1",
          "Reason": "Priority", "SubmitTime": str(int(time.time()) - 600)}

# The listing is written beforehand in the order of squeue's fields, so that the stand-in only sets its separator.
SQUEUE = """#!/bin/sh
for word; do case $word in --Format=*) format=${word#*=} ;; esac; done
[ -e /etc/queue ] || exec echo "$format" >/etc/format
exec sed "s/;/${format##*:}/g" /etc/queue
"""
SCONTROL = """#!/bin/sh
case $1 in
  update) ;;
  write) printf '#!/bin/sh\\n./solve input\\n' ;;
  show) exec cat /etc/config ;;
  *) exec cat "/etc/$3" ;;
esac
"""


def in_site(etc, *command):
    """Returns the command's output, and what it and its children used."""
    script = f'mount --bind {etc} /etc && PATH=/etc/bin:$PATH exec "$@"'
    process = subprocess.Popen(["unshare", "--mount", "sh", "-c", script, "sh", *command], stdout=subprocess.PIPE)
    output = process.stdout.read().decode()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, (status, output)
    return output, usage


def write_history(etc, users, each):
    dice = random.Random(1)
    with open(etc / "runs", "w") as runs:
        for user, kind, i in ((user, kind, i) for user in range(users) for kind in KINDS for i in range(each)):
            print(json.dumps({
                "id": f"{user}-{kind}-{i}", "user": f"user{user}", "name": f"{kind}_s{i}", "status": "completed",
                "start": time.time() - 9000 * (i + 1), "runtime": dice.uniform(3000, 4000), "cpus": 4, "queue": "main",
                "peak_memory": int(dice.uniform(4, 5) * GIB), "requested_memory": 32 * GIB, "requested_walltime": 86400,
            }), file=runs)
    in_site(etc, HEADROOM, "import", "--site", "/etc/site", "/etc/runs")
    (etc / "site/users/.nodes").mkdir()
    for node in NODES:
        (etc / "site/users/.nodes" / node).write_text("16\n")


def new_name(number):
    return "gene_" + "".join("bdfklmnprs"[int(digit)] + "a" for digit in str(number))


def set_up(etc, count, is_one_user):
    files = {
        "passwd": f"root:x:0:0::/root:/bin/sh\n{SITE_ACCOUNT}", "bin/squeue": SQUEUE, "bin/scontrol": SCONTROL,
        "headroom/policy.conf": "site_history = /etc/site\nresize = apply\n", "reservation": "",
        "config": "SelectTypeParameters = CR_CORE_MEMORY\n",
        "partition": "PartitionName=main PriorityTier=1 State=UP\nPartitionName=headroom PriorityTier=100 State=UP\n",
        "node": "".join(f"NodeName={node} CPUTot=64 RealMemory=256000 State=IDLE Partitions=main,headroom \n"
                        for node in NODES)}
    etc.chmod(0o755)
    for name, text in files.items():
        (etc / name).parent.mkdir(exist_ok=True)
        (etc / name).write_text(text)
        (etc / name).chmod(0o755)
    write_history(etc, *((1, 3200) if is_one_user else (count // 50, 40)))
    in_site(etc, HEADROOM, "book", "--once")
    names = [field.split(":")[0] for field in (etc / "format").read_text().split(",")]
    with open(etc / "queue", "w") as queue:
        for i in range(count):
            job = FIELDS | {"JobID": str(i + 1), "JobArrayID": str(i + 1), "UserName": f"user{i // 50}",
                            "Name": f"{KINDS[i % 5]}_s{100 + i}"}
            if is_one_user:
                job |= {"UserName": "user0", "Name": new_name(i)}
            print("".join(job.get(name, "(null)") + ";" for name in names), file=queue)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--one-user", action="store_true")
    parser.add_argument("jobs", type=int, nargs="*", default=[5000, 50000])
    arguments = parser.parse_args()
    for count in arguments.jobs:
        with tempfile.TemporaryDirectory() as folder:
            set_up(Path(folder), count, arguments.one_user)
            output, usage = in_site(folder, HEADROOM, "book", "--once")
        print(f"{count} jobs: {usage.ru_utime + usage.ru_stime:.2f} s of CPU, "
              f"{usage.ru_maxrss / 1024:.0f} MiB, {output.count(': booked --mem')} booked", flush=True)


main()
