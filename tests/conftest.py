import pytest
from hypothesis import settings

from benchmarks import data

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are not ours to ship."""
    if not data.FOLDER.is_dir():
        pytest.skip(f"no real data in {data.FOLDER}; set REAL_DATA_DIR")
    return data.FOLDER
