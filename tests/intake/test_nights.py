"""One night after another: what is parsed again, what is compared, and what is erased."""

import subprocess
import sys
from datetime import datetime, timedelta

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.errors import InputError
from penchant.intake import DataRejectedError, ingest, ordering, raw_folders
from penchant.lake.files import remove
from penchant.schemas import limits
from penchant.simulate import simulate_shop

START = datetime(2024, 1, 1)
ROW = st.tuples(
    st.sampled_from(["007", "7", "NA", "名前", None]),
    st.sampled_from(["a", "b,c", 'say "d"', "10"]),
    st.sampled_from([None, 1.0, 4.5]),
    st.sampled_from([1, 2, -1]),
    st.sampled_from([None, START, START + timedelta(days=40, seconds=1)]),
    st.sampled_from([None, "o1", "o2"]),
    st.sampled_from(["Mug", "Two\nlines"]),
    st.sampled_from([2.5, 10.0]),
)
SCHEMA = {
    "user_id": pl.String,
    "item_id": pl.String,
    "rating": pl.Float64,
    "quantity": pl.Int64,
    "timestamp": pl.Datetime,
    "order_id": pl.String,
    "title": pl.String,
    "price": pl.Float64,
}


@settings(max_examples=12)
@given(st.lists(ROW, max_size=30), st.randoms(use_true_random=True))
def test_format_order_and_splitting_do_not_change_the_clean_tables(new_shop, rows, random):
    rows = [("7", "a", 1.0, 1, START, None, "Mug", 2.5), *rows, *rows[:3]]
    whole = new_shop().read(pl.DataFrame(rows, SCHEMA, orient="row"), exclude={"guests": []})
    random.shuffle(rows)
    names = ["a.csv", "b.tsv", "c.parquet", "d.jsonl", "e.xlsx"]
    homes = {row[:6]: random.sample(names, random.choice([1, 1, 2])) for row in rows}
    shop = new_shop()
    for name in names:
        own = [row for row in rows if name in homes[row[:6]]]
        shop.write(name, pl.DataFrame(own, SCHEMA, orient="row"))
    split = shop.night(".", exclude={"guests": []})
    for table in ("events", "items", "users"):
        assert getattr(split, table).equals(getattr(whole, table))
    assert split.quality.content == whole.quality.content


def test_the_fingerprint_follows_the_content(shop):
    texts = [
        "a,x,1,Mug\nb,y,2,Cup",
        "a,x,2,Mug\nb,y,1,Cup",
        "a,x,1,Jug\nb,y,2,Cup",
        "a,x,1,Mug\nc,y,2,Cup",
    ]
    assert len({shop.read(f"user,item,qty,title\n{each}").quality.content for each in texts}) == 4


def test_the_fingerprint_of_the_events_follows_their_labels_and_nothing_else(shop):
    def content(rows):
        return shop.read(f"user,item,sentiment,title\n{rows}\n").quality.events_content

    relabelled = ["a,x,good,Mug", "b,x,good,Mug", "a,y,good,Mug", "a,x,bad,Mug"]
    assert len({content(each) for each in relabelled}) == 4
    assert content("a,x,good,Mug") == content("a,x,good,Cup\n,b,bad,Jug")


def test_identical_rows_count_as_often_as_in_the_file_that_has_most(shop):
    shop.write("a.csv", "user,item\na,x\na,x\nb,x\n")
    shop.write("b.csv", "user,item\na,x\na,x\na,x\nc,x\n")
    shop.write("copy.csv", "user,item\na,x\na,x\nb,x\n")
    shop.write("quiet day.csv", "user,item\n")
    night = shop.night("*.csv")
    assert night.events["user_id"].to_list() == ["a", "a", "a", "b", "c"]
    assert night.rows.merged == 5


def test_ties_are_settled_alike_in_stretches_of_any_length(new_shop, monkeypatch):
    events = simulate_shop(2000).events.with_columns(pl.col("timestamp").dt.truncate("1w"))

    def night():
        shop = new_shop()
        parts = {"a.csv": events[:1500], "b.csv": events[700:].reverse()}
        return shop.night([shop.write(name, rows) for name, rows in parts.items()])

    whole = night()
    monkeypatch.setattr(ordering, "ROWS_AT_ONCE", 7)
    assert whole.rows.merged == 800 and night().events.equals(whole.events)


def test_more_rows_than_the_limit_are_refused(shop, monkeypatch):
    monkeypatch.setattr(limits, "MOST_ROWS", 1)
    with pytest.raises(InputError, match="have 2 rows; the limit is 1"):
        shop.read("user_id,item_id\na,x\nb,y\n")


def test_a_link_to_a_missing_export_stops_the_night(shop):
    shop.write("orders-1.csv", "user_id,item_id\na,x\n")
    (shop.folder / "orders-2.csv").symlink_to("/not/mounted.csv")
    with pytest.raises(InputError, match=r"orders-2\.csv is a link"):
        shop.night("orders-*.csv")


def test_only_new_or_changed_files_are_parsed(shop, caplog):
    def parsed():
        caplog.clear()
        with caplog.at_level("INFO", "penchant"):
            ingested = ingest(shop.settings("*.csv"), shop.lake)
        assert all(folder.exists() for folder in raw_folders(ingested, shop.lake))
        return [record.args[0] for record in caplog.records]

    shop.write("1.csv", "user,item\na,x\n")
    shop.write("2.csv", "user,item\nb,x\n")
    assert parsed() == ["1.csv", "2.csv"]
    shop.write("1.csv", "user,item\na,x\n")
    assert parsed() == []
    shop.write("2.csv", "user,item\nb,y\n")
    shop.write("3.csv", "user,item\nc,x\n")
    assert parsed() == ["2.csv", "3.csv"]
    remove(shop.lake.raw)
    assert len(parsed()) == 3


def test_a_night_with_nothing_new_does_no_work_and_needs_no_great_expectations(shop, monkeypatch):
    shop.write("events.csv", "user,item\na,x\n")
    first = shop.night()
    monkeypatch.delattr("penchant.intake.validation.clean_and_judge")
    assert shop.night(after=first).folder == first.folder
    script = "import sys, penchant.intake; print('great_expectations' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script]).strip() == b"False"


def reviews(ratings, days=100):
    return pl.DataFrame({"rating": ratings}).with_columns(
        user_id=pl.format("person-{}", pl.int_range(pl.len())),
        item_id=pl.lit("x"),
        timestamp=START + pl.duration(days=pl.int_range(pl.len()) % days),
    )


@pytest.mark.parametrize(
    ("tonight", "message"),
    [
        (reviews([1, 2, 3, 4, 5] * 40, days=90), "newest event is of 2024-03-30"),
        (reviews([2, 4, 6, 8, 10] * 40), "mean was 3.00 and is 6.00"),
        (reviews([None] * 9 * 20 + [3] * 20), "10.0% of events are rated"),
    ],
)
def test_a_change_from_the_last_good_night_stops_the_run(shop, tonight, message):
    shop.write("events.csv", tonight)
    shop.night()  # having passed once is no excuse
    shop.write("events.csv", reviews([1, 2, 3, 4, 5] * 40))
    good = shop.night()
    shop.write("events.csv", tonight)
    with pytest.raises(DataRejectedError, match=message):
        shop.night(after=good)


def test_too_many_faults_stop_and_leave_a_report_that_names_no_customer(shop):
    shop.write("events.csv", reviews(["4", "5", "3", "four"] * 10))
    with pytest.raises(
        DataRejectedError, match=r"10 of 40.*line 5.*'four'.*most_quarantined"
    ) as stop:
        shop.night()
    page = (shop.lake.rejected / "validation.html").read_text()
    assert "40 read = 30 kept + 0 merged + 0 set aside + 10 quarantined" in page
    assert (
        "person-" not in page + str(stop.value) + (shop.lake.rejected / "quality.json").read_text()
    )
    assert pl.read_parquet(shop.lake.rejected / "quarantine.parquet")["user_id"][0] == "person-3"
    assert shop.night(validation={"most_quarantined": 0.25}).rows.kept == 30


def test_one_ruined_file_does_not_hide_among_good_ones(shop):
    shop.write("1.csv", reviews([3] * 200))
    shop.write("2.csv", "user,item\na\nb\nc,x\n")
    assert shop.night("*.csv").quarantine.height == 2
    shop.write("2.csv", "user,item\nc,x\n" + "a,1.2E+12\n" * 10)
    with pytest.raises(DataRejectedError, match=r"10 of the 11 rows of 2\.csv"):
        shop.night("*.csv")


def test_a_users_file_with_other_ids_stops_without_naming_anyone(shop):
    shop.write("events.csv", reviews([3] * 5))
    shop.write("users.csv", "user_id,age\n8123,30\n")
    with pytest.raises(DataRejectedError, match=r"'####'.*'xxxxxx-#'"):
        shop.night(users="users.csv")


def test_an_erased_person_does_not_come_back_and_the_rows_still_add_up(shop):
    rows = "user,item,rating,email\nann,x,4,a@b.c\nann,y,oops,a@b.c\nbob,x,5,\n"
    shop.write("1.csv", rows + "".join(f"u{n},x,3,\n" for n in range(20)))
    shop.write("users.csv", "user,age\nann,30\nbob,40\n")
    first = shop.night("?.csv", users="users.csv")
    previous = (first.folder / "quality.json").rename(shop.lake.root / "quality.json")
    first.folder = previous.parent

    shop.lake.forgotten().including(["ann"]).write(shop.lake.forgotten_record)
    remove(shop.lake.cache)
    for path in shop.lake.raw.rglob("*.parquet"):
        pl.read_parquet(path).remove(user_id="ann").write_parquet(path)
    shop.write("2.csv", "user,item\nann,z\nbob,x\n")
    assert shop.night("?.csv", users="users.csv", after=first).rows.read == 22
    for path in shop.lake.root.rglob("*.parquet"):
        assert not {"ann", "a@b.c"} & {
            str(cell) for row in pl.read_parquet(path).rows() for cell in row
        }
