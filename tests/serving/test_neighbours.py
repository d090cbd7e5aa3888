import numpy as np
import polars as pl
import pytest
import scipy.sparse

from penchant.errors import InputError
from penchant.models.neighbours import ItemNeighbours, Neighbours


@pytest.mark.parametrize("seed", range(3))
def test_keeps_the_largest_shrunken_cosines(seed):
    bought = np.random.default_rng(seed).random((80, 40)) < 0.2
    norms = np.sqrt(bought.sum(axis=0))
    cosine = (bought.T @ bought.astype(float)) / (np.outer(norms, norms) + 3)
    np.fill_diagonal(cosine, 0)
    fitted = ItemNeighbours(k=7, shrinkage=3).fit(scipy.sparse.csr_array(bought.astype(float)))
    kept = fitted.together.tocoo()
    np.testing.assert_allclose(kept.data, cosine[kept.row, kept.col], rtol=1e-5)
    np.testing.assert_allclose(kept.data.reshape(40, 7), -np.sort(-cosine)[:, :7], rtol=1e-5)
    assert fitted.following.nnz == 0


def test_an_account_that_buys_everything_links_only_within_the_window():
    events = {"user_id": [1] * 1000, "item_id": range(1000), "timestamp": range(1000)}
    fitted = ItemNeighbours(window=3).fit(events)
    ids, links = fitted.items.ids.cast(pl.Int64).to_numpy(), fitted.together.tocoo()
    assert set(np.abs(ids[links.row] - ids[links.col])) == {1, 2, 3}


def test_what_is_bought_next_counts_more_than_what_came_before():
    events = {"user_id": [1, 1], "item_id": ["printer", "toner"], "timestamp": [1, 2]}
    following = ItemNeighbours().fit(events).following.toarray()
    assert following[0, 1] > following[1, 0] > 0


def test_is_the_same_for_any_row_order_and_after_saving(shop, tmp_path):
    fitted = ItemNeighbours(window=5).fit(shop.events)
    ItemNeighbours(window=5).fit(shop.events.reverse()).save(tmp_path)
    loaded = Neighbours.load(tmp_path)
    assert loaded.items.ids.equals(fitted.items.ids)
    assert (loaded.together != fitted.together).nnz == 0
    assert (loaded.following != fitted.following).nnz == 0


def test_refuses_no_neighbours(shop):
    with pytest.raises(InputError, match="positive"):
        ItemNeighbours(k=0).fit(shop.events)
