"""`penchant up` as a process, and its server as the tests see it."""

import re
import signal
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx

from tests.support import PENCHANT, eventually, own_environment

FINAL = {"COMPLETED", "FAILED", "CRASHED", "CANCELLED"}


class Served:
    def __init__(self, folder, url, pid):
        self.folder, self.url, self.pid = folder, url, pid
        self.environment = own_environment(folder / "prefect", PREFECT_API_URL=f"{url}/api")

    def ask(self, path, **body):
        return self._request("POST", path, body)

    def get(self, path):
        return self._request("GET", path, None)

    def _request(self, method, path, body):
        def answer():
            response = httpx.request(method, f"{self.url}/api/{path}", json=body, timeout=60)
            return response.status_code != 503 and response  # SQLite is busy

        return eventually(answer).raise_for_status().json()

    def deployment(self, name):
        return self.get(f"deployments/name/penchant/{name}")

    def start(self, name, **parameters):
        path = f"deployments/{self.deployment(name)['id']}/create_flow_run"
        return self.ask(path, parameters=parameters)["id"]

    def ended(self, run_id):
        eventually(lambda: self.get(f"flow_runs/{run_id}")["state_type"] in FINAL, 400)
        return self.get(f"flow_runs/{run_id}")

    def of_run(self, kind, run_id):
        return self.ask(f"{kind}/filter", flow_runs={"id": {"any_": [run_id]}})

    def process_of(self, run_id):
        """The child of `penchant up` that executes this run."""
        threads = Path(f"/proc/{self.pid}/task").glob("*/children")
        children = [int(pid) for each in threads for pid in each.read_text().split()]
        return next(
            pid for pid in children if run_id.encode() in Path(f"/proc/{pid}/environ").read_bytes()
        )

    def prefect(self, *arguments, **variables):
        command = [PENCHANT.replace("bin/penchant", "bin/prefect"), *arguments]
        environment = self.environment | {"DO_NOT_TRACK": "1"} | variables
        done = subprocess.run(
            command, env=environment, cwd=self.folder, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout


@contextmanager
def up(folder, *arguments, stop=signal.SIGTERM, **variables):
    log = folder / "up.log"
    environment = own_environment(
        folder / "prefect", PREFECT_RUNNER_POLL_FREQUENCY="1", **variables
    )
    with log.open("w") as output:
        command = [PENCHANT, "up", "--port", "0", *arguments]
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=output, stderr=output
        )
    try:
        eventually(lambda: "The Prefect UI is at" in log.read_text() or process.poll() is not None)
        assert process.poll() is None, log.read_text()
        yield Served(folder, re.search(r"is at (http://\S+)\. ", log.read_text())[1], process.pid)
    finally:
        process.send_signal(stop)
        process.wait(60)
    assert process.returncode == 0, log.read_text()
