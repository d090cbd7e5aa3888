"""The inner loops of ranking, each over one block of users."""

import numpy as np

from penchant.compute import kernel
from penchant.models.neighbours import add_to, take_largest


@kernel
def dots(
    indptr: np.ndarray, items: np.ndarray, user_vectors: np.ndarray, item_vectors: np.ndarray
) -> np.ndarray:
    """Each pair's dot product."""
    products = np.empty(len(items), np.float32)
    for row in range(len(indptr) - 1):
        user = user_vectors[row]
        for entry in range(indptr[row], indptr[row + 1]):
            item, total = item_vectors[items[entry]], np.float32(0)
            for factor in range(len(user)):
                total += user[factor] * item[factor]
            products[entry] = total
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
) -> tuple[np.ndarray, np.ndarray]:
    """Each pair's weighted sum of similarities to the history, and the past item adding most."""
    votes, voters = np.empty(len(items), np.float32), np.empty(len(items), np.int32)
    # Slot 0 takes the votes for every item that was not asked about, which saves a test.
    slots = np.zeros(len(neighbours_indptr) - 1, np.uint32)
    totals, largest = np.zeros(len(items) + 1, np.float32), np.zeros(len(items) + 1, np.float32)
    strongest = np.zeros(len(items) + 1, np.int32)
    for row in range(len(indptr) - 1):
        for entry in range(indptr[row], indptr[row + 1]):
            slots[items[entry]], strongest[entry + 1] = entry + 1, -1
        for entry in range(history_indptr[row], history_indptr[row + 1]):
            past, weight = history[entry], weights[entry]
            for link in range(neighbours_indptr[past], neighbours_indptr[past + 1]):
                slot = slots[np.uint32(neighbours[np.uint64(link)])]
                if slot:
                    vote = weight * similarity[np.uint64(link)]
                    totals[slot] += vote
                    if vote > largest[slot]:
                        largest[slot], strongest[slot] = vote, past
        for entry in range(indptr[row], indptr[row + 1]):
            slots[items[entry]] = 0
            votes[entry], voters[entry] = totals[entry + 1], strongest[entry + 1]
    return votes, voters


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
