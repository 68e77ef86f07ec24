"""A site history on the kernel's NFS server with root_squash. The hooks are OpenPBS's, called by a stand-in."""
import json
import os
import subprocess
from pathlib import Path

import pytest

from guest.slurm_support import User, ask, install_programs
from harness import ROOT, SITE_UID, wait_for

EXPORT, POLICY = Path("/mnt/disk/export"), Path("/etc/headroom/policy.conf")
SACCT = "JobID|JobName|User|State|Start|Elapsed|NCPUS|MaxRSS\n"
SERVER = f"""for module in $HEADROOM_NFS_MODULES/*; do insmod $module || :; done  # some are loaded already
echo '127.0.0.1 localhost guest' >/etc/hosts
mkdir {EXPORT}
mount -t nfsd nfsd /proc/fs/nfsd
mount -t tmpfs none /var/lib/nfs
touch /var/lib/nfs/etab
echo 10 | tee /proc/fs/nfsd/nfsv4leasetime /proc/fs/nfsd/nfsv4gracetime /proc/sys/fs/nfs/nlm_grace_period
mkdir /run/rpcbind
rpcbind
exportfs -i -o rw,async,root_squash,no_subtree_check,fsid=0 127.0.0.1:{EXPORT}
rpc.mountd
rpc.nfsd 2"""


@pytest.fixture(scope="module")
def users():
    install_programs()
    subprocess.run(["sh", "-ec", SERVER], check=True)
    POLICY.parent.mkdir(exist_ok=True)
    yield [User(name) for name in ("nfs-ann", "nfs-bob", "nfs-reader")]
    POLICY.unlink()


@pytest.mark.parametrize("version, source", [("3", EXPORT), ("4.2", "/")])
def test_import_hooks_and_forget_keep_users_apart(users, version, source):
    ann, bob, reader = users
    mount, name = Path(f"/mnt/nfs{version}"), f"site{version}"
    site = mount / name
    mount.mkdir()
    ask("mount", "-t", "nfs", "-o", f"vers={version},nolock,noac", f"127.0.0.1:{source}", mount)
    with pytest.raises(PermissionError):
        site.mkdir()
    ask("install", "-d", "-o", "headroom", "-g", "headroom", EXPORT / name)
    POLICY.write_text(f"site_history = {site}\nsite_readers = {reader.name}\n")

    def names(who):
        return sorted(json.loads(line)["name"] for line in who("headroom", "export", "--site", site).splitlines())

    log = SACCT + "".join(f"{user.uid}|{job}|{user.name}|COMPLETED|2024-01-02T03:04:05|00:01:00|1|9M\n"
                          for user, job in ((ann, "secret"), (bob, "align")))
    subprocess.run(["headroom", "import", "--site", site, "-"], input=log, text=True, check=True)
    job_id = f"{version[0]}.server"
    ask(ROOT / "contrib/openpbs/prologue", job_id, ann.name, ann.name)
    job = ann.start("sh", "-c", "read line", start_new_session=True,
                    env=ann.env | {"PBS_JOBID": job_id, "PBS_JOBNAME": "hooked"})
    wait_for(lambda: job_id in ask("headroom", "top", "--site", site, "--once"))
    job.communicate("\n")
    ask(ROOT / "contrib/openpbs/epilogue", job_id, ann.name, ann.name, "hooked", str(job.pid), "", "", "q", "null", "0")
    wait_for(lambda: names(ann) == ["hooked", "secret"])

    assert names(bob) == ["align"] and names(reader) == names(ask) == ["align", "hooked", "secret"]
    search = "grep", "-rls", "secret", site, site / "users" / ann.name
    assert ann(*search, status=None) and not bob(*search, status=None)
    assert "has a safe owner and mode" in ask("headroom", "doctor")
    assert ask("headroom", "forget", "--site", site, "--user", ann.name) == "forgot 2 runs\n"
    assert names(reader) == ["align"] and os.stat(site / "users").st_uid == SITE_UID
