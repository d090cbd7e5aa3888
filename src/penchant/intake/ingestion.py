"""Bringing tonight's files into the lake, parsing only those it has not seen."""

import hashlib
import logging
from collections import ChainMap
from itertools import groupby
from pathlib import Path

from penchant import compute
from penchant.errors import InputError
from penchant.intake.discovery import find_files
from penchant.intake.files import SourceFile
from penchant.lake import Lake
from penchant.lake.files import (
    Location,
    appearing_whole,
    drop_copy,
    local,
    read_json,
    remove,
    stamp_of,
    write_json,
)
from penchant.lake.forgotten import Forgotten
from penchant.lake.stages import code_fingerprint, fingerprint
from penchant.schemas.quality import InputFile
from penchant.schemas.settings import Settings

log = logging.getLogger(__name__)

INPUTS = "inputs.json"
READING = "reading.json"
# Settings that act on the raw tables, so that changing one parses nothing again.
APPLIED_LATER = {
    "path",
    "codes",
    "list_separator",
    "year_pattern",
    "date_order",
    "reviews",
    "only",
}


def ingest(settings: Settings, lake: Lake) -> Path:
    """Return a stage folder that lists tonight's files, each of which is now in raw/."""
    if not settings.events:
        raise InputError("There are no events to read. Give --events FILE, or run `penchant init`.")
    files = find_files(settings)
    stamps = [(file.table, file.position, file.source, file.name, file.stamp) for file in files]

    def build(folder: Path) -> None:
        hands = _dealt(files, len(compute.site.get().threads()))
        inputs = ChainMap(*compute.map(_bring_all_in, compute.keep(hands), lake, lake.forgotten()))
        write_json([inputs[place] for place in range(len(files))], folder / INPUTS)

    ingested = lake.stage("ingest", stamps, build)
    if all(folder.exists() for folder in raw_folders(ingested, lake)):
        return ingested
    remove(lake.cache / ingested.name)
    return lake.stage("ingest", stamps, build)


def read_inputs(ingested: Path) -> list[InputFile]:
    return [InputFile(**each) for each in read_json(ingested / INPUTS)]


def raw_folders(ingested: Path, lake: Lake) -> list[Location]:
    return [lake.raw / each.raw for each in read_inputs(ingested)]


def _dealt(files: list[SourceFile], workers: int) -> list[dict[int, SourceFile]]:
    """One hand for each worker, which reads a file with all its cores.

    Files of one size stay together: they may be copies, which would write the same folder.
    """
    hands: list[dict[int, SourceFile]] = [{} for _ in range(workers)]
    loads, sizes = [0] * workers, [file.stamp[0] for file in files]
    largest_first = sorted(range(len(files)), key=sizes.__getitem__, reverse=True)
    for size, places in groupby(largest_first, sizes.__getitem__):
        lightest, alike = loads.index(min(loads)), {place: files[place] for place in places}
        hands[lightest] |= alike
        loads[lightest] += size * len(alike)
    return hands


def _bring_all_in(
    hand: dict[int, SourceFile], lake: Lake, forgotten: Forgotten
) -> dict[int, InputFile]:
    inputs = {}
    for place, file in sorted(hand.items()):
        try:
            inputs[place] = _bring_in(file, lake, forgotten)
        finally:
            drop_copy(file.origin)
    return inputs


def _bring_in(file: SourceFile, lake: Lake, forgotten: Forgotten) -> InputFile:
    if (stamp := stamp_of(file.origin)) is None:
        raise file.refusal("it has gone, or is on a disk that the cluster's workers do not share.")
    try:
        with local(file.origin).open("rb") as opened:
            digest = hashlib.file_digest(opened, "sha256").hexdigest()
    except PermissionError:
        raise file.refusal("there is no permission to read it.") from None
    how = file.source.model_dump(exclude=APPLIED_LATER)
    way = fingerprint([file.table, file.format, file.partition, how, code_fingerprint()])
    raw = lake.raw / f"{digest[:20]}-{way[:8]}"
    if not raw.exists():
        from penchant.intake.raw import write_raw

        log.info("Reading %s", file.name)
        with appearing_whole(raw) as scratch:
            scratch.mkdir()
            write_json(write_raw(file, scratch, forgotten), scratch / READING)
            if stamp_of(file.origin) != stamp:
                raise file.refusal("it changed while it was read. Run again when it is complete.")
            if lake.forgotten().digests != forgotten.digests:  # a worker outlived its run
                raise file.refusal("someone was erased while it was read. Run again.")
        drop_copy(raw)  # a worker outlives the night, and must keep nothing of anyone
    return InputFile(
        table=file.table,
        source=file.position,
        name=file.name,
        sha256=digest,
        raw=raw.name,
        reading=read_json(raw / READING),
    )
