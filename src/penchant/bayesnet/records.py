"""Weighted rows of discrete values, some of them missing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from penchant import compute
from penchant.dataset.frames import as_frame
from penchant.errors import InputError, UnknownNameError
from penchant.lake.files import read_table, write_table
from penchant.schemas.ids import as_ids

MISSING = -1
MOST_STATES = 10_000
CELLS_PER_RUN = 150_000
WEIGHT = "__weight"

States = Mapping[str, Sequence[str]]


@dataclass(frozen=True, eq=False)
class Records:
    states: dict[str, list[str]]
    codes: dict[str, np.ndarray]
    """For each variable, the int16 position of each record's state, or `MISSING`."""
    weights: np.ndarray

    @classmethod
    def of(cls, frame: Any, weights: Any = None, states: States | None = None) -> "Records":
        """From a polars or pandas frame, with weights as a column's name or a sequence.

        Without `states`, a column's states are its values in order. With them, other columns
        are passed over.
        """
        if isinstance(frame, Records):
            if weights is not None:
                raise InputError("Records have their own weights. Give these to `Records.of`.")
            return frame
        table = as_frame(frame)
        if isinstance(weights, str):
            if weights not in table.columns:
                raise UnknownNameError.among("column", weights, table.columns)
            table, weights = table.drop(weights), table[weights]
        weights = np.ones(table.height) if weights is None else np.array(weights, np.float64)
        if weights.shape != (table.height,) or not (np.isfinite(weights) & (weights >= 0)).all():
            raise InputError("Weights must be finite and not negative, with one for each row.")
        if states is None and set(table.dtypes) == {pl.String}:
            return cls(*_of_text(table), weights)
        states = _states_of(table) if states is None else states
        known = {name: list(states[name]) for name in table.columns if name in states}
        return cls(known, _encode(table, known), weights)

    def __len__(self) -> int:
        return len(self.weights)

    def column(self, name: str) -> np.ndarray:
        """The codes of a variable. One that the records don't hold is missing throughout."""
        return self.codes[name] if name in self.codes else np.full(len(self), MISSING, np.int16)

    def matrix(self, names: Sequence[str]) -> np.ndarray:
        return np.stack([self.column(name) for name in names], axis=1)

    @cached_property
    def rows(self) -> np.ndarray:
        """Records × variables, in the order of `positions`."""
        return self.matrix(list(self.codes))

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.codes)}

    def select(self, names: Iterable[str]) -> "Records":
        codes = {name: self.codes[name] for name in names if name in self.codes}
        return Records({name: self.states[name] for name in codes}, codes, self.weights)

    def take(self, rows: np.ndarray | slice) -> "Records":
        codes = {name: column[rows] for name, column in self.codes.items()}
        return Records(self.states, codes, self.weights[rows])

    def grouped(self) -> tuple["Records", np.ndarray]:
        """Each distinct record once with its total weight, and where each row went."""
        sizes = [len(self.states[name]) + 1 for name in self.codes]
        examples, group = _group((column + 1 for column in self.codes.values()), sizes, len(self))
        totals = np.bincount(group, self.weights, len(examples)).astype(np.float64)
        return replace(self.take(examples), weights=totals), group

    def distinct(self) -> "Records":
        return self.grouped()[0]

    def patterns(self) -> Iterator[tuple[set[str], np.ndarray]]:
        """Each set of variables that are observed together, and its rows; commonest first."""
        gaps = [gap for column in self.codes.values() if (gap := column == MISSING).any()]
        examples, group = _group(gaps, [2] * len(gaps), len(self))
        counts = np.bincount(group)
        rows = np.split(np.argsort(group, kind="stable"), counts.cumsum())
        for pattern in np.argsort(-counts, kind="stable"):
            example = examples[pattern]
            yield {name for name, each in self.codes.items() if each[example] >= 0}, rows[pattern]

    def describe(self, row: int) -> str:
        known = ((name, each[row]) for name, each in self.codes.items() if each[row] != MISSING)
        return ", ".join(f"{name}={self.states[name][code]}" for name, code in known)

    def to_frame(self) -> pl.DataFrame:
        return pl.DataFrame(
            pl.Series(name, self.states[name], pl.Enum(self.states[name])).gather(
                pl.Series(column).set(pl.Series(column == MISSING), None)
            )
            for name, column in self.codes.items()
        )

    def save(self, path: Path) -> None:
        write_table(self.to_frame().with_columns(pl.Series(WEIGHT, self.weights)), path)

    @classmethod
    def load(cls, path: Path) -> "Records":
        return cls.of(read_table(path), WEIGHT)


def _states_of(table: pl.DataFrame) -> dict[str, list[str]]:
    if nested := [name for name, dtype in table.schema.items() if dtype.is_nested()]:
        raise InputError(f"The column {nested[0]!r} holds several values in a cell.")
    distinct = table.select(pl.all().unique().implode())
    return {column.name: _in_order(column[0]) for column in distinct}


def _in_order(values: pl.Series) -> list[str]:
    if isinstance(values.dtype, pl.Enum):
        return values.dtype.categories.to_list()
    if values.dtype.is_numeric():
        return as_ids(values.sort()).drop_nulls().to_list()
    return sorted(each for each in values.cast(pl.String).to_list() if each is not None)


def _encode(table: pl.DataFrame, states: dict[str, list[str]]) -> dict[str, np.ndarray]:
    _refuse_too_many(states)
    kinds = {name: pl.Enum(own) for name, own in states.items()}
    columns = (table[name] for name in kinds)
    text = pl.DataFrame(
        [each if each.dtype == kinds[each.name] else as_ids(each) for each in columns]
    )
    coded = text.select(pl.col(name).cast(kind, strict=False) for name, kind in kinds.items())
    for given, found in zip(text, coded, strict=True):
        if found.null_count() > given.null_count():
            stranger = given.filter(found.is_null()).drop_nulls()[0]
            raise UnknownNameError.among(f"state of {given.name}", stranger, states[given.name])
    codes = coded.select(pl.all().to_physical().cast(pl.Int16).fill_null(MISSING))
    return {column.name: column.to_numpy(writable=True) for column in codes}


def _of_text(table: pl.DataFrame) -> tuple[dict[str, list[str]], dict[str, np.ndarray]]:
    """States and codes, without the cost of a polars query for each column."""
    runs = compute.in_runs(table.get_columns(), 1 + table.height * table.width // CELLS_PER_RUN)
    found = dict(zip(table.columns, chain(*compute.map(_coded_together, runs)), strict=True))
    states = {name: own for name, (own, _) in found.items()}
    _refuse_too_many(states)
    return states, {name: codes for name, (_, codes) in found.items()}


def _coded_together(columns: list[pl.Series]) -> list[tuple[list[str], np.ndarray]]:
    words = pl.Categories.random()
    cells = pl.concat(columns).cast(pl.Categorical(words))
    labels = words.to_series().to_list()
    numbered = cells.to_physical()
    numbered = numbered.fill_null(len(labels)) if numbered.has_nulls() else numbered
    coded: list[tuple[list[str], Any]] = []
    code_of = np.full(len(labels) + 1, MISSING, np.int16)
    for column in numbered.to_numpy().reshape(len(columns), -1):
        used = np.bincount(column)[: len(labels)].nonzero()[0].tolist()
        used.sort(key=labels.__getitem__)
        code_of[used] = np.arange(len(used))
        coded.append(([labels[each] for each in used], code_of.take(column)))
    return coded


def _refuse_too_many(states: States) -> None:
    for name, own in states.items():
        if len(own) > MOST_STATES:
            raise InputError(f"{name!r} has over {MOST_STATES:,} states. Bin or pool them.")


def _group(
    columns: Iterable[np.ndarray], sizes: Sequence[int], rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """A row of each distinct combination, in sorted order, and each row's combination."""
    key, span = np.zeros(rows, np.int64), 1
    for column, size in zip(columns, sizes, strict=True):
        if span * size >= 2**63:
            key, span = np.unique(key, return_inverse=True)[1], rows
        key *= size
        key += column
        span *= size
    if span <= 8 * rows:  # counting is quicker than sorting
        key = (np.cumsum(np.bincount(key) > 0) - 1)[key]
    else:
        key = np.unique(key, return_inverse=True)[1]
    examples = np.empty(key.max(initial=-1) + 1, np.int64)
    examples[key] = np.arange(rows)
    return examples, key
