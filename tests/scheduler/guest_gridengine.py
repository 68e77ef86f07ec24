"""The hooks in contrib/gridengine and the prefix, on Debian's Grid Engine inside the guest."""
import json
import os
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from guest.slurm_support import BIN, User, ask, install_programs
from harness import GIB, MIB, ROOT, events, wait_for

COMMON = Path("/var/lib/gridengine/default/common")
ARCH = Path("/usr/share/gridengine/util/arch")
THREADED = """pe_name threaded
slots 8
user_lists NONE
xuser_lists NONE
start_proc_args NONE
stop_proc_args NONE
allocation_rule $pe_slots
control_slaves FALSE
job_is_first_task TRUE
urgency_slots min
accounting_summary FALSE
qsort_args NONE
"""


def configure(option, text, **changes):
    for key, value in changes.items():
        text = re.sub(rf"(?m)^{key}\s.*", f"{key} {value}", text)
    Path("/tmp/setting").write_text(text)
    ask("qconf", option, "/tmp/setting")


@pytest.fixture(scope="module", autouse=True)
def grid_engine():
    assert "HEADROOM_GUEST" in os.environ, "this changes the machine: use tests/run-heavy"
    install_programs()
    # Each of Debian's commands runs this script first, and it starts the C preprocessor: seconds in the guest.
    ARCH.write_text(f"#!/bin/sh\necho {ask(ARCH)}")
    for hook in "prolog", "epilog":
        shutil.copy(ROOT / "contrib/gridengine" / hook, BIN / f"sge-{hook}")
    subprocess.run(["busybox", "ip", "address", "add", "127.0.0.3/8", "dev", "lo"])
    Path("/etc/hosts").write_text("127.0.0.1 guest localhost\n")
    (COMMON / "act_qmaster").write_text("guest\n")
    subprocess.run(["sge_qmaster"], check=True, stdout=subprocess.DEVNULL)
    wait_for(lambda: subprocess.run(["qconf", "-sh"]).returncode == 0, 200)
    ask("qconf", "-as", "guest")
    configure("-Msconf", ask("qconf", "-ssconf"), schedule_interval="0:0:2")
    subprocess.run(["sge_execd"], check=True, stdout=subprocess.DEVNULL)
    Path("/tmp/setting").write_text(THREADED)
    ask("qconf", "-Ap", "/tmp/setting")
    for queue, hooks in ("plain", {}), ("hooked", dict(prolog=BIN / "sge-prolog", epilog=BIN / "sge-epilog")):
        configure("-Aq", ask("qconf", "-sq"), qname=queue, hostlist="guest", slots=8, load_thresholds="NONE",
                  shell="/bin/sh", pe_list="threaded", **hooks)


def run_job(user, script, *options):
    """Returns the job's stderr, once it has the closing line."""
    user("qsub", "-N", "sim", "-sync", "y", "-e", "job.err", *options, input=f"PATH={BIN}:$PATH\n{script}\n",
         status=None)
    stderr = user.home / "job.err"
    wait_for(lambda: " cores" in stderr.read_text())
    assert "E" not in ask("qstat", "-f", "-qs", "E")
    return stderr.read_text()


@pytest.mark.parametrize("code, status, line", [(0, "completed", "Next time: -l h_vmem="),
                                                (3, "failed", "failed with status 3")])
def test_hooks_record_an_unmodified_job(code, status, line):
    user = User(f"sge-{status}")
    assert line in run_job(user, f"hog 40 3; exit {code}", "-q", "hooked")
    [record] = user.records()
    assert (record["name"], record["status"], record["queue"]) == ("sim", status, "hooked")
    assert 40 * MIB <= record["peak_memory"] < 50 * MIB


def test_hooks_warn_before_the_time_limit_and_report_the_kill():
    user = User("sge-late")
    stderr = run_job(user, "sleep 300", "-q", "hooked", "-l", "h_rt=30")
    assert re.search("likely to run out of time.*out of time after.*-l h_rt=", stderr, re.DOTALL), stderr
    assert [run["status"] for run in user.records()] == ["timeout"]


def test_prefix_signals_ahead_of_the_time_limit():
    user = User("sge-prefix")
    run_job(user, "headroom run --signal USR1@20s -- sh -c 'trap \"kill \\$!; exit 0\" USR1; sleep 300 & wait'",
            "-q", "plain", "-l", "h_rt=40,h_vmem=100G")
    [record] = user.records()
    assert (record["status"], record["requested_memory"]) == ("completed", 100 * 1024 * MIB)
    assert events(record, "signal")[0]["t"] < 25


@pytest.mark.parametrize("slots", [1, 4])
def test_qsub_takes_the_advice_and_the_job_fits_in_it(slots):
    user = User(f"sge-slots{slots}")
    options = "-q", "plain", *(("-pe", "threaded", slots) if slots > 1 else ())
    script = "headroom run -- hog -k threads 60 15"  # long enough for qstat to tell the time limit
    advice = re.search("Next time: (.*)", run_job(user, script, *options))[1]
    (user.home / "job.err").unlink()
    assert "done in" in run_job(user, script, *options, *advice.split())
    record = max(user.records(), key=lambda run: run["start"])
    assert record["status"] == "completed" and record["time_ceiling"] <= 60
    count, unit = re.search(r"h_vmem=(\d+)([MG])", advice).groups()
    assert record["requested_memory"] == slots * int(count) * {"M": MIB, "G": GIB}[unit]


def test_hooks_cover_a_job_that_was_submitted_from_a_slurm_job():
    user = User("sge-nested")
    inherited = "SLURM_JOB_ID=7,SLURM_TASK_PID=1,SLURM_NODEID=1,SLURM_MEM_PER_NODE=10"
    stderr = run_job(user, "hog 40 3", "-q", "hooked", "-v", inherited)
    assert "Next time: -l h_vmem=" in stderr and "likely" not in stderr


# Each case is "[OPTION]... | SCRIPT", where ";" ends a line and a line that starts with "-" is a directive.
ACCEPTED = r"""
| -N fit -q plain -A physics;-pe threaded 4;-l h_rt=2:00:00,h_vmem=2G
| -cwd -j y -V -S /bin/sh -l h_rt=90 -l h_vmem=3g
| -l h_rt=1::1,s_rt=2:00:00 -l mem_free=512m
| -l h_rt=:30: -l h_vmem=1.5G
| -l h_rt=INFINITY,h_vmem=1000000
| -l h_vmem=0x100000
| -l h_rt=60;true;-l h_rt=120 -N late
| -l h_rt=60 # -l h_rt=9;##$ -l h_vmem=1G; #$ -l h_vmem=2G;# $ -N no
| #$-N tight;#$	-l	h_rt=7
| -N a#b
| -soft -l h_rt=60 -q hooked -hard -l h_vmem=1G
| -soft;-l h_rt=60
| -l h_rt=60 -N gone;-clear -l h_vmem=1G
| -pe threaded 2-6 -l vf=1G
| -pe threaded -6
| -pe threaded 3- -t 1-4 -tc 2 -m bea -M a@b -R y -r n
| -pe threaded 2;-pe threaded 3
| -@ options
| -binding linear:1 -l h_rt=5
| -binding env linear:1 -l h_rt=5
| -l h_rt=60 -l h_rt=30 -h
-l h_rt=30 -N line -pe threaded 2 | -l h_rt=60,h_vmem=1G -N script -pe threaded 4
-l h_rt=30 | -soft -l h_vmem=1G
-clear -l h_rt=30 | -l h_vmem=1G
-C '#X' | #X -l h_rt=30;-l h_rt=60
-b y | -l h_rt=60
"""
REFUSED = """
| -l h_rt=soon
| -l h_rt=10:00
| -l h_rt=60 h_vmem=1G
| -l h_rt=1:00:00:00
| -l h_vmem=4GB
| -pe threaded
| -lh_rt=60
| -l h_rt=60;#$HOME/bin/old
"""


def as_grid_engine_has_it(text):
    job = {key: value.strip() for key, _, value in (line.partition(":") for line in text.splitlines())}
    asked = dict(pair.split("=") for pair in job.get("hard resource_list", "").split(",") if pair)
    slots = int(re.search(r"range: (\d+)", job.get("parallel environment", "range: 1"))[1])
    limits = [int(asked[key]) for key in ("h_rt", "s_rt") if asked.get(key, "").isdigit()]
    size = next((asked[key] for key in ("h_vmem", "mem_free", "virtual_free") if key in asked), "0")
    units = {"g": 10**9, "m": 10**6, "G": GIB, "M": MIB}
    size = float(size[:-1]) * units[size[-1]] if size[-1] in units else int(size, 0)
    return {"name": job["job_name"], "queue": job.get("hard_queue_list"), "cpus": slots,
            "account": None if job["account"] == "sge" else job["account"],
            "requested_memory": size * slots or None, "requested_walltime": min(limits, default=None)}


def test_scripts_read_as_qsub_reads_them(headroom):
    user = User("sge-scripts")
    (user.home / "options").write_text("# shared\n-l h_rt=45\n-N shared\n")

    def submit(case):
        words, _, lines = case.partition("|")
        lines = [f"#$ {line}" if line.startswith("-") else line for line in lines.lstrip().split(";")]
        path = user.home / f"job{abs(hash(case))}.sh"
        path.write_text("\n".join(["#!/bin/sh", *lines, "true\n"]))
        words = "qsub", *shlex.split(words), "-h", "-terse", path.name
        job = "".join(re.findall(r"(?m)^\d+", user(*words, status=None)))
        return case, job, headroom("predict", "--json", "--", *words, cwd=user.home, status=None,
                                   env={"SGE_ROOT": str(COMMON.parents[1])})

    with ThreadPoolExecutor(4) as pool:  # qsub mostly sleeps
        accepted, refused = (list(pool.map(submit, cases.strip().splitlines())) for cases in (ACCEPTED, REFUSED))
    jobs = {job: (case, own) for case, job, own in accepted if job}
    wrong = [(case, "refused", own.stderr) for case, job, own in accepted if not job or own.returncode]
    wrong += [(case, "accepted") for case, job, own in refused if job or not own.stderr]
    for text in re.split("(?m)^=+$", ask("qstat", "-j", ",".join(jobs)))[1:]:
        case, own = jobs[re.search(r"job_number: +(\d+)", text)[1]]
        real = as_grid_engine_has_it(text)
        if own.stdout and not real.items() <= json.loads(own.stdout)[0]["script"].items():
            wrong.append((case, real, json.loads(own.stdout)[0]["script"]))
    assert not wrong, "\n".join(map(str, wrong))
