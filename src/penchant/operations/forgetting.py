"""Erasing people from everything the lake stores."""

import logging
import shutil
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from penchant.errors import InputError
from penchant.lake import Lake
from penchant.lake.files import appearing_whole, remove, scan_table, write_table
from penchant.lake.forgotten import Forgotten
from penchant.lake.pointer import holding_pointer
from penchant.lake.versions import Version, all_versions, seal
from penchant.lake.writing import replacing_folder, writing
from penchant.operations.retention import raw_folders
from penchant.schemas.columns import USER_ID

log = logging.getLogger(__name__)


def forget(lake: Lake, user_ids: Iterable[str]) -> set[str]:
    """Erase these users, and return the ones that anything was stored about."""
    wanted = {each.strip() for each in user_ids}
    if "" in wanted:
        raise InputError("A user id cannot be empty.")
    with holding_pointer(lake):
        pass  # a mistyped --lake must fail, not make a new lake and report success
    with writing(lake):
        _unfinished_mark(lake).touch()
        lake.forgotten().including(wanted).write(lake.forgotten_record)
        return finish_forgetting(lake) & wanted


def finish_forgetting(lake: Lake) -> set[str]:
    """Erase whoever is in the record, if that was begun and never ended. Hold the lake first."""
    if not _unfinished_mark(lake).exists():
        return set()
    forgotten, found = lake.forgotten(), set()
    remove(lake.cache)
    for folder in (*raw_folders(lake), lake.clean, lake.rejected):
        found |= _erase_rows(_rows_to_erase(folder, forgotten))
    with holding_pointer(lake):
        for version in all_versions(lake):
            found |= _erase_from_version(version, forgotten)
    _unfinished_mark(lake).unlink()
    return found


def _unfinished_mark(lake: Lake) -> Path:
    return lake.root / ".forgetting"


def _erase_from_version(version: Version, forgotten: Forgotten) -> set[str]:
    from penchant.report import write_report

    if version.is_damaged():
        log.warning("Removing the damaged version %s, since it cannot be searched", version.name)
        remove(version.folder)
        return set()
    rows = _rows_to_erase(version.folder, forgotten)
    if not rows:
        return set()
    with replacing_folder(version.folder) as copy:
        shutil.copytree(version.folder, copy, dirs_exist_ok=True)
        found = _erase_rows(
            {copy / path.relative_to(version.folder): ids for path, ids in rows.items()}
        )
        write_report(copy, version.manifest)
        seal(copy, version.manifest)
    return found


def _rows_to_erase(folder: Path, forgotten: Forgotten) -> dict[Path, list[str]]:
    tables = {path: scan_table(path) for path in folder.rglob("*.parquet")}
    return {
        path: user_ids
        for path, table in tables.items()
        if USER_ID in table.collect_schema() and (user_ids := forgotten.among(table))
    }


def _erase_rows(rows: dict[Path, list[str]]) -> set[str]:
    for path, user_ids in rows.items():
        with appearing_whole(path) as scratch:
            write_table(scan_table(path).remove(pl.col(USER_ID).is_in(user_ids)), scratch)
    return {each for user_ids in rows.values() for each in user_ids}
