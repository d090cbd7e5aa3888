"""The measures that every model, baseline and peer is judged by."""

import numpy as np
import polars as pl

from penchant.schemas.columns import ITEM_ID, USER_ID

CUTOFF = 10
BINS = 10
RANKING_METRICS = ("ndcg", "precision", "recall", "map", "hit_rate")


def ranking_metrics(lists: pl.DataFrame, relevant: pl.DataFrame, k: int = CUTOFF) -> pl.DataFrame:
    """One row for each user who has a relevant item, in order of id; no list scores zero.

    `lists` has `user_id`, `item_id` and `rank` from 1; `relevant` has `user_id` and `item_id`.
    """
    users = relevant.group_by(USER_ID).len().sort(USER_ID).with_row_index("row")
    found = (
        lists.filter(pl.col("rank") <= k)
        .join(relevant, on=[USER_ID, ITEM_ID], how="semi")
        .join(users, on=USER_ID)
    )
    hits = np.zeros((users.height, k))
    hits[found["row"].to_numpy(), found["rank"].to_numpy() - 1] = 1
    wanted, ranks = users["len"].to_numpy().astype(np.int64), np.arange(1, k + 1)
    reachable, discount = np.minimum(wanted, k), 1 / np.log2(ranks + 1)
    return users.select(
        USER_ID,
        ndcg=(hits * discount).sum(axis=1) / discount.cumsum()[reachable - 1],
        precision=hits.sum(axis=1) / k,
        recall=hits.sum(axis=1) / wanted,
        map=(hits * hits.cumsum(axis=1) / ranks).sum(axis=1) / reachable,
        hit_rate=hits.max(axis=1),
    )


def mean_ndcg(lists: pl.DataFrame, relevant: pl.DataFrame) -> float:
    """NDCG@10 over users; 0 where nothing is relevant."""
    return float(ranking_metrics(lists, relevant)["ndcg"].to_numpy().mean()) if len(relevant) else 0


def rmse(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(truth - predicted), dtype=np.float64)))


def mae(truth: np.ndarray, predicted: np.ndarray) -> float:
    return float(np.mean(np.abs(truth - predicted), dtype=np.float64))


def auc(happened: np.ndarray, score: np.ndarray) -> float:
    """The chance that a positive outscores a negative; NaN where either kind is absent."""
    positives = int(np.count_nonzero(happened))
    negatives = len(happened) - positives
    if not positives or not negatives:
        return float("nan")
    ranks = pl.Series(score).rank().to_numpy()[happened.astype(bool)]
    return float((ranks.sum() - positives * (positives + 1) / 2) / (positives * negatives))


def surprise(happened: np.ndarray, probability: np.ndarray) -> np.ndarray:
    """The log loss of each outcome."""
    given_to_outcome = np.where(happened, probability, 1 - probability.astype(np.float64))
    return -np.log(np.maximum(given_to_outcome, 1e-12))


def log_loss(happened: np.ndarray, probability: np.ndarray) -> float:
    return float(surprise(happened, probability).mean())


def probability_bins(probability: np.ndarray) -> np.ndarray:
    return np.minimum((probability * BINS).astype(np.int64), BINS - 1)


def reliability(happened: np.ndarray, probability: np.ndarray) -> pl.DataFrame:
    """For each equal-width bin of probability that is used: `stated`, `observed` and `count`."""
    slot = probability_bins(probability)
    totals = {"stated": probability, "observed": happened}
    table = pl.DataFrame({name: np.bincount(slot, each, BINS) for name, each in totals.items()})
    table = table.with_columns(count=np.bincount(slot, minlength=BINS)).filter(pl.col("count") > 0)
    return table.with_columns(pl.col("stated", "observed") / pl.col("count"))


def calibration_error(happened: np.ndarray, probability: np.ndarray) -> float:
    """The mean gap between stated and observed frequency, over ten bins weighted by size."""
    stated, observed, count = reliability(happened, probability).to_numpy().T
    return float(np.average(np.abs(stated - observed), weights=count))
