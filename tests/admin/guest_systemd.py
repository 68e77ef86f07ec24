"""The Debian package with systemd as init: rootless scopes first, then the site's unit. The order matters."""
import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest

from cgroups import GRANT, ROOT, cgroup_of, job_cgroups, limit
from harness import BUILD, MIB, events, is_alive, parent_of, wait_for
from sites import DPKG, add_users, list_packages_for_dpkg, runner_for, write_policy

SITE = ROOT / "system.slice/headroom.scope/headroom"


def sh(line):
    return subprocess.run(line, shell=True, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


@pytest.fixture(scope="module", autouse=True)
def machine():
    add_users()
    Path("/etc/pam.d/runuser").write_text("auth sufficient pam_rootok.so\nsession required pam_systemd.so\n")
    list_packages_for_dpkg()
    sh(f"{DPKG} --unpack {BUILD}/packages/headroom_*.deb {BUILD}/packages/headroom-helper_*.deb 2>/dev/null")


@pytest.fixture
def first(request):
    runner = runner_for("first", request.node.name, "/usr/bin/headroom")
    runner.prefix = ["runuser", "--user", "first", "--"]
    yield runner
    runner.end_started()


def test_only_the_helper_s_package_has_a_setuid_file():
    for package, expected in ("headroom", []), ("headroom-helper", ["./usr/libexec/headroom/headroom-helper"]):
        listing = [line.split() for line in sh(f"dpkg-deb --contents {BUILD}/packages/{package}_*.deb").splitlines()]
        assert [words[-1] for words in listing if "s" in words[0]] == expected


def test_with_no_site_a_login_session_gets_a_scope_from_the_user_manager(first):
    process, job = first.start_paused("hog -k huge 120 0.5", "--memory", "32M", "--max-memory", "500M")
    folder = cgroup_of(job)
    assert "user@2001.service" in str(folder) and folder.parent.name == f"headroom-job-{job}.scope"
    assert cgroup_of(parent_of(job)).name.startswith("session-")
    assert limit(folder) == 500 * MIB and limit(folder, GRANT) <= 64 * MIB
    assert "memory raised" in process.communicate("\n")[1]
    record = first.run("--max-memory", "50M", "hog", "-k", "huge", 200, 1, status=137).record
    assert (record["placement"], record["status"]) == ("systemd-scope", "oom")
    wait_for(lambda: job_cgroups() == [])


def test_a_service_is_left_by_neither_a_scope_nor_the_helper(first):
    first.prefix = ["setpriv", "--reuid=2001", "--regid=2001", "--clear-groups"]
    assert first("run", "cat", "/proc/self/cgroup").stdout == "0::/system.slice/command.service\n"


def test_configuring_the_package_starts_the_sites_tree_and_its_timer(first):
    write_policy("max_memory = 300M\n")
    sh(f"{DPKG} --configure headroom headroom-helper 2>/dev/null")
    assert sh("systemctl is-active headroom.service headroom.scope headroom-sweep.timer").split() == ["active"] * 3
    assert sh("systemctl show --value --property=Delegate headroom.scope") == "yes"
    assert json.loads(first("doctor", "--json").stdout)["placement"] == "helper-v2"
    process, job = first.start_paused("hog -k huge 120 0.5", "--memory", "32M")
    sh("systemctl daemon-reload && systemctl restart headroom.service")
    assert cgroup_of(job) == SITE / "user-2001/job-0/run" and limit(cgroup_of(job).parent) == 300 * MIB
    process.communicate("\n")
    assert events(first.export()[0], "raise")


def test_the_sweep_unit_ends_an_overdue_job_and_undo_removes_the_scope(first):
    process, job = first.start_paused("true")
    os.kill(parent_of(job), signal.SIGKILL)
    process.wait()
    assert is_alive(job)
    write_policy("max_time = 1s\n")
    time.sleep(2)
    sh("systemctl start headroom-sweep.service")
    assert not is_alive(job)
    sh("headroom setup --undo")
    wait_for(lambda: not SITE.parent.exists())


def test_the_import_unit_goes_back_to_before_its_last_success():
    assert sh("systemctl is-enabled headroom-import.timer || true") == "disabled"
    write_policy("site_history = /var/lib/site\n")
    sacct = Path("/usr/local/bin/sacct")
    sacct.write_text("""#!/bin/sh
echo "$@" >>/run/asked
case $* in *Start,End) echo '2024-01-02T03:04:05|2024-03-01T00:00:00' ;;
*) printf 'JobID|JobName|User|State|Start|Elapsed\\n7|long|first|COMPLETED|2024-01-02T03:04:05|01:00\\n' ;; esac""")
    sacct.chmod(0o755)
    sh("mkdir -p /var/lib/headroom-import && date -d '2024-02-10 UTC' +%s >/var/lib/headroom-import/last")
    sh("systemctl start headroom-import.service")
    assert re.findall(r"--starttime (\S+)", sh("cat /run/asked")) == ["2024-02-09T00:00:00", "2024-01-02T03:04:05"]
    assert json.loads(sh("headroom export --site /var/lib/site"))["name"] == "long"
    assert float(sh("cat /var/lib/headroom-import/last")) > time.time() - 600
