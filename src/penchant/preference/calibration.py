"""Weights on the network's log-odds, which make its probabilities match held-out outcomes."""

from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy.special import expit

CONTEXT = "context"
# How firmly the weights are held to the network's own: a few records' worth.
PENALTY = 2.0
NEWTON_STEPS = 25


class Odds(NamedTuple):
    """The network's log-odds of preference, as the sum that its graph makes them."""

    base: float
    parts: dict[str, np.ndarray]
    """What the context adds, and the log-likelihood ratio of each response."""


class Weights(BaseModel):
    """Relative to the network's own log-odds, so they carry over to a refitted network."""

    model_config = ConfigDict(frozen=True)

    shift: float = 0.0
    slopes: dict[str, float] = {}
    """One for each part of the odds; 1 for any that is not named."""

    def probability(self, odds: Odds) -> np.ndarray:
        parts = (self.slopes.get(name, 1.0) * part for name, part in odds.parts.items())
        return expit(sum(parts, odds.base + self.shift))

    @classmethod
    def fit(cls, odds: Odds, happened: np.ndarray) -> "Weights":
        """Penalised logistic regression, in which evidence for liking never counts against it."""
        names = list(odds.parts)
        while True:
            design = np.array([np.ones(len(happened)), *(odds.parts[name] for name in names)])
            shift, *slopes = _logistic(design, odds.base, happened).tolist()
            fitted = dict(zip(names, slopes, strict=True))
            names = [name for name in names if name == CONTEXT or fitted[name] >= 0]
            if len(names) == len(fitted):
                return cls(shift=shift, slopes=dict.fromkeys(odds.parts, 0.0) | fitted)


class Calibration(BaseModel):
    """By default it changes nothing."""

    model_config = ConfigDict(frozen=True)

    pair: Weights = Weights()
    """For a user and an item."""
    table: Weights = Weights()
    """For a user and a category."""


def _logistic(design: np.ndarray, offset: float, happened: np.ndarray) -> np.ndarray:
    """Newton's method. It starts from zero, where the curvature is high, so as not to overshoot."""
    identity = np.append(0, np.ones(len(design) - 1))
    weights = np.append(-offset, np.zeros(len(design) - 1))
    for _ in range(NEWTON_STEPS):
        chance = expit(offset + np.einsum("p,pn->n", weights, design))
        gradient = np.einsum("pn,n->p", design, chance - happened) + PENALTY * (weights - identity)
        curvature = np.einsum("pn,qn->pq", design * (chance * (1 - chance)), design)
        step = np.linalg.solve(curvature + PENALTY * np.eye(len(design)), gradient)
        weights -= step
        if np.abs(step).max() < 1e-6:
            break
    return weights
