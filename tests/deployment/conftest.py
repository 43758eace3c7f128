import pytest

from tests.files import write_tangle
from tests.processes import starter


@pytest.fixture
def tangle(tmp_path):
    return write_tangle(tmp_path / "in.parquet")


@pytest.fixture
def start(tmp_path):
    with starter(tmp_path) as start:
        yield start
