"""Plain data that one stage hands to the next."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel, ConfigDict

from penchant.lake.files import read_json, write_json


class Stored(BaseModel):
    """Kept as one JSON file, named after its class, in a folder that others may share."""

    model_config = ConfigDict(frozen=True)

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        write_json(self, folder / f"{type(self).__name__.lower()}.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls.model_validate(read_json(folder / f"{cls.__name__.lower()}.json"))
