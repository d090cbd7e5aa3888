"""Reaching a scheduler, or starting one that lives as long as the run."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

import dask
from distributed import Client, LocalCluster, Security

from penchant import compute
from penchant.errors import ClusterError

LOOPBACK = "127.0.0.1"
SECONDS_TO_ANSWER = 15
CONFIG = {
    "distributed.comm.timeouts.connect": SECONDS_TO_ANSWER,
    # Dask's default returns memory so eagerly that each of a kernel's arrays is faulted in anew.
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.nanny.environ": {},
}


def unreachable(address: str) -> ClusterError:
    return ClusterError(
        f"The Dask scheduler at {address} does not answer. Start it, or leave cluster.address "
        "empty to run on this machine."
    )


@contextmanager
def connected(address: str) -> Iterator[Client]:
    with ExitStack() as stack:
        stack.enter_context(dask.config.set(CONFIG))
        stack.enter_context(_quietly())
        if address.startswith("tls://") and not Security().tls_ca_file:
            raise ClusterError(
                f"{address} needs certificates. Name them under distributed.comm.tls in Dask's "
                "configuration."
            )
        scheduler = stack.enter_context(_local_cluster()) if address == "local" else address
        try:
            client = Client(scheduler, timeout=SECONDS_TO_ANSWER, set_as_default=False)
        except OSError:
            raise unreachable(address) from None
        try:
            yield client
        finally:
            with suppress(OSError):
                client.close(timeout=3)


def _local_cluster() -> LocalCluster:
    """A worker of one thread for each core. Every socket is on loopback."""
    return LocalCluster(
        n_workers=compute.thread_count(),
        threads_per_worker=1,
        host=LOOPBACK,
        dashboard_address=f"{LOOPBACK}:0",
        worker_dashboard_address=f"{LOOPBACK}:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
        env={"POLARS_MAX_THREADS": "1"},
    )


@contextmanager
def _quietly() -> Iterator[None]:
    """What goes wrong is raised as one clear error, which Dask's tracebacks would bury."""
    logger = logging.getLogger("distributed")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)
