import numpy as np
import polars as pl
import pytest

from penchant.dataset import Dataset
from penchant.evaluation.gate import judge
from penchant.evaluation.hindsight import hindsight
from penchant.evaluation.soundness import faults
from penchant.schemas.outputs import OUTPUTS
from penchant.schemas.settings import Settings
from penchant.simulate import simulate_shop
from tests.support import current


def gain(value, spread=0.05):
    return {"value": value, "low": value - spread, "high": value + spread}


def verdicts(over=None, users=500, rewritten=0, earlier=(), unsound=(), is_first=False, **settings):
    nights = [
        {
            "gain_over_popularity": each,
            "split": "time",
            "test_users": 500,
            "is_new_normal": each == 0.25,
        }
        for each in (*earlier, 0)
    ]
    metrics = {
        "lists": {"users": users, "over": {"popularity": gain(1.0)} | (over or {})},
        "split": {"method": "time"},
        "trend": nights,
        "rewritten": rewritten,
    }
    checks = judge(unsound, metrics, Settings(**settings), is_first)
    return {check.name: check.result for check in checks if check.result != "passed"}


@pytest.mark.parametrize("rival", ["recent popularity", "item neighbours", "current settings"])
def test_only_a_loss_that_is_surely_past_the_margin_fails(rival):
    assert verdicts({rival: gain(-0.1)}) == {f"against {rival}": "failed"}
    assert verdicts({rival: gain(-0.1, spread=0.2)}) == {}
    assert verdicts({rival: gain(-0.015, spread=0.001)}) == {}


def test_a_collapsed_gain_over_popularity_fails():
    assert verdicts({"popularity": gain(0.2)}, earlier=(1, 1.1, 0.9)) == {
        "against recent nights": "failed"
    }
    assert verdicts({"popularity": gain(0.7)}, earlier=(1, 1.1, 0.9)) == {}


def test_a_fall_that_was_let_through_is_the_new_normal():
    assert verdicts({"popularity": gain(0.2)}, earlier=(1, 1.1, 0.9, 0.25)) == {}
    waived = verdicts({"popularity": gain(0.2)}, earlier=(1,), validation={"accept_changes": True})
    assert waived == {"against recent nights": "warning"}


def test_with_few_users_the_other_checks_decide():
    found = verdicts({"popularity": gain(-0.9)}, users=10, rewritten=0.5)
    assert found == {"accuracy": "inconclusive", "history": "failed"}


def test_an_intended_rewrite_only_warns():
    assert verdicts(rewritten=0.5, validation={"accept_changes": True}) == {"history": "warning"}


def test_a_first_version_needs_only_sound_outputs():
    found = verdicts({"popularity": gain(-0.9)}, unsound=["a fault"], is_first=True)
    assert found == {"sound outputs": "failed", "against popularity": "warning"}


@pytest.fixture
def found_in(lake):
    version = current(lake)
    dataset = Dataset.load(version.folder / "dataset")
    tables = {name: version.table(name) for name in OUTPUTS}
    evaluated = tables["recommendations"].collect()

    def look(change=lambda lists: lists, blocked=None):
        eligible = (
            (dataset.items.ids != blocked).fill_null(True).to_numpy()
            if blocked
            else np.ones(dataset.shape[1], bool)
        )
        changed = tables | {"recommendations": change(tables["recommendations"])}
        return " ".join(faults(changed, dataset, eligible, evaluated, Settings()))

    look.dataset, look.lists = dataset, evaluated
    return look


def test_a_real_night_is_sound_and_each_kind_of_fault_is_found(found_in):
    owned = found_in.dataset.with_ids(found_in.dataset.pairs.head(1)).select("user_id", "item_id")
    assert found_in() == ""
    assert "not finite" in found_in(lambda lists: lists.with_columns(score=pl.col("score") / 0))
    assert "shorter" in found_in(lambda lists: lists.filter(pl.col("rank") < 10))
    assert "excluded items" in found_in(blocked=found_in.lists["item_id"][0])
    assert "already has" in found_in(lambda lists: lists.update(owned.lazy()))
    assert "evaluated" in found_in(
        lambda lists: lists.with_columns(item_id=pl.col("item_id").max())
    )


def test_hindsight_tells_a_sliding_window_from_a_rewritten_history():
    events = simulate_shop(5000).events
    day, nothing = (
        pl.col("timestamp").dt.ordinal_day(),
        OUTPUTS["recommendations"].to_frame().lazy(),
    )
    then = Dataset.of(events.filter(day <= 250))

    def rewritten(now):
        return hindsight(then, nothing, Dataset.of(now))["rewritten"]

    assert rewritten(events.filter(day.is_between(100, 350))) < 0.05
    shuffled = events.with_columns(pl.col("user_id").shuffle(seed=0))
    assert rewritten(shuffled) > 0.5
    assert rewritten(shuffled.with_columns(timestamp=pl.lit(then.now))) > 0.5


def test_published_lists_are_scored_on_what_was_bought_next():
    before = {"user_id": ["a", "b", "c"], "item_id": ["x", "x", "x"]}
    after = {"user_id": [*"abc", "a", "b", "d"], "item_id": [*"xxx", "y", "z", "y"]}
    lists = pl.LazyFrame({"user_id": ["a", "b", "c"], "item_id": "y", "rank": 1})
    outcome = hindsight(Dataset.of(before), lists, Dataset.of(after))["outcome"]
    assert (outcome["users"], outcome["hit_rate"]) == (2, 0.5)
