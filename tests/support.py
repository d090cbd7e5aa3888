"""Small shops and helpers for the tests that run whole nights."""

import hashlib
import os
import shutil
import sys
import time
from pathlib import Path

import polars as pl
import pytest

from penchant.lake import Lake
from penchant.lake.versions import open_version
from penchant.simulate import simulate_shop

ROOT = Path(__file__).parents[1]
PENCHANT = str(Path(sys.executable).with_name("penchant"))

SOURCES = 'lake = "data_lake"\nevents = ["events.csv"]\nitems = "items.csv"\nusers = "users.csv"\n'
QUICK = "[tuning]\ntrials = 3\n[bmf]\nsweeps = 30\n[evaluation]\nresamples = 200\n"


def small_shop():
    return simulate_shop(12_000, seed=1)


def write_shop(folder, settings=QUICK, shop=None):
    """Write a shop's exports and return its settings file."""
    (shop or small_shop()).write(folder)
    (folder / "penchant.toml").write_text(SOURCES + settings)
    return folder / "penchant.toml"


def write_events(events, folder=Path()):
    events.write_csv(folder / "events.csv", datetime_format="%Y-%m-%dT%H:%M:%SZ")


def with_next_day(events, days=1):
    """The events, and their last day's orders again on later days, of other items."""
    last_day = events.filter(
        pl.col("timestamp") > pl.col("timestamp").max() - pl.duration(days=1),
        pl.col("quantity") > 0,
    )
    later = last_day.with_columns(
        pl.col("timestamp") + pl.duration(days=days),
        pl.col("item_id").shuffle(seed=days),
        pl.col("order_id") + f"-{days}",
    )
    return pl.concat([events, later])


def current(lake="data_lake"):
    return open_version(Lake(Path(lake).absolute()))


def snapshot(folder):
    """The content of every file, to show that nothing changed."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path: hashlib.sha256(path.read_bytes()).hexdigest() for path in files}


def own_environment(home, **variables):
    """For a process that starts a Prefect server of its own, as on a new machine."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("PREFECT_")}
    kept.pop("DO_NOT_TRACK", None)
    return kept | {"PREFECT_HOME": str(home), **variables}


def eventually(look, seconds=180):
    """The first true thing that `look` returns."""
    deadline = time.monotonic() + seconds
    while not (found := look()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.3)
    return found


def chromium():
    return (
        shutil.which("chromium")
        or shutil.which("chromium-browser")
        or pytest.skip("no chromium on PATH")
    )
