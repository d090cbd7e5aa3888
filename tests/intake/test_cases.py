"""Awkward data, and the right result for each kind."""

from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest

from penchant.dataset import Dataset
from penchant.dataset.split import split_events
from penchant.errors import InputError
from penchant.intake import AmbiguityError, DataRejectedError
from penchant.models.als import ImplicitALS
from penchant.schemas.evaluation import SplitSettings

MONDAY = datetime(2024, 1, 1, 12)


def orders(count=200, **columns):
    row = np.arange(count)
    return pl.DataFrame(
        {
            "user_id": [f"u{each % 23}" for each in row],
            "item_id": [f"i{each % 17}" for each in row],
            "timestamp": [MONDAY + timedelta(hours=int(each)) for each in row],
        }
        | columns
    )


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl", "xlsx"])
def test_ids_are_text_and_come_back_unchanged(shop, suffix):
    ids = ["007", "7", "9007199254740993", "NA", "名前"]
    night = shop.read(pl.DataFrame({"user_id": ids, "item_id": ids}), f"events.{suffix}")
    assert night.events["user_id"].to_list() == night.items["item_id"].to_list() == ids


def test_an_id_is_the_same_as_text_and_as_a_number(shop):
    shop.write("a.csv", "user_id,item_id\n17850,1\n17850.0,2.0\n")
    shop.write("b.parquet", pl.DataFrame({"user_id": [17850.0, None], "item_id": [3.0, 3.0]}))
    shop.write("c.jsonl", '{"user_id": 17850, "item_id": 4}\n')
    shop.write("d.xlsx", pl.DataFrame({"user_id": [17850.0], "item_id": [5]}))
    night = shop.night(".")
    assert night.users["user_id"].to_list() == ["17850"]
    assert night.items["item_id"].to_list() == ["1", "2", "3", "4", "5"]


def test_a_point_that_is_part_of_item_ids_stays(shop):
    night = shop.read("user_id,item_id\na,3.0\na,3.1\n")
    assert night.items["item_id"].to_list() == ["3.0", "3.1"]


def test_ids_that_lost_digits_as_numbers_are_quarantined(shop):
    typed = pl.DataFrame({"user_id": [1.0, 2.0**60], "item_id": ["a", "a"]})
    assert shop.read(typed, "e.parquet").faults == [(2, "id was rounded like a number")]
    assert shop.read("user,item\n1,a\n1,9.78316E+12\n").faults == [
        (3, "id was rounded like a number")
    ]


def test_an_items_file_with_other_ids_stops_and_shows_some_of_each(shop):
    shop.write("events.csv", orders())
    shop.write("items.csv", "item_id,title\nSKU-1,Mug\nSKU-2,Cup\n")
    with pytest.raises(DataRejectedError, match=r"'SKU-1'.*'i0'.*validation.least_shared_ids"):
        shop.night(items="items.csv")
    assert shop.night(items="items.csv", validation={"least_shared_ids": 0}).items.height == 19


def test_the_later_rating_wins_and_the_replacement_is_counted(shop):
    night = shop.read(
        "user,item,rating,date\na,x,5,2024-02-01\na,x,2,2024-01-01\nb,x,3,2024-01-01\n"
    )
    assert Dataset.of(night.events).pairs["rating"].to_list() == [5, 3]
    assert night.quality.profile.replaced_ratings == 1


@pytest.mark.parametrize(
    ("written", "scale"),
    [
        (list(range(11)), (0, 10)),
        (["0.5", "3", "4.5", "5"], (0.5, 5)),
        (["up", "down", "UP"], (0, 1)),
        ([0, 0, 0, 1], (0, 1)),
        ([-1, 1, 1], (-1, 1)),
        ([-9.5, -2, 3.25, 9], (-9.5, 9)),
        ([20, 60, 100], (20, 100)),
    ],
)
def test_any_scale_works_and_zero_is_a_rating(shop, written, scale):
    ratings = written * 20
    night = shop.read(orders(len(ratings), rating=ratings))
    assert night.quality.profile.rating_scale == scale
    assert night.quality.profile.rated == len(ratings)


@pytest.mark.parametrize("marker", [0, -1])
def test_mostly_zeros_stop_until_a_setting_says_what_they_mean(shop, marker):
    events = orders(rating=[marker] * 150 + list(range(1, 11)) * 5)
    with pytest.raises(AmbiguityError, match=rf"75% of the ratings are {marker}.*ratings.unrated"):
        shop.read(events)
    unrated = shop.read(events, ratings={"unrated": marker})
    assert unrated.quality.profile.rating_scale == (1, 10)
    assert unrated.events["quantity"].sum() == 150
    assert shop.read(events, ratings={"unrated": []}).quality.profile.rating_scale == (marker, 10)


@pytest.mark.parametrize("count", [5, 200])
def test_one_wild_rating_is_quarantined(shop, count):
    shop.write("events.csv", orders(count + 1, rating=[660] + [1, 2, 3, 4, 5] * (count // 5)))
    night = shop.night()
    assert night.quality.profile.rating_scale == (1, 5)
    assert night.quarantine.rows() == [
        ("events", "events.csv", 2, "rating is off the scale", "660", "u0")
    ]


def test_a_return_nets_off_and_a_full_return_is_no_purchase(shop):
    night = shop.read("user,item,qty\na,x,3\na,x,-1\na,y,2\na,y,-2\nb,y,1\n")
    dataset = Dataset.of(night.events)
    pairs = dataset.with_ids(dataset.pairs).select("user_id", "item_id", "quantity")
    assert pairs.rows() == [("a", "x", 2), ("b", "y", 1)]


def test_neither_a_huge_quantity_nor_a_buyer_of_everything_dominates(shop):
    # Two groups of customers, each of whom buys four of their group's six items.
    lines = [
        (f"{group}{user}", f"{group}{(user + step) % 6}", 1)
        for group in "ab"
        for user in range(30)
        for step in range(4)
    ]
    wholesaler = [("w", f"{group}{item}", 500) for group in "ab" for item in range(6)] * 20
    columns = ["user_id", "item_id", "quantity"]
    events = pl.DataFrame([*lines, ("a0", "b0", 80_000), *wholesaler], columns, orient="row")
    dataset = Dataset.of(shop.read(events).events)
    als = ImplicitALS(factors=2, alpha=10, regularization=1, iterations=10).fit(dataset)
    scores = (
        als.user_factors[dataset.users.find([f"a{n}" for n in range(1, 30)])] @ als.item_factors.T
    )
    assert (scores[:, :6].min(axis=1) > scores[:, 6:].max(axis=1)).all()


def test_guests_are_set_aside_and_the_run_goes_on(shop):
    shop.write("events.csv", orders(user_id=["a", "b", "c", None] * 50))
    assert str(shop.night().rows) == "200 read = 150 kept + 0 merged + 50 set aside + 0 quarantined"


def test_a_stand_in_for_guests_does_not_become_the_best_customer(shop):
    events = orders(user_id=["NULL"] * 100 + [f"u{each}" for each in range(100)])
    with pytest.raises(AmbiguityError, match=r"50% .*'NULL'.*exclude.guests"):
        shop.read(events)
    assert shop.read(events, exclude={"guests": "NULL"}).rows.set_aside == {"no customer": 100}
    assert shop.read(events, exclude={"guests": []}).rows.kept == 200


def test_dates_that_fit_both_orders_stop_until_a_setting_decides(shop):
    events = "user,item,date\na,x,01/01/2024\na,y,03/04/2024\n"
    with pytest.raises(AmbiguityError, match=r"line 3.*'03/04/2024'.*events.date_order.*3 April"):
        shop.read(events)
    night = shop.read(events, source={"date_order": "month-first"})
    assert night.quality.profile.last_event == datetime(2024, 3, 4, tzinfo=UTC)


def test_a_few_times_far_from_the_rest_do_not_move_the_split(shop):
    sound = orders()
    strays = orders(3, timestamp=[datetime(1970, 1, 1), datetime(2099, 1, 1), datetime(9999, 1, 1)])
    shop.write("events.csv", pl.concat([sound, strays]))
    night = shop.night()
    assert night.rows.quarantined == {"timestamp is implausible": 3}
    assert split_events(night.events, SplitSettings(method="time"), 0).test.height == 20
    assert shop.night(validation={"earliest": "1970-01-01"}).rows.kept == 201


def test_one_timestamp_on_every_row_gives_a_random_split_that_says_why(shop):
    split = split_events(shop.read(orders(timestamp=[MONDAY] * 200)).events, SplitSettings(), 0)
    assert (split.method, split.reason) == ("random", "nearly all events have the same timestamp")


def test_an_export_that_shrank_by_half_stops_unless_that_is_intended(shop):
    shop.write("events.csv", orders())
    first = shop.night()
    shop.write("events.csv", orders().tail(100))
    with pytest.raises(DataRejectedError, match=r"is 100.*was 200.*validation.accept_changes"):
        shop.night(after=first)
    accepted = shop.night(after=first, validation={"accept_changes": True})
    assert accepted.check("Volume").result == "warning"
    assert shop.night(after=accepted).check("Volume").result == "passed"


@pytest.mark.parametrize("name", ["events.csv", "events.jsonl"])
@pytest.mark.parametrize("cut", [10, 30])
def test_an_export_that_ends_in_a_row_stops(shop, name, cut):
    shop.write(name, orders().with_columns(pl.col("timestamp").dt.strftime("%F %T")))
    shop.write(name, (shop.folder / name).read_bytes()[: -cut if "json" in name else -cut // 2 - 9])
    with pytest.raises(DataRejectedError, match=r"line 20[01] in the middle of a row"):
        shop.night(name)
    assert shop.night(name, validation={"accept_unfinished_row": True}).rows.kept == 199


def test_a_cut_in_the_last_field_shows_by_the_line_break_that_used_to_be_there(shop):
    shop.write("events.csv", "user,item\na,100\n")
    first = shop.night()
    shop.write("events.csv", "user,item\na,100\nb,10")
    with pytest.raises(DataRejectedError, match="middle of a row"):
        shop.night(after=first)


def test_a_day_is_judged_against_its_weekday_and_never_stops_the_run(shop):
    def export(days, closed=None):
        counts = {day: 25 if day % 7 == 6 else 150 for day in range(days) if day != closed}
        times = [MONDAY + timedelta(days=day) for day, n in counts.items() for _ in range(n)]
        shop.write("events.csv", orders(len(times), timestamp=times))

    export(34)
    saturday = shop.night()
    export(36)
    monday = shop.night(after=saturday)
    assert monday.check("New days").result == "passed"
    export(38, closed=36)
    check = shop.night(after=monday).check("New days")
    assert check.result == "warning"
    assert "A usual Tuesday has 150 events, and 2024-02-06 has 0" in check.finding


def test_a_title_is_the_commonest_on_real_sales(shop):
    lines = ["a,1,RED MUG,1", "b,1,RED MUG,2", "c,1,RED CUP,1"]
    lines += [",1,damaged,5"] * 3 + ["a,1,damaged,-1"] * 3
    night = shop.read("\n".join(["user,item,description,quantity", *lines]))
    assert night.items["title"].to_list() == ["RED MUG"]


def test_what_is_on_most_orders_is_flagged_and_one_setting_excludes_it(shop):
    goods = orders(order_id=np.arange(200))
    shop.write("events.csv", pl.concat([goods, goods.head(150).with_columns(item_id=pl.lit("B1"))]))
    shop.write("items.csv", pl.DataFrame({"item_id": ["B1", *goods["item_id"].unique()]}))
    night = shop.night(items="items.csv")
    assert "'B1' is on 75.0% of orders" in night.check("Items are products").finding
    night = shop.night(items="items.csv", exclude={"items": ["B1"]}, after=night)
    assert "B1" not in {*night.events["item_id"], *night.items["item_id"]}
    assert not night.quality.ubiquitous_items


def test_markup_and_formulas_stay_text(shop):
    titles = ["<script>alert(1)</script>", "=SUM(A1)"]
    assert shop.read(orders(2, title=titles)).items["title"].to_list() == titles
    shop.write("events.csv", orders(20, rating=[titles[0]] * 3 + ["4"] * 17))
    with pytest.raises(InputError):
        shop.night()
    page = (shop.lake.rejected / "validation.html").read_text()
    assert "<script>" not in page
    assert "&lt;script&gt;alert(1)" in page


def test_suspiciously_many_zeros_are_ratings_but_get_a_warning(shop):
    shop.write("events.csv", orders(rating=[0] * 80 + [1, 3, 4, 4, 5, 5] * 20))
    night = shop.night()
    assert night.quality.profile.rated == 200
    assert night.check("0 is a rating").result == "warning"
