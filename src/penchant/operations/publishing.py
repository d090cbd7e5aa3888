"""Assembling a version and putting it in place."""

import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from penchant.errors import InputError
from penchant.lake import Lake, pointer
from penchant.lake.files import appearing_whole, remove, scratch_for
from penchant.lake.versions import Version, open_version, seal
from penchant.lake.writing import replacing_folder
from penchant.operations.plan import failures
from penchant.schemas.operations import SOUND_OUTPUTS


def draft(lake: Lake, name: str, parts: Mapping[str, Path]) -> Path:
    """Copy files and folders into a version-to-be, which readers do not see yet."""
    folder = scratch_for(lake.versions / name)
    folder.mkdir()
    for part, source in parts.items():
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, folder / part)
    return folder


def put_in_place(lake: Lake, folder: Path, manifest: dict[str, Any]) -> Version:
    if folder.exists():  # a retry may find it moved already
        seal(folder, manifest)
        with replacing_folder(lake.versions / manifest["version"]) as place:
            folder.replace(place)
    return open_version(lake, manifest["version"])


def show_clean_tables(lake: Lake, validated: Path) -> None:
    """One file at a time, so that a reader never finds a table missing."""
    for source in validated.iterdir():
        with appearing_whole(lake.clean / source.name) as scratch:
            shutil.copyfile(source, scratch)
    remove(lake.rejected)


def promote_by_hand(lake: Lake, name: str, why: str, force: bool) -> str:
    version = open_version(lake, name)
    if pointer.is_demo_beside_real(lake, version.name):
        raise InputError(f"{version.name} is the demo's, and {lake.root} holds real data.")
    failed = failures(version.manifest["gate"])
    if SOUND_OUTPUTS in failed:
        raise InputError(f"{version.name} cannot be promoted. {failed[SOUND_OUTPUTS]}")
    if failed and not force:
        raise InputError(
            f"The gate refused {version.name}: {' '.join(failed.values())} "
            "Add --force to overrule it."
        )
    pointer.promote(lake, version.name, why)
    return version.name
