import polars as pl
import pytest

from penchant.simulate import simulate_matrix, simulate_shop

SHOP = simulate_shop(50_000)


def test_the_seed_decides_the_shop():
    assert simulate_shop(500).events.equals(simulate_shop(500).events)
    assert not simulate_shop(500).events.equals(simulate_shop(500, seed=1).events)


def test_it_has_a_shop_s_ratings_returns_and_long_tail():
    events = SHOP.events
    sales = events["item_id"].value_counts(sort=True)["count"]
    assert events.height == pytest.approx(50_000, rel=0.1)
    assert events["rating"].is_not_null().mean() == pytest.approx(0.15, abs=0.01)
    assert (events["quantity"] < 0).mean() == pytest.approx(0.02, abs=0.005)
    assert sales.head(len(sales) // 5).sum() > 0.5 * sales.sum()
    assert SHOP.items["title"].is_unique().all()


def test_planted_tastes_are_bought_more_and_rated_higher():
    tastes = SHOP.tastes.with_columns(planted=True)
    events = SHOP.events.join(SHOP.items, "item_id").join(tastes, ["user_id", "category"], "left")
    planted, others = (events.filter(pl.col("planted").is_null() == each) for each in (False, True))
    assert planted.height > others.height
    assert planted["rating"].mean() > others["rating"].mean() + 0.5


def test_a_matrix_has_the_shape_and_size_asked_for():
    matrix = simulate_matrix(2000, 500, 20_000)
    assert (matrix.shape, matrix.nnz, matrix.max()) == ((2000, 500), 20_000, 1)
