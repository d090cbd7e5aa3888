"""Dates and times as people and programs write them, as UTC."""

import re
from datetime import UTC, datetime, timedelta

import polars as pl

from penchant.intake.readings import choose_reading
from penchant.schemas.columns import UTC_TIME
from penchant.schemas.sources import DateOrder, EventSource

ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d:\d\d(\.\d+)?(Z|[+-][\d:]+)?)?")
# Epoch counts of these sizes can be in only one unit; the value is microseconds to the unit.
EPOCH_UNITS = {(1e8, 1e10): 1e6, (1e11, 1e13): 1e3, (1e14, 1e16): 1.0, (1e17, 1e19): 1e-3}
SPREADSHEET_DAYS = (20_000, 80_000)  # 1954 to 2119
SPREADSHEET_EPOCH = 25_569

FROM_THE_CLOCK_ON = r"(?:,? +|T)[0-9][0-9]?:[0-9][0-9].*$"
CLOCK = (
    r"(?i)^(?:,? +|T)(?<hour>[01]?[0-9]|2[0-3]):(?<minute>[0-5][0-9])"
    r"(?::(?<second>[0-5][0-9](?:[.,][0-9]+)?))?\s?(?<half>[ap]m)? ?"
    r"(?<zone>(?:z|utc|gmt)?(?:(?<sign>[+-])(?<hours>[01][0-9]):?(?<minutes>[0-5][0-9])?)?)$"
)
WEEKDAY = r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? "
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
        text = column.cast(pl.String).str.strip_chars()
        times = text.str.to_datetime(source.date_format, time_unit="us", strict=False)
        return _as_utc(times, source.timezone)
    top = column.head(1000).drop_nulls().head(10).cast(pl.String)
    if example := next(filter(None, map(ISO.fullmatch, top)), None):
        return _iso_times(column, example, source.timezone)
    return _epochs(column.cast(pl.Float64, strict=False))


def parse_times(texts: pl.Series, zone: str, order: DateOrder | None) -> pl.Series:
    """Null where a text is no time."""
    numbers = texts.cast(pl.Float64, strict=False)
    times = _written_times(texts, zone, order)
    return times.fill_null(_numeric_times(numbers, zone)) if numbers.count() else times


def _iso_times(texts: pl.Series, example: re.Match[str], zone: str) -> pl.Series:
    """Those written like the example. A format that spells everything out parses fastest."""
    separator, fraction, offset = example.groups()
    form = "%Y-%m-%d" + (f"{separator}%H:%M:%S" if separator else "") + ("%.f" if fraction else "")
    form += {None: "", "Z": "Z"}.get(offset, "%#z")
    times = texts.str.to_datetime(form, time_unit="us", strict=False, cache="%#z" in form)
    times = _as_utc(times, "UTC" if offset else zone)
    # "24-01-15" fits the format too, as the year 24.
    return times.set(times < datetime(1000, 1, 1, tzinfo=UTC), None)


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
    """Dates and clock times repeat far more than their pairs, so each is parsed apart."""
    rows = texts.to_frame("text").lazy()
    rows = rows.with_columns(date=pl.col("text").str.replace(FROM_THE_CLOCK_ON, ""))
    rows = rows.with_columns(clock=pl.col("text").str.strip_prefix(pl.col("date")))
    dates, clocks = pl.collect_all(
        [rows.unique("date", keep="first", maintain_order=True), rows.select("clock").unique()]
    )
    days = dates.select("date", day=_days(dates, order).cast(pl.Datetime("us")))
    times, is_zoned = (
        rows.join(days.lazy(), on="date", how="left", maintain_order="left")
        .join(_clock_times(clocks["clock"]).lazy(), on="clock", how="left", maintain_order="left")
        .select(pl.col("day") + pl.col("time"), pl.col("is_zoned").fill_null(False))
        .collect()
    )
    return times.cast(UTC_TIME).zip_with(is_zoned, _as_utc(times, zone))


def _clock_times(texts: pl.Series) -> pl.DataFrame:
    """Each text's time since midnight, in UTC if it names a zone. No text is midnight."""
    hour, minute, hours, minutes = (
        pl.col(name).cast(pl.Int64) for name in ("hour", "minute", "hours", "minutes")
    )
    half = pl.col("half").str.to_lowercase()
    hour = (
        pl.when(half.is_null() | (hour > 12)).then(hour).otherwise(hour % 12 + 12 * (half == "pm"))
    )
    ahead = (60 * hours + minutes.fill_null(0)) * pl.when(sign="-").then(-1).otherwise(1)
    seconds = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    seconds += 60 * (60 * hour + minute - ahead.fill_null(0))
    parts = texts.replace("", " 0:00").str.extract_groups(CLOCK).struct.unnest()
    return parts.select(
        clock=texts,
        time=(seconds * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")),
        is_zoned=pl.col("zone").fill_null("") != "",
    )


def _days(distinct: pl.DataFrame, order: DateOrder | None) -> pl.Series:
    words = (
        distinct["date"]
        .str.normalize("NFKC")
        .str.replace(WEEKDAY, "")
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
    return choose_reading(distinct["text"], readings, "date_order")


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
