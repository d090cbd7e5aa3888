"""What a worker holds for one run, as a Dask actor, which goes even if the run is killed."""

import asyncio
from collections.abc import Callable
from contextvars import copy_context
from dataclasses import dataclass
from typing import Any

import numpy as np
from distributed import get_worker

from penchant import compute
from penchant.cluster.parcels import Parcel
from penchant.errors import ClusterError
from penchant.lake.locks import on_behalf_of
from penchant.lake.stages import code_fingerprint

# Small enough for a message's memory to be reused by the next.
BYTES_PER_MESSAGE = 1 << 23
# Dask would wait for ever for a worker that has died.
SECONDS_PER_MESSAGE = 120


@dataclass(frozen=True)
class Sealed:
    """Dask would turn the lists and tuples in a message into each other."""

    content: Any


@dataclass(frozen=True)
class Table:
    """Among a call's shared arguments, stands for the table of these shards."""

    key: int


class Shelf:
    def __init__(self) -> None:
        self.kept: dict[int, compute.KeptHere] = {}
        self.threads = get_worker().state.nthreads

    def code(self) -> Sealed:
        return Sealed(code_fingerprint())

    def receive(self, key: int, parcel: Parcel, shape: Sealed, finished: Sealed) -> Sealed:
        for each in finished.content:
            self.kept.pop(each, None)
        try:
            self.kept[key] = compute.KeptHere(parcel.unpack(), shape.content)
        except (FileNotFoundError, PermissionError):
            raise ClusterError(
                f"A worker cannot read {parcel.path.parent}. Put the lake at an s3:// address, or "
                "on a disk that every worker has at the same path."
            ) from None
        return Sealed(None)

    def run(self, key: int, work: Callable[..., Any], shared: Sealed, leases: Sealed) -> Sealed:
        context = copy_context()
        context.run(compute.worker_threads.set, self.threads)
        own = (self.kept[each.key] if isinstance(each, Table) else each for each in shared.content)
        with on_behalf_of(leases.content):
            return Sealed(context.run(self.kept[key].map, work, *own))

    # These two are coroutines, so that workers can ask each other at the same time.
    async def rows(self, key: int, span: Sealed) -> np.ndarray:
        return self.kept[key].table()[span.content]

    async def fetch(self, key: int, owners: Sealed) -> Sealed:
        """Bring the other workers' rows of a table up to date, straight from them."""
        table = self.kept[key].table()
        for shelf, span in owners.content:
            for piece in pieces(span, table.shape[1]):
                rows = shelf.rows(key, Sealed(piece))
                table[piece] = await asyncio.wait_for(rows, SECONDS_PER_MESSAGE)
        return Sealed(None)


def pieces(span: slice, width: int) -> list[slice]:
    size = max(BYTES_PER_MESSAGE // (4 * width), 1)
    return [slice(at, min(at + size, span.stop)) for at in range(span.start, span.stop, size)]
