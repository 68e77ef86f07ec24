"""`doctor` on a node of a Slurm site. The node is a scratch folder, mounted in private, and scontrol is a stand-in."""
import json
import shutil

import pytest

from harness import ROOT

# As Slurm 22.05 prints them, with the neighbours whose names begin alike.
SETTINGS = {
    "CliFilterPlugins": "(null)", "SelectTypeParameters": "CR_CORE_MEMORY", "PreemptType": "(null)",
    "Epilog": "/etc/slurm/headroom/epilog", "EpilogMsgTime": "2000 usec",
    "EpilogSlurmctld": "(null)", "JobAcctGatherParams": "(null)", "Prolog": "/etc/slurm/headroom/prolog",
    "PrologEpilogTimeout": "65534", "PrologFlags": "(null)", "SlurmUser": "slurm(64030)", "TaskPlugin": "task/cgroup",
    "TaskPluginParam": "(null type)", "TaskProlog": "/etc/slurm/headroom/task-prolog", "ConstrainRAMSpace": "yes"}
NO_HOOKS = dict.fromkeys(["Prolog", "TaskProlog", "Epilog"], "(null)")
POLICY = "site_history = /etc/site\nrescue_time = 1h\n"
APPLY = "printf '[queue short]\\nresize = apply\\n' >>headroom/policy.conf"
ACCOUNTS = "root:x:0:0::/root:/bin/sh\nheadroom:x:469:469::/:/bin/false\n"


def write(path, text, mode=0o644):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    path.chmod(mode)


@pytest.fixture
def doctor(headroom):
    """Sets a node up as the manual says, in /etc. `doctor(line, Key=value)` first changes it by a shell line there."""
    etc = headroom.folder / "etc"
    for name in "prolog", "task-prolog", "epilog":
        text = (ROOT / "contrib/slurm" / name).read_text().replace("/usr/local/bin:/usr/bin:/bin", "/nowhere:/etc/bin")
        write(etc / "slurm/headroom" / name, text, 0o755)
    for name in "headroom", "headroom-hook", "squeue", "sbatch", "scancel":
        write(etc / "bin" / name, "", 0o755)
    write(etc / "bin/scontrol", '#!/bin/sh\n[ "$*" = "show config" ] && exec /bin/cat /etc/answer\n', 0o755)
    write(etc / "slurm/slurm.conf", "ClusterName=test\n")
    write(etc / "headroom/policy.conf", POLICY)
    write(etc / "passwd", ACCOUNTS)
    (etc / "site/users").mkdir(parents=True)
    for path in etc.rglob(""):
        path.chmod(0o711 if path.name == "users" else 0o755)

    def run(line=":", *options, **settings):
        lines = "".join(f"{key:23} = {value}\n" for key, value in (SETTINGS | settings).items() if value)
        write(etc / "answer", f"Configuration data as of 2026-01-01T00:00:00\n{lines}\nSlurmctld(primary) at a is UP\n")
        script = (f"mount --bind etc /etc && cd /etc && umask 22 && {{ {line}; }} && "
                  '{ ! [ -d /usr/local/libexec ] || mount -t tmpfs none /usr/local/libexec; } && '
                  'PATH=/etc/bin exec "$@"')
        return headroom("doctor", *options, env={"SLURM_CONF": "/etc/slurm/slurm.conf"},
                        prefix=[shutil.which("unshare"), "--map-root-user", "--mount", "sh", "-c", script, "sh"]).stdout
    return run


def test_a_node_that_follows_the_manual_has_no_problem(doctor):
    said = doctor()
    assert said.endswith("\nProblems:     none\n")
    assert "\nSite:         Slurm's Prolog calls headroom, in /etc/slurm/headroom/prolog\n" in said
    for part in "TaskProlog calls", "Epilog calls", "user 469", "in a cgroup", "in /etc/site":
        assert part in said


def test_without_slurm_or_a_site_history_nothing_is_added(doctor):
    bare = "rm -f slurm/slurm.conf headroom/policy.conf bin/sbatch"
    assert list(json.loads(doctor(bare, "--json"))) == ["mode", "placement", "why", "not_enforced", "notes", "fix"]
    said = doctor(bare)
    assert "Site:" not in said and "Problems:" not in said


@pytest.mark.parametrize("line, settings, said", [
    ("rm headroom/policy.conf", NO_HOOKS, "calls no hook of headroom's"),
    ("mkdir prolog.d; cp slurm/headroom/prolog prolog.d/50", {"Prolog": "/etc/prolog.d/*"}, "in /etc/prolog.d/50"),
    (":", {"Prolog": None, "Prolog[0]": "/etc/bin/squeue", "Prolog[1]": SETTINGS["Prolog"]}, "'s Prolog calls"),
    ("echo 'date; /etc/slurm/headroom/epilog || :' >own; chmod +x own", {"Epilog": "/etc/own"}, "headroom/epilog"),
    ("mkdir epilog.d; cp slurm/headroom/epilog epilog.d/a; echo run-parts /etc/epilog.d >own; chmod +x own",
     {"Epilog": "/etc/own"}, "in /etc/epilog.d/a"),
    ("echo ConstrainRAMSpace=yes >slurm/cgroup.conf", {"ConstrainRAMSpace": "no"}, "in a cgroup"),
    ("chmod 751 site/users; mkdir -m 700 site/07", {}, "safe owner and mode"),
    ("rmdir site/users", {}, "safe owner and mode"),
])
def test_other_sound_set_ups_pass(doctor, line, settings, said):
    found = json.loads(doctor(line, "--json", **settings))
    assert found["site_problems"] == [] and said in "\n".join(found["site_checks"])


@pytest.mark.parametrize("line, settings, said", [
    ("rm slurm/headroom/epilog", {}, "Epilog /etc/slurm/headroom/epilog is not on this node: install it"),
    (":", {"Prolog": "/etc/prolog.d/*"}, "is not on this node"),
    (":", {"TaskProlog": "(null)"}, "install contrib/slurm/task-prolog"),
    (":", {"Prolog": SETTINGS["TaskProlog"]}, "Slurm's Prolog does not call headroom"),
    ("sed -i 's/^headroom/# &/' slurm/headroom/epilog", {}, "Slurm's Epilog does not call headroom"),
    ("echo /etc/own-epilog >own-epilog", {"Epilog": "/etc/own-epilog"}, "Slurm's Epilog does not call headroom"),
    ("chmod 644 slurm/headroom/prolog", {}, "chmod 755 /etc/slurm/headroom/prolog"),
    ("chmod 700 slurm/headroom/task-prolog", {}, "users cannot run the TaskProlog"),
    ("chmod g+w slurm/headroom/prolog", {}, "chmod go-w /etc/slurm/headroom/prolog"),
    ("mkdir -m 777 open; cp slurm/headroom/prolog open", {"Prolog": "/etc/open/*"}, "chmod go-w /etc/open'"),
    ("sed -i 's|:/etc/bin||' slurm/headroom/epilog", {}, "epilog finds no headroom in /nowhere"),
    ("sed -i 's|^headroom|/opt/x/&|' slurm/headroom/epilog", {}, "calls /opt/x/headroom, which users cannot run"),
    ("rm bin/squeue", {}, "prolog finds no squeue"),
    ("rm bin/headroom-hook", {}, "without headroom-hook"),
    ("sed -i /headroom/d passwd", {}, "useradd --system"),
    (":", {"PrologFlags": "Alloc,Contain,RunInJob"}, "take RunInJob out"),
    (":", {"TaskPlugin": "task/affinity"}, "add task/cgroup"),
    (":", {"ConstrainRAMSpace": "no"}, "ConstrainRAMSpace=yes"),
    ("rm bin/sbatch", {}, "prolog finds no sbatch"),
    ("rm -r site", {}, "install -d -m 755 /etc/site'"),
    ("mount -t ramfs none site", {}, "has no ACLs"),
    ("sed -i '1i site_readers = gone' headroom/policy.conf", {}, "no such group"),
    ("chmod 775 site", {}, "chmod 755 /etc/site'"),
    ("chmod 755 site/users", {}, "chmod 711 /etc/site/users"),
    ("mkdir site/63", {}, "run 'headroom import --site /etc/site' as root to move them"),
    ("rm answer", {}, "were not checked; try again once 'scontrol show config' works: scontrol failed"),
    ("sed -i '1a exec /bin/sleep 600' bin/scontrol", {}, "scontrol gave no answer"),
])
def test_each_fault_is_named_once_with_its_remedy(doctor, line, settings, said):
    [problem] = json.loads(doctor(line, "--json", **settings))["site_problems"]
    assert said in problem


def test_a_policy_that_needs_the_hooks_says_so(doctor):
    problems = json.loads(doctor(APPLY, "--json", **NO_HOOKS))["site_problems"]
    assert sum("'resize = apply' needs it" in problem for problem in problems) == 3


@pytest.mark.parametrize("settings, said", [
    ({}, "AllowedRAMSpace"), ({}, "add 'PartitionName=headroom"), ({"VSizeFactor": "110 percent"}, "take VSizeFactor"),
    ({"JobAcctGatherParams": "OverMemoryKill"}, "take OverMemoryKill"), ({"SelectTypeParameters": "CR_CORE"}, "count"),
    ({"PreemptType": "preempt/partition_prio"}, "would preempt"),
])
def test_what_rules_out_booking_memory_is_named(doctor, settings, said):
    problems = json.loads(doctor(APPLY, "--json", **settings))["site_problems"]
    assert sum(problem.startswith("only time is booked") and said in problem for problem in problems) == 1
