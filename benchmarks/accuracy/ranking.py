"""The blended ranking beside implicit's ALS, and buy-again beside the most frequent items.

Both sides are tuned on train and validation, fitted again on both, and scored on test.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from statistics import mean
from typing import NamedTuple

import numpy as np
import polars as pl
import scipy.sparse
from threadpoolctl import threadpool_limits

from benchmarks import data
from benchmarks.results import Result, Table
from penchant.dataset import ITEM, USER, Dataset, Holdout
from penchant.dataset.pairs import PURCHASES
from penchant.dataset.split import split_events
from penchant.evaluation.baselines import baseline_lists, most_frequent
from penchant.evaluation.metrics import CUTOFF, mean_ndcg
from penchant.evaluation.search import tune_als, tune_aspects
from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.bmf import BiasedMF
from penchant.models.neighbours import ItemNeighbours
from penchant.preference import calibrate, fit_preferences
from penchant.schemas.columns import RATING, USER_ID
from penchant.schemas.evaluation import SplitSettings
from penchant.schemas.settings import Settings
from penchant.serving.blend import fit_blend
from penchant.serving.bundle import Models
from penchant.serving.recommender import Recommender

# Each data set's split, and the gain over implicit that is asked for.
TASKS = {
    "ml-1m": (SplitSettings(method="random", test_share=0.2), 0.08),
    "ml-100k": (SplitSettings(method="per_user", test_share=0.2), 0.12),
    "online-retail": (SplitSettings(method="time", days=14), 0.40),
}
BUY_AGAIN_GAIN = 0.10
PEER_TRIALS = 20


class Cuts(NamedTuple):
    """Only users who were seen before are scored, because implicit has no list for others."""

    train: Dataset
    validation: Holdout
    before_test: Dataset
    test: Holdout


@cache
def cuts_of(name: str, seed: int) -> Cuts:
    events, items, users = data.load(name)
    split = split_events(events, TASKS[name][0], seed)
    train, before_test = (
        Dataset.of(each, items, users) for each in (split.train, split.before_test)
    )
    validation = Holdout.of(split.validation, train).of_known_users()
    return Cuts(
        train, validation, before_test, Holdout.of(split.test, before_test).of_known_users()
    )


def ours(cuts: Cuts, seed: int) -> Recommender:
    """With default settings, as the nightly flow does it."""
    settings = Settings()
    search = settings.tuning.trials, seed
    als_settings = tune_als(cuts.train, cuts.validation, settings.als, *search).settings
    aspect_settings = tune_aspects(cuts.train, cuts.validation, settings.aspects, *search).settings

    def fit(dataset: Dataset) -> Models:
        als = ImplicitALS(**als_settings.model_dump(), seed=seed).fit(dataset)
        aspects = AspectModel(**aspect_settings.model_dump(), seed=seed).fit(dataset)
        bmf = BiasedMF(seed=seed).fit(dataset) if dataset.scale else None
        preferences = fit_preferences(dataset, bmf, aspects, als, settings.network, seed)
        return Models(dataset, als, aspects, ItemNeighbours().fit(dataset), bmf, preferences)

    models = fit(cuts.train)
    calibration = calibrate(models.preferences, cuts.validation)
    first, second = (
        replace(each, preferences=each.preferences.calibrated(calibration))
        for each in (models, fit(cuts.before_test))
    )
    return Recommender(second, fit_blend(first, cuts.validation, settings.lists, seed))


class Peer(NamedTuple):
    """implicit's ALS. An entry's confidence is 1 + alpha × its weight."""

    weights: str
    factors: int = 64
    alpha: float = 2
    strictness: int = 9
    """The penalty is 1.5 to this power."""

    def ndcg(self, dataset: Dataset, held_out: Holdout, seed: int) -> float:
        from implicit.cpu.als import AlternatingLeastSquares

        confidence = 1 + self.alpha * weightings(dataset)[self.weights]
        users = held_out.relevant[USER].unique().sort().to_numpy()
        with threadpool_limits(1, "blas"):
            model = AlternatingLeastSquares(
                self.factors, 1.5**self.strictness, num_threads=2, random_state=seed
            )
            model.fit(scipy.sparse.csr_matrix(dataset.matrix(confidence)), show_progress=False)
            owned = scipy.sparse.csr_matrix(dataset.purchases[users])
            items, _ = model.recommend(users, owned, CUTOFF)
        ranks = np.tile(np.arange(1, CUTOFF + 1), len(users))
        lists = pl.DataFrame({USER: users.repeat(CUTOFF), ITEM: items.ravel(), "rank": ranks})
        return mean_ndcg(dataset.with_ids(lists), held_out.relevant)

    def steps(self) -> Iterator["Peer"]:
        for step in (1, -1):
            yield self._replace(strictness=self.strictness + step)
            yield self._replace(alpha=self.alpha * 2**step, strictness=self.strictness + step)
            yield self._replace(factors=min(int(self.factors * 2**step), 256))


def weightings(dataset: Dataset) -> dict[str, pl.Expr]:
    """Every event; and, as in implicit's own MovieLens example, only those rated well."""
    times = pl.col(PURCHASES).clip(1).log(2) + 1
    if not dataset.scale:
        return {"all events": times}
    liked = pl.col(RATING) >= dataset.scale.liked
    return {"all events": times, "liked events": pl.when(liked).then(times)}


def tuned_peer(cuts: Cuts, weights: str) -> Peer:
    """On validation, always try next an untried step from the best settings that have one."""
    scores: dict[Peer, float] = {}
    peer = Peer(weights)
    for _ in range(PEER_TRIALS):
        scores[peer] = peer.ndcg(cuts.train, cuts.validation, seed=0)
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        peer = next(step for each in ranked for step in each.steps() if step not in scores)
    return ranked[0]


def scores_of(name: str, seed: int, peers: list[Peer]) -> dict[str, float]:
    cuts = cuts_of(name, seed)
    recommender, test = ours(cuts, seed), cuts.test
    users = test.pairs[USER_ID]
    lists = baseline_lists(recommender, users) | {"Penchant": recommender.recommend(users)}
    scores = {label: mean_ndcg(each, test.relevant) for label, each in lists.items()}
    for peer in peers:
        scores[f"implicit, {peer.weights}"] = peer.ndcg(cuts.before_test, test, seed)
    if recommender.customers_reorder:
        scores["buy again"] = mean_ndcg(recommender.buy_again(users), test.repeats)
        scores["most frequent"] = mean_ndcg(most_frequent(recommender, users), test.repeats)
    return scores


def measure(runs: int) -> Iterator[Result | Table]:
    table: dict[str, dict[str, str]] = defaultdict(dict)
    for name, (_, gain) in TASKS.items():
        # The peer's settings come from the first seed's validation events, and serve every seed.
        first = cuts_of(name, 0)
        peers = [tuned_peer(first, weights) for weights in weightings(first.train)]
        seeds = [scores_of(name, seed, peers) for seed in range(runs)]
        means = {label: mean(scores[label] for scores in seeds) for label in seeds[0]}
        for peer in peers:
            yield _result(f"NDCG@10, {name}", means, "Penchant", f"implicit, {peer.weights}", gain)
        if "buy again" in means:
            what = f"Buy-again NDCG@10, {name}"
            yield _result(what, means, "buy again", "most frequent", BUY_AGAIN_GAIN)
        for label, value in means.items():
            table[label][name] = f"{value:.4f}"
    rows = [[label, *(row.get(name, "") for name in TASKS)] for label, row in table.items()]
    yield Table("NDCG@10 of every list", ["List", *TASKS], rows)


def _result(what: str, means: dict[str, float], own: str, other: str, target: float) -> Result:
    gain = means[own] / means[other] - 1
    ours, peer = f"{means[own]:.4f} ({gain:+.1%})", f"{other}: {means[other]:.4f}"
    return Result(what, ours, peer, f"{target:+.0%}", gain >= target)
