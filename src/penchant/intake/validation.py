"""The validation stage: clean tables and their quality record, or a stop with a report."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl

from penchant.intake.errors import DataRejectedError
from penchant.intake.ingestion import read_inputs
from penchant.intake.masking import WITHHELD, could_be_person
from penchant.lake import Lake
from penchant.lake.files import Location, read_json, scan_table, write_json, write_table
from penchant.lake.stages import fingerprint
from penchant.lake.writing import replacing_folder
from penchant.schemas.quality import InputFile, Quality
from penchant.schemas.settings import Settings

QUALITY = "quality.json"
QUARANTINE = "quarantine.parquet"
REPORT = "validation.html"
SETTINGS_USED = {"events", "items", "users", "ratings", "exclude", "validation"}


def validate(ingested: Path, settings: Settings, lake: Lake, previous: Path | None = None) -> Path:
    """Return a stage folder with the clean tables, the quarantine and quality.json.

    `previous` is the quality.json of the last good night.
    """
    inputs = read_inputs(ingested)
    used = settings.model_dump(include=SETTINGS_USED)
    origin = fingerprint([inputs, used, sorted(lake.forgotten().digests)])
    last = read_quality(previous) if previous else None
    # A night with nothing new is the last good night over again, and finds its folder.
    compared_with = (last.compared_with if last.origin == origin else last.origin) if last else ""

    def build(folder: Path) -> None:
        quality = clean_and_judge(inputs, settings, lake, last, folder)
        quality.origin, quality.compared_with = origin, compared_with
        write_json(quality, folder / QUALITY)
        if failed := [check for check in quality.checks if check.result == "failed"]:
            report = _leave_report(quality, folder, lake)
            raise DataRejectedError(f"{failed[0].finding} The validation report is {report}")

    return lake.stage("validate", [origin, compared_with], build)


def read_quality(path: Path) -> Quality:
    return Quality(**read_json(path))


def clean_and_judge(
    inputs: list[InputFile], settings: Settings, lake: Lake, last: Quality | None, folder: Path
) -> Quality:
    from penchant.intake.checks import judge, load_great_expectations
    from penchant.intake.cleaning import clean
    from penchant.intake.findings import findings

    with ThreadPoolExecutor(1) as background:
        background.submit(load_great_expectations)  # seconds of import, while polars works
        cleaned = clean(inputs, settings, lake, folder)
    write_table(cleaned.quarantine, folder / QUARANTINE)
    checks = judge(list(findings(cleaned, last, settings)), settings.validation)
    return cleaned.quality.model_copy(update={"checks": checks})


def _leave_report(quality: Quality, folder: Path, lake: Lake) -> Location:
    import jinja2

    loader = jinja2.PackageLoader("penchant.intake")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template(REPORT)
    faults = scan_table(folder / QUARANTINE).drop("user_id").group_by("reason").head(10)
    rows = faults.sort("file", "line").collect().to_dicts()
    named = (scan_table(folder / name).select("user_id") for name in ("users.parquet", QUARANTINE))
    users = pl.concat(named).unique().collect().to_series()
    for row in rows:
        if row["value"] and could_be_person(row["value"], users):
            row["value"] = WITHHELD
    page = template.render(quality=quality, faults=rows)
    with replacing_folder(lake.rejected) as scratch:
        (scratch / REPORT).write_text(page, encoding="utf-8")
        for name in (QUALITY, QUARANTINE):
            (folder / name).rename(scratch / name)
    return lake.rejected / REPORT
