"""The RPMs that tests/run-heavy builds, installed in the guest with their scriptlets."""
import json
import os
from pathlib import Path

from guest.slurm_support import User, ask
from harness import BUILD


def test_the_rpms_install_work_and_go():
    assert "HEADROOM_GUEST" in os.environ, "this changes the machine: use tests/run-heavy"
    user, rpm = User("rpm-user"), ("rpm", "--dbpath=/run/rpm", "--nodeps")

    def placement():
        return json.loads(user("/usr/bin/headroom", "doctor", "--json"))["placement"]
    ask(*rpm, "--install", *BUILD.glob("packages/*/headroom-[0-9]*.rpm"))
    assert "helper" not in placement() and ask("id", "-u", "headroom").strip() == "469"
    ask(*rpm, "--install", *BUILD.glob("packages/*/headroom-helper-*.rpm"))
    ask("/usr/bin/headroom", "setup")
    assert placement() == "helper-v2"
    ask(*rpm, "--erase", "headroom-helper", "headroom")
    for path in "/sys/fs/cgroup/headroom", "/usr/libexec/headroom", "/usr/bin/headroom", "/var/lib/headroom":
        assert not Path(path).exists()
