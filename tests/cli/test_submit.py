"""What `submit` hands to the scheduler, against stand-ins. tests/guest has the real Slurm."""
import re
import subprocess
import time

import pytest

from harness import GIB, HOG, MIB, events

SCRIPT = "#!/bin/sh\n#SBATCH -J solve --mem=4G --time=2:00:00\n{}\n"
SBATCH = """#!/bin/sh
for word; do
  [ "$word" != --test-only ] || { echo "${REFUSAL:-fine}"; [ -z "$REFUSAL" ]; exit; }
  case $word in /dev/fd/*) cat "$word" >copy ;; esac
done
printf '%s\\n' "${0##*/}" "$@" >>words; [ -e copy ] || cat >stdin; echo "Submitted batch job 7"; exit "${STATUS:-0}"
"""
SCONTROL = """#!/bin/sh
case $* in
  *config) printf '%s\\n' "$SETTING" 'KillWait = 30 sec' 'JobRequeue = 1' 'Prolog = /p' 'Epilog = /e' ;;
  *partition*) echo "PartitionName=main Default=YES MaxTime=${MAX_TIME:-UNLIMITED}" ;;
  *assoc*) echo 'ClusterName=c Account=physics UserName=u(1) DefAssoc=Yes' ;;
esac
"""


@pytest.fixture
def submit(headroom):
    tools = headroom.folder / "bin"
    tools.mkdir()
    for name, text in {"sbatch": SBATCH, "qsub": SBATCH, "scontrol": SCONTROL,
                       "sinfo": "#!/bin/sh\necho 4 8 16000 infinite main*\n"}.items():
        (tools / name).write_text(text)
        (tools / name).chmod(0o755)
    headroom.env |= {"PATH": f"{tools}:/usr/bin:/bin", "USER": "u"}
    headroom.learn({"id": f"past{i}", "name": "solve", "user": "u", "status": "completed", "runtime": 900 + i,
                    "start": time.time() - 9000 * (i + 1), "peak_memory": GIB + i * 10**6} for i in range(12))

    def call(*args, script=SCRIPT.format("./solve"), **keywords):
        (headroom.folder / "job.sh").write_bytes(script.encode(errors="surrogateescape"))
        result = headroom("submit", *args, **keywords)
        words = headroom.folder / "words"
        result.words = words.read_text().splitlines() if words.exists() else None
        result.added = " ".join(w for w in result.words or [] if re.match("--(mem|time)", w) and w not in args)
        words.unlink(missing_ok=True)
        return result

    return call


def test_the_request_is_lowered_and_stdout_and_status_are_sbatch_s(submit):
    result = submit("--mem=8G", "--", "job.sh", "-x", "--dry-run", env={"STATUS": "5"}, status=5)
    memory, minutes = map(int, re.fullmatch(r"--mem=(\d+)M --time=(\d+)", result.added).groups())
    assert 1034 < memory < 2000 and 15 < minutes < 40
    assert result.stdout == "Submitted batch job 7\n" and result.words[-2:] == ["-x", "--dry-run"]
    assert "memory lowered from 8.0 GiB" in result.stderr and "runs again" in result.stderr
    assert submit("-Q", "job.sh").stderr == ""


def test_a_dry_run_submits_nothing(submit):
    for args in ("--dry-run", "job.sh"), ("-p", "main", "--dry-run", "job.sh"):
        result = submit(*args)
        assert result.words is None and result.stdout == "" and "would ask for --mem=" in result.stderr


@pytest.mark.parametrize("option, line, setting, lowered", [
    ("--no-requeue", "", "", ""),
    ("--nice", "", "JobRequeue = 0", ""),
    ("--requeue", "", "JobRequeue = 0", "mem time"),
    ("--nice", "", "KillWait = 0 sec", ""),
    ("--nice", "", "TaskPluginParam = Cores,OOMKillStep", "time"),
    ("--nice", "", "JobAcctGatherParams = OverMemoryKill", "time"),
    ("--nice", "", "VSizeFactor = 110 percent", "time"),
    ("--nice", "", "MaxMemPerCPU = 2000", "time"),
    ("--exclusive", "", "", "time"),
    ("--mem=0", "", "", "time"),
    ("--nice", "srun --mem=3G ./solve", "", "time"),
    ("--signal=B:USR1@300", "", "", "mem"),
    ("--comment=headroom=off", "", "", ""),
])
def test_what_could_not_be_given_back_is_not_lowered(submit, option, line, setting, lowered):
    result = submit(option, "job.sh", script=SCRIPT.format(line or "./solve"), env={"SETTING": setting})
    assert re.findall("--([a-z]+)", result.added) == lowered.split(), result.stderr


def test_a_doomed_request_is_raised_within_the_queue_s_limit(submit):
    result = submit("--mem=500M", "--time=5", "--no-requeue", "job.sh", env={"MAX_TIME": "00:17:00"})
    assert re.fullmatch(r"--mem=1\d\d\dM --time=1[67]", result.added), result.stderr


def test_a_failure_leaves_the_job_as_written(submit, headroom):
    assert submit("job.sh", env={"REFUSAL": "QOSMinMemory"}).added == ""
    assert submit("job.sh", env={"HEADROOM_HISTORY": "/dev/null/none"}).added == ""
    for args in ["--site-option", "job.sh"], ["absent.sh"], ["--mem=x", "job.sh"], ["-V"]:
        assert submit(*args).words == ["sbatch", *args]
    (headroom.folder / "copy").unlink()
    text = "#!/bin/sh\r\ntrue\r\n"
    assert submit(input=text).words == ["sbatch"] and (headroom.folder / "stdin").read_bytes() == text.encode()


@pytest.mark.parametrize("script", [
    "#!/bin/sh -e\n\n#SBATCH -J x\n  # note\ncat \"$0\"; echo \"$@\" >arguments\n# \udcff 'end",
    "#!/usr/bin/perl -w\n#SBATCH -J x\nsystem 'cat', $0; system 'sh', '-c', 'echo \"$@\" >arguments', '', @ARGV;\n\n",
])
@pytest.mark.parametrize("has_headroom", [True, False])
def test_the_copy_restores_the_script_byte_for_byte(submit, headroom, script, has_headroom):
    submit("job.sh", script=script)
    copy = headroom.folder / "copy"
    if not has_headroom:
        copy.write_bytes(copy.read_bytes().replace(headroom.binary.encode(), b"/absent"))
    copy.chmod(0o500)
    ran = subprocess.run([copy, "a b", "'c"], env=headroom.env, cwd=headroom.folder, capture_output=True, check=True)
    assert (ran.stdout, ran.stderr) == (script.encode(errors="surrogateescape"), b"")
    assert (headroom.folder / "arguments").read_text() == "a b 'c\n"
    assert len(headroom.export()) == 12 + has_headroom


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
    (headroom.folder / "copy").touch()  # so that the stand-in leaves its stdin alone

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


def test_a_lowered_job_that_lands_on_several_nodes_is_requeued_before_its_script_begins(submit, headroom):
    submit("job.sh", script=SCRIPT.format("touch began"))
    (headroom.folder / "copy").chmod(0o500)
    (headroom.folder / "bin/scontrol").write_text('#!/bin/sh\necho "$@" >>calls\n')
    job = subprocess.run([headroom.folder / "copy"], cwd=headroom.folder, capture_output=True, env=headroom.env | {
        "SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "1200", "SLURM_JOB_NUM_NODES": "2"})
    assert job.returncode == 125 and not (headroom.folder / "began").exists()
    assert "MinMemoryNode=4096" in (headroom.folder / "calls").read_text()


def test_a_doomed_try_is_requeued_before_its_limit_even_with_no_scontrol_on_its_path(submit, headroom):
    submit("job.sh", script=SCRIPT.format(f"exec {HOG} +3000 300"))
    copy, calls = headroom.folder / "copy", headroom.folder / "calls"
    copy.write_text(re.sub("--mem=[0-9M,]+ --time=[0-9,]+", "--mem=400M,4096M", copy.read_text()))
    copy.chmod(0o500)
    (headroom.folder / "bin/scontrol").write_text('#!/bin/sh\necho "$@" >>calls\n')
    headroom("forget", "--all")
    job = subprocess.Popen([copy], cwd=headroom.folder, stderr=subprocess.PIPE, text=True, env=headroom.env | {
        "PATH": "/absent", "SLURM_JOB_ID": "7", "SLURM_MEM_PER_NODE": "400", "SLURM_JOB_NAME": "solve"})
    headroom.started.append(job)
    assert "going to need more than the 400 MiB" in job.stderr.readline()
    job.terminate()
    job.wait()
    assert calls.read_text().splitlines()[-3:] == ["requeuehold 7", "update JobId=7 MinMemoryNode=4096", "release 7"]
    [record] = headroom.export()
    assert record["peak_memory"] < 399 * MIB and events(record, "requeue")
