"""The checked arguments of a question, and the answers that are not tables."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral
from typing import Self, TypedDict

from penchant.errors import InputError
from penchant.schemas.columns import CATEGORY, ITEM_ID
from penchant.schemas.ids import Ids, asked_ids


class ListRules(TypedDict, total=False):
    """What one question adds to the version's own rules."""

    category: str | Iterable[str] | None
    block: Ids
    only: Ids
    most_per_category: int | None


@dataclass(frozen=True)
class Narrowing:
    categories: tuple[str, ...] = ()
    block: tuple[str, ...] = ()
    only: tuple[str, ...] | None = None
    most_per_category: int | None = None

    @classmethod
    def of(
        cls,
        category: str | Iterable[str] | None = None,
        block: Ids = None,
        only: Ids = None,
        most_per_category: int | None = None,
    ) -> Self:
        cap = None if most_per_category is None else counted(most_per_category, "most_per_category")
        allowed = None if only is None else texts(only, ITEM_ID)
        return cls(texts(category, CATEGORY), texts(block, ITEM_ID), allowed, cap)

    def __bool__(self) -> bool:
        return self != Narrowing()


class Choice(TypedDict, total=False):
    """Which items an audience is for: those that pass every test given."""

    category: str | Iterable[str] | None
    item: Ids
    where: Mapping[str, object] | None
    title_matches: str | None


class Probabilities(dict[str, float]):
    """{state: probability}, with the largest Monte Carlo standard `error` among the states."""

    def __init__(self, states: dict[str, float], error: float, r_hat: float, method: str) -> None:
        super().__init__(states)
        self.error, self.r_hat, self.method = error, r_hat, method


def counted(value: object, name: str) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise InputError(f"{name} must be a whole number from 1, not {value!r}.")
    return int(value)


def texts(given: object, column: str) -> tuple[str, ...]:
    """No value, one or several."""
    return () if given is None else tuple(asked_ids(given, column))
