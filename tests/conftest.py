import atexit
import io
import os
import shutil
import tempfile
from contextlib import redirect_stderr, redirect_stdout
from typing import NamedTuple

import pytest
from hypothesis import settings

import penchant.tasks  # noqa: F401 - switches telemetry off, before Prefect is imported
from benchmarks import data
from penchant.cli import main
from tests.support import QUICK, write_shop

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")

# Tests must never reach the developer's own server or settings.
for name in list(os.environ):
    if name.startswith(("PENCHANT_", "PREFECT_API", "PREFECT_PROFILE", "PREFECT_SERVER_API")):
        del os.environ[name]
HOME = os.environ["PREFECT_HOME"] = tempfile.mkdtemp(prefix="penchant-tests-")
atexit.register(shutil.rmtree, HOME, ignore_errors=True)


class Printed(NamedTuple):
    code: int
    out: str
    err: str


def run_command(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with redirect_stdout(out), redirect_stderr(err), pytest.raises(SystemExit) as ended:
        main([str(each) for each in arguments])
    return Printed(ended.value.code or 0, out.getvalue(), err.getvalue())


@pytest.fixture(scope="session")
def real_data():
    """The folder of real data sets, which are not ours to ship."""
    if not data.FOLDER.is_dir():
        pytest.skip(f"no real data in {data.FOLDER}; set REAL_DATA_DIR")
    return data.FOLDER


@pytest.fixture(scope="session")
def prefect_server():
    """A real server on loopback, which the flows of all tests share."""
    from penchant.cli.server import temporary_server

    with temporary_server():
        yield


@pytest.fixture(scope="session")
def cli(prefect_server):
    """Runs the penchant command in this process."""
    return run_command


@pytest.fixture(scope="session")
def lake(cli, tmp_path_factory):
    """A small simulated shop's lake after one night, beside its exports. Copy it to change it."""
    folder = tmp_path_factory.mktemp("shop")
    night = cli("run", "--config", write_shop(folder, QUICK))
    assert night.code == 0, night.err
    return folder / "data_lake"


@pytest.fixture
def shop(lake, tmp_path, monkeypatch):
    """A copy of that lake with its exports and settings, as the working folder."""
    shutil.copytree(lake.parent, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    return tmp_path
