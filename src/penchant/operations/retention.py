"""Pruning old versions, and the raw and cached data that nothing needs."""

import re
from collections.abc import Collection

from penchant.lake import Lake
from penchant.lake.files import Location, remove
from penchant.lake.pointer import holding_pointer, rollback_target
from penchant.lake.versions import current_name, readable_versions
from penchant.schemas.operations import RetentionSettings

# People do put files of their own in a folder called raw; those are never ours to touch.
OUR_RAW_NAME = re.compile(r"[0-9a-f]{20}-[0-9a-f]{8}")


def prune(lake: Lake, settings: RetentionSettings, tonight: str, used: Collection[str]) -> None:
    """Keep the newest versions with their raw data, and the stages of tonight's and the current.

    `used` names the raw and stage folders of tonight's run.
    """
    needed = set(used)
    with holding_pointer(lake):
        in_use = {current_name(lake), tonight}
        versions = readable_versions(lake)
        kept = {
            *in_use,
            rollback_target(lake),
            *(each.name for each in versions[-settings.versions :]),
        }
        for version in versions:
            if version.name not in kept:
                remove(version.folder)
                continue
            needed.update(each["raw"] for each in version.manifest["inputs"])
            needed.update(version.manifest["stages"] if version.name in in_use else ())
    for folder in (*all_raw_folders(lake), *lake.cache.glob("*")):
        if folder.name not in needed:
            remove(folder)


def all_raw_folders(lake: Lake) -> list[Location]:
    return [each for each in lake.raw.glob("*/") if OUR_RAW_NAME.fullmatch(each.name)]
