"""One evaluator for every model and peer: metrics with intervals, and users apart by history."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from penchant.dataset import Dataset, IdMap
from penchant.evaluation import metrics
from penchant.evaluation.bootstrap import Bootstrap, Estimate, totals
from penchant.schemas.columns import ITEM_ID, RATING, USER_ID

Scores = dict[str, Any]
"""`users`, `models` (name → metric → estimate) and `groups` (name → `users` and `models`)."""

AUC_BINS = 64


@dataclass(frozen=True, eq=False)
class Scorecard:
    fitted_on: Dataset
    resamples: int = 1000
    seed: int = 0

    def lists(
        self, lists: Mapping[str, pl.DataFrame], relevant: pl.DataFrame, catalogue_size: int
    ) -> Scores | None:
        """Full-catalogue metrics at 10. `over` is the first model's NDCG over each other's."""
        if relevant.is_empty():
            return None
        users = IdMap.of(relevant[USER_ID])
        bootstrap = Bootstrap(len(users), self.resamples, self.seed)
        per_user = {name: metrics.ranking_metrics(each, relevant) for name, each in lists.items()}
        ndcg = {name: table["ndcg"].to_numpy() for name, table in per_user.items()}
        ours, *others = ndcg
        return {
            "users": len(users),
            "models": {
                name: {
                    each: bootstrap.mean(table[each].to_numpy()) for each in metrics.RANKING_METRICS
                }
                | self._breadth(lists[name], catalogue_size)
                for name, table in per_user.items()
            },
            "over": {name: bootstrap.gain(ndcg[ours], ndcg[name]) for name in others},
            "groups": {
                group: {
                    "users": int(among.sum()),
                    "models": {name: {"ndcg": bootstrap.mean(ndcg[name], among)} for name in ndcg},
                }
                for group, among in self._groups(users).items()
            },
        }

    def ratings(self, predictions: Mapping[str, np.ndarray], rated: pl.DataFrame) -> Scores | None:
        """RMSE and MAE of unrounded predictions, one for each row of `rated`."""
        if rated.is_empty():
            return None
        users = IdMap.of(rated[USER_ID])
        owner, bootstrap = (
            users.find(rated[USER_ID]),
            Bootstrap(len(users), self.resamples, self.seed),
        )

        def errors(among: np.ndarray) -> Scores:
            found = {}
            for name, predicted in predictions.items():
                gap = np.abs(predicted - rated[RATING].to_numpy())
                count, absolute, squared = (np.bincount(owner, gap**k) * among for k in range(3))
                found[name] = {
                    "rmse": bootstrap.estimate(
                        np.column_stack([squared, count]), lambda t: np.sqrt(t[:, 0] / t[:, 1])
                    ),
                    "mae": bootstrap.ratio(absolute, count),
                }
            return {"users": int(among.sum()), "models": found}

        groups = {group: errors(among) for group, among in self._groups(users).items()}
        return errors(np.ones(len(users))) | {"count": rated.height, "groups": groups}

    def probabilities(
        self, happened: np.ndarray, stated: np.ndarray, users: np.ndarray
    ) -> Scores | None:
        """AUC, log loss and calibration error; `users` tells whose each outcome is."""
        if not len(happened):
            return None
        owner = np.unique(users, return_inverse=True)[1]
        bootstrap = Bootstrap(owner.max() + 1, self.resamples, self.seed)
        count = np.bincount(owner)
        gaps = totals(owner, metrics.probability_bins(stated), stated - happened, metrics.BINS)
        return {
            "count": len(happened),
            "auc": _auc(bootstrap, happened, stated, owner),
            "log_loss": bootstrap.ratio(
                np.bincount(owner, metrics.surprise(happened, stated)), count
            ),
            "calibration_error": bootstrap.estimate(
                np.column_stack([count, gaps]), lambda t: np.abs(t[:, 1:]).sum(axis=1) / t[:, 0]
            ),
            "reliability": metrics.reliability(happened, stated).to_dicts(),
        }

    def _groups(self, users: IdMap) -> dict[str, np.ndarray]:
        """Users with no history, and the others on either side of their median."""
        sizes = np.append(self.fitted_on.history_sizes, 0)
        history = sizes[self.fitted_on.users.find(users.ids)]
        median = np.median(history[history > 0]) if history.any() else 0
        groups = {
            "new": history == 0,
            "light": (history > 0) & (history <= median),
            "heavy": history > median,
        }
        return {name: among for name, among in groups.items() if among.any()}

    def _breadth(self, lists: pl.DataFrame, catalogue_size: int) -> dict[str, dict[str, float]]:
        """The share of the catalogue that is listed, and the mean surprise of an item in bits."""
        listed = lists.filter(pl.col("rank") <= metrics.CUTOFF)[ITEM_ID]
        bits = self._surprises[self.fitted_on.items.find(listed)]
        return {
            "coverage": {"value": listed.n_unique() / max(catalogue_size, 1)},
            "novelty": {"value": float(bits.mean()) if len(bits) else 0.0},
        }

    @cached_property
    def _surprises(self) -> np.ndarray:
        """For each item, and then for an unknown one."""
        return -np.log2((np.append(self.fitted_on.buyers(), 0) + 1) / (self.fitted_on.shape[0] + 1))


def _auc(
    bootstrap: Bootstrap, happened: np.ndarray, score: np.ndarray, owner: np.ndarray
) -> Estimate:
    """Exact, with the width of its interval from scores in bins, which resample quickly."""
    edges = np.quantile(score, np.arange(1, AUC_BINS) / AUC_BINS)
    slot = np.digitize(score, edges) + AUC_BINS * happened.astype(np.int64)

    def from_bins(counts: np.ndarray) -> np.ndarray:
        no, yes = np.hsplit(counts, 2)
        return (yes * (no.cumsum(axis=1) - no / 2)).sum(axis=1) / yes.sum(axis=1) / no.sum(axis=1)

    binned = bootstrap.estimate(totals(owner, slot, np.ones(len(slot)), 2 * AUC_BINS), from_bins)
    exact = metrics.auc(happened, score)
    shift = exact - binned["value"]
    return Estimate(value=exact, low=binned["low"] + shift, high=binned["high"] + shift)
