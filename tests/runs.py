"""Runs in the trace format, for the tests of history and reports."""
from harness import GIB, MIB

START = 1_700_000_000
ALLOCATION = {"nodes": 2, "tasks": 8, "cpus_per_task": 2, "gpus": 4, "qos": "long", "cluster": "alpha", "job_id": "77",
              "try": 1, "owner_memory": 2**33, "owner_walltime": 7200}


def plain(id, **keys):
    return {"id": str(id), "user": "ann", "name": "sort", "start": START, "runtime": 60, "status": "completed"} | keys


def watched(id, peak=GIB, runtime=600, **keys):
    """A run with every key that `headroom run` writes."""
    t = [runtime * i / 40 for i in range(1, 41)]
    memory = [int(peak * min(1, 0.1 + (i / 30) ** 2)) for i in range(1, 41)]
    return plain(
        id, runtime=runtime, node="epyc", queue="short", submit=START - 30.5, cpus=4, input_bytes=123456789,
        requested_memory=4 * GIB, requested_walltime=3600, peak_memory=peak, cpu_seconds=runtime * 3, exit_code=0,
        command="sort -S 1G 'a file'", arguments="-S #G *", folder="/data", label="nightly", host="node7",
        mode="cgroup", placement="cgroup-v2", scheduler_job="4711", memory_request=peak // 2, memory_ceiling=2 * GIB,
        time_request=3600, time_ceiling=7200, cpu_request=4, cpu_ceiling=8, peak_is_estimate=False,
        cache_peak=300 * MIB, kernel_peak=peak + 300 * MIB, read_bytes=GIB, written_bytes=MIB, stopped_seconds=1.5,
        held_seconds=0.004321, t=t, memory=memory, cpu=[None] + [3.125] * 39, read=[i * MIB for i in range(40)],
        events=[{"t": runtime / 4, "kind": "raise", "reason": "similar runs reach 1.1 GiB", "resource": "memory",
                 "from": peak // 2, "to": peak * 5 // 4, "need": peak // 5, "similar_runs": 12},
                {"t": runtime / 2, "kind": "time_warning", "reason": "likely to pass 1 h", "chance": 0.82}],
        outlooks=[{"t": 0, "grant": peak // 2, "peak_p50": peak * 3 // 4, "peak_p90": peak * 3 // 2,
                   "runtime_p50": runtime * 1.25, "runtime_p90": runtime * 2},
                  {"t": runtime / 2, "grant": peak * 5 // 4, "peak_p50": peak, "peak_p90": peak * 9 // 8,
                   "runtime_p50": runtime / 2, "runtime_p90": runtime * 0.75}]) | keys


def running(id, progress=None, **keys):
    figures = {"need": GIB, "paused": False, "memory_grant": 3 * GIB // 2, "similar_runs": 7, "peak_p90": 2 * GIB,
               "runtime_p50": 900, "runtime_p90": 1200, "memory_risk": 0, "time_risk": 0}
    return watched(id, status="running", progress=figures | (progress or {}), **keys)
