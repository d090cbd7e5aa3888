"""The sampler of the rating model: sweeps over items and users, and what is kept of them."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant import compute
from penchant.compute import kernel
from penchant.models.bmf_features import Features
from penchant.models.bmf_side import Posterior, Side
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT, Redrawn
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
    users.meet(items, values)
    items.meet(users, values)
    random = compute.random_stream(seed, "bmf")
    users.start(min(factors, features.loadings.shape[1]), random)
    tally = _run(users, items, sweeps, random)
    by_user, by_item = (side.posterior(tally.draws, spread) for side in (users, items))
    weights = by_user.rows[:, WEIGHT].take(raters) * by_item.rows[:, WEIGHT].take(ratings.indices)
    left_out = ratings.data - spread * tally.left_out_residuals(users, items, weights)
    return Sampled(mean, tally.noise / tally.draws * spread**2, by_user, by_item, left_out, weights)


def _run(users: Side, items: Side, sweeps: int, random: np.random.Generator) -> "_Tally":
    tally, noise_precision = _Tally(users), FIRST_NOISE_PRECISION
    burn_in = min(sweeps // 2, 8 + sweeps // 8)
    for sweep in compute.progress(range(sweeps), "Rating model sweeps"):
        item_blocks = items.redraw(users, noise_precision, random)
        user_blocks = users.redraw(items, noise_precision, random)
        misfit = sum(block.squares[WEIGHT] for block in user_blocks)
        noise_precision = random.gamma(1 + len(users.owners) / 2, 1 / (1 + misfit / 2))
        if sweep >= burn_in:
            items.record(item_blocks)
            users.record(user_blocks)
            tally.record(user_blocks, 1 / noise_precision)
            if (sweeps - 1 - sweep) % DRAWS_BETWEEN_TURNS == 0:
                _merge(users, items)
    return tally


def _merge(users: Side, items: Side) -> None:
    """Factors can rotate without changing a prediction, so line the draws up before adding them."""
    left, _, right = np.linalg.svd(users.overlap() + items.overlap())
    for side in (users, items):
        side.merge(left @ right)


class _Tally:
    """Sums over the draws: of the noise, and of each rating's residual and its square."""

    def __init__(self, users: Side) -> None:
        self.draws, self.noise = 0, 0.0
        size = sum(shard.ratings.size for shard in users.shards)
        self.sums, self.squares = np.zeros(size, np.float32), np.zeros(size, np.float32)

    def record(self, blocks: list[Redrawn], noise: float) -> None:
        self.draws, self.noise, start = self.draws + 1, self.noise + noise, 0
        for block in blocks:
            _add(block.residuals.ravel(), self.sums[start:], self.squares[start:])
            start += block.residuals.size

    def left_out_residuals(self, users: Side, items: Side, weights: np.ndarray) -> np.ndarray:
        """A rating pulls its own prediction by its leverage: that one's variance over the noise."""
        residuals = self.sums.take(users.places) / self.draws
        variances = self.squares.take(users.places) / self.draws - residuals**2
        # A few draws give a rough variance, so pool it with those of equally well known pairs.
        group = (64 * _size_classes(users) + _size_classes(items)).astype(np.intp)
        pooled = np.bincount(group, variances) / np.bincount(group).clip(1)
        own = self.draws / (self.draws + POOLED_DRAWS)
        variances = own * variances + ((1 - own) * pooled).astype(np.float32).take(group)
        noise = self.noise / self.draws * max(1 - 1 / self.draws, 0.5)
        return residuals / (1 - (variances * weights / noise).clip(0, MOST_LEVERAGE))


def _size_classes(side: Side) -> np.ndarray:
    """For each rating, how many its row has: two classes for each doubling."""
    return (2 * np.log2(side.counts)).astype(np.int16).take(side.owners)


@kernel
def _add(residuals: np.ndarray, sums: np.ndarray, squares: np.ndarray) -> None:
    for place in range(len(residuals)):
        sums[place] += residuals[place]
        squares[place] += residuals[place] ** 2
