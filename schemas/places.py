"""Where a lake or a source is: a path, or an address in an object store."""

import os
import re
from pathlib import Path

from penchant.errors import InputError

STORE = "s3://"

Place = Path | str
"""Text is an s3:// address, which `Path` would mangle."""


def place(given: object, folder: Place = Path()) -> Place:
    """An address as it is, and a path taken from `folder`."""
    text = str(given)
    if text.lower().startswith("s3:/") or "://" in text:
        return _address(text)
    path = Path(os.path.expanduser(text))  # noqa: PTH111 - Path's raises for an unknown ~name
    if isinstance(folder, Path):
        return folder / path
    return path if path.is_absolute() else _address(f"{folder}/{path}")


def _address(text: str) -> str:
    """No message repeats it, in case it holds a password."""
    # One slash too, which is what is left of an address that has been a `Path`.
    found = re.fullmatch(r"(?i)s3://?(.*)", text)
    if not found:
        raise InputError("The lake and the sources must be local paths or s3:// addresses.")
    bucket, *parts = found[1].split("/")
    if not re.fullmatch(r"\w[\w.-]*", bucket) or re.search(r"\?[\w-]+=", text) or ".." in parts:
        raise InputError(
            "An address is written s3://bucket/path, and holds no credentials or options. "
            "Give those in AWS_* variables or a profile."
        )
    return STORE + "/".join([bucket, *(part for part in parts if part not in ("", "."))])
