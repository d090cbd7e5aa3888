from pathlib import Path

import polars as pl
import pytest

from penchant.intake import ingest, read_quality, validate
from penchant.intake.cleaning import clean
from penchant.intake.ingestion import read_inputs
from penchant.lake import Lake
from penchant.lake.files import read_table
from penchant.schemas.settings import Settings


class Night:
    def __init__(self, folder, quality, quarantine):
        self.folder, self.quality, self.quarantine = folder, quality, quarantine
        self.events, self.items, self.users = (
            read_table(folder / f"{name}.parquet") for name in ("events", "items", "users")
        )
        self.rows = quality.rows["events"]
        for rows in quality.rows.values():
            gone = sum(rows.set_aside.values()) + sum(rows.quarantined.values())
            assert rows.read == rows.kept + rows.merged + gone
        assert self.rows.kept == self.events.height
        assert quarantine.height == sum(sum(r.quarantined.values()) for r in quality.rows.values())

    def check(self, name):
        return next(each for each in self.quality.checks if each.name == name)

    @property
    def faults(self):
        return self.quarantine.select("line", "reason").rows()

    @property
    def left_out(self):
        return {each.name: each.note for each in self.quality.left_out}


class Shop:
    """A folder of exports, and a lake beside it."""

    def __init__(self, root: Path):
        self.folder, self.lake = root / "exports", Lake(root / "lake")
        self.folder.mkdir()

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, pl.DataFrame):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        elif path.suffix == ".parquet":
            content.write_parquet(path)
        elif path.suffix == ".jsonl":
            content.write_ndjson(path)
        elif path.suffix == ".xlsx":
            content.write_excel(path)
        else:
            content.write_csv(path, separator="\t" if path.suffix == ".tsv" else ",")
        return name

    def settings(self, events, **settings):
        events = events if isinstance(events, list) else [events]
        return Settings(**{"data_folder": self.folder, "events": events} | settings)

    def night(self, events="events.csv", after=None, **given):
        """Both stages, as a run has them."""
        settings = self.settings(events, **given)
        previous = after and after.folder / "quality.json"
        folder = validate(ingest(settings, self.lake), settings, self.lake, previous)
        quarantine = read_table(folder / "quarantine.parquet")
        return Night(folder, read_quality(folder / "quality.json"), quarantine)

    def read(self, content, name="events.csv", source=None, **given):
        """The clean tables of one events file, before any tolerance is applied."""
        settings = self.settings({"path": self.write(name, content), **(source or {})}, **given)
        inputs = read_inputs(ingest(settings, self.lake))
        cleaned = clean(inputs, settings, self.lake, self.lake.root)
        return Night(self.lake.root, cleaned.quality, cleaned.quarantine)


@pytest.fixture
def shop(tmp_path):
    return Shop(tmp_path)


@pytest.fixture(scope="session")
def new_shop(tmp_path_factory):
    return lambda: Shop(tmp_path_factory.mktemp("shop"))
