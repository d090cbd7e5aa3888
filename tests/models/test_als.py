"""Implicit ALS against dense NumPy."""

from itertools import product

import numpy as np
import polars as pl
import pytest
import scipy.sparse
from hypothesis import given
from hypothesis import strategies as st

from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.models import ImplicitALS
from penchant.models.als_kernels import coupling
from penchant.models.top import top_items
from penchant.simulate import simulate_matrix

SINGLE = simulate_matrix(150, 90, 2500, seed=0)
REPEATED = SINGLE.copy()
REPEATED.data = np.random.default_rng(0).geometric(0.5, SINGLE.nnz).astype(np.float32)


def penalties(counts, alpha, penalty, scaling):
    return penalty * (1 + alpha * (counts > 0).mean(axis=1)) ** scaling


def solve(counts, fixed, alpha=10, penalty=10, scaling=0):
    """The paper's x = (YᵀCY + λI)⁻¹ YᵀCp for every row."""
    confidence, fixed = 1 + alpha * np.log2(1 + counts), fixed.astype(float)
    systems = np.einsum("ui,if,ig->ufg", confidence, fixed, fixed, optimize=True)
    systems += penalties(counts, alpha, penalty, scaling)[:, None, None] * np.eye(fixed.shape[1])
    return np.linalg.solve(systems, (confidence * (counts > 0) @ fixed)[..., None])[..., 0]


def loss(counts, users, items, alpha=10, penalty=10, scaling=0):
    total = np.sum((1 + alpha * np.log2(1 + counts)) * ((counts > 0) - users @ items.T) ** 2)
    for side, factors in ((counts, users), (counts.T, items)):
        total += penalties(side, alpha, penalty, scaling) @ np.square(factors).sum(axis=1)
    return total


def loss_of(model, matrix, **objective):
    return loss(matrix.toarray().astype(float), model.user_factors, model.item_factors, **objective)


@pytest.mark.parametrize(
    ("matrix", "rank", "scaling"), [(SINGLE, 16, 0), (REPEATED, 5, 0), (REPEATED, 50, 0.5)]
)
def test_user_factors_are_the_exact_solution(matrix, rank, scaling):
    model = ImplicitALS(rank, iterations=3, frequency_scaling=scaling).fit(matrix)
    exact = solve(matrix.toarray(), model.item_factors, scaling=scaling)
    np.testing.assert_allclose(model.user_factors, exact, atol=3e-4)


@pytest.mark.parametrize("scaling", [0, 1])
def test_the_items_converge_too(scaling):
    model = ImplicitALS(6, iterations=300, frequency_scaling=scaling).fit(REPEATED)
    exact = solve(REPEATED.toarray().T, model.user_factors, scaling=scaling)
    np.testing.assert_allclose(model.item_factors, exact, atol=5e-3)


def test_ten_iterations_do_as_well_as_ten_exact_ones():
    counts, items = SINGLE.toarray(), np.random.default_rng(0).normal(0, 0.1, (90, 16))
    for _ in range(10):
        users = solve(counts, items)
        items = solve(counts.T, users)
    assert loss_of(ImplicitALS(16).fit(SINGLE), SINGLE) < 1.005 * loss(counts, users, items)


def test_the_loss_falls_with_every_iteration():
    losses = [loss_of(ImplicitALS(8, iterations=n).fit(REPEATED), REPEATED) for n in range(1, 14)]
    assert (np.diff(losses) < 0).all()


def test_fold_in_and_contributions_are_exact():
    model = ImplicitALS(12, frequency_scaling=0.5).fit(REPEATED)
    row, targets = REPEATED[[7]], [3, 50, 89]
    np.testing.assert_allclose(
        model.fold_in(row.indices, row.data), model.user_factors[7], atol=3e-4
    )
    confidence, items = 1 + 10 * np.log2(1 + row.toarray()[0]), model.item_factors
    system = (items.T * confidence) @ items + penalties(row.toarray(), 10, 10, 0.5) * np.eye(12)
    split = items[targets] @ np.linalg.solve(system, (items.T * confidence)[:, row.indices])
    np.testing.assert_allclose(
        model.contributions(row.indices, row.data, targets), split, atol=1e-5
    )


def test_a_history_may_be_empty_repeat_an_item_or_hold_unknown_ones():
    model = ImplicitALS(8).fit(SINGLE)
    assert not model.fold_in([]).any()
    np.testing.assert_allclose(
        model.fold_in([4, UNKNOWN, 9, 4]), model.fold_in([4, 9], [2, 1]), atol=1e-6
    )


def test_the_quick_reason_is_nearly_the_strongest():
    model = ImplicitALS(16).fit(SINGLE)
    active = np.flatnonzero(np.diff(SINGLE.indptr))
    lists = top_items(model.user_factors, model.item_factors, 5, SINGLE)[0][active]
    reasons = model.because(SINGLE, active.repeat(5), lists.ravel()).reshape(-1, 5)
    strengths = []
    for user, targets, chosen in zip(active, lists, reasons, strict=True):
        bought = SINGLE[[user]].indices
        exact = model.contributions(bought, None, targets)
        strengths.append(exact[chosen[:, None] == bought] / exact[chosen != UNKNOWN].max(axis=1))
    assert np.concatenate(strengths).mean() > 0.9
    assert (model.because(SINGLE, np.array([UNKNOWN, 0]), np.array([0, UNKNOWN])) == UNKNOWN).all()


def test_unused_factors_do_not_run_away_in_a_long_fit():
    random = np.random.default_rng(0)
    for seed in range(60):
        bought = scipy.sparse.csr_array(np.tri(*random.integers(1, 12, 2)))
        model = ImplicitALS(16, 1000, 1e-6, iterations=200, seed=seed).fit(bought)
        assert np.abs(model.user_factors @ model.item_factors.T).max() < 100


@given(
    shape=st.tuples(st.integers(1, 12), st.integers(1, 12)),
    rank=st.sampled_from([1, 3, 64]),
    alpha=st.sampled_from([0, 10, 10_000]),
    penalty=st.sampled_from([1e-6, 0.1, 1e6]),
    iterations=st.sampled_from([1, 200]),
    seed=st.integers(0, 99),
)
def test_degenerate_problems_give_finite_factors(shape, rank, alpha, penalty, iterations, seed):
    bought = np.random.default_rng(seed).random(shape) < 0.3
    bought[0, 0] = True
    model = ImplicitALS(rank, alpha, penalty, iterations, seed).fit(scipy.sparse.csr_array(bought))
    assert np.abs(model.user_factors @ model.item_factors.T).max() < 100
    assert not model.user_factors[~bought.any(axis=1)].any()
    assert not model.item_factors[~bought.any(axis=0)].any()


def test_factors_that_differ_only_in_sign_are_seen_to_be_coupled():
    for signs in product([1, -1], repeat=3):
        assert coupling(np.outer(signs, signs).astype(np.float32)) == pytest.approx(3, rel=1e-3)


def test_nothing_wraps_in_the_far_corner():
    rows, columns = np.array([[69_999, 69_999, 69_998], [69_999, 69_998, 69_999]], np.int64)
    matrix = scipy.sparse.csr_array((np.ones(3), (rows, columns)), (70_000, 70_000))
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    model = ImplicitALS(1, regularization=0.1, iterations=3).fit(matrix)
    assert np.flatnonzero(model.user_factors).tolist() == [69_998, 69_999]
    assert top_items(model.user_factors, model.item_factors, 1, matrix)[0][69_998] == [69_998]


def test_a_huge_order_and_an_account_that_buys_everything_do_not_dominate():
    random = np.random.default_rng(0)
    same_group = np.arange(600)[:, None] % 6 == np.arange(120) % 6
    counts = (same_group & (random.random(same_group.shape) < 0.3)).astype(float)
    counts[0, 1] = 80_000
    matrix = scipy.sparse.csr_array(np.vstack([counts, np.full(120, 50)]))
    model = ImplicitALS(8).fit(matrix)
    best, _ = top_items(model.user_factors, model.item_factors, 5, matrix)
    assert np.take_along_axis(same_group, best[:600], axis=1).mean() > 0.99


def test_a_frame_of_single_purchases_is_its_matrix():
    matrix = SINGLE[np.diff(SINGLE.indptr) > 0][:, SINGLE.sum(axis=0) > 0]
    users, items = matrix.nonzero()
    events = pl.DataFrame({"user_id": users + 1000, "item_id": items + 1000})
    from_frame, from_matrix = (ImplicitALS(8).fit(each) for each in (events, matrix))
    assert np.array_equal(from_frame.user_factors, from_matrix.user_factors)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda _: ImplicitALS(factors=0), "factors is 0"),
        (lambda _: ImplicitALS(alpha=None), "alpha is None"),
        (lambda _: ImplicitALS(seed=-1), "seed is -1"),
        (lambda model: model.fold_in([90]), "from 0 to 89"),
        (lambda model: model.fold_in(["7"]), "positions"),
        (lambda model: model.fold_in([1, 2], [1]), "2 items"),
        (lambda model: model.fold_in([1], [-1]), "negative"),
        (lambda model: model.because(SINGLE, np.array([150]), np.array([0])), "from 0 to 149"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake(ImplicitALS(4, iterations=1).fit(SINGLE))
