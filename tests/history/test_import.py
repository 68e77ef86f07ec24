"""`headroom import` on each format, as written and as people save it."""
import getpass
import gzip
import json
import os
import pty
import resource

import pytest

from harness import GIB, MIB
from imports import FORMATS, HOUR, MARCH, each_line, holds, read
from runs import plain


def test_sacct_folds_steps_into_their_job(headroom):
    (align, solve, grow), said = read(headroom, "sacct.txt")
    holds(align, id="slurm-101-20240301", name="align", label="align", user="ann", queue="short", status="completed",
          submit=MARCH + 10 * HOUR, start=MARCH + 10 * HOUR + 300, runtime=HOUR, requested_walltime=4 * HOUR, cpus=8,
          requested_memory=16000 * MIB, peak_memory=3.5 * GIB, cpu_seconds=6 * HOUR, exit_code=0)
    holds(solve, status="timeout", runtime=86410, requested_memory=100 * GIB, peak_memory=6 * GIB, cpu_seconds=172800)
    holds(grow, status="oom", requested_walltime=None, requested_memory=4 * GIB, cpu_seconds=118.25, exit_signal=None)
    assert "1 row: the job has not ended (line 9)" in said and "1 row: the job never started (line 10)" in said


def test_sacct_in_fixed_width(headroom):
    (first, second, third), _ = read(headroom, "sacct-fixed.txt")
    holds(first, name="my job", user=getpass.getuser(), start=MARCH + 10 * HOUR, runtime=600, peak_memory=200 * MIB)
    holds(second, scheduler_job="20000002_10", status="oom", peak_memory=1.5 * GIB)
    holds(third, status="cancelled", runtime=7, peak_memory=None)


def test_sacct_with_bars_in_names_and_constraints(headroom):
    runs, _ = read(headroom, "Constraints|Elapsed|JobID|JobName|State|\n"
                             "a|b|00:00:05|1|plain|COMPLETED|\n|00:00:06|2|x|y|FAILED|\n"
                             "a|b|c|00:00:07|3|7|8|TIMEOUT|\n")
    assert [(r["scheduler_job"], r["name"], r["runtime"], r["status"]) for r in runs] == [
        ("1", "plain", 5, "completed"), ("2", "x|y", 6, "failed"), ("3", "7|8", 7, "timeout")]


def test_dates_are_local_but_ids_are_not(headroom):
    here, there = (read(headroom, "sacct.txt", env={"TZ": zone})[0][1] for zone in ("UTC", "JST-9"))
    assert here["start"] - there["start"] == 9 * HOUR and here["id"] == there["id"]


def test_nextflow_reads_the_same_raw_and_human(headroom):
    human, said = read(headroom, "nextflow-human.tsv")
    holds(human[0], name="MAIN:TRIM", status="completed", start=MARCH + 10 * HOUR + 10.25, runtime=90, cpu_seconds=135,
          peak_memory=512.5 * MIB, cpus=2, requested_memory=6 * GIB, requested_walltime=4 * HOUR)
    holds(human[1], status="oom", runtime=3720, exit_code=137)
    holds(human[2], name="MAIN:PLOT", runtime=0.5, requested_memory=None)
    assert "the task has no run time (line 5)" in said
    assert read(headroom, "nextflow-raw.csv")[0] == human


def test_snakemake_takes_its_name_from_the_file_or_the_option(headroom):
    (full, brief), _ = read(headroom, "index.benchmark.txt")
    holds(full, name="index", runtime=75.5, peak_memory=1200.5 * MIB, cpu_seconds=143.6, read_bytes=64 * MIB)
    holds(brief, runtime=0.0421, peak_memory=None)
    named, _ = read(headroom, "index.benchmark.txt", "--name", "bwa index", "--user", "eve", "--node", "xeon")
    holds(named[0], name="bwa index", user="eve", node="xeon")


def test_pbs(headroom):
    (align, late, grow), said = read(headroom, "pbs.log")
    holds(align, name="align", user="ann", queue="work", submit=1709287200, start=1709287500, runtime=HOUR, cpus=16,
          requested_memory=8 * GIB, requested_walltime=4 * HOUR, peak_memory=GIB, cpu_seconds=12 * HOUR, nodes=2,
          peak_is_estimate=True, job_id="31.head")
    holds(late, name="two words", status="timeout", cpus=4, requested_memory=4 * GIB, requested_walltime=1800,
          exit_signal=15)
    holds(grow, status="oom", cpus=6, runtime=60)
    assert "not the end of a job (line 1)" in said and "never started (line 5)" in said


def test_swf(headroom):
    (first, second), said = read(headroom, "log.swf")
    holds(first, user="7", name="12", queue="2", submit=1709287200, start=1709287230, runtime=600, cpus=4,
          cpu_seconds=2202, peak_memory=4 * MIB, requested_memory=8 * MIB, requested_walltime=900, status="completed")
    holds(second, name=None, status="timeout", peak_memory=None)
    assert "never started (line 6)" in said


SAVED_AS = {
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "old mac": lambda text: text.replace("\n", "\r"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "blank rows": lambda text: text.replace("\n", "\n\n||\n").rstrip("|\n"),
    "pasted": lambda text: "March jobs\n$ sacct -P -o JobID,JobName,State,Elapsed\n" + text.replace(" ", "\xa0"),
    "lower case": lambda text: text.lower().replace("t10", "T10"),
    "quoted csv": each_line(lambda line: '"' + line.replace("|", '","') + '"'),
    "decimal commas": lambda text: text.replace("|", ";").replace("3.50G", "3,50G").replace("58.250", "58,250"),
    "padded": each_line(lambda line: line.replace("|", " | ") + " |"),
    "reversed": each_line(lambda line: "\t".join(reversed(line.split("|")))),
    "header again": lambda text: text.replace("102_7|", text.splitlines()[0] + "\n102_7|"),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(headroom, form):
    changed = SAVED_AS[form]((FORMATS / "sacct.txt").read_text())
    runs, said = read(headroom, changed if isinstance(changed, bytes) else changed.encode())
    assert runs == read(headroom, "sacct.txt")[0] and said.count("skipped") == 2


@pytest.mark.parametrize("content, cause", [
    ("JobID|JobName|MaxRSS|State\n1|a|5K|FAILED\n", "lacks Elapsed (or Start and End): export it with 'sacct --pars"),
    ("task_id\thash\tstatus\n1\ta\tFAILED\n", "lacks name and realtime: export it with 'nextflow log"),
    ("1|align|COMPLETED|00:01:00\n", "leave out --noheader"),
    ("JobID|State|Elapsed\n".encode("utf-16"), "save it as UTF-8"),
    (gzip.compress(b"JobID|State|Elapsed\n" * 9)[:-9], "gzip data is cut short"),
    ("JobID|State|Elapsed|Start\n1|FAILED|00:01|01/02/2024\n", 'not a date like 2024-12-31T23:59:00 (line 2: "01/02'),
    ('s;max_rss\n5;"1,234"\n', 'max_rss is not a size like 1234.5M (line 2: "1,234")'),
    ("JobID|State|Elapsed\n1.0|FAILED|00:01\n", "the step does not follow its job"),
    (" ID OWNER SUBMITTED RUN_TIME ST COMPLETED CMD\n", "export it with 'condor_history -long'"),
    ("JobID|State|Elapsed\n1|FAILED\n", "the columns do not match the header"),
    ('{"id": "a", "start": 1, "status": "oom"}\n', 'input:1: "runtime" is missing'),
    (json.dumps(plain(1, status="fine")) + "\n", '"status" is not completed'),
    (json.dumps(plain(1, cpus=-1)) + "\n", '"cpus" is not a number'),
    (json.dumps(plain(1, t=[1, 2], memory=[5])) + "\n", '"memory" is not a list as long as "t"'),
    (json.dumps(plain(1, t=[2, 1], memory=[5, 5])) + "\n", '"t"[1] goes back in time'),
    (json.dumps(plain(1), indent=1), "not one JSON object on one line"),
    (json.dumps([plain(1, exit_code=0)], indent=1), "not one JSON object on one line"),
], ids=range(17))
def test_a_refusal_names_its_cause(headroom, content, cause):
    runs, said = read(headroom, content, status=1)
    assert runs == [] and cause in said


def test_a_second_import_adds_nothing(headroom):
    files = sorted(FORMATS.iterdir())
    headroom("import", *files)
    first = headroom.export()
    assert headroom("import", *files).stderr.count("added 0 runs") == len(files)
    assert headroom.export() == first and len(first) == 26


def test_a_bad_file_or_line_costs_only_itself(headroom):
    trace = json.dumps(plain("a")) + "\n{\n" + json.dumps(plain("b"))
    said = headroom("import", "absent", "-", FORMATS / "log.swf", input=trace, status=1).stderr
    assert "cannot read absent" in said and "stdin:2: not one JSON object" in said
    assert len(headroom.export()) == 4 and "skipped 1 row: not one JSON object on one line (line 2)" in said


def test_progress_shows_only_on_a_terminal(headroom):
    master, slave = pty.openpty()
    headroom("import", FORMATS / "pbs.log", stderr=slave)
    assert b"\r1 runs read (100%)" in os.read(master, 4096)
    os.close(master), os.close(slave)
    assert "runs read" not in headroom("import", FORMATS / "pbs.log").stderr


def cap_cpu():
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def test_input_past_the_limits_is_refused_at_once(headroom):
    bomb = gzip.compress(b"x" * (8 * MIB)) * 2000  # 16 GiB on one line
    assert "longer than the limit of 16 MiB" in read(headroom, bomb, status=1, preexec_fn=cap_cpu)[1]
    wide = "JobID|State|Elapsed\n" + "1|" * 500_000 + "\n"
    assert "do not match the header" in read(headroom, wide, status=1, preexec_fn=cap_cpu)[1]
    assert "maximum parsing depth" in read(headroom, '{"id":' + "[" * 9999 + "\n", status=1, preexec_fn=cap_cpu)[1]
    assert "100000 objects" in read(headroom, '{"id":[' + "{}," * MIB + "\n", status=1, preexec_fn=cap_cpu)[1]
