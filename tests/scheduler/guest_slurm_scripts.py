"""Job scripts are given both to the real sbatch and to `headroom predict`, and must read the same.

A controller of this test's own has nodes that never finish powering up. So it allocates each job, which shows what
the options come to in CPUs, memory and GPUs, and starts none.
"""
import contextlib
import json
import re
import shlex
import subprocess
import time

import pytest

from guest.slurm_support import slurm  # noqa: F401
from harness import MIB, wait_for

CONFIGURATION = """
ClusterName=scripts
SlurmctldHost=guest(127.0.0.1)
SlurmctldPort=7817
SlurmctldPidFile={folder}/pid
SlurmctldLogFile={folder}/log
StateSaveLocation={folder}
SlurmUser=root
MessageTimeout=60
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
DefMemPerNode=7
GresTypes=gpu
ResumeProgram=/bin/true
SuspendProgram=/bin/true
ResumeTimeout=3000
SuspendTime=3000
NodeName=idle[1-8] State=CLOUD Sockets=4 CoresPerSocket=64 RealMemory=500000 Gres=gpu:big:64
PartitionName=main Nodes=ALL Default=YES
PartitionName=other Nodes=ALL
"""

# Each case is "[VARIABLE=VALUE]... [OPTION]... | SCRIPT", where ";" ends a line and a line that starts with "-" is a
# directive.
ACCEPTED = r"""
| -J plain -p main -A physics -t 90 --mem=2G -c 4
| -Jjoined -t1:30 -c2 -n3 --mem-per-cpu 100;-N1
| --job="two words" --time 5
| --job='two words' --part=other --time 1-12 --cpus-per-t 3 --acco a\#b
| -J a#b --time=2-3:04 # comment --mem=1G;--mem=1500k#more
| --time=1:02:03 --mem=1gb --nodes=2-4 --use-min-nodes --ntasks-per-node=6
| --time=UNLIMITED --mem=0 --exclusive
| -t 0 --exclusive=user --tasks=4
| -t -1 -Ok -n 8 --nice --mail-type END -o out
| -c 2 --mincpus=6
| --mem;#SBATCH 300M;;  # comment;##SBATCH --mem=1T; #SBATCH -c 9;true;-c 7
| -N 2 -n 6 -c 2 --mem-per-cpu=1G
| -N 3 --ntasks-per-node 4
| -n 8 --ntasks-per-node=4
| -N 4 -n 2
| -w idle[1-2],idle4
| -N 2 --sockets-per-node=2 --cores-per-socket=2
| -N 1 -B 2:3
| --gres=gpu:2 --cpus-per-gpu=6 --mem-per-gpu=2G
| -N 2 --gres=gpu:big:3 --mem=1G
| --gres gpu --gres-flags=disable-binding
| -N 2 --gpus=big:4 --mem-per-gpu=1G
| -n 3 --gpus-per-task=1 -c 2
| -N 2 --gpus-per-node=2 --ntasks-per-gpu=3
| -G 4 --gpus-per-task=2
| #PBS -N torque -q other -l walltime=1:00:00,nodes=2:ppn=3,mem=2gb;-t 5
| #PBS -l select=2:ncpus=4:mpiprocs=2 -l walltime=100
| #BSUB -J lsf -n 2,3 -W 45 -M 204800
| #BSUB -M 1G -x
--ignore-pbs | -c 2;#PBS -l mem=2gb
SBATCH_TIMELIMIT=20 SBATCH_JOB_NAME=env SBATCH_GRES=gpu:1 | -t 10 -J script
SBATCH_TIMELIMIT=20 SBATCH_MEM_PER_NODE=300 -t 30 -c 3 | -t 10 --mem=1G -c 2
SBATCH_MEM_PER_CPU=300 | --mem=1G -c 2
SBATCH_MEM_PER_NODE=300 | --mem-per-cpu=1G -c 2
"""
ACCEPTED_AFTER_22 = r"| -J a\ b"
REFUSED = r"""
--mem=1G | --mem-per-cpu=100 -c 2
SBATCH_MEM_PER_NODE=300 SBATCH_MEM_PER_CPU=300 | -c 2
-c 2 | --gpus=1 --cpus-per-gpu=3
| --mem=1.5G
| --tim 5
| --time=1h
| --time=1:00:00:00
| -c two
| -N 3-2
| --mem 4 G
| --hold=yes
| --cpus-per=4
| --unheard-of
"""


def prepare(case, path):
    words, _, lines = case.partition("|")
    lines = [f"#SBATCH {line}" if line.startswith("-") else line for line in lines.lstrip().split(";")]
    path.write_text("\n".join(["#!/bin/sh", *lines, "true\n"]))
    words = shlex.split(words)
    variables = dict(word.split("=", 1) for word in words if word.startswith("SBATCH_"))
    return variables, [word for word in words if not word.startswith("SBATCH_")] + [str(path)]


@pytest.fixture
def controller(slurm, headroom):  # noqa: F811
    path = headroom.folder / "slurm.conf"
    path.write_text(CONFIGURATION.format(folder=headroom.folder))

    def ask(*words, env={}):
        return subprocess.run(words, env=headroom.env | env | {"SLURM_CONF": path}, text=True, capture_output=True)
    with subprocess.Popen(["slurmctld", "-D", "-f", path], stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(lambda: "UP" in ask("scontrol", "ping").stdout, 200)
            yield ask
        finally:
            process.kill()


def as_slurm_has_it(text):
    """What is the whole node's, or the site's default, is 0. Memory is the mean, since Slurm may spread unevenly."""
    job = dict(re.findall(r"(?m)(\S+?)=(.*?)(?= +\S+=| *$)", text))
    total = dict(item.split("=") for item in job.get("AllocTRES", job.get("TRES")).split(","))
    nodes, tasks = int(job["NumNodes"]), int(job["NumTasks"].replace("N/A", "0"))
    days, hours, minutes = re.match(r"(?:(\d+)-)?(\d*):?(\d*)", job["TimeLimit"]).groups()
    mib = float(total["mem"][:-1]) * 1024 ** "MG".index(total["mem"][-1]) / nodes
    gpus = [count * int(re.search(r"\d*$", item)[0] or 1)
            for key, count in (("TresPerJob", 1), ("TresPerNode", nodes), ("TresPerTask", tasks))
            for item in job.get(key, "").split(",") if "gpu" in item]
    return {
        "name": job["JobName"], "queue": job["Partition"], "account": job["Account"].replace("(null)", ""),
        "nodes": nodes, "tasks": tasks, "cpus": int(job["NumCPUs"]) % 256, "gpus": max(gpus, default=0),
        "mib": 0 if mib == 7 or job["NumCPUs"] == "256" else mib,
        # Once backfill has seen a job with no limit, that shows as a year.
        "minutes": (int(days or 0) % 365 * 24 + int(hours or 0)) * 60 + int(minutes or 0)}


def as_headroom_has_it(output):
    script = {key: value or 0 for key, value in json.loads(output)[0]["script"].items()}
    return {key: script[key] for key in ("name", "tasks", "cpus", "gpus")} | {
        "queue": script["queue"] or "main", "account": script["account"] or "", "nodes": script["nodes"] or 1,
        "mib": script["requested_memory"] / MIB, "minutes": script["requested_walltime"] / 60}


def test_scripts_read_as_sbatch_reads_them(controller, headroom):
    def submit(cases):
        for case in cases.strip().splitlines():
            variables, words = prepare(case, headroom.folder / "job.sh")
            yield case, controller("sbatch", "--parsable", *words, env=variables), headroom(
                "predict", "--json", "--syntax=headroom", "sbatch", *words, env=variables, status=None)

    is_22 = " 22." in controller("sbatch", "--version").stdout
    accepted = list(submit(ACCEPTED if is_22 else ACCEPTED + ACCEPTED_AFTER_22))
    wrong = [(case, real.stderr, own.stderr) for case, real, own in accepted if real.returncode or own.returncode]
    wrong += [(case, "is accepted") for case, real, own in submit(REFUSED) if not (real.returncode and own.stderr)]
    with contextlib.suppress(AssertionError):
        wait_for(lambda: time.sleep(1) or not controller("squeue", "--noheader", "--states=PENDING").stdout)
    texts = controller("scontrol", "show", "job").stdout.strip().split("\n\n")
    for text in texts:
        assert "JobState=PENDING" not in text, text
    jobs = {re.match(r"JobId=(\d+)", text)[1]: as_slurm_has_it(text) for text in texts}
    readings = [(case, jobs[real.stdout.strip()], as_headroom_has_it(own.stdout))
                for case, real, own in accepted if real.stdout and own.stdout]
    # Slurm does not always show a count of tasks that was not asked for.
    wrong += [(case, real, own) for case, real, own in readings
              if real | {"tasks": real["tasks"] or own["tasks"]} != own]
    assert not wrong, "\n".join(map(str, wrong))
