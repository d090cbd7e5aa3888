"""Where EM begins."""

import numpy as np

from penchant import compute
from penchant.models.aspects_em import FLOOR, Counts


def random_start(shape: tuple[int, int], levels: int, aspects: int, seed: int) -> Counts:
    random = compute.random_stream(seed, "aspects")
    return Counts(
        *(random.random((count, aspects), np.float32) + FLOOR for count in (*shape, levels))
    )
