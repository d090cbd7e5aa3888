"""Top-N lists against sorting all scores."""

import numpy as np
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.models.top import top_items


@given(
    users=st.sampled_from([0, 1, 2, 3, 7, 600]),
    items=st.sampled_from([1, 5, 64, 65, 700]),
    rank=st.sampled_from([1, 3, 50]),
    n=st.sampled_from([1, 2, 10, 200]),
    excluded=st.sampled_from([0, 0.2, 1]),
    blocked=st.sampled_from([0, 0.5, 1]),
    seed=st.integers(0, 99),
)
def test_lists_are_those_of_a_full_sort(users, items, rank, n, excluded, blocked, seed):
    random = np.random.default_rng(seed)
    # Small whole numbers: every score is exact, and many are tied.
    user_factors = random.integers(-2, 3, (users, rank))
    item_factors = random.integers(-2, 3, (items, rank)) * random.geometric(0.4, (items, 1))
    exclude, allowed = random.random((users, items)) < excluded, random.random(items) >= blocked
    scores = np.where(allowed & ~exclude, user_factors @ item_factors.T, -np.inf)
    lengths = np.broadcast_to(np.square(item_factors).sum(axis=1), scores.shape)
    order = np.lexsort((-lengths, -scores))[:, :n]
    best_scores = np.take_along_axis(scores, order, axis=1)

    found, found_scores = top_items(
        user_factors, item_factors, n, scipy.sparse.csr_array(exclude), allowed
    )
    assert found.shape == found_scores.shape == (users, n)
    assert np.array_equal(found[:, :items], np.where(np.isinf(best_scores), UNKNOWN, order))
    assert np.array_equal(found_scores[:, :items], best_scores)
    assert (found[:, items:] == UNKNOWN).all()


def test_skipping_the_long_tail_loses_nothing():
    random = np.random.default_rng(0)
    users = random.normal(size=(101, 8)).astype(np.float32)
    items = (random.normal(size=(20_000, 8)) * random.pareto(2, (20_000, 1))).astype(np.float32)
    assert np.array_equal(top_items(users, items, 10)[0], np.argsort(-users @ items.T)[:, :10])


@given(
    rank=st.sampled_from([1, 2, 17, 256]),
    size=st.sampled_from([1e-20, 1e-17, 1, 1e12]),
    is_flat=st.booleans(),
    seed=st.integers(0, 99),
)
def test_items_that_differ_by_less_than_16_bits_are_told_apart(rank, size, is_flat, seed):
    random = np.random.default_rng(seed)
    # With equal factors, every rounding goes the same way.
    direction = np.ones(rank) if is_flat else random.normal(size=rank)
    users = (direction * random.choice([-3, 1], (5, 1))).astype(np.float32)
    items = (size * direction * random.normal(1, 3e-5, (300, rank))).astype(np.float32)
    scores = users.astype(float) @ items.T
    found = np.take_along_axis(scores, top_items(users, items, 3)[0], axis=1)
    np.testing.assert_allclose(found, -np.sort(-scores)[:, :3], rtol=1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"n": 0}, "at least one"),
        ({"user_factors": np.ones((2, 5))}, "5 factors"),
        ({"user_factors": np.full((2, 4), np.nan)}, "NaN"),
        ({"item_factors": np.full((3, 4), np.inf)}, "infinite"),
        ({"exclude": scipy.sparse.csr_array((2, 9))}, "exclusions"),
        ({"allowed": np.ones(9, bool)}, "mask"),
    ],
)
def test_mistakes_are_named(changes, message):
    arguments = {"user_factors": np.ones((2, 4)), "item_factors": np.ones((3, 4)), "n": 2}
    with pytest.raises(InputError, match=message):
        top_items(**arguments | changes)
