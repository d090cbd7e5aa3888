import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics as oracle

from penchant.dataset import Dataset
from penchant.evaluation import metrics
from penchant.evaluation.bootstrap import Bootstrap
from penchant.evaluation.scorecard import Scorecard


def listed(items, user="u"):
    return pl.DataFrame(
        {"user_id": user, "item_id": list(map(str, items)), "rank": range(1, len(items) + 1)}
    )


def test_one_hit_in_ten_with_one_relevant_item():
    found = metrics.ranking_metrics(listed(range(10)), listed([3])).row(0, named=True)
    assert (found["precision"], found["recall"], found["map"], found["hit_rate"]) == (
        0.1,
        1,
        0.25,
        1,
    )


def test_a_user_without_a_list_scores_zero():
    relevant = pl.concat([listed([0]), listed([0], "other")])
    assert metrics.mean_ndcg(listed([0]), relevant) == 0.5


@given(st.permutations(range(30)), st.sets(st.integers(0, 29), min_size=1))
def test_ndcg_agrees_with_scikit_learn(ranking, relevant):
    truth = [[item in relevant for item in ranking]]
    expected = oracle.ndcg_score(truth, [range(30, 0, -1)], k=10)
    assert metrics.mean_ndcg(listed(ranking), listed(relevant)) == pytest.approx(expected)


def test_probability_metrics_agree_with_scikit_learn_and_lie_in_their_intervals():
    random = np.random.default_rng(0)
    stated = random.uniform(0.1, 0.7, 5000).round(2)
    happened = random.random(5000) < stated + 0.2
    card = Scorecard(Dataset.of({"user_id": [1], "item_id": [1]}))
    found = card.probabilities(happened, stated, random.integers(0, 500, 5000))
    assert found["auc"]["value"] == pytest.approx(oracle.roc_auc_score(happened, stated))
    assert found["log_loss"]["value"] == pytest.approx(oracle.log_loss(happened, stated))
    assert found["calibration_error"]["value"] == pytest.approx(0.2, abs=0.02)
    assert found["calibration_error"]["value"] == pytest.approx(
        metrics.calibration_error(happened, stated)
    )
    for name in ("auc", "log_loss", "calibration_error"):
        assert (
            found[name]["low"]
            < found[name]["value"]
            < found[name]["high"]
            < found[name]["low"] + 0.05
        )


def test_the_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(size=2000)
    found = Bootstrap(2000, 2000, seed=0).mean(values)
    assert found["high"] - found["low"] == pytest.approx(
        2 * 1.96 * values.std() / 2000**0.5, rel=0.08
    )


def test_pairing_finds_a_small_steady_gain():
    theirs = np.random.default_rng(0).exponential(size=200)
    gain = Bootstrap(200, 500, seed=0).gain(1.01 * theirs, theirs)
    assert (gain["low"], gain["high"]) == pytest.approx((0.01, 0.01), abs=1e-4)


def test_new_light_and_heavy_users_are_scored_apart():
    fitted_on = Dataset.of({"user_id": ["light", "heavy", "heavy"], "item_id": ["1", "1", "2"]})
    relevant = pl.concat([listed([7], user) for user in ("new", "light", "heavy")])
    lists = pl.concat([listed([7], "heavy"), listed([1, 2, 7], "light")])
    found = Scorecard(fitted_on).lists({"ours": lists}, relevant, catalogue_size=6)
    by_group = {
        name: each["models"]["ours"]["ndcg"]["value"] for name, each in found["groups"].items()
    }
    assert by_group == {"new": 0, "light": 0.5, "heavy": 1}
    assert found["models"]["ours"]["coverage"]["value"] == 0.5
