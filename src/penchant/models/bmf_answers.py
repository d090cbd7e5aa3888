"""What the rating model fits after sampling: the chance of liking, and a way in for new users."""

from typing import NamedTuple, Self

import numpy as np

from penchant.models.bmf_chain import Sampled
from penchant.models.bmf_features import ACTIVITY_TERMS, Features, of_purchases
from penchant.models.bmf_sweep import BIAS, FACTORS, WEIGHT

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
    def of(cls, sampled: Sampled, features: Features, counts: np.ndarray) -> Self:
        """`counts` are the purchases of each user who has ratings."""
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
        embedding = self.loadings[items].sum(axis=0, keepdims=True) / len(items) ** 0.5
        (features,) = of_purchases(embedding, np.clip([len(items)], *self.count_range))
        return self.base + features @ self.coefficients

    def posterior_mean(
        self, prior: np.ndarray, rated: np.ndarray, centred: np.ndarray
    ) -> np.ndarray:
        """Given the rated items' rows, and their ratings less the mean of all."""
        design = np.c_[np.ones(len(rated)), rated[:, FACTORS:]]
        surprise = centred - rated[:, BIAS] - design @ prior
        gain = self.variances[:, None] * design.T * rated[:, WEIGHT]
        return prior + np.linalg.solve(gain @ design + np.eye(len(prior)), gain @ surprise)
