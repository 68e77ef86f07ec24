"""The recipes for make and GNU parallel, under the real tools; Nextflow's, under bash; and `headroom requests`."""
import json
import re
import subprocess

import pytest

from harness import BUILD, HOG, MIB, ROOT
from runs import plain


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


TRACED = """### name: 'QC:TRIM (s1)'
nxf_trace() { /bin/bash -ue "$PWD/.command.sh" & wait $!; }
nxf_main() { export BASH_ENV=%s HEADROOM_BASH_ENV=none; ( /bin/bash "$PWD/.command.run" nxf_trace ) & wait $!; }
${1:-nxf_main}
"""


def test_a_traced_nextflow_task_is_recorded_once_and_gets_a_selector(headroom, tool):
    (headroom.folder / ".command.run").write_text(TRACED % (ROOT / "contrib/nextflow/task.bash"))
    (headroom.folder / ".command.sh").write_text("bash -c 'hog 30 0.1'\n")
    assert [tool("bash", ".command.run").returncode for _ in range(3)] == [0] * 3
    assert [run["name"] for run in headroom.export()] == ["QC:TRIM"] * 3
    config = headroom("requests", "--nextflow").stdout
    assert 30 < int(re.search(r"withName: 'QC:TRIM' {\s+memory = { task.attempt == 1 \? (\d+).MB", config)[1]) < 200
    assert "time =" not in config


def attempts(config, process, directive):
    """What a directive's chain of conditions gives for the first attempts, in its own unit."""
    block = config.split(f"withName: '{process}' {{")[1]
    *tries, last = re.search(directive + r" = { (.*) }", block)[1].split(" : ")
    firsts = [int(re.fullmatch(rf"task.attempt == {i + 1} \? (\d+)\.(MB|m)", text)[1])
              for i, text in enumerate(tries)]
    owner = int(re.fullmatch(rf"(\d+)\.(MB|m) \* \(task.attempt - {len(tries)}\)", last)[1])
    assert f"{{ task.attempt <= {len(tries)} ||" in block and f"maxRetries = {len(tries) + 2}" in block
    return [*firsts, owner]


def test_the_nextflow_config_has_each_process_s_tries_and_then_its_own_request(headroom):
    assert "no Nextflow tasks" in headroom("requests", "--nextflow", status=1).stderr

    def import_trace(day, tasks):
        rows = [f"{day}{i}/{i}\t{name} (s{i})\tCOMPLETED\t0\t2024-03-{day} {10 + i % 12}:00:00.000\t20m\t"
                f"{peak}\t{asked}" for i, (name, peak, asked) in enumerate(tasks)]
        (headroom.folder / "trace.txt").write_text(
            "\n".join(["hash\tname\tstatus\texit\tsubmit\trealtime\tpeak_rss\tmemory\ttime", *rows]))
        headroom("import", "trace.txt")
        return headroom("requests", "--nextflow").stdout

    headroom.learn(plain(i, peak_memory=MIB, requested_memory=900 * MIB) for i in range(9))
    config = import_trace(10, [("RNA:ALIGN", "2 GB", "12 GB\t8h"), ("RNA:SORT", "3.9 GB", "4 GB\t21m"),
                               ("it's.*", "1 GB", "9 GB\t8h")] * 10 + [("RNA:ALIGN2", "1 GB", "12 GB\t8h")])
    assert re.findall(r"withName: (.*) {", config) == ["'RNA:ALIGN'"]
    assert "RNA:SORT: memory left at 4.0 GiB" in config and "ALIGN2: memory left at 12.0 GiB: too few" in config
    memory, time = attempts(config, "RNA:ALIGN", "memory"), attempts(config, "RNA:ALIGN", "time")
    assert 2048 < memory[0] < 3000 and memory[-1] == 12288 and 20 < time[0] < 60 and time[-1] == 480
    config = import_trace(11, [("RNA:ALIGN", "2 GB", f"{memory[0]} MB\t{time[0]}m")] * 10)
    again = attempts(config, "RNA:ALIGN", "memory")
    assert 2048 < again[0] <= 1.05 * memory[0] and again[-1] == 12288
    assert "ALIGN" not in headroom("requests", "--nextflow", "--name", "*SORT").stdout
    headroom.learn([plain("nextflow-1", name="RNA:ALIGN", status="failed")])
    assert "withName" not in headroom("requests", "--nextflow").stdout


def nextflow_config(headroom, *tasks):
    """Each task is a name, a request in GB and a status. They run one after another, for 20 min."""
    rows = [f"{i}\t{name}\t{status}\t{137 * (status == 'FAILED')}\t{1700000000 + 3600 * i}\t20m\t1 GB\t{memory} GB\t8h"
            for i, (name, memory, status) in enumerate(tasks)]
    header = "hash\tname\tstatus\texit\tsubmit\trealtime\tpeak_rss\tmemory\ttime"
    headroom("import", "-", input="\n".join([header, *rows]))
    return headroom("requests", "--nextflow").stdout


def test_a_nextflow_task_gets_time_for_slurm_s_early_signal(headroom):
    config = nextflow_config(headroom, *[("FIT", 12, "COMPLETED")] * 12)
    own = json.loads(headroom("requests", "--name", "FIT", "--memory", "12G", "--time", "8h").stdout)["walltime"]
    assert attempts(config, "FIT", "time")[0] * 60 - 90 >= own[0] > 1200


def test_a_nextflow_block_overrides_no_namesake_and_no_closure(headroom):
    config = nextflow_config(
        headroom, *[("SORT", 12, "COMPLETED"), ("RNA:SORT", 12, "COMPLETED")] * 12,
        *(("GROWS", 8 + i % 4, "COMPLETED") for i in range(12)), *[("RETRIED", 12, "COMPLETED")] * 6,
        *[("RETRIED", 12, "FAILED"), ("RETRIED", 24, "COMPLETED"), ("RETRIED", 12, "COMPLETED")] * 3)
    assert "withName: 'RNA:SORT'" in config and "RETRIED: left alone" not in config
    assert "// SORT: left alone: its selector" in config and "GROWS: left alone: its request differs" in config
    assert "withName" not in headroom("requests", "--nextflow", "--name", "SORT").stdout


@pytest.mark.parametrize("in_container", [False, True])
@pytest.mark.parametrize("has_recipe", [False, True])
def test_a_nextflow_task_keeps_the_bash_env_of_its_node_or_image(headroom, tool, in_container, has_recipe):
    folder = ROOT / "contrib" if has_recipe else "/absent"
    exports, config = "", (ROOT / "contrib/nextflow/headroom.config").read_text()
    for name, value in re.findall(r"(?m)^env\.(\w+) = '(.*)'$", config):
        exports += f'export {name}="{re.sub(r". [+] [(]System.* [+] .", str(folder), value)}"\n'
    launch = exports + "bash -ue .command.sh"
    if in_container:
        launch = ("nxf_container_env() {\ncat << EOF\n" + exports.replace("$", "\\$") + "EOF\n}\n"
                  'BASH_ENV=$PWD/own bash -c "eval $(nxf_container_env); bash -ue .command.sh"')
    (headroom.folder / "own").write_text("greet() { echo hello; }")
    (headroom.folder / ".command.run").write_text(f"### name: 'FIT'\nset -u\n{launch}\n")
    (headroom.folder / ".command.sh").write_text("greet; bash -c greet\n")
    result = tool("bash", ".command.run", **{} if in_container else {"BASH_ENV": str(headroom.folder / "own")})
    assert (result.stdout, result.stderr, len(headroom.export())) == ("hello\nhello\n", "", has_recipe)


def test_a_task_s_tries_follow_its_input(headroom):
    headroom.env["LOGNAME"] = "ann"
    headroom.learn(plain(i, input_bytes=n * MIB, peak_memory=n * 100 * MIB) for i, n in enumerate([2, 4, 8] * 4))

    def ask(size, *options):
        with open(headroom.folder / "reads", "wb") as reads:
            reads.truncate(size * MIB)
        return json.loads(headroom("requests", "--name", "sort", "--input", "reads", *options).stdout)

    assert 200 * MIB < ask(2, "--memory", "8G")["memory"][0] < 400 * MIB
    large = ask(8, "--memory", "8G", "--time", "61s")
    assert 800 * MIB < large["memory"][0] < 1200 * MIB and "lowered from 8.0 GiB" in large["memory_reason"]
    assert large["walltime"] == [] and "left at" in large["walltime_reason"]
    first, *_, last = ask(8)["memory"]
    assert 800 * MIB < first < 1200 * MIB < 3200 * MIB < last
    assert "--name or --nextflow" in headroom("requests", status=2).stderr
    assert "cannot measure" in headroom("requests", "--name", "sort", "--input", "gone", status=1).stderr


def test_run_records_the_owner_s_request(headroom):
    record = headroom.run("--mode", "process", "--owner-memory", "2G", "--owner-time", "1h", "true").record
    assert (record["owner_memory"], record["owner_walltime"]) == (2048 * MIB, 3600)


def test_parallel_records_each_command_line(headroom, tool):
    result = tool("parallel", "--will-cite", "-k", "hog {} 0.2 && echo '{}  done'", ":::", "20", "40",
                  PARALLEL_SHELL=str(ROOT / "contrib/parallel/sh"))
    assert (result.returncode, result.stdout, result.stderr) == (0, "20  done\n40  done\n", "")
    small, large = sorted(run["peak_memory"] for run in headroom.export() if "hog" in run["name"])
    assert 20 * MIB <= small < 40 * MIB <= large
