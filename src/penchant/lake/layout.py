"""Where things are in a lake."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from penchant.errors import LakeError
from penchant.lake.files import Location, locate
from penchant.lake.forgotten import Forgotten
from penchant.schemas.places import Place


@dataclass(frozen=True)
class Lake:
    root: Location

    @classmethod
    def at(cls, place: Place) -> "Lake":
        return cls(locate(place))

    @property
    def raw(self) -> Location:
        return self.root / "raw"

    @property
    def clean(self) -> Location:
        return self.root / "clean"

    @property
    def rejected(self) -> Location:
        """The validation report and quarantine of the last data that stopped a run."""
        return self.root / "rejected"

    @property
    def cache(self) -> Location:
        return self.root / "cache"

    @property
    def versions(self) -> Location:
        return self.root / "versions"

    @property
    def pointer(self) -> Location:
        return self.root / "current.json"

    @property
    def current(self) -> Location:
        return self.root / "current"

    @property
    def history(self) -> Location:
        return self.root / "history.json"

    @property
    def marker(self) -> Location:
        """Says that the folder is a lake, and of which format."""
        return self.root / "lake.json"

    @property
    def forgotten_record(self) -> Location:
        return self.root / "forgotten.json"

    def require(self) -> None:
        if not self.marker.exists():
            raise LakeError(f"There is no lake in {self.root}. Name one with --lake.")

    def forgotten(self) -> Forgotten:
        return Forgotten.read(self.forgotten_record)

    def stage(self, name: str, inputs: object, build: Callable[[Path], object]) -> Path:
        """The folder that `build` fills, or a store's copy of it. Only new inputs build it."""
        from penchant.lake.stages import stage

        return stage(self.cache, name, inputs, build)
