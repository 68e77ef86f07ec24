"""The prefix inside each batch system, by that system's documented variables, files and answers."""
import json
import os
import re
import shutil
import subprocess
import time

import pytest

from harness import BUILD, GIB, HOG, MIB, ROOT, events
from runs import plain


def mock(headroom, name, script):
    """Puts a command first in PATH. It notes each call's arguments in NAME.calls."""
    path = headroom.folder / name
    path.write_text(f'#!/bin/sh\necho "$*" >>{path}.calls\n{script}\n')
    path.chmod(0o755)
    headroom.env["PATH"] = f"{headroom.folder}:{BUILD}:{os.environ['PATH']}"
    return headroom.folder / f"{name}.calls"


TRAPS = ["sh", "-c", "trap 'kill $!; exit 7' USR1; sleep 60 & wait"]


@pytest.mark.parametrize("env, advice", [
    ({"SLURM_JOB_ID": "9", "SLURM_JOB_PARTITION": "q", "SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_CPU": "512"},
     "--mem-per-cpu="),
    ({"LSB_JOBID": "9", "LSB_QUEUE": "q", "LSB_DJOB_NUMPROC": "4", "LSB_CG_MEMLIMIT": "0x80000000"}, "-M "),
    ({"JOB_ID": "9", "QUEUE": "q", "NSLOTS": "4", "SGE_JOB_SPOOL_DIR": "."}, "-l h_vmem="),
    ({"_CONDOR_JOB_AD": "job.ad", "_CONDOR_MACHINE_AD": "machine.ad"}, "request_memory="),
], ids=["slurm", "lsf", "gridengine", "htcondor"])
def test_allocation_and_advice(headroom, env, advice):
    for command in "squeue", "bjobs", "qstat":
        mock(headroom, command, "exit 1")
    (headroom.folder / "config").write_text("s_vmem=INFINITY\nh_vmem=512M\nhost_slots=4\n")
    (headroom.folder / "job.ad").write_text('ClusterId = 9\nProcId = 0\nJobBatchName = "x"\n')
    (headroom.folder / "machine.ad").write_text("CpusUsage = 0\nCpus = 4\nMemory = 2048\n")
    result = headroom.run("--", "true", env=env)
    record = result.record
    assert (record["mode"], record["cpus"], record["requested_memory"]) == ("scheduler", 4, 2 * GIB)
    assert f"Next time: {advice}" in result.stderr


def test_grid_engine_is_advised_for_each_slot(headroom):
    mock(headroom, "qstat", "exit 1")
    (headroom.folder / "config").write_text("h_vmem=2G\n")
    headroom.learn(plain(i, name="big", peak_memory=4 * GIB, cpus=4) for i in range(5))
    env = {"JOB_ID": "9", "NSLOTS": "4", "SGE_JOB_SPOOL_DIR": ".", "LOGNAME": "ann"}
    # The advice counts headroom's own address space, of which a sanitizer takes terabytes.
    said = subprocess.run([ROOT / "build/headroom", "run", "--name", "big", "--wait", "sleep", "0.1"], check=True,
                          cwd=headroom.folder, env=headroom.env | env, capture_output=True, text=True).stderr
    assert 1024 < int(re.search(r"rerun with -l h_vmem=(\d+)M", said)[1]) < 2048


@pytest.mark.parametrize("command, env, answer, arguments", [
    ("squeue", {"SLURM_JOB_ID": "9", "SLURM_ARRAY_JOB_ID": "9", "SLURM_ARRAY_TASK_ID": "2"}, "0:04",
     "-h -j 9_2 -o %L"),
    ("qstat", {"PBS_JOBID": "9.server"},
     "    job_state = R\n    resources_used.walltime = 00:59:56\n    Resource_List.walltime = 01:00:00", "-f 9.server"),
    ("bjobs", {"LSB_JOBID": "9", "LSB_JOBINDEX": "2"}, "0:00 L", "-noheader -o time_left 9[2]"),
    ("qstat", {"SGE_JOB_SPOOL_DIR": ".", "JOB_ID": "9", "SGE_TASK_ID": "2"},
     "job_number:   9\nhard resource_list:   h_vmem=1G,h_rt=6", "-j 9"),
], ids=["slurm", "pbs", "lsf", "gridengine"])
def test_deadline_comes_from_the_scheduler(headroom, command, env, answer, arguments):
    (headroom.folder / "config").touch()
    calls = mock(headroom, command, f"echo '{answer}'; echo grumble >&2")
    result = headroom.run("--signal", "USR1@10s", "--", *TRAPS, env=env, status=7)
    assert calls.read_text().splitlines()[0] == arguments
    assert events(result.record, "signal") and "grumble" not in result.stderr and result.stdout == ""


def test_end_time_alone_is_a_deadline(headroom):
    calls = mock(headroom, "squeue", "exit 1")
    headroom.run("--signal", "USR1@9s", "--", *TRAPS, env={"SLURM_JOB_END_TIME": str(int(time.time()) + 6)}, status=7)
    assert not calls.exists()


def test_stale_end_time_gives_way_to_an_extension(headroom):
    calls = mock(headroom, "squeue", "echo 1:00:00")
    result = headroom.run("--signal", "USR1", "-c", f"until [ -e {calls} ]; do sleep 0.1; done; sleep 1",
                          env={"SLURM_JOB_ID": "9", "SLURM_JOB_END_TIME": str(int(time.time()) - 100)})
    assert not events(result.record, "signal") and not events(result.record, "time_warning")


def test_hung_scheduler_delays_nothing_and_is_not_left_behind(headroom):
    mock(headroom, "squeue", "echo $$ >pid.new; mv pid.new pid; exec sleep 600")
    result = headroom.run("-c", "until [ -e pid ]; do sleep 0.1; done", env={"SLURM_JOB_ID": "9"})
    assert not events(result.record, "leftovers")
    state = subprocess.run(["ps", "-o", "state=", (headroom.folder / "pid").read_text().strip()],
                           capture_output=True, text=True).stdout
    assert state.strip() in ("", "Z")


@pytest.mark.parametrize("rank, size", [("PMI_RANK", "PMI_SIZE"), ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")])
def test_ranks_give_one_line_and_one_record(headroom, rank, size):
    launcher = f'for i in 0 1 2; do {rank}=$i {size}=3 "$@" & done; wait'
    result = headroom.run("--mode", "process", "--interval", "0.1s", "--", HOG, 40, 2,
                          prefix=["sh", "-c", launcher, "sh"])
    assert result.stderr.count("headroom:") == 1
    assert 120 * MIB <= result.record["peak_memory"] and result.record["cpus"] == 3
    assert [run["id"] for run in headroom.export()] == [result.record["id"]]


def test_commands_in_a_rank_s_script_are_jobs_of_their_own(headroom):
    result = headroom.run("--", "true", prefix=["sh", "-c", '"$@"; true', "sh"],
                          env={"PMI_RANK": "2", "PMI_SIZE": "3"})
    assert "done in" in result.stderr and len(headroom.export()) == 1


def test_lsf_starter_runs_the_job_under_its_name(headroom):
    starter = headroom.folder / "starter"
    starter.write_text((ROOT / "contrib/lsf/job-starter").read_text().replace("/usr/local/bin", str(BUILD)))
    mock(headroom, "bjobs", "exit 1")
    env = headroom.env | {"LSB_JOBID": "9", "LSB_JOBINDEX": "3", "LSB_JOBNAME": "align[3]"}
    assert subprocess.run(["sh", starter, "sh", "-c", "exit 5"], env=env).returncode == 5
    [record] = headroom.export()
    assert (record["name"], record["exit_code"]) == ("align", 5) and '"9[3]"' in json.dumps(record)


def until_asked(calls):
    return "-c", f"until [ -e {calls} ]; do sleep 0.1; done; sleep 1"


def test_an_inherited_array_is_not_asked_about(headroom):
    calls = mock(headroom, "squeue", 'case $3 in 20) echo 1:00:00;; *) echo 0:04;; esac')
    record = headroom.run("--signal", "USR1@1m", *until_asked(calls),
                          env={"SLURM_JOB_ID": "20", "SLURM_ARRAY_JOB_ID": "9", "SLURM_ARRAY_TASK_ID": "2"}).record
    assert record["scheduler_job"] == "20" and record["time_ceiling"] > 3000


@pytest.mark.parametrize("node_mib, cpu_mib", [(10, 512), (2048, 5)])
def test_an_inherited_memory_request_gives_no_warning(headroom, node_mib, cpu_mib):
    mock(headroom, "squeue", "exit 1")
    env = {"SLURM_JOB_ID": "9", "SLURM_CPUS_ON_NODE": "4", "SLURM_MEM_PER_NODE": str(node_mib),
           "SLURM_MEM_PER_CPU": str(cpu_mib)}
    assert headroom.run("true", env=env).record["memory_ceiling"] == 2 * GIB


def mock_slurm(headroom, memory="MinMemoryNode=1G", max_time="UNLIMITED", qos_minutes="", user_minutes=""):
    """A controller with 100 s left for job 9. Returns the file that the last question writes."""
    mock(headroom, "squeue",
         '[ -z "$SQUEUE_PARTITION" ] || exit; case $5 in %L) echo 1:40;; *) echo q high ann lab;; esac')
    mock(headroom, "scontrol", f"""case $* in
        *job*) echo '   MinCPUsNode=1 {memory} MinTmpDiskNode=0';;
        *partition*) echo 'PartitionName=q Default=NO QoS=N/A MaxTime={max_time} MinNodes=0';;
        *flags=qos*) echo 'QOS=high(2) GrpWall=N(0.00) MaxWallPJ={qos_minutes} MaxTRESPJ=';;
        *flags=assoc*) echo 'Account=lab UserName=ann(5) Partition=other Priority=0 MaxWallPJ=3'
            echo 'Account=lab UserName=ann(5) Partition= Priority=0 MaxWallPJ={user_minutes}'; touch answered;;
        esac""")
    headroom.env |= {"SLURM_JOB_ID": "9", "SLURM_JOB_PARTITION": "q", "SQUEUE_PARTITION": "other", "LOGNAME": "ann"}
    return headroom.folder / "answered"


def test_the_controller_s_word_on_memory_replaces_the_environment_s(headroom):
    answered = mock_slurm(headroom, "MinMemoryCPU=100M")
    result = headroom.run(*until_asked(answered),
                          env={"SLURM_CPUS_ON_NODE": "2", "SLURM_MEM_PER_NODE": "4096", "SLURM_MEM_PER_CPU": "100"})
    assert result.record["memory_ceiling"] == 200 * MIB and "Next time: --mem-per-cpu=" in result.stderr


@pytest.mark.parametrize("limits, advised", [
    (dict(max_time="01:00:00"), "1:00:00"),
    (dict(max_time="01:00:00", qos_minutes=47, user_minutes=20), "0:47:00"),
    (dict(user_minutes=20), "0:20:00"),
], ids=["partition", "qos", "association"])
def test_advice_stops_at_the_site_s_time_limit_and_says_so(headroom, limits, advised):
    headroom.learn(plain(i, name="long", runtime=7200, peak_memory=MIB) for i in range(5))
    said = headroom.run("--name", "long", *until_asked(mock_slurm(headroom, **limits))).stderr
    assert re.search(f"It may need 2 h.* the site's limit .* rerun with --time={advised}", said), said


def test_a_warning_from_the_end_time_waits_for_the_site_s_time_limit(headroom):
    headroom.learn(plain(i, name="long", runtime=7200, peak_memory=MIB) for i in range(5))
    said = headroom.run("--name", "long", "--wait", *until_asked(mock_slurm(headroom, max_time="01:00:00")),
                        env={"SLURM_JOB_END_TIME": str(int(time.time()) + 100)}).stderr
    assert re.findall(r"rerun with --time=(\S+)", said) == ["1:00:00"], said


def test_a_job_that_ends_before_the_controller_answers_is_still_warned(headroom):
    headroom.learn(plain(i, name="long", runtime=7200, peak_memory=MIB) for i in range(5))
    mock(headroom, "squeue", "exec sleep 600")
    env = {"SLURM_JOB_ID": "9", "SLURM_JOB_END_TIME": str(int(time.time()) + 600), "LOGNAME": "ann"}
    assert "MaxTime is not known. Checkpoint now" in headroom.run("--name", "long", "--wait", "true", env=env).stderr


def test_advice_says_when_the_site_s_time_limit_is_not_known(headroom):
    headroom.learn(plain(i, name="long", runtime=7200, peak_memory=MIB) for i in range(5))
    said = headroom.run("--name", "long", "--wait", "true",
                        env={"SLURM_JOB_END_TIME": str(int(time.time()) + 600), "LOGNAME": "ann"}).stderr
    assert "MaxTime is not known. Checkpoint now, or rerun with --time=2:" in said


def test_a_pbs_job_is_advised_with_its_select_line(headroom):
    calls = mock(headroom, "qstat",
                 r"printf '    job_state = R\n    Resource_List.select = 2:ncpus=4:me\n\tm=6gb:ngpus=1\n'")
    said = headroom.run(*until_asked(calls), env={"PBS_JOBID": "9.server"}).stderr
    assert re.search(r"Next time: -l select=2:ncpus=4:mem=\d+mb:ngpus=1 -l walltime=", said), said


def started_by(headroom, daemon):
    """A prefix that makes a process of this name the parent."""
    shutil.copy("/bin/sh", headroom.folder / daemon)
    return [headroom.folder / daemon, "-c", '"$@"; exit', "sh"]


@pytest.mark.parametrize("daemon, job", [("slurmstepd", "1"), ("pbs_mom", "2.server"), ("sbatchd", "3"),
                                         ("sge_shepherd", "4"), ("condor_starter", "5.0")])
def test_a_job_belongs_to_the_system_that_started_it(headroom, daemon, job):
    for command in "squeue", "bjobs", "qstat":
        mock(headroom, command, "exit 1")
    (headroom.folder / "job.ad").write_text("ClusterId = 5\nProcId = 0\n")
    env = {"SLURM_JOB_ID": "1", "SLURM_JOB_END_TIME": str(int(time.time()) + 600), "PBS_JOBID": "2.server",
           "LSB_JOBID": "3", "JOB_ID": "4", "SGE_JOB_SPOOL_DIR": ".", "_CONDOR_JOB_AD": "job.ad"}
    outer = started_by(headroom, "pbs_mom" if daemon == "slurmstepd" else "slurmstepd")
    record = headroom.run("--wait", "true", env=env, prefix=outer + started_by(headroom, daemon)).record
    assert record["scheduler_job"] == job and bool(record.get("time_ceiling")) == (daemon == "slurmstepd")
