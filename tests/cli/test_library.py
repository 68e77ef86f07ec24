"""libheadroom as other programs use it: released source, C++, and layouts that never change."""
import re
import subprocess

from harness import BUILD, HEADROOM, ROOT

RELEASED = ROOT / "tests/cli/released"
LIBRARY = BUILD / "predictor/libheadroom.so"
HEADERS = sorted((ROOT / "include/headroom").iterdir())
INCLUDES = "".join(f"#include <headroom/{path.name}>\n" for path in HEADERS) + "#include <stdio.h>\n"


def output(*command):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def build_and_run(compiler, source, folder, *flags):
    sanitize = ["-fsanitize=address,undefined"] if "libasan" in output("ldd", HEADROOM) else []
    link = LIBRARY, f"-Wl,-rpath,{LIBRARY.parent}", "-o", folder / "program"
    output(compiler, "-Wall", "-Werror", *flags, *sanitize, "-I", ROOT / "include", source, *link)
    return output(folder / "program")


def test_a_program_written_against_the_first_release_builds_and_runs(tmp_path):
    assert "\nplan 0\n" in build_and_run("cc", RELEASED / "program.c", tmp_path)


def test_every_function_links_from_cpp(tmp_path):
    names = re.findall(r" T (hr_\w+)@@HEADROOM_", output("nm", "-D", "--defined-only", LIBRARY))
    table = "void *functions[] = {" + ", ".join(f"(void *){name}" for name in names) + "};\n"
    main = 'int main() { printf("%d %u", HR_VERSION, hr_version()); }\n'
    (tmp_path / "main.cpp").write_text(INCLUDES + table + main)
    compiled, running = build_and_run("g++", tmp_path / "main.cpp", tmp_path, "-std=c++11", "-pedantic").split()
    assert len(names) > 43 and compiled == running
    assert f"[libheadroom.so.{int(running) // 1000000}]" in output("readelf", "--dynamic", LIBRARY)


def layout_statements():
    text = re.sub(r"/\*.*?\*/", "", "".join(path.read_text() for path in HEADERS), flags=re.DOTALL)
    for name, body in re.findall(r"^struct (hr_\w+) \{(.*?)^\};", text, re.MULTILINE | re.DOTALL):
        yield f'printf("{name} %zu\\n", sizeof(struct {name}));'
        for field in re.findall(r"(\w+)(?:\[\w+\])?[,;]", body):
            yield f'printf("{name}.{field} %zu\\n", offsetof(struct {name}, {field}));'


def test_no_public_structure_changes_its_size_or_moves_a_field(tmp_path):
    (tmp_path / "main.c").write_text(INCLUDES + "int main(void) {\n" + "\n".join(layout_statements()) + "\n}\n")
    found = set(build_and_run("cc", tmp_path / "main.c", tmp_path).splitlines())
    released = set((RELEASED / "layouts").read_text().splitlines())
    assert sorted(released - found) == [], "compiled programs rely on these: take new fields out of HR_RESERVED"
    assert sorted(found - released) == [], "add these to released/layouts"
