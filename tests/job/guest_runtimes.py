"""Runtimes that size their heaps once, from their own cgroup's limit."""
import re
import subprocess

from cgroups import inside, make_cgroup
from harness import MIB

NODE = ["node", "-p", "v8.getHeapStatistics().heap_size_limit"]


def test_node_sees_the_ceiling_and_not_the_request(headroom):
    plain = subprocess.run(NODE, preexec_fn=inside(make_cgroup("plain", 800 * MIB)), capture_output=True, text=True)
    assert headroom("run", "--memory", "64M", "--max-memory", "800M", "--", *NODE).stdout == plain.stdout
    assert int(plain.stdout) < 800 * MIB


def test_java_sees_a_parents_limit(headroom):
    flags = headroom(
        "run",
        "--",
        "java",
        "-Xint",
        "-XX:+PrintFlagsFinal",
        "-version",
        preexec_fn=inside(make_cgroup("jvm", 1024 * MIB)),
    )
    assert int(re.search(r" MaxHeapSize += (\d+)", flags.stdout)[1]) == 256 * MIB
