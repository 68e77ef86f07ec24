"""The architecture page tells the truth about the folders."""
import collections
import graphlib
import os
import re

from harness import ROOT

PAGE = (ROOT / "docs/internals/architecture.md").read_text()
LEVELS = {folder: int(level) for level, folder in re.findall(r"^\| (\d) \| `([\w/]+)` ", PAGE, re.MULTILINE)}
SOURCES = [path for top in ("launcher", "predictor") for path in (ROOT / top).rglob("*.[ch]")]


def included_by(path):
    top = ROOT / path.relative_to(ROOT).parts[0]
    for name in re.findall(r'#include "(.+)"', path.read_text()):
        yield next(ROOT / os.path.normpath(base / name) for base in (path.parent, top) if (base / name).exists())


def folder_of(path):
    return str(path.parent.relative_to(ROOT))


def test_the_page_lists_every_folder_on_at_most_seven_levels():
    assert set(LEVELS) == set(map(folder_of, SOURCES)) and max(LEVELS.values()) <= 7


def test_a_folder_includes_only_lower_levels():
    upward = [(folder_of(path), path.name, folder_of(other)) for path in SOURCES for other in included_by(path)
              if other.parent != path.parent and LEVELS[folder_of(other)] >= LEVELS[folder_of(path)]]
    assert upward == []


def test_no_files_include_each_other():
    """A source file and its header count as one."""
    graph = collections.defaultdict(set)
    for path in SOURCES:
        others = {other.with_suffix("") for other in included_by(path)}
        graph[path.with_suffix("")] |= others - {path.with_suffix("")}
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)


def test_no_two_structures_share_a_name():
    names = collections.Counter(name for path in [*SOURCES, *(ROOT / "include").rglob("*.h")]
                                for name in re.findall(r"\b(?:struct|enum) (\w+) \{", path.read_text()))
    assert [name for name, count in names.items() if count > 1] == []


def test_the_files_that_the_page_names_exist():
    names = re.findall(r"`(\w+/[\w/]*(?:\.[ch])?)`", PAGE)
    assert len(names) > 30
    assert [name for name in names if not (ROOT / name).exists() and not (ROOT / "launcher" / name).exists()] == []
