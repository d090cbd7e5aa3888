import re
import warnings

import matplotlib
import numpy as np
import polars as pl
import pytest

from penchant.lake.files import read_table, write_table
from penchant.report import customers, network_picture
from penchant.report.verdict import gap_by_chance
from penchant.schemas.quality import Quality

MOST_BYTES = 3_000_000


def gain(value, low, high):
    return {"value": value, "low": low, "high": high}


def test_the_verdict_names_the_strongest_baseline_and_the_gain_over_it(draft):
    lists = draft.metrics["lists"]
    lists["over"] |= {
        "popularity": gain(2.0, 1.5, 2.5),
        "recent popularity": gain(0.42, 0.3, 0.55),
        "item neighbours": gain(0.9, 0.7, 1.1),
    }
    verdict = draft.text("verdict")
    assert "Promoted: these recommendations went live" in verdict
    assert "42% better than a list of what is selling now (+30% to +55%)" in verdict
    for name in ("Penchant", "recent popularity"):
        assert f"{lists['models'][name]['hit_rate']['value']:.0%}" in verdict


@pytest.mark.parametrize(
    ("found", "said"),
    [
        (gain(0.04, -0.02, 0.1), "not clearly better or worse than the current version's settings"),
        (gain(-0.2, -0.3, -0.1), "20% worse than the current version's settings (−30% to −10%)"),
    ],
)
def test_a_gain_is_claimed_only_beyond_its_interval(draft, found, said):
    draft.metrics["lists"]["over"]["current settings"] = found
    assert said in draft.text("verdict")


def test_a_refused_night_opens_with_the_reason(draft):
    finding = "61.0% of the current version's history is gone or changed."
    draft.manifest["fate"] = "refused"
    draft.manifest["gate"].append({"name": "history", "result": "failed", "finding": finding})
    verdict = draft.text("verdict")
    assert f"Refused: these recommendations did not go live {finding}" in verdict
    assert "Nothing needs attention" not in verdict


def test_the_gap_by_chance_is_that_of_perfect_probabilities():
    random = np.random.default_rng(0)
    stated, counts = np.array([0.15, 0.5, 0.85]), np.array([40, 200, 90])
    happened = random.binomial(counts, stated, (20_000, 3))
    gaps = np.abs(happened - counts * stated).sum(axis=1) / counts.sum()
    bins = pl.DataFrame({"stated": stated, "count": counts}).to_dicts()
    assert gap_by_chance({"reliability": bins}) == pytest.approx(gaps.mean(), rel=0.02)


@pytest.mark.parametrize(("count", "is_flagged"), [(20, False), (20_000, True)])
def test_poor_calibration_is_flagged_unless_chance_explains_it(draft, count, is_flagged):
    draft.metrics["probabilities"]["table"] |= {
        "calibration_error": gain(0.1, 0.08, 0.2),
        "reliability": [{"stated": 0.6, "observed": 0.5, "count": count}],
    }
    assert ("prefers a category is off by 10 points" in draft.text("verdict")) == is_flagged


@pytest.mark.parametrize("simulated", [True, False])
def test_simulated_data_is_called_simulated(draft, simulated):
    draft.manifest["settings"]["simulated"] = simulated
    assert ("Simulated data" in draft.text("verdict")) == simulated


def test_every_row_is_accounted_for_and_the_split_is_explained(awkward):
    text, quality = awkward.text(), Quality(**awkward.quality)
    rows, split = quality.rows["events"], awkward.metrics["split"]
    assert str(rows) in text
    assert "1,200 set aside: no customer" in text
    assert "1 quarantined: rating is off the scale" in text
    assert quality.profile.replaced_ratings > 0
    assert f"of the same item: {quality.profile.replaced_ratings:,}." in text
    assert f"The split is {split['method']}: {split['reason']}." in text
    assert re.search(r"exclude\.items.*Postage POST\s*100%", text)


def test_a_tiny_shop_is_told_what_was_skipped_and_why(tiny):
    text = tiny.text()
    assert "too early to say how good the lists are" in text
    assert "better than" not in text
    assert "Skipped: there are no ratings." in text
    assert len(tiny.manifest["notes"]) == 3
    assert all(note in text for note in tiny.manifest["notes"])
    assert not re.search(r"\b(None|nan|inf)\b(?! carries)", text)


def test_any_measurement_may_be_missing(year):
    def blanked(record):
        if isinstance(record, dict):
            return {key: blanked(each) for key, each in record.items()}
        if isinstance(record, list):
            return [blanked(each) for each in record]
        return None if isinstance(record, float) else record

    year.metrics = blanked(year.metrics)
    assert not re.search(r"\b(None|nan|inf)\b", year.text())
    year.metrics |= dict.fromkeys(("lists", "buy_again", "ratings", "probabilities", "unrated"))
    assert year.text().count("Not measured") == 5


def test_the_live_lists_are_charted_over_the_nights(year):
    trend = year.text("trend")
    assert "120 customers with a list bought something new, and for 31% of them" in trend
    assert "customers with a hit" in trend
    assert "Mar 2025" in trend


def test_category_figures_are_those_of_the_published_table(draft):
    table = read_table(draft.folder / "preferences.parquet")
    found = customers.tastes(draft.folder)
    assert found.users == table["user_id"].n_unique()
    assert found.categories["interest"].sum() == pytest.approx(1, abs=1e-3)
    for row in found.categories.to_dicts():
        own = table.filter(category=row["category"])
        assert row["prefers"] == pytest.approx(own["prefers"].mean())
        assert row["median"] == pytest.approx(own["probability"].median())


def test_the_size_is_bounded_whatever_the_data(year):
    path = year.folder / "preferences.parquet"
    table = pl.concat([read_table(path)] * 100)
    names = pl.format("{} {}", pl.row_index() % 5000, pl.lit("long " * 20))
    write_table(table.with_columns(category=names), path)
    year.quality["inputs"] *= 2000
    year.quality["checks"] += [{"name": "n", "result": "warning", "finding": "f" * 9000}] * 2000
    assert "a sample of about" in year.text("categories")
    assert (year.folder / "report.html").stat().st_size < MOST_BYTES / 3


def test_a_sample_customer_who_is_erased_leaves_the_report(draft):
    shown = re.findall(r"Customer (C\d+)", draft.text("customers"))
    assert len(set(shown)) == 3
    for path in draft.folder.rglob("*.parquet"):
        if "user_id" in (table := read_table(path)).columns:
            write_table(table.filter(~pl.col("user_id").is_in(shown)), path)
    after = draft.write().read_text(encoding="utf-8")
    assert len(re.findall(r"Customer C\d+", after)) == 3
    assert not any(user in after for user in shown)


def test_the_page_depends_on_the_version_alone_and_raises_no_warning(awkward, awkward_night):
    settings = {"text.usetex": True, "font.size": 30, "svg.fonttype": "path"}
    with matplotlib.rc_context(settings), warnings.catch_warnings(action="error"):
        page, picture = awkward.write().read_bytes(), network_picture(awkward.folder)
        assert matplotlib.rcParams["font.size"] == 30
    assert page == awkward_night.report.read_bytes()
    assert len(page) < MOST_BYTES
    assert picture.startswith(b"\x89PNG")


def test_it_is_still_written_when_everyone_is_erased(tiny):
    for path in tiny.folder.rglob("*.parquet"):
        if "user_id" in (table := read_table(path)).columns:
            write_table(table.clear(), path)
    assert "There is no customer to describe." in tiny.text()
