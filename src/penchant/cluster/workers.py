"""The workers that a run has, and calls to them that notice when one has gone."""

import asyncio
from collections.abc import Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from distributed import Client

from penchant.cluster.connection import SECONDS_TO_ANSWER, unreachable
from penchant.cluster.messages import Contact, ask, lost
from penchant.cluster.shelf import Shelf, installed
from penchant.errors import ClusterError

SECONDS_FOR_A_WORKER = 30
SECONDS_BETWEEN_ROLL_CALLS = 1


class Worker(NamedTuple):
    address: str
    threads: int
    claim: Any
    """The future that keeps a shelf on the worker."""

    @property
    def contact(self) -> Contact:
        return Contact(self.address, self.claim.key)


class Call(NamedTuple):
    worker: Worker
    answer: Future[Any]


class Workers:
    def __init__(self, client: Client, address: str) -> None:
        self.client, self.address = client, address
        self._known: dict[str, Worker] = {}

    def enlisted(self) -> list[Worker]:
        """Those there are now, including any that have joined."""
        present = self._present() or self._awaited()
        self._known = {
            address: worker
            for address, worker in self._known.items()
            if address in present and worker.claim.status == "finished"
        }
        newcomers = [
            Worker(
                each, present[each], self.client.submit(Shelf, actor=True, workers=each, pure=False)
            )
            for each in present.keys() - self._known.keys()
        ]
        for worker in newcomers:
            self._admit(worker)
        return [self._known[address] for address in sorted(present)]

    def start(self, worker: Worker, method: str, *arguments: Any) -> Call:
        asking = ask(self.client.rpc, worker.contact, method, *arguments)
        return Call(worker, asyncio.run_coroutine_threadsafe(asking, self.client.loop.asyncio_loop))

    def finish(self, calls: Sequence[Call], are_coupled: bool = False) -> list[Any]:
        """Every call ends before an error is raised, so that none is at work during a retry.

        But calls that wait for each other are all given up when one worker has gone.
        """
        gone: list[str] = []
        try:
            while not (gone and are_coupled) and _is_unfinished(calls, gone):
                present = self._present()
                gone += [
                    each.worker.address for each in calls if each.worker.address not in present
                ]
        finally:
            for call in calls:
                call.answer.cancel()
        if gone:
            raise lost(gone[0])
        errors = [error for call in calls if (error := call.answer.exception())]
        if errors:
            self._present()  # workers stop when their scheduler does, which is then the cause
            raise next((each for each in errors if isinstance(each, ClusterError)), errors[0])
        return [call.answer.result() for call in calls]

    def _present(self) -> dict[str, int]:
        """The threads of each worker that the scheduler knows."""
        try:
            return self.client.sync(
                self.client.scheduler.ncores, callback_timeout=SECONDS_TO_ANSWER
            )
        except (OSError, AttributeError, RuntimeError):  # a client that has lost it has none
            raise unreachable(self.address) from None

    def _awaited(self) -> dict[str, int]:
        with suppress(TimeoutError):
            self.client.wait_for_workers(1, SECONDS_FOR_A_WORKER)
        if present := self._present():
            return present
        raise ClusterError(f"The Dask scheduler at {self.address} has no workers.")

    def _admit(self, worker: Worker) -> None:
        while not worker.claim.done():
            with suppress(TimeoutError):
                worker.claim.exception(SECONDS_BETWEEN_ROLL_CALLS)
            if worker.address not in self._present():
                raise lost(worker.address)
        theirs = {}
        if worker.claim.status == "finished":
            (theirs,) = self.finish([self.start(worker, "installed")])
        for name, release in installed().items():
            if theirs.get(name) != release:
                raise ClusterError(
                    f"The Dask worker {worker.address} does not have this release of {name}. "
                    "Install the same on every machine, and restart the scheduler and workers."
                )
        self._known[worker.address] = worker


def _is_unfinished(calls: Sequence[Call], gone: list[str]) -> bool:
    """Wait a moment for the calls to workers that are still there."""
    answers = [call.answer for call in calls if call.worker.address not in gone]
    return bool(wait(answers, SECONDS_BETWEEN_ROLL_CALLS).not_done)
