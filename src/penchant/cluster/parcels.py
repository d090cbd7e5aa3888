"""Shards on their way to a worker: their arrays through the lake, and the rest through Dask.

The lake gets plain bytes, so whoever can write to it cannot make a worker run anything.
"""

import io
import pickle
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import polars as pl

from penchant.compute import aligned
from penchant.lake.files import Location, drop_copy, local
from penchant.lake.stored import StoredPath


@dataclass(frozen=True)
class Parcel:
    outline: bytes
    sizes: list[int]
    path: Location

    @classmethod
    def pack(cls, content: Any, path: Location) -> Self:
        """Each array is written as it is met, without a copy."""
        outline, sizes = io.BytesIO(), []
        file = path.copy if isinstance(path, StoredPath) else path
        file.parent.mkdir(parents=True, exist_ok=True)
        with file.open("wb") as opened:
            _Packer(
                outline, 5, buffer_callback=lambda part: sizes.append(opened.write(part.raw()))
            ).dump(content)
        if isinstance(path, StoredPath):
            path.put(file)
            path.drop_copy()
        return cls(outline.getvalue(), sizes, path)

    def unpack(self) -> Any:
        parts = [aligned((size // 4 + 1,), np.empty).view(np.uint8)[:size] for size in self.sizes]
        try:
            with local(self.path).open("rb") as opened:
                if [opened.readinto(part.data) for part in parts] != self.sizes:
                    raise OSError(f"{self.path} is cut short")
        finally:
            drop_copy(self.path)
        return pickle.loads(self.outline, buffers=parts)


class _Packer(pickle.Pickler):
    def reducer_override(self, content: Any) -> Any:
        """Tables travel like arrays."""
        if isinstance(content, pl.DataFrame):
            return _frame, (pickle.PickleBuffer(content.write_ipc_stream(None).getbuffer()),)
        return NotImplemented


def _frame(content: np.ndarray) -> pl.DataFrame:
    return pl.read_ipc_stream(bytes(content))
