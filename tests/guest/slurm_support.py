"""A real Slurm inside the guest, and ordinary users to submit jobs to it.

Import the fixture with `from guest.slurm_support import slurm  # noqa: F401`. Jobs in the partition `main`
meet no hook; those in `hooked` and `rescued` go through contrib/slurm.
"""
import functools
import json
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from harness import BUILD, HEADROOM, HOG, ROOT, SITE_ACCOUNT, SITE_UID

BIN = Path("/usr/local/bin")
HOOKS = {"Prolog": "prolog", "TaskProlog": "task-prolog", "Epilog": "epilog"}


def install_programs():
    """An ordinary user may not be able to enter the checkout. This also makes the account, as the packages do."""
    if "\nheadroom:" not in Path("/etc/passwd").read_text():
        for name, line in ("passwd", SITE_ACCOUNT), ("group", f"headroom:x:{SITE_UID}:\n"):
            with open(f"/etc/{name}", "a") as file:
                file.write(line)
    for program in HEADROOM, BUILD / "headroom-hook", HOG:
        if not (BIN / Path(program).name).exists():
            shutil.copy(program, BIN)


class User:
    """A new account, with a home and so a history of its own."""

    def __init__(self, name):
        accounts = Path("/etc/passwd").read_text()
        self.name, self.uid, self.home = name, 3000 + accounts.count("\n"), Path("/home") / name
        # These are only added to, since Slurm may be looking up another job's user at this moment.
        with open("/etc/passwd", "a") as users, open("/etc/group", "a") as groups:
            users.write(f"{name}:x:{self.uid}:{self.uid}::{self.home}:/bin/sh\n")
            groups.write(f"{name}:x:{self.uid}:\n")
        self.home.mkdir(0o700, parents=True)
        os.chown(self.home, self.uid, self.uid)
        self.env = {"PATH": f"{BIN}:/usr/bin:/bin", "HOME": str(self.home), "USER": name, "LOGNAME": name}

    def start(self, *args, **popen):
        defaults = dict(user=self.uid, group=self.uid, extra_groups=[], cwd=self.home, env=self.env, text=True,
                        stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        return subprocess.Popen(list(map(str, args)), **defaults | popen)

    def __call__(self, *args, input="", status=0):
        """Runs a command as this user, and returns its stdout."""
        process = self.start(*args)
        stdout, stderr = process.communicate(input, 300)
        assert status in (None, process.returncode), f"status {process.returncode}: {stderr}"
        return stdout

    def submit(self, script, *options):
        """Submits a shell script to Slurm, and returns the job's id."""
        return self("sbatch", "--parsable", *options, input=f"#!/bin/sh\n{script}\n").strip()

    def output(self, job):
        path = self.home / f"slurm-{job}.out"
        return path.read_text() if path.exists() else ""

    def records(self):
        return [json.loads(line) for line in self("headroom", "export").splitlines()]


def ask(*args):
    return subprocess.run(args, check=True, stdout=subprocess.PIPE, text=True).stdout


def hooks_are_running():
    return subprocess.run(["pgrep", "-x", "headroom-hook"], stdout=subprocess.DEVNULL).returncode == 0


class Slurm:
    user = User

    def states(self):
        """Every job's state, by its id; a task of an array goes by ID_TASK."""
        return dict(line.split() for line in ask("squeue", "-h", "-r", "-t", "all", "-o", "%i %T").splitlines())

    def wait(self, *jobs, seconds=400):
        """Waits until the jobs have ended, and returns their states."""
        deadline = time.monotonic() + seconds
        while True:
            states = self.states()
            if not {states.get(job, "PENDING") for job in jobs} & {"PENDING", "RUNNING", "COMPLETING"}:
                return [states[job] for job in jobs]
            assert time.monotonic() < deadline, states
            time.sleep(3)

    def node_state(self):
        return ask("sinfo", "-h", "-p", "main", "-o", "%t").strip()


def write_gate(name):
    """Passes the jobs of every partition but `main` on to one of the hooks in contrib."""
    gate = BIN / f"gate-{name}"
    shutil.copy(ROOT / "contrib/slurm" / name, BIN / f"headroom-{name}")
    gate.write_text(f'#!/bin/sh\n[ "$SLURM_JOB_PARTITION" = main ] || exec {BIN}/headroom-{name}\n')
    gate.chmod(0o755)
    return gate


@functools.cache
def start_slurm(*options):
    """The options are those of tests/guest/slurm."""
    install_programs()
    subprocess.run([ROOT / "tests/guest/slurm", *options,
                    *(f"{key}={write_gate(name)}" for key, name in HOOKS.items()),
                    "PartitionName=hooked Nodes=ALL", "PartitionName=rescued Nodes=ALL"], check=True)
    return Slurm()


@pytest.fixture(scope="session")
def slurm():
    return start_slurm()
