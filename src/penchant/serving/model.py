"""One published version, and everything that can be asked of it."""

from collections.abc import Callable, Mapping
from datetime import datetime
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import polars as pl

from penchant.errors import InputError, LakeError, UnknownNameError
from penchant.lake import Lake
from penchant.lake.files import stamp_of
from penchant.lake.versions import MANIFEST, open_version
from penchant.schemas.columns import ITEM_ID, USER_ID
from penchant.schemas.ids import Ids, asked_ids
from penchant.schemas.outputs import OUTPUTS
from penchant.serving.published import FALLBACK, Published
from penchant.serving.questions import Choice, ListRules, Narrowing, Probabilities, counted

if TYPE_CHECKING:
    from penchant.serving.live import Live

LISTS = {"recommendations": "recommend", "buy_again": "buy_again", "similar_items": "similar"}
"""For each stored list, the method of the recommender that made it."""


class Model:
    """Answers come from the stored tables where they can, and otherwise from the models.

    `users` and `items` are one id, several, or None for all. Tables are polars frames.
    """

    def __init__(self, lake: Lake, version: str) -> None:
        self.lake, self.version = lake, version
        self._manifest = lake.versions / version / MANIFEST
        self._opened: tuple[object, Published] | None = None

    def __repr__(self) -> str:
        return f"penchant.load({str(self.lake.root)!r}, version={self.version!r})"

    @property
    def published(self) -> Published:
        """Opened afresh when `penchant forget` has rewritten the version."""
        written = stamp_of(self._manifest)
        if written is None or self._opened is None or self._opened[0] != written:
            try:
                version = open_version(self.lake, self.version)
            except UnknownNameError:
                gone = f"Version {self.version} is no longer in {self.lake.root}."
                raise LakeError(gone) from None
            # While it is being rewritten, a replacement serves that is about to go.
            is_settled = version.folder == self._manifest.parent
            self._opened = written if is_settled else None, Published(version)
        return self._opened[1]

    @property
    def data_through(self) -> datetime | None:
        newest = self.published.version.manifest["data_through"]
        return datetime.fromisoformat(newest) if newest else None

    @property
    def variables(self) -> dict[str, list[str]]:
        """The network's variables, each with its states."""
        return {name: list(states) for name, states in self._live.network.network.states.items()}

    def recommend(self, users: Ids = None, n: int = 10, **rules: Unpack[ListRules]) -> pl.DataFrame:
        """Items new to each user: user_id, item_id, rank, score, reason, fallback, title."""
        return self._lists("recommendations", _asked(users, USER_ID), n, Narrowing.of(**rules))

    def buy_again(self, users: Ids = None, n: int = 10, **rules: Unpack[ListRules]) -> pl.DataFrame:
        """Items that each user will re-order: user_id, item_id, rank, score, reason, title."""
        return self._lists("buy_again", _asked(users, USER_ID), n, Narrowing.of(**rules))

    def similar(self, items: Ids = None, n: int = 10, **rules: Unpack[ListRules]) -> pl.DataFrame:
        """item_id, similar_item_id, rank, score, fallback, title, similar_title."""
        return self._lists("similar_items", _asked(items, ITEM_ID), n, Narrowing.of(**rules))

    def recommend_from(
        self, events: Any = None, attributes: Any = None, n: int = 10, **rules: Unpack[ListRules]
    ) -> pl.DataFrame:
        """Lists for the users in a frame of new events, or of attributes, with no retraining."""
        recommender = self._live.recommender(Narrowing.of(**rules))
        lists = recommender.recommend_from(events, counted(n, "n"), attributes)
        return self.published.with_titles(lists)

    def preferences(self, users: Ids = None) -> pl.DataFrame:
        """user_id, category, probability, prefers, interest, lift, fallback; highest lift first."""
        ids = _asked(users, USER_ID)
        rows = self.published.rows("preferences", ids).with_columns(pl.lit(False).alias(FALLBACK))
        return _completed(rows, ids, lambda missing: self._live.typical_preferences(missing))

    def preferences_from(self, events: Any = None, attributes: Any = None) -> pl.DataFrame:
        """The same for the users in a frame of new events, or of attributes."""
        return self._live.preferences_from(events, attributes)

    def predict(self, pairs: Any) -> pl.DataFrame:
        """user_id, item_id, rating, like_probability, fallback, for a frame or a list of pairs."""
        return self._live.predict(pairs)

    def explain(self, user: object, item: object) -> pl.DataFrame:
        """part, item_id, title, contribution, fallback: rows that sum to the item's score."""
        items = asked_ids([item], ITEM_ID)
        for error in self.published.unknown(ITEM_ID, items):
            raise error
        return self._live.explain(asked_ids([user], USER_ID), items.item())

    def query(self, target: str, given: Mapping[str, object] | None = None) -> Probabilities:
        """{state: probability} of one of `variables`, with its Monte Carlo error as `.error`."""
        return self._live.query(target, given)

    def audience(
        self,
        *,
        size: int | None = None,
        least_score: float | None = None,
        new_buyers: bool = False,
        opt_out: Ids = None,
        **choice: Unpack[Choice],
    ) -> pl.DataFrame:
        """Who is likeliest to buy the chosen items: user_id, rank, score, bought_before."""
        from penchant.serving.audiences import audience_table
        from penchant.serving.opt_outs import opted_out
        from penchant.serving.selection import chosen_items

        size, models = None if size is None else counted(size, "size"), self._live.models
        table = audience_table(models.dataset, models.aspects, chosen_items(models, **choice))
        left_out = opted_out(opt_out, table[USER_ID], self.lake)
        table = table.remove(pl.col(USER_ID).is_in(left_out.implode()))
        if least_score is not None:
            table = table.filter(pl.col("score") >= least_score)
        if new_buyers:
            table = table.filter(bought_before=0)
        best = table.sort("score", descending=True, maintain_order=True)[:size]
        return best.insert_column(1, pl.int_range(1, len(best) + 1, dtype=pl.Int32).alias("rank"))

    def back_test(self, **choice: Unpack[Choice]) -> pl.DataFrame:
        """How many buyers that audience would have reached in the latest events, and its rivals."""
        from penchant.serving.back_test import Replay

        items = self.items(**choice)[ITEM_ID]
        return Replay.of(self.lake, self._live.models).results(items)

    def items(self, **choice: Unpack[Choice]) -> pl.DataFrame:
        """The catalogue's rows for the items that an audience would be for."""
        from penchant.serving.selection import chosen_items

        return self._live.dataset.item_table.filter(chosen_items(self._live.models, **choice))

    def segments(self) -> pl.DataFrame:
        """segment, name, size, share, typical items and categories, and mean_rating."""
        from penchant.serving.segments import segment_table

        return segment_table(self._live.dataset, self._live.models.aspects)

    def segment_members(self) -> pl.DataFrame:
        """user_id, segment, name, probability: each buyer's most probable segment."""
        from penchant.serving.segments import segment_members

        return segment_members(self._live.dataset, self._live.models.aspects)

    def export(
        self,
        table: str | pl.DataFrame,
        path: str | PathLike[str],
        *,
        top: int | None = None,
        wide: bool = False,
        opt_out: Ids = None,
        control: float = 0,
        seed: int = 0,
        **rules: Unpack[ListRules],
    ) -> dict[Path, int]:
        """Write a table, by name, or any answer to a .parquet, .csv or .jsonl file.

        Returns the number of rows in each file written; a control group has a file of its own.
        """
        from penchant.serving import exports
        from penchant.serving.opt_outs import opted_out

        file, narrowing = exports.destination(path, self.lake), Narrowing.of(**rules)
        rows = exports.stamped(self._table(table, top, narrowing), self.version, self.data_through)
        rows = exports.shaped(rows, top, wide)
        left_out = None if opt_out is None else opted_out(opt_out, self._people(table), self.lake)
        return exports.write_campaign(rows, file, left_out, control, seed)

    def _people(self, table: str | pl.DataFrame) -> pl.Series:
        """An answer may be for someone who is new since the night."""
        customers = self.published.ids(USER_ID)
        if isinstance(table, str) or USER_ID not in table:
            return customers
        return pl.concat([customers, asked_ids(table[USER_ID], USER_ID)]).unique(
            maintain_order=True
        )

    def _table(
        self, table: str | pl.DataFrame, top: int | None, narrowing: Narrowing
    ) -> pl.LazyFrame:
        published, name = self.published, table if isinstance(table, str) else None
        is_longer = top is not None and counted(top, "top") > published.list_length
        if name in LISTS and (is_longer or narrowing):
            return self._lists(name, None, top or published.list_length, narrowing).lazy()
        if narrowing:
            raise InputError(f"Rules such as a category apply to {', '.join(LISTS)} alone.")
        if isinstance(table, pl.DataFrame):
            return published.with_titles(table).lazy()
        if not isinstance(table, str):
            raise InputError("Give the name of a table, or a polars frame.")
        if table in OUTPUTS:
            return published.titled_table(table)
        made = {"segments": self.segments, "segment_members": self.segment_members}
        if table not in made:
            raise UnknownNameError.among("table", table, [*OUTPUTS, *made])
        return made[table]().lazy()

    @property
    def _live(self) -> "Live":
        return self.published.live

    def _lists(
        self, table: str, ids: pl.Series | None, n: int, narrowing: Narrowing
    ) -> pl.DataFrame:
        published, n = self.published, counted(n, "n")

        def worked_out(asked: pl.Series | None) -> pl.DataFrame:
            # A shorter list is the start of a full one, as it is in the stored table.
            make = getattr(published.live.recommender(narrowing), LISTS[table])
            return make(asked, max(n, published.list_length)).filter(pl.col("rank") <= n)

        if narrowing or n > published.list_length:
            return published.with_titles(worked_out(ids))
        rows = published.rows(table, ids, n)
        # Only a customer's own purchases can be bought again, so there is no fallback.
        return published.with_titles(
            _completed(rows, ids, worked_out if FALLBACK in rows else None)
        )


def _asked(ids: Ids, column: str) -> pl.Series | None:
    return None if ids is None else asked_ids(ids, column)


def _completed(
    rows: pl.DataFrame, ids: pl.Series | None, rest: Callable[[pl.Series], pl.DataFrame] | None
) -> pl.DataFrame:
    """Stored rows and those of the ids that have none, in the order asked."""
    if ids is None or (len(ids) == 1 and rows.height):
        return rows
    missing = ids.filter(~ids.is_in(rows[ids.name].implode()))
    if rest and len(missing):
        rows = pl.concat([rows, rest(missing).select(rows.columns).cast(rows.schema)])
    return ids.to_frame().join(rows, ids.name, maintain_order="left_right")
