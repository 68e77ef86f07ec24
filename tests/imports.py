"""What the tests of `headroom import` share."""
import json

from harness import ROOT

FORMATS = ROOT / "tests/history/formats"
MARCH = 1709251200  # 2024-03-01T00:00:00Z
HOUR = 3600


def read(headroom, source, *args, **keywords):
    """The runs and the messages for a sample's name, or for text or bytes."""
    if isinstance(source, bytes) or "\n" in source:
        path = headroom.folder / "input"
        path.write_bytes(source if isinstance(source, bytes) else source.encode())
    else:
        path = FORMATS / source
    result = headroom("import", "--print", *args, path, **keywords)
    return [json.loads(line) for line in result.stdout.splitlines()], result.stderr


def holds(run, **expected):
    assert {key: run.get(key) for key in expected} == expected


def each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())
