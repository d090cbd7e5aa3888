"""Recommendations and category preferences from a shop's purchase and rating exports."""

from os import PathLike
from typing import TYPE_CHECKING

from penchant.errors import PenchantError

if TYPE_CHECKING:
    from penchant.serving.model import Model

__all__ = ["PenchantError", "load"]


def load(lake: str | PathLike[str] = "data_lake", version: str | None = None) -> "Model":
    """The lake's current version, or the named one. Nothing is read until it is asked for."""
    from penchant.lake import Lake
    from penchant.lake.versions import open_version
    from penchant.schemas.layers import lake_folder
    from penchant.serving.model import Model

    store = Lake.at(lake_folder(str(lake)))
    return Model(store, open_version(store, version).name)
