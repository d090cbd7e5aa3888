"""From tonight's raw files to the clean tables, with the figures that the checks judge."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from penchant.errors import InputError
from penchant.intake import descriptions
from penchant.intake.attributes import LOOKS_PERSONAL
from penchant.intake.catalogue import Catalogue
from penchant.intake.descriptions import Descriptions
from penchant.intake.events import CleanEvents, clean_events
from penchant.intake.ledger import Ledger
from penchant.intake.profile import profile_of, ubiquitous_items
from penchant.intake.tables import OTHER, RawTable
from penchant.lake import Lake
from penchant.lake.files import write_table
from penchant.lake.stages import fingerprint
from penchant.schemas import limits
from penchant.schemas.columns import ITEM_ID, USER_ID
from penchant.schemas.quality import Column, InputFile, Quality, RowSum, Table
from penchant.schemas.settings import Settings

KEYS: dict[Table, str] = {"items": ITEM_ID, "users": USER_ID}


@dataclass(frozen=True, eq=False)
class Cleaned:
    """What the checks need, once the large tables are on disk."""

    quality: Quality
    ledgers: dict[Table, Ledger]
    described: dict[Table, Descriptions]
    """The tables that have a file of their own."""
    event_ids: dict[Table, pl.Series]
    reviewed_and_ordered: dict[Table, tuple[pl.Series, pl.Series] | None]
    excluded: list[str]
    """Those of `exclude.items` that the events have."""

    @property
    def quarantine(self) -> pl.DataFrame:
        return pl.concat(ledger.quarantine for ledger in self.ledgers.values())


def clean(inputs: list[InputFile], settings: Settings, lake: Lake, folder: Path) -> Cleaned:
    """Write events, items and users to the folder."""
    events = clean_events(_raw("events", inputs, settings, lake), settings)
    _refuse_nothing_kept(events)
    with ThreadPoolExecutor(1) as background:
        written = background.submit(write_table, events.in_order(), folder / "events.parquet")
        cleaned = _describe(events, inputs, settings, lake, folder)
        written.result()
    return cleaned


def _describe(
    events: CleanEvents, inputs: list[InputFile], settings: Settings, lake: Lake, folder: Path
) -> Cleaned:
    owners = descriptions.sort_event_columns(events)
    excluded = {"items": settings.exclude.items, "users": settings.exclude.guests or []}
    from_files = {
        name: descriptions.from_file(_raw(name, inputs, settings, lake), key, excluded[name])
        for name, key in KEYS.items()
        if getattr(settings, name)
    }
    tables, catalogues = {}, []
    for name, key in KEYS.items():
        own = [column for column, owner in owners.items() if owner == key]
        described = from_files.get(name) or descriptions.from_events(events, key, own)
        catalogues.append(Catalogue(name, described))
        tables[name] = catalogues[-1].build(events)
        write_table(tables[name], folder / f"{name}.parquet")
    tallies: dict[Table, tuple[Ledger, RowSum]] = {"events": (events.ledger, events.rows)}
    tallies |= {name: each.tally for name, each in from_files.items() if each.tally}
    left_out = _unused_event_columns(events, owners, list(from_files))
    events_content = fingerprint(_content(events.kept()))
    quality = Quality(
        content=fingerprint([events_content, *map(_content, tables.values())]),
        events_content=events_content,
        inputs=inputs,
        rows={name: rows for name, (_, rows) in tallies.items()},
        profile=profile_of(events),
        attributes=[column for each in catalogues for column in each.used],
        left_out=left_out + [column for each in catalogues for column in each.unused],
        ubiquitous_items=ubiquitous_items(events, tables["items"]),
    )
    return Cleaned(
        quality,
        {name: ledger for name, (ledger, _) in tallies.items()},
        from_files,
        {name: events.ids[key] for name, key in KEYS.items()},
        {name: events.reviewed_and_ordered(key) for name, key in KEYS.items()},
        events.bounds.excluded,
    )


def _raw(name: Table, inputs: list[InputFile], settings: Settings, lake: Lake) -> RawTable:
    raw = RawTable.of(name, inputs, settings, lake)
    if not raw.height:
        files = ", ".join(file.name for file in raw.files[:5])
        raise InputError(f"There are no rows in the {name} ({files}).")
    if raw.height > limits.MOST_ROWS:
        raise InputError(f"The {name} have {raw.height:,} rows; the limit is {limits.MOST_ROWS:,}.")
    return raw


def _refuse_nothing_kept(events: CleanEvents) -> None:
    if not events.rows.kept:
        reasons = events.rows.set_aside | events.rows.quarantined
        counts = "; ".join(f"{count:,}: {reason}" for reason, count in reasons.items())
        raise InputError(f"No row of the events can be used ({counts}).{events.ledger.example()}")


def _unused_event_columns(
    events: CleanEvents, owners: dict[str, str | None], with_files: list[Table]
) -> list[Column]:
    notes: dict[str | None, str] = {
        KEYS[name]: f"the {name} file is used instead" for name in with_files
    }
    notes[None] = "it describes neither the item nor the customer"
    return [
        Column(
            table="events",
            name=name,
            note=notes[owner] if events.ledger.raw.has(OTHER + name) else LOOKS_PERSONAL,
        )
        for name, owner in owners.items()
        if owner in notes
    ]


def _content(table: pl.DataFrame | pl.LazyFrame) -> object:
    """A sum of row hashes, which no order changes."""
    schema = table.collect_schema()
    row = pl.struct(_by_label(name, dtype) for name, dtype in schema.items())
    return schema.names(), table.lazy().select(row.hash().sum()).collect().item()


def _by_label(name: str, dtype: pl.DataType) -> pl.Expr:
    """Polars would hash an enum's codes, which say nothing of its labels."""
    if not isinstance(dtype, pl.Enum):
        return pl.col(name)
    hashes = dtype.categories.hash()
    codes = pl.col(name).to_physical()
    return codes.map_batches(lambda batch: hashes.gather(batch), pl.UInt64, is_elementwise=True)
