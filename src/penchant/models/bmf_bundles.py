"""Ratings laid out so that vectors stay full, however few ratings a user or item has.

Work goes in bundles of 16 lanes. Sixteen light rows take a lane each; a heavy row spreads its
ratings over all lanes. A line holds one rating for each lane.
"""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from penchant.compute import kernel
from penchant.models.vectors import LANES, empty_rows

HEAVY = 192
LINES_PER_SHARD = 1 << 13
LINES_PER_BUNDLE = 16
"""What a bundle costs besides its ratings."""


class Bundles(NamedTuple):
    """One shard: consecutive rows of a side, the first of which is row `start` of the whole."""

    start: int
    rows: np.ndarray
    """Bundles × lanes: the row that each lane works for, counted from `start`."""
    counts: np.ndarray
    """Bundles × lanes: how many ratings that row has."""
    shares: np.ndarray
    """Bundles × lanes: how much of that row the lane stands for."""
    first_lines: np.ndarray
    """Where each bundle's lines begin, and where the last one's end."""
    partners: np.ndarray
    """Lines × lanes: each rating's row on the other side."""
    ratings: np.ndarray

    @property
    def span(self) -> slice:
        return slice(self.start, self.start + int(self.rows[-1, -1]) + 1)


def deal(
    counts: np.ndarray, rows: np.ndarray, partners: np.ndarray, ratings: np.ndarray, nobody: int
) -> tuple[list[Bundles], np.ndarray]:
    """Shard ratings whose rows are numbered by falling count, and say where each rating went.

    Places that stay empty have the partner `nobody`.
    """
    heavy = int(np.count_nonzero(counts > HEAVY))
    light = np.arange(len(counts) - heavy)
    first_lines = np.r_[0, -(-counts[:heavy] // LANES), counts[heavy::LANES]].cumsum()
    first_places = LANES * first_lines[np.r_[:heavy, heavy + light // LANES]]
    first_places[heavy:] += light % LANES
    dealt_partners = np.full((first_lines[-1], LANES), nobody, np.int32)
    dealt_ratings = empty_rows(*dealt_partners.shape)
    dealt_ratings.fill(0)
    places = _take_turns(
        rows, partners, ratings, first_places, heavy, dealt_partners.ravel(), dealt_ratings.ravel()
    )
    lane_rows, shares = _lanes(heavy, len(counts))
    shards = []
    for first, last in pairwise(_cuts(first_lines)):
        own, lines = lane_rows[first:last], slice(first_lines[first], first_lines[last])
        shards.append(
            Bundles(
                int(own[0, 0]),
                own - own[0, 0],
                counts[own].astype(np.float32),
                shares[first:last],
                first_lines[first : last + 1] - first_lines[first],
                dealt_partners[lines],
                dealt_ratings[lines],
            )
        )
    return shards, places


def _lanes(heavy: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Each lane's row and share of it. Spare lanes name the last row, but stand for nothing."""
    lanes = np.where(np.arange(count) < heavy, LANES, 1)
    spare = (0, -lanes.sum() % LANES)
    rows = np.pad(np.arange(count, dtype=np.int32).repeat(lanes), spare, "edge")
    shares = np.pad((1 / lanes).astype(np.float32).repeat(lanes), spare)
    return rows.reshape(-1, LANES), shares.reshape(-1, LANES)


def _cuts(first_lines: np.ndarray) -> np.ndarray:
    work = first_lines + LINES_PER_BUNDLE * np.arange(len(first_lines))
    even_count = 2 * int(np.ceil(work[-1] / LINES_PER_SHARD / 2))
    return np.unique(work.searchsorted(np.linspace(0, work[-1], even_count + 1)))


@kernel
def _take_turns(
    rows: np.ndarray,
    partners: np.ndarray,
    ratings: np.ndarray,
    next_places: np.ndarray,
    heavy: int,
    dealt_partners: np.ndarray,
    dealt_ratings: np.ndarray,
) -> np.ndarray:
    places = np.empty(len(rows), np.int64)
    for entry in range(len(rows)):
        row = rows[entry]
        place = places[entry] = next_places[row]
        dealt_partners[place], dealt_ratings[place] = partners[entry], ratings[entry]
        next_places[row] += 1 if row < heavy else LANES
    return places
