"""Choosing the model settings that the user left unset, within a fixed number of fits."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import polars as pl

from penchant.dataset import ITEM, USER, Dataset, Holdout
from penchant.dataset.holdout import OWNED
from penchant.dataset.ids import UNKNOWN
from penchant.evaluation.metrics import CUTOFF, ranking_metrics
from penchant.models.als import ImplicitALS
from penchant.models.aspects import AspectModel
from penchant.models.aspects_evidence import Material
from penchant.models.top import top_items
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
ALS_TRIAL_ITERATIONS = 6
ASPECT_TRIAL_ITERATIONS = 25


@dataclass(frozen=True)
class Tuned(Generic[Settings]):
    settings: Settings
    """The section, with nothing left unset."""
    trials: list[dict[str, float]]
    """The chosen fields and the validation `score` of each fit, in order; higher is better."""


class Ladder(NamedTuple):
    """The values that a setting may take, in order, and roughly where to begin."""

    values: Sequence[float]
    start: float

    @property
    def first_value(self) -> float:
        return min(self.values, key=lambda value: abs(np.log(value / self.start)))

    def beside(self, value: float, step: int) -> float:
        """The next value up or down, or the same one at the end of the ladder."""
        return self.values[np.clip(self.values.index(value) + step, 0, len(self.values) - 1)]


def tune_als(
    train: Dataset, validation: Holdout, settings: ALSSettings, trials: int, seed: int
) -> Tuned[ALSSettings]:
    """Choose the penalty, the confidence and the rank by NDCG@10."""
    events = train.pairs.height
    users, items = (train.pairs[side].n_unique() for side in (USER, ITEM))
    # The largest singular value of as many purchases made at random: what the penalty must hide.
    noise = np.sqrt(events / users) + np.sqrt(events / items)
    ladders = {
        "regularization": Ladder([0.55 * 1.6**step for step in range(-8, 7)], 0.55),
        "alpha": Ladder(
            (0.5, 1, 2, 4, 8, 16, 32, 64), min(16, np.sqrt(users * items / events) / 2)
        ),
        "factors": Ladder((16, 32, 64, 128), 64),
    }

    def resolve(point: Point) -> Point:
        # The best penalty grows with the confidence, so the search is over their ratio.
        alpha = point.get("alpha", settings.alpha or 0)
        penalty = point.get("regularization", 0) * noise * (1 + alpha) ** 0.8
        return point | {"regularization": float(f"{penalty:.3g}")} if penalty else point

    held = _sample(validation.relevant, seed)
    relevant, judged = held.select(USER_ID, ITEM_ID), held[USER].unique().sort().to_numpy()

    def judge(keywords: dict[str, Any]) -> np.ndarray:
        keywords["iterations"] = min(settings.iterations, ALS_TRIAL_ITERATIONS)
        model = ImplicitALS(**keywords, seed=seed).fit(train)
        best, _ = top_items(
            model.user_factors[judged], model.item_factors, CUTOFF, train.purchases[judged]
        )
        rows, places = np.nonzero(best != UNKNOWN)
        lists = pl.DataFrame({USER: judged[rows], ITEM: best[rows, places], "rank": places + 1})
        return ranking_metrics(train.with_ids(lists), relevant)["ndcg"].to_numpy()

    return _search(settings, ladders, judge, _affordable(trials, held), resolve)


def tune_aspects(
    train: Dataset, validation: Holdout, settings: AspectSettings, trials: int, seed: int
) -> Tuned[AspectSettings]:
    """Choose the aspects' number and restraint by the likelihood of new purchases and ratings."""
    is_mixed = 0 < train.pairs[RATING].null_count() < train.pairs.height
    ladders = {
        "aspects": Ladder((2, 4, 8, 16, 24, 32), min(16, np.sqrt(min(train.shape)))),
        "tempering": Ladder((0.7, 0.78, 0.85, 0.92, 1), 0.85),
        "smoothing": Ladder((0.1, 0.3, 1, 3, 10), 1),
        "unrated_weight": Ladder((0.1, 0.25, 0.5, 1) if is_mixed else (1,), 1),
    }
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
    ladders: dict[str, Ladder],
    judge: Callable[[dict[str, Any]], np.ndarray],
    trials: int,
    resolve: Callable[[Point], Point] = dict,
) -> Tuned[Settings]:
    """Step along one ladder at a time while `judge`'s scores, one for each user, clearly gain."""
    free = {name: each for name, each in ladders.items() if getattr(given, name) is None}
    best = {name: ladder.first_value for name, ladder in free.items()}
    if not free or not trials:
        return Tuned(type(given)(**given.model_dump() | resolve(best)), [])
    scores = judge(given.model_dump() | resolve(best))
    tried = [(best, scores)]
    # A move that gains is made again; one that does not goes to the back of the queue.
    moves, failures = deque((name, step) for step in (1, -1) for name in free), 0
    while len(tried) < trials and failures < len(moves):
        name, step = moves[0]
        point = best | {name: free[name].beside(best[name], step)}
        if all(point != earlier for earlier, _ in tried):
            tried.append((point, judge(given.model_dump() | resolve(point))))
            if _gains(tried[-1][1] - scores):
                (best, scores), failures = tried[-1], 0
                continue
        moves.rotate(-1)
        failures += 1
    record = [resolve(point) | {"score": float(each.mean())} for point, each in tried]
    return Tuned(type(given)(**given.model_dump() | resolve(best)), record)


def _gains(differences: np.ndarray) -> bool:
    return bool(differences.mean() > LEAST_GAIN * differences.std() / np.sqrt(len(differences)))
