import math

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks import data
from benchmarks.preference_fits import fit_all
from penchant.dataset import Dataset, Holdout
from penchant.errors import InputError, UnknownNameError
from penchant.preference import (
    Calibration,
    PreferenceModel,
    calibrate,
    fit_preferences,
    forecasts,
    needs,
)
from penchant.schemas.network import NetworkSettings

ITEMS = {"item_id": list("xyzw"), "category": [["A", "B"], ["B"], None, ["C"]]}
FIVE = {"user_id": list("aabbc"), "item_id": list("xyxzy")}
TINY = {
    "five purchases": FIVE,
    "five ratings": FIVE | {"rating": [1, 5, 3, 5, 4]},
    "two of five rated": FIVE | {"rating": [1, None, None, 5, None]},
    "one level": FIVE | {"rating": [5] * 5},
    "one event": {"user_id": ["a"], "item_id": ["x"]},
    "one user": {"user_id": list("aa"), "item_id": list("xy"), "rating": [0, 1]},
    "nothing in a category": {"user_id": list("ab"), "item_id": list("zz"), "rating": [0, 1]},
    "nothing bought in a category": {"user_id": list("ab"), "item_id": list("zz")},
}


def model_of(events, items=None, users=None, **settings):
    return fit_all(Dataset.of(events, items, users), NetworkSettings(**settings)).model


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("items", [ITEMS, None], ids=["categories", "aspects"])
@pytest.mark.parametrize("case", TINY)
def test_tiny_data_gives_finite_tables(case, items, tmp_path):
    dataset = Dataset.of(TINY[case], items)
    model = fit_all(dataset).model
    nothing = Holdout.of(pl.DataFrame(TINY[case]).clear(), dataset)
    assert calibrate(model, nothing) == Calibration()
    assert len(forecasts(model, nothing).table.happened) == 0
    model.calibrated(calibrate(model, Holdout.of(TINY[case], dataset))).save(tmp_path)
    model = PreferenceModel.load(tmp_path)
    numbers = model.table().select("probability", "interest", "lift").to_numpy()
    assert len(numbers) and np.isfinite(numbers).all()
    assert np.isfinite(model.like_probability([0], np.arange(dataset.shape[1]))).all()
    assert sum(model.query("category").probabilities.values()) == pytest.approx(1)


def test_only_the_models_that_are_read_are_needed():
    assert needs(Dataset.of(TINY["five ratings"], ITEMS)) == (True, False, False)
    assert needs(Dataset.of(FIVE)) == (False, True, True)
    with pytest.raises(InputError, match="als"):
        fit_preferences(Dataset.of(FIVE, ITEMS))


@pytest.fixture(scope="module")
def market():
    """Ratings that follow one item attribute among many, over 200 categories."""
    stream = np.random.default_rng(0)
    items = pl.DataFrame(
        {"item_id": np.arange(400), "category": [f"c{each % 200}" for each in range(400)]}
        | {name: stream.choice(list("pq"), 400) for name in [*"abcdefgh", "rating", "quality"]}
    )
    item = stream.zipf(1.2, 8000) % 400
    stars = 2 + 2 * (items["quality"].to_numpy()[item] == "q") + stream.integers(-1, 2, 8000)
    events = pl.DataFrame(
        {"user_id": stream.integers(0, 300, 8000), "item_id": item, "rating": stars}
    )
    return events, items


def test_rare_categories_are_pooled_in_the_network_but_published(market):
    model = model_of(*market, most_categories=200)
    states = model.network.states["category"]
    assert len(states) == 24 and states[-1] == "(other)"
    assert model.table([0])["category"].n_unique() == 200
    rare = next(name for name in model.categories.names if name not in states)
    assert model.query("rating", {"category": rare}) == model.query(
        "rating", {"category": "(other)"}
    )


@pytest.mark.parametrize("columns", [["user_id", "item_id"], ["user_id", "item_id", "rating"]])
def test_very_many_categories_are_cut_to_those_of_most_interest(market, columns):
    model = model_of(market[0].select(columns), market[1], most_categories=5)
    every = model.profiles.interest(*model.profiles.pairs(np.arange(300), 200)).reshape(300, 200)
    published = model.table()["interest"].to_numpy().reshape(300, 5)
    assert np.sort(published) == pytest.approx(np.sort(every)[:, -5:])


def test_a_wide_table_is_cut_to_what_carries_information_and_what_is_asked_for(market):
    model = model_of(*market, most_attributes=2, order=["item_rating"])
    assert model.network.nodes[:3] == ["item_rating", "category", "quality"]
    assert set(model.diagnostics.left_out) == set("abcdefgh")
    with pytest.raises(UnknownNameError, match="'qualty'"):
        model_of(*market, order=["qualty"])


def test_no_table_passes_the_limit_on_cells(market):
    network = model_of(*market, most_cells=100, threshold=0).network
    assert max(math.prod(table.shape) for table in network.tables.values()) <= 100


def test_without_a_triangle_the_latent_goes_between_context_and_responses(market):
    diagnostics = model_of(*market, threshold=5).diagnostics
    assert diagnostics.note.startswith("No semi-clique")
    assert diagnostics.edges == [
        ("category", "preference"),
        ("preference", "imputed_rating"),
        ("preference", "rating"),
    ]


@pytest.mark.parametrize(
    "scale", [lambda r: r / 2, lambda r: r >= 4, lambda r: 20 * r - np.arange(8000) % 19]
)
def test_any_rating_scale_keeps_its_order(market, scale):
    events = market[0].with_columns(rating=scale(market[0]["rating"].to_numpy()).astype(float))
    lowest, *_, highest = model_of(events, market[1]).diagnostics.liking_given_outcome.values()
    assert lowest < 0.1 < 0.9 < highest


def test_sentiment_is_a_response(market):
    word = (
        pl.when(pl.col("rating") >= 4)
        .then(pl.lit("good"))
        .when(pl.col("rating") < 3)
        .then(pl.lit("bad"))
    )
    model = model_of(market[0].with_columns(sentiment=word), market[1])
    assert model.query("preference", {"sentiment": "good"}).probabilities["yes"] > 0.9


def test_the_order_of_rows_changes_nothing(market):
    events, items = market
    assert_frame_equal(
        model_of(events, items).table(),
        model_of(events.reverse(), items.reverse()).table(),
        check_exact=True,
    )


def test_on_movielens_one_star_is_no_and_five_stars_yes(real_data):
    model = model_of(*data.load("ml-100k"))
    assert model.network.states["rating"] == list("12345")
    for context in {}, {"category": "Drama"}, {"category": "Horror", "year": 1997}:
        assert model.query("preference", context | {"rating": 1}).probabilities["yes"] < 0.1
        assert model.query("preference", context | {"rating": "5.0"}).probabilities["yes"] > 0.9
