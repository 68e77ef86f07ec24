"""Forecasts from what a job is told: options, variables, settings files, and each input apart."""
import json
import math
import random
import time

import pytest

from harness import HOG, MIB

SWEEP = [(1000, 3, 7), (2000, 8, 1), (3000, 2, 4), (4000, 6, 9), (5000, 4, 2), (6000, 10, 5)]


@pytest.fixture
def learn(headroom):
    """Stores runs, each given as a command, its seconds, its bytes, and any other keys."""
    headroom.env["LOGNAME"] = "ann"
    ids = iter(range(10**6))

    def learn(name, runs):
        start = time.time() - 10**6
        headroom.learn({"id": f"r{id}", "user": "ann", "name": name, "start": start + 1000 * id, "command": command,
                        "runtime": seconds, "peak_memory": int(peak), "status": "completed"} | dict(*keys)
                       for (command, seconds, peak, *keys), id in zip(runs, ids))
    return learn


def predict(headroom, *args):
    return json.loads(headroom("predict", "--json", "--explain", *args).stdout)[0]


def peak_of(n):
    return 9 * MIB + 8 * n * n


def record_of(headroom, tmp_path, *args):
    headroom.run("--mode", "process", "--json", "record.json", *args)
    return json.loads((tmp_path / "record.json").read_text())


@pytest.mark.parametrize("form", ["fit --n {} --epochs {} --seed {}", "fit --n={} -e{} --out run{}.log",
                                  "env N={} EPOCHS={} SEED={} fit", "fit {} {} --seed {}"])
def test_a_law_is_followed_beyond_the_runs_seen(headroom, learn, form):
    learn("fit", [(form.format(*run), 30 + 10 * run[1], peak_of(run[0])) for run in SWEEP])
    inside, beyond = (predict(headroom, "--", *form.format(*run).split()) for run in [(3500, 5, 3), (9000, 40, 3)])
    assert inside["peak_p50"] == pytest.approx(peak_of(3500), rel=0.05) and inside["extrapolated"] == []
    assert beyond["peak_p50"] == pytest.approx(peak_of(9000), rel=0.15) and beyond["extrapolated"] == ["parameter"]
    assert beyond["runtime_p50"] == pytest.approx(430, rel=0.3)
    assert beyond["peak_p90"] / beyond["peak_p50"] > inside["peak_p90"] / inside["peak_p50"]


def test_noisy_runs_with_a_fixed_cost_still_show_a_law(headroom, learn):
    seconds = [0.56, 1.12, 0.58, 0.99, 1.02, 1.48]
    learn("fit", [(f"fit --n {n} --epochs {epochs}", time, peak_of(n)) for (n, epochs, _), time in zip(SWEEP, seconds)])
    assert predict(headroom, "--", "fit", "--n", 9000, "--epochs", 60)["runtime_p50"] == pytest.approx(7, rel=0.25)


def test_explain_names_what_matters_and_history_what_differs(headroom, learn):
    form = "fit --fast --n {} --epochs {} --seed {}"
    learn("fit", [(form.format(*run), 10 * run[1], 8 * run[0]**2) for run in SWEEP])
    command = "fit --fast --n 5500 --epochs 7 --seed 3".split()
    text = headroom("predict", "--explain", "--", *command).stdout
    assert "memory grows as --n^2.0" in text and "time grows as --epochs^1.0" in text
    effects = predict(headroom, "--", *command)["effects"]
    assert [(each["resource"], each["parameter"]) for each in effects] == [("memory", "--n"), ("time", "--epochs")]
    listing = headroom("history").stdout
    assert "--n 2000 --epochs 8 --seed 1" in listing and "--fast" not in listing


def test_a_size_suffix_is_part_of_the_number(headroom, learn):
    learn("app.jar", [(f"java -Xmx{text} -jar app.jar", 60, mib * MIB)
                      for text, mib in [("100m", 100), ("1g", 1024), ("300m", 300), ("100m", 101), ("2G", 2048)]])
    for text, mib in ("100m", 100), ("1024M", 1024):
        answer = predict(headroom, "--", "java", f"-Xmx{text}", "-jar", "app.jar")
        assert answer["peak_p50"] == pytest.approx(mib * MIB, rel=0.1)


def test_the_very_command_that_was_killed_is_doomed(headroom, learn):
    runs = [(f"fit --n {n}", 60, 100 * MIB) for n in (1000, 2000, 3000, 4000, 5000, 6000)]
    learn("fit", [*runs, ("fit --n 9000", 5, 500 * MIB, {"status": "oom", "requested_memory": 500 * MIB})])
    assert predict(headroom, "--memory", "500M", "--", "fit", "--n", 9000)["verdict"] == "doomed"
    assert predict(headroom, "--memory", "500M", "--", "fit", "--n", 3000)["verdict"] != "doomed"


def test_a_flood_of_tiny_runs_hides_no_large_one(headroom, learn, tmp_path):
    with open(tmp_path / "large", "w") as file:
        file.truncate(16 * MIB)
    large = [(f"sort in{i}", 9, 107 * MIB, {"input_bytes": 15 * MIB + i}) for i in range(3)]
    learn("sort", large + [(f"sort tiny{i}", 0.01, 2400, {"input_bytes": 100 + i}) for i in range(700)])
    assert predict(headroom, "--", "sort", "large")["peak_p50"] == pytest.approx(110 * MIB, rel=0.15)


def test_each_input_counts_apart(headroom, tmp_path):
    def command(reference, reads):
        for name, size in ("ref", reference), ("reads", reads):
            with open(tmp_path / f"{name}{size}", "w") as file:
                file.truncate(size * 10**6)
        return ["sh", "-c", f'{HOG} $(($(stat -c %s "$0") / 250000)) 0.2', f"ref{reference}", f"reads{reads}"]

    def hints(reference, reads):
        command(reference, reads)
        return ["--name", "map", "--input", f"ref{reference}", "--input", f"reads{reads}"]

    for sizes in (5, 10), (5, 20), (5, 40), (5, 80):
        headroom.run("--mode", "process", *hints(*sizes), "--", *command(*sizes))
    assert predict(headroom, *hints(5, 30))["extrapolated"] == []
    new = predict(headroom, *hints(40, 10))
    assert new["extrapolated"] == ["input"] and new["peak_p90"] > 60 * MIB


SETTINGS = {
    "c.json": '{"model": {"n": 7000, "name": "big"}, "rate": 1e-3, "api_key": 4242, "layers": [1, 2]}',
    "C.JSON": '\ufeff{\r\n"model": {"n": "7000"},\r\n\r\n"rate": 0.001, "db": {"password": 4242}}\r\n',
    "c.yaml": "# a comment\r\nmodel:\r\n  n: 7000\r\n  token: 4242\r\nrate: 1e-3\r\nlayers: [1, 2]\r\n",
    "c.ini": "\ufeffrate = 0.001\r\n\r\n; a comment\r\n[model]\r\nn: 7000 ; inline\r\npassword=4242\r\n",
}


@pytest.mark.parametrize("name", SETTINGS)
def test_a_settings_file_gives_numbers_and_no_input_size(headroom, tmp_path, name):
    for text in SETTINGS[name].replace("7000", "50").replace("4242", "99"), SETTINGS[name]:
        (tmp_path / name).write_bytes(text.encode())
        record = record_of(headroom, tmp_path, "--", "true", f"--config={name}")
    assert record["attributes"] == {"setting model.n": 7000}
    assert not record.get("input_bytes")


@pytest.mark.parametrize("name, text", [
    ("list.json", "[1, 2, 3]"), ("broken.json", '{"n": 1'), ("long.json", json.dumps({"n": 1, "x": [0] * 2000})),
    ("loop.yaml", "a: &a [*a, *a, *a, *a, *a, *a]\nn: 1\n"), ("large.ini", "n = 1\n" + " " * 70000)])
def test_a_file_of_data_stays_an_input(headroom, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    record = record_of(headroom, tmp_path, "--", "true", name)
    assert record["input_bytes"] == len(text) and "attributes" not in record


def test_given_parameters_and_the_array_index_are_kept_without_secrets(headroom, tmp_path):
    headroom.env |= {"LOGNAME": "ann", "PBS_JOBID": "7[3].server", "PBS_ARRAY_INDEX": "3", "PBS_ACCOUNT": "physics"}
    record = record_of(headroom, tmp_path, "--param", "n=4k", "--param", "mesh=fine", "--param", "user=bob",
                       "--param", "api_token=hunter2", "--param", "db=pg://a:hunter2@host", "--", "true")
    assert record["attributes"] == {"n": 4096, "mesh": "fine", "param user": "bob", "db": "pg://a:***@host",
                                    "array index": 3}
    assert (record["user"], record["account"]) == ("ann", "physics")


def test_given_parameters_drive_a_forecast(headroom, learn):
    learn("fit", [("fit", 60, peak_of(n), {"attributes": {"n": n}}) for n, _, _ in SWEEP])
    assert predict(headroom, "--param", "n=8000", "--", "fit")["peak_p50"] == pytest.approx(peak_of(8000), rel=0.15)


@pytest.mark.parametrize("command, status", [("run", 125), ("predict", 2)])
def test_a_parameter_without_a_name_is_refused(headroom, command, status):
    assert "NAME=VALUE" in headroom(command, "--param", "5000", "--", "true", status=status).stderr


def test_steps_and_interactions_are_learnt_and_a_tag_is_not(headroom, tmp_path):
    dice, jobs = random.Random(1), []
    for i in range(160):
        method, k, depth = dice.choice(["hash", "tree"]), dice.randint(4, 40), dice.randint(1, 8)
        peak = MIB * (k**2 if method == "hash" else 50 * depth) * (4 if k > 24 else 1) * dice.lognormvariate(0, 0.02)
        jobs.append({"id": str(i), "name": "index", "start": 1e9 + 100 * i, "runtime": 10, "peak_memory": int(peak),
                     "status": "completed", "command": f"index -m {method} -k {k} -d {depth} --tag x{dice.random()}"})
    (tmp_path / "trace").write_text("".join(json.dumps(job) + "\n" for job in jobs))
    rows = {row["id"]: row for row in map(json.loads, headroom("replay", "--forecasts", "trace").stdout.splitlines())}
    errors = [abs(math.log(rows[job["id"]]["peak_p50"][0] / job["peak_memory"])) for job in jobs[80:]]
    assert sum(errors) / len(errors) < 0.12
