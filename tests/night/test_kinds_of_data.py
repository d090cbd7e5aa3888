"""The whole flow on each kind of data, and on input that it must refuse."""

import json
from pathlib import Path

import polars as pl
import pyagrum
import pytest

from penchant.schemas.outputs import OUTPUTS
from penchant.simulate import simulate_shop
from tests.support import QUICK, current, snapshot, write_events

EVENTS = simulate_shop(4000).events
SALES = EVENTS.filter(pl.col("quantity") > 0)
KINDS = {
    "ratings alone": SALES.drop_nulls("rating").select("user_id", "item_id", "rating", "timestamp"),
    "purchases alone": EVENTS.drop("rating"),
    "an undated mix": SALES.select("user_id", "item_id", "rating"),
    "bare pairs": SALES.select("user_id", "item_id"),
    "five rows": SALES.head(5),
    "one row": SALES.head(1),
    "one customer": SALES.head(300).with_columns(user_id=pl.lit("only")),
    "one item": SALES.head(300).with_columns(item_id=pl.lit("only")),
    "likes alone": SALES.select("user_id", "item_id", rating=1),
}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("penchant.toml").write_text(QUICK)
    return tmp_path


def test_a_night_leaves_what_the_lake_promises(lake):
    version = current(lake)
    assert json.loads((lake / "current.json").read_text()) == {"version": version.name}
    assert {"events", "items", "users", "quarantine"} == {
        each.stem for each in lake.glob("clean/*.parquet")
    }
    for name, schema in OUTPUTS.items():
        table = pl.read_parquet(lake / "current" / f"{name}.parquet")
        assert table.schema == schema
        assert table["version"].unique().to_list() == [version.name]
    assert {"format", "settings", "inputs", "libraries", "seed", "timings"} <= set(version.manifest)
    assert version.manifest["settings"]["als"]["factors"] is not None
    assert {each.suffix for each in version.folder.rglob("*.*")} == {
        ".parquet",
        ".json",
        ".html",
        ".bif",
    }
    assert version.metrics["lists"]["over"]["popularity"]["low"] > 0.3
    assert "preference" in pyagrum.loadBN(str(version.folder / "network.bif")).names()


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_data_gives_a_version(cli, folder, kind):
    write_events(KINDS[kind])
    night = cli("run", "--events", "events.csv")
    assert night.code == 0, night.err
    assert "Promoted" in night.out
    tables = {name: current().table(name).collect() for name in OUTPUTS}
    assert {name: table.schema for name, table in tables.items()} == OUTPUTS
    assert tables["preferences"]["probability"].is_between(0, 1).all()
    if KINDS[kind]["user_id"].n_unique() > 1 and KINDS[kind]["item_id"].n_unique() > 20:
        assert tables["recommendations"].height == 10 * KINDS[kind]["user_id"].n_unique()
    assert ("rating model was skipped" in night.out) == (
        current().metrics["ratings"] is None
    ) or KINDS[kind].height <= 300


BAD = {
    "missing.csv": (None, []),
    "item_id": ("user_id,colour\n1,red\n", []),
    "no rows": ("user_id,item_id\n", []),
    "excellent": ("user_id,item_id,rating\n1,a,excellent\n2,b,poor\n", []),
    "als.factorz": ("user_id,item_id\n1,a\n", ["--set", "als.factorz=3"]),
    "split.method": ("user_id,item_id\n1,a\n", ["--set", "split.method=time"]),
    "category 'Tea'": ("user_id,item_id\n1,a\n", ["--set", 'lists.categories=["Tea"]']),
    "no such block": ("user_id,item_id\n1,a\n", ["--set", "notify.block=slack-webhook/nobody"]),
}


@pytest.mark.parametrize("cause", BAD)
def test_bad_input_gets_one_message_and_makes_no_lake(cli, folder, cause):
    content, more = BAD[cause]
    if content:
        Path("bad.csv").write_text(content)
    night = cli("run", "--events", "bad.csv" if content else "missing.csv", *more)
    assert night.code == 1
    assert cause in night.err.splitlines()[-1]
    assert night.err.count("Error") == 1
    assert not Path("data_lake").exists()


def test_bad_input_leaves_a_lake_as_it_was(cli, shop):
    before = snapshot("data_lake")
    Path("new.csv").write_text("user_id,item_id\n1,P0001\n")
    Path("bad.csv").write_text("user_id,colour\n1,red\n")
    assert cli("run", "--events", "new.csv", "--events", "bad.csv").code == 1
    assert snapshot("data_lake") == before


def test_a_folder_of_someone_s_own_files_is_not_taken_for_a_lake(cli, folder):
    write_events(EVENTS)
    Path("cache").mkdir()
    Path("cache/mine.txt").write_text("precious")
    night = cli("run", "--events", "events.csv", "--lake", ".")
    assert (night.code, "not a Penchant lake" in night.err) == (1, True)
    assert Path("cache/mine.txt").exists()


def test_the_demo_never_takes_the_place_of_real_data(cli, shop):
    assert "holds real data" in cli("demo").err


def test_real_data_after_the_demo_is_a_first_version(cli, folder):
    assert "Simulated data" in cli("demo", "--size", 6000, "--set", "tuning.trials=1").out
    demo = current().name
    write_events(KINDS["five rows"])
    assert "first version" in cli("run", "--events", "events.csv").out
    assert "is the demo's" in cli("rollback").err
    assert "is the demo's" in cli("promote", demo, "--force").err
    assert "holds real data" in cli("run", "--config", "penchant_demo/penchant.toml").err


def test_set_reaches_every_file_of_events(cli, folder):
    for name in ("a.csv", "b.csv"):
        Path(name).write_text(f"who,item_id,date\n{name},x,01/02/2024\n{name},y,03/04/2024\n")
    reading = ("--set", "events.date_order=day-first", "--set", "events.user_id=who")
    night = cli("run", "--events", "a.csv", "--events", "b.csv", *reading)
    assert "2 users, 2 items, through 2024-04-03" in night.out, night.err


def test_titles_stay_text_in_the_terminal(cli, folder):
    title = pl.format("\x1b[2J[bold]{}[/bold]", "item_id")
    write_events(SALES.select("user_id", "item_id", title=title))
    for shown in (
        cli("run", "--events", "events.csv").out,
        cli("recommend", SALES["user_id"][0]).out,
    ):
        assert "[bold]P0" in shown
        assert "\x1b" not in shown
