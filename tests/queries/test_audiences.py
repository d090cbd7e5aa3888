import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from penchant.dataset import Dataset
from penchant.errors import InputError, UnknownNameError
from penchant.models import AspectModel
from penchant.serving.audiences import audience_table
from penchant.serving.back_test import Replay
from tests.support import small_shop


def test_an_audience_is_ranked_and_cut(model, dataset):
    everyone = model.audience(category="Coffee")
    assert everyone["rank"].to_list() == list(range(1, len(dataset.users) + 1))
    assert everyone["score"].is_sorted(descending=True)
    assert everyone["score"].mean() == pytest.approx(1, abs=1e-4)
    assert_frame_equal(model.audience(category="Coffee", size=7), everyone[:7])
    keen = model.audience(category="Coffee", least_score=2)
    assert_frame_equal(keen, everyone.filter(pl.col("score") >= 2))
    new = model.audience(category="Coffee", new_buyers=True)["user_id"]
    owners = dataset.with_ids(dataset.pairs).join(model.items(category="Coffee"), "item_id")
    assert set(new) == set(everyone["user_id"]) - set(owners["user_id"])


def test_opt_outs_do_not_shrink_an_audience(model):
    best = model.audience(category="Coffee", size=6)["user_id"].to_list()
    assert (
        model.audience(category="Coffee", size=5, opt_out=best[0])["user_id"].to_list() == best[1:]
    )


def test_items_must_pass_every_test(model, dataset):
    catalogue = dataset.item_table
    coffee = pl.col("category").list.contains("Coffee")
    found = model.items(category="Coffee", title_matches="nORDIC")
    assert_frame_equal(found, catalogue.filter(coffee, pl.col("title").str.contains("Nordic")))
    prices = catalogue["price"][:2].to_list()
    assert set(model.items(where={"price": prices})["price"]) == set(prices)
    price = dataset.item_attributes["price"]
    cheap = catalogue.filter(pl.col("price") < price.edges[0])
    assert_frame_equal(model.items(where={"price": price.states[0]}), cheap)


@pytest.mark.parametrize(
    ("choice", "error", "words"),
    [
        ({}, InputError, "Choose"),
        ({"item": "P001"}, UnknownNameError, "item 'P001'"),
        ({"where": {"prize": 1}}, UnknownNameError, "'price'"),
        ({"where": {"category": "Cofee"}}, UnknownNameError, "'Coffee'"),
        ({"title_matches": "Nordik ("}, UnknownNameError, "'Nordic'"),
        ({"category": "Coffee", "where": {"category": "Pets"}}, InputError, "No item"),
    ],
)
def test_a_selection_of_nothing_says_why(model, choice, error, words):
    with pytest.raises(error, match=words):
        model.audience(**choice)


def two_camps():
    """Users 0-19 have each bought nine of the ten teas, and the others nine of the ten tools."""
    rows = [(u, u // 20 * 10 + i) for u in range(40) for i in range(10) if i != u % 10]
    events = pl.DataFrame(rows, ["user_id", "item_id"], orient="row")
    items = {"item_id": range(21), "category": ["tea"] * 10 + ["tool"] * 10 + ["tea"]}
    dataset = Dataset.of(events, items)
    return dataset, AspectModel(aspects=2).fit(dataset)


@pytest.mark.parametrize(("item", "wanted"), [("3", {3, 13}), ("20", set(range(20)))])
def test_the_planted_audience_leads_even_for_an_unsold_item(item, wanted):
    dataset, aspects = two_camps()
    table = audience_table(dataset, aspects, (dataset.items.ids == item).to_numpy())
    assert set(table.top_k(len(wanted), by="score")["user_id"].cast(int)) == wanted


def test_the_back_test_beats_chance_and_adds_up(model):
    table = model.back_test(category="Coffee")
    assert table["audience"].sum() > 1.5 * table["at_random"].sum()
    assert table["audience"].is_sorted() and table["audience"][-1] <= table["buyers"][0]
    assert np.allclose(table["at_random"], table["buyers"] * table["share"], rtol=0.05)


def test_the_back_test_has_not_seen_what_it_is_tested_on():
    shop = small_shop()
    is_late = pl.col("timestamp") > pl.col("timestamp").quantile(0.92)
    other_items = pl.when(is_late).then(pl.col("item_id").reverse()).otherwise("item_id")
    first, second = (
        Replay(events, shop.items, AspectModel(iterations=5))
        for events in (shop.events, shop.events.with_columns(item_id=other_items))
    )
    assert_frame_equal(first.dataset.pairs, second.dataset.pairs)
    assert np.array_equal(first.aspects.user_factors, second.aspects.user_factors)
    assert not first.bought_next.equals(second.bought_next)


def test_undated_events_are_back_tested_on_a_sample():
    shop = small_shop()
    replay = Replay(
        shop.events.drop("timestamp").with_columns(timestamp=pl.lit(None, pl.Datetime)),
        shop.items,
        AspectModel(iterations=5),
    )
    table = replay.results(shop.items.filter(pl.col("title").str.contains("Nordic"))["item_id"])
    assert table["audience"].sum() > table["at_random"].sum()
    with pytest.raises(InputError, match="nothing to test"):
        replay.results(pl.Series(["never sold"]))
