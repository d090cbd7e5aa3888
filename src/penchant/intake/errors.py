"""The two ways in which readable data can stop a run."""

import json
from typing import Any

from penchant.errors import InputError


class AmbiguityError(InputError):
    """The data can be read in several ways, and a setting must say which."""

    def __init__(
        self, finding: str, setting: str, choices: dict[str, Any], source: int = 0
    ) -> None:
        """`choices` gives the setting's value for each meaning, the likeliest first.

        `source` is the position of the source that the setting belongs to.
        """
        super().__init__(finding, setting, choices, source)
        self.finding, self.setting, self.choices = finding, setting, choices
        self.source = source

    @property
    def is_suggestion(self) -> bool:
        return len(self.choices) == 1

    def __str__(self) -> str:
        table, _, key = self.setting.partition(".")
        options = [f"{key} = {as_toml(value)} {meaning}" for meaning, value in self.choices.items()]
        header = "[[events]]" if table == "events" else f"[{table}]"
        return (
            f"{self.finding} Say which with the setting {self.setting}, "
            f"under {header} in penchant.toml: {', or '.join(options)}."
        )


class DataRejectedError(InputError):
    """The data is past a tolerance. The lake's rejected/ folder holds the report."""


def as_toml(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def shown(value: object) -> str:
    """A value from a file, made short and harmless for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else f"{text[:40]}…")
