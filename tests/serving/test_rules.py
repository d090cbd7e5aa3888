from collections import Counter

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from penchant.dataset import Dataset
from penchant.errors import UnknownNameError
from penchant.evaluation.baselines import baseline_lists
from penchant.schemas.lists import ItemSelection, ListSettings
from penchant.serving.pairs import Pairs
from penchant.serving.recommender import Recommender
from penchant.serving.rules import Rules, check_rules, select_items
from penchant.serving.trend import Sales

DAY = 86_400
ITEMS = pl.DataFrame(
    {
        "item_id": ["007", "7", "8"],
        "title": ["Gift card", None, "RED MUG"],
        "category": [["Gifts"], ["Gifts", "Tea"], None],
        "size": [1.0, 2.0, None],
        "brand": ["Acme", None, "Other"],
    }
)


@pytest.mark.parametrize(
    ("selection", "expected"),
    [
        ({}, []),
        ({"ids": [7]}, ["7"]),
        ({"titles": ["^red", "voucher"]}, ["8"]),
        ({"attributes": {"category": ["Tea"]}}, ["7"]),
        ({"attributes": {"size": [2, "large"]}}, ["7"]),
        ({"attributes": {"brand": ["Acme"]}, "ids": ["8"]}, ["007", "8"]),
    ],
)
def test_selects_by_id_title_or_attribute(selection, expected):
    chosen = select_items(ITEMS, ItemSelection(**selection))
    assert ITEMS["item_id"].filter(chosen).to_list() == expected


def test_misspelt_rules_are_named(recommender):
    with pytest.raises(UnknownNameError, match="'brand'"):
        select_items(ITEMS, ItemSelection(attributes={"brnad": ["Acme"]}))
    with pytest.raises(UnknownNameError, match="'Baking'"):
        check_rules(recommender.models.dataset.item_table, ListSettings(categories=["Bakng"]))
    with pytest.raises(ValidationError, match="regular expression"):
        ItemSelection(titles=["(mug"])


def test_bought_blocked_and_unavailable_items_are_in_no_list(shop, fit_models, recommender):
    favourites = recommender.recommend()["item_id"].value_counts(sort=True)["item_id"][:20]
    items = shop.items.with_columns(available=~pl.col("item_id").is_in(favourites[:10].implode()))
    models = fit_models(shop.events, items)
    ruled = Recommender(models, settings=ListSettings(block={"ids": favourites[10:].to_list()}))
    users = [*models.dataset.users.ids, "a stranger"]
    bought = models.dataset.with_ids(models.dataset.pairs)
    for lists in [ruled.recommend(users), *baseline_lists(ruled, users).values()]:
        assert lists.height == 10 * len(users)
        assert lists.join(bought, ["user_id", "item_id"]).is_empty()
        assert not set(lists["item_id"]) & set(favourites)
    others = {*ruled.buy_again()["item_id"], *ruled.similar()["similar_item_id"]}
    assert others and not others & set(favourites)


def test_three_eligible_items_give_three_rows(recommender):
    allowed = recommender.eligible[-3:].to_list()
    lists = recommender.under(ListSettings(allow={"ids": allowed})).recommend("a stranger", 10)
    assert sorted(lists["item_id"]) == allowed
    assert lists["rank"].to_list() == [1, 2, 3]


def test_no_eligible_item_gives_no_rows(recommender):
    ruled = recommender.under(ListSettings(allow={"ids": ["gone"]}))
    assert ruled.recommend().height == ruled.buy_again().height == ruled.similar().height == 0


def test_a_category_filter_and_a_cap_leave_full_lists(recommender):
    table, users = recommender.models.dataset.item_table, recommender.models.dataset.users.ids[:200]
    baking = recommender.under(ListSettings(categories=["Baking"])).recommend(users, 3)
    assert baking.join(table, "item_id")["category"].list.contains("Baking").sum() == 600
    capped = recommender.under(ListSettings(most_per_category=1)).recommend(users, 6)
    assert capped.height == 1200
    categories = capped.join(table, "item_id").explode("category")
    assert categories.group_by("user_id", "category").len()["len"].max() == 1
    assert capped.select(pl.col("score").diff().over("user_id").max()).item() <= 0


@given(
    st.lists(st.sets(st.sampled_from("abcd"), max_size=3), min_size=1, max_size=25),
    st.integers(1, 3),
    st.integers(1, 12),
    st.randoms(use_true_random=False),
)
def test_a_capped_list_is_short_only_when_nothing_else_fits(categories, cap, n, random):
    ids = [f"{item:02}" for item in range(len(categories))]
    column = pl.Series([sorted(each) for each in categories], dtype=pl.List(pl.String))
    dataset = Dataset.of(
        {"user_id": ids, "item_id": ids}, pl.DataFrame({"item_id": ids, "category": column})
    )
    rules = Rules.of(dataset, Sales.of(dataset), ListSettings(most_per_category=cap))
    order = random.sample(range(len(ids)), len(ids))
    owned, offered = Pairs.grid(2, order[:3]), Pairs.grid(2, order[3:7])
    lists, _ = rules.choose(offered, -offered.ranks, n, owned)
    chosen, again = (each.tolist() for each in np.split(lists.items, 2))
    used = Counter(name for item in chosen for name in categories[item])
    assert chosen == again and len(set(chosen)) == len(chosen) <= n
    assert set(chosen) <= set(order[3:]) and max(used.values(), default=0) <= cap
    for item in set(order[3:]) - set(chosen):
        assert len(chosen) == n or any(used[name] == cap for name in categories[item])


def sales_on(**days):
    rows = [
        (f"{item}{number}", item, day * DAY)
        for item, own in days.items()
        for number, day in enumerate(own)
    ]
    return pl.DataFrame(rows, ["user_id", "item_id", "timestamp"], orient="row")


def test_a_former_best_seller_is_left_out_but_a_slow_seller_is_not(fit_models):
    models = fit_models(sales_on(former=[*range(200)] * 5, steady=range(365), slow=[10, 120, 250]))
    assert Recommender(models).recommend("a stranger")["item_id"].to_list() == ["steady", "slow"]
    assert "former" in Recommender(models, settings=ListSettings(keep_silent=True)).eligible


def test_months_of_closure_silence_nothing(fit_models):
    models = fit_models(sales_on(tea=range(200), coffee=[*range(200), 300]))
    assert Recommender(models).eligible.to_list() == ["coffee", "tea"]


def test_trend_tells_rising_from_fading():
    sales = Sales.of(Dataset.of(sales_on(fading=range(50), rising=range(50, 100))))
    fading, rising = sales.trend(14)
    assert fading < 0 < rising
