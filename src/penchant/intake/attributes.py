"""Making attributes of a table's further columns, and saying why some are left out."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from penchant.intake.cells import LIST_MARK
from penchant.intake.dates import parse_times
from penchant.intake.errors import shown
from penchant.intake.headers import snake_case
from penchant.intake.numbers import is_missing, parse_numbers, parse_words
from penchant.intake.readings import UndecidedError
from penchant.schemas.limits import MOST_ATTRIBUTE_VALUES
from penchant.schemas.sources import Source
from penchant.schemas.usual_names import CODE, DATED, PERSONAL

# The share of a column's cells that must be numbers, or dates, for the column to be.
NEARLY_ALL = 0.9
LONGEST_LABEL = 60
FEW_VALUES = 20
LEAST_FLAGS = 3

Prepared = tuple[pl.Series, str]
"""An attribute, and a few words on what it is."""


LOOKS_PERSONAL = "it looks like a name, an address or a contact, so it is not stored"


def is_personal(name: str, source: Source) -> bool:
    return bool(re.search(PERSONAL, name)) and name not in map(snake_case, source.attributes or [])


class LeftOutError(Exception):
    """Why a column makes no attribute."""


@dataclass(frozen=True)
class Preparer:
    """Types one cell for each user or item: as text, a list of text, or a number."""

    source: Source
    setting: str
    """The name of the source's settings, for messages."""
    point_is_likely: bool
    chosen: set[str] = field(default_factory=set)
    """Columns that the settings name, which are used whatever they look like."""

    def prepare(self, cells: pl.Series) -> Prepared:
        name, is_chosen = cells.name, cells.name in self.chosen
        if is_personal(name, self.source):
            raise LeftOutError(LOOKS_PERSONAL)
        if is_missing(cells).all():
            raise LeftOutError("it is empty")
        is_code = name in map(snake_case, self.source.codes) or re.search(CODE, name)
        kinds = [] if is_code else [self._as_flags, self._as_years, self._as_numbers]
        values, note = next(filter(None, (kind(cells) for kind in kinds)), None) or self._as_labels(
            cells
        )
        each = values.explode().drop_nulls() if values.dtype == pl.List else values.drop_nulls()
        if each.n_unique() < 2:
            raise LeftOutError("it has only one value")
        if not is_chosen:
            _refuse_unhelpful(each)
        if each.dtype == pl.String and each.n_unique() > MOST_ATTRIBUTE_VALUES:
            raise LeftOutError(
                f"it is over the limit of {MOST_ATTRIBUTE_VALUES:,} different values"
            )
        return values, note

    def _as_flags(self, cells: pl.Series) -> Prepared | None:
        if (flags := as_flags(cells)) is None:
            return None
        return flags.replace_strict({True: "yes", False: "no"}), "yes or no"

    def _as_years(self, cells: pl.Series) -> Prepared | None:
        """The order of day and month does not change the year."""

        def years(texts: pl.Series) -> pl.Series:
            if not re.search(DATED, cells.name):  # then a bare number is not a date
                texts = texts.set(~texts.str.contains(r"^\S+[-./ ]\S+[-./ ]\d\d"), None)
            times = parse_times(texts.fill_null(""), "UTC", "day-first")
            times = times.fill_null(parse_times(texts.fill_null(""), "UTC", "month-first"))
            return texts.str.extract(r"^(\d{4})$").cast(pl.Int32).fill_null(times.dt.year())

        values = _parsed(cells, years)
        return None if values is None else (values.alias(f"{cells.name}_year"), "a date's year")

    def _as_numbers(self, cells: pl.Series) -> Prepared | None:
        if cells.str.contains(r"^0\d+$").any():
            return None
        try:
            values = _parsed(
                cells, lambda texts: parse_numbers(texts, self.source.decimal, self.point_is_likely)
            )
        except UndecidedError as doubt:
            problem = f"{shown(doubt.text)} can be read in two ways; set {self.setting}.decimal"
            raise LeftOutError(problem) from None
        if values is None:
            return None
        unread = (~is_missing(cells)).sum() - values.count()
        return values, "a number" + (f"; other cells ({unread:,}) count as empty" if unread else "")

    def _as_labels(self, cells: pl.Series) -> Prepared:
        lists = as_lists(cells, self.source.list_separator)
        if (lists.list.len() > 1).any():
            return lists, f"several of {lists.explode().drop_nulls().n_unique():,} values"
        labels = lists.list.first().str.replace(r"^(\d+)\.0$", "$1")
        return labels, f"one of {labels.drop_nulls().n_unique():,} values"


def as_lists(cells: pl.Series, separator: str) -> pl.Series:
    """The sorted, distinct values of cells like `a|b` or `["a", "b"]`; null where there is none."""
    distinct = cells.alias("cell").value_counts().drop_nulls()
    cell = pl.col("cell").str.normalize("NFC")
    quoted = cell.str.extract_all(r""""[^"]*"|'[^']*'""").list.eval(
        pl.element().str.slice(1).str.head(-1)
    )
    values = (
        pl.when(cell.str.contains(LIST_MARK, literal=True))
        .then(cell.str.split(LIST_MARK))
        .when(cell.str.contains(r"""^\[\s*(["'].*["'])?\s*\]$"""))
        .then(quoted)
        .otherwise(cell.str.split(separator))
    )
    trimmed = pl.element().str.strip_chars()
    parsed = distinct.select("count", label=values.list.eval(trimmed.filter(trimmed != "")))
    lists = _spelt_alike(parsed).list.unique().list.sort()
    lists = pl.select(pl.when(lists.list.len() > 0).then(lists)).to_series()
    return lists.gather(cells.cast(pl.Enum(distinct["cell"])).to_physical()).alias(cells.name)


def _spelt_alike(parsed: pl.DataFrame) -> pl.Series:
    """Labels that differ only in case, width or spacing take their commonest spelling."""
    lists, label = parsed["label"], pl.col("label")
    counts = parsed.explode("label").drop_nulls().group_by("label").sum()
    plain = label.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    usual = label.sort_by(
        -pl.col("count").cast(int), label == label.str.to_uppercase(), label
    ).first()
    odd = counts.with_columns(usual=usual.over(plain.str.strip_suffix("."))).filter(
        label != pl.col("usual")
    )
    return (
        lists.list.eval(pl.element().replace(odd["label"], odd["usual"])) if odd.height else lists
    )


def as_flags(cells: pl.Series) -> pl.Series | None:
    """The column as booleans, if it holds nothing but 0 and 1, or yes and no."""
    numbers = cells.cast(pl.Float64, strict=False).fill_nan(None).fill_null(parse_words(cells))
    is_flag = numbers.is_in([0.0, 1.0]).fill_null(False)
    if not is_flag.any() or not (is_flag | is_missing(cells)).all():
        return None
    return numbers == 1


def categories_from_flags(
    cells: pl.DataFrame, headers: dict[str, str]
) -> tuple[pl.Series, list[str]] | None:
    """One-hot columns as lists of their headers, and which columns those were."""
    flags = {each.name: flag for each in cells if (flag := as_flags(each)) is not None}
    if len(flags) < LEAST_FLAGS:
        return None
    # genre_action and genre_drama are action and drama.
    prefixes = {re.sub(r"(?<=[_:.]).*", "", headers[name]) for name in flags}
    prefix = prefixes.pop() if len(prefixes) == 1 else ""
    labels = [
        pl.when(flag).then(pl.lit(headers[name].removeprefix(prefix) + LIST_MARK))
        for name, flag in flags.items()
    ]
    return pl.select(pl.concat_str(labels, ignore_nulls=True)).to_series(), list(flags)


def _parsed(cells: pl.Series, parse: Callable[[pl.Series], pl.Series]) -> pl.Series | None:
    """The cells as numbers, if nearly all of them can be parsed."""
    given = cells.filter(~is_missing(cells))
    texts = given.unique().sort()
    values = cells.replace_strict(texts, parse(texts), default=None, return_dtype=pl.Float64)
    unread = len(given) - values.count()
    return (
        values if unread <= (1 - NEARLY_ALL) * len(given) or unread == 1 < values.count() else None
    )


def _refuse_unhelpful(values: pl.Series) -> None:
    distinct = values.n_unique()
    if values.dtype == pl.Float64:
        low, high = values.to_numpy().min(), values.to_numpy().max()
        if FEW_VALUES < distinct == len(values) == high - low + 1:
            raise LeftOutError("it numbers the rows")
    elif values.str.len_chars().to_numpy().mean() > LONGEST_LABEL:
        raise LeftOutError("it is free text")
    elif distinct == len(values) or distinct > max(FEW_VALUES, len(values) / 2):
        raise LeftOutError("it is like an id or free text: most of its values occur once")
