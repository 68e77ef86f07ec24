"""`headroom predict`: commands, allocations and job scripts."""
import json
import re
import time

import pytest

from harness import GIB, HOG, MIB


@pytest.fixture
def learn(headroom):
    headroom.env["LOGNAME"] = "ann"
    ids = iter(range(10**6))

    def learn(*runs):
        start = time.time() - 10**6
        headroom.learn({"id": f"r{id}", "user": "ann", "name": "align", "start": start + 1000 * id, "runtime": 3600,
                        "peak_memory": 4 * GIB, "status": "completed"} | run for run, id in zip(runs, ids))
    return learn


def predict(headroom, *args):
    return json.loads(headroom("predict", "--json", *args).stdout)


def amdahl(cpus, **keys):
    """An hour of serial work and eight of parallel work."""
    return {"cpus": cpus, "runtime": 3600 * (1 + 8 / cpus), "cpu_seconds": 9 * 3600} | keys


def test_it_abstains_without_similar_runs(headroom, learn):
    assert "no similar runs" in headroom("predict", "--", "sort", "x").stdout
    learn({}, {}, {})
    [answer] = predict(headroom, "--memory", "1M", "--", "sort", "x")
    assert answer["cpus"] >= 1 and answer["verdict"] == "unknown"
    assert [answer[key] for key in ("peak_p50", "peak_p90", "runtime_p50", "runtime_p90", "request")] == [None] * 5


def test_a_first_job_gets_a_rough_range_from_other_jobs(headroom, learn):
    assert "Other jobs" not in headroom("predict", "--", "sort", "x").stdout
    learn({}, {}, {})
    said = headroom("predict", "--", "sort", "x").stdout
    assert re.search(r"Other jobs suggest .*GiB and .*h, which", said) and "Request" not in said


def test_real_runs_on_three_inputs_predict_a_larger_one(headroom, tmp_path):
    for size in 10, 20, 40, 80:
        with open(tmp_path / f"in{size}", "w") as file:
            file.truncate(size * 10**6)
    for size in 10, 20, 40:
        headroom.run("--mode", "process", "--input", f"in{size}", "--", HOG, 2 * size, 0.3)
    [answer] = predict(headroom, "--input", "in80", "--", HOG, 160, 0.3)
    assert answer["similar_runs"] == 3 and answer["extrapolated"] == ["input"]
    assert answer["peak_p50"] == pytest.approx(160 * MIB, rel=0.2)
    assert predict(headroom, "--input-size", "76M", "--", HOG, 160, 0.3)[0]["peak_p50"] > 120 * MIB


def test_columns_with_nothing_to_say_are_left_out(headroom, learn):
    learn({}, {}, {})
    titles = headroom("predict", "--name", "align", "--memory", "8G").stdout.splitlines()[2]
    assert "IN MEMORY" in titles and "IN TIME" not in titles and "NODE" not in titles


def test_every_option_of_an_inner_run_is_seen_through(headroom, learn):
    learn({}, {}, {})
    valued = re.findall(r"^      (--[a-z-]+) [A-Z]", headroom("run", "--help").stdout, re.MULTILINE)
    inner = ["headroom", "run", *(word for option in valued for word in (option, "x"))]
    for command in ["--", "align"], ["-c", "align"], ["--command", "align"]:
        assert predict(headroom, "--", *inner, *command)[0]["similar_runs"] == 3


def test_allocations_are_compared(headroom, learn):
    learn(amdahl(2), amdahl(4), amdahl(4))
    args = "--cpus", "16,1,2,4,8,4", "--time", "4h", "--memory", "8G", "--name", "align"
    answers = predict(headroom, *args)
    assert [a["cpus"] for a in answers] == [1, 2, 4, 8, 16]
    assert [a["runtime_p50"] / 3600 for a in answers] == pytest.approx([9, 5, 3, 2, 1.5], rel=0.08)
    assert [a["core_hours"] for a in answers] == pytest.approx([9, 10, 12, 16, 24], rel=0.08)
    assert [bool(a["extrapolated"]) for a in answers] == [True, False, False, True, True]
    assert [a["chance_within_time"] > 0.5 for a in answers] == [False, False, True, True, True]
    assert all(a["chance_within_memory"] > 0.8 for a in answers)
    answers = predict(headroom, "--cpus", "2,4,8,32", "--name", "align")
    assert [a["last_paying"] for a in answers] == [False, False, True, False]
    text = headroom("predict", "--cpus", "2,4,8,32", "--name", "align").stdout
    assert "More than 8 CPUs stops paying" in text and "* extrapolated to a CPU count" in text
    assert text.splitlines()[-1].endswith("--cpus 8")


def test_nothing_is_claimed_of_cpus_without_evidence(headroom, learn):
    learn({"cpus": 1}, {"cpus": 1}, {"cpus": 1})
    one, many = predict(headroom, "--cpus", "1,16", "--name", "align")
    assert not one["last_paying"] and many["runtime_p90"] > 4 * many["runtime_p10"]


def test_node_speed_is_learnt_from_other_programs(headroom, learn):
    learn(*({"name": name, "node": node, "runtime": seconds} for name in ("a", "b", "c")
            for node, seconds in (("new", 100), ("old", 150))), {"node": "new"}, *[{"name": "noise"}] * 300)
    new, old = predict(headroom, "--node", "new,old", "--name", "align")
    assert (new["node"], new["extrapolated"], old["extrapolated"]) == ("new", [], ["node"])
    assert old["runtime_p50"] / new["runtime_p50"] == pytest.approx(1.5, rel=0.05)
    assert "Node type: new" in headroom("predict", "--node", "old,new", "--name", "align").stdout


def test_lower_bounds_and_wide_ranges_are_called_so(headroom, learn):
    learn({"status": "oom"}, *({"name": "erratic", "peak_memory": GIB << i % 5} for i in range(10)))
    assert "none completed" in headroom("predict", "--name", "align").stdout
    assert predict(headroom, "--name", "align")[0]["peak_p50"] > 5 * GIB
    assert "does not predict this job's memory" in headroom("predict", "--name", "erratic").stdout


@pytest.mark.parametrize("syntax, words", [
    ("slurm", "--mem="), ("pbs", "walltime="), ("lsf", "-W "), ("sge", "h_rt="), ("htcondor", "request_memory"),
    ("nextflow", "memory"), ("snakemake", "mem_mb=")])
def test_the_request_comes_in_each_syntax(headroom, learn, syntax, words):
    learn({})
    assert words in headroom("predict", "--syntax", syntax, "--name", "align").stdout.split("Request: ")[1]


def test_explain_lists_the_runs_and_keeps_text_plain(headroom, learn):
    name = "evil\x1b[2J"
    learn(*({"name": name, "input_bytes": GIB << i, "runtime": 100 << i} for i in range(4)))
    args = "--explain", "--input-size", "2G", "--name", name
    runs = predict(headroom, *args)[0]["runs"]
    assert runs[0]["id"] == "r1" and runs[0]["runtime"] == 200
    assert sum(run["weight"] for run in runs) == pytest.approx(1, abs=0.01)
    text = headroom("predict", *args).stdout
    assert "\nr1 " in text and "\x1b" not in text


@pytest.mark.parametrize("args", [(), ("--cpus", "1,,2", "x"), ("--cpus", "0", "x"), ("--cpus", "nan", "x"),
                                  ("--cpus", "4x", "x"), ("--node", "a,", "x"), ("--time", "10", "x"),
                                  ("--cpus", ",".join(map(str, range(1, 40))), "x")])
def test_bad_options_are_refused(headroom, args):
    assert headroom("predict", *args, status=2).stdout == ""


def script(tmp_path, *lines, name="job.sh", end="\n"):
    (tmp_path / name).write_bytes(end.join(["#!/bin/bash", *lines, ""]).encode())
    return name


@pytest.mark.parametrize("lines, asks", [
    (["#SBATCH --mem=8G", "#SBATCH --time=1-12", "#SBATCH -c 4"], "4 CPUs, 8.0 GiB and 36 h"),
    (["#SBATCH --mem 2048 -t90 # minutes", "", "##SBATCH --mem=1T"], "1 CPU, 2.0 GiB and 1 h 30 min"),
    (["#SBATCH -N 2-4 -n 8 -c2 --mem-per-cpu=1g -t 120:00"], "8 CPUs, 8.0 GiB and 2 h"),
    (["#SBATCH --ntasks-per-node=3 --time='0-2:30' --mem=0"], "3 CPUs, all of the node's memory and 2 h 30"),
    (["#SBATCH --time=0 --mail-type=END -o 'a b.log' --time-min=5"], "1 CPU, the default memory and no time limit"),
    (["#PBS -l select=2:ncpus=4:mem=6gb+1:ncpus=9", "#PBS -l walltime=02:00:00"], "4 CPUs, 6.0 GiB and 2 h"),
    (["#PBS -l nodes=1:ppn=8,pmem=512mb,walltime=7200", "#SBATCH -c 99"], "8 CPUs, 4.0 GiB and 2 h"),
])
def test_directives_are_read_as_their_scheduler_reads_them(headroom, tmp_path, lines, asks):
    assert f"job.sh asks for {asks}" in headroom("predict", script(tmp_path, *lines, "true")).stdout


def test_a_script_saved_on_windows_reads_the_same(headroom, tmp_path):
    script(tmp_path, "#SBATCH --mem=8G", "#SBATCH -c 4", "true", end="\r\n")
    (tmp_path / "job.sh").write_bytes(b"\xef\xbb\xbf" + (tmp_path / "job.sh").read_bytes())
    assert "4 CPUs, 8.0 GiB" in headroom("predict", "job.sh").stdout


@pytest.mark.parametrize("line, cause", [("#SBATCH --mem=lots", "memory"), ("#SBATCH -t soon", "time limit"),
                                         ("#SBATCH \u2013mem=4G", "dash"), ("#PBS -l ncpus=$N", "count")])
def test_a_bad_directive_is_named(headroom, tmp_path, line, cause):
    error = headroom("predict", script(tmp_path, line), status=1).stderr
    assert "job.sh" in error and "2" in error and cause in error


@pytest.mark.parametrize("line, verdict, words", [
    ("#SBATCH -J align --mem=2G -t 2:00:00", "doomed", "run out of memory"),
    ("#SBATCH -J align --mem=6G -t 30", "doomed", "run out of time"),
    ("#SBATCH -J align --mem=64G -t 2:00:00", "wasteful", "asks for 64"),
    ("#SBATCH -J align --mem=6G -t 2:00:00", "fits", "likely to fit"),
    ("#PBS -N align -l mem=2gb", "doomed", "mem="),
])
def test_a_script_is_judged_by_earlier_jobs_of_its_name(headroom, learn, tmp_path, line, verdict, words):
    learn(*[{"requested_walltime": 7200, "requested_memory": 8 * GIB, "cpus": 1}] * 4)
    assert predict(headroom, script(tmp_path, line, "./work"))[0]["verdict"] == verdict
    assert words in headroom("predict", "job.sh").stdout


def test_options_of_sbatch_win_and_late_directives_do_not(headroom, learn, tmp_path):
    learn(*[{"name": "job.sh"}] * 3)
    script(tmp_path, "#SBATCH --mem=1G", "module load x", "#SBATCH --mem=6G")
    (tmp_path / "log").touch()
    result = headroom("predict", "job.sh")
    assert "run out of memory" in result.stdout and "job.sh:4" in result.stderr
    assert predict(headroom, "--", "sbatch", "-o", "log", "--mem", "6G", "job.sh", "--mem=1")[0]["verdict"] == "fits"
    assert "no job script" in headroom("predict", "--", "sbatch", "missing.sh", status=1).stderr


def test_a_new_script_is_judged_by_its_commands(headroom, learn, tmp_path):
    learn(*[{}, {"name": "xz", "runtime": 1800, "peak_memory": GIB}] * 3)
    script(tmp_path, "#SBATCH -t 70", "module load x", "headroom run \\", "  --name align -- ./a 2>log | tee b", "xz b")
    [answer] = predict(headroom, "job.sh")
    assert answer["runtime_p50"] == pytest.approx(5400, rel=0.05) and answer["verdict"] == "doomed"
    assert answer["peak_p50"] == pytest.approx(4 * GIB, rel=0.05)
    assert "step 2: xz" in headroom("predict", "job.sh").stdout


def test_a_here_document_in_a_script_holds_no_commands(headroom, learn, tmp_path):
    learn(*[{}, {"name": "xz", "runtime": 1800}, {"name": "sh"}] * 3)
    script(tmp_path, "#SBATCH -t 70", "cat >next.sh <<'EOF'", "align a", "EOF", "for f in a", "do", "  xz b", "done")
    [answer] = predict(headroom, "job.sh")
    assert answer["runtime_p50"] == pytest.approx(1800, rel=0.05)


def test_commands_that_ran_inside_a_job_of_that_name_count(headroom, learn, tmp_path):
    learn(*[{"label": "nightly"}] * 3)
    [answer] = predict(headroom, script(tmp_path, "#SBATCH -J nightly --mem=1G", "$COMMAND"))
    assert answer["verdict"] == "doomed"


def test_a_mistyped_script_is_said_to_be_missing(headroom):
    assert headroom("predict", "jbo.sh").stdout.startswith("jbo.sh: that file is missing")
    assert "missing" not in headroom("predict", "bwa").stdout + headroom("predict", "/bin/sh").stdout
