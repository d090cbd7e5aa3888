"""The preference model on test events, calibrated on validation and then refitted as at night."""

from collections.abc import Iterator
from statistics import mean

import numpy as np
import polars as pl
import surprise

from benchmarks import data
from benchmarks.preference_fits import Fits, fit_all, planted_auc
from benchmarks.results import Result, Table
from penchant.dataset import Dataset, Holdout
from penchant.dataset.split import split_events
from penchant.evaluation.metrics import auc, calibration_error
from penchant.preference import calibrate, forecasts
from penchant.schemas.evaluation import SplitSettings
from penchant.simulate import simulate_shop

PAPERS_THRESHOLD = 0.67


def measure(runs: int) -> Iterator[Result | Table]:
    scores = {}
    for name in data.NAMES:
        each_run = [_scores(name, seed) for seed in range(runs)]
        scores[name] = {key: mean(run[key] for run in each_run) for key in each_run[0]}
    yield from _targets(scores["ml-1m"])
    yield _against_neighbours(scores["ml-100k"])
    yield from _planted(runs)
    columns = ["pair AUC", "BMF AUC", "pair error", "table AUC", "baseline AUC", "table error"]
    yield Table(
        "Preferences on test events (error: calibration error; baseline: the BMF's category mean, "
        "or without ratings the past share)",
        ["Data", *columns],
        [
            [name, *(f"{own[key]:.3f}" if key in own else "" for key in columns)]
            for name, own in scores.items()
        ],
    )


def _scores(name: str, seed: int) -> dict[str, float]:
    events, items, users = data.load(name)
    split = split_events(events, SplitSettings(), seed)
    train, final = (Dataset.of(each, items, users) for each in (split.train, split.before_test))
    calibration = calibrate(fit_all(train, seed=seed).model, Holdout.of(split.validation, train))
    fits, test = fit_all(final, seed=seed), Holdout.of(split.test, final)
    pair, table, baseline = forecasts(fits.model.calibrated(calibration), test)
    scores = {
        "table AUC": auc(table.happened, table.probability),
        "table error": calibration_error(table.happened, table.probability),
        "baseline AUC": auc(table.happened, baseline),
        "Gibbs gap": fits.model.diagnostics.gap_to_exact,
    }
    if fits.bmf:
        scores |= _rating_scores(fits, test, pair.happened, pair.probability)
    if name == "ml-100k":
        scores |= _neighbour_accuracies(split.before_test, test.rated)
    return scores


def _rating_scores(
    fits: Fits, test: Holdout, liked: np.ndarray, probability: np.ndarray
) -> dict[str, float]:
    guesses = fits.bmf.score(test.rated["user"].to_numpy(), test.rated["item"].to_numpy())
    lowest, *_, highest = fits.model.diagnostics.liking_given_outcome.values()
    return {
        "pair AUC": auc(liked, probability),
        "BMF AUC": auc(test.rated["liked"].to_numpy(), guesses),
        "pair error": calibration_error(liked, probability),
        "accuracy": float(np.mean((probability >= 0.5) == liked)),
        "accuracy at 0.67": float(np.mean((probability >= PAPERS_THRESHOLD) == liked)),
        "one star": lowest,
        "five stars": highest,
    }


def _neighbour_accuracies(train: pl.DataFrame, test: pl.DataFrame) -> dict[str, float]:
    """Cosine neighbours over users: the paper's baseline, and a stronger one that centres them."""
    ratings = train.select("user_id", "item_id", "rating").to_pandas()
    known = surprise.Dataset.load_from_df(ratings, surprise.Reader()).build_full_trainset()
    accuracies = {}
    for name, kind in {"plain": surprise.KNNBasic, "centred": surprise.KNNWithMeans}.items():
        peer = kind(sim_options={"name": "cosine", "user_based": True}, verbose=False).fit(known)
        guesses = np.array([peer.predict(*pair).est for pair in test["user_id", "item_id"].rows()])
        accuracies[name] = float(np.mean((guesses >= 3.5) == test["liked"].to_numpy()))
    return accuracies


def _targets(scores: dict[str, float]) -> Iterator[Result]:
    def row(what: str, key: str, sign: str, bound: float, peer: str = "") -> Result:
        met = scores[key] >= bound if sign == "≥" else scores[key] <= bound
        return Result(f"{what}, ML-1M", f"{scores[key]:.4f}", peer, f"{sign} {bound:.4g}", met)

    yield row("P(L=1) given one star", "one star", "≤", 0.1)
    yield row("P(L=1) given five stars", "five stars", "≥", 0.9)
    held_out = "P(L=1) for a held-out rating ≥ 4"
    yield row(f"{held_out}: AUC", "pair AUC", "≥", 0.82, f"BMF {scores['BMF AUC']:.4f}")
    yield row(f"{held_out}: calibration error", "pair error", "≤", 0.02)
    yield row(f"{held_out}: accuracy at 0.5", "accuracy", "≥", 0.74, "the paper 0.70, on ten films")
    yield row("Published table: calibration error", "table error", "≤", 0.03)
    yield row("Published table: AUC", "table AUC", "≥", scores["baseline AUC"], "BMF category mean")
    yield row("Gibbs against exact, preference network", "Gibbs gap", "≤", 0.01)


def _against_neighbours(scores: dict[str, float]) -> Result:
    return Result(
        "Preference accuracy at the paper's 0.67, ML-100K",
        f"{scores['accuracy at 0.67']:.3f} ({scores['accuracy']:.3f} at 0.5)",
        f"user neighbours {scores['plain']:.3f}; centred {scores['centred']:.3f}",
    )


def _planted(runs: int) -> Iterator[Result]:
    shops = [simulate_shop(100_000, seed) for seed in range(runs)]
    for kind, dropped in {"with ratings": [], "without ratings": ["rating"]}.items():
        found = []
        for seed, shop in enumerate(shops):
            dataset = Dataset.of(shop.events.drop(dropped), shop.items, shop.users)
            found.append(planted_auc(fit_all(dataset, seed=seed).model, dataset, shop.tastes))
        what = f"Planted categories ranked by lift, simulated shop {kind}: AUC"
        yield Result(what, f"{mean(found):.3f}", target="≥ 0.85", met=mean(found) >= 0.85)
