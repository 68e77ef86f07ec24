"""What the command-line and guest tests share: the built programs, and a way to run them."""
import json
import os
import re
import subprocess
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("HEADROOM_BUILD", ROOT / "build")).resolve()
HEADROOM = str(BUILD / "headroom")
HOG = str(BUILD / "tests/hog")
MIB, GIB = 2**20, 2**30
SITE_UID = 469
SITE_ACCOUNT = f"headroom:x:{SITE_UID}:{SITE_UID}::/nonexistent:/usr/sbin/nologin\n"


def program(name):
    """One of tests/programs, as built."""
    return str(BUILD / "tests" / name)


def wait_for(condition, seconds=60):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)
    return value


def events(record, kind, resource=None):
    return [e for e in record["events"] if e["kind"] == kind and resource in (None, e.get("resource"))]


def state_of(pid):
    """A process's state letter, or None if it is gone."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
    except (FileNotFoundError, ProcessLookupError):
        return None


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[1])


def is_alive(pid):
    return state_of(pid) not in (None, "Z")


def watchdog_of(process):
    """The pid of a supervisor's watchdog, once it has one."""
    for child in Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split():
        if Path(f"/proc/{child}/comm").read_text() == "hr-guardian\n":
            return int(child)
    return None


def advised_bytes(stderr):
    number, unit = re.search(r"Next time: --(?:mem=|(?:max-)?memory )(\d+)([MG])", stderr).groups()
    return int(number) * {"M": MIB, "G": GIB}[unit]


class Headroom:
    """Runs headroom in a scratch folder, with a history and a configuration of its own."""

    def __init__(self, folder, binary=HEADROOM, **popen):
        self.folder, self.binary, self.popen, self.started = folder, binary, popen, []
        self.prefix = ()
        self.history = folder / "history"
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder),
            "LANG": "C.UTF-8",
            "TZ": "UTC",
            "HEADROOM_HISTORY": str(self.history),
            "HEADROOM_POOL": str(folder / "pool"),
            **({} if "HEADROOM_GUEST" in os.environ else {"SLURM_CONF": "/dev/null"}),  # no real cluster is asked
            "ASAN_OPTIONS": "exitcode=86",
            "UBSAN_OPTIONS": "halt_on_error=1:exitcode=86:print_stacktrace=1",
        }

    def start(self, *args, env=None, prefix=(), **popen):
        """Starts `headroom ARGS`. Whatever is still running when the test ends is ended."""
        defaults = dict(
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            errors="surrogateescape",
            cwd=self.folder,
            env=self.env | (env or {}),
        )
        process = subprocess.Popen(
            [*self.prefix, *prefix, self.binary, *map(str, args)], **defaults | self.popen | popen
        )
        self.started.append(process)
        return process

    def start_paused(self, line, *options, **popen):
        """Starts a job that waits for a line on stdin before it runs `line`. Returns the process and the job's pid."""
        process = self.start("run", *options, "-c", f"echo $$; read go; {line}", stdin=subprocess.PIPE, **popen)
        return process, int(process.stdout.readline())

    def __call__(self, *args, status=0, input=None, timeout=180, **popen):
        """Runs `headroom ARGS` to its end and checks its status, unless that is given as None."""
        process = self.start(*args, **({} if input is None else {"stdin": subprocess.PIPE}) | popen)
        stdout, stderr = process.communicate(input, timeout)
        assert "Sanitizer" not in (stderr or "") and "runtime error" not in (stderr or ""), stderr
        assert status in (None, process.returncode), f"status {process.returncode}: {stderr}"
        return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)

    def run(self, *args, **keywords):
        """Runs `headroom run ARGS`. The result's `record` is what --json wrote."""
        path = self.folder / "record.json"
        result = self("run", "--json", path, *args, **keywords)
        result.record = json.loads(path.read_text())
        return result

    def run_until_forecast(self, *options, **keywords):
        """Runs a job that lasts until it has been told of similar runs, however long the look-up takes."""
        line = "for _ in $(seq 600); do grep -q 'similar run' told && exec sleep 1; sleep 0.1; done"
        return self.run("--mode", "process", "--log", "told", *options, "--", "sh", "-c", line, **keywords)

    def export(self):
        return [json.loads(line) for line in self("export").stdout.splitlines()]

    def learn(self, jobs):
        """Puts jobs in the trace format into the history."""
        path = self.folder / "learn.jsonl"
        path.write_text("".join(json.dumps(job) + "\n" for job in jobs))
        self("import", path)

    def set_site_account(self, exists):
        """From now on headroom sees this machine's accounts with or without `headroom`, in mounts of its own."""
        accounts = re.sub("(?m)^headroom:.*\n", "", Path("/etc/passwd").read_text())
        (self.folder / "passwd").write_text(accounts + (SITE_ACCOUNT if exists else ""))
        line = 'mount --bind "$0" /etc/passwd && exec "$@"'
        self.prefix = "unshare", "--mount", "sh", "-c", line, self.folder / "passwd"

    def end_started(self):
        for process in self.started:
            if process.poll() is None:
                process.terminate()
                try:
                    process.wait(20)
                except subprocess.TimeoutExpired:
                    process.kill()
