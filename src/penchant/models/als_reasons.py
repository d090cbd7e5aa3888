"""Which past purchase adds most to a score, for millions of list rows at once."""

import numpy as np
import scipy.sparse

from penchant import compute
from penchant.compute import kernel
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.models.als_solver import Objective
from penchant.models.arguments import positions
from penchant.models.vectors import Width, load, padded, total, width_of

PAIRS_PER_SHARD = 1 << 14


class Reasons:
    """Purchase j adds c_j y_iᵀ A⁻¹ y_j to item i's score; here A is cut down to its diagonal."""

    def __init__(self, item_factors: np.ndarray, objective: Objective) -> None:
        self.factors, self.objective = padded(item_factors), objective
        self.spectrum = np.einsum("ij,ij->j", self.factors, self.factors)[None]

    def strongest(
        self, purchases: scipy.sparse.csr_array, users: np.ndarray, items: np.ndarray
    ) -> np.ndarray:
        if purchases.shape[1] != len(self.factors) or len(users) != len(items):
            raise InputError("Give purchases of the model's items, and as many users as items.")
        users = positions(users, purchases.shape[0], lowest=UNKNOWN)
        items = positions(items, len(self.factors), lowest=UNKNOWN)
        blocks = compute.map(
            _strongest_in,
            [(users[span], items[span]) for span in compute.spans(len(users), PAIRS_PER_SHARD)],
            purchases.indptr.astype(np.int64),
            purchases.indices.astype(np.int32, copy=False),
            self.objective.weights(purchases.data),
            self.objective.penalties(np.diff(purchases.indptr), len(self.factors)),
            self.factors,
            self.spectrum,
            width_of(self.factors),
        )
        return np.concatenate([np.empty(0, np.int32), *blocks])


@kernel
def _strongest_in(
    pairs: tuple[np.ndarray, np.ndarray],
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    penalties: np.ndarray,
    factors: np.ndarray,
    spectrum: np.ndarray,
    width: Width,
) -> np.ndarray:
    users, items = pairs
    strongest = np.empty(len(users), np.int32)
    prepared, diagonal = UNKNOWN, load(spectrum, 0, width)
    for pair in range(len(users)):
        user, strongest[pair] = users[pair], UNKNOWN
        if user == UNKNOWN or items[pair] == UNKNOWN:
            continue
        if user != prepared:
            prepared, diagonal = user, load(spectrum, 0, width) + penalties[user]
            for entry in range(indptr[user], indptr[user + 1]):
                y = load(factors, indices[entry], width)
                diagonal += weights[entry] * y * y
        target, most = load(factors, items[pair], width) / diagonal, 0.0
        for entry in range(indptr[user], indptr[user + 1]):
            added = (1 + weights[entry]) * total(target * load(factors, indices[entry], width))
            if added > most:
                strongest[pair], most = indices[entry], added
    return strongest
