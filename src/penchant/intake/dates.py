"""Dates and times as people and programs write them, as UTC."""

from datetime import timedelta

import polars as pl

from penchant.intake.readings import choose_reading
from penchant.schemas.columns import UTC_TIME
from penchant.schemas.sources import DateOrder, EventSource

ISO_FORMATS = {
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$": "%Y-%m-%d %H:%M:%S",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d$": "%Y-%m-%dT%H:%M:%S",
    r"^\d{4}-\d\d-\d\d$": "%Y-%m-%d",
    r"^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\.\d+$": "%Y-%m-%d %H:%M:%S%.f",
    r"^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d+$": "%Y-%m-%dT%H:%M:%S%.f",
    r"^\d{4}-\d\d-\d\dT[\d:.]{8,}(Z|[+-][\d:]+)$": "%Y-%m-%dT%H:%M:%S%.f%#z",
    r"^\d{4}-\d\d-\d\d [\d:.]{8,}(Z|[+-][\d:]+)$": "%Y-%m-%d %H:%M:%S%.f%#z",
}
# Epoch counts of these sizes can be in only one unit; the value is microseconds to the unit.
EPOCH_UNITS = {(1e8, 1e10): 1e6, (1e11, 1e13): 1e3, (1e14, 1e16): 1.0, (1e17, 1e19): 1e-3}
SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
SPREADSHEET_EPOCH = 25_569

WRITTEN = (
    r"(?i)^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?(?<date>.+?)"
    r"(?:(?:,? +|T)(?<hour>\d\d?):(?<minute>[0-5]\d)(?::(?<second>[0-5]\d(?:[.,]\d+)?))?"
    r" ?(?<half>[ap]m)?)? ?(?<utc>z|utc|gmt)?$"
)
OFFSET = r"^(?<rest>.*:\d\d.*?) ?(?<sign>[+-])(?<hours>[01]\d):?(?<minutes>[0-5]\d)?$"
CLEAR_DATES = {
    r"^\d{4} \d\d? \d\d?$": "%Y %m %d",
    r"^\d\d? [a-zA-Z]+ \d{4}$": "%d %B %Y",
    r"^\d\d? [a-zA-Z]+ \d\d$": "%d %B %y",
    r"^[a-zA-Z]+ \d\d? \d{4}$": "%B %d %Y",
}
LONG, SHORT = r"^\d\d? \d\d? \d{4}$", r"^\d\d? \d\d? \d\d$"
ORDERS: dict[DateOrder, dict[str, str]] = {
    "day-first": {LONG: "%d %m %Y", SHORT: "%d %m %y"},
    "month-first": {LONG: "%m %d %Y", SHORT: "%m %d %y"},
    "year-first": {SHORT: "%y %m %d"},
}


def plain_times(column: pl.Series, source: EventSource) -> pl.Series:
    """The quick way, for values that have one reading. Others are null."""
    if column.dtype in (pl.Datetime, pl.Date):
        return _as_utc(column, source.timezone)
    if source.date_format:
        text = column.cast(pl.String)
        times = text.str.to_datetime(source.date_format, time_unit="us", strict=False)
        return _as_utc(times, source.timezone)
    if column.dtype == pl.String:
        top = column.drop_nulls().head(10)
        for look, form in ISO_FORMATS.items():
            if top.str.contains(look).any():
                times = column.str.to_datetime(form, time_unit="us", strict=False, cache=False)
                # "24-01-15" fits the format too, as the year 24.
                return _as_utc(
                    times.set(column.str.find("-", literal=True) != 4, None), source.timezone
                )
    return _epochs(column.cast(pl.Float64, strict=False))


def parse_times(texts: pl.Series, zone: str, order: DateOrder | None) -> pl.Series:
    """Null where a text is no time."""
    numbers = texts.cast(pl.Float64, strict=False)
    return _numeric_times(numbers, zone).fill_null(_written_times(texts, zone, order))


def _as_utc(times: pl.Series, zone: str) -> pl.Series:
    if getattr(times.dtype, "time_zone", None) or zone == "UTC":
        return times.cast(UTC_TIME)
    local, hour = times.cast(pl.Datetime("us")), timedelta(hours=1)
    placed, after_the_gap = (
        each.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
        for each in (local, local + hour)
    )
    return placed.fill_null(after_the_gap).cast(UTC_TIME)


def _epochs(numbers: pl.Series) -> pl.Series:
    count = pl.col(numbers.name)
    scaled = (
        pl.when(count.is_between(*size)).then(count * unit) for size, unit in EPOCH_UNITS.items()
    )
    return numbers.to_frame().select(_from_microseconds(pl.coalesce(scaled))).to_series()


def _from_microseconds(count: pl.Expr) -> pl.Expr:
    return count.round().cast(pl.Int64, strict=False).cast(UTC_TIME)


def _numeric_times(numbers: pl.Series, zone: str) -> pl.Series:
    """Epoch counts, 20240131, 20240131093000, or a spreadsheet's count of days."""
    number = pl.col(numbers.name)
    digits = number.cast(pl.Int64, strict=False).cast(pl.String)
    is_compact = number.is_between(19e6, 21e6) | number.is_between(19e12, 21e12)
    is_day_count = number.is_between(*SPREADSHEET_DAYS)
    counts_days = is_day_count.mean() > 0.9
    compact = digits.str.pad_end(14, "0").str.to_datetime("%Y%m%d%H%M%S", strict=False)
    from_days = _from_microseconds(((number - SPREADSHEET_EPOCH) * 86_400).round() * 1e6)
    holds_dates = counts_days | (is_compact.mean() > 0.9)
    local, seconds = numbers.to_frame().select(
        local=pl.when(holds_dates & is_compact)
        .then(compact)
        .when(counts_days & is_day_count)
        .then(from_days.dt.replace_time_zone(None)),
        seconds=pl.when(~holds_dates & (number.abs() < 1e10)).then(
            _from_microseconds(number * 1e6)
        ),
    )
    return _epochs(numbers).fill_null(_as_utc(local, zone)).fill_null(seconds)


def _written_times(texts: pl.Series, zone: str, order: DateOrder | None) -> pl.Series:
    text = texts.str.normalize("NFKC")
    offset = text.str.extract_groups(OFFSET).struct.unnest()
    parts = offset["rest"].fill_null(text).str.extract_groups(WRITTEN).struct.unnest()
    hour, half = pl.col("hour").cast(pl.Int64, strict=False), pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null())
        .then(hour)
        .when(hour <= 12)
        .then(hour % 12 + 12 * (half == "pm"))
        .otherwise(hour)
    )
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)
    minutes = (60 * hour + pl.col("minute").cast(pl.Int64, strict=False)).fill_null(0)
    ahead = 60 * pl.col("hours").cast(pl.Int64) + pl.col("minutes").cast(pl.Int64).fill_null(0)
    ahead = pl.when(pl.col("sign") == "-").then(-ahead).otherwise(ahead)
    ahead = ahead.fill_null(pl.when(pl.col("utc").is_not_null()).then(0))
    clock = pl.duration(minutes=minutes, microseconds=(second * 1e6).round().cast(pl.Int64))
    local = pl.when(minutes < 24 * 60).then(pl.col("day").cast(pl.Datetime("us")) + clock)
    times = (
        parts.hstack(offset)
        .with_columns(day=_days(texts, parts["date"], order))
        .select(local=pl.when(ahead.is_null()).then(local), utc=local - pl.duration(minutes=ahead))
    )
    return times["utc"].cast(UTC_TIME).fill_null(_as_utc(times["local"], zone))


def _days(texts: pl.Series, dates: pl.Series, order: DateOrder | None) -> pl.Series:
    distinct = pl.DataFrame({"text": texts, "date": dates}).unique("date", maintain_order=True)
    words = (
        distinct["date"]
        .str.replace_all(r"(?:(\d)(?:st|nd|rd|th))?[-./, 年月日]+", "$1 ")
        .str.strip_chars()
    )
    readings: dict[str, pl.Series] = {
        name: _by_look(words, CLEAR_DATES | forms)
        for name, forms in ORDERS.items()
        if order in (None, name)
    }
    # Nearly every 15.01.24 could be in 2015, so that is a rival only where it looks the likelier.
    if not order and _span(readings["year-first"]) >= _span(readings["day-first"]) > 0:
        del readings["year-first"]
    days = choose_reading(distinct["text"], readings, "date_order")
    return dates.replace_strict(distinct["date"], days, default=None, return_dtype=pl.Date)


def _by_look(words: pl.Series, forms: dict[str, str]) -> pl.Series:
    word = pl.col(words.name)
    dates = (
        pl.when(word.str.contains(look)).then(word.str.to_date(form, strict=False))
        for look, form in forms.items()
    )
    return words.to_frame().select(pl.coalesce(dates)).to_series()


def _span(days: pl.Series) -> int:
    numbers = days.drop_nulls().to_physical().to_numpy()
    return int(numbers.max() - numbers.min()) if len(numbers) else 0
