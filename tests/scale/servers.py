"""An S3-compatible server, a Dask scheduler and its workers, each a process on 127.0.0.1."""

import os
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from penchant.lake.bucket import asking_about
from penchant.lake.stored import StoredPath
from tests.support import eventually

LOOPBACK = "127.0.0.1"
KEY, SECRET = "DUMMYKEYID0123456789", "dummy-secret-0123456789"


def free_port():
    with socket.create_server((LOOPBACK, 0)) as listener:
        return listener.getsockname()[1]


def is_listening(port):
    with suppress(OSError), socket.create_connection((LOOPBACK, port)):
        return True
    return False


@contextmanager
def running(*arguments):
    silent = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with subprocess.Popen([sys.executable, "-m", *map(str, arguments)], **silent) as process:
        try:
            yield process
        finally:
            process.kill()


def store_variables(port):
    """All that the AWS libraries need, so that they look nowhere else."""
    return {
        "AWS_ENDPOINT_URL": f"http://{LOOPBACK}:{port}",
        "AWS_ACCESS_KEY_ID": KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "no_proxy": LOOPBACK,
    }


@contextmanager
def s3_server(port):
    with running("moto.server", "--host", LOOPBACK, "--port", port) as process:
        eventually(lambda: is_listening(port))
        yield process


def new_bucket():
    name = uuid.uuid4().hex
    with asking_about(name) as files:
        files.mkdir(name)
    return StoredPath.of(f"s3://{name}")


class Dask(ExitStack):
    """As `dask scheduler` and `dask worker` start them."""

    def __init__(self, workers=2):
        super().__init__()
        port = free_port()
        self.address, self.workers = f"tcp://{LOOPBACK}:{port}", []
        self.scheduler = self._start("scheduler", "--port", port)
        eventually(lambda: is_listening(port))
        self.add_workers(workers)

    def add_workers(self, count):
        from distributed import Client

        options = self.address, "--nthreads", 1, "--no-nanny", "--memory-limit", 0
        self.workers += [self._start("worker", *options) for _ in range(count)]
        with Client(self.address, set_as_default=False) as client:
            alive = sum(each.poll() is None for each in self.workers)
            eventually(lambda: len(client.nthreads()) == alive)

    def _start(self, *arguments):
        loopback = "--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"
        return self.enter_context(running("dask", *arguments, *loopback))


def upload(folder, place):
    for path in filter(Path.is_file, folder.rglob("*")):
        (place / path.relative_to(folder).as_posix()).put(path)
