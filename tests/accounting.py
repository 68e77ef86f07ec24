"""A stand-in for sacct, which prints the rows in accounting.json as Slurm 24.11 does."""
import re
import time

NOW = int(time.time())
SACCT = """#!/usr/bin/python3
import json, os, re, sys
words = sys.argv[1:]
if "REFUSAL" in os.environ:
    sys.exit(os.environ["REFUSAL"])
fields = words[-1].removeprefix("--format=").split(",")
job = words[words.index("--jobs") + 1] if "--jobs" in words else None
print("sacct: warning: a line before the header", file=sys.stderr, flush=True)
print("|".join(fields))
for row in json.load(open("accounting.json")):
    task = row["JobID"].split(".")[0]
    if job in (None, task, task.split("_")[0].split("+")[0], re.sub(r"\\D", "", task)):
        print("|".join(str(row.get(field, "")) for field in fields))
"""


def clock(seconds):
    return f"{seconds // 3600:02}:{seconds // 60 % 60:02}:{seconds % 60:02}"


def rows(id, state="COMPLETED", ago=7200, seconds=2880, peak_mib=3800, cores=3.9, step=None, **cells):
    """A job's own row, and that of its batch step."""
    job = dict(JobID=id, JobIDRaw=re.sub(r"\D", "", str(id)), State=state, Start=NOW - ago, Submit=NOW - ago - 60,
               Cluster="c", User="ann", Account="physics", QOS="normal", Partition="main", ExitCode="0:0",
               Elapsed=clock(seconds), Timelimit="08:00:00", NCPUS=4, NNodes=1, ReqMem="16G",
               AllocTRES="billing=4,cpu=4,mem=16G,node=1", TotalCPU=clock(int(cores * seconds)), JobName="align",
               WorkDir="/home/ann", SubmitLine="sbatch job.sh")
    job |= {"JobID": str(id)} | cells
    memory = f"{peak_mib * 1024}K" if peak_mib else ""
    batch = {key: job[key] for key in ("State", "Start", "Elapsed", "NCPUS", "TotalCPU", "AllocTRES")} | dict(
        JobID=f"{id}.batch", NNodes=1, NTasks=1, MaxRSS=memory, AveRSS=memory, JobName="batch") | (step or {})
    return [job, batch] if isinstance(job["Start"], int) else [job]


def waiting(id, state="PENDING", **cells):
    return rows(id, state, seconds=0, AllocTRES="", **{"Start": "Unknown"} | cells)
