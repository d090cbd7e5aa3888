"""Finding the header, and our columns in it."""

import re
import unicodedata
from collections.abc import Sequence
from statistics import mode

from penchant.intake.errors import shown
from penchant.intake.files import SourceFile
from penchant.schemas.columns import CATEGORY, ITEM_ID, RATING, TIMESTAMP, TITLE
from penchant.schemas.limits import MOST_COLUMNS
from penchant.schemas.usual_names import BESIDE, LOOKS_LIKE, REQUIRED, USUAL_NAMES

MOST_TITLE_ROWS = 50

Row = Sequence[str]


def snake_case(name: str) -> str:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", unicodedata.normalize("NFKC", name))
    return "_".join(re.findall(r"[^\W_]+", words.casefold()))


def _key(name: str) -> str:
    return snake_case(name).replace("_", "") or name


def is_header(file: SourceFile, row: Row) -> bool:
    return all(_candidates(file, column, row) for column in REQUIRED[file.table])


def find_header(file: SourceFile, rows: Sequence[Row]) -> tuple[int, list[str]]:
    """How many of the top rows come before the data, and the columns' names."""
    if names := file.source.columns:
        widths = [len(row) for row in rows]
        if not any(len(names) <= len(row) and not any(row[len(names) :]) for row in rows):
            raise file.refusal(
                f"{file.table}.columns has {len(names)} names, "
                f"but the rows have {max(widths, key=widths.count)} fields."
            )
        return int([*map(_key, rows[0])] == [*map(_key, names)]), names
    for position, row in enumerate(rows):
        if is_header(file, [*row, *file.partition]):
            return position + 1, [name.strip() for name in row]
    usual = mode(sorted((len(row) for row in rows if any(row)), reverse=True) or [len(rows[0])])
    widest = max((row for row in rows if len(row) == usual), key=lambda row: sum(map(bool, row)))
    if len(widest) > 1 and _is_data(widest):
        raise file.question(
            f"{file.name} has no header, so its columns could be in any order.",
            "columns",
            {"if that is their order": _likely_names(file, widest)},
        )
    return 0, [name.strip() for name in widest]


def map_columns(file: SourceFile, names: Row) -> dict[str, int]:
    """The position of each of our columns that the file has."""
    if len(names) > MOST_COLUMNS:
        raise file.refusal(f"it has {len(names):,} columns; the limit is {MOST_COLUMNS:,}.")
    positions: dict[str, int] = {}
    # Columns that the settings name are taken first, so that no usual name claims them.
    for column in sorted(USUAL_NAMES[file.table], key=lambda each: not getattr(file.source, each)):
        setting, given = f"{file.table}.{column}", getattr(file.source, column)
        found = [
            each for each in _candidates(file, column, names) if each not in positions.values()
        ]
        headers = [names[each] for each in found]
        if len(set(headers)) < len(headers):
            raise file.refusal(f"two columns are named {shown(headers[0])}. Rename one.")
        if len(found) > 1:
            headers.sort(key=lambda header: _key(header) == _key(ITEM_ID))  # the least likely
            raise file.question(
                f"In {file.name}, {' or '.join(map(shown, headers))} could be the {column}.",
                column,
                {f"to use {shown(header)}": header for header in headers},
            )
        if found:
            positions[column] = found[0]
        elif given or column in REQUIRED[file.table]:
            problem = f"no column is named {shown(given)}" if given else f"found no {column} column"
            raise file.refusal(f"{problem}. {_listing(file, names)} Set {setting} to its name.")
    _ask_about_lookalikes(file, names, positions)
    return positions


def _ask_about_lookalikes(file: SourceFile, names: Row, taken: dict[str, int]) -> None:
    chosen = {snake_case(name) for name in file.source.attributes or []}
    unused = {
        name: names[position]
        for name, position in other_columns(file, names, taken).items()
        if name not in chosen
    }
    for column, look in LOOKS_LIKE.items():
        is_open = column not in taken and getattr(file.source, column, "") is None
        if is_open and (headers := [unused[name] for name in unused if re.search(look, name)]):
            raise file.question(
                f"In {file.name}, {' or '.join(map(shown, headers))} could be the {column}.",
                column,
                {f"to use {shown(each)}": each for each in headers} | {"if there is none": ""},
            )


def other_columns(file: SourceFile, names: Row, taken: dict[str, int]) -> dict[str, int]:
    """The position of each further column, by a name in snake case."""
    others: dict[str, int] = {}
    for position, header in enumerate(names):
        if position not in taken.values() and (name := snake_case(header)):
            others[f"{name}_{position + 1}" if name in others else name] = position
    return others


def _candidates(file: SourceFile, column: str, names: Row) -> list[int]:
    given = getattr(file.source, column)
    if given == "":
        return []
    if given in names:
        return [position for position, name in enumerate(names) if name == given]
    keys = [_key(name) for name in names]
    implied = [name for beside, name in BESIDE.get(column, {}).items() if beside in keys]
    usual = (*USUAL_NAMES[file.table][column], *implied)
    tiers = [[_key(given)]] if given else map(str.split, usual)
    matches = ([position for position, key in enumerate(keys) if key in tier] for tier in tiers)
    return next(filter(None, matches), [])


def _is_data(row: Row) -> bool:
    with_digits = [cell for cell in row if re.search(r"\d", cell)]
    return 2 * len(with_digits) > len(row) or any(
        re.search(r"^\W*\d[\d\W]*$|@", cell) for cell in row
    )


def _listing(file: SourceFile, names: Row) -> str:
    if len(names) == 1 and file.format == "delimited":
        return f"Its rows have one field, so check {file.table}.separator."
    # Anything that might be a customer's id stays out of the message.
    may_be_data = file.format not in ("parquet", "json lines") and not file.source.columns
    if may_be_data and not any(_candidates(file, each, names) for each in USUAL_NAMES[file.table]):
        return f"If its first row is not a header, set {file.table}.columns."
    listed = ", ".join(shown(name) for name in names[:30] if not re.search(r"[\d@]", name))
    return f"Its columns are {listed}."


def _likely_names(file: SourceFile, row: Row) -> list[str]:
    """A suggestion for the user to confirm: the ids first, then what each value looks like."""
    looks = {
        "events": {TIMESTAMP: r"\d{9,}(\.\d+)?|\d+[-/.]\w+[-/.]\d+.*", RATING: r"\d\d?([.,]\d+)?"},
        "items": {TITLE: r".*[^\W\d].*", CATEGORY: r"\D+"},
        "users": {},
    }[file.table]
    names = list(REQUIRED[file.table])
    for cell in row[len(names) :]:
        fitting = (name for name, look in looks.items() if re.fullmatch(look, cell.strip()))
        names.append(next((n for n in fitting if n not in names), f"column_{len(names) + 1}"))
    return names
