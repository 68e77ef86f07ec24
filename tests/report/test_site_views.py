"""What an admin asks of a history: who leaves what idle, over which dates, and what changing requests did."""
import json
import random
import re
import shutil

import pytest

from harness import GIB, MIB
from imports import HOUR, MARCH
from runs import plain, running

DAY = 24 * HOUR


def report(headroom, *args):
    return json.loads(headroom("report", "--json", *args).stdout)


def hours(row):
    return [(row[f"idle_{kind}_seconds"] or 0) / HOUR / unit for kind, unit in (("core", 1), ("byte", GIB), ("gpu", 1))]


@pytest.fixture
def site(headroom):
    def job(id, day, **keys):
        return plain(id, start=MARCH + day * DAY, runtime=10 * HOUR, cpus=8, cpu_seconds=60 * HOUR,
                     requested_memory=16 * GIB, peak_memory=12 * GIB, account="physics", qos="normal") | keys
    headroom.learn([
        job("a", -1, name="align_S1", job_id="70.head"), job("b", 0, name="align_S2", job_id="71"),
        job("c", 1, name="align_S3", job_id="71", status="timeout"),
        job("d", 9, user="bob", account="genomes", qos="long", nodes=4, cpus=32, peak_memory=GIB, job_id="710"),
        job("e", 30.75, user="eve", account="genomes", gpus=4, job_id="80", scheduler_job="79_1",
            series=[{"resource": "gpu_time", "t": [1], "use": [5 * HOUR]}]),
        job("f", 31, user="eve", cpu_seconds=None, peak_memory=None, gpus=1)])
    return headroom


@pytest.mark.parametrize("options, ids", [
    ("--since 2024-03-01 --until 2024-04-01", "bcde"), ("--since 2024-03 --until 2024-03-02T00:00:01", "bc"),
    ("--until 1d --account gen*", "de"), ("--qos long", "d"), ("--account physics --user ann -n 2", "bc"),
    ("--older-than 1d --since 2024-04-01T09:00+09:00", "f"), ("--account phys", "")])
def test_runs_are_picked_by_date_account_and_qos(site, options, ids):
    assert "".join(line[0] for line in site("history", *options.split()).stdout.splitlines()[1:]) == ids


def test_forget_takes_the_same_selections_and_a_bad_date_is_refused(site):
    assert site("forget", "--account", "genomes").stdout == "forgot 2 runs\n"
    for when in "01/03/2024", "2024-13-01", "30":
        assert "neither a date like 2024-03-01" in site("forget", "--since", when, status=2).stderr
    assert len(site.export()) == 4


def test_show_takes_the_schedulers_job_id(site):
    for word, id in ("70", "a"), ("70.head", "a"), ("71", "c"), ("710", "d"), ("79_1", "e"), ("79", "e"), ("80", "e"):
        assert json.loads(site("show", "--json", word).stdout)["id"] == id
    assert "ran out of time after 10 h, on attempt 2" in site("show", "71").stdout
    assert 'no run has the id "7"' in site("show", "7", status=1).stderr


def test_idle_hours_are_ranked_by_user_and_account(site):
    figures = report(site)
    assert {row["user"]: hours(row) for row in figures["users"]} == {
        "ann": [60, 120, 0], "bob": [260, 600, 0], "eve": [20, 40, 35]}
    assert [(row["account"], hours(row)) for row in figures["accounts"]] == [
        ("genomes", [280, 640, 35]), ("physics", [60, 120, 0])]
    assert len(figures["missing"]) == 3
    assert "1 run with no whole record of GPU utilisation, or 20%" in figures["missing"][2]
    weeks = figures["weeks"]
    assert [(week["start"] - MARCH) / DAY for week in weeks] == [-4, 3, 24, 31]
    assert [week["allocated_gpu_seconds"] / HOUR for week in weeks] == [0, 0, 24, 26]
    text = site("report").stdout
    assert re.search(r"\(all\) +6 +720 +340 +1,440 +760 +50 +35\nbob .*\neve .*\nann ", text)
    assert re.search(r"sort +bob +1 +260 +600 +- +16.0 GiB, 32 CPUs +1.2 GiB, 12 h, 6 CPUs\n", text)
    assert 'headroom_account_idle_gpu_seconds{account="genomes"} 126000\n' in site("report", "--prometheus").stdout


def test_every_format_counts_kinds_unless_told_to_keep_names_apart(site):
    kinds = report(site)
    assert {row["name"]: row["runs"] for row in kinds["names"]} == {"align_#": 3, "sort": 3}
    assert report(site, "--by-kind") == kinds and report(site, "--by-name")["savings"] == kinds["savings"]
    for form in [], ["--html"], ["--json"], ["--csv"], ["--prometheus"]:
        assert set(re.findall(r"align_[#S]\d?", site("report", *form).stdout)) == {"align_#"}
        assert set(re.findall(r"align_[#S]\d?", site("report", *form, "--by-name").stdout)) == {
            "align_S1", "align_S2", "align_S3"}


def test_a_months_totals_are_those_of_sacct(headroom):
    dice = random.Random(1)
    jobs = [(f"2024-{dice.choice(['02-29', '03-01', '03-31', '04-01'])}T{dice.randrange(24):02}:00:00",
             dice.choice(["COMPLETED", "FAILED", "TIMEOUT", "REQUEUED", "CANCELLED by 1"]), dice.randrange(1, 9 * DAY),
             dice.choice([1, 8, 256])) for _ in range(300)]
    headroom("import", "-", input="JobID|JobName|Start|State|ElapsedRaw|NCPUS\n" + "".join(
        f"{i}|wrap|" + "|".join(map(str, job)) + "\n" for i, job in enumerate(jobs)))
    total = report(headroom, "--since", "2024-03", "--until", "2024-04")["total"]
    march = [elapsed * cpus for start, _, elapsed, cpus in jobs if start.startswith("2024-03")]
    assert (total["runs"], total["allocated_core_seconds"]) == (len(march), sum(march))


def test_what_right_sizing_and_rescue_saved_and_cost(headroom):
    def job(id, request, peak, **keys):
        return plain(id, runtime=HOUR, cpus=2, requested_memory=request * GIB, peak_memory=peak * GIB) | keys

    def raised(start, end):
        return [{"t": HOUR / 2, "kind": "rescue", "resource": "memory", "from": start * GIB, "to": end * GIB}]
    owner = {"owner_memory": 16 * GIB}
    headroom.learn([
        job("lowered", 4, 3, nodes=2, requested_walltime=2 * HOUR, owner_walltime=5 * HOUR, **owner),
        job("too small", 4, 4, status="oom", **owner), job("again", 16, 9, **owner, **{"try": 1}),
        job("given back", 4, 5, events=raised(4, 6), **owner), job("raised", 20, 18, **owner),
        job("rescued", 8, 9, events=raised(8, 10)), job("in vain", 8, 10, status="oom", events=raised(8, 10))])
    savings = report(headroom)["savings"]
    assert savings["resized"] == dict(
        runs=4, freed_byte_seconds=(24 - 4 + 10 - 4) * GIB * HOUR, freed_seconds=3 * HOUR, saved_runs=1,
        saved_core_seconds=2 * HOUR, lost_runs=1, lost_core_seconds=2 * HOUR)
    assert savings["rescued"] == dict(runs=2, freed_byte_seconds=-2 * GIB * HOUR, freed_seconds=0, saved_runs=1,
                                      saved_core_seconds=2 * HOUR, lost_runs=1, lost_core_seconds=2 * HOUR)
    text = headroom("report").stdout
    opening = ("Changing the requests of 4 runs freed 26 GiB-hours of memory, took 3.00 hours off time limits, kept 1 "
               "run from failing, and cost 2.00 core-hours in 1 run that was cut short; raising the limits of 2 "
               "running jobs kept 1 from failing, which saved 2.00 core-hours.")
    assert text.splitlines()[0] == opening and opening in headroom("report", "--html").stdout
    assert re.search(r"right-sizing did +4 +26 +3.00 +1 +2.00 +1 +2.00\nrescue did +2 +\S+ +0 +1 +2.00 ", text)


def test_what_it_would_have_saved_is_what_replay_says(headroom):
    headroom.learn(plain(f"{name}{i}", name=name, start=MARCH + i * DAY, runtime=runtime, cpus=1, peak_memory=GIB,
                         requested_memory=64 * GIB) for i in range(20) for name, runtime in (("a", HOUR), ("b", 1)))
    replayed = headroom("replay", "learn.jsonl").stdout
    said = float(re.search(r"saved +([\d.]+) of the \S+ GiB-hours that their", replayed)[1])
    whole, part = (report(headroom, "--sample", count) for count in (40, 39))
    assert whole["savings"]["possible"]["freed_byte_seconds"] / GIB / HOUR == pytest.approx(said, abs=0.01)
    assert part["savings"]["possible"]["freed_byte_seconds"] / GIB / HOUR > 0.9 * said > 500
    assert whole["savings"]["sampled_runs"] is None and "costliest runs" in part["missing"][0]


def test_the_page_draws_weeks_and_each_kind_against_what_drives_it(headroom):
    dice = random.Random(2)
    sizes = [dice.uniform(1, 9) for _ in range(12)]
    common = dict(cpus=4, requested_memory=64 * GIB, runtime=5000)
    headroom.learn([plain(f"i{i}", start=MARCH + i * DAY, input_bytes=int(size * GIB), peak_memory=int(size * 3e9),
                          **common) for i, size in enumerate(sizes)]
                   + [plain(f"p{i}", name="fit", command=f"fit -t 4 --grid {size:.2f}", start=MARCH + i * DAY,
                            peak_memory=int(size**3 * 1e7), **common) for i, size in enumerate(sizes)]
                   + [plain(f"n{i}", name="noisy", start=MARCH + i * DAY, peak_memory=int(size * 1e9), **common)
                      for i, size in enumerate(sizes)])
    page = headroom("report", "--html").stdout
    assert page.index("idle GiB-hours") < page.index("Week by week") < page.index("<figure class='kind'>")
    assert sorted(re.findall(r"peak against ([^,<]*)", page)) == ["--grid", "date", "input size"]
    assert page.count("request to use: <b class='grant'>") == 3 and "nan" not in page
    for tick in re.findall(r"<text[^>]*>([^<]*)", page):
        assert re.fullmatch(r"[A-Z][a-z]{2} \d\d|\d+( [MG]iB)?|\d(\.5)?k", tick)


def file_under(headroom, jobs, part, folder):
    """Stores jobs in a history of their own, and moves that part of it to a folder of the site's."""
    headroom.env["HEADROOM_HISTORY_STORAGE"] = "shared"
    headroom.env["HEADROOM_INDEX"] = str(headroom.folder / "index" / folder)
    headroom.learn(jobs)
    shutil.move(headroom.history / part, headroom.folder / "site" / folder)
    shutil.rmtree(headroom.history)


def test_a_large_sites_report_counts_each_job_once(headroom):
    def job(i, id, **keys):
        return plain(f"{id}{i}", name="wrap", start=MARCH + 100 * i, cpus=2, job_id=str(i), account="ab"[i % 2]) | keys
    file_under(headroom, [job(i, "hooked", mode="scheduler") for i in range(9000)], "runs", "00")
    file_under(headroom, [job(i, "imported") for i in range(0, 9100, 10)], "runs", "01")
    shutil.copytree(headroom.folder / "site/01", headroom.folder / "site/02")
    total = report(headroom, "--site", "site")["total"]
    assert (total["runs"], total["allocated_core_seconds"]) == (9010, 9010 * 120)
    assert report(headroom, "--site", "site", "--account", "b", "--until", "2024-03-11")["total"]["runs"] == 4320
    assert "\nhooked8999 " in headroom("history", "--site", "site", "--account", "b", "-n", 1).stdout
    for word, id in ("7", "hooked7"), ("20", "hooked20"), ("hooked8", "hooked8"), ("last", "imported9090"):
        assert json.loads(headroom("show", "--site", "site", "--json", word).stdout)["id"] == id


def test_a_full_history_says_that_runs_are_missing(headroom):
    headroom.env["HEADROOM_HISTORY_RUNS"] = "20"
    headroom.learn(plain(i, start=MARCH + i) for i in range(30))
    assert "Runs are missing: the history is full" in headroom("report").stdout


def test_top_lists_a_sites_jobs_by_their_fullest_nodes(headroom):
    file_under(headroom, [running("a", {"need": MIB}, account="physics"), running("c", user="bob", scheduler_job="9")],
               "running", "users/ann/watched/running")
    file_under(headroom, [running("b", host="node8", account="physics")], "running", "users/bob/watched/running")
    total, _, *rows = headroom("top", "--site", "site").stdout.splitlines()
    assert total.startswith("2 running") and [row.split()[:5] for row in rows] == [
        ["4711", "sort", "ann", "physics", "node8"], ["9", "sort", "bob", "-", "node7"]]
    assert headroom("top", "--site", "site", "--account", "physics").stdout.startswith("1 running")


def test_a_job_that_took_a_whole_node_asked_for_its_memory(headroom):
    headroom("import", "-", input="JobID|JobName|State|Elapsed|ReqMem|AllocTRES|MaxRSS\n"
             "1|whole|COMPLETED|01:00:00|0?|cpu=64,mem=250G,node=1|\n1.batch|batch|COMPLETED|01:00:00|||21M\n")
    assert [row["request_bytes"] for row in report(headroom)["over_requesters"]] == [250 * GIB]
