"""Promotion, rollback, freshness, damage and erasure, through the command line."""

import getpass
import json
import re
import shutil
from datetime import UTC, datetime
from pathlib import Path

import polars as pl
import pytest

import penchant
from penchant.lake import Lake
from penchant.lake.versions import all_versions, current_name, seal
from penchant.operations.retention import prune
from penchant.schemas.operations import RetentionSettings
from tests.support import current, small_shop, with_next_day, write_events

EVENTS = small_shop().events


def copies(count, **changes):
    """More versions, each newer than the last, without the wait for more nights."""
    original, names = current(), [f"v-{number:08x}" for number in range(count)]
    for name in names:
        folder = shutil.copytree(original.folder, original.folder.with_name(name))
        seal(
            folder, original.manifest | {"version": name, "created_at": datetime.now(UTC)} | changes
        )
    return names


def test_each_rollback_goes_one_further_back_and_the_history_says_who_and_why(cli, shop):
    first, (second, third) = current().name, copies(2)
    cli("promote", second)
    cli("promote", third, "--why", "for the sale")
    assert second in cli("rollback", "--why", "odd lists").out
    assert Path("data_lake/current").resolve().name == second
    assert f"{third}. It was taken out of service" in cli("status").out
    assert first in cli("rollback").out
    assert "no earlier version" in cli("rollback").err
    moves = json.loads(cli("versions", "--history", "--json").out)
    assert [each["version"] for each in moves] == [first, second, third, second, first]
    assert (moves[3]["by"], moves[3]["why"]) == (getpass.getuser(), "odd lists")
    assert [each["current"] for each in json.loads(cli("versions", "--json").out)] == [
        True,
        False,
        False,
    ]


@pytest.mark.parametrize("by_rollback", [True, False])
def test_a_night_with_nothing_new_does_not_undo_a_person_s_choice(cli, shop, by_rollback):
    made, (other,) = current().name, copies(1, recipe="another")
    cli("promote", other)
    if by_rollback:
        assert cli("promote", made).code == cli("rollback").code == 0
    assert "taken out of service" in cli("run").out
    assert current().name == other


def test_a_refused_night_can_be_let_through_as_an_intended_change(cli, shop):
    write_events(EVENTS.with_columns(pl.col("user_id").reverse()))
    assert cli("run").code == 3
    assert (
        "experiment"
        in cli("run", "--set", "validation.accept_changes=true", "--set", "gate.margin=1").out
    )
    assert cli("run").code == 3
    waived = ("--set", "validation.accept_changes=true", "--set", "gate.margin=1", "--promote")
    assert "Promoted" in cli("run", *waived).out


def test_a_stock_export_with_nothing_on_sale_is_refused(cli, shop):
    small_shop().items.with_columns(available=False).write_csv("items.csv")
    night = cli("run")
    assert (night.code, "No item may be listed" in night.err) == (3, True)


def test_a_refusal_needs_force_and_unsound_outputs_are_final(cli, shop):
    (refused,) = copies(1, gate=[{"name": "history", "result": "failed", "finding": "Rewritten."}])
    assert "Rewritten. Add --force" in cli("promote", refused).err
    assert cli("promote", refused, "--force").code == 0
    cli("rollback")
    shutil.rmtree(Path("data_lake/versions", refused))
    (unsound,) = copies(1, gate=[{"name": "sound outputs", "result": "failed", "finding": "NaN."}])
    assert "cannot be promoted" in cli("promote", unsound, "--force").err


def test_an_unknown_version_gets_the_nearest(cli, shop):
    assert current().name in cli("promote", current().name[:-1]).err


def test_retention_spares_the_current_version_its_predecessor_and_other_people_s_files(cli, shop):
    first, names, lake = current().name, copies(5), Lake(shop / "data_lake")
    cli("promote", names[1])
    (lake.raw / "exports").mkdir()
    prune(lake, RetentionSettings(versions=1), names[4], used=())
    assert {each.name for each in all_versions(lake)} == {first, names[1], names[4]}
    assert (lake.raw / "exports").exists()


def test_a_dead_exporter_is_stale_though_the_version_is_new(cli, shop):
    assert cli("status").code == cli("status", "--max-age", "9999w").code == 0
    stale = cli("status", "--max-age", "36h")
    assert stale.code == 1
    assert "the newest data is" in stale.out
    assert "the current version is" not in stale.out
    for age in ("soon", ""):
        assert "written like" in cli("status", "--max-age", age).err


def test_an_old_version_is_stale_though_its_data_is_not(cli, shop):
    (old,) = copies(1, data_through=datetime.now(UTC), created_at=datetime(2020, 1, 1, tzinfo=UTC))
    cli("promote", old)
    assert json.loads(cli("status", "--max-age", "36h", "--json").out)["stale"][0].startswith(
        "the current version"
    )


@pytest.mark.parametrize("file", ["recommendations.parquet", "manifest.json", "als/users.parquet"])
def test_a_damaged_version_is_refused_and_the_next_night_replaces_it(cli, shop, file):
    path = current().folder / file
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(penchant.PenchantError, match="is damaged"):
        penchant.load("data_lake")
    assert cli("run").code == 0
    assert not current().is_damaged()


def test_an_experiment_does_not_replace_a_damaged_version_unasked(cli, shop):
    damaged = current()
    damaged.report.unlink()
    assert "is an experiment" in cli("run", "--set", "als.factors=8").out
    assert current_name(Lake(Path("data_lake"))) == damaged.name


def test_a_mistyped_lake_is_not_an_empty_one(cli, shop):
    for lake in ("typo", "~nobody-at-all/lake"):
        assert "There is no lake" in cli("versions", "--lake", lake).err


def test_a_flipped_byte_is_found_before_promotion(cli, shop):
    (name,) = copies(1)
    path = Path("data_lake/versions", name, "preferences.parquet")
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)
    assert "preferences.parquet is missing or has changed" in cli("promote", name).err


@pytest.mark.parametrize("file", ["lake.json", "current/manifest.json"])
def test_a_newer_format_is_neither_read_nor_replaced(cli, shop, file):
    path = Path("data_lake", file)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"format": 2}))
    for command in ("status", "run"):
        assert "has format 2" in cli(command).err


def files_holding(text):
    def holds(path):
        content = (
            pl.read_parquet(path).write_ndjson().encode() if path.suffix == ".parquet" else b""
        )
        return text.encode() in content + path.read_bytes()

    return [path for path in Path("data_lake").rglob("*") if path.is_file() and holds(path)]


def test_a_forgotten_person_is_in_no_file_even_after_a_rollback_and_another_night(cli, shop):
    faulty = (
        EVENTS.filter(pl.col("user_id") == "C0001").head(1).with_columns(rating=pl.lit(99, pl.Int8))
    )
    write_events(pl.concat([with_next_day(EVENTS), faulty]))
    assert cli("run").code == 0
    shown = re.findall(r"C\d{4}", current().report.read_text())
    people = {"C0001", *shown[:1]}
    others = penchant.load("data_lake").recommend(["C0300"], n=12)
    assert len(files_holding("C0001")) > 20

    assert cli("forget", *people, "nobody").out.count("Erased") == len(people)
    assert penchant.load("data_lake").recommend(["C0300"], n=12).height == others.height
    assert cli("rollback").code == 0
    assert [path for each in people for path in files_holding(each)] == []
    write_events(with_next_day(with_next_day(EVENTS)))
    assert "Promoted" in cli("run").out
    assert [path for each in people for path in files_holding(each)] == []
    assert penchant.load("data_lake").recommend(["C0001"])["fallback"].all()


def test_forgetting_leaves_a_damaged_version_s_readable_tables(cli, shop):
    current().report.write_text("C0001, saved again by a browser")
    Path("data_lake/current/buy_again.parquet").write_text("C0001 in a torn file")
    assert "Erased" in cli("forget", " C0001 ").out
    assert files_holding("C0001") == []
    assert pl.read_parquet("data_lake/current/recommendations.parquet").height > 1000


def test_forgetting_in_the_wrong_folder_fails(cli, shop):
    assert "no lake" in cli("forget", "C0001", "--lake", "mistyped").err
    assert not Path("mistyped").exists()
