"""A real install in the guest, with two ordinary users."""
import os
import pwd
import shutil
import socket
import subprocess
from pathlib import Path

from harness import BUILD, HOG, Headroom, program

PROGRAM, HELPER = "/usr/local/bin/headroom", "/usr/local/libexec/headroom/headroom-helper"
POLICY, TABLE = Path("/etc/headroom/policy.conf"), Path("/var/lib/headroom/ceilings")
USERS, GROUP = {"first": 2001, "second": 2002}, 2100
DPKG = "dpkg --admindir=/run/dpkg --no-triggers --force-unsafe-io"


def add_users():
    if "first" in (entry.pw_name for entry in pwd.getpwall()):
        return
    with open("/etc/passwd", "a") as users, open("/etc/shadow", "a") as shadow, open("/etc/group", "a") as groups:
        for name, uid in USERS.items():
            users.write(f"{name}:x:{uid}:{uid}::/mnt/disk/{name}:/bin/sh\n")
            shadow.write(f"{name}:*:20000::::::\n")
            groups.write(f"{name}:x:{uid}:\n")
            os.mkdir(f"/mnt/disk/{name}")
            os.chown(f"/mnt/disk/{name}", uid, uid)
        groups.write(f"lab:x:{GROUP}:first\n")
    for path in HOG, program("probe"), program("bomb"):
        shutil.copy(path, "/usr/local/bin")


def install():
    add_users()
    if not os.path.exists(PROGRAM):
        subprocess.run(["meson", "install", "-C", BUILD, "--no-rebuild", "--quiet"], check=True)


def write_policy(text):
    POLICY.parent.mkdir(exist_ok=True)
    POLICY.write_text(text)


def runner_for(name, test_name, binary=PROGRAM, **popen):
    folder = Path(f"/mnt/disk/{name}/{test_name}")
    folder.mkdir()
    os.chown(folder, USERS[name], USERS[name])
    return Headroom(folder, binary, **popen)


def become(name, cgroup=None):
    """For preexec_fn: enters a cgroup as root, then becomes the user, if one is named."""
    def act():
        if cgroup:
            (cgroup / "cgroup.procs").write_text("0")
        if name:
            os.setgroups([GROUP] if name == "first" else [])
            os.setgid(USERS[name])
            os.setuid(USERS[name])
    return act


class Syslog:
    """Stands at /dev/log."""

    def __enter__(self):
        self.socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
        self.socket.bind("/dev/log")
        os.chmod("/dev/log", 0o666)
        return self

    def __exit__(self, *failure):
        self.socket.close()
        os.unlink("/dev/log")

    def lines(self):
        lines = []
        try:
            while True:
                lines.append(self.socket.recv(4096).decode())
        except BlockingIOError:
            return lines


def list_packages_for_dpkg():
    """dpkg would take minutes to read every installed package's list of files, so DPKG gets only their versions."""
    subprocess.run("mkdir -p /run/dpkg/info /run/dpkg/updates && cp /var/lib/dpkg/info/format /run/dpkg/info && "
                   r"grep -E '^(Package|Status|Architecture|Multi-Arch|Version|Provides):|^$' "
                   "/var/lib/dpkg/status >/run/dpkg/status", shell=True, check=True)
