import os

import pytest


def pytest_collection_finish(session):
    if "HEADROOM_GUEST" not in os.environ:
        raise pytest.UsageError("these tests change the machine: run them through tests/guest/suite")


def pytest_runtest_logreport(report):
    """A guest is slow and may be cut off, so a failure is shown at once."""
    if report.failed:
        print(f"\n{report.nodeid}\n{report.longreprtext}", flush=True)
