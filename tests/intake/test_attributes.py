"""Attributes without preparation."""

import numpy as np
import polars as pl
import pytest

from penchant.dataset.attributes import describe_attributes
from penchant.errors import UnknownNameError

EVENTS = "user,item\na,1\na,2\nb,3\n"
GENRES = [["Action", "Comedy"], ["Drama"], None]


def with_items(shop, items, name="items.csv", **source):
    return shop.read(EVENTS, items={"path": shop.write(name, items), **source})


@pytest.mark.parametrize(
    ("name", "items"),
    [
        ("pipes.csv", "id,genres\n1,Comedy | Action\n2,Drama\n3,\n"),
        ("python.csv", "id,genres\n1,\"['Comedy', 'Action']\"\n2,['Drama']\n3,[]\n"),
        ("long.csv", "id,genre\n1,Action\n1,Comedy\n2,Drama\n2,DRAMA\n3,\n"),
        ("flags.csv", "id,Action,Comedy,Drama\n1,1,1,0\n2,0,0,1\n3,0,0,0\n"),
        (
            "dummies.csv",
            "id,g_Action,g_Comedy,g_Drama\n1,True,True,False\n2,False,False,True\n3,,,\n",
        ),
        ("lists.parquet", pl.DataFrame({"id": [1, 2, 3], "genres": GENRES})),
    ],
)
def test_categories_in_any_form(shop, name, items):
    assert with_items(shop, items, name).items["category"].to_list() == GENRES


def test_years_come_from_titles_patterns_and_dates(shop):
    items = "id,title,added\n1,Heat (1995) v2001,31/01/2019\n2,Up (2009),2020-05-05\n3,Solo,\n"
    table = with_items(shop, items, year_pattern=r"v(\d{4})").items
    assert table.select("era", "added_year").rows() == [(2001, 2019), (None, 2020), (None, None)]
    assert with_items(shop, items.replace(" v2001", "")).items["era"].to_list() == [
        1995,
        2009,
        None,
    ]


def test_columns_that_cannot_help_are_left_out_and_reported(shop):
    row = np.arange(40)
    items = pl.DataFrame(
        {
            "item_id": row,
            "position": row + 1,
            "barcode": [f"B{each}" for each in row],
            "blurb": ["Long prose. " * 9, "More prose. " * 9] * 20,
            "shop": "ours",
            "supplier_email": ["a@b.c", "d@e.f"] * 20,
            "supplier_id": row % 3,
            "Price": ["£1,200.50", "3.5"] * 20,
            "rating": row % 5,
        }
    )
    night = with_items(shop, items)
    assert night.left_out.keys() == {"position", "barcode", "blurb", "shop", "supplier_email"}
    assert night.items.select("supplier_id", "price", "item_rating").row(0) == ("0", 1200.5, 0)
    chosen = with_items(shop, items, attributes=["barcode", "rating"], codes="rating").items
    assert chosen.columns[5:] == ["barcode", "item_rating"]
    assert chosen["item_rating"].dtype == pl.String
    with pytest.raises(UnknownNameError, match="'barcode'"):
        with_items(shop, items, attributes=["barcod"])


def test_availability_and_a_row_of_totals(shop):
    night = with_items(shop, "id,stock\n1,0\n2,12\n3,\n4,sold out\n5,soon\nTotal,12\n")
    assert night.items["available"].to_list() == [False, True, True, False, False]
    assert night.quarantine.select("line", "value").rows() == [(6, "soon")]


def test_events_describe_items_as_they_first_were_and_users_too(shop):
    lines = [
        (
            f"u{user}",
            f"i{item}",
            1_700_000_000 - user,
            10 * item + user,
            "AB"[item % 2],
            "XY"[user % 2],
            "pq"[(user + item) % 2],
        )
        for user in range(6)
        for item in range(4)
    ]
    columns = ["user", "item", "timestamp", "UnitPrice", "colour", "Country", "till"]
    night = shop.read(pl.DataFrame(lines, columns, orient="row"))
    assert night.items.select("colour", "unit_price").rows()[:2] == [("A", 5), ("B", 15)]
    assert night.users["country"].to_list() == list("XYXYXY")
    assert list(night.left_out) == ["till"]


def test_a_wide_table_is_cut_to_what_explains_the_events(shop):
    random = np.random.default_rng(0)
    item = np.arange(200)
    noise = {f"noise{n}": random.choice(list("abcdefgh"), 200) for n in range(30)}
    planted = {"z_style": np.where(item % 2, "odd", "even"), "z_quality": item // 2 * 1.5}
    shop.write("items.csv", pl.DataFrame({"item_id": item} | noise | planted))
    user = random.integers(100, size=4000)
    bought = 2 * random.integers(100, size=4000) + user % 2
    events = pl.DataFrame({"user_id": user, "item_id": bought, "rating": 1 + bought // 40})
    night = shop.read(events, items="items.csv")
    assert len(night.quality.attributes) == 12
    assert {"z_style", "z_quality"} < set(night.items.columns)


@pytest.mark.parametrize(
    ("name", "values", "states"),
    [
        ("age", range(18, 68), ["under 30", "30 to 39", "40 to 49", "50 to 59", "60 and over"]),
        ("size", [1, 2, 2, 4.5], ["1", "2", "4.5"]),
        (
            "spend",
            [0] * 90 + [1e6 * n for n in range(1, 11)],
            ["under 1000000", "1000000 and over"],
        ),
        (
            "era",
            [1921, *range(1970, 2000), *range(1990, 2005)],
            ["before 1980", "1980s", "1990s", "2000s"],
        ),
    ],
)
def test_bins_have_readable_names(name, values, states):
    (attribute,) = describe_attributes(pl.DataFrame(pl.Series(name, list(values), pl.Float64)))
    assert attribute.states == states


@pytest.mark.parametrize("seed", range(5))
def test_every_number_has_one_bin_and_no_bin_is_empty(seed):
    random = np.random.default_rng(seed)
    values = pl.Series("x", np.round(random.lognormal(seed, 2, 300) - seed, seed % 3))
    (attribute,) = describe_attributes(values.to_frame())
    encoded = attribute.encode(values)
    assert (encoded.sum(axis=1) == 1).all()
    assert encoded.sum(axis=0).min() > 0
    assert len(set(attribute.states)) == len(attribute.states)
