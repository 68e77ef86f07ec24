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


def test_a_request_that_slurm_flagged_or_that_its_row_contradicts_is_corrected(headroom):
    rows = [f"{2**31 + 500}Mn|cpu=4,mem=2000M,node=1", f"{2**31 + 500}Mn|", f"{2**63 + 500}Mn|", "2.00Pn|mem=2000M",
            "900G|mem=2000M", "2.00Pn|"]
    runs, said = read(headroom, table("JobID|State|Elapsed|NCPUS|NNodes|ReqMem|AllocTRES", *(
        f"{i}|COMPLETED|00:01:00|4|1|{row}" for i, row in enumerate(rows))))
    assert [run["requested_memory"] for run in runs] == [2000 * MIB] * 5 + [None]
    assert "2 rows: ReqMem is more than its TRES" in said and "1 row: the request is more than a node has" in said


def test_sacct_without_a_state_goes_by_what_it_has(headroom):
    rows = ["00:01:00|0:0|9", "00:01:00|2:0|9", "00:01:00|0:15|9", "00:01:00|0:125|9", "01:00:20|0:0|9",
            "00:01:00|0:0|"]
    runs, said = read(headroom, table("JobID|Timelimit|Elapsed|ExitCode|End", *(
        f"{i}|01:00:00|{row.replace('|9', f'|{TEN}')}" for i, row in enumerate(rows))))
    assert [run["status"] for run in runs] == ["completed", "failed", "cancelled", "oom", "timeout"]
    assert "goes by ExitCode" in said and "has not ended" in said
    (run,), said = read(headroom, table("JobID|Elapsed|MaxRSS", "1|00:01:00|", "1.batch|00:01:00|5M"))
    holds(run, status="completed", peak_memory=5 * MIB)
    assert "counts as completed" in said


def sacct_json(is_new):
    """Slurm 23.11 has objects for numbers that may be unset, and lists for states. Slurm 22.05 has neither."""
    def number(value):
        return {"set": value is not None, "infinite": False, "number": value or 0} if is_new else value

    def state(*words):
        return list(words) if is_new else words[-1]

    def tres(*items):
        return [{"type": kind, "name": name, "id": 1, "count": count} for kind, name, count in items]

    def job(id, words, task=None, limit=240, start=TEN + 300, **more):
        return {"job_id": id, "name": 'a "jobs": [', "user": "ann", "cluster": "c", "state": {"current": state(*words)},
                "array": {"job_id": 0 if task is None else 70, "task_id": number(task)}, "steps": [],
                "time": {"submission": TEN, "start": start, "end": start and start + HOUR, "elapsed": start and HOUR,
                         "limit": number(limit), "total": {"seconds": 9000}}} | more

    def step(name, tasks, most, mean):
        return {"step": {"name": name}, "state": state("COMPLETED"), "nodes": {"count": 1}, "tasks": {"count": tasks},
                "time": {"elapsed": HOUR}, "tres": {"requested": {"max": tres(("mem", "", most)),
                                                                  "average": tres(("mem", "", mean))}}}

    signal = {"id": number(9)} if is_new else {"signal_id": 9}
    return {"meta": {"client": {"user": "root"}, "command": ["sacct"]}, "errors": [], "jobs": [
        job(61, ["COMPLETED"], partition="short", working_directory="/w", exit_code={"return_code": number(0)},
            tres={"allocated": tres(("cpu", "", 4), ("mem", "", 8000), ("node", "", 1), ("gres", "gpu", 2))},
            steps=[step("batch", 1, 9 * MIB, 9 * MIB), step("fit", 4, GIB, GIB // 2)]),
        job(72, ["FAILED"], task=0, limit=None, exit_code={"return_code": number(None), "signal": signal}),
        job(63, ["PENDING", "REQUEUED"]), job(64, ["RUNNING"]), job(65, ["CANCELLED"], start=0)]}


@pytest.mark.parametrize("is_new, indent", [(True, 2), (True, None), (False, 3)])
def test_sacct_s_json(headroom, is_new, indent):
    text = json.dumps(sacct_json(is_new), indent=indent) + "\n"
    (fit, task, again), said = read(headroom, text)
    holds(fit, id="slurm-c-61-20240301", name='a "jobs": [', user="ann", queue="short", folder="/w", status="completed",
          submit=TEN, start=TEN + 300, runtime=HOUR, requested_walltime=4 * HOUR, cpus=4, tasks=4, gpus=2, exit_code=0,
          requested_memory=8000 * MIB, peak_memory=2 * GIB, cpu_seconds=9000)
    holds(task, scheduler_job="70_0", job_id="72", status="failed", exit_signal=9, requested_walltime=None)
    holds(again, status="cancelled", **{"try": 0})
    assert "has not ended" in said and "never started" in said
    assert read(headroom, "\ufeff$ sacct --json\r\n" + text.replace("\n", "\r\n\r\n"))[0] == [fit, task, again]
    runs, said = read(headroom, text[:text.index("63")] + "\n", status=1)
    assert runs == [fit, task] and "cut short" in said


def test_sacct_s_json_gives_a_booked_job_the_user_s_request(headroom):
    document = sacct_json(True)
    document["jobs"][0]["comment"] = {"administrator": "headroom: --mem=20000M booked=8000M"}
    assert read(headroom, json.dumps(document) + "\n")[0][0]["requested_memory"] == 20000 * MIB


def test_grid_engine_s_json_lines(headroom):
    job = {"job_number": 7, "task_number": 0, "submission_time": TEN * 10**6, "start_time": (TEN + 300) * 10**6 + 250,
           "end_time": (TEN + 900) * 10**6, "owner": "ann", "qname": "all.q", "slots": 2, "job_name": "fit",
           "pe_taskid": "NONE", "category": "-l h_rt=3600,h_vmem=2G", "failed": 0, "exit_status": 0,
           "usage": {"rusage": {"ru_wallclock": 600},
                     "eusage": {"cpu": 1100.5, "maxvmem": 3.0 * GIB, "maxrss": 1.0 * GIB}}}
    (virtual, resident), _ = read(headroom, table("# Version: 9", json.dumps(job), json.dumps(
        job | {"task_number": 3, "category": "-l mem_free=1G", "failed": 100, "exit_status": 137})))
    holds(virtual, name="fit", user="ann", queue="all.q", job_id="7", submit=TEN, start=TEN + 300, runtime=600, cpus=2,
          requested_memory=4 * GIB, requested_walltime=HOUR, peak_memory=3 * GIB, cpu_seconds=1100.5,
          status="completed")
    holds(resident, job_id="7.3", peak_memory=GIB, status="cancelled")


def test_lsf_s_log_is_read_in_the_site_s_unit(headroom):
    (headroom.folder / "main/configdir").mkdir(parents=True)
    (headroom.folder / "main/configdir/lsb.params").write_text("RESOURCE_RESERVE_PER_TASK = N\n")
    text = re.sub(r"rusage\[[^]]*]", "rusage[mem=512]", (FORMATS / "lsb.acct").read_text())
    for settings, expected in [("LSF_UNIT_FOR_LIMITS=KB", MIB), ("LSF_UNIT_FOR_LIMITS=G", 1024 * GIB), ("", GIB),
                               (f"LSB_CONFDIR={headroom.folder}", 512 * MIB)]:
        (headroom.folder / "lsf.conf").write_text(settings + "\n")
        assert read(headroom, text, env={"LSF_ENVDIR": "."})[0][1]["requested_memory"] == expected


def test_a_nextflow_task_is_kept_despite_a_negative_figure_or_a_hash_that_came_before(headroom):
    runs, said = read(headroom, table(
        "hash,name,status,submit,duration,realtime,peak_rss", f"0a/1b2c3d,FIT,COMPLETED,{TEN}000,-3500,9000,5000",
        f"0a/1b2c3d,FIT,CACHED,{TEN}000,-3500,9000,5000", f"0a/1b2c3d,FIT,COMPLETED,{TEN + 86400}000,7000,-20,-1",
        f"0a/999999,FIT,COMPLETED,{TEN}000,-1,-1,5000"))
    assert [(run["runtime"], run["peak_memory"]) for run in runs] == [(9, 5000), (9, 5000), (7, None)]
    assert runs[0]["id"] == runs[1]["id"] != runs[2]["id"] and "negative" in said and "no run time" in said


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
