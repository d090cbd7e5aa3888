"""Options that several commands share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from penchant.schemas.layers import lake_folder

if TYPE_CHECKING:
    from penchant.lake import Lake

LakeOption = Annotated[
    str | None,
    typer.Option(
        metavar="FOLDER",
        help="The lake, or its s3:// address. Default: the settings' one, or ./data_lake.",
    ),
]
ConfigOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="The settings file. Default: ./penchant.toml.")
]
VersionOption = Annotated[str | None, typer.Option(help="A version other than the current one.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def open_lake(folder: str | None) -> "Lake":
    from penchant.lake import Lake

    return Lake.at(lake_folder(folder))
