"""The sampler of the rating model: sweeps over items and users, and what is kept of them."""

from statistics import fmean
from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant import compute
from penchant.models.bmf_features import Features
from penchant.models.bmf_shard import Record
from penchant.models.bmf_side import Posterior, Side
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT
from penchant.models.vectors import LANES
from penchant.schemas.bmf import BMFSettings

RATINGS_PER_ROW_FOR_MORE_FACTORS = (20, 60)
# Work is counted in ratings × vectors of factors, for each sweep.
RATINGS_LIKE_A_ROW = 16
WORK_BUDGET = 300_000_000
SWEEP_RANGE = (50, 300)

FIRST_NOISE_PRECISION = 3.0
DRAWS_BETWEEN_TURNS = 10
MOST_LEVERAGE = 0.8
POOLED_DRAWS = 100


class Sampled(NamedTuple):
    mean: float
    noise: float
    """The variance of a rating whose user and item both weigh 1."""
    users: Posterior
    items: Posterior
    left_out: np.ndarray
    """For each rating, about what would have been predicted without it."""
    weights: np.ndarray
    """For each rating, its user's weight times its item's."""


def effort(ratings: scipy.sparse.csr_array, settings: BMFSettings) -> tuple[int, int]:
    """The factors and sweeps: as set, or else as the data can support and the budget allows."""
    rows = np.count_nonzero(np.r_[np.diff(ratings.indptr), np.bincount(ratings.indices)])
    # With the weight and the bias, the factors fill whole vectors.
    vectors = 1 + sum(ratings.nnz >= int(rows) * each for each in RATINGS_PER_ROW_FOR_MORE_FACTORS)
    work = vectors * (ratings.nnz + RATINGS_LIKE_A_ROW * rows)
    sweeps = int(np.clip(WORK_BUDGET // work, *SWEEP_RANGE))
    return settings.factors or vectors * LANES - FACTORS, settings.sweeps or sweeps


def sample(
    ratings: scipy.sparse.csr_array,
    features: Features,
    factors: int,
    sweeps: int,
    biases: bool,
    seed: int,
) -> Sampled:
    mean = float(ratings.data.mean(dtype=np.float64))
    values = ratings.data - np.float32(mean)
    spread = float(np.sqrt(np.square(values).mean(dtype=np.float64))) or 1.0
    values /= spread
    raters = np.arange(ratings.shape[0], dtype=np.int32).repeat(np.diff(ratings.indptr))
    columns = slice(BIAS if biases else FACTORS, FACTORS + factors)
    users = Side(raters, features.users, columns)
    items = Side(ratings.indices, features.items, columns)
    random = compute.random_stream(seed, "bmf")
    users.meet(items, values, users.first_factors(min(factors, features.loadings.shape[1]), random))
    items.meet(users, values)
    noises = _run(users, items, sweeps, random)
    by_user, by_item = (side.posterior(len(noises), spread) for side in (users, items))
    weights = by_user.rows[:, WEIGHT].take(raters) * by_item.rows[:, WEIGHT].take(ratings.indices)
    left_out = ratings.data - spread * _left_out_residuals(users, items, weights, noises)
    return Sampled(mean, fmean(noises) * spread**2, by_user, by_item, left_out, weights)


def _run(users: Side, items: Side, sweeps: int, random: np.random.Generator) -> list[float]:
    """Return the noise of each draw that was kept."""
    noises, noise_precision = [], FIRST_NOISE_PRECISION
    burn_in = min(sweeps // 2, 8 + sweeps // 8)
    for sweep in compute.progress(range(sweeps), "Rating model sweeps"):
        is_kept = sweep >= burn_in
        items.redraw(users, noise_precision, random, Record(is_kept, residuals=False))
        misfit = users.redraw(items, noise_precision, random, Record(is_kept, residuals=is_kept))
        noise_precision = random.gamma(1 + users.rating_count / 2, 1 / (1 + misfit / 2))
        if is_kept:
            noises.append(1 / noise_precision)
            if (sweeps - 1 - sweep) % DRAWS_BETWEEN_TURNS == 0:
                _merge(users, items)
    return noises


def _merge(users: Side, items: Side) -> None:
    """Factors can rotate without changing a prediction, so line the draws up before adding them."""
    left, _, right = np.linalg.svd(users.overlap() + items.overlap())
    for side in (users, items):
        side.merge(left @ right)


def _left_out_residuals(
    users: Side, items: Side, weights: np.ndarray, noises: list[float]
) -> np.ndarray:
    """A rating pulls its own prediction by its leverage: that one's variance over the noise."""
    draws = len(noises)
    residuals, squares = users.residual_sums() / draws
    variances = squares - residuals**2
    # A few draws give a rough variance, so pool it with those of equally well known pairs.
    group = (64 * _size_classes(users) + _size_classes(items)).astype(np.intp)
    pooled = np.bincount(group, variances) / np.bincount(group).clip(1)
    own = draws / (draws + POOLED_DRAWS)
    variances = own * variances + ((1 - own) * pooled).astype(np.float32).take(group)
    noise = fmean(noises) * max(1 - 1 / draws, 0.5)
    return residuals / (1 - (variances * weights / noise).clip(0, MOST_LEVERAGE))


def _size_classes(side: Side) -> np.ndarray:
    """For each rating, how many its row has: two classes for each doubling."""
    return (2 * np.log2(side.counts)).astype(np.int16).take(side.owners)
