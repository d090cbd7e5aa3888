"""The aspect model against the paper's equations in dense NumPy, and against planted segments."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.aspect_protocol import PAPER, splits
from penchant.dataset import Dataset
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.models.aspects import LITERAL, AspectModel


def planted(groups, users=300, items=60, rated=0.5, seed=0):
    """User n buys the items of group n mod `groups`, and rates them a little higher by group."""
    random = np.random.default_rng(seed)
    same_group = np.arange(users)[:, None] % groups == np.arange(items) % groups
    user, item = np.nonzero(random.random((users, items)) < np.where(same_group, 0.5, 0.01))
    rating = np.clip(item % groups + random.integers(1, 4, len(user)), 1, 5)
    rating = np.where(random.random(len(user)) < rated, rating, np.nan)
    return pl.DataFrame({"user_id": user + 1000, "item_id": item + 1000, "rating": rating})


def dense_iteration(model, dataset, weight, prior, tempering):
    """The objective at the model, and P(z|u), P(i|z) and P(r|z) after one more iteration."""
    user, item, rating = (dataset.pairs[name].to_numpy() for name in ("user", "item", "rating"))
    rated = ~np.isnan(rating)
    level, weights = np.searchsorted(model.levels, rating[rated]), np.where(rated, 1, weight)
    tables = model.user_factors, model.item_factors, model.rating_probabilities
    joint = tables[0][user].astype(float) * tables[1][item]
    joint[rated] *= tables[2][level]
    joint **= tempering
    of_user = np.bincount(user, weights)[user] / weights.sum()
    objective = weights @ (np.log(joint.sum(axis=1)) / tempering + np.log(of_user))
    objective += prior * sum(np.log(table).sum() for table in tables)
    posterior = joint * (weights / joint.sum(axis=1))[:, None]
    users, items, levels = (
        np.eye(len(table))[index].T @ shares + prior
        for table, index, shares in zip(
            tables, (user, item, level), (posterior, posterior, posterior[rated]), strict=True
        )
    )
    order = np.argsort(-items.sum(axis=0))
    updated = users / users.sum(axis=1)[:, None], items / items.sum(0), levels / levels.sum(0)
    return objective, [table[:, order] for table in updated]


@pytest.mark.parametrize(
    ("aspects", "weight", "smoothing", "tempering"), [(3, 1, 0, 1), (20, 0.3, 2, 0.8)]
)
def test_an_iteration_is_that_of_the_equations(aspects, weight, smoothing, tempering):
    dataset = Dataset.of(planted(3))
    changes = {"unrated_weight": weight, "smoothing": smoothing, "tempering": tempering}
    before, after = (
        AspectModel(aspects, **LITERAL | changes | {"iterations": n, "tolerance": 0}).fit(dataset)
        for n in (2, 3)
    )
    objective, tables = dense_iteration(before, dataset, weight, smoothing / aspects, tempering)
    assert after.objective[-1] == pytest.approx(objective, rel=1e-5)
    fitted = after.user_factors, after.item_factors, after.rating_probabilities
    for ours, theirs in zip(fitted, tables, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4)


@given(
    aspects=st.integers(1, 20),
    rated=st.sampled_from([0, 0.3, 1]),
    keywords=st.sampled_from([LITERAL, {}, {"unrated_weight": 0.1, "smoothing": 0}]),
    seed=st.integers(0, 99),
)
def test_the_objective_never_falls(aspects, rated, keywords, seed):
    keywords = keywords | {"iterations": 40, "tolerance": 0}
    model = AspectModel(aspects, **keywords, seed=seed).fit(planted(3, rated=rated, seed=seed))
    assert (np.diff(model.objective) > 2e-6 * model.objective[-1]).all()
    np.testing.assert_allclose(model.user_factors.sum(axis=1), 1, rtol=1e-5)
    np.testing.assert_allclose(model.item_factors.sum(axis=0), 1, rtol=1e-5)


def test_a_score_is_the_expected_rating():
    model = AspectModel(3, **LITERAL).fit(planted(3))
    means = model.levels @ model.rating_probabilities
    user, item = model.user_factors[5], model.item_factors[8]
    expected = [
        np.average(means, weights=weights)
        for weights in (user * item, model.shares * item, user, model.shares)
    ]
    scores = model.score([5, UNKNOWN, 5, UNKNOWN], [8, 8, UNKNOWN, UNKNOWN])
    np.testing.assert_allclose(scores, expected, rtol=1e-5)
    predicted = model.predict({"user_id": [1005, 1], "item_id": [1008, 1008]})
    assert predicted["rating"].to_list() == scores[:2].tolist()


def is_planted(item_aspects, groups):
    by_group = item_aspects.reshape(-1, groups)
    return (by_group == by_group[0]).all() and len(set(by_group[0])) == groups


@pytest.mark.parametrize("rated", [0, 0.5, 1])
def test_planted_segments_are_found(rated):
    model = AspectModel(4).fit(planted(4, rated=rated))
    assert is_planted(model.item_aspects, 4)
    assert not model.duplicates


def test_more_aspects_than_there_are_show_as_duplicates():
    model = AspectModel(8).fit(planted(2))
    group = model.item_factors[::2].sum(axis=0) > 0.5
    assert len(model.duplicates) >= 6
    assert all(group[first] == group[second] for first, second in model.duplicates)


def test_an_account_that_buys_everything_gets_no_aspect():
    everything = pl.DataFrame({"user_id": 9999, "item_id": range(1000, 6000), "rating": np.nan})
    events = pl.concat([planted(3), everything], how="vertical_relaxed")
    model = AspectModel(3).fit(events)
    assert is_planted(model.item_aspects[:60], 3)


def test_segments_keep_their_numbers_when_ids_shift():
    first = AspectModel(4).fit(planted(4))
    newcomer = pl.DataFrame({"user_id": [1], "item_id": [1], "rating": [3.0]})
    second = AspectModel(4, seed=1).fit(pl.concat([newcomer, planted(4, seed=1)]))
    numbers = second.numbered_like(first).numbers
    assert not np.array_equal(numbers, second.numbers)
    assert np.array_equal(numbers[second.item_aspects[1:]], first.numbers[first.item_aspects])


def test_an_unrelated_segment_gets_a_new_number():
    first = AspectModel(2).fit(planted(2))
    second = AspectModel(2).fit(planted(2).with_columns(pl.col("item_id") + 5000))
    assert second.numbered_like(first).numbers.tolist() == [3, 4]


def test_names_come_from_typical_titles_and_differ():
    def names(titles):
        dataset = Dataset.of(planted(2), {"item_id": range(1000, 1060), "title": titles})
        return sorted(AspectModel(2).fit(dataset).names(dataset))

    assert names(["Tea", "Nails"] * 30) == ["Nails", "Tea"]
    assert names(["Thing"] * 60) == ["Thing (1)", "Thing (2)"]
    assert all(name.startswith("10") for name in names([None] * 60))


@pytest.mark.parametrize("keywords", [LITERAL, {"unrated_weight": 0.5}])
def test_folding_a_user_in_gives_their_own_mixture(keywords):
    dataset = Dataset.of(planted(3))
    model = AspectModel(3, **keywords | {"tolerance": 1e-8}).fit(dataset)
    own = dataset.pairs.filter(user=4)
    mixture = model.fold_in(own["item"], own["rating"].to_numpy())
    np.testing.assert_allclose(mixture, model.user_factors[4], atol=0.01)
    np.testing.assert_allclose(model.fold_in([UNKNOWN]), model.shares, rtol=1e-6)


def test_a_loaded_model_answers_alike(tmp_path):
    model = AspectModel(8).fit(planted(2))
    model.save(tmp_path)
    loaded = AspectModel.load(tmp_path)
    assert np.array_equal(loaded.score([0, 9], [3, UNKNOWN]), model.score([0, 9], [3, UNKNOWN]))
    assert np.array_equal(loaded.fold_in([1, 2], [5, 1]), model.fold_in([1, 2], [5, 1]))
    assert (loaded.duplicates, loaded.objective) == (model.duplicates, model.objective)


@pytest.mark.parametrize("keywords", [LITERAL, {}])
@pytest.mark.parametrize("ratings", [[None], [4.0], [4.0, 4.0, None], [0.0, 1.0, None]])
def test_a_handful_of_events_gives_finite_answers(ratings, keywords):
    events = {"user_id": "a", "item_id": range(len(ratings)), "rating": ratings}
    dataset = Dataset.of(pl.DataFrame(events), {"item_id": ["unsold"]}, {"user_id": ["idle"]})
    model = AspectModel(**keywords).fit(dataset)
    assert np.isfinite([*model.objective, *model.fold_in([0], [4])]).all()
    assert np.isfinite(model.user_factors @ model.item_factors.T).all()
    assert model.item_aspects[-1] == UNKNOWN
    assert len(set(model.names(dataset))) == model.aspects
    if ratings == [None]:
        with pytest.raises(InputError, match="without ratings"):
            model.score([0], [0])
    else:
        assert np.isfinite(model.score([0, 1, UNKNOWN], [0, len(ratings), UNKNOWN])).all()


def test_the_papers_first_row(real_data):
    split = next(splits())

    def error(unrated, **keywords):
        model = AspectModel(5, **keywords).fit(split.train(4000, unrated))
        return (model.predict(split.test)["rating"] - split.test["rating"]).abs().mean()

    assert error(0, **LITERAL) == pytest.approx(PAPER[5][0][0], abs=0.05)
    assert error(40_000, **LITERAL) == pytest.approx(PAPER[5][0][3], abs=0.05)
    assert error(40_000) < error(0) < PAPER[5][0][3]
