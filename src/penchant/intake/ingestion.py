"""Bringing tonight's files into the lake, parsing only those it has not seen."""

import hashlib
import logging
from pathlib import Path

from penchant.errors import InputError
from penchant.intake.files import SourceFile, find_files
from penchant.lake import Lake
from penchant.lake.files import appearing_whole, read_json, remove, write_json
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
    stamps = [(file.table, file.position, file.source, _stamp(file)) for file in files]

    def build(folder: Path) -> None:
        write_json([_bring_in(file, lake) for file in files], folder / INPUTS)

    ingested = lake.stage("ingest", stamps, build)
    if all(folder.exists() for folder in raw_folders(ingested, lake)):
        return ingested
    remove(ingested)
    return lake.stage("ingest", stamps, build)


def read_inputs(ingested: Path) -> list[InputFile]:
    return [InputFile(**each) for each in read_json(ingested / INPUTS)]


def raw_folders(ingested: Path, lake: Lake) -> list[Path]:
    return [lake.raw / each.raw for each in read_inputs(ingested)]


def _stamp(file: SourceFile) -> tuple[object, ...]:
    """Changes whenever the file does, and costs no reading."""
    status = file.path.stat()
    return file.name, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _bring_in(file: SourceFile, lake: Lake) -> InputFile:
    stamp = _stamp(file)
    try:
        with file.path.open("rb") as opened:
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
            write_json(write_raw(file, scratch, lake.forgotten()), scratch / READING)
            if _stamp(file) != stamp:
                raise file.refusal("it changed while it was read. Run again when it is complete.")
    return InputFile(
        table=file.table,
        source=file.position,
        name=file.name,
        sha256=digest,
        raw=raw.name,
        reading=read_json(raw / READING),
    )
