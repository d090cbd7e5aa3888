"""The splits of the aspect paper's experiment on MovieLens 100K, and its published errors.

80,000 events are for training and 20,000 for the test. Of the former, some keep their rating,
among them one of every user and item, and some of the others are added without it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from benchmarks import data
from penchant.compute import random_stream
from penchant.dataset.ids import IdMap

TEST_EVENTS = 20_000
RATED = (4_000, 8_000, 12_000, 16_000, 20_000, 24_000)
UNRATED = (0, 1_000, 10_000, 40_000)
CELLS = tuple(product(RATED, UNRATED))

# Oi's tables 1 and 2: MAE by number of aspects, with a row for each of RATED.
PAPER = {
    5: [
        (0.957, 0.954, 0.913, 0.884),
        (0.918, 0.905, 0.888, 0.877),
        (0.880, 0.884, 0.889, 0.879),
        (0.854, 0.858, 0.872, 0.874),
        (0.838, 0.848, 0.861, 0.866),
        (0.830, 0.835, 0.857, 0.865),
    ],
    10: [
        (0.985, 0.959, 0.927, 0.888),
        (0.955, 0.946, 0.904, 0.878),
        (0.919, 0.914, 0.891, 0.874),
        (0.876, 0.881, 0.878, 0.871),
        (0.849, 0.859, 0.865, 0.870),
        (0.830, 0.841, 0.861, 0.869),
    ],
}


@dataclass(frozen=True)
class Split:
    pool: pl.DataFrame
    """The 80,000 training events, beginning with those that cover every user and item."""
    test: pl.DataFrame

    def train(self, rated: int, unrated: int) -> pl.DataFrame:
        """The events of one cell. A cell's events are among those of every larger one."""
        hidden = self.pool.tail(unrated).with_columns(rating=pl.lit(None, pl.Float64), quantity=1.0)
        return pl.concat([self.pool.head(rated), hidden])


def splits(count: int = 5) -> Iterator[Split]:
    for seed in range(count):
        yield split(data.load("ml-100k").events, seed)


def split(events: pl.DataFrame, seed: int) -> Split:
    random = random_stream(seed, "aspect protocol")
    shuffled = events[random.permutation(events.height)]
    pool = shuffled[TEST_EVENTS:]
    covering = np.zeros(pool.height, bool)
    for column in ("user_id", "item_id"):
        covering[np.unique(IdMap.of(pool[column]).find(pool[column]), return_index=True)[1]] = True
    return Split(pool[np.argsort(~covering, kind="stable")], shuffled[:TEST_EVENTS])
