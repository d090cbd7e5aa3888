"""The parts of the sampler, each against dense NumPy."""

import numpy as np
import pytest
import scipy.sparse
import scipy.special
from hypothesis import given
from hypothesis import strategies as st

from penchant.models.bmf_bundles import HEAVY, deal
from penchant.models.bmf_prior import Prior
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT, Conditions, redraw
from penchant.models.embedding import EXTRA_BUYERS, embed_purchases, embed_user
from penchant.models.vectors import LANES, padded

PARTNERS = 30


def redrawn_row(row, mean, partners, ratings, normals, given):
    """One coordinate after another from its textbook conditional."""
    row, expected = row.astype(float), np.zeros(len(row))
    design = np.c_[np.zeros(len(partners)), np.ones(len(partners)), partners[:, FACTORS:]]
    targets = ratings - partners[:, BIAS]
    trust = given.noise_precision * row[WEIGHT] * partners[:, WEIGHT]
    for k in range(given.first_column, len(row)):
        row[k] = 0
        precision = given.precisions[k] + trust @ design[:, k] ** 2
        pull = (trust * design[:, k]) @ (targets - design @ row)
        expected[k] = (given.precisions[k] * mean[k] + pull) / precision
        row[k] = expected[k] + normals[k] / np.sqrt(precision)
    residuals = targets - design @ row
    misfit = given.noise_precision * partners[:, WEIGHT] @ residuals**2
    shape, rate = (given.steadiness + len(ratings)) / 2, (given.steadiness + misfit) / 2
    row[WEIGHT] = scipy.special.gammaincinv(shape, scipy.special.ndtr(normals[WEIGHT])) / rate
    expected[WEIGHT] = (shape - 0.5) / rate
    return row, expected, residuals


@given(
    counts=st.lists(st.integers(1, 8) | st.integers(1, 3 * HEAVY), min_size=1, max_size=40),
    factors=st.sampled_from([1, 5, 14, 15, 33]),
    first_column=st.sampled_from([BIAS, FACTORS]),
)
def test_a_half_sweep_draws_from_the_conditionals(counts, factors, first_column):
    random, used = np.random.default_rng(0), FACTORS + factors
    counts = np.sort(counts)[::-1]
    owners = random.permutation(np.arange(len(counts), dtype=np.int32).repeat(counts))
    partners = random.integers(PARTNERS, size=len(owners), dtype=np.int32)
    ratings = random.standard_normal(len(owners), np.float32)
    own, means, other = (random.normal(0, 0.4, (n, used)) for n in (len(counts),) * 2 + (PARTNERS,))
    for state in (own, other):
        state[:, WEIGHT] = random.uniform(0.5, 2, len(state))
    normals = random.standard_normal((used, 1), np.float32).repeat(LANES, axis=1)
    precisions = random.uniform(1, 9, used).astype(np.float32)
    state = padded(np.r_[other, np.zeros((1, used))])
    given = Conditions(state, precisions, first_column, 1.5, 25.0, normals)

    shards, places = deal(counts, owners, partners, ratings, nobody=PARTNERS)
    blocks = [
        redraw(s, padded(own[s.span]), padded(means[s.span]), np.zeros(len(s.rows), int), given)
        for s in shards
    ]

    drawn, expected, residuals, _ = (np.concatenate(part) for part in zip(*blocks, strict=True))
    assert len(drawn) == len(counts)
    for row in range(len(counts)):
        its = owners == row
        truth = redrawn_row(
            own[row], means[row], other[partners[its]], ratings[its], normals[:, 0], given
        )
        assert drawn[row, WEIGHT] == pytest.approx(truth[0][WEIGHT], rel=0.01)
        np.testing.assert_allclose(drawn[row, BIAS:used], truth[0][BIAS:], atol=1e-4)
        np.testing.assert_allclose(expected[row, :used], truth[1], atol=1e-4)
        np.testing.assert_allclose(residuals.ravel()[places[its]], truth[2], atol=1e-4)
    squares = sum(block.squares for block in blocks)
    distances = ((drawn[:, :used] - means) ** 2).sum(axis=0)
    np.testing.assert_allclose(squares[BIAS:used], distances[BIAS:], rtol=1e-4)
    weights = drawn[owners, WEIGHT] * other[partners, WEIGHT]
    assert squares[WEIGHT] == pytest.approx(weights @ residuals.ravel()[places] ** 2, rel=1e-4)


def test_the_prior_finds_the_regression_and_variance_behind_weakly_seen_rows():
    random, count, evidence = np.random.default_rng(0), 20_000, 4.0
    features = random.standard_normal((count, 3), np.float32)
    truth = features @ [[0.5], [0.0], [-0.2]] + random.normal(0, 0.3, (count, 1))
    seen = truth + random.normal(0, evidence**-0.5, truth.shape)
    prior, draws = Prior(features, np.ones(count), columns=1), []
    for _ in range(400):
        means, precision = features @ prior.coefficients, prior.precisions + evidence
        expected = (prior.precisions * means + evidence * seen) / precision
        drawn = expected + random.standard_normal(seen.shape) / np.sqrt(precision)
        squares = ((drawn - means) ** 2).sum(axis=0)
        prior.redraw(features.T @ expected, squares, np.array([[evidence]]), random)
        draws.append([*prior.coefficients[:, 0], prior.precisions[0] ** -0.5])

    exact = np.linalg.lstsq(features, seen)[0][:, 0]
    standard_error = np.sqrt((0.3**2 + 1 / evidence) / count)
    np.testing.assert_allclose(draws[9][:3], exact, atol=0.03)  # it gets there quickly
    np.testing.assert_allclose(np.mean(draws[100:], axis=0)[:3], exact, atol=standard_error)
    np.testing.assert_allclose(np.std(draws[100:], axis=0)[:3], standard_error, rtol=0.3)
    assert np.mean(draws[100:], axis=0)[3] == pytest.approx(0.3, abs=0.015)


def test_the_embedding_is_the_leading_singular_subspace():
    random = np.random.default_rng(0)
    alike = np.arange(200)[:, None] % 3 == np.arange(90) % 3
    bought = random.random(alike.shape) < np.where(alike, 0.6, 0.03)
    users, _, loadings = embed_purchases(scipy.sparse.csr_array(bought * 1.0), rank=3, seed=0)

    normalised = bought / np.sqrt(np.outer(bought.sum(1), bought.sum(0) + EXTRA_BUYERS))
    leading = np.linalg.svd(normalised)[0][:, :3] * np.sqrt(len(users) / 3)
    leading /= np.sqrt(1 + (leading**2).sum(axis=1, keepdims=True))
    np.testing.assert_allclose(users @ users.T, leading @ leading.T, atol=1e-3)
    np.testing.assert_allclose(embed_user(loadings[bought[7]]), users[7], atol=1e-5)
