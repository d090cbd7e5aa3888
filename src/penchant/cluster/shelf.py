"""What a worker holds for one run, as a Dask actor, which goes even if the run is killed."""

from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from importlib import metadata
from typing import Any

import numpy as np
from distributed import get_worker

from penchant import compute
from penchant.cluster.messages import Contact, Sealed, ask, pieces
from penchant.cluster.parcels import Parcel
from penchant.errors import ClusterError
from penchant.lake.locks import on_behalf_of
from penchant.lake.stages import code_fingerprint
from penchant.lake.stored import StoredPath

# Those that decide a result, or whose objects travel between the driver and the workers.
LIBRARIES = ("fastexcel", "numba", "numpy", "polars", "pyarrow", "pydantic", "scipy")


def installed() -> dict[str, str]:
    return {"Penchant": code_fingerprint()} | {name: metadata.version(name) for name in LIBRARIES}


@dataclass(frozen=True)
class Held:
    """Among a call's shared arguments, stands for what the shelf has under this key."""

    key: int


class Shelf:
    def __init__(self) -> None:
        self.worker = get_worker()
        self.kept: dict[int, Any] = {}

    def in_turn(self, message: Sealed) -> Sealed:
        """Dask runs this in a thread, one call at a time."""
        method, arguments = message.content
        return Sealed(getattr(self, method)(*arguments))

    async def at_once(self, message: Sealed) -> Sealed:
        method, arguments = message.content
        return Sealed(await getattr(self, method)(*arguments))

    def installed(self) -> dict[str, str]:
        return installed()

    def receive(self, key: int, parcel: Parcel, in_use: set[int]) -> None:
        self.kept = {each: self.kept[each] for each in in_use & self.kept.keys()}
        try:
            self.kept[key] = parcel.unpack()
        except (FileNotFoundError, PermissionError):
            raise ClusterError(
                f"A worker cannot read {parcel.path.parent}. Put the lake at an s3:// address, or "
                "on a disk that every worker has at the same path."
            ) from None

    def run(
        self, key: int, work: Callable[..., Any], shared: list[Any], leases: dict[str, StoredPath]
    ) -> list[Any]:
        context = copy_context()
        context.run(compute.worker_threads.set, self.worker.state.nthreads)
        own = (self.kept[each.key] if isinstance(each, Held) else each for each in shared)
        with on_behalf_of(leases):
            return context.run(self.kept[key].map, work, *own)

    async def rows(self, key: int, span: slice) -> np.ndarray:
        return self.kept[key].table()[span]

    async def fetch(self, key: int, owners: list[tuple[Contact, slice]]) -> None:
        """Bring the other workers' rows of a table up to date, straight from them."""
        table = self.kept[key].table()
        for owner, span in owners:
            for piece in pieces(span, table.shape[1]):
                table[piece] = await ask(self.worker.rpc, owner, "rows", key, piece)
