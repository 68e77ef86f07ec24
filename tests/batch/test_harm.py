"""`headroom batch` loses none of a task's work or output, and changes nothing that a task inherits."""
import fcntl
import os
import pty
import re
import resource
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
import termios
from pathlib import Path

import pytest

from batch.test_batch import log, marks, write_tasks
from harness import HEADROOM, HOG, MIB, Headroom, is_alive, wait_for

MODES = pytest.mark.parametrize("mode", ["auto", "process"])


def outcomes(headroom):
    return [(entry["status"], entry["finished"]) for entry in log(headroom)]


def limited(kind, amount):
    return lambda: resource.setrlimit(kind, (amount, amount))


@MODES
def test_background_work_is_done_and_its_output_kept(headroom, mode):
    lines = ["sh -c 'sleep 1; echo result > out; echo logged' &> log",
             "(sleep 1; echo a) & (sleep 0.8; echo b >&2) &",
             "echo c > >(sleep 1; cat)",
             "nohup sh -c '(sleep 1; echo d) &' &",
             "setsid sh -c 'sleep 1; echo e' &"]
    result = headroom("batch", "--quiet", "--mode", mode, "--jobs", 5, write_tasks(headroom, lines))
    assert sorted(result.stdout.split()) == list("acde") and "b" in result.stderr.split()
    assert [(headroom.folder / name).read_text() for name in ("out", "log")] == ["result\n", "logged\n"]
    assert outcomes(headroom) == [("completed", True)] * 5


@MODES
def test_background_work_is_measured_and_limited(headroom, mode):
    lines = [f"(sleep 0.7; {HOG} 60 0.5) &", "sleep 600 &  # headroom: --max-time 1s",
             f"(sleep 0.7; {HOG} 200 600) &  # headroom: --max-memory 50M", "sleep 0.7 & exit 3"]
    headroom("batch", "--mode", mode, "--jobs", 4, write_tasks(headroom, lines), status=1)
    entries = sorted(log(headroom), key=lambda entry: entry["line"])
    assert [entry["status"] for entry in entries] == ["completed", "timeout", "oom", "failed"]
    assert entries[0]["peak_memory"] > 55 * MIB and entries[0]["runtime"] > 1.1 and entries[3]["exit_code"] == 3


def test_interrupted_background_work_is_not_logged_as_completed(headroom):
    batch = headroom.start("batch", write_tasks(headroom, ["(sleep 1; echo in >> marks; sleep 600) &"]))
    wait_for(lambda: marks(headroom) or batch.poll() is not None)
    batch.terminate()
    assert batch.wait(60) == -signal.SIGTERM and outcomes(headroom) == [("cancelled", False)]


def test_a_daemon_is_left_running_with_its_output_in_a_file(headroom):
    daemon = "echo $$ > pid; echo early; until [ -e go ]; do sleep 0.1; done; echo late"
    result = headroom("batch", "--mode", "process", write_tasks(headroom, [f"setsid sh -c '{daemon}' &"]),
                      env={"TMPDIR": str(headroom.folder)})
    was_alive = is_alive(int((headroom.folder / "pid").read_text()))
    (headroom.folder / "go").touch()
    assert was_alive and result.stdout == "early\n" and "left running" in result.stderr
    rest = Path(re.search(r"its stdout open.* goes to (\S+)", result.stderr)[1])
    wait_for(lambda: rest.read_text() == "late\n")


def test_the_shell_is_sh_unless_the_line_or_the_user_needs_another(headroom):
    tasks = write_tasks(headroom, ["echo $0 '<(' \\&\\>", "cat <(echo $0)"])
    assert headroom("batch", "--jobs", 1, tasks).stdout == "/bin/sh <( &>\n/bin/bash\n"
    assert headroom("batch", "--jobs", 1, "--shell", "bash", tasks).stdout == "bash <( &>\nbash\n"
    assert headroom("run", "--shell", "bash", "-c", "echo {1..3}").stdout == "1 2 3\n"


@pytest.mark.parametrize("again", ["--resume", "--retry-failed"])
@pytest.mark.parametrize("stream, broken", [("stdout", "full"), ("stderr", "full"), ("stdout", "closed")])
def test_output_that_could_not_be_written_comes_with_the_next_try(headroom, stream, broken, again):
    tasks = write_tasks(headroom, [f"echo {n}; echo {n} >&2" for n in range(20)])
    reader, writer = os.pipe()
    os.close(reader)
    with open("/dev/full", "w") as full, open(writer, "w") as closed:
        headroom("batch", "--jobs", 3, tasks, status=1, **{stream: full if broken == "full" else closed})
    assert set(outcomes(headroom)) == {("lost", False)}
    printed = getattr(headroom("batch", "--quiet", again, tasks), stream)
    assert sorted(map(int, printed.split())) == list(range(20))


def test_output_is_not_lost_to_a_closed_stdout(headroom):
    result = headroom("batch", write_tasks(headroom, ["echo a"]), status=1, preexec_fn=lambda: os.close(1))
    assert "cannot write the output" in result.stderr and outcomes(headroom) == [("lost", False)]


def test_half_written_output_is_taken_back(headroom):
    tasks = write_tasks(headroom, ["seq 1 10000", "seq 10001 20000"])
    with open(headroom.folder / "out", "a") as out:
        headroom("batch", "--jobs", 1, tasks, stdout=out, status=1, preexec_fn=limited(resource.RLIMIT_FSIZE, 80_000))
        headroom("batch", "--resume", tasks, stdout=out)
    assert (headroom.folder / "out").read_text().split() == [str(n) for n in range(1, 20001)]


@pytest.mark.parametrize("fault", [{"preexec_fn": limited(resource.RLIMIT_FSIZE, 200_000)},
                                   {"env": {"TMPDIR": "/none"}}], ids=["full", "missing"])
def test_output_that_the_spool_cannot_hold_is_passed_on_whole(headroom, fault):
    tasks = write_tasks(headroom, [f"yes {letter} | head -n 300000; true" for letter in "abc"])
    printed = headroom("batch", "--jobs", 3, tasks, **fault).stdout
    assert sorted(printed[at:at + 600_000] for at in range(0, len(printed), 600_000)) == [
        f"{letter}\n" * 300_000 for letter in "abc"]


def test_a_task_that_could_not_be_logged_is_not_counted_as_done(headroom):
    tasks = write_tasks(headroom, [f"echo {n} # {'x' * 1000}" for n in range(200)])
    first = headroom("batch", "--jobs", 1, tasks, status=1, preexec_fn=limited(resource.RLIMIT_FSIZE, 20_000))
    done = int(re.search(r"(\d+) tasks done", first.stderr)[1])
    second = headroom("batch", "--jobs", 1, "--resume", tasks)
    assert "cannot write the log" in first.stderr and f"({done} of them earlier)" in second.stderr
    assert set(map(int, (first.stdout + second.stdout).split())) == set(range(200))


def test_writing_to_dev_stdout_truncates_nothing(headroom):
    line = "echo a; echo b > /dev/stdout; echo c >&2; echo d | tee /dev/stderr"
    result = headroom("batch", "--quiet", write_tasks(headroom, [line]))
    assert (result.stdout, result.stderr) == ("a\nb\nd\n", "c\nd\n")


@MODES
def test_a_task_inherits_what_it_would_from_xargs(headroom, mode):
    """Field 6 of stat is the session, which sets the autogroup, and 19 is the nice value."""
    line = ("cut -d' ' -f6,19,41 /proc/self/stat; ionice; umask; env | sort; cat /proc/self/limits; ls /proc/self/fd; "
            "grep -E '^(Sig(Blk|Ign)|Cpus_allowed|NoNewPrivs)' /proc/self/status; cat /proc/self/oom_score_adj")

    def prepare():
        os.nice(7)
        os.umask(0o027)
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        resource.setrlimit(resource.RLIMIT_NOFILE, (200, 300))
        for number in signal.SIGHUP, signal.SIGQUIT, signal.SIGCHLD:
            signal.signal(number, signal.SIG_IGN)
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])

    with open(os.devnull) as inherited:
        popen = {"preexec_fn": prepare, "pass_fds": [inherited.fileno()]}
        bare = subprocess.run(["ionice", "-c3", "bash", "-c", line], env=headroom.env, cwd=headroom.folder, text=True,
                              stdin=subprocess.DEVNULL, capture_output=True, **popen)
        result = headroom("batch", "--shell", "bash", "--mode", mode, write_tasks(headroom, [line]),
                          prefix=["ionice", "-c3"], **popen)
    assert result.stdout == bare.stdout and "idle" in bare.stdout


def test_a_task_inherits_nothing_from_the_one_before(headroom):
    look = "grep flags /proc/self/fdinfo/1; ls /proc/self/fd; grep SigBlk /proc/self/status"
    spoil = f"{sys.executable} -Sc 'import os; os.set_blocking(1, False)'"
    printed = headroom("batch", "--jobs", 1, write_tasks(headroom, [look, spoil, "exit 3", look, "sleep 0.1", look]),
                       status=1).stdout
    assert printed == printed[:len(printed) // 3] * 3 and "flags" in printed


def test_tasks_can_ask_for_a_password_on_the_terminal(headroom):
    ours, theirs = pty.openpty()
    tasks = write_tasks(headroom, ["read word < /dev/tty; echo got $word"] * 2)
    batch = headroom.start("batch", "--jobs", 2, tasks, stdin=theirs, start_new_session=True,
                           preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
    os.write(ours, b"one\ntwo\n")
    printed = batch.communicate(timeout=60)[0]
    os.close(ours)
    os.close(theirs)
    assert sorted(printed.splitlines()) == ["got one", "got two"]


@pytest.fixture
def few_processes():
    """A headroom that may have 24 processes more than its user has now. Root has no such limit."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        user = os.getuid() or 40000 + os.getpid() % 20000
        threads = subprocess.run(["ps", "-L", "--no-headers", "-U", str(user)], capture_output=True).stdout.count(b"\n")
        runner = Headroom(Path(name), shutil.copy(HEADROOM, name), **({} if os.getuid() else {"user": user}))
        runner.prefix = ["prlimit", f"--nproc={threads + 24}"]
        yield runner
        runner.end_started()


@pytest.mark.parametrize("line, count", [("sleep 0.2 | cat | cat", 12), ("sleep 0.3" + " | cat" * 10, 4)],
                         ids=["narrow", "wide"])
def test_fewer_tasks_run_at_once_under_a_limit_on_processes(few_processes, line, count):
    tasks = write_tasks(few_processes, [f"{line}; echo {n}" for n in range(count)])
    assert sorted(map(int, few_processes("batch", "--jobs", 12, tasks).stdout.split())) == list(range(count))


@pytest.mark.parametrize("most", [20, 40])
def test_fewer_tasks_run_at_once_under_a_limit_on_descriptors(headroom, most):
    tasks = write_tasks(headroom, [f"sleep 0.05; echo {n}" for n in range(30)])
    result = headroom("batch", "--jobs", 30, tasks, preexec_fn=limited(resource.RLIMIT_NOFILE, most))
    assert sorted(map(int, result.stdout.split())) == list(range(30))


def test_the_pools_size_is_nobodys_request(headroom):
    lines = ["true", "true # headroom: --name asks --max-memory 70M", f"{HOG} 200 20 # headroom: --name large"]
    result = headroom("batch", "--pool-memory", "100M", write_tasks(headroom, lines), status=1)
    assert {run["name"]: run["requested_memory"] for run in headroom.export()} == {
        "true": None, "asks": 70 * MIB, "large": None}
    assert "100 MiB of --pool-memory" in result.stderr


@pytest.mark.parametrize("quoted", ['"my job"', "'my job'", r"my\ job", '"job"', r'"a\b \"c\" \$d"', "'it'\\''s #1'",
                                    '"a=b" # why'])
def test_a_comment_takes_shell_quoting(headroom, quoted):
    meant = subprocess.run(["sh", "-c", f"printf %s {quoted}"], capture_output=True, text=True).stdout
    (headroom.folder / "my input").write_text("x" * 100)
    lines = [f"true # headroom: --input {shlex.quote('my input')} --name{joint}{quoted}" for joint in " ="]
    headroom("batch", write_tasks(headroom, lines))
    assert [(run["name"], run["input_bytes"]) for run in headroom.export()] == [(meant, 100)] * 2
