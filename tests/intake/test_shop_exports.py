"""The habits of real shops' exports."""

import polars as pl
import pytest

from penchant.errors import InputError
from penchant.intake import AmbiguityError, DataRejectedError

SOUND = "".join(f"C{n:04},i{n % 7},4\n" for n in range(100, 140))


def test_later_lines_of_an_order_inherit_its_status(shop):
    lines = ["#1,a,paid,x", "#1,a,,y", "#2,b,refunded,x", "#2,b,,z", "#3,b,,w"]
    text = "\n".join(["Name,Email,Financial Status,Lineitem sku", *lines])
    night = shop.read(text, source={"only": {"Financial Status": ["paid"]}})
    assert night.events.select("order_id", "item_id").rows() == [("#1", "x"), ("#1", "y")]


@pytest.mark.parametrize("headers", ["product_qty,date_created", "Menge,Datum"])
def test_other_usual_names_of_quantity_and_date_are_read(shop, headers):
    night = shop.read(f"user,item,{headers}\na,x,-1,2024-01-31\n")
    assert night.events["quantity"].to_list() == [-1]
    assert night.quality.profile.last_event.day == 31


@pytest.mark.parametrize(
    ("column", "header", "cell"),
    [("quantity", "Net Qty", "2"), ("timestamp", "Paid at", "2024-01-31")],
)
def test_an_unused_column_that_looks_like_ours_is_a_question(shop, column, header, cell):
    text = f"user,item,{header},birth_date,stock_qty\na,x,{cell},1990-01-31,3\n"
    with pytest.raises(AmbiguityError, match=f"'{header}' could be the {column}") as asked:
        shop.read(text)
    assert list(asked.value.choices.values()) == [header, ""]
    assert shop.read(text, source={column: ""}).rows.kept == 1


def test_ids_rounded_with_a_decimal_comma_are_quarantined(shop):
    night = shop.read("user;item\na;x\na;4,00630E+12\na;4E+12\n")
    assert night.rows.quarantined == {"id was rounded like a number": 2}


def test_a_line_id_beside_a_product_id_is_a_question(shop):
    with pytest.raises(AmbiguityError, match="'SKU' or 'Item ID'"):
        shop.read("user,Item ID,SKU\na,1,x\n")


def test_names_and_addresses_are_never_stored(shop):
    personal = ["Billing First Name", "Last Name (Shipping)", "Billing Address1", "reviewerName"]
    personal += ["Vorname", "Nachname", "Straße", "PLZ", "Lieferadresse", "Kundenname"]
    harmless = ["brand_name", "customer_group_name", "billing_country"]
    cells = dict.fromkeys(personal, "secret") | dict.fromkeys(harmless, "plain")
    shop.read(pl.DataFrame({"user": "a", "item": "x"} | cells))
    (stored,) = pl.read_parquet(shop.lake.raw / "*/*.parquet").rows()
    assert (stored.count("secret"), stored.count("plain")) == (0, 3)


@pytest.mark.parametrize(
    ("header", "cell", "kept"),
    [("order_id", "7", 1), ("date", "2024-01-31 09:30", 1), ("date", "2024-01-31", 2)],
)
def test_a_changed_status_does_not_make_a_second_purchase(shop, header, cell, kept):
    for status in ("paid", "sent"):
        shop.write(f"{status}.csv", f"user,item,{header},status\na,x,{cell},{status}\n")
    assert shop.night({"path": "*.csv", "timezone": "Europe/Berlin"}).rows.kept == kept


def test_what_is_out_of_stock_or_unreadable_is_not_available(shop):
    words = ["in_stock", "instock", "Out-of-stock", "outofstock", "ask us"]
    shop.write("items.csv", pl.DataFrame({"sku": list("abcde"), "stock_status": words}))
    night = shop.read(pl.DataFrame({"user": "u", "item": list("abcde")}), items="items.csv")
    assert night.items["available"].to_list() == [True, True, False, False, False]
    assert night.faults == [(6, "available is not yes, no or a count")]


def test_reviews_of_other_ids_than_the_orders_stop(shop):
    shop.write("orders.csv", "user,sku\na,MUG\nb,CUP\n")
    shop.write("reviews.csv", "user,product_id,rating\na,17,5\n")
    with pytest.raises(DataRejectedError, match=r"reviews have '17'.*'CUP'.*least_shared_ids"):
        shop.night("*.csv")
    shop.write("reviews.csv", "user,product_id,rating\nz,MUG,5\n")
    assert shop.night("*.csv").check("The reviews' users match the orders'").result == "warning"


@pytest.mark.parametrize("last", ["a,,4,1", "a,x,660,1"])
def test_a_whole_last_row_with_a_fault_is_not_called_cut(shop, last):
    shop.write("events.csv", "user,item,rating,qty\n" + SOUND.replace("\n", ",1\n") + last)
    assert shop.night().rows.kept == 40


def test_rows_without_an_item_are_set_aside_unless_they_are_most(shop):
    shop.write("events.csv", "user,item,rating\n" + SOUND + "a,,\n" * 20)
    shop.write("items.csv", "sku,image\ni1,front\n" + ",back\n" * 9)
    night = shop.night(items="items.csv")
    assert night.rows.set_aside == {"no item": 20}
    assert night.quality.rows["items"].set_aside == {"no id": 9}
    shop.write("items.csv", "sku,image\n" + ",back\n" * 9)
    with pytest.raises(DataRejectedError, match="no id: 9 of 9"):
        shop.night(items="items.csv")
    shop.write("events.csv", "user,item,rating\n" + SOUND + "a,,\n" * 41)
    with pytest.raises(DataRejectedError, match=r"no item: 41 of 81.*events.item_id"):
        shop.night()


def customers(counts):
    return "user,item\n" + "".join(f"{user},x\n" * count for user, count in counts.items())


@pytest.mark.parametrize(
    "counts",
    [
        {0: 50, 1: 17} | dict.fromkeys(range(2, 135), 1),
        {0: 12, 501: 17} | dict.fromkeys(range(600, 700), 1),
        {"guest": 10} | dict.fromkeys(range(300), 1),
    ],
)
def test_a_prominent_stand_in_is_a_question(shop, counts):
    with pytest.raises(AmbiguityError, match=r"exclude\.guests"):
        shop.read(customers(counts))


@pytest.mark.parametrize("counts", [{0: 30, 1: 10, 2: 5}, {n: 40 - n for n in range(20)}])
def test_customers_who_are_numbered_from_zero_are_no_question(shop, counts):
    assert shop.read(customers(counts)).users.height == len(counts)


def test_a_first_row_that_may_be_data_is_not_quoted(shop):
    with pytest.raises(InputError, match=r"events\.columns") as stop:
        shop.read("carol,mug,red\ndave,cup,blue\n")
    assert "carol" not in str(stop.value)


@pytest.mark.parametrize("rows", [5, 50])
@pytest.mark.parametrize("cell", ["carol@x.com", "C0007", "dave", "excellent"])
def test_a_cell_that_could_be_a_customer_is_not_shown(shop, cell, rows):
    shop.write("events.csv", f"user,item,rating\n{SOUND}dave,x,4\n" + f"a,x,{cell}\n" * rows)
    with pytest.raises(InputError, match="not a number") as stop:
        shop.night()
    pages = [path.read_text() for path in shop.lake.rejected.glob("*.[hj]*")]
    assert (cell in "".join([str(stop.value), *pages])) == (cell == "excellent")
