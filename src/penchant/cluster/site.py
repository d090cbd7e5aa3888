"""The driver's side: shards dealt to the workers, and calls that notice when one has gone."""

import itertools
import logging
import uuid
import weakref
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

import numpy as np
from distributed import Client

from penchant import compute
from penchant.cluster.connection import SECONDS_TO_ANSWER, unreachable
from penchant.cluster.parcels import Parcel
from penchant.cluster.shelf import Sealed, Shelf, Table, pieces
from penchant.errors import ClusterError, WorkerLostError
from penchant.lake import Lake
from penchant.lake.files import remove
from penchant.lake.locks import leases
from penchant.lake.scratch import UNFINISHED
from penchant.lake.stages import code_fingerprint

log = logging.getLogger(__name__)

SECONDS_FOR_A_WORKER = 30
SECONDS_BETWEEN_ROLL_CALLS = 1


class Worker(NamedTuple):
    address: str
    threads: int
    shelf: Any
    claim: Any
    """The future that keeps the shelf on the worker."""


class Cluster(compute.Site):
    def __init__(self, client: Client, address: str, lake: Lake) -> None:
        self.client, self.address, self.lake = client, address, lake
        self._workers: dict[str, Worker] = {}
        self._keys = itertools.count()
        self._finished: list[int] = []
        threads = self.threads()
        log.info("Dask: %d workers, %d threads in all", len(threads), sum(threads))

    def threads(self) -> list[int]:
        return [worker.threads for worker in self._enlisted()]

    def keep(self, shards: list[Any], shape: tuple[int, int] | None) -> "KeptThere":
        """Each worker gets as many consecutive shards as any other."""
        key, workers = next(self._keys), self._enlisted()
        runs = compute.in_runs(shards, len(workers))
        # One with no shard still needs the tables that it is given.
        runs += [[]] * (len(workers) - len(runs))
        finished, self._finished[:] = Sealed(list(self._finished)), []
        with ExitStack() as tidying:
            calls = []
            for worker, run in zip(workers, runs, strict=True):
                path = self.lake.cache / f"{UNFINISHED}shards-{uuid.uuid4().hex}"
                tidying.callback(remove, path)
                arguments = key, Parcel.pack(run, path), Sealed(shape), finished
                calls.append(self.start(worker, "receive", *arguments))
            self.finish(calls)
        spans = [slice(run[0].span.start, run[-1].span.stop) for run in runs if run and shape]
        kept = KeptThere(self, key, workers, shape, spans)
        weakref.finalize(kept, self._finished.append, key)
        return kept

    def start(self, worker: Worker, method: str, *arguments: Any) -> tuple[Worker, Any]:
        if worker.claim.status != "finished":
            raise self._lost(worker)
        return worker, getattr(worker.shelf, method)(*arguments)

    def finish(
        self, calls: Iterable[tuple[Worker, Any]], peers: Sequence[Worker] = ()
    ) -> list[Any]:
        """Every call ends before an error is raised, so that none is at work during a retry.

        But one that is waiting for `peers` is given up when any of them has gone.
        """
        answers, errors = [], []
        for worker, call in calls:
            try:
                answers.append(self._answer(worker, call, peers))
            except Exception as error:
                errors.append(error)
        if errors:
            raise next((each for each in errors if isinstance(each, ClusterError)), errors[0])
        return answers

    def _answer(self, worker: Worker, call: Any, peers: Sequence[Worker] = ()) -> Any:
        while not call.done():
            with suppress(Exception):  # still at work, or failed, which is raised below
                call.result(SECONDS_BETWEEN_ROLL_CALLS)
            if not call.done():
                self._call_roll([worker, *peers])
        try:
            return call.result()
        except (OSError, RuntimeError) as error:
            if peers or "Actor" in str(error):  # how Dask says that a worker cannot be reached
                self._present()
                raise self._lost(worker) from None
            raise

    def _call_roll(self, needed: Iterable[Worker]) -> None:
        present = self._present()
        for worker in needed:
            if worker.address not in present:
                raise self._lost(worker)

    def _lost(self, worker: Worker) -> WorkerLostError:
        self._workers.pop(worker.address, None)
        return WorkerLostError(f"Contact with the Dask worker {worker.address} was lost.")

    def _present(self) -> dict[str, int]:
        """The threads of each worker that the scheduler knows."""
        try:
            return self.client.sync(
                self.client.scheduler.ncores, callback_timeout=SECONDS_TO_ANSWER
            )
        except (OSError, AttributeError, RuntimeError):  # a client that has lost it has none
            raise unreachable(self.address) from None

    def _enlisted(self) -> list[Worker]:
        """Those there are now, including any that have joined."""
        if not (present := self._present()):
            try:
                self.client.wait_for_workers(1, SECONDS_FOR_A_WORKER)
            except TimeoutError:
                raise ClusterError(
                    f"The Dask scheduler at {self.address} has no workers."
                ) from None
            present = self._present()
        self._workers = {
            address: worker
            for address, worker in self._workers.items()
            if address in present and worker.claim.status == "finished"
        }
        claims = {
            address: self.client.submit(Shelf, actor=True, workers=[address], pure=False)
            for address in present.keys() - self._workers.keys()
        }
        for address, claim in claims.items():
            self._workers[address] = self._admitted(Worker(address, present[address], None, claim))
        return [self._workers[address] for address in sorted(present)]

    def _admitted(self, worker: Worker) -> Worker:
        try:
            worker = worker._replace(shelf=self._answer(worker, worker.claim))
            is_alike = self._answer(*self.start(worker, "code")).content == code_fingerprint()
        except (ImportError, AttributeError):
            is_alike = False
        if not is_alike:
            raise ClusterError(
                f"The Dask worker {worker.address} does not have this release of Penchant. "
                "Install the same one on every machine, and restart the workers."
            )
        return worker


class KeptThere:
    """Every worker has room for the whole table, and writes its own span of it."""

    def __init__(
        self,
        cluster: Cluster,
        key: int,
        workers: list[Worker],
        shape: tuple[int, int] | None,
        spans: list[slice],
    ) -> None:
        self.cluster, self.key, self.workers, self.shape = cluster, key, workers, shape or (0, 0)
        self.owners = list(zip(workers, spans, strict=False))
        self._is_spread = True

    def map(self, work: Callable[..., Any], *shared: Any) -> list[Any]:
        given = Sealed([each._spread() if isinstance(each, KeptThere) else each for each in shared])
        self._is_spread = False
        arguments = self.key, work, given, Sealed(leases())
        calls = [self.cluster.start(each, "run", *arguments) for each in self.workers]
        return [block for answer in self.cluster.finish(calls) for block in answer.content]

    def table(self) -> np.ndarray:
        table = compute.aligned(self.shape)
        queues = [
            [(each, piece) for piece in pieces(span, table.shape[1])] for each, span in self.owners
        ]
        for turn in itertools.zip_longest(*queues):
            asked = list(filter(None, turn))
            calls = [
                self.cluster.start(each, "rows", self.key, Sealed(span)) for each, span in asked
            ]
            for (_, span), rows in zip(asked, self.cluster.finish(calls), strict=True):
                table[span] = rows
        return table

    def _spread(self) -> Table:
        if not self._is_spread:
            self.cluster.finish([self._fetching(worker) for worker in self.workers], self.workers)
            self._is_spread = True
        return Table(self.key)

    def _fetching(self, worker: Worker) -> tuple[Worker, Any]:
        others = [(owner.shelf, span) for owner, span in self.owners if owner is not worker]
        return self.cluster.start(worker, "fetch", self.key, Sealed(others))
