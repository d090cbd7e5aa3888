"""One cut of the event log, ready for the models."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, TypeAlias, cast

import numpy as np
import polars as pl
import scipy.sparse

from penchant.dataset.attributes import Attribute, describe_attributes
from penchant.dataset.frames import as_catalogue, as_matrix, numbered
from penchant.dataset.ids import ITEM, USER, IdMap
from penchant.dataset.log import EventLog
from penchant.dataset.pairs import FIRST_AT, LAST_AT, PURCHASES, first_rows, totals_by
from penchant.dataset.scale import RatingScale
from penchant.errors import InputError
from penchant.lake.files import (
    read_in_one_piece,
    read_json,
    read_table,
    scan_table,
    write_json,
    write_table,
)
from penchant.schemas.columns import (
    AVAILABLE,
    ITEM_ID,
    ITEMS,
    LISTED,
    QUANTITY,
    RATING,
    SENTIMENT,
    USER_ID,
    USERS,
    UTC_TIME,
)

Events: TypeAlias = Any
"""A `Dataset`, a polars or pandas frame of events, or a SciPy matrix of users × items."""

PAIR_COUNT = "__pairs"


@dataclass(frozen=True, eq=False)
class Dataset:
    """Nothing in it depends on events outside the cut: not the ids, the bins or the scale."""

    pairs: pl.DataFrame
    """user, item, rating, purchases, quantity, first_at, last_at, sentiment; by user and item."""
    user_table: pl.DataFrame
    """Row n describes user n."""
    item_table: pl.DataFrame
    """Row n describes item n."""
    user_attributes: dict[str, Attribute]
    item_attributes: dict[str, Attribute]
    scale: RatingScale | None

    @classmethod
    def of(
        cls, events: Events, items: Any = None, users: Any = None, liked: float | None = None
    ) -> "Dataset":
        if isinstance(events, Dataset):
            return events
        if scipy.sparse.issparse(events):
            return cls._of_matrix(as_matrix(events), liked)
        dataset = cls.of_log(EventLog.of(events), None, items, users, liked)
        return replace(dataset, pairs=dataset.pairs.rechunk())

    @classmethod
    def of_log(
        cls, log: EventLog, among: np.ndarray | None, items: Any, users: Any, liked: float | None
    ) -> "Dataset":
        """Of the events where `among` is true. Its pairs are in pieces, which suits saving."""
        user_table = _rows_for(log.named(USER, among), as_catalogue(users, USERS))
        item_table = _rows_for(log.named(ITEM, among), as_catalogue(items, ITEMS))
        pairs = log.pairs(among)
        pairs = pairs.with_columns(
            pl.Series(USER, IdMap(user_table[USER_ID]).find(log.users.ids)).gather(pairs[USER]),
            pl.Series(ITEM, IdMap(item_table[ITEM_ID]).find(log.items.ids)).gather(pairs[ITEM]),
        )
        return cls._of_pairs(pairs, user_table, item_table, liked)

    @classmethod
    def _of_matrix(cls, matrix: scipy.sparse.csr_array, liked: float | None) -> "Dataset":
        """Ids are row and column numbers. An entry is both a rating and a count of purchases."""
        user_count, item_count = matrix.shape
        pairs = pl.DataFrame(
            {
                USER: np.repeat(np.arange(user_count, dtype=np.int32), np.diff(matrix.indptr)),
                ITEM: matrix.indices.astype(np.int32),
                RATING: matrix.data.astype(np.float64),
                PURCHASES: matrix.data.astype(np.float32),
            }
        ).with_columns(
            pl.col(PURCHASES).alias(QUANTITY),
            *(pl.lit(None, UTC_TIME).alias(name) for name in (FIRST_AT, LAST_AT)),
            pl.lit(None, pl.Categorical).alias(SENTIMENT),
        )
        users, items = numbered(user_count, USERS), numbered(item_count, ITEMS)
        return cls._of_pairs(pairs, users, items, liked)

    @classmethod
    def _of_pairs(
        cls, pairs: pl.DataFrame, users: pl.DataFrame, items: pl.DataFrame, liked: float | None
    ) -> "Dataset":
        if pairs.is_empty():
            raise InputError("There is no purchase or rating to learn from.")
        return cls(
            pairs,
            users,
            items,
            {each.name: each for each in describe_attributes(users)},
            {each.name: each for each in describe_attributes(items)},
            RatingScale.of(pairs[RATING].drop_nulls().to_numpy(), liked),
        )

    @cached_property
    def users(self) -> IdMap:
        return IdMap(self.user_table[USER_ID])

    @cached_property
    def items(self) -> IdMap:
        return IdMap(self.item_table[ITEM_ID])

    @property
    def shape(self) -> tuple[int, int]:
        return self.user_table.height, self.item_table.height

    @cached_property
    def now(self) -> datetime | None:
        """The newest event, so that a run does not depend on the clock."""
        return cast(datetime | None, self.pairs[LAST_AT].max())

    @cached_property
    def purchases(self) -> scipy.sparse.csr_array:
        """How often each user bought each item. A review stands for one purchase."""
        counts = self.pairs[PURCHASES].to_numpy().astype(np.float32)
        counts[counts <= 0] = 1
        return self._matrix(self.pairs, counts)

    @cached_property
    def ratings(self) -> scipy.sparse.csr_array:
        """An entry for each rated pair; a stored 0 is a rating."""
        return self.matrix(pl.col(RATING))

    @property
    def not_disliked(self) -> pl.Expr:
        """Whether a pair is unrated, or rated as liked."""
        return pl.col(RATING).fill_null(np.inf) >= (self.scale.liked if self.scale else -np.inf)

    def matrix(self, value: pl.Expr) -> scipy.sparse.csr_array:
        """Users × items in float32, with an entry wherever `value` of a pair is not null."""
        entries = self.pairs.select(USER, ITEM, value=value.cast(pl.Float32)).drop_nulls("value")
        return self._matrix(entries, entries["value"].to_numpy(writable=True))

    def _matrix(self, pairs: pl.DataFrame, values: np.ndarray) -> scipy.sparse.csr_array:
        kind = np.int32 if pairs.height < 2**31 else np.int64
        indptr, items = first_rows(pairs, self.shape[0]).astype(kind), pairs[ITEM].to_numpy()
        return scipy.sparse.csr_array((values, items.copy(), indptr), self.shape)

    @cached_property
    def history_sizes(self) -> np.ndarray:
        """How many pairs each user has."""
        return np.diff(first_rows(self.pairs, self.shape[0]))

    def buyers(self, weights: np.ndarray | None = None) -> np.ndarray:
        """How many pairs each item has, or the sum of their weights."""
        return totals_by(self.pairs[ITEM].to_numpy(), self.shape[1], weights)

    def user_states(self, name: str) -> scipy.sparse.csr_array:
        return self.user_attributes[name].encode(self.user_table[name])

    def item_states(self, name: str) -> scipy.sparse.csr_array:
        return self.item_attributes[name].encode(self.item_table[name])

    def where(self, keep: pl.Expr | pl.Series | np.ndarray) -> "Dataset":
        """Some of the pairs, with the same users and items."""
        return replace(self, pairs=self.pairs.filter(keep))

    def with_ids(self, table: pl.DataFrame) -> pl.DataFrame:
        """The table with `user_id` and `item_id` in place of `user` and `item`."""
        maps = {USER: self.users, ITEM: self.items}
        return pl.DataFrame(
            [maps[each.name].at(each) if each.name in maps else each for each in table]
        )

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        counts = pl.Series(PAIR_COUNT, self.history_sizes)
        write_table(self.user_table.with_columns(counts), folder / "users.parquet")
        write_table(self.item_table, folder / "items.parquet")
        user_ids = pl.col(USER).map_batches(self.users.at, pl.String, is_elementwise=True)
        pairs = self.pairs.lazy().select(user_ids.alias(USER_ID), pl.exclude(USER))
        write_table(pairs.cast({SENTIMENT: pl.String}), folder / "pairs.parquet")
        description = {
            "user_attributes": self.user_attributes,
            "item_attributes": self.item_attributes,
            "scale": self.scale,
        }
        write_json(description, folder / "dataset.json")

    @classmethod
    def load(cls, folder: Path, pair_columns: Sequence[str] | None = None) -> "Dataset":
        """`pair_columns` names the only ones to read, beside `user`."""
        users = read_table(folder / "users.parquet")
        positions = np.repeat(np.arange(users.height, dtype=np.int32), users[PAIR_COUNT].to_numpy())
        wanted = pair_columns or pl.exclude(USER_ID)
        pairs = scan_table(folder / "pairs.parquet").cast({SENTIMENT: pl.Categorical})
        description = read_json(folder / "dataset.json")
        scale = description["scale"]
        return cls(
            pl.DataFrame([pl.Series(USER, positions), *read_in_one_piece(pairs.select(wanted))]),
            users.drop(PAIR_COUNT).rechunk(),
            read_table(folder / "items.parquet").rechunk(),
            {name: Attribute(**each) for name, each in description["user_attributes"].items()},
            {name: Attribute(**each) for name, each in description["item_attributes"].items()},
            scale and RatingScale(**scale | {"levels": tuple(scale["levels"])}),
        )


def _rows_for(seen: pl.Series, catalogue: pl.DataFrame) -> pl.DataFrame:
    """A row for each id that the events or the catalogue's own file name, in order of id."""
    ids = IdMap.of(seen, catalogue.filter(LISTED)[seen.name]).ids.to_frame()
    table = ids.join(catalogue, on=seen.name, how="left", maintain_order="left")
    return table.with_columns(
        pl.col(LISTED).fill_null(False), pl.col(f"^{AVAILABLE}$").fill_null(True)
    )
