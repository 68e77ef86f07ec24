"""What a job prints: its progress, and its runtime's own out-of-memory error."""
import json
import os
import re
import signal
import subprocess
import sys

import pytest

from harness import GIB, MIB, advised_bytes, events, wait_for
from leaks import leaks
from runs import START, plain

# Each would take half an hour, and ends once there is a file named stop.
EPOCHS = """
import os, sys, time
for epoch in range(20000):
    time.sleep(0.1)
    print(f"secretword epoch {epoch + 1}/20000", flush=True)
    if os.path.exists("stop"):
        break
"""
TQDM = """
import os, time, tqdm
for _ in tqdm.trange(20000):
    time.sleep(0.1)
    if os.path.exists("stop"):
        break
"""
COUNT = 'i=0; while [ ! -e stop ]; do i=$((i + 1)); echo "step $i/20000" {}; sleep 0.1; done'
LIMITED = "run", "--mode", "process", "--max-time", "10m", "--json", "record.json"
WARNING = r"likely to run out of time \(\d+%\): its output says \d+/20000, and it may take .* against the 10 min"


def finish_once_warned(headroom, process, log):
    path = headroom.folder / log
    wait_for(lambda: path.exists() and re.search(WARNING, path.read_text()))
    (headroom.folder / "stop").touch()
    assert process.wait(60) == 0
    return json.loads((headroom.folder / "record.json").read_text())


@pytest.mark.parametrize("script", [EPOCHS, TQDM], ids=["epochs", "tqdm"])
def test_a_first_run_is_warned_by_its_progress_and_none_of_its_text_is_stored(headroom, script):
    (headroom.folder / "job.py").write_text(script)
    with open(headroom.folder / "out", "w") as out:
        process = headroom.start(*LIMITED, sys.executable, "job.py", stdout=out, stderr=out)
    wait_for(lambda: re.search(r"DONE.*\n.* \d+/20000 ", headroom("top").stdout))
    record = finish_once_warned(headroom, process, "out")
    assert len(events(record, "time_warning")) == 1 and record["counter_total"] == 20000
    assert headroom.export()[0]["counter"] == record["counter"]
    assert not leaks(["secretword"], headroom.history) and "secretword" not in json.dumps(record)


@pytest.mark.parametrize("options, line", [
    ((), "exec >own.log; " + COUNT.format("")),
    ((), f"({COUNT.format('')}) | cat >own.log"),
    (("--progress", "side.log"), COUNT.format(">>side.log")),
    (("--progress", "side.log"), COUNT.format(">side.log")),
    (("--progress", "side.log"), COUNT.format(">>side.log; [ $((i % 3)) != 0 ] || mv side.log old.$i")),
    ((), "exec >>own.log; " + COUNT.format("; [ $((i % 3)) != 0 ] || : >own.log")),
    ((), "exec >own.log; rm own.log; " + COUNT.format("")),
    ((), "exec >own.log; " + COUNT.format("; head -c 3000000 /dev/zero; echo; echo step $i/20000")),
    ((), "exec 3>log.solver; " + COUNT.format("; echo step $i/20000 >&3").replace('20000"', '20000" >/dev/null')),
    ((), "exec >own.log 3>md.log; " + COUNT.format("; echo step $i/20000 >&3")),
], ids=["redirected", "piped", "named", "rewritten", "rotated", "truncated", "deleted", "flooded", "opened", "twice"])
def test_progress_is_found_wherever_it_goes(headroom, options, line):
    finish_once_warned(headroom, headroom.start(*LIMITED, "--log", "said", *options, "-c", line), "said")


def test_a_caller_s_own_progress_in_a_shared_log_is_not_the_job_s(headroom):
    def counter_total(caller, job):
        with open(headroom.folder / "out", "w") as out:
            prefix = "sh", "-c", f'"$@" & i=0; {caller}; wait', "sh"
            headroom(*LIMITED, "-c", job, prefix=prefix, stdout=out, stderr=out)
        return json.loads((headroom.folder / "record.json").read_text()).get("counter_total")

    count = "for i in $(seq {}); do echo $i of 9000 steps; sleep 0.1; ! grep -q likely out || break; done"
    assert counter_total(count.format(40), "sleep 4") is None
    assert counter_total("true", count.format(900)) == 9000


OTHERS = 'while sleep 0.05; do [ ! -e go ] || printf "step $((i += 1))/20000\\nMemoryError\\n" {}; done'


@pytest.mark.parametrize("redirection, job", [
    (">>out", "seq 99999 >numbers; echo begun; sleep 2; touch go; sleep 2"),
    ("", "touch go; head -c 9M /dev/zero >/dev/null; sleep 2")], ids=["reopened", "held open"])
def test_another_process_s_lines_in_a_shared_log_are_not_the_job_s(headroom, redirection, job):
    """A writer that reopens the log can be told from the job only once the job has stopped writing elsewhere."""
    with open(headroom.folder / "out", "a") as out:
        other = subprocess.Popen(["sh", "-c", OTHERS.format(redirection)], cwd=headroom.folder,
                                 stdout=subprocess.DEVNULL if redirection else out)
    headroom.started.append(other)
    with open(headroom.folder / "out", "a") as out:
        record = headroom.run(*LIMITED[1:5], "-c", f"{job}; exit 3", status=3, stdout=out, stderr=out).record
    assert "step 3/" in (headroom.folder / "out").read_text()
    assert record["status"] == "failed" and "counter" not in record and not events(record, "time_warning")


def test_printed_text_does_not_end_a_job_under_a_policy_that_kills(headroom):
    policy = headroom.folder / ".config/headroom/policy.conf"
    policy.parent.mkdir(parents=True)
    policy.write_text("[defaults]\non_overrun = kill\n")
    line = "exec >own.log; " + COUNT.format("; [ $i -lt 30 ] || touch stop")
    record = headroom.run(*LIMITED[1:5], "-c", line).record
    assert record["status"] == "completed" and events(record, "time_warning")


def test_attach_reads_the_output_too(headroom):
    with open(headroom.folder / "out", "w") as out:
        job = subprocess.Popen([sys.executable, "-c", EPOCHS], stdout=out, cwd=headroom.folder)
    headroom.started.append(job)
    process = headroom.start("attach", "--pid", job.pid, "--max-time", "10m", "--log", "said", "--json", "record.json")
    finish_once_warned(headroom, process, "said")


def test_output_is_read_only_as_the_job_s_owner(headroom):
    other_user = 65534 if os.geteuid() == 0 else None
    line = "for i in $(seq 30); do echo step $i/30; sleep 0.1; done; echo MemoryError; exit 1"
    with open(headroom.folder / "out", "w") as out:
        job = subprocess.Popen(["sh", "-c", line], stdout=out, cwd="/", user=other_user)
    headroom.started.append(job)
    headroom("attach", "--pid", job.pid, "--json", "record.json")
    record = json.loads((headroom.folder / "record.json").read_text())
    assert ("counter" in record, record["status"] == "oom") == (not other_user, not other_user)


def test_the_job_keeps_its_own_file_and_headroom_holds_none_open(headroom):
    line = "exec >own.log; " + COUNT.format("")
    process = headroom.start(*LIMITED, "--log", "said", "-c", line)
    wait_for(lambda: (headroom.folder / "said").exists() and re.search(WARNING, (headroom.folder / "said").read_text()))
    wait_for(lambda: "own.log" not in subprocess.getoutput(f"ls -l /proc/{process.pid}/fd"))
    finish_once_warned(headroom, process, "said")
    lines = (headroom.folder / "own.log").read_text().splitlines()
    assert lines == [f"step {i + 1}/20000" for i in range(len(lines))]


def test_of_a_flood_only_a_little_is_read(headroom):
    line = "truncate -s 20G out; yes 1 2 3 | head -c 100000000 >>out; sleep 1; grep rchar /proc/$PPID/io >&2"
    with open(headroom.folder / "out", "a") as out:
        stderr = headroom("run", "--mode", "process", "--quiet", "-c", line, stdout=out).stderr
    (headroom.folder / "out").unlink()
    assert int(stderr.split()[1]) < 5 * MIB


def run_to_file(headroom, *command, status, mode="w"):
    with open(headroom.folder / "err", mode) as err:
        record = headroom.run("--mode", "process", *command, status=status, stderr=err).record
    return record, (headroom.folder / "err").read_text().splitlines()[-1]


JAVA = "class Big { public static void main(String[] a) { System.out.println(new long[50000000].length); } }"
NODE = "const all = []; for (;;) all.push(new Array(1e5).fill(1.5))"
CXX = "#include <vector>\nint main(int n, char **) { return std::vector<char>((1UL << 55) * n).size(); }"
CUDA = "raise RuntimeError('CUDA out of memory. Tried to allocate 2.00 GiB (GPU 0; 15.78 GiB total capacity)')"


@pytest.mark.parametrize("command, status, advice", [
    (("java", "-Xmx64m", "Big.java"), 1, "Java's heap: raise it, as with -Xmx128m;"),
    (("node", "--max-old-space-size=32", "-e", NODE), -signal.SIGABRT, "as with --max-old-space-size=64;"),
    ((sys.executable, "-c", "bytearray(2**55)"), 1, "the memory that Python could get"),
    ((sys.executable, "-c", "import numpy; numpy.ones(2**52)"), 1, "(32.0 PiB more was refused)"),
    (("-c", "g++ big.cc -o big && exec ./big"), -signal.SIGABRT, "raise any ulimit -v"),
    ((sys.executable, "-c", CUDA), 1, "the GPU's memory (2.0 GiB more was refused): use a smaller batch"),
], ids=["java", "node", "python", "numpy", "c++", "cuda"])
def test_a_runtime_s_memory_error_makes_a_lower_bound_and_keeps_the_status(headroom, command, status, advice):
    (headroom.folder / "Big.java").write_text(JAVA)
    (headroom.folder / "big.cc").write_text(CXX)
    record, last_line = run_to_file(headroom, *command, status=status)
    assert record["status"] == "oom" and record["memory_error"] and advice in last_line
    assert record["exit_code"] == (status if status > 0 else 128 - status)
    assert ">" in headroom("history").stdout
    if "GPU" in advice:
        assert "Next time" not in last_line
    elif "PiB" not in advice:
        assert advised_bytes(last_line) > record["peak_memory"]


def test_a_failed_compile_that_quotes_a_memory_error_is_a_plain_failure(headroom):
    (headroom.folder / "bad.cc").write_text("#include <new>\nint main() { throw std::bad_alloc(1); }\n")
    record, _ = run_to_file(headroom, "g++", "-fsyntax-only", "bad.cc", status=1)
    assert record["status"] == "failed" and "std::bad_alloc" in (headroom.folder / "err").read_text()


def test_the_advice_after_a_memory_error_is_more_than_the_job_asked_for(headroom):
    _, last_line = run_to_file(headroom, "--memory", "100M", "-c", "echo MemoryError >&2; exit 1", status=1)
    assert advised_bytes(last_line) >= 200 * MIB


def test_an_error_that_was_caught_or_is_an_earlier_job_s_means_nothing(headroom):
    assert run_to_file(headroom, "-c", "echo MemoryError >&2", status=0)[0]["status"] == "completed"
    assert run_to_file(headroom, "-c", "sleep 0.3; exit 3", status=3, mode="a")[0]["status"] == "failed"
    assert run_to_file(headroom, "-c", "echo MemoryError >&2; exit 3", status=3, mode="a")[0]["status"] == "oom"


def test_a_batch_does_not_rerun_a_task_that_its_own_runtime_ended(headroom):
    (headroom.folder / "tasks").write_text("echo try >>tries; exec 2>err; sleep 3; echo MemoryError >&2; exit 1\n")
    stderr = headroom("batch", "--mode", "process", "tasks", status=1).stderr
    assert (headroom.folder / "tries").read_text() == "try\n" and "failed with status 1" in stderr
    assert [run["status"] for run in headroom.export()] == ["oom"]


def printing(id, runtime=1000, **keys):
    t = list(range(10, runtime, 10))
    output = [[at, f"\033[1mstep {at // 5}\n"] for at in range(5, runtime + 1, 5)]
    return plain(id, runtime=runtime, t=t, memory=[GIB] * len(t), output=output, command="sim --steps 200") | keys


def forecasts(headroom, *jobs):
    (headroom.folder / "trace").write_text("".join(json.dumps(job) + "\n" for job in jobs))
    return {row["id"]: row for row in map(json.loads, headroom("replay", "--forecasts", "trace").stdout.splitlines())}


def test_replay_reads_the_output_and_no_piece_before_its_time(headroom):
    job = printing("a", requested_walltime=500)
    row = forecasts(headroom, job)["a"]
    assert 950 < row["runtime_p50"][10] < 1050 and row["time_warning_at"] < 100
    other_future = job | {"output": job["output"][:20] + [[100.5, "step 199\n"]]}
    changed = forecasts(headroom, other_future)["a"]["runtime_p50"]
    assert changed[:11] == row["runtime_p50"][:11] and changed[20] != row["runtime_p50"][20]
    assert forecasts(headroom, job | {"output": [[1, "\033[K" * 200000]]})["a"]["time_warning_at"] > 300


def test_replay_learns_a_memory_error_as_running_out_of_memory(headroom):
    def next_peak(*output):
        first = printing("a", status="failed", output=[[990, text] for text in output])
        return forecasts(headroom, first, printing("b", start=START + 5000))["b"]["peak_p50"][0]

    assert next_peak("terminate called after throwing an instance of 'std::bad", "_alloc'\n") > 1.2 * next_peak("oops")


@pytest.mark.parametrize("output", ["text", [["1", "a"]], [[1]], [[-1, "a"]]])
def test_bad_output_in_a_trace_is_named(headroom, output):
    (headroom.folder / "trace").write_text(json.dumps(printing("a", output=output)))
    assert '"output"' in headroom("replay", "trace", status=1).stderr
