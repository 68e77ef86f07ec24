import pytest

from harness import Headroom


@pytest.fixture
def headroom(tmp_path):
    runner = Headroom(tmp_path)
    yield runner
    runner.end_started()
