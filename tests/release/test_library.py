"""libheadroom as other programs use it: the released example, C++, and what it exports."""
import re
import subprocess

from harness import BUILD, ROOT

RELEASED = ROOT / "tests/release/released"
LIBRARY = BUILD / "predictor/libheadroom.so"
HEADERS = sorted((ROOT / "include/headroom").iterdir())
INCLUDES = "".join(f"#include <headroom/{path.name}>\n" for path in HEADERS) + "#include <stdio.h>\n"


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_and_run(compiler, source, folder, *flags):
    sanitize = ["-fsanitize=address,undefined"] if "libasan" in output("ldd", LIBRARY) else []
    link = LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-o", folder / "program"
    output(compiler, "-Wall", "-Werror", *flags, *sanitize, "-I", ROOT / "include", source, *link)
    return output(folder / "program")


def functions():
    return re.findall(r" T (\w+)", output("nm", "-D", "--defined-only", LIBRARY))


def test_the_example_of_both_releases_builds_and_runs(tmp_path):
    """Releases 0.1.0 and 0.2.0 had the same example."""
    said = build_and_run("cc", RELEASED / "example.c", tmp_path)
    mebibytes, seconds = map(int, re.match(r"3 similar runs: expect (\d+) MiB and (\d+) s\n", said).groups())
    assert 2000 < mebibytes < 2800 and 700 < seconds < 900 and "chance of passing the ceiling" in said


def test_the_library_exports_only_what_its_headers_declare():
    declared = "".join(path.read_text() for path in HEADERS)
    assert set(functions()) == set(re.findall(r"(?<!typedef bool )(?<!typedef void )\b(hr_\w+)\(", declared))


def test_every_function_links_from_cpp(tmp_path):
    names = functions()
    table = "void *functions[] = {" + ", ".join(f"(void *){name}" for name in names) + "};\n"
    main = 'int main() { printf("%d %u", HR_VERSION, hr_version()); }\n'
    (tmp_path / "main.cpp").write_text(INCLUDES + table + main)
    compiled, running = build_and_run("g++", tmp_path / "main.cpp", tmp_path, "-std=c++11", "-pedantic").split()
    assert len(names) > 43 and compiled == running
    assert f"[libheadroom.so.{int(running) // 1000000}]" in output("readelf", "--dynamic", LIBRARY)
