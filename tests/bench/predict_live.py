#!/usr/bin/python3
"""Runs a real threaded compressor on three input sizes and each CPU count, and then checks `headroom predict`
against a run on twice the largest size. It fails if a forecast is more than 20% out. Use an idle machine.

    predict_live.py [xz|zstd]
"""
import json
import os
import random
import subprocess
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
from harness import MIB, Headroom  # noqa: E402

PROGRAMS = {"xz": ["xz", "-1", "--block-size=512KiB", "-c"], "zstd": ["zstd", "-15", "-q", "-B1M", "-c"]}
SIZES_MIB = 4, 8, 16, 32
TOLERANCE = 0.2


def write_inputs(folder):
    draw = random.Random(1)
    words = ["".join(draw.choices("etaoinshrdlu", k=draw.randint(2, 10))) for _ in range(20000)]
    text = b"".join(" ".join(draw.choices(words, k=MIB // 6)).encode()[:MIB] for _ in range(SIZES_MIB[-1]))
    for size in SIZES_MIB:
        (folder / f"{size}.txt").write_bytes(text[:size * MIB])


def compare(headroom, program, cpu_counts):
    def command(cpus, size):
        return "--", *program, f"-T{cpus}", f"{size}.txt"

    def run(cpus, size):
        return headroom.run("--quiet", "--max-cpus", cpus, *command(cpus, size), stdout=subprocess.DEVNULL).record

    for size in SIZES_MIB[:-1]:
        for cpus in cpu_counts:
            run(cpus, size)
    forecasts = [json.loads(headroom("predict", "--json", "--cpus", cpus, *command(cpus, SIZES_MIB[-1])).stdout)[0]
                 for cpus in cpu_counts]
    for cpus, forecast in zip(cpu_counts, forecasts):
        record = run(cpus, SIZES_MIB[-1])
        yield cpus, "run time, s", forecast["runtime_p50"], record["runtime"]
        yield cpus, "peak, MiB", forecast["peak_p50"] / MIB, record["peak_memory"] / MIB


def main():
    program = PROGRAMS[sys.argv[1] if len(sys.argv) > 1 else "xz"]
    cpu_counts = [cpus for cpus in (1, 2, 4) if cpus <= len(os.sched_getaffinity(0))]
    with tempfile.TemporaryDirectory() as folder:
        write_inputs(Path(folder))
        rows = list(compare(Headroom(Path(folder)), program, cpu_counts))
    print(f"{'CPUs':>4}  {'':12}{'forecast':>10}{'measured':>10}{'error':>8}")
    for cpus, what, forecast, truth in rows:
        print(f"{cpus:4}  {what:12}{forecast:10.1f}{truth:10.1f}{forecast / truth - 1:+8.0%}")
    return any(abs(forecast / truth - 1) > TOLERANCE for _, _, forecast, truth in rows)


if __name__ == "__main__":
    sys.exit(main())
