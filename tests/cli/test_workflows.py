"""The recipes in contrib for make and GNU parallel, under the real tools, and Nextflow's under bash."""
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


BASH = "SHELL := /bin/bash\n.SHELLFLAGS := -eo pipefail -c\n"


@pytest.mark.parametrize("makefile, runs", [
    (BASH + "a:\n\tfalse | cat", 1),
    (BASH + "a:\n\tcat <(echo x)\n\techo '[[ 1 ]] && echo $$0' >s.sh\n\t$(SHELL) s.sh\n\t\"$(SHELL)\" s.sh", 4),
    (BASH + ".ONESHELL:\na:\n\t@x='a  b'\n\t@echo \"$$x\"\n\tfalse\n\techo no", 1),
    ("SHELL = /usr/bin/env bash\n.SHELLFLAGS = $(F) -c\na: F = -u\na:\n\techo $$unset", 1),
    (".POSIX:\na:\n\tfalse; echo no", 1),
    ("a: b\n\techo $$0\nb: SHELL := /bin/bash\nb:\n\techo {1..3} $$0", 2),
    ("a: .SHELLFLAGS := -ec\na:\n\tfalse; echo no", 0),
    ("SHELL := /usr/bin/python3\na:\n\tprint(6 * 7)", 0),
    ("SHELL := /bin/bash -x\na:\n\techo x", 0),
    ("a:\n\techo -e 'a\\tb;'\n\techo 'a\\tb'\n\techo 'a\\tb' | cat\n\techo \"a\\tb\"", 4),
    ("export\nPATH := /usr/bin:/bin:$(PATH)\na:\n\t@env | sort | grep -v ^_=; echo $(MAKEFILE_LIST) $(SHELL)", 1),
    ("a:\n\techo true >s\n\tchmod +x s\n\t./s\n\tA=1 printenv A\n\techo a\\ b \\\n\t  c\n\tcd /\n\ttest", 7),
    ("a:\n\techo \\'a; echo b\\'\n\techo $(foreach n,$(shell seq 3000),'$n')", 3),
    ("a:\n\t(sleep 1; echo late) &", 1),
])
def test_make_behaves_as_without_the_recipe(headroom, tool, makefile, runs):
    outcomes = []
    for end in "", f"include {ROOT}/contrib/make/headroom.mk\n" * 2:
        (headroom.folder / "Makefile").write_text(f"{makefile}\n{end}LATE := $(shell exit)\n")
        result = tool("make")
        outcomes.append((result.returncode, result.stdout, result.stderr))
    assert outcomes[0] == outcomes[1]
    assert len(headroom.export()) == runs


@pytest.mark.parametrize("shell, line", [
    ("bash", "f() { cat <(echo $1 $0); }; export -f f; parallel --will-cite f ::: a; :"),
    ("dash", "parallel --will-cite 'echo {1..3} $0 {}' ::: a; :"),
    ("zsh", "parallel --will-cite 'print -l $0 {}' ::: a; :"),
])
def test_parallel_keeps_the_shell_that_started_it(headroom, tool, shell, line):
    bare, wrapped = tool(shell, "-c", line), tool(shell, "-c", line, PARALLEL_SHELL=str(ROOT / "contrib/parallel/sh"))
    assert (wrapped.stdout, wrapped.stderr) == (bare.stdout, "") and bare.stdout
    assert headroom.export()


def test_a_nextflow_task_keeps_the_options_of_its_shell(headroom, tool):
    (headroom.folder / ".command.run").write_text("# NEXTFLOW TASK: QC:TRIM (s1)\nbash -ue -o pipefail .command.sh\n")
    (headroom.folder / ".command.sh").write_text('echo "${BASH_ENV-none}"\nfalse | cat\necho no\n')
    result = tool("bash", ".command.run", BASH_ENV=str(ROOT / "contrib/nextflow/task.bash"))
    assert (result.returncode, result.stdout, result.stderr) == (1, "none\n", "")
    assert [run["name"] for run in headroom.export()] == ["QC:TRIM"]


def test_parallel_records_each_command_line(headroom, tool):
    result = tool("parallel", "--will-cite", "-k", "hog {} 0.2 && echo '{}  done'", ":::", "20", "40",
                  PARALLEL_SHELL=str(ROOT / "contrib/parallel/sh"))
    assert (result.returncode, result.stdout, result.stderr) == (0, "20  done\n40  done\n", "")
    small, large = sorted(run["peak_memory"] for run in headroom.export() if "hog" in run["name"])
    assert 20 * MIB <= small < 40 * MIB <= large
