"""Finding the user's Prefect server, or starting one that lives as long as this process."""

import atexit
import gc
import ipaddress
import logging
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import penchant.tasks  # noqa: F401 - switches telemetry off, before Prefect is imported
from penchant.errors import InputError, PenchantError

LOOPBACK = "127.0.0.1"
SECONDS_TO_START = 120
SECONDS_TO_STOP = 10


@contextmanager
def temporary_server() -> Iterator[bool]:
    """The configured server, or else one for this run alone. Yields whether it is starting."""
    if _configured_url():
        wait_until_ready()
        yield False
        return
    # Other users of this machine can reach loopback too.
    password = f"penchant:{secrets.token_hex(16)}"
    os.environ.update(PREFECT_SERVER_API_AUTH_STRING=password, PREFECT_API_AUTH_STRING=password)
    with _started(LOOPBACK, 0, "temporary"):
        try:
            yield True
        finally:
            _send_last_records()


@contextmanager
def lasting_server(host: str, port: int) -> Iterator[str]:
    """The configured server or a new one with a UI and a scheduler. Yields the UI's address."""
    from prefect.settings import get_current_settings

    if _configured_url():
        wait_until_ready()
        yield str(get_current_settings().ui_url)
        return
    password = get_current_settings().server.api.auth_string
    if password and password.get_secret_value():
        os.environ["PREFECT_API_AUTH_STRING"] = password.get_secret_value()
    elif not is_loopback(host):
        raise InputError(
            f"Whoever reaches {host} could run code here. Set PREFECT_SERVER_API_AUTH_STRING "
            f"to user:password first, or leave the host at {LOOPBACK}."
        )
    with _started(host, port, "lasting") as address:
        wait_until_ready()
        yield address


def wait_until_ready() -> None:
    from prefect.client.orchestration import get_client

    with get_client(sync_client=True, httpx_settings={"timeout": SECONDS_TO_START}) as client:
        if error := client.api_healthcheck():
            where = client.api_url.copy_with(userinfo=b"")
            raise PenchantError(f"The Prefect server at {where} does not answer: {error}")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def collect_garbage_rarely() -> None:
    """Prefect's imports make a million lasting objects, and looking through them takes seconds."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def silence_prefect() -> None:
    """Keep Prefect's own lines and tracebacks off the terminal. They still reach its server."""
    logger = logging.getLogger("prefect")
    logger.addHandler(logging.NullHandler())
    logger.propagate = False


def _configured_url() -> str | None:
    from prefect.settings import get_current_settings

    return get_current_settings().api.url


@contextmanager
def _started(host: str, port: int, kind: str) -> Iterator[str]:
    """The socket is open at once, so requests wait for the server while our imports go on."""
    try:
        listener = socket.create_server((host, port))
    except OSError as error:
        raise InputError(
            f"Cannot listen on {host}:{port}: {error.strerror}. Choose another --port, or set "
            "PREFECT_API_URL to use a server that is running."
        ) from None
    with listener:
        bound, port = listener.getsockname()
        # -P: the working folder may hold modules that shadow the libraries'.
        command = [sys.executable, "-P", "-m", "penchant.cli.server_process"]
        process = subprocess.Popen(
            [*command, str(listener.fileno()), kind],
            pass_fds=[listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            start_new_session=True,  # Ctrl-C must let the run record its end first
        )
    address = f"http://{LOOPBACK if ipaddress.ip_address(bound).is_unspecified else bound}:{port}"
    try:
        _point_prefect_at(f"{address}/api")
        yield address
    finally:
        try:
            process.communicate(timeout=SECONDS_TO_STOP)  # closing its input stops it
        except subprocess.TimeoutExpired:
            process.kill()


def _point_prefect_at(url: str) -> None:
    from prefect.context import refresh_global_settings_context

    os.environ["PREFECT_API_URL"] = url
    os.environ["no_proxy"] = (
        f"{LOOPBACK},{os.environ.get('no_proxy', os.environ.get('NO_PROXY', ''))}"
    )
    refresh_global_settings_context()


def _send_last_records() -> None:
    from prefect.events.worker import EventsWorker
    from prefect.logging.handlers import APILogWorker

    APILogWorker.drain_all(timeout=SECONDS_TO_STOP)
    EventsWorker.drain_all(timeout=SECONDS_TO_STOP)
