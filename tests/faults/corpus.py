"""The programs and idioms that tests/faults/differential runs: each is one line for /bin/sh, in an empty folder.

`run` takes a line that starts with a slash as its command, with no shell.
"""
import shlex
from pathlib import Path
from typing import NamedTuple


class Case(NamedTuple):
    name: str
    line: str
    tags: str = ""  # quick: also in a guest; disk: also on the slow disk; shell: also in the workflows' own shells
    awaits: str = ""  # a file that a background process writes last


def python(*lines):
    return "/usr/bin/python3 -IS -c " + shlex.quote("; ".join(lines))


CASES = [
    # What is inherited. Python ignores some signals of its own accord, so sed reads those: up to 28, since
    # glibc keeps 32 and 33 for itself.
    Case("probe", str(Path(__file__).with_name("probe")), "quick shell"),
    Case("signals", r"/bin/sed -nE 's/^(SigBlk|SigIgn).*(.{7})$/\1 \2/p' /proc/self/status", "quick"),
    Case("stdin", "cat", "quick"),
    Case("descriptors", "exec 3>three 4<three; echo a >&3; cat <&4; exec >&- 2>&-; echo b >&3"),
    # How it ends.
    Case("exit", "echo out; echo err >&2; exit 3", "quick shell"),
    Case("own statuses", "exit 137"),
    Case("signal", "kill -TERM $$"),
    Case("missing", "true; no-such-program"),
    Case("trap", "trap 'echo caught' HUP; trap 'echo end' EXIT; kill -HUP $$; echo after"),
    Case("timeout", "timeout 0.1 sleep 60"),
    Case("stop", "sleep 0.2 & kill -STOP $!; sleep 0.2; kill -CONT $!; wait $!"),
    Case("rlimit", "ulimit -f 1; trap '' XFSZ; head -c 9999 /dev/zero >big"),
    # Output and shell syntax.
    Case("bytes", r"printf 'a\000b\377\r'; printf 'no end' >&2"),
    Case("much output", "seq 300000; seq 30000 >&2"),
    Case("quoting", r"""printf '%s\n' "a  'b'" '$HOME #x' \* "$#" é"""),
    Case("builtin", r"echo -e 'a\tb'", "shell"),
    Case("pipefail", "false | cat; echo $?", "shell"),
    Case("unset", 'echo "$no_such_variable"', "shell"),
    Case("bash", "cat <(echo {1..3}) 2>/dev/null", "shell"),
    Case("function", "bash -c exported_function", "shell"),
    # Writers and readers.
    Case("writer", "dd if=/dev/zero of=f bs=1M count=200 status=none", "disk"),
    Case("synced writer", "dd if=/dev/zero of=f bs=64k count=64 conv=fsync status=none"),
    Case("small files", "seq 500 | split -l 1; tar cf - x* | tar tf - | wc -l; chmod 600 xaa; ln -s xaa link"),
    Case("reader", "head -c 60M /dev/zero >f; for i in 1 2 3 4; do cat f >/dev/null; done", "disk"),
    Case("mmap", python("import mmap", "f = open('f', 'w+b')", "f.truncate(60 << 20)",
                        "m = mmap.mmap(f.fileno(), 0)", "m[::4096] = b'x' * 15360", "print(sum(m[::4096]))"),
         "quick disk"),
    Case("sqlite", python("import sqlite3", "c = sqlite3.connect('db')", "c.execute('create table t (x)')",
                          "c.executemany('insert into t values (?)', zip(range(20000)))", "c.commit()")),
    Case("sort", "seq 200000 | sort -S 1M -T . --parallel=2 -r | gzip -1n >out.gz"),
    Case("compiler", "echo 'int main(void) { return 7; }' | cc -x c -o seven - && ./seven"),
    # Memory, threads and other processes.
    Case("growth", python("print(len([b'x' * (i + 10**6) for i in range(150)]))"), "quick"),
    Case("threads", "seq 300000 | xz -0 -T4 --block-size=200k | xz -d | cksum"),
    Case("pool of workers", python("import multiprocessing", "print(multiprocessing.Pool(3).map(abs, range(-5, 0)))")),
    Case("node", "node -e 'setTimeout(() => console.log(Buffer.alloc(5e7, 1).length), 50)'"),
    Case("forks", "seq 100 | xargs -P 4 -n 1 echo | sort -n"),
    Case("broken pipe", "yes | head -n 2", "quick"),
    Case("fifo", "mkfifo p; seq 50000 >p & wc -l <p; wait; rm p"),
    Case("lock", "for i in 1 2 3; do flock l sh -c 'sleep 0.05; echo x >>out' & done; wait"),
    Case("job server", r"printf 'all: a b\na b:\n\t@touch $@\n' >inner; make -s --no-print-directory -j2 -f inner"),
    # Work that outlives its shell.
    Case("background", "(sleep 1; echo result >out) >log 2>&1 &", "quick shell", "out"),
    Case("background output", "(sleep 1; echo late; touch out) &", awaits="out"),
    Case("daemon", "setsid -f sh -c 'sleep 1; touch out' </dev/null >/dev/null 2>&1", awaits="out"),
]
