"""Moving the current version.

The history is written first and the pointer follows it, so a move that is cut short is finished
by the next writer.
"""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from penchant.errors import LakeError, StoreError
from penchant.lake.files import Location, file_sizes, read_json, remove, replace_json, scratch_for
from penchant.lake.layout import Lake
from penchant.lake.locks import holding
from penchant.lake.stored import StoredPath
from penchant.lake.versions import Version, current_name, open_version, readable_versions
from penchant.schemas.outputs import OUTPUTS

Action = Literal["publish", "promote", "rollback"]
"""A night publishes; a person promotes or rolls back."""


@dataclass(frozen=True)
class Move:
    action: Action
    version: str
    previous: str | None
    at: str
    by: str
    why: str


def history(lake: Lake) -> list[Move]:
    if not lake.history.exists():
        return []
    try:
        return [Move(**move) for move in read_json(lake.history)]
    except (ValueError, TypeError):
        raise LakeError(f"{lake.history} is damaged. Restore it, or delete it.") from None


def rollback_target(lake: Lake) -> str | None:
    """The version that was current before this one; each rollback goes one further back."""
    trail: list[str] = []
    for move in history(lake):
        if move.action == "rollback":
            trail = trail[:-1]
        elif move.previous:
            trail.append(move.previous)
    return trail[-1] if trail else None


def was_withdrawn(lake: Lake, name: str) -> bool:
    """Whether it was a person who last took this version out of service."""
    departures = [move for move in history(lake) if move.previous == name]
    return bool(departures) and departures[-1].action != "publish"


def is_demo_beside_real(lake: Lake, name: str) -> bool:
    is_real = any(not each.is_simulated for each in readable_versions(lake))
    return is_real and open_version(lake, name).is_simulated


def promote(lake: Lake, name: str, why: str, flow_run: str | None = None) -> None:
    with holding_pointer(lake):
        if name != current_name(lake):
            _move(lake, "publish" if flow_run else "promote", name, why, flow_run)


def rollback(lake: Lake, why: str) -> str:
    with holding_pointer(lake):
        target = rollback_target(lake)
        if target is None or not (lake.versions / target).exists():
            gone = f": {target} has been pruned" if target else ""
            raise LakeError(f"There is no earlier version to return to{gone}.")
        if is_demo_beside_real(lake, target):
            raise LakeError(f"There is no earlier version to return to: {target} is the demo's.")
        _move(lake, "rollback", target, why, None)
        return target


@contextmanager
def holding_pointer(lake: Lake) -> Iterator[None]:
    """A short lock of its own, so that a rollback need not wait for a running night."""
    lake.require()
    with holding(lake.root / ".pointer.lock"):
        _follow_history(lake)
        yield


def _move(lake: Lake, action: Action, name: str, why: str, by: str | None) -> None:
    version = open_version(lake, name)
    version.verified()
    now = datetime.now(UTC).isoformat(timespec="seconds")
    move = Move(action, version.name, current_name(lake), now, by or getpass.getuser(), why)
    replace_json([*history(lake), move], lake.history)
    try:
        _follow_history(lake)
    except StoreError as error:
        raise StoreError(
            f"{error} The move to {move.version} is recorded, and the next run finishes it. "
            "Until then, readers may see either version."
        ) from None


def _follow_history(lake: Lake) -> None:
    if not (moves := history(lake)):
        return
    name = moves[-1].version
    if _named(lake.pointer) != name:
        replace_json({"version": name}, lake.pointer)
    if isinstance(lake.current, StoredPath):
        _copy_outputs(lake.current, Version(lake.versions / name))
    else:
        _link(lake.current, Path(lake.versions.name, name))


def _named(pointer: Location) -> str | None:
    with suppress(OSError, ValueError, KeyError, TypeError):
        return read_json(pointer)["version"]
    return None


def _link(path: Path, target: Path) -> None:
    if path.is_symlink() and path.readlink() == target:
        return
    link = scratch_for(path)
    link.symlink_to(target, target_is_directory=True)
    if not path.is_symlink():
        remove(path)  # a copy of the lake may have made the link a folder
    link.replace(path)


def _copy_outputs(folder: StoredPath, version: Version) -> None:
    """A store has no links. Each table changes at once, and version.json says when all have."""
    copied = folder / "version.json"
    if _named(copied) == version.name:
        return
    with suppress(LakeError):  # a damaged version must not keep anyone from leaving it
        tables = [version.verified(f"{name}.parquet") for name in OUTPUTS]
        # A lake that was copied from a disk may have brought a whole version along.
        for name in file_sizes(folder).keys() - {table.name for table in tables}:
            remove(folder / name)
        for table in tables:
            (folder / table.name).put(table)
        replace_json({"version": version.name}, copied)
