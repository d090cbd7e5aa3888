"""Moving the current version.

The history is written first and the pointer follows it, so a move that is cut short is finished
by the next writer.
"""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from filelock import FileLock

from penchant.errors import LakeError
from penchant.lake.files import read_json, remove, replace_json, scratch_beside
from penchant.lake.layout import Lake
from penchant.lake.versions import current_name, open_version, readable_versions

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
        is_real = any(not each.is_simulated for each in readable_versions(lake))
        if is_real and open_version(lake, target).is_simulated:
            raise LakeError(f"There is no earlier version to return to: {target} is the demo's.")
        _move(lake, "rollback", target, why, None)
        return target


@contextmanager
def holding_pointer(lake: Lake) -> Iterator[None]:
    """A short lock of its own, so that a rollback need not wait for a running night."""
    if not lake.marker.exists():
        raise LakeError(f"There is no lake in {lake.root}. Name one with --lake.")
    with FileLock(lake.root / ".pointer.lock"):
        _follow_history(lake)
        yield


def _move(lake: Lake, action: Action, name: str, why: str, by: str | None) -> None:
    version = open_version(lake, name)
    version.verified()
    now = datetime.now(UTC).isoformat(timespec="seconds")
    move = Move(action, version.name, current_name(lake), now, by or getpass.getuser(), why)
    replace_json([*history(lake), move], lake.history)
    _follow_history(lake)


def _follow_history(lake: Lake) -> None:
    if not (moves := history(lake)):
        return
    target = lake.versions.relative_to(lake.root) / moves[-1].version
    try:
        is_settled = current_name(lake) == target.name and lake.current.readlink() == target
    except (LakeError, OSError):
        is_settled = False
    if not is_settled:
        replace_json({"version": target.name}, lake.pointer)
        _link(lake.current, target)


def _link(path: Path, target: Path) -> None:
    link = scratch_beside(path)
    link.symlink_to(target, target_is_directory=True)
    if not path.is_symlink():
        remove(path)  # a copy of the lake may have made the link a folder
    link.replace(path)
