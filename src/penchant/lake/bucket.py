"""Requests to an S3-compatible store, whose failures are never taken for a missing file.

The endpoint and credentials are the AWS libraries' own: variables, profiles or a machine's role.
"""

import errno
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any, TypeVar

from penchant.errors import StoreError, needs_extra

Content = TypeVar("Content")

ATTEMPTS = 3
# A store that has gone silent is given up within a minute.
PATIENCE = {
    "connect_timeout": 5,
    "read_timeout": 12,
    "retries": {"mode": "standard", "total_max_attempts": ATTEMPTS},
}
# Those limits do not cover sending, so a small write has one of its own.
SECONDS_TO_WRITE = 25
# For this long after giving up, tidying up fails at once, and does not wait all over again.
SECONDS_GIVEN_UP = 3
CONFLICTS = {"PreconditionFailed", "ConditionalRequestConflict"}


class ConflictError(Exception):
    """Someone else has written the object since it was read."""


class _Connection:
    def __init__(self) -> None:
        with needs_extra("s3", "An s3:// address"):
            from s3fs import S3FileSystem

        self.files = S3FileSystem(
            config_kwargs=PATIENCE,
            max_concurrency=4,
            use_listings_cache=False,
            skip_instance_cache=True,
        )
        self.files.retries = 1  # botocore retries already
        self.given_up_until = 0.0


@cache
def _connection(variables: frozenset[tuple[str, str]]) -> _Connection:
    return _Connection()


@contextmanager
def asking_about(url: str) -> Iterator[Any]:
    """Yield the file system. Errors are in our own words, because the store's may quote a key."""
    connection = _connection(frozenset(each for each in os.environ.items() if "AWS_" in each[0]))
    from aiohttp import ClientError as TransferError
    from botocore import exceptions

    silence = StoreError(
        f"The store of {url} does not answer. Check the network, and AWS_ENDPOINT_URL if you "
        "set it."
    )
    if time.monotonic() < connection.given_up_until:
        raise silence
    try:
        yield connection.files
    except exceptions.SSLError:
        raise StoreError(
            f"There is no secure connection to the store of {url}. Check the scheme of "
            "AWS_ENDPOINT_URL, or name the store's certificate authority in AWS_CA_BUNDLE."
        ) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, TransferError, TimeoutError):
        connection.given_up_until = time.monotonic() + SECONDS_GIVEN_UP
        raise silence from None
    except (exceptions.NoCredentialsError, exceptions.PartialCredentialsError):
        raise StoreError(
            f"There are no credentials for {url}. Set AWS_ACCESS_KEY_ID and "
            "AWS_SECRET_ACCESS_KEY, or AWS_PROFILE."
        ) from None
    except exceptions.BotoCoreError as error:
        raise StoreError(f"Cannot use {url}: {type(error).__name__}.") from None
    except ValueError as error:
        if not str(error).startswith("Invalid endpoint"):
            raise
        raise StoreError("AWS_ENDPOINT_URL must be an address like https://host:port.") from None
    except OSError as error:
        raise _explained(error, url) from None


def reading(url: str, read: Callable[[Any], Content]) -> Content:
    """botocore repeats a request that fails, but not one whose answer breaks off."""
    with asking_about(url) as store:
        from aiohttp import ClientPayloadError
        from botocore.exceptions import IncompleteReadError, ResponseStreamingError

        for _ in range(ATTEMPTS - 1):
            with suppress(ClientPayloadError, IncompleteReadError, ResponseStreamingError):
                return read(store)
        return read(store)


def _explained(error: OSError, url: str) -> Exception:
    answer = getattr(error.__cause__, "response", None)
    code = answer.get("Error", {}).get("Code") if isinstance(answer, dict) else None
    if code in CONFLICTS or isinstance(error, FileExistsError):
        return ConflictError()
    if code == "NoSuchBucket":
        return StoreError(f"The bucket of {url} does not exist.")
    if isinstance(error, FileNotFoundError) and not error.filename:
        return FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), url)
    if code is None:  # this machine's own disk
        return error
    if isinstance(error, PermissionError):
        return StoreError(f"Access to {url} is denied ({code}). Check the credentials.")
    return StoreError(f"The store refused a request for {url} ({code}).")
