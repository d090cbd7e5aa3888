"""The base of every group of settings."""

from typing import Annotated
from zoneinfo import available_timezones

from pydantic import AfterValidator, BaseModel, ConfigDict


def _known_zone(zone: str) -> str:
    if zone != "UTC" and zone not in available_timezones():
        raise ValueError('it is not a time zone such as "Europe/London"')
    return zone


TimeZone = Annotated[str, AfterValidator(_known_zone)]


class Section(BaseModel):
    """Immutable, refuses unknown keys, and takes descriptions from the fields' docstrings."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
    )
