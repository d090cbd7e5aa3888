"""The same results on Dask as on one machine, whatever becomes of the cluster."""

import operator
import os
import time
from pathlib import Path

import numpy as np
import polars as pl
import psutil
import pytest
from distributed import Client
from polars.testing import assert_frame_equal
from prefect.client.orchestration import get_client

from penchant import compute, load
from penchant.cluster import workers, working_on
from penchant.dataset import Dataset
from penchant.errors import ClusterError
from penchant.lake import Lake
from penchant.lake.versions import open_version
from penchant.models import AspectModel, BiasedMF, ImplicitALS
from penchant.schemas.outputs import OUTPUTS
from penchant.simulate import simulate_shop
from tests.scale.servers import KEY, LOOPBACK, SECRET, Dask, free_port
from tests.support import (
    QUICK,
    current,
    eventually,
    snapshot,
    with_next_day,
    write_events,
    write_shop,
)


@pytest.fixture(scope="module")
def dask(store):
    with Dask() as cluster:
        yield cluster


def assert_same_night(version, expected):
    for name in OUTPUTS:
        assert_frame_equal(version.table(name), expected.table(name), abs_tol=1e-5)
    assert version.metrics == expected.metrics


def during_training(monkeypatch, label, event):
    """Let something happen once, in the middle of a model's iterations."""
    progress, waiting = compute.progress, [event]

    def watched(steps, what):
        for done, step in enumerate(progress(steps, what)):
            if what == label and done == len(steps) // 2 and waiting:
                waiting.pop()()
            yield step

    monkeypatch.setattr(compute, "progress", watched)


def test_models_of_many_shards_are_the_same_to_the_bit(dask, tmp_path):
    shop = simulate_shop(400_000, seed=2)
    dataset = Dataset.of(shop.events, shop.items, shop.users)

    def arrays():
        als = ImplicitALS(24, iterations=3, frequency_scaling=0.5).fit(dataset)
        bmf, aspects = BiasedMF(sweeps=14).fit(dataset), AspectModel(iterations=5).fit(dataset)
        factors = [(each.user_factors, each.item_factors) for each in (als, bmf, aspects)]
        return [*sum(factors, ()), bmf.out_of_sample, np.array(aspects.objective)]

    with working_on(dask.address, Lake(tmp_path)):
        sharded = arrays()
    for theirs, ours in zip(sharded, arrays(), strict=True):
        np.testing.assert_array_equal(theirs, ours)
    assert not snapshot(tmp_path)


def test_workers_keep_their_shards_until_the_run_ends(dask, tmp_path):
    with working_on(dask.address, Lake(tmp_path)):
        kept = compute.keep([[], [], [], []])
        compute.map(list.append, kept, "seen")
        assert compute.map(len, kept) == [1] * 4
        assert set(processes_of_workers()) == {each.pid for each in dask.workers}
    with Client(dask.address, set_as_default=False) as client:
        eventually(
            lambda: not any(client.run(lambda dask_worker: len(dask_worker.state.actors)).values()),
            30,
        )


def test_what_is_shared_reaches_each_worker_once(dask, tmp_path):
    with working_on(dask.address, Lake(tmp_path)):
        shared = compute.share([1, 2, 3])
        popped = [compute.map(operator.call, compute.keep([list.pop] * 2), shared) for _ in "ab"]
    assert popped == [[3, 3], [2, 2]]


def processes_of_workers():
    return compute.map(operator.call, compute.keep([os.getpid] * 2))


def test_a_night_on_dask_and_s3_is_the_night_on_one_machine(dask, bucket, cli, lake, tmp_path):
    events = pl.read_csv(lake.parent / "events.csv", infer_schema=False)
    for name, rows in {"a": events[:7000], "b": events[7000:]}.items():
        rows.write_csv(tmp_path / "part.csv")
        (bucket / f"exports/events/{name}.csv").put(tmp_path / "part.csv")
    for name in ("items.csv", "users.csv"):
        (bucket / "exports" / name).put(lake.parent / name)
    (tmp_path / "penchant.toml").write_text(
        f'lake = "{bucket}/lake"\ndata_folder = "{bucket}/exports"\nevents = ["events"]\n'
        f'items = "items.csv"\nusers = "users.csv"\n[cluster]\naddress = "{dask.address}"\n{QUICK}'
    )
    night = cli("run", "--config", tmp_path / "penchant.toml")
    assert night.code == 0, night.err
    assert "2 workers" in night.err
    assert_same_night(open_version(Lake(bucket / "lake")), current(lake))
    assert_frame_equal(load(f"{bucket}/lake").recommend(n=12), load(lake).recommend(n=12))

    with get_client(sync_client=True) as prefect:
        told = [night, prefect.read_artifacts(), prefect.read_logs(), prefect.read_flow_runs()]
    written = b"".join(path.read_bytes() for path in (bucket / "lake").files()) + str(told).encode()
    assert KEY.encode() not in written and SECRET.encode() not in written


def test_a_killed_worker_changes_nothing(dask, cli, lake, tmp_path, monkeypatch):
    during_training(monkeypatch, "Rating model sweeps", dask.workers[-1].kill)
    night = cli("run", "--config", write_shop(tmp_path), "--set", f"cluster.address={dask.address}")
    assert dask.workers[-1].poll() is not None
    dask.add_workers(1)
    assert night.code == 0, night.err
    assert "was lost" in night.err
    assert_same_night(current(tmp_path / "data_lake"), current(lake))


def test_a_worker_may_join_between_the_two_sides_of_a_model(tmp_path, monkeypatch):
    events, keep = simulate_shop(5000).events, compute.keep
    alone = ImplicitALS(8).fit(events)
    with Dask(workers=1) as growing, working_on(growing.address, Lake(tmp_path)):

        def keep_and_grow(*arguments, **keywords):
            kept = keep(*arguments, **keywords)
            growing.add_workers(1)
            return kept

        with monkeypatch.context() as patch:
            patch.setattr(compute, "keep", keep_and_grow)
            np.testing.assert_array_equal(
                ImplicitALS(8).fit(events).user_factors, alone.user_factors
            )
        assert len(compute.site.get().threads()) == 3
        np.testing.assert_array_equal(ImplicitALS(8).fit(events).user_factors, alone.user_factors)


def test_a_worker_asks_about_a_file_as_one_machine_does(dask, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("events.csv").write_text("user_id,customer_id,user,item_id,item_id\na,b,c,x,y\n")
    Path("bare.csv").write_text("1,2,5\n3,4,1\n")
    for file in ("events.csv", "bare.csv"):
        alone = cli("run", "--events", file)
        sharded = cli("run", "--events", file, "--set", f"cluster.address={dask.address}")
        assert alone.code == sharded.code == 1
        assert sharded.err.partition("Error:")[2] == alone.err.partition("Error:")[2] != ""


def published():
    return {path: each for path, each in snapshot("data_lake").items() if "versions" in path.parts}


def assert_stops_within_a_minute(cli, address, cause):
    write_events(with_next_day(pl.read_csv("events.csv", try_parse_dates=True)))
    before, started = (current().name, published()), time.monotonic()
    night = cli("run", "--set", f"cluster.address={address}")
    assert time.monotonic() - started < 60
    assert night.code == 1 and cause in night.err and "Traceback" not in night.err
    assert (current().name, published()) == before


def test_an_unreachable_scheduler_is_a_clear_error(cli, shop):
    address = f"tcp://{LOOPBACK}:{free_port()}"
    assert_stops_within_a_minute(cli, address, f"scheduler at {address} does not answer")


def test_tls_without_certificates_is_a_clear_error(cli, shop):
    assert_stops_within_a_minute(cli, f"tls://{LOOPBACK}:{free_port()}", "needs certificates")


def test_a_scheduler_that_dies_in_training_is_a_clear_error(cli, shop, monkeypatch):
    with Dask() as doomed:
        during_training(monkeypatch, "ALS iterations", doomed.scheduler.kill)
        assert_stops_within_a_minute(cli, doomed.address, "does not answer")


def test_a_scheduler_without_workers_is_a_clear_error(tmp_path, monkeypatch):
    monkeypatch.setattr(workers, "SECONDS_FOR_A_WORKER", 0.1)
    with (
        Dask(workers=0) as idle,
        pytest.raises(ClusterError, match="has no workers"),
        working_on(idle.address, Lake(tmp_path)),
    ):
        pass


def test_workers_with_other_code_or_no_lake_are_refused(dask, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # which the workers' relative paths don't start from
    with (
        working_on(dask.address, Lake(Path("lake"))),
        pytest.raises(ClusterError, match="A worker cannot read"),
    ):
        compute.keep([np.zeros(3)])
    monkeypatch.setattr(workers, "installed", lambda: {"polars": "0.1"})
    with (
        pytest.raises(ClusterError, match="does not have this release of polars"),
        working_on(dask.address, Lake(tmp_path)),
    ):
        pass


def test_a_local_cluster_listens_on_loopback_alone_and_ends_with_the_run(tmp_path):
    this = psutil.Process()
    with working_on("local", Lake(tmp_path)):
        started = list(map(psutil.Process, processes_of_workers()))
        sockets = [each for process in (this, *started) for each in process.net_connections()]
        assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {LOOPBACK}
    assert this not in started and not psutil.wait_procs(started, 10)[1]
