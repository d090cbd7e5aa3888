"""Files as people save them."""

import codecs
import gzip
import zipfile
from datetime import UTC, datetime

import polars as pl
import pytest
import xlsxwriter

from penchant.errors import InputError
from penchant.intake import AmbiguityError, delimited

CSV = """user_id,item_id,title,rating,quantity
17,A1,Crème brûlée dish,4.5,1
007,B2,"Plate; blue, large",,2
"""
ROWS = [("007", "B2", None, 2.0), ("17", "A1", 4.5, 1.0)]
TITLES = ["Crème brûlée dish", "Plate; blue, large"]


def separated(mark):
    return CSV.replace(",", mark).replace(f"blue{mark}", "blue,")


SAVED = {
    "semicolons.csv": separated(";").replace("4.5", "4,5"),
    "tabs.tsv": separated("\t"),
    "pipes.dat": separated("|"),
    "colons.dat": separated("::").replace('"', ""),
    "packed.csv.GZ": gzip.compress(CSV.encode()),
    "bom.csv": codecs.BOM_UTF8 + CSV.encode(),
    "crlf.csv": CSV.replace("\n", "\r\n"),
    "cr.csv": CSV.replace("\n", "\r"),
    "utf16.txt": separated("\t").replace("\n", "\r\n").encode("utf-16"),
    "utf16be.csv": CSV.encode("utf-16-be"),
    "windows.csv": CSV.encode("cp1252"),
    "titled.csv": "Sales, May\n\nsep=;\n" + separated(";"),
    "blanks.csv": CSV.replace("1\n", "1\n\n  \n,,,,\n") + "\n\n",
    "headers.csv": CSV.replace("user_id,item_id", " Customer ID ,STOCKCODE"),
    "padded.csv": CSV.replace("17,A1", " 17 , A1"),
    "wrapped.csv": CSV.replace("007,B2", '="007", "B2"'),
    "trailing.csv": CSV.replace(",1\n", ",1,\n").replace(",2\n", ",2,\n"),
    "unfinished [1].csv": CSV.rstrip(),
}


@pytest.mark.parametrize("name", SAVED)
def test_every_way_of_saving_reads_the_same(shop, name):
    night = shop.read(SAVED[name], name)
    assert night.events.select("user_id", "item_id", "rating", "quantity").rows() == ROWS
    assert night.items["title"].to_list() == TITLES
    assert night.rows.read == 2


@pytest.mark.parametrize(
    ("title", "encoding"),
    [
        ("Красная кружка", "cp1251"),
        ("赤い陶器のマグカップ、大きいサイズ", "cp932"),
        ("Maë ℃ 👩", "utf-8"),
    ],
)
def test_the_first_accent_may_come_after_megabytes(shop, title, encoding):
    text = "user,item,title\n" + f"a,x,{'plain ' * 50}\n" * 5000 + f"a,y,{title}\n"
    assert shop.read(text.encode(encoding)).items["title"][1] == title


def test_a_file_without_a_header_asks_for_the_names_and_shows_no_id(shop):
    rows = "8123::10::4::978300760\n8123::11::5\n"
    with pytest.raises(AmbiguityError, match='"item_id", "rating", "timestamp"') as stop:
        shop.read(rows, "ratings.dat")
    assert "8123" not in str(stop.value)
    night = shop.read(rows, "ratings.dat", {"columns": ["user_id", "item_id", "rating", "time"]})
    assert night.events["timestamp"].to_list() == [datetime(2000, 12, 31, 22, 12, 40, tzinfo=UTC)]
    assert night.faults == [(2, "malformed row")]


@pytest.mark.parametrize("block", [64, 65, 67, 71, 1 << 20])
def test_lines_are_the_files_own_whatever_lies_above(shop, monkeypatch, block):
    monkeypatch.setattr(delimited, "MOST_ROW_BYTES", block)
    section = 'a,x,"two\r\nlines",1\n\ntiny,row\na,x,,?\n"a","long\nrow",1,2,3\n' + "b,y,,1\n" * 9
    night = shop.read("Report\nuser,item,note,qty\n" + section * 20)
    faults = [(6, "malformed row"), (7, "quantity is not a number"), (8, "malformed row")]
    assert night.faults == [(line + 16 * n, why) for n in range(20) for line, why in faults]
    assert night.rows.kept == 200


@pytest.mark.parametrize("later", ['c,z,12" plate,1', "c,z,plate,1"])
def test_a_stray_quote_never_swallows_rows_in_silence(shop, later):
    text = f'user,item,title,qty\na,x,"Big mug,1\nb,y,cup,1\n{later}\n'
    with pytest.raises(InputError, match=r"line 2: a quote is not closed.*events.quoted"):
        shop.read(text)
    assert shop.read(text, source={"quoted": False}).rows.kept == 3


def test_a_header_in_the_middle_is_no_event(shop):
    assert shop.read("user,item\na,x\nuser,item\nb,x\n").faults == [(3, "malformed row")]


@pytest.mark.parametrize(
    ("written", "source"),
    [
        ("2024-03-25 13:30:00", {}),
        ("2024-03-25T13:30:00.000Z", {}),
        ("2024-03-25T19:00:00+05:30", {"timezone": "Asia/Tokyo"}),
        ("2024-03-25 08:30:00 -0500", {}),
        ("2024-03-25 13:30:00 UTC", {"timezone": "Asia/Tokyo"}),
        ("2024-03-25 14:30:00", {"timezone": "Europe/Berlin"}),
        ("25.03.2024 14:30", {"timezone": "Europe/Berlin"}),
        ("3/25/2024 1:30 PM", {}),
        ("3/25/24 13:30", {}),
        ("2024/03/25 13:30", {}),
        ("25-Mar-24 13:30", {}),
        ("Mon, 25 Mar 2024 13:30:00 GMT", {}),
        ("March 25th, 2024 1:30pm", {}),
        ("24-03-25 13:30:00", {"date_order": "year-first"}),
        ("1711373400", {}),
        ("1711373400000", {}),
        ("1711373400000000000", {}),
        ("20240325133000", {}),
        ("45376.5625", {}),
        ("13h30 25|03|2024", {"date_format": "%Hh%M %d|%m|%Y"}),
    ],
)
def test_times(shop, written, source):
    night = shop.read(f'user,item,date\na,x,"{written}"\n', source=source)
    assert night.events["timestamp"].to_list() == [datetime(2024, 3, 25, 13, 30, tzinfo=UTC)]


def test_one_days_file_is_dated_like_its_neighbours(shop):
    shop.write("a.csv", "user,item,date\na,x,03/04/2024\n")
    shop.write("b.csv", "user,item,date\na,x,13/04/2024\n")
    assert shop.night("*.csv").events["timestamp"].dt.month().to_list() == [4, 4]
    shop.write("c.csv", "user,item,date\na,x,04/14/2024\n")
    with pytest.raises(AmbiguityError, match="date_order"):
        shop.night("*.csv")


def test_two_digit_years_in_front_are_not_taken_for_days(shop):
    with pytest.raises(AmbiguityError, match="year-first"):
        shop.read("user,item,date\na,x,24-01-15\na,x,24-02-03\n")


@pytest.mark.parametrize(
    ("written", "values"),
    [
        (["1.200", "2,5"], [2.5, 1200]),
        (["1,200", "2.5"], [2.5, 1200]),
        (["1 200", "1'300"], [1200, 1300]),
        (["(2)", "3-", "−4", "1e1"], [-4, -3, -2, 10]),
        (["0,125"], [0.125]),
    ],
)
def test_numbers(shop, written, values):
    night = shop.read("user;item;qty\n" + "".join(f"a;x;{each}\n" for each in written))
    assert night.events["quantity"].to_list() == values


@pytest.mark.parametrize("name", ["events.tsv", "events.xlsx"])
def test_a_number_with_two_readings_stops(shop, name):
    events = pl.DataFrame({"user": "a", "item": "x", "qty": ["2", "1.200"]})
    with pytest.raises(AmbiguityError, match=r"line 3.*'1.200'.*events.decimal"):
        shop.read(events, name)
    assert shop.read(events, name, {"decimal": ","}).events["quantity"].to_list() == [2, 1200]


def test_partitioned_parquet_takes_columns_from_its_folders(shop):
    for day in ("2024-01-30", "2024-01-31"):
        shop.write(f"sales/date={day}/0.parquet", pl.DataFrame({"user_id": [1], "item_id": [2]}))
    shop.write("sales/_SUCCESS", "")
    shop.write("sales/_temporary/0.parquet", "half a file")
    assert shop.night("sales").events["timestamp"].dt.day().to_list() == [30, 31]


def test_json_lines_may_nest_and_bring_a_key_late(shop):
    lines = '{"user": {"id": 9007199254740993}, "sku": "x"}\n\nnot json\n'
    night = shop.read(
        lines + '{"user": {"id": "b"}, "sku": 1, "genres": ["A|B", "C"]}\n', "e.jsonl"
    )
    assert night.users["user_id"].to_list() == ["9007199254740993", "b"]
    assert night.items["category"].to_list() == [["A|B", "C"], None]
    assert night.faults == [(3, "malformed row")]


def test_a_workbook_is_read_from_the_sheet_that_fits(shop):
    def save(*sheets):
        with xlsxwriter.Workbook(shop.folder / "sales.xlsx") as book:
            book.add_worksheet("Notes").write(0, 0, "About this file")
            for sheet in map(book.add_worksheet, sheets):
                for row, cells in enumerate(
                    [["Sales"], ["user", "item", "qty"], [1, 2, 3], [1, 2, "x"]]
                ):
                    sheet.write_row(row + 2, 1, cells)

    save("May")
    assert shop.night("sales.xlsx").faults == [(6, "quantity is not a number")]
    save("May", "June")
    with pytest.raises(AmbiguityError, match=r"events\.sheet"):
        shop.night("sales.xlsx")
    assert shop.night({"path": "sales.xlsx", "sheet": "June"}).rows.kept == 1


def test_a_review_rates_its_purchase_and_is_not_a_second_one(shop):
    shop.write("orders.csv", "Customer,SKU,Title\na,x,Mug\na,y,Cup\nb,x,Mug\n")
    shop.write(
        "reviews.csv", "Who,What,Stars,Title\na,x,5,Great\na,y,,Hmm\nb,x,1,Awful\nb,z,3,So so\n"
    )
    night = shop.night(["orders.csv", {"path": "reviews.csv", "user_id": "who", "item_id": "What"}])
    assert night.events["quantity"].sum() == 3
    assert night.rows.set_aside == {"nothing bought or rated": 1}
    assert night.items["title"].to_list() == ["Mug", "Cup", None]


def bloated_workbook(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("xl/worksheets/sheet1.xml", '<dimension ref="A1:XFD1048576"/>')


UNUSABLE = {
    "empty.csv": ("", "no rows"),
    "header.csv": ("user,item\n", "no rows"),
    "guests.csv": ("user,item\n,x\n", "No row of the events can be used"),
    "unnamed.csv": ("who,item\na,x\n", "found no user_id column.*'who', 'item'.*events.user_id"),
    "twice.csv": ("user,item,rating,rating\na,x,1,2\n", "two columns are named 'rating'"),
    "rivals.csv": ("user,sku,product_id\na,x,y\n", "'sku' or 'product_id'.*events.item_id"),
    "words.csv": ("user,item,rating\na,x,good\nb,x,bad\n", "line 2: 'good' is not a number"),
    "cut.csv.gz": (gzip.compress(CSV.encode())[:-20], "cut short"),
    "text.parquet": (CSV, "not parquet"),
    "text.xlsx": (CSV, "not xlsx"),
    "array.json": ('[\n{"user": 1, "item": 2},\n3]', "not JSON Lines"),
    "binary.csv": (bytes(range(256)) * 10, "binary.csv"),
    "field.csv": (f"user,item,note\na,x,{'y' * 100_001}\n", "line 2: the note is over the limit"),
    "id.csv": (f"user,item\na,{'x' * 501}\n", "the item_id is over the limit"),
    "row.csv": ("user,item\n" + "x" * (3 << 20), "a row is over the limit"),
    "wide.csv": ("user,item," + ",".join(f"c{n}x" for n in range(2000)), "2,002 columns"),
    "ragged.csv": ("user,item\n" + "a,x\n" * 60 + "a\n" * 100_001, "rows are malformed"),
    "bomb.csv.gz": (
        gzip.compress(b"user,item\n") + gzip.compress(b"a,x\n" * (1 << 18)) * 2000,
        "unpacks to over",
    ),
    "moods.csv": (
        "user,item,sentiment\n" + "".join(f"a,x,m{n}\n" for n in range(21)),
        "limit is 20",
    ),
    "genres.csv": (
        "user,item,genre\n" + "".join(f"a,{n},g{n}\n" for n in range(50_001)),
        "limit is 50,000",
    ),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_unusable_input_gets_one_message_and_leaves_no_report(shop, name):
    content, message = UNUSABLE[name]
    with pytest.raises(InputError, match=message):
        shop.night(shop.write(name, content))
    assert not shop.lake.rejected.exists()


def test_a_missing_file_and_a_vast_sheet_are_refused(shop):
    with pytest.raises(InputError, match=r"sales-\*.csv does not exist"):
        shop.night("sales-*.csv")
    bloated_workbook(shop.folder / "vast.xlsx")
    with pytest.raises(InputError, match="cells a sheet"):
        shop.night("vast.xlsx")


def test_a_folder_of_events_may_hold_the_catalogue_and_the_lake(shop):
    shop.write("sales.csv", "user,item\na,x\n")
    shop.write("items.csv", "item,title\nx,Mug\n")
    shop.write("lake/clean/events.parquet", pl.DataFrame({"user_id": ["a"], "item_id": ["y"]}))
    night = shop.night(".", items="items.csv", lake=shop.folder / "lake")
    assert (night.rows.read, night.items["title"].to_list()) == (1, ["Mug"])


def test_files_of_one_name_are_told_apart(shop):
    names = [shop.write(f"{year}/sales.csv", f"user,item\na,{year}\n") for year in (2023, 2024)]
    assert len({file.name for file in shop.night(names).quality.inputs}) == 2


def test_a_stray_byte_far_down_is_cited(shop):
    with pytest.raises(InputError, match=r"line 400002: it is not UTF-8"):
        shop.read(("user,item\n" + "é,xyz\n" * 400_000).encode() + b"a,\xe9t\n")


def test_cancelled_rows_are_pointed_out_and_one_setting_drops_them(shop):
    shop.write("events.csv", "user,item,Order Status\na,x,Paid\na,y,cancelled\nb,x,\n")
    assert "'cancelled' in 'Order Status'" in shop.night().check("Rows are sales").finding
    night = shop.night({"path": "events.csv", "only": {"Order Status": ["paid", "sent"]}})
    assert night.rows.set_aside == {"not in events.only": 2}
