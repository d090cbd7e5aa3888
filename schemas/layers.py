"""The layers that settings come from, as plain data: quick to import, and not yet checked."""

import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from penchant.errors import InputError
from penchant.schemas.places import Place, place

SETTINGS_FILE = Path("penchant.toml")
DEFAULT_LAKE = Path("data_lake")
VARIABLE_PREFIX = "PENCHANT_"
FOLDERS = ("lake", "data_folder")
CATALOGUES = ("items", "users")

Layer = dict[str, Any]


def configured(config: Path | None) -> Layer:
    """The file's settings under the environment's, unchecked, with paths made absolute."""
    file = settings_file(config)
    variables = [
        f"{name.removeprefix(VARIABLE_PREFIX).lower().replace('__', '.')}={value}"
        for name, value in sorted(os.environ.items())
        if name.startswith(VARIABLE_PREFIX)
    ]
    in_file = {"data_folder": ".", **_read(file)} if file else {}
    if file:
        in_file |= anchored({key: in_file.get(key) for key in FOLDERS}, file.parent)
    return merged(spelt_out(in_file), anchored(parse_assignments(variables), Path.cwd()))


def settings_file(config: Path | None) -> Path | None:
    if config is None and not SETTINGS_FILE.exists():
        return None
    return (config or SETTINGS_FILE).absolute()


def parse_assignments(assignments: Iterable[str]) -> Layer:
    """`als.factors=32` as {"als": {"factors": 32}}. A value that is not TOML is text."""
    found: Layer = {}
    for assignment in assignments:
        key, equals, text = (part.strip() for part in assignment.partition("="))
        if not key or not equals:
            raise InputError(f"A setting is written like als.factors=32, not {assignment!r}.")
        is_compound = text[:1] in ("[", "{", '"', "'")
        try:
            value: Any = tomllib.loads(f"value = {text}")["value"] if is_compound else text
        except tomllib.TOMLDecodeError:
            value = text
        for name in reversed(key.split(".")):
            value = {name: value}
        found = merged(found, value)
    return found


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Layer:
    """`base` with just the given fields changed; a None changes nothing."""
    result = dict(base)
    for key, change in changes.items():
        old = base.get(key)
        if isinstance(change, Mapping):
            if inner := merged(old if isinstance(old, Mapping) else {}, change):
                result[key] = inner
        elif key == "events" and change and old:
            result[key] = _merged_sources(old, change)
        elif change is not None:
            result[key] = change
    return result


def _merged_sources(old: list[Layer], changes: list[Layer]) -> list[Layer]:
    """Other files are read as the configured ones are, and a change with no path is for all."""
    if len(changes) == 1 and not changes[0].get("path"):
        return [merged(source, changes[0]) for source in old]
    alike = old * len(changes) if len(old) == 1 else old
    return list(map(merged, alike, changes)) if len(alike) == len(changes) else changes


def anchored(layer: Mapping[str, Any], folder: Path) -> Layer:
    """The layer with its relative paths taken to start from `folder`."""

    def anchor(fields: Layer, *keys: str) -> Layer:
        given = (
            key for key in keys if fields.get(key) and not isinstance(fields[key], list | dict)
        )
        return fields | {key: str(place(fields[key], folder.absolute())) for key in given}

    result = anchor(spelt_out(layer), *FOLDERS)
    if "events" in result:
        result["events"] = [anchor(source, "path") for source in result["events"]]
    return result | {key: anchor(result[key], "path") for key in CATALOGUES if key in result}


def lake_folder(given: Place | None = None) -> Place:
    """The given lake or else the configured one, for commands that need no other setting."""
    return place(given or configured(None).get("lake", DEFAULT_LAKE), Path.cwd())


def spelt_out(layer: Mapping[str, Any]) -> Layer:
    """Every source as a table of fields, though a bare path may stand for one."""

    def source(given: Any) -> Layer:
        return dict(given) if isinstance(given, Mapping) else {"path": given}

    result = {key: value for key, value in layer.items() if value is not None}
    if "events" in result:
        events = result["events"]
        result["events"] = list(map(source, events if isinstance(events, list) else [events]))
    return result | {key: source(result[key]) for key in CATALOGUES if key in result}


def flattened(layer: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each dotted key with its value."""
    for key, value in layer.items():
        if isinstance(value, Mapping) and value:
            yield from flattened(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value


def _read(file: Path) -> Layer:
    try:
        return tomllib.loads(file.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"Cannot read the settings file {file}: {error.strerror}.") from None
    except ValueError as error:
        raise InputError(f"{file} is not valid TOML in UTF-8: {error}.") from None
