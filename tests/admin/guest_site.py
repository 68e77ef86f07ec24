"""Ordinary users on a site install, on v1 and on v2.

These are the setuid helper's rules, each with its tests or with the reason why none applies:

 1. headroom works without the helper: `without_privilege_headroom_falls_back`
 2. The job keeps its environment: `a_job_has_no_trace_of_privilege`
 3. The caller never chooses a cgroup, or leaves one that is not listed: `a_caller_cannot_leave`,
    `a_cgroup_namespace`, `a_listed_parents_limit`
 4. Arguments, or none, change nothing: `takes_nothing_from_its_caller`
 5. Descriptors 0 to 2 are open first, and all others close on exec: `takes_nothing_from_its_caller`,
    `a_job_has_no_trace`
 6. No environment, locale, name service or loaded library: `takes_nothing_from_its_caller`;
    `tests/release/test_install.py` checks the libraries and symbols
 7. Rlimits, umask and folder are hostile, and the job gets its own back: `takes_nothing_from_its_caller`,
    `a_job_has_no_trace`. The helper writes no regular file, so none can be cut short.
 8. Every list and number is bounded: `trusts_only_a_table`, `cannot_be_made_without_bound`. The kernel gives no
    process the id -1, and the helper refuses it.
 9. Group and user are dropped and the drop is verified; other groups stay: `a_job_has_no_trace`,
    `no_root_process_stays`
10. No user's path is touched as root: None applies: the helper is given no path.
11. Folders by descriptor, no symlinks, checks after opening: `trusts_only_a_table`. Nothing is chowned, and the
    helper removes only two known levels.
12. Modes do not depend on the umask: `takes_nothing_from_its_caller`, `cannot_rearrange_the_tree`
13. One fixed, root-owned table with safe parents: `trusts_only_a_table`, `a_broken_policy_never_widens`
14. No privileged act rests on a file that a user can edit: `trusts_only_a_table`, `cannot_rearrange_the_tree`
15. Root opens no user's database: `tests/release/test_install.py`: the helper has no SQLite.
    `tests/admin/test_root.py`: nor has `headroom-hook`.
16. A forged history lifts no ceiling, and records are private: `sections_bind_by_group_and_user`,
    `a_job_has_no_trace`
17. Only the caller's own process is acted on: `cannot_rearrange_the_tree`. The helper is given no pid, and moves only
    itself.
18. `/proc/PID/stat` is parsed from the last bracket: `tests/unit/test_meter.c`. The helper does not read it.
19. A scheduler's variables prove nothing: `takes_nothing_from_its_caller`, `a_caller_cannot_leave`: only the real
    cgroup counts.
20. Our own names, a checked file system, a capped count, root-owned ceilings: `trusts_only_a_table`,
    `cannot_be_made_without_bound`, `writing_to_every_descriptor`
21. No cgroup descriptor reaches the job, and `cgroup.procs` never leaves the helper: `a_job_has_no_trace`,
    `writing_to_every_descriptor`
22. Commands run as the user, and names stay text in logs: `changes_and_kills_reach_syslog`
23. Ceilings outlive the supervisor, and no shared lock can be held: `writing_to_every_descriptor`,
    `the_sweep_ends_an_overdue_job`, `neither_forge_nor_block`
24. A privileged error refuses; a monitoring error lets the job run: `trusts_only_a_table`,
    `without_privilege_headroom_falls_back`
"""
import contextlib
import ctypes
import json
import os
import re
import resource
import shutil
import signal
import socket
import stat
import struct
import subprocess
import time
from pathlib import Path

import pytest

from cgroups import (
    CPU,
    FREEZE,
    FREEZER,
    GRANT,
    LIMIT,
    MEMORY,
    PIDS,
    QUOTA,
    ROOT,
    THAWED,
    V2,
    await_empty,
    cgroup_of,
    job_cgroups,
    kernel_keeps_grants,
    limit,
    make_cgroup,
)
from harness import MIB, events, watchdog_of, is_alive, wait_for
from sites import HELPER, POLICY, PROGRAM, TABLE, Syslog, become, install, runner_for, write_policy

MAGIC, CREATE, TIDY = 0x48520001, 1, 2
DONE, BAD_REQUEST, NOT_ROOT, NO_TABLE, USER_REFUSED, CGROUP_REFUSED, NOT_COPIED, NO_TREE, TOO_MANY = range(9)


def root(*args, status=0):
    result = subprocess.run([PROGRAM, *args], capture_output=True, text=True)
    assert result.returncode == status, result.stderr
    return result


def set_up(policy):
    write_policy(policy)
    root("setup")


@pytest.fixture(autouse=True)
def site():
    install()
    shutil.rmtree(POLICY.parent, ignore_errors=True)
    root("setup")
    yield
    root("setup", "--undo")


@pytest.fixture
def first(request):
    runner = runner_for("first", request.node.name, preexec_fn=become("first"))
    yield runner
    runner.end_started()


@pytest.fixture
def second(request):
    runner = runner_for("second", request.node.name, preexec_fn=become("second"))
    yield runner
    runner.end_started()


def call_helper(
    message=struct.pack("II", MAGIC, CREATE), name="first", cgroup=None, prepare=None, argv=("x",), env=None
):
    """Talks to the helper without headroom, as any user can. Returns its outcome and the descriptors that it gave."""
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    if message:
        ours.send(message)
    if (pid := os.fork()) == 0:
        try:
            os.dup2(os.dup(theirs.fileno()), 3)
            os.closerange(4, 100)
            os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
            become(name, cgroup)()
            if prepare:
                prepare()
            words = (ctypes.c_char_p * (len(argv) + 1))(*(word.encode() for word in argv))
            os.environ.update(env or {})
            ctypes.CDLL(None).execv(HELPER.encode(), words)
        finally:
            os._exit(99)
    theirs.close()
    os.waitpid(pid, 0)
    reply, fds = b"", []
    with ours, contextlib.suppress(ConnectionResetError):
        reply, fds, _, _ = socket.recv_fds(ours, 64, 16)
    return struct.unpack("IIiI", reply)[1] if reply else None, fds


def close_all(fds):
    for fd in fds:
        os.close(fd)


PORTRAIT = """env | sort; ls /proc/self/fd; cat /proc/self/limits /proc/self/personality; cat <&3; pwd
grep -E '^(Sig(Blk|Ign)|Umask|Cpus_allowed|NoNewPrivs|Uid|Gid|Groups|Cap...):' /proc/self/status"""


def test_a_job_has_no_trace_of_privilege_and_all_else_intact(first):
    odd = [
        "sh",
        "-c",
        'ulimit -s 20000; umask 0; trap "" HUP; exec 3</etc/hostname 4<&3 <&-; exec taskset 1 setarch -R "$@"',
        "sh",
    ]
    env = {"LD_LIBRARY_PATH": "/x", "TMPDIR": "/y", "LOCPATH": "/z", "ODD": "a\nb"}
    bare = subprocess.run(
        [*odd, "sh", "-c", PORTRAIT],
        env=first.env | env,
        cwd=first.folder,
        capture_output=True,
        text=True,
        preexec_fn=become("first"),
    )
    result = first.run("-c", PORTRAIT, prefix=odd, env=env)
    assert result.record["placement"] == ("helper-v2" if V2 else "helper-v1") and result.stdout == bare.stdout
    assert "LD_LIBRARY_PATH=/x" in bare.stdout and "Uid:\t2001\t2001\t2001\t2001" in bare.stdout
    assert stat.S_IMODE((MEMORY / "headroom/user-2001").stat().st_mode) == 0o755 and job_cgroups() == []
    assert all(stat.S_IMODE(path.stat().st_mode) & 0o077 == 0 for path in first.history.rglob("*"))


def test_limits_adapt_and_no_root_process_stays(first):
    process, job = first.start_paused("hog -k huge 120 600 & read go; kill $!", "--memory", "32M")
    folder = cgroup_of(job)
    assert folder == MEMORY / "headroom/user-2001/job-0/run"
    for pid in process.pid, job, watchdog_of(process):
        assert "Uid:\t2001\t2001\t2001\t2001\nGid:\t2001\t2001\t2001\t2001" in Path(f"/proc/{pid}/status").read_text()
    print(file=process.stdin, flush=True)
    assert any("memory raised" in line for line in process.stderr)
    wait_for(lambda: ((limit(folder, GRANT) or 0) > 120 * MIB) == kernel_keeps_grants())
    process.communicate("\n")
    assert (json.loads(first("doctor", "--json").stdout)["not_enforced"] == []) == kernel_keeps_grants()


def test_writing_to_every_descriptor_and_killing_the_supervisor_lifts_no_ceiling(first):
    set_up("max_memory = 50M\nmax_cpus = 1\nmax_pids = 30\n")
    process, job = first.start_paused("hog -k huge 200 1; echo $?")
    watchdog = wait_for(lambda: watchdog_of(process))
    process.send_signal(signal.SIGSTOP)
    held = {path: Path(os.readlink(path)) for path in Path(f"/proc/{process.pid}/fd").iterdir()}
    writable = [file for path, file in held.items() if ROOT in file.parents and path.lstat().st_mode & stat.S_IWUSR]
    assert {file.parent.name for file in writable} == {"run"} and not re.search(
        "procs|tasks|threads|subtree", str(writable)
    )
    for file in writable * 2:
        for text in "99999999999", "-1", "max":
            with contextlib.suppress(OSError):
                file.write_text(text)
    assert limit(cgroup_of(job)) is None
    os.kill(watchdog, signal.SIGKILL)
    process.kill()
    folder = cgroup_of(job)
    assert (
        limit(folder.parent),
        limit(cgroup_of(job, CPU).parent, QUOTA),
        limit(cgroup_of(job, PIDS).parent, "pids.max"),
    ) == (50 * MIB, 100000, 30)
    print(file=process.stdin, flush=True)
    assert process.stdout.readline() == "137\n"
    await_empty(folder)
    first("run", "true")
    assert job_cgroups() == []


def test_a_job_cannot_rearrange_the_tree_nor_another_user_touch_it(first, second):
    process, job = first.start_paused("true", "--cpus", "0.5", "--max-cpus", "1")
    folder = cgroup_of(job)
    tree = [path for top in {MEMORY, CPU, FREEZER, PIDS} for path in (top / "headroom").rglob("*")]
    assert all(path.stat().st_uid == 0 == path.stat().st_gid for path in tree)
    assert {path.name for path in tree if path.stat().st_mode & 0o022} <= {"cgroup.event_control"}
    assert (cgroup_of(job, FREEZER) / FREEZE).stat().st_mode & 0o077 == 0
    attempts = f"cd {folder}; mkdir x || echo 0 >cgroup.procs || echo 1 >{LIMIT} || echo 0 >{MEMORY}/cgroup.procs"
    assert first("run", "-c", attempts, status=2).stderr.count("Permission denied") == 4
    assert second("run", "-c", attempts, status=2).stderr.count("Permission denied") == 4
    assert (
        call_helper(struct.pack("II", MAGIC, TIDY), "second")[0]
        == call_helper(struct.pack("II", MAGIC, TIDY))[0]
        == DONE
    )
    assert limit(cgroup_of(job, CPU), QUOTA) and cgroup_of(job) == folder
    process.communicate("\n")


def test_a_caller_cannot_leave_an_unlisted_cgroup(first):
    service = make_cgroup("system.slice/batch.service", 60 * MIB)
    assert call_helper(cgroup=service) == (CGROUP_REFUSED, [])
    result = first.run("--max-memory", "50M", "cat", "/proc/self/cgroup", preexec_fn=become("first", service))
    assert ":/system.slice/batch.service\n" in result.stdout and "helper_cgroups" in result.stderr


def test_a_cgroup_namespace_does_not_pass_for_the_root():
    service = make_cgroup("system.slice/hidden.service")

    def hide():
        assert ctypes.CDLL(None).unshare(0x02000000) == 0
        os.setresuid(2001, 2001, 2001)

    assert call_helper(name=None, cgroup=service, prepare=hide)[0] == CGROUP_REFUSED


def test_a_listed_parents_limit_follows_the_jobs_together(first):
    make_cgroup("user.slice/user-2001.slice", 70 * MIB)
    session = make_cgroup("user.slice/user-2001.slice/session-1.scope")
    process, job = first.start_paused("hog 200 1", "--max-memory", "1G", preexec_fn=become("first", session))
    folder = cgroup_of(job)
    assert limit(folder.parent) == limit(folder.parent.parent) == 70 * MIB if V2 else session in folder.parents
    process.communicate("\n")
    assert process.returncode == 137
    if V2:
        (session / "memory.max").write_text("max")
        (MEMORY / "cgroup.subtree_control").write_text("+cpuset")
        (MEMORY / "user.slice/cpuset.cpus").write_text("0")
        assert call_helper(cgroup=session)[0] == NOT_COPIED
        (MEMORY / "user.slice/cpuset.cpus").write_text("\n")


def test_cgroups_cannot_be_made_without_bound(first):
    set_up("user_max_jobs = 3\n")
    answers = [call_helper() for _ in range(5)]
    assert [outcome for outcome, _ in answers] == [DONE] * 3 + [TOO_MANY] * 2
    assert "user_max_jobs" in first("run", "--max-memory", "1G", "true").stderr
    close_all(fd for _, fds in answers for fd in fds)
    for _ in range(5):
        close_all(call_helper()[1])
    assert len(list((MEMORY / "headroom/user-2001").glob("job-*"))) == 1


def test_the_helper_takes_nothing_from_its_caller_but_one_message():
    for message in b"", b"x", struct.pack("II", MAGIC, 7), struct.pack("II", 1, CREATE), b"/../" * 500:
        assert call_helper(message) == (BAD_REQUEST, [])
    assert subprocess.run([HELPER, "--help"], preexec_fn=become("first"), capture_output=True).stdout == b""

    def hostile():
        os.closerange(0, 3)
        os.umask(0)
        os.chdir("/proc")
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    for how in (
        dict(argv=()),
        dict(argv=("sudoedit", "-s", "\\")),
        dict(prepare=hostile, env={"CGROUP_LOGLEVEL": "DEBUG", "LD_PRELOAD": "/x"}),
    ):
        outcome, fds = call_helper(**how)
        assert outcome == DONE and len({Path(os.readlink(f"/proc/self/fd/{fd}")).parent.name for fd in fds}) == 1
        assert not any(path.stat().st_mode & 0o022 for path in map(Path, job_cgroups()))
        close_all(fds)
    for count in range(4, 24, 3):
        outcome, fds = call_helper(prepare=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (count, count)))
        assert outcome == DONE or fds == []
        close_all(fds)


def test_the_helper_trusts_only_a_table_that_root_alone_can_change():
    good = TABLE.read_bytes()
    spoilers = [
        lambda: TABLE.chmod(0o666),
        lambda: os.chown(TABLE, 2001, 0),
        lambda: TABLE.parent.chmod(0o777),
        lambda: TABLE.write_bytes(good[:-5]),
        lambda: TABLE.write_bytes(good + b"\xff" * 280),
        lambda: (TABLE.rename("/etc/table"), TABLE.symlink_to("/etc/table")),
    ]
    for spoil in spoilers:
        spoil()
        assert call_helper() == (NO_TABLE, [])
        TABLE.unlink()
        TABLE.write_bytes(good)
        TABLE.parent.chmod(0o755)
    TABLE.write_bytes(good.replace(b"/sys/fs/cgroup", b"/var/lib//////"))
    assert call_helper() == (NO_TREE, [])
    TABLE.write_bytes(good)


def test_sections_bind_by_group_and_user_and_per_user_ceilings_hold(first, second):
    set_up(
        "max_memory = 200M\nuser_max_memory = 70M\n[group lab]\nmax_memory = 60M\n[user second]\nhelper = no\n"
        "user_max_pids = 50\n[name big]\nmax_memory = 1G\n"
    )
    assert limit(PIDS / "headroom/user-2002", "pids.max") == 50
    assert "does not let this user" in second("doctor").stdout
    first.learn(
        [
            {
                "id": "forged",
                "name": "big",
                "start": time.time(),
                "runtime": 1,
                "status": "completed",
                "peak_memory": 2**30,
            }
        ]
    )
    assert (
        "60 MiB of the site's policy" in first("run", "--name", "big", "hog", "-k", "huge", 100, 1, status=137).stderr
    )
    pair = [first.start("run", "hog", "-k", "huge", 45, 4) for _ in range(2)]
    assert 137 in [process.wait() for process in pair]


def test_a_broken_policy_never_widens_a_limit(first):
    set_up("max_memory = 50M\n")
    write_policy("max_memory = 500MM\n[user first]\nmax_memory = 1G\n")
    assert "policy.conf:1" in root("setup", status=1).stderr and "policy.conf:1" in root("sweep", status=1).stderr
    for mode in "auto", "process":
        assert "50 MiB" in first("run", "--mode", mode, "hog", "-k", "huge", 100, 5, status=137).stderr
    root("setup", "--undo")
    assert "policy is broken" in first("run", "true", status=125).stderr
    write_policy("max_memory = 1G\n")
    POLICY.chmod(0o666)
    assert "writable by no one else" in first("run", "true", status=125).stderr


def test_the_sweep_ends_an_overdue_job_with_no_supervisor_and_takes_in_a_changed_policy(first):
    process, job = first.start_paused("true")
    os.kill(wait_for(lambda: watchdog_of(process)), signal.SIGKILL)
    process.kill()
    root("sweep")
    assert is_alive(job) and (cgroup_of(job, FREEZER) / FREEZE).read_text().strip() == THAWED
    assert "still running" in root("setup", "--undo", status=1).stderr
    before = TABLE.read_bytes()
    write_policy("max_time = 1s\nmax_memory = 1G\n")
    time.sleep(2)
    with Syslog() as syslog:
        assert "jobs ended: 1" in root("sweep").stdout
        assert "kill uid=2001" in syslog.lines()[0]
    assert not is_alive(job) and job_cgroups() == [] and TABLE.read_bytes() != before


def test_changes_and_kills_reach_syslog_as_text_and_notify_runs_as_the_user(first):
    set_up("max_memory = 80M\nnotify = echo $(id -u) $HEADROOM_EVENT >>told\n")
    job = "hog -k huge 30 600 & until grep -q raised log; do sleep 0.1; done; hog -k huge 200 1"
    with Syslog() as syslog:
        record = first.run("--name", "a\n<1>forged\x1b", "--memory", "10M", "--max-time", "60s", "--log", "log",
                           "-c", job, status=137).record
        lines = syslog.lines()
    assert len(lines) == len(events(record, "raise") + events(record, "lower") + events(record, "oom")) > 1
    assert " oom uid=2001 " in lines[-1] and not re.search("[\n\x1b]", "".join(lines))
    wait_for(lambda: (first.folder / "told").exists() and "2001 oom" in (first.folder / "told").read_text())


def test_without_privilege_headroom_falls_back_and_says_why(first):
    nosuid = f"mount --bind {HELPER} {HELPER} && mount -o remount,bind,nosuid {HELPER}"
    as_first = ["setpriv", "--reuid=2001", "--regid=2001", "--clear-groups"]
    for why, prefix in (
        ("no_new_privs", [*as_first, "--no-new-privs"]),
        ("nosuid", ["unshare", "--mount", "sh", "-c", nosuid + ' && exec "$@"', "sh", *as_first]),
    ):
        result = first.run("--max-memory", "1G", "true", prefix=prefix, preexec_fn=None)
        assert result.record["mode"] == "process" and why in result.stderr
    root("setup", "--undo")
    assert not (MEMORY / "headroom").exists() and not TABLE.exists()
    assert json.loads(first("doctor", "--json").stdout)["fix"] == "ask an administrator to run: headroom setup"


def test_a_helper_of_another_version_is_named(first):
    helper, ours = Path(HELPER), Path(HELPER).read_bytes()
    helper.write_bytes(ours.replace(struct.pack("I", MAGIC), struct.pack("I", MAGIC + 1)))
    try:
        result = first.run("--max-memory", "1G", "true")
    finally:
        helper.write_bytes(ours)
    assert result.record["mode"] == "process" and "another version" in result.stderr


def probe(runner, *options):
    return dict(line.split() for line in runner("run", *options, "probe").stdout.splitlines())


def test_each_seccomp_profile_blocks_what_it_says(headroom, first):
    free, contained, offline = (probe(headroom, "--seccomp", name) for name in ("none", "contain", "offline"))
    assert "EPERM" not in free.values() and "ENOSYS" not in free.values()
    network = {"inet", "inet6", "i386_inet", "i386_socketcall"}
    allowed = {"unix", "getpriority", "i386_getpid"}
    for name in free:
        blocked = "ENOSYS" if name in ("clone3", "io_uring") else "EPERM"
        assert contained[name] == (free[name] if name in allowed | network else blocked), name
        assert offline[name] == (free[name] if name in allowed else blocked), name
    set_up("seccomp = site\nseccomp_deny = getpriority, unshare\n")
    by_policy = probe(first, "--seccomp", "none")
    assert [by_policy[name] for name in ("getpriority", "unshare", "i386_unshare", "inet")] == ["EPERM"] * 3 + ["OK"]


def test_ordinary_jobs_run_under_every_profile_at_once(first):
    set_up("seccomp = offline site\nseccomp_deny = kcmp\n")
    (first.folder / "Makefile").write_text(
        "all: a b\na:\n\t@hog -k threads 8 0\nb:\n\t@python3 -Ic 'import os, threading; "
        'threading.Thread(target=os.system, args=["echo ran"]).start()\'\n'
    )
    assert first("run", "make", "-j2").stdout == "ran\n"


def test_another_user_can_neither_forge_nor_block_a_share_of_the_pool(first, second):
    set_up("pool_memory = 300M\n")
    for runner in first, second:
        del runner.env["HEADROOM_POOL"]
    liar, _ = second.start_paused("true", "--memory", "290M")
    wait_for(lambda: [path for path in Path("/run/headroom/pool").rglob("*") if path.is_file()])
    liar.send_signal(signal.SIGSTOP)
    record = first.run("--memory", "20M", "hog", "-k", "huge", 150, 1).record
    assert not events(record, "pause")
    liar.send_signal(signal.SIGCONT)
    liar.communicate("\n")
