"""The Gibbs sampler of the rating model, and the averages that it leaves."""

from typing import NamedTuple

import numpy as np
import scipy.sparse

from penchant import compute
from penchant.compute import kernel
from penchant.models.bmf_lanes import LANES
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT, aligned, deal, redraw

NORMALS = 1 << 13
P = dict(
    steady_u=12.0,
    steady_i=40.0,
    relax=0.0,
    burn=0.2,
    init=0.1,
    a0=1.0,
    b0=0.02,
    ridge=1.0,
    rs=1.0,
    ard=1,
)


class Prior:
    """Each column of a side's state is normal around a regression on the rows' features."""

    def __init__(self, features: np.ndarray, width: int, used: int, biases: bool) -> None:
        self.count, size = features.shape
        self.gram = (features.T @ features).astype(np.float64)
        self.coefficients = np.zeros((size, width))
        self.precisions = np.full(used, P["init"] ** -2)
        self.precisions[BIAS] = 5 if biases else np.inf
        self.free = slice(BIAS if biases else FACTORS, used)
        self.by_feature = np.ones((size, 1))
        self.by_column = np.full(used, 1.0 * size)[self.free] * self.precisions[self.free]

    def redraw(self, moments: np.ndarray, squares: np.ndarray, random: np.random.Generator) -> None:
        free, size = self.free, len(self.gram)
        precisions = random.gamma(P["a0"] + self.count / 2, 1 / (P["b0"] + squares[free] / 2))
        coefficients = self.coefficients[:, free].copy()
        _redraw_coefficients(
            coefficients, self.gram, moments[:, free].copy(), precisions,
            self.by_feature * self.by_column, random.standard_normal(coefficients.shape),
        )  # fmt: skip
        self.precisions[free], self.coefficients[:, free] = precisions, coefficients
        energy = coefficients**2 / 2
        self.by_column = random.gamma(
            1 + size / 2, 1 / (P["b0"] / size + (self.by_feature * energy).sum(0))
        )
        if P["ard"]:
            self.by_feature = random.gamma(
                P["rs"] + energy.shape[1] / 2, 1 / (P["rs"] + energy @ self.by_column)
            )[:, None]


@kernel
def _redraw_coefficients(coefficients, gram, moments, precisions, penalties, normals):
    size, columns = coefficients.shape
    slope = np.empty(columns)
    for feature in range(size):
        for k in range(columns):
            slope[k], coefficients[feature, k] = moments[feature, k], 0
        for other in range(size):
            for k in range(columns):
                slope[k] -= gram[feature, other] * coefficients[other, k]
        for k in range(columns):
            variance = 1 / (precisions[k] * gram[feature, feature] + penalties[feature, k])
            coefficients[feature, k] = (
                variance * precisions[k] * slope[k] + np.sqrt(variance) * normals[feature, k]
            )


class Posterior(NamedTuple):
    state: np.ndarray
    coefficients: np.ndarray
    variances: np.ndarray


class Side:
    """The users or the items that have ratings, most rated first."""

    def __init__(self, owners, features, factors, biases, steadiness):
        counts = np.bincount(owners, minlength=len(features))
        self.members = np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]
        self.counts, self.steadiness = counts[self.members], steadiness
        positions = np.empty(len(features), np.int32)
        positions[self.members] = np.arange(len(self.members))
        self.rows = positions[owners]
        self.all_features = features
        chosen = features[self.members]
        self.centre = chosen.mean(axis=0, dtype=np.float64).astype(np.float32)
        chosen -= self.centre
        spread = np.sqrt(np.einsum("ij,ij->j", chosen, chosen) / len(chosen))
        self.scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 1e-6)
        self.features = np.hstack([chosen * self.scale, np.ones((len(chosen), 1), np.float32)])
        self.used = FACTORS + factors
        width = -(-self.used // LANES) * LANES
        self.prior = Prior(self.features, width, self.used, biases)
        self.state = aligned(len(self.members) + 1, width)
        self.state[:-1, WEIGHT] = 1
        self.total, self.total_coefficients, self.total_variances = np.zeros_like(self.state), 0, 0

    def meet(self, other, ratings):
        self.shards, self.places = deal(
            self.counts, self.rows, other.rows, ratings, len(other.members)
        )

    def redraw(self, other, noise_precision, random):
        normals = random.standard_normal(NORMALS + self.used * LANES, np.float32)
        normals = (normals - normals.mean()) / normals.std()
        jobs = [
            (shard, self.features[shard.span], random.integers(NORMALS, size=len(shard.rows)))
            for shard in self.shards
        ]
        blocks = compute.map(
            _redraw_shard, jobs, self.state, other.state, self.prior.coefficients.astype(np.float32),
            self.prior.precisions, noise_precision, normals, self.steadiness,
        )  # fmt: skip
        drawn, residuals, squares, moments = zip(*blocks, strict=True)
        np.concatenate(drawn, out=self.state[:-1])
        self.prior.redraw(sum(moments), sum(squares), random)
        return residuals, sum(squares)[WEIGHT]

    def record(self):
        self.total += self.state
        self.total_coefficients += self.prior.coefficients
        self.total_variances += 1 / self.prior.precisions

    def posterior(self, draws, spread):
        coefficients = self.total_coefficients[:, : self.used] / draws
        coefficients[:-1] *= self.scale[:, None]
        coefficients[-1] -= self.centre @ coefficients[:-1]
        coefficients[-1, WEIGHT] = 1
        units = np.r_[1, spread, np.full(self.used - FACTORS, spread**0.5)]
        coefficients = (coefficients * units).astype(np.float32)
        state = self.all_features @ coefficients[:-1] + coefficients[-1]
        state[self.members] = self.total[:-1, : self.used] * (units / draws).astype(np.float32)
        return Posterior(state, coefficients, self.total_variances / draws * units**2)


def _redraw_shard(job, own, other, coefficients, precisions, noise_precision, normals, steadiness):
    shard, features, offsets = job
    drawn, residuals, squares = redraw(
        shard,
        own,
        other,
        features @ coefficients,
        precisions,
        noise_precision,
        normals,
        offsets,
        steadiness,
        P["relax"],
    )
    return drawn, residuals, squares, (features.T @ drawn).astype(np.float64)


def sample(ratings: scipy.sparse.csr_array, features, factors, sweeps, biases, seed):
    mean, spread = (
        float(ratings.data.mean(dtype=np.float64)),
        float(ratings.data.std(dtype=np.float64)),
    )
    values = (ratings.data - np.float32(mean)) / np.float32(spread or 1)
    raters = np.arange(ratings.shape[0], dtype=np.int32).repeat(np.diff(ratings.indptr))
    users = Side(raters, features.users, factors, biases, P["steady_u"])
    items = Side(ratings.indices, features.items, factors, biases, P["steady_i"])
    users.meet(items, values)
    items.meet(users, values)
    random = compute.random_stream(seed, "bmf")
    users.state[:-1, FACTORS : users.used] = P["init"] * random.standard_normal(
        (len(users.members), factors), np.float32
    )
    noise_precision, burn_in = 1.5, int(sweeps * P["burn"])
    first = second = noise = 0
    for sweep in compute.progress(range(sweeps), "Rating model sweeps"):
        items.redraw(users, noise_precision, random)
        residuals, misfit = users.redraw(items, noise_precision, random)
        noise_precision = random.gamma(1 + len(values) / 2, 1 / (1 + misfit / 2))
        if sweep >= burn_in:
            users.record()
            items.record()
            residuals = np.concatenate(residuals)
            first += residuals
            second += residuals * residuals
            noise += 1 / noise_precision
    draws = sweeps - burn_in
    by_user, by_item = users.posterior(draws, spread), items.posterior(draws, spread)
    first, second, noise = first[users.places] / draws, second[users.places] / draws, noise / draws
    weights = by_user.state[raters, WEIGHT] * by_item.state[ratings.indices, WEIGHT]
    leverage = np.minimum((second - first**2) * weights / np.float32(noise), 0.8)
    return (
        mean,
        noise * spread**2,
        by_user,
        by_item,
        ratings.data - spread * first / (1 - leverage),
        weights,
    )
