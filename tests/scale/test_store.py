"""A lake in an object store: nights, failures and recovery."""

import itertools
import os
import socket
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import Mock

import polars as pl
import pytest
from polars.testing import assert_frame_equal

from penchant import load
from penchant.errors import StoreError
from penchant.lake import Lake, bucket, locks, pointer
from penchant.lake.files import file_sizes, remove, replace_json
from penchant.lake.stored import StoredPath
from penchant.lake.versions import all_versions, current_name, open_version, seal
from penchant.lake.writing import replacing_folder, writing
from penchant.schemas.outputs import OUTPUTS
from tests.scale.servers import LOOPBACK, SECRET, free_port, new_bucket, upload
from tests.support import current, with_next_day, write_events


@pytest.fixture
def moved(shop, store, monkeypatch):
    """The shop's lake, moved to the store as the docs say, with new events waiting."""
    place = new_bucket() / "lake"
    remove(shop / "data_lake/cache")
    upload(shop / "data_lake", place)
    upload(shop / "data_lake/current", place / "current")  # tools follow the link
    monkeypatch.setenv("PENCHANT_LAKE", str(place))
    write_events(with_next_day(pl.read_csv("events.csv", try_parse_dates=True)))
    return Lake(place)


def shown_in_current(lake):
    tables = (pl.read_parquet((lake.current / f"{name}.parquet").fetch()) for name in OUTPUTS)
    return {version for table in tables for version in table["version"].unique()}


def test_nights_rollback_retention_and_erasure(cli, moved):
    first = current_name(moved)
    assert cli("run").code == 0
    second = current_name(moved)
    assert shown_in_current(moved) == {second} != {first}
    assert "Nothing is new" in cli("run").out
    assert cli("rollback").code == 0
    assert shown_in_current(moved) == {first} == {current_name(moved)}
    assert cli("promote", second).code == 0

    write_events(with_next_day(pl.read_csv("events.csv", try_parse_dates=True), days=2))
    assert cli("run", "--set", "retention.versions=1", "--promote").code == 0
    assert {each.name for each in all_versions(moved)} == {second, current_name(moved)}
    assert not [path for path in moved.root.files() if first in str(path)]

    model = load(str(moved.root))
    user = model.recommend()["user_id"][0]
    for command in (["status"], ["compare", second], ["explain", user, "P0100"], ["report"]):
        assert cli(*command).code == 0
    assert cli("audience", "--category", "Coffee", "--back-test").code == 0
    assert f"Erased '{user}'" in cli("forget", user).out
    assert model.recommend(user)["fallback"].all()
    for path in moved.root.files():
        if path.name.endswith(".parquet"):
            assert user not in pl.read_parquet(path.fetch()).get_column("user_id", default=[])
        else:
            assert user.encode() not in path.read_bytes()
    assert not any(each.is_damaged() for each in all_versions(moved))


def test_rejected_data_leaves_its_report_and_nothing_else(cli, moved):
    write_events(pl.read_csv("events.csv", try_parse_dates=True).head(2000))
    night = cli("run")
    assert night.code == 1 and f"{moved.rejected}/validation.html" in night.err
    assert (moved.rejected / "validation.html").is_file() and not moved.cache.exists()
    assert_frame_equal(load(str(moved.root)).recommend(), load("data_lake").recommend())


def assert_night_stops(cli, lake, monkeypatch, variables, cause):
    before, started = lake.root.files(), time.monotonic()
    with monkeypatch.context() as patch:
        for name, value in variables.items():
            patch.setenv(name, value)
        night = cli("run")
    assert time.monotonic() - started < 60
    assert night.code == 1 and cause in night.err and SECRET not in night.err
    assert lake.root.files() == before


def test_a_store_that_is_down_is_a_clear_error(cli, moved, monkeypatch):
    endpoint = {"AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{free_port()}"}
    assert_night_stops(cli, moved, monkeypatch, endpoint, "does not answer")


def test_a_missing_bucket_or_key_is_named(cli, moved, monkeypatch):
    nowhere = {"PENCHANT_LAKE": "s3://nowhere/lake"}
    assert_night_stops(cli, moved, monkeypatch, nowhere, "bucket of s3://nowhere/lake")
    no_keys = {"AWS_ACCESS_KEY_ID": "", "AWS_SECRET_ACCESS_KEY": ""}
    assert_night_stops(cli, moved, monkeypatch, no_keys, "no credentials")


def test_a_mistaken_endpoint_is_named_and_not_repeated(cli, moved, monkeypatch):
    schemeless = {"AWS_ENDPOINT_URL": f"me:{SECRET}@{LOOPBACK}:{free_port()}"}
    assert_night_stops(cli, moved, monkeypatch, schemeless, "must be an address like")
    secure = {"AWS_ENDPOINT_URL": os.environ["AWS_ENDPOINT_URL"].replace("http:", "https:")}
    assert_night_stops(cli, moved, monkeypatch, secure, "no secure connection")


def test_a_download_that_breaks_off_is_repeated(store, monkeypatch):
    content, is_cut = b"rows" * 1000, itertools.cycle([True, False])

    class Unsteady(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(200)
            self.send_header("Content-Length", len(content))
            self.send_header("ETag", '"a"')
            self.end_headers()

        def do_GET(self):
            self.do_HEAD()
            self.wfile.write(content[:100] if next(is_cut) else content)

    with HTTPServer((LOOPBACK, 0), Unsteady) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{server.server_port}")
        path = StoredPath.of("s3://unsteady/file")
        path._download()
        assert path.copy.read_bytes() == path.read_bytes() == content
        server.shutdown()


def test_a_store_that_goes_silent_in_publishing_leaves_the_current_version(cli, moved, monkeypatch):
    put, silent_since = StoredPath.put, []
    with monkeypatch.context() as patch, socket.create_server((LOOPBACK, 0)) as silent:

        def put_until_publishing(path, source):
            if "versions" in path.key.parts and path.name == "report.html":
                patch.setenv("AWS_ENDPOINT_URL", f"http://{LOOPBACK}:{silent.getsockname()[1]}")
                silent_since.append(time.monotonic())
            put(path, source)

        patch.setattr(StoredPath, "put", put_until_publishing)
        night = cli("run")
    assert time.monotonic() - silent_since[0] < 60
    monkeypatch.setattr(locks, "LEASE_SECONDS", 3)  # the night could not give its lease back
    assert night.code == 1 and "does not answer" in night.err
    assert [each.name for each in all_versions(moved)] == [current_name(moved)] == [current().name]
    assert cli("run").code == 0
    assert current_name(moved) != current().name
    assert not [path for path in moved.root.files() if ".unfinished-" in str(path)]


class Killed(BaseException):
    pass


def publish(lake, name, text):
    with replacing_folder(lake.versions / name) as folder:
        for table in OUTPUTS:
            pl.DataFrame({"version": [name], "text": text}).write_parquet(
                folder / f"{table}.parquet"
            )
        seal(folder, {"version": name})
    pointer.promote(lake, name, "a test")


@pytest.mark.parametrize("name", ["v-0000000b", "v-0000000a"], ids=["new", "rewritten"])
def test_a_writer_killed_at_any_write_leaves_whole_versions(store, monkeypatch, name):
    for last_write in itertools.count(0, 2):
        lake, writes = Lake(new_bucket()), itertools.count()
        with writing(lake):
            publish(lake, "v-0000000a", "old")

        def guard(_, writes=writes, last_write=last_write):
            if next(writes) >= last_write:
                raise Killed

        try:
            with monkeypatch.context() as patch, writing(lake):
                patch.setattr(StoredPath, "_pass_guards", guard)
                publish(lake, name, "new")
            break
        except Killed:
            assert not any(each.is_damaged() for each in (open_version(lake), *all_versions(lake)))
        with writing(lake):
            version = open_version(lake)
            assert not version.is_damaged() and shown_in_current(lake) == {version.name}
    assert last_write > 8


@pytest.mark.parametrize("is_stored", [True, False])
def test_what_a_killed_run_left_is_swept_after_a_move(store, tmp_path, is_stored):
    lake = Lake(new_bucket() if is_stored else tmp_path / "lake")
    with writing(lake):
        publish(lake, "v-0000000a", "kept")
        replace_json("kept", lake.raw / "whole/reading.json")
    before = file_sizes(lake.root).keys()
    from_a_disk = ["versions/.unfinished-0a-v-0000000b/lists", "raw/whole/.unfinished-0a-part"]
    from_a_store = ["raw/.unfinished-half", "raw/half/reading.json"]
    marked = ["versions/.unfinished-.replacement-v-0000000a", "versions/.replacement-v-0000000a/x"]
    for name in (*from_a_disk, *from_a_store, *marked):
        replace_json("left", lake.root / name)
    with writing(lake):
        assert file_sizes(lake.root).keys() == before and not open_version(lake).is_damaged()


def test_a_reader_keeps_no_copy_of_what_was_pruned_or_rewritten(store):
    lake = Lake(new_bucket())
    with writing(lake):
        for name in "abc":
            publish(lake, f"v-0000000{name}", "old")
    pruned, rewritten, kept = (each.folder / "buy_again.parquet" for each in all_versions(lake))
    pruned.unlink()
    rewritten.touch()
    assert pruned.copy.exists() and rewritten.copy.exists()
    open_version(lake)
    assert [each.copy.exists() for each in (pruned, rewritten, kept)] == [False, False, True]


def test_a_move_that_is_cut_short_says_so(store, monkeypatch):
    lake = Lake(new_bucket())
    with writing(lake):
        monkeypatch.setattr(pointer, "_copy_outputs", Mock(side_effect=StoreError("Silence.")))
        with pytest.raises(StoreError, match="move to v-0000000a is recorded"):
            publish(lake, "v-0000000a", "new")


def test_an_empty_folder_is_no_folder(store):
    lake = Lake(new_bucket())
    with writing(lake):
        publish(lake, "v-0000000a", "kept")
    with bucket.asking_about("") as files:
        for left_over in ("versions/.replacement-v-0000000a/", "cache/stage/"):
            files.call_s3("put_object", Bucket=lake.root.name, Key=left_over)
    with writing(lake):
        assert not (lake.cache / "stage").exists()
        assert not open_version(lake).is_damaged()
