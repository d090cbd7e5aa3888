"""Stage outputs, reused by the fingerprint of their input, settings and code."""

import hashlib
import logging
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from pydantic_core import to_json

from penchant.lake.files import Location, appearing_whole, local

log = logging.getLogger(__name__)


def stage(
    cache_folder: Location, name: str, inputs: object, build: Callable[[Path], object]
) -> Path:
    """Return the folder that `build` fills, building it only if these inputs are new.

    `inputs` is anything that has a JSON form. The folder of an earlier stage stands for its
    content, because its name is a fingerprint.
    """
    folder = cache_folder / f"{name}-{fingerprint([inputs, code_fingerprint()])}"
    if folder.exists():
        log.debug("Reusing %s", folder.name)
    else:
        with appearing_whole(folder) as scratch:
            scratch.mkdir()
            build(scratch)
    return local(folder)


def fingerprint(content: object) -> str:
    return hashlib.sha256(to_json(_by_name(content))).hexdigest()[:16]


def _by_name(content: object) -> object:
    """Leave out where the lake is, so that it can be moved."""
    if isinstance(content, Path):
        return content.name
    if isinstance(content, list | tuple):
        return [_by_name(each) for each in content]
    return content


@cache
def code_fingerprint() -> str:
    sources: set[Path] = set()
    for package in ("penchant", "penchant.schemas", "penchant.tasks"):
        spec = find_spec(package)
        assert spec and spec.origin
        sources.update(path.resolve() for path in Path(spec.origin).resolve().parent.rglob("*.py"))
    return fingerprint(sorted(hashlib.sha256(path.read_bytes()).hexdigest() for path in sources))
