"""What `headroom import` makes of each batch system's log: a job's shape, its tries, and figures that cannot be."""
import json
import re

import pytest

from harness import GIB, MIB
from imports import FORMATS, HOUR, MARCH, each_line, holds, read

TEN = MARCH + 10 * HOUR


def table(header, *rows):
    return "\n".join([header, *rows]) + "\n"


def use_of(run):
    return {series["resource"]: series["use"][-1] for series in run.get("series", [])}


def test_sacct_gives_the_memory_of_one_node(headroom):
    (even, uneven, whole, listed), _ = read(headroom, table(
        "JobID|State|Elapsed|NCPUS|NNodes|NTasks|ReqMem|MaxRSS|AveRSS|AllocTRES|NodeList",
        "1|COMPLETED|01:00:00|32|4||64G||||", "1.batch|COMPLETED|01:00:00|8|1|1||10M|10M||",
        "1.0|COMPLETED|01:00:00|32|4|16||2G|2G||",
        "2|COMPLETED|01:00:00|4|2||1000Mc||||", "2.0|COMPLETED|01:00:00|4|2|2||200M|102M||",
        "3|COMPLETED|01:00:00|64|2||0?|||cpu=64,mem=500G,node=2|",
        "4|COMPLETED|01:00:00|6|||12G||||n[01-04,07],gpu1"))
    holds(even, nodes=4, tasks=16, cpus=32, cpus_per_task=2, requested_memory=16 * GIB, peak_memory=8 * GIB,
          peak_is_estimate=None)
    holds(uneven, requested_memory=2000 * MIB, peak_memory=200 * MIB)
    holds(whole, requested_memory=250 * GIB)
    holds(listed, nodes=6, requested_memory=2 * GIB)


def test_each_try_and_each_cluster_is_kept(headroom):
    header = "Cluster|JobID|State|Submit|Start|Elapsed"
    rows = [f"{cluster}|{job}|{state}|2024-03-01T{hour:02}:00:00|2024-03-01T{hour:02}:05:00|00:30:00"
            for hour, (cluster, job, state) in enumerate([
                ("a", 9, "REQUEUED"), ("a", 10, "FAILED"), ("b", 9, "COMPLETED"), ("a", 9, "NODE_FAIL"),
                ("a", 10, "COMPLETED"), ("a", 9, "COMPLETED")])]
    runs, _ = read(headroom, table(header, *rows))
    assert [(run["cluster"], run["job_id"], run.get("try", 0)) for run in runs] == [
        ("a", "9", 0), ("a", "10", 0), ("b", "9", 0), ("a", "9", 1), ("a", "10", 1), ("a", "9", 2)]
    for window in rows[:1], rows[-1:], rows + rows:
        headroom("import", "-", input=table(header, *window))
    assert sorted(run["id"] for run in headroom.export()) == sorted({run["id"] for run in runs})
    assert len(headroom.export()) == 6
    holds(read(headroom, "sacct.txt", "--cluster", "c")[0][0], id="slurm-c-101-20240301", cluster="c")


def test_sacct_gives_gpus(headroom):
    (busy, idle, typed, old), _ = read(headroom, table(
        "JobID|JobIDRaw|QOS|State|Elapsed|NTasks|AllocTRES|AllocGRES|TRESUsageInMax|TRESUsageInTot",
        "5_2|7|high|COMPLETED|01:00:00||cpu=8,gres/gpu:a100=2,gres/gpu=2,node=1|||",
        "5_2.0|7.0||COMPLETED|00:30:00|2|||gres/gpumem=30G,gres/gpuutil=90,mem=1G|gres/gpumem=40G,gres/gpuutil=160",
        "8|8||COMPLETED|01:00:00||gres/gpu=1|||",
        "8.batch|8.batch||COMPLETED|01:00:00|1|||gres/gpumem=0,gres/gpuutil=0|",
        "9|9||COMPLETED|01:00:00||gres/gpu:a=1,gres/gpu:b=2,gres/gpumem=8G|||",
        "10|10||COMPLETED|01:00:00|||gpu:k80:4||"))
    holds(busy, gpus=2, qos="high", job_id="7", scheduler_job="5_2", peak_memory=2 * GIB)
    assert use_of(busy) == pytest.approx({"gpu_memory": 30 * GIB, "gpu": 0.4, "gpu_time": 2880})
    assert use_of(idle) == {"gpu": 0, "gpu_time": 0}
    assert (typed["gpus"], use_of(typed), old["gpus"]) == (3, {}, 4)


UUID = "01234567-89ab-4cde-8f01-23456789abcd"


def test_a_workflow_tools_job_is_named_by_its_rule(headroom):
    cases = [(UUID, "rule_bwa_mem_wildcards_s1", "", "bwa_mem"), (UUID, "rule_all", "", "all"), (UUID, "", "", "***"),
             (UUID, "", "sbatch --output /w/slurm_logs/rule_sort/s1/%j.log", "sort"), (f"call-{UUID}", "", "", "call"),
             ("snakejob.index.12.sh", "", "", "index"), ("smk-trim-sample=a", "", "", "trim"),
             ("nf-MAIN_TRIM_(left)", "", "", "MAIN_TRIM"), ("cromwell_0a1b2c3d_Call", "", "", "Call"),
             ("nf-core-rnaseq", "", "", "nf-core-rnaseq"), ("mine", "rule_of_thumb", "", "mine")]
    runs, _ = read(headroom, table("JobID|JobName|Comment|State|Elapsed|SubmitLine", *(
        f"{i}|{name}|{comment}|COMPLETED|00:01:00|{line}" for i, (name, comment, line, _) in enumerate(cases))))
    assert [run["name"] for run in runs] == [case[-1] for case in cases]


def test_a_bar_in_any_free_text_shifts_nothing(headroom):
    header = "JobID|JobName|User|Partition|Comment|State|WorkDir|Elapsed|AdminComment|SubmitLine|MaxRSS"
    cases = [("a", "", "/w", "", ""), ("a|b", "", "/w", "", ""), ("a", "x|y", "/w", "", ""), ('"a', "", "/w", "", ""),
             ("a|b|c", "x|y", "/w|z", "1|2", "sbatch --wrap 'p | q || r'"), ("a", "FAILED|x", "/w", "", "")]
    runs, said = read(headroom, table(header, *(
        f"{i}|{name}|ann|short|{comment}|COMPLETED|{folder}|00:01:00|{admin}|{line}|5M"
        for i, (name, comment, folder, admin, line) in enumerate(cases))))
    assert [(r["name"], r["folder"]) for r in runs] == [(case[0], case[2]) for case in cases]
    assert {(r["user"], r["queue"], r["status"], r["peak_memory"]) for r in runs} == {
        ("ann", "short", "completed", 5 * MIB)} and "skipped" not in said


def test_a_figure_that_its_row_contradicts_is_replaced_or_left_out(headroom):
    runs, said = read(headroom, table(
        "JobID|State|Submit|Start|End|Elapsed|NCPUS|TotalCPU|UserCPU|MaxRSS",
        "1|COMPLETED||||00:26:00|2|1-17:00:00||", "1.batch|COMPLETED||||00:26:00|2|1-17:00:00||9M",
        "2|COMPLETED||||00:26:00|2|1-17:00:00|50:00|", "3|COMPLETED||||00:26:00|2|1-17:00:00||",
        "3.0|COMPLETED||||00:26:00|2|40:00||16000T",
        "4|COMPLETED|2024-03-02T00:00:00|2024-03-01T10:00:00|2024-03-01T10:10:00|400-00:00:00|2|||"))
    assert [run.get("cpu_seconds") for run in runs] == [None, 3000, 2400, None]
    assert [run["peak_memory"] for run in runs] == [9 * MIB, None, None, None]
    holds(runs[3], runtime=600, submit=None)
    assert "left a figure out of 1 row: the CPU time is more than its CPUs could give (line 2)" in said


@pytest.mark.parametrize("step", ["1.0|COMPLETED|00:01:00|lots", "1.0|COMPLETED"])
def test_an_unreadable_step_costs_its_job_only_the_peak(headroom, step):
    (job,), said = read(headroom, table("JobID|State|Elapsed|MaxRSS", "1|COMPLETED|00:01:00|",
                                        "1.batch|COMPLETED|00:01:00|5M", step))
    holds(job, runtime=60, peak_memory=None)
    assert "skipped 1 row" in said and "a step is unreadable" in said


def test_torque_limits_virtual_memory_and_has_its_own_codes(headroom):
    start = "03/01/2024 11:00:00;{};1.head;user=ann start={} resources_used.walltime=60 ".format
    (rerun, memory, late, pro), _ = read(headroom, table(
        start("R", TEN) + "Exit_status=-3",
        start("E", TEN + 100) + "Exit_status=-10 Resource_List.vmem=8gb resources_used.vmem=7gb resources_used.mem=1gb",
        start("E", TEN + 200) + "Exit_status=-11 Resource_List.nodes=2:ppn=4:gpus=2 Resource_List.pvmem=1gb",
        start("E", TEN + 300) + "Exit_status=-10 run_count=5 Resource_List.ngpus=1"))
    holds(rerun, status="cancelled")
    holds(memory, status="oom", requested_memory=8 * GIB, peak_memory=7 * GIB, **{"try": 1})
    holds(late, status="timeout", nodes=2, cpus=8, gpus=4, requested_memory=4 * GIB)
    holds(pro, status="failed", gpus=1, **{"try": 4})


def test_snakemakes_extended_benchmark_as_json_and_as_a_table(headroom):
    row = {"s": 120.5, "max_rss": 500.0, "max_vms": "NA", "rule_name": "fit", "threads": 2, "params": {"a": "b"},
           "resources": {"_cores": 2, "mem_mb": 2000, "runtime": 30, "gpu": 1}, "input_size_mb": {"a:1": 1.5, "b": 2}}
    (run,), _ = read(headroom, json.dumps(row) + "\n")
    holds(run, name="fit", runtime=120.5, peak_memory=500 * MIB, cpus=2, requested_memory=2e9, requested_walltime=1800,
          gpus=1, input_bytes=3.5 * MIB)
    (same,), _ = read(headroom, table("\t".join(row), "\t".join(map(str, row.values()))))
    assert same | {"start": 0} == run | {"start": 0}
    (same,), said = read(headroom, table('{"s": 1', json.dumps(row)))
    assert same["id"] == run["id"] and "(line 1)" in said


def test_grid_engine(headroom):
    runs, said = read(headroom, "grid-engine.accounting")
    align, grow, late, moved, again = runs
    holds(align, name="align", user="ann", queue="all.q", account="genomes", submit=TEN, start=TEN + 300, runtime=HOUR,
          cpus=4, gpus=1, requested_memory=16 * GIB, requested_walltime=4 * HOUR, peak_memory=3 * GIB,
          cpu_seconds=13020.75, status="completed", job_id="41")
    holds(grow, status="oom", job_id="42.7", requested_memory=2e9, account="physics", exit_signal=9)
    holds(late, status="timeout", account=None, requested_memory=2 * GIB)
    holds(moved, status="cancelled", **{"try": 0})
    holds(again, status="failed", exit_code=3, **{"try": 1})
    assert "1 row: the job never started (line 9)" in said
    printed, said = read(headroom, "qacct.txt")
    assert printed == runs and said.count("skipped") == 1


def test_univas_grid_engine_and_parallel_tasks(headroom):
    line = (FORMATS / "grid-engine.accounting").read_text().splitlines()[4]
    univa = re.sub(r":(1709\d{6})", r":\g<1>250", line).replace("h_rt=14400,h_vmem", "h_rt=4:00:00,m_mem_free")
    (run,), _ = read(headroom, univa + f":NONE:NONE:{GIB}:{GIB}:login1:/work:qsub a.sh:3600.1:5\n")
    holds(run, start=TEN + 300, requested_walltime=4 * HOUR, peak_memory=GIB, folder="/work")
    (run,), said = read(headroom, table(line.replace(":NONE:", ":1.n2:"), line))
    holds(run, runtime=HOUR, peak_memory=None)
    assert "one task of a parallel job" in said


def test_lsf(headroom):
    (align, grow, late), said = read(headroom, "lsb.acct")
    holds(align, name="align", user="ann", queue="normal", account="genomes", submit=TEN, start=TEN + 300, runtime=3500,
          cpus=16, nodes=2, gpus=4, requested_memory=4 * GIB, requested_walltime=4 * HOUR, peak_memory=3 * GIB,
          cpu_seconds=50001.5, status="completed")
    holds(grow, name="grow", job_id="52[7]", status="oom", exit_code=130, cpus=2, nodes=1, requested_memory=2 * GIB,
          peak_memory=2 * GIB, requested_walltime=None)
    holds(late, name="fit.py", status="timeout", exit_signal=12)
    assert "never started (line 4)" in said and "not the end of a job (line 5)" in said
    by_the_manual = (FORMATS / "lsb.acct").read_text().replace("25000 1 0", "25000 1")
    assert read(headroom, by_the_manual)[0] == [align, grow, late]


def condor_ads():
    def value(text):
        try:
            return json.loads(text)
        except ValueError:
            return f"/Expr({text})/"
    return [{key: value(text) for key, text in (line.split(" = ", 1) for line in ad.splitlines())}
            for ad in (FORMATS / "condor-long.txt").read_text().strip().split("\n\n")]


def test_condor_history_in_each_of_its_forms(headroom):
    runs, said = read(headroom, "condor-long.txt")
    train, grow = runs
    holds(train, name="train.sh", user="ann", account="genomes", cluster="submit1", job_id="61.0", start=TEN + 300,
          runtime=HOUR, cpus=4, gpus=2, requested_memory=8 * GIB, peak_memory=3 * GIB, cpu_seconds=13020, host="n1",
          status="completed", requested_walltime=None, **{"try": 1})
    assert use_of(train) == {"gpu_memory": 10 * GIB, "gpu": 0.75, "gpu_time": 5400}
    holds(grow, name='say "grow"', status="oom", runtime=60, requested_memory=128 * MIB, requested_walltime=7200)
    assert "1 row: the job never started" in said
    ads = condor_ads()
    keys = sorted({key for ad in ads for key in ad} - {"Requirements"})
    for form in (json.dumps(ads, indent=1), table(*map(json.dumps, ads)),
                 table("\t".join(keys), *("\t".join(str(ad.get(key, "undefined")) for key in keys) for ad in ads))):
        assert read(headroom, form)[0] == runs


LOGS = ["sacct.txt", "pbs.log", "grid-engine.accounting", "qacct.txt", "lsb.acct", "condor-long.txt", "log.swf",
        "nextflow-human.tsv"]


@pytest.mark.parametrize("name", LOGS)
def test_a_damaged_line_or_another_way_of_saving_loses_nothing(headroom, name):
    text = (FORMATS / name).read_text()
    runs, _ = read(headroom, name)
    *head, last = text.splitlines(keepends=True)
    damaged, said = read(headroom, "".join([*head, "\0\0\0 7 %\n", last]))
    assert damaged == runs and f"(line {len(head) + 1}" in said
    assert read(headroom, "\ufeffMarch\r\n" + each_line(lambda line: line + " \r\n\r")(text))[0] == runs
