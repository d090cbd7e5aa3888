"""Printing tables and sentences, in which the user's text stays text."""

import json
import logging
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from penchant.schemas.cells import cell

CONTROL_CHARACTERS = re.compile("[\x00-\x09\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without the characters that would drive the terminal."""
    return CONTROL_CHARACTERS.sub(" ", text)


def say(text: str = "") -> None:
    print(printable(text), flush=True)


class _ProgressLines(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(printable(record.getMessage()), file=sys.stderr, flush=True)


@contextmanager
def logging_to_terminal() -> Iterator[None]:
    logger, handler = logging.getLogger("penchant"), _ProgressLines()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    logger.propagate = False
    try:
        yield
    finally:
        logger.removeHandler(handler)
        logger.propagate = True


def print_json(content: object) -> None:
    print(json.dumps(content, indent=2, default=str))


def print_table(rows: Sequence[Mapping[str, Any]], as_json: bool = False, title: str = "") -> None:
    if as_json:
        return print_json(rows)
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    console = Console()
    if not console.is_terminal:
        console.width = 240  # a file or a pipe has no edge to wrap at
    if title:
        console.print(Text(printable(title), "bold"))
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name in rows[0] if rows else ():
        is_number = any(type(row[name]) in (int, float) for row in rows)
        table.add_column(
            Text(printable(name)), justify="right" if is_number else "left", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell(value))) for value in row.values()))
    return console.print(table if rows else "(none)")
