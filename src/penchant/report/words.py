"""Numbers, dates and the models' names, as a reader outside the field would say them."""

import math
from collections.abc import Mapping, Sequence
from datetime import datetime

MISSING = "–"

MODELS = {
    "popularity": "Popularity (best sellers)",
    "recent popularity": "Recent popularity (selling now)",
    "item neighbours": "Item neighbours (bought together)",
    "ALS": "ALS alone",
    "aspects": "Aspect model alone",
    "current settings": "The current version's settings",
    "most frequent": "Each customer's most frequent",
    "biases": "Customer and item averages",
    "with": "With the unrated purchases",
    "without": "Rated purchases alone",
}
RIVALS = {
    "popularity": "a list of best sellers",
    "recent popularity": "a list of what is selling now",
    "item neighbours": "“bought together” lists",
    "current settings": "the current version's settings",
    "most frequent": "each customer's most frequent purchases",
    "without": "from the rated purchases alone",
    "ALS": "the ALS model alone",
    "aspects": "the aspect model alone",
}


def model(name: str) -> str:
    return MODELS.get(name, name)


def rival(name: str) -> str:
    """A model's name in the middle of a sentence."""
    return RIVALS.get(name, name)


def number(value: float | None, pattern: str = ",") -> str:
    if value is None or not math.isfinite(value):
        return MISSING
    return format(value, pattern).replace("-", "−")


def percent(value: float | None) -> str:
    """Only nothing reads as 0%, and only everything as 100%."""
    text = number(value, ".0%")
    return {"0%": "<1%", "100%": ">99%"}.get(text, text) if value and 0 < value < 1 else text


def listed(names: Sequence[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}" if len(names) > 1 else "".join(names)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def day(moment: datetime | str | None) -> str:
    if moment is None:
        return ""
    moment = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return f"{moment.day} {moment:%b %Y}"


def is_known(estimate: Mapping[str, float | None] | None) -> bool:
    return bool(estimate and None not in estimate.values())


def compared(gain: Mapping[str, float], name: str) -> str:
    """A gain counts as better or worse only where its interval leaves out zero."""
    interval = f"{number(gain['low'], '+z.0%')} to {number(gain['high'], '+z.0%')}"
    if gain["low"] <= 0 <= gain["high"]:
        return f"not clearly better or worse than {rival(name)} ({interval})"
    direction = "better" if gain["value"] > 0 else "worse"
    return f"{percent(abs(gain['value']))} {direction} than {rival(name)} ({interval})"
