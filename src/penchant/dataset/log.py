"""The event log with positions for ids, from which any cut is made without touching text again."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from penchant import compute
from penchant.dataset.frames import as_events
from penchant.dataset.ids import ITEM, USER, IdMap
from penchant.dataset.pairs import net_pairs
from penchant.lake.files import read_in_one_piece, scan_table
from penchant.schemas.columns import (
    ITEM_ID,
    ORDER_ID,
    QUANTITY,
    RATING,
    SENTIMENT,
    TIMESTAMP,
    USER_ID,
)

HAS_ORDER = "has_order"
EVENTS_PER_BLOCK = 1 << 17


@dataclass(frozen=True, eq=False)
class EventLog:
    events: pl.DataFrame
    """user, item, rating, quantity, timestamp, has_order and sentiment, block after block."""
    blocks: list[slice]
    """Each has all events of some consecutive users."""
    rows: np.ndarray
    """Where each event came from."""
    users: IdMap
    items: IdMap

    @classmethod
    def of(cls, frame: Any) -> "EventLog":
        events = as_events(frame)
        return cls._coded(events.lazy(), IdMap.of(events[USER_ID]), IdMap.of(events[ITEM_ID]))

    @classmethod
    def read(cls, path: Path, user_ids: pl.Series, item_ids: pl.Series) -> "EventLog":
        """From clean events that name no ids but these."""
        return cls._coded(scan_table(path), IdMap.of(user_ids), IdMap.of(item_ids))

    @classmethod
    def _coded(cls, events: pl.LazyFrame, users: IdMap, items: IdMap) -> "EventLog":
        coded = events.select(
            users.positions(USER_ID).alias(USER),
            items.positions(ITEM_ID).alias(ITEM),
            RATING,
            QUANTITY,
            TIMESTAMP,
            pl.col(ORDER_ID).is_not_null().alias(HAS_ORDER),
            pl.col(SENTIMENT).cast(pl.Categorical),
        )
        columns = read_in_one_piece(coded)
        user = next(columns)
        rows, blocks = _by_block(user.to_numpy(), len(users))
        order = pl.Series(rows)
        grouped = [user.gather(order), *(column.gather(order) for column in columns)]
        return cls(pl.DataFrame(grouped), blocks, rows, users, items)

    def pairs(self, among: np.ndarray | None = None) -> pl.DataFrame:
        """`net_pairs` of the events where `among` is true, in a chunk for each block."""
        return pl.concat(compute.map(_pairs, self.blocks, self.events, among), rechunk=False)

    def named(self, side: str, among: np.ndarray | None = None) -> pl.Series:
        """The ids of the users or items that those events name."""
        ids, positions = (self.users if side == USER else self.items).ids, self.events[side]
        is_named = np.zeros(len(ids), bool)
        for block in self.blocks:
            own = positions[block].to_numpy()
            is_named[own if among is None else own[among[block]]] = True
        return ids.filter(is_named)


def _pairs(block: slice, events: pl.DataFrame, among: np.ndarray | None) -> pl.DataFrame:
    return net_pairs(events[block] if among is None else events[block].filter(among[block]))


def _by_block(user: np.ndarray, user_count: int) -> tuple[np.ndarray, list[slice]]:
    """An order of the events that brings each block together, and the blocks in it."""
    # A block is 2 ** shift users, who have about EVENTS_PER_BLOCK events.
    shift = (EVENTS_PER_BLOCK * user_count // max(len(user), 1) // 2).bit_length()
    rows, starts = np.empty(len(user), np.uint32), np.zeros((user_count >> shift) + 2, np.int64)
    _deal(user, shift, rows, starts)
    return rows, [slice(start, stop) for start, stop in pairwise([0, *starts[:-1].tolist()])]


@compute.kernel
def _deal(user: np.ndarray, shift: int, rows: np.ndarray, places: np.ndarray) -> None:
    """A counting sort, which leaves `places` at the end of each block."""
    for each in user:
        places[(each >> shift) + 1] += 1
    for block in range(1, len(places)):
        places[block] += places[block - 1]
    for row in range(len(user)):
        block = user[row] >> shift
        rows[places[block]] = row
        places[block] += 1
