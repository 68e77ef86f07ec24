"""docs/internals/security.md tells the truth about the code that runs as root."""
import json
import re
import subprocess

import pytest

from harness import BUILD, ROOT

SOURCES = ROOT / "launcher"
PAGE = (ROOT / "docs/internals/security.md").read_text()
ROWS = {
    name: (re.findall(r"`(\S+)`", files), int(lines.replace(",", "")))
    for name, files, lines in re.findall(r"(?m)^\| `([^`]+)` \|.*\| (`.*`) \| ([\d,]+) \|$", PAGE)
}


def listed(name):
    """A name without an ending stands for a module's .c and .h."""
    found = [set(SOURCES.glob(word if "." in word else word + ".[ch]")) for word in ROWS[name][0]]
    assert all(found), ROWS[name]
    return {path.resolve() for paths in found for path in paths}


def compiled_into(program):
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    files = [(BUILD / entry["file"]).resolve() for entry in entries if entry["output"].startswith(program + ".p/")]
    for path in files:
        top = SOURCES if SOURCES in path.parents else ROOT / "predictor"
        files += {top / name for name in re.findall(r'#include "(.*)"', path.read_text())} - set(files)
    return set(files)


@pytest.mark.parametrize("program", ["headroom-helper", "headroom-hook"])
def test_the_page_lists_all_that_a_root_program_is_built_from(program):
    assert compiled_into(program) == listed(program)


@pytest.mark.parametrize("name", ROWS)
def test_the_line_counts_are_within_a_tenth(name):
    assert sum(len(path.read_text().splitlines()) for path in listed(name)) == pytest.approx(ROWS[name][1], rel=0.1)


def test_every_privileged_file_is_listed_and_the_hook_stays_small():
    assert len(ROWS) == 6
    assert set((SOURCES / "privileged").glob("*.[ch]")) <= set().union(*map(listed, ROWS))
    assert ROWS["headroom-hook"][1] <= 2800


def test_the_hook_links_no_forecast_or_library_and_starts_no_shell():
    program = BUILD / "headroom-hook"
    facts = subprocess.run(["readelf", "--wide", "--dynamic", "--syms", program], check=True, text=True,
                           stdout=subprocess.PIPE).stdout
    assert set(re.findall(r"NEEDED.*\[lib(\w+)", facts)) <= {"c", "m", "asan", "ubsan"}
    assert not re.findall(r" hr_(?!banker_|bookings_|node_)\w+", facts)
    assert not re.findall(r" (sqlite3\w+|ini_\w+|json_\w+|system|popen|dlopen|getenv)\b", facts)
    assert b"/bin/sh" not in program.read_bytes()
