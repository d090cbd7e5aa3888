import csv
import gzip
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from penchant.cli.export_opt_outs import read_opt_outs
from penchant.errors import InputError
from penchant.lake import Lake
from penchant.serving import exports
from penchant.serving.opt_outs import opted_out
from tests.support import snapshot

READERS = {"parquet": pl.read_parquet, "csv": pl.read_csv, "jsonl": pl.read_ndjson}
CUSTOMERS = pl.Series("user_id", ["007", "12347", "13047", "17850", "NA", "Zoë", "名前"])


@pytest.mark.parametrize("kind", READERS)
def test_an_export_is_the_answer_with_a_stamp(model, tmp_path, kind):
    path, expected = tmp_path / "new" / f"lists.{kind}", model.recommend()
    assert model.export("recommendations", path) == {path: expected.height}
    found = READERS[kind](path)
    assert_frame_equal(found.drop("version", "data_through"), expected, check_dtypes=False)
    assert set(found["version"]) == {model.version}
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("top", [2, 12])
def test_the_top_few_stand_on_one_row(model, users, tmp_path, top):
    model.export("recommendations", tmp_path / "wide.csv", top=top, wide=True)
    row = pl.read_csv(tmp_path / "wide.csv").row(
        by_predicate=pl.col("user_id") == users[0], named=True
    )
    expected = model.recommend(users[0], top)
    for name in ("item_id", "title", "reason"):
        assert [row[f"{name}_{place + 1}"] for place in range(top)] == expected[name].to_list()


@pytest.mark.parametrize("customers", [0, 1])
def test_someone_new_since_the_night_can_opt_out(model, users, tmp_path, customers):
    answer, opted = model.recommend(["visitor", *users[:2]]), ["visitor", *users[:customers]]
    model.export(answer, tmp_path / "mail.parquet", opt_out=opted)
    assert set(pl.read_parquet(tmp_path / "mail.parquet")["user_id"]) == set(users[customers:2])


def test_csv_cells_are_never_formulas(model, tmp_path):
    risky = ["=SUM(A1)", "+A1", "-1+2", "@x", " =1", "\tx", "\r=1"]
    harmless = ["-5", "a=b", "007", 'a,"b"\nc', "名前"]
    table = pl.DataFrame({"text": risky + harmless}).with_columns(
        several=pl.concat_list("text"), number=-1.5
    )
    model.export(table, tmp_path / "cells.csv")
    with (tmp_path / "cells.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    for name in ("text", "several"):
        assert [row[name] for row in rows] == ["'" + each for each in risky] + harmless
    assert {row["number"] for row in rows} == {"-1.5"}


def test_the_control_group_is_seeded_and_the_same_in_every_table(model, dataset, users, tmp_path):
    def groups(table, seed):
        written = model.export(table, tmp_path / "a.csv", control=0.25, seed=seed, opt_out=users)
        return [set(pl.read_csv(path)["user_id"]) for path in written]

    mailed, held = groups("recommendations", 1)
    assert mailed.isdisjoint(held) and mailed | held == set(dataset.users.ids) - set(users)
    assert len(held) / len(mailed | held) == pytest.approx(0.25, abs=0.07)
    assert groups("preferences", 1) == [mailed, held] != groups("preferences", 2)


@pytest.mark.parametrize(
    ("table", "name", "options"),
    [
        ("recommendations", "lists.xlsx", {}),
        ("recommendations", "lists.csv", {"control": 10}),
        ("recommendations", "lists.csv", {"opt_out": "opt-outs.csv"}),
        ("similar_items", "lists.csv", {"control": 0.1}),
        ("segments", "lists.csv", {"wide": True}),
        ({"yes": 0.5}, "lists.csv", {}),
        ("preferences", "lists.csv", {"category": "Coffee"}),
    ],
)
def test_a_senseless_export_writes_nothing(model, tmp_path, table, name, options):
    with pytest.raises(InputError):
        model.export(table, tmp_path / name, **options)
    assert not list(tmp_path.iterdir())


def test_a_failed_export_leaves_the_old_file(model, tmp_path, monkeypatch):
    def fill_the_disk(rows, path):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "lists.csv").write_text("old")
    before = snapshot(tmp_path)
    monkeypatch.setitem(exports.WRITERS, ".csv", fill_the_disk)
    with pytest.raises(InputError, match="No space"):
        model.export("recommendations", tmp_path / "lists.csv", control=0.1)
    assert snapshot(tmp_path) == before


def test_nothing_is_exported_over_what_must_stay(shop, cli, users):
    (shop / "out.csv").write_text(users[0])
    before = snapshot(shop)
    for target in (
        "data_lake/current/preferences.parquet",
        "data_lake/clean/a.csv",
        "out.csv",
        ".",
    ):
        assert cli("export", "recommendations", target, "--opt-out", "out.csv").code == 1
    assert snapshot(shop) == before
    (shop / "out.csv").rename("mail.control.csv")
    again = "export", "recommendations", "mail.csv", "--opt-out", "mail.control.csv"
    assert (cli(*again).code, cli(*again, "--control", 0.1).code) == (0, 1)


def opted_out_by(tmp_path, content, name="out.csv", column=None):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return set(opted_out(read_opt_outs(path, column, CUSTOMERS), CUSTOMERS, Lake(tmp_path)))


@pytest.mark.parametrize(
    "content",
    [
        "17850\n12347\n",
        "\ufeff17850\r\n12347",
        "user_id\n17850.0\n\n 12347 \n99999\n",
        "17850\nuser_id\n12347\n",
        "17850\n12347\0\n",
        'user_id,why\n17850,"moved,\nfar away"\n12347,\n',
        "Kunde\n17850\n12347\n",
        'Opt-outs of May\n\nwhen;CustomerID\n13047;"17,850"\n2024;12347\n',
        "a@example.org,17850\nb@example.org,12347\n",
        "Datum,Kunde\n2024-01-01,17850\n2024-01-02,12347\n",
        "17850\n12347\n".encode("utf-16"),
    ],
)
def test_an_opt_out_file_matches_in_any_usual_form(tmp_path, content):
    assert opted_out_by(tmp_path, content) == {"17850", "12347"}


def test_opt_outs_match_ids_that_were_mangled_or_look_missing(tmp_path):
    assert opted_out_by(tmp_path, "7\nNA\nZOË\n名前\n") == {"007", "NA", "Zoë", "名前"}
    assert opted_out_by(tmp_path, gzip.compress(b"17850"), "out.csv.gz") == {"17850"}
    assert opted_out_by(tmp_path, '{"user_id": 17850.0}', "out.jsonl") == {"17850"}
    assert opted_out_by(tmp_path, "user_id\n") == set()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ("email\na@example.org\n", "None of the 1 ids"),
        ("17850,12347\n13047,1\n", "--opt-out-column"),
        ("customer_id,client_id\n17850,12347\n", "--opt-out-column"),
        ("user_id\n17850\n1.23E+04\n", "rounded"),
        ("sep=,\n17850\n12347\n", "line 1"),
        ("user_id,email\n,a@example.org\n", "line 2: the id is missing"),
        ("user_id,email\n17850,\n,12347\n", "line 3: the id is missing"),
        ('user_id,why\n17850,moved\n12347,"unclosed\n13047,x\n', "line"),
    ],
)
def test_a_doubtful_opt_out_file_stops_the_export(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        opted_out_by(tmp_path, content)


def test_rows_without_an_id_are_counted(tmp_path, capsys):
    assert opted_out_by(tmp_path, "user_id,email\n17850,\n,\n,a@example.org\n") == {"17850"}
    assert "no id in 1 of its rows" in capsys.readouterr().out


def test_a_list_of_erased_people_is_no_mistake(tmp_path):
    lake = Lake(tmp_path)
    lake.forgotten().including(["gone"]).write(lake.forgotten_record)
    assert opted_out_by(tmp_path, "gone\n") == set()


@pytest.mark.parametrize("name", ["out.xlsx", "out.parquet", "out.csv.gz"])
def test_a_damaged_opt_out_file_is_named(tmp_path, name):
    with pytest.raises(InputError, match=name):
        opted_out_by(tmp_path, gzip.compress(b"17850\n" * 99)[:-12], name)


def test_the_opt_out_column_can_be_named(tmp_path):
    assert opted_out_by(tmp_path, "17850,12347\n13047,1\n", column="1") == {"17850", "13047"}
    assert opted_out_by(tmp_path, "user_id,old\n17850,12347\n", column="old") == {"12347"}
    with pytest.raises(InputError, match="'old'"):
        opted_out_by(tmp_path, "user_id,old\n17850,12347\n", column="olde")


@given(st.lists(st.text("07a.A ", min_size=1, max_size=3), min_size=2, unique=True))
def test_exact_opt_outs_match_those_customers_alone(ids):
    assert set(opted_out(ids[::2], pl.Series("user_id", ids), Lake.at(Path()))) == set(ids[::2])
