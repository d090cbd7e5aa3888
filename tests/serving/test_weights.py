import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from penchant.dataset import Holdout
from penchant.evaluation.baselines import baseline_lists, most_frequent
from penchant.evaluation.metrics import mean_ndcg
from penchant.serving.blend import Blend, fit_blend
from penchant.serving.pairs import Pairs
from penchant.serving.weights import Examples, Ranking, fit_weights, learn_ranking


def planted(weights, users, seed=0):
    """Each user picks one of 20 candidates by a softmax over the weighted signals."""
    random = np.random.default_rng(seed)
    signals = random.normal(size=(len(weights), users * 20)).astype(np.float32)
    utility = (np.array(weights) @ signals + random.gumbel(size=users * 20)).reshape(users, 20)
    hits = (utility == utility.max(axis=1, keepdims=True)).ravel().astype(np.float32)
    return Examples(Pairs.grid(users, np.arange(20)), signals, hits, np.ones(users, np.int64))


def test_recovers_planted_weights_in_any_units():
    examples = planted([1.5, -0.5, 0], users=4000)
    examples.signals[1] *= 100
    np.testing.assert_allclose(fit_weights(examples) * [1, 100, 1], [1.5, -0.5, 0], atol=0.08)


def test_blends_signals_that_each_tell_something():
    ranking = learn_ranking(["a", "b"], planted([1, 1], users=500), Ranking(weights={}), seed=0)
    assert ranking.weights.keys() == {"a", "b"}
    assert ranking.validation_ndcg["blend"] > ranking.validation_ndcg["a"]


def test_falls_back_to_the_best_signal_when_the_others_only_fit_noise():
    names = [f"signal {number}" for number in range(40)]
    examples = planted([0.8] + [0] * 39, users=90)
    ranking = learn_ranking(names, examples, Ranking(weights={}), seed=0)
    assert examples.ndcg(fit_weights(examples) @ examples.signals).mean() > max(
        ranking.validation_ndcg.values()
    )
    assert ranking.weights == {"signal 0": 1}


def test_being_disliked_never_lifts_an_item():
    examples = planted([1, 1, -1], users=500)
    ranking = learn_ranking(["als", "trend", "rating"], examples, Ranking(weights={}), seed=0)
    assert ranking.weights.keys() == {"als", "trend"}


@given(st.lists(st.lists(st.integers(0, 5), max_size=8), max_size=6), st.integers(1, 5))
def test_best_of_each_row_is_a_stable_sort(rows, n):
    scores = np.array([score for row in rows for score in row], float)
    pairs = Pairs.of(np.array([len(row) for row in rows], int), np.arange(len(scores)))
    spans = [range(*pairs.indptr[row : row + 2]) for row in range(len(rows))]
    expected = [each for span in spans for each in sorted(span, key=lambda k: -scores[k])[:n]]
    assert pairs.best(scores, n)[0].items.tolist() == expected


@pytest.mark.parametrize("events", [0, 5])
def test_too_little_validation_gives_the_default(trained, split, events):
    models, _ = trained
    assert fit_blend(models, Holdout.of(split.validation[:events], models.dataset)) == Blend()


def test_a_blend_is_plain_data(recommender):
    assert Blend.model_validate_json(recommender.blend.model_dump_json()) == recommender.blend


def test_weights_carry_over_to_a_refit_and_beat_every_baseline(recommender, split):
    test = Holdout.of(split.test, recommender.models.dataset)
    users = test.pairs["user_id"]
    blended = mean_ndcg(recommender.recommend(users), test.relevant)
    for name, lists in baseline_lists(recommender, users).items():
        assert 0 < mean_ndcg(lists, test.relevant) < blended, name
    frequent = mean_ndcg(most_frequent(recommender, users), test.repeats)
    assert 0 < frequent < mean_ndcg(recommender.buy_again(users), test.repeats)


def test_the_als_baseline_is_the_dense_ranking(recommender):
    dataset, als = recommender.models.dataset, recommender.models.als
    user = np.diff(dataset.purchases.indptr).argmax()
    is_open = recommender.rules.eligible & (dataset.purchases[[user]].toarray()[0] == 0)
    is_open &= recommender.catalogue.sales.buyers > 0
    scores = np.where(is_open, als.item_factors @ als.user_factors[user], -np.inf)
    lists = baseline_lists(recommender, dataset.users.ids[int(user)], 3)["ALS"]
    assert lists["item_id"].equals(dataset.items.at(np.argsort(-scores)[:3]))


def test_the_most_frequent_baseline_is_in_order_of_frequency(recommender, owned):
    lists = most_frequent(recommender, None).join(
        owned, ["user_id", "item_id"], maintain_order="left"
    )
    assert lists.select(pl.col("purchases").clip(1).diff().over("user_id").max()).item() == 0
