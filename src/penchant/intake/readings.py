"""Choosing between ways to read a column, by its values and never by guess."""

from typing import Any

import polars as pl

# A stray value that fits only the other reading is a faulty row, not a second opinion.
STRAY_SHARE = 0.01


class UndecidedError(Exception):
    """Several readings fit, and give `text` different values."""

    def __init__(self, text: str, setting: str, choices: dict[str, Any]) -> None:
        super().__init__(text, setting, choices)
        self.text, self.setting, self.choices = text, setting, choices


def choose_reading(texts: pl.Series, readings: dict[str, pl.Series], setting: str) -> pl.Series:
    """The reading that fits most of the texts, unless a rival has a case and differs from it."""
    ranked = sorted(readings, key=lambda name: readings[name].null_count())
    best = readings[ranked[0]]
    for name in ranked[1:]:
        rival = readings[name]
        only_best = best.filter(rival.is_null()).count()
        only_rival = rival.filter(best.is_null()).count()
        differing = (best != rival).arg_true()
        if len(differing) and (
            not only_best or only_rival > max(1, STRAY_SHARE * only_best) or only_rival == only_best
        ):
            first = differing[0]
            choices = {f"for {_spoken(readings[each][first])}": each for each in (ranked[0], name)}
            raise UndecidedError(texts[first], setting, choices)
    return best


def _spoken(value: Any) -> str:
    return f"{value:g}" if isinstance(value, float) else f"{value.day} {value:%B %Y}"
