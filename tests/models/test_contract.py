"""What every factor model promises."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse

from penchant.models import AspectModel, BiasedMF, ImplicitALS
from penchant.simulate import simulate_shop

EVENTS = simulate_shop(150_000).events.drop("order_id")
FEW = EVENTS.head(3000)


@pytest.fixture(
    params=[
        lambda **more: BiasedMF(sweeps=10, **more),
        lambda **more: AspectModel(iterations=10, **more),
        lambda **more: ImplicitALS(iterations=3, **more),
    ],
    ids=["bmf", "aspects", "als"],
)
def new(request):
    return request.param


def same(first, second):
    sides = ("user_factors", "item_factors")
    return all(np.array_equal(getattr(first, side), getattr(second, side)) for side in sides)


def test_row_order_and_thread_count_change_nothing(new, monkeypatch):
    monkeypatch.setenv("NUMBA_NUM_THREADS", "1")
    alone = new().fit(EVENTS)
    monkeypatch.setenv("NUMBA_NUM_THREADS", "3")
    assert same(alone, new().fit(EVENTS.sample(fraction=1, shuffle=True, seed=1)))


def test_the_seed_matters(new):
    assert not same(new(seed=1).fit(FEW), new(seed=2).fit(FEW))


def test_pandas_is_as_good_as_polars(new):
    assert same(new().fit(pd.DataFrame(FEW.to_pandas())), new().fit(FEW))


def test_a_matrix_keeps_its_rows_and_is_left_alone(new):
    matrix = scipy.sparse.csr_array(np.array([[5, 0, 1], [0, 0, 0], [2, 0, 4.0], [0, 0, 3]]))
    before = matrix.copy()
    model = new().fit(matrix)
    assert (len(model.user_factors), len(model.item_factors)) == (4, 3)
    assert np.isfinite(model.user_factors @ model.item_factors.T).all()
    assert (matrix != before).nnz == 0


def test_a_saved_model_is_the_same_and_survives_an_erasure(new, tmp_path):
    model = new().fit(FEW)
    model.save(tmp_path)
    assert same(model, type(model).load(tmp_path))
    for path in tmp_path.glob("*.parquet"):
        if "user_id" in (table := pl.read_parquet(path.read_bytes())).columns:
            table.remove(pl.col("user_id") == model.users.ids[0]).write_parquet(path)
    assert np.array_equal(type(model).load(tmp_path).user_factors, model.user_factors[1:])
