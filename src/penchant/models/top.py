"""Each user's best items by dot product, exactly, without scoring the whole catalogue.

Items are visited in panels, longest vectors first. No score exceeds the product of the two
lengths, so a user is finished once that bound falls to the worst score on their list. A panel is
multiplied in 16 bits, and only the items that could then reach the list are scored in full.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse
from llvmlite.binding import get_host_cpu_features
from numba.cpython.unsafe.numbers import trailing_zeros

from penchant import compute
from penchant.compute import kernel
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.models.rounded import UNIT, add_products, as_floats, most_error, rounded
from penchant.models.vectors import (
    LANES,
    Width,
    dot,
    full,
    lanes_above,
    load,
    store,
    width_of,
)

# Four users' scores for a panel must fit in the vector registers.
PANEL = 64 if get_host_cpu_features().get("avx512f") else 16
# A shard's factors must stay in the cache while the panels pass.
MOST_USERS_PER_SHARD, FACTORS_PER_SHARD = 512, 1 << 16
PANELS_AT_ONCE = 16
# Covers the rounding of float32 scores and lengths.
BOUND_SLACK = 1.001
# The squares of a shorter vector underflow, so its length is not known.
SHORTEST = np.float32(1e-18)
# A list entry is one integer, greater where better: the score's bits, then the item's place.
LAST_PLACE = (1 << 32) - 1
VACANT = np.iinfo(np.int64).min


def top_items(
    user_factors: np.ndarray,
    item_factors: np.ndarray,
    n: int,
    exclude: scipy.sparse.csr_array | None = None,
    allowed: np.ndarray | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Items and their scores, users × n, best first; `UNKNOWN` and −inf where too few are eligible.

    `exclude` has an entry for each pair to leave out, and `allowed` is a mask over items.
    A tie goes to the item with the longer vector, then to the earlier one.
    """
    return TopItems(item_factors, allowed).best(user_factors, n, exclude)


class TopItems:
    """The allowed items, packed once for any number of searches."""

    def __init__(self, item_factors: np.ndarray, allowed: np.ndarray | None = None) -> None:
        factors = np.require(item_factors, np.float32, ["C", "W"])
        if allowed is not None and len(allowed) != len(factors):
            raise InputError(f"The mask has {len(allowed)} entries for {len(factors)} items.")
        lengths, rank = _lengths(factors), factors.shape[1]
        items = np.arange(len(factors)) if allowed is None else np.flatnonzero(allowed)
        # Packed, because sorting plain integers is several times faster than a stable argsort.
        keys = np.sort(-lengths[items].view(np.int32).astype(np.int64) << 32 | items)
        items = keys.astype(np.int32)
        self.places = np.full(len(factors), UNKNOWN, np.int32)
        self.places[items] = np.arange(len(items))
        longest = lengths[items[::PANEL]] * BOUND_SLACK
        pairs = compute.aligned((len(longest), (rank + 1) // 2, PANEL), np.empty)
        self.panels = _Panels(items, factors, longest, pairs)
        compute.map(_fill, compute.spans(len(longest), PANELS_AT_ONCE), self.panels)

    def best(
        self, user_factors: np.ndarray, n: int, exclude: scipy.sparse.csr_array | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """As `top_items`."""
        (count, rank), item_rank = user_factors.shape, self.panels.factors.shape[1]
        shape = count, len(self.places)
        exclude = scipy.sparse.csr_array(shape if exclude is None else exclude)
        if n < 1:
            raise InputError(f"A list needs at least one item, not {n}.")
        if rank != item_rank:
            raise InputError(f"The users have {rank} factors, but the items {item_rank}.")
        if exclude.shape != shape:
            raise InputError(f"The exclusions are {exclude.shape}, for {shape} users and items.")
        size = min(MOST_USERS_PER_SHARD, FACTORS_PER_SHARD // max(rank, 1) or 1)
        shards = [
            (user_factors[span], *_excluded_in(exclude, span))
            for span in compute.spans(count, size) or [slice(0, 0)]
        ]
        items, scores = zip(*compute.map(_lists, shards, self, n), strict=True)
        return np.concatenate(items), np.concatenate(scores)


class _Panels(NamedTuple):
    items: np.ndarray
    """The item in each place."""
    factors: np.ndarray
    """By item."""
    longest: np.ndarray
    pairs: np.ndarray
    """Panels × pairs of rounded factors × lanes."""


class _Users(NamedTuple):
    factors: np.ndarray
    lengths: np.ndarray
    pairs: np.ndarray


def _fill(span: slice, panels: _Panels) -> None:
    """Spare lanes repeat the last item."""
    items = panels.items.take(np.arange(span.start * PANEL, span.stop * PANEL), mode="clip")
    pairs = rounded(panels.factors[items], panels.longest[span].repeat(PANEL))
    by_panel = pairs.reshape(len(items) // PANEL, PANEL, pairs.shape[1])
    panels.pairs[span].view(np.int32)[:] = by_panel.swapaxes(1, 2)


def _excluded_in(exclude: scipy.sparse.csr_array, span: slice) -> tuple[np.ndarray, np.ndarray]:
    indptr = exclude.indptr[span.start : span.stop + 1].astype(np.int64)
    return indptr - indptr[0], exclude.indices[indptr[0] : indptr[-1]]


def _lengths(factors: np.ndarray) -> np.ndarray:
    lengths = np.sqrt(np.einsum("ij,ij->i", factors, factors), dtype=np.float32)
    if not np.isfinite(lengths).all():
        raise InputError("The factors hold NaN or an infinite value.")
    return np.where(lengths > 0, np.maximum(lengths, SHORTEST), 0)


def _lists(
    shard: tuple[np.ndarray, np.ndarray, np.ndarray], catalogue: TopItems, n: int
) -> tuple[np.ndarray, np.ndarray]:
    given, indptr, excluded = shard
    factors, panels = np.require(given, np.float32, ["C", "W"]), catalogue.panels
    lengths = _lengths(factors)
    users = _Users(factors, lengths, rounded(factors, lengths))
    owners = np.repeat(np.arange(len(factors)), np.diff(indptr))
    # The spare entry at the end is better than any other, and saves the heap a test.
    heaps = np.full((len(factors), n + 1), VACANT)
    heaps[:, n] = ~VACANT
    error, width = most_error(factors.shape[1]), width_of(panels.pairs)
    _search(heaps, users, panels, owners, catalogue.places[excluded], error, width)
    entries = np.sort(heaps[:, :n], axis=1)[:, ::-1]
    filled = entries != VACANT
    items = np.full(entries.shape, UNKNOWN, np.int32)
    items[filled] = panels.items[~entries[filled] & LAST_PLACE]
    bits = (entries >> 32).astype(np.int32)
    scores = (bits ^ (bits >> 31 & 0x7FFFFFFF)).view(np.float32)
    return items, np.where(filled, scores, -np.inf)


@kernel
def _search(
    heaps: np.ndarray,
    users: _Users,
    panels: _Panels,
    owners: np.ndarray,
    excluded: np.ndarray,
    error: np.float32,
    width: Width,
) -> None:
    """Fill each user's heap, leaving out the place `excluded[k]` for the user `owners[k]`."""
    (count, pairs), size = users.pairs.shape, len(width) * LANES
    first, following = _chain_by_panel(excluded, len(panels.longest), size)
    active, blocked = np.empty(count, np.int64), np.empty(count, np.int64)
    bars, tile = np.empty(count, np.float32), np.empty((4, size), np.float32)
    for user in range(count):
        active[user], blocked[user], bars[user] = user, 0, -np.inf
    for panel, longest in enumerate(panels.longest):
        used = len(panels.items) - panel * size
        searching, count, spare = count, 0, -1 << used if used < size else 0
        for slot in range(searching):
            user = active[slot]
            active[count], blocked[user] = user, spare
            count += users.lengths[user] * longest > bars[user]
        if count == 0:
            return
        entry = first[panel]
        while entry >= 0:
            blocked[owners[entry]] |= 1 << excluded[entry] % size
            entry = following[entry]
        for slot in range(0, count, 4):
            a, b = active[slot], active[slot + (slot + 1 < count)]
            c, d = active[slot + 2 * (slot + 2 < count)], active[slot + 3 * (slot + 3 < count)]
            for_a = for_b = for_c = for_d = full(0, width)
            for pair in range(pairs):
                column = load(panels.pairs, panel * pairs + pair, width)
                for_a = add_products(for_a, column, users.pairs[np.uint64(a), np.uint64(pair)])
                for_b = add_products(for_b, column, users.pairs[np.uint64(b), np.uint64(pair)])
                for_c = add_products(for_c, column, users.pairs[np.uint64(c), np.uint64(pair)])
                for_d = add_products(for_d, column, users.pairs[np.uint64(d), np.uint64(pair)])
            store(tile, 0, for_a)
            store(tile, 1, for_b)
            store(tile, 2, for_c)
            store(tile, 3, for_d)
            for row in range(4 if slot + 4 <= count else count - slot):
                user = active[slot + row]
                unit = users.lengths[user] * longest * np.float32(UNIT**-2.0)
                at_most = (as_floats(load(tile, row, width)) + error) * unit
                lanes = lanes_above(at_most, bars[user]) & ~blocked[user]
                while lanes:
                    place = panel * size + trailing_zeros(lanes)
                    score = dot(users.factors, user, panels.factors, panels.items[place])
                    if score > bars[user]:
                        bars[user] = _admit(heaps, user, score, place)
                    lanes &= (lanes - 1) & lanes_above(at_most, bars[user])


@kernel
def _chain_by_panel(places: np.ndarray, panels: int, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Linked lists of the entries in each panel: its first, and what follows each; −1 ends one."""
    first, following = np.empty(panels, np.int64), np.empty(len(places), np.int64)
    for panel in range(panels):
        first[panel] = -1
    for entry in range(len(places)):
        if places[entry] != UNKNOWN:
            panel = places[entry] // size
            following[entry], first[panel] = first[panel], entry
    return first, following


@kernel
def _admit(heaps: np.ndarray, user: int, score: np.float32, place: int) -> np.float32:
    """Put an item in place of the user's worst, and return the score to beat from now on."""
    bits = np.float32(score).view(np.int32)
    entry = (bits ^ (bits >> 31 & 0x7FFFFFFF)) << 32 | (LAST_PLACE - place)
    hole, child = 0, 1
    while child < heaps.shape[1] - 1:
        child += heaps[user, child + 1] < heaps[user, child]
        if heaps[user, child] > entry:
            break
        heaps[user, hole] = heaps[user, child]
        hole, child = child, 2 * child + 1
    heaps[user, hole] = entry
    if heaps[user, 0] == VACANT:
        return np.float32(-np.inf)
    worst = heaps[user, 0] >> 32
    return np.int32(worst ^ (worst >> 31 & 0x7FFFFFFF)).view(np.float32)
