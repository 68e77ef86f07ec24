import os
from pathlib import Path

import pytest

from harness import SITE_ACCOUNT, SITE_UID

# These install the package, which must make the account itself.
WITH_PACKAGE = {"test_admin.py", "test_systemd.py"}


def pytest_collection_finish(session):
    if "HEADROOM_GUEST" not in os.environ:
        raise pytest.UsageError("these tests change the machine: run them through tests/guest/suite")
    has_account = "\nheadroom:" in Path("/etc/passwd").read_text()
    if not has_account and not WITH_PACKAGE & {item.path.name for item in session.items}:
        for name, line in ("passwd", SITE_ACCOUNT), ("group", f"headroom:x:{SITE_UID}:\n"):
            with open(f"/etc/{name}", "a") as file:
                file.write(line)


def pytest_runtest_logreport(report):
    """A guest is slow and may be cut off, so a failure is shown at once."""
    if report.failed:
        print(f"\n{report.nodeid}\n{report.longreprtext}", flush=True)
