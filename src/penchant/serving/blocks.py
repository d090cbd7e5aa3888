"""Working through many ids in blocks of bounded memory."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import polars as pl

from penchant import compute
from penchant.dataset import IdMap
from penchant.schemas.ids import Ids, asked_ids
from penchant.serving.bundle import Models
from penchant.serving.shoppers import Shoppers

PAIRS_PER_SHARD = 1 << 17
MOST_IDS_PER_SHARD = 1024
SHARDS_PER_THREAD = 16


def distinct_ids(asked: Ids, known: IdMap) -> pl.Series:
    """As text and once each, in the order given."""
    return known.ids if asked is None else asked_ids(asked, known.ids.name)


def in_blocks(
    work: Callable[..., pl.DataFrame], ids: pl.Series, pairs_per_id: int, *shared: Any
) -> Iterator[pl.DataFrame]:
    """`work(some ids, *shared)` in order. There is always a block, so a table has its columns."""
    for spans in _rounds(len(ids), pairs_per_id):
        yield pl.concat(compute.map(work, [ids[span] for span in spans], *shared))


def for_shoppers(
    work: Callable[..., pl.DataFrame],
    models: Models,
    ids: pl.Series,
    pairs_per_id: int,
    *shared: Any,
) -> Iterator[pl.DataFrame]:
    """The same with the users of those ids, on the workers."""
    users = models.dataset.users.find(ids)
    for spans in _rounds(len(ids), pairs_per_id):
        shoppers = compute.map(lambda span: Shoppers.at(models, ids[span], users[span]), spans)
        yield pl.concat(compute.map(work, compute.keep(shoppers), *shared))


def _rounds(count: int, pairs_per_id: int) -> Iterator[list[slice]]:
    size = int(np.clip(PAIRS_PER_SHARD // max(pairs_per_id, 1), 1, MOST_IDS_PER_SHARD))
    spans = compute.spans(count, size) or [slice(0, 0)]
    at_once = SHARDS_PER_THREAD * sum(compute.site.get().threads())
    for some in compute.progress(compute.spans(len(spans), at_once), "Lists"):
        yield spans[some]
