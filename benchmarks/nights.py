"""Whole nights, each in a process of its own, as a user runs them."""

import atexit
import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import polars as pl

from penchant.lake import Lake
from penchant.lake.versions import Version, open_version
from penchant.simulate import ISO_TIME, simulate_branches, simulate_shop

PENCHANT = str(Path(sys.executable).with_name("penchant"))
EXAMPLES = Path(__file__).parents[1] / "examples"
NEW_SHARE = 0.01
EVENTS_PER_FILE = 10_000_000
SOURCES = 'events = ["events*.csv"]\nitems = "items.csv"\nusers = "users.csv"\n'


@dataclass(frozen=True)
class Run:
    seconds: float
    gigabytes: float
    """Peak resident memory of the run's process. Prefect's server is another, of about 0.3 GB."""
    printed: str

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, {self.gigabytes:.2f} GB"


@dataclass(frozen=True)
class Night(Run):
    version: Version


@cache
def workplace() -> Path:
    folder = Path(tempfile.mkdtemp(prefix="penchant-benchmark-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def new_folder() -> Path:
    return Path(tempfile.mkdtemp(dir=workplace()))


def environment(**variables: str) -> dict[str, str]:
    """With a temporary Prefect server, whose start is part of the time."""
    quiet = {"DO_NOT_TRACK": "1", "PREFECT_SERVER_ANALYTICS_ENABLED": "false"}
    found = os.environ | quiet | {"PREFECT_HOME": str(workplace() / "prefect")} | variables
    found.pop("PREFECT_API_URL", None)
    return found


def run(command: list[object], folder: Path, **variables: str) -> Run:
    # GNU time, because a child of this large process would inherit its peak.
    timed = ["/usr/bin/time", "--format", "%M", *map(str, command)]
    started = time.perf_counter()
    done = subprocess.run(
        timed, cwd=folder, env=environment(**variables), capture_output=True, text=True
    )
    if done.returncode:
        raise RuntimeError(done.stderr)
    return Run(
        time.perf_counter() - started, int(done.stderr.split()[-1]) * 1024 / 1e9, done.stdout
    )


def night(folder: Path, *arguments: object, **variables: str) -> Night:
    done = run([PENCHANT, *(arguments or ["run"])], folder, **variables)
    return Night(**vars(done), version=open_version(Lake(folder / "data_lake")))


def two_nights(folder: Path, events: pl.DataFrame, file: str) -> tuple[Night, Night]:
    """A first night, then one with the last 1% of the rows added and the tuning reused."""
    old = round(events.height * (1 - NEW_SHARE))
    nights = []
    for rows in (events.head(old), events):
        rows.write_csv(folder / file, datetime_format=ISO_TIME)
        nights.append(night(folder))
    return nights[0], nights[1]


@cache
def simulated_nights(events: int) -> tuple[Night, Night]:
    folder, shop = new_folder(), simulate_shop(events * 104 // 100)  # repeated lines drop out
    shop.write(folder)
    (folder / "penchant.toml").write_text(SOURCES)
    return two_nights(folder, shop.events.head(events), "events.csv")


def large_shop(events: int) -> Path:
    """The folder of a simulated shop's settings and exports, in files of ten million events."""
    folder, files = new_folder(), -(-events // EVENTS_PER_FILE)
    for number, shop in enumerate(simulate_branches(events * 104 // 100, files)):
        shop.events.head(events // files).write_csv(
            folder / f"events-{number}.csv", datetime_format=ISO_TIME
        )
    shop.items.write_csv(folder / "items.csv")
    shop.users.write_csv(folder / "users.csv")
    (folder / "penchant.toml").write_text(SOURCES)
    return folder


def large_lake() -> Path:
    return simulated_nights(10_000_000)[1].version.folder.parents[1]
