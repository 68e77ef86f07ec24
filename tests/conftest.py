import os
import signal

import pytest

from harness import Headroom


def pytest_configure():
    """Under `nohup` or `&`, the tests' jobs would inherit ignored signals. A handler is not inherited."""
    for number in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
        if signal.getsignal(number) == signal.SIG_IGN:
            signal.signal(number, lambda *_: None)


def pytest_collection_finish(session):
    """A file named guest_*.py is collected only when it is named on the command line."""
    if "HEADROOM_GUEST" not in os.environ and any(item.path.name.startswith("guest_") for item in session.items):
        raise pytest.UsageError("these tests change the machine: run them through tests/guest/suite")


def pytest_runtest_logreport(report):
    """A guest is slow and may be cut off, so a failure is shown at once."""
    if report.failed and "HEADROOM_GUEST" in os.environ:
        print(f"\n{report.nodeid}\n{report.longreprtext}", flush=True)


@pytest.fixture
def headroom(tmp_path):
    runner = Headroom(tmp_path)
    yield runner
    runner.end_started()
