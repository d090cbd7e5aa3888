"""Measuring tonight's data for each table rule, alone and against the last good night."""

import re
import statistics
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from typing import Any

import numpy as np
import polars as pl

from penchant.intake.cells import LINE
from penchant.intake.cleaning import Cleaned
from penchant.intake.errors import shown
from penchant.intake.ledger import Ledger
from penchant.intake.masking import id_form
from penchant.intake.tables import FILE, OTHER
from penchant.intake.text import CODE_PAGES
from penchant.schemas import rules
from penchant.schemas.quality import Profile, Quality, RowSum, Table
from penchant.schemas.settings import Settings
from penchant.schemas.usual_names import NO_SALE, STATUS

# A shift among this few ratings is chance.
LEAST_RATINGS = 50
LEAST_USUAL_EVENTS = 20
WEEKS_COMPARED = 8
# Or a quiet day's file with two faults would stop every night after it.
LEAST_FILE_FAULTS = 10


@dataclass(frozen=True)
class Finding:
    rule: rules.TableRule
    value: float
    facts: dict[str, Any]
    """What the rule's templates need."""


def findings(cleaned: Cleaned, previous: Quality | None, settings: Settings) -> Iterator[Finding]:
    yield _unfinished_files(cleaned, previous)
    for ledger in cleaned.ledgers.values():
        yield from _faulty_rows(ledger, settings.validation.most_quarantined > 0)
    for table, rows in cleaned.quality.rows.items():
        yield _rows_without_id(table, rows)
    for table in cleaned.described:
        yield from _references(cleaned, table)
    for table, ids in cleaned.reviewed_and_ordered.items():
        if ids:
            rule = rules.REVIEWED_ITEMS if table == "items" else rules.REVIEWERS
            yield _shared_ids(rule, table, {"The reviews have": ids[0], "the orders have": ids[1]})
    yield from _advice(cleaned, settings)
    yield from _other_than_sales(cleaned.ledgers["events"])
    if settings.ratings.unrated is None:
        yield from _many_zeros(cleaned.quality.profile)
    if previous:
        yield from _changes(cleaned.quality.profile, previous.profile)


def _unfinished_files(cleaned: Cleaned, previous: Quality | None) -> Finding:
    """A file with no last line break is cut if it had one before, or its very end is faulty."""
    before = {(each.table, each.name): each for each in previous.inputs} if previous else {}
    places = []
    for ledger in cleaned.ledgers.values():
        for position, file in enumerate(ledger.raw.files):
            if file.reading.ends_with_line_break is False and (
                last := ledger.raw.last_line(position)
            ):
                ends = {rules.FAULT, file.reading.last_column} - {None}
                faults = ledger.quarantine.filter(
                    pl.col(FILE) == file.name,
                    pl.col(LINE) == last,
                    pl.col("reason").is_in([r.reason for r in ledger.rules if r.column in ends]),
                )
                earlier = before.get((file.table, file.name))
                if faults.height or (earlier and earlier.reading.ends_with_line_break):
                    places.append(f"{file.name} ends at line {last}")
    return Finding(
        rules.WHOLE_ROWS, len(places), {"files": places[0] if places else "No file ends"}
    )


def _faulty_rows(ledger: Ledger, spares_one: bool) -> Iterator[Finding]:
    raw, faults = ledger.raw, ledger.quarantine

    def finding(rule: rules.TableRule, among: pl.Expr, rows: int, **facts: Any) -> Finding:
        count = faults.filter(among).height
        facts |= {"table": raw.name, "count": count, "rows": rows, "example": ledger.example(among)}
        is_spared = rule.stops and spares_one and count == 1
        return Finding(rule, 0 if is_spared else count / rows, facts)

    yield finding(rules.FAULTY_ROWS, pl.lit(True), raw.height)
    # One ruined file must not hide among a year of good ones.
    counts = dict(faults[FILE].value_counts().rows())
    for position, file in enumerate(raw.files if len(raw.files) > 1 else []):
        count = counts.get(file.name, 0)
        if count >= LEAST_FILE_FAULTS and count > (rows := raw.height_of(position)) / 2:
            yield finding(rules.FAULTY_FILE, pl.col(FILE) == file.name, rows, file=file.name)
    for reason in faults["reason"].unique().sort():
        yield finding(rules.ROW_RULE, pl.col("reason") == reason, raw.height, reason=reason)


def _rows_without_id(table: Table, rows: RowSum) -> Finding:
    """Tips and gift cards have no item, and a product's further images no id."""
    rule = rules.WITH_ITEMS if table == "events" else rules.WITH_IDS
    count = rows.set_aside.get(rules.NO_ITEM if table == "events" else rules.NO_ID, 0)
    return Finding(rule, count / rows.read, {"table": table, "count": count, "rows": rows.read})


def _references(cleaned: Cleaned, table: Table) -> Iterator[Finding]:
    described, seen = cleaned.described[table], cleaned.event_ids[table]
    listed = described.cells.to_series()
    yield _shared_ids(rules.SHARED_IDS, table, {"The file has": listed, "the events have": seen})
    known = seen.filter(seen.is_in(listed.implode()))
    yield Finding(rules.DESCRIBED, len(known) / len(seen), {"table": table})
    yield Finding(rules.ONE_ROW_EACH, described.disagreeing, {"table": table})


def _shared_ids(rule: rules.TableRule, table: Table, sides: dict[str, pl.Series]) -> Finding:
    """`sides` has two sets of distinct ids, each under the words that introduce it."""
    one, other = sides.values()
    shared = one.filter(one.is_in(other.implode()))
    share, samples = len(shared) / max(min(len(one), len(other)), 1), ""
    if share < 0.5:
        own = {words: ids.filter(~ids.is_in(shared.implode())) for words, ids in sides.items()}
        samples = f" {', and '.join(f'{words} {_few(ids, table)}' for words, ids in own.items())}."
    return Finding(rule, share, {"table": table, "samples": samples})


def _few(ids: pl.Series, table: Table) -> str:
    if table == "items":
        return ", ".join(map(shown, ids.head(3)))
    # Messages are logged, so they give only the form of a person's id.
    forms = id_form(ids).unique(maintain_order=True)
    return f"ids of the form {', '.join(map(shown, forms.head(3)))}"


def _advice(cleaned: Cleaned, settings: Settings) -> Iterator[Finding]:
    flagged = [
        f"{shown(each.item_id)}{f' ({shown(each.title)})' if each.title else ''} is on "
        f"{each.share_of_orders:.1%} of orders"
        for each in cleaned.quality.ubiquitous_items
    ]
    yield _listing(rules.ONLY_PRODUCTS, flagged)
    if settings.exclude.items:
        absent = sorted(set(settings.exclude.items) - set(cleaned.excluded))
        yield _listing(rules.EXCLUSIONS_MATCH, [shown(each) for each in absent])
    last = cleaned.quality.profile.last_event
    if last and 1970 <= last.year < 1973:
        yield Finding(rules.TIMES_ARE_DATES, last.year, {})
    guessed = [
        f"{file.name} is not Unicode, and was read as {file.reading.encoding}"
        for ledger in cleaned.ledgers.values()
        for file in ledger.raw.files
        if file.reading.encoding in CODE_PAGES and not ledger.raw.sources[file.source].encoding
    ]
    if guessed:
        yield _listing(rules.ENCODING_KNOWN, guessed)


def _other_than_sales(ledger: Ledger) -> Iterator[Finding]:
    cases = []
    for name, header in ledger.raw.others.items():
        if re.search(STATUS, name):
            counts = ledger.raw.labels(OTHER + name).filter(ledger.passed).value_counts()
            counts = counts.filter(pl.first().cast(pl.String).str.contains(NO_SALE))
            cases += [
                f"Rows with {shown(label)} in {shown(header)}: {n:,}" for label, n in counts.rows()
            ]
    if cases:
        yield _listing(rules.ONLY_SALES, sorted(cases))


def _many_zeros(profile: Profile) -> Iterator[Finding]:
    if len(profile.rating_counts) > 2 and profile.rated >= LEAST_RATINGS:
        (lowest, zeros), (_, above) = profile.rating_counts[:2]
        if lowest == 0:
            yield Finding(rules.ZERO_IS_A_RATING, zeros / above, {"share": zeros / profile.rated})


def _listing(rule: rules.TableRule, cases: list[str]) -> Finding:
    return Finding(rule, len(cases), {"samples": f" {'; '.join(cases[:5])}." if cases else ""})


def _changes(now: Profile, then: Profile) -> Iterator[Finding]:
    count, earlier = now.events + now.excluded, then.events + then.excluded
    yield Finding(rules.VOLUME, 1 - count / earlier, {"now": count, "then": earlier})
    if then.last_event:
        back = (then.last_event - (now.last_event or datetime(1900, 1, 1, tzinfo=UTC))) / timedelta(
            days=1
        )
        newest = f"of {now.last_event:%Y-%m-%d}" if now.last_event else "undated"
        yield Finding(
            rules.FRESHNESS, back, {"now": newest, "then": f"of {then.last_event:%Y-%m-%d}"}
        )
        yield from _oddest_new_day(now, then.last_event.date())
    if max(now.rated, then.rated) >= LEAST_RATINGS:
        shares = {"now": now.rated_share, "then": then.rated_share}
        yield Finding(
            rules.RATED_SHARE, (1 - min(shares.values()) / max(shares.values())) / 2, shares
        )
    if min(now.rated, then.rated) >= LEAST_RATINGS:
        yield _rating_shift(now, then)


def _rating_shift(now: Profile, then: Profile) -> Finding:
    """The largest gap between the two cumulative distributions."""
    levels = sorted({level for each in (now, then) for level, _ in each.rating_counts})
    new, old = (
        np.array([dict(each.rating_counts).get(level, 0) for level in levels]) / each.rated
        for each in (now, then)
    )
    shift = float(np.abs(np.cumsum(new - old)).max())
    facts = {"shift": shift, "now": new @ levels, "then": old @ levels}
    return Finding(rules.RATING_DISTRIBUTION, shift, facts)


def _oddest_new_day(profile: Profile, since: date) -> Iterator[Finding]:
    """A day is judged against the same weekday. The newest may be unfinished, so it waits."""
    counts, judged = profile.daily_events, []
    for offset in range((max(counts, default=since) - since).days):
        day = since + timedelta(days=offset)
        earlier = (day - timedelta(weeks=weeks) for weeks in range(1, WEEKS_COMPARED + 1))
        history = [counts.get(each, 0) for each in earlier if each >= min(counts)]
        if len(history) > 2 and (usual := statistics.median(history)) >= LEAST_USUAL_EVENTS:
            facts = {"day": day, "count": counts.get(day, 0), "usual": usual}
            judged.append(Finding(rules.DAILY_VOLUME, counts.get(day, 0) / usual, facts))
    if judged:
        yield max(judged, key=lambda each: abs(np.log(each.value + 1e-9)))
