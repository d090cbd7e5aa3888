from datetime import UTC, datetime, timedelta

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from penchant.dataset.frames import as_events
from penchant.dataset.split import split_events
from penchant.errors import InputError
from penchant.schemas.evaluation import SplitSettings
from penchant.simulate import simulate_shop

EVENTS = as_events(simulate_shop(20_000).events)
ONE_MOMENT = pl.lit(datetime(2025, 1, 1, tzinfo=UTC))


def split(events=EVENTS, **settings):
    return split_events(events, SplitSettings(**settings), seed=0)


def test_a_shop_with_returning_customers_is_cut_in_time():
    parts = split()
    assert parts.method == "time"
    assert parts.train["timestamp"].max() < parts.validation["timestamp"].min()
    assert parts.validation["timestamp"].max() < parts.test["timestamp"].min()
    assert parts.test.height / EVENTS.height == pytest.approx(0.1, abs=0.005)


def test_days_take_the_place_of_shares():
    times = split(days=14).test["timestamp"]
    assert timedelta(days=13) < times.max() - times.min() <= timedelta(days=14)


def test_users_who_never_return_are_split_one_by_one():
    visit = pl.col("user_id").rank("dense") * 1000 + pl.int_range(pl.len()).over("user_id")
    parts = split(EVENTS.with_columns(timestamp=ONE_MOMENT + pl.duration(seconds=visit)))
    assert parts.method == "per_user"
    assert "only" in parts.reason
    before = parts.before_test.group_by("user_id").agg(last=pl.col("timestamp").max())
    test = parts.test.join(before, "user_id", "left")
    assert (test["timestamp"] > test["last"]).fill_null(False).all()


def test_an_order_is_never_divided():
    parts = split(EVENTS.filter(pl.col("quantity") > 0), method="per_user")
    assert not set(parts.test["order_id"]) & set(parts.before_test["order_id"])


@pytest.mark.parametrize(
    ("timestamp", "reason"),
    [(pl.lit(None, pl.Datetime("us", "UTC")), "no timestamps"), (ONE_MOMENT, "same timestamp")],
)
def test_where_time_says_nothing_whole_pairs_are_drawn(timestamp, reason):
    events = EVENTS.with_columns(timestamp=timestamp)
    parts = split(events)
    assert (parts.method, reason in parts.reason) == ("random", True)
    assert parts.test.join(parts.before_test, ["user_id", "item_id"]).is_empty()
    with pytest.raises(InputError, match=reason):
        split(events, method="time")


@pytest.mark.parametrize("method", ["time", "per_user", "random"])
def test_row_order_does_not_matter(method):
    shuffled = split(EVENTS.sample(fraction=1, shuffle=True, seed=1), method=method)
    assert_frame_equal(shuffled.test, split(method=method).test, check_row_order=False)
