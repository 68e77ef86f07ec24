"""What `submit` hands to the scheduler, against stand-ins. The guest_ files beside this one have the real Slurm."""
import re
import subprocess
import time

import pytest

from harness import GIB, HOG, MIB, ROOT, events, wait_for

SCRIPT = "#!/bin/bash\n#SBATCH -J solve --mem=4G --time=2:00:00 --requeue\n{}\n"
ONCE = SCRIPT.replace(" --requeue", "")
SBATCH = """#!/bin/sh
for word; do
  [ "$word" != --test-only ] || { echo test-only >>calls; echo "${REFUSAL:-fine}"; [ -z "$REFUSAL" ]; exit; }
done
cat /proc/$$/environ >environment
printf '%s\\n' "${0##*/}" "$@" >>words; [ -e keep-stdin ] || cat >stdin
echo "Submitted batch job 7"; exit "${STATUS:-0}"
"""
SCONTROL = """#!/bin/sh
echo "$@" >>calls
case $* in
  *config) echo 'KillWait                = 3 sec' ;;
  *partition*) echo "PartitionName=main Default=YES MaxTime=${MAX_TIME:-UNLIMITED} TotalNodes=4 TRES=cpu=8,mem=64G" ;;
  *qos*) echo "QOS=normal(1) MaxWallPJ= MaxTRESPJ= MinTRESPJ=$LEAST" ;;
  update*) [ -z "$REFUSAL" ] ;;
esac
"""


@pytest.fixture
def submit(headroom):
    folder, tools = headroom.folder, headroom.folder / "bin"
    tools.mkdir()
    for name, text in {"sbatch": SBATCH, "qsub": SBATCH, "scontrol": SCONTROL, "sacct": "#!/bin/sh\n"}.items():
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    (tools / "headroom").symlink_to(headroom.binary)
    headroom.env |= {"PATH": f"{tools}:/usr/bin:/bin", "USER": "u", "SLURM_CONF": str(folder / "slurm.conf")}
    headroom.learn({"id": f"past{i}", "name": "solve", "user": "u", "status": "completed", "runtime": 900 + i,
                    "start": time.time() - 9000 * (i + 1), "peak_memory": GIB + i * 10**6} for i in range(12))

    def take(name):
        lines = (folder / name).read_text().splitlines() if (folder / name).exists() else None
        (folder / name).unlink(missing_ok=True)
        return lines

    def call(*args, script=SCRIPT.format("./solve"), setting="", **keywords):
        (folder / "job.sh").write_bytes(script.encode(errors="surrogateescape"))
        (folder / "slurm.conf").write_text(f"ClusterName=c\nJobRequeue=1\n{setting}\n")
        result = headroom("submit", *args, **keywords)
        result.words, result.calls = take("words"), take("calls") or []
        result.added = " ".join(w for w in result.words or [] if re.match("--(mem|time)", w) and w not in args)
        result.lowered = " ".join(re.findall("--([a-z]+)", result.added))
        if result.words:
            result.env = dict(entry.split("=", 1) for entry in (folder / "environment").read_text().split("\0")[:-1])
        return result

    return call


def start_job(headroom, submitted, *arguments, stderr=subprocess.PIPE, prefix=(), **variables):
    """Starts the script as slurmstepd would, with the environment that sbatch was given."""
    script = headroom.folder / "slurm_script"
    script.write_bytes((headroom.folder / "job.sh").read_bytes())
    script.chmod(0o700)
    job = subprocess.Popen([*prefix, script, *arguments], cwd=headroom.folder, env=submitted.env | variables,
                           text=True, stdout=subprocess.PIPE, stderr=stderr, process_group=0)
    headroom.started.append(job)
    return job


def calls_of(headroom):
    return (headroom.folder / "calls").read_text().splitlines()


def test_the_request_is_lowered_and_stdout_and_status_are_sbatch_s(submit):
    result = submit("--mem=8G", "--", "job.sh", "-x", "--dry-run", env={"STATUS": "5"}, status=5)
    memory, minutes = map(int, re.fullmatch(r"--mem=(\d+)M --time=(\d+)", result.added).groups())
    assert 1034 < memory < 2000 and 15 < minutes < 40
    assert result.stdout == "Submitted batch job 7\n" and result.words[-4:] == ["--", "job.sh", "-x", "--dry-run"]
    assert "memory lowered from 8.0 GiB" in result.stderr and "runs again" in result.stderr
    assert result.calls == ["-ao show partition"]
    assert submit("-Q", "job.sh").stderr == ""


def test_a_program_that_reads_both_streams_gets_the_id_alone(submit):
    for args in ["job.sh"], ["--site-option", "job.sh"], ["--wrap", "true"]:
        assert submit("--parsable", *args, stderr=subprocess.STDOUT).stdout == "Submitted batch job 7\n"
    assert "lowered" in submit("--parsable", "job.sh").stderr


def test_a_dry_run_submits_nothing(submit):
    for args in ("--dry-run", "job.sh"), ("-p", "main", "--dry-run", "job.sh"):
        result = submit(*args)
        assert result.words is None and result.stdout == "" and "would ask for --mem=" in result.stderr


@pytest.mark.parametrize("script, options, variable, consents", [
    (ONCE, [], None, False), (ONCE, ["--requeue"], None, True), (SCRIPT, ["--no-requeue"], None, False),
    (ONCE, [], "1", True), (ONCE, [], "", True), (ONCE, [], "0", False), (SCRIPT, [], "no", False),
    (ONCE, ["--no-requeue"], "yes", False), (ONCE.replace("-J", "--no-requeue -J"), ["--requeue"], None, True),
])
def test_only_its_owner_can_let_a_job_run_again(submit, script, options, variable, consents):
    env = {} if variable is None else {"SBATCH_REQUEUE": variable}
    result = submit(*options, "job.sh", script=script.format("./solve"), env=env)
    assert result.lowered == ("mem time" if consents else "") and "HEADROOM_START" in result.env
    if not consents:
        assert re.fullmatch(r"headroom: .* --mem=1\d{3}M --time=\d\d would do.*--requeue.*\n", result.stderr)
        assert result.words == ["sbatch", *options, "job.sh"] and result.calls == []


@pytest.mark.parametrize("option, setting, lowered", [
    ("--nice", "KillWait=0", ""),
    ("--nice", "killwait = 5 # seconds\nKillWait=30", "mem time"),
    ("--nice", "TaskPluginParam=Cores,OOMKillStep", "time"),
    ("--nice", "Waittime=0 JobAcctGatherParams=OverMemoryKill", "time"),
    ("--nice", "VSizeFactor=110", "time"),
    ("--nice", "MaxMemPerCPU=2000", "time"),
    ("--nice", "PartitionName=other MaxMemPerCPU=2000", "mem time"),
    ("--nice", "JobSubmitPlugins=require_timelimit,lua", ""),
    ("--nice", "JobSubmitPlugins=job_submit/throttle\n#JobSubmitPlugins=lua", "mem time"),
    ("--nice", "CliFilterPlugins=lua", ""),
    ("--nice", "ProctrackType=proctrack/pgid", ""),
    ("--nice", "Include more.conf", "time"),
    ("--nice", "Include absent.conf", ""),  # so the controller is asked
    ("--exclusive", "", "time"),
    ("--mem=0", "", "time"),
    ("--mem=20G", "", ""),
    ("--ntasks=2", "", "time"),
    ("--nodes=1-2", "", "time"),
    ("--signal=B:USR1@300", "", "mem"),
    ("--mail-type=TIME_LIMIT_80", "", "mem"),
    ("--partition=main,long", "", ""),
    ("--deadline=now+1day", "", ""),
    ("--reservation=course", "", ""),
    ("--comment=headroom=off", "", ""),
])
def test_what_could_not_be_given_back_is_not_lowered(submit, headroom, option, setting, lowered):
    (headroom.folder / "more.conf").write_text("VSizeFactor=110\r\n")
    result = submit(option, "job.sh", setting=setting)
    assert result.lowered == lowered, result.stderr


@pytest.mark.parametrize("line, lowered", [
    ("module load gcc; srun -n 1 --mpi=pmix -l ./solve $SLURM_CPUS_PER_TASK", "mem time"),
    ("# squeue\nscontrol show hostnames; ./solve", "mem time"),
    ("tool=./solve; [[ $a && $b ]] && list=($c $d); for i in 1 2; do $tool $i 2>>log; done", "mem time"),
    ("rm -rf old; mkdir -p out; echo start >>log; zcat a.gz | xz -9c >out/a; mv out/a b; rm -r out", "mem time"),
    ("cd lib; source harmless.sh; python3 harmless.py", "mem time"),
    ("srun --mem=3G ./solve", ""),
    ("srun -n1 \\\n  -t 100 ./solve", ""),
    ("srun $OPTIONS ./solve", ""),
    ("./solve --memory $SLURM_MEM_PER_NODE", "time"),
    ("./solve --until ${SLURM_JOB_END_TIME}", "mem"),
    ("./solve $SLURM_SOMETHING_NEW", ""),
    ("cat /sys/fs/cgroup/memory.max", "time"),
    ("out=$(timeout 5 java -jar x.jar 2>&1)", "time"),
    ("end=`squeue -h -o %e`", ""),
    ('. "$HOME/lib/steps.sh"', ""),
    ("cd lib && bash steps.sh", ""),
    ("lib/outer", ""),
    ("time python3 lib/deadline.py", ""),
    ("./solve --hook lib/deadline.py", ""),
    ('source "$(dirname "$0")/harmless.sh"', ""),
    ("source absent.sh", ""),
    ("if x; then f=steps.sh; else f=harmless.sh; fi; . lib/$f", ""),
    ("PATH=lib:$PATH; outer", ""),
    ('eval "$(conda shell.bash hook)"', ""),
    ("$PROGRAM", ""),
    ("cat a b >s; rm -f a b; ./solve", ""),
    ("for f in *.in; do ./solve $f; mv $f done/; done", ""),
    ("./solve >>results", ""),
    ("{ ./solve; } >>results", ""),
    ("./solve | tee -a results", ""),
    ("xz -k big", ""),
    ("rsync -a --remove-source-files in/ work/; ./solve", ""),
    ("sh -c 'mkdir out'; ./solve", ""),
    ("./solve; sbatch job.sh", ""),
])
def test_a_script_is_lowered_only_as_far_as_it_is_known_to_be_safe(submit, headroom, line, lowered):
    (headroom.folder / "lib").mkdir()
    for name, text in {"harmless.sh": "export A=1", "harmless.py": "print(1)", "steps.sh": "srun --mem 3G ./solve",
                       "outer": "#!/bin/sh\n. lib/steps.sh", "deadline.py": "run(['squeue', '-o', '%e'])"}.items():
        (headroom.folder / "lib" / name).write_text(text)
    result = submit("job.sh", script=SCRIPT.format(line))
    assert result.lowered == lowered, result.stderr


def test_memory_is_lowered_for_a_script_that_cannot_be_read_once_it_has_been_seen_to_run(submit, headroom):
    script = SCRIPT.format(f'eval "{HOG} 30 0.1"')
    first = submit("job.sh", script=script)
    assert first.lowered == "" and "cannot read eval in the script" in first.stderr
    assert start_job(headroom, first, SLURM_JOB_ID="7", SLURM_JOB_NAME="solve").wait() == 0
    assert submit("job.sh", script=script).lowered == "mem"
    assert submit("job.sh", script=script + "true").lowered == ""


@pytest.mark.parametrize("first, options, env", [
    ("#!/bin/sh", [], {}), ("#!/bin/bash -l", [], {}), ("#!/bin/bash -p", [], {}), ("#!/usr/bin/perl", [], {}),
    ("#!/bin/bash", ["--export=NONE"], {}), ("#!/bin/bash", ["--container=/image"], {}),
    ("#!/bin/bash", [], {"SBATCH_CONTAINER": "/image"}), ("#!/bin/bash", [], {"SHELLOPTS": "verbose"}),
    ("#!/bin/bash\n#SBATCH --container-image=ubuntu", [], {}), ("#!/bin/bash\n#PBS -V", [], {}),
])
def test_a_job_that_cannot_be_watched_goes_exactly_as_written(submit, headroom, first, options, env):
    result = submit(*options, "job.sh", script=SCRIPT.format("./solve").replace("#!/bin/bash", first), env=env)
    assert result.words == ["sbatch", *options, "job.sh"] and result.env == headroom.env | env


def test_a_request_stays_above_the_least_that_a_qos_allows(submit):
    result = submit("job.sh", setting="AccountingStorageEnforce=limits", env={"LEAST": "cpu=1,mem=3000"})
    assert result.added.startswith("--mem=3000M ") and len(result.calls) == 2


def test_a_doomed_request_is_raised_within_the_queue_s_limit(submit):
    for first in "#!/bin/bash", "#!/bin/sh":
        result = submit("--mem=500M", "--time=5", "job.sh", script=ONCE.format("./solve").replace("#!/bin/bash", first),
                        env={"MAX_TIME": "00:17:00"})
        assert re.fullmatch(r"--mem=1\d\d\dM --time=1[67]", result.added), result.stderr
        assert result.calls == ["-ao show partition"]
    refused = submit("--mem=500M", "job.sh", setting="JobSubmitPlugins=lua", env={"REFUSAL": "QOSMaxMemory"})
    assert refused.added == "" and "QOSMaxMemory" in refused.stderr


def test_a_failure_leaves_the_job_as_written(submit, headroom):
    assert submit("job.sh", env={"HEADROOM_HISTORY": "/dev/null/none"}).added == ""
    assert submit("job.sh", setting="SchedulerParameters=max_submit_line_size=20").added == ""
    for args in ["--site-option", "job.sh"], ["absent.sh"], ["--mem=x", "job.sh"], ["-V"], ["--wrap", "x" * 131000]:
        assert submit(*args).words == ["sbatch", *args]
    for text in "#!/bin/sh\r\ntrue\r\n", SCRIPT.format("#" * 17 * MIB):
        assert submit(input=text).words == ["sbatch"] and (headroom.folder / "stdin").read_bytes() == text.encode()


@pytest.mark.parametrize("text", [
    None, '#!/bin/sh\nexec headroom submit "$@"\n', '#!/bin/sh\nH=headroom; $H submit "$@"\n',
    "#!/usr/bin/python3\nimport subprocess, sys\nsubprocess.run(['headroom', 'submit', *sys.argv[1:]])\n"])
def test_an_sbatch_that_runs_headroom_leads_to_the_next(submit, headroom, text):
    submit("--dry-run", "job.sh")
    own = headroom.folder / "own/sbatch"
    own.parent.mkdir()
    own.write_text(text or (ROOT / "contrib/bin/sbatch").read_text())
    own.chmod(0o755)
    subprocess.run(["sbatch", "job.sh", "a b"], cwd=headroom.folder, check=True, timeout=100, stdin=subprocess.DEVNULL,
                   env=headroom.env | {"PATH": f"{own.parent}:{headroom.env['PATH']}"})
    assert re.fullmatch(r"sbatch\n--mem=\d+M\n--time=\d+\njob.sh\na b\n", (headroom.folder / "words").read_text())


@pytest.mark.parametrize("has_headroom", [True, False])
def test_the_script_starts_as_it_would_have(submit, headroom, has_headroom):
    (headroom.folder / "own.sh").write_text("echo sourced >&2")
    env = {"BASH_ENV": "./own.sh", "SHELLOPTS": "errexit:nounset", "SLURM_RESTART_COUNT": "3", "TEXT": "a\n'b",
           "BASH_FUNC_greet%%": "() { echo hello; }"}
    line = 'echo "$0 $# $1 $-"; greet; env | sort; ls /proc/self/fd; false; echo on'
    script = ONCE.replace("bash", "bash -x").format(line)
    submitted = submit("job.sh", script=script, env=env)
    if not has_headroom:
        submitted.env["HEADROOM_START"] = submitted.env["HEADROOM_START"].replace(headroom.binary, "/absent")
    job = start_job(headroom, submitted, "a b", "-c")
    output, errors = job.communicate()
    bare = subprocess.run(job.args, cwd=headroom.folder, env=headroom.env | env, capture_output=True, text=True)
    assert (job.returncode, output) == (1, bare.stdout)
    assert not has_headroom or sorted(errors.splitlines()) == sorted(bare.stderr.splitlines())
    assert len(headroom.export()) == 12 + has_headroom


def test_another_bash_with_the_job_s_environment_is_left_alone(submit, headroom):
    (headroom.folder / "own.sh").write_text("echo sourced")
    submitted = submit("job.sh", env={"BASH_ENV": "./own.sh"})
    (headroom.folder / "prolog").write_text("echo $1")
    prolog = subprocess.run(["bash", "prolog", "/job1/slurm_script"], cwd=headroom.folder, env=submitted.env,
                            capture_output=True, text=True)
    assert (prolog.stdout, prolog.stderr, len(headroom.export())) == ("sourced\n/job1/slurm_script\n", "", 12)


def test_another_scheduler_s_request_is_only_raised(submit):
    script = "#!/bin/sh\n#PBS -N solve -l mem={},walltime=9:00:00\n./solve\n"
    result = submit("qsub", "job.sh", script=script.format("9gb"))
    assert result.words == ["qsub", "job.sh"] and "no request is lowered" in result.stderr
    raised = submit("qsub", "job.sh", script=script.format("1mb"))
    assert re.fullmatch(r"qsub -l mem=\w+ job.sh", " ".join(raised.words))
    refused = submit("qsub", "job.sh", script=script.format("1mb"), env={"STATUS": "1"}, status=1)
    assert refused.words[-2:] == ["qsub", "job.sh"] and refused.words.count("qsub") == 2


def test_another_scheduler_gets_a_job_once_and_the_caller_keeps_its_place_in_stdin(submit, headroom):
    submit("--dry-run", "qsub", "job.sh", script="#!/bin/sh\n#PBS -N solve -l mem=1mb\n./solve\n")
    (headroom.folder / "keep-stdin").touch()

    def calls(line, status):
        (headroom.folder / "list").write_text("first\nsecond\n")
        result = subprocess.run(["bash", "-c", f"{{ read -r _; {line} >/dev/null; cat; }} <list", headroom.binary],
                                cwd=headroom.folder, env=headroom.env | {"STATUS": status}, capture_output=True)
        assert result.stdout == b"second\n"
        words = (headroom.folder / "words").read_text().split()
        (headroom.folder / "words").unlink()
        return words.count("qsub")

    assert calls('"$0" submit qsub job.sh', "1") == 2
    assert calls('env --ignore-signal=CHLD "$0" submit qsub job.sh', "0") == 1


JOB = {"SLURM_JOB_ID": "7", "SLURM_JOB_NAME": "solve", "SLURM_MEM_PER_NODE": "1200"}


def test_a_lowered_job_that_lands_on_several_nodes_is_requeued_before_its_script_begins(submit, headroom):
    job = start_job(headroom, submit("job.sh", script=SCRIPT.format("touch began")), **JOB, SLURM_JOB_NUM_NODES="2")
    assert job.wait() == 125 and not (headroom.folder / "began").exists()
    assert "MinMemoryNode=4096" in calls_of(headroom)[1]


def test_a_file_that_changed_while_the_job_waited_is_read_again(submit, headroom):
    (headroom.folder / "steps.sh").write_text("true")
    submitted = submit("job.sh", script=SCRIPT.format("touch began; . ./steps.sh"))
    (headroom.folder / "steps.sh").write_text("srun --mem=3G ./solve")
    job = start_job(headroom, submitted, **JOB, REFUSAL="yes")
    assert "is held: submit it again with --mem=4096M --time=120" in job.communicate()[1]
    assert calls_of(headroom)[-1] == "uhold 7" and not (headroom.folder / "began").exists()


def test_nothing_is_written_to_the_pipe_whose_signal_kills_the_script(submit, headroom):
    """A write sends that signal too, and can do so after its reader has had the bytes."""
    strace = "strace", "-fy", "-etrace=write,fcntl", "-otrace"
    assert start_job(headroom, submit("job.sh", script=SCRIPT.format("true")), prefix=strace, **JOB).wait() == 0
    trace = (headroom.folder / "trace").read_text()
    [pipe] = re.findall(r"fcntl\(\d+<(pipe:\[\d+\])>, F_SETSIG, SIGKILL", trace)
    assert pipe not in re.findall(r"write\(\d+<(.*?)>", trace)


def test_a_doomed_try_is_requeued_before_its_limit_even_with_no_scontrol_on_its_path(submit, headroom):
    submitted = submit("job.sh", script=SCRIPT.format(f"exec {HOG} +3000 300"))
    start = re.sub("'--mem=[0-9M,]+ --time=[0-9,]+' \\d+", "'--mem=400M,4096M' 0", submitted.env["HEADROOM_START"])
    headroom("forget", "--all")
    job = start_job(headroom, submitted, **JOB | {"SLURM_MEM_PER_NODE": "400"}, PATH="/absent", HEADROOM_START=start)
    assert "going to need more than the 400 MiB" in job.stderr.readline()
    job.terminate()
    job.wait()
    assert calls_of(headroom) == ["requeue 7", "update JobId=7 MinMemoryNode=4096"]
    [record] = headroom.export()
    assert record["peak_memory"] < 399 * MIB and events(record, "requeue")


@pytest.mark.parametrize("lines", [
    "#HEADROOM --input 'my reads' --param depth=30",
    "#headroom --input=my\\ reads\r\n\n  # Headroom --param depth=30 # x"])
def test_a_headroom_line_gives_the_same_inputs_to_the_job_and_to_predict(submit, headroom, lines):
    (headroom.folder / "my reads").write_bytes(b"x" * 5000)
    assert start_job(headroom, submit("job.sh", script=ONCE.format(lines + "\ntrue")), **JOB).wait() == 0
    record = headroom.export()[-1]
    assert record["input_bytes"] == 5000 and record["attributes"]["depth"] == 30
    assert "on 4.9 KiB of input" in headroom("predict", "job.sh").stdout


@pytest.mark.parametrize("line, said", [
    ("--memory 1G", "#HEADROOM lines of job.sh are ignored: .*--memory"), ("--param depth", "ignored: .*NAME=VALUE"),
    ("--input 'a", "job.sh:3: a quote is not closed"), ("--input absent", "stays as written: .*absent")])
def test_a_bad_headroom_line_is_named_and_the_job_is_still_watched(submit, headroom, line, said):
    submitted = submit("job.sh", script=ONCE.format(f"#HEADROOM {line}\ntrue"))
    assert re.search(said, submitted.stderr), submitted.stderr
    assert start_job(headroom, submitted, **JOB).wait() == 0 and len(headroom.export()) == 13


@pytest.mark.parametrize("script, is_told", [(ONCE, True), (SCRIPT, False)], ids=["its own limit", "a lowered limit"])
def test_on_warning_runs_for_the_limits_that_the_user_asked_for(submit, headroom, script, is_told):
    line = """#HEADROOM --on-warning 'echo "$HEADROOM_EVENT" >>warned'\n"""
    submitted = submit("job.sh", script=script.format(f"{line}sleep 2"))
    now = int(time.time())
    job = start_job(headroom, submitted, **JOB | {"SLURM_MEM_PER_NODE": "4096", "SLURM_JOB_START_TIME": str(now),
                                                  "SLURM_JOB_END_TIME": str(now + 300)})
    job.wait()
    record, warned = headroom.export()[-1], headroom.folder / "warned"
    assert events(record, "time_warning") and warned.exists() == is_told
    assert not is_told or warned.read_text() == "time_warning\n"
    assert "MaxTime" not in events(record, "time_warning")[0]["reason"]


def test_a_job_that_is_not_watched_is_told_that_on_warning_will_not_run(submit):
    result = submit("job.sh", script=ONCE.format("#HEADROOM --on-warning true").replace("bash", "sh"))
    assert "--on-warning will not run: only a script that starts with" in result.stderr


def test_a_job_s_record_says_why_its_request_was_left_alone(submit, headroom):
    start_job(headroom, submit("job.sh", script=ONCE.format("true")), **JOB).wait()
    assert [re.sub(" at .*:", ":", event["reason"]) for event in events(headroom.export()[-1], "resize")] == [
        f"{noun} left: the job has no --requeue, so it may not run again" for noun in ("memory", "time")]


@pytest.mark.parametrize("setting, said", [
    ("", "memory can be lowered for a job with --requeue"),
    ("VSizeFactor=110", "memory is never lowered .*VSizeFactor"),
    ("ProctrackType=proctrack/pgid", "will not be watched or lowered, since .* process group")])
def test_doctor_says_what_submit_can_do_and_advises_no_sudo(submit, headroom, setting, said):
    submit("--dry-run", "job.sh", setting=setting)
    output = headroom("doctor").stdout
    assert re.search(said, output) and "sacct answers" in output and "sudo" not in output, output
    assert output.startswith("Submit:")


def test_accounting_is_read_off_the_path_of_the_submission(submit, headroom):
    sacct, gate = headroom.folder / "bin/sacct", headroom.folder / "gate"
    sacct.write_text(f"""#!/bin/sh
echo "$@" >>{gate}.log; until [ -e {gate} ]; do sleep 0.1; done
echo 'sacct: warning: this is not the header' >&2; echo 'State|Start|JobID|JobName|Elapsed'
echo "COMPLETED|$(($(date +%s) - 90000))|5|earlier|00:01:00"; echo "RUNNING|$(($(date +%s) - 7200))|6|long|02:00:00"
""")
    assert submit("--wrap", "true").words and submit("--wrap", "true").words
    gate.touch()
    wait_for(lambda: (headroom.history / "accounting").read_text())
    assert [run["name"] for run in headroom.export() if run["name"] != "solve"] == ["earlier"]
    assert 7200 < time.time() - float((headroom.history / "accounting").read_text()) < 9000
    assert len(gate.with_suffix(".log").read_text().splitlines()) == 1


def test_a_mistyped_script_is_said_to_be_missing(submit):
    said = submit("jbo.sh")
    assert "goes to sbatch as written, and not watched: the script's file is missing" in said.stderr
    assert said.words == ["sbatch", "jbo.sh"]
