"""Erasing people from everything the lake stores."""

import logging
import shutil
from collections.abc import Sequence
from pathlib import Path

import polars as pl

from penchant.errors import InputError
from penchant.intake.validation import QUARANTINE
from penchant.lake import Lake
from penchant.lake.files import (
    Location,
    appearing_whole,
    file_sizes,
    local,
    read_table,
    remove,
    scan_table,
    write_table,
)
from penchant.lake.forgotten import Forgotten
from penchant.lake.pointer import holding_pointer
from penchant.lake.stored import StoredPath
from penchant.lake.versions import Version, all_versions, seal
from penchant.lake.writing import replacing_folder, writing
from penchant.operations.retention import all_raw_folders
from penchant.schemas.columns import USER_ID
from penchant.schemas.ids import clean_ids

log = logging.getLogger(__name__)


def forget(lake: Lake, user_ids: Sequence[str]) -> dict[str, bool]:
    """Erase these users, and say for each whether anything was stored about them."""
    stored_as = clean_ids(pl.Series(user_ids, dtype=pl.String)).to_list()
    if not all(stored_as):
        raise InputError("A user id cannot be empty.")
    with holding_pointer(lake):
        pass  # a mistyped --lake must fail, not make a new lake and report success
    with writing(lake):
        _unfinished_mark(lake).touch()
        lake.forgotten().including(stored_as).write(lake.forgotten_record)
        found = finish_forgetting(lake)
    if isinstance(lake.forgotten_record, StoredPath) and lake.forgotten_record.keeps_history():
        log.warning(
            "The bucket has versioning: its noncurrent objects hold them until they expire."
        )
    return {given: each in found for given, each in zip(user_ids, stored_as, strict=True)}


def finish_forgetting(lake: Lake) -> set[str]:
    """Erase whoever is in the record, if that was begun and never ended. Hold the lake first."""
    if not _unfinished_mark(lake).exists():
        return set()
    forgotten, found = lake.forgotten(), set()
    remove(lake.cache)
    for folder in (*all_raw_folders(lake), lake.clean, lake.rejected):
        found |= _erase_rows(folder, _rows_to_erase(folder, forgotten))
    with holding_pointer(lake):
        for version in all_versions(lake):
            found |= _erase_from_version(version, forgotten)
        if isinstance(lake.current, StoredPath):  # copies, where a disk has a link
            found |= _erase_rows(lake.current, _rows_to_erase(lake.current, forgotten))
    _unfinished_mark(lake).unlink()
    return found


def _unfinished_mark(lake: Lake) -> Location:
    return lake.root / ".forgetting"


def _erase_from_version(version: Version, forgotten: Forgotten) -> set[str]:
    from penchant.report import write_report

    if version.is_damaged():
        return _erase_from_damaged(version, forgotten)
    rows = _rows_to_erase(version.folder, forgotten)
    if not rows:
        return set()
    with replacing_folder(version.folder) as copy:
        shutil.copytree(version.part(), copy, dirs_exist_ok=True)
        found = _erase_rows(copy, rows)
        write_report(copy, version.manifest)
        seal(copy, version.manifest)
    return found


def _erase_from_damaged(version: Version, forgotten: Forgotten) -> set[str]:
    """Its tables may still have readers, so only what cannot be searched or redrawn goes."""
    log.warning("%s is damaged, so its report and any unreadable table are removed.", version.name)
    remove(version.report)
    for name, path in _tables(version.folder).items():
        try:
            read_table(path)
        except pl.exceptions.PolarsError:
            remove(version.folder / name)
    return _erase_rows(version.folder, _rows_to_erase(version.folder, forgotten))


def _id_columns(path: Path) -> list[str]:
    """A quarantined row may have had its user in another column, which is then its `value`."""
    wanted = (USER_ID, "value") if path.name == QUARANTINE else (USER_ID,)
    return [name for name in scan_table(path).collect_schema() if name in wanted]


def _tables(folder: Location) -> dict[str, Path]:
    """By their names within the folder."""
    copy = local(folder)
    return {name: copy / name for name in file_sizes(copy) if name.endswith(".parquet")}


def _rows_to_erase(folder: Location, forgotten: Forgotten) -> dict[str, list[str]]:
    found = {
        table: [
            user_id
            for name in _id_columns(path)
            for user_id in forgotten.among(scan_table(path).select(pl.col(name).alias(USER_ID)))
        ]
        for table, path in _tables(folder).items()
    }
    return {table: user_ids for table, user_ids in found.items() if user_ids}


def _erase_rows(folder: Location, rows: dict[str, list[str]]) -> set[str]:
    for table, user_ids in rows.items():
        path = local(folder / table)
        is_theirs = pl.any_horizontal(pl.col(_id_columns(path)).is_in(user_ids))
        with appearing_whole(folder / table) as scratch:
            write_table(scan_table(path).remove(is_theirs), scratch)
    return {each for user_ids in rows.values() for each in user_ids}
