"""What the rating model fits after sampling: the chance of liking, strangers and new users."""

from typing import NamedTuple, Self

import numpy as np
import scipy.sparse

from penchant.models.bmf_chain import Sampled
from penchant.models.bmf_features import ACTIVITY_TERMS, Features, activity
from penchant.models.bmf_side import Posterior
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT
from penchant.models.embedding import embed_user

RATINGS_FOR_STRANGERS = 10_000
RATINGS_FOR_LIKING = 20_000
# The logistic curve that is nearest to the normal distribution function.
PLAIN_LIKING = (0.0, 0.0, 1.7)
LIKING_STEPS = 40
SUREST_LOGIT = 15


class Liking(NamedTuple):
    """A logistic curve over predicted ratings, steeper where the user and item are less noisy."""

    liked: float
    noise: float
    coefficients: tuple[float, ...] = PLAIN_LIKING

    @classmethod
    def of(cls, ratings: np.ndarray, sampled: Sampled, liked: float) -> Self:
        some = np.s_[:: 1 + len(ratings) // RATINGS_FOR_LIKING]
        plain = cls(liked, sampled.noise)
        terms = plain._terms(sampled.left_out[some], sampled.weights[some])
        design, happened = np.array([np.ones_like(terms[0]), *terms]), ratings[some] >= liked
        # Newton steps with the curvature at its greatest, which cannot overshoot.
        inverse = np.linalg.inv(design @ design.T / 4 + np.eye(len(design)))
        found = np.array(PLAIN_LIKING, np.float32)
        for _ in range(LIKING_STEPS):
            found += inverse @ (
                design @ (happened - _logistic(found @ design)) + PLAIN_LIKING - found
            )
        return plain._replace(coefficients=tuple(found.tolist()))

    def probability(self, predicted: np.ndarray, weights: np.ndarray) -> np.ndarray:
        base, per_sharpness, per_margin = self.coefficients
        sharpness, margin = self._terms(predicted, weights)
        return _logistic(base + per_sharpness * sharpness + per_margin * margin)

    def _terms(self, predicted: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sharpness = np.sqrt(weights)
        return sharpness, sharpness * (predicted - self.liked) / self.noise**0.5


def _logistic(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-SUREST_LOGIT, SUREST_LOGIT)))


class NewUsers(NamedTuple):
    """The users' prior, without anything that belongs to one of them. Columns: bias, factors."""

    loadings: np.ndarray
    coefficients: np.ndarray
    """Of the features that come from purchases."""
    base: np.ndarray
    """The rest of the prior mean, with average attributes."""
    variances: np.ndarray
    """Around the prior mean, in units of the noise."""
    count_range: np.ndarray
    """The fewest and the most purchases that the regression saw."""

    @classmethod
    def of(cls, sampled: Sampled, features: Features, has_ratings: np.ndarray) -> Self:
        counts = features.user_counts[has_ratings]
        attributes = features.loadings.shape[1] + ACTIVITY_TERMS
        coefficients = sampled.users.coefficients[:, BIAS:].astype(np.float64)
        usual = features.users[:, attributes:].mean(axis=0, dtype=np.float64)
        return cls(
            features.loadings,
            coefficients[:attributes],
            usual @ coefficients[attributes:-1] + coefficients[-1],
            sampled.users.variances[BIAS:] / sampled.noise,
            np.array([counts.min(), counts.max()]),
        )

    def prior_mean(self, items: np.ndarray) -> np.ndarray:
        count = np.clip(len(items), *self.count_range)
        features = np.r_[embed_user(self.loadings[items]), activity(count)]
        return self.base + features @ self.coefficients


def with_strangers(
    ratings: scipy.sparse.csr_array, sampled: Sampled, features: Features
) -> tuple[np.ndarray, np.ndarray]:
    """Both sides' rows, each followed by a stranger's: the one row that best fits all ratings.

    An average row would predict too low, since people rate what they chose to buy.
    """
    some = np.arange(0, ratings.nnz, 1 + ratings.nnz // RATINGS_FOR_STRANGERS)
    raters = sampled.users.rows[ratings.indptr.searchsorted(some, "right") - 1]
    rated, centred = sampled.items.rows[ratings.indices[some]], ratings.data[some] - sampled.mean
    users = _with_stranger(sampled.users, features.user_counts, rated, centred, sampled.noise)
    # The two strangers together should give the mean, not count that choosing twice.
    anchor = np.r_[len(some), users[-1, BIAS:]]
    raters, centred = np.vstack([raters, anchor]), np.r_[centred, 0]
    items = _with_stranger(sampled.items, features.item_counts, raters, centred, sampled.noise)
    return users, items


def _with_stranger(
    side: Posterior, counts: np.ndarray, partners: np.ndarray, centred: np.ndarray, noise: float
) -> np.ndarray:
    """Rows without any purchase are strangers too, but for what their attributes say."""
    average = (counts > 0).astype(np.float32) @ side.rows / np.count_nonzero(counts)
    fitted = fitted_row(average[BIAS:], side.variances[BIAS:] / noise, partners, centred)
    rows = np.vstack([side.rows, np.r_[average[WEIGHT], fitted]], dtype=np.float32)
    rows[np.flatnonzero(counts == 0)] += rows[-1] - average
    return rows


def fitted_row(
    prior: np.ndarray, variances: np.ndarray, partners: np.ndarray, centred: np.ndarray
) -> np.ndarray:
    """The posterior mean of a bias and factors, whose prior variances are in units of the noise."""
    design = np.c_[np.ones(len(partners)), partners[:, FACTORS:]]
    surprise = centred - partners[:, BIAS] - design @ prior
    gain = variances[:, None] * design.T * partners[:, WEIGHT]
    return prior + np.linalg.solve(gain @ design + np.eye(len(prior)), gain @ surprise)
