"""The heavy steps on a Dask cluster. Only a run that names one imports Dask."""

from collections.abc import Iterator
from contextlib import contextmanager

from penchant import compute
from penchant.errors import needs_extra
from penchant.lake import Lake

__all__ = ["working_on"]


@contextmanager
def working_on(address: str | None, lake: Lake) -> Iterator[None]:
    """Meanwhile `compute.keep` hands shards to the workers of this scheduler, through the lake."""
    if address is None:
        yield
        return
    with needs_extra("dask", "cluster.address"):
        from penchant.cluster.connection import connected
        from penchant.cluster.site import Cluster
        from penchant.cluster.workers import Workers

    with connected(address) as client:
        token = compute.site.set(Cluster(Workers(client, address), lake))
        try:
            yield
        finally:
            compute.site.reset(token)
