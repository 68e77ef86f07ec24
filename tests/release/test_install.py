"""What `meson install` lays down, staged in a scratch folder."""
import json
import os
import re
import subprocess

import pytest

from harness import BUILD, HEADROOM, ROOT


def output(*command, **how):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **how).stdout


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("staged")
    output("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder)
    return folder / "usr/local"


def commands():
    return re.findall(r"^  ([a-z]+) ", output(HEADROOM, "--help"), re.MULTILINE)


def test_the_helper_is_the_one_setuid_file_and_links_libc_alone(staged):
    helper = staged / "libexec/headroom/headroom-helper"
    assert [path for path in staged.rglob("*") if path.is_file() and path.stat().st_mode & 0o6000] == [helper]
    assert re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "--dynamic", helper)) == ["libc.so.6"]
    assert not re.findall(
        r" (getenv|getpw\w+|getgr[ng]\w+|dlopen|setlocale|system|popen|execvp|f?chown\w*)@", output("nm", "-Du", helper)
    )


@pytest.mark.parametrize("name", ["bin/headroom", "libexec/headroom/headroom-helper", "libexec/headroom/headroom-hook"])
def test_the_programs_are_hardened(staged, name):
    facts = output("readelf", "--wide", "--dynamic", "--program-headers", "--dyn-syms", staged / name)
    for pattern in "NOW PIE", "GNU_RELRO", r"GNU_STACK.* RW ", "__stack_chk_fail":
        assert re.search(pattern, facts), pattern
    assert "RUNPATH" not in facts


def test_the_example_builds_against_the_installed_library(staged, tmp_path):
    (pc,) = staged.rglob("headroom.pc")
    flags = output("pkg-config", f"--define-variable=prefix={staged}", "--cflags", "--libs", pc).split()
    is_sanitized = "libasan" in output("ldd", pc.parents[1] / "libheadroom.so")
    sanitize = ["-fsanitize=address,undefined"] if is_sanitized else []
    output(
        "cc",
        "-Wall",
        "-Werror",
        *sanitize,
        staged / "share/headroom/example/forecast.c",
        *flags,
        "-o",
        tmp_path / "example",
    )
    assert re.search(r"\d", output(tmp_path / "example", env={"LD_LIBRARY_PATH": str(pc.parent.parent)}))


def test_the_man_pages_have_every_option_and_policy_key(staged):
    page, policy = (
        (staged / "share/man" / name).read_text().replace("\\", "")
        for name in ("man1/headroom.1", "man5/headroom-policy.5")
    )
    for command in commands():
        assert all(option in page for option in re.findall(r"--[a-z-]+", output(HEADROOM, command, "--help")))
    keys = re.findall(r"^\w+", output(HEADROOM, "policy", "explain", ROOT / "contrib/policy.conf"), re.MULTILINE)
    assert len(keys) > 20 and [key for key in keys if key not in policy] == []


@pytest.mark.parametrize(
    "typed, offered",
    [("doc", "doctor"), ("run --max-m", "--max-memory"), ("run --mode p", "process"), ("policy ex", "explain")],
)
def test_bash_completes(staged, typed, offered):
    script = (
        f'. "$0"; COMP_WORDS=(headroom {typed}); COMP_CWORD={len(typed.split())}; _headroom; echo "${{COMPREPLY[@]}}"'
    )
    assert output("bash", "-c", script, staged / "share/bash-completion/completions/headroom") == offered + "\n"


def test_zsh_completes_on_a_terminal(staged, tmp_path):
    (tmp_path / ".zshrc").write_text(
        f"fpath=({staged}/share/zsh/site-functions $fpath); autoload compinit; compinit -u\n"
        "headroom() { print -r got:${*}:end }\n"
    )
    script = (
        "zmodload zsh/zpty; zpty z zsh -i; zpty -w z $'headroom ru\\t--max-me\\t1G --mode=pr\\t'; "
        "zpty -r z out '*got:*:end*'; print -r -- $out"
    )
    shown = output(
        "zsh",
        "-f",
        "-c",
        script,
        env={"ZDOTDIR": str(tmp_path), "PATH": os.environ["PATH"], "TERM": "xterm"},
        timeout=60,
    )
    assert "got:run --max-memory=1G --mode=process:end" in shown


def test_doctor_names_the_mode_that_run_gets(headroom):
    record = headroom.run("true").record
    assert f"{record['mode']} ({record['placement']})" in headroom("doctor").stdout
    assert json.loads(headroom("doctor", "--json").stdout)["mode"] == record["mode"]
    inside = headroom("doctor", env={"SLURM_JOB_END_TIME": "1"}).stdout
    assert "this is a Slurm job" in inside and "only by sampling" in inside
