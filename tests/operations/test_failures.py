"""Kills, a full disk and rival runs: readers see a whole version, and the next night succeeds."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import polars as pl
import pytest

import penchant
from penchant import intake
from penchant.lake import Lake
from penchant.lake.versions import all_versions
from penchant.tasks import data
from tests.support import PENCHANT, current, small_shop, with_next_day, write_events

NEXT_DAY = with_next_day(small_shop().events)


def read_by_customers(lake="data_lake"):
    """The version behind the Python interface, once it and the fixed paths are found whole."""
    assert not any(each.is_damaged() for each in all_versions(Lake(Path(lake))))
    assert penchant.load(lake).recommend(["C0002"]).height == 10
    assert (
        len({pl.read_parquet(each)["version"][0] for each in Path(lake).glob("current/*.parquet")})
        == 1
    )
    return current(lake).name


def test_a_kill_in_every_stage_and_at_every_step_of_publishing(cli, shop):
    write_events(NEXT_DAY)
    Path("graves.txt").touch()
    retuned = os.environ | {"PENCHANT_TUNING__REUSE_WITHIN": "0"}
    command = [sys.executable, "-P", Path(__file__).with_name("dying_night.py")]
    seen = [read_by_customers()]
    while (
        night := subprocess.run(command, env=retuned, capture_output=True, text=True)
    ).returncode:
        assert night.returncode == -signal.SIGKILL, night.stderr
        seen.append(read_by_customers())

    graves = Path("graves.txt").read_text().splitlines()
    assert set(current().manifest["timings"]) - set(graves) <= {"recall tuning", "score last lists"}
    assert {"report", "publish history.json", "publish current.json"} <= set(graves)
    assert read_by_customers() != seen[0]
    assert set(seen) <= {seen[0], current().name}
    assert Path("data_lake/current").resolve() == current().folder
    assert not list(Path("data_lake").rglob(".unfinished-*"))


def test_two_runs_started_together_make_one_version(cli, shop):
    write_events(NEXT_DAY)
    runs = [
        subprocess.Popen([PENCHANT, "run"], stdout=subprocess.PIPE, text=True) for _ in range(2)
    ]
    while any(each.poll() is None for each in runs):
        read_by_customers()
        time.sleep(0.5)
    said = "".join(each.communicate()[0] for each in runs)
    assert [each.returncode for each in runs] == [0, 0]
    assert (said.count("Promoted"), said.count("Nothing is new")) == (1, 1)


@pytest.fixture
def small_disk(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", disk]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("mounting a small disk needs root")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


def test_a_full_disk_is_named_and_costs_nothing(cli, shop, small_disk):
    lake = shutil.copytree("data_lake", small_disk / "lake", symlinks=True)
    write_events(NEXT_DAY)
    first, filler = current().name, small_disk / "filler"
    for kilobytes_left in (0, 40, 400, 1200):
        filler.unlink(missing_ok=True)
        filler.write_bytes(bytes(shutil.disk_usage(small_disk).free - 1024 * kilobytes_left))
        night = cli("run", "--lake", lake)
        assert (night.code, "The disk is full" in night.err) == (1, True), night.err
        assert read_by_customers(lake) == first
    filler.unlink()
    assert "Promoted" in cli("run", "--lake", lake).out


@pytest.mark.parametrize(("number", "attempts"), [(errno.ESTALE, 2), (errno.EACCES, 1)])
def test_only_transient_errors_are_retried(cli, shop, monkeypatch, number, attempts):
    calls, real = [], intake.ingest

    def failing_once(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise OSError(number, os.strerror(number))
        return real(*arguments)

    monkeypatch.setattr(data.intake, "ingest", failing_once)
    assert (cli("run").code == 0) == (attempts > 1)
    assert len(calls) == attempts
