"""Installed outside the checkout, the demo runs on its own server and talks to loopback alone."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import ROOT, own_environment

UV = Path(sys.executable).with_name("uv")
SOURCES = ("pyproject.toml", "README.md", "flows", "schemas", "src", "tasks")

# Loaded by the run and by its server. It stops the attempt, as well as noting it.
WATCH_SOCKETS = """
import os, sys

def watch(event, arguments):
    if event in ("socket.connect", "socket.sendto", "socket.bind", "socket.getaddrinfo"):
        where = arguments[:1] if event == "socket.getaddrinfo" else arguments[1]
        host = where[0] if isinstance(where, tuple) else "localhost"
        host = host.decode() if isinstance(host, bytes) else host
        with open(os.environ["HOSTS_SEEN"], "a") as seen:
            print(host, file=seen)
        if host not in ("127.0.0.1", "::1", "localhost"):
            raise OSError("only loopback is allowed")

sys.addaudithook(watch)
"""


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, timeout=900, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture
def source(tmp_path):
    if not UV.exists():
        pytest.skip("uv is not installed beside this Python; `make test` installs it")
    folder = tmp_path / "source"
    folder.mkdir()
    unbuilt = shutil.ignore_patterns("__pycache__", "*.egg-info")
    for name in SOURCES:
        if (ROOT / name).is_dir():
            shutil.copytree(ROOT / name, folder / name, ignore=unbuilt)
        else:
            shutil.copy(ROOT / name, folder)
    return folder


def wheel(source):
    run(UV, "build", "--wheel", source)
    return next(source.glob("dist/*.whl"))


def git_url(source):
    author = ("-c", "user.name=tests", "-c", "user.email=tests@example.invalid")
    for command in (["init"], ["add", "."], [*author, "commit", "--no-gpg-sign", "-m", "Source"]):
        run("git", *command, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize("packaged", [wheel, git_url])
def test_the_demo_runs_beside_the_user_s_own_flows_and_tasks(source, packaged, tmp_path):
    venv, folder, watcher = tmp_path / "venv", tmp_path / "work", tmp_path / "watcher"
    run(UV, "venv", "--python", sys.executable, venv)
    run(UV, "pip", "install", "--python", venv, "-c", ROOT / "constraints.txt", packaged(source))
    (site,) = venv.glob("lib/*/site-packages")
    assert next(site.glob("penchant-*/top_level.txt")).read_text().split() == ["penchant"]

    # Read-only as far as caches go, and for root too.
    for package in list((site / "penchant").glob("**/")):
        (package / "__pycache__").touch()

    own = {folder / "flows/__init__.py": "1 / 0", folder / "tasks.py": "1 / 0"}
    for path, text in (own | {watcher / "sitecustomize.py": WATCH_SOCKETS}).items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    environment = own_environment(
        tmp_path / "prefect",
        PYTHONPATH=os.pathsep.join([str(watcher), str(folder)]),
        HOSTS_SEEN=str(tmp_path / "hosts"),
        XDG_CACHE_HOME=str(tmp_path / "cache"),
    )
    environment.pop("NUMBA_CACHE_DIR", None)
    environment.pop("CI", None)  # which alone would keep some telemetry quiet
    demo = run(venv / "bin/penchant", "demo", "--size", "5000", cwd=folder, env=environment)

    assert "Promoted" in demo.stdout
    assert "Traceback" not in demo.stderr
    assert (folder / "data_lake/current/report.html").stat().st_size > 50_000
    assert set((tmp_path / "hosts").read_text().split()) - {"::1", "localhost"} == {"127.0.0.1"}
    assert list((tmp_path / "cache/numba").rglob("als_kernels.*.nbc"))

    for extra, setting in {"dask": "cluster.address=local", "s3": "items=s3://shop/a.csv"}.items():
        command = venv / "bin/penchant", "demo", "--size", "5000", "--set", setting
        done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 1 and f'pip install ".[{extra}]"' in done.stderr
