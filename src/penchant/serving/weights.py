"""Learning the weights of a ranking from what users went on to buy."""

from dataclasses import dataclass, replace

import numpy as np
from pydantic import BaseModel, ConfigDict

from penchant.compute import random_stream, serial_blas
from penchant.serving.pairs import Pairs

Signals = dict[str, np.ndarray]
"""For each signal, its value for each of some pairs. A name is `part` or `part: detail`."""

CUTOFF = 10
FOLDS = 3
LEAST_USERS = 30
PENALTY = 3.0
MOST_STEPS = 25


def part_of(signal: str) -> str:
    return signal.partition(":")[0]


class Ranking(BaseModel):
    """A score is the sum of weight × signal, so it splits exactly into its parts."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    weights: dict[str, float]
    why: str = "default weights: there are too few validation users to learn from"
    validation_ndcg: dict[str, float] = {}
    """Of each signal alone and of the blend out of sample, for users who bought a candidate."""

    def contributions(self, signals: Signals) -> Signals:
        """A signal that tonight's data cannot give counts for nothing."""
        return {
            name: np.float32(self.weights[name]) * values
            for name, values in signals.items()
            if name in self.weights
        }


@dataclass(frozen=True, eq=False)
class Examples:
    """Candidates for some users, each of whom went on to buy at least one of them."""

    pairs: Pairs
    signals: np.ndarray
    """Signals × pairs."""
    hits: np.ndarray
    wanted: np.ndarray
    """How many items each user went on to buy, candidates or not."""

    def of_users(self, keep: np.ndarray) -> "Examples":
        kept = self.pairs.spread(keep)
        pairs = Pairs.of(self.pairs.counts[keep], self.pairs.items[kept])
        return Examples(pairs, self.signals.compress(kept, 1), self.hits[kept], self.wanted[keep])

    def ndcg(self, scores: np.ndarray) -> np.ndarray:
        """One figure for each user."""
        best, entries = self.pairs.best(scores, CUTOFF)
        discounts = 1 / np.log2(np.arange(CUTOFF) + 2)
        gains = best.totals(self.hits[entries] * discounts[best.ranks - 1])
        return gains / discounts.cumsum()[np.minimum(self.wanted, CUTOFF) - 1]


def learn_ranking(names: list[str], examples: Examples, default: Ranking, seed: int) -> Ranking:
    """The blend of the signals, or the best one alone if the blend is no better out of sample."""
    users = examples.pairs.row_count
    if users < LEAST_USERS:
        return default
    with serial_blas():
        weights = dict(zip(names, fit_weights(examples).tolist(), strict=True))
    if weights.get("rating", 0) < 0:
        # Much-bought items are often poorly rated, but being disliked must never lift an item.
        kept = [row for row, name in enumerate(names) if part_of(name) != "rating"]
        examples = replace(examples, signals=examples.signals[kept])
        return learn_ranking([names[row] for row in kept], examples, default, seed)
    alone = {
        name: float(examples.ndcg(values).mean())
        for name, values in zip(names, examples.signals, strict=True)
    }
    folds, gain = random_stream(seed, "blend").permutation(users) % FOLDS, 0.0
    with serial_blas():
        for fold in range(FOLDS):
            seen, unseen = examples.of_users(folds != fold), examples.of_users(folds == fold)
            gain += unseen.ndcg(fit_weights(seen) @ unseen.signals).sum()
    best, blended = max(alone, key=alone.__getitem__), float(gain / users)
    why = f"the blend beat its best signal, {best}, on {users:,} validation users"
    if blended <= alone[best]:
        weights, why = {best: 1.0}, f"no blend beat {best} alone on {users:,} validation users"
    return Ranking(weights=weights, why=why, validation_ndcg=alone | {"blend": blended})


def fit_weights(examples: Examples) -> np.ndarray:
    """Newton's method on a softmax over each user's candidates, with a ridge penalty."""
    pairs, raw = examples.pairs, examples.signals
    centred = raw - pairs.spread((pairs.totals(raw) / pairs.counts).astype(np.float32))
    # The floor keeps the rounding noise of a constant signal from being blown up into a weight.
    spread = np.maximum(centred.std(axis=1), 0.01)
    signals = centred / spread[:, None]
    # NDCG counts every user once, but those who buy more tell more.
    targets = examples.hits / pairs.spread(np.sqrt(examples.wanted))
    mass = pairs.totals(targets)

    def fit_of(weights: np.ndarray) -> tuple[float, np.ndarray]:
        scores = weights.astype(np.float32) @ signals
        scores -= pairs.spread(np.maximum.reduceat(scores, pairs.indptr[:-1]))
        odds = np.exp(scores)
        totals = pairs.totals(odds)
        loss = mass @ np.log(totals) - targets @ scores + PENALTY / 2 * weights @ weights
        return loss, odds * pairs.spread((mass / totals).astype(np.float32))

    weights, observed = np.zeros(len(signals)), signals @ targets.astype(np.float32)
    loss, expected = fit_of(weights)
    for _ in range(MOST_STEPS):
        weighted = signals * expected
        means = pairs.totals(weighted)
        slope = means.sum(axis=1) - observed + PENALTY * weights
        curvature = weighted @ signals.T - (means / mass) @ means.T + PENALTY * np.eye(len(slope))
        step = np.linalg.solve(curvature, slope)
        if step @ slope < 1e-4 * mass.sum():
            break
        while (trial := fit_of(weights - step))[0] > loss and step @ slope > 1e-6:
            step /= 2
        weights, (loss, expected) = weights - step, trial
    return (weights / spread).astype(np.float32)
