"""Working through many ids in blocks of bounded memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from penchant import compute
from penchant.dataset import IdMap
from penchant.schemas.ids import Ids, asked_ids

PAIRS_PER_SHARD = 1 << 17
MOST_IDS_PER_SHARD = 1024
SHARDS_PER_BLOCK = 32


def distinct_ids(asked: Ids, known: IdMap) -> pl.Series:
    """As text and once each, in the order given."""
    return known.ids if asked is None else asked_ids(asked, known.ids.name)


def in_blocks(
    work: Callable[..., pl.DataFrame], ids: pl.Series, pairs_per_id: int, *shared: Any
) -> Iterator[pl.DataFrame]:
    """`work(some ids, *shared)` in order. There is always a block, so a table has its columns."""
    size = int(np.clip(PAIRS_PER_SHARD // max(pairs_per_id, 1), 1, MOST_IDS_PER_SHARD))
    shards = [ids[span] for span in compute.spans(len(ids), size)] or [ids]
    for span in compute.progress(compute.spans(len(shards), SHARDS_PER_BLOCK), "Lists"):
        yield pl.concat(compute.map(work, shards[span], *shared))
