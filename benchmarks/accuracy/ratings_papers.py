"""The rating model in the two papers' experiments on ML-100K, without attributes."""

from collections.abc import Callable, Iterator
from statistics import fmean

import numpy as np

from benchmarks import aspect_protocol
from benchmarks.rating_peers import RatingSplit, Scorer, surprise
from benchmarks.results import Result, Table
from penchant.dataset import Dataset
from penchant.evaluation.metrics import mae
from penchant.models.biases import Biases
from penchant.models.bmf import BiasedMF

UNRATED = 40_000
TARGETS = {4_000: 0.795, 24_000: 0.735}
GROWTH = (5_000, 10_000, 20_000, 40_000, 80_000)

Model = Callable[[Dataset, int], Scorer]


def bmf(**settings: object) -> Model:
    return lambda train, seed: BiasedMF(seed=seed, **settings).fit(train).score


def pmf(train: Dataset, _: int) -> Scorer:
    """One best fit without biases, around the mean rating."""
    centred, mean = train.ratings.copy(), train.ratings.data.mean()
    centred.data -= mean
    score = surprise(centred, biased=False, reg_all=0.1, lr_all=0.01, n_epochs=50)()
    return lambda users, items: mean + score(users, items)


def measure(runs: int) -> Iterator[Result | Table]:
    splits = list(aspect_protocol.splits(runs))
    yield from _with_unrated_purchases(splits)
    yield _as_data_grows(splits)


def _mean_mae(splits: list[aspect_protocol.Split], model: Model, rated: int, unrated: int) -> float:
    errors = []
    for seed, split in enumerate(splits):
        cell = RatingSplit(Dataset.of(split.train(rated, unrated)), split.test)
        errors.append(
            mae(split.test["rating"].to_numpy(), cell.predictions(model(cell.train, seed)))
        )
    return fmean(errors)


def _with_unrated_purchases(splits: list[aspect_protocol.Split]) -> Iterator[Result | Table]:
    paper = np.min(list(aspect_protocol.PAPER.values()), axis=(0, 2))
    rows = []
    for rated, published in zip(aspect_protocol.RATED, paper, strict=True):
        biases = _mean_mae(splits, lambda train, _: Biases().fit(train).score, rated, 0)
        alone, informed = (_mean_mae(splits, bmf(), rated, unrated) for unrated in (0, UNRATED))
        rows.append((f"{rated:,}", *(f"{e:.3f}" for e in (published, biases, alone, informed))))
        if target := TARGETS.get(rated):
            yield Result(
                f"BMF's MAE, {rated:,} rated and {UNRATED:,} unrated",
                f"{informed:.4f}",
                f"the aspect paper's best: {published:.3f}",
                f"≤ {target}",
                informed <= target,
            )
    header = ("Rated", "Paper's best", "Biases", "BMF", f"BMF, {UNRATED:,} unrated")
    yield Table("MAE in the aspect paper's protocol", header, rows)


def _as_data_grows(splits: list[aspect_protocol.Split]) -> Table:
    models: dict[str, Model] = {
        "PMF (Surprise)": pmf,
        "Bayesian PMF": bmf(biases=False, purchase_factors=0),
        "BMF, no purchase embedding": bmf(purchase_factors=0),
        "BMF": bmf(),
    }
    rows = [
        (f"{rated:,}", *(f"{_mean_mae(splits, model, rated, 0):.3f}" for model in models.values()))
        for rated in GROWTH
    ]
    return Table("MAE as the ratings grow", ("Ratings", *models), rows)
