"""Numbers as people write them."""

import polars as pl

from penchant.intake.readings import choose_reading
from penchant.schemas.quality import Reading
from penchant.schemas.sources import Source
from penchant.schemas.usual_names import MISSING, NO, YES

WORDS = {word.replace(" ", ""): float(word in YES) for word in YES + NO}
UNITS = r"^\p{Sc} ?| ?(\p{Sc}|usd|eur|gbp|stars?|pcs)$"


def has_decimal_point(source: Source, reading: Reading) -> bool:
    """Whether 1.200 is surely a little over one. In a European spreadsheet it is 1200."""
    if source.decimal:
        return source.decimal == "."
    return reading.separator == "," or reading.format in ("parquet", "json lines")


def is_missing(texts: pl.Series) -> pl.Series:
    return texts.str.to_lowercase().is_in(MISSING).fill_null(True)


def parse_numbers(texts: pl.Series, decimal: str | None, point_is_likely: bool) -> pl.Series:
    """Null where a text is no number."""
    tidy = (
        texts.str.normalize("NFKC")
        .str.to_lowercase()
        .str.replace("−", "-", literal=True)
        .str.replace(r"^\((.+)\)$|^(.+)-$", "-$1$2")  # accountants' negatives
        .str.replace_all(UNITS, "")
    )
    readings = {mark: _with_decimal(tidy, mark) for mark in decimal or ".,"}
    if point_is_likely and not decimal and not tidy.str.contains(",").any():
        return readings["."]
    return choose_reading(texts, readings, "decimal")


def parse_words(texts: pl.Series) -> pl.Series:
    """1 for yes or a thumb up, 0 for no or a thumb down."""
    words = texts.str.to_lowercase().str.replace_all(r"[\s\p{P}]", "")
    return words.replace_strict(WORDS, default=None, return_dtype=pl.Float64)


def _with_decimal(texts: pl.Series, mark: str) -> pl.Series:
    grouping = "[, ']" if mark == "." else "[. ']"
    form = (
        rf"^[-+]?([0-9]*|[1-9][0-9]{{0,2}}({grouping}[0-9]{{3}})+)([{mark}][0-9]*)?(e[-+]?[0-9]+)?$"
    )
    digits = texts.str.replace_all(grouping, "").str.replace(",", ".", literal=True)
    numbers = digits.cast(pl.Float64, strict=False)
    return numbers.set(~(texts.str.contains(form) & numbers.is_finite()), None)
