"""With the prefix, a job sees and does what it would without it."""
import json
import os
import pty
import select
import signal
import subprocess
import time

import pytest

from harness import HEADROOM, HOG, MIB, events, watchdog_of, is_alive, program, state_of, wait_for

MODES = pytest.mark.parametrize("mode", ["auto", "process"])
SELF_PORTRAIT = """env | sort; ls /proc/self/fd
grep -E '^(Sig(Blk|Ign)|Umask|Cpus_allowed|NoNewPrivs|Seccomp):' /proc/self/status
cat /proc/self/limits; cut -d' ' -f5,6,19 /proc/self/stat; pwd"""


def odd_state():
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR2])
    os.umask(0o027)
    os.close(0)


@MODES
@pytest.mark.parametrize("job", [["bash", "-c", SELF_PORTRAIT], ["grep", "^Sig[BI]", "/proc/self/status"]])
def test_the_job_inherits_exactly_what_headroom_did(headroom, mode, job):
    with open(os.devnull) as extra:
        how = dict(pass_fds=[extra.fileno()], preexec_fn=odd_state)
        bare = subprocess.run(job, env=headroom.env, cwd=headroom.folder, capture_output=True, text=True, **how)
        assert headroom("run", "--mode", mode, "--", *job, **how).stdout == bare.stdout != ""


@pytest.mark.parametrize(
    "line, status, word",
    [
        ("exit 0", 0, "completed"),
        ("exit 3", 3, "failed"),
        ("kill -SEGV $$", -signal.SIGSEGV, "failed"),
        ("kill -KILL $$", -signal.SIGKILL, "cancelled"),
    ],
)
def test_it_ends_as_the_job_did(headroom, line, status, word):
    result = headroom.run("-c", line, status=status)
    assert (result.stdout, result.record["status"]) == ("", word)


def test_a_command_that_cannot_run_gets_the_shells_statuses(headroom):
    assert "cannot run absent: No such file" in headroom("run", "--", "absent", status=127).stderr
    assert "Permission denied" in headroom("run", "--", "/etc/passwd", status=126).stderr
    (headroom.folder / "count.sh").touch()
    assert "write ./count.sh" in headroom("run", "--", "count.sh", status=127).stderr


@pytest.mark.parametrize(
    "args, said",
    [
        (["--memory", "4000", "true"], "4000M or 4000B"),
        (["--time", "10:00", "true"], "LSF"),
        (["--mem", "1G", "true"], "--memory in full"),
        (["-xy", "true"], "unknown option -x"),
        ([], "no command"),
        (["--signal", "NOPE", "true"], "not a signal"),
        (["--mode", "x", "true"], "cgroup"),
    ],
)
def test_a_usage_error_is_125(headroom, args, said):
    assert said in headroom("run", *args, status=125).stderr


def test_quiet_says_nothing_and_a_log_takes_it_all(headroom, tmp_path):
    assert headroom("run", "--quiet", "--", "true").stderr == ""
    assert headroom("run", "--log", "log", "--", "true").stderr == ""
    assert "done in" in (tmp_path / "log").read_text()


def test_a_shell_line_takes_operands_and_stdin(headroom):
    assert headroom("run", "-c", 'echo "$0 $1"; cat', "a", "b c", input="in").stdout == "a b c\nin"


def test_a_closed_or_dead_stderr_or_a_bad_json_path_does_not_matter(headroom):
    headroom("run", "-c", "sleep 0.1; exit 4", status=4, preexec_fn=lambda: os.close(2))
    reader, writer = os.pipe()
    os.close(reader)
    headroom("run", "--time", "0.05s", "-c", "sleep 0.3; exit 4", status=4, stderr=writer)
    os.close(writer)
    assert "cannot write" in headroom("run", "--json", "/absent/x", "-c", "exit 4", status=4).stderr


def test_a_pipe_closes_when_the_job_closes_it(headroom):
    process = headroom.start("run", "-c", "exec >&-; exec sleep 60")
    assert process.stdout.read() == "" and process.poll() is None


def deliveries(process):
    time.sleep(0.4)
    return process.communicate("q")[0].count("got")


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGUSR1, signal.SIGXCPU, signal.SIGRTMIN + 1])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_a_signal_arrives_exactly_once(headroom, send, number):
    process = headroom.start("run", "--", program("tally"), int(number), stdin=subprocess.PIPE, start_new_session=True)
    assert process.stdout.readline() == "ready\n"
    wait_for(lambda: watchdog_of(process))
    send(process.pid, number)
    assert process.stdout.readline() == "got\n"
    assert deliveries(process) == 0


def test_it_waits_for_the_job_after_passing_on_a_signal(headroom):
    process = headroom.start("run", "-c", 'trap "sleep 0.2; exit 7" USR1; echo; while :; do sleep .1; done')
    process.stdout.readline()
    process.send_signal(signal.SIGUSR1)
    assert process.wait() == 7


class Terminal:
    """An interactive bash on a real pty."""

    def __init__(self, headroom):
        self.pid, self.fd = pty.fork()
        if self.pid == 0:
            os.chdir(headroom.folder)
            os.execvpe("bash", ["bash", "--norc", "--noediting", "-i"], headroom.env | {"PS1": "prompt> "})
        self.unread = ""
        self.expect("prompt> ")

    def type(self, text):
        os.write(self.fd, text.encode())

    def expect(self, text):
        while text not in self.unread:
            assert select.select([self.fd], [], [], 60)[0], self.unread
            self.unread += os.read(self.fd, 4096).decode()
        before, _, self.unread = self.unread.partition(text)
        return before


@pytest.fixture
def terminal(headroom):
    terminal = Terminal(headroom)
    yield terminal
    os.close(terminal.fd)
    os.waitpid(terminal.pid, 0)


def test_one_ctrl_c_is_one_sigint(terminal):
    terminal.type(f"{HEADROOM} run -- {program('tally')} 2\n")
    terminal.expect("ready")
    terminal.type("\x03")
    terminal.expect("got")
    time.sleep(0.4)
    terminal.type("q\n")
    assert "got" not in terminal.expect("prompt> ")


@MODES
def test_ctrl_z_and_fg_work_and_the_stop_is_not_run_time(headroom, terminal, mode):
    terminal.type(f"{HEADROOM} run --mode {mode} -- sed -u s/line/LINE/\nline one\n")
    terminal.expect("LINE one")
    terminal.type("\x1a")
    terminal.expect("Stopped")
    time.sleep(1)
    terminal.type("fg\nline two\n")
    terminal.expect("LINE two")
    terminal.type("\x04")
    terminal.expect("done in")
    (record,) = headroom.export()
    assert record["stopped_seconds"] >= 0.9 and record["status"] == "completed"


def test_a_job_stopped_and_continued_from_outside_wakes_its_supervisor(headroom):
    process, job = headroom.start_paused("exit 5")
    os.kill(job, signal.SIGSTOP)
    wait_for(lambda: state_of(process.pid) == "T")
    os.kill(job, signal.SIGCONT)
    process.communicate("\n", timeout=60)
    assert process.returncode == 5


def test_a_stop_of_the_whole_group_is_not_run_time(headroom):
    process, _ = headroom.start_paused("true", "--interval", "30s", start_new_session=True)
    wait_for(lambda: watchdog_of(process))
    time.sleep(0.3)
    os.killpg(process.pid, signal.SIGSTOP)
    time.sleep(1)
    os.killpg(process.pid, signal.SIGCONT)
    time.sleep(0.2)
    process.communicate("\n")
    assert headroom.export()[0]["stopped_seconds"] >= 0.9


def test_a_killed_supervisor_leaves_its_job_running_and_its_record_lost(headroom):
    process, job = headroom.start_paused("true", "--mode", "process")
    wait_for(headroom.export)
    process.kill()
    process.wait()
    assert is_alive(job)
    process.stdin.close()
    assert [record["status"] for record in headroom.export()] == ["lost"]


@MODES
@pytest.mark.parametrize("start", ["", "setsid", "nohup"])
def test_work_in_the_background_outlives_the_job_as_it_would_bare(headroom, mode, start):
    os.mkfifo(headroom.folder / "gate")
    result = headroom.run("--mode", mode, "-c", f"{start} sh -c 'cat gate >out' >/dev/null 2>&1 &")
    assert "left running" in result.stderr and events(result.record, "leftovers")
    assert ("Next time" in result.stderr) == (start == "setsid") != result.record.get("left_work", False)
    (headroom.folder / "gate").write_text("done")
    wait_for(lambda: (headroom.folder / "out").read_text() == "done")


def test_a_run_that_left_its_work_running_teaches_nothing(headroom):
    pid = int(headroom("run", "--name", "x", "-c", "sleep 60 >/dev/null 2>&1 & echo $!").stdout)
    os.kill(pid, signal.SIGKILL)
    assert json.loads(headroom("predict", "--json", "--name", "x", status=None).stdout)[0]["similar_runs"] == 0


@pytest.mark.parametrize("limit", [("--max-time", "1h"), ("--max-memory", "1G")])
def test_work_in_the_background_is_waited_for_under_a_limit_that_needs_headroom(headroom, limit):
    result = headroom.run("--mode", "process", *limit, "-c", f"({HOG} 60 0.8; touch out) >/dev/null & exit 3", status=3)
    assert (headroom.folder / "out").exists() and result.record["peak_memory"] > 55 * MIB


def test_work_in_the_background_does_not_escape_the_time_limit(headroom):
    result = headroom("run", "--max-time", "1s", "-c", "sleep 60 >/dev/null 2>&1 & echo $!", status=124)
    assert not is_alive(int(result.stdout))


@pytest.mark.parametrize("number, survives", [(signal.SIGTERM, False), (signal.SIGHUP, True)])
def test_cancelling_a_job_ends_its_background_but_a_hangup_does_not(headroom, number, survives):
    process = headroom.start("run", "-c", "nohup sleep 60 >/dev/null 2>&1 & echo $!; wait")
    pid = int(process.stdout.readline())
    process.send_signal(number)
    assert ("left running" in process.communicate()[1]) == is_alive(pid) == survives
    if survives:
        os.kill(pid, signal.SIGKILL)


def test_leftovers_can_be_kept(headroom):
    line = "sleep 60 >/dev/null 2>&1 & echo $!"
    pid = int(headroom("run", "--mode", "process", "--max-time", "1h", "--keep-leftovers", "-c", line).stdout)
    assert is_alive(pid)
    os.kill(pid, signal.SIGKILL)


def test_children_that_headroom_inherits_are_not_the_jobs(headroom):
    line = f'{HOG} 80 60 >/dev/null 2>&1 & echo $!; exec "$@"'
    result = headroom.run("--mode", "process", "--", "sleep", "0.5", prefix=["sh", "-c", line, "sh"])
    assert is_alive(int(result.stdout)) and result.record["peak_memory"] < 40 * MIB
    os.kill(int(result.stdout), signal.SIGKILL)


@MODES
def test_it_nests_inside_itself(headroom, mode):
    result = headroom.run("--mode", mode, "--", HEADROOM, "run", "-c", f"{HOG} 60 0.3; exit 6", status=6)
    assert result.record["peak_memory"] > 55 * MIB and len(headroom.export()) == 2
