from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from penchant.dataset import Dataset, Holdout, IdMap, RatingScale
from penchant.errors import InputError
from penchant.simulate import simulate_shop

SCHEMA = {
    "user_id": pl.String,
    "item_id": pl.String,
    "day": pl.Int64,
    "quantity": pl.Float64,
    "rating": pl.Float64,
}
ROWS = st.lists(
    st.tuples(
        st.sampled_from("ab"),
        st.sampled_from("xyz"),
        st.integers(0, 5),
        st.integers(-3, 3),
        st.none() | st.integers(0, 5),
    ),
    max_size=40,
)


def events(*rows):
    start = pl.lit(datetime(2025, 1, 1, tzinfo=UTC))
    table = pl.DataFrame(list(rows), SCHEMA, orient="row")
    return table.with_columns(timestamp=start + pl.duration(days="day"))


def netted(*rows):
    dataset = Dataset.of(events(*rows))
    pairs = dataset.with_ids(dataset.pairs).select(
        "user_id", "item_id", "purchases", "quantity", "rating"
    )
    return {row[:2]: row[2:] for row in pairs.iter_rows()}


def unit_by_unit(rows):
    """The oracle: a stack with the day of every single unit bought."""
    units, ratings = {}, {}
    for user, item, day, quantity, rating in sorted(rows, key=lambda row: (row[2], -row[3])):
        stack = units.setdefault((user, item), [])
        stack[:] = stack + [day] * quantity if quantity >= 0 else stack[:quantity]
        if rating is not None:
            ratings[user, item] = max(ratings.get((user, item), (-1, -1)), (day, rating))
    return {
        pair: (len(set(stack)), len(stack), ratings.get(pair, (None, None))[1])
        for pair, stack in units.items()
        if stack or pair in ratings
    }


@given(ROWS, st.randoms())
def test_netting_agrees_with_counting_units_in_any_row_order(rows, random):
    rows = [*rows, ("c", "w", 0, 1, None)]
    random.shuffle(rows)
    assert netted(*rows) == unit_by_unit(rows)


def test_a_full_return_is_no_purchase_and_the_later_rating_wins():
    assert netted(
        ("a", "x", 0, 2, None), ("a", "x", 1, -2, None), ("a", "y", 3, 0, 5), ("a", "y", 0, 1, 2)
    ) == {("a", "y"): (1, 1, 5)}


def test_a_huge_quantity_counts_as_one_purchase():
    assert Dataset.of(events(("a", "x", 0, 80_000, None))).purchases.toarray() == [[1]]


@pytest.mark.parametrize("kind", [pl.Int32, pl.UInt32, pl.Int64, pl.Float64])
def test_epoch_seconds_may_be_of_any_width(kind):
    seconds = pl.Series([1_700_000_000, 1_700_003_000]).cast(kind)
    dataset = Dataset.of({"user_id": "a", "item_id": "x", "rating": [2, 5], "timestamp": seconds})
    assert dataset.ratings.data.tolist() == [5] and dataset.now.timestamp() == 1_700_003_000


def test_a_sentiment_without_a_quantity_is_a_review():
    rows = {"user_id": "a", "item_id": "x", "sentiment": [None, "positive"]}
    assert Dataset.of(rows).pairs["purchases"].to_list() == [1]


def test_ids_stay_the_text_they_were():
    ids = ["007", "7", "9007199254740993", "NA", "名前"]
    assert sorted(Dataset.of({"user_id": ids, "item_id": ids}).users.ids) == sorted(ids)
    assert IdMap.of(pl.Series(["17850", "2"])).find([17850.0, 2.0, 3.0]).tolist() == [0, 1, -1]


def test_pandas_and_polars_frames_agree():
    rows = {"user_id": [1, 1, 2], "item_id": ["a", "b", "a"], "rating": [4.0, np.nan, 0.0]}
    assert_frame_equal(Dataset.of(pd.DataFrame(rows)).pairs, Dataset.of(pl.DataFrame(rows)).pairs)
    assert Dataset.of(rows).ratings.data.tolist() == [4, 0]


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ({"user_id": ["a"]}, "no 'item_id' column"),
        ({"user_id": ["a", None], "item_id": ["x", "y"]}, "1 rows have no user_id"),
        ({"user_id": ["a"], "item_id": ["x"], "rating": ["good"]}, "rating column"),
        ({"user_id": ["a"], "item_id": ["x"], "timestamp": [1.7e12]}, "too large for epoch"),
        ({"user_id": ["a"], "item_id": ["x"], "quantity": [-1]}, "no purchase or rating"),
    ],
)
def test_unusable_frames_name_the_cause(rows, cause):
    with pytest.raises(InputError, match=cause):
        Dataset.of(rows)


@pytest.mark.parametrize(
    ("ratings", "liked"), [(range(1, 6), 4), (range(11), 8), (np.arange(1, 11) / 2, 4), ((0, 1), 1)]
)
def test_where_liking_begins(ratings, liked):
    assert RatingScale.of(np.array(ratings, float)).liked == liked


def test_a_saved_data_set_is_the_same(tmp_path):
    shop = simulate_shop(2000)
    dataset = Dataset.of(shop.events, shop.items, shop.users)
    dataset.save(tmp_path)
    loaded = Dataset.load(tmp_path)
    for table in ("pairs", "user_table", "item_table"):
        assert_frame_equal(getattr(loaded, table), getattr(dataset, table))
    assert (loaded.scale, loaded.item_attributes) == (dataset.scale, dataset.item_attributes)
    assert loaded.now <= datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=364)


def test_held_out_pairs_are_new_repeated_or_disliked():
    fitted_on = Dataset.of(events(("a", "x", 0, 1, 1), ("b", "y", 0, 1, 5)))
    later = events(
        ("a", "x", 1, 1, None),
        ("a", "y", 1, 1, 2),
        ("b", "z", 1, 1, 5),
        ("c", "x", 1, 1, None),
        ("b", "y", 1, -1, None),
    )
    held = Holdout.of(later, fitted_on)
    assert held.relevant.select("user_id", "item_id").rows() == [("b", "z"), ("c", "x")]
    assert held.repeats.select("user_id", "item_id").rows() == [("a", "x")]
    assert held.rated["liked"].to_list() == [False, True]
