"""Reading and explaining policies, and a user's own. tests/admin/guest_site.py has what a site's policy enforces."""
import grp
import json
import os
import pwd

import pytest

from harness import HOG, ROOT, events

ME, MY_GROUP = pwd.getpwuid(os.getuid()).pw_name, grp.getgrgid(os.getgid()).gr_name
CLEAN = "[defaults]\nmax_memory = 4G\naction = warn\n[queue long]\nmax_time = 2d\n"


def explain(headroom, text, *options):
    (headroom.folder / "policy.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
    return json.loads(headroom("policy", "explain", "--json", "policy.conf", *options).stdout)


def own_policy(headroom, text):
    path = headroom.folder / ".config/headroom/policy.conf"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def test_sections_apply_from_defaults_to_name_whatever_their_order(headroom):
    text = (
        f"[name bwa*]\nmax_cpus = 1\nmax_time = 9d\n[queue long]\nmax_time = 7d\n[user {ME}]\nmax_memory = 3G\n"
        f"[group {MY_GROUP}]\nmax_memory = 2G\nmax_pids = 99\n"
        "[defaults]\nmax_memory = 1G\nmax_time = 1h\nmax_cpus = 8\n"
    )
    found = explain(headroom, text, "--user", ME, "--queue", "long", "--name", "bwa mem")
    assert [
        (found[key]["value"], found[key]["line"])
        for key in ("max_memory", "max_pids", "max_time", "max_cpus", "action")
    ] == [("3G", 7), ("99", 10), ("7d", 5), ("1", 2), ("adapt", None)]
    assert explain(headroom, text, "--user", "nobody")["max_memory"]["value"] == "1G"
    assert f"policy.conf:7 [user {ME}]" in headroom("policy", "explain", "policy.conf").stdout


def test_a_name_raises_nothing_and_check_says_so(headroom):
    text = ("rescue_memory = 1G\nrescue_time = 1h\nseccomp = contain\nseccomp_deny = ptrace\n[name big*]\n"
            "rescue_memory = 100G\nrescue_time = 1m\nseccomp = none\nseccomp_deny = acct\n")
    found = explain(headroom, text, "--name", "big")
    assert [found[key]["value"] for key in ("rescue_memory", "rescue_time", "seccomp", "seccomp_deny")] == [
        "1G", "1m", "contain", "ptrace"]
    said = headroom("policy", "check", "policy.conf").stderr
    assert "policy.conf:6: a [name] section cannot raise rescue_memory above 1G" in said and "rescue_time" not in said


def test_drop_ins_follow_in_order(headroom, tmp_path):
    (tmp_path / "policy.d").mkdir()
    for name, size in ("20-b.conf", "6G"), ("10-a.conf", "5G"), ("30-c.conf~", "7G"):
        (tmp_path / "policy.d" / name).write_text(f"max_memory = {size}\n")
    assert explain(headroom, CLEAN)["max_memory"] == {"value": "6G", "file": "policy.d/20-b.conf", "line": 1}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace("\n", "\r\n"),
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\n\n  \t"),
        CLEAN.replace(" = ", ":"),
        CLEAN.rstrip(),
        CLEAN.replace("max_memory", "Max-Memory").replace("defaults", "DEFAULTS"),
        "# Our policy\n" + CLEAN,
        CLEAN.replace("4G", '"4G"  # a reason').replace("2d", "2d ; another"),
        CLEAN.replace("queue long", 'queue "long"'),
    ],
)
def test_a_policy_as_people_type_it_reads_the_same(headroom, text):
    found = explain(headroom, text, "--queue", "long")
    assert [found[key]["value"] for key in ("max_memory", "action", "max_time")] == ["4G", "warn", "2d"]


@pytest.mark.parametrize(
    "text, said",
    [
        ("\nmax_memroy = 1G", "policy.conf:2: unknown key"),
        ("max_memory = 4000", "4000M or 4000B"),
        ("max_memory = 0", "unlimited"),
        ("max_memory =", "not a size"),
        ("[users x]\nmax_pids = 1", "policy.conf:2: [users x] is not"),
        ("[user]\nmax_pids = 1", "is not"),
        ("[user x\nmax_pids = 1", "policy.conf:1: expected"),
        ("[user no-such-user]\nmax_pids = 1", 'no user "no-such-user"'),
        ("[name x]\nuser_max_jobs = 1", "belongs in"),
        ("seccomp_deny = raed", "not a system call"),
        ("action = on", "observe, warn or adapt"),
        ("max_cpus = nan", "not a number"),
        ("notify = " + "x" * 300, "a line may have"),
        (CLEAN.encode("utf-16"), "as UTF-8"),
        (CLEAN.replace("\n", "\r"), "CR alone"),
        ("[name " + "x" * 60 + "]\nmax_pids = 1", "section name may have"),
        (b"#\n" * (5 << 20), "at most 8 MiB"),
    ],
    ids=lambda value: str(value)[:12],
)
def test_a_fault_is_named_by_file_and_line(headroom, tmp_path, text, said):
    (tmp_path / "policy.conf").write_bytes(text if isinstance(text, bytes) else text.encode())
    assert said in headroom("policy", "check", "policy.conf", status=1).stderr


def test_the_example_is_sound_and_a_missing_file_is_not(headroom):
    assert "sound" in headroom("policy", "check", ROOT / "contrib/policy.conf").stdout
    assert "no such file" in headroom("policy", "check", "absent", status=1).stderr


def test_a_users_own_policy_sets_ceilings_and_its_faults_stop_no_job(headroom):
    own_policy(headroom, "max_memory = 40M\nhelper = yes\n")
    result = headroom("run", "--max-memory", "1G", HOG, 100, 600, status=137)
    assert "40 MiB of your policy" in result.stderr and "only the site's policy can set helper" in result.stderr


def test_a_request_grows_only_as_far_as_the_policy_lets_it(headroom):
    own_policy(headroom, "max_growth = 2\n")
    assert "60 MiB of your request times" in headroom("run", "--memory", "30M", HOG, 100, 600, status=137).stderr


@pytest.mark.parametrize(
    "action, kinds", [("observe", set()), ("warn", {"memory_warning"}), ("adapt", {"memory_warning", "raise"})]
)
def test_the_level_of_action(headroom, action, kinds):
    own_policy(headroom, f"action = {action}\n")
    record = headroom.run("--memory", "10M", "--max-memory", "60M", HOG, "+120", 6, status=137).record
    assert {event["kind"] for event in record["events"]} & {"memory_warning", "raise"} == kinds


def test_what_happens_on_a_forecast_overrun(headroom):
    own_policy(headroom, "on_overrun = warn\n")
    record = headroom.run("--time", "0.2s", "sleep", "0.5").record
    assert events(record, "time_warning") and not events(record, "raise", "time")
    own_policy(headroom, "on_overrun = kill\n")
    headroom.env["LOGNAME"] = "me"
    headroom.learn(
        {
            "id": str(i),
            "user": "me",
            "name": "long",
            "start": record["start"] - 9000 + i,
            "runtime": 7000 + i,
            "status": "completed",
        }
        for i in range(40)
    )
    result = headroom.run("--name", "long", "--max-time", "60s", "sleep", "100", status=124)
    assert events(result.record, "kill") and result.record["runtime"] < 59
