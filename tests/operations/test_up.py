"""A real server on loopback: its schedule, overrides, notifications and UI."""

import json
import os
import re
import shutil
import signal
import subprocess
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import polars as pl
import pytest
from playwright.sync_api import expect, sync_playwright
from prefect.workers.process import ProcessWorker

from penchant.lake import Lake
from penchant.lake.versions import readable_versions
from penchant.schemas.layers import flattened
from tests.operations.served import up
from tests.support import (
    PENCHANT,
    QUICK,
    ROOT,
    chromium,
    current,
    eventually,
    own_environment,
    small_shop,
    write_events,
    write_shop,
)

HOSTILE = "<b>a</b> **b** [c](d)|e"
FAR_OFF = """
[schedule]
cron = "0 0 29 2 *"
timezone = "Asia/Tokyo"
[notify]
block = "custom-webhook/team"
"""


@pytest.fixture(scope="module")
def webhook():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append(
                json.loads(self.rfile.read(int(self.headers["Content-Length"])))["text"]
            )
            self.send_response(204)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}", received
        server.shutdown()


@pytest.fixture(scope="module")
def served(tmp_path_factory, webhook):
    folder, shop = tmp_path_factory.mktemp("served"), small_shop()
    # An id that the data-quality artifact quotes, because its title is a charge's.
    best_seller = pl.col("item_id") == shop.events["item_id"].mode()[0]
    renamed = pl.when(best_seller).then(pl.lit(HOSTILE)).otherwise("item_id").alias("item_id")
    items = shop.items.with_columns(
        renamed, title=pl.when(best_seller).then(pl.lit("Postage")).otherwise("title")
    )
    write_shop(
        folder,
        QUICK + FAR_OFF,
        replace(shop, items=items, events=shop.events.with_columns(renamed)),
    )
    with up(folder) as server:
        kind = server.get("block_types/slug/custom-webhook")["id"]
        (schema,) = server.ask(
            "block_schemas/filter", block_schemas={"block_type_id": {"any_": [kind]}}
        )
        data = {
            "name": "team",
            "url": webhook[0],
            "json_data": {"text": "{{body}}"},
            "allow_private_urls": True,
        }
        server.ask(
            "block_documents/",
            name="team",
            data=data,
            block_type_id=kind,
            block_schema_id=schema["id"],
        )
        yield server


@pytest.fixture(scope="module")
def night(served):
    run = served.ended(served.start("nightly"))
    assert run["state_name"] == "Promoted", run["state"]["message"]
    return run


def test_a_run_reads_as_the_pipeline_and_names_no_user(served, night):
    eventually(
        lambda: "publish" in {each["name"] for each in served.of_run("task_runs", night["id"])}
    )
    tasks = {each["name"]: each for each in served.of_run("task_runs", night["id"])}
    assert {"ingest", "validate", "split", "evaluate", "recommend", "gate", "report"} <= set(tasks)
    inputs = {each["id"] for given in tasks["validate"]["task_inputs"].values() for each in given}
    assert tasks["ingest"]["id"] in inputs
    artifacts = served.of_run("artifacts", night["id"])
    assert {"data-quality", "metrics", "network", "gate"} <= {each["key"] for each in artifacts}
    assert [each["data"] for each in artifacts if each["type"] == "progress"] == [100]
    logs = [
        each["message"]
        for offset in (0, 200, 400)
        for each in served.ask("logs/filter", offset=offset)
    ]
    assert any(line.startswith("Chose als.") for line in logs)
    words = [each["data"] for each in artifacts if each["type"] != "image"]
    assert not re.search(r"\bC\d{4}\b", json.dumps([logs, words]))


def test_an_override_changes_one_field_and_nothing_else(served, night):
    lake, before = Lake(served.folder / "data_lake"), current(served.folder / "data_lake")
    said = served.prefect(
        "deployment", "run", "penchant/experiment", "-p", 'overrides={"bmf": {"factors": 3}}'
    )
    assert served.ended(re.search(r"UUID: (\S+)", said)[1])["state_name"] == "Experiment"
    old, new = (
        dict(flattened(each.manifest["settings"])) for each in (before, readable_versions(lake)[-1])
    )
    assert {key: value for key, value in new.items() if old[key] != value} == {"bmf.factors": 3}
    assert current(lake.root) == before


@pytest.mark.parametrize("overrides", [{"als": {"factorz": 3}}, {"als": {"factors": 0}}])
def test_a_bad_override_is_refused_before_any_work(served, overrides):
    with pytest.raises(httpx.HTTPStatusError, match="409"):
        served.start("experiment", overrides=overrides)


def test_failed_refused_and_crashed_nights_reach_the_webhook(served, night, webhook):
    def heard(run, word):
        assert run["state_name"] == word
        return eventually(
            lambda: [each for each in webhook[1] if f"{run['name']}: {word}" in each]
        )[0]

    missing = served.start("nightly", overrides={"events": ["missing.csv"]})
    assert "missing.csv" in heard(served.ended(missing), "Failed")

    (served.folder / "shuffled").mkdir()
    events = small_shop().events
    write_events(events.with_columns(pl.col("user_id").shuffle(seed=0)), served.folder / "shuffled")
    shuffled = served.start("nightly", overrides={"events": ["shuffled/events.csv"]})
    assert "history is gone or changed" in heard(served.ended(shuffled), "Refused")

    killed = served.start("nightly", overrides={"seed": 1})
    eventually(lambda: served.of_run("task_runs", killed))
    os.kill(served.process_of(killed), signal.SIGKILL)
    heard(served.ended(killed), "Crashed")


def test_other_sites_are_refused(served):
    def status(**headers):
        return httpx.post(f"{served.url}/api/flows/filter", headers=headers).status_code

    assert served.url.startswith("http://127.0.0.1:")
    assert (status(), status(origin=served.url)) == (200, 200)
    assert status(origin="http://other.example") == status(origin="null") == 403
    assert status(host="other.example", origin="http://other.example") == 403


def test_the_ui_shows_the_run_its_artifacts_and_the_form(served, night, tmp_path):
    shots = Path(os.environ.get("SCREENSHOTS", tmp_path))
    artifacts = {each["key"]: each["id"] for each in served.of_run("artifacts", night["id"])}
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium())
        page = browser.new_page(
            viewport={"width": 1400, "height": 1000}, base_url=f"{served.url}/v2/"
        )
        page.route(lambda url: not url.startswith(served.url), lambda route: route.abort())
        expect.set_options(timeout=60_000)

        page.goto(f"runs/flow-run/{night['id']}")
        expect(page.get_by_text("Promoted").first).to_be_visible()
        expect(page.locator("canvas").first).to_be_visible()
        page.wait_for_timeout(3000)
        page.screenshot(path=shots / "run.png")
        for key, shown in {
            "metrics": "recent popularity",
            "gate": "sound outputs",
            "data-quality": HOSTILE,
        }.items():
            page.goto(f"artifacts/artifact/{artifacts[key]}")
            expect(page.get_by_role("cell", name=shown).first).to_be_visible()
            page.screenshot(path=shots / f"{key}.png")
        page.goto(f"artifacts/artifact/{artifacts['network']}")
        page.wait_for_function(
            "document.querySelector('img[src^=\"data:image/png\"]')?.naturalWidth > 300"
        )
        page.screenshot(path=shots / "network.png")

        page.goto(f"deployments/deployment/{served.deployment('experiment')['id']}/run")
        expect(page.get_by_text("Settings for this run alone").first).to_be_visible()
        for tab in ("Settings", "ALSSettings"):
            page.get_by_role("tab", name=tab, exact=True).click()
        factors = page.get_by_text("The length of each user's and item's vector")
        factors.locator("xpath=following::*[@role='tab'][1]").click()
        factors.locator("xpath=following::input[1]").fill("24")
        page.wait_for_timeout(1500)  # the form takes in a change after a pause
        page.screenshot(path=shots / "form.png")
        with page.expect_response("**/create_flow_run") as submitted:
            page.get_by_role("button", name="Submit").click()
        run = submitted.value.json()["id"]
        browser.close()
    assert served.ended(run)["state_name"] == "Experiment"
    newest = readable_versions(Lake(served.folder / "data_lake"))[-1]
    assert newest.manifest["experiment"] == {"als.factors": 24}


def test_the_work_pool_deployment_runs_on_a_worker(served, night):
    shutil.copy(ROOT / "deployments/prefect.yaml", served.folder)
    served.ask(
        "work_pools/",
        name="penchant",
        type="process",
        base_job_template=ProcessWorker.get_default_base_job_template(),
    )
    served.prefect("--no-prompt", "deploy", "--all", SHOP_FOLDER=str(served.folder))
    assert served.deployment("nightly")["work_pool_name"] == "penchant"
    run = served.start("nightly")
    served.prefect(
        "worker", "start", "--pool", "penchant", "--run-once", "--install-policy", "never"
    )
    assert served.ended(run)["state_name"] == "Unchanged"


def test_a_given_server_is_used(served):
    with up(served.folder, "--name", "second", PREFECT_API_URL=f"{served.url}/api") as other:
        assert other.url == served.url
        assert (
            served.deployment("second-nightly")["schedules"][0]["schedule"]["timezone"]
            == "Asia/Tokyo"
        )


def test_the_schedule_survives_a_restart_and_fires_by_itself(shop):
    every_minute = {
        "PENCHANT_SCHEDULE__CRON": "* * * * *",
        "PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS": "2",
    }
    with up(shop, stop=signal.SIGINT, **every_minute) as server:
        first = server.deployment("nightly")
    with pytest.raises(httpx.ConnectError):
        server.get("health")
    with up(shop, **every_minute) as server:
        again = server.deployment("nightly")
        assert (again["id"], again["paused"], again["schedules"][0]["active"]) == (
            first["id"],
            False,
            True,
        )
        assert again["global_concurrency_limit"]["limit"] == 1
        done = {"state": {"type": {"any_": ["COMPLETED"]}}}
        assert eventually(lambda: server.ask("flow_runs/filter", flow_runs=done))[0][
            "auto_scheduled"
        ]


def test_another_address_needs_a_password(shop):
    command = [PENCHANT, "up", "--host", "0.0.0.0"]
    refused = subprocess.run(
        command, env=own_environment(shop / "prefect"), capture_output=True, text=True, timeout=120
    )
    assert (refused.returncode, "PREFECT_SERVER_API_AUTH_STRING" in refused.stderr) == (1, True)
