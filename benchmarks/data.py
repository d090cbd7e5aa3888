"""The real data sets, from the folder that REAL_DATA_DIR names."""

import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

import polars as pl

from penchant.dataset.frames import as_events

FOLDER = Path(os.environ.get("REAL_DATA_DIR", Path(__file__).parents[2] / "shared" / "data"))
NAMES = ("ml-100k", "ml-1m", "online-retail", "book-crossing")


class Tables(NamedTuple):
    """Clean tables. ML-100K's events are in the order of its file, which defines its folds."""

    events: pl.DataFrame
    items: pl.DataFrame | None = None
    users: pl.DataFrame | None = None


def _delimited(path: Path, separator: str, names: list[str]) -> pl.DataFrame:
    lines = path.read_text(encoding="latin-1").splitlines()
    return pl.DataFrame([line.split(separator) for line in lines], names, orient="row")


@cache
def load(name: str) -> Tables:
    folder = FOLDER / name
    year = pl.col("title").str.extract(r"\((\d{4})\)").cast(pl.Float64).alias("year")
    age = pl.col("age").cast(pl.Float64)
    if name == "ml-100k":
        events = _delimited(folder / "u.data", "\t", ["user_id", "item_id", "rating", "timestamp"])
        genres = [line.split("|")[0] for line in (folder / "u.genre").read_text().split()]
        items = _delimited(folder / "u.item", "|", ["item_id", "title", "a", "b", "c", *genres])
        flags = [pl.when(pl.col(genre) == "1").then(pl.lit(genre)) for genre in genres]
        users = _delimited(folder / "u.user", "|", ["user_id", "age", "gender", "occupation", "z"])
        return Tables(
            as_events(events.cast({"timestamp": pl.Int64})),
            items.select(
                "item_id", "title", year, category=pl.concat_list(flags).list.drop_nulls()
            ),
            users.drop("z").with_columns(age),
        )
    if name == "ml-1m":
        events = pl.read_csv(
            folder / "ratings.csv.gz", new_columns=["user_id", "item_id", "rating"]
        )
        items = _delimited(folder / "movies.dat", "::", ["item_id", "title", "category"])
        users = _delimited(
            folder / "users.dat", "::", ["user_id", "gender", "age", "occupation", "z"]
        )
        return Tables(
            as_events(events),
            items.with_columns(year, pl.col("category").str.split("|")),
            users.drop("z").with_columns(age),
        )
    if name == "book-crossing":
        events = pl.read_csv(folder / "ratings.csv.gz", infer_schema=False).select(
            user_id="User-ID",
            item_id=pl.col("ISBN").str.strip_chars(),
            rating=pl.col("Book-Rating").str.strip_chars().cast(pl.Float64).replace(0, None),
        )
        return Tables(as_events(events.drop_nulls("item_id").remove(pl.col("rating") > 10)))
    lines = pl.read_csv(folder / "online_retail.csv.gz", infer_schema=False).select(
        user_id="CustomerID",
        item_id="StockCode",
        quantity="Quantity",
        order_id="InvoiceNo",
        title="Description",
        timestamp=pl.col("InvoiceDate").str.to_datetime(),
    )
    lines = lines.drop_nulls("user_id")
    titles = lines.group_by("item_id").agg(pl.col("title").mode().min(), listed=False)
    return Tables(as_events(lines), titles)
