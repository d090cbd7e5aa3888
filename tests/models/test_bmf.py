from dataclasses import replace

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from penchant.dataset import Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.evaluation.metrics import auc, calibration_error, rmse
from penchant.models.biases import SHRINKAGE, Biases
from penchant.models.bmf import BiasedMF
from penchant.simulate import simulate_shop

NOISE = 0.5


class Planted:
    """Ratings of rank 3 with biases, of which a quarter are seen."""

    def __init__(self, noise=NOISE):
        random = np.random.default_rng(0)
        users, items = random.normal(0, 0.6, (400, 4)), random.normal(0, 0.6, (200, 4))
        self.truth = 3 + users[:, :1] + items[:, 0] + users[:, 1:] @ items[:, 1:].T
        self.ratings = self.truth + random.normal(0, noise, self.truth.shape)
        self.seen = random.random(self.truth.shape) < 0.25
        self.matrix = scipy.sparse.csr_array(self.ratings * self.seen)
        self.unseen = np.nonzero(~self.seen)

    def error(self, model):
        return rmse(self.truth[self.unseen], model.score(*self.unseen))


@pytest.fixture(scope="module")
def planted():
    return Planted()


@pytest.fixture(scope="module")
def model(planted):
    return BiasedMF().fit(planted.matrix)


@pytest.fixture(scope="module")
def shop():
    simulated = simulate_shop(events=60_000, seed=0)
    return Dataset.of(simulated.events, simulated.items, simulated.users)


def hide(dataset, condition):
    """The data set with some ratings blanked, and those ratings' users, items and values."""
    hidden = dataset.pairs.filter(condition).drop_nulls("rating")
    pairs = dataset.pairs.with_columns(rating=pl.when(~condition).then("rating"))
    kept = replace(dataset, pairs=pairs)
    return kept, *(hidden[name].to_numpy() for name in ("user", "item", "rating"))


def test_planted_tastes_are_recovered(planted, model):
    assert planted.error(model) < NOISE / 2 < planted.error(Biases().fit(planted.matrix))


def test_far_too_many_factors_or_sweeps_do_no_harm(planted, model):
    for settings in ({"factors": 100, "sweeps": 100}, {"sweeps": 1500}):
        assert planted.error(BiasedMF(**settings).fit(planted.matrix)) < 1.15 * planted.error(model)


def test_ratings_without_noise_are_fitted_closely():
    exact = Planted(noise=0)
    assert exact.error(BiasedMF().fit(exact.matrix)) < 0.05


def test_a_score_is_the_formula(planted, model):
    formula = model.user_factors @ model.item_factors.T + model.mean
    formula += model.user_biases[:, None] + model.item_biases
    expected = formula.clip(model.scale.low, model.scale.high)[planted.unseen]
    np.testing.assert_allclose(model.score(*planted.unseen), expected, atol=1e-5)


def test_without_biases_the_factors_do_their_work(planted):
    plain = BiasedMF(biases=False).fit(planted.matrix)
    assert not plain.user_biases.any() and not plain.item_biases.any()
    assert planted.error(plain) < 0.6 * NOISE


def test_the_unit_of_the_ratings_does_not_matter(planted, model):
    percent = BiasedMF().fit(planted.matrix * 20)
    assert rmse(percent.score(*planted.unseen) / 20, model.score(*planted.unseen)) < 0.05


def test_out_of_sample_predictions_are_as_good_as_held_out_ones_and_no_better(planted, model):
    ratings, held_out = planted.matrix.data, planted.ratings[planted.unseen]
    predicted = model.score(*planted.unseen)
    honest = rmse(held_out, predicted)
    assert rmse(ratings, model.score(*np.nonzero(planted.seen))) < 0.9 * honest
    assert rmse(ratings, model.out_of_sample) == pytest.approx(honest, rel=0.025)
    assert auc(ratings > 4, model.out_of_sample) == pytest.approx(
        auc(held_out > 4, predicted), abs=0.006
    )


def test_the_chance_of_liking_is_calibrated(planted):
    model = BiasedMF().fit(Dataset.of(planted.matrix, liked=3.5))
    liked = planted.ratings[planted.unseen] >= 3.5
    assert calibration_error(liked, model.like_probability(*planted.unseen)) < 0.015


def test_purchases_tell_the_tastes_of_users_who_never_rate(shop):
    kept, users, items, ratings = hide(shop, pl.col("user") % 4 == 0)
    informed, blind = (BiasedMF(purchase_factors=rank, sweeps=60).fit(kept) for rank in (48, 0))
    errors = [rmse(ratings, each.score(users, items)) for each in (informed, blind)]
    assert errors[0] < errors[1] - 0.02


@pytest.mark.parametrize("side", ["user", "item"])
def test_first_purchases_are_predicted_no_worse_than_by_the_baseline(shop, side):
    is_new = pl.col(side) % 8 == 0
    known, (_, users, items, ratings) = shop.where(~is_new), hide(shop, is_new)
    models = BiasedMF(sweeps=60).fit(known), Biases().fit(known)
    ours, baseline = (rmse(ratings, each.score(users, items)) for each in models)
    assert ours < baseline + 0.01


def test_attributes_tell_of_items_that_nobody_bought():
    random = np.random.default_rng(0)
    items = pl.DataFrame({"item_id": range(102), "brand": ["good", "poor"] * 51})
    item = random.integers(100, size=3000)
    rating = np.where(item % 2, 2, 4) + random.integers(-1, 2, len(item))
    events = {"user_id": random.integers(200, size=len(item)), "item_id": item, "rating": rating}
    model = BiasedMF().fit(Dataset.of(events, items))
    predicted = model.predict({"user_id": [0, 0], "item_id": [100, 101]})["rating"]
    np.testing.assert_allclose(predicted, [4, 2], atol=0.4)


def test_collectors_of_items_that_nobody_else_has_do_not_unsettle_the_priors(planted, model):
    random = np.random.default_rng(0)
    collections = scipy.sparse.block_diag([random.normal(3, 1, (1, 1500)) for _ in range(8)])
    both = BiasedMF().fit(scipy.sparse.block_diag([planted.matrix, collections]))
    assert planted.error(both) < 1.3 * planted.error(model)
    assert rmse(collections.tocsr().data, both.out_of_sample[planted.matrix.nnz :]) < 1.15


def test_no_taste_is_found_in_pure_noise_with_two_ratings_a_user():
    random = np.random.default_rng(0)
    users, items = np.arange(5000).repeat(2), random.integers(30, size=10_000)
    model = BiasedMF().fit(
        {"user_id": users, "item_id": items, "rating": random.normal(size=10_000)}
    )
    assert model.score(users, random.integers(30, size=10_000)).std() < 0.12


def test_users_who_always_give_top_marks_do_not_make_the_rest_look_exact(planted, model):
    fans = scipy.sparse.csr_array(5.0 * planted.seen)
    both = BiasedMF().fit(scipy.sparse.vstack([planted.matrix, fans]))
    assert planted.error(both) < 1.25 * planted.error(model)


def test_folding_in_a_known_history_finds_that_user(planted, model):
    for user in range(5):
        items = np.flatnonzero(planted.seen[user])
        bias, factors = model.fold_in(items, planted.ratings[user, items])
        folded = bias + model.item_factors @ factors
        fitted = model.user_biases[user] + model.item_factors @ model.user_factors[user]
        assert rmse(folded, fitted) < 0.06


def test_folding_in_unrated_purchases_gives_the_prior_of_such_a_user(shop):
    plain = replace(shop, user_attributes={})
    model, bought = BiasedMF(sweeps=30).fit(plain), plain.purchases
    silent = np.flatnonzero((np.diff(plain.ratings.indptr) == 0) & (np.diff(bought.indptr) > 5))
    folded = [np.hstack(model.fold_in(bought[[user]].indices)) for user in silent[:50]]
    fitted = np.c_[model.user_biases, model.user_factors][silent[:50]]
    # Not all: the fit holds features to the range that it saw among raters.
    assert np.isclose(folded, fitted, atol=1e-4).all(axis=1).mean() > 0.6


def test_strangers_get_ordinary_ratings(planted, model):
    items = np.arange(len(model.items))
    scores = model.score(np.full(len(items), UNKNOWN), items)
    assert rmse(scores, planted.truth.mean(axis=0)) < 0.2
    bias, factors = model.fold_in([UNKNOWN], [np.nan])
    np.testing.assert_allclose(
        model.mean + bias + model.item_biases + model.item_factors @ factors, scores, atol=1e-5
    )
    assert model.predict({"user_id": ["?"], "item_id": ["?"]})["rating"][0] == pytest.approx(
        3, abs=0.3
    )


def test_threads_do_not_change_a_bit(shop, monkeypatch):
    fits = []
    for threads in ("1", "3"):
        monkeypatch.setenv("NUMBA_NUM_THREADS", threads)
        fits.append(BiasedMF(sweeps=10).fit(shop))
    for name in ("user_factors", "item_biases", "out_of_sample"):
        np.testing.assert_array_equal(*(getattr(fit, name) for fit in fits))


@pytest.mark.parametrize("purchase_factors", [0, 8])
def test_a_saved_model_lines_up_after_a_user_is_dropped(planted, tmp_path, purchase_factors):
    model = BiasedMF(purchase_factors=purchase_factors, sweeps=5).fit(planted.matrix)
    model.save(tmp_path)
    for path in tmp_path.glob("*.parquet"):
        if "user_id" in (table := pl.read_parquet(path)).columns:
            table.filter(pl.col("user_id") != "0").write_parquet(path)

    loaded = BiasedMF.load(tmp_path)

    pairs = {"user_id": ["1", "399", "?"], "item_id": ["7", "?", "3"]}
    assert loaded.predict(pairs).equals(model.predict(pairs))
    assert loaded.like_probability([0], [5]) == model.like_probability([1], [5])
    np.testing.assert_array_equal(
        loaded.out_of_sample, model.out_of_sample[planted.seen[0].sum() :]
    )
    np.testing.assert_array_equal(
        *(each.fold_in([1, 2], [5, np.nan])[1] for each in (loaded, model))
    )


@given(
    events=st.lists(
        st.tuples(st.integers(0, 4), st.integers(0, 4), st.sampled_from([None, 0.0, 1.0, 5.0])),
        max_size=12,
    ),
    sweeps=st.sampled_from([1, 2, 40]),
)
def test_tiny_data_gives_answers_on_the_scale(events, sweeps):
    rows = [(9, 9, 1.0), *events]
    model = BiasedMF(sweeps=sweeps).fit(
        pl.DataFrame(rows, ["user_id", "item_id", "rating"], orient="row")
    )
    pairs = np.meshgrid(np.arange(UNKNOWN, len(model.users)), np.arange(UNKNOWN, len(model.items)))
    for ratings in (model.score(*pairs), model.out_of_sample):
        assert ((model.scale.low <= ratings) & (ratings <= model.scale.high)).all()
    assert np.isfinite(model.like_probability(*pairs)).all()
    assert np.isfinite(model.fold_in([0], [1])[1]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda model: BiasedMF().fit({"user_id": [1], "item_id": [1]}), "no ratings"),
        (lambda model: Biases().fit({"user_id": [1], "item_id": [1]}), "no ratings"),
        (lambda model: BiasedMF(factors=0), "factors"),
        (lambda model: BiasedMF(factor=3), "factor"),
        (lambda model: model.score([400], [0]), "positions"),
        (lambda model: model.score([0, 1], [0]), "2 users, but 1 items"),
        (lambda model: model.fold_in([0], [np.inf]), "infinite"),
    ],
)
def test_bad_arguments_are_named(model, call, message):
    with pytest.raises(InputError, match=message):
        call(model)


def test_the_baseline_is_ridge_regression(planted):
    users, items = np.nonzero(planted.seen)
    design = np.c_[np.eye(400)[users], np.eye(200)[items]]
    centred = planted.matrix.data - planted.matrix.data.mean()
    exact = np.linalg.solve(design.T @ design + SHRINKAGE * np.eye(600), design.T @ centred)
    baseline = Biases().fit(planted.matrix)
    np.testing.assert_allclose(np.r_[baseline.user_biases, baseline.item_biases], exact, atol=0.01)
    assert baseline.score([UNKNOWN], [UNKNOWN])[0] == pytest.approx(baseline.mean)
