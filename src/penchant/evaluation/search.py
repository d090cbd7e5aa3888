"""Choosing the model settings that the user left unset, within a fixed number of fits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import product
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from penchant import compute
from penchant.dataset import ITEM, USER, Dataset, Holdout
from penchant.dataset.holdout import OWNED
from penchant.evaluation.factor_lists import factor_lists
from penchant.evaluation.metrics import ranking_metrics
from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.aspects_evidence import Material
from penchant.schemas.als import ALSSettings
from penchant.schemas.aspects import AspectSettings
from penchant.schemas.columns import ITEM_ID, RATING, USER_ID

Settings = TypeVar("Settings", ALSSettings, AspectSettings)
Point = dict[str, float]

LEAST_USERS = 30
MOST_USERS = 5_000
# A step must gain this many standard errors, so that noise alone seldom moves a setting.
LEAST_GAIN = 1.0
# Short fits rank settings much as full ones do.
ALS_TRIAL_ITERATIONS = 5
ASPECT_TRIAL_ITERATIONS = 20


@dataclass(frozen=True)
class Tuned(Generic[Settings]):
    settings: Settings
    """The section, with nothing left unset."""
    trials: list[dict[str, float]]
    """The chosen fields and the validation `score` of each fit, in order; higher is better."""


class Ladder(NamedTuple):
    """The values that a setting may take, in order, and roughly where to begin."""

    name: str
    values: Sequence[float]
    start: float

    @property
    def first_value(self) -> float:
        return min(self.values, key=lambda value: abs(np.log(value / self.start)))

    def onward(self, value: float, step: int) -> Sequence[float]:
        """The values beyond this one, upward for 1 and downward for −1."""
        return self.values[self.values.index(value) :: step][1:]


def tune_als(
    train: Dataset, validation: Holdout, settings: ALSSettings, trials: int, seed: int
) -> Tuned[ALSSettings]:
    """Choose the penalty, the confidence and the rank by NDCG@10."""
    events = train.pairs.height
    users, items = (train.pairs[side].n_unique() for side in (USER, ITEM))
    # The largest singular value of as many purchases made at random: what the penalty must hide.
    noise = np.sqrt(events / users) + np.sqrt(events / items)
    penalty = Ladder("regularization", [0.55 * 1.6**step for step in range(-8, 7)], 0.55)
    # The sparser the purchases, the more each of them must count.
    alpha = min(16, np.sqrt(users * items / events) / 2)
    ladders = [
        penalty,
        Ladder("alpha", (0.5, 1, 2, 4, 8, 16, 32, 64), alpha),
        penalty,
        Ladder("factors", (16, 32, 64, 128), 64),
    ]

    def resolve(point: Point) -> Point:
        # The best penalty grows with the confidence, so the search is over their ratio.
        if "regularization" not in point:
            return point
        scale = noise * (1 + point.get("alpha", settings.alpha or 0)) ** 0.8
        return point | {"regularization": float(f"{point['regularization'] * scale:.3g}")}

    held = _sample(validation.relevant, seed)
    relevant, judged = held.select(USER_ID, ITEM_ID), held[USER].unique().sort().to_numpy()

    def judge(keywords: dict[str, Any]) -> np.ndarray:
        keywords["iterations"] = min(settings.iterations, ALS_TRIAL_ITERATIONS)
        model = ImplicitALS(**keywords, seed=seed).fit(train)
        return ranking_metrics(factor_lists(model, train, judged), relevant)["ndcg"].to_numpy()

    return _search(settings, ladders, judge, _affordable(trials, held), resolve)


def tune_aspects(
    train: Dataset, validation: Holdout, settings: AspectSettings, trials: int, seed: int
) -> Tuned[AspectSettings]:
    """Choose the aspects' number and restraint by the likelihood of new purchases and ratings."""
    is_mixed = 0 < train.pairs[RATING].null_count() < train.pairs.height
    ladders = [
        Ladder("aspects", (2, 4, 8, 16, 24, 32), min(16, np.sqrt(min(train.shape)))),
        Ladder("unrated_weight", (0.1, 0.25, 0.5, 1) if is_mixed else (1,), 1),
        Ladder("tempering", (0.8, 0.85, 0.9, 0.95, 1), 0.85),
        Ladder("smoothing", (0.1, 0.3, 1, 3), 1),
    ]
    was_bought = pl.col(ITEM).is_in(train.pairs[ITEM].unique().implode())
    held = _sample(validation.pairs.filter(was_bought, ~pl.col(OWNED)), seed)
    users, items, ratings = (held[name].to_numpy() for name in (USER, ITEM, RATING))
    owners, rated = np.unique(users, return_inverse=True)[1], ~np.isnan(ratings)
    material = cache(lambda: Material(train, settings, seed))

    def judge(keywords: dict[str, Any]) -> np.ndarray:
        keywords["iterations"] = min(settings.iterations, ASPECT_TRIAL_ITERATIONS)
        model = AspectModel(**keywords, seed=seed).fit_material(material())
        joint = model.user_factors[users].astype(np.float64) * model.item_factors[items]
        logs = np.log(joint.sum(axis=1))
        if train.scale:
            errors = model.score(users[rated], items[rated]) - ratings[rated]
            logs[rated] -= errors**2 / (2 * train.ratings.data.var())
        return np.bincount(owners, logs) / np.bincount(owners)

    return _search(settings, ladders, judge, _affordable(trials, held))


def _sample(pairs: pl.DataFrame, seed: int) -> pl.DataFrame:
    return Holdout(pairs).of_known_users().sample(MOST_USERS, seed).pairs


def _affordable(trials: int, held: pl.DataFrame) -> int:
    return trials if held[USER].n_unique() >= LEAST_USERS else 0


def _search(
    given: Settings,
    ladders: list[Ladder],
    judge: Callable[[dict[str, Any]], np.ndarray],
    trials: int,
    resolve: Callable[[Point], Point] = dict,
) -> Tuned[Settings]:
    """Climb each ladder in turn, for as long as `judge`'s scores, one a user, clearly gain."""
    free = [ladder for ladder in ladders if getattr(given, ladder.name) is None]
    best = {ladder.name: ladder.first_value for ladder in free}
    scores: dict[tuple[float, ...], np.ndarray] = {}
    record = []

    def scored(point: Point) -> np.ndarray | None:
        """None once the trials are used up."""
        key = tuple(point.values())
        if key not in scores and len(scores) < trials:
            scores[key] = judge(given.model_dump() | resolve(point))
            record.append(resolve(point) | {"score": float(scores[key].mean())})
        return scores.get(key)

    for ladder, step in compute.progress(list(product(free, (1, -1))), "Tuning"):
        for value in ladder.onward(best[ladder.name], step):
            candidate = best | {ladder.name: value}
            if not _gains(scored(best), scored(candidate)):
                break
            best = candidate
    return Tuned(type(given)(**given.model_dump() | resolve(best)), record)


def _gains(before: np.ndarray | None, after: np.ndarray | None) -> bool:
    if before is None or after is None:
        return False
    differences = after - before
    return bool(differences.mean() > LEAST_GAIN * differences.std() / np.sqrt(len(differences)))
