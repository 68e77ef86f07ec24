import os

import pytest


def pytest_collection_finish(session):
    if "HEADROOM_GUEST" not in os.environ:
        raise pytest.UsageError("these tests change the machine: run them through tests/guest/suite")
