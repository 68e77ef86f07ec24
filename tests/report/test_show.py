"""`show JOBID`, with a stand-in for sacct that prints as Slurm 24.11 does. guest_show.py has the real one."""
import json
import re

import pytest

from accounting import NOW, SACCT, rows, waiting
from harness import GIB, MIB
from runs import plain, running, watched


@pytest.fixture
def show(headroom):
    tools = headroom.folder / "bin"
    tools.mkdir()
    (tools / "sacct").write_text(SACCT)
    (tools / "sacct").chmod(0o755)
    headroom.env |= {"PATH": f"{tools}:/usr/bin:/bin", "USER": "ann", "LOGNAME": "ann"}

    def call(word, *jobs, **keywords):
        (headroom.folder / "accounting.json").write_text(json.dumps([row for job in jobs for row in job]))
        result = headroom("show", *str(word).split(), **keywords)
        result.lines = {line[:10].strip(): line[10:] for line in reversed(result.stdout.splitlines())}
        result.paste = re.findall(r"^#SBATCH (.*)", result.stdout, re.M)
        return result
    return call


def pasted(result):
    """In MiB and minutes."""
    options = dict(option.split("=") for option in result.paste)
    memory = options.get("--mem", "0M")
    *days, hours, minutes, _ = map(int, re.split("[-:]", options.get("--time", "0:0:0")))
    return int(memory[:-1]) * {"M": 1, "G": 1024}[memory[-1]], 1440 * sum(days) + 60 * hours + minutes


def test_a_job_that_was_never_watched_needs_no_set_up(show):
    shown = show(4711, rows(4711))
    assert shown.lines["Job"].startswith("4711, align, by ann, in queue main") and shown.stderr == ""
    assert shown.lines["Outcome"] == "completed after 48 min"
    assert shown.lines["Asked for"] == "16.0 GiB, 8 h, 4 CPUs"
    assert shown.lines["Used"] == "3.7 GiB of memory (23%), 48 min (10%), 3.9 CPUs (98%)"
    memory_mib, minutes = pasted(shown)
    assert 3800 < memory_mib <= 8192 and 48 < minutes <= 180 and len(shown.paste) == 2


def test_the_advice_is_that_of_predict_and_submit(show, headroom):
    headroom.learn([plain("unrelated")])
    shown = show(4711, *(rows(4700 + i, ago=9000 * (13 - i), peak_mib=3700 + 10 * i, cores=1) for i in range(12)))
    assert "12 similar runs" in shown.lines["Next time"] and "--cpus-per-task=1" in shown.paste
    (headroom.folder / "job.sh").write_text(
        "#!/bin/bash\n#SBATCH -J align -p main --mem=16G --time=8:00:00 -c 4\n./align\n")
    assert f"Request: {' '.join(shown.paste)}\n" in headroom("predict", "job.sh").stdout
    (headroom.folder / "slurm.conf").write_text("ClusterName=c\n")
    said = headroom("submit", "--dry-run", "job.sh", env={"SLURM_CONF": str(headroom.folder / "slurm.conf")}).stderr
    exact_mib = int(re.search(r"--mem=(\d+)M .*would do", said)[1])
    assert 0 <= pasted(shown)[0] - exact_mib < 1024


@pytest.mark.parametrize("has_history", [False, True])
@pytest.mark.parametrize("state, keys, words, resource, limit", [
    ("OUT_OF_MEMORY", dict(peak_mib=900, ExitCode="0:125"), "ran out of memory after 48 min", 0, 16384),
    ("TIMEOUT", dict(seconds=8 * 3600 + 20), "ran out of time after 8 h", 1, 480)])
def test_a_job_that_met_its_limit_is_told_to_ask_for_more(show, has_history, state, keys, words, resource, limit):
    earlier = [rows(i, ago=90000 * i) for i in range(1, 13) if has_history]
    shown = show(77, *earlier, rows(77, state, ago=40000, **keys))
    assert shown.lines["Outcome"].startswith(words) and pasted(shown)[resource] > 1.15 * limit
    assert has_history or len(shown.paste) == 1


def test_no_advice_comes_from_a_failure_or_from_memory_that_was_not_measured(show):
    failed = show(1, rows(1, "FAILED", seconds=2, ExitCode="3:0"))
    assert "exit status 3" in failed.lines["Outcome"] and "no advice yet" in failed.stdout and not failed.paste
    blind = show(2, rows(2, peak_mib=0, JobName="other"))
    assert "no memory figure" in blind.lines["Note"] and pasted(blind)[0] == 0 < pasted(blind)[1]


def test_jobs_that_have_not_ended_or_never_started(show):
    jobs = (rows(1, "RUNNING", ago=600, seconds=600, peak_mib=0, cores=0), waiting(2),
            waiting(3, "CANCELLED by 1000", Start="None"))
    for id, outcome in enumerate(["running for 10 min", "waiting in the queue", "cancelled before it started"], 1):
        shown = show(id, *jobs)
        assert (shown.lines["Outcome"], shown.lines["Asked for"], shown.paste) == (outcome, "16.0 GiB, 8 h, 4 CPUs", [])
    assert "known only once it has ended" in show(1, *jobs).stdout
    assert "no run to write yet" in show("--json 2", *jobs, status=1).stderr


@pytest.mark.parametrize("make", [rows, waiting])
@pytest.mark.parametrize("figures", ["--mem=16384M booked=4096M", "--mem-per-cpu=4096M booked=1024M"])
def test_a_booked_job_has_both_figures(show, make, figures):
    job = make(5, ReqMem="4G", Timelimit="01:10:00", AdminComment=f"headroom: {figures} --time=480 booked=70 lead=6")
    job[0]["AllocTRES"] = job[0]["AllocTRES"].replace("16G", "4G")
    shown = show(5, job)
    assert (shown.lines["Asked for"], shown.lines["Booked"]) == ("16.0 GiB, 8 h, 4 CPUs", "4.0 GiB, 1 h 10 min")
    assert "the site reserves" in shown.lines["Why"]


def test_a_watched_job_has_each_attempt_once_with_its_reasons(show, headroom):
    def attempt(id, ago, request, **keys):
        return watched(id, start=NOW - ago + 0.7, name="align", label="align", placement="submitted",
                       requested_memory=request, owner_memory=16 * GIB, requested_walltime=8 * 3600, **keys)
    headroom.learn([attempt("first", 7200, GIB, status="oom", events=[
        {"t": 0, "kind": "resize", "reason": "memory lowered from 16 GiB to 1 GiB: expect about 0.8 GiB"},
        {"t": 600, "kind": "requeue", "reason": "requeued with 16 GiB"}]),
        attempt("second", 6000, 16 * GIB, peak=3 * GIB, reused_cache=300 * MIB, **{"try": 1})])
    jobs = rows(4711, "REQUEUED", seconds=600, ReqMem="1G"), rows(4711, ago=6000, seconds=600)
    for shown in show(4711, *jobs), show(4711, env={"REFUSAL": "Slurm accounting storage is disabled"}):
        assert shown.lines["Outcome"] == "completed after 10 min, on attempt 2" and "Attempt 3" not in shown.lines
        assert (shown.lines["Asked for"], shown.lines["Tried"]) == ("16.0 GiB, 8 h, 4 CPUs", "1.0 GiB, 8 h")
        assert "expect about 0.8 GiB" in shown.lines["Why"] and shown.lines["Used"].startswith("3.0 GiB of memory")
        assert "300 MiB of reused file cache" in shown.lines["Used"]
        assert re.match("ran out of memory .* with 1.0 GiB.*; requeued with 16 GiB", shown.lines["Attempt 1"])
        assert shown.lines["Run"].startswith("second") and "Note" not in shown.lines
    assert re.search(r"first +4711 .* oom +1 .* 16.0 GiB, 8 h +1.0 GiB, 8 h .*\nsecond +4711 .* completed +2 ",
                     headroom("history", "--name", "align").stdout)


def test_slurms_own_requeues_are_attempts_and_an_older_job_of_the_number_is_not(show):
    shown = show(9, rows(9, ago=10**7, User="bob"), rows(9, "NODE_FAIL", ago=20000),
                 rows(9, "PREEMPTED", ago=9000), waiting(9))
    assert [shown.lines[f"Attempt {i}"].split(" after")[0].split(",")[0] for i in (1, 2, 3)] == [
        "lost its node", "preempted", "waiting in the queue"]


def test_an_array_is_summed_up_and_the_advice_covers_every_task(show):
    tasks = [rows(f"30_{i}", peak_mib=500 + i, seconds=600 + i) for i in range(1, 21)]
    tasks += [rows("30_21", peak_mib=9000, seconds=600), rows("30_22", "FAILED", ExitCode="1:0", seconds=5, peak_mib=9),
              rows("30_23", "RUNNING", peak_mib=0), waiting("30_[24-40%2]")]
    shown = show(30, *tasks)
    assert shown.lines["Tasks"] == "21 completed, 1 failed, 1 running, 30_[24-40%2] waiting in the queue"
    assert shown.lines["Memory"] == "501 MiB to 8.8 GiB, median 511 MiB, nine in ten within 519 MiB"
    assert re.findall(r"^(?:Outliers)? +(30_\d+), ", shown.stdout, re.M) == ["30_21", "30_22"]
    assert pasted(shown)[0] > 9000
    assert show("30_4", *tasks).lines["Used"].startswith("504 MiB of memory")


def test_a_watched_task_is_found_under_its_own_number(show, headroom):
    headroom.learn(watched(f"w{i}", start=NOW - 7199, scheduler_job=number, job_id=number, placement="submitted",
                           peak=i * GIB) for i, number in enumerate(["501", "502", "503"], 1))
    tasks = rows("50_1", peak_mib=9, seconds=600), rows("50_2", peak_mib=9, seconds=600)
    assert show(50, *tasks).lines["Memory"].startswith("1.0 GiB to 2.0 GiB")
    for word in "50_2", "502":
        shown = show(word, *tasks)
        assert shown.lines["Job"].startswith("50_2, ") and shown.lines["Run"].startswith("w2")


def test_a_step_stands_for_its_job(show):
    for step in "12.0", "12.batch":
        shown = show(step, rows(12))
        assert "so this is all of job 12" in shown.stderr and shown.lines["Job"].startswith("12, ")


def test_gpus_nodes_and_parts(show):
    shown = show(8, rows(8, NNodes=2, NCPUS=8, ReqMem="32G", AllocTRES="cpu=8,gres/gpu=2,mem=32G,node=2", cores=7,
                         step={"TRESUsageInTot": "gres/gpumem=20G,gres/gpuutil=170"}))
    assert shown.lines["Asked for"] == "16.0 GiB, 8 h, 8 CPUs, 2 GPUs, on 2 nodes (the memory is for each)"
    assert "2 GPUs 85% busy" in shown.lines["Used"]
    mixed = show(6, rows("6+0"), rows("6+1", ReqMem="1G"))
    assert "headroom show 6+" in mixed.stdout and not mixed.paste


def test_the_commands_of_one_job_are_one_attempt(show, headroom):
    headroom.learn(watched(f"c{i}", start=NOW - 7200 + 700 * i, name=f"tool{i}", peak=(i + 1) * GIB) for i in range(3))
    shown = show(4711, rows(4711, peak_mib=2900))
    assert "Attempt 1" not in shown.lines and shown.lines["Used"].startswith("3.0 GiB") and "3 commands" in shown.stdout
    together = show(4711, rows(4711, "FAILED", ExitCode="1:0", peak_mib=6144))
    assert together.lines["Used"].startswith("6.0 GiB") and together.lines["Outcome"].endswith("exit status 1")


def test_someone_elses_job_is_advised_on_and_not_stored(show, headroom):
    assert show(3, rows(3, User="bob")).paste and headroom.export() == []
    assert json.loads(show("--json 3", rows(3, User="bob")).stdout)["peak_memory"] == 3800 * MIB


def test_a_history_that_cannot_be_used_costs_no_advice(show, headroom):
    headroom.history.write_text("a file")
    assert len(show(3, rows(3)).paste) == 2


def test_what_cannot_be_found_says_why(show, headroom):
    assert "accounting has no such job" in show(5, rows(6), status=1).stderr
    for says, words in [("Slurm accounting storage is disabled", "keeps no accounting"),
                        ("sacct: error: Problem talking to the database: Connection refused", "Connection refused")]:
        assert words in show(5, env={"REFUSAL": says}, status=1).stderr
    (headroom.folder / "bin/sacct").unlink()
    (headroom.folder / "bin/env").symlink_to("/usr/bin/env")
    assert "no sacct here" in show(5, env={"PATH": str(headroom.folder / "bin")}, status=1).stderr


def test_a_runs_id_still_comes_first_and_names_stay_text(show, headroom):
    headroom.learn([plain("12"), plain("345abc"), plain("367")])
    assert "more than one id" in show(3, status=1).stderr
    assert show(12, rows(12)).stdout.startswith("Run       12") and show(34).stdout.startswith("Run       345abc")
    shown = show(7, rows(7, JobName="a|b\x1b[31m %s%n", SubmitLine="sbatch --wrap echo\n9|x"))
    assert "\x1b" not in shown.stdout and shown.lines["Outcome"].startswith("completed")


def test_an_attempt_that_was_requeued_within_a_second_is_still_the_first(show):
    shown = show(9, rows(9, "REQUEUED", seconds=0), rows(9, ago=7000))
    assert shown.lines["Outcome"] == "completed after 48 min, on attempt 2"
    assert shown.lines["Attempt 1"].startswith("requeued")


def test_a_task_is_listed_as_squeue_lists_it(headroom):
    keys = dict(scheduler_job="59", job_id="53_6", mode="scheduler", placement="submitted")
    headroom.learn([watched("ended", **keys), running("going", start=NOW, **keys)])
    assert re.search(r"ended +53_6 ", headroom("history").stdout)
    total, _, row = headroom("top", env={"COLUMNS": "80"}).stdout.splitlines()
    assert re.match(r"53_6 +sort +4.0 GiB, 1 h ", row) and total.endswith("reserved 4.0 GiB")


def test_a_submitted_job_shows_no_digest_and_its_limit_as_it_was_asked_for(show, headroom):
    headroom.learn(watched(f"w{i}", start=NOW - 7200 + i, scheduler_job=str(i), placement="submitted", mode="scheduler",
                           requested_walltime=120, time_ceiling=119, owner_walltime=300, script_hash="df80c1feb405bc1d",
                           attributes={"script options": f"<abcde{letter}>"}) for i, letter in enumerate("xy"))
    assert "<abcdey>" in headroom("export").stdout
    shown = show(1)
    assert shown.lines["Tried"].endswith(", 2 min") and shown.lines["Time"].endswith("for 5 min, requested 2 min")
    assert not re.search("119|df80|<abc|reserved", shown.stdout) and "<abc" not in headroom("history").stdout


def test_a_failure_is_put_in_words(show):
    assert "127 (usually a command that was not found)" in show(1, rows(1, "FAILED", ExitCode="127:0")).lines["Outcome"]
    assert show(2, rows(2, "FAILED", ExitCode="0:11")).lines["Outcome"].endswith("killed by SIGSEGV")


def test_the_median_of_two_tasks_lies_between_them(show):
    shown = show(3, rows("3_1", peak_mib=100, cores=0.01), rows("3_2", peak_mib=300, cores=0.01))
    assert (shown.lines["Memory"], shown.lines["CPUs"]) == ("100 MiB to 300 MiB, median 200 MiB", "under 0.1 in each")


def test_a_jobs_output_file_stands_for_it_and_a_script_is_sent_to_predict(show, headroom):
    shown = show("slurm-12.out", rows(12))
    assert shown.lines["Job"].startswith("12, ") and shown.stderr == ""
    (headroom.folder / "job.sh").touch()
    assert "headroom predict job.sh" in show("job.sh", status=1).stderr


def test_a_command_in_a_job_is_shown_with_the_jobs_whole_time_limit(show, headroom):
    headroom.learn([watched("c", start=NOW - 7199, mode="scheduler", requested_walltime=111.4, time_ceiling=111.4),
                    watched("typed", scheduler_job="5", mode="scheduler", requested_walltime=20)])
    shown = show(4711, rows(4711, Timelimit="00:02:00"))
    assert shown.lines["Asked for"] == "16.0 GiB, 2 min, 4 CPUs" and "Tried" not in shown.lines
    assert shown.lines["Time"].endswith("requested 2 min, limit 2 min")
    assert re.findall(r"4.0 GiB, (\d+ \w+)", headroom("history", "--name", "sort").stdout) == ["20 s", "2 min"]


def test_a_job_that_waits_for_its_next_attempt_gets_no_advice_yet(show):
    shown = show(9, rows(1), rows(9, "REQUEUED", ago=900, seconds=44, cores=0.03), waiting(9))
    assert "once this attempt has ended" in shown.lines["Next time"] and not shown.paste
    assert "under 0.1 CPUs" in shown.lines["Used"]


def test_a_task_that_has_not_started_is_not_called_unknown(show):
    assert "try the array's own number" in show("75_7", waiting("75_[1-50]"), status=1).stderr


def test_the_advice_for_an_array_does_not_depend_on_which_task_is_shown(show, headroom):
    headroom.learn(watched(f"t{i}", start=NOW - 9000 + i, scheduler_job=f"{50 + i // 8}_{i % 8}", placement="submitted",
                           peak=3 * GIB if i in (0, 8) else 100 * MIB, attributes={"array index": i % 8})
                   for i in range(24))
    assert show("52_0").paste == show("52_5").paste == show(52).paste != []
