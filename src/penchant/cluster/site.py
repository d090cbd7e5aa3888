"""Shards dealt to the workers, which stand in for this process's threads."""

import itertools
import logging
import uuid
import weakref
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from penchant import compute
from penchant.cluster.messages import lost, pieces
from penchant.cluster.parcels import Parcel
from penchant.cluster.shelf import Held
from penchant.cluster.workers import Worker, Workers
from penchant.errors import StoreError
from penchant.lake import Lake
from penchant.lake.files import remove
from penchant.lake.locks import leases
from penchant.lake.scratch import UNFINISHED

log = logging.getLogger(__name__)


class Cluster(compute.Site):
    def __init__(self, workers: Workers, lake: Lake) -> None:
        self.workers, self.lake = workers, lake
        self._keys = itertools.count()
        self._in_use: weakref.WeakValueDictionary[int, object] = weakref.WeakValueDictionary()
        self._with_tables: weakref.WeakSet[KeptThere] = weakref.WeakSet()
        threads = self.threads()
        log.info("Dask: %d workers, %d threads in all", len(threads), sum(threads))

    def threads(self) -> list[int]:
        return [worker.threads for worker in self.workers.enlisted()]

    def keep(self, shards: list[Any], shape: tuple[int, int] | None) -> "KeptThere":
        """Each worker gets as many consecutive shards as any other."""
        key, team = next(self._keys), self._team(has_table=bool(shape))
        runs = compute.in_runs(shards, len(team))
        # One with no shard still needs the table, for its shards of the other side.
        runs += [[]] * (len(team) - len(runs))
        self.deliver(key, team, [_Dealt(run, shape) for run in runs])
        spans = [slice(run[0].span.start, run[-1].span.stop) for run in runs if run and shape]
        kept = self._in_use[key] = KeptThere(self.workers, key, team, shape, spans)
        if shape:
            self._with_tables.add(kept)
        return kept

    def share(self, content: Any) -> "Shared":
        key = next(self._keys)
        shared = self._in_use[key] = Shared(self, key, content)
        return shared

    def deliver(self, key: int, team: list[Worker], contents: list[Any]) -> None:
        """The workers let go of whatever is no longer in use."""
        paths = [self.lake.cache / f"{UNFINISHED}shards-{uuid.uuid4().hex}" for _ in team]
        try:
            parcels = zip(team, map(Parcel.pack, contents, paths), strict=True)
            self.workers.finish(
                [
                    self.workers.start(worker, "receive", key, parcel, set(self._in_use))
                    for worker, parcel in parcels
                ]
            )
        except StoreError:
            paths.clear()  # a silent store is not waited for twice; the next run sweeps them away
            raise
        finally:
            for path in paths:
                remove(path)

    def _team(self, has_table: bool) -> list[Worker]:
        """A model's two sides read each other's tables, so no worker may join between them."""
        enlisted = self.workers.enlisted()
        teams = [each.team for each in self._with_tables if has_table]
        return next((team for team in teams if all(each in enlisted for each in team)), enlisted)


class _Dealt(NamedTuple):
    """A worker's shards, which it unpacks with a table of its own."""

    shards: list[Any]
    shape: tuple[int, int] | None

    def __reduce__(self) -> tuple[Any, ...]:
        return compute.KeptHere, tuple(self)


class Shared:
    def __init__(self, cluster: Cluster, key: int, content: Any) -> None:
        self.cluster, self.key, self.content = cluster, key, content
        self._holders: list[Worker] = []

    def spread(self, readers: list[Worker]) -> Held:
        lacking = [each for each in readers if each not in self._holders]
        self.cluster.deliver(self.key, lacking, [self.content] * len(lacking))
        self._holders += lacking
        return Held(self.key)


class KeptThere:
    """Every worker has room for the whole table, and writes its own span of it."""

    def __init__(
        self,
        workers: Workers,
        key: int,
        team: list[Worker],
        shape: tuple[int, int] | None,
        spans: list[slice],
    ) -> None:
        self.workers, self.key, self.team, self.shape = workers, key, team, shape or (0, 0)
        self.owners = list(zip(team, spans, strict=False))
        self._is_spread = True

    def map(self, work: Callable[..., Any], *shared: Any) -> list[Any]:
        given = [
            each.spread(self.team) if isinstance(each, KeptThere | Shared) else each
            for each in shared
        ]
        self._is_spread = False
        calls = [
            self.workers.start(each, "run", self.key, work, given, leases()) for each in self.team
        ]
        return [block for blocks in self.workers.finish(calls) for block in blocks]

    def table(self) -> np.ndarray:
        table = compute.aligned(self.shape)
        queues = [
            [(owner, piece) for piece in pieces(span, table.shape[1])]
            for owner, span in self.owners
        ]
        for turn in itertools.zip_longest(*queues):
            asked = list(filter(None, turn))
            calls = [self.workers.start(owner, "rows", self.key, piece) for owner, piece in asked]
            for (_, piece), rows in zip(asked, self.workers.finish(calls), strict=True):
                table[piece] = rows
        return table

    def spread(self, readers: list[Worker]) -> Held:
        """Give every worker the latest rows of the others."""
        if gone := [each for each in self.team if each not in readers]:
            raise lost(gone[0].address)
        if not self._is_spread:
            calls = []
            for worker in self.team:
                others = [(each.contact, span) for each, span in self.owners if each is not worker]
                calls.append(self.workers.start(worker, "fetch", self.key, others))
            self.workers.finish(calls, are_coupled=True)
            self._is_spread = True
        return Held(self.key)
