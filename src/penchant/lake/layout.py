"""Where things are in a lake."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from penchant.lake.forgotten import Forgotten


@dataclass(frozen=True)
class Lake:
    root: Path

    @property
    def raw(self) -> Path:
        return self.root / "raw"

    @property
    def clean(self) -> Path:
        return self.root / "clean"

    @property
    def rejected(self) -> Path:
        """The validation report and quarantine of the last data that stopped a run."""
        return self.root / "rejected"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def versions(self) -> Path:
        return self.root / "versions"

    @property
    def pointer(self) -> Path:
        return self.root / "current.json"

    @property
    def current(self) -> Path:
        return self.root / "current"

    @property
    def history(self) -> Path:
        return self.root / "history.json"

    @property
    def marker(self) -> Path:
        """Says that the folder is a lake, and of which format."""
        return self.root / "lake.json"

    @property
    def forgotten_record(self) -> Path:
        return self.root / "forgotten.json"

    def forgotten(self) -> Forgotten:
        return Forgotten.read(self.forgotten_record)

    def stage(self, name: str, inputs: object, build: Callable[[Path], object]) -> Path:
        """Return the folder that `build` fills, building it only if these inputs are new."""
        from penchant.lake.stages import stage

        return stage(self.cache, name, inputs, build)
