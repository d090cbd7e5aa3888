"""The prior of one side: each bias and factor is normal around a regression on the row's features.

Every variance is sampled, from a gamma prior on its precision. Ratings have unit variance here.
"""

import numpy as np

from penchant.compute import kernel

FIRST_PRECISION = 15.0
SHAPE, RATE = 2.0, 0.04
RELEVANCE_SHAPE = 1.0
# The share of the way to a Gibbs draw that coefficients move, and how long overshoots are recalled.
STEP = 0.6
MEMORY = 0.7


class Prior:
    """A coefficient's own prior precision is its feature's penalty times its column's."""

    def __init__(self, features: np.ndarray, counts: np.ndarray, columns: int) -> None:
        self.count, size = features.shape
        self.gram = (features.T @ features).astype(np.float64)
        # What a row tells of its prior mean is concave in its count, so this line overstates it.
        emphasised = features * np.sqrt((1 + counts / counts.mean()) / 2, dtype=np.float32)[:, None]
        self.emphasised_gram = (emphasised.T @ emphasised).astype(np.float64)
        self.coefficients = np.zeros((size, columns))
        self.precisions = np.full(columns, FIRST_PRECISION)
        self.feature_penalties = np.ones(size)
        self.column_penalties = size * self.precisions
        self.last_move, self.last_slope = np.zeros((2, size, columns))
        self.met, self.foreseen = np.zeros((2, size))

    def redraw(
        self,
        moments: np.ndarray,
        squares: np.ndarray,
        evidence: np.ndarray,
        random: np.random.Generator,
    ) -> None:
        """Follow a half sweep.

        `moments` is the features times the rows' conditional means, `squares` the drawn rows'
        distance from their prior means, and `evidence` the precision that a typical row's ratings
        give it.
        """
        self._move_coefficients(moments, evidence, random)
        size, columns = self.coefficients.shape
        energy = self.coefficients**2 / 2
        self.precisions = random.gamma(SHAPE + self.count / 2, 1 / (RATE + squares / 2))
        self.column_penalties = random.gamma(
            SHAPE + size / 2, 1 / (RATE / size + self.feature_penalties @ energy)
        )
        self.feature_penalties = random.gamma(
            RELEVANCE_SHAPE + columns / 2, 1 / (RELEVANCE_SHAPE + energy @ self.column_penalties)
        )

    def _move_coefficients(
        self, moments: np.ndarray, evidence: np.ndarray, random: np.random.Generator
    ) -> None:
        """A Langevin step with the rows integrated out.

        A Gibbs step would crawl: rows with few ratings only repeat the prior that they were drawn
        from, and so hold it in place.
        """
        penalties = np.outer(self.feature_penalties, self.column_penalties)
        slope = (moments - self.gram @ self.coefficients) * self.precisions
        slope -= penalties * self.coefficients
        curvature = self._curvature(evidence)
        steps = STEP / self._overshoot(slope, curvature, penalties)
        # Along these axes the columns are independent, and their penalties are all 1.
        spread = self.column_penalties**-0.5
        curvatures, axes = np.linalg.eigh(curvature * np.outer(spread, spread))
        axes *= spread[:, None]
        noise = random.standard_normal(slope.shape)
        move = _move(
            slope @ axes, self.emphasised_gram, curvatures, self.feature_penalties, steps, noise
        )
        self.last_move, self.last_slope = move @ axes.T, slope
        self.coefficients += self.last_move

    def _overshoot(
        self, slope: np.ndarray, curvature: np.ndarray, penalties: np.ndarray
    ) -> np.ndarray:
        """For each feature, how much faster than foreseen its slope fell along recent moves.

        Rows that share a feature can be far from typical, like the items that one user alone rated.
        """
        move = self.last_move
        fall = self.emphasised_gram.diagonal()[:, None] * move @ curvature + penalties * move
        self.met = MEMORY * self.met + ((self.last_slope - slope) * move).sum(axis=1)
        self.foreseen = MEMORY * self.foreseen + (fall * move).sum(axis=1)
        return np.maximum(self.met / (self.foreseen + 1e-9), 1)

    def _curvature(self, evidence: np.ndarray) -> np.ndarray:
        """How firmly a typical row holds its prior mean, with all columns free plus each alone.

        A sweep frees one column at a time, so the first term alone would let steps overshoot.
        """
        prior, alone = np.diag(self.precisions), np.diag(evidence)
        together = prior @ np.linalg.solve(prior + evidence, evidence)
        return together + prior * alone / (self.precisions + alone)


@kernel
def _move(
    slope: np.ndarray,
    gram: np.ndarray,
    curvatures: np.ndarray,
    penalties: np.ndarray,
    steps: np.ndarray,
    noise: np.ndarray,
) -> np.ndarray:
    """Go part of the way to a Gibbs draw, one feature after another. Uses up `slope`."""
    size, columns = slope.shape
    move = np.empty((size, columns))
    for feature in range(size):
        for k in range(columns):
            share = steps[feature] / (curvatures[k] * gram[feature, feature] + penalties[feature])
            shake = np.sqrt(share * (2 - steps[feature])) * noise[feature, k]
            move[feature, k] = share * slope[feature, k] + shake
        for later in range(feature + 1, size):
            for k in range(columns):
                slope[later, k] -= gram[feature, later] * curvatures[k] * move[feature, k]
    return move
