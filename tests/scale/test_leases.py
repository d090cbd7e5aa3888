"""One writer at a time in an object store."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from penchant.errors import StoreError
from penchant.lake import Lake, bucket, locks
from penchant.lake.files import read_json, replace_json
from penchant.lake.locks import Lease, holding
from penchant.lake.writing import writing
from tests.scale.servers import new_bucket


def test_a_lease_has_one_holder_at_a_time(store, monkeypatch):
    monkeypatch.setattr(locks, "SECONDS_BETWEEN_LOOKS", 0.05)
    folder = new_bucket()
    replace_json(0, folder / "count.json")

    def count(_):
        with holding(folder / ".lock"):
            seen = read_json(folder / "count.json")
            time.sleep(0.05)
            replace_json(seen + 1, folder / "count.json")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(count, range(8)))
    assert read_json(folder / "count.json") == 8


def test_a_lease_lasts_while_it_is_renewed_and_a_sleeper_stops_writing(store, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 3)
    folder = new_bucket()
    sleeper, heir = Lease(folder / ".lock"), Lease(folder / ".lock")
    sleeper.acquire()
    waiting = threading.Thread(target=heir.acquire)
    waiting.start()
    waiting.join(5)
    assert waiting.is_alive()
    with sleeper._renewing:
        waiting.join()
    with pytest.raises(StoreError, match="taken over"):
        replace_json("late", folder / "current.json")
    sleeper.release()
    assert json.loads((folder / ".lock").read_bytes())["holder"] == heir.holder
    heir.release()


def test_a_worker_stops_writing_when_its_run_has_ended(store):
    folder = new_bucket()
    with holding(folder / ".lock"):
        held = locks.leases()
        with locks.on_behalf_of(held):
            replace_json("in time", folder / "raw.json")
    with locks.on_behalf_of(held), pytest.raises(StoreError, match="no longer holds"):
        replace_json("late", folder / "raw.json")
    assert read_json(folder / "raw.json") == "in time"


def test_a_store_that_ignores_conditions_is_refused(store, monkeypatch):
    folder = new_bucket()
    with bucket.asking_about("") as files:
        write = files.pipe_file
        monkeypatch.setattr(files, "pipe_file", lambda path, content, **_: write(path, content))
    with pytest.raises(StoreError, match="ignores conditional writes"), writing(Lake(folder)):
        pass
