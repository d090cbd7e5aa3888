"""Checks of what Python callers hand to a model."""

from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from penchant.dataset import IdMap
from penchant.dataset.ids import UNKNOWN
from penchant.errors import InputError
from penchant.schemas.section import Section

Settings = TypeVar("Settings", bound=Section)


def checked(section: type[Settings], seed: int, **values: object) -> Settings:
    """A constructor's keywords as their section of the settings."""
    if seed < 0:
        raise InputError(f"seed is {seed}, but cannot be negative.")
    if unset := [name for name, value in values.items() if value is None]:
        raise InputError(f"{unset[0]} is None; leave it out to get the default.")
    if texts := [name for name, value in values.items() if isinstance(value, str)]:
        raise InputError(f"{texts[0]} is the text {values[texts[0]]!r}; give it without quotes.")
    try:
        return section(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(
            f"{problem['loc'][0]} is {problem['input']!r}. {problem['msg']}."
        ) from None


def positions(values: ArrayLike, count: int, lowest: int = 0) -> np.ndarray:
    """Positions among `count` users or items. Kernels don't check bounds, so this does."""
    found = np.asarray(values)
    if found.size and (
        found.dtype.kind not in "iu" or found.min() < lowest or found.max() >= count
    ):
        raise InputError(f"Expected positions from 0 to {count - 1}; `find` gives those of ids.")
    return found.astype(np.int32)


def history(
    items: ArrayLike, values: ArrayLike | None, known: IdMap, default: float
) -> tuple[np.ndarray, np.ndarray]:
    """One user's items, which may be `UNKNOWN`, with a count or rating for each."""
    bought = positions(items, len(known), lowest=UNKNOWN)
    numbers = np.full(len(bought), default, float) if values is None else np.asarray(values, float)
    if numbers.shape != bought.shape:
        raise InputError(f"There are {len(bought)} items, but {numbers.size} values for them.")
    return bought, numbers
