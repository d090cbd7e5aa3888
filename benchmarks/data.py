"""The real data sets, from the folder that REAL_DATA_DIR names."""

import os
import tempfile
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from penchant.lake import Lake
from penchant.lake.files import read_table
from penchant.schemas.columns import EVENTS

FOLDER = Path(os.environ.get("REAL_DATA_DIR", Path(__file__).parents[2] / "shared" / "data"))
EXAMPLES = Path(__file__).parents[1] / "examples"
NAMES = ("ml-100k", "ml-1m", "online-retail", "book-crossing")


class Tables(NamedTuple):
    """Clean tables. The events are in the order of their file, which defines ML-100K's folds."""

    events: pl.DataFrame
    items: pl.DataFrame | None = None
    users: pl.DataFrame | None = None


@cache
def load(name: str) -> Tables:
    """A set as the product reads it with its example settings, but with nothing excluded."""
    from penchant.intake.cleaning import clean
    from penchant.intake.events import clean_events
    from penchant.intake.ingestion import ingest, read_inputs
    from penchant.intake.tables import RawTable
    from penchant.schemas.settings import resolve

    example = EXAMPLES / f"{'ml-1m-csv' if name == 'ml-1m' else name}.toml"
    as_published = {"exclude": {"items": []}, "events": [{"attributes": []}]}
    settings = resolve(example, {"data_folder": FOLDER / name} | as_published)
    with tempfile.TemporaryDirectory() as folder:
        lake = Lake(Path(folder))
        inputs = read_inputs(ingest(settings, lake))
        log = clean_events(RawTable.of("events", inputs, settings, lake), settings)
        events = log.kept().cast(EVENTS).collect().rechunk()
        if not settings.items and "title" not in inputs[0].reading.columns:
            return Tables(events)
        clean(inputs, settings, lake, lake.root)
        items, users = (read_table(lake.root / f"{each}.parquet") for each in ("items", "users"))
    return Tables(
        events, items.rename({"era": "year"}, strict=False), users if settings.users else None
    )
