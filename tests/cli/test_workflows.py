"""The recipes in contrib for make and GNU parallel, under the real tools."""
import subprocess

import pytest

from harness import BUILD, HOG, MIB, ROOT


@pytest.fixture
def tool(headroom):
    env = headroom.env | {"PATH": f"{BUILD}:{BUILD / 'tests'}:{headroom.env['PATH']}"}
    return lambda *words, **more: subprocess.run(words, env=env | more, cwd=headroom.folder, text=True,
                                                 stdin=subprocess.DEVNULL, capture_output=True)


def test_make_records_each_line_and_keeps_its_job_server(headroom, tool):
    (headroom.folder / "Makefile").write_text(
        f"all: big\n\t@$(MAKE) -s inner\nbig:\n\t@{HOG} 30 0.2\ninner:\n\t@echo 'a  b' | cat\nbad:\n\t@exit 3\n"
        f"include {ROOT}/contrib/make/headroom.mk\n")
    result = tool("make", "-s", "-j2")
    assert (result.returncode, result.stdout, result.stderr) == (0, "a  b\n", "")
    assert {run["name"]: run["peak_memory"] for run in headroom.export()}["hog"] >= 30 * MIB
    assert "Error 3" in tool("make", "bad").stderr


def test_parallel_records_each_command_line(headroom, tool):
    result = tool("parallel", "--will-cite", "-k", "hog {} 0.2 && echo '{}  done'", ":::", "20", "40",
                  PARALLEL_SHELL=str(ROOT / "contrib/parallel/sh"))
    assert (result.returncode, result.stdout, result.stderr) == (0, "20  done\n40  done\n", "")
    small, large = sorted(run["peak_memory"] for run in headroom.export() if "hog" in run["name"])
    assert 20 * MIB <= small < 40 * MIB <= large
