"""The inner loops of ranking, each over one block of users."""

import numpy as np

from penchant.compute import kernel
from penchant.dataset.ids import UNKNOWN
from penchant.models.neighbours import add_to, take_largest
from penchant.models.vectors import dot


@kernel
def dots(
    indptr: np.ndarray, items: np.ndarray, user_vectors: np.ndarray, item_vectors: np.ndarray
) -> np.ndarray:
    """Each pair's dot product."""
    products = np.empty(len(items), np.float32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            products[entry] = dot(user_vectors, row, item_vectors, items[entry])
    return products


@kernel
def most_voted(
    history_indptr: np.ndarray,
    history: np.ndarray,
    weights: np.ndarray,
    neighbours_indptr: np.ndarray,
    neighbours: np.ndarray,
    similarity: np.ndarray,
    eligible: np.ndarray,
    proposals: np.ndarray,
) -> None:
    """Fill each row of `proposals` with the eligible new items that its history votes for most."""
    totals, touched = np.zeros(len(eligible), np.float32), np.empty(len(eligible) + 1, np.int32)
    votes = np.empty(proposals.shape[1], np.float32)
    for row in range(len(proposals)):
        found = 0
        for entry in range(history_indptr[row], history_indptr[row + 1]):
            near = slice(neighbours_indptr[history[entry]], neighbours_indptr[history[entry] + 1])
            found = add_to(
                totals, touched, found, neighbours[near], similarity[near], float(weights[entry])
            )
        for item in history[history_indptr[row] : history_indptr[row + 1]]:
            totals[item] = 0
        for item in touched[:found]:
            totals[item] *= eligible[item]
        take_largest(totals, touched[:found], proposals[row], votes)


@kernel
def votes_for(
    indptr: np.ndarray,
    items: np.ndarray,
    history_indptr: np.ndarray,
    history: np.ndarray,
    weights: np.ndarray,
    neighbours_indptr: np.ndarray,
    neighbours: np.ndarray,
    similarity: np.ndarray,
) -> np.ndarray:
    """Each pair's weighted sum of similarities to the history."""
    votes = np.empty(len(items), np.float32)
    # Counting for every item, and clearing only those asked about, is quicker than testing each.
    totals = np.zeros(len(neighbours_indptr) - 1, np.float32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            totals[np.uint32(items[entry])] = 0
        for entry in range(history_indptr[row], history_indptr[row + 1]):
            past, weight = history[entry], weights[entry]
            start, stop = np.uint64(neighbours_indptr[past]), np.uint64(neighbours_indptr[past + 1])
            for link in range(start, stop):
                totals[np.uint32(neighbours[link])] += weight * similarity[link]
        for entry in range(indptr[row], indptr[row + 1]):
            votes[entry] = totals[np.uint32(items[entry])]
    return votes


@kernel
def strongest_voters(
    indptr: np.ndarray,
    items: np.ndarray,
    history_indptr: np.ndarray,
    history: np.ndarray,
    weights: np.ndarray,
    neighbours_indptr: np.ndarray,
    neighbours: np.ndarray,
    similarity: np.ndarray,
) -> np.ndarray:
    """For each pair, the past item that adds most to `votes_for`, or `UNKNOWN`."""
    voters, largest = np.empty(len(items), np.int32), np.zeros(len(items), np.float32)
    asked_at = np.zeros(len(neighbours_indptr) - 1, np.uint32)  # counted from 1
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            asked_at[items[entry]], voters[entry] = entry + 1, UNKNOWN
        for past in range(history_indptr[row], history_indptr[row + 1]):
            item = history[past]
            start, stop = np.uint64(neighbours_indptr[item]), np.uint64(neighbours_indptr[item + 1])
            for link in range(start, stop):
                asked = np.int64(asked_at[np.uint32(neighbours[link])]) - 1
                if asked >= indptr[row] and weights[past] * similarity[link] > largest[asked]:
                    largest[asked], voters[asked] = weights[past] * similarity[link], item
    return voters


@kernel
def strictly_before(
    order: np.ndarray, rows: np.ndarray, moments: np.ndarray, row_count: int
) -> np.ndarray:
    """For each pair, how many of its row come before it in `order`, and at another moment."""
    counts, seen = np.empty(len(order), np.int32), np.zeros(row_count, np.int32)
    latest = np.zeros(row_count, np.int64)
    for entry in order:
        row = rows[entry]
        is_tied = seen[row] and moments[latest[row]] == moments[entry]
        counts[entry] = counts[latest[row]] if is_tied else seen[row]
        seen[row], latest[row] = seen[row] + 1, entry
    return counts


@kernel
def merged(
    proposals: np.ndarray,
    history_indptr: np.ndarray,
    history: np.ndarray,
    best_sellers: np.ndarray,
    seller_count: int,
    item_count: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Each row's first best sellers that are new to it, then its other proposals, once each."""
    counts = np.zeros(len(proposals), np.int32)
    items = np.empty(len(proposals) * (proposals.shape[1] + seller_count), np.int32)
    seen_in_row, filled = np.zeros(item_count, np.int32), 0
    for row in range(len(proposals)):
        start = filled
        for item in history[history_indptr[row] : history_indptr[row + 1]]:
            seen_in_row[item] = row + 1
        for item in best_sellers:
            if filled - start == seller_count:
                break
            if seen_in_row[item] != row + 1:
                items[filled], seen_in_row[item] = item, row + 1
                filled += 1
        for item in proposals[row]:
            if item >= 0 and seen_in_row[item] != row + 1:
                items[filled], seen_in_row[item] = item, row + 1
                filled += 1
        counts[row] = filled - start
    return counts, items[:filled]
