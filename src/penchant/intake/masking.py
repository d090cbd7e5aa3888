"""Keeping customers' ids out of messages, which are logged."""

import re

import polars as pl

from penchant.intake.errors import shown
from penchant.schemas.ids import clean_ids

WITHHELD = "what may be a customer's id"


def could_be_person(value: str, users: pl.Series) -> bool:
    """A shifted row puts a customer's id in any column, and `forget` cannot reach a message."""
    if "@" in value or clean_ids(pl.Series([value])).item() in users:
        return True
    if not re.search(r"\d", value) or re.fullmatch(r"-?\d{1,3}", value):
        return False
    return id_form(pl.Series([value]), "+").item() in id_form(users, "+")


def id_form(ids: pl.Series, repeat: str = "") -> pl.Series:
    """AB-17 as xx-##, or with a repeat of "+" as x-#."""
    return ids.str.replace_all(rf"\d{repeat}", "#").str.replace_all(rf"\p{{L}}{repeat}", "x")


def shown_cell(value: str, users: pl.Series) -> str:
    return WITHHELD if could_be_person(value, users) else shown(value)
