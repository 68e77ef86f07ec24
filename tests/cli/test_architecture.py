"""The architecture page tells the truth about the folders."""
import re

from harness import ROOT

PAGE = (ROOT / "docs/architecture.md").read_text()
LISTED = re.findall(r"^      (\w+)/ ", PAGE.partition("    launcher/\n")[2].partition("    tests/")[0], re.MULTILINE)


def test_the_page_lists_every_folder_of_the_launcher():
    assert sorted(LISTED) == sorted(path.name for path in (ROOT / "launcher").iterdir() if path.is_dir())


def test_a_folder_includes_only_those_listed_below_it():
    for place, folder in enumerate(LISTED):
        for path in (ROOT / "launcher" / folder).rglob("*.[ch]"):
            assert set(re.findall(r'#include "(\w+)/', path.read_text())) <= set(LISTED[place:]), path
